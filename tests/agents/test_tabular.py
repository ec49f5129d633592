import gymnasium
import numpy as np
import pytest

import snake_env  # noqa: F401
from snake_agents.config import Schedule, TabularConfig
from snake_agents.learning import Budget
from snake_agents.tabular import loops, updates
from snake_agents.tabular.exact import optimal_return, policy_return
from snake_agents.tabular.learner import TabularLearner, train
from snake_agents.tabular.model import model_of
from snake_agents.tabular.prediction import state_values


@pytest.fixture
def q():
    return np.array([[1.0, 2.0], [4.0, 8.0]])


def learned(env, steps, compiled=True, seed=0, **settings):
    learner = TabularLearner(env, TabularConfig(**settings), seed, compiled=compiled)
    learner.learn(Budget(steps=steps), steps)
    return learner


def test_sarsa_uses_the_next_action(q):
    updates.sarsa(q, 0, 0, 1.0, 1, 0, alpha=0.5, gamma=0.5)
    assert q[0, 0] == 1 + 0.5 * (1 + 0.5 * 4 - 1)


def test_q_learning_uses_the_best_action(q):
    updates.q_learning(q, 0, 0, 1.0, 1, alpha=0.5, gamma=0.5)
    assert q[0, 0] == 1 + 0.5 * (1 + 0.5 * 8 - 1)


def test_expected_sarsa_weighs_actions_by_the_policy(q):
    updates.expected_sarsa(q, 0, 0, 1.0, 1, alpha=0.5, gamma=0.5, epsilon=0.5)
    assert q[0, 0] == 1 + 0.5 * (1 + 0.5 * (0.25 * 4 + 0.75 * 8) - 1)


def test_n_step_sarsa_discounts_each_reward(q):
    updates.n_step_sarsa(q, 0, 0, np.array([1.0, 2.0]), 8.0, alpha=1.0, gamma=0.5)
    assert q[0, 0] == 1 + 0.5 * 2 + 0.25 * 8


def test_sarsa_lambda_spreads_the_error_along_the_trace(q):
    traces = np.array([[0.0, 0.5], [0.0, 0.0]])
    updates.sarsa_lambda(q, traces, 0, 0, 1.0, 1, 0, alpha=0.5, gamma=0.5, trace_decay=0.5)
    assert q.tolist() == [[2, 2.5], [4, 8]]
    assert traces.tolist() == [[0.25, 0.125], [0, 0]]


def test_schedules():
    assert Schedule(start=1, end=0.5, until=0.5)(0.25) == 0.75
    assert Schedule(start=1, end=0.5, until=0.5)(0.9) == 0.5
    assert Schedule(start=1, end=0.01, shape="geometric")(0.5) == pytest.approx(0.1)


@pytest.mark.parametrize("method", loops.METHODS)
def test_both_loops_solve_the_firm_lake_with_the_very_same_table(method):
    env = gymnasium.make("FrozenLake-v1", is_slippery=False, max_episode_steps=20)
    compiled, stepped = (learned(env, 10_000, flag, method=method) for flag in (True, False))
    assert compiled.model is not None
    assert stepped.model is None
    assert np.array_equal(compiled.q, stepped.q)
    assert policy_return(model_of(env), compiled.q.argmax(axis=1)) == 1


def test_both_loops_agree_on_the_slippery_lake():
    env = gymnasium.make("FrozenLake-v1")
    compiled, stepped = (
        learned(env, 60_000, flag, epsilon=1, alpha=0.01) for flag in (True, False)
    )
    assert compiled.episodes == pytest.approx(stepped.episodes, rel=0.03)
    assert compiled.q[14].mean() == pytest.approx(stepped.q[14].mean(), abs=0.08)


def test_one_step_and_traceless_forms_equal_sarsa():
    env = gymnasium.make("FrozenLake-v1")
    plain = learned(env, 20_000).q
    assert plain.any()
    assert np.allclose(learned(env, 20_000, method="n-step-sarsa", n_steps=1).q, plain)
    assert np.allclose(learned(env, 20_000, method="sarsa-lambda", trace_decay=0).q, plain)


@pytest.mark.parametrize("method", loops.METHODS)
def test_it_bootstraps_at_a_time_limit_but_not_from_a_terminal_state(method):
    env = gymnasium.make("FrozenLake-v1", desc=["SG"], is_slippery=False, max_episode_steps=1)
    q = learned(env, 2000, method=method, gamma=0.5, alpha=0.3, epsilon=0, initial_value=5).q
    assert q[0].max() == pytest.approx(1)
    assert q[0].min() > 0.49


def test_envs_that_p_does_not_describe_are_stepped_for_real():
    assert model_of(gymnasium.make("Taxi-v4", fickle_passenger=True)) is None
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False)
    paying_ten = gymnasium.wrappers.TransformReward(lake, lambda reward: 10 * reward)
    assert learned(paying_ten, 10_000).q.max() == pytest.approx(10, abs=0.1)


def test_taxi_is_solved():
    env = gymnasium.make("Taxi-v4")
    agent = train(env, TabularConfig(method="q-learning", alpha=0.5, epsilon=0.2), 1_000_000)
    best = optimal_return(model_of(env))
    assert policy_return(model_of(env), agent.q.argmax(axis=1)) == pytest.approx(best, abs=0.01)


@pytest.mark.parametrize(
    ("env_id", "keywords", "ceiling"),
    [
        ("FrozenLake-v1", {}, 0.7442),
        ("FrozenLake8x8-v1", {}, 0.9132),
        ("FrozenLake-v1", {"map_name": "8x8"}, 0.6407),
        ("CliffWalking-v1", {"max_episode_steps": 100}, -13),
    ],
)
def test_known_optima(env_id, keywords, ceiling):
    assert round(optimal_return(model_of(gymnasium.make(env_id, **keywords))), 4) == ceiling


def test_the_cliff_of_sutton_and_bartos_example_6_6():
    env = gymnasium.make("CliffWalking-v1", max_episode_steps=1000)
    greedy, while_learning = {}, {}
    for method in ("sarsa", "q-learning"):
        learner = learned(env, 100_000, method=method, gamma=1, alpha=0.1, epsilon=0.1)
        greedy[method] = policy_return(model_of(env), learner.q.argmax(axis=1))
        while_learning[method] = learner.tally.take_means()["score"]
    assert greedy["q-learning"] == -13
    assert greedy["sarsa"] in (-15, -17)
    assert while_learning["sarsa"] > while_learning["q-learning"] + 15


def test_td0_finds_the_value_of_a_given_policy():
    env = gymnasium.make("FrozenLake-v1", desc=["SFFG"], is_slippery=False)
    values = state_values(env, lambda state: 2, 3000, gamma=0.5)
    assert values == pytest.approx([0.25, 0.5, 1, 0], abs=1e-3)


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Snake-v0"])
def test_an_env_that_is_not_discrete_is_refused(env_id):
    with pytest.raises(ValueError, match=r"must be Discrete.*use a DQN"):
        train(gymnasium.make(env_id), TabularConfig(), 10)

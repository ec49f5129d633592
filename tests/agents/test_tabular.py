import json
import os
import re
import shutil
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation

import snake_agents
import snake_env  # noqa: F401
from snake_agents.config import Schedule, TabularConfig
from snake_agents.learning import Budget
from snake_agents.tabular.envs import COUNTS, NOT_PAUSED, Counted, SampledEnv
from snake_agents.tabular.exact import optimal_return, policy_return
from snake_agents.tabular.learner import TabularLearner, train
from snake_agents.tabular.methods import COMPILED, PLAIN
from snake_agents.tabular.model import model_of
from snake_agents.tabular.prediction import state_values
from snake_agents.tabular.sarsa import epsilon_greedy
from snake_agents.tabular.table import Rows, TableAgent, table_shape
from snake_agents.tabular.time_left import TimeLeft


def learned(env, steps, compiled=True, seed=0, **settings):
    learner = TabularLearner(env, TabularConfig(**settings), seed, compiled=compiled)
    learner.learn(Budget(steps=steps), steps)
    return learner


class Scripted:
    """From state 0 to 1, 1 and then a terminal state, paying 1, 2 and 4."""

    def reset(self):
        self.script = [(1, 1.0, False), (1, 2.0, False), (0, 4.0, True)]
        return 0, {}

    def step(self, action):
        return *self.script.pop(0), False, {}


class AlwaysFirst:
    """Draws that always explore, and always pick action 0."""

    def random(self):
        return 0.0


@pytest.mark.parametrize(
    ("method", "own", "first", "second"),
    [  # By hand, with alpha = gamma = epsilon = 1/2. The second is updated twice.
        ("sarsa", (), (1 + 1 + 4 / 2) / 2, ((4 + 2 + 4 / 2) / 2 + 4) / 2),
        ("q-learning", (), (1 + 1 + 8 / 2) / 2, ((4 + 2 + 8 / 2) / 2 + 4) / 2),
        ("expected-sarsa", (), (1 + 1 + 7 / 2) / 2, ((4 + 2 + 7 / 2) / 2 + 4) / 2),
        ("n-step-sarsa", (2,), (1 + 1 + 2 / 2 + 4 / 4) / 2, ((4 + 2 + 4 / 2) / 2 + 4) / 2),
    ],
)
def test_each_update_is_the_books(method, own, first, second):
    q = np.array([[1.0, 2.0], [4.0, 8.0]])
    PLAIN[method](Scripted(), q, 1, 0.5, 0.5, 0.5, AlwaysFirst(), *own)
    assert q.tolist() == [[first, 2], [second, 8]]


def test_n_step_sarsa_and_traces_carry_a_reward_back():
    q = np.zeros((2, 2))
    PLAIN["n-step-sarsa"](Scripted(), q, 1, 1.0, 0.5, 0.5, AlwaysFirst(), 3)
    assert q[0, 0] == 1 + 2 / 2 + 4 / 4
    q = np.zeros((2, 2))
    PLAIN["sarsa-lambda"](Scripted(), q, 1, 1.0, 0.5, 0.5, AlwaysFirst(), 0.5)
    assert q[:, 0].tolist() == [1 + 2 / 4 + (4 - 2) / 16, 4]


def test_ties_are_broken_evenly():
    rng, values = np.random.default_rng(0), np.array([1.0, 0.0, 1.0, 1.0])
    chosen = np.bincount([epsilon_greedy(values, 0.2, rng) for _ in range(6000)]) / 6000
    assert chosen == pytest.approx(np.array([1, 0, 1, 1]) * 0.8 / 3 + 0.05, abs=0.02)


def test_schedules():
    assert Schedule(start=1, end=0.5, until=0.5)(0.25) == 0.75
    assert Schedule(start=1, end=0.5, until=0.5)(0.9) == 0.5
    assert Schedule(start=1, end=0.01, shape="geometric")(0.5) == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("method", "make"),
    [
        *((method, lambda: gymnasium.make("FrozenLake-v1")) for method in PLAIN),
        ("sarsa", lambda: gymnasium.make("Taxi-v4", is_rainy=True)),
        ("sarsa", lambda: gymnasium.make("CliffWalking-v1", is_slippery=True)),
        ("sarsa", lambda: TimeLeft(gymnasium.make("FrozenLake-v1", max_episode_steps=7), 3)),
    ],
)
def test_the_plain_and_the_compiled_loop_learn_the_same_table_from_the_same_draws(method, make):
    env, own = make(), {"n-step-sarsa": [3], "sarsa-lambda": [0.8]}.get(method, [])
    plain, compiled = np.ones((2, *table_shape(env.observation_space, env.action_space)))

    env.np_random = rng = np.random.default_rng(0)
    real = TransformObservation(env, Rows(env.observation_space).of, None)
    PLAIN[method](real, plain, 3000, 0.1, 0.9, 0.2, rng, *own, False)

    rng = np.random.default_rng(0)
    counts = np.zeros(1, COUNTS)
    counts["paused_in"], counts["pause_at"] = NOT_PAUSED, 10**9
    sampled = Counted(SampledEnv.of(model_of(env), rng), counts)
    COMPILED[method](sampled, compiled, (3000, 0.1, 0.9, 0.2, rng, *own, False))
    assert COMPILED[method].signatures
    assert np.count_nonzero(plain != 1) > 20
    assert np.array_equal(plain, compiled)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("method", PLAIN)
def test_each_method_solves_the_firm_lake(method, compiled):
    env = gymnasium.make("FrozenLake-v1", is_slippery=False, max_episode_steps=20)
    learner = learned(env, 10_000, compiled, method=method)
    assert (learner.model is not None, learner.steps) == (compiled, 10_000)
    assert policy_return(model_of(env), learner.q.argmax(axis=1)) == 1


def edited_copy(edits):
    """The import path of a copy of the package, with these changes to sarsa.py."""
    folder = Path("copy/snake_agents").resolve()
    shutil.copytree(Path(snake_agents.__file__).parent, folder, ignore=lambda *_: ["__pycache__"])
    source = (folder / "tabular/sarsa.py").read_text()
    for old, new in edits.items():
        assert source.count(old) == 1
        source = source.replace(old, new)
    (folder / "tabular/sarsa.py").write_text(source)
    return os.pathsep.join([str(folder.parent), *sys.path])


TRAIN = """
import gymnasium, sys
from snake_agents.config import TabularConfig
from snake_agents.tabular.learner import train
sys.stderr = sys.stdout
print(train(gymnasium.make("FrozenLake-v1"), TabularConfig(initial_value=1), 3000).q.tolist())
"""


def test_ordinary_numpy_edits_are_compiled_and_mean_what_they_say(python):
    update = "            q[s, a] += alpha"
    path = edited_copy(
        {
            "from numpy.random": "import numpy as np\nfrom numpy.random",
            "else q[s2, a2]": "else q[s2].max() - np.mean(q[s2]) + np.dot(policy(q[s2]), q[s2])",
            update: '            if t == 0 and steps > 2:\n                print("at", s, q[s])\n'
            + update,
            "def epsilon_greedy": "def policy(values):\n"
            "    chances = np.full(len(values), 0.025)\n"
            "    chances[np.argmax(values)] += 0.9\n"
            "    return chances\n\n\ndef epsilon_greedy",
        }
    )
    *printed, table = python(TRAIN, PYTHONPATH=path).splitlines()
    assert printed[0] == "at 0 [1. 1. 1. 1.]"
    assert "cannot compile" not in "".join(printed)
    plain = python(TRAIN, PYTHONPATH=path, NUMBA_DISABLE_JIT="1").splitlines()[-1]
    unedited = learned(gymnasium.make("FrozenLake-v1"), 3000, initial_value=1).q
    assert np.allclose(json.loads(table), json.loads(plain))
    assert not np.allclose(json.loads(table), unedited)


def test_an_edit_beyond_numba_runs_as_plain_python_and_learns_the_same(python):
    path = edited_copy(
        {
            "            t += 1": "            t += 1\n            sys.gettrace()",
            "from typing": "import sys\nfrom typing",
        }
    )
    *warning, table = python(TRAIN, PYTHONPATH=path).splitlines()
    assert re.search(r"cannot compile .*sarsa.py, line \d+, so sarsa runs as plain", warning[0])
    assert len(warning) <= 2
    compiled = learned(gymnasium.make("FrozenLake-v1"), 3000, initial_value=1).q
    assert json.loads(table) == compiled.tolist()


def test_compiled_code_checks_its_bounds():
    rng = np.random.default_rng(0)
    lake = SampledEnv.of(model_of(gymnasium.make("FrozenLake-v1")), rng)
    with pytest.raises(IndexError):
        COMPILED["sarsa"](lake, np.zeros((2, 4)), (1000, 0.1, 0.9, 0.2, rng, False))


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (lambda: gymnasium.make("FrozenLake-v1"), {"method": "n-step-sarsa"}),
        (lambda: TimeLeft(gymnasium.make("FrozenLake-v1"), 5), {"exploring_starts": True}),
        (lambda: gymnasium.make("Blackjack-v1"), {}),
        (lambda: gymnasium.make("Snake-v0", observation="features"), {}),
        (lambda: gymnasium.make("CliffWalking-v1"), {"alpha": 0, "epsilon": 1}),  # it is paused
        (lambda: gymnasium.Wrapper(gymnasium.make("CliffWalking-v1")), {"epsilon": 1}),
    ],
)
def test_a_restored_learner_goes_on_bit_for_bit(make, settings):
    config, budget = TabularConfig(**settings), Budget(steps=6000)
    unbroken, resumed = TabularLearner(make(), config, 0), TabularLearner(make(), config, 1)
    unbroken.learn(budget, 2500)
    arrays, values = unbroken.snapshot()
    resumed.restore(arrays, json.loads(json.dumps(values)))
    for learner in (unbroken, resumed):
        learner.learn(budget, 6000)
    assert resumed.steps == 6000
    assert resumed.snapshot()[1] == unbroken.snapshot()[1]
    assert np.array_equal(resumed.q, unbroken.q)


@pytest.mark.parametrize("compiled", [True, False])
def test_an_endless_episode_is_paused_and_never_started_again(compiled):
    env = gymnasium.make(
        "FrozenLake-v1", desc=["S" + "F" * 3000], is_slippery=False, max_episode_steps=-1
    )
    learner = TabularLearner(env, TabularConfig(alpha=1, gamma=0, epsilon=0), 0, compiled=compiled)
    learner.start_from({"q": np.tile([0.0, 0.0, 1.0, 0.0], (3001, 1))})
    learner.learn(Budget(steps=2500), 1)
    assert learner.steps < 1100
    learner.learn(Budget(steps=2500), 2500)
    assert (learner.steps, learner.episodes) == (2500, 0)
    assert learner.q[:, 2].tolist() == [0] * 2500 + [1] * 501


def test_a_budget_of_episodes_is_kept_exactly():
    learner = TabularLearner(gymnasium.make("FrozenLake-v1"), TabularConfig(), 0)
    learner.learn(Budget(episodes=20_001), 10**9)
    assert learner.episodes == 20_001
    assert learner.tally.take_means()["epsilon"] == pytest.approx(0.01)


def test_one_step_and_traceless_forms_equal_sarsa():
    env = gymnasium.make("FrozenLake-v1")
    plain = learned(env, 20_000).q
    assert plain.any()
    assert np.allclose(learned(env, 20_000, method="n-step-sarsa", n_steps=1).q, plain)
    assert np.allclose(learned(env, 20_000, method="sarsa-lambda", trace_decay=0).q, plain)


@pytest.mark.parametrize("method", PLAIN)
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


def test_blackjack_is_learned_from_its_tuples():
    env = gymnasium.make("Blackjack-v1", sab=True)
    agent = train(env, TabularConfig(method="expected-sarsa", gamma=1), 20_000)
    stick, hit = 0, 1
    assert agent.predict((20, 10, 0))[0] == stick
    assert agent.predict(np.array([[20, 10, 0], [9, 10, 0]]))[0].tolist() == [stick, hit]
    observations, _ = gymnasium.make_vec("Blackjack-v1", 3).reset(seed=0)
    singly = [agent.predict(one)[0] for one in zip(*observations, strict=True)]
    assert agent.predict(observations)[0].tolist() == singly
    with pytest.raises(ValueError, match="must be integers from"):
        agent.predict((20, 11, 0))


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(5, start=-2),
        spaces.Tuple([spaces.Discrete(3, start=1), spaces.Discrete(4)]),
        spaces.MultiDiscrete([[2, 3], [4, 1]], start=[[0, -1], [5, 0]], dtype=np.int8),
    ],
)
def test_each_observation_has_a_row_of_its_own(space):
    rows = Rows(space)
    agent = TableAgent(np.arange(rows.count)[:, None], space)
    observations = agent.observations()
    assert all(agent.observation_space.contains(each.astype(np.int8)) for each in observations)
    assert [rows.of(each) for each in observations] == list(range(rows.count))
    assert agent.action_values(observations).ravel().tolist() == list(range(rows.count))
    with pytest.raises(ValueError, match="outside"):
        rows.of(observations[-1] + 1)


def test_a_table_too_large_to_hold_is_refused():
    with pytest.raises(ValueError, match=r"over the limit.*use a DQN"):
        table_shape(spaces.MultiDiscrete([10] * 30), spaces.Discrete(2))


def test_the_time_left_counts_down_to_a_true_end():
    env = TimeLeft(gymnasium.make("FrozenLake-v1", is_slippery=False, max_episode_steps=4), 2)
    assert env.reset()[0].tolist() == [0, 1]
    steps = [env.step(0) for _ in range(4)]
    assert [(step[0][1], step[2]) for step in steps] == [
        (1, False),
        (0, False),
        (0, False),
        (0, True),
    ]


def test_the_exact_return_of_a_timed_policy_follows_its_periods():
    lake = gymnasium.make("FrozenLake-v1", desc=["SFFG"], is_slippery=False, max_episode_steps=5)
    model, left, right = model_of(TimeLeft(lake, 2)), 0, 2
    early = model.observations()[:, 1] == 1  # with 5, 4 and 3 steps left
    assert policy_return(model, np.where(early, right, left)) == 1
    assert policy_return(model, np.where(early, left, right)) == 0


def test_exploring_starts_need_an_env_that_can_start_anywhere():
    with pytest.raises(ValueError, match="exploring_starts needs"):
        train(gymnasium.make("Blackjack-v1"), TabularConfig(exploring_starts=True), 10)

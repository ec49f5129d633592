import functools
import random
import threading
import time
from collections import defaultdict

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import snake_zoo
from snake_env.errors import InputError
from snake_zoo.runs import own_learner

LAKE = {"id": "FrozenLake-v1", "is_slippery": False}
BRIEF = {"evaluation.count": 4, "evaluation.episodes": 5}


def q_learning(make_env, seed, epsilon=0.3):
    env, rng = make_env(), np.random.default_rng(seed)
    q = defaultdict(lambda: np.ones(env.action_space.n))
    while True:
        state, done = env.reset()[0], False
        while not done:
            action = env.action_space.sample() if rng.random() < epsilon else q[state].argmax()
            after, reward, terminated, truncated, _ = env.step(int(action))
            error = reward + 0.9 * q[after].max() * (not terminated) - q[state][action]
            q[state][action] += 0.5 * error
            state, done = after, terminated or truncated
        yield (lambda state: q[state].argmax()), {"td_error": abs(error)}


def test_it_learns_for_exactly_the_budget_and_repeats_with_its_seed():
    learners = [
        (q_learning, 1),
        (lambda make_env, seed: q_learning(make_env, seed), 1),
        (q_learning, 2),
    ]
    runs = [snake_zoo.train(learner, seed, steps=5000, env=LAKE) for learner, seed in learners]
    first, again, other = ([row | {"seconds": 0} for row in run.metrics] for run in runs)
    assert first == again != other
    assert (runs[0].metadata.steps, runs[0].score, runs[0].remarks) == (5000, 1, [])
    assert first[0]["eval_score"] == 0
    assert {"td_error", "score", "episodes"} <= first[-2].keys()
    assert snake_zoo.evaluate(runs[0].agent, 3).won.all()
    with pytest.raises(InputError, match="own learner"):
        snake_zoo.load(runs[0])


def test_it_gets_tuples_where_the_env_gives_them():
    learner = functools.partial(q_learning, epsilon=0.5)
    learner.env_keywords = {"id": "Blackjack-v1"}
    run = snake_zoo.train(learner, steps=300, overrides=BRIEF)
    assert (run.recipe.name, run.recipe.env.id) == ("q_learning", "Blackjack-v1")
    assert run.agent.predict((20, 5, 0))[0] in (0, 1)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_steps_of_all_its_envs_count_and_it_is_closed(mode):
    seen = {}

    def straight(make_env, seed):
        env, envs = make_env(), make_env(num_envs=8, autoreset_mode=mode)
        seen["masks"] = env.action_masks().shape, envs.action_masks().shape
        try:
            while True:
                env.reset()
                env.step(0)
                envs.step(np.zeros(8, int))
                yield lambda observation: 0
        finally:
            seen["closed"] = True

    metadata = snake_zoo.train(straight, steps=3700, overrides=BRIEF).metadata
    assert seen == {"masks": ((3,), (8, 3)), "closed": True}
    assert 3700 <= metadata.steps < 3708
    # A game lasts four steps, and with next-step autoreset a fifth call starts the next.
    steps_per_game = 4 + (5 if mode == "NextStep" else 4) / 8
    assert metadata.episodes == pytest.approx(metadata.steps / steps_per_game, abs=8)


def test_an_sb3_model_fits():
    def sb3(make_env, seed):
        model = DQN("MlpPolicy", make_env(), buffer_size=1000, seed=seed)
        while True:
            model.learn(100, reset_num_timesteps=False)
            yield model

    run = snake_zoo.train(sb3, steps=450, env={"observation": "features"}, overrides=BRIEF)
    assert run.metadata.steps == run.agent.policy.model.num_timesteps == 450


def silent(make_env, seed):
    env = make_env()
    while True:
        try:
            env.reset()
            env.step(0)
        except Exception:
            yield


def without_yield(make_env, seed):
    env = make_env()
    while True:
        env.reset()
        env.step(0)


def stuck(make_env, seed):
    make_env().step(0)
    while True:
        time.sleep(0.01)
    yield


def elsewhere(make_env, seed):
    env = gymnasium.make("FrozenLake-v1")
    while True:
        env.reset()
        yield lambda observation: 0


def table_yielder(make_env, seed):
    yield np.zeros((16, 4))


def vague(make_env, seed):
    make_env().step(0)
    yield lambda observation: np.ones(4)


def seedless(make_env):
    yield


@pytest.mark.parametrize(
    ("learner", "budget", "message"),
    [
        (silent, {"steps": 500}, "never yielded a policy, and was stopped after 500 steps"),
        (silent, {"minutes": 0.002}, "never yielded"),
        (stuck, {"minutes": 0.002}, "never yielded"),
        (elsewhere, {"steps": 500}, r"took no step.*make_env\(\)"),
        (table_yielder, {"steps": 500}, "must yield a function.*not ndarray"),
        (vague, {"steps": 500}, "one integer action"),
        (seedless, {"steps": 500}, "make_env and seed"),
        (without_yield, {"steps": 500}, "never yielded a policy, and was stopped after 500 steps"),
        (lambda observation: 0, {"steps": 500}, "a learner is a generator"),
    ],
)
def test_mistakes_get_a_message(learner, budget, message, monkeypatch):
    monkeypatch.setattr(own_learner, "GRACE_SECONDS", 0.1)
    monkeypatch.setattr(own_learner, "FIRST_STEP_SECONDS", 0.5)
    with pytest.raises(InputError, match=message):
        snake_zoo.train(learner, env=LAKE, **budget)


def test_a_bug_keeps_its_traceback():
    def buggy(make_env, seed):
        yield np.zeros(2) + np.zeros(3)

    with pytest.raises(ValueError, match="broadcast") as caught:
        snake_zoo.train(buggy, steps=10)
    assert (caught.type, caught.traceback[-1].name) == (ValueError, "buggy")


def test_one_that_returns_early_is_scored_and_its_set_up_is_not_on_the_learning_clock():
    def brief(make_env, seed):
        time.sleep(0.5)
        make_env().step(0)
        yield lambda observation: 0

    run = snake_zoo.train(brief, minutes=1, env=LAKE, overrides={"clock": "learning"})
    assert (run.metadata.steps, run.score) == (1, 0)
    assert run.metadata.seconds < 0.5 <= run.metadata.start_up_seconds


def test_a_figure_that_is_none_is_left_out():
    def learner(make_env, seed):
        for policy, figures in q_learning(make_env, seed):
            yield policy, figures | {"loss": None}

    run = snake_zoo.train(learner, steps=200, env=LAKE, overrides=BRIEF)
    assert {"td_error", "loss"} & set().union(*run.metrics) == {"td_error"}


def test_train_seeds_the_global_generators_as_compare_does():
    draws = []

    def learner(make_env, seed):
        draws.append((random.random(), np.random.rand(), torch.rand(1).item()))  # noqa: NPY002
        yield from q_learning(make_env, seed)

    for seed in (1, 1, 2):
        snake_zoo.train(learner, seed, steps=100, env=LAKE, overrides=BRIEF)
    assert draws[0] == draws[1]
    assert not set(draws[0]) & set(draws[2])


@pytest.mark.parametrize("normalized", [False, True])
def test_a_stable_baselines3_model_is_kept_unless_it_cannot_be_saved(normalized):
    def ppo(make_env, seed, holding=None):
        env = VecNormalize(DummyVecEnv([make_env])) if normalized else make_env()
        model = PPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=seed)
        model.holding = holding
        while True:
            yield model.learn(64, reset_num_timesteps=False)

    terms = {"steps": 130, "env": {"observation": "local", "size": 8}, "quiet": True}
    terms["overrides"] = {"evaluation.count": 1, "evaluation.episodes": 1}
    run = snake_zoo.train(ppo, **terms)
    kept = snake_zoo.evaluate(run / "model.zip", 20, trust=True)
    assert kept.task.title == "Snake-v0, size=8"
    assert kept.lengths.tolist() == snake_zoo.evaluate(run.agent, 20).lengths.tolist()
    moved = PPO.load(run / "model.zip", gymnasium.make("SnakeLocal-v0", size=14))
    assert snake_zoo.evaluate(moved, 1).task.title == "Snake-v0, size=14"
    with pytest.warns(UserWarning, match="cannot be saved"):
        run = snake_zoo.train(functools.partial(ppo, holding=threading.Lock()), **terms)
    assert (run.metadata.status, (run / "model.zip").exists()) == ("finished", False)

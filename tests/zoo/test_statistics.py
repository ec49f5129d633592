import numpy as np
import pytest
from snake_zoo.tasks.env_spec import EnvSpec

import snake_zoo
from snake_zoo.comparing import statistics
from snake_zoo.evaluation import play


def test_worked_numbers():
    assert statistics.interquartile_mean([0, 1, 2, 3, 4, 5, 6, 100]) == 3.5
    assert statistics.chance_of_beating([1, 3], [1, 2]) == 0.625
    assert statistics.rate_interval(np.ones(100, bool)) == pytest.approx((0.963, 1), abs=1e-3)


def test_too_little_data_gives_no_interval():
    assert statistics.over_seeds(statistics.interquartile_mean, [1, 2, 3, 4]) is None
    assert statistics.mean_interval(np.arange(10)) is None


def test_bootstrap_intervals_usually_cover_the_truth():
    samples = np.random.default_rng(0).normal(size=(60, 10))
    intervals = [statistics.over_seeds(statistics.interquartile_mean, each) for each in samples]
    assert 48 <= sum(low < 0 < high for low, high in intervals) < 60
    assert statistics.over_seeds(statistics.chance_of_beating, [5, 6, 7, 8, 9], [0] * 6) == (1, 1)


def test_game_i_is_played_on_seed_plus_i():
    agent = snake_zoo.load("greedy")
    results = snake_zoo.evaluate(agent, 5, seed=40)
    env = agent.make_env()
    (observation, info), steps = env.reset(seed=43), 0
    while "outcome" not in info:
        observation, *_, info = env.step(agent.predict(observation)[0])
        steps += 1
    assert [column[3] for column in vars(results).values()] == [
        info["fruits"],
        steps,
        info["outcome"],
    ]


def test_a_player_with_state_gets_it_back_with_the_whole_batch():
    class Counter:
        def predict(self, observations, state, episode_start, deterministic):
            assert episode_start.all() == (state is None)
            state = np.arange(len(observations)) if state is None else state
            return (state > 0).astype(int), state - 1

    assert len(set(play(Counter(), EnvSpec(), 4, 0).lengths)) > 1

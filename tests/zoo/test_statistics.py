import tracemalloc

import numpy as np
import pytest
from scipy import stats

import snake_zoo
from snake_zoo.comparing import statistics
from snake_zoo.evaluation import play
from snake_zoo.tasks import task_for
from snake_zoo.viewing.formats import SCORE_FORMATS, figure, share

SPREADS = {
    "even": lambda rng, shape: rng.normal(50, 2, shape),
    "skewed": lambda rng, shape: 61 - rng.lognormal(size=shape),
    "collapsing": lambda rng, shape: rng.normal(58, 1, shape) * (rng.random(shape) > 0.1),
}


def coverage(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


def test_worked_numbers():
    assert statistics.interquartile_mean([0, 1, 2, 3, 4, 5, 6, 100]) == 3.5
    assert statistics.chance_of_beating([1, 3], [1, 2]) == 0.625
    assert statistics.rate_interval(np.ones(100, bool)) == pytest.approx((0.963, 1), abs=1e-3)
    exact = stats.binomtest(7, 50).proportion_ci()
    hits = np.repeat([1, 0], [7, 43])
    assert statistics.mean_interval(hits, (0, 1)) == pytest.approx(tuple(exact))


def test_too_little_data_gives_no_interval():
    assert statistics.score_interval([1, 2, 3, 4]) is None
    assert statistics.chance_interval([1, 2, 3, 4], [1, 2, 3, 4, 5]) is None
    assert statistics.mean_interval(np.arange(10)) is None
    assert statistics.mean_interval(np.full(100, 500.0)) is None


@pytest.mark.parametrize("seeds", [5, 10])
@pytest.mark.parametrize("spread", SPREADS)
def test_the_scores_interval_covers_the_truth(spread, seeds):
    rng = np.random.default_rng(0)
    truth = stats.trim_mean(SPREADS[spread](rng, 400_000), 0.25)
    intervals = map(statistics.score_interval, SPREADS[spread](rng, (500, seeds)))
    assert 0.93 <= coverage(intervals, truth) < 0.998


@pytest.mark.parametrize("seeds", [5, 10])
@pytest.mark.parametrize("chance", [0.5, 0.75, 0.92, 0.98])
@pytest.mark.parametrize("their_spread", [1, 0.2])
def test_the_chances_interval_covers_the_truth(chance, seeds, their_spread):
    rng = np.random.default_rng(0)
    lead = stats.norm.ppf(chance) * np.hypot(1, their_spread)
    ours, theirs = rng.normal(lead, 1, (2000, seeds)), rng.normal(0, their_spread, (2000, seeds))
    assert coverage(map(statistics.chance_interval, ours, theirs), chance) >= 0.93


def test_a_clean_sweep_of_five_seeds_is_evidence_but_no_certainty():
    low, high = statistics.chance_interval([5, 6, 7, 8, 9], [0] * 5)
    assert 0.5 < low < 0.7
    assert high == 1


def test_many_seeds_narrow_the_intervals_in_flat_memory():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 300))
    tracemalloc.start()
    intervals = statistics.score_interval(ours), statistics.chance_interval(ours, theirs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert np.ptp(intervals, axis=1) == pytest.approx([0.25, 0.11], rel=0.2)


def test_intervals_over_games_are_possible_and_allow_for_rare_losses():
    snake, rng = task_for(), np.random.default_rng(0)
    lost = rng.random((300, 1000)) < 0.001
    intervals = [statistics.games_interval(games, snake) for games in np.where(lost, 21.0, 61.0)]
    assert coverage(intervals, 60.96) >= 0.95
    assert max(high for _, high in intervals) == 61
    low, high = statistics.games_interval(np.array([1.0] + [0] * 49), snake)
    assert 0 <= low < 0.02 < high < 0.3
    assert statistics.score_interval([61, 61, 60.9, 60, 50], snake.score_bounds())[1] == 61


def test_figures_hide_nothing_in_rounding():
    returns = [figure(value, SCORE_FORMATS["return"]) for value in (0.30126, -85.26, 12345.6, 0)]
    assert returns == ["0.3013", "-85.26", "12,346", "0"]
    assert figure(61, ".2f", (60.998, 61)) == "61.000 [60.998, 61.000]"
    assert [share(value) for value in (0, 0.5, 0.9996, 1)] == ["0.0%", "50.0%", "99.96%", "100.0%"]


def test_game_i_is_played_on_seed_plus_i():
    agent = snake_zoo.load("greedy")
    results = snake_zoo.evaluate(agent, 5, seed=40)
    env = agent.make_env()
    (observation, info), steps = env.reset(seed=43), 0
    while info["outcome"] == "playing":
        observation, *_, info = env.step(agent.predict(observation)[0])
        steps += 1
    assert [results.scores[3], results.lengths[3], results.outcomes[3]] == [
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

    assert len(set(play(Counter(), task_for(), 4, 0).lengths)) > 1


def test_the_interval_of_a_gap_covers_it():
    rng, intervals = np.random.default_rng(0), []
    for _ in range(1000):
        sides = rng.beta(8, 2, 60), rng.beta(1, 1, 60)
        ends = [(side.mean(), statistics.mean_interval(side, (0, 1))) for side in sides]
        intervals.append(statistics.difference_interval(*ends[0], *ends[1]))
    assert 0.94 < coverage(intervals, 0.8 - 0.5) < 0.995

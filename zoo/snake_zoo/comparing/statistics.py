"""Intervals over games and over training seeds. Each is None where the data cannot support one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import stats

from snake_env.codes import Array
from snake_zoo.evaluation import Results

Interval = tuple[float, float] | None
MIN_SEEDS, MIN_GAMES = 5, 30
RESAMPLES = 5000


def interquartile_mean(values: Any, axis: int = -1) -> Any:
    """The mean of the middle half: steadier than the mean, and less wasteful than the median."""
    return stats.trim_mean(values, 0.25, axis=axis)


def chance_of_beating(ours: Any, theirs: Any, axis: int = -1) -> Any:
    """The probability that a run of one scores above a run of the other. Ties count half."""
    gaps = np.expand_dims(ours, axis) - np.expand_dims(theirs, axis - 1)
    return (np.sign(gaps).mean(axis=(axis - 1, axis)) + 1) / 2


def over_seeds(statistic: Callable[..., Any], *samples: Sequence[float]) -> Interval:
    """A 95% percentile bootstrap interval."""
    if min(map(len, samples)) < MIN_SEEDS:
        return None
    rng = np.random.default_rng(0)
    result = stats.bootstrap(
        samples, statistic, n_resamples=RESAMPLES, method="percentile", rng=rng
    )
    return float(result.confidence_interval.low), float(result.confidence_interval.high)


def mean_interval(values: Array) -> Interval:
    """Student's 95% interval for the mean over games."""
    if len(values) < MIN_GAMES:
        return None
    margin = stats.t.ppf(0.975, len(values) - 1) * values.std(ddof=1) / np.sqrt(len(values))
    return float(values.mean() - margin), float(values.mean() + margin)


def rate_interval(hits: Array) -> Interval:
    """Wilson's 95% interval, which stays honest at 0% and 100%."""
    if len(hits) < MIN_GAMES:
        return None
    low, high = stats.binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
    return float(low), float(high)


def summarise(results: Results, score_name: str) -> dict[str, Any]:
    """One agent's games as JSON values."""
    scores, won = results.scores, results.won
    summary = {
        "episodes": len(scores),
        "score_name": score_name,
        "mean_score": float(scores.mean()),
        "score_interval": rate_interval(won) if score_name == "success" else mean_interval(scores),
        "best_score": float(scores.max()),
        "mean_steps": float(results.lengths.mean()),
        "outcomes": results.outcome_counts(),
    }
    if score_name != "fruits":
        return summary
    return summary | {
        "win_rate": float(won.mean()),
        "win_interval": rate_interval(won),
        "steps_per_win": float(results.lengths[won].mean()) if won.any() else None,
        "steps_per_win_interval": mean_interval(results.lengths[won]),
    }

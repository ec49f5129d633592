"""95% intervals over games and over training seeds; None where the data cannot support one."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from snake_env.codes import Array
from snake_zoo.viewing.formats import SCORE_FORMATS, figure

if TYPE_CHECKING:
    from snake_zoo.evaluation import Results
    from snake_zoo.tasks import Task

Bounds = tuple[float, float]
Interval = Bounds | None
UNBOUNDED, SHARES = (-math.inf, math.inf), (0.0, 1.0)
MIN_SEEDS, MIN_GAMES = 5, 30
TAIL = 0.025
RESAMPLES, RESAMPLED_AT_ONCE = 4000, 200_000


def middle_half(count: int) -> slice:
    """Which of so many sorted values the interquartile mean keeps."""
    return slice(count // 4, count - count // 4)


def interquartile_mean(values: ArrayLike) -> Any:
    """The mean of the middle half: steadier than the mean, and less wasteful than the median."""
    ranked = np.sort(values)
    return ranked[..., middle_half(ranked.shape[-1])].mean(axis=-1)


def score_interval(scores: ArrayLike, possible: Bounds = UNBOUNDED) -> Interval:
    """For the interquartile mean over seeds.

    A plain percentile bootstrap is too narrow for a handful of seeds. This one spans two that allow
    for that: Student's t on the bootstrap's standard error, and the percentiles as far out.
    """
    scores = np.asarray(scores, float)
    count = len(scores)
    if count < MIN_SEEDS:
        return None
    rng, batch = np.random.default_rng(0), min(RESAMPLES, RESAMPLED_AT_ONCE // count)
    resampled = np.concatenate(
        [interquartile_mean(rng.choice(scores, (batch, count))) for _ in range(RESAMPLES // batch)]
    )
    reach = special.stdtrit(count - 1, 1 - TAIL) * math.sqrt(count / (count - 1))
    by_error = interquartile_mean(scores) + np.array([-reach, reach]) * resampled.std()
    by_percentiles = np.quantile(resampled, special.ndtr([-reach, reach]))
    ends = np.clip([*by_error, *by_percentiles], *possible)
    return float(ends.min()), float(ends.max())


def chance_of_beating(ours: ArrayLike, theirs: ArrayLike) -> float:
    """The probability that a run of one scores above a run of the other. Ties count half."""
    return float((np.sign(np.subtract.outer(ours, theirs)).mean() + 1) / 2)


def chance_interval(ours: list[float], theirs: list[float]) -> Interval:
    """However the scores are spread, the chance varies no more than a share of so many coins."""
    count = min(len(ours), len(theirs))
    return _share_interval(chance_of_beating(ours, theirs), count) if count >= MIN_SEEDS else None


def rate_interval(hits: Array) -> Interval:
    return _share_interval(float(hits.mean()), len(hits)) if len(hits) >= MIN_GAMES else None


def mean_interval(values: Array, possible: Bounds = UNBOUNDED) -> Interval:
    """For the mean over games, allowing for one more game at either extreme.

    So a thousand wins still leave room for a rare loss. For values of 0 and 1 this is Clopper and
    Pearson's interval, and for many games of an even spread it nears Student's. Where nothing is
    known of an extreme, the worst or best game seen stands in.
    """
    if len(values) < MIN_GAMES:
        return None
    worst = min(values.min(), possible[0] if math.isfinite(possible[0]) else math.inf)
    best = max(values.max(), possible[1] if math.isfinite(possible[1]) else -math.inf)
    if not worst < best:
        return None
    shares = (values - worst) / (best - worst)
    low = _mean_quantile(np.append(shares, 0), TAIL)
    high = _mean_quantile(np.append(shares, 1), 1 - TAIL)
    return float(worst + low * (best - worst)), float(worst + high * (best - worst))


def games_interval(scores: Array, task: "Task") -> Interval:
    """For the mean score over games on this task."""
    if task.score_name == "success":
        return rate_interval(scores)
    worst, best = task.score_bounds()
    # Any player may die at once. One that eats a few fruits will not, by luck, eat thousands.
    return mean_interval(scores, (worst, min(best, scores.max() + 1) if best < math.inf else best))


def difference_interval(
    one: float, around_one: Interval, other: float, around_other: Interval
) -> Interval:
    """For `one` less `other`: the distances to the ends of their intervals add in squares."""
    if around_one is None or around_other is None:
        return None
    below = math.hypot(one - around_one[0], around_other[1] - other)
    above = math.hypot(around_one[1] - one, other - around_other[0])
    return one - other - below, one - other + above


def summarise(results: "Results", task: "Task", seed: int = 0) -> dict[str, Any]:
    """One agent's games as JSON values."""
    scores, won = results.scores, results.won
    summary = {
        "episodes": len(scores),
        "score_name": task.score_name,
        "mean_score": float(scores.mean()),
        "score_interval": games_interval(scores, task),
        "best_score": float(scores.max()),
        "mean_steps": float(results.lengths.mean()),
        "outcomes": results.outcome_counts(),
    }
    if task.draws_boards and (most := task.most_scores(range(seed, seed + len(won)))) is not None:
        summary["share"] = float((scores / most).mean())
        summary["share_interval"] = mean_interval(scores / most, SHARES)
    if not counts_wins(task):
        return summary
    return summary | {
        "win_rate": float(won.mean()),
        "win_interval": rate_interval(won),
        "steps_per_win": float(results.lengths[won].mean()) if won.any() else None,
        "steps_per_win_interval": mean_interval(results.lengths[won]),
    }


def summary_row(summary: dict[str, Any]) -> dict[str, str]:
    """A summary with its agent, its method and any exact figures, as text."""
    name = summary["score_name"]
    spec = SCORE_FORMATS[name]
    row = {
        "agent": summary["agent"],
        "kind": summary["method"],
        name: figure(summary["mean_score"], spec, summary["score_interval"]),
    }
    if "share" in summary:
        row["share eaten"] = figure(summary["share"], ".2%", summary["share_interval"])
    elif name == "fruits":
        row["best"] = figure(summary["best_score"], ".0f")
    if "win_rate" in summary:
        row["wins"] = figure(summary["win_rate"], ".2%", summary["win_interval"])
        row["steps per win"] = figure(
            summary["steps_per_win"], ",.1f", summary["steps_per_win_interval"]
        )
    return row | {key: figure(summary[key], spec) for key in ("exact", "optimum") if key in summary}


def counts_wins(task: "Task") -> bool:
    """Whether wins say anything that the score does not."""
    return task.has_wins and task.score_name != "success"


def _share_interval(share: float, count: int) -> Bounds:
    """Wilson's interval. Within one miss of all or none, where it is too short on that side, it
    reaches out to the exact bound."""
    hits, misses, z = share * count, (1 - share) * count, special.ndtri(1 - TAIL)
    centre, margin = hits + z**2 / 2, z * math.sqrt(hits * misses / count + z**2 / 4)
    low, high = (centre - margin) / (count + z**2), (centre + margin) / (count + z**2)
    if hits < 1.5:
        low = special.betaincinv(hits, misses + 1, TAIL) if hits else 0
    if misses < 1.5:
        high = special.betaincinv(hits + 1, misses, 1 - TAIL) if misses else 1
    return float(low), float(high)


def _mean_quantile(shares: Array, level: float) -> float:
    """A quantile of the randomly weighted mean, by the Beta law of the same mean and variance."""
    mean, variance = shares.mean(), shares.var() / (len(shares) + 1)
    if variance == 0:
        return float(mean)
    weight = mean * (1 - mean) / variance - 1
    return float(special.betaincinv(mean * weight, (1 - mean) * weight, level))

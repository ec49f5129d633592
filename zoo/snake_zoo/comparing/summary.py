"""What a comparison found on one task, as numbers."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from snake_env.codes import Array
from snake_zoo.chance import chance_level
from snake_zoo.comparing import statistics
from snake_zoo.comparing.entries import Entry, Trial
from snake_zoo.comparing.jobs import Outcome
from snake_zoo.comparing.statistics import Bounds, Interval
from snake_zoo.evaluation import Results
from snake_zoo.tasks import Task

DEFAULT_TARGET_SHARE = 0.8
Record = dict[str, Any]


class Target(NamedTuple):
    key: str  # in records
    text: str
    column: str  # of the metrics
    level: float


@dataclass
class Section:
    """The entries that played the same task."""

    entries: list[Entry]
    given_target: float | None
    target_wins: float | None

    @property
    def task(self) -> Task:
        return self.entries[0].env

    @property
    def trained(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.recipe]

    @property
    def ranked(self) -> list[Record]:
        return sorted(self.records, key=lambda record: -record["score"])

    @property
    def optimum(self) -> float | None:
        known = (trial.outcome.exact for entry in self.entries for trial in entry.trials)
        return next((exact["optimum"] for exact in known if exact), None)

    @property
    def is_exact(self) -> bool:
        """A player that is random or keeps state can only be sampled, even on a lake."""
        return all(trial.outcome.exact for entry in self.entries for trial in entry.trials)

    @cached_property
    def targets(self) -> list[Target]:
        """A score, by default most of the way up to the best learner's, and perhaps a win rate."""
        best = max((np.median(scores_of(entry)) for entry in self.trained), default=0.0)
        level = float(f"{best - (1 - DEFAULT_TARGET_SHARE) * abs(best):.2g}")
        level = level if self.given_target is None else self.given_target
        targets = [Target("target", f"{level:g}", "eval_score", level)]
        if (wins := self.target_wins) is not None and self.task.has_wins:
            targets.append(Target("target_wins", f"{100 * wins:g}% wins", "eval_wins", wins))
        return targets

    @cached_property
    def records(self) -> list[Record]:
        return [self._record(entry) for entry in self.entries]

    @cached_property
    def no_better_than_chance(self) -> list[str]:
        return [
            entry.label
            for entry, record in zip(self.entries, self.records, strict=True)
            if entry.recipe and chance_level(entry.env, record["score"]) is not None
        ]

    @cached_property
    def duels(self) -> list[Record]:
        duels = []
        for one, other in itertools.combinations(self.trained, 2):
            scores = scores_of(one), scores_of(other)
            if min(map(len, scores)) > 1 and not any(map(repeats_one_run, (one, other))):
                duel: Record = {"agent": one.label, "against": other.label, **_chance(*scores)}
                if one.test_env and other.test_env and one.test_env.title == other.test_env.title:
                    tests = ([test.score for test in _tests(entry)] for entry in (one, other))
                    duel |= _on_test_boards(_chance(*tests))
                duels.append(duel)
        return duels

    @cached_property
    def runs(self) -> list[Record]:
        return [
            {
                "task": self.task.title,
                "agent": entry.label,
                "seed": trial.seed,
                **_plain_figures(trial.outcome),
                **(_on_test_boards(_plain_figures(test)) if (test := trial.outcome.test) else {}),
                **{key: _if_finite(value) for key, value in self._costs(trial).items()},
                **trial.outcome.games.outcome_counts(),
                "reused": trial.reused,
                "folder": trial.folder and str(trial.folder),
            }
            for entry in self.entries
            for trial in entry.trials
        ]

    def _costs(self, trial: Trial) -> dict[str, float]:
        if not trial.metrics:
            return {}
        steps, seconds = trial.metrics[-1]["steps"], trial.metrics[-1]["seconds"]
        speed = steps / seconds if seconds else math.inf
        costs = {"steps": steps, "seconds": seconds, "steps_per_second": speed}
        for key, _, column, level in self.targets:
            passed = (row for row in trial.metrics if row.get(column, -math.inf) >= level)
            first = next(passed, {"steps": math.inf, "seconds": math.inf})
            costs |= {f"{unit}_to_{key}": first[unit] for unit in ("steps", "seconds")}
        return costs

    def _record(self, entry: Entry) -> Record:
        costs = [self._costs(trial) for trial in entry.trials if trial.metrics]
        record = {
            "task": self.task.title,
            "agent": entry.label,
            "method": entry.source.method,
            "sees": entry.env.sight,
            "seeds": len(costs),
            "failed": len(entry.failures),
            **_figures(entry, entry.env, [trial.outcome for trial in entry.trials]),
        }
        if entry.test_env:
            figures = _figures(entry, entry.test_env, _tests(entry))
            record |= _on_test_boards({"task": entry.test_env.title, **figures})
            record |= _gap(record)
        record |= {target.key: target.level for target in self.targets}
        timed = [f"{unit}_to_{t.key}" for t in self.targets for unit in ("steps", "seconds")]
        for key in ("steps", "seconds", "steps_per_second", *timed):
            record[key] = _if_finite(np.median([cost[key] for cost in costs])) if costs else None
        for target in self.targets:
            reached = [math.isfinite(cost[f"steps_to_{target.key}"]) for cost in costs]
            record[f"seeds_to_{target.key}"] = sum(reached) if costs else None
        return record


def sections_of(
    entries: list[Entry], target: float | None, target_wins: float | None
) -> list[Section]:
    tasks: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.trials:
            tasks.setdefault(entry.env.title, []).append(entry)
    return [Section(members, target, target_wins) for members in tasks.values()]


def scores_of(entry: Entry) -> list[float]:
    return [trial.outcome.score for trial in entry.trials]


def repeats_one_run(entry: Entry) -> bool:
    """Whether its seeds made no difference, as when a learner sets a seed of its own."""
    ends = set()
    for trial in entry.trials if entry.is_own_learner else ():
        last, games = trial.metrics[-1], trial.outcome.games
        ends.add((last["steps"], last["episodes"], *games.lengths, *games.scores))
    return len(entry.trials) > len(ends) == 1


def _tests(entry: Entry) -> list[Outcome]:
    return [trial.outcome.test for trial in entry.trials if trial.outcome.test]


def _figures(entry: Entry, task: Task, outcomes: list[Outcome]) -> Record:
    games = Results.joined([outcome.games for outcome in outcomes])
    outcomes = outcomes[:1] if repeats_one_run(entry) else outcomes
    scores = np.array([outcome.games.scores for outcome in outcomes])
    means = [outcome.score for outcome in outcomes]
    optimum, (worst, best) = outcomes[0].exact.get("optimum"), task.score_bounds()
    possible = worst, best if optimum is None else min(best, optimum)
    if all(outcome.exact for outcome in outcomes):
        interval = statistics.score_interval(means, possible)
    else:
        interval = _interval(entry, scores, possible, partial(statistics.games_interval, task=task))
    figures = {
        "score": float(statistics.interquartile_mean(means)),
        "interval": interval,
        "sampled": float(statistics.interquartile_mean(scores.mean(axis=1))),
        "optimum": optimum,
        "win_rate": float(games.won.mean()),
        "outcomes": games.outcome_counts(),
    }
    if (most := task.most_scores(range(scores.shape[1]))) is not None:
        over_games = partial(statistics.mean_interval, possible=statistics.SHARES)
        figures["share"] = float(statistics.interquartile_mean((scores / most).mean(axis=1)))
        figures["share_interval"] = _interval(entry, scores / most, statistics.SHARES, over_games)
    return figures


def _interval(
    entry: Entry, scores: Array, possible: Bounds, games_interval: Callable[[Array], Interval]
) -> Interval:
    """Over the seeds, the rows of `scores`, and never narrower than the games allow: all seeds
    played the same ones, so their agreeing says nothing of other games."""
    means = scores.mean(axis=1)
    over_seeds = statistics.score_interval(np.sort(means), possible)
    if entry.recipe is not None and over_seeds is None:
        return None
    middle = scores[means.argsort(stable=True)[statistics.middle_half(len(means))]]
    ends = [*(over_seeds or ()), *(games_interval(middle.mean(axis=0)) or ())]
    return (min(ends), max(ends)) if ends else None


def _gap(record: Record) -> Record:
    """In shares where there are any, since a larger board has more to score."""
    key, interval = ("share", "share_interval") if "share" in record else ("score", "interval")
    tested, trained = ((record[side + key], record[side + interval]) for side in ("test_", ""))
    return {
        "gap": tested[0] - trained[0],
        "gap_interval": statistics.difference_interval(*tested, *trained),
    }


def _plain_figures(outcome: Outcome) -> Record:
    return {"score": outcome.score, "win_rate": float(outcome.games.won.mean())}


def _chance(ours: list[float], theirs: list[float]) -> Record:
    return {
        "probability": statistics.chance_of_beating(ours, theirs),
        "interval": statistics.chance_interval(ours, theirs),
    }


def _on_test_boards(figures: Record) -> Record:
    return {f"test_{key}": value for key, value in figures.items()}


def _if_finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None

"""What a comparison found, as tables. The terminal, the CSV files and the page all use these."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from snake_zoo.comparing import statistics
from snake_zoo.comparing.comparison import Entry, Trial
from snake_zoo.evaluation import Results
from snake_zoo.runs.recipe import Recipe
from snake_zoo.viewing.formats import MISSING, SCORE_FORMATS, Rows, figure, shares

DEFAULT_TARGET_SHARE = 0.8


@dataclass
class Section:
    """The entries that played the same task."""

    task: str
    entries: list[Entry]
    given_target: float | None

    @property
    def score_name(self) -> str:
        return self.entries[0].env.score_name

    @property
    def trained(self) -> list[Entry]:
        return [entry for entry in self.entries if isinstance(entry.source, Recipe)]

    @property
    def optimum(self) -> float | None:
        return self.entries[0].trials[0].outcome.exact.get("optimum")

    @cached_property
    def target(self) -> float:
        """By default, most of the way up to the best learner's score."""
        if self.given_target is not None:
            return self.given_target
        best = max((np.median(_scores(entry)) for entry in self.trained), default=0.0)
        return float(f"{best - (1 - DEFAULT_TARGET_SHARE) * abs(best):.2g}")

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        return [self._record(entry) for entry in self.entries]

    @cached_property
    def duels(self) -> list[dict[str, Any]]:
        duels = []
        for one, other in itertools.combinations(self.trained, 2):
            scores = _scores(one), _scores(other)
            if min(map(len, scores)) > 1:
                chance = float(statistics.chance_of_beating(*scores))
                interval = statistics.over_seeds(statistics.chance_of_beating, *scores)
                duels.append(
                    {
                        "agent": one.label,
                        "against": other.label,
                        "probability": chance,
                        "interval": interval,
                    }
                )
        return duels

    def tables(self) -> dict[str, Rows]:
        spec, name = SCORE_FORMATS[self.score_name], self.score_name
        scores, costs = [], []
        for record in self.records:
            row = {"agent": record["agent"], "kind": record["method"]}
            score = figure(record["score"], spec, record["interval"])
            if self.optimum is None:
                row[name] = score
            else:
                row[f"exact {name}"] = score
                row |= {
                    "sampled": figure(record["sampled"], spec),
                    "optimum": figure(self.optimum, spec),
                }
            if name == "fruits":
                row["wins"] = figure(record["win_rate"], ".1%")
            row |= {
                "steps/s": figure(record["steps_per_second"], ",.0f"),
                "env steps": figure(record["steps"], ",.0f"),
            }
            scores.append(row)
            reached = record["steps"] is not None
            costs.append(
                {
                    "agent": record["agent"],
                    "seeds": str(record["seeds"] or MISSING),
                    "seconds": figure(record["seconds"], ",.1f"),
                    f"seconds to {self.target:g}": _reach(
                        record["seconds_to_target"], ",.1f", reached
                    ),
                    f"steps to {self.target:g}": _reach(record["steps_to_target"], ",.0f", reached),
                    "games ended": shares(record["outcomes"]),
                }
            )
        duels = [
            {
                "agent": duel["agent"],
                "against": duel["against"],
                "probability": figure(duel["probability"], ".2f", duel["interval"]),
            }
            for duel in self.duels
        ]
        tables = {
            "Scores": scores,
            "Time and endings": costs,
            "Chance that a run beats another's": duels,
        }
        return {title: rows for title, rows in tables.items() if rows}

    def notes(self) -> list[str]:
        games = len(self.entries[0].trials[0].outcome.games.scores)
        seeds = min((len(entry.trials) for entry in self.trained), default=0)
        notes = [f"Each run played {games:,} greedy games without an action mask."]
        if seeds >= statistics.MIN_SEEDS:
            notes.append("Scores are interquartile means over seeds, with 95% bootstrap intervals.")
        elif seeds:
            notes.append(
                f"{seeds} seed{'s are' if seeds > 1 else ' is'} too few for a confidence "
                f"interval, so none is shown; use --seeds {statistics.MIN_SEEDS} or more."
            )
        budgets = {
            entry.source.budget for entry in self.trained if isinstance(entry.source, Recipe)
        }
        if len(budgets) > 1:
            notes.append("Each recipe had its own budget; --minutes or --steps gives all the same.")
        limits = ("max_idle_steps", "max_episode_steps")
        if len({tuple(map(entry.env.keywords.get, limits)) for entry in self.entries}) > 1:
            notes.append("The agents played under different step limits, each its own.")
        return notes

    def differing_settings(self) -> Rows:
        settings = {
            e.label: e.source.settings() for e in self.entries if isinstance(e.source, Recipe)
        }
        keys = sorted({key for table in settings.values() for key in table} - {"seed"})
        rows = [
            {"setting ": key}
            | {label: str(table.get(key, MISSING)) for label, table in settings.items()}
            for key in keys
        ]
        return [row for row in rows if len(set(list(row.values())[1:])) > 1]

    def run_rows(self) -> list[dict[str, Any]]:
        return [
            {
                "task": self.task,
                "agent": entry.label,
                "seed": trial.seed,
                "score": trial.score,
                "win_rate": float(trial.outcome.games.won.mean()),
                **self._costs(trial),
                **trial.outcome.games.outcome_counts(),
            }
            for entry in self.entries
            for trial in entry.trials
        ]

    def _costs(self, trial: Trial) -> dict[str, float]:
        if not trial.metrics:
            return {}
        last = trial.metrics[-1]
        passed = (row for row in trial.metrics if row.get("eval_score", -math.inf) >= self.target)
        first = next(passed, {"steps": math.inf, "seconds": math.inf})
        return {
            "steps": last["steps"],
            "seconds": last["seconds"],
            "steps_per_second": last["steps"] / last["seconds"],
            "steps_to_target": first["steps"],
            "seconds_to_target": first["seconds"],
        }

    def _record(self, entry: Entry) -> dict[str, Any]:
        games = Results.joined([trial.outcome.games for trial in entry.trials])
        costs = [self._costs(trial) for trial in entry.trials if trial.metrics]
        record = {
            "task": self.task,
            "agent": entry.label,
            "method": entry.source.method,
            "seeds": len(costs),
            "score": float(statistics.interquartile_mean(_scores(entry))),
            "interval": statistics.over_seeds(statistics.interquartile_mean, _scores(entry)),
            "sampled": float(games.scores.mean()),
            "optimum": self.optimum,
            "win_rate": float(games.won.mean()),
            "outcomes": games.outcome_counts(),
            "target": self.target,
        }
        for key in ("steps", "seconds", "steps_per_second", "steps_to_target", "seconds_to_target"):
            median = float(np.median([cost[key] for cost in costs])) if costs else math.inf
            record[key] = median if math.isfinite(median) else None
        return record


def sections_of(entries: list[Entry], target: float | None) -> list[Section]:
    tasks: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.trials:
            tasks.setdefault(entry.task, []).append(entry)
    return [Section(task, members, target) for task, members in tasks.items()]


def _scores(entry: Entry) -> list[float]:
    return [trial.score for trial in entry.trials]


def _reach(value: float | None, spec: str, trained: bool) -> str:
    return "not reached" if trained and value is None else figure(value, spec)

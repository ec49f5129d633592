"""The one evaluation loop: greedy play, and game i on seed + i."""

import html
import json
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from snake_agents.agent import Player, checked_actions, discrete_size
from snake_env.checks import whole_number
from snake_env.codes import Array
from snake_env.errors import InputError
from snake_zoo.runs.loading import as_agent
from snake_zoo.tasks import Task

# Four ranges that never meet: reported games start from 0, then come the games that score tuning
# trials, those that choose a run's checkpoint and, from 2**32, training episodes.
TUNING_SEED, CHECKPOINT_SEED = 2**30, 2**31
MAX_EPISODES = 10_000_000


@dataclass(frozen=True)
class Results:
    """One entry for each game."""

    scores: Array  # fruits on Snake, otherwise the return
    lengths: Array
    outcomes: Array  # Snake's own; "won" or "hole" on a lake; otherwise "ended" or "time limit"

    @property
    def won(self) -> Array:
        won: Array = self.outcomes == "won"
        return won

    def outcome_counts(self) -> dict[str, int]:
        return dict(Counter(self.outcomes.tolist()).most_common())

    @staticmethod
    def joined(parts: list["Results"]) -> "Results":
        columns = zip(*((part.scores, part.lengths, part.outcomes) for part in parts), strict=True)
        return Results(*map(np.concatenate, columns))


@dataclass(frozen=True, repr=False)
class Evaluation(Results):
    """An agent's games, with what they say about it."""

    agent: str
    method: str
    task: Task
    seed: int
    exact: dict[str, float]  # the true score and the optimum, where they can be known

    def summary(self) -> dict[str, Any]:
        """The figures and their 95% intervals, as JSON values."""
        from snake_zoo.comparing.statistics import summarise

        about = {"agent": self.agent, "method": self.method, "env": self.task.id, "seed": self.seed}
        return about | summarise(self, self.task) | self.exact

    to_json = summary

    def save(self, path: str | os.PathLike[str]) -> Path:
        """A .json file gets the summary, and a .csv file one row for each game."""
        from snake_zoo.viewing.formats import csv_text

        path = Path(path).expanduser()
        if path.suffix.lower() not in (".json", ".csv"):
            raise InputError(f"an evaluation is saved as .json or .csv, not as {path.name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix.lower() == ".json":
            path.write_text(json.dumps(self.summary(), indent=2) + "\n", "utf-8")
            return path
        seeds = range(self.seed, self.seed + len(self.scores))
        games = zip(seeds, self.scores.tolist(), self.lengths.tolist(), self.outcomes, strict=True)
        names = "seed", self.task.score_name, "steps", "outcome"
        path.write_bytes(csv_text([dict(zip(names, game, strict=True)) for game in games]).encode())
        return path

    def __repr__(self) -> str:
        from snake_zoo.viewing.formats import printable

        rows, note = self._rows()
        return printable("".join(f"{name:15}{text}\n" for name, text in rows.items()) + note)

    def _repr_html_(self) -> str:
        rows, note = self._rows()
        line = '<tr><th style="text-align:left">{}</th><td style="text-align:left">{}</td></tr>'
        lines = "".join(line.format(*map(html.escape, row)) for row in rows.items())
        return f"<table>{lines}</table><p>{note}</p>"

    def _rows(self) -> tuple[dict[str, str], str]:
        from snake_zoo.comparing.statistics import summary_row
        from snake_zoo.viewing.formats import shares

        summary = self.summary()
        rows = summary_row(summary) | {
            "games": f"{len(self.scores):,} on {self.task.title}, from seed {self.seed}",
            "endings": shares(self.outcome_counts()),
        }
        if summary["score_interval"] is None:
            return rows, "Too few games for a confidence interval."
        return rows, "Brackets are 95% intervals."


def evaluate(
    agent: Any,
    episodes: int = 1000,
    seed: int = 0,
    *,
    env: Mapping[str, Any] | None = None,
    trust: bool = False,
) -> Evaluation:
    """Score a built-in agent, a run folder, any object with `predict`, or a function.

    `env` changes keywords of the agent's env, as in {"size": 12}. `trust` allows a
    Stable-Baselines3 zip, which runs code when it is loaded.
    """
    whole_number("seed", seed, 0, TUNING_SEED - MAX_EPISODES)
    player = as_agent(agent, env, trust)
    games = play(player, player.env, episodes, seed)
    about = player.name, player.method, player.env, seed, player.env.exact(player)
    return Evaluation(games.scores, games.lengths, games.outcomes, *about)


def play(player: Player, task: Task, episodes: int, seed: int) -> Results:
    whole_number("episodes", episodes, 1, MAX_EPISODES)
    batch = task.games_at_once
    return Results.joined(
        [
            _play_batch(player, task, min(batch, episodes - first), seed + first)
            for first in range(0, episodes, batch)
        ]
    )


def next_action(
    player: Player, env: gymnasium.Env[Any, Any], observation: Any, state: Any, first: bool
) -> tuple[int, Any]:
    """The player's greedy move in one game, as an evaluation would ask for it, and its state."""
    count = discrete_size(env.action_space, "the env's actions", "choose another env")
    extras = {}
    if getattr(player, "wants_masks", False) and env.has_wrapper_attr("action_masks"):
        extras["action_masks"] = np.array([env.get_wrapper_attr("action_masks")()], bool)
    actions, state = checked_actions(player, count, np.array([observation]), state, first, **extras)
    return int(actions[0]), state


def _play_batch(player: Player, task: Task, count: int, seed: int) -> Results:
    games = task.start_games(count, seed)
    actions, lengths = np.zeros((2, count), np.int64)
    wants_masks, state, first = getattr(player, "wants_masks", False), None, True
    while playing := np.count_nonzero(games.playing):
        # A player that keeps state must go on seeing the whole batch.
        shown = games.playing if state is None and playing < count else slice(None)
        masks = games.action_masks() if wants_masks else None
        extras = {} if masks is None else {"action_masks": masks[shown]}
        actions[shown], state = checked_actions(
            player, games.action_count, games.observations[shown], state, first, **extras
        )
        lengths += games.playing
        games.step(actions)
        first = False
    games.close()
    if not np.isfinite(games.scores).all():
        raise InputError(f"{task.id} gave rewards whose sum is not finite")
    return Results(games.scores, lengths, games.outcomes)

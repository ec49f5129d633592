"""The one evaluation loop: greedy play, and game i on seed + i."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from snake_agents.agent import Player, checked_actions, discrete_size
from snake_env.checks import whole_number
from snake_env.codes import Array
from snake_env.errors import InputError
from snake_zoo.runs.loading import as_agent
from snake_zoo.tasks import Task
from snake_zoo.tasks.games import Games
from snake_zoo.viewing.documents import Block, Document, Fields, Note
from snake_zoo.viewing.formats import csv_text, shares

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
class Evaluation(Document, Results):
    """An agent's games, with what they say about it."""

    agent: str
    method: str
    task: Task
    seed: int
    exact: dict[str, float]  # the true score and the optimum, where they can be known
    remarks: list[str]

    title = "snake-zoo evaluation"

    def summary(self) -> dict[str, Any]:
        """The figures and their 95% intervals, as JSON values."""
        from snake_zoo.comparing.statistics import summarise

        about = {"agent": self.agent, "method": self.method, "env": self.task.id, "seed": self.seed}
        remarks = {"remarks": self.remarks} if self.remarks else {}
        return about | summarise(self, self.task, self.seed) | self.exact | remarks

    to_json = summary

    def blocks(self, page: bool) -> Iterator[Block]:
        from snake_zoo.comparing.statistics import summary_row

        summary = self.summary()
        yield Fields(
            summary_row(summary)
            | {
                "games": f"{len(self.scores):,} on {self.task.title}, from seed {self.seed}",
                "endings": shares(self.outcome_counts()),
            }
        )
        too_few = "Too few games for a confidence interval."
        brackets = "Brackets are 95% intervals." if summary["score_interval"] else too_few
        yield Note(" ".join([brackets, *self.remarks]))

    def _formats(self) -> dict[str, Callable[[], str | bytes]]:
        return super()._formats() | {".csv": self._games_csv}

    def _games_csv(self) -> str:
        seeds = range(self.seed, self.seed + len(self.scores))
        columns = {"seed": seeds, self.task.score_name: self.scores.tolist()}
        columns |= {"steps": self.lengths.tolist(), "outcome": self.outcomes}
        if (most := self.task.most_scores(seeds)) is not None:
            columns["possible"] = most.tolist()
        games = zip(*columns.values(), strict=True)
        return csv_text([dict(zip(columns, game, strict=True)) for game in games])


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
    trained = player.trained_on or player.env
    moved = trained.keywords.get("levels") != player.env.keywords.get("levels")
    remarks = player.env.seen_boards(trained) if moved else []
    about = player.name, player.method, player.env, seed, player.env.exact(player), remarks
    return Evaluation(games.scores, games.lengths, games.outcomes, *about)


def play(player: Player, task: Task, episodes: int, seed: int) -> Results:
    whole_number("episodes", episodes, 1, MAX_EPISODES)
    batches = task.games(range(seed, seed + episodes))
    results = Results.joined([_play_batch(player, games) for games in batches])
    if not np.isfinite(results.scores).all():
        raise InputError(f"{task.id} gave rewards whose sum is not finite")
    return results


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


def _play_batch(player: Player, games: Games) -> Results:
    count = len(games.playing)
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
    return Results(games.scores, lengths, games.outcomes)

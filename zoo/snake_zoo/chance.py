"""Whether a score is better than random play."""

from typing import Any

import numpy as np

from snake_env.codes import Array
from snake_zoo.evaluation import CHECKPOINT_SEED, play
from snake_zoo.tasks import Task

FIRST_GAMES = 30
MORE_GAMES, MORE_STEPS = 2000, 20_000  # where those few leave it in doubt


def chance_level(task: Task, score: float) -> float | None:
    """The mean of random games, unless `score` is two standard errors above it."""
    with task.make_many(1)[0] as env:
        player = _RandomPlayer(int(env.action_space.n), task.masks_are_rules)  # type: ignore[attr-defined]
    games = play(player, task, FIRST_GAMES, CHECKPOINT_SEED)
    more = int(min(MORE_GAMES, MORE_STEPS / games.lengths.mean()))
    if not _beats(score, games.scores) and more > FIRST_GAMES:
        games = play(player, task, more, CHECKPOINT_SEED)
    return None if _beats(score, games.scores) else float(games.scores.mean())


def _beats(score: float, scores: Array) -> bool:
    return bool(score > scores.mean() + 2 * scores.std() / np.sqrt(len(scores)))


class _RandomPlayer:
    def __init__(self, action_count: int, wants_masks: bool) -> None:
        self._count, self.wants_masks = action_count, wants_masks
        self._rng = np.random.default_rng(0)

    def predict(
        self, observation: Any, *_: Any, action_masks: Any = True, **__: Any
    ) -> tuple[Array, None]:
        draws = self._rng.random((len(observation), self._count))
        return (draws * action_masks).argmax(axis=1), None

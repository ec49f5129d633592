"""The figures that show whether a DQN is learning: scores, losses, and Q beside the real return."""

from typing import Any

import numpy as np

from snake_agents.learning import Arrays, Tally
from snake_env.codes import Array


class EpisodeLog:
    def __init__(self, num_envs: int, tally: Tally, score_key: str | None) -> None:
        self._tally, self._score_key = tally, score_key
        self._running = np.zeros((3, num_envs))

    def record(
        self,
        ages: Array,
        q: Array,
        rewards: Array,
        gamma: float,
        ended: Array,
        info: dict[str, Any],
    ) -> None:
        """Account for one vector step, taken `ages` steps into each env's episode."""
        total, predicted, obtained = self._running
        if (starting := ages == 0).any():
            self._running[:, starting] = 0
            predicted[starting] = q[starting].max(axis=1)
        total += rewards
        obtained += gamma**ages * rewards
        if count := int(np.count_nonzero(ended)):
            scores = total if self._score_key is None else info[self._score_key]
            self._tally.add("score", scores[ended].sum(), count)
            self._tally.add("predicted_q", predicted[ended].sum(), count)
            self._tally.add("obtained_return", obtained[ended].sum(), count)
            self._tally.add("loss_per_episode", 0, count)

    def record_loss(self, loss: float) -> None:
        self._tally.add("loss_per_update", loss)
        self._tally.add("loss_per_episode", loss, 0)

    def arrays(self) -> Arrays:
        return {"running": self._running}

"""The figures that show whether a DQN is learning: scores, losses, and Q beside the real return."""

import numpy as np

from snake_agents.dqn.collector import Step
from snake_agents.learning import Tally
from snake_env.codes import Array


class EpisodeLog:
    def __init__(self, num_envs: int, tally: Tally, score_key: str | None) -> None:
        self._tally, self._score_key = tally, score_key
        self.running = np.zeros((3, num_envs))

    def record(self, step: Step, q: Array, gamma: float, epsilon: float) -> None:
        total, predicted, obtained = self.running
        if len(starting := (step.age == 0).nonzero()[0]):
            self.running[:, starting] = 0
            predicted[starting] = q[starting].max(axis=1)
        total += step.reward
        obtained += gamma**step.age * step.reward
        self._tally.add("epsilon", epsilon)
        if count := len(ended := step.ended.nonzero()[0]):
            scores = total if self._score_key is None else step.info[self._score_key]
            self._tally.add("score", scores[ended].sum(), count)
            self._tally.add("predicted_q", predicted[ended].sum(), count)
            self._tally.add("obtained_return", obtained[ended].sum(), count)
            self._tally.add("loss_per_episode", 0, count)

    def record_loss(self, loss: float) -> None:
        self._tally.add("loss_per_update", loss)
        self._tally.add("loss_per_episode", loss, 0)

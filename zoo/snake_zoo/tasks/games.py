"""A batch of evaluation games, each of which is played once to its end."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from snake_agents.agent import discrete_size
from snake_env.codes import Array

Env = gymnasium.Env[Any, Any]


class Games(ABC):
    observations: Array

    def __init__(self, count: int, actions: gymnasium.Space[Any]) -> None:
        self.action_count = discrete_size(actions, "the env's actions", "choose another env")
        self.playing = np.ones(count, bool)
        self.scores = np.zeros(count)
        self.outcomes = np.full(count, "time limit", object)

    @abstractmethod
    def step(self, actions: Array) -> None:
        """Advance the games that are `playing`, and score those that end."""

    def action_masks(self) -> Array | None:
        return None


class SeparateGames(Games):
    """One env for each game, so that each has its own seed and a finished one costs nothing."""

    def __init__(
        self,
        envs: list[Env],
        seed: int,
        score_key: str | None,
        outcome: Callable[[Env, bool, dict[str, Any]], str],
    ) -> None:
        super().__init__(len(envs), envs[0].action_space)
        self._envs, self._score_key, self._outcome = envs, score_key, outcome
        self.observations = np.array([env.reset(seed=seed + i)[0] for i, env in enumerate(envs)])

    def step(self, actions: Array) -> None:
        chosen = actions.tolist()
        for game in self.playing.nonzero()[0].tolist():
            env = self._envs[game]
            self.observations[game], reward, terminated, truncated, info = env.step(chosen[game])
            self.scores[game] += float(reward)
            if terminated or truncated:
                self.playing[game] = False
                self.outcomes[game] = self._outcome(env, terminated, info)
                if self._score_key is not None:
                    self.scores[game] = info[self._score_key]

    def action_masks(self) -> Array | None:
        if not self._envs[0].has_wrapper_attr("action_masks"):
            return None
        masks = np.ones((len(self._envs), self.action_count), bool)
        for game in self.playing.nonzero()[0]:
            masks[game] = self._envs[game].get_wrapper_attr("action_masks")()
        return masks


def batches(seeds: range, size: int) -> list[range]:
    return [seeds[first : first + size] for first in range(0, len(seeds), size)]

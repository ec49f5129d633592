"""Stepping a vector env in a way that can be saved without knowing the env's insides."""

from collections import deque
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from snake_agents.learning import EPISODE_SEEDS, Arrays
from snake_env.codes import Array


class Collector:
    """Seeds every episode and keeps its actions, so that replaying them restores any env."""

    def __init__(self, envs: VectorEnv[Any, Any, Any], rng: np.random.Generator) -> None:
        if envs.metadata.get("autoreset_mode") not in (None, AutoresetMode.NEXT_STEP):
            raise ValueError("the vector env must use Gymnasium's default, next-step autoreset")
        self.envs, self._rng = envs, rng
        self.ages = np.zeros(envs.num_envs, np.int64)
        self.ended = np.zeros(envs.num_envs, bool)  # their next step is a reset, not a transition
        self._seeds = rng.integers(*EPISODE_SEEDS, envs.num_envs)
        self._actions: deque[Array] = deque()
        self.observations: Array = self._reset(~self.ended)

    def step(self, actions: Array) -> tuple[Array, Array, dict[str, Any]]:
        """Returns the rewards, which envs terminated, and the info."""
        self.observations, rewards, terminated, truncated, info = self.envs.step(actions)
        self.ages += 1
        if restarting := np.count_nonzero(self.ended):
            self._seeds[self.ended] = self._rng.integers(*EPISODE_SEEDS, restarting)
            self.observations = self._reset(self.ended)
            self.ages[self.ended] = 0
        self.ended = terminated | truncated
        self._actions.append(actions.astype(np.int32))
        for _ in range(len(self._actions) - self.ages.max()):
            self._actions.popleft()
        return rewards, terminated, info

    def snapshot(self) -> Arrays:
        actions = np.array(self._actions, np.int32).reshape(-1, self.envs.num_envs)
        return {"seeds": self._seeds, "ages": self.ages, "ended": self.ended, "actions": actions}

    def restore(self, arrays: Arrays) -> None:
        self._seeds, self.ages, self.ended = arrays["seeds"], arrays["ages"], arrays["ended"]
        self._actions = deque(arrays["actions"])
        # Each env starts its episode just late enough for all to reach the present together.
        for steps_left in range(len(self._actions), -1, -1):
            if (starting := self.ages == steps_left).any():
                self.observations = self._reset(starting)
            if steps_left:
                self.observations = self.envs.step(arrays["actions"][-steps_left])[0]

    def _reset(self, mask: Array) -> Any:
        options = None if mask.all() else {"reset_mask": mask}
        return self.envs.reset(seed=self._seeds.tolist(), options=options)[0]

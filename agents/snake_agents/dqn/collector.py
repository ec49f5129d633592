"""Stepping a vector env in a way that can be saved without knowing the env's insides."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode

from snake_agents.learning import EPISODE_SEEDS, Arrays
from snake_env.codes import Array
from snake_env.errors import InputError

STEPS_PER_SEED = 1000  # at least: seeding costs as much as many steps


class Step(NamedTuple):
    """One vector step. Each array has a row for each env."""

    observations: Array  # what the action was chosen on
    allowed: Array
    age: Array  # steps since the episode began
    playable: Array  # False for an episode's last frame: the step from there is only a reset
    action: Array
    reward: Array
    terminated: Array
    ended: Array  # terminated or truncated
    info: dict[str, Any]


class Collector:
    """Keeps each env's last seed and the actions since, so that replaying them restores any env."""

    def __init__(self, envs: Any, rng: np.random.Generator, masks: bool = False) -> None:
        if envs.metadata.get("autoreset_mode") not in (None, AutoresetMode.NEXT_STEP):
            raise InputError("the vector env must use Gymnasium's default, next-step autoreset")
        if masks and not hasattr(envs.unwrapped, "action_masks"):
            raise InputError("safe_moves needs an env with action_masks(); set it to false")
        self.envs = envs
        self._rng, self._masks = rng, masks
        self._ages, self._since_seed = np.zeros((2, envs.num_envs), np.int64)
        self._ended = np.zeros(envs.num_envs, bool)
        self._seeds = rng.integers(*EPISODE_SEEDS, envs.num_envs)
        self._actions: deque[Array] = deque()
        self._action_type = np.min_scalar_type(envs.single_action_space.n)
        self.allowed = np.ones((envs.num_envs, envs.single_action_space.n), bool)
        self._see(self._reset(~self._ended))

    def step(self, actions: Array) -> Step:
        before = self.observations, self.allowed, self._ages, ~self._ended
        observations, rewards, terminated, truncated, info = self.envs.step(actions)
        self._ages = (self._ages + 1) * ~self._ended
        self._since_seed += 1
        if (stale := self._ended & (self._since_seed >= STEPS_PER_SEED)).any():
            self._seeds[stale] = self._rng.integers(*EPISODE_SEEDS, stale.sum())
            self._since_seed[stale] = 0
            observations = self._reset(stale)
        self._ended = terminated | truncated
        self._actions.append(actions.astype(self._action_type))
        for _ in range(len(self._actions) - self._since_seed.max()):
            self._actions.popleft()
        self._see(observations)
        return Step(*before, actions, rewards, terminated, self._ended, info)

    def snapshot(self) -> Arrays:
        actions = np.array(self._actions, self._action_type).reshape(-1, self.envs.num_envs)
        counts = {"ages": self._ages, "since_seed": self._since_seed}
        return counts | {"seeds": self._seeds, "ended": self._ended, "actions": actions}

    def restore(self, arrays: Arrays) -> None:
        self._ages, self._since_seed = arrays["ages"], arrays["since_seed"]
        self._seeds, self._ended = arrays["seeds"], arrays["ended"]
        self._actions = deque(arrays["actions"])
        # Each env takes its seed just late enough for all to reach the present together.
        for steps_left in range(len(self._actions), -1, -1):
            if (starting := self._since_seed == steps_left).any():
                self._see(self._reset(starting))
            if steps_left:
                self._see(self.envs.step(arrays["actions"][-steps_left].astype(np.int64))[0])

    def _see(self, observations: Array) -> None:
        self.observations = observations
        if self._masks:
            allowed = np.array(self.envs.unwrapped.action_masks(), bool)
            # A game that is over may allow nothing, and a max needs something.
            self.allowed = allowed | ~allowed.any(axis=1, keepdims=True)

    def _reset(self, mask: Array) -> Any:
        options = None if mask.all() else {"reset_mask": mask}
        return self.envs.reset(seed=self._seeds.tolist(), options=options)[0]

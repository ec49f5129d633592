"""A wrapper that shows the time left, so that a table can play safe early and hurry late."""

from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces

from snake_agents.agent import discrete_size
from snake_env.checks import whole_number
from snake_env.codes import Array
from snake_env.errors import InputError

MAX_PERIODS = 1000


class TimeLeft(gymnasium.Wrapper[Array, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Observations become (state, period), where period 0 has the least time left.

    `period_of[steps_left]` is the period. The clock is now part of the state, so running out of
    time is a true end with no future: that step is terminated as well as truncated.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], periods: int) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, periods=periods)
        super().__init__(env)
        states = discrete_size(env.observation_space, "with time_left, observations", "remove it")
        limit = env.spec and env.spec.max_episode_steps
        if not limit:
            raise InputError("time_left needs a time limit: make the env with max_episode_steps")
        self._periods = min(whole_number("time_left", periods, 1, MAX_PERIODS), limit)
        self._limit = self._steps_left = limit
        self.observation_space = spaces.MultiDiscrete([states, self._periods])

    @property
    def period_of(self) -> Array:
        return np.asarray(self._period(np.arange(self._limit + 1)))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        state, info = self.env.reset(seed=seed, options=options)
        self._steps_left = self._limit
        return self._observe(state), info

    def step(self, action: Any) -> tuple[Array, SupportsFloat, bool, bool, dict[str, Any]]:
        state, reward, terminated, truncated, info = self.env.step(action)
        self._steps_left = max(self._steps_left - 1, 0)
        return self._observe(state), reward, terminated or not self._steps_left, truncated, info

    def _observe(self, state: Any) -> Array:
        return np.array([state, self._period(self._steps_left)])

    def _period(self, steps_left: Any) -> Any:
        return (steps_left * self._periods - (steps_left > 0)) // self._limit

"""What every agent shares: Stable-Baselines3's `predict`, for one observation or a batch."""

from abc import ABC, abstractmethod
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from snake_env.codes import Array


class Agent(ABC):
    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:
        """The action for one observation, or an array of them for a batch. No state is kept."""
        batch, single = self._as_batch(observation)
        actions = self.act(batch, deterministic)
        return (actions[0] if single else actions), None

    def action_values(self, observation: Any) -> Array | None:
        """The agent's value for each action, if it has such a thing."""
        return None

    @abstractmethod
    def act(self, observations: Array, deterministic: bool) -> Array:
        """One action for each observation of a batch."""

    @abstractmethod
    def check_env(self, env: gymnasium.Env[Any, Any]) -> None:
        """Raise a ValueError unless the agent can play this env."""

    @abstractmethod
    def _as_batch(self, observation: Any) -> tuple[Array, bool]:
        """The observations with a batch axis, and whether one had to be added."""


class ValueAgent(Agent):
    """Takes the action of highest value: the first of ties, or any if not `deterministic`."""

    def __init__(self, observations: spaces.Space[Any], actions: spaces.Space[Any]) -> None:
        self.observation_space, self.action_space = observations, actions
        self._rng = np.random.default_rng()

    @abstractmethod
    def values(self, observations: Array) -> Array:
        """(batch, actions)"""

    def act(self, observations: Array, deterministic: bool) -> Array:
        values = self.values(observations)
        if not deterministic:
            values = (values == values.max(axis=1, keepdims=True)) * self._rng.random(values.shape)
        actions: Array = values.argmax(axis=1)
        return actions

    def action_values(self, observation: Any) -> Array:
        batch, single = self._as_batch(observation)
        values: Array = self.values(batch)[0 if single else slice(None)]
        return values

    def check_env(self, env: gymnasium.Env[Any, Any]) -> None:
        observations, actions = env.observation_space, env.action_space
        if (observations, actions) != (self.observation_space, self.action_space):
            raise ValueError(
                f"the env does not fit this agent: it was trained on {self.observation_space} with "
                f"{self.action_space} actions, and the env has {observations} with {actions}"
            )

    def _as_batch(self, observation: Any) -> tuple[Array, bool]:
        given, space = np.asarray(observation), self.observation_space
        single = given.shape == space.shape
        if not single and given.shape[1:] != space.shape:
            raise ValueError(
                f"this agent was trained on observations of shape {space.shape}, not "
                f"{given.shape}; agent.make_env() gives the env that it expects"
            )
        if isinstance(space, spaces.Discrete) and (
            given.dtype.kind not in "iu" or ((given < 0) | (given >= space.n)).any()
        ):
            raise ValueError(f"observations must be integers from 0 to {space.n - 1}, not {given}")
        return (given[None] if single else given), single


def discrete_size(space: spaces.Space[Any], what: str, mend: str) -> int:
    if not isinstance(space, spaces.Discrete) or space.start != 0:
        found = " ".join(str(space).split())
        raise ValueError(f"{what} must be Discrete and start at 0, not {found}; {mend}")
    return int(space.n)

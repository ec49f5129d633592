"""What every agent shares: Stable-Baselines3's `predict`, for one observation or a batch."""

from abc import ABC, abstractmethod
from typing import Any, Protocol

import gymnasium
import numpy as np
from gymnasium import spaces

from snake_env.codes import Array
from snake_env.errors import InputError

CLASSES = spaces.Discrete | spaces.MultiDiscrete


class Player(Protocol):
    """Anything that can be evaluated. If its `wants_masks` is true, it also gets `action_masks`."""

    def predict(
        self,
        observation: Any,
        state: Any = ...,
        episode_start: Any = ...,
        deterministic: bool = ...,
    ) -> tuple[Any, Any]: ...


class Agent(ABC):
    wants_masks = False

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
        """Raise an InputError unless the agent can play this env."""

    @abstractmethod
    def _as_batch(self, observation: Any) -> tuple[Array, bool]:
        """The observations with a batch axis, and whether one had to be added."""


class ValueAgent(Agent):
    """Takes the action of highest value: the first of ties, or any if not `deterministic`."""

    def __init__(self, observations: spaces.Space[Any], actions: spaces.Space[Any]) -> None:
        self.observation_space, self.action_space = observations, actions
        self._rng = np.random.default_rng()

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, None]:
        """With `action_masks`, as in sb3-contrib, the best of the actions that they allow."""
        batch, single = self._as_batch(observation)
        if action_masks is None:
            actions = self.act(batch, deterministic)
        else:
            actions = np.where(action_masks, self.values(batch), -np.inf).argmax(axis=1)
        return (actions[0] if single else actions), None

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
        observations, actions = as_arrays(env.observation_space), env.action_space
        if (observations, actions) != (as_arrays(self.observation_space), self.action_space):
            raise InputError(
                f"the env does not fit this agent: it was trained on {self.observation_space} with "
                f"{self.action_space} actions, and the env has {observations} with {actions}"
            )

    def _as_batch(self, observation: Any) -> tuple[Array, bool]:
        given, space = np.asarray(observation), self.observation_space
        if isinstance(observation, tuple) and isinstance(space, spaces.MultiDiscrete):
            given = given.T  # a vector env gives a Tuple's parts as one array each
        single = given.shape == space.shape
        if not single and given.shape[1:] != space.shape:
            raise InputError(
                f"this agent was trained on observations of shape {space.shape}, not "
                f"{given.shape}; agent.make_env() gives the env that it expects"
            )
        if isinstance(space, CLASSES):
            _require_classes(given, space)
        elif given.dtype != space.dtype and isinstance(space, spaces.Box):
            _require_unscaled(given, space)
        return (given[None] if single else given), single


def _require_classes(given: Array, space: spaces.Discrete[Any] | spaces.MultiDiscrete) -> None:
    first = space.start
    last = first + (space.n if isinstance(space, spaces.Discrete) else space.nvec) - 1
    if given.dtype.kind not in "iu" or ((given < first) | (given > last)).any():
        raise InputError(f"observations must be integers from {first} to {last}, not {given}")


def _require_unscaled(given: Array, space: spaces.Box) -> None:
    """Casting an image that was divided by 255 back to bytes would leave nothing of it."""
    if space.dtype.kind not in "iu" or given.size == 0:
        return
    whole = given.dtype.kind in "biuf" and np.array_equal(given, given.round())
    if (
        not whole
        or ((given < space.low) | (given > space.high)).any()
        or (given.dtype.kind == "f" and given.max() == 1 and space.high.max() == 255)
    ):
        raise InputError(
            f"this agent takes the env's own {space.dtype} observations, whole numbers from "
            f"{space.low.min()} to {space.high.max()}, and scales them itself; pass them unchanged"
        )


def as_arrays(space: spaces.Space[Any]) -> spaces.Space[Any]:
    """A Tuple of Discrete as the MultiDiscrete that holds the same; any other space as it is."""
    parts: Any = space.spaces if isinstance(space, spaces.Tuple) else ()
    if not parts or not all(isinstance(part, spaces.Discrete) for part in parts):
        return space
    return spaces.MultiDiscrete([part.n for part in parts], start=[part.start for part in parts])


def checked_actions(
    player: Player, count: int, observations: Array, state: Any, first: bool, **extras: Any
) -> tuple[Array, Any]:
    """A player's greedy actions for a batch, known to be among the env's `count`, and its state."""
    starts = np.full(len(observations), first)
    answer = player.predict(
        observations, state=state, episode_start=starts, deterministic=True, **extras
    )
    actions = np.asarray(answer[0]) if isinstance(answer, tuple) and len(answer) == 2 else None
    if actions is None or actions.shape != starts.shape or actions.dtype.kind not in "iu":
        raise InputError(
            f"given a batch of {len(observations)} observations, predict must return (actions, "
            "state) with one integer action for each"
        )
    if actions.min() < 0 or actions.max() >= count:
        wrong = actions[(actions < 0) | (actions >= count)][0]
        raise InputError(f"the agent chose action {wrong}, and the env's are 0 to {count - 1}")
    return actions, answer[1]


def discrete_size(space: spaces.Space[Any], what: str, mend: str) -> int:
    if not isinstance(space, spaces.Discrete) or space.start != 0:
        found = " ".join(str(space).split())
        raise InputError(f"{what} must be Discrete and start at 0, not {found}; {mend}")
    return int(space.n)

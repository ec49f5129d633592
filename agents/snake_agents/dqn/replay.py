"""The replay memory. Each frame is stored once, in the env's own dtype."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from snake_agents.learning import Arrays
from snake_env.codes import Array

MAX_BYTES = 8 * 2**30
SLOT = np.dtype(
    [
        ("reward", "f4"),
        ("action", "i4"),
        ("age", "i4"),  # steps since the episode began
        ("terminated", "?"),
        ("ended", "?"),  # terminated or truncated
        ("playable", "?"),  # False for an episode's last frame, from which no step is taken
    ]
)


class Batch(NamedTuple):
    observations: Array
    allowed: Array  # the action mask
    actions: Array
    returns: Array  # r_1 + gamma r_2 + ... + gamma^(k-1) r_k, where k <= n ends with the episode
    discounts: Array  # gamma^k, or 0 after a terminal state
    next_observations: Array  # k steps on
    next_allowed: Array


class ReplayMemory:
    """A ring of (time, env) slots. Next observations and frame stacks are read from neighbours."""

    def __init__(
        self,
        size: int,
        num_envs: int,
        space: spaces.Space[Any],
        action_count: int,
        frame_stack: int | None,
    ) -> None:
        assert space.shape is not None and space.dtype is not None
        self._frame_stack = frame_stack
        self._length = size // num_envs + (frame_stack or 1)
        shape = (self._length, num_envs, *(space.shape[1:] if frame_stack else space.shape))
        if (needed := np.prod(shape, dtype=float) * space.dtype.itemsize) > MAX_BYTES:
            raise ValueError(
                f"memory_size={size:,} needs {needed / 2**30:,.1f} GiB for these observations, "
                f"and the limit is {MAX_BYTES >> 30} GiB"
            )
        self._frames = np.zeros(shape, space.dtype)
        self._allowed = np.zeros((self._length, num_envs, action_count), bool)
        self._slots = np.zeros((self._length, num_envs), SLOT)
        self._time = np.zeros(1, np.int64)

    def add(self, observations: Array, allowed: Array, **fields: Array) -> None:
        """Store one vector step: what the envs showed, and the fields of `SLOT`."""
        row = self._time[0] % self._length
        self._frames[row] = observations[:, -1] if self._frame_stack else observations
        self._allowed[row] = allowed
        for name, values in fields.items():
            self._slots[name][row] = values
        self._time += 1

    def can_sample(self, n_steps: int) -> bool:
        return bool(self._time[0] > n_steps)

    def sample(self, size: int, n_steps: int, gamma: float, rng: np.random.Generator) -> Batch:
        times, envs = self._draw(size, n_steps, rng)
        ahead = np.arange(n_steps)[:, None]
        window = self._slots.reshape(-1).take(self._index(times + ahead, envs))
        same_episode = window["ended"].cumsum(axis=0) == window["ended"]
        taken = same_episode.sum(axis=0)
        terminal = (window["terminated"] & same_episode).any(axis=0)
        return Batch(
            *self._seen_at(times, envs),
            window["action"][0].astype(np.int64),
            (window["reward"] * same_episode * gamma**ahead).sum(axis=0, dtype=np.float32),
            (gamma**taken * ~terminal).astype(np.float32),
            *self._seen_at(times + taken, envs),
        )

    def arrays(self) -> Arrays:
        """The memory's own arrays, to save from or to restore into."""
        slots = self._slots.view(np.uint8)
        return {
            "frames": self._frames,
            "allowed": self._allowed,
            "slots": slots,
            "time": self._time,
        }

    def _draw(self, size: int, n_steps: int, rng: np.random.Generator) -> tuple[Array, Array]:
        now, num_envs = int(self._time[0]), self._slots.shape[1]
        # An old frame must still have the earlier frames of its stack.
        oldest = 0 if now <= self._length else now - self._length + (self._frame_stack or 1) - 1
        drawn = np.empty(0, np.int64)
        while len(drawn) < size:
            more = rng.integers(oldest * num_envs, (now - n_steps) * num_envs, 2 * size)
            drawn = np.append(drawn, more[self._slots["playable"].flat[more % self._slots.size]])
        return np.divmod(drawn[:size], num_envs)

    def _index(self, times: Array, envs: Array) -> Array:
        index: Array = times % self._length * self._slots.shape[1] + envs
        return index

    def _seen_at(self, times: Array, envs: Array) -> tuple[Array, Array]:
        index = self._index(times, envs)
        allowed = self._allowed.reshape(self._slots.size, -1).take(index, axis=0)
        if self._frame_stack:
            ages = self._slots["age"].flat[index]
            back = np.minimum(np.arange(self._frame_stack)[::-1], ages[:, None])
            index = self._index(times[:, None] - back, envs[:, None])
        return self._frames.reshape(-1, *self._frames.shape[2:]).take(index, axis=0), allowed

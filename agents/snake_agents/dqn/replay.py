"""The replay memory. Each frame is stored once, in the env's own dtype."""

from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from gymnasium import spaces

from snake_agents.config import DQNConfig
from snake_agents.dqn.collector import Step
from snake_agents.dqn.returns import follow
from snake_env.codes import Array
from snake_env.errors import InputError
from snake_env.jit import record

MAX_BYTES = 8 * 2**30
SLOT = record(
    [
        ("reward", "f4"),
        ("value", "f4"),  # max_a Q(s, a) at the time
        ("action", "i4"),
        ("age", "i4"),
        ("explored", "?"),  # the action was not a greedy one
        ("terminated", "?"),
        ("ended", "?"),
        ("playable", "?"),
    ]
)
Column = TypeVar("Column")


class Batch(NamedTuple, Generic[Column]):
    observations: Column
    actions: Column
    returns: Column  # the reward, or those of the next k <= n steps, discounted
    discounts: Column  # gamma, or what is left of it after those k steps
    next_observations: Column
    terminated: Column  # whether those are terminal states; a time limit does not count
    allowed: Column | None = None  # the action masks, with `safe_moves`
    next_allowed: Column | None = None

    def on(self, device: str) -> "Batch[torch.Tensor]":
        given = (column for column in self if column is not None)
        return Batch(*(torch.as_tensor(column, device=device) for column in given))


class ReplayMemory:
    """A ring of (time, env) slots. Next observations and frame stacks are read from neighbours."""

    def __init__(
        self,
        config: DQNConfig,
        space: spaces.Space[Any],
        action_count: int,
        frame_stack: int | None,
    ) -> None:
        assert space.shape is not None and space.dtype is not None
        self._config, self._frame_stack = config, frame_stack
        ring = config.memory_size // config.num_envs + (frame_stack or 1), config.num_envs
        shape = (*ring, *(space.shape[1:] if frame_stack else space.shape))
        if (needed := np.prod(shape, dtype=float) * space.dtype.itemsize) > MAX_BYTES:
            raise InputError(
                f"memory_size={config.memory_size:,} needs {needed / 2**30:,.1f} GiB for these "
                f"observations, and the limit is {MAX_BYTES >> 30} GiB"
            )
        self.frames = np.zeros(shape, space.dtype)
        self.allowed = np.zeros((*ring, action_count), bool)
        self.slots = np.zeros(ring, SLOT)
        self.time = 0

    def add(self, step: Step, q: Array) -> None:
        """Store one vector step, and what the network thought of it."""
        row = self.time % len(self.slots)
        self.frames[row] = step.observations[:, -1] if self._frame_stack else step.observations
        if self._config.safe_moves:
            self.allowed[row] = step.allowed
        slots, envs = self.slots[row], np.arange(len(q))
        for name in ("reward", "action", "age", "terminated", "ended", "playable"):
            slots[name] = getattr(step, name)
        slots["value"] = best = q[envs, q.argmax(axis=1)]
        slots["explored"] = q[envs, step.action] < best
        self.time += 1

    def can_sample(self) -> bool:
        return self.time > 1

    def sample(self, size: int, gamma: float, rng: np.random.Generator) -> Batch[Array]:
        config = self._config
        times, envs = self._draw(size, rng)
        # The newest steps get shorter returns, so that they can be learned from at once.
        last_times = np.minimum(times + config.n_steps, self.time - 1)
        returns, discounts, ends = follow(
            self.slots, times, envs, last_times, gamma, config.trace_decay, config.cut_returns
        )
        first, last = times % len(self.slots), ends % len(self.slots)
        return Batch(
            self._seen_at(first, envs),
            self.slots["action"][first, envs].astype(np.int64),
            returns,
            discounts,
            self._seen_at(last, envs),
            self.slots["terminated"][last - 1, envs],
            *((self.allowed[first, envs], self.allowed[last, envs]) if config.safe_moves else ()),
        )

    def _draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        length, num_envs = self.slots.shape
        # An old frame must still have the earlier frames of its stack.
        oldest = 0 if self.time <= length else self.time - length + (self._frame_stack or 1) - 1
        newest = self.time - 1
        playable, drawn = self.slots["playable"].reshape(-1), np.empty(0, np.int64)
        while len(drawn) < size:
            more = rng.integers(oldest * num_envs, newest * num_envs, 2 * size)
            drawn = np.concatenate([drawn, more[playable[more % len(playable)]]])
        return np.divmod(drawn[:size], num_envs)

    def _seen_at(self, rows: Array, envs: Array) -> Array:
        if self._frame_stack:
            ages = self.slots["age"][rows, envs]
            back = np.minimum(np.arange(self._frame_stack)[::-1], ages[:, None])
            rows, envs = rows[:, None] - back, envs[:, None]
        frames = self.frames.reshape(-1, *self.frames.shape[2:])
        seen: Array = frames.take(rows * self.slots.shape[1] + envs, axis=0)
        return seen

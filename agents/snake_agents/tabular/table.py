"""The agent that plays by a Q-table, and which row of a table belongs to which observation."""

import math
import operator
from typing import Any

import numpy as np
from gymnasium import spaces

from snake_agents.agent import ValueAgent, as_arrays, discrete_size
from snake_env.codes import Array
from snake_env.errors import InputError

MAX_ENTRIES = 2**27  # a gigabyte


class Rows:
    """Numbers the observations of a space. Of several parts, the last counts fastest."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self.space = space = as_arrays(space)
        if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            raise InputError(
                "a tabular agent's observations must be Discrete, MultiDiscrete or a Tuple of "
                f"Discrete, not {' '.join(str(space).split())}; use a DQN for this env, or on "
                'Snake set observation = "features"'
            )
        sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        self.sizes, self.starts = np.ravel(sizes).tolist(), np.ravel(space.start).tolist()
        self._ranges = [range(s, s + n) for s, n in zip(self.starts, self.sizes, strict=True)]
        self.shape = np.shape(sizes)
        self.count: int = math.prod(self.sizes)

    def of(self, observation: Any) -> int:
        try:
            if not self.shape:
                return self._ranges[0].index(operator.index(observation))
            row = 0
            for part, values in zip(np.ravel(observation).tolist(), self._ranges, strict=True):
                row = row * len(values) + values.index(part)
        except (TypeError, ValueError):
            raise InputError(f"the env returned {observation}, outside {self.space}") from None
        return row

    def of_batch(self, observations: Array) -> Array:
        parts = observations.reshape(-1, len(self.sizes)).astype(np.int64) - self.starts
        return np.asarray(np.ravel_multi_index(tuple(parts.T), self.sizes))

    def observations(self) -> Array:
        parts = np.stack(np.unravel_index(np.arange(self.count), self.sizes), axis=1) + self.starts
        observations: Array = parts.reshape(-1, *self.shape)
        return observations


class TableAgent(ValueAgent):
    def __init__(self, q: Array, observation_space: spaces.Space[Any] | None = None) -> None:
        space = spaces.Discrete(len(q)) if observation_space is None else observation_space
        self.q, self._rows = q, Rows(space)
        super().__init__(self._rows.space, spaces.Discrete(q.shape[1]))

    def observations(self) -> Array:
        """The observation of each row of the table."""
        return self._rows.observations()

    def values(self, observations: Array) -> Array:
        values: Array = self.q[self._rows.of_batch(observations)]
        return values


def table_shape(observations: spaces.Space[Any], actions: spaces.Space[Any]) -> tuple[int, int]:
    rows = Rows(observations).count
    columns = discrete_size(actions, "a tabular agent's actions", "choose another env")
    if rows * columns > MAX_ENTRIES:
        raise InputError(
            f"a table for this env would hold {rows:,} x {columns} values, over the limit of "
            f"{MAX_ENTRIES:,}; use a DQN for it"
        )
    return rows, columns

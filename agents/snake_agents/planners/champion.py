"""A trained network that chooses among the safe paths that a search finds."""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from snake_agents.config import ChampionConfig
from snake_agents.networks.q_network import QNetwork
from snake_agents.planners.candidates import LENGTHS_COMPARED, PICTURE_PLANES, Candidates, propose
from snake_agents.planners.planner import Batch, PathFollower, require_planes
from snake_agents.planners.position import Positions
from snake_agents.planners.search import search_on
from snake_env.codes import Array
from snake_env.errors import InputError
from snake_env.levels import plain_board
from snake_env.observations import PlaneLayout

STEPS_PER_OUTPUT = 10.0  # keeps the network's output near 1
POSITIONS_AT_ONCE = 128


class Choice(NamedTuple):
    path: list[int]
    picture: Array  # of the position at its end
    mean_reach: float
    cost_to_go: float  # from there on


class Champion(PathFollower):
    """Takes the safe path with the fewest steps now plus steps that the network expects later.

    The rules are deterministic until the next fruit, so whole paths can be checked. A short snake
    must still be able to reach its tail after eating. A long one must have a way to it through
    every free cell, and once it has that it cannot lose.
    """

    def __init__(
        self, observations: spaces.Space[Any], actions: spaces.Space[Any], config: ChampionConfig
    ) -> None:
        super().__init__()
        require_planes(observations, actions)
        assert observations.shape is not None
        self.shape = observations.shape[1:]
        if self.shape[0] != self.shape[1] or self.shape[0] % 2:
            raise InputError(f"a champion needs a square board with even sides, not {self.shape}")
        self.config = config
        pictures = spaces.Box(0, 255, (PICTURE_PLANES, *self.shape), np.uint8)
        self.network = QNetwork(pictures, spaces.Discrete(1), config.network)
        self.search_share = 1.0
        self._walls = plain_board(self.shape).walls
        self._careful_length = round(config.careful_from * np.count_nonzero(~self._walls))
        self._places = PlaneLayout.egocentric(self._walls, compass=False).places

    def check_boards(self, walls: Array) -> None:
        if walls.shape[1:] != self.shape:
            raise InputError(
                f"this champion was trained on a board of size {self.shape}, not "
                f"{walls.shape[1:]}; solver plays any size"
            )
        if (walls != self._walls).any():
            raise InputError(
                f"this champion plays only the open board of size {self.shape}, not a smaller one "
                "or one with inner walls; solver plays any board"
            )

    def choose(self, batch: Batch) -> Array:
        self.check_boards(batch.walls)
        return super().choose(batch)

    def plan(self, batch: Batch, boards: list[bytes], indices: list[int]) -> list[list[int]]:
        return [
            choice.path
            for first in range(0, len(indices), POSITIONS_AT_ONCE)
            for choice in self.compare(batch.positions, indices[first : first + POSITIONS_AT_ONCE])
        ]

    def compare(self, positions: Positions, indices: list[int]) -> list[Choice]:
        config = self.config
        wanted, effort = (
            math.ceil(self.search_share * n) for n in (config.candidates, config.effort)
        )
        out = Candidates.blank(
            len(indices) * (1 + LENGTHS_COMPARED * wanted), math.prod(self.shape)
        )
        count = propose(
            search_on(*self.shape),
            self._places,
            positions,
            np.array(indices),
            self._careful_length,
            wanted,
            effort,
            out,
        )
        owners, lengths, paths, mean_reach, pictures = (array[:count] for array in out)
        pictures = pictures.reshape(count, PICTURE_PLANES, *self.shape)
        # The next fruit's mean distance is a fair first guess, so the network learns only the rest.
        cost_to_go = mean_reach + STEPS_PER_OUTPUT * self.network.values(pictures)[:, 0]
        order = np.lexsort((lengths + cost_to_go, owners))
        best = order[np.searchsorted(owners, np.arange(len(indices)))]
        return [
            Choice(
                paths[i, : lengths[i]].tolist(), pictures[i].copy(), mean_reach[i], cost_to_go[i]
            )
            for i in best
        ]

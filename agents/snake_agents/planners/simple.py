"""The players to measure the others against."""

import numpy as np

from snake_agents.planners import search as searching
from snake_agents.planners.lanes import no_lanes
from snake_agents.planners.planner import Planner, plain_floor
from snake_agents.planners.position import Positions, action_towards
from snake_agents.planners.search import FAR, Search
from snake_env import rules
from snake_env.codes import DOWN, LEFT, NO_CELL, RIGHT, UP, Array
from snake_env.jit import kernel


class RandomPlayer(Planner):
    """Draws from a stream of its own that always starts alike, so that evaluations repeat."""

    def __init__(self) -> None:
        super().__init__()
        self._rng = np.random.default_rng(0)

    def choose(self, positions: Positions) -> Array:
        return self._rng.integers(3, size=len(positions.games))


class Greedy(Planner):
    """The shortest path to the fruit over free cells; without one, any move that survives."""

    def use_board(self, walls: Array) -> None:
        super().use_board(walls)
        self._search = Search.on(self.offsets, no_lanes(walls.size))

    def choose(self, positions: Positions) -> Array:
        actions = np.zeros(len(positions.games), np.int64)
        _greedy_actions(self._search, positions, actions)
        return actions


class Hamiltonian(Planner):
    """One fixed cycle through every cell. A snake that lies along it cannot lose."""

    def use_board(self, walls: Array) -> None:
        rows, columns = plain_floor(walls, "hamiltonian")
        if rows % 2 and columns % 2:
            raise ValueError(f"hamiltonian needs a floor with an even side, not {rows}x{columns}")
        super().use_board(walls)
        cells = np.arange(walls.size).reshape(walls.shape)[1:-1, 1:-1]
        comb = cells.T if columns % 2 else cells
        teeth = comb[1:].T.copy()
        teeth[1::2] = teeth[1::2, ::-1]
        cycle = np.concatenate([teeth.ravel(), comb[0, ::-1]])
        if (walls.shape[1] // 2) % 2:  # then the standard start heads up a tooth that leads down
            cycle = cycle[::-1]
        steps = np.roll(cycle, -1) - cycle
        self._directions = np.zeros(walls.size, np.int64)
        self._directions[cycle] = (steps[:, None] == self.offsets).argmax(axis=1)

    def choose(self, positions: Positions) -> Array:
        actions = np.zeros(len(positions.games), np.int64)
        _cycle_actions(self._directions, self.offsets, positions, actions)
        return actions


@kernel
def _greedy_actions(search: Search, positions: Positions, actions: Array) -> None:
    for index in range(len(actions)):
        game, grid = positions.games[index], positions.grids[index]
        if game.food == NO_CELL:
            continue
        searching.load(search, game, grid, positions.trails[index, 1:])
        searching.measure_distances(search, game.food, 0)
        nearest = FAR + 1
        for action in range(3):
            target = game.head + search.offsets[rules.direction_of(game.heading, action, False)]
            if rules.survives(game, grid, target) and search.distances[target] < nearest:
                actions[index], nearest = action, search.distances[target]


@kernel
def _cycle_actions(directions: Array, offsets: Array, positions: Positions, actions: Array) -> None:
    for index in range(len(actions)):
        game = positions.games[index]
        # A snake that starts across the cycle steps aside until it can join it.
        for direction in (directions[game.head], UP, RIGHT, DOWN, LEFT):
            if direction != game.heading ^ 2 and rules.survives(
                game, positions.grids[index], game.head + offsets[direction]
            ):
                actions[index] = action_towards(game.heading, direction)
                break

"""The players to measure the others against."""

import numpy as np

from snake_agents.planners import search as searching
from snake_agents.planners.memory import Memory
from snake_agents.planners.planner import Batch, Planner, floor_box
from snake_agents.planners.position import Positions, action_towards
from snake_agents.planners.search import FAR, Search, search_on
from snake_env import rules
from snake_env.codes import DOWN, LEFT, NO_CELL, RIGHT, UP, Array
from snake_env.errors import InputError
from snake_env.games import offsets_for
from snake_env.jit import kernel


class RandomPlayer(Planner):
    """Draws from a stream of its own that always starts alike, so that evaluations repeat."""

    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)

    def choose(self, batch: Batch) -> Array:
        return self._rng.integers(3, size=len(batch.walls))


class Greedy(Planner):
    """The shortest path to the fruit over free cells; without one, any move that survives."""

    def choose(self, batch: Batch) -> Array:
        actions = np.zeros(len(batch.walls), np.int64)
        _greedy_actions(search_on(*batch.walls.shape[1:]), batch.positions, actions)
        return actions


class Hamiltonian(Planner):
    """One fixed cycle through every cell. A snake that lies along it cannot lose."""

    def __init__(self) -> None:
        self._cycles: Memory[bytes] = Memory()

    def check_boards(self, walls: Array) -> None:
        for board in {board.tobytes(): board for board in walls}.values():
            _fixed_cycle(board)

    def choose(self, batch: Batch) -> Array:
        heads, boards = batch.positions.games["head"].tolist(), batch.board_keys()
        cycles = {}
        for board, index in {board: index for index, board in enumerate(boards)}.items():
            if (cycle := self._cycles.get(board)) is None:
                cycle = _fixed_cycle(batch.walls[index])
                self._cycles.put(board, cycle, len(cycle))
            cycles[board] = cycle
        wanted = [cycles[board][head] for board, head in zip(boards, heads, strict=True)]
        actions = np.zeros(len(heads), np.int64)
        _cycle_actions(np.array(wanted), batch.offsets, batch.positions, actions)
        return actions


def _fixed_cycle(walls: Array) -> bytes:
    """The direction that leads on from each cell."""
    box = floor_box(walls)
    rows, columns = walls[box].shape
    if walls[box].any():
        raise InputError("hamiltonian cannot play a board with inner walls; solver can")
    if (rows % 2 and columns % 2) or min(rows, columns) < 2:
        raise InputError(
            f"hamiltonian needs a floor with an even side, not {rows}x{columns}; solver plays any"
        )
    cells = np.arange(walls.size).reshape(walls.shape)[box]
    comb = cells.T if columns % 2 else cells
    teeth = comb[1:].T.copy()
    teeth[1::2] = teeth[1::2, ::-1]
    cycle = np.concatenate([teeth.ravel(), comb[0, ::-1]])
    if columns // 2 % 2 == 0:  # then the standard start heads up a tooth that leads down
        cycle = cycle[::-1]
    steps = np.roll(cycle, -1) - cycle
    directions = np.zeros(walls.size, np.uint8)
    directions[cycle] = (steps[:, None] == offsets_for(walls.shape[1])).argmax(axis=1)
    return directions.tobytes()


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
def _cycle_actions(wanted: Array, offsets: Array, positions: Positions, actions: Array) -> None:
    for index in range(len(actions)):
        game = positions.games[index]
        # A snake that starts across the cycle steps aside until it can join it.
        for direction in (wanted[index], UP, RIGHT, DOWN, LEFT):
            if direction != game.heading ^ 2 and rules.survives(
                game, positions.grids[index], game.head + offsets[direction]
            ):
                actions[index] = action_towards(game.heading, direction)
                break

"""The scripted player that cannot lose."""

import numpy as np

from snake_agents.planners import search as searching
from snake_agents.planners.lanes import conflict, make_lanes, mark_snake, touch
from snake_agents.planners.planner import PathFollower, plain_floor
from snake_agents.planners.position import Positions
from snake_agents.planners.search import FAR, ON_LANES, Search
from snake_env.codes import Array, Record
from snake_env.jit import compiled, inlined

EFFORT = 300  # moves tried for each length of path
CANDIDATES = 8


class Solver(PathFollower):
    """Takes the shortest path it can find to each fruit that leaves the snake on one-way lanes.

    Invariant: at the start and after every fruit, the snake keeps to the lanes of `lanes.py`, so it
    is part of a cycle through every cell. Following that cycle reaches any fruit, with the
    invariant intact, in no more steps than there are free cells. The solver takes no longer path,
    so it neither crashes nor starves. This needs a floor with two even sides and no inner walls.

    From a position set up off the lanes it heads back to them, and promises nothing until then.
    """

    def use_board(self, walls: Array) -> None:
        rows, columns = plain_floor(walls, "solver")
        if rows % 2 or columns % 2:
            raise ValueError(f"solver needs a floor with two even sides, not {rows}x{columns}")
        super().use_board(walls)
        self._clockwise, self._anticlockwise = (
            Search.on(self.offsets, make_lanes(rows + 2, columns + 2, clockwise))
            for clockwise in (True, False)
        )

    def plan(self, positions: Positions, indices: list[int]) -> list[list[int]]:
        paths, lengths = _plan(self._clockwise, self._anticlockwise, positions, np.array(indices))
        return [
            path[:length].tolist() for path, length in zip(paths, lengths.tolist(), strict=True)
        ]


@compiled
def _plan(
    clockwise: Search, anticlockwise: Search, positions: Positions, indices: Array
) -> tuple[Array, Array]:
    paths = np.zeros((len(indices), positions.grids.shape[1]), np.int64)
    found = np.zeros((CANDIDATES, paths.shape[1]), np.int64)
    lengths = np.ones(len(indices), np.int64)
    for row, index in enumerate(indices):
        game, grid, links = positions.games[index], positions.grids[index], positions.links[index]
        search, kept_from = clockwise, FAR
        for option in (clockwise, anticlockwise):
            searching.load(option, game, grid, positions.trails[index, 1:])
            on_lanes = mark_snake(option.lanes, option.last_touch, option.trail, game.length, links)
            if on_lanes < kept_from:
                search, kept_from = option, on_lanes

        longest = len(grid)
        if kept_from == 0:
            lengths[row] = longest = _follow_cycle(search, game, paths[row])
            mark_snake(search.lanes, search.last_touch, search.trail, game.length, links)
        else:
            paths[row, 0] = searching.stalling_step(search, game, grid)
        nearest = searching.straight_distance(search.offsets, game.head, game.food)
        for steps in range(nearest, longest + 1, 2):
            if steps <= kept_from:
                continue
            effort = EFFORT + 2 * steps
            count = searching.find_paths(search, game, grid, links, ON_LANES, steps, effort, found)
            if count:
                best = _best_placed(search, grid, game.length, found[:count, :steps])
                for move in range(steps):
                    paths[row, move] = found[best, move]
                lengths[row] = steps
                break
    return paths, lengths


@inlined
def _best_placed(search: Search, grid: Array, length: int, paths: Array) -> int:
    """The path after which the next fruit is nearest on average."""
    best, nearest, steps = 0, np.inf, paths.shape[1]
    for candidate in range(len(paths)):
        searching.extend_trail(search, length, paths[candidate])
        snake = search.trail[steps - 1 : length + steps]
        distance = searching.measure_reach(search, grid, snake, search.distances)
        if distance < nearest:
            best, nearest = candidate, distance
    return best


@inlined
def _follow_cycle(search: Search, game: Record, path: Array) -> int:
    """Walk to the fruit as if the tail stood still. An exit is always open; no cell repeats."""
    searching.measure_distances(search, game.food, 0)
    lanes, trail, visited = search.lanes, search.trail, search.needs
    for cell in range(len(visited)):
        visited[cell] = search.free_after[cell] > 0
    cell, steps = game.head, 0
    while cell != game.food:
        best, nearest = cell, FAR + 1
        for direction in range(4):
            target = cell + search.offsets[direction]
            if (
                lanes.exits[cell, direction]
                and not visited[target]
                and search.distances[target] < nearest
                and conflict(lanes, search.last_touch, trail, cell, target) < 0
            ):
                best, nearest = target, search.distances[target]
        cell = path[steps] = trail[game.length + steps] = best
        visited[cell] = True
        touch(lanes, search.last_touch, cell, game.length + steps)
        steps += 1
    return steps

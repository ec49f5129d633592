"""The solver's search for a short path to the fruit that leaves the snake on the lanes."""

import numpy as np

from snake_agents.planners import search as searching
from snake_agents.planners.lanes import conflict, mark_snake, touch
from snake_agents.planners.position import Positions
from snake_agents.planners.search import FAR, ON_LANES, Search
from snake_env.codes import NO_CELL, Array, Record
from snake_env.jit import compiled, inlined

EFFORT = 300  # moves tried for each length of path
CANDIDATES = 8
REJOINING_LENGTHS = 8  # lengths of path that a snake off the lanes tries
EVERY_LENGTH_UP_TO = 64  # moves more than the least; longer detours are tried at growing intervals


@compiled
def plan_on_lanes(
    search: Search, positions: Positions, indices: Array, floor: int, rejoining: bool
) -> tuple[Array, Array]:
    """A path and its length for each position; 0 for a snake that is off the lanes and stays so."""
    cells = positions.grids.shape[1]
    paths = np.empty((len(indices), 2 * cells), np.int32)
    found = np.empty((CANDIDATES, cells), np.int32)
    lengths = np.empty(len(indices), np.int32)
    for row, index in enumerate(indices):
        game, grid, links = positions.games[index], positions.grids[index], positions.links[index]
        searching.load(search, game, grid, positions.trails[index, 1:])
        kept_from = mark_snake(search.lanes, search.last_touch, search.trail, game.length, links)
        steps = searching.straight_distance(search.offsets, game.head, game.food)
        lengths[row] = longest = 0
        if kept_from == 0:
            lengths[row] = longest = _follow_cycle(search, game, floor, paths[row])
            mark_snake(search.lanes, search.last_touch, search.trail, game.length, links)
        elif rejoining:
            # The part that is off the lanes has to have moved on by the time that the snake eats.
            steps += max(0, kept_from + 2 - steps) // 2 * 2
            longest = steps + 2 * (REJOINING_LENGTHS - 1)
        least = steps
        while steps <= min(longest, cells):
            effort = EFFORT + 2 * steps
            count = searching.find_paths(search, game, grid, links, ON_LANES, steps, effort, found)
            if count:
                best = _best_placed(search, grid, game.length, found[:count, :steps])
                for move in range(steps):
                    paths[row, move] = found[best, move]
                lengths[row] = steps
                break
            steps += 2 + 2 * ((steps - least) // EVERY_LENGTH_UP_TO)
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
def _follow_cycle(search: Search, game: Record, floor: int, path: Array) -> int:
    """Walk to the fruit by every detour, as if the tail moved only when the head has caught it up.

    That happens only if the fruit lies on a detour or a twin that the body has passed by.
    """
    searching.measure_distances(search, game.food, 0)
    lanes, trail, entered = search.lanes, search.trail, search.needs
    for cell in range(len(entered)):
        entered[cell] = search.free_after[cell] - 1
    cell, steps, tail = game.head, 0, 0
    while cell != game.food and steps < len(path) and tail <= steps + 1:
        best, nearest = NO_CELL, FAR + 1
        for direction in range(4):
            if not lanes.exits[cell, direction] or direction == lanes.skips[cell]:
                continue
            target = cell + search.offsets[direction]
            blocker = max(entered[target], conflict(lanes, search.last_touch, trail, cell, target))
            if target == game.food:  # the real tail stays put; after the last fruit, all is well
                is_open = blocker < min(tail, steps) or game.length + 1 == floor
            else:
                is_open = blocker < tail
            if is_open and search.distances[target] < nearest:
                best, nearest = target, search.distances[target]
        if best == NO_CELL:
            tail += 1
            continue
        cell = path[steps] = trail[game.length + steps] = best
        entered[cell] = game.length + steps
        touch(lanes, search.last_touch, cell, game.length + steps)
        steps += 1
    return steps

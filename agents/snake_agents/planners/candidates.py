"""The champion's look-ahead: safe paths to the fruit, and a picture of where each one ends."""

from typing import NamedTuple

import numpy as np

from snake_agents.planners import cycles
from snake_agents.planners import search as searching
from snake_agents.planners.position import Positions
from snake_agents.planners.search import THROUGH_ALL, TO_TAIL, Search
from snake_env.codes import NO_CELL, WALL, Array, Record
from snake_env.jit import compiled, inlined
from snake_env.observations import TAIL_SHADES

PICTURE_PLANES = 5
BLOCKED, SOON_FREE, ORDER, AT_HEAD, REACH = range(PICTURE_PLANES)
LENGTHS_COMPARED = 2
# Paths found one after another differ only near their ends, so more are found than compared.
OVERSAMPLING = 3


class Candidates(NamedTuple):
    owners: Array  # which of the positions each one is for, ascending
    lengths: Array
    paths: Array
    mean_reach: Array
    pictures: Array  # (candidates, PICTURE_PLANES, cells), turned so that the snake heads up

    @classmethod
    def blank(cls, count: int, cells: int) -> "Candidates":
        owners, lengths = np.empty((2, count), np.int64)
        pictures = np.empty((count, PICTURE_PLANES, cells), np.uint8)
        return cls(owners, lengths, np.empty((count, cells), np.int64), np.empty(count), pictures)


@compiled
def propose(
    search: Search,
    places: Array,
    positions: Positions,
    indices: Array,
    careful_length: int,
    wanted: int,
    effort: int,
    out: Candidates,
) -> int:
    """Write at least one candidate for each position to `out`, and return how many in all."""
    found = np.empty((OVERSAMPLING * wanted, positions.grids.shape[1]), np.int64)
    count = 0
    for owner, index in enumerate(indices):
        game, grid, links = positions.games[index], positions.grids[index], positions.links[index]
        searching.load(search, game, grid, positions.trails[index, 1:])
        nearest = searching.straight_distance(search.offsets, game.head, game.food)
        first = count
        for safety in range(THROUGH_ALL if game.length >= careful_length else TO_TAIL, TO_TAIL + 1):
            longest = len(grid)
            if safety == THROUGH_ALL and cycles.way_through_all(
                game, grid, search.offsets, search.scratch
            ):
                # The way that the last fruit left is always there to fall back on.
                out.lengths[count] = longest = _follow_way(search, game, out.paths[count])
                count += 1
            steps, lengths_left = nearest, LENGTHS_COMPARED
            while steps <= longest and lengths_left:
                number = searching.find_paths(
                    search, game, grid, links, safety, steps, effort, found
                )
                taken = min(number, wanted)
                for choice in range(taken):
                    for move in range(steps):
                        out.paths[count, move] = found[choice * number // taken, move]
                    out.lengths[count] = steps
                    count += 1
                lengths_left -= number > 0 or lengths_left < LENGTHS_COMPARED
                steps += 2
            if count > first:
                break
        else:
            out.paths[count, 0], out.lengths[count] = searching.stalling_step(search, game, grid), 1
            count += 1
        for candidate in range(first, count):
            out.owners[candidate] = owner
            _draw(search, places, grid, game.length, out, candidate)
    return count


@inlined
def _follow_way(search: Search, game: Record, path: Array) -> int:
    previous, cell, steps = NO_CELL, game.head, 0
    while cell != game.food:
        previous, cell = cell, cycles.next_on_way(search.scratch, search.offsets, cell, previous)
        path[steps] = cell
        steps += 1
    return steps


@inlined
def _draw(
    search: Search, places: Array, grid: Array, length: int, out: Candidates, candidate: int
) -> None:
    steps, picture, reach = out.lengths[candidate], out.pictures[candidate], search.distances
    searching.extend_trail(search, length, out.paths[candidate, :steps])
    snake = search.trail[steps - 1 : length + steps]
    out.mean_reach[candidate] = searching.measure_reach(search, grid, snake, reach)
    heading = 0
    while snake[-2] + search.offsets[heading] != snake[-1]:
        heading += 1
    place = places[heading]
    picture[:] = 0
    for cell in range(len(grid)):
        picture[BLOCKED, place[cell]] = 255 * (grid[cell] == WALL)
        picture[REACH, place[cell]] = min(255, 10 * reach[cell]) * (grid[cell] != WALL)
    for index, cell in enumerate(snake):
        picture[BLOCKED, place[cell]] = 255
        picture[SOON_FREE, place[cell]] = TAIL_SHADES[index]
        picture[ORDER, place[cell]] = min(255, 400 * (index + 1) // len(grid))
    picture[AT_HEAD, place[snake[-1]]] = 255

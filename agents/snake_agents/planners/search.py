"""Depth-first search for paths to the fruit that leave the snake safe.

A `trail` lists the snake from tail to head and then the path so far. After a path of `steps` moves
the snake is `trail[steps - 1:]`, and only that part has to be safe: the rest has moved on by then.
There are three kinds of safe: on the lanes, with a way through all free cells to the tail, and
with any way to the tail.
"""

import functools
from typing import NamedTuple

import numpy as np

from snake_agents.planners import cycles
from snake_agents.planners.lanes import Lanes, conflict, no_lanes, touch
from snake_env import rules
from snake_env.codes import BODY, DOWN, EMPTY, FOOD, HEAD, NO_CELL, WALL, Array, Record
from snake_env.games import offsets_for
from snake_env.jit import inlined, record

ON_LANES, THROUGH_ALL, TO_TAIL = range(3)
FAR = 2**30
UNDO = record([(name, "i8") for name in ("options", "old_link", "old_heading", "touch0", "touch1")])


class Search(NamedTuple):
    """A board's constants and the working memory for searching on it."""

    offsets: Array
    lanes: Lanes
    trail: Array
    free_after: Array  # (cells,): the first move on which the head may enter
    distances: Array  # (cells,): moves to the fruit, at least
    queue: Array
    last_touch: Array  # for each block and junction, the newest index in `trail` on it
    needs: Array  # (cells,): the neighbours that a way through all cells must find for a cell
    undo: Array  # UNDO, for each depth
    scratch: Array


@functools.lru_cache(maxsize=8)
def search_on(rows: int, columns: int) -> Search:
    """Without lanes, for any board of this shape. No search keeps anything here between calls."""
    cells = rows * columns
    trail, last_touch = np.zeros(3 * cells, np.int64), np.zeros(2 * cells, np.int64)
    free_after, distances, queue, needs = np.zeros((4, cells), np.int64)
    undo, scratch = np.zeros(cells + 1, UNDO), np.zeros((cycles.SCRATCH_ROWS, cells), np.int32)
    offsets, lanes = offsets_for(columns), no_lanes(cells)
    return Search(
        offsets, lanes, trail, free_after, distances, queue, last_touch, needs, undo, scratch
    )


@inlined
def load(search: Search, game: Record, grid: Array, snake: Array) -> None:
    for cell in range(len(grid)):
        search.free_after[cell] = FAR if grid[cell] == WALL else 0
    for index in range(game.length):
        search.trail[index] = snake[index]
        search.free_after[snake[index]] = index + 1


@inlined
def measure_distances(search: Search, fruit: int, steps: int) -> None:
    """Breadth-first from the fruit, over cells that are free in time to arrive in `steps` moves."""
    distances, queue = search.distances, search.queue
    distances[:] = FAR
    distances[fruit], queue[0] = 0, fruit
    taken, queued = 0, 1
    while taken < queued:
        cell = queue[taken]
        taken += 1
        for direction in range(4):
            before = cell - search.offsets[direction]
            if (
                search.lanes.exits[before, direction]
                and distances[before] == FAR
                and search.free_after[before] <= max(0, steps - distances[cell] - 1)
            ):
                distances[before], queue[queued] = distances[cell] + 1, before
                queued += 1


@inlined
def find_paths(
    search: Search,
    game: Record,
    grid: Array,
    links: Array,
    safety: int,
    steps: int,
    effort: int,
    paths: Array,
) -> int:
    """Write safe paths of exactly `steps` moves to the rows of `paths`, and return how many.

    Tries at most `effort` moves, and leaves the position as it found it.
    """
    fruit, head_index, kept_from = game.food, game.length - 1, steps - 1
    measure_distances(search, fruit, steps)
    if safety == THROUGH_ALL and not _mark_needs(search, grid, game, kept_from):
        return 0
    found = depth = 0
    search.undo[0].options = _options(search, game, grid, head_index, steps, kept_from, safety)
    while True:
        level = search.undo[depth]
        if level.options and effort > 0 and found < len(paths):
            direction = (level.options & 7) - 1
            level.options >>= 3
            effort -= 1
            depth += 1
            _advance(
                search, game, grid, links, head_index + depth, direction, level, kept_from, safety
            )
            search.undo[depth].options = 0
            if depth < steps:
                search.undo[depth].options = _options(
                    search, game, grid, head_index + depth, steps - depth, kept_from, safety
                )
            elif _is_safe(search, game, grid, safety):
                for move in range(steps):
                    paths[found, move] = search.trail[head_index + 1 + move]
                found += 1
            else:
                effort -= len(grid) // 4
        elif depth == 0:
            return found
        else:
            _take_back(
                search,
                game,
                grid,
                links,
                head_index + depth,
                search.undo[depth - 1],
                fruit,
                kept_from,
                safety,
            )
            depth -= 1


@inlined
def _is_safe(search: Search, game: Record, grid: Array, safety: int) -> bool:
    if safety == THROUGH_ALL:
        return cycles.way_through_all(game, grid, search.offsets, search.scratch)
    return safety == ON_LANES or _reaches_tail(search, game, grid, game.head)


@inlined
def _reaches_tail(search: Search, game: Record, grid: Array, start: int) -> bool:
    seen, queue = search.scratch[0], search.queue
    seen[:] = 0
    seen[start], queue[0] = 1, start
    taken, queued = 0, 1
    while taken < queued:
        for offset in search.offsets:
            cell = queue[taken] + offset
            if cell == game.tail:
                return True
            if grid[cell] <= FOOD and not seen[cell]:
                seen[cell], queue[queued] = 1, cell
                queued += 1
        taken += 1
    return False


@inlined
def _options(
    search: Search,
    game: Record,
    grid: Array,
    index: int,
    steps_left: int,
    kept_from: int,
    safety: int,
) -> int:
    """The moves worth trying, nearest to the fruit first, as direction + 1 in three bits each."""
    cell, options, nearest = game.head, 0, FAR
    forced = NO_CELL
    if safety == THROUGH_ALL and index > kept_from:
        # A neighbour that only this cell can supply has to be entered now.
        for offset in search.offsets:
            if search.needs[cell + offset] and _is_dead_end(search, cell + offset, cell):
                if forced != NO_CELL:
                    return 0
                forced = cell + offset
    count = 0
    for direction in range(4):
        target = cell + search.offsets[direction]
        distance = search.distances[target]
        if (
            not search.lanes.exits[cell, direction]
            or direction == game.heading ^ 2  # to a snake of two, its neck looks like its tail
            or distance >= steps_left
            or (distance == 0 and steps_left > 1)
            or (forced != NO_CELL and target != forced)
            or not rules.survives(game, grid, target)
        ):
            continue
        if (
            safety == ON_LANES
            and conflict(search.lanes, search.last_touch, search.trail, cell, target) >= kept_from
        ):
            continue
        if distance < nearest:
            options, nearest = options << 3 | direction + 1, distance
        else:
            options |= (direction + 1) << 3 * count
        count += 1
    return options


@inlined
def _is_dead_end(search: Search, cell: int, without: int) -> bool:
    neighbours = 0
    for offset in search.offsets:
        neighbours += (search.needs[cell + offset] > 0) & (cell + offset != without)
    return bool(neighbours < search.needs[cell])


@inlined
def _mark_needs(search: Search, grid: Array, game: Record, kept_from: int) -> bool:
    """False if the part of the snake that will remain already leaves a dead end."""
    needs = search.needs
    for cell in range(len(grid)):
        needs[cell] = 2 * (search.free_after[cell] <= kept_from)
    if kept_from < game.length:
        needs[search.trail[kept_from]] = needs[game.head] = 1
    for cell in range(len(grid)):
        if needs[cell] and _is_dead_end(search, cell, NO_CELL):
            return False
    return True


@inlined
def _advance(
    search: Search,
    game: Record,
    grid: Array,
    links: Array,
    index: int,
    direction: int,
    level: Record,
    kept_from: int,
    safety: int,
) -> None:
    cell, target = game.head, game.head + search.offsets[direction]
    level.old_link, level.old_heading = links[target], game.heading
    rules.move(game, grid, links, search.offsets, direction)
    search.trail[index] = target
    if safety == ON_LANES:
        level.touch0 = search.last_touch[search.lanes.places[target, 0]]
        level.touch1 = search.last_touch[search.lanes.places[target, 1]]
        touch(search.lanes, search.last_touch, target, index)
    elif safety == THROUGH_ALL and index > kept_from:
        level.touch0 = search.needs[cell]
        search.needs[cell] = index - 1 == kept_from  # the future tail needs one neighbour


@inlined
def _take_back(
    search: Search,
    game: Record,
    grid: Array,
    links: Array,
    index: int,
    level: Record,
    fruit: int,
    kept_from: int,
    safety: int,
) -> None:
    target, cell = search.trail[index], search.trail[index - 1]
    if target == fruit:
        grid[target], game.food = FOOD, fruit
        game.length -= 1
    else:
        game.tail = search.trail[index - game.length]
        grid[target], grid[game.tail] = EMPTY, BODY
    grid[cell], game.head = HEAD, cell
    links[target] = level.old_link
    links[cell] = game.heading = level.old_heading
    if safety == ON_LANES:
        search.last_touch[search.lanes.places[target, 0]] = level.touch0
        search.last_touch[search.lanes.places[target, 1]] = level.touch1
    elif safety == THROUGH_ALL and index > kept_from:
        search.needs[cell] = level.touch0


@inlined
def straight_distance(offsets: Array, one: int, other: int) -> int:
    columns = offsets[DOWN]
    return int(abs(one // columns - other // columns) + abs(one % columns - other % columns))


@inlined
def stalling_step(search: Search, game: Record, grid: Array) -> int:
    """The cell to step to when there is no plan: the long way round to the tail, to make room."""
    neck = game.head - search.offsets[game.heading]
    best, farthest = neck, -FAR  # if every move is fatal; unlike a wall, the neck is on the floor
    for offset in search.offsets:
        target = game.head + offset
        if target != neck and rules.survives(game, grid, target):
            distance = straight_distance(search.offsets, target, game.tail)
            if target != game.tail and not _reaches_tail(search, game, grid, target):
                distance = -1
            if distance > farthest:
                best, farthest = target, distance
    return int(best)


@inlined
def measure_reach(search: Search, grid: Array, snake: Array, reach: Array) -> float:
    """Write how soon the head of `snake` can get to each cell. Returns the mean over free cells.

    `grid` only supplies the walls. A cell that is shut off counts as a board's width and height.
    """
    free_after, queue = search.scratch[0], search.queue
    shut_off = search.offsets[DOWN] + len(grid) // search.offsets[DOWN]
    for cell in range(len(grid)):
        free_after[cell], reach[cell] = FAR if grid[cell] == WALL else 0, shut_off
    for index, cell in enumerate(snake):
        free_after[cell] = index + 1
    reach[snake[-1]], queue[0] = 0, snake[-1]
    taken, queued = 0, 1
    while taken < queued:
        cell, moves = queue[taken], reach[queue[taken]] + 1
        taken += 1
        for direction in range(4):
            target = cell + search.offsets[direction]
            if search.lanes.exits[cell, direction] and free_after[target] <= moves < reach[target]:
                reach[target], queue[queued] = moves, target
                queued += 1
    total = free = 0
    for cell in range(len(grid)):
        total += reach[cell] * (free_after[cell] == 0)
        free += free_after[cell] == 0
    return total / max(free, 1)


@inlined
def extend_trail(search: Search, length: int, path: Array) -> None:
    for move, cell in enumerate(path):
        search.trail[length + move] = cell

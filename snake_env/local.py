"""The "local" observation: what the head sees, turned so that it heads up. One layout on any board.

Trained weights depend on every number here. docs/environment.md lists them.
"""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from snake_env.codes import (
    BODY,
    COLUMN_STEP,
    DOWN,
    FOOD,
    LEFT,
    NO_CELL,
    RIGHT,
    ROW_STEP,
    UP,
    WALL,
    Array,
    Record,
)
from snake_env.jit import inlined, kernel
from snake_env.level_sets import Boards
from snake_env.observations import Observer, from_head, turned
from snake_env.rules import State

RADIUS, FRUIT_RADIUS = 3, 6
SIDE = 2 * RADIUS + 1
AREA = SIDE * SIDE
KINDS = EVEN_FLOOR, ONE_ODD_SIDE, TWO_ODD_SIDES, BLOCK_LEVEL, OTHER_LEVEL = range(5)
LENGTHS = {
    **dict.fromkeys(("blocked", "soon_free", "flow_right", "flow_ahead", "nearer"), AREA),
    "corner": 4,
    **dict.fromkeys(("fruit_ahead", "fruit_right"), 2 * FRUIT_RADIUS + 1),
    "fruit_distance": 1,
    "tail_side": 4,
    "lanes": 3,
    **dict.fromkeys(("pieces", "roominess", "filled", "hunger"), 1),
    "compass": 4,
    "odd_sides": 2,
    "kind": len(KINDS),
}
*STARTS, SIZE = np.cumsum([0, *LENGTHS.values()]).tolist()
BLOCKED, SOON_FREE, FLOW_RIGHT, FLOW_AHEAD, NEARER, CORNER = STARTS[:6]
FRUIT_AHEAD, FRUIT_RIGHT, FRUIT_DISTANCE, TAIL_SIDE, LANES, PIECES, ROOMINESS = STARTS[6:13]
FILLED, HUNGER, COMPASS, ODD_SIDES, KIND = STARTS[13:]

HIGHEST = 4.0
UNREACHED = np.uint16(2**16 - 1)
# Counts stop where they would on a modest board, so that a large one shows nothing new.
MOST_LANE_MOVES, MOST_PIECES = 127, 7
LOGS = np.log1p(np.arange(2**12), dtype=np.float32)
SOON_FREE_VALUES = (1 / np.sqrt(np.arange(1, 25))).astype(np.float32)
# By cell code, and by cell code and the link as the head sees it.
BLOCKED_VALUES = np.where(np.arange(WALL + 1) <= FOOD, -0.5, 0.5).astype(np.float32)
FLOW_VALUES = np.zeros((WALL + 1, 4, 2), np.float32)
FLOW_VALUES[BODY] = np.transpose([COLUMN_STEP, np.negative(ROW_STEP)])


class Scratch(NamedTuple):
    ways: Array  # (games, cells): the steps from each cell to the fruit, on boards with inner walls
    goals: Array  # (games, 2): the level and the fruit that those were measured for
    queue: Array
    lines: Array  # (2, 2, SIDE): what each row and column of the window adds to a cell and its way


def observer(boards: Boards, absolute: bool) -> Observer:
    row, column = np.indices(boards.shape).reshape(2, -1)
    clockwise = np.array([np.where(column % 2, UP, DOWN), np.where(row % 2, RIGHT, LEFT)], np.uint8)
    space = spaces.Box(-HIGHEST, HIGHEST, (SIZE,), np.float32)
    return Observer(space, _write_views, (board_kinds(boards), clockwise, absolute), _scratch)


def _scratch(state: State) -> tuple[Scratch]:
    count, cells = state.grids.shape
    ways, queue = np.empty((count, cells), np.uint16), np.empty(cells, np.uint16)
    goals, lines = np.full((count, 2), NO_CELL, np.int32), np.empty((2, 2, SIDE), np.int64)
    return (Scratch(ways, goals, queue, lines),)


def board_kinds(boards: Boards) -> Array:
    """Which of `KINDS` each board is."""
    floor = ~boards.walls[:, 1:, 1:]
    inner = boards.sizes - 2
    is_open = floor.sum(axis=(1, 2)) == inner.prod(axis=1)
    _, rows, columns = floor.shape
    floor = np.pad(floor, [(0, 0), (0, rows % 2), (0, columns % 2)])
    blocks = floor[:, ::2, ::2].repeat(2, axis=1).repeat(2, axis=2)
    level_kinds = np.where((floor == blocks).all(axis=(1, 2)), BLOCK_LEVEL, OTHER_LEVEL)
    return np.where(is_open, EVEN_FLOOR + (inner % 2).sum(axis=1), level_kinds)


@inlined
def _clipped(number: Any, low: int, high: int) -> int:
    return int(min(max(number, low), high))


@inlined
def _log(count: Any) -> float:
    """log(1 + count)"""
    return float(LOGS[_clipped(count, 0, len(LOGS) - 1)])


@inlined
def _measure_ways(walls: Array, offsets: Array, fruit: int, ways: Array, queue: Array) -> None:
    """Each cell's distance from the fruit round the walls, breadth first. The snake is ignored."""
    for cell in range(len(ways)):
        ways[cell] = UNREACHED * (walls[cell] != WALL)
    ways[fruit], queue[0] = 0, fruit
    taken, queued = 0, 1
    while taken < queued:
        cell = int(queue[taken])
        taken += 1
        for direction in range(4):
            beside = np.uint64(cell + offsets[direction])
            if ways[beside] == UNREACHED:
                ways[beside], queue[queued] = ways[cell] + 1, beside
                queued += 1


@inlined
def _write_window(
    state: State, index: int, fruit: int, scratch: Scratch, walled: bool, view: Array
) -> None:
    game, grid, links = state.games[index], state.grids[index], state.links[index]
    level, columns = state.levels[game.level], state.rules[0].offsets[DOWN]
    ways, lines, heading = scratch.ways[index], scratch.lines, game.heading
    # Beyond the board, the window repeats the outer wall.
    (head_row, head_column), (fruit_row, fruit_column) = (
        divmod(game.head, columns),
        divmod(fruit, columns),
    )
    down, right = (1, 1, -1, -1)[heading], (1, -1, -1, 1)[heading]
    by_row, by_column = lines[heading & 1], lines[1 - (heading & 1)]
    for place in range(SIDE):
        row = _clipped(head_row + down * (place - RADIUS), 0, level.rows - 1)
        column = _clipped(head_column + right * (place - RADIUS), 0, level.columns - 1)
        by_row[0, place], by_row[1, place] = row * columns, abs(row - fruit_row)
        by_column[0, place], by_column[1, place] = column, abs(column - fruit_column)

    head_way = np.int64(ways[game.head]) if walled else by_row[1, RADIUS] + by_column[1, RADIUS]
    view[FRUIT_DISTANCE] = min(_log(head_way) - 1.5, HIGHEST)
    for row in range(SIDE):
        for column in range(SIDE):
            cell, place = np.uint64(lines[0, 0, row] + lines[1, 0, column]), row * SIDE + column
            code, flow = grid[cell], (links[cell] - heading) & 3
            way = np.int64(ways[cell]) if walled else lines[0, 1, row] + lines[1, 1, column]
            view[BLOCKED + place] = BLOCKED_VALUES[code]
            view[FLOW_RIGHT + place] = FLOW_VALUES[code, flow, 0]
            view[FLOW_AHEAD + place] = FLOW_VALUES[code, flow, 1]
            nearer = _clipped(head_way - way, -10, 10) * (code != WALL)
            view[NEARER + place] = np.float32(0.2) * np.float32(nearer)


@inlined
def _write_tail(game: Record, links: Array, offsets: Array, view: Array) -> None:
    ahead, right = from_head(game, game.tail, offsets[DOWN])
    view[TAIL_SIDE], view[TAIL_SIDE + 1] = ahead > 0, right > 0
    view[TAIL_SIDE + 2], view[TAIL_SIDE + 3] = ahead < 0, right < 0
    cell = game.tail
    for segment in range(min(len(SOON_FREE_VALUES), game.length - 1)):
        if max(abs(ahead), abs(right)) <= RADIUS:
            view[SOON_FREE + (RADIUS - ahead) * SIDE + RADIUS + right] = SOON_FREE_VALUES[segment]
        flow = (links[cell] - game.heading) & 3
        ahead, right = ahead - ROW_STEP[flow], right + COLUMN_STEP[flow]
        cell += offsets[links[cell]]


@inlined
def _write_counts(state: State, index: int, clockwise: Array, view: Array) -> None:
    """Sums over the whole board. They let a value show what a move has done out of sight."""
    game, grid, links = state.games[index], state.grids[index], state.links[index]
    columns = state.rules[0].offsets[DOWN]
    below, vertical, horizontal = grid[columns:], clockwise[0], clockwise[1]
    along = pairs = squares = np.int32(0)
    for cell in range((state.levels[game.level].rows - 1) * columns - 1):
        on_lane = (links[cell] == vertical[cell]) | (links[cell] == horizontal[cell])
        along = np.int32(along + ((grid[cell] == BODY) & on_lane))
        free, free_right, free_below = (
            grid[cell] <= FOOD,
            grid[cell + 1] <= FOOD,
            below[cell] <= FOOD,
        )
        pairs = np.int32(pairs + (free & free_right) + (free & free_below))
        squares = np.int32(squares + (free & free_right & free_below & (below[cell + 1] <= FOOD)))
    against, vacant = game.length - 1 - along, game.floor_count - game.length
    view[LANES] = 2 * (along - against) / game.length
    view[LANES + 1] = _log(min(along, MOST_LANE_MOVES)) / 2 - 1
    view[LANES + 2] = _log(min(against, MOST_LANE_MOVES)) / 2 - 1
    # Euler's formula: the pieces that the free floor is in, less the holes in them.
    view[PIECES] = _log(min(vacant - pairs + squares, MOST_PIECES)) - 0.7
    view[ROOMINESS] = 2 * squares / max(vacant, 1) - 1
    view[FILLED] = 4 * game.length / game.floor_count - 2


@inlined
def _write_bearings(
    game: Record, level: Record, fruit: int, columns: int, absolute: bool, view: Array
) -> None:
    row, column = divmod(game.head, columns)
    ahead, right = turned(game.heading, 1 - 2 * (row & 1), 1 - 2 * (column & 1))
    # Safe play keeps to one-way lanes, and a network finds them sooner when this input is loud.
    view[CORNER + 2 * (ahead > 0) + (right > 0)] = HIGHEST
    ahead, right = from_head(game, fruit, columns)
    view[FRUIT_AHEAD + FRUIT_RADIUS + _clipped(ahead, -FRUIT_RADIUS, FRUIT_RADIUS)] = 1
    view[FRUIT_RIGHT + FRUIT_RADIUS + _clipped(right, -FRUIT_RADIUS, FRUIT_RADIUS)] = 1
    view[HUNGER] = min(game.idle_steps / game.floor_count, 2.0)
    view[ODD_SIDES + (game.heading & 1)] = level.rows & 1
    view[ODD_SIDES + 1 - (game.heading & 1)] = level.columns & 1
    # Elsewhere all four headings are alike, and telling them apart would only slow learning.
    view[COMPASS + game.heading] = HIGHEST if absolute else (level.rows | level.columns) & 1


@kernel
def _write_views(
    state: State, kinds: Array, clockwise: Array, absolute: bool, scratch: Scratch, views: Array
) -> None:
    offsets, goals = state.rules[0].offsets, scratch.goals
    for index in range(len(views)):
        game, view = state.games[index], views[index]
        for place in range(SIZE):
            view[place] = 0
        fruit = game.head if game.food == NO_CELL else game.food
        walled = kinds[game.level] >= BLOCK_LEVEL
        if walled and (goals[index, 0] != game.level or goals[index, 1] != fruit):
            goals[index, 0], goals[index, 1] = game.level, fruit
            walls = state.level_grids[game.level]
            _measure_ways(walls, offsets, fruit, scratch.ways[index], scratch.queue)
        _write_window(state, index, fruit, scratch, walled, view)
        _write_tail(game, state.links[index], offsets, view)
        _write_counts(state, index, clockwise, view)
        _write_bearings(game, state.levels[game.level], fruit, offsets[DOWN], absolute, view)
        view[KIND + kinds[game.level]] = 1

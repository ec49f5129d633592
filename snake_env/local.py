"""The "local" observation: what the head sees, turned so that it heads up. One layout on any board.

Trained weights depend on every number here. docs/environment.md lists them.
"""

import numpy as np
from gymnasium import spaces

from snake_env.codes import (
    BODY,
    COLUMN_STEP,
    DOWN,
    FOOD,
    NO_CELL,
    ROW_STEP,
    WALL,
    Array,
    Record,
)
from snake_env.jit import inlined, kernel
from snake_env.level_sets import Boards
from snake_env.observations import Observer
from snake_env.rules import State

RADIUS, FRUIT_RADIUS = 3, 6
SIDE = 2 * RADIUS + 1
AREA = SIDE * SIDE
KINDS = EVEN_FLOOR, ONE_ODD_SIDE, TWO_ODD_SIDES, BLOCK_LEVEL, OTHER_LEVEL = range(5)
LENGTHS = {
    **dict.fromkeys(("blocked", "soon_free", "flow_right", "flow_ahead", "nearer"), AREA),
    "corner": 4,
    "fruit_ahead": 2 * FRUIT_RADIUS + 1,
    "fruit_right": 2 * FRUIT_RADIUS + 1,
    "tail_side": 4,
    "filled": 1,
    "hunger": 1,
    "compass": 4,
    "odd_sides": 2,
    "kind": len(KINDS),
}
*STARTS, SIZE = np.cumsum([0, *LENGTHS.values()]).tolist()
BLOCKED, SOON_FREE, FLOW_RIGHT, FLOW_AHEAD, NEARER = STARTS[:5]
CORNER, FRUIT_AHEAD, FRUIT_RIGHT, TAIL_SIDE, FILLED, HUNGER, COMPASS, ODD_SIDES, KIND = STARTS[5:]

# Safe play keeps to one-way lanes, which follow from the corner. A network finds them sooner when
# that input is loud.
CORNER_WEIGHT = 4.0
NEARER_WEIGHT = np.float32(0.2)
SOON_FREE_VALUES = (1 / np.sqrt(np.arange(1, 25))).astype(np.float32)
UNREACHED = np.uint16(2**16 - 1)


def observer(boards: Boards, absolute: bool) -> Observer:
    space = spaces.Box(-CORNER_WEIGHT, CORNER_WEIGHT, (SIZE,), np.float32)
    tables = board_kinds(boards), absolute, SOON_FREE_VALUES
    return Observer(space, _write_views, tables, _scratch)


def _scratch(state: State) -> tuple[Array, Array, Array]:
    count, cells = state.grids.shape
    goals = np.full((count, 2), NO_CELL, np.int32)
    return np.empty((count, cells), np.uint16), goals, np.empty(cells, np.uint16)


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
def _turned(heading: int, down: int, right: int) -> tuple[int, int]:
    """An offset on the board, as (ahead, to the right) of the snake."""
    row_step, column_step = ROW_STEP[heading], COLUMN_STEP[heading]
    return down * row_step + right * column_step, down * column_step - right * row_step


@inlined
def _from_head(game: Record, cell: int, columns: int) -> tuple[int, int]:
    down = cell // columns - game.head // columns
    return _turned(game.heading, down, cell - game.head - down * columns)


@inlined
def _measure_ways(walls: Array, offsets: Array, fruit: int, ways: Array, queue: Array) -> None:
    """Each cell's distance from the fruit round the walls, breadth first. The snake is ignored."""
    for cell in range(len(ways)):
        ways[cell] = UNREACHED * (walls[cell] != WALL)
    ways[fruit], queue[0] = 0, fruit
    taken, queued = 0, 1
    while taken < queued:
        cell = np.int64(queue[taken])
        taken += 1
        for direction in range(4):
            beside = cell + offsets[direction]
            if ways[beside] == UNREACHED:
                ways[beside], queue[queued] = ways[cell] + 1, beside
                queued += 1


@inlined
def _write_window(
    state: State, index: int, fruit: int, ways: Array, walled: bool, view: Array
) -> None:
    game, grid, links = state.games[index], state.grids[index], state.links[index]
    level, columns = state.levels[game.level], state.rules[0].offsets[DOWN]
    head_row, head_column = divmod(game.head, columns)
    fruit_row, fruit_column = divmod(fruit, columns)
    straight = abs(fruit_row - head_row) + abs(fruit_column - head_column)
    head_way = np.int64(ways[game.head]) if walled else straight
    for row in range(max(1, head_row - RADIUS), min(level.rows - 1, head_row + RADIUS + 1)):
        for column in range(
            max(1, head_column - RADIUS), min(level.columns - 1, head_column + RADIUS + 1)
        ):
            cell = row * columns + column
            if grid[cell] == WALL:
                continue
            ahead, right = _turned(game.heading, row - head_row, column - head_column)
            place = np.uint64((RADIUS - ahead) * SIDE + RADIUS + right)
            straight = abs(fruit_row - row) + abs(fruit_column - column)
            way = np.int64(ways[cell]) if walled else straight
            view[NEARER:][place] = NEARER_WEIGHT * min(max(head_way - way, -10), 10)
            if grid[cell] <= FOOD:
                view[BLOCKED:][place] = -0.5
            elif grid[cell] == BODY:
                flow = (links[cell] - game.heading) & 3
                view[FLOW_RIGHT:][place] = COLUMN_STEP[flow]
                view[FLOW_AHEAD:][place] = -ROW_STEP[flow]


@inlined
def _write_tail(game: Record, links: Array, offsets: Array, values: Array, view: Array) -> None:
    ahead, right = _from_head(game, game.tail, offsets[DOWN])
    view[TAIL_SIDE], view[TAIL_SIDE + 1] = ahead > 0, right > 0
    view[TAIL_SIDE + 2], view[TAIL_SIDE + 3] = ahead < 0, right < 0
    cell = game.tail
    for segment in range(min(len(values), game.length - 1)):
        if max(abs(ahead), abs(right)) <= RADIUS:
            view[SOON_FREE + (RADIUS - ahead) * SIDE + RADIUS + right] = values[segment]
        flow = (links[cell] - game.heading) & 3
        ahead, right = ahead - ROW_STEP[flow], right + COLUMN_STEP[flow]
        cell += offsets[links[cell]]


@inlined
def _write_hints(
    game: Record, level: Record, fruit: int, columns: int, absolute: bool, view: Array
) -> None:
    row, column = divmod(game.head, columns)
    ahead, right = _turned(game.heading, 1 - 2 * (row & 1), 1 - 2 * (column & 1))
    view[CORNER + 2 * (ahead > 0) + (right > 0)] = CORNER_WEIGHT
    ahead, right = _from_head(game, fruit, columns)
    view[FRUIT_AHEAD + FRUIT_RADIUS + min(max(ahead, -FRUIT_RADIUS), FRUIT_RADIUS)] = 1
    view[FRUIT_RIGHT + FRUIT_RADIUS + min(max(right, -FRUIT_RADIUS), FRUIT_RADIUS)] = 1
    view[FILLED] = 4 * game.length / game.floor_count - 2
    view[HUNGER] = min(game.idle_steps / game.floor_count, 2.0)
    view[ODD_SIDES + (game.heading & 1)] = level.rows & 1
    view[ODD_SIDES + 1 - (game.heading & 1)] = level.columns & 1
    # Elsewhere all four headings are alike, and telling them apart would only slow learning.
    view[COMPASS + game.heading] = absolute | ((level.rows | level.columns) & 1)


@kernel
def _write_views(
    state: State,
    kinds: Array,
    absolute: bool,
    soon_free: Array,
    ways: Array,
    goals: Array,  # the level and the fruit that each game's `ways` were measured for
    queue: Array,
    views: Array,
) -> None:
    offsets = state.rules[0].offsets
    columns = offsets[DOWN]
    for index in range(len(views)):
        game, view = state.games[index], views[index]
        for place in range(SIZE):
            view[place] = 0.5 if place < AREA else 0.0
        fruit = game.head if game.food == NO_CELL else game.food
        walled = kinds[game.level] >= BLOCK_LEVEL
        if walled and (goals[index, 0] != game.level or goals[index, 1] != fruit):
            goals[index, 0], goals[index, 1] = game.level, fruit
            _measure_ways(state.level_grids[game.level], offsets, fruit, ways[index], queue)
        _write_window(state, index, fruit, ways[index], walled, view)
        _write_tail(game, state.links[index], offsets, soon_free, view)
        _write_hints(game, state.levels[game.level], fruit, columns, absolute, view)
        view[KIND + kinds[game.level]] = 1

"""Random levels. Each is a function of its seed alone, in integer arithmetic."""

import numpy as np

from snake_env.codes import COLUMN_STEP, DOWN, LEFT, RIGHT, ROW_STEP, UP, Array, Record
from snake_env.jit import compiled, inlined, record
from snake_env.splitmix import random_below

ATTEMPTS = 200
DRAFT = record(
    [
        ("random", "u8"),  # the seed
        ("rows", "i4"),
        ("columns", "i4"),
        ("start_row", "i4"),
        ("start_column", "i4"),
        ("start_direction", "i4"),  # from the head to the tail
    ]
)
# The eight cells round a cell, clockwise from the one above it.
RING_ROWS, RING_COLUMNS = (-1, -1, 0, 1, 1, 1, 0, -1), (0, 1, 1, 1, 0, -1, -1, -1)


@compiled
def generate(
    drafts: Array, walls: Array, low: int, square: bool, wall_share: float, block: int
) -> int:
    """Carve a level for each draft into `walls`, which arrives as solid wall of the largest size.

    Returns how many it made: it stops at the first level that has no room for so much wall.
    """
    high = walls.shape[1]
    # A level is planned in blocks, inside a border of one block.
    plan = np.empty((high, high), np.bool_)
    order = np.empty(high * high, np.int64)
    for index in range(len(drafts)):
        draft, side_count = drafts[index], (high - low) // block + 1
        draft.rows = draft.columns = low + block * random_below(draft, side_count)
        if not square:
            draft.columns = low + block * random_below(draft, side_count)
        down, across = (draft.rows - 2) // block, (draft.columns - 2) // block
        wall_count = int(wall_share * down * across + 0.5)
        for _ in range(ATTEMPTS):
            if _scatter(draft, plan[: down + 2, : across + 2], order, wall_count, block):
                for row in range(down * block):
                    for column in range(across * block):
                        is_wall = plan[1 + row // block, 1 + column // block]
                        walls[index, 1 + row, 1 + column] = is_wall
                if _choose_start(draft, walls[index], block):
                    break
        else:
            return index
    return len(drafts)


@inlined
def _scatter(draft: Record, plan: Array, order: Array, wall_count: int, block: int) -> bool:
    """Wall in random places of an open plan, skipping those that would spoil the floor."""
    rows, columns = plan.shape
    left = 0  # order[:left] are the open places
    for row in range(rows):
        for column in range(columns):
            plan[row, column] = not (0 < row < rows - 1 and 0 < column < columns - 1)
            if not plan[row, column]:
                order[left] = row * columns + column
                left += 1
    untried = left  # order[:untried] have not been skipped since the last new wall
    while wall_count and untried:
        slot = random_below(draft, untried)
        place = order[slot]
        untried -= 1
        order[slot], order[untried] = order[untried], place
        row, column = divmod(place, columns)
        if _keeps_floor_whole(plan, row, column) and not (
            block == 1 and _makes_dead_end(plan, row, column)
        ):
            plan[row, column] = True
            wall_count -= 1
            left -= 1
            order[untried] = order[left]
            untried = left
    return wall_count == 0


@inlined
def _keeps_floor_whole(plan: Array, row: int, column: int) -> bool:
    """Whether the open sides of this place are also joined by a way round it."""
    stretches = 0
    for side in range(0, 8, 2):
        corner, next_side = side + 1, (side + 2) % 8
        if not plan[row + RING_ROWS[side], column + RING_COLUMNS[side]] and (
            plan[row + RING_ROWS[corner], column + RING_COLUMNS[corner]]
            or plan[row + RING_ROWS[next_side], column + RING_COLUMNS[next_side]]
        ):
            stretches += 1
    return stretches <= 1


@inlined
def _makes_dead_end(plan: Array, row: int, column: int) -> bool:
    for direction in range(4):
        beside_row, beside_column = row + ROW_STEP[direction], column + COLUMN_STEP[direction]
        if not plan[beside_row, beside_column]:
            exits = 0
            for way in range(4):
                exits += not plan[beside_row + ROW_STEP[way], beside_column + COLUMN_STEP[way]]
            if exits <= 2:
                return True
    return False


@inlined
def _choose_start(draft: Record, walls: Array, block: int) -> bool:
    """Take the fitting start that is nearest to the open board's, if there is one."""
    nearest = too_far = draft.rows + draft.columns
    for row in range(1, draft.rows - 1):
        for column in range(1, draft.columns - 1):
            distance = abs(row - draft.rows // 2 + 1) + abs(column - draft.columns // 2)
            if distance >= nearest or walls[row, column]:
                continue
            for direction in (DOWN, LEFT, RIGHT, UP):  # as a level's S lays its snake
                down, right = ROW_STEP[direction], COLUMN_STEP[direction]
                if walls[row + down, column + right] or walls[row + 2 * down, column + 2 * right]:
                    continue
                if block == 1 or _lies_on_cycle(walls, row, column, down, right):
                    nearest = distance
                    draft.start_row, draft.start_column = row, column
                    draft.start_direction = direction
                break
    return bool(nearest < too_far)


@inlined
def _lies_on_cycle(walls: Array, row: int, column: int, down: int, right: int) -> bool:
    """Whether this run of three cells is part of the walk round some spanning tree of the blocks.

    The walk covers every cell. It follows the run unless the tree branches off sideways at the
    middle cell, which it need not if there is wall there, or floor beside the whole run.
    """
    if down:
        column += 1 - 2 * (column % 2)
    else:
        row += 1 - 2 * (row % 2)
    beside_ends = walls[row, column] or walls[row + 2 * down, column + 2 * right]
    return bool(walls[row + down, column + right] or not beside_ends)

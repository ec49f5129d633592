"""One-way lanes that keep a snake on some cycle through every cell.

Cut the floor into 2x2 blocks. Each cell lies in one block and touches one junction, the point where
blocks meet; the whole outer wall counts as one junction. A cell has two exits: round its block to
the next junction, or round its junction into the next block. Both cross or follow the same border
between blocks, which the move thereby opens or closes.

A snake keeps to the lanes if it only ever comes back to a block or a junction over the border by
which it last left. Its open borders then form a tree of blocks and its closed ones cut no block
off, so they extend to a spanning tree. The walk around that tree visits every cell and contains
the snake.
"""

from typing import NamedTuple

import numpy as np

from snake_env.codes import COLUMN_STEP, DOWN, LEFT, NO_CELL, RIGHT, ROW_STEP, UP, Array
from snake_env.jit import inlined

BLOCK, JUNCTION = range(2)
NEVER = -1


class Lanes(NamedTuple):
    exits: Array  # (cells, 4) bool: the directions that lead on from a cell
    places: Array  # (cells, 2): a cell's block and junction, in one numbering
    borders: Array  # (cells,): the border that leaving a cell opens or closes


def make_lanes(rows: int, columns: int, clockwise: bool) -> Lanes:
    """For a board of this size, walls included."""
    row, column = np.divmod(np.arange(rows * columns), columns)
    vertical = np.where((column % 2 == 1) == clockwise, UP, DOWN)
    horizontal = np.where((row % 2 == 1) == clockwise, RIGHT, LEFT)
    exits = np.eye(4, dtype=bool)[vertical] | np.eye(4, dtype=bool)[horizontal]

    blocks = (row + 1) // 2 * columns + (column + 1) // 2
    inside = (row > 1) & (row < rows - 2) & (column > 1) & (column < columns - 2)
    junctions = rows * columns + inside * (row // 2 * columns + column // 2)
    # Both exits of a cell, and both of the cell across the border, lie in the same 2x2 square.
    top = np.minimum(row, row + np.array(ROW_STEP)[vertical])
    left = np.minimum(column, column + np.array(COLUMN_STEP)[horizontal])
    return Lanes(exits, np.stack([blocks, junctions], axis=1), top * columns + left)


def no_lanes(cells: int) -> Lanes:
    return Lanes(
        np.ones((cells, 4), bool), np.zeros((cells, 2), np.int64), np.zeros(cells, np.int64)
    )


@inlined
def place_entered(lanes: Lanes, cell: int, target: int) -> int:
    """The block or junction that a move along a lane enters; NO_CELL along the outer wall."""
    for kind in (BLOCK, JUNCTION):
        if lanes.places[target, kind] != lanes.places[cell, kind]:
            return int(lanes.places[target, kind])
    return NO_CELL


@inlined
def conflict(lanes: Lanes, last_touch: Array, trail: Array, cell: int, target: int) -> int:
    """The index in `trail` of the segment that forbids this move along a lane, or NEVER."""
    place = place_entered(lanes, cell, target)
    if place == NO_CELL or last_touch[place] == NEVER:
        return NEVER
    retraces = lanes.borders[trail[last_touch[place]]] == lanes.borders[cell]
    return NEVER if retraces else int(last_touch[place])


@inlined
def touch(lanes: Lanes, last_touch: Array, cell: int, index: int) -> None:
    last_touch[lanes.places[cell, BLOCK]] = last_touch[lanes.places[cell, JUNCTION]] = index


@inlined
def mark_snake(lanes: Lanes, last_touch: Array, trail: Array, length: int, links: Array) -> int:
    """Fill `last_touch` for a snake. Returns the index from which on it keeps to the lanes."""
    last_touch[:] = NEVER
    kept_from = 0
    touch(lanes, last_touch, trail[0], 0)
    for index in range(1, length):
        cell = trail[index - 1]
        if lanes.exits[cell, links[cell]]:
            kept_from = max(kept_from, conflict(lanes, last_touch, trail, cell, trail[index]) + 1)
        else:
            kept_from = index
        touch(lanes, last_touch, trail[index], index)
    return kept_from

"""One-way lanes that keep a snake on some cycle through every cell.

Cut the floor into 2x2 blocks. Each cell lies in one block and touches one junction, the point where
blocks meet; all the points on one piece of wall count as one junction. A cell has two exits: round
its block to the next junction, or round its junction into the next block. Both cross or follow the
same border between blocks, which the move thereby opens or closes.

A snake keeps to the lanes if it only ever comes back to a block or a junction over the border by
which it last left. Its open borders then form a tree of blocks and its closed ones cut no block
off, so they extend to a spanning tree. The walk around that tree visits every cell and contains
the snake.

An odd side leaves a strip of cells over. Every such walk passes along it, and takes it in by
detours of two cells. Two odd sides also leave a corner over, the twin of the cell diagonally next
to it: the walk passes through either one. docs/planners.md has a picture.
"""

from typing import NamedTuple

import numpy as np

from snake_agents.planners.planner import floor_box
from snake_env.codes import DOWN, LEFT, NO_CELL, RIGHT, UP, Array
from snake_env.games import offsets_for
from snake_env.jit import inlined

BLOCK, JUNCTION = range(2)
NEVER = ALONG_WALL = NO_SKIP = -1
TWINS = 0  # stands for their block: a snake that lies on one may not enter the other


class Lanes(NamedTuple):
    exits: Array  # (cells, 4) bool: the directions that lead on from a cell
    places: Array  # (cells, 2): a cell's block and junction, in one numbering
    borders: Array  # (cells,): the border that leaving a cell opens or closes
    skips: Array  # (cells,): the direction that leads past a detour

    def turned(self) -> "Lanes":
        """The lanes of the board turned by half a circle."""
        skips = np.where(self.skips == NO_SKIP, NO_SKIP, self.skips ^ 2)
        arrays = np.roll(self.exits, 2, axis=1), self.places, self.borders, skips
        return Lanes(*(array[::-1].copy() for array in arrays))

    def with_skips(self) -> "Lanes":
        return self._replace(exits=self.exits | (self.skips[:, None] == np.arange(4)))


def no_lanes(cells: int) -> Lanes:
    nothing = np.zeros((cells, 2), np.int32)
    return Lanes(np.ones((cells, 4), bool), nothing, *np.zeros((2, cells), np.int32))


def make_lanes(walls: Array) -> list[Lanes]:
    """Clockwise and anticlockwise; none unless the floor is an open rectangle or made of blocks."""
    rows, columns = floor_box(walls)
    odd_rows, odd_columns = (side % 2 for side in walls[rows, columns].shape)
    core = slice(rows.start, rows.stop - odd_rows), slice(columns.start, columns.stop - odd_columns)
    solid = walls[core][::2, ::2]
    if (
        not solid.size
        or (walls[core] != solid.repeat(2, axis=0).repeat(2, axis=1)).any()
        or ((odd_rows or odd_columns) and walls[rows, columns].any())
        or (junctions := _junctions(solid)) is None
    ):
        return []
    return [_lay(walls, core, junctions, odd_rows, odd_columns, way) for way in (True, False)]


def _lay(
    walls: Array,
    core: tuple[slice, slice],
    junctions: Array,
    odd_rows: int,
    odd_columns: int,
    clockwise: bool,
) -> Lanes:
    """`core` is the part of the board that the blocks cover."""
    numbers, offsets = np.arange(walls.size).reshape(walls.shape), offsets_for(walls.shape[1])
    row, column = np.nonzero(~walls[core])
    cells = numbers[core][row, column]
    vertical = np.where((column % 2 == 0) == clockwise, UP, DOWN)
    horizontal = np.where((row % 2 == 0) == clockwise, RIGHT, LEFT)
    lanes = Lanes(
        np.zeros((walls.size, 4), bool),
        np.full((walls.size, 2), TWINS, np.int32),
        *np.full((2, walls.size), NEVER, np.int32),
    )
    blocks = cells - row % 2 * offsets[DOWN] - column % 2  # by their top left cells
    lanes.places[cells, BLOCK] = blocks
    lanes.places[cells, JUNCTION] = walls.size + junctions[(row + 1) // 2, (column + 1) // 2]
    in_core = lanes.places[:, BLOCK] != TWINS
    inner = in_core[cells + offsets[vertical]] & in_core[cells + offsets[horizontal]]
    # Both exits of a cell, and both of the cell across the border, lie in the same 2x2 square.
    square = cells + np.minimum(offsets[vertical], 0) + np.minimum(offsets[horizontal], 0)
    lanes.borders[cells] = np.where(inner, square, ALONG_WALL)
    for direction in (vertical, horizontal):
        targets = cells + offsets[direction]
        same_block, same_junction = (lanes.places[targets] == lanes.places[cells]).T
        # Closing a border that runs from a piece of wall to the same piece would cut blocks off.
        cuts = inner & same_block & same_junction
        lanes.exits[cells, direction] = in_core[targets] & ~cuts

    if odd_rows:
        _add_detours(lanes, numbers[core][-1], offsets, DOWN, LEFT if clockwise else RIGHT)
    if odd_columns:
        _add_detours(lanes, numbers[core][:, -1], offsets, RIGHT, DOWN if clockwise else UP)
    if odd_rows and odd_columns:
        twin = numbers[core][-1, -1]
        corner = twin + offsets[DOWN] + offsets[RIGHT]
        into, out_of = (DOWN, LEFT) if clockwise else (RIGHT, UP)
        lanes.exits[corner - offsets[into], into] = lanes.exits[corner, out_of] = True
        lanes.places[[twin, corner]] = TWINS, lanes.places[twin, JUNCTION]
    return lanes


def _add_detours(lanes: Lanes, edge: Array, offsets: Array, outwards: int, along: int) -> None:
    """Lead each block's move along this edge of the blocks through the two cells beyond it."""
    first = edge[::2] if offsets[along] > 0 else edge[1::2]
    outside = first + offsets[outwards]
    lanes.skips[first], lanes.exits[first, along], lanes.exits[first, outwards] = along, False, True
    lanes.exits[outside, along] = lanes.exits[outside + offsets[along], outwards ^ 2] = True
    lanes.places[outside] = lanes.places[outside + offsets[along]] = lanes.places[first]


def _junctions(solid: Array) -> Array | None:
    """A number for each point between blocks, or None if walls cut the floor in two."""
    walled = np.pad(solid, 1, constant_values=True)
    rows, columns = walled.shape
    points = np.arange((rows - 1) * (columns - 1)).reshape(rows - 1, columns - 1)
    roots = points.ravel().tolist()

    def root(point: int) -> int:
        while roots[point] != point:
            roots[point] = roots[roots[point]]
            point = roots[point]
        return point

    shut_below = (walled[:-1] | walled[1:])[:, 1:-1]  # borders that run across, from a point
    shut_right = (walled[:, :-1] | walled[:, 1:])[1:-1]
    for shut, starts, step in (
        (shut_below, points[:, :-1], 1),
        (shut_right, points[:-1], columns - 1),
    ):
        for point in starts[shut].tolist():
            roots[root(point)] = root(point + step)
    junctions = np.reshape([root(point) for point in range(points.size)], points.shape)
    # Euler's formula: blocks - borders + junctions is 2 for a floor in one piece.
    borders = np.count_nonzero(~shut_below) + np.count_nonzero(~shut_right)
    whole = np.count_nonzero(~solid) - borders + len(np.unique(junctions)) == 2
    return junctions if whole else None


@inlined
def place_entered(lanes: Lanes, cell: int, target: int) -> int:
    """The block or junction that a move along a lane enters; NO_CELL along a wall."""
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
    return NEVER if retraces and place != TWINS else int(last_touch[place])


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
        if lanes.exits[cell, links[cell]] or lanes.skips[cell] == links[cell]:
            kept_from = max(kept_from, conflict(lanes, last_touch, trail, cell, trail[index]) + 1)
        else:
            kept_from = index
        touch(lanes, last_touch, trail[index], index)
    return kept_from

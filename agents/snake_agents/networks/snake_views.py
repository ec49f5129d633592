"""The board as the head sees it: Snake's observations rearranged into a network's inputs.

Nothing here knows the rules. Centring on the head lets one weight mean "the cell on my left"
everywhere, which convolutions over the bare board are slow to learn.
"""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from snake_env import codes
from snake_env.codes import FOOD_PLANE, HEAD_PLANE, SNAKE_PLANE, TAIL_PLANE, WALL_PLANE, Array
from snake_env.errors import InputError
from snake_env.games import offsets_for
from snake_env.jit import inlined, kernel

NEAR_PLANES, BOARD_PLANES = 3, 4
LIT = 255
SHADE = np.float32(1 / LIT)
# Inputs that average about zero are learned from sooner.
NEAR_BLOCKED_MEAN, BOARD_BLOCKED_MEAN = np.float32(0.5), np.float32(0.3)
# A safe way to fill the board is to keep to one-way lanes, which alternate with the parity of the
# row and the column. Weighting that input makes the network find them sooner.
PARITY_WEIGHT, FILL_WEIGHT = 3.0, 4.0


class Views(NamedTuple):
    near: Array  # the cells around the head, its parity, the fruit's offset and the board's fill
    blocks: Array  # the floor in 2x2 blocks: (batch, blocks, BOARD_PLANES * 4)


class Viewer:
    """Makes `Views` from "egocentric" planes or from stacked "grid" frames."""

    def __init__(self, space: spaces.Space[Any], radius: int) -> None:
        self._shape = shape = space.shape or ()
        highest = space.high.max() if isinstance(space, spaces.Box) and len(shape) == 3 else None
        self._from_frames = highest == codes.WALL and shape[0] > 1
        from_planes = highest == LIT and shape[0] == codes.PLANE_COUNT and shape[1] == shape[2]
        if not (self._from_frames or from_planes):
            raise InputError(
                'the snake encoder needs Snake\'s observation = "egocentric", or "grid" with a '
                f"frame_stack of 2 or more, not observations of shape {shape}"
            )
        _, rows, columns = shape
        self._side = side = max(rows, columns)
        # Both paddings repeat cell 0, a corner, so whatever lies beyond the board looks like wall.
        grid = np.arange(rows * columns).reshape(rows, columns)
        square = np.pad(grid, ((0, side - rows), (0, side - columns)))
        self._turns = np.array([np.rot90(square, turn).ravel() for turn in range(4)], np.uint16)
        self._offsets = offsets_for(columns)
        cells = np.arange(side * side, dtype=np.uint16).reshape(side, side)
        self._windows = _patches(np.pad(cells, radius), 2 * radius + 1, stride=1)
        self._blocks = _patches(cells[1:, 1:], 2, stride=2)
        self.near_size = NEAR_PLANES * self._windows.shape[1] + 4 + 2 * (2 * side - 1) + 1
        self.block_count = len(self._blocks)

    def __call__(self, observations: Array) -> Views:
        count, (depth, rows, columns) = len(observations), self._shape
        planes = np.require(observations, np.uint8, ["C", "W"]).reshape(
            count, depth, rows * columns
        )
        if self._from_frames:
            planes = self.planes_from_frames(planes)
        views = Views(
            np.zeros((count, self.near_size), np.float32),
            np.empty((count, self.block_count, BOARD_PLANES * 4), np.float32),
        )
        _cut_views(planes, self._side, self._windows, self._blocks, *views)
        return views

    def planes_from_frames(self, frames: Array) -> Array:
        """Flattened grids as egocentric planes. Frames do not show the body's order, so the tail
        plane shows where the snake has lately arrived or left."""
        planes = np.empty((len(frames), TAIL_PLANE + 1, self._side**2), np.uint8)
        _turn_frames(frames, self._offsets, self._turns, planes)
        return planes


def _patches(cells: Array, width: int, stride: int) -> Array:
    patches = np.lib.stride_tricks.sliding_window_view(cells, (width, width))[::stride, ::stride]
    return np.array(patches.reshape(-1, width * width))


@inlined
def _locate(cells: Array, value: int) -> int:
    """The index of the one cell with this value, or 0. A sum vectorises, and a search does not."""
    index = 0
    for cell in range(len(cells)):
        index += cell * (cells[cell] == value)
    return min(index, len(cells) - 1)


@kernel
def _cut_views(
    planes: Array, side: int, windows: Array, blocks: Array, near: Array, far: Array
) -> None:
    for index in range(len(planes)):
        walls, snake = planes[index, WALL_PLANE], planes[index, SNAKE_PLANE]
        heads, foods = planes[index, HEAD_PLANE], planes[index, FOOD_PLANE]
        tails = planes[index, TAIL_PLANE]
        for block in range(len(blocks)):
            for corner in range(4):
                cell, out = blocks[block, corner], far[index, block]
                out[corner] = (walls[cell] | snake[cell]) * SHADE - BOARD_BLOCKED_MEAN
                out[4 + corner] = foods[cell] * SHADE
                out[8 + corner] = tails[cell] * SHADE
                out[12 + corner] = heads[cell] * SHADE

        head, food = _locate(heads, LIT), _locate(foods, LIT)
        window, out = windows[head], near[index]
        for place in range(len(window)):
            cell, first = window[place], NEAR_PLANES * place
            out[first] = (walls[cell] | snake[cell]) * SHADE - NEAR_BLOCKED_MEAN
            out[first + 1] = foods[cell] * SHADE
            out[first + 2] = tails[cell] * SHADE

        hints, (row, column) = out[NEAR_PLANES * len(window) :], divmod(head, side)
        hints[row % 2 * 2 + column % 2] = PARITY_WEIGHT
        hints[4 + (side - 1) + food // side - row] = 1
        hints[4 + (3 * side - 2) + food % side - column] = 1
        hints[-1] = FILL_WEIGHT * (snake.sum() / LIT / (side - 2) ** 2 - 0.5)


@inlined
def _is_snake(code: int) -> bool:
    return (code == codes.HEAD) | (code == codes.BODY)


@inlined
def _heading(now: Array, before: Array, offsets: Array) -> int:
    """The neck is the last frame's head or, on an episode's first frame, the body beside it."""
    head, heading = _locate(now, codes.HEAD), codes.UP
    for direction in range(4):
        behind = head - offsets[direction]
        if 0 <= behind < len(now):
            if before[behind] == codes.HEAD:
                return direction
            if now[behind] == codes.BODY:
                heading = direction
    return heading


@kernel
def _turn_frames(frames: Array, offsets: Array, turns: Array, planes: Array) -> None:
    earlier = frames.shape[1] - 1
    change_shade = LIT // earlier
    for index in range(len(frames)):
        now, out = frames[index, earlier], planes[index]
        turn = turns[_heading(now, frames[index, earlier - 1], offsets)]
        for place in range(len(turn)):
            cell, changes = turn[place], 0
            for frame in range(earlier):
                changes += _is_snake(frames[index, frame, cell]) != _is_snake(now[cell])
            out[WALL_PLANE, place] = LIT * (now[cell] == codes.WALL)
            out[FOOD_PLANE, place] = LIT * (now[cell] == codes.FOOD)
            out[HEAD_PLANE, place] = LIT * (now[cell] == codes.HEAD)
            out[SNAKE_PLANE, place] = LIT * _is_snake(now[cell])
            out[TAIL_PLANE, place] = change_shade * changes

"""The ways to see a game. docs/environment.md describes their layouts."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from snake_env.codes import (
    COLUMN_STEP,
    DIRECTION_PLANE,
    DIRECTION_SHADE,
    EMPTY,
    FOOD_PLANE,
    HEAD_PLANE,
    NO_CELL,
    PLANE_COUNT,
    ROW_STEP,
    SNAKE_PLANE,
    TAIL_PLANE,
    UP,
    WALL,
    WALL_PLANE,
    Array,
    Record,
)
from snake_env.jit import filling, inlined, kernel
from snake_env.level_sets import Boards
from snake_env.rules import State, copy_into, direction_of, survives

MIN_PIXELS = 36  # the smallest image that the Nature CNN takes
PIXEL_COLOURS = np.array(  # by cell code
    [(0, 0, 0), (255, 0, 0), (255, 255, 255), (0, 255, 0), (0, 0, 160)], np.uint8
)
TAIL_SHADES = np.ceil(255 / np.sqrt(np.arange(1, 256 * 256))).astype(np.uint8)


@dataclass(frozen=True)
class Observer:
    space: spaces.Space[Any]
    # A kernel, write(state, *tables, *scratch, out), that fills a row of `out` for each game.
    # With None, the observation is the grid itself.
    write: Callable[..., None] | None = None
    tables: tuple[Any, ...] = ()
    # Makes the arrays that `write` keeps between calls. A copy of an env starts with new ones.
    scratch: Callable[[State], tuple[Any, ...]] = lambda state: ()

    def of_all(self, state: State) -> Callable[[], Array]:
        """A function that gives a new array, with a row for each game."""
        shape = (len(state.games), *(self.space.shape or ()))
        if self.write is None:
            return state.grids.reshape(shape).copy
        held = state, *self.tables, *self.scratch(state)
        return filling(self.write, *held, shape=shape, dtype=self.space.dtype)

    def of_first(self, state: State) -> Callable[[], Any]:
        if self.write is None:
            return state.grids[0].reshape(self.space.shape or ()).copy  # type: ignore[no-any-return]
        observe = self.of_all(state)
        return lambda: observe()[0]


@dataclass(frozen=True)
class PlaneLayout:
    """Where each cell is drawn, and what is drawn before the snake, for each turn of the picture.

    `walls` is one board, or several of one shape.
    """

    places: Array  # (turns, cells)
    wall_planes: Array  # (levels, turns, rows, columns)
    backgrounds: Array  # (turns, planes, rows, columns): what all levels share

    @classmethod
    def fixed(cls, walls: Array) -> "PlaneLayout":
        rows, columns = walls.shape[-2:]
        wall_planes = walls.reshape(-1, 1, rows, columns) * np.uint8(255)
        backgrounds = np.zeros((1, PLANE_COUNT, rows, columns), np.uint8)
        return cls(np.arange(rows * columns)[None], wall_planes, backgrounds)

    @classmethod
    def egocentric(cls, walls: Array, compass: bool) -> "PlaneLayout":
        shape = walls.shape[-2:]
        side, area = max(shape), math.prod(shape)
        padding = [((side - length) // 2, (side - length + 1) // 2) for length in shape]
        cells = np.pad(np.arange(area).reshape(shape), padding, constant_values=NO_CELL)
        places = [np.argsort(np.rot90(cells, turn), axis=None)[-area:] for turn in range(4)]
        square = np.pad(walls.reshape(-1, *shape), [(0, 0), *padding], constant_values=True)
        background = np.zeros((PLANE_COUNT, side, side), np.uint8)
        background[DIRECTION_PLANE, 0] = 255 * compass
        wall_planes = _four_turns(square * np.uint8(255), axis=1)
        return cls(np.array(places), wall_planes, _four_turns(background, axis=0))


def _four_turns(planes: Array, axis: int) -> Array:
    turned = [np.rot90(planes, turn, axes=(1, 2)) for turn in range(4)]
    return np.ascontiguousarray(np.stack(turned, axis))


@kernel
def _draw_planes(
    state: State,
    places: Array,
    wall_planes: Array,
    backgrounds: Array,
    tail_shades: Array,
    planes: Array,
) -> None:
    area = planes.shape[2] * planes.shape[3]
    for index in range(len(planes)):
        game = state.games[index]
        up = game.heading if len(places) > 1 else UP
        out, place = planes[index].flat, places[up]
        background, walls = backgrounds[up].flat, wall_planes[game.level, up].flat
        for byte in range(PLANE_COUNT * area):
            out[byte] = background[byte]
        for byte in range(area):
            out[WALL_PLANE * area + byte] = walls[byte]
        cell = game.tail
        for segment in range(game.length):
            link = state.links[index, cell]
            out[SNAKE_PLANE * area + place[cell]] = 255
            out[TAIL_PLANE * area + place[cell]] = tail_shades[segment]
            out[DIRECTION_PLANE * area + place[cell]] = (((link - up) & 3) + 1) * DIRECTION_SHADE
            cell += state.rules[0].offsets[link]
        out[HEAD_PLANE * area + place[game.head]] = 255
        if game.food != NO_CELL:
            out[FOOD_PLANE * area + place[game.food]] = 255


@inlined
def turned(heading: int, down: Any, right: Any) -> tuple[int, int]:
    """An offset on the board, as (ahead, to the right) of the snake."""
    row_step, column_step = ROW_STEP[heading], COLUMN_STEP[heading]
    return down * row_step + right * column_step, down * column_step - right * row_step


@inlined
def from_head(game: Record, cell: int, columns: int) -> tuple[int, int]:
    width = np.uint32(columns)  # unsigned division is much the quicker
    down = np.int64(np.uint32(cell) // width) - np.int64(np.uint32(game.head) // width)
    return turned(game.heading, down, cell - game.head - down * columns)


@inlined
def _fruit_sector(game: Record, columns: int) -> int:
    """3 * (ahead, level, behind) + (left, in line, right), as the snake sees it."""
    ahead, right = from_head(game, game.head if game.food == NO_CELL else game.food, columns)
    return int(3 * (1 - np.sign(ahead)) + np.sign(right) + 1)


@kernel
def _write_features(state: State, columns: int, features: Array) -> None:
    rules = state.rules[0]
    for index in range(len(features)):
        game, dangers = state.games[index], 0
        for action in range(3):
            target = game.head + rules.offsets[direction_of(game.heading, action, False)]
            dangers |= (not survives(game, state.grids[index], target)) << action
        heading = game.heading if rules.absolute_actions else 0
        features[index] = dangers + 8 * _fruit_sector(game, columns) + 72 * heading


@inlined
def _paint(scale: int, cell: int, colour: Array, image: Array) -> None:
    top, left = divmod(cell, image.shape[1] // scale)
    for row in range(top * scale, (top + 1) * scale):
        for column in range(left * scale, (left + 1) * scale):
            for channel in range(3):
                image[row, column, channel] = colour[channel]


@kernel
def _paint_games(
    state: State, scale: int, backgrounds: Array, colours: Array, images: Array
) -> None:
    for index in range(len(images)):
        game, grid = state.games[index], state.grids[index]
        copy_into(images[index].flat, backgrounds[game.level].flat)
        cell = game.tail
        for _ in range(game.length):
            _paint(scale, cell, colours[grid[cell]], images[index])
            cell += state.rules[0].offsets[state.links[index, cell]]
        if game.food != NO_CELL:
            _paint(scale, game.food, colours[grid[game.food]], images[index])


def _grid(boards: Boards, absolute: bool) -> Observer:
    return Observer(spaces.Box(EMPTY, WALL, boards.shape, np.uint8))


def _of_layout(layout: PlaneLayout) -> Observer:
    space = spaces.Box(0, 255, layout.backgrounds.shape[1:], np.uint8)
    tables = layout.places, layout.wall_planes, layout.backgrounds, TAIL_SHADES
    return Observer(space, _draw_planes, tables)


def _planes(boards: Boards, absolute: bool) -> Observer:
    return _of_layout(PlaneLayout.fixed(boards.walls))


def _egocentric(boards: Boards, absolute: bool) -> Observer:
    return _of_layout(PlaneLayout.egocentric(boards.walls, compass=absolute))


def _features(boards: Boards, absolute: bool) -> Observer:
    space: spaces.Space[Any] = spaces.Discrete(72 * 4 if absolute else 72)
    return Observer(space, _write_features, (boards.shape[1],))


def _pixels(boards: Boards, absolute: bool) -> Observer:
    scale = math.ceil(MIN_PIXELS / min(boards.shape))
    small = PIXEL_COLOURS[boards.walls * np.uint8(WALL)]
    backgrounds = small.repeat(scale, axis=2).repeat(scale, axis=1)
    space = spaces.Box(0, 255, backgrounds.shape[1:], np.uint8)
    return Observer(space, _paint_games, (scale, backgrounds, PIXEL_COLOURS))


def _local(boards: Boards, absolute: bool) -> Observer:
    from snake_env import local  # which imports this module

    return local.observer(boards, absolute)


OBSERVERS: dict[str, Callable[[Boards, bool], Observer]] = {
    "grid": _grid,
    "planes": _planes,
    "egocentric": _egocentric,
    "features": _features,
    "pixels": _pixels,
    "local": _local,
}


@functools.lru_cache(maxsize=4)  # its tables grow with the levels, so envs and copies share them
def observer_for(name: str, boards: Boards, absolute: bool) -> Observer:
    return OBSERVERS[name](boards, absolute)

"""Boards: plain rectangles, and levels with inner walls."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from snake_env.checks import whole_number
from snake_env.codes import COLUMN_STEP, DOWN, LEFT, RIGHT, ROW_STEP, START_LENGTH, UP, Array
from snake_env.errors import InputError
from snake_env.textfiles import MapSource, read_map

MIN_SIDE, DEFAULT_SIDE, MAX_SIDE = 6, 10, 256
LETTERS = "#.S"
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("maps").glob("*.txt"))}

Cell = tuple[int, int]


@dataclass(frozen=True)
class Board:
    walls: Array
    start: tuple[Cell, ...]  # head first

    @property
    def floor_count(self) -> int:
        return int((~self.walls).sum())

    def floor_cell(self, keyword: str, value: Any) -> Cell:
        """`value` as a (row, column) that is known to be floor."""
        rows, columns = self.walls.shape
        if not isinstance(value, tuple | list | np.ndarray) or np.shape(value) != (2,):
            raise InputError(f"{keyword}: a cell is a (row, column) pair, not {value!r}")
        row = whole_number(f"{keyword}: a row", value[0], 0, rows - 1)
        column = whole_number(f"{keyword}: a column", value[1], 0, columns - 1)
        if self.walls[row, column]:
            raise InputError(f"{keyword}: {(row, column)} is a wall; use floor cells")
        return row, column

    def position(self, options: dict[str, Any]) -> tuple[list[Cell], Cell | None]:
        """The snake and the fruit that `reset`'s options ask for, checked."""
        cells = options.get("snake", self.start)
        if not isinstance(cells, tuple | list | np.ndarray) or len(cells) < 2:
            raise InputError(f"snake must list at least two cells, head first, not {cells!r}")
        snake = [self.floor_cell("snake", cell) for cell in cells]
        if len(set(snake)) < len(snake):
            raise InputError("snake crosses itself; each cell may appear once")
        for one, other in pairwise(snake):
            if abs(one[0] - other[0]) + abs(one[1] - other[1]) != 1:
                raise InputError(f"snake is not connected: {one} and {other} must share a side")
        if len(snake) == self.floor_count:
            raise InputError("snake fills the floor; leave a cell for the food")
        if options.get("food") is None:
            return snake, None
        food = self.floor_cell("food", options["food"])
        if food in snake:
            raise InputError(f"food: {food} is on the snake; use an empty cell")
        return snake, food


def is_rows(values: Sequence[Any]) -> bool:
    """Whether this list is the rows of one level, rather than a list of levels."""
    return all(
        isinstance(row, str) and not set(row.strip().upper()) - set(LETTERS) for row in values
    )


def level_rows(level: MapSource) -> list[str]:
    """The rows of a level, from a built-in name, a path or text."""
    if _lists_boards(level):
        raise InputError(f"level takes one level. To draw from several, pass levels={level!r:.200}")
    if isinstance(level, str) and level in BUILT_IN:
        level = BUILT_IN[level]
    elif isinstance(level, str) and "\n" not in level and not _exists(level):
        raise InputError(f"level {level!r} is neither a file nor one of {', '.join(BUILT_IN)}")
    return read_map(level, "level", LETTERS)


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111  (pathlib's can raise)


def _lists_boards(level: Any) -> bool:
    if not isinstance(level, tuple | list):
        return isinstance(level, dict) and "count" in level
    # Every row of a level starts with wall, and no row spans lines.
    rows = [row for row in level if isinstance(row, str) and "#" in row and "\n" not in row.strip()]
    return not rows and not is_rows(level)


def sides_of(size: Any) -> tuple[int, int]:
    sides = size if isinstance(size, tuple | list) else (size, size)
    if len(sides) != 2:
        raise InputError(
            f"size must be an integer or (rows, columns), not {size!r}; levels= takes several sizes"
        )
    rows, columns = (whole_number("size", side, MIN_SIDE, MAX_SIDE) for side in sides)
    return rows, columns


def plain_board(size: Any) -> Board:
    walls = np.ones(sides_of(size), bool)
    walls[1:-1, 1:-1] = False
    return Board(walls, _lay_snake(walls, _middle(walls)))


def level_board(rows: list[str]) -> Board:
    for side in (len(rows), len(rows[0])):
        whole_number("level: the length of each side", side, MIN_SIDE, MAX_SIDE)
    letters = np.array([list(row) for row in rows])
    walls = letters == "#"
    if not (walls[[0, -1]].all() and walls[:, [0, -1]].all()):
        raise InputError("level: the border must be all wall (#)")
    heads = [(int(row), int(column)) for row, column in np.argwhere(letters == "S")]
    if len(heads) > 1:
        raise InputError(f"level has {len(heads)} starts (S); keep one")
    board = Board(walls, _lay_snake(walls, heads[0] if heads else _middle(walls)))
    if board.floor_count == START_LENGTH:
        raise InputError("level has no room for a fruit beside the snake; add floor (.)")
    _require_connected(board)
    return board


def _middle(walls: Array) -> Cell:
    return walls.shape[0] // 2 - 1, walls.shape[1] // 2


def _lay_snake(walls: Array, head: Cell) -> tuple[Cell, ...]:
    for direction in (DOWN, LEFT, RIGHT, UP):
        snake = tuple(
            (head[0] + index * ROW_STEP[direction], head[1] + index * COLUMN_STEP[direction])
            for index in range(START_LENGTH)
        )
        if not any(walls[cell] for cell in snake):  # stops at the border
            return snake
    raise InputError(
        f"level has no room for the snake at {head}: put S at the end of a straight run of "
        f"{START_LENGTH} floor cells"
    )


def _require_connected(board: Board) -> None:
    unreached = {(row, column) for row, column in np.argwhere(~board.walls).tolist()}
    frontier = [board.start[0]]
    while frontier:
        row, column = cell = frontier.pop()
        if cell in unreached:
            unreached.remove(cell)
            frontier += [(row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)]
    if unreached:
        raise InputError(
            f"level has unreachable floor at {min(unreached)}; wall it in or open a way to it"
        )

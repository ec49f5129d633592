"""The boards that an env draws from: `size`, `level` or `levels`, as arrays of one shape."""

import functools
import numbers
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from snake_env.checks import whole_number
from snake_env.codes import COLUMN_STEP, ROW_STEP, START_LENGTH, Array
from snake_env.errors import InputError
from snake_env.levels import (
    BUILT_IN,
    DEFAULT_SIDE,
    MAX_SIDE,
    MIN_SIDE,
    Board,
    is_rows,
    level_board,
    level_rows,
    plain_board,
    sides_of,
)

MAX_LEVELS, MAX_CELLS = 100_000, 2**26
MAX_WALL_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class Boards:
    """Envs share these arrays, so nothing may write to them."""

    walls: Array  # bool (levels, rows, columns): each board at the top left, padded with wall
    sizes: Array  # (levels, 2): each board's own rows and columns
    starts: Array  # (levels, 3, 2): the row and column of the new snake's cells, head first
    entries: Array  # (entries + 1,): entry e holds the levels from entries[e] to entries[e + 1]

    def __deepcopy__(self, memo: dict[int, Any]) -> "Boards":
        return self

    def __len__(self) -> int:
        return len(self.walls)

    def __getitem__(self, level: int) -> Board:
        """One board, without its padding."""
        rows, columns = self.sizes[level]
        start = tuple((row, column) for row, column in self.starts[level].tolist())
        return Board(self.walls[level, :rows, :columns], start)

    @property
    def shape(self) -> tuple[int, int]:
        _, rows, columns = self.walls.shape
        return rows, columns

    @classmethod
    def of(cls, board: Board) -> "Boards":
        sizes = np.array([board.walls.shape])
        return cls(board.walls[None], sizes, np.array([board.start]), np.arange(2))


class GeneratedSet(NamedTuple):
    seeds: range
    low: int
    high: int
    walls: float
    block: int
    square: bool


Entry = GeneratedSet | tuple[int, int] | str  # a set, a size, or a level's text


def make_boards(size: Any, level: Any, levels: Any) -> Boards:
    if size is not None and level is not None:
        raise InputError("give size or level, not both: a level has its own size")
    if levels is not None and (size is not None or level is not None):
        raise InputError("give levels without size or level: list every board in levels")
    if levels is not None:
        return _boards_of(_parse(levels))
    if level is not None:
        return Boards.of(level_board(level_rows(level)))
    return Boards.of(plain_board(DEFAULT_SIDE if size is None else size))


def inline_levels(levels: Any, folder: Path | None = Path()) -> Any:
    """A value for `levels`, checked, as plain data that names no file and generates nothing yet.

    Relative paths are read from `folder`. With None, a path is refused.
    """
    inlined = [_plain(entry) for entry in _parse(levels, folder)]
    return inlined[0] if isinstance(levels, Mapping) else inlined


def _plain(entry: Entry) -> Any:
    if isinstance(entry, GeneratedSet):
        seeds, low, high, walls, block, square = entry
        size = low if low == high else [low, high]
        keys = {"count": len(seeds), "seed": seeds[0], "size": size, "walls": walls, "block": block}
        return keys if square else keys | {"square": False}
    if isinstance(entry, str):
        return entry.split()
    return entry[0] if entry[0] == entry[1] else list(entry)


def _parse(levels: Any, folder: Path | None = Path()) -> tuple[Entry, ...]:
    listed = levels.tolist() if isinstance(levels, np.ndarray) else levels
    listed = [listed] if isinstance(listed, Mapping) else listed
    if not isinstance(listed, Sequence) or isinstance(listed, str | bytes) or not listed:
        raise InputError(
            "levels must be a list of sizes and levels, or a generated set such as "
            f"{{'count': 100, 'size': 12, 'walls': 0.1}}, not {levels!r}"
        )
    if is_rows(listed):
        raise InputError("levels holds the rows of one level: pass them as level=, or in a list")
    entries: list[Entry] = []
    count = rows = columns = 0
    for index, value in enumerate(listed):
        try:
            entry = _parse_entry(value, folder)
        except InputError as error:
            place = "levels" if value is levels else f"levels[{index}]"
            raise InputError(f"{place}: {error}") from None
        entries.append(entry)
        added, height, width = _extent(entry)
        count, rows, columns = count + added, max(rows, height), max(columns, width)
        if count > (most := min(MAX_LEVELS, MAX_CELLS // (rows * columns))):
            raise InputError(
                f"levels holds too many levels: the limit is {most:,} when the largest is "
                f"{rows}x{columns}"
            )
    return tuple(entries)


def _parse_entry(value: Any, folder: Path | None) -> Entry:
    if isinstance(value, Mapping):
        return _parse_set(value)
    is_pair = isinstance(value, tuple | list) and any(isinstance(v, numbers.Real) for v in value)
    if is_pair or isinstance(value, numbers.Real):
        return sides_of(value)
    names_file = isinstance(value, str) and "\n" not in value and value not in BUILT_IN
    if names_file or isinstance(value, os.PathLike):
        if folder is None:
            raise InputError(f"a level must be rows of text here, not the path {str(value)!r}")
        value = str(folder / os.path.expanduser(value))  # noqa: PTH111
    text = "\n".join(level_rows(value))
    _board_of_text(text)
    return text


def _parse_set(keys: Mapping[str, Any]) -> GeneratedSet:
    defaults = {"seed": 0, "size": DEFAULT_SIDE, "walls": 0.0, "block": 1, "square": True}
    for unknown in keys.keys() - {"count", *defaults}:
        raise InputError(f"a generated set takes count, {', '.join(defaults)}, not {unknown!r}")
    given = defaults | dict(keys)
    count = whole_number("count", given.get("count"), 1, MAX_LEVELS)
    seed = whole_number("seed", given["seed"], 0, 2**63 - 1)
    block = whole_number("block", given["block"], 1, 2)
    size, walls, square = given["size"], given["walls"], given["square"]
    ends = size if isinstance(size, tuple | list) and len(size) == 2 else (size, size)
    low, high = (whole_number("size, or each of [low, high],", n, MIN_SIDE, MAX_SIDE) for n in ends)
    if low > high:
        raise InputError(f"size is a range of sides, [low, high], not {size!r}")
    low, high = low + low % block, high - high % block
    if low > high:
        raise InputError(f"size must be even when block is 2, not {size!r}")
    if not isinstance(walls, numbers.Real) or not 0 <= float(walls) <= MAX_WALL_SHARE:
        raise InputError(f"walls must be a share from 0 to {MAX_WALL_SHARE}, not {walls!r}")
    if not isinstance(square, bool):
        raise InputError(f"square must be true or false, not {square!r}")
    return GeneratedSet(range(seed, seed + count), low, high, float(walls), block, square)


def _extent(entry: Entry) -> tuple[int, int, int]:
    """How many levels the entry holds, and the most rows and columns that they can have."""
    if isinstance(entry, GeneratedSet):
        return len(entry.seeds), entry.high, entry.high
    rows, columns = _board_of_text(entry).walls.shape if isinstance(entry, str) else entry
    return 1, rows, columns


@functools.lru_cache(maxsize=1024)
def _board_of_text(text: str) -> Board:
    return level_board(text.split())


@functools.lru_cache(maxsize=4)  # a sync vector env, or an evaluation, asks again and again
def _boards_of(entries: tuple[Entry, ...]) -> Boards:
    parts = [
        _generated(entry)
        if isinstance(entry, GeneratedSet)
        else Boards.of(_board_of_text(entry) if isinstance(entry, str) else plain_board(entry))
        for entry in entries
    ]
    firsts = np.cumsum([0, *map(len, parts)])
    walls = np.ones((firsts[-1], *np.max([part.shape for part in parts], axis=0)), bool)
    for first, part in zip(firsts, parts, strict=False):
        walls[first : first + len(part), : part.shape[0], : part.shape[1]] = part.walls
    sizes = np.concatenate([part.sizes for part in parts])
    return Boards(walls, sizes, np.concatenate([part.starts for part in parts]), firsts)


def _generated(entry: GeneratedSet) -> Boards:
    from snake_env import generator  # loads numba

    seeds, low, high, share, block, square = entry
    drafts = np.zeros(len(seeds), generator.DRAFT)
    drafts["random"] = np.array(seeds, np.uint64)
    walls = np.ones((len(seeds), high, high), bool)
    made = generator.generate(drafts, walls, low, square, share, block)
    if made < len(seeds):
        raise InputError(
            f"levels: level {made} (seed {seeds[made]}) has no room for walls={share}; "
            "lower walls or raise size"
        )
    heads = np.stack([drafts["start_row"], drafts["start_column"]], axis=1)
    steps = np.transpose([ROW_STEP, COLUMN_STEP])[drafts["start_direction"]]
    starts = heads[:, None] + np.arange(START_LENGTH)[:, None] * steps[:, None]
    sizes = np.stack([drafts["rows"], drafts["columns"]], axis=1)
    return Boards(walls, sizes, starts, np.array([0, len(seeds)]))

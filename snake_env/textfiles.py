"""Reading the small text files that people write by hand: levels, lake maps and recipes."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from snake_env.errors import InputError

MAX_FILE_BYTES = 1_000_000

MapSource = str | os.PathLike[str] | Sequence[str]


def read_text(path: str | os.PathLike[str], what: str) -> str:
    """The file's text. `what` names it in errors."""
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{what}: cannot read {str(path)!r}: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{what}: {str(path)!r} is over the limit of {MAX_FILE_BYTES:,} bytes")
    return data.decode(json.detect_encoding(data), errors="replace")


def read_map(source: MapSource, what: str, letters: str) -> list[str]:
    """The upper-case rows of a rectangular map, given as a path, a block of text or rows."""
    if isinstance(source, os.PathLike) or (isinstance(source, str) and "\n" not in source):
        text = read_text(source, what)
    elif isinstance(source, str):
        text = source
    elif isinstance(source, Sequence) and all(isinstance(row, str) for row in source):
        text = "\n".join(source)
    else:
        raise InputError(f"{what} must be a path or rows of text, not {source!r}")

    text = text.removeprefix("\ufeff")
    if text.lstrip().startswith(("{", "[")):
        raise InputError(
            f"{what} looks like JSON: pass the rows that it holds, such as "
            'json.load(file)["field"], or save them one to a line'
        )
    lines = enumerate(text.upper().splitlines(), start=1)
    rows = {number: line.strip() for number, line in lines if line.strip()}
    if not rows:
        raise InputError(f"{what} is empty")
    width = len(next(iter(rows.values())))
    for number, row in rows.items():
        if unknown := sorted(set(row) - set(letters)):
            raise InputError(
                f"{what}: line {number} has the unknown character {unknown[0]!r}; "
                f"use only {' '.join(letters)}"
            )
        if len(row) != width:
            raise InputError(
                f"{what} is ragged: line {number} has {len(row)} cells and the first row has "
                f"{width}; make all rows equally long"
            )
    return list(rows.values())

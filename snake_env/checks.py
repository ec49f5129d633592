"""Checks on keywords, with errors that name the keyword and what is allowed."""

from collections.abc import Collection
from typing import Any

import numpy as np

from snake_env.errors import InputError


def whole_number(keyword: str, value: Any, low: int, high: int) -> int:
    is_integer = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not is_integer or not low <= value <= high:
        raise InputError(f"{keyword} must be an integer from {low} to {high:,}, not {value!r}")
    return int(value)


def one_of(keyword: str, value: Any, allowed: Collection[str | None]) -> None:
    if not isinstance(value, str | None) or value not in allowed:
        raise InputError(f"{keyword} must be one of {', '.join(map(repr, allowed))}, not {value!r}")

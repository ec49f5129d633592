"""The values of an env's keywords: changing, checking and naming them, whatever the env."""

import hashlib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from snake_env.errors import InputError


def undotted(changes: Mapping[str, Any], old: Mapping[str, Any]) -> dict[str, Any]:
    """With "levels.seed" as a whole "levels", whose other entries are the `old` ones."""
    whole: dict[str, Any] = {}
    for key, value in changes.items():
        name, dot, rest = key.partition(".")
        if dot:
            table = whole.get(name, old.get(name))
            table = table if isinstance(table, dict) else {}
            value = {
                k: v for k, v in (table | undotted({rest: value}, table)).items() if v is not None
            }
        whole[name] = value
    return whole


def plain(value: Any) -> Any:
    """As it reads back from a file: tuples and arrays are lists."""
    return json.loads(json.dumps(value, default=lambda other: np.asarray(other, str).tolist()))


def describe(key: str, value: Any) -> str:
    """A keyword for a title. A map or a long value is named by its hash."""
    value = plain(value)
    digest = hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:6]
    if key in ("level", "desc") and isinstance(value, list):
        return f"{key} {len(value)}x{len(value[0])} {digest}"
    if isinstance(value, dict):
        value = "{" + ", ".join(f"{name}={each}" for name, each in sorted(value.items())) + "}"
    return f"{key}={value}" if len(str(value)) <= 70 else f"{key} {digest}"


def map_source(key: str, source: Any, folder: Path | None) -> Any:
    """`source` as it is, unless it is a path, which then starts from `folder`."""
    if not isinstance(source, str | Path) or "\n" in str(source):
        return source
    if folder is None:
        raise InputError(f"env.{key} must be rows of text in a run folder, not a path")
    return str(folder / Path(source).expanduser())


def is_finite(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(is_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or math.isfinite(value)

"""numba compilation with a disk cache that is never stale and never required."""

import contextlib
import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from types import MethodType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

from snake_env.codes import Array

Function = TypeVar("Function", bound=Callable[..., Any])

_entry_points: dict[object, Any] = {}


@functools.cache
def _fingerprint(folder: Path) -> str:
    sources = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A damaged file or a full disk costs a compilation, where numba's own cache would raise."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(signature, result)


def _compile(function: Function, **options: Any) -> Function:
    # numba checks only the function's own file, but names its cache files after the function.
    # With this suffix, an edit to the rules or to a neighbouring file also misses the cache.
    function.__qualname__ += "_" + _fingerprint(Path(inspect.getfile(function)).parent)
    dispatcher = numba.njit(error_model="numpy", **options)(function)
    with contextlib.suppress(RuntimeError):  # no cache folder is writable
        dispatcher._cache = _ForgivingCache(function)
    return cast(Function, dispatcher)


def compiled(function: Function, **options: Any) -> Function:
    """Compile a function, which may call compiled ones from its own folder or this package."""
    return _compile(function, **options)


def kernel(function: Function) -> Function:
    """Like `compiled`, for code that allocates nothing: array views skip reference counting."""
    return _compile(function, _nrt=False, forceinline=True)


def inlined(function: Function) -> Function:
    """Like `kernel`, but compiled only as part of its callers. Python runs it as plain Python."""
    options = {"_nrt": False, "forceinline": True, "error_model": "numpy"}
    return cast(Function, register_jitable(**options)(function))


def record(fields: list[Any]) -> np.dtype[Any]:
    """A structured dtype whose fields are attributes in plain Python, as in compiled code."""
    return np.dtype((np.record, np.dtype(fields, align=True)))


def holding(
    function: Callable[..., Any], *held: Any, examples: tuple[Any, ...] = ()
) -> Callable[..., Any]:
    """`function` with its arrays held, to be called with other values of the examples' types.

    numba's check of a tuple of record arrays costs more than a step of Snake. Here it is made once,
    which is safe because no other arrays can be passed. Bind again after unpickling.
    """
    code = _machine_code(function, *held, *examples)
    # The two are the same, but Python calls a method sooner.
    return MethodType(code, *held) if len(held) == 1 else functools.partial(code, *held)


def filling(
    function: Callable[..., Any], *held: Any, shape: tuple[int, ...], dtype: Any
) -> Callable[[], Array]:
    """Like `holding`, for a function that fills its last argument. Each call gives a new array."""
    fill = functools.partial(_machine_code(function, *held, np.empty(shape, dtype)), *held)

    def new_array() -> Array:
        array = np.empty(shape, dtype)
        fill(array)
        return array

    return new_array


def _machine_code(function: Any, *arguments: Any) -> Any:
    """The entry point for these arguments' types. It trusts its caller to pass the same types."""
    if numba.config.DISABLE_JIT:
        return function
    key = function, _kind(arguments)
    if key not in _entry_points:  # numba.typeof would cost more than the rest of copying an env
        _entry_points[key] = function.compile(tuple(map(numba.typeof, arguments)))
    return _entry_points[key]


def _kind(value: Any) -> object:
    """All that decides a value's type in compiled code."""
    if isinstance(value, np.ndarray):
        return type(value), value.dtype, value.ndim, value.flags.num
    return (type(value), *map(_kind, value)) if isinstance(value, tuple) else type(value)

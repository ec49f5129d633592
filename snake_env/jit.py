"""numba compilation with a disk cache that is never stale and never required."""

import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def _fingerprint(folder: Path) -> str:
    sources = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def _compile(function: Function, **options: Any) -> Function:
    # numba checks only the function's own file, but names its cache files after the function.
    # With this suffix, an edit to the rules or to a neighbouring file also misses the cache.
    function.__qualname__ += "_" + _fingerprint(Path(inspect.getfile(function)).parent)
    try:
        return cast(Function, numba.njit(cache=True, error_model="numpy", **options)(function))
    except RuntimeError:  # no cache folder is writable
        return cast(Function, numba.njit(error_model="numpy", **options)(function))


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


def bound_to(function: Function, *example_arguments: Any) -> Function:
    """The machine code for exactly these argument types, called without numba's type lookup."""
    signature = tuple(numba.typeof(argument) for argument in example_arguments)
    return cast(Function, cast(Any, function).compile(signature))


def bound_on_first_call(function: Function) -> Function:
    """`bound_to` the first call's arguments. Only for callers that always pass the same types."""
    bound: Any = None

    def call(*arguments: Any) -> Any:
        nonlocal bound
        if bound is None:
            bound = bound_to(function, *arguments)
        return bound(*arguments)

    return cast(Function, call)

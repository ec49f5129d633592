"""Compiles a method as it is written, so that neither it nor its helpers need a decorator."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import intrinsic, overload_method, register_jitable

from snake_env.jit import compiled

Method = Callable[..., None]
# With bounds checked, a slip in an edit raises an IndexError, as it does in NumPy.
OPTIONS = {"forceinline": True, "error_model": "numpy", "boundscheck": True}


def compiled_method(method: Method) -> Method:
    """For the named tuples of envs.py. The arguments after the table come as one tuple."""
    for function in list(method.__globals__.values()):
        if inspect.isfunction(function) and function.__module__.startswith(__package__):
            _let_numba_call(function)

    def run(env: Any, q: Any, rest: tuple[Any, ...]) -> None:
        method(_borrowed(env), _borrowed(q), *_borrowed(rest))

    run.__qualname__ = method.__name__  # which names its cache files
    return compiled(run)


@functools.cache
def _let_numba_call(function: Callable[..., Any]) -> None:
    register_jitable(**OPTIONS)(function)


def _borrow(_: Any, kind: Any) -> tuple[Any, Any]:
    """The same value without reference counting, which would take four fifths of the time.

    Python's caller keeps the arrays alive. Those that a method makes itself are counted as usual.
    """

    def uncounted(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            parts = [
                uncounted(context, builder, part, builder.extract_value(value, index))
                for index, part in enumerate(kind)
            ]
            return context.make_tuple(builder, kind, parts)
        if isinstance(kind, types.Array | types.NumPyRandomGeneratorType):
            fields = context.make_helper(builder, kind, value)
            fields.meminfo = fields.meminfo.type(None)
            return fields._getvalue()
        return value

    return kind(kind), lambda context, builder, _, given: uncounted(context, builder, kind, *given)


_borrowed = intrinsic(_borrow)

# numba knows a named tuple's fields, but not its methods.
_env_method = functools.partial(
    overload_method, types.NamedTuple, jit_options=OPTIONS, strict=False
)
_env_method("reset")(lambda self: self.instance_class.reset)
_env_method("step")(lambda self, action: self.instance_class.step)
_env_method("row")(lambda self: self.instance_class.row)

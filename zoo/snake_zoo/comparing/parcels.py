"""Users' learners, agents and envs, packed for a worker that may not share this disk."""

import contextlib
import dis
import hashlib
import importlib.abc
import importlib.util
import io
import linecache
import marshal
import pickle
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import gymnasium

from snake_env.errors import InputError
from snake_zoo.comparing import sources

MAIN = "__main__"


@dataclass(frozen=True)
class Parcel:
    content: bytes
    """The source, the env's registry entry, and what that entry names in a script or notebook."""
    modules: tuple[str, ...]
    files: sources.Sources = field(repr=False)
    lines: dict[str, list[str]] = field(repr=False)
    """Of the code in `content`, for tracebacks: a notebook's cells are in no file."""
    digest: str
    """Changes with any of the user's code. Empty if there is none."""

    @contextlib.contextmanager
    def opened(self) -> Iterator[Any]:
        """The source, with its env registered. The user's modules are new each time, so that what
        one run leaves in their variables does not reach the next."""
        for name in self.files:
            sys.modules.pop(name, None)
        linecache.cache.update({f: (0, None, lines, f) for f, lines in self.lines.items()})
        warnings.filterwarnings("ignore", ".*Overriding environment")
        sys.meta_path.insert(0, finder := _PackedFiles(self.files))
        try:
            for name in self.modules:  # now, and not on the clock of this worker's first run
                with contextlib.suppress(ImportError):
                    importlib.import_module(name)
            source, env_spec, in_main = pickle.loads(self.content)
            gymnasium.registry[env_spec.id] = env_spec
            vars(sys.modules[MAIN]).update(in_main)
            yield source
        finally:
            sys.meta_path.remove(finder)


class _PackedFiles(importlib.abc.SourceLoader):
    """Imports the user's files as they were when the comparison began, whatever is on the disk."""

    def __init__(self, files: sources.Sources) -> None:
        self._files = files

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name in self._files:
            return importlib.util.spec_from_file_location(
                name, self.get_filename(name), loader=self
            )
        if any(other.startswith(f"{name}.") for other in self._files):  # a folder of modules
            return PathFinder.find_spec(name, *_) or ModuleSpec(name, None, is_package=True)
        return None

    def get_filename(self, name: str) -> str:
        return self._files[name].path

    def get_data(self, path: str) -> bytes:
        return dict(self._files.values())[path]


def pack(source: Any, env_id: str, label: str, module: str | None = None) -> Parcel:
    """`source` is a name that the worker looks up, in `module` if that is given, or a learner.

    A learner travels as it is in memory, with the part of its own module that it uses.
    """
    env_spec = gymnasium.spec(env_id)
    makers = [env_spec.entry_point, env_spec.vector_entry_point]
    makers += [wrapper.entry_point for wrapper in env_spec.additional_wrappers]
    named = [maker.split(":") for maker in makers if isinstance(maker, str)]
    in_main = {name: getattr(sys.modules[MAIN], name) for home, name in named if home == MAIN}
    content = source, env_spec, in_main
    homes = _homes(source, *makers)
    with contextlib.ExitStack() as stack:
        for home in homes:
            cloudpickle.register_pickle_by_value(home)
            stack.callback(cloudpickle.unregister_pickle_by_value, home)
        try:
            _Packer(packed := io.BytesIO()).dump(content)
            outline = _Outline(content, {MAIN, *(home.__name__ for home in homes)})
        except (pickle.PicklingError, TypeError, RuntimeError) as error:
            raise InputError(
                f"{label} cannot be sent to a worker process: {error}. Make that thing inside the "
                'learner, or put the code in a file and name it as "module:object"'
            ) from None
    modules = outline.imports | {home for home, _ in named} | ({module} if module else set())
    modules = {name for name in modules if not name.startswith((MAIN, "snake_env.", "gymnasium."))}
    files = sources.users_sources(modules | outline.modules, module or _module_of(source))
    has_code = files or outline.files or module or callable(source)
    return Parcel(
        packed.getvalue(),
        tuple(sorted(modules - {""})),
        files,
        {name: linecache.getlines(name) for name in outline.files},
        sources.digest([outline.digest, sources.sources_digest(files)]) if has_code else "",
    )


def _module_of(thing: Any) -> str:
    function = getattr(thing, "func", thing)  # of a partial
    return (function.__module__ if callable(function) else None) or MAIN


def _homes(*things: Any) -> set[ModuleType]:
    """The user's modules that define these. A worker may be unable to import them, and they may
    have been changed since they were imported."""
    names = set(map(_module_of, things))
    modules = [sys.modules[name] for name in names - {MAIN} if name in sys.modules]
    return {m for m in modules if sources.is_users_file(getattr(m, "__file__", None) or "<frozen")}


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps the names of code's files, which tracebacks need and cloudpickle drops."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, CodeType):
            return marshal.loads, (marshal.dumps(thing),)
        return super().reducer_override(thing)


class _Outline(cloudpickle.Pickler):  # type: ignore[misc]
    """A pickle that is only hashed. It leaves out what differs between two sessions of one
    notebook, such as file names and line numbers, and notes the modules and files that it meets."""

    def __init__(self, thing: Any, by_value: set[str]) -> None:
        file = io.BytesIO()
        super().__init__(file)
        self._by_value = by_value
        self.modules: set[str] = set()
        self.imports: set[str] = set()
        self.files: set[str] = set()
        self.dump(thing)
        self.digest = hashlib.sha256(file.getvalue()).hexdigest()

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, ModuleType):
            self.modules.add(thing.__name__)
            return str, (thing.__name__,)
        if isinstance(thing, CodeType):
            self.files.add(thing.co_filename)
            self.imports.update(sources.imports_of(thing))
            constants = [
                sorted(map(repr, c)) if type(c) is frozenset else c for c in thing.co_consts
            ]
            return str, (), (thing.co_code, thing.co_names, thing.co_varnames, constants)
        if type(thing).__name__ == "CPUDispatcher":  # numba's own pickles hold a random id
            return str, (), thing.py_func
        if not isinstance(thing, type | FunctionType):
            return NotImplemented
        home = thing.__module__
        if home not in self._by_value and home in sys.modules and "<" not in thing.__qualname__:
            self.modules.add(home)
            return super().reducer_override(thing)
        if isinstance(thing, type):
            skipped = ("_abc_impl", "__firstlineno__", "__slotnames__", "__dict__", "__weakref__")
            members = {name: value for name, value in vars(thing).items() if name not in skipped}
            return str, (), (thing.__bases__, members)
        known = thing.__globals__
        used = {name: known[name] for name in _global_names(thing.__code__) if name in known}
        defaults = thing.__defaults__, thing.__kwdefaults__
        return str, (), (thing.__code__, used, defaults, thing.__closure__, vars(thing))


def _global_names(code: CodeType) -> Iterator[str]:
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield step.argval
        elif isinstance(step.argval, CodeType):
            yield from _global_names(step.argval)

"""Which source files a run depends on, so that runs made by other code are never reused."""

import ast
import dis
import functools
import hashlib
import importlib.util
import json
import pkgutil
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

INSTALLED = {"site-packages", "dist-packages"}
ZOO_PACKAGES = ("snake_env", "snake_agents", "snake_zoo")
SHARED_MODULES = ("snake_env", "snake_zoo.runs", "snake_zoo.tasks")  # every run goes through these


class Source(NamedTuple):
    path: str
    text: bytes


Sources = dict[str, Source]  # by module name


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def sources_digest(sources: Sources) -> str:
    """The same on Windows, whose checkouts have other line endings."""
    return digest({name: str(source.text.splitlines()) for name, source in sources.items()})


def zoo_digest(learner_modules: tuple[str, ...]) -> str:
    """Of what all runs share and of one kind of learner: an edit to our DQN leaves the runs of the
    other kinds as good as they were."""
    modules = [*SHARED_MODULES, *learner_modules]
    for name in tuple(modules):
        folders = [root / name.replace(".", "/") for root in _zoo_folders(name.partition(".")[0])]
        modules += [f"{name}.{module.name}" for module in pkgutil.iter_modules(map(str, folders))]
    return sources_digest(_follow(modules, _zoo_folders, in_functions_too=False))


def users_sources(modules: Iterable[str], home: str = "") -> Sources:
    """Those of the modules, and of all that they import, that are the user's own files. The package
    of `home` counts as such even if it is installed."""

    def folders(package: str) -> list[Path]:
        at_home = package == home.partition(".")[0] and package not in ZOO_PACKAGES
        return [path.parent for path in _locations(package) if at_home or is_users_file(str(path))]

    return _follow(modules, folders, in_functions_too=True)


def is_users_file(path: str) -> bool:
    """Neither Python's, nor an installed package's, nor the zoo's. A notebook's cell counts."""
    if path.startswith(("<frozen", "<string>")):
        return False
    real = Path(path).resolve()
    return INSTALLED.isdisjoint(real.parts) and not any(
        map(real.is_relative_to, _library_folders())
    )


def imports_of(code: CodeType) -> Iterator[str]:
    """The modules that a function imports as it runs, and the names that it takes from them."""
    module = ""
    for step in dis.get_instructions(code):
        if step.opname == "IMPORT_NAME":
            yield (module := step.argval)
        elif step.opname == "IMPORT_FROM":
            yield f"{module}.{step.argval}"
        elif isinstance(step.argval, CodeType):
            yield from imports_of(step.argval)


def _follow(
    modules: Iterable[str], folders_of: Callable[[str], list[Path]], in_functions_too: bool
) -> Sources:
    sources: Sources = {}
    waiting, seen = set(modules), {"", "__main__"}
    while waiting := waiting - seen:
        seen.add(name := waiting.pop())
        waiting.add(name.rpartition(".")[0])
        stem = name.replace(".", "/")
        for folder in folders_of(name.partition(".")[0]):
            for path in (f"{stem}.py", f"{stem}/__init__.py"):
                if (folder / path).is_file():
                    sources[name] = Source(str(folder / path), (folder / path).read_bytes())
                    waiting |= _imports_in(path, sources[name].text, in_functions_too)
    return sources


@functools.lru_cache(maxsize=1024)
def _imports_in(path: str, source: bytes, in_functions_too: bool) -> set[str]:
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return set()  # whoever imports it gets the traceback
    names = set()
    for node in ast.walk(tree) if in_functions_too else tree.body:
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            package = path.split("/")[: -node.level] if node.level else []
            module = [*package, *filter(None, [node.module])]
            names |= {".".join([*module, alias.name]) for alias in node.names}
    return names


def _zoo_folders(package: str) -> list[Path]:
    return [path.parent for path in _locations(package)] if package in ZOO_PACKAGES else []


def _locations(package: str) -> list[Path]:
    """A top-level module's file, or a package's folders."""
    module = sys.modules.get(package)
    spec = getattr(module, "__spec__", None) if module else importlib.util.find_spec(package)
    if spec is None:
        return []
    file = [spec.origin] if spec.origin and spec.has_location else []
    return [Path(path) for path in spec.submodule_search_locations or file]


@functools.cache
def _library_folders() -> list[Path]:
    zoo = [path for package in ZOO_PACKAGES for path in _locations(package)]
    return [folder.resolve() for folder in (Path(sysconfig.get_path("stdlib")), *zoo)]

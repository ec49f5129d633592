"""Train, load and compare agents for Snake and FrozenLake.

agent = snake_zoo.load("dqn-snake")
run_folder = snake_zoo.train("sarsa-frozenlake", seed=0, out="runs/a")
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from snake_zoo.catalog import contents as contents
    from snake_zoo.evaluation import evaluate as evaluate
    from snake_zoo.exporting import export as export
    from snake_zoo.runs.loading import load as load
    from snake_zoo.runs.training import train as train

_MODULES = {
    "contents": "catalog",
    "evaluate": "evaluation",
    "export": "exporting",
    "load": "runs.loading",
    "train": "runs.training",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `snake-zoo --help` answers at once.
    if name not in _MODULES:
        raise AttributeError(f"module 'snake_zoo' has no attribute {name!r}")
    return getattr(importlib.import_module(f"snake_zoo.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})

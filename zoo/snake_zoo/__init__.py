"""Train, load and compare agents for Snake and FrozenLake.

agent = snake_zoo.load("dqn-snake")
run_folder = snake_zoo.train("sarsa-frozenlake", seed=0, out="runs/a")
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from snake_zoo.evaluation import evaluate
    from snake_zoo.runs.loading import load
    from snake_zoo.runs.training import train

__all__ = ["evaluate", "load", "train"]
_MODULES = {"evaluate": "evaluation", "load": "runs.loading", "train": "runs.training"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `snake-zoo --help` answers at once.
    if name not in _MODULES:
        raise AttributeError(f"module 'snake_zoo' has no attribute {name!r}")
    return getattr(importlib.import_module(f"snake_zoo.{_MODULES[name]}"), name)

"""Train, load and compare agents for Snake and FrozenLake.

agent = snake_zoo.load("dqn-snake")
run_folder = snake_zoo.train("sarsa-frozenlake", seed=0, out="runs/a")
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from snake_zoo.catalog import contents as contents
    from snake_zoo.comparing.comparison import compare as compare
    from snake_zoo.comparing.leaderboard import leaderboard as leaderboard
    from snake_zoo.comparing.tuning import tune as tune
    from snake_zoo.evaluation import evaluate as evaluate
    from snake_zoo.exporting import export as export
    from snake_zoo.runs.loading import load as load
    from snake_zoo.runs.training import train as train
    from snake_zoo.viewing.inspection import plot as plot
    from snake_zoo.viewing.replays import replay as replay
    from snake_zoo.viewing.windows import play as play
    from snake_zoo.viewing.windows import watch as watch

_MODULES = {
    "compare": "comparing.comparison",
    "contents": "catalog",
    "evaluate": "evaluation",
    "export": "exporting",
    "leaderboard": "comparing.leaderboard",
    "load": "runs.loading",
    "play": "viewing.windows",
    "plot": "viewing.inspection",
    "replay": "viewing.replays",
    "train": "runs.training",
    "tune": "comparing.tuning",
    "watch": "viewing.windows",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `snake-zoo --help` answers at once.
    if name not in _MODULES:
        raise AttributeError(f"module 'snake_zoo' has no attribute {name!r}")
    return getattr(importlib.import_module(f"snake_zoo.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})

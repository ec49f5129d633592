"""Reads the checkpoints of snake-zoo 0.1, which hold the bytes of that release's records."""

from typing import Any

import numpy as np

from snake_agents.learning import Arrays
from snake_agents.tabular.envs import NOT_PAUSED
from snake_agents.tabular.model import Model

STATUS = np.dtype(
    {
        "names": ["state", "age", "steps", "episodes", "episode_return"],
        "formats": ["i8", "i8", "i8", "i8", "f8"],
        "offsets": [40, 64, 72, 80, 88],
        "itemsize": 112,
    }
)


def upgraded(
    arrays: Arrays, values: dict[str, Any], model: Model | None
) -> tuple[Arrays, dict[str, Any]]:
    """The same moment as a snapshot of today, with the episode that was under way paused."""
    state, age, steps, episodes, episode_return = arrays["status"].view(STATUS)[0].item()
    counts = {"steps": steps, "episodes": episodes, "episode_return": episode_return}
    counts["paused_in"] = state if age else NOT_PAUSED
    if model is None:
        env = {"seed": values["env_seed"], "actions": arrays["actions"].tolist()}
    else:
        env = {"position": (state, model.time_limit - age, 0)}
    return {"q": arrays["q"].view(np.float64)}, {"counts": counts, "env": env, "rng": values["rng"]}

"""TD(0) (Sutton and Barto's section 6.1): the value of each state under a given policy."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from snake_agents.config import Schedule
from snake_agents.tabular.table import Rows, table_shape
from snake_env.codes import Array

DEFAULT_ALPHA = Schedule(start=0.1, end=0.001, shape="geometric")


def state_values(
    env: gymnasium.Env[Any, Any],
    policy: Callable[[Any], Any],
    steps: int,
    gamma: float = 0.99,
    alpha: Schedule | float = DEFAULT_ALPHA,
    seed: int = 0,
) -> Array:
    """Estimate V by following `policy(observation) -> action` for this many env steps."""
    v = np.zeros(table_shape(env.observation_space, env.action_space)[0])
    rows, schedule = Rows(env.observation_space), Schedule.model_validate(alpha)
    observation, _ = env.reset(seed=seed)
    for t in range(steps):
        s = rows.of(observation)
        observation, r, terminated, truncated, _ = env.step(policy(observation))
        future = 0.0 if terminated else v[rows.of(observation)]
        v[s] += schedule(t / steps) * (float(r) + gamma * future - v[s])
        if terminated or truncated:
            observation, _ = env.reset()
    return v

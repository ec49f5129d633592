"""TD(0): the value of each state under a given policy."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from snake_agents.config import Schedule
from snake_agents.tabular import updates
from snake_agents.tabular.table import table_shape
from snake_env.codes import Array

DEFAULT_ALPHA = Schedule(start=0.1, end=0.001, shape="geometric")


def state_values(
    env: gymnasium.Env[Any, Any],
    policy: Callable[[int], Any],
    steps: int,
    gamma: float = 0.99,
    alpha: Schedule | float = DEFAULT_ALPHA,
    seed: int = 0,
) -> Array:
    """Estimate V by following `policy(state) -> action` for this many env steps."""
    states = range(table_shape(env.observation_space, env.action_space)[0])
    values, schedule = np.zeros(len(states)), Schedule.model_validate(alpha)
    state = states[env.reset(seed=seed)[0]]  # indexing checks the bounds; compiled code does not
    for step in range(steps):
        observation, reward, terminated, truncated, _ = env.step(policy(state))
        next_state, discount = states[observation], 0.0 if terminated else gamma
        updates.td0(values, state, float(reward), next_state, schedule(step / steps), discount)
        state = states[env.reset()[0]] if terminated or truncated else next_state
    return values

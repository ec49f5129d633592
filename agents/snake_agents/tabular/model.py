"""An env's transition table as arrays, where that table is the whole truth about the env."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from snake_env.codes import Array

NO_TIME_LIMIT = 2**62
OUTCOME = np.dtype(
    [("chance", "f8"), ("reward", "f8"), ("state", "i4"), ("terminal", "?")], align=True
)


class Model(NamedTuple):
    outcomes: Array  # OUTCOME (states, actions, outcomes), padded with chance 0
    start_states: Array
    start_chances: Array
    time_limit: int


def model_of(env: gymnasium.Env[Any, Any]) -> Model | None:
    """None if a wrapper, a subclass or Taxi's fickle passenger may do what `P` does not show."""
    time_limit = NO_TIME_LIMIT
    while isinstance(env, gymnasium.Wrapper):
        if type(env) is TimeLimit:
            time_limit = min(time_limit, env._max_episode_steps)
        elif type(env) not in (OrderEnforcing, PassiveEnvChecker):
            return None
        env = env.env
    if type(env) not in (FrozenLakeEnv, CliffWalkingEnv, TaxiEnv):
        return None
    if getattr(env, "fickle_passenger", False):
        return None

    described: Any = env
    table = described.P
    width = max(len(outcomes) for moves in table.values() for outcomes in moves.values())
    outcomes = np.zeros((len(table), len(table[0]), width), OUTCOME)
    for state, moves in table.items():
        for action, listed in moves.items():
            rows = [(chance, reward, to, end) for chance, to, reward, end in listed if chance > 0]
            outcomes[state, action, : len(rows)] = rows
    starts = np.flatnonzero(described.initial_state_distrib)
    return Model(outcomes, starts, described.initial_state_distrib[starts], time_limit)

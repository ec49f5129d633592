"""An env's transition table as arrays, where that table is the whole truth about the env."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from snake_agents.tabular.time_left import TimeLeft
from snake_env.codes import Array

NO_TIME_LIMIT = 2**62
OUTCOME = np.dtype(
    [("chance", "f8"), ("state", "i4"), ("reward", "f8"), ("terminal", "?")], align=True
)


class Model(NamedTuple):
    outcomes: Array  # OUTCOME (states, actions, outcomes), padded with chance 0
    start_states: Array  # all equally likely
    time_limit: int
    period_of: Array  # as in `TimeLeft`; [0] if the env does not show the time

    @property
    def periods(self) -> int:
        return int(self.period_of[-1]) + 1

    @property
    def is_timed(self) -> bool:
        return len(self.period_of) > 1

    def observations(self) -> Array:
        """Everything that the env can show, in the order of a table's rows."""
        rows = np.arange(len(self.outcomes) * self.periods)
        return np.stack(np.divmod(rows, self.periods), axis=1) if self.is_timed else rows

    def ends(self) -> Array:
        """For each state, whether every step to it ends the episode, as a hole or a goal does."""
        possible = self.outcomes[self.outcomes["chance"] > 0]
        ends = np.zeros(len(self.outcomes), bool)
        ends[possible["state"][possible["terminal"]]] = True
        ends[possible["state"][~possible["terminal"]]] = ends[self.start_states] = False
        return ends


def model_of(env: gymnasium.Env[Any, Any]) -> Model | None:
    """None if a wrapper, a subclass or Taxi's fickle passenger may do what `P` does not show."""
    time_limit, period_of = NO_TIME_LIMIT, np.zeros(1, np.int64)
    if type(env) is TimeLeft:
        period_of, env = env.period_of, env.env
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
    table, starts = described.P, np.flatnonzero(described.initial_state_distrib)
    if np.ptp(described.initial_state_distrib[starts]):
        return None
    lists = [listed for moves in table.values() for listed in moves.values()]
    lengths = np.array([len(listed) for listed in lists])
    filled = np.arange(lengths.max()) < lengths.reshape(len(table), -1, 1)
    outcomes = np.zeros(filled.shape, OUTCOME)
    outcomes[filled] = np.array([outcome for listed in lists for outcome in listed], OUTCOME)
    return Model(outcomes, starts, time_limit, period_of)

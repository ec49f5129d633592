"""Exact answers by dynamic programming. On FrozenLake the return is the chance of success."""

from collections.abc import Callable

import numpy as np

from snake_agents.tabular.model import NO_TIME_LIMIT, Model
from snake_env.codes import Array


def policy_return(model: Model, policy: Array) -> float:
    """The expected undiscounted return, within the time limit, of taking `policy[state]`."""
    chosen = model.outcomes[np.arange(len(policy)), policy]
    return _backward_induction(model, chosen, lambda values: values)


def optimal_return(model: Model) -> float:
    """The ceiling: the best expected return of any policy, even one that knows the time left."""
    return _backward_induction(model, model.outcomes, lambda q: q.max(axis=1))


def _backward_induction(model: Model, outcomes: Array, choose: Callable[[Array], Array]) -> float:
    if model.time_limit == NO_TIME_LIMIT:
        raise ValueError("an exact return needs a time limit: make the env with max_episode_steps")
    rewards = (outcomes["chance"] * outcomes["reward"]).sum(axis=-1)
    going_on = np.ascontiguousarray(np.moveaxis(outcomes["chance"] * ~outcomes["terminal"], -1, 0))
    next_states = np.moveaxis(outcomes["state"], -1, 0).astype(np.intp, order="C")
    values = np.zeros(len(outcomes))
    for _ in range(model.time_limit):
        earlier = choose(rewards + (going_on * values.take(next_states)).sum(axis=0))
        if np.array_equal(earlier, values):
            break
        values = earlier
    return float(model.start_chances @ values[model.start_states])

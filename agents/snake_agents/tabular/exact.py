"""Exact answers by dynamic programming. On FrozenLake the return is the chance of success."""

import numpy as np

from snake_agents.tabular.model import NO_TIME_LIMIT, Model
from snake_env.codes import Array
from snake_env.errors import InputError


def policy_return(model: Model, policy: Array) -> float:
    """The expected undiscounted return, within the time limit, of taking `policy[row]`.

    The rows are a table's: one for each of `model.observations()`.
    """
    states = np.arange(len(model.outcomes))
    lengths = np.bincount(model.period_of[1:]) if model.is_timed else [_time_limit(model)]
    values = np.zeros(len(states))
    for actions, steps in zip(np.reshape(policy, (len(states), -1)).T, lengths, strict=True):
        values = _earlier_values(model.outcomes[states, actions, None], values, int(steps))
    return float(values[model.start_states].mean())


def optimal_return(model: Model) -> float:
    """The ceiling: the best expected return of any policy, even one that knows the time left."""
    values = _earlier_values(model.outcomes, np.zeros(len(model.outcomes)), _time_limit(model))
    return float(values[model.start_states].mean())


def fewest_steps(model: Model) -> Array:
    """From the nearest start to each state, with the best of luck. Infinite if there is no way."""
    from scipy.sparse import csgraph, csr_matrix

    possible = model.outcomes["chance"] > 0
    origins, targets = possible.nonzero()[0], model.outcomes["state"][possible]
    shape = (len(model.outcomes),) * 2
    moves = csr_matrix((np.ones(len(origins)), (origins, targets)), shape)
    steps: Array = csgraph.dijkstra(
        moves, indices=model.start_states, unweighted=True, min_only=True
    )
    return steps


def _earlier_values(outcomes: Array, values: Array, steps: int) -> Array:
    """Each state's value this many steps earlier, taking the best of the actions in `outcomes`."""
    from scipy.sparse import csr_array  # here, since commands that need no SciPy start sooner

    states, actions, width = outcomes.shape
    by_action = outcomes.swapaxes(0, 1).reshape(-1, width)
    rewards = (by_action["chance"] * by_action["reward"]).sum(axis=1)
    goes_on = (by_action["chance"] > 0) & ~by_action["terminal"]
    places = goes_on.nonzero()[0], by_action["state"][goes_on]
    transitions = csr_array((by_action["chance"][goes_on], places), (len(by_action), states))
    for _ in range(steps):
        earlier = (rewards + transitions @ values).reshape(actions, states).max(axis=0)
        if np.array_equal(earlier, values):
            break
        values = earlier
    return values


def _time_limit(model: Model) -> int:
    if model.time_limit == NO_TIME_LIMIT:
        raise InputError("an exact return needs a time limit: make the env with max_episode_steps")
    return model.time_limit

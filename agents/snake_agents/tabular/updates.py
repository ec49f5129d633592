"""The learning rules, named as in Sutton and Barto's Reinforcement Learning (2nd edition).

Callers pass gamma = 0 for a step that reaches a terminal state, which has no future. A step that
only runs into a time limit keeps its gamma.
"""

from snake_env.codes import Array, Record
from snake_env.jit import inlined
from snake_env.splitmix import random_below, random_fraction


@inlined
def sarsa(q: Array, s: int, a: int, r: float, s2: int, a2: int, alpha: float, gamma: float) -> None:
    target = r + gamma * q[s2, a2]
    q[s, a] += alpha * (target - q[s, a])


@inlined
def q_learning(q: Array, s: int, a: int, r: float, s2: int, alpha: float, gamma: float) -> None:
    target = r + gamma * highest(q[s2])
    q[s, a] += alpha * (target - q[s, a])


@inlined
def expected_sarsa(
    q: Array, s: int, a: int, r: float, s2: int, alpha: float, gamma: float, epsilon: float
) -> None:
    target = r + gamma * ((1 - epsilon) * highest(q[s2]) + epsilon * sum(q[s2]) / q.shape[1])
    q[s, a] += alpha * (target - q[s, a])


@inlined
def n_step_sarsa(
    q: Array, s: int, a: int, rewards: Array, q_after: float, alpha: float, gamma: float
) -> None:
    """`rewards` followed (s, a), and `q_after` is Q(s_n, a_n), or 0 if s_n is terminal."""
    target = q_after
    for r in rewards[::-1]:
        target = r + gamma * target
    q[s, a] += alpha * (target - q[s, a])


@inlined
def sarsa_lambda(
    q: Array,
    traces: Array,
    s: int,
    a: int,
    r: float,
    s2: int,
    a2: int,
    alpha: float,
    gamma: float,
    trace_decay: float,
) -> None:
    """With replacing traces."""
    delta = r + gamma * q[s2, a2] - q[s, a]
    traces[s, a] = 1.0
    for pair in range(q.size):
        q.flat[pair] += alpha * delta * traces.flat[pair]
        traces.flat[pair] *= gamma * trace_decay


@inlined
def td0(v: Array, s: int, r: float, s2: int, alpha: float, gamma: float) -> None:
    target = r + gamma * v[s2]
    v[s] += alpha * (target - v[s])


@inlined
def highest(values: Array) -> float:
    best: float = values[0]
    for action in range(1, len(values)):
        best = max(best, values[action])
    return best


@inlined
def epsilon_greedy(values: Array, epsilon: float, rng: Record) -> int:
    """Ties go to chance: always taking the first would leave a table of zeros stuck in a corner."""
    if random_fraction(rng) < epsilon:
        return random_below(rng, len(values))
    best, choice, ties = highest(values), 0, 0
    for action in range(len(values)):
        ties += values[action] == best
        choice = action if values[action] == best else choice
    while ties > 1:
        choice = random_below(rng, len(values))
        if values[choice] == best:
            break
    return choice

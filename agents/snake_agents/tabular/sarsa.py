"""SARSA, as in section 6.4 of Sutton and Barto's Reinforcement Learning (2nd edition).

This is the code that trains: edit it, and train again. The learner calls `sarsa` many times over,
and lowers alpha and epsilon between the calls.
"""

from typing import Any

from numpy.random import Generator

from snake_env.codes import Array


def sarsa(
    env: Any,  # with Gymnasium's reset and step
    q: Array,  # q[state, action], improved in place
    steps: int,  # how long to go on; the last episode is played to its end
    alpha: float,  # the step size
    gamma: float,  # the discount
    epsilon: float,  # the chance of a random action
    rng: Generator,
    exploring_starts: bool = False,  # whether an episode's first action is always random
) -> None:
    t = 0
    while t < steps:  # for each episode
        s, _ = env.reset()
        a = epsilon_greedy(q[s], 1.0 if exploring_starts else epsilon, rng)
        terminated = truncated = False
        while not (terminated or truncated):  # for each step of the episode
            s2, r, terminated, truncated, _ = env.step(a)
            a2 = epsilon_greedy(q[s2], epsilon, rng)
            future = 0.0 if terminated else q[s2, a2]  # a mere time limit leaves a future
            q[s, a] += alpha * (r + gamma * future - q[s, a])
            s, a = s2, a2
            t += 1


def epsilon_greedy(values: Array, epsilon: float, rng: Generator) -> int:
    """Any action with chance epsilon, and otherwise the one of highest value."""
    if rng.random() < epsilon:
        return int(rng.random() * len(values))
    best, ties = 0, 1
    for a in range(1, len(values)):
        if values[a] > values[best]:
            best, ties = a, 1
        elif values[a] == values[best]:
            ties += 1  # always taking the first of equals would keep a new table in one corner
            if rng.random() < 1 / ties:
                best = a
    return best

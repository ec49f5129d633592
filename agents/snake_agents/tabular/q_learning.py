"""Q-learning (section 6.5): SARSA that bootstraps from the best action, whichever it then takes."""

from typing import Any

from numpy.random import Generator

from snake_agents.tabular.sarsa import epsilon_greedy
from snake_env.codes import Array


def q_learning(
    env: Any,
    q: Array,
    steps: int,
    alpha: float,
    gamma: float,
    epsilon: float,
    rng: Generator,
    exploring_starts: bool = False,
) -> None:
    t = 0
    while t < steps:  # for each episode
        s, _ = env.reset()
        a = epsilon_greedy(q[s], 1.0 if exploring_starts else epsilon, rng)
        terminated = truncated = False
        while not (terminated or truncated):  # for each step of the episode
            s2, r, terminated, truncated, _ = env.step(a)
            future = 0.0 if terminated else q[s2].max()
            q[s, a] += alpha * (r + gamma * future - q[s, a])
            s, a = s2, epsilon_greedy(q[s2], epsilon, rng)
            t += 1

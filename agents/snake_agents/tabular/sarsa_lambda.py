"""SARSA(lambda) (section 12.7): each error also corrects the steps that led up to it."""

from typing import Any

import numpy as np
from numpy.random import Generator

from snake_agents.tabular.sarsa import epsilon_greedy
from snake_env.codes import Array


def sarsa_lambda(
    env: Any,
    q: Array,
    steps: int,
    alpha: float,
    gamma: float,
    epsilon: float,
    rng: Generator,
    trace_decay: float,
    exploring_starts: bool = False,
) -> None:
    values = q.reshape(-1)  # a flat view of a contiguous table, which is quicker to go through
    t = 0
    while t < steps:  # for each episode
        s, _ = env.reset()
        a = epsilon_greedy(q[s], 1.0 if exploring_starts else epsilon, rng)
        traces = np.zeros(q.size)
        terminated = truncated = False
        while not (terminated or truncated):  # for each step of the episode
            s2, r, terminated, truncated, _ = env.step(a)
            a2 = epsilon_greedy(q[s2], epsilon, rng)
            future = 0.0 if terminated else q[s2, a2]
            traces[s * q.shape[1] + a] = 1.0  # a replacing trace
            values += alpha * (r + gamma * future - q[s, a]) * traces
            traces *= gamma * trace_decay
            s, a = s2, a2
            t += 1

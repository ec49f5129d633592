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
    traces = np.zeros_like(q)
    t = 0
    while t < steps:  # for each episode
        s, _ = env.reset()
        a = epsilon_greedy(q[s], 1.0 if exploring_starts else epsilon, rng)
        visited = [(s, a)]  # all other pairs have a trace of 0, so a large table costs no more
        terminated = truncated = False
        while not (terminated or truncated):  # for each step of the episode
            s2, r, terminated, truncated, _ = env.step(a)
            a2 = epsilon_greedy(q[s2], epsilon, rng)
            future = 0.0 if terminated else q[s2, a2]
            delta = r + gamma * future - q[s, a]
            traces[s, a] = 1.0  # a replacing trace
            if (s, a) not in visited:
                visited.append((s, a))
            for pair in visited:
                q[pair] += alpha * delta * traces[pair]
                traces[pair] *= gamma * trace_decay
            s, a = s2, a2
            t += 1
        for pair in visited:
            traces[pair] = 0.0

"""n-step SARSA (section 7.2): it waits for n rewards before it bootstraps."""

from typing import Any

import numpy as np
from numpy.random import Generator

from snake_agents.tabular.sarsa import epsilon_greedy
from snake_env.codes import Array


def n_step_sarsa(
    env: Any,
    q: Array,
    steps: int,
    alpha: float,
    gamma: float,
    epsilon: float,
    rng: Generator,
    n: int,
    exploring_starts: bool = False,
) -> None:
    states, actions, rewards = np.zeros(n, np.int64), np.zeros(n, np.int64), np.zeros(n)
    t = tau = 0  # the steps from tau up to t wait for their update, step i in slot i % n
    while t < steps:  # for each episode
        s, _ = env.reset()
        a = epsilon_greedy(q[s], 1.0 if exploring_starts else epsilon, rng)
        terminated = truncated = False
        while not (terminated or truncated):  # for each step of the episode
            s2, r, terminated, truncated, _ = env.step(a)
            a2 = epsilon_greedy(q[s2], epsilon, rng)
            future = 0.0 if terminated else q[s2, a2]
            states[t % n], actions[t % n], rewards[t % n] = s, a, r
            s, a = s2, a2
            t += 1
            while t - tau == n or ((terminated or truncated) and tau < t):
                target = future
                for i in range(t - 1, tau - 1, -1):
                    target = rewards[i % n] + gamma * target
                pair = states[tau % n], actions[tau % n]
                q[pair] += alpha * (target - q[pair])
                tau += 1

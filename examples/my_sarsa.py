"""SARSA, as a student would write it. It knows nothing of the zoo.

snake-zoo compare my_sarsa:my_sarsa sarsa-snake --seeds 5 --steps 200000
"""

from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np

ALPHA = 0.1  # the step size
GAMMA = 0.9  # the discount
FIRST_EPSILON, LAST_EPSILON = 0.3, 0.002
EPSILON_DECAY = 0.995  # for each episode


def my_sarsa(
    make_env: Callable[..., gymnasium.Env[Any, Any]], seed: int
) -> Iterator[Callable[[int], int]]:
    """Learn for ever, and yield the greedy policy after each episode."""
    env = make_env()
    rng = np.random.default_rng(seed)
    q = np.zeros((env.observation_space.n, env.action_space.n))
    epsilon = FIRST_EPSILON

    def greedy(state: int) -> int:
        return int(q[state].argmax())

    def epsilon_greedy(state: int) -> int:
        if rng.random() < epsilon:
            return int(rng.integers(env.action_space.n))
        return greedy(state)

    state, _ = env.reset()  # make_env has seeded it
    while True:
        action, ended = epsilon_greedy(state), False
        while not ended:
            next_state, reward, terminated, truncated, _ = env.step(action)
            next_action = epsilon_greedy(next_state)

            # After a crash there is nothing more to gain. After a time limit there still is.
            target = reward if terminated else reward + GAMMA * q[next_state, next_action]
            q[state, action] += ALPHA * (target - q[state, action])

            state, action, ended = next_state, next_action, terminated or truncated

        state, _ = env.reset()
        epsilon = max(LAST_EPSILON, epsilon * EPSILON_DECAY)
        yield greedy


# A table needs few states. Without this line it would get the env of the recipes beside it.
my_sarsa.env_keywords = {"observation": "features", "reward": "unit"}

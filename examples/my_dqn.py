"""A DQN, as a student would write it. It knows nothing of the zoo.

snake-zoo compare my_dqn:my_dqn dqn-snake sb3-dqn-snake --seeds 5 --minutes 0.5
"""

import copy
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

GAMMA, LEARNING_RATE, BATCH, MEMORY = 0.95, 1e-3, 128, 50_000
FIRST_UPDATE, UPDATE_EVERY, COPY_EVERY, EXPLORE_FOR = 1000, 16, 1000, 20_000  # env steps


def my_dqn(make_env: Callable[..., Any], seed: int) -> Iterator[Callable[[Any], int]]:
    """Learn for ever, and yield the greedy policy after each episode."""
    env, rng = make_env(), np.random.default_rng(seed)
    torch.manual_seed(seed)
    inputs, actions = env.observation_space.shape[0], int(env.action_space.n)
    q = nn.Sequential(nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, actions))
    target_q, optimiser = copy.deepcopy(q), torch.optim.Adam(q.parameters(), LEARNING_RATE)
    memory = []

    @torch.no_grad()
    def greedy(state: Any) -> int:
        return int(q(torch.as_tensor(state)).argmax())

    def learn() -> None:
        batch = zip(*(memory[i] for i in rng.integers(len(memory), size=BATCH)), strict=True)
        state, action, reward, next_state, terminated = (torch.tensor(np.array(x)) for x in batch)
        with torch.no_grad():
            target = reward.float() + GAMMA * target_q(next_state).amax(1) * ~terminated
        loss = nn.functional.mse_loss(q(state)[range(BATCH), action], target)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    state, _ = env.reset()  # make_env has seeded it
    for step in itertools.count(1):
        explore = rng.random() < max(0.01, 1 - step / EXPLORE_FOR)
        action = int(rng.integers(actions)) if explore else greedy(state)
        next_state, reward, terminated, truncated, _ = env.step(action)
        memory.append((state, action, reward, next_state, terminated))
        state = next_state
        if step >= FIRST_UPDATE and step % UPDATE_EVERY == 0:
            learn()
        if step % COPY_EVERY == 0:
            target_q.load_state_dict(q.state_dict())
            del memory[:-MEMORY]
        if terminated or truncated:
            state, _ = env.reset()
            yield greedy


# What the head sees, as one flat row of floats, and rewards of 1 and -1.
my_dqn.env_keywords = {"observation": "local", "reward": "unit"}

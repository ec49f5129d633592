"""What a tabular learner does with each transition, and the compiled loop that feeds it.

The loop over a real env, in learner.py, calls the same `begin_episode` and `learn_from`.
"""

from typing import NamedTuple

import numpy as np

from snake_agents.tabular import updates
from snake_agents.tabular.model import Model
from snake_env.codes import Array, Record
from snake_env.jit import inlined, kernel
from snake_env.splitmix import random_fraction

METHODS = ("sarsa", "expected-sarsa", "n-step-sarsa", "sarsa-lambda", "q-learning")
SARSA, EXPECTED_SARSA, N_STEP_SARSA, SARSA_LAMBDA, Q_LEARNING = range(len(METHODS))

STATUS = np.dtype(
    [
        *((name, "f8") for name in ("alpha", "gamma", "epsilon", "trace_decay")),
        *((name, "i8") for name in ("method", "state", "action", "waiting", "age")),
        *((name, "i8") for name in ("steps", "episodes")),
        ("episode_return", "f8"),
        ("return_sum", "f8"),  # over finished episodes
        ("random", "u8"),
    ]
)
STREAM = np.dtype([("random", "u8")])


class Memory(NamedTuple):
    status: Array  # STATUS (1,)
    q: Array  # (states, actions)
    traces: Array  # like q, for SARSA(lambda)
    waiting_pairs: Array  # (n, 2): the steps that n-step SARSA has yet to update, oldest first
    waiting_rewards: Array  # (n,)


@kernel
def begin_episode(memory: Memory, state: int) -> int:
    """Returns the first action."""
    now = memory.status[0]
    if now.method == SARSA_LAMBDA:
        memory.traces[:] = 0.0
    now.state, now.age, now.episode_return = state, 0, 0.0
    now.action = updates.epsilon_greedy(memory.q[state], now.epsilon, now)
    return int(now.action)


@kernel
def learn_from(memory: Memory, r: float, s2: int, terminated: bool, truncated: bool) -> int:
    """Learn from what the last action led to. Returns the next action."""
    now, q = memory.status[0], memory.q
    s, a, alpha = now.state, now.action, now.alpha
    gamma = 0.0 if terminated else now.gamma
    if now.method == Q_LEARNING:
        updates.q_learning(q, s, a, r, s2, alpha, gamma)
    elif now.method == EXPECTED_SARSA:
        updates.expected_sarsa(q, s, a, r, s2, alpha, gamma, now.epsilon)
    a2 = updates.epsilon_greedy(q[s2], now.epsilon, now)
    if now.method == SARSA:
        updates.sarsa(q, s, a, r, s2, a2, alpha, gamma)
    elif now.method == SARSA_LAMBDA:
        updates.sarsa_lambda(q, memory.traces, s, a, r, s2, a2, alpha, gamma, now.trace_decay)
    elif now.method == N_STEP_SARSA:
        _queue_n_step(memory, r, 0.0 if terminated else q[s2, a2], terminated or truncated)

    now.state, now.action = s2, a2
    now.age += 1
    now.steps += 1
    now.episode_return += r
    if terminated or truncated:
        now.episodes += 1
        now.return_sum += now.episode_return
    return a2


@inlined
def _queue_n_step(memory: Memory, r: float, q_after: float, ended: bool) -> None:
    now, pairs, rewards = memory.status[0], memory.waiting_pairs, memory.waiting_rewards
    pairs[now.waiting, 0], pairs[now.waiting, 1], rewards[now.waiting] = now.state, now.action, r
    now.waiting += 1
    while now.waiting == len(rewards) or (ended and now.waiting > 0):
        s, a = pairs[0, 0], pairs[0, 1]
        updates.n_step_sarsa(memory.q, s, a, rewards[: now.waiting], q_after, now.alpha, now.gamma)
        now.waiting -= 1
        for slot in range(now.waiting):
            pairs[slot, 0], pairs[slot, 1] = pairs[slot + 1, 0], pairs[slot + 1, 1]
            rewards[slot] = rewards[slot + 1]


@inlined
def _sample_outcome(outcomes: Array, stream: Record) -> Record:
    draw, index = random_fraction(stream), 0
    for earlier in range(len(outcomes) - 1):
        draw -= outcomes[earlier].chance
        index += draw >= 0
    return outcomes[index]


@kernel
def sample_start(model: Model, stream: Record) -> int:
    draw = random_fraction(stream)
    for index in range(len(model.start_states) - 1):
        draw -= model.start_chances[index]
        if draw < 0:
            return int(model.start_states[index])
    return int(model.start_states[-1])


@kernel
def learn_on_model(
    memory: Memory, model: Model, streams: Array, last_step: int, last_episode: int
) -> None:
    """Play in the model as in the env: the learner sees sampled transitions, never the table."""
    now, stream = memory.status[0], streams[0]
    while now.steps < last_step and now.episodes < last_episode:
        outcome = _sample_outcome(model.outcomes[now.state, now.action], stream)
        truncated = now.age + 1 >= model.time_limit
        learn_from(memory, outcome.reward, outcome.state, outcome.terminal, truncated)
        if outcome.terminal or truncated:
            begin_episode(memory, sample_start(model, stream))

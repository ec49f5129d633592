"""Random-action stepping rates. Resets are timed, but not counted as steps."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

SECONDS, REPEATS = 0.12, 5
Work = Callable[[], int]  # does a little, and returns how many env steps that was


def single(env: gymnasium.Env[Any, Any], render: bool = False) -> Work:
    actions = (
        np.random.default_rng(0).integers(env.action_space.n, size=50 if render else 5000).tolist()
    )
    env.reset(seed=0)

    def work() -> int:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if render:
                env.render()
            if terminated or truncated:
                env.reset()
        return len(actions)

    return work


def vector(envs: Any) -> Work:
    """For next-step autoreset, where each ending costs a step that is only a reset."""
    actions = _action_rows(envs.single_action_space.n, envs.num_envs)
    envs.reset(seed=0)

    def work() -> int:
        resets = 0
        for row in actions:
            _, _, terminated, truncated, _ = envs.step(row)
            resets += np.count_nonzero(terminated) + np.count_nonzero(truncated)
        return actions.size - resets

    return work


def sb3_vector(envs: Any) -> Work:
    actions = _action_rows(envs.action_space.n, envs.num_envs)
    envs.reset()

    def work() -> int:
        for row in actions:
            envs.step(row)
        return actions.size

    return work


def rate(work: Work) -> float:
    steps, started = 0, time.perf_counter()
    while (seconds := time.perf_counter() - started) < SECONDS:
        steps += work()
    return steps / seconds


def report(name: str, work: Work) -> None:
    """Print a Markdown row. The yardstick runs between the repeats, so both meet the same noise."""
    yardstick = single(gymnasium.make("FrozenLake-v1"))
    work()
    pairs = [(rate(work), rate(yardstick)) for _ in range(REPEATS)]
    speed = statistics.median(ours for ours, _ in pairs)
    ratio = statistics.median(ours / theirs for ours, theirs in pairs)
    print(f"| {name} | {float(f'{speed:.3g}'):,.0f} | {ratio:.3g}x |", flush=True)


def header() -> None:
    print("| | steps/s | against FrozenLake-v1 |\n|---|---:|---:|")


def _action_rows(action_count: int, num_envs: int) -> Any:
    return np.random.default_rng(0).integers(action_count, size=(100, num_envs))

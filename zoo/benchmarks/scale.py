"""Each feature at its usual size and at ten times that, in processor time, with warm caches.

Name words to run only the rows that hold one of them.
"""

import copy
import itertools
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

import snake_env  # noqa: F401  (registers the envs)
import snake_zoo

Work = Callable[[int], float]  # does the job at a size, and returns how many units that was
BLOCKS = {"walls": 0.15, "block": 2}
fresh_seeds = itertools.count(10**7, 10**6)  # a set that was made before would come from a cache


def generating(count: int) -> float:
    levels = {"count": count, "seed": next(fresh_seeds), "size": [10, 14]} | BLOCKS
    gymnasium.make("SnakeLocal-v0", levels=levels).reset(seed=0)
    return count


def stepping(count: int, **keywords: Any) -> float:
    """Moves that survive, so that games are as long as a learner's."""
    envs: Any = gymnasium.make_vec("SnakeLocal-v0", count, **keywords)
    envs.reset(seed=0)
    draws = np.random.default_rng(0).random((7, count, 3))
    for step in range(300):
        envs.step((draws[step % 7] * envs.action_masks()).argmax(axis=1))
    return 300 * count


def copying(count: int) -> float:
    env = gymnasium.make("SnakeLocal-v0", levels={"count": count, "size": [10, 14]} | BLOCKS)
    env.reset(seed=0)
    for _ in range(1000):
        copy.deepcopy(env).step(0)
    return 1000


def playing(agent: Any, games: int, **env: Any) -> float:
    return int(snake_zoo.evaluate(agent, games, env=env).lengths.sum())


def training(recipe: Any, steps: int, overrides: dict[str, Any] | None = None, **env: Any) -> float:
    with tempfile.TemporaryDirectory() as folder:
        changes = {"evaluation.count": 1, "evaluation.episodes": 1} | (overrides or {})
        run = snake_zoo.train(
            recipe, 0, folder, steps=steps, env=env, overrides=changes, quiet=True
        )
        return run.metadata.steps


def cautious(features: int) -> int:
    return features & 1


def idle_learner(make_env: Any, seed: int) -> Any:
    env = make_env()
    while True:
        env.reset()
        while not any(env.step(0)[2:4]):
            pass
        yield lambda observation: 0


def plotting(side: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        env = {"desc": {"size": side, "seed": 5}}
        run = snake_zoo.train("sarsa-frozenlake-timed", 0, folder, steps=1000, env=env, quiet=True)
        snake_zoo.plot(run, folder)
    return side**2


def recording(size: int) -> float:
    return len(snake_zoo.replay("dqn-snake-any", env={"size": size}, values=True).actions)


def lake(side: int) -> dict[str, Any]:
    return {"size": side, "seed": 5, "frozen": 0.9}


def levels(size: int, **kind: Any) -> dict[str, Any]:
    return {"count": 200, "seed": 2 * 10**6, "size": size} | (kind or BLOCKS)


# What is timed, its unit, its usual size and ten times that. A board's size is its side, and it
# grows tenfold in cells.
ROWS: list[tuple[str, str, int, int, Work]] = [
    ("Making a set of N levels", "level", 1000, 10_000, generating),
    ("`deepcopy` of an env with N levels", "copy", 1000, 10_000, copying),
    ('`"local"`, N envs', "step", 256, 2560, stepping),
    ('`"local"`, 256 envs of size N', "step", 12, 38, lambda n: stepping(256, size=n)),
    ("the same on levels", "step", 12, 38, lambda n: stepping(256, levels=levels(n))),
    ("`evaluate` `dqn-snake`, N games", "move", 300, 3000, lambda n: playing("dqn-snake", n)),
    (
        "`evaluate` `dqn-snake-any`, 50 games of size N",
        "move",
        10,
        32,
        lambda n: playing("dqn-snake-any", 50, size=n),
    ),
    (
        "the same, 200 games on single-cell levels",
        "move",
        12,
        38,
        lambda n: playing("dqn-snake-any", 200, levels=levels(n, walls=0.06)),
    ),
    (
        "`evaluate` `solver`, 10 games of size N",
        "move",
        10,
        32,
        lambda n: playing("solver", 10, size=n),
    ),
    (
        "the same on single-cell levels",
        "move",
        10,
        32,
        lambda n: playing("solver", 10, levels=levels(n, walls=0.06)),
    ),
    (
        "`evaluate` a function, N games",
        "move",
        300,
        3000,
        lambda n: playing(cautious, n, observation="features"),
    ),
    (
        "`evaluate` `sarsa-blackjack`, N games",
        "move",
        10_000,
        100_000,
        lambda n: playing("sarsa-blackjack", n),
    ),
    (
        "`evaluate` `sarsa-frozenlake8x8-timed`, N games",
        "move",
        10_000,
        100_000,
        lambda n: playing("sarsa-frozenlake8x8-timed", n),
    ),
    (
        "`train` `dqn-snake` on N levels",
        "step",
        1000,
        10_000,
        lambda n: training("dqn-snake", 200_000, levels=levels(12) | {"count": n}),
    ),
    (
        "`train` `sb3-ppo-snake` at size N",
        "step",
        10,
        32,
        lambda n: training("sb3-ppo-snake", 50_000, size=n),
    ),
    (
        "`train` `sarsa-frozenlake-timed` on a lake of side N",
        "step",
        20,
        64,
        lambda n: training("sarsa-frozenlake-timed", 20_000_000, desc=lake(n)),
    ),
    (
        "`train` SARSA(lambda) on a lake of side N",
        "step",
        20,
        64,
        lambda n: training("sarsa-frozenlake", 10**6, {"method": "sarsa-lambda"}, desc=lake(n)),
    ),
    (
        "`train` `sarsa-blackjack`, N steps",
        "step",
        20_000,
        200_000,
        lambda n: training("sarsa-blackjack", n),
    ),
    (
        "`train` your own learner, N steps",
        "step",
        50_000,
        500_000,
        lambda n: training(idle_learner, n),
    ),
    ("`plot` a timed table for a lake of side N", "cell", 20, 64, plotting),
    ("`replay` with values at size N", "move", 10, 32, recording),
]


def timed(work: Work, size: int) -> tuple[float, float]:
    started = time.process_time()
    units = work(size)
    return (seconds := time.process_time() - started), 1e6 * seconds / units


def main(words: list[str]) -> None:
    print("| | N | Seconds | Microseconds |\n|---|---:|---:|---:|")
    for label, unit, usual, large, work in ROWS:
        if not words or any(word in label for word in words):
            work(usual)
            (a, each_a), (b, each_b) = timed(work, usual), timed(work, large)
            cells = label, f"{usual:,}, {large:,}", f"{a:.2f}, {b:.2f}"
            print("|", " | ".join(cells), f"| {each_a:.3g}, {each_b:.3g} a {unit} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

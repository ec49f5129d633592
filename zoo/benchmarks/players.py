"""`predict` for one observation and for a batch, and the solver on every even floor."""

import sys
import time

import numpy as np

import snake_zoo
from snake_zoo.catalog import PRETRAINED, SCRIPTED


def moves_per_second(name: str, count: int, steps: int) -> float:
    agent = snake_zoo.load(name)
    envs = agent.env.make_vec(count)
    observations, _ = envs.reset(seed=0)
    agent.predict(observations)
    seconds = 0.0
    for _ in range(steps):
        started = time.perf_counter()
        actions, _ = agent.predict(observations[0] if count == 1 else observations)
        seconds += time.perf_counter() - started
        observations = envs.step(np.reshape(actions, count))[0]
    return count * steps / seconds


def main(names: list[str]) -> None:
    if names != ["floors"]:
        print("| agent | moves/s, one at a time | moves/s, batch of 128 |\n|---|---:|---:|")
        for name in names or [*PRETRAINED, *SCRIPTED]:
            one, many = (moves_per_second(name, count, 450) for count in (1, 128))
            print(f"| {name} | {one:,.0f} | {many:,.0f} |", flush=True)
        return
    for side in range(4, 31, 2):
        games = snake_zoo.evaluate(snake_zoo.load("solver").on(size=side + 2), 20)
        print(
            f"{side}x{side}: {games.won.sum()} of 20 won in {games.lengths.mean():,.0f} steps",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:])

"""`predict` for one observation and for a batch, or the solver on each kind of board.

python zoo/benchmarks/players.py [AGENT ...]
python zoo/benchmarks/players.py floors | levels | large
"""

import itertools
import sys
import time
from typing import Any

import numpy as np

import snake_zoo
from snake_env.codes import START_LENGTH, Array
from snake_zoo.catalog import PRETRAINED, SCRIPTED

GAMES, SEED = 200, 1_000_000  # of games and of generated levels; no setting was chosen on them
SET = {"count": GAMES, "seed": SEED}
LEVELS: dict[str, dict[str, Any]] = {
    "2x2 blocks, size 16, 15% wall": {"levels": SET | {"size": 16, "walls": 0.15, "block": 2}},
    "2x2 blocks, size 10, 30% wall": {"levels": SET | {"size": 10, "walls": 0.3, "block": 2}},
    "single cells, size 12, 6% wall": {"levels": SET | {"size": 12, "walls": 0.06}},
    "`pillars`": {"level": "pillars"},
    "`donut`": {"level": "donut"},
    "`rooms`": {"level": "rooms"},
}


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


def fixed_cycle_steps(floor: int) -> float:
    """On a fixed cycle through the floor, a fruit among n free cells takes (n + 1) / 2 steps.

    On an odd floor the cycle leaves one cell out, and swaps it in when it next passes.
    """
    if floor % 2 == 0:
        return floor * (floor - START_LENGTH) / 4
    distances = np.arange(1, floor)  # from the head to the cell that is left out
    chances, steps = np.full(floor - 1, 1 / (floor - 1)), 0.0
    for ahead in range(floor - 1 - START_LENGTH, -1, -1):  # free cells on the cycle
        steps += (ahead * (ahead + 1) / 2 + chances @ distances) / (ahead + 1)
        moved = [np.roll(chances, -moves) for moves in range(1, ahead + 1)]
        chances = np.mean([*moved, distances == floor - 1], axis=0)
    return steps


def solve(games: int, **env: Any) -> tuple[int, float, Array, int]:
    """The solver's wins, its share of the fruits, the steps of each win, and the floor's cells."""
    (floor,) = set(
        snake_zoo.load("solver").make_env(**env).unwrapped.games.state.levels["floor_count"]  # type: ignore[attr-defined]
    )
    results = snake_zoo.evaluate("solver", games, SEED, env=env)
    share = results.scores.mean() / (floor - START_LENGTH)
    return int(results.won.sum()), share, results.lengths[results.won], int(floor)


def floors() -> None:
    """Every shape from 4x4 to 15x15. Half of each shape's games start at random."""
    sides, wins = range(4, 16), 0
    print("| rows \\ columns |", " | ".join(map(str, sides)), "|\n|---|" + "---:|" * len(sides))
    for rows in sides:
        ratios = []
        for columns in sides:
            size = rows + 2, columns + 2
            halves = [solve(GAMES // 2, size=size, start=start) for start in ("fixed", "random")]
            wins += sum(half[0] for half in halves)
            steps = np.concatenate([half[2] for half in halves]).mean()
            ratios.append(f"{steps / fixed_cycle_steps(rows * columns):.2f}")
        print(f"| {rows} |", " | ".join(ratios), "|", flush=True)
    print(
        f"Steps as a share of a fixed cycle's. Won {wins:,} of {GAMES * len(sides) ** 2:,} games."
    )


def levels() -> None:
    print("| board | start | wins | fruits | steps per win, over a fixed cycle's |")
    print("|---|---|---:|---:|---:|")
    for (title, env), start in itertools.product(LEVELS.items(), ("fixed", "random")):
        wins, share, steps, floor = solve(GAMES, **env, start=start)
        ratio = steps.mean() / fixed_cycle_steps(floor)
        print(f"| {title} | {start} | {wins} of {GAMES} | {share:.2%} | {ratio:.2f} |", flush=True)


def large() -> None:
    for side in (20, 21, 30):
        wins, _, steps, _ = solve(20, size=side + 2)
        print(f"{side}x{side}: {wins} of 20 won in {steps.mean():,.0f} steps", flush=True)


def main(names: list[str]) -> None:
    for table in (floors, levels, large):
        if names == [table.__name__]:
            table()
            return
    print("| agent | moves/s, one at a time | moves/s, batch of 128 |\n|---|---:|---:|")
    for name in names or [*PRETRAINED, *SCRIPTED]:
        one, many = (moves_per_second(name, count, 450) for count in (1, 128))
        print(f"| {name} | {one:,.0f} | {many:,.0f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

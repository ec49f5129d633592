"""Env steps per second through every public interface."""

import itertools

import numpy as np
from gymnasium import make, make_vec
from timing import Work, header, report, sb3_vector, single, vector

from snake_env import FrameStack, VectorFrameStack
from snake_env.sb3 import SnakeVecEnv

SNAKE = "Snake-v0"
BLOCKS = {"walls": 0.15, "block": 2}
BOARDS = {
    "size 14": {"size": 14},
    "one level of size 14": {"levels": {"count": 1, "size": 14} | BLOCKS},
    "1,000 levels of size 10 to 14": {"levels": {"count": 1000, "size": [10, 14]} | BLOCKS},
}


def nearly_full(size: int) -> Work:
    """256 snakes that cover all but two cells, and chase their tails round a fixed cycle."""
    side = range(1, size - 1)
    teeth = [(row, column) for column in side for row in side[1:][:: column % 2 * 2 - 1]]
    food = (size - 2, 1)
    # The first tooth turns a row early, so the fruit at its tip is never eaten.
    cycle = [cell for cell in teeth if cell not in (food, (size - 2, 2))]
    cycle += [(1, column) for column in side[::-1]]
    moves = np.diff(cycle + cycle[:1], axis=0).tolist()
    actions = [[[-1, 0], [0, 1], [1, 0], [0, -1]].index(move) for move in moves]
    rows = itertools.cycle(np.full((256, len(actions)), np.roll(actions, 1)).T.copy())
    keywords = {"observation": "features", "actions": "absolute", "max_idle_steps": 10**12}
    envs = make_vec(SNAKE, 256, size=size, **keywords)
    envs.reset(seed=0, options={"snake": cycle[::-1], "food": food})

    def work() -> int:
        for row in itertools.islice(rows, 100):
            assert not envs.step(row)[2][0]
        return 256 * 100

    return work


def main() -> None:
    header()
    report("`make`", single(make(SNAKE)))
    report("`make`, under `FrameStack(env, 5)`", single(FrameStack(make(SNAKE), 5)))
    for count in (16, 256, 1024):
        report(f"`make_vec`, {count:,} envs", vector(make_vec(SNAKE, count)))
    report("1,024 envs, `frame_stack=5`", vector(make_vec(SNAKE, 1024, frame_stack=5)))
    report("1,024 envs, `VectorFrameStack`", vector(VectorFrameStack(make_vec(SNAKE, 1024), 5)))
    for name in ("local", "planes", "egocentric", "features", "pixels"):
        report(f'`make`, `"{name}"`', single(make(SNAKE, observation=name)))
        report(f'1,024 envs, `"{name}"`', vector(make_vec(SNAKE, 1024, observation=name)))
    for name in ("grid", "local"):
        for boards, keywords in BOARDS.items():
            envs = make_vec(SNAKE, 1024, observation=name, **keywords)
            report(f'1,024 envs, `"{name}"`, {boards}', vector(envs))
    for count in (16, 1024):
        report(f"`SnakeVecEnv`, {count:,} envs", sb3_vector(SnakeVecEnv(count)))
    for mode in ("rgb_array", "ansi"):
        report(f'`make`, rendering `"{mode}"`', single(make(SNAKE, render_mode=mode), render=True))
    for size in (12, 32, 128):
        report(f"256 envs, size {size}", vector(make_vec(SNAKE, 256, size=size)))
        report(
            'the same, `"features"`',
            vector(make_vec(SNAKE, 256, size=size, observation="features")),
        )
        report("the same, all but two cells filled", nearly_full(size))


if __name__ == "__main__":
    main()

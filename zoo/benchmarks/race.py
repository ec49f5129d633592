"""Our DQN against Stable-Baselines3's on the default board. Name the parts to run:

minute   both built-in recipes, with the first evaluation that won 95% of its games
ladder   the smallest budget whose final weights win 95%, and the time that it takes
short    ours on short budgets, over ten seeds
picture  the curves of the minute runs, for the docs

Each run is a new `snake-zoo train` process on one thread, timed with its start-up.
Name one of the two recipes as well to run only that side.
"""

import math
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

import snake_zoo
from snake_zoo.runs.run_folder import RunFolder
from snake_zoo.tasks import task_for
from snake_zoo.viewing import plots

OUT = Path("runs/race")
SIDES = ("dqn-snake", "sb3-dqn-snake")
WINNING, GAMES = 0.95, 1000
LADDER = (
    20_000,
    50_000,
    100_000,
    150_000,
    200_000,
    250_000,
    300_000,
    400_000,
    500_000,
    750_000,
    1_000_000,
)


def train(name: str, seed: int, steps: int | None) -> tuple[Path, float]:
    folder, started = OUT / f"{name}-{steps or 'minute'}-{seed}", time.perf_counter()
    shutil.rmtree(folder, ignore_errors=True)
    words = f"-m snake_zoo train {name} --seed {seed} --out {folder}"
    if steps:
        words += f" --steps {steps} --set evaluation.count=1 --set evaluation.episodes=1"
    subprocess.run([sys.executable, *words.split()], check=True, capture_output=True)
    return folder, time.perf_counter() - started


def row(name: str, steps: int | None, seeds: int = 5) -> float:
    """Prints the medians over seeds, and returns that of the wins."""
    folders, seconds = zip(*(train(name, seed, steps) for seed in range(seeds)), strict=True)
    games = [snake_zoo.evaluate(folder, GAMES) for folder in folders]
    wins, fruits = [each.won.mean() for each in games], [each.scores.mean() for each in games]
    metrics = [RunFolder(folder).read_metrics() for folder in folders]
    never: dict[str, Any] = {"seconds": math.inf}
    firsts = [
        next((each for each in rows if each.get("eval_wins", 0) >= WINNING), never)["seconds"]
        for rows in metrics
    ]
    cells = (
        f"`{name}`",
        f"{np.median([rows[-1]['steps'] for rows in metrics]):,.0f}",
        f"{np.median(seconds):.1f}",
        f"{np.median(wins):.2%} ({min(wins):.1%})",
        f"{np.median(fruits):.2f} ({min(fruits):.2f})",
        "" if steps else f"{np.median(firsts):.1f}",
    )
    print("|", " | ".join(cells), "|", flush=True)
    return float(np.median(wins))


def draw() -> None:
    runs = {
        name: [RunFolder(OUT / f"{name}-minute-{seed}").read_metrics() for seed in range(5)]
        for name in SIDES
    }
    figure = plots.learning_curves(runs, [plots.Boards(task_for(), "eval_score", {})])
    figure.axes[1].set_xlabel("seconds, start-up included")
    (Path(__file__).parents[2] / "docs/images/equal-time.png").write_bytes(plots.as_file(figure))


def main(parts: list[str]) -> None:
    print("| Recipe | Steps | Seconds | Wins (worst seed) | Fruits (worst seed) | First at 95% |")
    print("|---|---:|---:|---|---|---:|")
    for name in [side for side in SIDES if side in parts] or SIDES:
        if "minute" in parts:
            row(name, None)
        if "ladder" in parts:
            any(row(name, steps) >= WINNING for steps in LADDER)
    if "picture" in parts:
        draw()
    if "short" in parts:
        for steps in (250_000, 500_000, 1_000_000):
            row(SIDES[0], steps, seeds=10)


if __name__ == "__main__":
    main(sys.argv[1:] or ["minute", "ladder", "short", "picture"])

"""`dqn-snake` with parts taken out, beside the baseline, at equal env steps."""

import statistics
import sys
import tempfile
from typing import Any

import snake_zoo

STEPS, SEEDS, GAMES = 300_000, 5, 1000
ONLY_AT_THE_END = {"evaluation.count": 1, "evaluation.episodes": 1}
PARTS: dict[str, dict[str, Any]] = {
    "cut returns": {"cut_returns": False},
    "lambda": {"trace_decay": 1},
    "multi-step returns": {"n_steps": 1},
    "advantage learning": {"advantage_learning": 0},
    "softmax exploration": {"temperature": 0},
    "averaging": {"average_over": 1},
    "`stuck_epsilon`": {"stuck_epsilon": 0},
}
ROWS: dict[str, tuple[str, dict[str, Any]]] = {
    "`dqn-snake`": ("dqn-snake", {}),
    **{f"without {name}": ("dqn-snake", changes) for name, changes in PARTS.items()},
    "without both lambda and the cut": ("dqn-snake", PARTS["lambda"] | PARTS["cut returns"]),
    "with ten times the memory": ("dqn-snake", {"memory_size": 51_200}),
    "`sb3-dqn-snake`": ("sb3-dqn-snake", {}),
}


def main(steps: int) -> None:
    print("| | Wins | Fruits | Worst seed's fruits |\n|---|---:|---:|---:|")
    for label, (recipe, changes) in ROWS.items():
        games = []
        for seed in range(SEEDS):
            with tempfile.TemporaryDirectory() as folder:
                overrides = changes | ONLY_AT_THE_END
                run = snake_zoo.train(
                    recipe, seed, folder, steps=steps, overrides=overrides, quiet=True
                )
                games.append(snake_zoo.evaluate(run.agent, GAMES))
        wins = statistics.median(each.won.mean() for each in games)
        fruits = [each.scores.mean() for each in games]
        print(f"| {label} | {wins:.1%} | {statistics.median(fruits):.1f} | {min(fruits):.1f} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else STEPS)

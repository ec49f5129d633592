"""Each command's wall time, start-up included. The faster of two runs, so that caches are warm."""

import subprocess
import sys
import tempfile
import time

COMMANDS = [
    "--help",
    "list",
    "train sarsa-frozenlake",
    "train dqn-snake --steps 10000",
    "eval sarsa-frozenlake",
    "eval dqn-snake",
    "eval greedy --episodes 10000",
    "watch champion --record game.gif",
    "compare sarsa-frozenlake --seeds 5",
    "tune sarsa-frozenlake --trials 5",
    "plot dqn-snake",
    "leaderboard random greedy solver",
    "export sb3-dqn-snake model.zip",
]


def seconds(command: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        words = [sys.executable, "-m", "snake_zoo", *command.split()]
        subprocess.run(words, cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - started


def main() -> None:
    print("| `snake-zoo` | seconds |\n|---|---:|")
    for command in COMMANDS:
        print(f"| `{command}` | {min(seconds(command), seconds(command)):.1f} |", flush=True)


if __name__ == "__main__":
    main()

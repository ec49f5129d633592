"""Each command's wall time, start-up included. The faster of two runs, so that caches are warm."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/my_sarsa.py"
COMMANDS = [
    "--help",
    "list",
    "train sarsa-frozenlake",
    "train dqn-snake --steps 10000",
    "train dqn-snake --from dqn-snake --steps 10000",
    "eval sarsa-frozenlake",
    "eval dqn-snake",
    "eval greedy --episodes 10000",
    "watch champion --record game.gif",
    "watch dqn-snake --record game.gif --values",
    "watch hamiltonian --set env.size=20 --record game.gif",
    "compare sarsa-frozenlake --seeds 5",
    "compare my_sarsa:my_sarsa sarsa-snake --seeds 5 --steps 100000",
    "tune sarsa-frozenlake --trials 5",
    "plot dqn-snake",
    "leaderboard random greedy solver",
    "leaderboard random greedy solver --set env.level=donut --episodes 100",
    "export sb3-dqn-snake model.zip",
]


def seconds(command: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(EXAMPLE, folder)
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

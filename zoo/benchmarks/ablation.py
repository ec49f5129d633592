"""`dqn-snake` with parts taken out, beside the baseline, at equal env steps."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from snake_zoo.runs.recipe import read_recipe

OUT = Path("runs/ablation")
NO_SNAKE_HELP = {"safe_moves": False, "fatal_value": None}
NO_STEADYING = {"conservatism": 0.0, "average_over": 1}
BASELINE_SETTINGS = read_recipe("sb3-dqn-snake").agent.model_dump(
    include={"gamma", "epsilon", "learning_rate", "n_steps"}
)
VARIANTS: dict[str, dict[str, Any]] = {
    "full": {},
    "no-snake-help": NO_SNAKE_HELP,
    "no-conservatism": {"conservatism": 0.0},
    "no-averaging": {"average_over": 1},
    "none-of-the-three": NO_SNAKE_HELP | NO_STEADYING,
    "as-baseline": BASELINE_SETTINGS | NO_SNAKE_HELP | NO_STEADYING,
    "as-baseline-averaged": BASELINE_SETTINGS | NO_SNAKE_HELP | {"conservatism": 0.0},
    "one-step": {"n_steps": 1},
    "double-dueling": {"double": True, "dueling": True},
}


def main() -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    files = [OUT / f"{name}.toml" for name in VARIANTS]
    for file, changes in zip(files, VARIANTS.values(), strict=True):
        file.write_text(read_recipe("dqn-snake", changes | {"name": file.stem}).to_toml())
    options = f"--steps 1000000 --seeds 5 --target 50 --set evaluation.count=10 --out {OUT}"
    command = [sys.executable, "-m", "snake_zoo", "compare", *files, "sb3-dqn-snake"]
    subprocess.run([*command, *options.split(), *sys.argv[1:]], check=True)


if __name__ == "__main__":
    main()

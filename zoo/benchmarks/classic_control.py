"""Our DQN beside RL Baselines3 Zoo's on four envs that are not Snake. First:

pip install rl_zoo3 box2d

Each run is a process on one thread, timed in CPU seconds with its start-up. Finished runs in
runs/classic-control are reused. Name `ours` or `rl-zoo3` to run only that side.
"""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium

OUT = Path("runs/classic-control")
RECIPES = Path(__file__).with_suffix("")
ENVS = ("CartPole-v1", "Acrobot-v1", "MountainCar-v0", "LunarLander-v3")
GAMES = 100


def cpu_seconds(*words: object) -> float:
    before = os.times()
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    command = [sys.executable, "-m", *map(str, words)]
    subprocess.run(command, env=one_thread, check=True, capture_output=True)
    return sum(os.times()[2:4]) - sum(before[2:4])


def mean_return(agent: Any, env_id: str) -> float:
    env, total = gymnasium.make(env_id), 0.0
    for seed in range(GAMES):
        observation, ended = env.reset(seed=seed)[0], False
        while not ended:
            action = int(agent.predict(observation, deterministic=True)[0])
            observation, reward, terminated, truncated, _ = env.step(action)
            total, ended = total + float(reward), terminated or truncated
    return total / GAMES


def ours(env_id: str, seed: int, folder: Path) -> dict[str, float]:
    import snake_zoo

    recipe = RECIPES / f"{env_id}.toml"
    seconds = cpu_seconds("snake_zoo", "train", recipe, "--seed", seed, "--out", folder)
    return {"seconds": seconds, "return": mean_return(snake_zoo.load(folder), env_id)}


def rl_zoo3(env_id: str, seed: int, folder: Path) -> dict[str, float]:
    from stable_baselines3 import DQN

    options = f"--algo dqn --env {env_id} --seed {seed} --num-threads 1 --verbose 0"
    seconds = cpu_seconds("rl_zoo3.train", *options.split(), "--log-folder", folder)
    # It saves its last weights and those of its best evaluation. It gets the better of the two.
    returns = [mean_return(DQN.load(path), env_id) for path in folder.rglob("*.zip")]
    return {"seconds": seconds, "return": max(returns)}


SIDES: dict[str, tuple[Callable[[str, int, Path], dict[str, float]], int]] = {
    "ours": (ours, 5),
    "rl-zoo3": (rl_zoo3, 3),
}


def main(names: list[str]) -> None:
    print("| env | DQN | median return | worst | median seconds |\n|---|---|---:|---:|---:|")
    for env_id in ENVS:
        for name in names or SIDES:
            (run, seeds), results = SIDES[name], []
            for seed in range(seeds):
                file = OUT / f"{env_id}-{name}-{seed}.json"
                if not file.exists():
                    file.write_text(json.dumps(run(env_id, seed, file.with_suffix(""))))
                results.append(json.loads(file.read_text()))
            returns, seconds = ([each[key] for each in results] for key in ("return", "seconds"))
            figures = statistics.median(returns), min(returns), statistics.median(seconds)
            print(
                f"| {env_id} | {name} |", " | ".join(f"{x:.1f}" for x in figures), "|", flush=True
            )


if __name__ == "__main__":
    main(sys.argv[1:])

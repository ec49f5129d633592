"""How fast and how well tables learn. Name the parts to run (see the end), or none for all."""

import sys
import tempfile
import time
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from timing import Work, header, report

import snake_zoo
from snake_agents.config import TabularConfig
from snake_agents.learning import Budget
from snake_agents.tabular.learner import TabularLearner

EXPLORING = {
    "exploring_starts": True,
    "epsilon": 0,
    "initial_value": 0,
    "alpha.start": 0.1,
    "alpha.end": 0.0005,
    "budget.steps": 100_000_000,
}
TUTORIAL_MENDS: list[dict[str, Any]] = [
    {},
    {"env.max_episode_steps": 100},
    {"budget.steps": 3_000_000},
    {"alpha": {"start": 0.1, "end": 0.002, "shape": "geometric"}},
    {"epsilon": {"start": 0.9, "end": 0.001, "shape": "geometric"}},
]


def learning(compiled: bool = True, method: Any = "sarsa", **keywords: Any) -> Work:
    env = gymnasium.make("FrozenLake-v1", **keywords)
    learner = TabularLearner(env, TabularConfig(method=method, epsilon=0.1), 0, compiled=compiled)

    def work() -> int:
        learner.learn(Budget(), learner.round_steps)
        return learner.round_steps

    return work


def trained(recipe: str, seed: int, overrides: dict[str, Any]) -> tuple[float, float, float]:
    """The exact score, the optimum, and the processor's seconds."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        run = snake_zoo.train(recipe, seed, folder, overrides=overrides, quiet=True)
        seconds = time.process_time() - started
        return run.exact["exact"], run.exact["optimum"], seconds


def ten_seeds(label: str, recipe: str, overrides: dict[str, Any]) -> None:
    scores, optima, seconds = np.transpose([trained(recipe, seed, overrides) for seed in range(10)])
    spread = f"median {np.median(scores):.5f}, worst {scores.min():.5f} of {optima[0]:.5f}"
    print(f"{label}: {spread}, slowest {seconds.max():.2f} s", flush=True)


def speed() -> None:
    header()
    report("SARSA, compiled loop", learning())
    report("SARSA, compiled loop, 128x128 map", learning(desc=generate_random_map(128, 0.95, 0)))
    report("SARSA, stepping the real env", learning(compiled=False))
    for method in ("expected-sarsa", "n-step-sarsa", "sarsa-lambda", "q-learning"):
        report(f"{method}, compiled loop", learning(method=method))


def recipes() -> None:
    for size in ("", "8x8"):
        for recipe in (f"sarsa-frozenlake{size}", f"sarsa-frozenlake{size}-timed"):
            ten_seeds(recipe, recipe, {})


def exploring() -> None:
    ten_seeds("8x8, timed, exploring starts", "sarsa-frozenlake8x8-timed", EXPLORING)


def lakes(recipe: str = "sarsa-frozenlake") -> None:
    """Twenty of Gymnasium's random maps, of side 12 to 40. Every other one is slippery."""
    shares = []
    for seed, side in enumerate(np.linspace(40, 12, 20).round().astype(int).tolist()):
        env = {"env.desc": {"size": side, "seed": 2000 + seed}, "env.is_slippery": seed % 2 == 0}
        score, optimum, seconds = trained(recipe, seed, env)
        shares.append(score / optimum)
        print(f"{recipe} {env}: {shares[-1]:.1%} of {optimum:.4g} in {seconds:.1f} s", flush=True)
    print(f"{recipe}: worst {min(shares):.1%}, median of the slippery {np.median(shares[::2]):.1%}")


def timed_lakes() -> None:
    lakes("sarsa-frozenlake-timed")


def blackjack() -> None:
    for seed in range(3):
        with tempfile.TemporaryDirectory() as folder:
            run = snake_zoo.train("sarsa-blackjack", seed, folder, quiet=True)
            mean = snake_zoo.evaluate(run.agent, 100_000).scores.mean()
        print(f"sarsa-blackjack, seed {seed}: {mean:.4f} over 100,000 games", flush=True)


def tutorial() -> None:
    changes: dict[str, Any] = {}
    for mend in TUTORIAL_MENDS:
        changes |= mend
        ten_seeds(f"sarsa-classic {mend}", "sarsa-classic", changes)


if __name__ == "__main__":
    parts = [speed, recipes, exploring, lakes, timed_lakes, blackjack, tutorial]
    by_name = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or by_name:
        by_name[name]()

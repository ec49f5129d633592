"""How fast the tabular learner learns, and how well the lake recipes do over ten seeds."""

import statistics
import tempfile
import time
from typing import Any

import gymnasium
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from timing import Work, header, report

import snake_zoo
from snake_agents.config import TabularConfig
from snake_agents.learning import Budget
from snake_agents.tabular.learner import TabularLearner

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


def ten_seeds(label: str, recipe: str, overrides: dict[str, Any]) -> None:
    scores, seconds = [], []
    for seed in range(10):
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            snake_zoo.train(recipe, seed, folder, overrides=overrides)
            seconds.append(time.perf_counter() - started)
            agent = snake_zoo.load(folder)
        scores.append(agent.env.exact(agent)["exact"])
    spread = f"median {statistics.median(scores):.4f}, worst {min(scores):.4f}"
    print(f"{label}: {spread}, slowest {max(seconds):.2f} s", flush=True)


def main() -> None:
    header()
    report("SARSA, compiled loop", learning())
    report("SARSA, compiled loop, 64x64 map", learning(desc=generate_random_map(64, 0.95, 0)))
    report("SARSA, stepping the real env", learning(compiled=False))
    for method in ("expected-sarsa", "n-step-sarsa", "sarsa-lambda", "q-learning"):
        report(f"{method}, compiled loop", learning(method=method))
    for recipe in ("sarsa-frozenlake", "sarsa-frozenlake8x8"):
        ten_seeds(recipe, recipe, {})
    changes: dict[str, Any] = {}
    for mend in TUTORIAL_MENDS:
        changes |= mend
        ten_seeds(f"sarsa-classic {mend}", "sarsa-classic", changes)


if __name__ == "__main__":
    main()

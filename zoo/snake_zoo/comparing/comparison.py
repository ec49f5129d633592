"""`compare`: several learners over several seeds, on equal terms."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from snake_env.checks import whole_number
from snake_env.errors import InputError
from snake_zoo.comparing import executors
from snake_zoo.comparing.contest import Contest
from snake_zoo.comparing.entries import Agents, Entry, make_entries
from snake_zoo.comparing.report import Comparison
from snake_zoo.comparing.statistics import MIN_SEEDS
from snake_zoo.evaluation import MAX_EPISODES
from snake_zoo.runs.recipe import Overrides, budget_overrides, env_overrides
from snake_zoo.viewing.documents import Destination

MAX_SEEDS, MAX_FIRST_SEED = 1000, 900_000  # tuning trains on the seeds from a million
TOUR_SECONDS = 18  # for each network's run, where two can go side by side
TOUR_EVALUATIONS = {"evaluation.count": 12, "evaluation.episodes": 50}


def compare(
    agents: Agents | None = None,
    *,
    seeds: int | None = None,
    first_seed: int = 0,
    steps: int | None = None,
    minutes: float | None = None,
    overrides: Overrides | None = None,
    env: Mapping[str, Any] | None = None,
    episodes: int = 1000,
    target: float | None = None,
    target_wins: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: Destination = "runs/compare",
    trust: bool = False,
) -> Comparison:
    """Train recipes and your own learners side by side, score them, and write a report into `out`.

    `agents` is a list, or a dict by label, of recipes, generator functions, and anything that
    `evaluate` takes, which is scored without training. Without it, a tour of the zoo over five
    seeds. `steps` or `minutes` gives all the same budget. `overrides` changes settings by dotted
    key, and `env` the env's keywords. `target` is a score and `target_wins` a share of games, each
    to be timed. Finished runs in `out` are reused if the same code made them.
    """
    seeds = (MIN_SEEDS if agents is None else 1) if seeds is None else seeds
    first_seed = whole_number("`first_seed`", first_seed, 0, MAX_FIRST_SEED)
    chosen = range(first_seed, first_seed + whole_number("`seeds`", seeds, 1, MAX_SEEDS))
    episodes = whole_number("`episodes`", episodes, 1, MAX_EPISODES)
    if target is not None and not math.isfinite(target):
        raise InputError(f"`target` must be a finite score, not {target}")
    if target_wins is not None and not 0 < target_wins <= 1:
        raise InputError(f"`target_wins` is a share of the games, such as 0.95, not {target_wins}")
    budget = budget_overrides(steps, minutes)
    changes = env_overrides(env) | dict(overrides or {})
    if agents is None:
        entries = _tour(budget, changes)
    else:
        entries = make_entries(agents, budget, changes, trust)
    folder = Path(out).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    Contest(entries, episodes, jobs, trust, chosen, folder, scheduler).hold()
    comparison = Comparison(entries, target, target_wins)
    comparison.write_files(folder)
    return comparison


def _tour(budget: Overrides, changes: Overrides) -> list[Entry]:
    """SARSA needs only its own split second."""
    seconds = TOUR_SECONDS * executors.room_for(2, timed=True) / 2
    timed = budget or {"budget.minutes": seconds / 60}
    snake = make_entries(
        ["dqn-snake", "sb3-dqn-snake", "random"], timed, TOUR_EVALUATIONS | dict(changes)
    )
    return make_entries(["sarsa-frozenlake"], {}, {}) + snake

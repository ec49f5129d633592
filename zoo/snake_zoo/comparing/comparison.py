"""Running a comparison: several recipes over several seeds, reusing whatever has finished."""

import hashlib
import itertools
import json
import sys
from concurrent.futures import Future, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from snake_agents.config import TabularConfig
from snake_env.errors import InputError
from snake_zoo.catalog import RECIPES, SCRIPTED
from snake_zoo.comparing import jobs
from snake_zoo.comparing.executors import open_executor
from snake_zoo.evaluation import play
from snake_zoo.kinds import make_learner
from snake_zoo.runs.loading import ZooAgent, as_agent, is_import_name, load
from snake_zoo.runs.recipe import Overrides, Recipe, read_recipe
from snake_zoo.runs.run_folder import Row, RunFolder
from snake_zoo.runs.training import file_name
from snake_zoo.tasks import Task
from snake_zoo.tasks.snake import SnakeTask
from snake_zoo.viewing.formats import printable

DEFAULT_MINUTES = 1.0
VIEW_KEYWORDS = ("observation", "actions", "frame_stack")


@dataclass(frozen=True)
class Trial:
    """One seed of one entry."""

    seed: int | None
    outcome: jobs.Outcome
    folder: Path | None = None
    metrics: list[Row] = field(default_factory=list)

    @property
    def score(self) -> float:
        return self.outcome.exact.get("exact", float(self.outcome.games.scores.mean()))


@dataclass
class Entry:
    label: str
    source: Recipe | ZooAgent
    typed: str
    trials: list[Trial] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def env(self) -> Task:
        return self.source.env

    @property
    def task(self) -> str:
        """Entries share a table when they share this, whatever they observe or are rewarded for."""
        keywords = self.env.keywords
        if isinstance(self.env, SnakeTask):
            keywords = {
                key: keywords[key] for key in ("size", "level") if keywords.get(key, 10) != 10
            }
        details = [
            f"{key} {len(value)}x{len(value[0])} {_digest(value)[:4]}"
            if key in ("level", "desc")
            else f"{key}={value}"
            for key, value in sorted(keywords.items())
        ]
        return ", ".join([self.env.id, *details])

    def best_agent(self) -> ZooAgent:
        if isinstance(self.source, ZooAgent):
            return self.source
        folder = max(self.trials, key=lambda trial: trial.score).folder
        assert folder is not None
        return load(folder)


def make_entries(names: list[str], budget: Overrides, overrides: Overrides) -> list[Entry]:
    """Check every name and setting before any work starts."""
    if "seed" in overrides:
        raise InputError("compare chooses the seeds; use --seeds and --first-seed")
    if not names:  # the tour: SARSA needs only its own split second
        timed = budget or {"budget.minutes": DEFAULT_MINUTES}
        snake = make_entries(["dqn-snake", "sb3-dqn-snake", "random"], timed, overrides)
        return make_entries(["sarsa-frozenlake"], {}, {}) + snake
    recipes = {
        name: read_recipe(name, {**overrides, **budget}) for name in names if _is_recipe(name)
    }
    env_changes = {key[4:]: value for key, value in overrides.items() if key.startswith("env.")}
    if not recipes and len(env_changes) < len(overrides):
        raise InputError("none of these agents is trained here, so --set takes only env.KEY=VALUE")
    boards = [
        recipe.env.keywords for recipe in recipes.values() if isinstance(recipe.env, SnakeTask)
    ] or [{}]
    board = {key: value for key, value in boards[0].items() if key in ("size", "level")}
    entries = []
    for name in dict.fromkeys(names):
        source = recipes.get(name) or as_agent(name)
        if isinstance(source, ZooAgent):
            # An agent with no board of its own plays on the recipes'.
            changes = board if source.folder is None and isinstance(source.env, SnakeTask) else {}
            # A change to what the learners see or do is not meant for a player that has its own.
            own = VIEW_KEYWORDS if recipes and not is_import_name(name) else ()
            changes = changes | {k: v for k, v in env_changes.items() if k not in own}
            source = source.on(**changes)
        entries.append(Entry(source.name, source, name))
    labels = [entry.label for entry in entries]
    for entry in entries:
        if labels.count(entry.label) > 1:
            entry.label = entry.typed
    return entries


def _is_recipe(name: str) -> bool:
    is_agent = name in SCRIPTED or is_import_name(name) or Path(name).is_dir()
    return name in RECIPES or not is_agent


@dataclass(frozen=True)
class _Task:
    """A job, and where its outcome goes."""

    entry: Entry
    job: jobs.Job
    folder: RunFolder | None = None  # None for an agent that is only played

    @property
    def recipe(self) -> Recipe | None:
        return self.job.agent if isinstance(self.job.agent, Recipe) else None

    @property
    def is_quick(self) -> bool:
        return self.recipe is None or isinstance(self.recipe.agent, TabularConfig)

    @property
    def needs_this_disk(self) -> bool:
        return self.folder is None or self.job.folder is not None


def run_comparison(
    entries: list[Entry],
    seeds: range,
    episodes: int,
    out: Path,
    job_limit: int | None,
    scheduler: str | None,
) -> None:
    """Fill in each entry's trials and failures."""
    out.mkdir(parents=True, exist_ok=True)
    tasks = []
    for seed, entry in itertools.product(seeds, entries):
        if isinstance(entry.source, Recipe):
            recipe = entry.source.model_copy(update={"seed": seed})
            folder = RunFolder(out / _folder_name(recipe))
            if outcome := jobs.stored(folder, episodes):
                _add_trial(entry, seed, outcome, folder)
                continue
            path = folder.path.resolve() if scheduler is None or folder.is_finished() else None
            job = jobs.Job(entry.label, recipe, recipe.env, episodes, path)
            tasks.append(_Task(entry, job, folder))
    tasks += [
        _Task(entry, jobs.Job(entry.label, entry.typed, entry.env, episodes, None))
        for entry in entries
        if isinstance(entry.source, ZooAgent)
    ]
    tasks.sort(key=lambda task: task.is_quick)  # so that the timed runs start side by side

    recipes = {task.entry.label: task.recipe for task in tasks if task.recipe}.values()
    for recipe in recipes:
        _rehearse(recipe)
    threads = max((recipe.threads for recipe in recipes), default=1)
    with (
        open_executor(job_limit, threads, None) as here,
        open_executor(job_limit, threads, scheduler) as cluster,
    ):
        futures = {
            (here if task.needs_this_disk else cluster).submit(jobs.run_job, task.job): task
            for task in tasks
        }
        for future in as_completed(futures):
            _collect(future, futures[future])
    for entry in entries:
        entry.trials.sort(key=lambda trial: trial.seed or 0)


def _collect(future: Future[jobs.Outcome], task: _Task) -> None:
    entry, seed = task.entry, task.recipe.seed if task.recipe else None
    name = entry.label if seed is None else f"{entry.label}, seed {seed}"
    try:
        outcome = future.result()
        if task.folder is not None:
            jobs.store(task.folder, outcome)
    except (Exception, KeyboardInterrupt) as error:  # one failed run must not lose the others
        message = f"{name} failed: {error}"
        entry.failures.append(message)
    else:
        _add_trial(entry, seed, outcome, task.folder)
        message = f"{name}: {entry.env.score_name} {entry.trials[-1].score:.4g}"
    print(printable(message), file=sys.stderr)


def _add_trial(
    entry: Entry, seed: int | None, outcome: jobs.Outcome, folder: RunFolder | None
) -> None:
    trained = (folder.path, folder.read_metrics()) if folder else (None, [])
    entry.trials.append(Trial(seed, outcome, *trained))


def _rehearse(recipe: Recipe) -> None:
    """Refuse a learner that does not fit its env, and compile what no timed run should pay for."""
    play(make_learner(recipe).agent(), recipe.env.updated(max_episode_steps=2), 1, 0)


def _folder_name(recipe: Recipe) -> str:
    settings = recipe.settings() | {"seed": None}
    return f"{file_name(recipe.name)}-{_digest(settings)[:8]}-seed{recipe.seed}"


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()

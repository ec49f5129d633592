"""`train`: from a recipe and options to a finished run folder."""

import importlib.metadata
import os
import platform
import re
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from snake_agents.learning import Budget, Learner
from snake_env.errors import InputError
from snake_zoo.catalog import RECIPES, Source
from snake_zoo.kinds import make_learner, using_threads
from snake_zoo.runs import warm_start
from snake_zoo.runs.clock import Clock
from snake_zoo.runs.loading import ZooAgent, import_object, is_import_name, is_learner
from snake_zoo.runs.own_learner import (
    KEEP_LAST,
    LearnerFunction,
    OwnLearner,
    OwnSession,
    own_recipe,
)
from snake_zoo.runs.recipe import (
    FITTING,
    Overrides,
    Recipe,
    beneath,
    budget_overrides,
    env_overrides,
    read_recipe,
    recipe_table,
)
from snake_zoo.runs.run import Run
from snake_zoo.runs.run_folder import Metadata, RunFolder
from snake_zoo.runs.session import Listener, Session

LIBRARIES = ("snake-zoo", "gymnasium", "numpy", "numba", "torch", "stable-baselines3")


def train(
    recipe: Source | Recipe | LearnerFunction,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    steps: int | None = None,
    minutes: float | None = None,
    threads: int | None = None,
    env: Mapping[str, Any] | None = None,
    overrides: Overrides | None = None,
    resume: bool = False,
    start_from: Source | ZooAgent | None = None,
    learner: LearnerFunction | None = None,
    listener: Listener | None = None,
    started: float | None = None,
    quiet: bool = False,
) -> Run:
    """Train a built-in recipe, a TOML file or your own learner, and return the run folder.

    `overrides` changes settings by dotted key, as in {"agent.gamma": 0.9}, and `env` the env's
    keywords. `start_from` is an agent whose weights training begins with. `learner` is the
    generator for a recipe from `own_recipe`. `started` is the `time.monotonic()` from which a
    time budget counts, by default now. `quiet` leaves out the remarks on standard error.
    """
    started = time.monotonic() if started is None else started
    given = {"seed": seed, "threads": threads}
    changes = env_overrides(env) | dict(overrides or {}) | budget_overrides(steps, minutes)
    changes |= {key: value for key, value in given.items() if value is not None}
    if isinstance(recipe, str) and is_import_name(recipe):
        recipe = import_object(recipe)
    if not isinstance(recipe, str | os.PathLike | Recipe):
        if not is_learner(recipe):
            raise InputError("a learner is a generator: it takes make_env and seed, and yields")
        learner, recipe = recipe, own_recipe(recipe, None, changes)
    if learner is not None:
        changes |= KEEP_LAST

    def say(remarks: list[str]) -> None:
        for remark in remarks:
            print(remark, file=sys.stderr, flush=True)

    chosen, folder = _plan(recipe, changes, out, resume, start_from)
    run = Run(folder.path)
    run.was_finished = folder.is_finished()
    if not run.was_finished:
        with using_threads(chosen):
            session = _session(chosen, folder, changes, learner, started, None if quiet else say)
            with folder.locked():
                _require_usable(folder, resume)  # again, now that no other process can change it
                if not folder.is_finished():
                    session.train(listener)
                    if learner is not None:
                        run.agent = ZooAgent(chosen.name, session.player(), chosen.env, "your own")
    folder.tidy()
    if not quiet:
        say([f"{run} is finished already."] if run.was_finished else run.remarks)
    return run


def file_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name)[:60]


def default_folder(name: str, seed: int, resume: bool) -> Path:
    """The first free runs/NAME-seedN, or with `resume` the last taken one."""
    stem = f"{file_name(name)}-seed{file_name(str(seed))}"
    paths = [Path("runs", stem)]
    while paths[-1].exists():
        paths.append(Path("runs", f"{stem}-{len(paths) + 1}"))
    return paths[-2] if resume and len(paths) > 1 else paths[-1]


def _plan(
    source: Source | Recipe,
    changes: dict[str, Any],
    out: str | os.PathLike[str] | None,
    resume: bool,
    start_from: Source | ZooAgent | None,
) -> tuple[Recipe, RunFolder]:
    """The recipe to run and its folder. Adds to `changes` what a warm start changes."""
    if out is None:
        table = (dict(source) if isinstance(source, Recipe) else recipe_table(source)[0]) | changes
        out = default_folder(str(table["name"]), table.get("seed", 0), resume)
    folder = RunFolder(out)
    _require_usable(folder, resume)
    if folder.holds_run():
        if start_from is not None:
            changes["start_from"] = warm_start.source_name(start_from)
        return _recipe_to_resume(folder, source, changes), folder
    recipe = read_recipe(source, changes)
    if start_from is not None:
        warm = warm_start.warm_overrides(recipe, start_from, changes)
        changes.clear()  # their order counts
        changes |= warm
        recipe = read_recipe(source, changes)
    return recipe, folder


def _session(
    recipe: Recipe,
    folder: RunFolder,
    changes: Overrides,
    function: LearnerFunction | None,
    started: float,
    say: Callable[[list[str]], None] | None,
) -> Session:
    """Everything that can be refused is refused here, before the folder is touched."""
    saved, clock = folder.read_metadata() if folder.holds_run() else None, Clock(recipe, started)
    if say:
        say(recipe.warnings())
    if function is not None:
        if recipe.start_from is not None:
            raise InputError("`start_from` is for recipes; your own learner loads what it likes")
        own: Any = OwnLearner(function, recipe, clock)
        return OwnSession(recipe, folder, _new_metadata(recipe, own, changes), own, clock)
    if not clock.is_wall:
        _rehearse(recipe)
    learner = _learner(recipe, saved, changes)
    if recipe.start_from is not None and not folder.has_checkpoint():
        remarks = warm_start.give_weights(learner, recipe)
        if say:
            say(remarks)
    if other_boards := recipe.evaluation.env:
        ZooAgent(recipe.name, learner.agent(), recipe.env, "").make_env(**other_boards).close()
    metadata = saved or _new_metadata(recipe, learner, changes)
    metadata.device = learner.device
    return Session(recipe, folder, metadata, learner, clock)


def _learner(recipe: Recipe, saved: Metadata | None, changes: Overrides) -> Learner:
    """A run goes on where it began, unless told otherwise or that device is gone."""
    if saved is None or not hasattr(recipe.agent, "device"):
        return make_learner(recipe)
    if wanted := changes.get("agent.device", changes.get("device")):
        return make_learner(_with_agent(recipe, device=wanted))
    try:
        return make_learner(_with_agent(recipe, device=saved.device))
    except InputError:
        return make_learner(_with_agent(recipe, device="cpu"))


def _rehearse(recipe: Recipe) -> None:
    """Import and compile, on a learner that is thrown away, what the clock should not count."""
    if hasattr(recipe.agent, "learning_starts"):
        recipe = _with_agent(recipe, learning_starts=0)
    learner = make_learner(recipe)
    learner.learn(Budget(steps=learner.round_steps), learner.round_steps)


def _with_agent(recipe: Recipe, **settings: Any) -> Recipe:
    return recipe.model_copy(update={"agent": recipe.agent.model_copy(update=settings)})


def _require_usable(folder: RunFolder, resume: bool) -> None:
    if folder.path.is_file():
        raise InputError(f"{folder.path} is a file; choose a folder for the run")
    if folder.holds_run():
        if not resume:
            raise InputError(
                f"{folder.path} already holds a run; add `resume=True` or choose another `out`"
            )
    elif not folder.is_blank():
        raise InputError(f"{folder.path} already exists and is not empty; choose another `out`")


def _recipe_to_resume(folder: RunFolder, source: Source | Recipe, changes: Overrides) -> Recipe:
    """The folder's own recipe. Options may be left out, but may not contradict it."""
    saved, first = folder.read_recipe(), folder.read_metadata().overrides
    old = saved.settings()
    if isinstance(source, str) and source in RECIPES:
        # Only the name counts, since a built-in recipe may have changed since the run began.
        new = saved.changed({k: v for k, v in changes.items() if k not in FITTING}).settings()
        for key in changes.keys() & FITTING:  # the saved settings are fitted already
            old[key], new[key] = first.get(key, recipe_table(source)[0].get(key)), changes[key]
        old["name"], new["name"] = saved.name, first.get("name", source)
        keys = old.keys() | new.keys()
    else:
        # The saved envs stand in for the first command's env options, whose files may have moved.
        earlier = {k: v for k, v in first.items() if not k.startswith(("env.", "evaluation.env"))}
        if len(earlier) < len(first):
            earlier |= {"env": saved.env.model_dump(), "evaluation.env": saved.evaluation.env}
        new = read_recipe(source, beneath(changes, earlier)).settings(only_stated=True)
        keys = {*new, *(key for key in old if key.startswith("env."))}
    for key in sorted(keys - {"agent.device"}):
        if old.get(key) != new.get(key):
            raise InputError(
                f"{folder.path} was started with {key} = {old.get(key)}, not {new.get(key)}; "
                "resume it with the same settings or choose another `out`"
            )
    return saved


def _new_metadata(recipe: Recipe, learner: Learner, changes: Overrides) -> Metadata:
    used = [name for name in LIBRARIES if name.replace("-", "_") in sys.modules]
    return Metadata(
        seed=recipe.seed,
        overrides=dict(changes),
        device=learner.device,
        precision=learner.precision,
        hardware=f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        versions={"python": platform.python_version()}
        | {name: importlib.metadata.version(name) for name in used},
    )

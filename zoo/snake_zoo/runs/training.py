"""The training run: budget, metrics, evaluations and checkpoints around any learner."""

import contextlib
import dataclasses
import importlib.metadata
import math
import os
import platform
import re
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from snake_agents.config import DeepConfig
from snake_agents.learning import Arrays, Budget, Diverged, Learner, prefixed, under
from snake_agents.tabular.model import model_of
from snake_zoo.catalog import Source
from snake_zoo.evaluation import CHECKPOINT_SEED, exact_score, play
from snake_zoo.kinds import make_learner, using_threads
from snake_zoo.runs.recipe import Overrides, Recipe, budget_overrides, read_recipe
from snake_zoo.runs.run_folder import Metadata, Row, RunFolder

CHECKPOINT_SECONDS = 10.0
METRIC_ROWS = 200
CLOSING_SECONDS = 1.0  # of a time budget, kept for the last evaluation and the final files
LIBRARIES = ("snake-zoo", "gymnasium", "numpy", "numba", "torch", "stable-baselines3")

# Called with the share of the budget that is spent and the newest row of metrics.
Listener = Callable[[float, Row], None]


def train(
    recipe: Source | Recipe,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    steps: int | None = None,
    minutes: float | None = None,
    threads: int | None = None,
    overrides: Overrides | None = None,
    resume: bool = False,
    listener: Listener | None = None,
    started: float | None = None,
) -> Path:
    """Train a built-in recipe or a TOML file, and return the run folder.

    `overrides` changes settings by dotted key, as in {"agent.gamma": 0.9}. `started` is the
    `time.monotonic()` from which a time budget counts, by default now.
    """
    started = time.monotonic() if started is None else started
    given = {
        key: value for key, value in (("seed", seed), ("threads", threads)) if value is not None
    }
    changes = {**(overrides or {}), **budget_overrides(steps, minutes), **given}
    chosen = read_recipe(recipe, changes)
    folder = RunFolder(default_folder(chosen, resume) if out is None else out)
    if resume and folder.holds_run():
        chosen = _recipe_to_resume(folder, recipe, changes)
        if folder.is_finished():
            folder.tidy()
            return folder.path
    _require_usable(folder, resume)

    with using_threads(chosen):
        run = Run(chosen, folder, changes, started)
        with folder.locked():
            _require_usable(folder, resume)  # again, now that no other process can change it
            if not folder.is_finished():
                run.train(listener)
    folder.tidy()
    return folder.path


def file_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name)[:60]


def default_folder(recipe: Recipe, resume: bool) -> Path:
    """The first free runs/NAME-seedN, or with `resume` the last taken one."""
    stem = f"{file_name(recipe.name)}-seed{recipe.seed}"
    paths = [Path("runs", stem)]
    while paths[-1].exists():
        paths.append(Path("runs", f"{stem}-{len(paths) + 1}"))
    return paths[-2] if resume and len(paths) > 1 else paths[-1]


class Run:
    def __init__(
        self, recipe: Recipe, folder: RunFolder, changes: Overrides, started: float
    ) -> None:
        self.recipe, self.folder, self._started = recipe, folder, started
        saved = folder.read_metadata() if folder.holds_run() else None
        if saved and isinstance(recipe.agent, DeepConfig):
            agent = recipe.agent.model_copy(update={"device": saved.device})
            recipe = recipe.model_copy(update={"agent": agent})
        self.learner = make_learner(recipe)
        self.metadata = saved or _new_metadata(recipe, self.learner, changes)
        self.model = model_of(recipe.env.make())
        self.rows: list[Row] = []
        self.kept: Arrays = {}
        self.kept_score = -math.inf
        self._progress_of_last_row = self._start_up = 0.0

    def train(self, listener: Listener | None) -> None:
        learner = self.learner
        with _stop_requests() as stop:
            budget = self._begin()
            per_row = min(budget.steps, budget.episodes) / METRIC_ROWS
            round_steps = int(min(learner.round_steps, max(1, per_row)))
            reached = self._progress_of_last_row
            next_checkpoint = time.monotonic() + CHECKPOINT_SECONDS
            try:
                while reached < 1:
                    learner.learn(budget, round_steps)
                    progress = budget.progress(learner.steps, learner.episodes)
                    if _crossed(reached, progress, METRIC_ROWS):
                        self._record(_crossed(reached, progress, self.recipe.evaluation.count))
                        reached = self._progress_of_last_row = progress
                    if listener:
                        listener(progress, (self.rows[-1] if self.rows else {}) | self._counts())
                    if reached < 1 and (stop.is_set() or time.monotonic() >= next_checkpoint):
                        self._checkpoint()
                        next_checkpoint = time.monotonic() + CHECKPOINT_SECONDS
                        if stop.is_set():
                            self._set_status("interrupted")
                            raise KeyboardInterrupt(
                                f"Stopped at step {learner.steps:,}. Go on with --resume "
                                f"--out {self.folder.path}"
                            )
            except Diverged as error:
                self._set_status("failed")
                raise Diverged(
                    f"training diverged: {error}. {self.folder.path} keeps the last good "
                    "checkpoint, if there was one; try a lower learning rate or smaller rewards"
                ) from None
            self._write_results("finished")

    def _begin(self) -> Budget:
        """Start the folder or take up its checkpoint, and start the clock."""
        self._start_up = time.monotonic() - self._started
        if checkpoint := self.folder.read_checkpoint():
            arrays, values = checkpoint
            self.learner.restore(under("learner", arrays), values["learner"])
            self.learner.tally.totals.update(values["tally"])
            self.kept, self.kept_score = under("kept", arrays), values["kept_score"]
            self.rows, self.metadata.weights_step = values["rows"], values["weights_step"]
            self._start_up, self._progress_of_last_row = values["start_up"], values["progress"]
            self._started -= values["seconds"]
        self._set_status("running")
        if not self.folder.holds_run():
            self.folder.write_recipe(self.recipe)
        limits = self.recipe.budget
        budget = Budget(steps=limits.steps or math.inf, episodes=limits.episodes or math.inf)
        if limits.minutes is None:
            return budget
        # Schedules run over the time that start-up leaves, and at least a moment.
        left = max(60 * limits.minutes - self._start_up, 0.1)
        seconds = left - min(CLOSING_SECONDS, left / 10)
        return dataclasses.replace(budget, seconds=seconds, started=self._started + self._start_up)

    def _counts(self) -> Row:
        seconds = time.monotonic() - self._started
        return {"steps": self.learner.steps, "episodes": self.learner.episodes, "seconds": seconds}

    def _record(self, evaluate: bool) -> None:
        row = self._counts() | self.learner.tally.take_means()
        if evaluate:
            weights, settings = self._finite_weights(), self.recipe.evaluation
            if self.model is None:
                games = play(
                    self.learner.agent(), self.recipe.env, settings.episodes, CHECKPOINT_SEED
                )
                row |= {
                    "eval_score": float(games.scores.mean()),
                    "eval_best": float(games.scores.max()),
                }
            else:
                row["eval_score"] = exact_score(self.learner.agent(), self.model)
            if settings.keep == "last" or row["eval_score"] >= self.kept_score:
                self.kept, self.kept_score = weights, row["eval_score"]
                self.metadata.weights_step = self.learner.steps
        self.rows.append(row)

    def _finite_weights(self) -> Arrays:
        weights = self.learner.weights()
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise Diverged(f"the weights are not finite at step {self.learner.steps:,}")
        return weights

    def _checkpoint(self) -> None:
        self._finite_weights()
        arrays, learner_values = self.learner.snapshot()
        values = {
            "learner": learner_values,
            "tally": self.learner.tally.totals,
            "rows": self.rows,
            "kept_score": self.kept_score,
            "weights_step": self.metadata.weights_step,
            "progress": self._progress_of_last_row,
            "start_up": self._start_up,
            "seconds": self._counts()["seconds"],
        }
        self.folder.write_checkpoint(
            prefixed("learner", arrays) | prefixed("kept", self.kept), values
        )
        self._write_results("running")

    def _write_results(self, status: str) -> None:
        self.folder.write_weights(self.kept or self.learner.weights())
        self.folder.write_metrics(self.rows or [self._counts()])
        self.metadata = self.metadata.model_copy(update=self._counts())
        self._set_status(status)

    def _set_status(self, status: str) -> None:
        self.folder.write_metadata(self.metadata.model_copy(update={"status": status}))


def _crossed(before: float, after: float, parts: int) -> bool:
    return math.floor(after * parts + 1e-9) > math.floor(before * parts + 1e-9) or after >= 1


def _require_usable(folder: RunFolder, resume: bool) -> None:
    if folder.path.is_file():
        raise ValueError(f"{folder.path} is a file; choose a folder for the run")
    if folder.holds_run():
        if not resume:
            raise ValueError(
                f"{folder.path} already holds a run; add --resume or choose another --out"
            )
    elif not folder.is_blank():
        raise ValueError(f"{folder.path} already exists and is not empty; choose another --out")


def _recipe_to_resume(folder: RunFolder, source: Source | Recipe, changes: Overrides) -> Recipe:
    """The folder's own recipe. Options may be left out, but may not contradict it."""
    saved = folder.read_recipe()
    old = saved.settings()
    # The saved env stands in for the first command's env options, whose files may have moved.
    first = folder.read_metadata().overrides
    earlier = {key: value for key, value in first.items() if not key.startswith("env.")}
    if len(earlier) < len(first):
        earlier["env"] = saved.env.model_dump()
    new = read_recipe(source, earlier).changed(changes).settings()
    for key in sorted(old.keys() | new.keys()):
        if old.get(key) != new.get(key):
            raise ValueError(
                f"{folder.path} was started with {key} = {old.get(key)}, not {new.get(key)}; "
                "resume it with the same settings or choose another --out"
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


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a flag, so that the run stops between two whole rounds."""
    stop = threading.Event()
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

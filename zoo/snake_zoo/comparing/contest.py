"""Running a comparison's jobs, reusing whatever the same code has finished."""

import contextlib
import importlib.metadata
import itertools
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

import safetensors.numpy

from snake_env.errors import InputError
from snake_zoo.comparing import executors, jobs, sources
from snake_zoo.comparing.entries import Entry, Trial
from snake_zoo.comparing.worker import for_the_user
from snake_zoo.runs.loading import ZooAgent, folder_of
from snake_zoo.runs.recipe import Recipe
from snake_zoo.runs.run_folder import RunFolder
from snake_zoo.runs.training import file_name
from snake_zoo.viewing.formats import SCORE_FORMATS, figure
from snake_zoo.viewing.progress import say

WAIT_SECONDS = 0.5  # on Windows, Ctrl-C cannot end a wait that has no limit
LIBRARIES = ("gymnasium", "torch", "stable-baselines3")  # a new release of one is other code too


@dataclass(frozen=True)
class Run:
    """A job, and where its outcome goes."""

    entry: Entry
    job: jobs.Training | jobs.Playing | None  # None for an agent that exists only in this process
    seed: int | None = None
    folder: RunFolder | None = None

    @property
    def name(self) -> str:
        return self.entry.label if self.seed is None else f"{self.entry.label}, seed {self.seed}"


@dataclass(frozen=True)
class Contest:
    entries: list[Entry]
    episodes: int
    job_limit: int | None
    trust: bool
    seeds: range = range(0)
    out: Path = Path()
    scheduler: str | None = None

    def hold(self) -> None:
        """Fill in each entry's trials and failures."""
        runs = [run for entry in self.entries for run in self._runs_left(entry)]
        runs.sort(key=self._place_in_line)
        recipes = [run.entry.recipe for run in runs if run.entry.recipe]
        room = executors.room_for(
            self.job_limit,
            threads=max((recipe.threads for recipe in recipes), default=1),
            timed=any(recipe.budget.minutes for recipe in recipes),
        )
        done = itertools.count(1)
        if recipes:
            where = f"on {self.scheduler}" if self.scheduler else f"{room} at a time"
            say(f"Training {len(recipes)} run{'s' * (len(recipes) > 1)}, {where}.")
        with executors.LocalPool(room) as here:
            self._rehearse(runs, here)
            with contextlib.closing(self._outcomes(runs, here)) as outcomes:
                for run, outcome in outcomes:
                    say(f"[{next(done)}/{len(runs)}] {_collect(run, outcome)}")
        for entry in self.entries:
            entry.trials.sort(key=lambda trial: trial.seed or 0)

    def _outcomes(
        self, runs: list[Run], here: executors.LocalPool
    ) -> Generator[tuple[Run, Future[jobs.Outcome]], None, None]:
        with contextlib.ExitStack() as stack:
            cluster = self.scheduler and stack.enter_context(executors.open_cluster(self.scheduler))
            futures = {}
            for run in runs:
                if cluster and isinstance(run.job, jobs.Training) and run.job.folder is None:
                    futures[cluster.submit(executors.in_new_worker, run.job.run)] = run
                elif run.job:
                    futures[here.submit(run.job.run, _owner(run.entry))] = run
            while futures:
                for future in wait(futures, WAIT_SECONDS, FIRST_COMPLETED).done:
                    yield futures.pop(future), future
        for run in runs:
            if run.job is None:
                yield run, self._play_here(run.entry)

    def _play_here(self, entry: Entry) -> Future[jobs.Outcome]:
        assert isinstance(entry.source, ZooAgent)
        future: Future[jobs.Outcome] = Future()
        try:
            future.set_result(jobs.play_games(entry.source, self._games(entry)))
        except Exception as error:
            future.set_exception(for_the_user(error))
        return future

    def _rehearse(self, runs: list[Run], here: executors.LocalPool) -> None:
        one_each = {
            run.entry.label: (run.job.rehearse, _owner(run.entry))
            for run in runs
            if isinstance(run.job, jobs.Training) and not run.entry.is_own_learner
        }
        for label, future in {k: here.submit(*call) for k, call in one_each.items()}.items():
            # A bug shows again in its own runs, which leaves the others theirs.
            if isinstance(error := future.exception(), InputError):
                raise InputError(f"{label}: {error}")

    def _games(self, entry: Entry) -> jobs.Games:
        return jobs.Games(entry.env, entry.test_env, self.episodes, keep_first=bool(self.seeds))

    def _runs_left(self, entry: Entry) -> list[Run]:
        """Runs that can be reused go straight into the entry."""
        games = self._games(entry)
        if entry.recipe is None:
            playing = jobs.Playing(entry.parcel, games, self.trust) if entry.is_named else None
            return [Run(entry, playing)]
        code, runs = sources.zoo_digest(entry.recipe.kind.code), []
        stem = self._folder_stem(entry, entry.recipe, code)
        for seed in self.seeds:
            folder = self._sound_folder(f"{stem}-seed{seed}", entry)
            if outcome := jobs.stored(folder, self.episodes):
                entry.trials.append(Trial(seed, outcome, folder.path, folder.read_metrics(), True))
                continue
            run, recipe = (
                Run(entry, None, seed, folder),
                entry.recipe.model_copy(update={"seed": seed}),
            )
            # A user's learner cannot be resumed, so nothing of its run is kept until it is whole.
            travels = entry.is_own_learner or (self.scheduler and not folder.is_finished())
            path = None if travels else folder.path.resolve()
            training = jobs.Training(entry.parcel, games, recipe, run.name, code, path)
            runs.append(replace(run, job=training))
        return runs

    def _folder_stem(self, entry: Entry, recipe: Recipe, code: str) -> str:
        """The name, a digest of the settings, and one of the code."""
        settings = recipe.settings() | {"seed": None}
        if entry.is_own_learner:  # its policy is gone with its process, and can play no more games
            settings["episodes"] = self.episodes
        if recipe.start_from is not None:  # its folder may have been trained anew
            weights = RunFolder(folder_of(recipe.start_from)).read_weights()
            settings["start_from"] = sha256(safetensors.numpy.save(weights)).hexdigest()
        versions = [importlib.metadata.version(name).partition("+")[0] for name in LIBRARIES]
        made_by = sources.digest([code, entry.parcel.digest, versions])
        stem = f"{file_name(entry.label)}-{sources.digest(settings)[:8]}"
        if any(self.out.glob(f"{stem}-*")) and not any(self.out.glob(f"{stem}-{made_by[:8]}-*")):
            say(f"{entry.label}: the stored runs were made by other code; training again")
        return f"{stem}-{made_by[:8]}"

    def _sound_folder(self, name: str, entry: Entry) -> RunFolder:
        """A damaged folder is left as it is, and its run goes into the next."""
        for attempt in itertools.count(1):
            folder = RunFolder(self.out / (name if attempt == 1 else f"{name}-{attempt}"))
            try:
                self._require_sound(folder, entry)
                break
            except InputError as error:
                say(f"{entry.label}: a stored run is left aside. {error}")
        return folder

    def _require_sound(self, folder: RunFolder, entry: Entry) -> None:
        if folder.is_blank():
            return
        folder.read_recipe()
        if not folder.is_finished():
            folder.read_checkpoint()
            return
        folder.read_metrics()
        if not entry.is_own_learner:
            folder.read_weights()
        elif not jobs.stored(folder, self.episodes):
            raise InputError(f"{folder.path / jobs.GAMES} is missing or damaged")

    def _place_in_line(self, run: Run) -> tuple[bool, str, int]:
        """Long runs first, and seed by seed, so that rivals share the machine's good and bad
        minutes. One user's runs stay together, since no one else's may follow them in a worker."""
        recipe = run.entry.recipe
        quick = recipe is None or not (recipe.kind.uses_torch or recipe.budget.minutes)
        return quick, _owner(run.entry) or "", run.seed or 0


def _owner(entry: Entry) -> str | None:
    has_users_code = entry.is_own_learner or (
        not entry.recipe and entry.is_named and entry.parcel.digest
    )
    return entry.label if has_users_code else None


def _collect(run: Run, future: Future[jobs.Outcome]) -> str:
    entry, folder = run.entry, run.folder
    try:
        outcome = future.result()
        if folder:
            jobs.store(folder, outcome)
        trained = (folder.path, folder.read_metrics()) if folder else (None, [])
    except Exception as error:  # one failed run must not lose the others
        known = any(failure.endswith(f" failed: {error}") for failure in entry.failures)
        entry.failures.append(f"{run.name} failed: {error}")
        return f"{run.name} failed in the same way" if known else entry.failures[-1]
    entry.trials.append(Trial(run.seed, replace(outcome, files={}), *trained))
    name = entry.env.score_name
    return f"{run.name}: {name} {figure(outcome.score, SCORE_FORMATS[name])}"

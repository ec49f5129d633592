"""One unit of a comparison: train a recipe if there is one, then play the evaluation games."""

import contextlib
import json
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from snake_zoo.evaluation import Results, play
from snake_zoo.kinds import using_threads
from snake_zoo.runs.loading import as_agent, load
from snake_zoo.runs.recipe import Recipe
from snake_zoo.runs.run_folder import METADATA, METRICS, RECIPE, WEIGHTS, RunFolder
from snake_zoo.runs.training import train
from snake_zoo.tasks import Task
from snake_zoo.viewing.progress import showing_progress

GAMES = "games.json"


@dataclass(frozen=True)
class Job:
    label: str
    agent: Recipe | str  # a recipe to train, or an agent's name as typed
    env: Task
    episodes: int
    folder: Path | None  # None where the worker may not share this disk


@dataclass(frozen=True)
class Outcome:
    games: Results
    exact: dict[str, float]
    files: dict[str, bytes]  # the run folder, when it had to travel

    def to_json(self) -> bytes:
        columns = {name: column.tolist() for name, column in vars(self.games).items()}
        return json.dumps(columns | {"exact": self.exact}).encode()

    @classmethod
    def from_json(cls, data: bytes) -> "Outcome":
        table = json.loads(data)
        exact = table.pop("exact")
        return cls(Results(**{name: np.array(column) for name, column in table.items()}), exact, {})


def run_job(job: Job) -> Outcome:
    if isinstance(job.agent, str):
        agent = as_agent(job.agent)
        return Outcome(play(agent, job.env, job.episodes, 0), job.env.exact(agent), {})
    started = time.monotonic()
    with contextlib.ExitStack() as stack:
        path = job.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        with showing_progress(f"{job.label}, seed {job.agent.seed}", bar=False) as listener:
            train(job.agent, out=path, resume=True, listener=listener, started=started, quiet=True)
        agent = load(path)
        with using_threads(job.agent):
            games = play(agent, job.env, job.episodes, 0)
        # The metadata goes last: it is what marks a folder as finished.
        names = () if job.folder else (WEIGHTS, METRICS, RECIPE, METADATA)
        files = {name: (path / name).read_bytes() for name in names}
        return Outcome(games, job.env.exact(agent), files)


def store(folder: RunFolder, outcome: Outcome) -> None:
    with folder.locked():
        for name, data in (outcome.files | {GAMES: outcome.to_json()}).items():
            folder.write(name, data)
    folder.tidy()


def stored(folder: RunFolder, episodes: int) -> Outcome | None:
    if not (folder.is_finished() and (folder.path / GAMES).exists()):
        return None
    try:
        outcome = Outcome.from_json((folder.path / GAMES).read_bytes())
    except (ValueError, KeyError, TypeError):
        return None  # the games can be played again
    return outcome if len(outcome.games.scores) == episodes else None

"""One unit of a comparison: train a recipe if there is one, then play the evaluation games."""

import contextlib
import functools
import json
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from snake_env.errors import InputError
from snake_zoo.comparing import sources
from snake_zoo.comparing.parcels import Parcel
from snake_zoo.comparing.supervision import supervised
from snake_zoo.evaluation import Results, play
from snake_zoo.kinds import make_learner, using_threads
from snake_zoo.runs.loading import ZooAgent, as_agent, import_object
from snake_zoo.runs.recipe import Recipe
from snake_zoo.runs.run_folder import METADATA, METRICS, MODEL, RECIPE, WEIGHTS, RunFolder
from snake_zoo.runs.training import train
from snake_zoo.tasks import Task
from snake_zoo.viewing.progress import showing_progress
from snake_zoo.viewing.replays import actions_of

GAMES = "games.json"
_loaded_code = functools.cache(sources.zoo_digest)  # a worker goes on with what it has imported


@dataclass(frozen=True)
class Games:
    """What each agent of a comparison plays."""

    env: Task
    test_env: Task | None
    episodes: int
    keep_first: bool  # for a replay


@dataclass(frozen=True)
class Outcome:
    games: Results
    exact: dict[str, float]
    first_game: list[int] = field(default_factory=list)  # its actions
    masked: bool = False  # whether the agent was shown the env's action masks
    test: "Outcome | None" = None  # on the evaluation boards, where those are others
    files: dict[str, bytes] = field(default_factory=dict)  # the run folder, when it had to travel

    @property
    def score(self) -> float:
        return self.exact.get("exact", float(self.games.scores.mean()))

    def to_json(self) -> dict[str, Any]:
        columns = {name: column.tolist() for name, column in vars(self.games).items()}
        test = self.test and self.test.to_json()
        about = {"exact": self.exact, "first_game": self.first_game, "masked": self.masked}
        return columns | about | {"test": test}

    @classmethod
    def from_json(cls, table: dict[str, Any]) -> "Outcome":
        games = Results(*(np.array(table[name]) for name in ("scores", "lengths", "outcomes")))
        test = table["test"] and cls.from_json(table["test"])
        return cls(games, table["exact"], table["first_game"], table["masked"], test)


@dataclass(frozen=True)
class Playing:
    """Score the agent that the parcel names."""

    parcel: Parcel
    games: Games
    trust: bool

    def run(self) -> Outcome:
        with self.parcel.opened() as name:
            agent = as_agent(name, self.games.env.model_dump(), self.trust)
            return play_games(agent, self.games)


@dataclass(frozen=True)
class Training:
    """Train a recipe, with the user's learner if the parcel holds or names one, and score it."""

    parcel: Parcel
    games: Games
    recipe: Recipe
    label: str
    code: str  # the digest of the zoo's code that is meant to run
    folder: Path | None = None  # None to send the files back

    def rehearse(self) -> None:
        """Refuse a learner that does not fit its env, before any run starts."""
        with self.parcel.opened():
            agent = make_learner(self.recipe).agent()
            for env in filter(None, (self.games.env, self.games.test_env)):
                play(agent, env.updated(max_episode_steps=2), 1, 0)

    def run(self) -> Outcome:
        if _loaded_code(self.recipe.kind.code) != self.code:
            raise InputError(
                "its worker has other snake-zoo code than this comparison began with; on a "
                "cluster, install the same on every machine"
            )
        with contextlib.ExitStack() as stack:
            learner = stack.enter_context(self.parcel.opened())
            if learner is not None:
                function = import_object(learner) if isinstance(learner, str) else learner
                learner = supervised(function, self.recipe)
            path = self.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
            with showing_progress(self.label, among_others=True) as listener:
                run = train(
                    self.recipe,
                    out=path,
                    resume=True,
                    learner=learner,
                    listener=listener,
                    quiet=True,
                )
            with using_threads(self.recipe):
                outcome = play_games(run.agent, self.games)
            # The metadata goes last: it is what marks a folder as finished.
            names = () if self.folder else (WEIGHTS, MODEL, METRICS, RECIPE, METADATA)
            files = {name: (path / name).read_bytes() for name in names if (path / name).exists()}
            return replace(outcome, files=files)


def play_games(agent: ZooAgent, games: Games) -> Outcome:
    def on(env: Task) -> Outcome:
        return Outcome(play(agent, env, games.episodes, 0), env.exact(agent))

    with games.env.make() as env:
        masked = agent.wants_masks and env.has_wrapper_attr("action_masks")
    return replace(
        on(games.env),
        test=on(games.test_env) if games.test_env else None,
        masked=masked,
        first_game=actions_of(agent, games.env, 0) if games.keep_first else [],
    )


def store(folder: RunFolder, outcome: Outcome) -> None:
    with folder.locked():
        for name, data in (outcome.files | {GAMES: json.dumps(outcome.to_json()).encode()}).items():
            folder.write(name, data)
    folder.tidy()


def stored(folder: RunFolder, episodes: int) -> Outcome | None:
    if not (folder.is_finished() and (folder.path / GAMES).exists()):
        return None
    try:
        outcome = Outcome.from_json(json.loads((folder.path / GAMES).read_bytes()))
    except (ValueError, KeyError, TypeError):
        return None  # the games can be played again
    return outcome if len(outcome.games.scores) == episodes else None

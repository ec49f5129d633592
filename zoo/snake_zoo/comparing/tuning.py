"""`tune`: searching a recipe's settings with Optuna."""

import contextlib
import importlib.metadata
import sqlite3
import tempfile
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import TrialState

from snake_agents.learning import Diverged
from snake_env.checks import whole_number
from snake_env.errors import InputError
from snake_zoo.catalog import RECIPES, Source
from snake_zoo.comparing.sources import zoo_digest
from snake_zoo.evaluation import MAX_EPISODES, TUNING_SEED, play
from snake_zoo.kinds import Range, Space
from snake_zoo.runs.recipe import (
    Overrides,
    Recipe,
    budget_overrides,
    build_recipe,
    env_overrides,
    read_recipe,
)
from snake_zoo.runs.run_folder import Row, RunFolder
from snake_zoo.runs.training import file_name, train
from snake_zoo.viewing.documents import Block, Destination, Document, Note, Table
from snake_zoo.viewing.formats import MISSING, csv_text, filled
from snake_zoo.viewing.progress import say

# Trial n trains on this seed plus n, far from those that `compare` reports on.
FIRST_TRAINING_SEED = 1_000_000
EPISODES_LINE = "\n# episodes = "
_FINISHED = (TrialState.COMPLETE, TrialState.PRUNED)


@dataclass(repr=False)
class Study(Document):
    title = "snake-zoo study"
    score_name: str
    score: float
    settings: dict[str, Any]
    recipe: Path
    """The best settings, as a file to train or compare."""
    trials: list[dict[str, Any]]

    def blocks(self, page: bool) -> Iterator[Block]:
        best = [{"setting": key, "value": str(value)} for key, value in self.settings.items()]
        yield Table(f"Best {self.score_name} of {len(self.trials)} trials: {self.score:.4g}", best)
        yield Note(f"Wrote {self.recipe}. The best of many tries flatters: check it with compare.")
        if page:
            rows = filled([{k: _cell(v) for k, v in trial.items()} for trial in self.trials])
            yield Table("Trials", rows, folded=True)

    def to_json(self) -> dict[str, Any]:
        best = {"score": self.score, "settings": self.settings, "recipe": str(self.recipe)}
        return best | {"trials": self.trials}

    def _formats(self) -> dict[str, Callable[[], str | bytes]]:
        formats = super()._formats() | {".csv": lambda: csv_text(self.trials)}
        return formats | {".toml": self.recipe.read_bytes}


def tune(
    recipe: Source | Recipe,
    *,
    trials: int = 20,
    steps: int | None = None,
    minutes: float | None = None,
    overrides: Overrides | None = None,
    env: Mapping[str, Any] | None = None,
    episodes: int = 300,
    out: Destination | None = None,
) -> Study:
    """Bring the study in `out` up to `trials` finished trials, and write the best as best.toml."""
    whole_number("`trials`", trials, 1, 1_000_000)
    whole_number("`episodes`", episodes, 1, MAX_EPISODES)
    if callable(recipe):
        raise InputError("tune takes a recipe; compare variants of your own learner side by side")
    changes = env_overrides(env) | dict(overrides or {}) | budget_overrides(steps, minutes)
    chosen = read_recipe(recipe, changes)
    _search_space(chosen)
    folder = Path(out or f"runs/tune-{file_name(chosen.name)}").expanduser()
    with RunFolder(folder).locked(), _storage(folder) as storage:
        study = _open_study(storage, "study")
        if isinstance(recipe, str) and recipe in RECIPES:
            chosen = _as_first_released(study, chosen, changes)
        _ask_once(study, chosen, episodes, folder)
        code = zoo_digest(chosen.kind.code)
        if study.user_attrs.get("code", code) != code:
            say(f"The first trials in {folder} were made by other code, and are left aside.")
            study = _open_study(storage, f"study-{code[:8]}")
        study.set_user_attr("code", code)
        space = _search_space(chosen)
        _write_best(study, chosen, folder)  # a process may have died just before writing it
        while len(study.get_trials(False, _FINISHED)) < trials:
            _run_trial(study, chosen, space, episodes)
            _write_best(study, chosen, folder)
        if not _has_best(study):
            raise InputError("every trial diverged or was refused; narrow the [search] ranges")
        best, tried = study.best_trial.user_attrs["settings"], study.get_trials(False, _FINISHED)
        rows = [_trial_row(trial) for trial in tried]
        return Study(chosen.env.score_name, study.best_value, best, folder / "best.toml", rows)


def _search_space(recipe: Recipe) -> Space:
    space = recipe.search or recipe.kind.search(recipe.agent)
    if not space:
        raise InputError(f"{recipe.name} has nothing to tune; give it a [search] table")
    for key, values in space.items():
        for value in (values.low, values.high) if isinstance(values, Range) else values:
            recipe.changed({key: value})
    return space


@contextlib.contextmanager
def _storage(folder: Path) -> Iterator[optuna.storages.RDBStorage]:
    """The path stays out of the URL, where a ? or a % would mean something else."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with contextlib.closing(sqlite3.connect(folder / "study.db")) as database:
        storage = optuna.storages.RDBStorage("sqlite://", {"creator": lambda: database})
        try:
            yield storage
        finally:
            storage.remove_session()


def _open_study(storage: optuna.storages.RDBStorage, name: str) -> optuna.Study:
    study = optuna.create_study(
        storage=storage,
        study_name=name,
        direction="maximize",
        pruner=optuna.pruners.MedianPruner(n_startup_trials=4, n_warmup_steps=30),
        load_if_exists=True,
    )
    for trial in study.get_trials(False, [TrialState.RUNNING]):  # its process died
        study.tell(trial.number, state=TrialState.FAIL)
    return study


def _stored_recipe(study: optuna.Study) -> Recipe:
    return build_recipe(tomllib.loads(study.user_attrs["question"]), {}, None, "study.db")


def _as_first_released(study: optuna.Study, recipe: Recipe, changes: Overrides) -> Recipe:
    """A study of version 0.1 goes on with what its built-in recipe said then."""
    is_old = "question" in study.user_attrs and "release" not in study.user_attrs
    if is_old and (stored := _stored_recipe(study)).name == recipe.name:
        return stored.changed(changes)
    return recipe


def _ask_once(study: optuna.Study, recipe: Recipe, episodes: int, folder: Path) -> None:
    """Trials on other terms cannot be ranked with those that the study has."""
    if "question" not in study.user_attrs:
        study.set_user_attr("release", importlib.metadata.version("snake-zoo"))
        study.set_user_attr("question", f"{recipe.to_toml()}{EPISODES_LINE}{episodes}")
    stored = _stored_recipe(study)
    same_games = study.user_attrs["question"].endswith(f"{EPISODES_LINE}{episodes}")
    if not same_games or (stored.settings(), stored.search) != (recipe.settings(), recipe.search):
        raise InputError(f"{folder} holds a study of other settings; choose another `out`")


def _run_trial(study: optuna.Study, recipe: Recipe, space: Space, episodes: int) -> None:
    study.sampler = optuna.samplers.TPESampler(seed=len(study.get_trials(False)))
    trial = study.ask()
    settings = {key: _suggest(trial, recipe, key, values) for key, values in space.items()}
    trial.set_user_attr("settings", settings)
    reported = set()

    def prune_if_behind(progress: float, row: Row) -> None:
        passed = [share for share in recipe.evaluation.points if share <= progress + 1e-9]
        percent = round(100 * max(passed, default=0))
        if "eval_score" in row and percent not in reported and progress < 1:
            reported.add(percent)
            trial.report(row["eval_score"], percent)
            if trial.should_prune():
                raise optuna.TrialPruned(f"pruned at {percent}%")

    try:
        # On the learning clock, the first trial does not pay for the imports.
        terms = {"seed": FIRST_TRAINING_SEED + trial.number, "clock": "learning"}
        with tempfile.TemporaryDirectory() as folder:
            candidate = recipe.changed(settings | terms)
            agent = train(candidate, out=folder, listener=prune_if_behind, quiet=True).agent
        score = agent.env.exact_score(agent)
        if score is None:
            score = float(play(agent, agent.env, episodes, TUNING_SEED).scores.mean())
        study.tell(trial, score)
        verdict = f"{recipe.env.score_name} {score:.4g}"
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Stopped. The same command goes on with the study.") from None
    except (optuna.TrialPruned, Diverged, InputError) as reason:  # anything else is a bug
        study.tell(trial, state=TrialState.PRUNED)
        verdict = "diverged" if isinstance(reason, Diverged) else str(reason)
    say(f"trial {trial.number}: {verdict} with {settings}")


def _suggest(trial: optuna.Trial, recipe: Recipe, key: str, values: Range | list[Any]) -> Any:
    if not isinstance(values, Range):  # by index, since a choice may be a list or a table
        return values[trial.suggest_categorical(key, range(len(values)))]
    settings = recipe.changed({key: values.low}).settings()
    # The setting's type decides: a range of 0 to 1 for a fraction means all that lies between.
    if type(settings.get(key, settings.get(f"agent.{key}"))) is int and not key.startswith(
        "env.reward"
    ):
        return trial.suggest_int(key, int(values.low), int(values.high), log=values.log)
    return float(f"{trial.suggest_float(key, values.low, values.high, log=values.log):.4g}")


def _has_best(study: optuna.Study) -> bool:
    return bool(study.get_trials(False, [TrialState.COMPLETE]))


def _write_best(study: optuna.Study, recipe: Recipe, out: Path) -> None:
    if _has_best(study):
        settings = study.best_trial.user_attrs["settings"] | {"name": f"{recipe.name}-tuned"}
        RunFolder(out).write("best.toml", recipe.changed(settings).to_toml().encode())


def _trial_row(trial: optuna.trial.FrozenTrial) -> dict[str, Any]:
    score = trial.value if trial.state == TrialState.COMPLETE else None
    about = {"trial": trial.number, "state": trial.state.name.lower(), "score": score}
    return {**about, **trial.user_attrs["settings"]}


def _cell(value: Any) -> str:
    return MISSING if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)

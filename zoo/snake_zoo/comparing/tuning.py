"""Searching a recipe's settings with Optuna."""

import math
import sys
import tempfile
from pathlib import Path
from typing import Any

import optuna

from snake_agents.learning import Diverged
from snake_env.errors import InputError
from snake_zoo.evaluation import TUNING_SEED, play
from snake_zoo.runs.loading import load
from snake_zoo.runs.recipe import Range, Recipe
from snake_zoo.runs.run_folder import Row, RunFolder
from snake_zoo.runs.training import train

# Trial n trains on this seed plus n, far from those that `compare` reports on.
FIRST_TRAINING_SEED = 1_000_000
DEFAULT_SEARCH: dict[str, dict[str, Range | list[Any]]] = {
    "tabular": {
        "agent.alpha.start": Range(low=0.01, high=1.0, log=True),
        "agent.alpha.end": Range(low=1e-4, high=0.1, log=True),
        "agent.epsilon.end": Range(low=1e-3, high=0.3, log=True),
        "agent.gamma": [0.9, 0.95, 0.99, 0.995, 0.999],
    },
    "champion": {
        "agent.learning_rate.start": Range(low=3e-4, high=1e-2, log=True),
        "agent.careful_from": Range(low=0.2, high=0.6),
    },
}
DEFAULT_SEARCH["dqn"] = DEFAULT_SEARCH["sb3-dqn"] = {
    "agent.learning_rate.start": Range(low=1e-4, high=1e-2, log=True),
    "agent.gamma.end": [0.95, 0.98, 0.99, 0.995, 0.998],
    "agent.n_steps": Range(low=1, high=32, log=True),
    "agent.target_period": Range(low=5, high=500, log=True),
}
_FINISHED = (optuna.trial.TrialState.COMPLETE, optuna.trial.TrialState.PRUNED)


def tune(recipe: Recipe, trials: int, episodes: int, out: Path) -> dict[str, Any]:
    """Bring the study in `out` up to `trials` finished trials, and write the best as best.toml."""
    space = recipe.search or DEFAULT_SEARCH[recipe.agent.kind]
    for key, values in space.items():
        for value in (values.low, values.high) if isinstance(values, Range) else values:
            recipe.changed({key: value})
    out.mkdir(parents=True, exist_ok=True)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with RunFolder(out).locked():
        study = _open_study(recipe, episodes, out)
        _write_best(study, recipe, out)  # a process may have died just before writing it
        while len(study.get_trials(False, _FINISHED)) < trials:
            _run_trial(study, recipe, space, episodes)
            _write_best(study, recipe, out)
    if not _has_best(study):
        raise InputError("every trial diverged or was refused; narrow the [search] ranges")
    return {
        "score": study.best_value,
        "settings": study.best_trial.user_attrs["settings"],
        "recipe": str(out / "best.toml"),
    }


def _open_study(recipe: Recipe, episodes: int, out: Path) -> optuna.Study:
    study = optuna.create_study(
        storage=f"sqlite:///{(out / 'study.db').resolve()}",
        study_name="study",
        direction="maximize",
        pruner=optuna.pruners.MedianPruner(n_startup_trials=4, n_warmup_steps=30),
        load_if_exists=True,
    )
    question = f"{recipe.to_toml()}\n# episodes = {episodes}"
    if study.user_attrs.get("question", question) != question:
        raise InputError(f"{out} holds a study of other settings; choose another --out")
    study.set_user_attr("question", question)
    for trial in study.get_trials(False, [optuna.trial.TrialState.RUNNING]):  # its process died
        study.tell(trial.number, state=optuna.trial.TrialState.FAIL)
    return study


def _run_trial(
    study: optuna.Study, recipe: Recipe, space: dict[str, Range | list[Any]], episodes: int
) -> None:
    study.sampler = optuna.samplers.TPESampler(seed=len(study.get_trials(False)))
    trial = study.ask()
    settings = {key: _suggest(trial, recipe, key, values) for key, values in space.items()}
    trial.set_user_attr("settings", settings)
    reported = set()

    def prune_if_behind(progress: float, row: Row) -> None:
        count = recipe.evaluation.count
        percent = 100 * math.floor(progress * count + 1e-9) // count
        if "eval_score" in row and percent not in reported and progress < 1:
            reported.add(percent)
            trial.report(row["eval_score"], percent)
            if trial.should_prune():
                raise optuna.TrialPruned(f"pruned at {percent}%")

    try:
        with tempfile.TemporaryDirectory() as folder:
            candidate = recipe.changed(settings | {"seed": FIRST_TRAINING_SEED + trial.number})
            agent = load(train(candidate, out=folder, listener=prune_if_behind, quiet=True))
        score = agent.env.exact(agent).get("exact")
        if score is None:
            score = float(play(agent, agent.env, episodes, TUNING_SEED).scores.mean())
        study.tell(trial, score)
        verdict = f"{recipe.env.score_name} {score:.4g}"
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Stopped. The same command goes on with the study.") from None
    except (optuna.TrialPruned, Diverged, ValueError) as reason:
        study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        verdict = "diverged" if isinstance(reason, Diverged) else str(reason)
    print(f"trial {trial.number}: {verdict} with {settings}", file=sys.stderr, flush=True)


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
    return bool(study.get_trials(False, [optuna.trial.TrialState.COMPLETE]))


def _write_best(study: optuna.Study, recipe: Recipe, out: Path) -> None:
    if _has_best(study):
        settings = study.best_trial.user_attrs["settings"] | {"name": f"{recipe.name}-tuned"}
        RunFolder(out).write("best.toml", recipe.changed(settings).to_toml().encode())

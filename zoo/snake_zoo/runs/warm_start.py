"""Going on from a trained agent's weights, on the same board or another."""

from typing import Any

from snake_agents.learning import Learner
from snake_env.errors import InputError
from snake_zoo.catalog import PRETRAINED
from snake_zoo.runs.loading import folder_of, trained_folder
from snake_zoo.runs.recipe import Overrides, Recipe, beneath
from snake_zoo.runs.run_folder import RunFolder

SHAPING = ("network", "dueling")  # the settings that say what the weights mean


def source_name(source: Any) -> str:
    """What a recipe records: a built-in name, or a folder's whole path."""
    if (folder := trained_folder(source)) is None:
        raise InputError(
            "`start_from` takes a pretrained agent's name or a run folder. To go on with a "
            "Stable-Baselines3 zip, load it in a learner of your own"
        )
    path = folder.path.resolve()
    return next((name for name, own in PRETRAINED.items() if own.resolve() == path), str(path))


def warm_overrides(recipe: Recipe, source: Any, overrides: Overrides) -> dict[str, Any]:
    """The `overrides`, over what the weights need and settings that will not undo them."""
    name = source_name(source)
    trained = RunFolder(folder_of(name)).read_recipe()
    defaults = recipe.kind.warm(recipe.agent) if recipe.start_from is None else {}
    own, theirs = recipe.agent.model_dump(), trained.agent.model_dump()
    defaults |= {key: theirs[key] for key in SHAPING if key in own and key in theirs}
    if type(trained.env) is type(recipe.env):
        view = recipe.env.view
        defaults |= {f"env.{k}": v for k, v in trained.env.view.items() if v != view[k]}
    # A schedule whose start is given keeps the recipe's shape.
    started = {_setting(key) for key in overrides if key.endswith(".start")}
    defaults = {key: value for key, value in defaults.items() if _setting(key) not in started}
    return beneath(overrides, defaults) | {"start_from": name}


def give_weights(learner: Learner, recipe: Recipe) -> list[str]:
    """Start the learner from every layer that fits it. Returns what the user should be told."""
    folder = RunFolder(folder_of(source_name(recipe.start_from)))
    source = folder.read_recipe()
    source.env.require_same_view(recipe.env, source.name)
    saved, own = folder.read_weights(), learner.weights()
    misfits = {
        _layer(name)
        for name, array in own.items()
        if name not in saved or saved[name].shape != array.shape
    }
    taken = {name: saved[name] for name in own if _layer(name) not in misfits}
    if not taken:
        name = next(iter(own))
        found = f"shape {saved[name].shape}" if name in saved else "no such array"
        raise InputError(
            f"none of {source.name}'s weights fit {recipe.name}: {name} needs shape "
            f"{own[name].shape}, and it has {found}. Train without `start_from`"
        )
    learner.start_from(own | taken)
    if not misfits:
        return []
    return [
        f"{source.name} has nothing that fits {', '.join(sorted(misfits))}, so that is learned "
        "afresh. If it goes slowly, set the learning rate and the exploration higher."
    ]


def _setting(key: str) -> str:
    return key.removeprefix("agent.").partition(".")[0]


def _layer(name: str) -> str:
    return name.rpartition(".")[0] or name

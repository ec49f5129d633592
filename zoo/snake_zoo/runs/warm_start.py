"""Going on from a trained agent's weights, on the same board or another."""

from pathlib import Path
from typing import Any

from snake_agents.learning import Learner
from snake_env.errors import InputError
from snake_zoo.catalog import PRETRAINED, SCRIPTED, is_path
from snake_zoo.runs.loading import ZooAgent, load
from snake_zoo.runs.recipe import Overrides, Recipe
from snake_zoo.runs.run_folder import RunFolder


def source_name(source: Any) -> str:
    """What a recipe records: a built-in name, or a folder's whole path."""
    if isinstance(source, ZooAgent) and source.folder is not None:
        source = source.folder
    if not isinstance(source, str | Path) or source in SCRIPTED or str(source).endswith(".zip"):
        raise InputError("`start_from` takes a pretrained agent's name or a run folder")
    path = Path(source).expanduser().resolve()
    built_in = (name for name, folder in PRETRAINED.items() if folder.resolve() == path)
    return next(built_in, str(path)) if is_path(source) else str(source)


def warm_overrides(recipe: Recipe, source: Any, overrides: Overrides) -> dict[str, Any]:
    """Settings that will not undo what the weights hold, wherever the user has given none."""
    gentle = recipe.kind.warm(recipe.agent) if recipe.start_from is None else {}

    def is_given(key: str) -> bool:
        setting = key.partition(".")[0]
        return any(each.removeprefix("agent.").partition(".")[0] == setting for each in overrides)

    defaults = {key: value for key, value in gentle.items() if not is_given(key)}
    return defaults | {"start_from": source_name(source)}


def give_weights(learner: Learner, recipe: Recipe) -> list[str]:
    """Start the learner from every layer that fits it. Returns what the user should be told."""
    agent = load(source_name(recipe.start_from))
    assert agent.folder is not None
    agent.env.require_same_view(recipe.env, agent.name)
    saved, own = RunFolder(agent.folder).read_weights(), learner.weights()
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
            f"none of {agent.name}'s weights fit {recipe.name}: {name} needs shape "
            f"{own[name].shape}, and it has {found}. Train without `start_from`"
        )
    learner.start_from(own | taken)
    if not misfits:
        return []
    return [
        f"{agent.name} has nothing that fits {', '.join(sorted(misfits))}, so that is learned "
        "afresh. If it goes slowly, set the learning rate and the exploration higher."
    ]


def _layer(name: str) -> str:
    return name.rpartition(".")[0] or name

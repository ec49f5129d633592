"""Saving a baseline as the zip that Stable-Baselines3 loads."""

import os
from pathlib import Path

from snake_env.errors import InputError
from snake_zoo.catalog import Source
from snake_zoo.runs.loading import ZooAgent, as_agent, trained_folder


def export(agent: Source | ZooAgent, file: str | os.PathLike[str]) -> Path:
    """Write a Stable-Baselines3 agent to a new zip, for that library's `load`."""
    folder, path = trained_folder(agent), Path(file).expanduser()
    if not folder or (recipe := folder.read_recipe()).kind.export is None:
        name = getattr(agent, "name", agent)
        raise InputError(f"{name} is not a Stable-Baselines3 agent of the zoo; only those export")
    if path.suffix.lower() != ".zip":
        raise InputError(f"the file's name must end in .zip, not {path.name}")
    env = as_agent(agent).env  # which also checks the weights
    model = recipe.kind.export(recipe, folder.read_weights())
    model.zoo_env = env.model_dump(mode="json")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as archive:
        # Loading would take a saved n-step buffer class for a custom one, and warn.
        model.save(archive, exclude=["replay_buffer_class"])
    return path

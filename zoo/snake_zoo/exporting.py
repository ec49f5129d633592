"""Saving a baseline as the zip that Stable-Baselines3 loads."""

import os
from pathlib import Path

from snake_env.errors import InputError
from snake_zoo.catalog import Source
from snake_zoo.runs.loading import ZooAgent, as_agent
from snake_zoo.runs.run_folder import RunFolder


def export(agent: Source | ZooAgent, file: str | os.PathLike[str]) -> Path:
    """Write a Stable-Baselines3 agent to a new zip, for that library's `load`."""
    player, path = as_agent(agent), Path(file).expanduser()
    folder = player.folder and RunFolder(player.folder)
    if not folder or (recipe := folder.read_recipe()).kind.export is None:
        raise InputError(
            f"{player.name} is not a Stable-Baselines3 agent; only those export as a zip"
        )
    if path.suffix.lower() != ".zip":
        raise InputError(f"the file's name must end in .zip, not {path.name}")
    model = recipe.kind.export(recipe, folder.read_weights())
    model.env_keywords = player.env.model_dump(mode="json")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as archive:
        # Loading would take a saved n-step buffer class for a custom one, and warn.
        model.save(archive, exclude=["replay_buffer_class"])
    return path

"""The built-in names, and how a name is told from a path."""

import difflib
import os
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Source = str | os.PathLike[str]

RECIPES = {path.stem: path for path in sorted(Path(__file__).with_name("recipes").glob("*.toml"))}
PRETRAINED = {
    path.parent.name: path.parent
    for path in sorted(Path(__file__).with_name("pretrained").glob("*/run.json"))
}
SCRIPTED = {
    "random": "Any move, by chance",
    "greedy": "The shortest safe path to the fruit",
    "hamiltonian": "One fixed cycle through every cell",
    "solver": "Plays any board; cannot lose on open floors or 2x2 blocks",
}


def is_path(source: Source) -> bool:
    return not isinstance(source, str) or "/" in source or os.sep in source or source in (".", "..")


class Contents(list[dict[str, Any]]):
    """One entry for each built-in name. It prints as a table."""

    def to_json(self) -> list[dict[str, Any]]:
        return list(self)

    def __repr__(self) -> str:
        width = max(len(entry["name"]) for entry in self) + 2
        return "\n".join(f"{e['name']:{width}}{_sort(e):12}{e['description']}" for e in self)


def contents(recipe: str | None = None) -> Contents | str:
    """The built-in recipes and agents, or one recipe as the text of a file to start from."""
    if recipe is not None:
        if recipe not in RECIPES:
            from snake_env.errors import InputError  # which would import Gymnasium for any listing

            raise InputError(f"there is no recipe {recipe!r}; {nearest(recipe, RECIPES)}")
        return RECIPES[recipe].read_text("utf-8")
    described = {
        name: tomllib.loads(path.read_text("utf-8"))["description"]
        for name, path in RECIPES.items()
    }
    return Contents(
        {
            "name": name,
            "description": text,
            "recipe": name in RECIPES,
            "pretrained": name in PRETRAINED,
        }
        for name, text in (described | SCRIPTED).items()
    )


def _sort(entry: dict[str, Any]) -> str:
    return "pretrained" if entry["pretrained"] else "recipe" if entry["recipe"] else "scripted"


def nearest(word: str, known: Iterable[str]) -> str:
    """The end of an error message about an unknown `word`."""
    names = list(dict.fromkeys(known))
    close = difflib.get_close_matches(word, names, n=1, cutoff=0.5)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(names)}"

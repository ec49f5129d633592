"""The built-in names, and how a name is told from a path."""

import difflib
import os
import tomllib
from collections.abc import Iterable
from pathlib import Path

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
    "solver": "Shortest paths within one-way lanes; cannot lose",
}


def is_path(source: Source) -> bool:
    return not isinstance(source, str) or "/" in source or os.sep in source or source in (".", "..")


def describe(recipe: str) -> str:
    return str(tomllib.loads(RECIPES[recipe].read_text("utf-8"))["description"])


def nearest(word: str, known: Iterable[str]) -> str:
    """The end of an error message about an unknown `word`."""
    names = list(dict.fromkeys(known))
    close = difflib.get_close_matches(word, names, n=1, cutoff=0.5)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(names)}"

"""Recipes: everything that a run depends on, read from TOML and checked before any work starts."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import BaseModel, Field, ValidationError, model_validator

from snake_agents.config import (
    ChampionConfig,
    DQNConfig,
    NetworkConfig,
    SB3Config,
    Schedule,
    Settings,
    TabularConfig,
)
from snake_env.textfiles import read_text
from snake_zoo.catalog import RECIPES, Source, is_path, nearest
from snake_zoo.tasks.env_spec import EnvSpec

Overrides = Mapping[str, Any]
AGENT_KINDS: dict[str, type[BaseModel]] = {
    "tabular": TabularConfig,
    "dqn": DQNConfig,
    "sb3-dqn": SB3Config,
    "champion": ChampionConfig,
}


class BudgetSettings(Settings):
    steps: Annotated[int, Field(ge=1, le=10**15)] | None = None
    episodes: Annotated[int, Field(ge=1, le=10**15)] | None = None
    minutes: Annotated[float, Field(gt=0)] | None = None
    """Wall time, start-up included."""

    @model_validator(mode="after")
    def _require_one(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give exactly one of steps, episodes and minutes")
        return self


class EvaluationSettings(Settings):
    count: Annotated[int, Field(ge=1, le=200)] = 10
    """Greedy evaluations, spread evenly over the budget."""
    episodes: Annotated[int, Field(ge=1, le=100_000)] = 100
    keep: Literal["best", "last"] = "best"
    """Which evaluation's weights the run ends with."""


class Range(Settings):
    low: int | float
    high: int | float
    log: bool = False


class Recipe(Settings):
    name: Annotated[str, Field(min_length=1, max_length=200)]
    description: str = ""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    threads: Annotated[int, Field(ge=1, le=256)] = 1
    env: EnvSpec
    agent: Annotated[
        TabularConfig | DQNConfig | SB3Config | ChampionConfig, Field(discriminator="kind")
    ]
    budget: BudgetSettings
    evaluation: EvaluationSettings = EvaluationSettings()
    search: dict[str, Range | Annotated[list[Any], Field(min_length=1)]] = Field(default={})
    """For `tune`: each setting's range, or its list of choices."""

    @property
    def method(self) -> str:
        kinds = {"tabular": "table", "champion": "network with search"}
        return kinds.get(self.agent.kind, "network alone")

    def to_toml(self) -> str:
        unused = set() if self.search else {"search"}
        return tomli_w.dumps(self.model_dump(mode="json", exclude_none=True, exclude=unused))

    def settings(self) -> dict[str, Any]:
        """Whatever affects the result, by dotted key."""
        return _flatten(self.model_dump(mode="json", exclude={"name", "description", "search"}))

    def changed(self, overrides: Overrides) -> "Recipe":
        return build_recipe(self.model_dump(exclude_none=True), overrides, Path(), self.name)


def read_recipe(source: Source | Recipe, overrides: Overrides | None = None) -> Recipe:
    """A built-in recipe or a TOML file, with settings changed by their dotted keys."""
    if isinstance(source, Recipe):
        return source.changed(overrides or {})
    if isinstance(source, str) and source in RECIPES:
        path = RECIPES[source]
    elif is_path(source) or Path(source).suffix.lower() == ".toml" or Path(source).is_file():
        path = Path(source).expanduser()
    else:
        raise ValueError(f"there is no recipe {source!r}; {nearest(str(source), RECIPES)}")
    table = {"name": path.stem} | read_toml(path)
    return build_recipe(table, overrides or {}, path.parent, str(source))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads("\n".join(read_text(path, "recipe").splitlines()))
    except tomllib.TOMLDecodeError as error:
        hint = (
            "; put Windows paths in 'single quotes'"
            if "scape" in str(error) or "hex" in str(error)
            else ""
        )
        raise ValueError(f"{path} is not valid TOML: {error}{hint}") from None


def build_recipe(
    table: dict[str, Any], overrides: Overrides, folder: Path | None, label: str
) -> Recipe:
    """`folder` is where the table's relative paths start."""
    for key, value in overrides.items():
        path = _full_key(key, table)
        if path[0] == "agent" and len(path) > 2:
            _spell_out_default(table, path[1])
        _set(table, path, value)
        if path in (["env", "level"], ["env", "desc"]):
            folder = Path()  # a path that was typed starts from where it was typed
    try:
        recipe = Recipe.model_validate(table)
    except ValidationError as error:
        problems = error.errors()
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        first = min(problems, key=lambda problem: problem["type"] != "extra_forbidden")
        raise ValueError(f"{label}: {_explain(first, table)}") from None
    return recipe.model_copy(update={"env": recipe.env.resolved(folder)})


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """KEY=VALUE texts. A value is TOML, or else a plain string."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not key or not equals:
            raise ValueError(f"--set takes KEY=VALUE, such as agent.gamma=0.9, not {assignment!r}")
        try:
            literal = text.lower() if text in ("True", "False") else text
            overrides[key] = tomllib.loads(f"value = {literal}")["value"]
        except tomllib.TOMLDecodeError:
            overrides[key] = _bare_value(text)
    return overrides


def _bare_value(text: str) -> float | str | None:
    """What people type that TOML does not take: none, .5, and words without quotes."""
    if re.fullmatch(r"-?(\.\d+|\d+\.)", text):
        return float(text)
    return None if text.lower() == "none" else text


def budget_overrides(steps: int | None, minutes: float | None) -> dict[str, Any]:
    if steps is not None and minutes is not None:
        raise ValueError("give steps or minutes, not both")
    given = {"budget.steps": steps, "budget.minutes": minutes}
    return {key: value for key, value in given.items() if value is not None}


def _full_key(key: str, table: dict[str, Any]) -> list[str]:
    path = key.split(".")
    if path[0] in Recipe.model_fields:
        return path
    sections: dict[str, type[BaseModel]] = {"agent": _agent_model(table), "budget": BudgetSettings}
    for section, model in sections.items():
        if path[0] in model.model_fields:
            return [section, *path]
    known = [*Recipe.model_fields, *(name for m in sections.values() for name in m.model_fields)]
    raise ValueError(
        f"there is no setting {key!r}; {nearest(path[0], known)} Env keywords start with env."
    )


def _spell_out_default(table: dict[str, Any], name: str) -> None:
    """So that changing one entry of a default schedule or network keeps its other entries."""
    field, agent = _agent_model(table).model_fields.get(name), table.get("agent")
    if field and isinstance(field.default, BaseModel) and isinstance(agent, dict):
        agent.setdefault(name, field.default.model_dump())


def _set(table: dict[str, Any], path: list[str], value: Any) -> None:
    """None removes the setting."""
    if path[0] == "budget":
        table["budget"] = {}
    for name in path[:-1]:
        inner = table.get(name, {})
        if isinstance(inner, int | float):  # a constant, about to become a schedule
            inner = {"start": inner, "end": inner}
        table[name] = dict(inner) if isinstance(inner, dict) else {}
        table = table[name]
    if path in (["env", "size"], ["env", "level"]):
        table.pop("size", None)
        table.pop("level", None)
    table[path[-1]] = value
    if value is None:
        del table[path[-1]]


def _agent_model(table: dict[str, Any]) -> type[BaseModel]:
    agent = table.get("agent")
    return AGENT_KINDS.get(str(agent.get("kind")) if isinstance(agent, dict) else "", DQNConfig)


def _explain(problem: Any, table: dict[str, Any]) -> str:
    path = [str(part) for part in problem["loc"] if part not in AGENT_KINDS]
    key = ".".join(path)
    if path[:1] == ["search"]:
        return 'each line of [search] is "a.quoted.key" = { low = ..., high = ... } or a list'
    if problem["type"] == "extra_forbidden":
        owners: dict[str, type[BaseModel]] = {
            "": Recipe,
            "agent": _agent_model(table),
            "network": NetworkConfig,
            "budget": BudgetSettings,
            "evaluation": EvaluationSettings,
        }
        owner = owners.get(["", *path][-2], Schedule)
        return f"there is no setting {key}; {nearest(path[-1], owner.model_fields)}"
    if problem["type"].startswith("union_tag"):
        return f"agent.kind must be one of {', '.join(AGENT_KINDS)}"
    if problem["type"] == "missing":
        return f"{key} is missing"
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    given = "" if isinstance(problem["input"], dict) else f" = {problem['input']!r}"
    return f"{key}{given}: {message}"


def _flatten(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= _flatten(value, f"{prefix}{key}.")
        elif value is not None:
            flat[prefix + key] = value
    return flat

"""Recipes: everything that a run depends on, read from TOML and checked before any work starts."""

import copy
import math
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import tomli_w
from pydantic import BaseModel, Field, ValidationError, model_validator

from snake_agents.config import DeepConfig, Schedule, Settings
from snake_env.checks import whole_number
from snake_env.errors import InputError
from snake_env.textfiles import read_text
from snake_zoo.catalog import RECIPES, Source, is_path, nearest
from snake_zoo.kinds import KINDS, Kind, Range
from snake_zoo.tasks import Task, board_keywords, task_for
from snake_zoo.tasks.keywords import undotted

Overrides = Mapping[str, Any]
Model = TypeVar("Model", bound=BaseModel)
FITTING = ("fit_to_env", "fit_below_steps")  # they change other settings, and are not kept
MOST_SHRINKING = 16


class BudgetSettings(Settings):
    steps: Annotated[int, Field(ge=1, le=10**15)] | None = None
    episodes: Annotated[int, Field(ge=1, le=10**15)] | None = None
    minutes: Annotated[float, Field(gt=0)] | None = None
    """On the recipe's `clock`."""

    @model_validator(mode="after")
    def _require_one(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give exactly one of steps, episodes and minutes")
        return self


class EvaluationSettings(Settings):
    count: Annotated[int, Field(ge=1, le=200)] = 20
    """Greedy evaluations during training."""
    episodes: Annotated[int, Field(ge=1, le=100_000)] = 100
    keep: Literal["best", "last"] = "best"
    """Which evaluation's weights the run ends with."""
    env: dict[str, Any] | None = None
    """Changes to the env, for other boards that are scored too but never learned or chosen on."""

    @property
    def points(self) -> list[float]:
        """The shares of the budget at which they fall: closest at first, where learning is fast."""
        return [(index / self.count) ** 2 for index in range(1, self.count + 1)]


class Recipe(Settings):
    name: Annotated[str, Field(min_length=1, max_length=200)]
    description: str = ""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    threads: Annotated[int, Field(ge=1, le=256)] = 1
    clock: Literal["wall", "learning"] = "wall"
    """What seconds count: everything, or all but start-up, evaluations and checkpoints."""
    start_from: str | None = None
    """A built-in agent or a run folder whose weights training begins with."""
    env: Task
    agent: Any
    """The settings of one of `KINDS`."""
    budget: BudgetSettings
    evaluation: EvaluationSettings = EvaluationSettings()
    search: dict[str, Range | Annotated[list[Any], Field(min_length=1)]] = Field(default={})
    """For `tune`: each setting's range, or its list of choices."""

    @property
    def kind(self) -> Kind:
        return KINDS[self.agent.kind]

    @property
    def method(self) -> str:
        helped = getattr(self.agent, "exploring_starts", False)
        return self.kind.method + (", exploring starts" if helped else "")

    @property
    def test_env(self) -> Task | None:
        return self.env.updated(**self.evaluation.env) if self.evaluation.env else None

    def warnings(self) -> list[str]:
        return self.env.warnings() + (self.test_env.seen_boards(self.env) if self.test_env else [])

    def to_toml(self) -> str:
        unused = self._unused() | (set() if self.search else {"search"})
        return tomli_w.dumps(self.model_dump(mode="json", exclude_none=True, exclude=unused))

    def settings(self, only_stated: bool = False) -> dict[str, Any]:
        """Whatever affects the result, by dotted key."""
        unused = self._unused() | {"name", "description", "search"}
        return _flatten(self.model_dump(mode="json", exclude=unused, exclude_unset=only_stated))

    def changed(self, overrides: Overrides) -> "Recipe":
        return build_recipe(self.model_dump(exclude_none=True), overrides, Path(), self.name)

    def _unused(self) -> set[str]:
        return {"clock"} if self.clock == "wall" else set()


def read_recipe(source: Source | Recipe, overrides: Overrides | None = None) -> Recipe:
    """A built-in recipe or a TOML file, with settings changed by their dotted keys."""
    if isinstance(source, Recipe):
        return source.changed(overrides or {})
    table, folder = recipe_table(source)
    return build_recipe(table, overrides or {}, folder, str(source))


def recipe_table(source: Source) -> tuple[dict[str, Any], Path]:
    """The recipe as it is written, and the folder where its paths start."""
    if isinstance(source, str) and source in RECIPES:
        path = RECIPES[source]
    elif is_path(source) or Path(source).suffix.lower() == ".toml" or Path(source).is_file():
        path = Path(source).expanduser()
    else:
        raise InputError(f"there is no recipe {source!r}; {nearest(str(source), RECIPES)}")
    table = {"name": path.stem} | read_toml(path)
    if isinstance(agent := table.get("start_from"), str) and is_path(agent):
        table["start_from"] = str((path.parent / Path(agent).expanduser()).resolve())
    return table, path.parent


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads("\n".join(read_text(path, "recipe").splitlines()))
    except tomllib.TOMLDecodeError as error:
        hint = (
            "; put Windows paths in 'single quotes'"
            if "scape" in str(error) or "hex" in str(error)
            else ""
        )
        raise InputError(f"{path} is not valid TOML: {error}{hint}") from None


def build_recipe(
    table: dict[str, Any], overrides: Overrides, folder: Path | None, label: str
) -> Recipe:
    """`folder` is where the table's relative paths start."""
    fitting = {key: overrides.get(key, table.get(key)) for key in FITTING}
    table, overrides = (
        {k: v for k, v in d.items() if k not in FITTING} for d in (table, overrides)
    )
    recipe = _build(copy.deepcopy(table), overrides, folder, label)
    fitted = recipe.env.fitted_settings(recipe.agent) if fitting["fit_to_env"] else {}
    if fitting["fit_below_steps"]:
        fitted |= _fitted_to_budget(recipe, fitting["fit_below_steps"], overrides, label)
    return _build(table, beneath(overrides, fitted), folder, label) if fitted else recipe


def _fitted_to_budget(
    recipe: Recipe, full_length: Any, overrides: Overrides, label: str
) -> dict[str, Any]:
    """A DQN that spends env steps freely would end a short run before it had learned anything."""
    full_length = whole_number(f"{label}: fit_below_steps", full_length, 0, 10**15)
    if not isinstance(recipe.agent, DeepConfig):
        raise InputError(f"{label}: fit_below_steps is for the DQNs; remove it")
    # The schedules shrink with the pace of learning, so a pace of the user's own keeps them too.
    paced = {key.removeprefix("agent.") for key in overrides} & {"num_envs", "steps_per_update"}
    if paced or not recipe.budget.steps or recipe.budget.steps >= full_length:
        return {}
    factor = min(2 ** math.ceil(math.log2(full_length / recipe.budget.steps)), MOST_SHRINKING)
    return {f"agent.{key}": value for key, value in recipe.agent.shrunk(factor).items()}


def beneath(overrides: Overrides, defaults: Overrides) -> dict[str, Any]:
    """Both, with the `overrides` applied last."""
    return {key: value for key, value in defaults.items() if key not in overrides} | dict(overrides)


def _build(table: dict[str, Any], overrides: Overrides, folder: Path | None, label: str) -> Recipe:
    env_folder = test_folder = folder
    for key, value in overrides.items():
        path = _full_key(key, table)
        if path[0] == "agent" and len(path) > 2:
            _spell_out_default(table, path[1])
        # A path that was typed starts from where it was typed.
        if path[0] == "env" and len(path) == 2 and _clear_board(table, table, path[1], value):
            env_folder = Path()
        if path[:2] == ["evaluation", "env"]:
            test_folder = Path()
            if len(path) > 3:  # one entry of a keyword, which may be the training env's
                path[2:] = [".".join(path[2:])]
            elif len(path) == 3:
                _clear_board(table, table.get("evaluation"), path[2], value)
        _set(table, path, copy.deepcopy(value))

    for key in table.keys() - Recipe.model_fields.keys():
        raise InputError(f"{label}: there is no setting {key}; {nearest(key, Recipe.model_fields)}")
    for section in ("env", "agent"):
        if not isinstance(table.get(section), dict):
            raise InputError(f"{label}: the table [{section}] is missing")
    if str(table["agent"].get("kind")) not in KINDS:
        kinds = ", ".join(name for name, kind in KINDS.items() if kind.code)
        raise InputError(f"{label}: agent.kind must be one of {kinds}")
    agent = _validated(_agent_model(table), table["agent"], ["agent"], label)
    env = task_for(table["env"]).resolved(env_folder)
    recipe = _validated(Recipe, table | {"env": env, "agent": agent}, [], label)
    if changes := undotted(recipe.evaluation.env or {}, env.keywords):
        if changes.get("id", env.id) != env.id:
            raise InputError(f"{label}: evaluation.env changes the keywords of env, not its id")
        inlined = env.updated(**changes).resolved(test_folder).keywords
        update = {"env": {key: value for key, value in inlined.items() if key in changes}}
        return recipe.model_copy(update={"evaluation": recipe.evaluation.model_copy(update=update)})
    return recipe


def _validated(model: type[Model], table: dict[str, Any], place: list[str], label: str) -> Model:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise InputError(f"{label}: {_explain(first, model, place)}") from None


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """KEY=VALUE texts. A value is TOML, or else a plain string."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not key or not equals:
            raise InputError(f"--set takes KEY=VALUE, such as agent.gamma=0.9, not {assignment!r}")
        try:
            literal = text.lower() if text in ("True", "False") else text
            overrides[key] = tomllib.loads(f"value = {literal}")["value"]
        except tomllib.TOMLDecodeError:
            overrides[key] = _bare_value(text)
    return overrides


def parse_env(assignments: Iterable[str]) -> dict[str, Any]:
    """env.KEY=VALUE texts as the env's keywords; `env.` may be left off."""
    return {key.removeprefix("env."): value for key, value in parse_overrides(assignments).items()}


def _bare_value(text: str) -> float | str | None:
    """What people type that TOML does not take: none, .5, and words without quotes."""
    if re.fullmatch(r"-?(\.\d+|\d+\.)", text):
        return float(text)
    return None if text.lower() == "none" else text


def budget_overrides(steps: int | None, minutes: float | None) -> dict[str, Any]:
    if steps is not None and minutes is not None:
        raise InputError("give `steps` or `minutes`, not both")
    given = {"budget.steps": steps, "budget.minutes": minutes}
    return {key: value for key, value in given.items() if value is not None}


def env_table(env: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(env, Mapping | None):
        raise InputError(f'`env` is a dict, such as {{"id": "Snake-v0", "size": 12}}, not {env!r}')
    return dict(env or {})


def env_overrides(env: Mapping[str, Any] | None) -> dict[str, Any]:
    return {f"env.{key}": value for key, value in env_table(env).items()}


def _full_key(key: str, table: dict[str, Any]) -> list[str]:
    path = key.split(".")
    if path[0] in Recipe.model_fields:
        return path
    sections: dict[str, type[BaseModel]] = {"agent": _agent_model(table), "budget": BudgetSettings}
    for section, model in sections.items():
        if path[0] in model.model_fields:
            return [section, *path]
    known = [*Recipe.model_fields, *(name for m in sections.values() for name in m.model_fields)]
    raise InputError(
        f"there is no setting {key!r}; {nearest(path[0], known)} Env keywords start with env."
    )


def _spell_out_default(table: dict[str, Any], name: str) -> None:
    """So that changing one entry of a default schedule or network keeps its other entries."""
    field, agent = _agent_model(table).model_fields.get(name), table.get("agent")
    if field and isinstance(field.default, BaseModel) and isinstance(agent, dict):
        agent.setdefault(name, field.default.model_dump())


def _clear_board(table: dict[str, Any], owner: Any, key: str, value: Any) -> bool:
    """If `key` says which board is played, take the other ways to say so out of `owner`'s env."""
    env = table.get("env")
    keywords = board_keywords(env if isinstance(env, dict) else {})
    if key not in keywords or value is None:
        return False
    if isinstance(owner, dict) and isinstance(owner.get("env"), dict):
        owner["env"] = {name: each for name, each in owner["env"].items() if name not in keywords}
    return True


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
    table[path[-1]] = value
    if value is None:
        del table[path[-1]]


def _agent_model(table: dict[str, Any]) -> type[BaseModel]:
    agent = table.get("agent")
    name = str(agent.get("kind")) if isinstance(agent, dict) else ""
    return KINDS.get(name, KINDS["dqn"]).config_class


def _explain(problem: Any, model: Any, place: list[str]) -> str:
    path = [str(part) for part in problem["loc"]]
    key = ".".join(place + path)
    if key.startswith("search"):
        return 'each line of [search] is "a.quoted.key" = { low = ..., high = ... } or a list'
    if problem["type"] == "extra_forbidden":
        for name in path[:-1]:
            inner = model.model_fields[name].annotation
            model = inner if hasattr(inner, "model_fields") else Schedule
        return f"there is no setting {key}; {nearest(path[-1], model.model_fields)}"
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

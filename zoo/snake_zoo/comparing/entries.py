"""Who takes part in a comparison, and on which terms."""

import contextlib
import os
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from snake_env.errors import InputError
from snake_zoo.catalog import RECIPES
from snake_zoo.comparing.jobs import Outcome
from snake_zoo.comparing.parcels import Parcel, pack
from snake_zoo.comparing.sources import Sources, users_sources
from snake_zoo.runs.loading import (
    ZooAgent,
    as_agent,
    import_object,
    is_agent_source,
    is_import_name,
    is_learner,
)
from snake_zoo.runs.own_learner import own_recipe
from snake_zoo.runs.recipe import Overrides, Recipe, read_recipe
from snake_zoo.runs.run_folder import Row
from snake_zoo.tasks import Task, task_for

Agents = Iterable[Any] | Mapping[str, Any]
FEWEST_EVALUATIONS = 12
OWN_MINUTES = 1.0  # for a user's learner that has no recipe beside it
FOR_ANY_LEARNER = ("env", "evaluation", "budget", "threads")

_files_imported: dict[str, Sources] = {}


@dataclass(frozen=True)
class Trial:
    """One seed of one entry."""

    seed: int | None
    outcome: Outcome
    folder: Path | None = None
    metrics: list[Row] = field(default_factory=list)
    reused: bool = False


@dataclass
class Entry:
    label: str
    source: Recipe | ZooAgent
    given: Any  # as the user named or passed it
    test_env: Task | None = None
    trials: list[Trial] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def env(self) -> Task:
        return self.source.env

    @property
    def recipe(self) -> Recipe | None:
        return self.source if isinstance(self.source, Recipe) else None

    @property
    def is_own_learner(self) -> bool:
        return self.recipe is not None and self.recipe.agent.kind == "own"

    @property
    def is_named(self) -> bool:
        """Whether a worker can look it up. An agent that exists only in memory plays right here."""
        return isinstance(self.given, str) or type(self.given) is type(Path())

    @cached_property
    def parcel(self) -> Parcel:
        source: Any = self.given if self.is_own_learner or not self.recipe else None
        module = _module_of(source) if _is_typed_object(source) else None
        return pack(source, self.env.id, self.label, module)


def make_entries(
    agents: Agents, budget: Overrides, overrides: Overrides, trust: bool = False
) -> list[Entry]:
    """Check every name and setting before any work starts."""
    if "seed" in overrides:
        raise InputError("compare chooses the seeds; use `seeds` and `first_seed`")
    labels, givens = listed(agents)
    learners = {i: found for i, given in enumerate(givens) if (found := _as_learner(given))}
    changes = {**overrides, **budget}
    recipes = {
        i: read_recipe(given, changes)
        for i, given in enumerate(givens)
        if i not in learners and _is_recipe(given)
    }
    meant = FOR_ANY_LEARNER if learners else ("env",)
    if not recipes and (stray := [key for key in overrides if key.split(".")[0] not in meant]):
        raise InputError(
            f"none of these is a recipe, so {stray[0]} means nothing; only env.KEY does"
        )
    beside = list(recipes.values())
    for i, learner in learners.items():
        name = givens[i] if isinstance(givens[i], str) else None
        recipes[i] = _recipe_for(learner, name, beside, changes)
    trained = _on_equal_terms(recipes, overrides)

    entries = []
    for i, given in enumerate(givens):
        if i in trained:
            entries.append(Entry(trained[i].name, trained[i], given, trained[i].test_env))
        else:
            entries.append(_player(given, list(trained.values()), overrides, trust))
    give_labels(entries, labels)
    return entries


def listed(agents: Agents) -> tuple[list[str] | None, list[Any]]:
    """The user's own labels, if any, and each agent once."""
    if isinstance(agents, str | os.PathLike | Recipe) or not isinstance(agents, Iterable):
        return None, [agents]
    if not (givens := list(agents.values() if isinstance(agents, Mapping) else agents)):
        raise InputError("`agents` is empty")
    if isinstance(agents, Mapping):
        return [str(label) for label in agents], givens
    once = {each if isinstance(each, str | Path) else id(each): each for each in givens}
    return None, list(once.values())


def give_labels(entries: list[Entry], labels: list[str] | None) -> None:
    """No two entries keep the same."""
    shared, seen = Counter(entry.label for entry in entries), Counter[str]()
    for index, entry in enumerate(entries):
        if labels:
            entry.label = labels[index]
        elif shared[entry.label] > 1 and isinstance(entry.given, str | Path):
            entry.label = str(entry.given)
        seen[entry.label] += 1
        if seen[entry.label] > 1:
            entry.label += f" ({seen[entry.label]})"


def _game(env: Task) -> str:
    """The id that its title begins with, which is Snake-v0 for SnakeLocal-v0 too."""
    return env.title.partition(",")[0]


def _is_typed_object(given: Any) -> bool:
    return isinstance(given, str) and is_import_name(given)


def _as_learner(given: Any) -> Any:
    thing = _as_on_the_disk(given) if _is_typed_object(given) else given
    return thing if is_learner(thing) else None


def _as_on_the_disk(name: str) -> Any:
    """Workers read the file, so what an earlier call imported here must keep up with it."""
    import_object(name)
    files = users_sources([module := _module_of(name)])
    if _files_imported.get(module, files) != files:
        for each in files:
            sys.modules.pop(each, None)
    _files_imported[module] = files
    return import_object(name)


def _module_of(name: str) -> str:
    return name.partition(":")[0].removesuffix(".py")


def _is_recipe(given: Any) -> bool:
    return (isinstance(given, str) and given in RECIPES) or not is_agent_source(given)


def _recipe_for(learner: Any, name: str | None, beside: list[Recipe], changes: Overrides) -> Recipe:
    """A user's learner takes its env, budget and evaluation boards from the first recipe."""
    keywords = getattr(
        learner, "env_keywords", getattr(getattr(learner, "func", None), "env_keywords", None)
    )
    env = task_for({"id": changes.get("env.id") or (keywords or {}).get("id")})
    any_game = "id" not in (keywords or {})
    twin = next((recipe for recipe in beside if any_game or _game(recipe.env) == _game(env)), None)
    inherited: dict[str, Any] = {"budget.minutes": OWN_MINUTES}
    if twin:
        inherited = {key: v for key, v in twin.settings().items() if key.startswith("budget.")}
        inherited |= {"evaluation.env": twin.evaluation.env} if twin.test_env else {}
        own_id = (keywords or {}).get("id", _game(twin.env))
        env = twin.env if keywords is None else task_for({"id": own_id, **twin.env.board})
    # A change to what the recipes see or do is not meant for a learner that has named its own.
    own = {f"env.{key}" for key in env.view_keywords} if twin and keywords else set()
    shared = {
        k: v for k, v in changes.items() if k.split(".")[0] in FOR_ANY_LEARNER and k not in own
    }
    if any(key.startswith("budget.") for key in shared):
        inherited = {key: v for key, v in inherited.items() if not key.startswith("budget.")}
    return own_recipe(learner, env, inherited | shared, name)


def _on_equal_terms(recipes: dict[int, Recipe], overrides: Overrides) -> dict[int, Recipe]:
    """Rivals get one clock, the same evaluations, and one rule for which policy counts."""

    def terms(recipe: Recipe) -> Overrides:
        rivals = [each for each in recipes.values() if each.env.title == recipe.env.title]
        asked = [rival.evaluation for rival in rivals]
        # A user's learner changes its policy in place, so only the last can be had.
        can_choose = all(r.evaluation.keep == "best" and r.agent.kind != "own" for r in rivals)
        shared = {
            "evaluation.count": max(FEWEST_EVALUATIONS, *(each.count for each in asked)),
            "evaluation.episodes": max(each.episodes for each in asked),
            "evaluation.keep": "best" if can_choose else "last",
            "clock": "learning",
        }
        return {key: value for key, value in shared.items() if key not in overrides}

    return {index: recipe.changed(terms(recipe)) for index, recipe in recipes.items()}


def _player(given: Any, recipes: list[Recipe], overrides: Overrides, trust: bool) -> Entry:
    agent = as_agent(given, trust=trust)
    changes = {key[4:]: value for key, value in overrides.items() if key.startswith("env.")}
    twin = next((recipe for recipe in recipes if _game(recipe.env) == _game(agent.env)), None)
    if recipes and not _is_typed_object(given):
        changes = {key: v for key, v in changes.items() if key not in agent.env.view_keywords}
    # An agent with no board of its own plays on the recipes'.
    board = twin.env.board if twin and agent.folder is None and not agent.env.board else {}
    agent = agent.on(**board | changes)
    test_env = None
    if twin and twin.test_env and twin.env.title == agent.env.title:
        with contextlib.suppress(InputError):  # a network for one board still has its first score
            test_env = agent.on(**twin.evaluation.env or {}).env
    return Entry(agent.name, agent, given, test_env)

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
from snake_zoo.catalog import PRETRAINED, RECIPES, is_path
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
    module_of,
    name_of,
    trained_folder,
)
from snake_zoo.runs.own_learner import env_keywords_of, own_recipe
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
        module = module_of(source) if _is_typed_object(source) else None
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
        try:
            recipes[i] = _recipe_for(learner, name, beside, changes)
        except InputError as error:
            raise InputError(f"{name or name_of(learner)}: {error}") from None
    trained = _on_equal_terms(recipes, overrides)

    entries, rivals = [], list(trained.values()) or users_runs(givens)
    for i, given in enumerate(givens):
        if i in trained:
            entries.append(Entry(trained[i].name, trained[i], given, trained[i].test_env))
        else:
            entries.append(_player(given, rivals, overrides, trust, beside_recipes=bool(trained)))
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
    files = users_sources([module := module_of(name)])
    if _files_imported.get(module, files) != files:
        for each in files:
            sys.modules.pop(each, None)
    _files_imported[module] = files
    return import_object(name)


def _is_recipe(given: Any) -> bool:
    return (isinstance(given, str) and given in RECIPES) or not is_agent_source(given)


def _recipe_for(learner: Any, name: str | None, beside: list[Recipe], changes: Overrides) -> Recipe:
    """A user's learner takes its env, budget and evaluation boards from the first recipe that
    plays its game."""
    keywords = env_keywords_of(learner)
    env = task_for({"id": changes.get("env.id") or (keywords or {}).get("id")})
    if "id" in (keywords or {}):
        twins = [recipe for recipe in beside if _game(recipe.env) == _game(env)]
    else:
        twins = [recipe for recipe in beside if recipe.env.takes(keywords or {})]
    if len(games := sorted({_game(recipe.env) for recipe in twins})) > 1:
        raise InputError(
            f"the recipes play {' and '.join(games)}; say which is its own, as in "
            f'{name_of(learner)}.env_keywords = {{"id": "{games[0]}"}}'
        )
    twin = twins[0] if twins else None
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
        # Evaluations that choose nothing only draw curves, and a slow policy pays dearly for them.
        enough = max if can_choose else min
        shared = {
            "evaluation.count": max(FEWEST_EVALUATIONS, enough(each.count for each in asked)),
            "evaluation.episodes": enough(each.episodes for each in asked),
            "evaluation.keep": "best" if can_choose else "last",
            "clock": "learning",
        }
        return {key: value for key, value in shared.items() if key not in overrides}

    return {index: recipe.changed(terms(recipe)) for index, recipe in recipes.items()}


def users_runs(givens: list[Any]) -> list[Recipe]:
    """The recipes of the run folders among these, the built-in agents aside."""
    named = [each for each in givens if not isinstance(each, str) or is_path(each)]
    folders = filter(None, map(trained_folder, named))
    return [folder.read_recipe() for folder in folders if folder.path not in PRETRAINED.values()]


def joining(agent: ZooAgent, twin: Recipe | None, changes: Mapping[str, Any]) -> ZooAgent:
    """With the changes to its env. An agent with no board of its own takes that of `twin`."""
    board = twin.env.board if twin and agent.folder is None and not agent.env.board else {}
    if any(changes.get(key) is not None for key in agent.env.board_keywords):
        board = {key: value for key, value in board.items() if key not in agent.env.board_keywords}
    return agent.on(**{**board, **changes})


def joining_if_able(agent: ZooAgent, twin: Recipe | None, changes: Mapping[str, Any]) -> ZooAgent:
    """Beside a run folder only a scripted player moves, and only to a board that it can play."""
    with contextlib.suppress(InputError):
        return joining(agent, twin if agent.method == "scripted" else None, changes)
    return agent.on(**changes)


def twin_of(agent: ZooAgent, recipes: list[Recipe]) -> Recipe | None:
    return next((recipe for recipe in recipes if _game(recipe.env) == _game(agent.env)), None)


def _player(
    given: Any, rivals: list[Recipe], overrides: Overrides, trust: bool, beside_recipes: bool
) -> Entry:
    agent = as_agent(given, trust=trust)
    changes = {key[4:]: value for key, value in overrides.items() if key.startswith("env.")}
    if beside_recipes and not _is_typed_object(given):
        changes = {key: v for key, v in changes.items() if key not in agent.env.view_keywords}
    twin = twin_of(agent, rivals)
    agent = (joining if beside_recipes else joining_if_able)(agent, twin, changes)
    test_env = None
    if twin and twin.test_env and twin.env.title == agent.env.title:
        with contextlib.suppress(InputError):  # a network for one board still has its first score
            test_env = agent.on(**twin.evaluation.env or {}).env
    return Entry(agent.name, agent, given, test_env)

"""Agents by name, from a run folder or from the user, each with the env that it expects."""

import dataclasses
import functools
import importlib
import inspect
import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import gymnasium

from snake_agents.agent import Agent
from snake_env.codes import Array
from snake_env.errors import InputError
from snake_zoo.catalog import PRETRAINED, RECIPES, SCRIPTED, Source, is_path, nearest
from snake_zoo.kinds import make_player
from snake_zoo.runs import foreign
from snake_zoo.runs.recipe import env_table
from snake_zoo.runs.run_folder import RunFolder
from snake_zoo.tasks import Task, task_for
from snake_zoo.tasks.keywords import undotted

_IMPORT_NAME = re.compile(r"([\w.]+|.+\.py):[\w.]+")


@dataclasses.dataclass(frozen=True)
class ZooAgent:
    name: str
    policy: Any
    env: Task
    method: str  # how tables describe it
    folder: Path | None = None
    trained_on: Task | None = None

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        **extras: Any,
    ) -> tuple[Any, Any]:
        """(action, state) for one observation or a batch, as in Stable-Baselines3."""
        answer: tuple[Any, Any] = self.policy.predict(
            observation,
            state=state,
            episode_start=episode_start,
            deterministic=deterministic,
            **extras,
        )
        return answer

    @property
    def wants_masks(self) -> bool:
        return bool(getattr(self.policy, "wants_masks", False))

    def action_values(self, observation: Any) -> Array | None:
        """The value of each action, for agents that have them."""
        return self.policy.action_values(observation) if isinstance(self.policy, Agent) else None

    def make_env(self, render_mode: str | None = None, **keywords: Any) -> gymnasium.Env[Any, Any]:
        """The env as this agent expects it. Keywords that it cannot play raise a ValueError."""
        env = self.env.make(render_mode=render_mode, **keywords)
        self._require_fit(self.env.updated(**keywords), env)
        return env

    def on(self, **keywords: Any) -> "ZooAgent":
        """The same agent on an env with these keywords changed."""
        task = changed_task(self.env, keywords)
        with task.make() as env:
            self._require_fit(task, env)
            policy = self.policy
            if isinstance(policy, foreign.FunctionPlayer):
                policy = foreign.FunctionPlayer(policy.function, env.observation_space)
        return dataclasses.replace(self, policy=policy, env=task)

    def _require_fit(self, task: Task, env: gymnasium.Env[Any, Any]) -> None:
        if isinstance(self.policy, Agent):
            self.env.require_same_view(task, self.name)
            self.policy.check_env(env)
        elif isinstance(self.policy, foreign.ObjectPlayer):
            foreign.require_spaces(self.policy.model, self.name, env)


def changed_task(task: Task, changes: Mapping[str, Any]) -> Task:
    """Checked. Another id starts afresh, without the keywords of the first."""
    if changes.get("id", task.id) != task.id:
        return task_for(undotted(changes, {})).resolved(Path())
    return task.updated(**changes).resolved(Path())


def load(source: Source) -> ZooAgent:
    """A built-in agent by its bare name, or a run folder by a Path or a string with a separator."""
    if isinstance(source, str) and source in SCRIPTED:
        return ZooAgent(source, _scripted(source), task_for({"observation": "planes"}), "scripted")
    return _from_folder(folder_of(source))


def folder_of(source: Source) -> Path:
    if is_path(source):
        return Path(source).expanduser()
    if (name := str(source)) in PRETRAINED:
        return PRETRAINED[name]
    if Path(name).is_dir():
        raise InputError(f"there is no built-in agent {name!r}; for the folder, write ./{name}")
    if name in RECIPES:
        raise InputError(f"{name} is a recipe that comes without weights; train it first")
    raise InputError(f"there is no agent {name!r}; {nearest(name, [*PRETRAINED, *SCRIPTED])}")


def trained_folder(source: Any) -> RunFolder | None:
    """The run folder of whatever `as_agent` takes, if it has one. Nothing is loaded."""
    if isinstance(source, ZooAgent):
        return RunFolder(source.folder) if source.folder else None
    if not isinstance(source, str | os.PathLike) or source in SCRIPTED or _is_zip(source):
        return None
    return None if is_import_name(str(source)) else RunFolder(folder_of(source))


def as_agent(source: Any, env: Mapping[str, Any] | None = None, trust: bool = False) -> ZooAgent:
    """Whatever can play, on its own env with the keywords in `env` changed.

    "module:object" imports code, so this is only for what the user typed or passed.
    """
    changes = env_table(env)
    if isinstance(source, ZooAgent):
        agent = source.on(**changes) if changes else source
        agent.env.require_an_end()
        return agent
    if _is_zip(source):
        path = Path(source).expanduser()
        return _own_agent(path.stem, foreign.read_zip(path, trust), changes)
    if isinstance(source, str) and is_import_name(source):
        return _own_agent(source, import_object(source), changes)
    if isinstance(source, str | os.PathLike):
        return as_agent(load(source), changes)
    return _own_agent(name_of(source), source, changes)


def is_agent_source(source: Any) -> bool:
    """Whether it can play as it is. Recipes and learners have to be trained first."""
    if isinstance(source, str) and is_import_name(source):
        return not is_learner(import_object(source))
    if isinstance(source, str | os.PathLike):
        is_folder = source not in RECIPES and Path(source).expanduser().is_dir()
        return source in SCRIPTED or is_folder or _is_zip(source)
    return not is_learner(source) and (callable(source) or hasattr(source, "predict"))


def is_learner(source: Any) -> bool:
    """A generator function, or any function that needs two arguments where a policy takes one."""
    if not callable(source) or isinstance(source, type) or hasattr(source, "predict"):
        return False
    return inspect.isgeneratorfunction(source) or (takes(source, 2) and not takes(source, 1))


def takes(function: Any, arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * arguments)
    except (TypeError, ValueError):  # ValueError: a built-in that has no signature
        return False
    return True


def name_of(source: Any) -> str:
    while isinstance(source, functools.partial) and not hasattr(source, "__name__"):
        source = source.func
    return str(getattr(source, "__name__", type(source).__name__))


def is_import_name(name: str) -> bool:
    return bool(_IMPORT_NAME.fullmatch(name))


def module_of(name: str) -> str:
    """Of lab.mine:learner, or of the same written as the path lab/mine.py:learner."""
    module = name.rpartition(":")[0] if is_import_name(name) else name
    if not module.endswith(".py"):
        if not all(part.isidentifier() for part in module.split(".")):
            raise InputError(f"cannot import {module}: name a module, such as mine or lab.envs")
        return module
    parts = Path(os.path.relpath(module)).with_suffix("").parts
    if any("." in part for part in parts):
        raise InputError(
            f"cannot import {module}: it must lie in or below the current folder, with no other "
            "dot in its path from there"
        )
    return ".".join(parts)


def import_modules(names: Iterable[str]) -> None:
    """Import modules that the user named, looking in the current folder too."""
    for name in map(module_of, names):
        if str(Path.cwd()) not in sys.path:
            sys.path.insert(0, str(Path.cwd()))
        try:
            importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise  # the module is there, and one of its own imports is not
            raise InputError(f"cannot import {name}: {error}") from None


def import_object(name: str) -> Any:
    import_modules([name])
    try:
        attributes = name.rpartition(":")[2].split(".")
        return functools.reduce(getattr, attributes, sys.modules[module_of(name)])
    except AttributeError as error:
        raise InputError(f"cannot import {name}: {error}") from None


def _is_zip(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".zip"


def _own_agent(name: str, policy: Any, changes: Mapping[str, Any]) -> ZooAgent:
    if is_learner(policy):
        raise InputError(f"{name} is a learner, not an agent; train or compare it")
    if isinstance(policy, type):
        if not takes(policy, 0):
            raise InputError(f"{name} must be an object, or a class that needs no arguments")
        policy = policy()
    task = changed_task(foreign.task_of(policy, name, undotted(changes, {})), changes)
    with task.make() as env:
        foreign.require_spaces(policy, name, env)
        player = foreign.as_player(policy, env.observation_space)
        masked = getattr(player, "wants_masks", False) and env.has_wrapper_attr("action_masks")
    return ZooAgent(name, player, task, "your own, with masks" if masked else "your own")


def _from_folder(path: Path) -> ZooAgent:
    folder = RunFolder(path)
    recipe = folder.read_recipe()
    policy = make_player(recipe, {} if recipe.agent.kind == "own" else folder.read_weights())
    return ZooAgent(recipe.name, policy, recipe.env, recipe.method, path, recipe.env)


def _scripted(name: str) -> Agent:
    from snake_agents.planners.simple import Greedy, Hamiltonian, RandomPlayer
    from snake_agents.planners.solver import Solver

    players = {
        "random": RandomPlayer,
        "greedy": Greedy,
        "hamiltonian": Hamiltonian,
        "solver": Solver,
    }
    return players[name]()  # type: ignore[abstract]

"""Agents by name or from a run folder, each with the env that it expects."""

import importlib
import inspect
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium

from snake_agents.agent import Agent
from snake_env.codes import Array
from snake_zoo.catalog import PRETRAINED, SCRIPTED, Source, is_path, nearest
from snake_zoo.kinds import make_player
from snake_zoo.runs.run_folder import RunFolder
from snake_zoo.tasks.env_spec import EnvSpec

_IMPORT_NAME = re.compile(r"[\w.]+:[\w.]+")


@dataclass(frozen=True)
class ZooAgent:
    name: str
    policy: Any
    env: EnvSpec
    method: str  # how tables describe it
    folder: Path | None = None

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, Any]:
        """(action, state) for one observation or a batch, as in Stable-Baselines3."""
        answer: tuple[Any, Any] = self.policy.predict(
            observation, state=state, episode_start=episode_start, deterministic=deterministic
        )
        return answer

    def action_values(self, observation: Any) -> Array | None:
        """The value of each action, for agents that have them."""
        return self.policy.action_values(observation) if isinstance(self.policy, Agent) else None

    def make_env(self, render_mode: str | None = None, **keywords: Any) -> gymnasium.Env[Any, Any]:
        """The env as this agent expects it. Keywords that it cannot play raise a ValueError."""
        self._require_own_observation(keywords)
        env = self.env.make(render_mode=render_mode, **keywords)
        if isinstance(self.policy, Agent):
            self.policy.check_env(env)
        return env

    def on(self, **keywords: Any) -> "ZooAgent":
        """The same agent on an env with these keywords changed."""
        base = EnvSpec() if keywords.get("id", self.env.id) != self.env.id else self.env
        env = base.updated(**keywords).resolved(Path())
        agent = ZooAgent(self.name, self.policy, env, self.method, self.folder)
        self._require_own_observation(keywords)
        agent.make_env()
        return agent

    def _require_own_observation(self, keywords: dict[str, Any]) -> None:
        # Spaces cannot tell: on a square board, "planes" and "egocentric" have the same one.
        own = self.env.keywords.get("observation", "grid")
        if isinstance(self.policy, Agent) and keywords.get("observation", own) != own:
            raise ValueError(f"the env does not fit {self.name}: it needs observation={own!r}")


def load(source: Source) -> ZooAgent:
    """A built-in agent by its bare name, or a run folder by a Path or a string with a separator."""
    if is_path(source):
        return _from_folder(Path(source).expanduser())
    name = str(source)
    if name in SCRIPTED:
        return ZooAgent(name, _scripted(name), EnvSpec(observation="planes"), "scripted")  # type: ignore[call-arg]
    if name in PRETRAINED:
        return _from_folder(PRETRAINED[name])
    if Path(name).is_dir():
        raise ValueError(f"there is no built-in agent {name!r}; for the folder, write ./{name}")
    raise ValueError(f"there is no agent {name!r}; {nearest(name, [*PRETRAINED, *SCRIPTED])}")


def is_import_name(name: str) -> bool:
    return bool(_IMPORT_NAME.fullmatch(name))


def load_typed(name: str) -> ZooAgent:
    """Like `load`, and also `module:object`. That runs code, so only for what the user typed."""
    if not is_import_name(name):
        return load(name)
    module_name, _, attribute = name.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        policy: Any = importlib.import_module(module_name)
        for part in attribute.split("."):
            policy = getattr(policy, part)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot import {name}: {error}") from None
    if isinstance(policy, type):
        _require_callable(policy, f"{name} must be an object, or a class that needs no arguments")
        policy = policy()
    wanted = f"{name} needs a method predict(observation, state, episode_start, deterministic)"
    keywords = dict.fromkeys(("state", "episode_start", "deterministic"))
    _require_callable(getattr(policy, "predict", None), wanted, None, **keywords)
    env = EnvSpec(**getattr(policy, "env_keywords", {})).resolved(Path())
    return ZooAgent(name, policy, env, "your own")


def _require_callable(function: Any, message: str, *arguments: Any, **keywords: Any) -> None:
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError:
        raise ValueError(message) from None


def _from_folder(path: Path) -> ZooAgent:
    folder = RunFolder(path)
    recipe = folder.read_recipe()
    policy = make_player(recipe, folder.read_weights())
    return ZooAgent(recipe.name, policy, recipe.env, recipe.method, path)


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

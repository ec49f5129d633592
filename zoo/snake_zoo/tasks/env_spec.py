"""A recipe's `[env]` table: a Gymnasium id and its keywords."""

import inspect
import warnings
from pathlib import Path
from typing import Any, Self

import gymnasium
from gymnasium.envs.registration import load_env_creator
from gymnasium.vector import VectorEnv
from pydantic import BaseModel, ConfigDict, field_validator

import snake_env  # noqa: F401  (registers Snake-v0)
from snake_env import levels
from snake_env.checks import whole_number
from snake_zoo.catalog import nearest
from snake_zoo.tasks import lakes

SNAKE = "Snake-v0"
DEFAULT_TIME_LIMIT = 1000  # for envs that have none, where a greedy policy may walk for ever
MAX_TIME_LIMIT = 10_000_000


class EnvSpec(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)

    id: str = SNAKE

    @field_validator("id")
    @classmethod
    def _require_registered(cls, env_id: str) -> str:
        if ":" in env_id:
            raise ValueError(
                "a module:Id name would import code, which a recipe may not do; register the env "
                "in your own program and use its plain id"
            )
        if env_id not in gymnasium.registry:
            name = env_id.rpartition("-v")[0] or env_id
            versions = [known for known in gymnasium.registry if known.startswith(f"{name}-v")]
            if versions:
                raise ValueError(f"Gymnasium has no {env_id}; use {versions[-1]}")
            raise ValueError(f"Gymnasium has no {env_id}; {nearest(env_id, gymnasium.registry)}")
        return env_id

    @property
    def keywords(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def is_snake(self) -> bool:
        return self.id == SNAKE

    @property
    def is_lake(self) -> bool:
        return self.id.startswith("FrozenLake")

    @property
    def score_key(self) -> str | None:
        """The info entry that scores an episode. Without one, its return does."""
        return "fruits" if self.is_snake else None

    @property
    def score_name(self) -> str:
        scored_by_goal = self.is_lake and "reward_schedule" not in self.keywords
        return self.score_key or ("success" if scored_by_goal else "return")

    def action_names(self, count: int) -> list[str]:
        if self.is_snake:
            return ["forward", "left", "right"] if count == 3 else ["up", "right", "down", "left"]
        return list(lakes.MOVES) if self.is_lake else [f"action {index}" for index in range(count)]

    def updated(self, **keywords: Any) -> Self:
        """With these keywords changed, or removed by None. Size and level replace each other."""
        board = {"size", "level"}
        dropped = board if self.is_snake and board & keywords.keys() else set()
        merged = self.model_dump(exclude=dropped) | keywords
        return type(self)(**{key: value for key, value in merged.items() if value is not None})

    def resolved(self, folder: Path | None) -> Self:
        """Checked, with levels and maps inline. Files are read from `folder`; None forbids them."""
        keywords = self.keywords
        self._require_known_keywords()
        key = "level" if self.is_snake else "desc"
        source = keywords.get(key)
        built_in = self.is_snake and isinstance(source, str) and source in levels.BUILT_IN
        if isinstance(source, str) and "\n" not in source and not built_in:
            if folder is None:
                raise ValueError(f"env.{key} must be rows of text in a run folder, not a path")
            keywords[key] = str(folder / Path(source).expanduser())
        if self.is_snake and source is not None:
            keywords[key] = levels.level_rows(keywords[key])
        if self.is_lake:
            keywords = lakes.resolve(keywords, gymnasium.spec(self.id).max_episode_steps or 0)
        if not self.is_snake and gymnasium.spec(self.id).max_episode_steps is None:
            keywords.setdefault("max_episode_steps", DEFAULT_TIME_LIMIT)
        whole_number(
            "env.max_episode_steps", keywords.get("max_episode_steps", 1), 1, MAX_TIME_LIMIT
        )
        spec = type(self)(id=self.id, **keywords)
        spec.make().close()
        return spec

    def make(self, **keywords: Any) -> gymnasium.Env[Any, Any]:
        try:
            return gymnasium.make(self.id, **self.updated(**keywords).keywords)
        except (TypeError, gymnasium.error.Error) as error:
            raise ValueError(f"cannot make {self.id}: {error}") from None

    def make_vec(self, num_envs: int) -> VectorEnv[Any, Any, Any]:
        # Other envs' native vector forms need not give each game a seed of its own.
        mode = "vector_entry_point" if self.is_snake else "sync"
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*is out of date")  # `make` has said it once
            return gymnasium.make_vec(self.id, num_envs, mode, **self.keywords)

    def _require_known_keywords(self) -> None:
        creator: Any = gymnasium.spec(self.id).entry_point
        if self.is_snake:
            creator = "snake_env.games:Games"
        try:
            creator = load_env_creator(creator) if isinstance(creator, str) else creator
        except (ImportError, gymnasium.error.Error) as error:
            raise ValueError(f"cannot make {self.id}: {error}") from None
        signature = inspect.getfullargspec(creator)
        if signature.varkw and not self.is_snake:
            return
        known = {"id", "max_episode_steps", *signature.args, *signature.kwonlyargs}
        known -= {"self", "count", "render_mode"}
        for key in self.keywords.keys() - known:
            raise ValueError(
                f"env.{key} is not a keyword of {self.id}; {nearest(key, sorted(known))}"
            )

"""Snake: scored by fruits, on its native vector env."""

import functools
import inspect
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from snake_env import codes, levels
from snake_env.codes import Array
from snake_env.errors import InputError
from snake_env.level_sets import inline_levels, make_boards
from snake_zoo.tasks.games import Games, batches
from snake_zoo.tasks.keywords import describe, map_source
from snake_zoo.tasks.task import Env, Task

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv

SNAKE, LOCAL_SNAKE = "Snake-v0", "SnakeLocal-v0"
MAX_IDLE_STEPS = 1_000_000  # about four times the largest board's default
# An evaluation plays at once as many games as stay within all of these.
BATCH_GAMES, BATCH_OBSERVED_NUMBERS, BATCH_CELLS = 1500, 1_500_000, 20_000_000


class WrappedSnakeTask(Task):
    """A user's own env with Snake inside it."""

    score_key: ClassVar[str | None] = "fruits"
    has_wins: ClassVar[bool] = True

    @classmethod
    def covers(cls, env_id: str, keywords: Mapping[str, Any]) -> bool:
        task = Task(id=env_id, **keywords)
        if task._is_gymnasiums:
            return False
        task._require_known_keywords()
        with task.make() as env:
            classes = type(env.unwrapped).__mro__
        return any(each.__module__ == "snake_env.env" for each in classes)

    def score_bounds(self) -> tuple[float, float]:
        return 0, math.inf

    def action_names(self, count: int) -> list[str]:
        known = {3: ["forward", "left", "right"], 4: ["up", "right", "down", "left"]}
        return known.get(count) or super().action_names(count)

    def outcome(self, env: Env, terminated: bool, info: dict[str, Any]) -> str:
        name: str = info.get("outcome", "playing")
        return super().outcome(env, terminated, info) if name == "playing" else name

    def _checked_keywords(self, folder: Path | None) -> dict[str, Any]:
        # A snake that does not eat starves, so its games end without a time limit.
        checked = super()._checked_keywords(folder)
        return {key: checked[key] for key in self.keywords}


class SnakeTask(WrappedSnakeTask):
    masks_are_rules: ClassVar[bool] = False
    board_keywords: ClassVar[tuple[str, ...]] = ("size", "level", "levels")
    view_keywords: ClassVar[tuple[str, ...]] = ("observation", "actions", "frame_stack")

    @classmethod
    def covers(cls, env_id: str, keywords: Mapping[str, Any]) -> bool:
        return env_id in (SNAKE, LOCAL_SNAKE)

    @classmethod
    def candidates(cls, observations: gymnasium.Space[Any]) -> list[dict[str, Any]]:
        from snake_env.observations import OBSERVERS

        shape = observations.shape or ()
        sizes = [None, list(shape[-2:])] if len(shape) > 1 else [None]
        stacks = [None, shape[0]] if len(shape) > 1 else [None]
        return [
            {"observation": name, "actions": actions, "size": size, "frame_stack": stack}
            for name in OBSERVERS
            for actions in ("relative", "absolute")
            for size in sizes
            for stack in stacks
        ]

    @property
    def board(self) -> dict[str, Any]:
        return super().board | {k: v for k, v in self.keywords.items() if k == "start"}

    @property
    def sight(self) -> str:
        return f"{self.view['observation']}{f' x{self.frame_stack}' if self.frame_stack else ''}"

    @property
    def frame_stack(self) -> int | None:
        return self.keywords.get("frame_stack")

    @property
    def fatal_reward(self) -> float:
        env: Any = self.make().unwrapped
        return float(env.games.state.rules["death_reward"][0])

    @property
    def limits(self) -> dict[str, int | None]:
        return {key: self.keywords.get(key) for key in ("max_episode_steps", "max_idle_steps")}

    @property
    def title(self) -> str:
        board, usual = self.board, self._defaults() | {"size": levels.DEFAULT_SIDE}
        if isinstance(size := board.get("size"), list | tuple) and size[0] == size[1]:
            board["size"] = size[0]
        for name in levels.BUILT_IN:
            if board.get("level") == levels.level_rows(name):
                board["level"] = name
        details = [describe(k, v) for k, v in sorted(board.items()) if v != usual.get(k)]
        return ", ".join([SNAKE, *details])

    def score_bounds(self) -> tuple[float, float]:
        return 0, _measures(self)["floor"] - codes.START_LENGTH

    def most_scores(self, seeds: range) -> Array:
        return np.concatenate([games.most_fruits for games in self.games(seeds)])

    @property
    def draws_boards(self) -> bool:
        return "levels" in self.keywords

    def seen_boards(self, training: Task) -> list[str]:
        if not (training.draws_boards and self.draws_boards):
            return []
        own, known = _layouts(self), set(_layouts(training))
        if not (seen := sum(layout in known for layout in own)):
            return []
        return [
            f"{seen:,} of the {len(own):,} evaluation levels have the walls of a training level. "
            "Sets share levels if their ranges of seeds meet, and small boards have few layouts."
        ]

    def describe_states(self, observations: Array) -> list[dict[str, str]]:
        """Of the "features" observation, the only one that a table can hold."""
        return [
            _describe_features(s, self.view["actions"] == "absolute") for s in observations.tolist()
        ]

    def require_same_view(self, other: Task, agent: str) -> None:
        # Spaces cannot tell: on a square board, "planes" and "egocentric" have the same one.
        own = self.view["observation"]
        if isinstance(other, SnakeTask) and other.view["observation"] != own:
            raise InputError(f"the env does not fit {agent}: it needs observation={own!r}")

    def fitted_settings(self, config: Any) -> dict[str, Any]:
        if not hasattr(config, "network") or "encoder" in config.network.model_fields_set:
            return {}
        # Dense layers alone learn next to nothing from a whole board.
        whole_board = self.view["observation"] not in ("local", "features")
        return {"agent.network.encoder": "snake"} if whole_board else {}

    def require_fit(self, config: Any) -> None:
        network = getattr(config, "network", None)
        if getattr(network, "heads", 1) > 1 and self.view["observation"] != "local":
            raise InputError(
                'network.heads go by the kind of board, which only observation = "local" names'
            )
        if getattr(network, "encoder", None) != "snake":
            return
        if self.view["actions"] != "relative" or self.view["observation"] == "planes":
            raise InputError(
                'the snake encoder sees the board from the head, so it needs "relative" actions '
                'and "egocentric" planes or stacked "grid" frames; otherwise choose another '
                "network.encoder"
            )

    def require_an_end(self) -> None:
        idle = self.limits["max_idle_steps"] or 0
        if idle > MAX_IDLE_STEPS and self.limits["max_episode_steps"] is None:
            raise InputError(
                f"env.max_idle_steps = {idle:,} would let a snake circle almost for ever; set it "
                f"to at most {MAX_IDLE_STEPS:,}, or set env.max_episode_steps too"
            )

    def _checked_keywords(self, folder: Path | None) -> dict[str, Any]:
        keywords = self.keywords
        if (level := keywords.get("level")) is not None:
            built_in = isinstance(level, str) and level in levels.BUILT_IN
            source = level if built_in else map_source("level", level, folder)
            keywords["level"] = levels.level_rows(source)
        if keywords.get("levels") is not None:
            keywords["levels"] = inline_levels(keywords["levels"], folder)
        return keywords

    def _creator(self) -> Any:
        from snake_env.games import Games

        return Games

    def known_keywords(self) -> set[str]:
        return set(inspect.getfullargspec(self._creator()).kwonlyargs)

    def make_vec(
        self, num_envs: int, autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP
    ) -> VectorEnv[Any, Any, Any]:
        return gymnasium.make_vec(self.id, num_envs, autoreset_mode=autoreset_mode, **self.keywords)

    def make_sb3(self, num_envs: int) -> "VecEnv":
        from snake_env.sb3 import SnakeVecEnv

        return SnakeVecEnv(num_envs, **self.settings)

    def games(self, seeds: range) -> Iterator["_NativeGames"]:
        sizes = _measures(self)
        fitting = min(BATCH_OBSERVED_NUMBERS // sizes["observed"], BATCH_CELLS // sizes["cells"])
        for batch in batches(seeds, max(1, min(BATCH_GAMES, fitting))):
            yield _NativeGames(self.make_vec(len(batch)), batch[0])


def _describe_features(state: int, absolute: bool) -> dict[str, str]:
    heading, fruit, dangers = state // 72, state % 72 // 8, state % 8
    fatal = [side for bit, side in enumerate(("ahead", "left", "right")) if dangers >> bit & 1]
    way = ("ahead", "", "behind")[fruit // 3], ("left", "", "right")[fruit % 3]
    columns = {"danger": " ".join(fatal) or "none", "fruit": " ".join(way).strip() or "none"}
    if absolute:
        return {"heading": ("up", "right", "down", "left")[heading]} | columns
    return {"state": str(state)} | columns


class _NativeGames(Games):
    def __init__(self, envs: Any, seed: int) -> None:
        super().__init__(envs.num_envs, envs.single_action_space)
        self._envs = envs
        self.observations, _ = envs.reset(seed=seed)
        self.most_fruits = envs.games.state.games["floor_count"] - codes.START_LENGTH

    def step(self, actions: Array) -> None:
        self.observations, _, terminated, truncated, info = self._envs.step(actions)
        for game in (self.playing & (terminated | truncated)).nonzero()[0]:
            self.playing[game], self.scores[game] = False, info["fruits"][game]
            if info["outcome"][game] != "playing":
                self.outcomes[game] = info["outcome"][game]

    def action_masks(self) -> Array:
        masks: Array = self._envs.action_masks()
        return masks


def _layouts(task: Task) -> list[tuple[int, bytes]]:
    boards = make_boards(None, None, task.keywords["levels"])
    return [
        (rows, walls[:rows, :columns].tobytes())
        for walls, (rows, columns) in zip(boards.walls, boards.sizes.tolist(), strict=True)
    ]


@functools.lru_cache(maxsize=8)
def _measures(task: SnakeTask) -> dict[str, int]:
    env: Any = task.make().unwrapped
    return {
        "observed": math.prod(env.observation_space.shape),
        "cells": math.prod(env.games.boards.shape),
        "floor": int(env.games.state.levels["floor_count"].max()),
    }

"""FrozenLake: scored by reaching the goal, on Gymnasium's maps or the user's own."""

import copy
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import MAPS, generate_random_map
from pydantic import Field, ValidationError

from snake_agents.config import Settings
from snake_env.checks import one_of
from snake_env.codes import Array
from snake_env.errors import InputError
from snake_env.textfiles import read_map
from snake_zoo.tasks.task import Env, Task, map_source

MOVES = {"left": (-1, 0), "down": (0, 1), "right": (1, 0), "up": (0, -1)}  # (x, y), by action
MAX_SIDE = 256
STEPS_PER_SIDE = 25  # as in Gymnasium's own lakes: 100 steps for 4x4 and 200 for 8x8


class RandomMap(Settings):
    size: Annotated[int, Field(ge=2, le=MAX_SIDE)]
    # Much below this, a map with a way to the goal is so rare that drawing one may never end.
    frozen: Annotated[float, Field(ge=0.6, le=1)] = 0.8
    seed: Annotated[int, Field(ge=0)] = 0


class LakeTask(Task):
    has_wins: ClassVar[bool] = True
    board_keywords: ClassVar[tuple[str, ...]] = ("desc", "map_name")

    @classmethod
    def covers(cls, env_id: str, keywords: Mapping[str, Any]) -> bool:
        return env_id in ("FrozenLake-v1", "FrozenLake8x8-v1")

    @classmethod
    def candidates(cls, observations: gymnasium.Space[Any]) -> list[dict[str, Any]]:
        large = observations == gymnasium.spaces.Discrete(64)
        return [{"id": "FrozenLake8x8-v1" if large else "FrozenLake-v1"}]

    @property
    def score_name(self) -> str:
        return "return" if "reward_schedule" in self.keywords else "success"

    def score_bounds(self) -> tuple[float, float]:
        return (0, 1) if self.score_name == "success" else (-math.inf, math.inf)

    def action_names(self, count: int) -> list[str]:
        return list(MOVES)

    def describe_states(self, observations: Array) -> list[dict[str, str]]:
        letters, states = self.grid(), observations.reshape(len(observations), -1)
        names = {b"S": "start", b"H": "hole", b"G": "goal", b"F": ""}
        rows = [{"state": str(cell), "cell": names[letters.flat[cell]]} for cell in states[:, 0]]
        if states.shape[1] == 1:
            return rows
        period_of = self.make().get_wrapper_attr("period_of")[1:]
        spans = [np.flatnonzero(period_of == period) + 1 for period in range(period_of.max() + 1)]
        texts = [f"{span[0]} to {span[-1]}" if span.size else "never" for span in spans]
        return [row | {"steps left": texts[p]} for row, p in zip(rows, states[:, 1], strict=True)]

    def grid(self) -> Array:
        rows = self.settings.get("desc") or MAPS[self.settings["map_name"]]
        return np.asarray(rows, dtype="c")

    def outcome(self, env: Env, terminated: bool, info: dict[str, Any]) -> str:
        lake: Any = env.unwrapped
        return {b"G": "won", b"H": "hole"}.get(lake.desc.flat[lake.s], "time limit")

    def make_many(self, count: int) -> list[Env]:
        """They share one transition table, which on a large lake is slow to build and large."""
        env = self.make()
        lake: Any = env.unwrapped
        shared = (lake.P, lake.desc, lake.initial_state_distrib, lake.spec)
        return [copy.deepcopy(env, {id(part): part for part in shared}) for _ in range(count)]

    def _checked_keywords(self, folder: Path | None) -> dict[str, Any]:
        """FrozenLake itself accepts anything."""
        keywords = super()._checked_keywords(folder)
        one_of("env.map_name", keywords.get("map_name", "4x4"), MAPS)
        rate = keywords.get("success_rate", 0)
        if not isinstance(rate, int | float) or not 0 <= rate <= 1:
            raise InputError(f"env.success_rate must be a number from 0 to 1, not {rate!r}")
        rewards = keywords.get("reward_schedule", [1, 0, 0])
        if (
            not isinstance(rewards, list | tuple)
            or [type(r) in (int, float) for r in rewards] != [True] * 3
        ):
            raise InputError(f"env.reward_schedule must be [goal, hole, frozen], not {rewards!r}")
        if "desc" not in keywords:
            return keywords
        rows = _rows(map_source("desc", keywords["desc"], folder))
        usual = gymnasium.spec(self.id).max_episode_steps or 0
        limit = max(usual, STEPS_PER_SIDE * max(len(rows), len(rows[0])))
        return {"max_episode_steps": limit} | keywords | {"desc": rows}

    def _try_out(self) -> None:
        self.model()  # which is kept, so that the table is built once


def _rows(source: Any) -> list[str]:
    if isinstance(source, dict):
        try:
            wanted = RandomMap(**source)
        except ValidationError:
            raise InputError(
                f"env.desc: a random map takes size (2 to {MAX_SIDE}), frozen (0.6 to 1) and "
                f"seed, not {source}"
            ) from None
        source = generate_random_map(wanted.size, wanted.frozen, wanted.seed)
    rows = read_map(source, "the lake map", "SFHG")
    if max(len(rows), len(rows[0])) > MAX_SIDE:
        raise InputError(f"the lake map is over the limit of {MAX_SIDE} cells a side")
    for letter, meaning in (("S", "start"), ("G", "goal")):
        if letter not in "".join(rows):
            raise InputError(f"the lake map has no {meaning}; mark a cell with {letter}")
    return rows

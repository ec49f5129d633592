"""FrozenLake: scored by reaching the goal, on Gymnasium's maps or the user's own."""

import copy
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import MAPS, generate_random_map
from pydantic import Field, ValidationError

from snake_agents.config import Settings
from snake_agents.tabular.exact import fewest_steps
from snake_agents.tabular.model import Model
from snake_agents.tabular.time_left import TimeLeft
from snake_env.checks import one_of
from snake_env.codes import Array
from snake_env.errors import InputError
from snake_env.textfiles import read_map
from snake_zoo.tasks.games import batches
from snake_zoo.tasks.keywords import map_source
from snake_zoo.tasks.lake_games import LakeGames
from snake_zoo.tasks.task import Env, Task

MOVES = {"left": (-1, 0), "down": (0, 1), "right": (1, 0), "up": (0, -1)}  # (x, y), by action
MAX_SIDE = 256
GAMES_AT_ONCE = 10_000
STEPS_PER_SIDE = 25  # as in Gymnasium's own lakes: 100 steps for 4x4 and 200 for 8x8
LARGE_GAP = 0.15  # of the optimum; a table without the time left may lose nearly this much
TIMED_EFFORT = 4  # how many times as long a table with the time left trains
FITTED_PERIODS = 20
FALLING_ALPHA = {"start": 0.3, "end": 0.0005, "shape": "geometric"}


class RandomMap(Settings):
    size: Annotated[int, Field(ge=2, le=MAX_SIDE)]
    # Much below this, a map with a way to the goal is so rare that drawing one may never end.
    frozen: Annotated[float, Field(ge=0.6, le=1)] = 0.8
    seed: Annotated[int, Field(ge=0)] = 0


class LakeTask(Task):
    has_wins: ClassVar[bool] = True
    board_keywords: ClassVar[tuple[str, ...]] = ("desc", "map_name")
    own_keywords: ClassVar[tuple[str, ...]] = ("time_left",)

    @classmethod
    def covers(cls, env_id: str, keywords: Mapping[str, Any]) -> bool:
        return env_id in ("FrozenLake-v1", "FrozenLake8x8-v1")

    @classmethod
    def candidates(cls, observations: gymnasium.Space[Any]) -> list[dict[str, Any]]:
        large = observations == gymnasium.spaces.Discrete(64)
        return [{"id": "FrozenLake8x8-v1" if large else "FrozenLake-v1"}]

    @property
    def sight(self) -> str:
        return "cell, time" if "time_left" in self.keywords else "cell"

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
        period_of = self._table.period_of[1:]
        spans = [np.flatnonzero(period_of == period) + 1 for period in range(period_of.max() + 1)]
        texts = [f"{span[0]} to {span[-1]}" if span.size else "never" for span in spans]
        return [row | {"steps left": texts[p]} for row, p in zip(rows, states[:, 1], strict=True)]

    def grid(self) -> Array:
        rows = self.settings.get("desc") or MAPS[self.settings["map_name"]]
        return np.asarray(rows, dtype="c")

    def games(self, seeds: range) -> Iterator[LakeGames]:
        for batch in batches(seeds, GAMES_AT_ONCE):
            yield LakeGames(self._table, self.grid(), len(batch), batch[0])

    @property
    def _table(self) -> Model:
        model = self.model()
        assert model is not None
        return model

    def wrap(self, env: Env) -> Env:
        return TimeLeft(env, self.keywords["time_left"]) if "time_left" in self.keywords else env

    def require_same_view(self, other: Task, agent: str) -> None:
        own = self.keywords.get("time_left")
        if other.keywords.get("time_left") != own:
            raise InputError(f"the env does not fit {agent}: it needs time_left={own}")

    def fitted_settings(self, config: Any) -> dict[str, Any]:
        return self._table_settings() if config.kind == "tabular" else {}

    def _table_settings(self) -> dict[str, Any]:
        """For any map but the env's own. They follow from its size and its holes."""
        letters = self.grid()
        if np.array_equal(letters, LakeTask(id=self.id).grid()):
            return {}
        side, holes = max(letters.shape), np.mean(letters == b"H")
        timed = "time_left" in self.keywords
        horizon = int(np.clip(self.limits["max_episode_steps"] or 0, 20, 100 * side))
        firm = not self.settings.get("is_slippery", True) or self.settings.get("success_rate") == 1
        # A table without the time left hurries only through its discount. The more holes lie on
        # the way, the slower the safe route is, and the more it must hurry.
        hurry = float(np.clip(10 * holes * math.sqrt(side / 40), 0.5, 2))
        # News of the goal spreads one move at a time, so each cell needs visits for every move.
        visits = horizon * (20 if firm else 200) * (TIMED_EFFORT if timed else 1)
        steps = max(int(visits * np.isin(letters, [b"S", b"F"]).sum()), 20_000_000)
        return ({"env.time_left": FITTED_PERIODS} if timed else {}) | {
            "agent.exploring_starts": True,
            "agent.epsilon": 0.0,
            "agent.initial_value": 0.0,
            "agent.alpha": 1.0 if firm and not timed else FALLING_ALPHA,
            "agent.gamma": 1.0 if timed and not firm else round(1 - hurry / horizon, 7),
            "budget.steps": 1000 if self.warnings() else steps,
        }

    def warnings(self) -> list[str]:
        model = self._table
        nearest = fewest_steps(model)[self.grid().ravel() == b"G"].min()
        if math.isinf(nearest):
            return ["No way leads from the start to the goal, so no agent can succeed."]
        if nearest > model.time_limit:
            return [
                f"No way leads to the goal in time: it is {nearest:.0f} steps away, and "
                f"env.max_episode_steps is {model.time_limit}."
            ]
        return []

    def verdict(self, figures: dict[str, float]) -> list[str]:
        if self.warnings():
            return ["It never arrives, since the goal is out of reach."]
        score, optimum = figures["exact"], figures["optimum"]
        if optimum - score <= LARGE_GAP * abs(optimum):
            return []
        usual = self._table_settings().get("budget.steps")
        advice = "a larger budget (`steps`)"
        if usual:
            advice += f", where sarsa-frozenlake's own for this map is {usual:,}"
        if "time_left" not in self.keywords:
            advice += ", or sarsa-frozenlake-timed, which knows when to hurry"
        return [f"The gap to the optimum is large: {score:.4g} of {optimum:.4g}. Try {advice}."]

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

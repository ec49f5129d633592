"""The envs that a method is handed: a real one or a sampled one, inside one that counts.

Each has Gymnasium's `reset` and `step`, and its observations are rows of the table. The named
tuples are what numba can compile.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from numpy.random import Generator

from snake_agents.learning import EPISODE_SEEDS
from snake_agents.tabular.model import Model
from snake_agents.tabular.table import Rows
from snake_env.codes import Array

Step = tuple[int, float, bool, bool, None]
POSITION = np.dtype([("state", "i8"), ("steps_left", "i8"), ("cut_at", "i8")])
COUNTS = np.dtype(
    [
        *((name, "i8") for name in ("steps", "episodes", "pause_at", "paused_in")),
        ("episode_return", "f8"),
        ("return_sum", "f8"),  # over finished episodes
    ]
)
NOT_PAUSED = -1
EXPLORING_STEPS = 8  # few, so that the random first actions are a good share of all
# Seeding an env costs as much as several steps, so one seed serves this many steps or so.
STEPS_PER_SEED = 1000


class Counted(NamedTuple):
    """Counts steps and episodes, and can pause an episode, so that no episode outlasts a budget.

    To the method a pause looks like a time limit, but the next `reset` goes on where it left off.
    """

    env: Any
    counts: Any  # COUNTS (1,), or for plain Python a list of one dict, which is quicker there

    def reset(self) -> tuple[int, None]:
        now = self.counts[0]
        row, now["paused_in"] = now["paused_in"], NOT_PAUSED
        if row == NOT_PAUSED:
            row, now["episode_return"] = self.env.reset()[0], 0.0
        return row, None

    def step(self, action: int) -> Step:
        now = self.counts[0]
        row, reward, terminated, truncated, _ = self.env.step(action)
        now["steps"] += 1
        now["episode_return"] += reward
        if terminated | truncated:
            now["episodes"] += 1
            now["return_sum"] += now["episode_return"]
        elif now["steps"] >= now["pause_at"]:
            now["paused_in"], truncated = row, True
        return row, reward, terminated, truncated, None


class SampledEnv(NamedTuple):
    """Draws its steps from a model. Given the same draws, it plays the real env's episodes."""

    outcomes: Array
    start_states: Array
    time_limit: int
    period_of: Array
    exploring_starts: bool  # episodes begin in any state, at any time, and are cut short
    position: Array  # POSITION (1,)
    rng: Generator

    @classmethod
    def of(cls, model: Model, rng: Generator, exploring_starts: bool = False) -> "SampledEnv":
        if exploring_starts:
            model = model._replace(start_states=np.flatnonzero(~model.ends()))
        return cls(*model, exploring_starts, np.zeros(1, POSITION), rng)

    def reset(self) -> tuple[int, None]:
        now = self.position[0]
        drawn = int(self.rng.random() * len(self.start_states))
        now["state"], now["steps_left"] = self.start_states[drawn], self.time_limit
        if self.exploring_starts:
            if len(self.period_of) > 1:
                now["steps_left"] -= int(self.rng.random() * self.time_limit)
            now["cut_at"] = max(0, now["steps_left"] - EXPLORING_STEPS)
        return self.row(), None

    def step(self, action: int) -> Step:
        now = self.position[0]
        outcomes = self.outcomes[now["state"], action]
        draw, total, drawn = self.rng.random(), 0.0, 0
        for index in range(len(outcomes) - 1):
            total += outcomes[index]["chance"]
            drawn += total <= draw
        outcome = outcomes[drawn]
        now["state"] = outcome["state"]
        now["steps_left"] -= 1
        truncated, timed = now["steps_left"] == now["cut_at"], len(self.period_of) > 1
        terminated = outcome["terminal"] | (timed & (now["steps_left"] == 0))
        return self.row(), outcome["reward"], terminated, truncated, None

    def row(self) -> int:
        now = self.position[0]
        row: int = now["state"]
        if len(self.period_of) > 1:
            row = row * (self.period_of[-1] + 1) + self.period_of[now["steps_left"]]
        return row

    def snapshot(self) -> dict[str, Any]:
        return {"position": self.position[0].item()}

    def restore(self, values: dict[str, Any]) -> None:
        self.position[0] = tuple(values["position"])


class RealEnv:
    """A Gymnasium env. Its last seed and the actions since then restore it, whatever it is."""

    def __init__(
        self, env: gymnasium.Env[Any, Any], rng: Generator, on_end: Callable[[dict[str, Any]], None]
    ) -> None:
        self._env, self._rng, self._on_end = env, rng, on_end
        self._row_of = Rows(env.observation_space).of
        self._seed = 0
        self._actions: list[int] = []

    def reset(self) -> tuple[int, None]:
        if 0 < len(self._actions) < STEPS_PER_SEED:
            return self._row_of(self._env.reset()[0]), None
        self._seed, self._actions = int(self._rng.integers(*EPISODE_SEEDS)), []
        return self._row_of(self._env.reset(seed=self._seed)[0]), None

    def step(self, action: int) -> Step:
        observation, reward, terminated, truncated, info = self._env.step(action)
        self._actions.append(int(action))
        if terminated or truncated:
            self._on_end(info)
        return self._row_of(observation), float(reward), terminated, truncated, None

    def snapshot(self) -> dict[str, Any]:
        return {"seed": self._seed, "actions": list(self._actions)}

    def restore(self, values: dict[str, Any]) -> None:
        self._seed, self._actions, ended = values["seed"], list(values["actions"]), False
        self._env.reset(seed=self._seed)
        for action in self._actions:
            if ended:
                self._env.reset()
            ended = any(self._env.step(action)[2:4])

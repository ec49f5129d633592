"""A batch of games built from the env's keywords: what every interface is a thin layer over."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from snake_env import rules
from snake_env.checks import one_of, whole_number
from snake_env.codes import COLUMN_STEP, NO_CELL, ROW_STEP, WALL, Array
from snake_env.frame_stack import stacked_space
from snake_env.levels import Cell, make_board
from snake_env.observations import OBSERVERS
from snake_env.textfiles import MapSource

MAX_BYTES = 4 * 2**30
NO_LIMIT = 2**62
IDLE_STEPS_PER_FLOOR_CELL = 4
UNIT_REWARDS = {"fruit": 1.0, "death": -1.0, "step": 0.0, "win": 0.0}


class Games:
    def __init__(
        self,
        count: int,
        max_episode_steps: int | None = None,
        *,
        size: int | tuple[int, int] | None = None,
        level: MapSource | None = None,
        observation: str = "grid",
        actions: str = "relative",
        reward: str | Mapping[str, float] = "length",
        max_idle_steps: int | None = None,
        frame_stack: int | None = None,
        **unknown: Any,
    ) -> None:
        if unknown:
            raise ValueError(
                f"Snake-v0 has no keyword {next(iter(unknown))!r}; it takes size, level, "
                "observation, actions, reward, max_idle_steps, frame_stack and render_mode"
            )
        one_of("observation", observation, OBSERVERS)
        one_of("actions", actions, ("relative", "absolute"))
        absolute = actions == "absolute"
        self.count = whole_number("num_envs", count, 1, NO_LIMIT)
        self.board = make_board(size, level)
        self.action_count = 4 if absolute else 3
        observer = OBSERVERS[observation](self.board.walls, absolute)
        self.observe = observer.observe
        self.space: spaces.Space[Any] = (
            observer.space if frame_stack is None else stacked_space(observer.space, frame_stack)
        )
        self._require_memory()

        settings = np.zeros(1, rules.RULES)
        settings["offsets"] = offsets_for(self.board.walls.shape[1])
        settings["start"] = self._numbered(self.board.start)
        settings["floor_count"] = self.board.floor_count
        settings["absolute_actions"] = absolute
        default_idle_steps = IDLE_STEPS_PER_FLOOR_CELL * self.board.floor_count
        settings["max_idle_steps"] = _limit("max_idle_steps", max_idle_steps, default_idle_steps)
        settings["max_episode_steps"] = _limit("max_episode_steps", max_episode_steps, NO_LIMIT)
        for field, value in _reward_fields(reward).items():
            settings[field] = value

        cells = self.board.walls.size
        self.state = rules.State(
            rules=settings,
            games=np.zeros(count, rules.GAME),
            grids=np.zeros((count, cells), np.uint8),
            links=np.zeros((count, cells), np.uint8),
            vacancies=np.zeros((count, 2, cells), np.uint16),
        )

    def parse_position(self, options: dict[str, Any] | None) -> tuple[Array, int]:
        """The arguments of `rules.start_games` for `reset`'s options."""
        if not options:
            return self.state.rules["start"][0], NO_CELL
        snake, food = self.board.position(options)
        return self._numbered(snake), NO_CELL if food is None else int(self._numbered([food])[0])

    def seed(self, indices: Array, seeds: Sequence[int]) -> None:
        """Clear these games, so that all that follows depends on their seeds alone."""
        walls = self.board.walls.ravel()
        floor = np.flatnonzero(~walls)
        vacancies = np.zeros((2, walls.size), np.uint16)
        vacancies[rules.CELL_IN_SLOT, : len(floor)] = floor
        vacancies[rules.SLOT_OF_CELL, floor] = np.arange(len(floor))
        self.state.vacancies[indices] = vacancies
        self.state.grids[indices] = walls * WALL
        self.state.games["length"][indices] = 0
        self.state.games["food"][indices] = NO_CELL
        self.state.games["random"][indices] = np.array([seed % 2**64 for seed in seeds], np.uint64)

    def action_masks(self) -> Array:
        masks = np.empty((self.count, self.action_count), bool)
        rules.write_action_masks(self.state, masks)
        return masks

    def _numbered(self, cells: Sequence[Cell]) -> Array:
        columns = self.board.walls.shape[1]
        return np.array([row * columns + column for row, column in cells], np.int32)

    def _require_memory(self) -> None:
        assert self.space.shape is not None and self.space.dtype is not None
        observation_bytes = math.prod(self.space.shape) * self.space.dtype.itemsize
        # The batched space's four bound arrays, the frame history and the observation itself.
        per_game = 7 * observation_bytes + 6 * self.board.walls.size + rules.GAME.itemsize
        if self.count * per_game > MAX_BYTES:
            raise ValueError(
                f"num_envs={self.count:,} needs {self.count * per_game / 2**30:,.1f} GiB of memory "
                f"and the limit is {MAX_BYTES >> 30} GiB: at most {MAX_BYTES // per_game:,} envs "
                "fit with this size, observation and frame_stack"
            )


def offsets_for(columns: int) -> Array:
    return np.array(ROW_STEP, np.int32) * columns + np.array(COLUMN_STEP, np.int32)


def _limit(keyword: str, value: int | None, default: int) -> int:
    return default if value is None else whole_number(keyword, value, 1, NO_LIMIT)


def _reward_fields(reward: Any) -> dict[str, float]:
    if isinstance(reward, Mapping):
        for key, value in reward.items():
            one_of("reward: each key", key, UNIT_REWARDS)
            if not isinstance(value, numbers.Real) or not math.isfinite(value):
                raise ValueError(f"reward[{key!r}] must be a finite number, not {value!r}")
        return {f"{key}_reward": value for key, value in {**UNIT_REWARDS, **reward}.items()}
    one_of("reward, unless it is a dict of fruit, death, step and win,", reward, ("length", "unit"))
    if reward == "unit":
        return _reward_fields({})
    return _reward_fields({"fruit": 0.0}) | {"reward_per_segment": 1.0}

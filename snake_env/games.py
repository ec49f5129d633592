"""A batch of games built from the env's keywords: what every interface is a thin layer over."""

import copy
import functools
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from snake_env import rules
from snake_env.checks import one_of, whole_number
from snake_env.codes import COLUMN_STEP, NO_CELL, NO_LEVEL, ROW_STEP, WALL, Array
from snake_env.errors import InputError
from snake_env.frame_stack import stacked_space
from snake_env.jit import filling, holding
from snake_env.level_sets import Boards, make_boards
from snake_env.levels import Board
from snake_env.observations import OBSERVERS, Observer, observer_for
from snake_env.textfiles import MapSource

MAX_BYTES = 4 * 2**30
NO_LIMIT = 2**62
IDLE_STEPS_PER_FLOOR_CELL = 4
KEYWORDS = (
    "size",
    "level",
    "levels",
    "start",
    "observation",
    "actions",
    "reward",
    "max_idle_steps",
    "frame_stack",
)
UNIT_REWARDS = {"fruit": 1.0, "death": -1.0, "step": 0.0, "win": 0.0}


OWN_ARRAYS = rules.State._fields.index("levels")  # the later ones follow from the boards

# How many games ended (-1 for an action out of range), rewards, terminated, truncated, fruits,
# and the outcomes, which the next step overwrites.
Stepped = tuple[int, Array, Array, Array, Array, Array]


class Position(NamedTuple):
    """What `reset`'s options ask for, checked."""

    level: int = NO_LEVEL
    snake: Array | None = None
    food: int = NO_CELL


class Games:
    """Owns every array that compiled code writes to, and the calls that are bound to them."""

    def __init__(
        self,
        count: int,
        max_episode_steps: int | None = None,
        *,
        size: int | tuple[int, int] | None = None,
        level: MapSource | None = None,
        levels: Sequence[Any] | Mapping[str, Any] | None = None,
        start: str = "fixed",
        observation: str = "grid",
        actions: str = "relative",
        reward: str | Mapping[str, float] = "length",
        max_idle_steps: int | None = None,
        frame_stack: int | None = None,
        **unknown: Any,
    ) -> None:
        if unknown:
            # Python's own wording: TorchRL reads it to learn which keywords to leave out.
            raise TypeError(
                f"Snake-v0 got an unexpected keyword argument {next(iter(unknown))!r}; it takes "
                f"{', '.join(KEYWORDS)} and render_mode"
            )
        one_of("start", start, ("fixed", "random"))
        one_of("observation", observation, OBSERVERS)
        one_of("actions", actions, ("relative", "absolute"))
        absolute = actions == "absolute"
        self.count = whole_number("num_envs", count, 1, NO_LIMIT)
        self.boards = make_boards(size, level, levels)
        self.action_count = 4 if absolute else 3
        self._observation = observation
        space = copy.copy(self._observer.space)  # so that it draws from a generator of its own
        self.space = space if frame_stack is None else stacked_space(space, frame_stack)
        self._require_memory()

        settings = np.zeros(1, rules.RULES)
        settings["offsets"] = offsets_for(self.boards.shape[1])
        settings["absolute_actions"] = absolute
        settings["random_start"] = start == "random"
        settings["max_idle_steps"] = _limit("max_idle_steps", max_idle_steps, 0)
        settings["idle_steps_per_cell"] = IDLE_STEPS_PER_FLOOR_CELL * (max_idle_steps is None)
        settings["max_episode_steps"] = _limit("max_episode_steps", max_episode_steps, NO_LIMIT)
        for field, value in _reward_fields(reward).items():
            settings[field] = value

        cells = math.prod(self.boards.shape)
        self.state = rules.State(
            settings,
            np.zeros(count, rules.GAME),
            np.zeros((count, cells), np.uint8),
            np.zeros((count, cells), np.uint8),
            np.zeros((count, 2, cells), np.uint16),
            *_level_tables(self.boards),
        )

    def __getstate__(self) -> dict[str, Any]:
        kept = ("count", "boards", "action_count", "space", "_observation")
        return {name: vars(self)[name] for name in kept} | {"state": self.state[:OWN_ARRAYS]}

    def __setstate__(self, kept: dict[str, Any]) -> None:
        vars(self).update(kept)
        # Copies, because joblib and Ray hand large arrays to their workers read-only.
        settings, games, *cells = (np.array(array, order="C") for array in kept["state"])
        records = settings.view(rules.RULES), games.view(rules.GAME)
        self.state = rules.State._make([*records, *cells, *_level_tables(self.boards)])

    @functools.cached_property
    def _observer(self) -> Observer:
        return observer_for(self._observation, self.boards, self.action_count == 4)

    @functools.cached_property
    def observe(self) -> Callable[[], Array]:
        return self._observer.of_all(self.state)

    @functools.cached_property
    def action_masks(self) -> Callable[[], Array]:
        shape = len(self.state.games), self.action_count
        return filling(rules.write_action_masks, self.state, shape=shape, dtype=bool)

    @functools.cached_property
    def restart_ended(self) -> Callable[[], None]:
        return holding(rules.restart_ended_games, self.state)

    @functools.cached_property
    def step_all(self) -> Callable[[Array], Stepped]:
        """Takes integer actions of the right shape."""
        types = np.int64, float, bool, bool, np.int64, np.int64
        buffers = [np.empty(len(self.state.games), dtype) for dtype in types]
        choices, rewards, terminated, truncated, fruits, outcomes = buffers
        step = holding(rules.step_games, self.state, *buffers)

        def step_all(actions: Array) -> Stepped:
            choices[...] = actions
            return (
                step(),
                rewards.copy(),
                terminated.copy(),
                truncated.copy(),
                fruits.copy(),
                outcomes,
            )

        return step_all

    def calls_for_first(self) -> tuple[Callable[..., Any], ...]:
        """For the single env: restart(), step(action) and observe()."""
        return (
            holding(rules.restart, self.state, 0, NO_LEVEL),
            holding(rules.step_first, self.state, examples=(0,)),
            self._observer.of_first(self.state),
        )

    @property
    def board(self) -> Board:
        """The first game's board."""
        return self.board_of(0)

    def board_of(self, index: int) -> Board:
        """The board that this game is on now, without padding."""
        return self.boards[self.state.games["level"][index]]

    def parse_position(self, options: dict[str, Any]) -> Position:
        for unknown in options.keys() - {"snake", "food", "level"}:
            raise InputError(f"options takes 'level', 'snake' and 'food', not {unknown!r}")
        level = NO_LEVEL
        if options.get("level") is not None:
            level = whole_number("options: level", options["level"], 0, len(self.boards) - 1)
        if "snake" not in options and options.get("food") is None:
            return Position(level)
        if level == NO_LEVEL and len(self.boards) > 1:
            raise InputError("options: with several levels, a position needs its 'level' too")
        level = max(level, 0)
        snake, food = self.boards[level].position(options)
        cell = NO_CELL if food is None else int(_numbered(self.boards, food))
        return Position(level, _numbered(self.boards, snake), cell)

    def start(self, indices: Array, position: Position) -> None:
        level, snake, food = position
        if snake is None:
            rules.restart_games(self.state, indices, level)
        else:
            rules.set_up_games(self.state, indices, level, snake, food)

    def seed(self, indices: Array, seeds: Sequence[int]) -> None:
        """Clear these games, so that all that follows depends on their seeds alone."""
        self.state.games["level"][indices] = NO_LEVEL
        self.state.games["random"][indices] = np.array([seed % 2**64 for seed in seeds], np.uint64)

    def _require_memory(self) -> None:
        assert self.space.shape is not None and self.space.dtype is not None
        observation_bytes = math.prod(self.space.shape) * self.space.dtype.itemsize
        # The batched space's four bound arrays, the frame history and the observation itself.
        per_game = 7 * observation_bytes + 6 * self.boards.walls[0].size + rules.GAME.itemsize
        if self.count * per_game > MAX_BYTES:
            raise InputError(
                f"num_envs={self.count:,} needs {self.count * per_game / 2**30:,.1f} GiB of memory "
                f"and the limit is {MAX_BYTES >> 30} GiB: at most {MAX_BYTES // per_game:,} envs "
                "fit with this size, observation and frame_stack"
            )


def seed_behind(generator: np.random.Generator, seed: int) -> int:
    """An env's `np_random_seed`, which is -1 once `np_random` has been assigned: then a draw."""
    return seed if seed >= 0 else int(generator.integers(2**63))


def offsets_for(columns: int) -> Array:
    return np.array(ROW_STEP, np.int32) * columns + np.array(COLUMN_STEP, np.int32)


def _numbered(boards: Boards, cells: Any) -> Array:
    """The numbers of cells whose last axis is (row, column)."""
    return np.asarray(np.dot(cells, (boards.shape[1], 1)), np.int32)


@functools.lru_cache(maxsize=4)  # envs with the same `levels` share them
def _level_tables(boards: Boards) -> tuple[Array, Array, Array, Array]:
    """The fields of `rules.State` that never change."""
    floor = ~boards.walls.reshape(len(boards), -1)
    levels = np.zeros(len(boards), rules.LEVEL)
    levels["rows"], levels["columns"] = boards.sizes.T
    levels["floor_count"] = floor.sum(axis=1)
    levels["start"] = _numbered(boards, boards.starts)
    counting = np.broadcast_to(np.arange(floor.shape[1], dtype=np.uint16), floor.shape)
    used_slots = counting < levels["floor_count"][:, None]
    vacancies = np.zeros((len(boards), 2, floor.shape[1]), np.uint16)
    vacancies[:, rules.CELL_IN_SLOT][used_slots] = counting[floor]
    vacancies[:, rules.SLOT_OF_CELL][floor] = counting[used_slots]
    return levels, ~floor * np.uint8(WALL), vacancies, np.array(boards.entries)


def _limit(keyword: str, value: int | None, default: int) -> int:
    return default if value is None else whole_number(keyword, value, 1, NO_LIMIT)


def _reward_fields(reward: Any) -> dict[str, float]:
    if isinstance(reward, Mapping):
        for key, value in reward.items():
            one_of("reward: each key", key, UNIT_REWARDS)
            if not isinstance(value, numbers.Real) or not math.isfinite(value):
                raise InputError(f"reward[{key!r}] must be a finite number, not {value!r}")
        return {f"{key}_reward": value for key, value in {**UNIT_REWARDS, **reward}.items()}
    one_of("reward, unless it is a dict of fruit, death, step and win,", reward, ("length", "unit"))
    if reward == "unit":
        return _reward_fields({})
    return _reward_fields({"fruit": 0.0}) | {"reward_per_segment": 1.0}

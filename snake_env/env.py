"""`Snake-v0`: one game behind Gymnasium's interface."""

import operator
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from snake_env.codes import HIT_BODY, OUTCOME_NAMES, PLAYING, Array
from snake_env.errors import InputError
from snake_env.frame_stack import FrameHistory
from snake_env.games import Games, seed_behind
from snake_env.renderer import RENDER_METADATA, Renderer, checked_mode

_ONLY_GAME = np.zeros(1, np.int64)


class SnakeEnv(gymnasium.Env[Any, Any]):
    """Steer a snake to the fruit until it fills the floor.

    Observation: a 10x10 grid of 0 empty, 1 food, 2 head, 3 body, 4 wall. The outer ring is wall.
    Actions: 0 forward, 1 turn left, 2 turn right.
    Start: three cells in the middle, heading up, and one fruit on a uniformly drawn empty cell.
    Reward: the snake's new length for a fruit, -1 for dying, otherwise 0.
    Terminated: on hitting a wall or the body, which leaves the board as it was, or on filling the
        floor. Entering the cell that the tail is leaving is legal.
    Truncated: after `max_idle_steps` steps without a fruit, by default 4 for each floor cell.
    Info: `fruits`, and `outcome`: "playing", then "won", "wall", "body" or "starved".

    The keywords `size`, `level`, `levels`, `start`, `observation`, `actions`, `reward`,
    `max_idle_steps` and `frame_stack` change these defaults; docs/environment.md has their values.
    `reset(options={"snake": [(row, column), ...], "food": (row, column)})` sets up a position.
    """

    metadata = RENDER_METADATA

    def __init__(self, render_mode: str | None = None, **keywords: Any) -> None:
        self.games = Games(1, None, **keywords)
        self.render_mode = checked_mode(render_mode)
        self.metadata = dict(RENDER_METADATA)
        self.observation_space = self.games.space
        self.action_space = gymnasium.spaces.Discrete(self.games.action_count)
        self._renderer = Renderer()
        self._history = FrameHistory(self.games.space) if keywords.get("frame_stack") else None
        self._seeded_with: np.random.Generator | None = None
        self._playing = False
        self._info: dict[str, Any] = {}
        self._step_reward = float(self.games.state.rules["step_reward"][0])
        self._action_count = self.games.action_count
        self._restart, self._step, self._observe = self.games.calls_for_first()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(("_restart", "_step", "_observe"))

    def __setstate__(self, kept: dict[str, Any]) -> None:
        vars(self).update(kept)
        self._restart, self._step, self._observe = self.games.calls_for_first()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        position = self.games.parse_position(options) if options else None
        if (
            seed is not None
            or self._seeded_with is None
            or self._seeded_with is not self._np_random
        ):
            super().reset(seed=seed if seed is None else operator.index(seed))
            self._seeded_with = self.np_random
            self.games.seed(_ONLY_GAME, [seed_behind(self.np_random, self.np_random_seed)])
        if position is None:
            self._restart()
        else:
            self.games.start(_ONLY_GAME, position)
        self._playing = True
        self._info = {"fruits": 0, "outcome": "playing"}

        observation = self._observe()
        if self._history is not None:
            self._history.fill(observation)
            observation = self._history.stack()
        if self.render_mode == "human":
            self.render()
        return observation, self._info.copy()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        try:
            choice = operator.index(action)
        except TypeError:
            choice = -1
        if not 0 <= choice < self._action_count:
            raise InputError(
                f"action must be an integer from 0 to {self._action_count - 1}, not {action!r}"
            )
        if not self._playing:
            raise ResetNeeded("No game is running: call reset() before step().")
        step, observe = self._step, self._observe  # a local is called sooner than an attribute
        event = step(choice)

        observation = observe()
        if self._history is not None:
            self._history.push(observation)
            observation = self._history.stack()
        if self.render_mode and self.render_mode == "human":
            self.render()
        if event is None:
            return observation, self._step_reward, False, False, self._info.copy()
        reward, fruits, outcome = event
        self._playing = outcome == PLAYING
        self._info = {"fruits": fruits, "outcome": OUTCOME_NAMES[outcome]}
        terminated = PLAYING < outcome <= HIT_BODY
        return observation, reward, terminated, outcome > HIT_BODY, self._info.copy()

    def action_masks(self) -> Array:
        """One bool per action: True where the move survives, and all True when none does."""
        self._require_reset("action_masks")
        mask: Array = self.games.action_masks()[0]
        return mask

    def render(self) -> Any:
        self._require_reset("render")
        frames = self._renderer.render(self.games, self.render_mode, self.metadata["render_fps"])
        return frames and frames[0]

    def close(self) -> None:
        self._renderer.close()

    def _require_reset(self, method: str) -> None:
        if self._seeded_with is None:
            raise ResetNeeded(f"Call reset() before {method}().")

"""The native vector env: many games advanced by one compiled call."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from snake_env.checks import whole_number
from snake_env.codes import OUTCOME_NAMES, PLAYING, Array
from snake_env.errors import InputError
from snake_env.frame_stack import FrameHistory
from snake_env.games import Games, Position, seed_behind
from snake_env.renderer import RENDER_METADATA, Renderer, checked_mode

_DISABLED, _SAME_STEP = AutoresetMode.DISABLED, AutoresetMode.SAME_STEP  # an enum's lookup is slow
_NAMES = np.array([*OUTCOME_NAMES, None], object)
_UNTOLD = len(OUTCOME_NAMES)  # Gymnasium leaves None for the games that an info is not about


class SnakeVectorEnv(VectorEnv[Any, Any, Any]):
    """`num_envs` games with `SnakeEnv`'s keywords. Under seed s, game i plays as seed s + i."""

    metadata = RENDER_METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        disable_env_checker: bool | None = None,  # make_vec hands it on; there is no checker here
        **keywords: Any,
    ) -> None:
        self._renderer = Renderer()  # first, because Gymnasium 1.2 closes even a half-made env
        time_limit = None if max_episode_steps == -1 else max_episode_steps
        self.games = Games(num_envs, time_limit, **keywords)
        self.num_envs = self.games.count
        self.autoreset_mode = _parse_mode(autoreset_mode)
        self.metadata = RENDER_METADATA | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = checked_mode(render_mode)
        self.single_observation_space = self.games.space
        self.single_action_space = spaces.Discrete(self.games.action_count)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        stacked = keywords.get("frame_stack")
        self._history = FrameHistory(self.games.space, self.num_envs) if stacked else None
        self._all_games = np.ones(self.num_envs, bool)
        self._all_playing = _NAMES.take(np.full(self.num_envs, PLAYING))
        self.game_seeds: list[int] = []  # the last seed of each game
        self._started = False

    @property
    def np_random_seed(self) -> Any:
        """What `reset` takes to replay these games: one seed, or a tuple with each game's."""
        seeds = self.game_seeds
        if not seeds:
            return super().np_random_seed
        return seeds[0] if seeds == list(range(seeds[0], seeds[0] + len(seeds))) else tuple(seeds)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Array, dict[str, Any]]:
        position_options = dict(options or {})
        mask = np.array(position_options.pop("reset_mask", self._all_games))
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise InputError(f"reset_mask must be {self.num_envs} bools, not {mask!r}")
        if not self._started and not mask.all():
            raise ResetNeeded("Reset every game once before using reset_mask.")
        position = self.games.parse_position(position_options)
        observations = self._begin(mask, seed, [(np.flatnonzero(mask), position)])
        return observations, _info_about(mask, np.zeros(self.num_envs, np.int64), PLAYING)

    def reset_each(self, seeds: Sequence[int | None], options: Sequence[dict[str, Any]]) -> Array:
        """Reset every game with a seed and options of its own, and return the observations."""
        if len(options) != self.num_envs:
            raise InputError(f"options must be one dict or {self.num_envs}, not {len(options)}")
        plain = np.flatnonzero([not own for own in options])
        starts = [
            (np.array([index]), self.games.parse_position(own))
            for index, own in enumerate(options)
            if own
        ]
        return self._begin(self._all_games, seeds, [(plain, Position()), *starts])

    def _begin(self, mask: Array, seed: Any, starts: list[tuple[Array, Position]]) -> Array:
        indices = np.flatnonzero(mask)
        if seed is not None or not self._started:
            self._seed(indices, seed)
        for start in starts:
            self.games.start(*start)
        self._started = True

        observations = self.games.observe()
        if self._history is not None:
            self._history.fill_envs(indices, observations[indices])
            observations = self._history.stack()
        if self.render_mode == "human":
            self.render()
        return observations

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        observations, rewards, terminated, truncated, fruits, outcomes, finals = self.advance(
            actions
        )
        if outcomes is None or finals is not None:
            names = self._all_playing.copy()
        else:
            names = _NAMES.take(outcomes)
        info: dict[str, Any] = {
            "fruits": fruits,
            "_fruits": self._all_games.copy(),
            "outcome": names,
            "_outcome": self._all_games.copy(),
        }
        if outcomes is not None and finals is not None:
            ended = outcomes != PLAYING
            info["fruits"] = fruits * ~ended
            info["final_obs"], info["_final_obs"] = np.empty(self.num_envs, object), ended
            info["final_obs"][ended] = np.fromiter(finals, object, len(finals))
            info["final_info"], info["_final_info"] = (
                _info_about(ended, fruits, outcomes),
                ended.copy(),
            )
        return observations, rewards, terminated, truncated, info

    def advance(
        self, actions: Any
    ) -> tuple[Array, Array, Array, Array, Array, Array | None, Array | None]:
        """`step`, with three things in place of its info: the fruits before any restart, the
        outcome codes if a game ended, and the last observations of the games that restarted."""
        games, history, mode = self.games, self._history, self.autoreset_mode
        choices = np.asarray(actions)
        if choices.shape != (self.num_envs,) or choices.dtype.kind not in "iu":
            raise self._bad_actions(actions)
        self._require_reset("step")
        if history is not None or mode is _DISABLED:
            (finished,) = (games.state.games["outcome"] != PLAYING).nonzero()
            if mode is _DISABLED and len(finished):
                raise ResetNeeded(f"Game {finished[0]} has ended: reset it with reset_mask.")

        ended_count, rewards, terminated, truncated, fruits, outcomes = games.step_all(choices)
        if ended_count < 0:
            raise self._bad_actions(actions)
        observations = games.observe()
        if history is not None:
            history.push(observations)
            if len(finished):
                history.fill_envs(finished, observations[finished])

        finals = None
        if ended_count and mode is _SAME_STEP:
            (ended,) = (outcomes != PLAYING).nonzero()
            finals = observations[ended] if history is None else history.stack_of(ended)
            games.restart_ended()
            observations = games.observe()
            if history is not None:
                history.fill_envs(ended, observations[ended])
        if history is not None:
            observations = history.stack()
        if self.render_mode == "human":
            self.render()
        codes = outcomes if ended_count else None
        return observations, rewards, terminated, truncated, fruits, codes, finals

    def action_masks(self) -> Array:
        """(num_envs, actions) bools: True where the move survives, and all True when none does."""
        self._require_reset("action_masks")
        return self.games.action_masks()

    def render(self) -> Any:
        """One frame per game; "human" shows them side by side in one window."""
        self._require_reset("render")
        return self._renderer.render(self.games, self.render_mode, self.metadata["render_fps"])

    def close_extras(self, **kwargs: Any) -> None:
        self._renderer.close()

    def _seed(self, indices: Array, seed: Any) -> None:
        seeds: list[int | None] = [None] * self.num_envs
        if isinstance(seed, Sequence | np.ndarray):
            if len(seed) != self.num_envs:
                raise InputError(f"seed must be one integer or {self.num_envs}, not {len(seed)}")
            seeds = [one if one is None else whole_number("seed", one, 0, 2**129) for one in seed]
        elif seed is not None:
            first = whole_number("seed", seed, 0, 2**128)
            super().reset(seed=first)
            seeds = list(range(first, first + self.num_envs))
        if not self._started:
            first = seed_behind(self.np_random, self.np_random_seed)
            self.game_seeds = list(range(first, first + self.num_envs))
        for index in indices.tolist():
            if (own := seeds[index]) is not None:
                self.game_seeds[index] = own
        if self._started:
            indices = np.array([i for i in indices.tolist() if seeds[i] is not None], np.int64)
        self.games.seed(indices, [self.game_seeds[index] for index in indices.tolist()])

    def _require_reset(self, method: str) -> None:
        if not self._started:
            raise ResetNeeded(f"Call reset() before {method}().")

    def _bad_actions(self, actions: Any) -> InputError:
        return InputError(
            f"actions must be {self.num_envs} integers from 0 to {self.games.action_count - 1}, "
            f"not {actions!r}"
        )


def _info_about(games: Array, fruits: Array, outcomes: Array | int) -> dict[str, Any]:
    return {
        "fruits": fruits * games,
        "_fruits": games.copy(),
        "outcome": _NAMES.take(np.where(games, outcomes, _UNTOLD)),
        "_outcome": games.copy(),
    }


def _parse_mode(mode: Any) -> AutoresetMode:
    try:
        return AutoresetMode(mode)
    except ValueError:
        allowed = ", ".join(repr(member.value) for member in AutoresetMode)
        raise InputError(
            f"autoreset_mode must be an AutoresetMode or one of {allowed}, not {mode!r}"
        ) from None

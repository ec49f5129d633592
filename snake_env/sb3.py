"""The native vector env as a Stable-Baselines3 `VecEnv`."""

import functools
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from snake_env.codes import HIT_BODY, OUTCOME_NAMES, Array
from snake_env.errors import InputError
from snake_env.games import KEYWORDS
from snake_env.renderer import checked_mode
from snake_env.vector import SnakeVectorEnv


@functools.cache
def _plain_info(fruits: int) -> dict[str, Any]:
    """To be copied, which is quicker than building a dict."""
    return {"fruits": fruits, "outcome": "playing", "TimeLimit.truncated": False}


class SnakeVecEnv(VecEnv):
    """`num_envs` games with the keywords of `Snake-v0`. All games share their attributes."""

    def __init__(self, num_envs: int, **keywords: Any) -> None:
        self.native = SnakeVectorEnv(num_envs, AutoresetMode.SAME_STEP, **keywords)
        super().__init__(
            num_envs, self.native.single_observation_space, self.native.single_action_space
        )
        self.metadata = self.native.metadata
        self._fixed = {*KEYWORDS, "max_episode_steps", *dir(self.native)} - {
            "render_mode",
            "metadata",
        }

    def reset(self) -> Array:
        observations = self.native.reset_each(self._seeds, self._options)
        self.reset_infos = [{"fruits": 0, "outcome": "playing"} for _ in range(self.num_envs)]
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        results = self.native.advance(self._actions)
        observations, rewards, terminated, truncated, fruits, outcomes, finals = results
        dones = terminated | truncated
        infos = list(map(dict.copy, map(_plain_info, fruits.tolist())))
        if outcomes is not None and finals is not None:
            (ended,) = dones.nonzero()
            for index, outcome, final in zip(
                ended.tolist(), outcomes[ended].tolist(), finals, strict=True
            ):
                info = infos[index]
                info["outcome"], info["terminal_observation"] = OUTCOME_NAMES[outcome], final
                info["TimeLimit.truncated"] = outcome > HIT_BODY
        return observations, rewards.astype(np.float32), dones, infos

    def close(self) -> None:
        self.native.close()

    def get_images(self) -> Sequence[Array | None]:
        return list(self.native.render())

    def render(self, mode: str | None = None) -> Any:
        return super().render(mode) if self.render_mode == "rgb_array" else self.native.render()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name == "np_random_seed":
            seed = self.native.np_random_seed
            return [
                seed[i] if isinstance(seed, tuple) else seed + i for i in self._get_indices(indices)
            ]
        per_game = attr_name in ("observation_space", "action_space")
        value = getattr(self.native, f"single_{attr_name}" if per_game else attr_name)
        return [value for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if len(set(self._get_indices(indices))) != self.num_envs:
            raise InputError("indices must be None: the games of a SnakeVecEnv share attributes")
        if attr_name in self._fixed:
            raise InputError(f"{attr_name} cannot change: make a new SnakeVecEnv")
        if attr_name == "render_mode":
            self.render_mode = checked_mode(value)
        setattr(self.native, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name not in ("action_masks", "render"):
            raise InputError(f"method_name must be 'action_masks' or 'render', not {method_name!r}")
        results = getattr(self.native, method_name)(*args, **kwargs)
        return [None if results is None else results[i] for i in self._get_indices(indices)]

    def env_is_wrapped(
        self,
        wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]],
        indices: VecEnvIndices = None,
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

"""Vector envs of any Gymnasium env, in the one form that the learners expect."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper
from gymnasium.wrappers import TransformObservation

from snake_agents.agent import as_arrays
from snake_env.codes import Array

Env = gymnasium.Env[Any, Any]


def makers(envs: list[Env]) -> list[Callable[[], Env]]:
    """What vector envs are built from. A Tuple of Discrete becomes MultiDiscrete."""
    if (space := as_arrays(envs[0].observation_space)) is not envs[0].observation_space:
        envs = [TransformObservation(env, np.array, space) for env in envs]
    return [lambda env=env: env for env in envs]  # type: ignore[misc]


def side_by_side(envs: list[Env], mode: AutoresetMode) -> VectorEnv[Any, Any, Any]:
    kind = _WithMasks if envs[0].has_wrapper_attr("action_masks") else SyncVectorEnv
    return kind(makers(envs), autoreset_mode=mode)


def native(
    single: Env, count: int, mode: AutoresetMode, keywords: Mapping[str, Any]
) -> VectorEnv[Any, Any, Any] | None:
    """The registered vector form of `single`, unless it lacks something that is needed."""
    assert single.spec is not None
    has_masks, space = single.has_wrapper_attr("action_masks"), as_arrays(single.observation_space)
    single.close()
    try:
        envs = gymnasium.make_vec(single.spec.id, count, "vector_entry_point", **keywords)
    except TypeError as error:
        if "max_episode_steps" not in str(error):
            raise
        return None
    lacks_masks = has_masks and not hasattr(envs.unwrapped, "action_masks")
    if lacks_masks or autoreset_mode(envs) is not mode or envs.single_observation_space != space:
        envs.close()
        return None
    return _SeededOnce(envs)


def autoreset_mode(envs: VectorEnv[Any, Any, Any]) -> AutoresetMode:
    return AutoresetMode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))


class _WithMasks(SyncVectorEnv):
    def action_masks(self) -> Array:
        return np.array(self.call("action_masks"), bool)


class _SeededOnce(VectorWrapper):
    """A native form need not seed or reset single games, so they go on from their own resets."""

    _observations: Any

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        if options and "reset_mask" in options:
            return self._observations, {}
        first = seed[0] if isinstance(seed, list) else seed
        self._observations, info = self.env.reset(seed=first, options=options)
        return self._observations, info

    def step(self, actions: Any) -> Any:
        result = self.env.step(actions)
        self._observations = result[0]
        return result

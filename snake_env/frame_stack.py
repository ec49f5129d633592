"""Frame stacking: the last k observations on a new leading axis, oldest first."""

import math
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from snake_env.checks import whole_number
from snake_env.codes import Array
from snake_env.errors import InputError

MAX_FRAMES = 256


def stacked_space(space: spaces.Space[Any], depth: int) -> spaces.Space[Any]:
    if space.shape is None:
        raise InputError(f"frame_stack needs observations that are arrays or numbers, not {space}")
    return batch_space(space, whole_number("frame_stack", depth, 1, MAX_FRAMES))


class FrameHistory:
    """The recent frames of one env, or of each env of a batch.

    A window slides along a longer tape, so that a step writes one frame rather than shifting all.
    """

    def __init__(self, stacked: spaces.Space[Any], num_envs: int | None = None) -> None:
        assert stacked.shape is not None
        depth, *frame_shape = stacked.shape
        batch = () if num_envs is None else (num_envs,)
        spare = max(depth, min(64, 2**14 // math.prod([*batch, *frame_shape])))
        self._tape = np.zeros((*batch, depth + spare, *frame_shape), stacked.dtype)
        envs = (slice(None),) * len(batch)
        self._windows = [(*envs, slice(start, start + depth)) for start in range(spare + 1)]
        self._newest: list[Any] = [(*envs, start + depth - 1) for start in range(spare + 1)]
        self._position = 0

    def __setstate__(self, kept: dict[str, Any]) -> None:
        # A copy, because joblib and Ray hand large arrays to their workers read-only.
        vars(self).update(kept, _tape=np.array(kept["_tape"]))

    def push(self, frames: Any) -> None:
        position = self._position + 1
        if position == len(self._windows):
            self._tape[self._windows[0]] = self._tape[self._windows[-1]]
            position = 1
        self._tape[self._newest[position]] = frames
        self._position = position

    def fill(self, frame: Any) -> None:
        """Begin the one env's episode."""
        self._tape[self._windows[self._position]] = frame

    def fill_envs(self, envs: Array, frames: Array) -> None:
        """Begin episodes in the envs with these indices, given a frame for each of them."""
        self._tape[envs, self._windows[self._position][1]] = frames[:, None]

    def stack(self) -> Array:
        return self._tape[self._windows[self._position]].copy()

    def stack_of(self, envs: Array) -> Array:
        return self._tape[envs, self._windows[self._position][1]]


class FrameStack(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Observe the last `frame_stack` frames. An episode's first frame is repeated to fill them."""

    def __init__(self, env: gymnasium.Env[Any, Any], frame_stack: int) -> None:
        RecordConstructorArgs.__init__(self, frame_stack=frame_stack)
        gymnasium.Wrapper.__init__(self, env)
        self.observation_space = stacked_space(env.observation_space, frame_stack)
        self._history = FrameHistory(self.observation_space)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        frame, info = self.env.reset(seed=seed, options=options)
        self._history.fill(frame)
        return self._history.stack(), info

    def step(self, action: Any) -> tuple[Array, SupportsFloat, bool, bool, dict[str, Any]]:
        frame, reward, terminated, truncated, info = self.env.step(action)
        self._history.push(frame)
        return self._history.stack(), reward, terminated, truncated, info


class VectorFrameStack(VectorWrapper, RecordConstructorArgs):
    """`FrameStack` for a vector env in any autoreset mode. No stack crosses episodes."""

    def __init__(self, env: VectorEnv[Any, Any, Any], frame_stack: int) -> None:
        RecordConstructorArgs.__init__(self, frame_stack=frame_stack)
        VectorWrapper.__init__(self, env)
        self.single_observation_space = stacked_space(env.single_observation_space, frame_stack)
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        self._history = FrameHistory(self.single_observation_space, env.num_envs)
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._ended = np.zeros(env.num_envs, bool)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        envs = np.flatnonzero((options or {}).get("reset_mask", np.ones(self.num_envs)))
        # A copy, because SyncVectorEnv takes reset_mask out of the options that it is given.
        frames, info = self.env.reset(seed=seed, options=options and dict(options))
        self._history.fill_envs(envs, frames[envs])
        self._ended = self._ended.copy()  # it may have been unpickled read-only
        self._ended[envs] = False
        return self._history.stack(), info

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        frames, rewards, terminated, truncated, info = self.env.step(actions)
        self._history.push(frames)
        ended = terminated | truncated
        starting = np.flatnonzero(ended if self._mode is AutoresetMode.SAME_STEP else self._ended)
        if "final_obs" in info:
            for env, stack in zip(starting, self._history.stack_of(starting), strict=True):
                stack[-1] = info["final_obs"][env]
                info["final_obs"][env] = stack
        self._history.fill_envs(starting, frames[starting])
        self._ended = ended
        return self._history.stack(), rewards, terminated, truncated, info

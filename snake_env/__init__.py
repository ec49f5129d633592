"""Snake for Gymnasium. Importing this package registers `Snake-v0` and `SnakeLocal-v0`."""

import gymnasium

from snake_env.frame_stack import FrameStack, VectorFrameStack

__all__ = ["FrameStack", "VectorFrameStack"]

# The env checks its own call order and actions, so Gymnasium's two default wrappers would only
# slow it down. The entry points are strings so that numba loads with the first env, not here.
for _id, _keywords in {
    "Snake-v0": {},
    "SnakeLocal-v0": {"observation": "local", "reward": "unit"},
}.items():
    gymnasium.register(
        _id,
        entry_point="snake_env.env:SnakeEnv",
        vector_entry_point="snake_env.vector:SnakeVectorEnv",
        order_enforce=False,
        disable_env_checker=True,
        kwargs=_keywords,
    )

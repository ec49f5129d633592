"""Snake for Gymnasium. Importing this package registers `Snake-v0`."""

import gymnasium

from snake_env.frame_stack import FrameStack, VectorFrameStack

__all__ = ["FrameStack", "VectorFrameStack"]

# The env checks its own call order and actions, so Gymnasium's two default wrappers would only
# slow it down. The entry points are strings so that numba loads with the first env, not here.
gymnasium.register(
    "Snake-v0",
    entry_point="snake_env.env:SnakeEnv",
    vector_entry_point="snake_env.vector:SnakeVectorEnv",
    order_enforce=False,
    disable_env_checker=True,
)

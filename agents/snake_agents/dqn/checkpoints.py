"""All that our DQN needs to go on later, as arrays and JSON values."""

from typing import TYPE_CHECKING, Any

import numpy as np

from snake_agents.dqn.replay import SLOT
from snake_agents.learning import Arrays, prefixed, under
from snake_agents.networks import tensors

if TYPE_CHECKING:
    from snake_agents.dqn.learner import DQN

FIRST_SLOT = np.dtype(
    [("reward", "f4"), ("action", "i4"), ("age", "i4")]
    + [(name, "?") for name in ("terminated", "ended", "playable")]
)


def snapshot(dqn: "DQN") -> tuple[Arrays, dict[str, Any]]:
    arrays = (
        tensors.training_arrays(dqn.online, dqn.target, dqn.optimizer)
        | prefixed("average", dqn.weights())
        | prefixed("collector", dqn.collector.snapshot())
        | _held_in_place(dqn)
        | {"memory/time": np.array([dqn.memory.time])}
    )
    counts = [dqn.steps, dqn.episodes, dqn.updates]
    return arrays, {"counts": counts, "rng": dqn.rng.bit_generator.state}


def restore(dqn: "DQN", arrays: Arrays, values: dict[str, Any]) -> None:
    if "collector/since_seed" not in arrays:
        arrays = _held_in_place(dqn) | _from_first_release(arrays, dqn.config.optimizer)
    tensors.restore_training(arrays, dqn.online, dqn.target, dqn.optimizer)
    tensors.load_arrays(dqn.average.network, under("average", arrays))
    dqn.collector.restore(under("collector", arrays))
    for name, array in _held_in_place(dqn).items():
        array[...] = arrays[name]
    dqn.memory.time = int(arrays["memory/time"][0])
    dqn.steps, dqn.episodes, dqn.updates = values["counts"]
    dqn.rng.bit_generator.state = values["rng"]


def _held_in_place(dqn: "DQN") -> Arrays:
    return {
        "memory/frames": dqn.memory.frames,
        "memory/allowed": dqn.memory.allowed,
        "memory/slots": dqn.memory.slots.view(np.uint8),
        **{f"explorer/{name}": getattr(dqn.explorer, name) for name in ("held", "earned", "stuck")},
        "log/running": dqn.log.running,
    }


def _from_first_release(arrays: Arrays, optimizer: str) -> Arrays:
    """0.1.0 seeded every episode, stored no values, and kept RMSprop's state under Adam's names."""
    old = arrays["memory/slots"].view(FIRST_SLOT)
    slots = np.zeros(old.shape, SLOT)
    for name in FIRST_SLOT.names or ():
        slots[name] = old[name]
    if optimizer == "rmsprop":
        arrays = {
            name.replace("exp_avg_sq", "square_avg"): array
            for name, array in arrays.items()
            if not name.endswith("exp_avg")
        }
    return arrays | {
        "memory/slots": slots.view(np.uint8),
        "collector/since_seed": arrays["collector/ages"].copy(),
    }

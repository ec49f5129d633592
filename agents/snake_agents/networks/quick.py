"""A dense network's values for one observation, in NumPy.

For so little work, PyTorch's cost for each call is four times that of the arithmetic.
"""

from collections.abc import Callable

import numpy as np
from torch import nn

from snake_agents.networks.layers import FlatEncoder, Heads, Scale
from snake_env.codes import Array

Step = Callable[[Array], Array]
ZERO = np.zeros((), np.float32)


def in_numpy(module: nn.Module) -> Step:
    """It reads the module's own memory, so it follows any change to the weights.

    Raises NotImplementedError for a layer that it does not know.
    """
    match module:
        case nn.Sequential():
            return _chained([in_numpy(layer) for layer in module])
        case FlatEncoder(classes=None):
            scale = None if module.scale is None else module.scale.numpy()
            return np.ndarray.ravel if scale is None else lambda x: x.ravel() * scale
        case nn.Linear() if module.bias is not None:
            weights, biases = module.weight.detach().numpy(), module.bias.detach().numpy()
            return lambda x: weights.dot(x) + biases
        case nn.ReLU():
            return lambda x: np.maximum(x, ZERO)
        case nn.LeakyReLU():
            return lambda x: np.maximum(x, x * module.negative_slope)
        case Scale():
            return lambda x: x * module.factor
        case Heads():
            return _one_of([in_numpy(stack) for stack in module.stacks], module.width)
    raise NotImplementedError(type(module).__name__)


def _chained(steps: list[Step]) -> Step:
    def run(x: Array) -> Array:
        for step in steps:
            x = step(x)
        return x

    return run


def _one_of(stacks: list[Step], width: int) -> Step:
    def run(x: Array) -> Array:
        kind, outputs = x[-len(stacks) :].argmax(), np.zeros((len(stacks), width), np.float32)
        outputs[kind] = stacks[kind](x)
        return outputs.ravel()

    return run

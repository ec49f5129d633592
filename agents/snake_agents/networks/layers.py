"""The general encoders and the dense layers that a Q-network is built from."""

import itertools
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from snake_agents.config import NetworkConfig
from snake_env.errors import InputError


class FlatEncoder(nn.Module):
    def __init__(self, space: spaces.Space[Any], input_scale: tuple[float, ...] = ()) -> None:
        super().__init__()
        self.classes = None
        if isinstance(space, spaces.Discrete):
            self.classes = [int(space.n)]
        elif isinstance(space, spaces.MultiDiscrete):
            self.classes = space.nvec.ravel().tolist()
        self.starts = np.ravel(getattr(space, "start", 0)).tolist()
        if input_scale and (self.classes or (len(input_scale),) != space.shape):
            raise InputError(f"input_scale needs one number for each of those in {space}")
        self.scale: Tensor | None
        scale = torch.tensor(input_scale or 1.0) * _pixel_scale(space)
        self.register_buffer("scale", None if (scale == 1).all() else scale, persistent=False)

    def forward(self, observations: Tensor) -> Tensor:
        flat = observations.flatten(1) if observations.ndim > 1 else observations[:, None]
        # Stable-Baselines3 hands over discrete observations already one-hot.
        if self.classes is not None and not flat.is_floating_point():
            parts = zip(flat.long().T, self.starts, self.classes, strict=True)
            flat = torch.cat([nn.functional.one_hot(x - start, n) for x, start, n in parts], dim=1)
        return flat.float() if self.scale is None else flat * self.scale


class ConvEncoder(nn.Module):
    def __init__(self, space: spaces.Space[Any], channels: tuple[int, ...]) -> None:
        super().__init__()
        shape = space.shape or ()
        if len(shape) != 3 or min(shape[1:]) <= 2 * len(channels):
            raise InputError(
                f"the conv encoder needs (channels, rows, columns) observations over "
                f"{2 * len(channels)} a side, not {shape}; use frame_stack or planes"
            )
        self.scale = _pixel_scale(space)
        self.layers = nn.Sequential()
        for inputs, outputs in zip((shape[0], *channels), channels, strict=False):
            self.layers.extend([nn.Conv2d(inputs, outputs, 3), nn.ReLU(inplace=True)])
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, observations: Tensor) -> Tensor:
        images = observations.contiguous(memory_format=torch.channels_last).float() * self.scale
        maps: Tensor = self.layers(images)
        return maps.permute(0, 2, 3, 1).flatten(1)


class Scale(nn.Module):
    def __init__(self, factor: float) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, features: Tensor) -> Tensor:
        return features * self.factor


class Heads(nn.Module):
    """Separate layers for each kind of observation, so that the kinds cannot interfere.

    Each kind fills its own part of the output, and so meets its own weights in the next layer.
    """

    def __init__(self, inputs: int, config: NetworkConfig) -> None:
        super().__init__()
        hidden, count = config.hidden, config.heads
        if inputs <= count or not hidden:
            raise InputError(f"heads={count} needs hidden layers and a longer observation")
        self.stacks = nn.ModuleList(
            nn.Sequential(*dense(inputs, hidden, config.leak)) for _ in range(count)
        )
        self.width = hidden[-1]

    def forward(self, inputs: Tensor) -> Tensor:
        kinds = inputs[:, -len(self.stacks) :].argmax(dim=1)
        rows = kinds.argsort(stable=True)
        counts = kinds.bincount(minlength=len(self.stacks)).tolist()
        parts = zip(self.stacks, torch.split(inputs.index_select(0, rows), counts), strict=True)
        features = torch.cat([stack(part) for stack, part in parts if len(part)])
        outputs = features.new_zeros(len(inputs) * len(self.stacks), self.width)
        places = rows * len(self.stacks) + kinds[rows]
        return outputs.index_copy_(0, places, features).view(len(inputs), -1)


def dense(inputs: int, hidden: tuple[int, ...], leak: float) -> list[nn.Module]:
    rectifier = nn.LeakyReLU(leak, inplace=True) if leak else nn.ReLU(inplace=True)
    pairs = itertools.pairwise((inputs, *hidden))
    return [layer for pair in pairs for layer in (nn.Linear(*pair), rectifier)]


def _pixel_scale(space: spaces.Space[Any]) -> float:
    is_image = isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.high.max() == 255
    return 1 / 255 if is_image else 1.0

"""The Q-network, and the agent that plays by it."""

import copy
import itertools
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from snake_agents.agent import ValueAgent, discrete_size
from snake_agents.config import NetworkConfig
from snake_agents.networks.snake_encoder import SnakeEncoder
from snake_env.codes import Array
from snake_env.errors import InputError

VALUES_CHUNK = 512  # larger batches fall out of the cache and run slower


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
            nn.Sequential(*_dense(inputs, hidden, config.leak)) for _ in range(count)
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


def _dense(inputs: int, hidden: tuple[int, ...], leak: float) -> list[nn.Module]:
    rectifier = nn.LeakyReLU(leak, inplace=True) if leak else nn.ReLU(inplace=True)
    pairs = itertools.pairwise((inputs, *hidden))
    return [layer for pair in pairs for layer in (nn.Linear(*pair), rectifier)]


def make_body(space: spaces.Space[Any], config: NetworkConfig) -> tuple[nn.Sequential, int]:
    """Everything below the output layer, and its output's width."""
    if space.shape is None:
        raise InputError(f"a DQN needs observations that are arrays or numbers, not {space}")
    encoder: nn.Module
    hidden = config.hidden
    if config.encoder == "snake":
        encoder, hidden = SnakeEncoder(space, config), hidden[1:]  # it holds the first itself
    elif config.encoder == "conv":
        encoder = ConvEncoder(space, config.channels)
    else:
        encoder = FlatEncoder(space, config.input_scale)
    body = nn.Sequential(encoder)
    width = encoder(
        torch.as_tensor(np.full((1, *space.shape), getattr(space, "start", 0), space.dtype))
    ).shape[1]
    body.extend([Heads(width, config)] if config.heads > 1 else _dense(width, hidden, config.leak))
    width = config.heads * hidden[-1] if hidden else width
    if config.value_scale != 1:
        body.append(Scale(config.value_scale))
    return body, width


class QNetwork(nn.Module):
    def __init__(
        self,
        observations: spaces.Space[Any],
        actions: spaces.Space[Any],
        config: NetworkConfig,
        dueling: bool = False,
    ) -> None:
        super().__init__()
        self.observation_space, self.action_space = observations, actions
        self.action_count = discrete_size(actions, "a DQN's actions", "choose another env")
        self.dueling = dueling
        self.body, width = make_body(observations, config)
        self.head = nn.Linear(width, self.action_count + dueling)

    def forward(self, observations: Tensor) -> Tensor:
        features = observations
        for layer in self.body:
            features = layer.forward(features)  # calling a module costs more than a small layer
        outputs = self.head.forward(features)
        if not self.dueling:
            return outputs
        value, advantages = outputs[:, :1], outputs[:, 1:]
        return value + advantages - advantages.mean(dim=1, keepdim=True)

    def values(self, observations: Array) -> Array:
        """`forward` for arrays, without gradients."""
        if not (observations.flags.c_contiguous and observations.flags.writeable):
            observations = observations.copy()
        batch = torch.from_numpy(observations).to(self.head.weight.device)
        with torch.inference_mode():
            if len(batch) <= VALUES_CHUNK:
                return self.forward(batch).cpu().numpy()
            chunks = [self(chunk).cpu().numpy() for chunk in torch.split(batch, VALUES_CHUNK)]
        return np.concatenate(chunks)

    def for_play(self) -> "QNetwork":
        """A copy on the CPU, as it will be once saved and loaded."""
        return copy.deepcopy(self).cpu()


class NetworkAgent(ValueAgent):
    def __init__(self, network: QNetwork) -> None:
        super().__init__(network.observation_space, network.action_space)
        self.network = network

    def values(self, observations: Array) -> Array:
        if len(observations) == 0:
            return np.empty((0, self.network.action_count), np.float32)
        return self.network.values(observations.astype(self.observation_space.dtype, copy=False))


def _pixel_scale(space: spaces.Space[Any]) -> float:
    is_image = isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.high.max() == 255
    return 1 / 255 if is_image else 1.0

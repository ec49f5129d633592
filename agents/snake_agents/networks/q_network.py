"""The Q-network, and the agent that plays by it."""

import copy
import functools
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from snake_agents.agent import ValueAgent, discrete_size
from snake_agents.config import NetworkConfig
from snake_agents.networks.layers import ConvEncoder, FlatEncoder, Heads, Scale, dense
from snake_agents.networks.quick import Step, in_numpy
from snake_agents.networks.snake_encoder import SnakeEncoder
from snake_env.codes import Array
from snake_env.errors import InputError

VALUES_CHUNK = 512  # larger batches fall out of the cache and run slower
PROBES = 8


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
    body.extend([Heads(width, config)] if config.heads > 1 else dense(width, hidden, config.leak))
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

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_values_of_one"}

    def values(self, observations: Array) -> Array:
        if len(observations) == 0:
            return np.empty((0, self.network.action_count), np.float32)
        observations = observations.astype(self.observation_space.dtype, copy=False)
        if len(observations) == 1 and self._values_of_one:
            return self._values_of_one(observations.astype(np.float32, copy=False))[None]
        return self.network.values(observations)

    @functools.cached_property
    def _values_of_one(self) -> Step | None:
        """None unless NumPy gives what `forward` does, so that any edit to the network counts."""
        try:
            quick = in_numpy(nn.Sequential(self.network.body, self.network.head))
        except NotImplementedError:
            return None
        shape = PROBES, *(self.observation_space.shape or ())
        probes = np.random.default_rng(0).standard_normal(shape, np.float32)
        true, got = self.network.values(probes), np.array([quick(probe) for probe in probes])
        agree = got.shape == true.shape and np.allclose(got, true, atol=1e-5 * abs(true).max())
        return quick if agree else None

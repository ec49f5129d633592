"""What our DQN adds to the plain one, each turned on by one setting.

exploration.py and returns.py have the rest.
"""

import copy

import torch
from torch import Tensor

from snake_agents.config import DQNConfig
from snake_agents.networks.adam import AdamW, Optimizer
from snake_agents.networks.q_network import QNetwork
from snake_agents.networks.tensors import adam_options, weights_of

WARM_UP_UPDATES = 50


def advantage(q_taken: Tensor, q: Tensor, limit: float) -> Tensor:
    """`advantage_learning`: Q(s, a) - max_b Q(s, b), of which the target gets a share alpha.

    The best action keeps its value and the others sink (Bellemare et al., 2016). With gamma near 1
    their true values lie so close that a network's errors would reorder them.
    """
    return (q_taken - q.amax(dim=1)).clamp(min=-limit)


def double(next_q: Tensor, chooser_q: Tensor) -> Tensor:
    """`double`: only the online network's choice is left to the max (van Hasselt et al., 2016)."""
    return next_q.gather(1, chooser_q.argmax(dim=1, keepdim=True))


def penalty(q: Tensor, actions: Tensor, gap: float) -> Tensor:
    """`conservatism`: the mean of tau log sum_b exp(Q(s, b) / tau) - Q(s, a) (Kumar et al., 2020).

    It holds untried actions a few times tau, the `gap`, below those in the memory.
    """
    return gap * torch.nn.functional.cross_entropy(q / gap, actions)


def among(allowed: Tensor | None, q: Tensor) -> Tensor:
    """`safe_moves`: no max ever picks a move that the env's mask rules out."""
    return q if allowed is None else q.where(allowed, -torch.inf)


def fatal_error(q: Tensor, allowed: Tensor, reward: float) -> Tensor:
    """`safe_moves`: a move that is masked for being fatal is never tried, so it is taught."""
    return ((q - reward) * ~allowed).square().sum() / len(q)


class WeightAverage:
    """`average_over`: a moving average of the weights, which plays with less noise than they do."""

    def __init__(self, online: QNetwork, span: int) -> None:
        self.network = copy.deepcopy(online) if span > 1 else online
        self._average, self._newest = weights_of(self.network), weights_of(online)
        self._span = span

    def follow(self, updates: int) -> None:
        if self._span > 1:
            torch._foreach_lerp_(self._average, self._newest, 1 / min(self._span, updates))


def make_optimizer(network: QNetwork, config: DQNConfig) -> Optimizer:
    if config.optimizer == "adam":
        return AdamW(network.parameters(), **adam_options(config))
    return torch.optim.RMSprop(
        network.parameters(), alpha=0.9, eps=1e-7, weight_decay=config.weight_decay, foreach=True
    )


def warm_up(updates: int, config: DQNConfig) -> float:
    """The share of the learning rate to use: Adam's first steps rest on too few gradients."""
    return min(1.0, updates / WARM_UP_UPDATES) if config.optimizer == "adam" else 1.0

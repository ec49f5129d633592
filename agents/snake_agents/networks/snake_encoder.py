"""The first layers of the Snake networks."""

from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor, nn

from snake_agents.config import NetworkConfig
from snake_agents.networks.snake_views import BOARD_PLANES, Viewer


class SnakeEncoder(nn.Module):
    """A convolution over the whole board, joined with the head's surroundings by a dense layer."""

    def __init__(self, space: spaces.Space[Any], config: NetworkConfig) -> None:
        super().__init__()
        self.viewer = viewer = Viewer(space, config.view_radius)
        self.convolution = nn.Conv2d(BOARD_PLANES, config.board_channels, kernel_size=2, stride=2)
        self.near = nn.Linear(viewer.near_size, config.hidden[0])
        self.far = nn.Linear(viewer.block_count * config.board_channels, config.hidden[0], False)

    def forward(self, observations: Tensor) -> Tensor:
        views = self.viewer(observations.cpu().numpy())
        near, blocks = (torch.as_tensor(view, device=self.near.weight.device) for view in views)
        # The blocks do not overlap, so the convolution is one matrix product. At this size that
        # is several times faster than PyTorch's own.
        kernels, biases = self.convolution.weight.flatten(1), self.convolution.bias
        board = nn.functional.linear(blocks.flatten(0, 1), kernels, biases).relu_()
        joined: Tensor = self.near(near).addmm_(board.view(len(near), -1), self.far.weight.T)
        return joined.relu_()

"""The first layers of the Snake networks: the board as the head sees it.

The encoder only rearranges the observation, and knows nothing of the rules. Centring on the head
lets one weight mean "the cell on my left" everywhere, which plain convolutions are slow to learn.
"""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from snake_agents.config import NetworkConfig
from snake_env import codes

# A safe way to fill the board is to keep to one-way lanes, which alternate with the parity of the
# row and the column. Weighting that input makes the network find them sooner.
PARITY_WEIGHT = 3.0
BOARD_PLANES = slice(codes.FOOD_PLANE, codes.TAIL_PLANE + 1)


class SnakeEncoder(nn.Module):
    """Joins four views: convolutions around the head, a coarse convolution over the whole board,
    the fruit's offset from the head, and the parity of the head's row and column."""

    windows: Tensor
    parities: Tensor
    offsets: Tensor

    def __init__(self, space: spaces.Space[Any], config: NetworkConfig) -> None:
        super().__init__()
        shape = space.shape or ()
        highest = space.high.max() if isinstance(space, spaces.Box) and len(shape) == 3 else None
        self.to_planes: nn.Module
        if highest == codes.WALL and shape[0] > 1:
            self.to_planes = FramesToPlanes(max(shape[1:]))
        elif highest == 255 and shape[0] == codes.PLANE_COUNT and shape[1] == shape[2]:
            self.to_planes = nn.Identity()
        else:
            raise ValueError(
                'the snake encoder needs Snake\'s observation = "egocentric", or "grid" with a '
                f"frame_stack of 2 or more, not observations of shape {shape}"
            )
        if len(config.channels) > config.view_radius:
            raise ValueError("view_radius must be at least the number of convolutions in channels")
        self.side = side = max(shape[1:])

        rows, columns = np.divmod(np.arange(side * side), side)
        reach = np.arange(-config.view_radius, config.view_radius + 1)
        # Clipping repeats the border, so whatever lies beyond the board looks like wall.
        window_rows = np.clip(rows[:, None, None] + reach[:, None], 0, side - 1)
        window_columns = np.clip(columns[:, None, None] + reach, 0, side - 1)
        constants = {
            "windows": torch.tensor(window_rows * side + window_columns),
            "parities": PARITY_WEIGHT * torch.eye(4)[rows % 2 * 2 + columns % 2],
            "offsets": torch.eye(2 * side - 1)[:, 2:-2].contiguous(),  # no fruit is in the border
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

        self.near = nn.Sequential()
        for inputs, outputs in zip((3, *config.channels), config.channels, strict=False):
            self.near.extend([nn.Conv2d(inputs, outputs, 3), nn.ReLU(inplace=True)])
        self.far = nn.Sequential(nn.Conv2d(4, config.board_channels, 2, 2), nn.ReLU(inplace=True))
        self.near.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.far.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, observations: Tensor) -> Tensor:
        planes = self.to_planes(observations.to(torch.uint8))
        cells = planes.flatten(2)
        head, food = locate(cells[:, codes.HEAD_PLANE]), locate(cells[:, codes.FOOD_PLANE])
        blocked = cells[:, codes.WALL_PLANE] | cells[:, codes.SNAKE_PLANE]
        detail = torch.stack([blocked, cells[:, codes.FOOD_PLANE], cells[:, codes.TAIL_PLANE]], 1)
        window = self.windows.index_select(0, head)
        around = detail.gather(2, window.flatten(1)[:, None].expand(-1, 3, -1))
        side = self.side
        views = [
            _convolve(self.near, torch.unflatten(around, 2, window.shape[1:])),
            _convolve(self.far, planes[:, BOARD_PLANES, 1:-1, 1:-1]),
            self.offsets.index_select(0, food // side - head // side + side - 1),
            self.offsets.index_select(0, food % side - head % side + side - 1),
            self.parities.index_select(0, head),
        ]
        return torch.cat(views, dim=1)


class FramesToPlanes(nn.Module):
    """Stacked grids as egocentric planes. They do not show the body's order, so the tail plane
    shows where the snake has lately arrived or left."""

    turns: Tensor
    neighbours: Tensor

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side
        cells = np.arange(side * side).reshape(side, side)
        turns = np.array([np.rot90(cells, turn).ravel() for turn in range(4)])
        self.register_buffer("turns", torch.tensor(turns), persistent=False)
        steps = np.array(codes.ROW_STEP) * side + codes.COLUMN_STEP
        self.register_buffer("neighbours", torch.tensor(steps), persistent=False)

    def forward(self, frames: Tensor) -> Tensor:
        _, depth, rows, columns = frames.shape
        if rows != columns:
            padding = (0, self.side - columns, 0, self.side - rows)
            frames = nn.functional.pad(frames, padding, value=codes.WALL)
        frames = frames.flatten(2)
        behind = locate(_is(frames[:, -1], codes.HEAD))[:, None] - self.neighbours
        behind = behind.clamp(min=0)  # only a blank frame has no head
        # The neck is the last frame's head or, on an episode's first frame, the body beside it.
        was, now = frames[:, -2].gather(1, behind), frames[:, -1].gather(1, behind)
        heading = (2 * (was == codes.HEAD) + (now == codes.BODY)).argmax(dim=1)

        snake = _is(frames >> 1, codes.HEAD >> 1)  # HEAD and BODY differ only in their last bit
        changes = (snake ^ snake[:, -1:]).sum(dim=1, dtype=torch.uint8) * (255 // (depth - 1))
        turn = self.turns.index_select(0, heading)
        grid, changes = frames[:, -1].gather(1, turn), changes.gather(1, turn)
        shown = [_is(grid, code) for code in (codes.WALL, codes.FOOD, codes.HEAD)]
        planes = [255 * plane for plane in (*shown, _is(grid >> 1, codes.HEAD >> 1))]
        return torch.stack([*planes, changes], dim=1).view(len(frames), -1, self.side, self.side)


def locate(plane: Tensor) -> Tensor:
    """The index of each row's one lit cell, or 0. As a dot product it is faster than argmax."""
    indices = torch.arange(plane.shape[1], dtype=torch.float32, device=plane.device)
    with torch.autocast(plane.device.type, enabled=False):
        return (plane.clamp(max=1).float() @ indices).long()


def _is(cells: Tensor, code: int) -> Tensor:
    """`cells == code` as bytes. PyTorch vectorises byte arithmetic, but not bool results."""
    return (cells ^ code).clamp_(max=1) ^ 1


def _convolve(layers: nn.Module, planes: Tensor) -> Tensor:
    maps: Tensor = layers(planes.contiguous(memory_format=torch.channels_last).float().div_(255))
    return maps.permute(0, 2, 3, 1).flatten(1)

"""What stands under the board in a window or a GIF: the action values, and lines of text."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from snake_env import drawing
from snake_env.drawing import pygame  # type: ignore[attr-defined]  # imported without its banner
from snake_zoo.runs.loading import ZooAgent

LINE_HEIGHT, MIN_WIDTH = 24, 400


def values_of(agent: ZooAgent, observation: Any) -> dict[str, float]:
    """By the actions' names. Empty for an agent that has none."""
    values = agent.action_values(observation)
    if values is None:
        return {}
    return dict(zip(agent.env.action_names(len(values)), values.tolist(), strict=True))


def with_panel(
    frame: Any,
    lines: Sequence[str] = (),
    values: dict[str, float] | None = None,
    action: int | None = None,
) -> pygame.Surface:
    """The frame, then a bar for each action's value, then the lines of text.

    Once the game has ended there is no action, and the values of that position mean nothing.
    """
    values = values or {}
    board = pygame.surfarray.make_surface(np.asarray(frame).swapaxes(0, 1))
    width = max(board.width, MIN_WIDTH)
    picture = pygame.Surface((width, board.height + LINE_HEIGHT * (len(values) + len(lines)) + 12))
    picture.fill(drawing.BACKGROUND)
    picture.blit(board, ((width - board.width) // 2, 0))
    rows = itertools.count(board.height + 6 + LINE_HEIGHT // 2, LINE_HEIGHT)
    finite = [value for value in values.values() if np.isfinite(value)]
    low, high = min([0.0, *finite]), max([1e-9, *finite])
    for index, (name, value) in enumerate(values.items()):
        y, colour = next(rows), drawing.HEAD_COLOUR if index == action else drawing.FAINT_TEXT
        drawing.write(picture, name, colour, 22, midleft=(10, y))
        if action is not None and value in finite:
            drawing.write(picture, f"{value:.3f}", colour, 22, midright=(width - 10, y))
            start, end = sorted(90 + (width - 170) * (x - low) / (high - low) for x in (0.0, value))
            bar = (start, y - 6, max(end - start, 1), 11)
            pygame.draw.rect(picture, colour, bar, border_radius=3)
    for line, colour in zip(lines, (drawing.TEXT, drawing.FAINT_TEXT), strict=False):
        drawing.write(picture, line, colour, 20, center=(width // 2, next(rows)))
    return picture

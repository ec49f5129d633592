"""The numbers that stand for cells, directions, actions, planes and outcomes."""

from typing import Any

import numpy.typing as npt

Array = npt.NDArray[Any]
Record = Any  # one element of a structured array

EMPTY, FOOD, HEAD, BODY, WALL = range(5)

# Clockwise, so that a right turn adds one. These are also the absolute actions.
UP, RIGHT, DOWN, LEFT = range(4)
ROW_STEP = (-1, 0, 1, 0)
COLUMN_STEP = (0, 1, 0, -1)

FORWARD, TURN_LEFT, TURN_RIGHT = range(3)
QUARTER_TURNS = (0, 3, 1)

PLANE_COUNT = 6
WALL_PLANE, FOOD_PLANE, HEAD_PLANE, SNAKE_PLANE, TAIL_PLANE, DIRECTION_PLANE = range(PLANE_COUNT)
DIRECTION_SHADE = 63

# The order matters: outcomes up to HIT_BODY terminate an episode, the later ones truncate it.
PLAYING, WON, HIT_WALL, HIT_BODY, STARVED, OUT_OF_TIME = range(6)
OUTCOME_NAMES = ("playing", "won", "wall", "body", "starved", "playing")

NO_CELL = NO_LEVEL = -1
START_LENGTH = 3

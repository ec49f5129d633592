import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from snake_env import codes, local

EASTWARD = {"snake": [(2, 3), (2, 2), (3, 2)], "food": (1, 4)}


def observe(observation, options=EASTWARD, **keywords):
    env = gymnasium.make("Snake-v0", observation=observation, **{"size": 6} | keywords)
    return env.reset(options=options)[0]


def test_planes():
    wall, food, head, snake, tail, direction = observe("planes")
    grid = observe("grid")
    for plane, shown in ((wall, [4]), (food, [1]), (head, [2]), (snake, [2, 3])):
        assert np.array_equal(plane, 255 * np.isin(grid, shown))
    assert [tail[cell] for cell in EASTWARD["snake"]] == [148, 181, 255]
    assert [direction[cell] for cell in EASTWARD["snake"]] == [126, 126, 63]


def test_planes_keep_the_order_of_a_snake_far_longer_than_a_byte_counts():
    snake = [(row, column) for row in range(1, 31) for column in range(1, 31)[:: row % 2 * 2 - 1]]
    planes = observe("planes", {"snake": snake[:800]}, size=32)
    walk = [snake[799]]
    assert planes[codes.TAIL_PLANE][walk[0]] == 255 > planes[codes.TAIL_PLANE][snake[798]]
    while not planes[codes.HEAD_PLANE][walk[-1]]:
        direction = planes[codes.DIRECTION_PLANE][walk[-1]] // 63 - 1
        row, column = walk[-1]
        walk.append((row + codes.ROW_STEP[direction], column + codes.COLUMN_STEP[direction]))
    assert walk[::-1] == snake[:800]


@pytest.mark.parametrize("size", [6, (6, 9), (9, 6)])
@pytest.mark.parametrize(("neck", "turns"), [((3, 2), 0), ((2, 1), 1), ((1, 2), 2), ((2, 3), 3)])
def test_egocentric_is_the_planes_padded_and_turned(size, neck, turns):
    options = {"snake": [(2, 2), neck], "food": (4, 4)}
    planes = observe("planes", options, size=size)
    side = max(planes.shape[1:])
    padding = [(0, 0)] + [((side - n) // 2, (side - n + 1) // 2) for n in planes.shape[1:]]
    expected = np.pad(planes, padding)
    expected[0] = np.pad(planes[0], padding[1:], constant_values=255)
    expected[codes.DIRECTION_PLANE] = (expected[codes.SNAKE_PLANE] > 0) * 63
    assert np.array_equal(
        observe("egocentric", options, size=size), np.rot90(expected, turns, (1, 2))
    )

    expected[codes.DIRECTION_PLANE, 0] = 255  # the compass
    absolute = observe("egocentric", options, size=size, actions="absolute")
    assert np.array_equal(absolute, np.rot90(expected, turns, (1, 2)))


def test_the_manual_lists_the_parts_of_the_local_observation():
    page = (Path(__file__).parents[2] / "docs/environment.md").read_text("utf-8")
    listed = []
    for names, lengths in re.findall(
        r"^\| (`.*?`) \| ([\d, ]+) \|", page.split("| Part |")[1].split("\n\n")[0], re.MULTILINE
    ):
        listed += zip(re.findall(r"\w+", names), map(int, lengths.split(",")), strict=True)
    assert listed == list(local.LENGTHS.items())
    assert f"({local.SIZE},), float32" in page


def test_features():
    assert observe("features") == 0  # no danger; the fruit is ahead and to the left
    assert observe("features", actions="absolute") == 72
    cornered = {"snake": [(1, 1), (2, 1)], "food": (3, 3)}
    assert observe("features", cornered) == 1 + 2 + 8 * 8  # behind and to the right


@pytest.mark.parametrize("size", [6, 10, (7, 50), 40])
def test_pixels_show_the_grid_at_36_or_more_a_side(size):
    image, grid = observe("pixels", size=size), observe("grid", size=size)
    scale = len(image) // len(grid)
    assert min(image.shape[:2]) >= 36
    colours = image.astype(int) @ [65536, 256, 1]
    pairs = set(zip(grid.repeat(scale, 0).repeat(scale, 1).flat, colours.flat, strict=True))
    assert len(pairs) == len(np.unique(colours)) == 5

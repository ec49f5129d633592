from pathlib import Path

import gymnasium
import numpy as np
import pytest

from snake_env import drawing

POSITION = {"snake": [(1, 2), (2, 2), (2, 3)], "food": (5, 5)}


def pixel(frame, row, column):
    return tuple(frame[drawing.BAR_HEIGHT + int(40 * row), int(40 * column)])


def test_the_picture_shows_a_connected_snake_its_heading_the_score_and_the_crash():
    env = gymnasium.make("Snake-v0", render_mode="rgb_array")
    env.reset(options=POSITION)
    frame = env.render()
    assert (frame.shape, frame.dtype) == ((432, 400, 3), np.uint8)
    assert pixel(frame, 5.5, 5.5) == drawing.FRUIT_COLOUR
    assert pixel(frame, 2.5, 3.0) not in drawing.FLOORS  # between two segments
    assert pixel(frame, 1.7, 2.3) == drawing.HEAD_COLOUR != pixel(frame, 1.33, 2.3)  # an eye
    env.step(0)
    crashed = env.render()
    assert pixel(crashed, 0.8, 2.5) == drawing.WIN_COLOUR
    assert (crashed[: drawing.BAR_HEIGHT] != frame[: drawing.BAR_HEIGHT]).any()


@pytest.mark.parametrize("mode", ["rgb_array", "ansi"])
def test_a_vector_env_renders_each_game(mode):
    envs = gymnasium.make_vec("Snake-v0", 3, render_mode=mode, size=(6, 40))
    envs.reset(seed=4)
    single = gymnasium.make("Snake-v0", render_mode=mode, size=(6, 40))
    for seed, frame in zip((4, 5, 6), envs.render(), strict=True):
        single.reset(seed=seed)
        assert np.array_equal(frame, single.render())


def test_record_video():
    pytest.importorskip("moviepy")
    env = gymnasium.wrappers.RecordVideo(gymnasium.make("Snake-v0", render_mode="rgb_array"), "out")
    env.reset(seed=0)
    for _ in range(4):
        env.step(0)
    env.close()
    assert [path.stat().st_size > 1000 for path in Path("out").glob("*.mp4")] == [True]


def test_closing_one_env_leaves_the_others_window_working():
    one = gymnasium.make("Snake-v0", render_mode="human")
    other = gymnasium.make_vec("Snake-v0", 5, render_mode="human")
    lake = gymnasium.make("FrozenLake-v1", render_mode="rgb_array")
    for env in (one, other, lake):
        env.reset()
    lake.render()
    for closing in (one, one, lake):  # the lake calls pygame.quit()
        closing.close()
        other.step([1] * 5)
        surface = other._renderer._window._native.get_surface()
        assert surface.get_at((20, 60))[:3] != (0, 0, 0)
    assert one.render() is None
    one.close()
    other.close()


def test_without_a_display_human_says_so_and_rgb_array_works(python):
    code = """
import warnings, gymnasium, snake_env
env = gymnasium.make("Snake-v0", render_mode="rgb_array")
env.reset()
with warnings.catch_warnings(record=True) as caught:
    gymnasium.make("Snake-v0", render_mode="human").reset()
print(env.render().shape, caught[0].message)
"""
    output = python(code, SDL_VIDEODRIVER=None, DISPLAY=None, WAYLAND_DISPLAY=None)
    assert output.startswith("(432, 400, 3) There is no display")

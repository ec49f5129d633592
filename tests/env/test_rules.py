import copy
import pickle
from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from hypothesis import given
from hypothesis import strategies as st

from snake_env.codes import BODY, FOOD, FORWARD, HEAD, TURN_LEFT, TURN_RIGHT, WALL
from snake_env.observations import OBSERVERS

ALMOST_FULL = "*abc gfed hijk onml"


def position(picture):
    """A drawn floor: a is the head, b, c... the body, and * the fruit."""
    cells = {
        letter: (row, column)
        for row, line in enumerate(picture.split(), 1)
        for column, letter in enumerate(line, 1)
    }
    return {"snake": [cells[k] for k in sorted(cells) if k.isalpha()], "food": cells.get("*")}


def set_up(picture, **keywords):
    env = gymnasium.make("Snake-v0", size=6, render_mode="ansi", **keywords)
    env.reset(seed=0, options=position(picture))
    return env


def floor(env):
    return " ".join(row[1:-1] for row in env.render().splitlines()[1:5])


def test_the_start():
    grid, info = gymnasium.make("Snake-v0").reset(seed=0)
    assert (grid.shape, grid.dtype, info) == (
        (10, 10),
        np.uint8,
        {"fruits": 0, "outcome": "playing"},
    )
    assert [grid[4, 5], grid[5, 5], grid[6, 5]] == [HEAD, BODY, BODY]
    assert np.bincount(grid.ravel()).tolist() == [60, 1, 1, 2, 36]
    assert not (grid[1:-1, 1:-1] == WALL).any()


@pytest.mark.parametrize(
    ("action", "after"),
    [
        (FORWARD, ".^.* .o.. .o.. ...."),
        (TURN_LEFT, "...* <o.. .o.. ...."),
        (TURN_RIGHT, "...* .o>. .o.. ...."),
    ],
)
def test_plain_moves(action, after):
    env = set_up("...* .a.. .b.. .c..")
    assert env.step(action)[1:] == (0, False, False, {"fruits": 0, "outcome": "playing"})
    assert floor(env) == after


@pytest.mark.parametrize(
    ("action", "after"),
    [
        (0, ".^.* .o.. .o.. ...."),
        (1, "...* .o>. .o.. ...."),
        (2, ".^.* .o.. .o.. ...."),
        (3, "...* <o.. .o.. ...."),
    ],
)
def test_absolute_moves_where_reversing_goes_straight_on(action, after):
    env = set_up("...* .a.. .b.. .c..", actions="absolute")
    env.step(action)
    assert floor(env) == after


def test_a_fruit_grows_the_snake_and_pays_its_new_length():
    env = set_up(".*.. .a.. .b.. .c..")
    assert env.step(FORWARD)[1:] == (4, False, False, {"fruits": 1, "outcome": "playing"})
    assert floor(env).replace("*", ".") == ".^.. .o.. .o.. .o.."
    assert floor(env).count("*") == 1


@pytest.mark.parametrize(
    ("picture", "action", "outcome"),
    [(".a.* .b.. .c.. ....", FORWARD, "wall"), ("...* .ade .bc. ....", TURN_RIGHT, "body")],
)
def test_a_fatal_move_leaves_the_board_as_it_was(picture, action, outcome):
    env = set_up(picture)
    before = floor(env)
    assert env.step(action)[1:] == (-1, True, False, {"fruits": 0, "outcome": outcome})
    with pytest.raises(ResetNeeded):
        env.step(FORWARD)
    assert floor(env) == before


def test_the_head_may_take_the_cell_that_the_tail_leaves():
    env = set_up("...* .ad. .bc. ....")
    assert not env.step(TURN_RIGHT)[2]
    assert floor(env) == "...* .o>. .oo. ...."


def test_filling_the_floor_wins():
    grid, *rest = set_up(ALMOST_FULL).step(FORWARD)
    assert rest == [16, True, False, {"fruits": 1, "outcome": "won"}]
    assert FOOD not in grid


@pytest.mark.parametrize(("limit", "steps"), [(None, 64), (5, 5)])
def test_circling_is_truncated_not_terminated(limit, steps):
    env = set_up("...* .a.. .b.. .c..", max_idle_steps=limit)
    results = [env.step(TURN_LEFT) for _ in range(steps)]
    assert [result[2:4] for result in results] == [(False, False)] * (steps - 1) + [(False, True)]
    assert results[-1][4]["outcome"] == "starved"


def test_a_fruit_resets_the_idle_count():
    env = set_up("*... .... abc. ....", max_idle_steps=2)
    assert [env.step(action)[3] for action in (TURN_RIGHT, FORWARD, TURN_RIGHT)] == [False] * 3


@pytest.mark.parametrize(
    ("reward", "expected"),
    [
        ("unit", [0, 1, -1, 1]),
        ({"fruit": 2, "death": -3, "step": -0.5, "win": 10}, [-0.5, 2, -3, 12]),
        ({"win": 5}, [0, 1, -1, 6]),
    ],
)
def test_reward_settings(reward, expected):
    pictures = ["...* .a.. .b.. ....", ".*.. .a.. .b.. ....", ".a.* .b.. .... ....", ALMOST_FULL]
    assert [set_up(picture, reward=reward).step(FORWARD)[1] for picture in pictures] == expected


@pytest.mark.parametrize(
    ("picture", "mask"),
    [
        ("a..* b... c... ....", [False, False, True]),
        ("ad.* bc.. .... ....", [False, False, True]),
        ("ade* bc.. .... ....", [True, True, True]),
    ],
)
def test_action_masks(picture, mask):
    assert set_up(picture).unwrapped.action_masks().tolist() == mask


def test_fruit_is_uniform_over_the_empty_cells():
    env = gymnasium.make("Snake-v0", size=6)
    env.reset(seed=0)
    counts = Counter()
    for _ in range(13_000):
        env.step(TURN_LEFT)
        counts[int((env.reset()[0] == FOOD).argmax())] += 1
    assert len(counts) == 13
    assert all(870 < count < 1130 for count in counts.values())


@given(st.integers(0, 2**70), st.integers(6, 9), st.integers(6, 9), st.booleans())
def test_invariants_and_masks_hold_in_any_game(seed, rows, columns, absolute):
    actions = "absolute" if absolute else "relative"
    env = gymnasium.make("Snake-v0", size=(rows, columns), actions=actions)
    rng = np.random.default_rng(seed)
    env.reset(seed=seed)
    for _ in range(200):
        mask = env.unwrapped.action_masks()
        action = rng.choice(np.flatnonzero(mask))
        grid, _, terminated, truncated, info = env.step(action)
        snake = {tuple(cell) for cell in np.argwhere((grid == HEAD) | (grid == BODY))}
        assert (grid == HEAD).sum() == 1
        assert (grid == FOOD).sum() == (info["outcome"] != "won")
        assert (grid == WALL).sum() == 2 * (rows + columns) - 4
        assert len(snake) == 3 + info["fruits"]
        frontier = [snake.pop()]
        for row, column in frontier:
            beside = {(row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)}
            frontier += beside & snake
            snake -= beside
        assert not snake
        assert mask.all() or info["outcome"] not in ("wall", "body")
        if terminated or truncated:
            env.reset()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("observation", OBSERVERS)
def test_a_copy_continues_identically_and_apart(clone, observation):
    def play(env):
        seen = []
        for action in np.random.default_rng(0).integers(3, size=100):
            frame, _, terminated, truncated, _ = env.step(action)
            seen.append(env.reset()[0] if terminated or truncated else frame)
        return np.array(seen)

    env = gymnasium.make("Snake-v0", observation=observation, frame_stack=2, render_mode="human")
    env.metadata["render_fps"] = 0
    env.reset(seed=3)
    env.step(TURN_LEFT)
    twin = clone(env)
    env.render_mode = twin.render_mode = None
    assert np.array_equal(play(env), play(twin))

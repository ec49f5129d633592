import copy
import hashlib
import pickle
from collections import Counter
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snake_env import drawing
from snake_env.codes import BODY, HEAD, TURN_LEFT, WALL
from snake_env.level_sets import inline_levels, make_boards
from snake_env.levels import level_board

ROWS = ["#######", "#.....#", "#.S#..#", "#.....#", "#.....#", "#######"]
MIXED = [6, (9, 7), "donut", ROWS, {"count": 20, "size": [6, 11], "walls": 0.1, "square": False}]
STEPS = [(-1, 0), (0, 1), (1, 0), (0, -1)]


def generated(**keys):
    return make_boards(None, None, keys)


def rows_of(board):
    letters = np.where(board.walls, "#", ".")
    letters[board.start[0]] = "S"
    return ["".join(row) for row in letters]


def test_a_seed_gives_the_episodes_that_it_gave_in_the_first_release():
    digest = hashlib.sha256()
    for keywords in ({}, {"size": (6, 9)}, {"level": "rooms"}):
        env = gymnasium.make("Snake-v0", **keywords)
        env.reset(seed=3)
        for step in range(2000):
            safe = np.flatnonzero(env.action_masks())
            grid, _, terminated, truncated, _ = env.step(safe[step**2 // 7 % len(safe)])
            digest.update((env.reset()[0] if terminated or truncated else grid).tobytes())
    assert digest.hexdigest()[:16] == "bb12d374acacaf81"


def test_generated_levels_never_change():
    sets = [{"count": 50, "size": [10, 14], "walls": 0.15, "block": block} for block in (1, 2)]
    boards = make_boards(None, None, sets)
    text = "".join(row for level in range(100) for row in rows_of(boards[level]))
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "5e43984cbb9686fe"


@given(st.integers(0, 2**63 - 1), st.integers(6, 20), st.floats(0, 0.3), st.sampled_from([1, 2]))
def test_generated_levels_are_sound(seed, low, share, block):
    keys = {"size": [low, low + 3], "walls": share, "block": block, "square": False}
    boards = generated(count=4, seed=seed, **keys)
    for board in map(boards.__getitem__, range(4)):
        # A written level is checked for its border, room for the snake and a connected floor.
        assert level_board(rows_of(board)).start == board.start
        inner = board.walls[1:-1, 1:-1]
        assert all(low <= side <= low + 3 for side in board.walls.shape)
        assert abs(inner.sum() - share * inner.size) <= block**2 / 2 + 1e-9
        blocks = inner[::block, ::block]
        assert np.array_equal(inner, blocks.repeat(block, 0).repeat(block, 1))
        exits = sum(np.roll(~board.walls, step, (0, 1)).astype(int) for step in STEPS)
        assert exits[~board.walls].min() >= 2


def cycle_through_start(board):
    """The cells of a walk round a spanning tree of blocks that follows the start if any does."""

    def block_of(cell):
        return (cell[0] - 1) // 2, (cell[1] - 1) // 2

    def facing(cell):  # the two cells beside this one that lie in other blocks
        row, column = cell
        return [(row + 1 - 2 * (row % 2), column), (row, column + 1 - 2 * (column % 2))]

    floor = [(row, column) for row, column in np.argwhere(~board.walls).tolist()]
    head, middle, tail = board.start
    joins = {frozenset(map(block_of, (a, b))) for a in floor for b in facing(a) if b in floor}
    needed = frozenset(map(block_of, (head, tail)))
    (side,) = set(facing(middle)) - {head, tail}
    joins -= {needed, frozenset(map(block_of, (middle, side)))}
    tree, reached = {needed}, set(needed)
    while join := next((join for join in joins if len(join & reached) == 1), None):
        tree.add(join)
        reached |= join

    def neighbours(cell):
        for outer in facing(cell):
            if frozenset(map(block_of, (cell, outer))) in tree:
                yield outer
            else:  # along the block's closed side
                down, right = outer[0] - cell[0], outer[1] - cell[1]
                along = [(cell[0] + right, cell[1] + down), (cell[0] - right, cell[1] - down)]
                yield next(other for other in along if block_of(other) == block_of(cell))

    walk = [tail, middle]
    while walk[-1] != tail:
        (onward,) = set(neighbours(walk[-1])) - {walk[-2]}
        walk.append(onward)
    return walk[:-1]


@pytest.mark.parametrize("share", [0, 0.15, 0.4])
def test_block_levels_are_won_by_following_a_cycle_from_the_start(share):
    keys = {"count": 40, "size": [6, 12], "walls": share, "block": 2}
    env = gymnasium.make("Snake-v0", levels=keys, actions="absolute")
    for level in range(40):
        info = env.reset(seed=0, options={"level": level})[1]
        cycle = cycle_through_start(env.games.board)
        moves = [STEPS.index(tuple(step)) for step in np.diff(cycle + cycle[:1], axis=0)]
        step = 2
        while info["outcome"] == "playing":
            info = env.step(moves[step % len(moves)])[4]
            step += 1
        assert info["outcome"] == "won"


def test_a_level_depends_only_on_seed_plus_i_and_without_walls_is_the_open_board():
    keys = {"size": [8, 13], "walls": 0.1}
    long, short = generated(count=30, seed=5, **keys), generated(count=3, seed=25, **keys)
    assert [rows_of(short[i]) for i in range(3)] == [rows_of(long[20 + i]) for i in range(3)]
    assert len({tuple(rows_of(long[i])) for i in range(30)}) == 30
    for block in (1, 2):
        board = generated(count=1, size=12, block=block)[0]
        assert rows_of(board) == rows_of(make_boards(12, None, None)[0])


def test_an_episode_draws_an_entry_and_then_a_level_of_it():
    envs = gymnasium.make_vec("Snake-v0", 6000, levels=[6, 6, {"count": 4, "size": 8}])
    grids = envs.reset(seed=0)[0]
    assert 3850 < (grids[:, 5, 5] == WALL).sum() < 4150
    counts = np.bincount(envs.games.state.games["level"])
    assert np.allclose(counts, [2000, 2000, 500, 500, 500, 500], rtol=0.15)


@pytest.mark.parametrize("observation", ["grid", "planes", "egocentric", "features", "pixels"])
def test_each_level_plays_as_that_board_padded_with_wall(observation):
    env = gymnasium.make("Snake-v0", levels=MIXED, observation=observation)
    env.reset(seed=0)
    for level in [*range(24), 0, 0, 3]:
        rows = [row.ljust(11, "#") for row in rows_of(env.games.boards[level])]
        padded = rows + ["#" * 11] * (11 - len(rows))
        alone = gymnasium.make("Snake-v0", level=padded, observation=observation)
        seen = env.reset(seed=level, options={"level": level})
        np.testing.assert_equal(seen, alone.reset(seed=level))
        for step in range(30):
            safe = np.flatnonzero(env.action_masks())
            action = safe[step % 5 % len(safe)]
            np.testing.assert_equal(result := env.step(action), alone.step(action))
            if result[4]["outcome"] != "playing":
                break


def test_the_idle_limit_follows_each_games_own_floor():
    envs = gymnasium.make_vec("Snake-v0", 2, levels=[6, 8])
    envs.reset(seed=0)
    for level in range(2):
        only = np.arange(2) == level
        position = {"snake": [(2, 2), (3, 2)], "food": (4, 4)}
        envs.reset(options={"level": level, "reset_mask": only} | position)
    truncated = np.array([envs.step([TURN_LEFT] * 2)[3] for _ in range(4 * 36)])
    assert (truncated.argmax(axis=0) + 1).tolist() == [4 * 16, 4 * 36]


def test_a_random_start_is_uniform_over_the_straight_runs():
    envs = gymnasium.make_vec("Snake-v0", 8000, level=ROWS, start="random")
    envs.reset(seed=0)
    counts = Counter((g == HEAD).tobytes() + (g == BODY).tobytes() for g in envs.reset()[0])
    assert len(counts) == 2 * (9 + 8)  # runs along rows and along columns, each way round
    assert all(175 < count < 295 for count in counts.values())


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_draws_the_same_levels(clone):
    env = gymnasium.make("Snake-v0", levels=MIXED, start="random")
    env.reset(seed=1)
    twin = clone(env)
    grids = [env.reset()[0] for _ in range(30)]
    assert np.array_equal(grids, [twin.reset()[0] for _ in range(30)])
    assert len({(grid == WALL).tobytes() for grid in grids}) > 5


def test_rendering_shows_the_games_own_board_in_frames_of_one_size():
    text, picture = (
        gymnasium.make("Snake-v0", levels=[ROWS, 12], render_mode=mode)
        for mode in ("ansi", "rgb_array")
    )
    text.reset(options={"level": 0, "food": (1, 1)})
    assert text.render().splitlines() == [
        *["#######", "#*....#", "#.^#..#", "#.o...#", "#.o...#", "#######"],
        "fruits: 0",
    ]
    for level in range(2):
        picture.reset(options={"level": level})
        frame = picture.render()
        assert frame.shape == (416, 384, 3)
        assert tuple(frame[224, 290]) != drawing.WALL_COLOUR == tuple(frame[224, 370])


def test_inlined_levels_name_no_file_and_make_the_same_boards():
    Path("maps").mkdir()
    Path("maps/mine.txt").write_text("\n".join(ROWS))
    inlined = inline_levels([*MIXED, "mine.txt", [8, 8]], Path("maps"))
    assert inlined[-2:] == [ROWS, 8]
    assert inline_levels(inlined, None) == inlined
    direct = make_boards(None, None, [*MIXED, Path("maps/mine.txt"), 8])
    assert np.array_equal(make_boards(None, None, inlined).walls, direct.walls)
    with pytest.raises(ValueError, match=r"levels\[1\]: .* not the path"):
        inline_levels([6, "maps/mine.txt"], None)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"level": ["donut", "rooms"]}, "pass levels="),
        ({"level": [ROWS, ROWS]}, "pass levels="),
        ({"level": [8, 10]}, "pass levels="),
        ({"level": {"count": 3}}, "pass levels="),
        ({"size": [8, 10, 12]}, "levels= takes several sizes"),
        ({"levels": [8], "size": 8}, "levels without size or level"),
        ({"levels": []}, "levels must be a list"),
        ({"levels": "donut"}, "levels must be a list"),
        ({"levels": ROWS}, "rows of one level"),
        ({"levels": [8, 5]}, r"levels\[1\]: size must be"),
        ({"levels": [8, None]}, r"levels\[1\]: level must be"),
        ({"levels": ["donut", "maze"]}, r"levels\[1\]: level 'maze' is neither"),
        ({"levels": [6, 7, ROWS[:-1] * 2]}, r"levels\[2\]: .*border"),
        ({"levels": {"size": 8}}, "levels: count must be"),
        ({"levels": {"count": 10**9}}, "levels: count must be"),
        ({"levels": [{"count": 2, "wall": 0.1}]}, r"levels\[0\]: .* not 'wall'"),
        ({"levels": {"count": 2, "walls": 15}}, "levels: walls must be a share"),
        ({"levels": {"count": 2, "walls": float("nan")}}, "levels: walls must be a share"),
        ({"levels": {"count": 2, "size": [12, 8]}}, r"levels: .*\[low, high\]"),
        ({"levels": {"count": 2, "size": 9, "block": 2}}, "levels: size must be even"),
        ({"levels": {"count": 2, "block": 3}}, "levels: block must be"),
        ({"levels": [{"count": 5000}, 256]}, "levels .* limit is 1,024 when the largest is 256x"),
        ({"levels": {"count": 50, "size": 7, "walls": 0.4}}, r"levels: level 19 \(seed 19\)"),
    ],
)
def test_a_bad_set_names_the_keyword_and_the_level(keywords, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make("Snake-v0", **keywords)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"food": (1, 1)}, "needs its 'level'"),
        ({"level": 2}, "level must be an integer from 0 to 1"),
        ({"level": 0, "food": (7, 7)}, "a row must be"),
    ],
)
def test_a_position_is_checked_against_its_own_level(options, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make("Snake-v0", levels=[6, 10]).reset(options=options)

import gymnasium
import numpy as np
import pytest

from snake_env import codes, local

BOARDS = [
    {},
    {"size": (7, 12), "actions": "absolute"},
    {"level": "rooms"},
    {"levels": [6, 9, (8, 11), {"count": 5, "size": [8, 14], "walls": 0.2, "block": 2}]},
]


def parts(view):
    split = dict(zip(local.LENGTHS, np.split(view, local.STARTS[1:]), strict=True))
    return {name: part.reshape(7, 7) if len(part) == 49 else part for name, part in split.items()}


def seen(snake, food, **keywords):
    env = gymnasium.make("SnakeLocal-v0", **keywords)
    return parts(env.reset(options={"snake": snake, "food": food})[0])


def ways_to(cell, walls):
    ways = np.full(walls.shape, 10**6)
    ways[cell] = 0
    while True:
        nearest = np.min([np.roll(ways, step, axis) for step in (1, -1) for axis in (0, 1)], axis=0)
        shorter = np.where(walls, ways, np.minimum(ways, nearest + 1))
        if np.array_equal(shorter, ways):
            return ways
        ways = shorter


@pytest.mark.parametrize("keywords", BOARDS)
def test_the_windows_are_the_planes_cut_and_turned(keywords):
    env = gymnasium.make("SnakeLocal-v0", start="random", **keywords)
    twin = gymnasium.make("Snake-v0", start="random", observation="planes", **keywords)
    rng = np.random.default_rng(0)
    view, planes = env.reset(seed=0)[0], twin.reset(seed=0)[0]
    for _ in range(150):
        wall, food, head, snake, tail, direction = planes.astype(int)
        (row, column), heading = np.argwhere(head)[0], direction[head > 0][0] // 63 - 1

        def window(plane, beyond=0, row=row, column=column, heading=heading):
            padded = np.pad(plane, 3, constant_values=beyond)
            return np.rot90(padded[row : row + 7, column : column + 7], heading)

        shown, body = parts(view), snake > head
        flow = (direction // 63 - 1 - heading) % 4
        ways = ways_to(tuple(np.argwhere(food)[0]), wall > 0)
        nearer = np.clip(ways[row, column] - ways, -10, 10) * (wall == 0) / 5
        assert view in env.observation_space
        assert np.array_equal(shown["blocked"], window(wall | snake, 255) / 255 - 0.5)
        assert np.array_equal(shown["flow_right"], window(body * np.take(codes.COLUMN_STEP, flow)))
        assert np.array_equal(shown["flow_ahead"], window(body * -np.take(codes.ROW_STEP, flow)))
        assert shown["soon_free"] == pytest.approx(window(body * tail) / 255, abs=0.005)
        assert shown["nearer"] == pytest.approx(window(nearer))
        assert shown["fruit_distance"] == pytest.approx(np.log1p(ways[row, column]) - 1.5, abs=1e-5)

        action = rng.choice(np.flatnonzero(env.unwrapped.action_masks()))
        (view, _, *ended, _), planes = env.step(action), twin.step(action)[0]
        if any(ended):
            view, planes = env.reset()[0], twin.reset()[0]


def test_the_hints_of_one_position():
    # Eastwards along the top wall, after coming up the left one: the clockwise lanes.
    shown = seen([(1, 2), (1, 1), (2, 1)], (4, 1))
    assert shown["corner"].tolist() == [0, 0, 4, 0]
    assert (shown["fruit_ahead"].argmax() - 6, shown["fruit_right"].argmax() - 6) == (-1, 3)
    assert shown["tail_side"].tolist() == [0, 1, 1, 0]
    assert shown["lanes"] == pytest.approx([4 / 3, np.log(3) / 2 - 1, -1])
    assert shown["pieces"] == pytest.approx(np.log(2) - 0.7, abs=1e-6)
    assert shown["roominess"] == pytest.approx(2 * 46 / 61 - 1)
    assert shown["filled"] == pytest.approx(4 * 3 / 64 - 2)
    assert not shown["compass"].any()
    assert seen([(2, 1), (1, 1), (1, 2)], (4, 1))["lanes"][0] == pytest.approx(-4 / 3)


def test_a_snake_from_wall_to_wall_cuts_the_floor_in_two():
    pieces = [seen([(3, c) for c in range(1, end)], (1, 1))["pieces"][0] for end in (8, 9)]
    assert np.expm1(np.add(pieces, 0.7)) == pytest.approx([1, 2], abs=1e-5)


def test_an_even_floor_looks_the_same_from_all_four_sides():
    snake, food = [(3, 4), (3, 3), (4, 3), (5, 3), (5, 2)], (8, 1)
    first = seen(snake, food)
    for _ in range(3):
        *snake, food = [(column, 9 - row) for row, column in [*snake, food]]
        np.testing.assert_equal(seen(snake, food), first)


def test_a_board_looks_the_same_inside_a_batch_of_larger_ones():
    position = {"snake": [(4, 4), (4, 3), (3, 3)], "food": (1, 1)}
    alone = gymnasium.make("SnakeLocal-v0", size=(6, 7)).reset(options=position)[0]
    mixed = gymnasium.make("SnakeLocal-v0", levels=[(6, 7), 15])
    assert np.array_equal(mixed.reset(options=position | {"level": 0})[0], alone)


@pytest.mark.parametrize(
    ("keywords", "kind", "odd_sides"),
    [
        ({"size": (8, 12)}, local.EVEN_FLOOR, [0, 0]),
        ({"size": (9, 12)}, local.ONE_ODD_SIDE, [1, 0]),
        ({"size": 9}, local.TWO_ODD_SIDES, [1, 1]),
        ({"level": "pillars"}, local.BLOCK_LEVEL, [0, 0]),
        ({"level": "donut"}, local.OTHER_LEVEL, [0, 0]),
    ],
)
def test_the_kind_of_board(keywords, kind, odd_sides):
    shown = parts(gymnasium.make("SnakeLocal-v0", **keywords).reset()[0])
    assert shown["kind"].tolist() == np.eye(5)[kind].tolist()
    assert shown["odd_sides"].tolist() == odd_sides
    assert shown["compass"].sum() == any(odd_sides)


def test_hunger_counts_the_steps_since_a_fruit():
    env = gymnasium.make("SnakeLocal-v0")
    env.reset(options={"food": (1, 1)})
    assert [parts(env.step(1)[0])["hunger"][0] for _ in range(3)] == [1 / 64, 2 / 64, 3 / 64]

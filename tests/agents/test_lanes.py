"""The steps of the argument that the solver cannot lose."""

import itertools

import gymnasium
import numpy as np
import pytest

from snake_agents.planners import search as searching
from snake_agents.planners.lane_paths import _follow_cycle
from snake_agents.planners.lanes import make_lanes, mark_snake
from snake_agents.planners.planner import Batch
from snake_agents.planners.rover import Scene
from snake_agents.planners.solver import Layouts, Solver, _way_onto_lanes
from snake_env.codes import WALL
from snake_env.games import offsets_for
from snake_env.levels import plain_board

SIZES = list(itertools.product(range(6, 10), repeat=2))


def of_blocks(*rows):
    solid = np.array([[letter == "#" for letter in row] for row in rows])
    return np.pad(solid.repeat(2, 0).repeat(2, 1), 1, constant_values=True)


def straight_snakes(walls):
    for cell, step in itertools.product(np.flatnonzero(~walls), offsets_for(walls.shape[1])):
        if not walls.flat[cell + step] and not walls.flat[cell + 2 * step]:
            yield np.array([cell, cell + step, cell + 2 * step])


def lanes_under(snake, layouts, walls):
    links = np.zeros(walls.size, int)
    links[snake[:-1]] = (np.diff(snake)[:, None] == offsets_for(walls.shape[1])).argmax(axis=1)
    touches = np.zeros(2 * walls.size, int)
    return [lanes for lanes in layouts if not mark_snake(lanes, touches, snake, len(snake), links)]


@pytest.mark.parametrize("size", SIZES)
def test_every_start_on_an_open_floor_lies_on_lanes(size):
    walls = plain_board(size).walls
    layouts = Layouts.of(walls).lanes
    assert all(lanes_under(snake, layouts, walls) for snake in straight_snakes(walls))


@pytest.mark.parametrize("rows", [("#.#", "...", "#.#"), ("...", ".#.", "..#"), ("..", ".#")])
def test_every_start_among_blocks_gets_onto_lanes_in_four_moves_wherever_the_fruit_is(rows):
    walls = of_blocks(*rows)
    layouts, grid, offsets = make_lanes(walls), walls.ravel() * WALL, offsets_for(walls.shape[1])
    off_lanes = [one for one in straight_snakes(walls) if not lanes_under(one, layouts, walls)]
    assert off_lanes
    for snake, fruit in itertools.product(off_lanes, np.flatnonzero(~walls)):
        if fruit not in snake:
            way = _way_onto_lanes(layouts, Scene(grid, offsets, snake, fruit, (~walls).sum()))
            assert 0 < len(way) <= 4
            assert fruit not in way
            assert lanes_under(np.append(snake, way)[-3:], layouts, walls)


def test_a_floor_in_two_pieces_or_not_of_blocks_has_no_lanes():
    assert make_lanes(of_blocks("..", "#."))
    assert not make_lanes(of_blocks(".#", "#."))
    assert not make_lanes(of_blocks(".....", ".###.", ".#.#.", ".###.", "....."))
    assert not make_lanes(gymnasium.make("Snake-v0", level="donut").unwrapped.games.board.walls)


@pytest.mark.parametrize(
    "levels", [[7, (7, 9), (6, 7), (9, 6)], {"count": 9, "size": 8, "walls": 0.25, "block": 2}]
)
def test_following_the_cycle_reaches_every_free_cell_in_two_laps_and_ends_on_lanes(levels):
    """From each position in which the solver has just eaten, for every fruit that could follow."""
    env, solver = gymnasium.make("Snake-v0", levels=levels, observation="planes"), Solver()
    for seed in range(8):
        observation, info = env.reset(seed=seed, options={"level": seed % 4})
        while info["outcome"] == "playing":
            observation, reward, *_, info = env.step(solver.predict(observation)[0])
            if reward > 0:
                check_every_fruit(Batch(observation[None]))


def check_every_fruit(batch):
    walls, (games, grids, links, trails) = batch.walls[0], batch.positions
    game, floor = games.view(np.recarray)[0], (~walls).sum()
    start = trails[0, 1 : 1 + game.length].astype(int)
    for fruit in set(np.flatnonzero(~walls)) - set(start):
        lanes, *_ = lanes_under(start, Layouts.of(walls).lanes, walls)
        search = searching.search_on(*walls.shape)._replace(lanes=lanes.with_skips())
        game.food, path = fruit, np.zeros(2 * floor, int)
        searching.load(search, game, grids[0], start)
        mark_snake(lanes, search.last_touch, search.trail, game.length, links[0])
        snake = start.tolist()
        for cell in path[: _follow_cycle(search, game, floor, path)]:
            assert cell - snake[-1] in batch.offsets
            assert not walls.flat[cell]
            assert cell not in snake[1:]
            snake = [*snake[int(cell != fruit) :], cell]
        assert snake[-1] == fruit
        assert len(snake) == floor or lanes_under(np.array(snake), [lanes], walls)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import snake_zoo
from snake_agents.planners import cycles
from snake_agents.planners.champion_learner import lambda_costs
from snake_agents.planners.position import decode
from snake_env.codes import FOOD
from snake_env.games import offsets_for


@pytest.mark.parametrize(("size", "games"), [(6, 300), (10, 200), ((8, 14), 20), (16, 2)])
def test_the_solver_always_wins(size, games):
    assert snake_zoo.evaluate(snake_zoo.load("solver").on(size=size), games).won.all()


def test_the_solver_takes_no_more_steps_for_a_fruit_than_there_are_free_cells():
    agent = snake_zoo.load("solver")
    envs = agent.env.make_vec(50)
    observations, _ = envs.reset(seed=0)
    for _ in range(500):
        observations = envs.step(agent.predict(observations)[0])[0]  # full boards included
        games = envs.unwrapped.games.state.games
        assert (games["idle_steps"] <= 64 - games["length"]).all()


def test_the_solver_is_quick_and_takes_over_from_a_stranger():
    assert snake_zoo.evaluate(snake_zoo.load("solver"), 200).lengths.mean() < 475
    greedy, solver = snake_zoo.load("greedy"), snake_zoo.load("solver")
    env = solver.make_env()
    observation, info = env.reset(seed=0)
    while "outcome" not in info:
        player = greedy if info["fruits"] < 10 else solver
        observation, *_, info = env.step(player.predict(observation)[0])
    assert info["outcome"] == "won"


@pytest.mark.parametrize("size", [6, 8, 10, (7, 8), (8, 7), (10, 9)])
def test_the_fixed_cycle_wins(size):
    assert snake_zoo.evaluate(snake_zoo.load("hamiltonian").on(size=size), 20).won.all()


def test_greedy_takes_the_shortest_way_round_a_wall():
    agent = snake_zoo.load("greedy")
    env = agent.make_env(level="donut")
    observation, info = env.reset(options={"snake": [(4, 3), (4, 2)], "food": (4, 6)})
    for _ in range(5):
        observation, *_, info = env.step(agent.predict(observation)[0])
    assert info == {"fruits": 1}


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("solver", {"size": 9}, "two even sides"),
        ("solver", {"level": "donut"}, "inner walls"),
        ("hamiltonian", {"size": 9}, "an even side"),
        ("greedy", {"actions": "absolute"}, "relative"),
        ("greedy", {"observation": "egocentric"}, "planes"),
        ("greedy", {"frame_stack": 6, "observation": "grid"}, "planes"),
    ],
)
def test_a_board_that_does_not_fit_is_refused_at_once(name, keywords, message):
    with pytest.raises(ValueError, match=message):
        snake_zoo.load(name).make_env(**keywords)


@pytest.mark.parametrize("shape", [(10, 10), (6, 10, 10)])
def test_an_observation_that_shows_no_game_is_refused(shape):
    with pytest.raises(ValueError, match="planes"):
        snake_zoo.load("solver").predict(np.zeros(shape, np.uint8))


@given(st.integers(0, 10**6), st.integers(0, 60))
def test_a_way_that_is_found_visits_every_free_cell_and_ends_at_the_tail(seed, steps):
    agent = snake_zoo.load("hamiltonian" if seed % 2 else "greedy")
    env = agent.make_env(size=8)
    observation, _ = env.reset(seed=seed)
    for _ in range(steps):
        observation, _, ended, _, _ = env.step(agent.predict(observation)[0])
        if ended:
            break
    offsets, scratch = offsets_for(8), np.zeros((cycles.SCRATCH_ROWS, 64), np.int32)
    games, grids, *_ = decode(observation[None], offsets)
    game = games.view(np.recarray)[0]
    if cycles.way_through_all(game, grids[0], offsets, scratch):
        way = [-1, int(game.head)]
        while way[-1] != game.tail:
            way.append(cycles.next_on_way(scratch, offsets, way[-1], way[-2]))
        assert sorted(way[2:-1]) == np.flatnonzero(grids[0] <= FOOD).tolist()
    else:
        assert agent.name == "greedy"  # a snake on the fixed cycle always has one


def test_lambda_costs():
    assert lambda_costs([9, 2, 4], [9, 6, 8], 1, gamma=0.5, decay=0.5) == [5.0625, 6.25, 1]

import contextlib
import itertools
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import snake_zoo
from snake_agents.config import ChampionConfig
from snake_agents.learning import Budget
from snake_agents.planners import cycles, memory
from snake_agents.planners.champion_learner import ChampionLearner, lambda_costs
from snake_agents.planners.position import decode
from snake_env import codes
from snake_env.codes import FOOD
from snake_env.errors import InputError
from snake_env.games import offsets_for

SINGLE_WALLS = {"count": 30, "seed": 500, "size": 12, "walls": 0.06}
BLOCKS = {"count": 30, "seed": 500, "size": [8, 12], "walls": 0.2, "block": 2, "square": False}


def play_out(agent, env, snake, food=None, seed=0):
    observation, info = env.reset(seed=seed, options={"snake": snake, "food": food})
    while info["outcome"] == "playing":
        observation, *_, info = env.step(agent.predict(observation)[0])
    return info


def test_the_solver_wins_open_floors_of_every_shape_in_one_batch():
    env = {"levels": list(itertools.product(range(6, 12), repeat=2)), "start": "random"}
    assert snake_zoo.evaluate("solver", 300, env=env).won.all()


@pytest.mark.parametrize(
    ("env", "games"),
    [
        ({"size": 16}, 2),
        ({"size": (17, 15)}, 2),
        ({"level": "pillars"}, 5),
        ({"levels": BLOCKS}, 40),
        ({"levels": BLOCKS, "start": "random"}, 40),
    ],
)
def test_the_solver_always_wins(env, games):
    assert snake_zoo.evaluate("solver", games, env=env).won.all()


@pytest.mark.parametrize(
    ("env", "fruits"),
    [({"levels": SINGLE_WALLS}, 91), ({"level": "rooms"}, 149), ({"level": "donut"}, 57)],
)
def test_the_solver_eats_most_fruits_where_it_promises_nothing(env, fruits):
    assert snake_zoo.evaluate("solver", 16, env=env).scores.mean() > 0.9 * fruits


def test_the_solver_eats_a_fruit_in_a_dead_end_rather_than_starve():
    agent = snake_zoo.load("solver")
    env = agent.make_env(level="######\n#..#.#\n#..#.#\n#S...#\n#....#\n######")
    assert play_out(agent, env, [(3, 1), (3, 2), (3, 3)], (1, 4))["fruits"] >= 1


def test_the_solver_takes_no_more_steps_for_a_fruit_than_there_are_free_cells():
    agent = snake_zoo.load("solver")
    envs = agent.env.make_vec(50)
    observations, _ = envs.reset(seed=0)
    for _ in range(500):
        observations = envs.step(agent.predict(observations)[0])[0]  # full boards included
        games = envs.unwrapped.games.state.games
        assert (games["idle_steps"] <= 64 - games["length"]).all()


def test_the_solver_is_quick_and_takes_over_from_a_stranger():
    assert snake_zoo.evaluate("solver", 200).lengths.mean() < 450
    greedy, solver = snake_zoo.load("greedy"), snake_zoo.load("solver")
    env = solver.make_env()
    observation, info = env.reset(seed=0)
    while info["outcome"] == "playing":
        player = greedy if info["fruits"] < 10 else solver
        observation, *_, info = env.step(player.predict(observation)[0])
    assert info["outcome"] == "won"


@pytest.mark.parametrize("length", [3, 40, 3000, 9000])
def test_the_solver_takes_milliseconds_a_move_off_its_lanes_on_a_large_board(length):
    agent = snake_zoo.load("solver")
    play_out(agent, agent.make_env(level="donut"), [(1, 2), (1, 1)])  # compiles everything
    # Turning one cell short of the wall breaks the lanes at every other turn.
    zigzag = [
        (row, column) for row in range(1, 127) for column in range(2, 126)[:: row % 2 * 2 - 1]
    ]
    env = agent.make_env(size=128)
    observation, _ = env.reset(seed=0, options={"snake": zigzag[:length][::-1], "food": (1, 1)})
    started = time.process_time()
    for _ in range(100):
        observation, *_, info = env.step(agent.predict(observation)[0])
        assert info["outcome"] == "playing"
    assert time.process_time() - started < 100 * 0.01


@pytest.mark.parametrize("name", ["solver", "champion"])
@pytest.mark.parametrize(
    ("snake", "food"),
    [
        ([(1, 8), (2, 8)], (5, 8)),
        ([(4, 4), (4, 5)], (4, 6)),
        ([(1, 1), (1, 2)], (1, 3)),
        ([(2, 2), (2, 3), (3, 3), (3, 2)], (8, 8)),
        (
            [(row, column) for row in (5, 4, 3, 2) for column in range(2, 8)[:: row % 2 * 2 - 1]],
            None,
        ),
    ],
)
def test_a_position_that_was_set_up_is_won(name, snake, food):
    agent = snake_zoo.load(name)
    assert play_out(agent, agent.make_env(), snake, food)["outcome"] == "won"


@pytest.mark.parametrize("name", ["solver", "champion", "greedy", "hamiltonian"])
def test_a_snake_with_no_move_left_crashes_in_the_ordinary_way(name):
    agent = snake_zoo.load(name)
    shut_in = [(1, 1), (2, 1), (2, 2), (1, 2), (1, 3)]
    assert play_out(agent, agent.make_env(), shut_in) == {"fruits": 0, "outcome": "wall"}


@pytest.mark.parametrize("size", [6, 8, 10, (7, 8), (8, 7), (10, 9)])
def test_the_fixed_cycle_wins(size):
    assert snake_zoo.evaluate("hamiltonian", 20, env={"size": size}).won.all()


@pytest.mark.parametrize("name", ["greedy", "hamiltonian"])
def test_a_padded_board_in_a_mixed_batch_is_played_as_it_is_alone(name):
    agent, sizes = snake_zoo.load(name), [6, (7, 8), (10, 9)]
    envs = [agent.make_env(size=size) for size in sizes]
    observations = [env.reset(seed=0)[0] for env in envs]
    for _ in range(15):
        padded = np.zeros((len(sizes), codes.PLANE_COUNT, 10, 9), np.uint8)
        padded[:, codes.WALL_PLANE] = 255
        for planes, observation in zip(padded, observations, strict=True):
            planes[:, : observation.shape[1], : observation.shape[2]] = observation
        alone = [agent.predict(observation)[0] for observation in observations]
        assert agent.predict(padded)[0].tolist() == alone
        observations = [env.step(action)[0] for env, action in zip(envs, alone, strict=True)]


def test_greedy_takes_the_shortest_way_round_a_wall():
    agent = snake_zoo.load("greedy")
    env = agent.make_env(level="donut")
    observation, info = env.reset(options={"snake": [(4, 3), (4, 2)], "food": (4, 6)})
    for _ in range(5):
        observation, *_, info = env.step(agent.predict(observation)[0])
    assert info == {"fruits": 1, "outcome": "playing"}


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("hamiltonian", {"size": 9}, "an even side"),
        ("hamiltonian", {"levels": [10, 8, "donut"]}, "inner walls"),
        ("champion", {"size": 12}, "trained on"),
        ("champion", {"levels": [10, 8]}, "open board"),
        ("greedy", {"actions": "absolute"}, "relative"),
        ("greedy", {"observation": "egocentric"}, "planes"),
        ("greedy", {"frame_stack": 6, "observation": "grid"}, "planes"),
    ],
)
def test_a_board_that_does_not_fit_is_refused_at_once(name, keywords, message):
    with pytest.raises(InputError, match=message):
        snake_zoo.load(name).make_env(**keywords)


@pytest.mark.parametrize("shape", [(10, 10), (6, 10, 10), (6, 0, 0), (6, 1, 9), (6, 300, 300)])
def test_an_observation_that_shows_no_game_is_refused(shape):
    with pytest.raises(InputError, match="planes"):
        snake_zoo.load("solver").predict(np.zeros(shape, np.uint8))


@pytest.mark.parametrize(
    ("plane", "cell", "value"),
    [
        *((codes.WALL_PLANE, cell, 0) for cell in [(0, 3), (9, 3), (3, 0), (3, 9)]),
        (codes.FOOD_PLANE, (8, 8), 255),
        (codes.SNAKE_PLANE, (8, 8), 255),
        (codes.DIRECTION_PLANE, (4, 5), 2 * codes.DIRECTION_SHADE),
    ],
)
def test_one_impossible_observation_in_a_batch_is_refused(plane, cell, value):
    agent = snake_zoo.load("solver")
    observation, _ = agent.make_env().reset(options={"food": (1, 1)})
    batch = np.stack([observation, observation])
    batch[1, plane][cell] = value
    with pytest.raises(InputError, match="planes"):
        agent.predict(batch)


@given(st.integers(0, 10**6), st.sampled_from([1, 2]), st.floats(0, 0.7))
def test_walls_that_no_level_could_have_get_a_move_or_a_message(seed, block, share):
    observation, _ = snake_zoo.load("greedy").make_env().reset(seed=seed)
    solid = np.random.default_rng(seed).random((8 // block, 8 // block)) < share
    floor = observation[:, 1:-1, 1:-1]
    floor[codes.WALL_PLANE] = solid.repeat(block, 0).repeat(block, 1) & ~floor.any(axis=0)
    observation.flags.writeable = False
    for name in ("solver", "greedy"):
        assert snake_zoo.load(name).predict(observation)[0] in range(3)
    with contextlib.suppress(InputError):
        assert snake_zoo.load("hamiltonian").predict(observation)[0] in range(3)


def test_memory_keeps_the_last_batches_and_forgets_old_ones():
    remembered = memory.Memory()
    for number in range(20):
        remembered.put(bytes([number]), "path", memory.GENERATION_BYTES)
    assert [remembered.get(bytes([number])) for number in (0, 16, 19)] == [None, "path", "path"]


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


def champion_learner(seed=0):
    envs = snake_zoo.load("greedy").on(size=8).env.make_vec(32)
    return ChampionLearner(envs, ChampionConfig(num_envs=32, effort=1000), seed)


def steps_and_error(learner):
    """On fresh games: the steps to a win, and the mean squared error of the predicted costs."""
    games, errors = learner._play() + learner._play(), []
    for choices, _ in games:
        steps = [len(choice.path) - 5.0 for choice in choices]
        costs = lambda_costs(steps, steps, 0.0, learner.config.gamma, decay=1.0)
        errors += [cost - choice.cost_to_go for cost, choice in zip(costs, choices, strict=True)]
    lengths = [sum(len(choice.path) for choice in choices) for choices, _ in games]
    return np.mean(lengths), np.mean(np.square(errors))


def learn_for(learner, steps):
    budget = Budget(steps=learner.steps + steps)
    while learner.steps < budget.steps:
        learner.learn(budget, 1)


def test_the_champion_learns_the_steps_that_are_still_to_come():
    learner = champion_learner()
    _, before = steps_and_error(learner)
    learn_for(learner, 40_000)
    assert steps_and_error(learner)[1] < 0.6 * before


def test_a_champion_that_chooses_badly_learns_to_win_sooner():
    learner = champion_learner()
    # Small weights leave the choice to the first guess, which plays well. Large ones overrule it.
    learner.start_from({name: 3 * array for name, array in learner.weights().items()})
    before, _ = steps_and_error(learner)
    learn_for(learner, 40_000)
    assert steps_and_error(learner)[0] < 0.95 * before


def test_a_champion_starts_from_given_weights():
    given, learner = champion_learner(seed=1).weights(), champion_learner()
    assert any((learner.weights()[name] != given[name]).any() for name in given)
    learner.start_from(given)
    np.testing.assert_equal(learner.weights(), given)

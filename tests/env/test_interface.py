import functools
import json
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import FrameStackObservation

import snake_env
from snake_env.observations import OBSERVERS

LEVEL = ["#######", "#.....#", "#.S#..#", "#.....#", "#.....#", "#######"]
ROLLOUT = """
import gymnasium
env = gymnasium.make("snake_env:Snake-v0")
print([env.reset(seed=None if i else 7)[0].tobytes().index(1) for i in range(20)])
"""


@pytest.mark.parametrize("observation", OBSERVERS)
@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"size": (6, 9), "actions": "absolute"},
        {"level": "rooms", "frame_stack": 3},
        {"levels": [7, "donut", {"count": 9, "walls": 0.1}], "start": "random"},
    ],
)
def test_check_env_passes_without_warnings(observation, keywords):
    env = gymnasium.make("Snake-v0", observation=observation, **keywords)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env.unwrapped, skip_render_check=observation != "grid")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"size": 5}, "size must be an integer from 6 to 256"),
        ({"size": (10, 257)}, "size must be"),
        ({"size": 10.0}, "size must be"),
        ({"size": (8, 8, 8)}, "size must be"),
        ({"size": 10, "level": "donut"}, "size or level"),
        ({"observation": "rgb"}, "observation must be one of 'grid'"),
        ({"actions": ["relative"]}, "actions must be one of"),
        ({"reward": "big"}, "reward.*'length', 'unit'"),
        ({"reward": {"food": 1}}, "reward.*'fruit'"),
        ({"reward": {"fruit": float("nan")}}, "reward.*finite"),
        ({"max_idle_steps": 0}, "max_idle_steps must be"),
        ({"frame_stack": 0}, "frame_stack must be"),
        ({"render_mode": "video"}, "render_mode must be one of"),
        ({"start": "middle"}, "start must be one of"),
        ({"level": "maze"}, "level 'maze' is neither a file nor one of donut"),
        ({"level": "x" * 5000}, "neither a file"),
        ({"level": "~nobody-here/x"}, "neither a file"),
        ({"level": 3}, "level must be"),
        ({"level": [*LEVEL[:3], "#....#", *LEVEL[4:]]}, "ragged: line 4"),
        ({"level": [*LEVEL[:3], "#..x..#", *LEVEL[4:]]}, "unknown character 'X'"),
        ({"level": [*LEVEL[:3], "......#", *LEVEL[4:]]}, "border"),
        ({"level": [*LEVEL[:3], "#..S..#", *LEVEL[4:]]}, "2 starts"),
        ({"level": [*LEVEL[:3], "#...###", "#...#.#", LEVEL[5]]}, r"unreachable floor at \(4, 5\)"),
        ({"level": ["######", "#S.###", "#..###", *["######"] * 3]}, "no room for the snake"),
        ({"level": ["######", "#S..##", *["######"] * 4]}, "no room for a fruit"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*render_mode")
def test_bad_keywords_are_named_by_both_envs(keywords, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make("Snake-v0", **keywords)
    with pytest.raises(ValueError, match=message):
        gymnasium.make_vec("Snake-v0", 2, **keywords)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"snake": [(1, 1)]}, "at least two"),
        ({"snake": [(1, 1), (2, 2)]}, "not connected"),
        ({"snake": [(1, 1), (0, 1)]}, "is a wall"),
        ({"snake": [(1, 1), (1, 2), (1, 1)]}, "crosses itself"),
        ({"snake": [(1, 1), (1, 20)]}, "a column must be"),
        ({"snake": [1, 2]}, "pair"),
        ({"food": (4, 5)}, "on the snake"),
        ({"fruit": (1, 1)}, "'snake' and 'food'"),
    ],
)
def test_an_impossible_position_is_refused_and_changes_nothing(options, message):
    env, untouched = gymnasium.make("Snake-v0"), gymnasium.make("Snake-v0")
    with pytest.raises(ValueError, match=message):
        env.reset(options=options)
    with pytest.raises(ResetNeeded):
        env.step(0)
    env.reset(seed=1)
    untouched.reset(seed=1)
    with pytest.raises(ValueError, match=message):
        env.reset(seed=2, options=options)
    assert np.array_equal(env.step(0)[0], untouched.step(0)[0])


@pytest.mark.parametrize(
    "data",
    [
        "\r\n".join(LEVEL).encode("utf-8-sig"),
        "\r\n".join(LEVEL).encode("utf-16"),
        "\r".join(LEVEL).encode(),
        ("\n\n" + " \t\n".join(LEVEL).lower() + "\n \n").encode(),
    ],
)
def test_a_level_file_as_people_save_it(data):
    Path("level.txt").write_bytes(data)
    clean = gymnasium.make("Snake-v0", level=LEVEL).reset(seed=0)[0]
    for level in ("level.txt", Path("level.txt"), "\n".join(LEVEL)):
        assert np.array_equal(gymnasium.make("Snake-v0", level=level).reset(seed=0)[0], clean)


def test_a_huge_level_file_is_refused():
    Path("level.txt").write_bytes(b"#" * 2_000_000)
    with pytest.raises(ValueError, match="over the limit"):
        gymnasium.make("Snake-v0", level="level.txt")


def test_the_body_takes_the_first_free_run_of_down_left_right_up():
    level = [*LEVEL[:3], "#.....#", "#...S.#", LEVEL[5]]
    level[2] = "#.....#"
    assert gymnasium.make("Snake-v0", level=level).reset()[0][4, 2:5].tolist() == [3, 3, 2]


def test_the_largest_board_reaches_its_last_cell():
    env = gymnasium.make("Snake-v0", size=256)
    env.reset(seed=0, options={"snake": [(254, 253), (254, 252)], "food": (254, 254)})
    grid, reward, *_ = env.step(0)
    assert (grid[254, 254], reward, (grid == 1).sum()) == (2, 3, 1)


def test_action_types():
    env = gymnasium.make("Snake-v0")
    env.reset(seed=0)
    for bad in (1.0, 3, -1, "1", None, np.array([1]), np.float32(1), 2**70):
        with pytest.raises(ValueError, match="action must be an integer from 0 to 2"):
            env.step(bad)
    for good in (1, np.int8(1), np.array(1)):
        assert not env.step(good)[2]


@pytest.mark.parametrize("frame_stack", [None, 3])
def test_what_a_caller_keeps_or_edits_is_its_own(frame_stack):
    env, twin = (gymnasium.make("Snake-v0", frame_stack=frame_stack) for _ in range(2))
    kept = [env.reset(seed=0), env.step(1)]
    expected = [twin.reset(seed=0)[0].copy(), twin.step(1)[0].copy()]
    env.step(1)[0][...] = 0
    twin.step(1)
    assert np.array_equal(env.step(1)[0], twin.step(1)[0])
    assert np.array_equal([result[0] for result in kept], expected)
    for info in (kept[0][-1], kept[1][-1], env.step(1)[4]):
        info["note"] = info["fruits"] = -1
    assert env.step(1)[4] == {"fruits": 0, "outcome": "playing"}


@pytest.mark.parametrize("observation", ["grid", "features"])
def test_our_stacks_equal_gymnasiums(observation):
    def make(**keywords):
        return gymnasium.make("Snake-v0", observation=observation, **keywords)

    wrapped = snake_env.FrameStack(make(), 5)
    envs = [FrameStackObservation(make(), 5), wrapped, make(frame_stack=5), wrapped.spec.make()]
    assert all(env.observation_space == envs[0].observation_space for env in envs)
    results = [env.reset(seed=0) for env in envs]
    for action in np.random.default_rng(0).integers(3, size=300):
        assert all(np.array_equal(result[0], results[0][0]) for result in results)
        ended = results[0][-1]["outcome"] != "playing"
        results = [env.reset() if ended else env.step(action) for env in envs]


def test_one_seed_gives_the_same_episodes_in_another_process(python, capsys):
    exec(ROLLOUT, {})
    here = capsys.readouterr().out.strip()
    assert python(ROLLOUT) == here
    assert len(set(here.split())) > 10


def test_importing_is_light_and_another_snake_does_not_displace_ours(python):
    code = """
import sys, gymnasium, snake_env
print({"numba", "pygame", "torch"} & set(sys.modules))
gymnasium.register("Snake-v1", "gymnasium.envs.toy_text:FrozenLakeEnv")
env = gymnasium.make("Snake-v0")
env.reset()
print(type(env).__name__, "pygame" in sys.modules)
"""
    assert python(code).split() == ["set()", "SnakeEnv", "False"]


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_snake_local_is_snake_with_the_local_observation_and_unit_rewards(make):
    envs = (
        make("SnakeLocal-v0", size=8),
        make("Snake-v0", size=8, observation="local", reward="unit"),
    )
    np.testing.assert_equal(*(env.reset(seed=0, options={"food": (2, 4)}) for env in envs))
    results = [env.step(0 if make is gymnasium.make else [0]) for env in envs]
    np.testing.assert_equal(*results)
    assert (results[0][0].dtype, results[0][1]) == (np.float32, 1)


def test_an_unknown_keyword_is_a_type_error_in_pythons_wording():  # TorchRL reads it
    for make in (gymnasium.make, gymnasium.make_vec):
        with pytest.raises(TypeError, match="got an unexpected keyword argument 'frameskip'"):
            make("Snake-v0", frameskip=1)


def test_every_info_has_the_same_keys():  # Tianshou's buffers need that
    env = gymnasium.make("Snake-v0")
    infos = [env.reset(seed=0)[1], *(env.step(0)[4] for _ in range(4))]
    assert [list(info) for info in infos] == [["fruits", "outcome"]] * 5
    assert [info["outcome"] for info in infos] == ["playing"] * 4 + ["wall"]
    env = gymnasium.make("Snake-v0", max_episode_steps=1)
    env.reset(seed=0)
    assert env.step(0)[3:] == (True, {"fruits": 0, "outcome": "playing"})


@pytest.mark.parametrize(
    "make", [gymnasium.make, functools.partial(gymnasium.make_vec, num_envs=3)]
)
def test_np_random_seed_replays_unseeded_games(make):
    env, other = make("Snake-v0"), make("Snake-v0")
    games = [env.reset()[0] for _ in range(10)]
    assert not np.array_equal(games, [other.reset()[0] for _ in range(10)])
    first = env.reset(seed=env.np_random_seed)[0]
    assert np.array_equal(games, [first, *(env.reset()[0] for _ in range(9))])


def test_an_assigned_generator_decides_the_games():
    def games(seed):
        env = gymnasium.make("Snake-v0")
        env.reset()
        env.np_random = np.random.default_rng(seed)
        return [env.reset()[0].tobytes() for _ in range(10)]

    assert games(1) == games(1) != games(2)


def test_a_level_file_of_json_is_told_to_pass_the_rows():
    for indent in (None, 2):
        Path("level.json").write_text(json.dumps({"field": LEVEL, "rewards": {}}, indent=indent))
        with pytest.raises(ValueError, match="JSON: pass the rows"):
            gymnasium.make("Snake-v0", level="level.json")

import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers

from snake_env import VectorFrameStack

COUNT = 5


def native(mode=AutoresetMode.NEXT_STEP, **keywords):
    return gymnasium.make_vec("Snake-v0", COUNT, autoreset_mode=mode, **keywords)


def of_singles(mode=AutoresetMode.NEXT_STEP, **keywords):
    return gymnasium.make_vec("Snake-v0", COUNT, "sync", {"autoreset_mode": mode}, **keywords)


def assert_alike(ours, theirs, steps=150):
    rng = np.random.default_rng(0)
    assert ours.observation_space == theirs.observation_space
    assert data_equivalence(ours.reset(seed=11), theirs.reset(seed=11), exact=True)
    endings = 0
    for step in range(steps):
        actions = rng.integers(ours.single_action_space.n, size=COUNT)
        result = ours.step(actions)
        assert data_equivalence(result, theirs.step(actions), exact=True)
        ended = result[2] | result[3]
        endings += ended.sum()
        mask = ended * (ours.metadata["autoreset_mode"] is AutoresetMode.DISABLED)
        mask[step % COUNT] |= step % 7 == 0
        if mask.any():
            seed = step if step % 2 else None
            both = [envs.reset(seed=seed, options={"reset_mask": mask}) for envs in (ours, theirs)]
            assert data_equivalence(*both, exact=True)
    assert endings > 10


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"size": 6, "frame_stack": 4, "max_idle_steps": 5, "reward": "unit"},
        {"observation": "planes", "level": "donut", "max_episode_steps": 6},
        {"observation": "egocentric", "size": (6, 8), "actions": "absolute"},
        {"observation": "features", "frame_stack": 2},
        {"observation": "pixels", "size": 7},
        {"observation": "local", "levels": [7, {"count": 3, "walls": 0.2}], "start": "random"},
        {
            "levels": [6, (9, 7), "donut", {"count": 50, "walls": 0.2, "block": 2}],
            "start": "random",
        },
        {"levels": {"count": 50, "size": [6, 9], "walls": 0.1}, "observation": "egocentric"},
    ],
)
def test_game_i_is_the_single_env_seeded_s_plus_i(mode, keywords):
    assert_alike(native(mode, **keywords), of_singles(mode, **keywords))


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("make", [native, of_singles])
def test_the_vector_wrapper_stacks_like_the_keyword(mode, make):
    assert_alike(VectorFrameStack(make(mode), 3), native(mode, frame_stack=3))


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_async_vector_env(context):
    envs = gymnasium.make_vec("snake_env:Snake-v0", COUNT, "async", {"context": context})
    assert_alike(native(), envs)
    envs.close()


@pytest.mark.parametrize("mode", AutoresetMode)
def test_episode_statistics_count_right_with_partial_resets(mode):
    envs = wrappers.RecordEpisodeStatistics(native(mode, max_idle_steps=3, size=30))
    envs.reset(seed=0)
    left = np.ones(COUNT, int)
    envs.step(left)
    envs.reset(options={"reset_mask": np.arange(COUNT) == 0})
    envs.step(left)
    _, _, terminated, truncated, info = envs.step(left)
    assert truncated.tolist() == [False] + [True] * 4
    assert not terminated.any()
    assert info["episode"]["l"][1:].tolist() == [3] * 4


def test_gymnasiums_vector_wrappers():
    envs = wrappers.FlattenObservation(native())
    envs = wrappers.DictInfoToList(wrappers.NormalizeReward(wrappers.NormalizeObservation(envs)))
    envs.reset(seed=0)
    results = [envs.step(np.zeros(COUNT, int)) for _ in range(4)]
    assert results[-1][0].shape == (COUNT, 100)
    assert [info["outcome"] for info in results[-1][4]] == ["wall"] * COUNT


def test_the_mode_is_per_instance_and_make_vecs_keywords_are_taken():
    same_step = native("SameStep", max_episode_steps=-1, disable_env_checker=True)
    assert native().metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
    assert same_step.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP
    with pytest.raises(ValueError, match=r"autoreset_mode.*'NextStep'"):
        native("never")


def test_misuse_is_refused_and_changes_nothing():
    envs, untouched = native(AutoresetMode.DISABLED), native(AutoresetMode.DISABLED)
    with pytest.raises(ResetNeeded):
        envs.step([0] * COUNT)
    envs.reset(seed=0)
    untouched.reset(seed=0)
    for bad in ([0] * 4, [[0]] * COUNT, [0.0] * COUNT, [1, 1, 1, 1, 3], [1, 1, 1, 1, -1], 0):
        with pytest.raises(ValueError, match="actions must be 5 integers from 0 to 2"):
            envs.step(bad)
    with pytest.raises(ValueError, match="reset_mask"):
        envs.reset(options={"reset_mask": np.ones(4, bool)})
    with pytest.raises(ValueError, match="seed"):
        envs.reset(seed=[1, 2])
    for _ in range(4):
        assert data_equivalence(envs.step([0] * COUNT), untouched.step(np.zeros(COUNT, np.uint8)))
    with pytest.raises(ResetNeeded):
        envs.step([0] * COUNT)


def test_a_batch_too_big_for_memory_is_refused():
    with pytest.raises(ValueError, match=r"num_envs=1,000,000 needs .* GiB"):
        gymnasium.make_vec("Snake-v0", 10**6, size=256)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("frame_stack", [None, 2])
def test_kept_results_never_change_and_copies_continue_identically(mode, frame_stack):
    envs = native(mode, frame_stack=frame_stack)
    envs.reset(seed=0)
    envs.step([1] * COUNT)
    copies = [copy.deepcopy(envs), pickle.loads(pickle.dumps(envs))]
    actions = np.random.default_rng(0).integers(3, size=(60, COUNT))
    kept = [envs.step(row) for row in actions]
    for twin in copies:
        for row, result in zip(actions, kept, strict=True):
            assert data_equivalence(twin.step(row), result, exact=True)


def test_np_random_seed_replays_games_that_were_seeded_one_by_one():
    envs, again = native(), native()
    envs.reset(seed=4)
    assert envs.np_random_seed == 4
    first = again.reset(seed=[9, None, 2, None, 7])[0]
    assert np.array_equal(envs.reset(seed=again.np_random_seed)[0], first)


def test_masks_and_positions():
    envs = native()
    envs.reset(options={"snake": [(1, 1), (2, 1)]})
    assert envs.unwrapped.action_masks().tolist() == [[False, False, True]] * COUNT

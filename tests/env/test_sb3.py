import gymnasium
import numpy as np
import pytest

pytest.importorskip("sb3_contrib")

from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecMonitor

from snake_env.sb3 import SnakeVecEnv


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"frame_stack": 3, "max_idle_steps": 6},
        {"levels": [6, 9], "start": "random", "observation": "local"},
    ],
)
def test_it_equals_sb3s_own_vec_env(keywords):
    ours = SnakeVecEnv(4, **keywords)
    theirs = make_vec_env("snake_env:Snake-v0", 4, env_kwargs=keywords)
    for envs in (ours, theirs):
        envs.seed(5)
        envs.set_options([{"food": (1, 1), "level": 0}, {}, {}, {}])
    assert np.array_equal(ours.reset(), theirs.reset())
    for actions in np.random.default_rng(0).integers(3, size=(100, 4)):
        assert np.array_equal(ours.env_method("action_masks"), theirs.env_method("action_masks"))
        *arrays, infos = ours.step(actions)
        *expected, expected_infos = theirs.step(actions)
        assert all(map(np.array_equal, arrays, expected))
        for info, wanted in zip(infos, expected_infos, strict=True):
            wanted.pop("episode", None)
            np.testing.assert_equal(info, wanted)
    assert np.array_equal(ours.reset(), theirs.reset())  # the seed applied once


def test_options_may_hold_arrays_and_differ_between_games():
    envs = SnakeVecEnv(2)
    snake = np.array([(2, 2), (3, 2)])
    envs.set_options({"snake": snake})
    assert envs.reset()[:, 2, 2].tolist() == [2, 2]
    envs.set_options([{"snake": snake, "food": np.array((1, 1))}, {"snake": snake[::-1]}])
    assert envs.reset()[:, 2, 2].tolist() == [2, 3]
    envs.set_options([{}])
    with pytest.raises(ValueError, match="options must be one dict or 2"):
        envs.reset()


def test_an_attribute_that_is_set_takes_effect_or_is_refused():
    envs = SnakeVecEnv(2)
    envs.reset()
    envs.set_attr("render_mode", "rgb_array")
    assert envs.get_images()[1].shape == (432, 400, 3)
    assert envs.render().shape == (864, 400, 3)
    envs.set_attr("note", 1)
    assert envs.get_attr("note") == [1, 1]
    for name, value in (("render_mode", "film"), ("size", 12), ("num_envs", 9), ("games", None)):
        with pytest.raises(ValueError, match=name):
            envs.set_attr(name, value)


def test_each_games_np_random_seed_replays_it():
    envs = SnakeVecEnv(4, size=30)
    for seed, first in zip(envs.get_attr("np_random_seed"), envs.reset(), strict=True):
        assert np.array_equal(gymnasium.make("Snake-v0", size=30).reset(seed=seed)[0], first)


def test_subprocess_workers_find_the_env_by_its_module():
    envs = make_vec_env("snake_env:Snake-v0", 2, vec_env_cls=SubprocVecEnv, seed=0)
    ours = SnakeVecEnv(2)
    ours.seed(0)
    assert np.array_equal(envs.reset(), ours.reset())
    envs.close()


def test_the_stock_cnn_trains_on_pixels_scaled_and_channels_first():
    model = PPO("CnnPolicy", SnakeVecEnv(4, observation="pixels"), n_steps=16, n_epochs=1, seed=0)
    first, seen = model.policy.features_extractor.cnn[0], []
    first.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    before = first.weight.clone()
    model.learn(64)
    assert seen[0].shape == (4, 3, 40, 40)
    assert seen[0].max() == 1
    assert not first.weight.equal(before)


@pytest.mark.parametrize(
    "keywords", [{"frame_stack": 20}, {"observation": "egocentric", "size": 6}]
)
def test_sb3_does_not_transpose_the_other_observations(keywords):
    envs = SnakeVecEnv(2, **keywords)
    assert PPO("MlpPolicy", envs).observation_space == envs.observation_space


def test_maskable_ppo_gets_the_masks():
    envs = VecMonitor(SnakeVecEnv(8))
    MaskablePPO("MlpPolicy", envs, n_steps=32, n_epochs=1, seed=0).learn(256)
    assert envs.episode_count <= 1  # unmasked, about a dozen games would have ended

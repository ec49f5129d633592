import numpy as np
import pytest
from stable_baselines3 import DQN, PPO

import snake_zoo
from snake_env.errors import InputError

TINY = {"num_envs": 4, "network.hidden": [8, 8], "network.value_scale": 0.25, "evaluation.count": 1}
WITHOUT_US = """
import sys
sys.modules.update(snake_agents=None, snake_env=None, snake_zoo=None)
import gymnasium, stable_baselines3 as sb3
sb3.DQN.load("dqn.zip", gymnasium.make("FrozenLake-v1")).learn(100)
sb3.PPO.load("ppo.zip", gymnasium.make("CartPole-v1")).learn(1)
"""


def test_a_plain_mlp_needs_only_stable_baselines3(python):
    lake = snake_zoo.load("sb3-dqn-frozenlake")
    snake_zoo.export(lake, "dqn.zip")
    q_net = DQN.load("dqn.zip").q_net
    values = q_net(q_net.obs_to_tensor(np.arange(16))[0]).detach()
    assert np.allclose(values, lake.action_values(np.arange(16)), atol=1e-5)

    pole = {"id": "CartPole-v1", "observation": None, "reward": None}
    run = snake_zoo.train("sb3-ppo-snake", steps=1, env=pole, overrides=TINY | {"batch_size": 64})
    snake_zoo.export(run, "ppo.zip")
    observations = np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32)
    policy = PPO.load("ppo.zip").policy
    logits = policy.get_distribution(policy.obs_to_tensor(observations)[0]).distribution.logits
    ours = run.agent.policy.values(observations)
    assert np.allclose(np.diff(logits.detach()), np.diff(ours), atol=1e-6)
    python(WITHOUT_US)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["sb3-dqn-snake", "sb3-dqn-snake-frames"])
def test_an_exported_agent_plays_the_same_and_stays_good_when_trained(name):
    agent = snake_zoo.load(name)
    snake_zoo.export(agent, "model.zip")
    before = snake_zoo.evaluate(agent, 10).scores
    assert np.array_equal(snake_zoo.evaluate("model.zip", 10, trust=True).scores, before)
    model = DQN.load("model.zip", agent.make_env()).learn(5200)
    assert model._n_updates > 0
    assert snake_zoo.evaluate(model, 10).scores.mean() > 45


def test_only_baselines_export_and_nothing_is_overwritten():
    with pytest.raises(InputError, match="not a Stable-Baselines3 agent"):
        snake_zoo.export("sarsa-snake", "model.zip")
    snake_zoo.export("sb3-dqn-frozenlake", "model.zip")
    with pytest.raises(FileExistsError):
        snake_zoo.export("sb3-dqn-frozenlake", "model.zip")


@pytest.mark.parametrize("network", [{"hidden": []}, {"hidden": [8]}, {"hidden": [8], "heads": 2}])
def test_scales_and_heads_survive_the_export(network):
    network = network | {"input_scale": [1, 2, 3, 4], "value_scale": 0.25}
    changes = {"env": {"id": "CartPole-v1"}, "network": network, "evaluation.episodes": 1}
    run = snake_zoo.train("sb3-dqn-frozenlake", steps=1, overrides=changes, quiet=True)
    q_net = DQN.load(snake_zoo.export(run, "model.zip")).q_net
    observations = np.random.default_rng(0).normal(size=(20, 4)).astype(np.float32)
    values = q_net(q_net.obs_to_tensor(observations)[0]).detach()
    assert np.allclose(values, run.agent.action_values(observations), atol=1e-5)

import copy

import gymnasium
import numpy as np
import pytest
import torch

import snake_zoo
from snake_agents.config import DQNConfig, NetworkConfig
from snake_agents.dqn.learner import DQN, td_target
from snake_agents.learning import Budget
from snake_agents.networks import tensors
from snake_agents.networks.snake_encoder import SnakeEncoder
from snake_agents.networks.snake_views import BOARD_BLOCKED_MEAN, Viewer
from snake_env import codes
from snake_zoo.kinds import make_learner
from snake_zoo.runs.recipe import read_recipe

SMALL_SNAKE = {
    "env.size": 6,
    "num_envs": 32,
    "steps_per_update": 64,
    "batch_size": 64,
    "learning_starts": 500,
    "n_steps": 3,
    "gamma": 0.9,
    "learning_rate.start": 0.005,
    "epsilon.until": 0.3,
    "evaluation.count": 1,
}


def test_td_target_plain_and_double():
    returns, discounts = torch.tensor([1.0, 1.0]), torch.tensor([0.5, 0.0])
    next_q = torch.tensor([[2.0, 4.0], [2.0, 4.0]])
    assert td_target(returns, discounts, next_q, next_q).tolist() == [3, 1]
    assert td_target(returns, discounts, next_q, -next_q).tolist() == [2, 1]


@pytest.mark.parametrize("recipe", ["dqn-snake", "dqn-snake-frames", "sb3-dqn-snake"])
def test_it_learns_a_small_snake(recipe):
    agent = snake_zoo.load(snake_zoo.train(recipe, steps=40_000, overrides=SMALL_SNAKE))
    assert snake_zoo.evaluate(agent, 100).scores.mean() > 4  # a random player eats under 1


@pytest.mark.parametrize(
    "options", [{"target_period": 0}, {"double": True, "dueling": True, "n_steps": 2}]
)
def test_it_learns_the_true_values_of_a_tiny_lake(options):
    envs = gymnasium.make_vec("FrozenLake-v1", 8, "sync", desc=["SFG"], is_slippery=False)
    settings = {"target_period": 10, "learning_starts": 100, "network": {"hidden": [32]}} | options
    learner = DQN(envs, DQNConfig(gamma=0.5, learning_rate=0.01, memory_size=500, **settings), 0)
    learner.learn(Budget(steps=4000), 4000)
    assert learner.agent().action_values([0, 1])[:, 2] == pytest.approx([0.5, 1], abs=0.05)
    figures = learner.tally.take_means()
    assert figures["predicted_q"] == pytest.approx(figures["obtained_return"], abs=0.15)


def test_conservatism_holds_untried_actions_below_the_one_in_memory():
    def gaps(conservatism):
        envs = gymnasium.make_vec("FrozenLake-v1", 8, "sync", desc=["SFG"], is_slippery=False)
        config = DQNConfig(conservatism=conservatism, action_gap=0.2, gamma=0.0)
        learner = DQN(envs, config, 0)
        for _ in range(10):
            learner.collect(epsilon=0.0, gamma=0.9)
        tried = learner.agent().predict(0)[0]
        for _ in range(200):
            learner.update(0.0)
        values = learner.agent().action_values([0])[0]
        return values[tried] - np.delete(values, tried)

    assert gaps(1.0).min() > 0.6 > gaps(0.0).max()


def test_the_fused_optimiser_is_rmsprop():
    ours = torch.nn.Linear(4, 2)
    theirs = copy.deepcopy(ours)
    reference = torch.optim.RMSprop(theirs.parameters(), lr=1e-3, alpha=0.9, eps=1e-7)
    pairs = (ours, tensors.make_optimizer("rmsprop", ours)), (theirs, reference)
    for inputs in torch.randn(20, 8, 4):
        for network, optimizer in pairs:
            optimizer.zero_grad()
            network(inputs).square().mean().backward()
            optimizer.step()
    assert torch.allclose(ours.weight, theirs.weight, atol=1e-6)


def test_the_classic_recipe_has_the_classic_network_and_one_update_a_step():
    learner = make_learner(read_recipe("dqn-classic"))
    shapes = [tuple(p.shape) for p in learner.online.parameters() if p.ndim > 1]
    assert shapes == [(16, 5, 3, 3), (32, 16, 3, 3), (256, 1152), (3, 256)]
    assert learner.target is learner.online
    seen = []
    learner.online.body[0].layers[0].register_forward_pre_hook(lambda _, x: seen.append(x[0].max()))
    learner.learn(Budget(steps=100), 100)
    assert learner.updates == 100 - 31
    assert seen[0] == codes.WALL  # raw cell codes


def test_sb3_gets_the_same_network_input_and_update_rate_as_ours():
    ours, theirs = (
        make_learner(read_recipe(name, SMALL_SNAKE)) for name in ("dqn-snake", "sb3-dqn-snake")
    )
    assert [w.shape for w in ours.weights().values()] == [
        w.shape for w in theirs.weights().values()
    ]
    seen = []
    encoder = theirs.model.q_net.features_extractor.body[0]
    encoder.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    for learner in (ours, theirs):
        learner.learn(Budget(steps=2048), 2048)
    assert (seen[0].shape[1:], seen[0].max()) == (ours.collector.observations.shape[1:], 255)
    assert theirs.model._n_updates == pytest.approx(ours.updates, abs=1)


@pytest.mark.parametrize("twin", ["dqn-snake", "dqn-snake-frames"])
def test_the_baseline_recipes_share_their_twins_env_and_network(twin):
    ours, theirs = read_recipe(twin), read_recipe(f"sb3-{twin}")
    assert (ours.env, ours.agent.network) == (theirs.env, theirs.agent.network)


@pytest.mark.parametrize(
    "env", [{"observation": "pixels"}, {"observation": "features", "frame_stack": 2}]
)
def test_sb3s_saved_player_computes_what_its_model_does(env):
    overrides = SMALL_SNAKE | {"env": env, "network": {"hidden": [8]}, "memory_size": 1000}
    overrides.pop("env.size")
    learner = make_learner(read_recipe("sb3-dqn-snake", overrides))
    observations = learner.model.env.reset()
    with torch.no_grad():
        expected = learner.model.q_net(torch.tensor(observations)).numpy()
    assert learner.agent().action_values(observations) == pytest.approx(expected, abs=1e-6)


def test_the_views_show_the_board_from_the_head():
    env = gymnasium.make("Snake-v0", observation="egocentric")
    seen = env.reset(options={"snake": [(1, 2), (2, 2), (3, 2)], "food": (2, 3)})[0]
    near = Viewer(env.observation_space, radius=1)(seen[None]).near[0]
    blocked, food, _ = near[:27].reshape(3, 3, 3).transpose(2, 0, 1) > 0
    assert blocked.tolist() == [[1, 1, 1], [0, 1, 0], [0, 1, 0]]
    assert np.argwhere(food).tolist() == [[2, 2]]
    parity, rows_down, columns_right = np.split(near[27:-1], [4, 4 + 19])
    assert (parity.argmax(), rows_down.argmax() - 9, columns_right.argmax() - 9) == (2, 1, 1)


@pytest.mark.parametrize("size", [10, 7])
def test_the_encoders_matrix_product_is_its_convolution(size):
    envs = gymnasium.make_vec("Snake-v0", 8, observation="egocentric", size=size)
    seen = torch.tensor(envs.reset(seed=0)[0])
    encoder = SnakeEncoder(envs.single_observation_space, NetworkConfig(encoder="snake"))
    walls, food, head, snake, tail, _ = seen[..., 1:, 1:].transpose(0, 1) / 255
    image = torch.stack([walls + snake - BOARD_BLOCKED_MEAN, food, tail, head], dim=1)
    board = encoder.convolution(image).relu().permute(0, 2, 3, 1).flatten(1)
    near = torch.tensor(encoder.viewer(seen.numpy()).near)
    expected = (encoder.near(near) + encoder.far(board)).relu()
    assert torch.allclose(encoder(seen), expected, atol=1e-5)


def test_frames_are_turned_like_the_egocentric_planes():
    stacked = gymnasium.make_vec("Snake-v0", 16, frame_stack=5)
    turned = gymnasium.make_vec("Snake-v0", 16, observation="egocentric")
    viewer = Viewer(stacked.single_observation_space, radius=2)
    frames, planes, alive = stacked.reset(seed=0)[0], turned.reset(seed=0)[0], np.ones(16, bool)
    for actions in np.random.default_rng(0).integers(3, size=(50, 16)):
        made = viewer.planes_from_frames(frames.reshape(16, 5, 100)).reshape(16, 5, 10, 10)
        assert np.array_equal(made[alive, :4], planes[alive, :4])
        frames, _, dead, _, _ = stacked.step(actions)
        planes, alive = turned.step(actions)[0], ~dead


@pytest.mark.parametrize(
    ("env_id", "settings", "message"),
    [
        ("Pendulum-v1", {}, "actions must be Discrete"),
        ("CartPole-v1", {"safe_moves": True}, "action_masks"),
        ("CartPole-v1", {"network": NetworkConfig(encoder="conv")}, "conv encoder needs"),
        ("CartPole-v1", {"network": NetworkConfig(encoder="snake")}, "snake encoder needs"),
        ("CartPole-v1", {"device": "cuda:63"}, "not available"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(env_id, settings, message):
    with pytest.raises(ValueError, match=message):
        DQN(gymnasium.make_vec(env_id, 2, "sync"), DQNConfig(**settings), 0)

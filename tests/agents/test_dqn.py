import copy
import pickle

import gymnasium
import numpy as np
import pytest
import torch

import snake_zoo
from snake_agents.config import DQNConfig, NetworkConfig
from snake_agents.dqn.exploration import Explorer
from snake_agents.dqn.learner import DQN, td_target
from snake_agents.dqn.replay import Batch
from snake_agents.learning import Budget
from snake_agents.networks import tensors
from snake_agents.networks.adam import AdamW
from snake_agents.networks.q_network import NetworkAgent, QNetwork
from snake_agents.networks.snake_encoder import SnakeEncoder
from snake_agents.networks.snake_views import BOARD_BLOCKED_MEAN, Viewer
from snake_env import codes
from snake_zoo.catalog import RECIPES
from snake_zoo.evaluation import play
from snake_zoo.kinds import make_learner
from snake_zoo.runs.recipe import read_recipe

TWINS = ("dqn-snake", "sb3-dqn-snake")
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


def lake_learner(**settings):
    envs = gymnasium.make_vec("FrozenLake-v1", 8, "sync", desc=["SFG"], is_slippery=False)
    usual = {"target_period": 10, "learning_starts": 100, "network": {"hidden": [32]}}
    usual |= {"num_envs": 8, "gamma": 0.5, "learning_rate": 0.01, "memory_size": 500}
    return DQN(envs, DQNConfig(**usual | settings), 0)


def target_used(learner, online, target, next_allowed=None):
    """The y in `loss`, for action 0 with a reward of 1, when the networks give these values."""
    learner.online, learner.target = (lambda _, q=q: torch.tensor([q]) for q in (online, target))
    zero, mask = torch.zeros(1, dtype=int), next_allowed and torch.tensor([next_allowed])
    batch = Batch(zero, zero, zero + 1.0, zero + 0.5, zero, zero > 0, None, mask)
    return online[0] + learner.loss(batch).sqrt().item()


def test_the_target_has_no_future_after_a_terminal_state():
    ones = torch.ones(2)
    batch = Batch(None, None, ones, ones / 2, None, torch.tensor([False, True]))
    assert td_target(batch, torch.tensor([[2.0, 4.0], [2.0, 4.0]])).tolist() == [3, 1]


@pytest.mark.parametrize(
    ("settings", "next_allowed", "y"),
    [
        ({}, None, 1 + 8 / 2),
        ({"double": True}, None, 1 + 4 / 2),
        ({}, [True, True, False], 1 + 4 / 2),
        ({"double": True}, [True, False, False], 1 + 2 / 2),
        ({"advantage_learning": 0.5, "advantage_limit": 9}, None, 1 + 8 / 2 - 3 / 2),
        ({"advantage_learning": 0.5, "advantage_limit": 2}, None, 1 + 8 / 2 - 2 / 2),
    ],
)
def test_each_extension_changes_the_target(settings, next_allowed, y):
    learner = lake_learner(**settings)
    assert target_used(learner, [0.0, 3.0, 1.0], [2.0, 4.0, 8.0], next_allowed) == y


def test_the_saved_weights_are_the_average():
    learner, history = lake_learner(average_over=1000, optimizer="rmsprop"), []
    learner.optimizer.register_step_post_hook(
        lambda *_: history.append(learner.online.head.bias.detach().numpy().copy())
    )
    learner.learn(Budget(steps=600), 600)
    assert learner.weights()["head.bias"] == pytest.approx(np.mean(history, axis=0), abs=1e-6)
    assert learner.weights()["head.bias"] != pytest.approx(history[-1], abs=1e-3)


def test_a_temperature_draws_actions_by_softmax_and_never_a_masked_one():
    q = np.tile([0.0, 0.5 * np.log(3), -np.inf, -50], (8000, 1))
    explorer = Explorer(DQNConfig(num_envs=8000, temperature=0.5), np.random.default_rng(0))
    shares = [np.bincount(explorer.choose(q, e), minlength=4) / len(q) for e in (0, 1)]
    assert shares[0] == pytest.approx([0.25, 0.75, 0, 0], abs=0.02)
    assert shares[1] == pytest.approx([1 / 3, 1 / 3, 0, 1 / 3], abs=0.02)


def test_an_agent_that_circles_is_freed():
    def fruits(stuck_epsilon):
        changes = {"epsilon": 0, "temperature": 0, "stuck_epsilon": stuck_epsilon, "env.size": 6}
        recipe = read_recipe("dqn-snake", changes)
        learner = make_learner(recipe)
        weights = learner.weights()
        learner.start_from(weights | {"head.bias": np.float32([-0.2, 0, -0.2])})  # always left
        learner.learn(Budget(steps=150_000), 150_000)
        return play(learner.agent(), recipe.env, 30, 0).scores.mean()

    assert fruits(0) < 1 < 5 < fruits(0.5)


def test_persistence_repeats_a_random_move():
    learner, q = lake_learner(persistence=0.9), np.tile([1.0, 0, 0, 0], (8, 1))
    moves = np.array([learner.explorer.choose(q, 0.01) for _ in range(3000)])
    assert (moves[1:] == moves[:-1])[moves[:-1] > 0].mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize(("reward", "death"), [("length", -1), ({"death": -0.25}, -0.25)])
def test_safe_moves_teaches_the_envs_own_reward_for_dying(reward, death):
    changes = {"env.reward": reward, "safe_moves": True, "agent.fatal_value": -7, "gamma": 0}
    learner = make_learner(read_recipe("dqn-snake", SMALL_SNAKE | changes))
    learner.learn(Budget(steps=20_000), 20_000)
    taken = learner.memory.slots["action"][..., None]
    assert np.take_along_axis(learner.memory.allowed, taken, axis=2).all()
    values = learner.agent().action_values(learner.memory.frames[0])
    assert np.median(values[~learner.memory.allowed[0]]) == pytest.approx(death, abs=0.25 * -death)


def test_discrete_observations_need_not_start_at_zero():
    space = gymnasium.spaces.MultiDiscrete([2, 3], start=[1, -1])
    network = QNetwork(space, gymnasium.spaces.Discrete(2), NetworkConfig())
    assert network.body[0](torch.tensor([[2, -1]])).tolist() == [[0, 1, 1, 0, 0]]


def test_heads_keep_the_kinds_of_observation_apart():
    space = gymnasium.spaces.Box(0, 1, (5,))
    network = QNetwork(space, gymnasium.spaces.Discrete(2), NetworkConfig(hidden=(16,), heads=3))
    seen = torch.cat([torch.rand(6, 2), torch.eye(3)[[2, 0, 2, 1, 0, 2]]], dim=1)
    before = network(seen)
    assert torch.allclose(before, torch.cat([network(one[None]) for one in seen]), atol=1e-6)
    with torch.no_grad():
        network.body[1].stacks[0][0].bias += 1
    assert (network(seen) != before).any(dim=1).tolist() == [0, 1, 0, 0, 1, 0]


def test_a_gpu_that_is_reported_but_cannot_be_used_is_passed_over(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("xpu"))
    assert lake_learner(batch_size=65_536, network={"hidden": [512]}).device == "cpu"


def test_the_device_follows_from_the_settings_alone(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(tensors, "_works", lambda device: True)
    network = torch.nn.Linear(100, 100)
    chosen = [tensors.choose_device(DQNConfig(batch_size=n), network) for n in (256, 65_536)]
    assert chosen == ["cpu", "cuda"]


@pytest.mark.parametrize(("num_envs", "steps_per_update"), [(40, 64), (64, 40), (24, 8), (7, 100)])
def test_both_dqns_take_as_many_gradient_steps(num_envs, steps_per_update):
    changes = SMALL_SNAKE | {"num_envs": num_envs, "steps_per_update": steps_per_update}
    changes |= {"network.hidden": [4], "batch_size": 4, "learning_starts": 200}
    ours, theirs = (make_learner(read_recipe(name, changes)) for name in TWINS)
    for learner in (ours, theirs):
        learner.learn(Budget(steps=2400), 2400)
    one_round = num_envs / steps_per_update + 1
    assert theirs.model._n_updates == pytest.approx(ours.updates, abs=one_round)
    assert ours.updates == pytest.approx(2200 / steps_per_update, abs=one_round)


def test_no_shipped_recipe_trains_with_masks():
    assert not any(getattr(read_recipe(name).agent, "safe_moves", False) for name in RECIPES)


@pytest.mark.parametrize("env", [{"actions": "absolute"}, {"size": 7}, {"level": "donut"}])
def test_a_short_budget_does_not_end_in_circling(env):
    learner = make_learner(read_recipe("dqn-snake", {f"env.{k}": v for k, v in env.items()}))
    learner.learn(Budget(steps=200_000), 200_000)
    task = read_recipe("dqn-snake").env.updated(**env).resolved(None)
    assert play(learner.agent(), task, 30, 0).scores.mean() > 5


@pytest.mark.parametrize("recipe", ["dqn-snake", "dqn-snake-frames", "sb3-dqn-snake"])
def test_it_learns_a_small_snake(recipe):
    agent = snake_zoo.load(snake_zoo.train(recipe, steps=40_000, overrides=SMALL_SNAKE))
    assert snake_zoo.evaluate(agent, 100).scores.mean() > 4  # a random player eats under 1


@pytest.mark.parametrize(
    "options", [{"target_period": 0}, {"double": True, "dueling": True, "n_steps": 2}]
)
def test_it_learns_the_true_values_of_a_tiny_lake(options):
    learner = lake_learner(**options)
    learner.learn(Budget(steps=4000), 4000)
    assert learner.agent().action_values([0, 1])[:, 2] == pytest.approx([0.5, 1], abs=0.05)
    figures = learner.tally.take_means()
    assert figures["predicted_q"] == pytest.approx(figures["obtained_return"], abs=0.15)


def test_advantage_learning_widens_the_gaps_and_keeps_the_best_value():
    learner = lake_learner(advantage_learning=0.5, advantage_limit=9, epsilon=1)
    learner.learn(Budget(steps=8000), 8000)
    # Their true values are 0.25, 0.5, 1 and 0.5.
    assert learner.agent().action_values(1) == pytest.approx([-0.5, 0, 1, 0], abs=0.1)


def test_conservatism_holds_untried_actions_below_the_one_in_memory():
    def gaps(conservatism):
        learner = lake_learner(conservatism=conservatism, action_gap=0.2)
        zero = torch.zeros(8, dtype=int)
        for _ in range(200):
            learner.descend(
                learner.loss(Batch(zero, zero, zero * 0.0, zero, zero, zero > 0)), 0.003
            )
        values = learner.agent().action_values(0)
        return values[0] - values[1:]

    assert gaps(1.0).min() > 0.6 > gaps(0.0).max()


def test_our_adamw_is_pytorchs_and_takes_its_state():
    networks = [torch.nn.Linear(4, 2) for _ in range(2)]
    networks[1].load_state_dict(networks[0].state_dict())
    options = tensors.adam_options(DQNConfig(weight_decay=0.1))
    theirs = torch.optim.AdamW(networks[0].parameters(), 0.1, **options)
    for inputs in torch.randn(5, 8, 4):
        ours = AdamW(networks[1].parameters(), 0.1, **options)
        ours.load_state_dict(theirs.state_dict())
        for network, optimizer in zip(networks, (theirs, ours), strict=True):
            optimizer.zero_grad()
            network(inputs).square().mean().backward()
            optimizer.step()
    assert torch.equal(networks[0].weight, networks[1].weight)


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


def test_sb3_gets_the_same_network_and_input_as_ours():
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
    assert (seen[0].shape[1:], seen[0].max()) == (ours.collector.observations.shape[1:], 4)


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


@pytest.mark.parametrize(
    "settings", [{}, {"heads": 5, "leak": 0.1, "value_scale": 0.25}, {"input_scale": [0.5] * 298}]
)
def test_one_observation_gets_the_values_of_a_batch_and_follows_the_weights(settings):
    envs = gymnasium.make_vec("SnakeLocal-v0", 20, levels=[8, 9, (8, 9), "pillars", "donut"])
    spaces = envs.single_observation_space, envs.single_action_space
    agent = NetworkAgent(QNetwork(*spaces, NetworkConfig(hidden=(16, 8), **settings)))
    observations, _ = envs.reset(seed=0)
    for player in (agent, agent, copy.deepcopy(agent), pickle.loads(pickle.dumps(agent))):
        singly = [player.action_values(observation) for observation in observations]
        assert player._values_of_one is not None
        assert np.allclose(singly, player.action_values(observations), atol=1e-6)
        player.network.head.bias.data += 1


@pytest.mark.parametrize("edit", ["dueling", "forward", "layer"])
def test_one_observation_meets_any_edit_to_the_network(edit):
    class Edited(QNetwork):
        def forward(self, observations):
            return super().forward(observations.clamp(min=0) if edit == "forward" else observations)

    envs = gymnasium.make_vec("SnakeLocal-v0", 2)
    spaces = envs.single_observation_space, envs.single_action_space
    network = Edited(*spaces, NetworkConfig(), dueling=edit == "dueling")
    network.body.extend([torch.nn.Tanh()] * (edit == "layer"))
    observations, _ = envs.reset(seed=0)
    values = NetworkAgent(network).action_values(observations[0])
    assert np.allclose(values, network.values(observations)[0], atol=1e-6)

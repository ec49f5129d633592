"""Trained baselines as Stable-Baselines3 models that can be saved, loaded and trained further."""

from collections.abc import Iterable

import torch
from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from snake_agents.config import SB3Config, Schedule
from snake_agents.networks.layers import FlatEncoder, Scale
from snake_agents.networks.q_network import QNetwork
from snake_agents.sb3_dqn import export_model

# Of the first learning rate. A loaded model starts with no replay memory and a new optimiser.
EXPORTED_RATE = 0.02


def exported_dqn(network: QNetwork, envs: VecEnv, config: SB3Config) -> DQN:
    """For one env, with the settings of the end of training."""
    calm = {"num_envs": 1, "learning_rate": calm_rate(config.learning_rate)}
    model = export_model(network, envs, config.model_copy(update=calm))
    model.exploration_initial_eps = model.exploration_final_eps = config.epsilon.end
    model.learning_starts = 0  # until then it would move at random, and learn from that alone
    if (layers := plain_layers(network)) is not None:
        kept = {k: v for k, v in model.policy_kwargs.items() if "features_extractor" not in k}
        model.policy_kwargs = kept | {"net_arch": list(config.network.hidden)}
        model.replay_buffer_class, model.replay_buffer_kwargs = None, {}  # chosen again below
        model._setup_model()
        for q_net in (model.q_net, model.q_net_target):
            copy_layers(layers, q_net.q_net)
    return model


def calm_rate(schedule: Schedule) -> Schedule:
    rate = schedule.start * EXPORTED_RATE
    return Schedule(start=rate, end=rate)


def plain_layers(network: QNetwork) -> list[dict[str, torch.Tensor]] | None:
    """The dense layers with the scales folded in, if the network is nothing but an MLP."""
    encoder, *rest = *network.body, network.head
    plain = all(isinstance(each, nn.Linear | nn.ReLU | Scale) for each in rest)
    if not plain or not isinstance(encoder, FlatEncoder):
        return None
    layers = []
    scale: torch.Tensor | float = 1.0 if encoder.scale is None else encoder.scale
    for module in rest:
        if isinstance(module, nn.Linear):
            layers.append({"weight": module.weight * scale, "bias": module.bias})
            scale = 1.0
        elif isinstance(module, Scale):
            scale = scale * module.factor
    return layers


def copy_layers(layers: list[dict[str, torch.Tensor]], modules: Iterable[nn.Module]) -> None:
    dense = [module for module in modules if isinstance(module, nn.Linear)]
    for module, layer in zip(dense, layers, strict=True):
        module.load_state_dict(layer)

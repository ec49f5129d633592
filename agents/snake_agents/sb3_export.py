"""Trained baselines as Stable-Baselines3 models that can be saved, loaded and trained further."""

from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import VecEnv

from snake_agents.config import SB3Config
from snake_agents.networks.q_network import QNetwork
from snake_agents.sb3_dqn import export_model


def exported_dqn(network: QNetwork, envs: VecEnv, config: SB3Config) -> DQN:
    return export_model(network, envs, config)

"""Every learner's settings. Nothing heavy is imported, so a recipe is checked at once."""

from snake_agents.config.base import Schedule, Settings
from snake_agents.config.champion import ChampionConfig
from snake_agents.config.deep import DeepConfig, DQNConfig, NetworkConfig, SB3Config
from snake_agents.config.tabular import TabularConfig

__all__ = [
    "ChampionConfig",
    "DQNConfig",
    "DeepConfig",
    "NetworkConfig",
    "SB3Config",
    "Schedule",
    "Settings",
    "TabularConfig",
]

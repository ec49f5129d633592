"""The champion's settings."""

from typing import Annotated, Literal

from pydantic import Field

from snake_agents.config.base import Fraction, Schedule, Settings
from snake_agents.config.deep import NetworkConfig


class ChampionConfig(Settings):
    kind: Literal["champion"] = "champion"
    network: NetworkConfig = NetworkConfig(encoder="conv", channels=(16, 16), hidden=(64,))
    careful_from: Fraction = 0.4
    """The share of the floor from which on the snake keeps a way through every free cell."""
    candidates: Annotated[int, Field(ge=1, le=1024)] = 16
    """Paths that the network compares, of the shortest length and again of the next."""
    effort: Annotated[int, Field(ge=1, le=10**7)] = 4000
    """Moves that the search tries for each length of path."""
    training_share: Annotated[float, Field(gt=0, le=1)] = 0.25
    """The share of `candidates` and `effort` that training games use."""
    num_envs: Annotated[int, Field(ge=1, le=8192)] = 64
    """Games played between two spells of learning."""
    gamma: Fraction = 0.9
    """The discount from one fruit to the next."""
    trace_decay: Fraction = 0.5
    learning_rate: Schedule = Schedule(start=2e-3, end=0.0)
    batch_size: Annotated[int, Field(ge=1, le=65_536)] = 128

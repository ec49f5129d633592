"""The champion's settings. docs/planners.md describes each."""

from typing import Annotated, Literal

from pydantic import Field

from snake_agents.config.base import Fraction, Schedule, Settings
from snake_agents.config.deep import NetworkConfig


class ChampionConfig(Settings):
    kind: Literal["champion"] = "champion"
    network: NetworkConfig = NetworkConfig(encoder="conv", channels=(16, 16), hidden=(64,))
    careful_from: Fraction = 0.4
    candidates: Annotated[int, Field(ge=1, le=1024)] = 16
    effort: Annotated[int, Field(ge=1, le=10**7)] = 4000
    training_share: Annotated[float, Field(gt=0, le=1)] = 0.25
    num_envs: Annotated[int, Field(ge=1, le=8192)] = 64
    gamma: Fraction = 0.9
    trace_decay: Fraction = 0.5
    learning_rate: Schedule = Schedule(start=2e-3, end=0.0)
    batch_size: Annotated[int, Field(ge=1, le=65_536)] = 128

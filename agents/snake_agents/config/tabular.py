"""The settings of the tabular family. docs/tabular.md describes each."""

from typing import Annotated, Literal

from pydantic import Field

from snake_agents.config.base import Fraction, Schedule, Settings


class TabularConfig(Settings):
    kind: Literal["tabular"] = "tabular"
    method: Literal["sarsa", "expected-sarsa", "n-step-sarsa", "sarsa-lambda", "q-learning"] = (
        "sarsa"
    )
    gamma: Fraction = 0.99
    alpha: Schedule = Schedule(start=0.2, end=0.002, shape="geometric")
    epsilon: Schedule = Schedule(start=1.0, end=0.01, shape="geometric")
    initial_value: float = 0.0
    exploring_starts: bool = False
    n_steps: Annotated[int, Field(ge=1, le=1000)] = 4
    trace_decay: Fraction = 0.8

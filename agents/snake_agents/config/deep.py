"""The settings of the networks and of both DQNs. docs/agents.md describes each."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from snake_agents.config.base import Fraction, Schedule, Settings

Width = Annotated[int, Field(ge=1, le=4096)]


class StepSchedule(Schedule):
    until_step: Annotated[int, Field(ge=1)] | None = None

    def at(self, progress: float, steps: int) -> float:
        return self(progress if self.until_step is None else self.until * steps / self.until_step)


class NetworkConfig(Settings):
    encoder: Literal["flat", "conv", "snake"] = "flat"
    channels: Annotated[tuple[Width, ...], Field(max_length=8)] = ()
    hidden: Annotated[tuple[Width, ...], Field(max_length=8)] = (128, 128)
    view_radius: Annotated[int, Field(ge=1, le=16)] = 3
    board_channels: Annotated[int, Field(ge=1, le=256)] = 8
    value_scale: Annotated[float, Field(gt=0)] = 1.0
    leak: Annotated[float, Field(ge=0, lt=1)] = 0.0
    heads: Annotated[int, Field(ge=1, le=16)] = 1
    input_scale: tuple[float, ...] = ()

    @model_validator(mode="after")
    def _check_layers(self) -> Self:
        if self.encoder == "snake" and not self.hidden:
            raise ValueError("the snake encoder needs at least one width in hidden")
        if self.encoder != "conv" and self.channels:
            raise ValueError('channels needs encoder = "conv"')
        if self.encoder != "flat" and (self.heads > 1 or self.input_scale):
            raise ValueError('heads and input_scale need encoder = "flat"')
        return self


class DeepConfig(Settings):
    """What our DQN and Stable-Baselines3's have in common."""

    network: NetworkConfig = NetworkConfig()
    num_envs: Annotated[int, Field(ge=1, le=8192)] = 16
    gamma: StepSchedule = StepSchedule(start=0.99, end=0.99)
    epsilon: StepSchedule = StepSchedule(start=1.0, end=0.02, until=0.2)
    learning_rate: Schedule = Schedule(start=1e-3, end=0.0)
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    memory_size: Annotated[int, Field(ge=1, le=10_000_000)] = 50_000
    batch_size: Annotated[int, Field(ge=1, le=65_536)] = 128
    steps_per_update: Annotated[int, Field(ge=1)] = 16
    learning_starts: Annotated[int, Field(ge=0)] = 1000
    n_steps: Annotated[int, Field(ge=1, le=100)] = 1
    target_period: Annotated[int, Field(ge=0)] = 100
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"

    @model_validator(mode="after")
    def _check_memory(self) -> Self:
        if self.memory_size < (needed := self.num_envs * (self.n_steps + 2)):
            raise ValueError(f"memory_size must be at least num_envs * (n_steps + 2) = {needed}")
        return self

    @property
    def most_n_steps(self) -> int:
        return self.memory_size // self.num_envs - 2

    def shrunk(self, factor: int) -> dict[str, int]:
        """The settings that take as many gradient steps in a run this many times shorter."""
        counts = {
            "num_envs": self.num_envs,
            "steps_per_update": self.steps_per_update,
            "gamma.until_step": self.gamma.until_step,
            "epsilon.until_step": self.epsilon.until_step,
        }
        shrunk = {name: max(1, count // factor) for name, count in counts.items() if count}
        # A smaller memory than some dozens of batches makes learning unsteady.
        memory = max(self.memory_size // factor, min(self.memory_size, 32 * self.batch_size))
        return shrunk | {"memory_size": max(memory, shrunk["num_envs"] * (self.n_steps + 2))}

    def updates_due(self, before: int, after: int) -> int:
        """The gradient steps for the env steps between these two counts."""
        return after // self.steps_per_update - before // self.steps_per_update


class DQNConfig(DeepConfig):
    kind: Literal["dqn"] = "dqn"
    optimizer: Literal["adam", "rmsprop"] = "adam"
    temperature: Annotated[float, Field(ge=0)] = 0.0
    stuck_epsilon: Fraction = 0.0
    persistence: Annotated[float, Field(ge=0, lt=1)] = 0.0
    cut_returns: bool = True
    trace_decay: Fraction = 1.0
    advantage_learning: Annotated[float, Field(ge=0, lt=1)] = 0.0
    advantage_limit: Annotated[float, Field(gt=0)] = 1.0
    double: bool = False
    dueling: bool = False
    conservatism: Annotated[float, Field(ge=0)] = 0.0
    action_gap: Annotated[float, Field(gt=0)] = 0.02
    average_over: Annotated[int, Field(ge=1)] = 1
    safe_moves: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, table: Any) -> Any:
        """Stored recipes may name a fatal move's value, which now comes from the env's reward."""
        if isinstance(table, dict):
            return {key: value for key, value in table.items() if key != "fatal_value"}
        return table


class SB3Config(DeepConfig):
    kind: Literal["sb3-dqn"] = "sb3-dqn"
    max_grad_norm: Annotated[float, Field(gt=0)] = 10.0

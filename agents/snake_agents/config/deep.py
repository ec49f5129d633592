"""The settings of the networks and of both DQNs."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from snake_agents.config.base import Schedule, Settings

Width = Annotated[int, Field(ge=1, le=4096)]


class NetworkConfig(Settings):
    encoder: Literal["flat", "conv", "snake"] = "flat"
    """flat: the numbers as they are, Discrete ones one-hot. conv: unpadded 3x3 convolutions over
    a channels-first image. snake: the board as seen from the head, from "egocentric" planes or
    stacked "grid" frames."""
    channels: Annotated[tuple[Width, ...], Field(max_length=8)] = ()
    """For the conv encoder: the width of each convolution."""
    hidden: Annotated[tuple[Width, ...], Field(max_length=8)] = (128, 128)
    """The width of each dense layer."""
    view_radius: Annotated[int, Field(ge=1, le=16)] = 3
    """For the snake encoder: how many cells around the head it sees in full detail."""
    board_channels: Annotated[int, Field(ge=1, le=256)] = 8
    """For the snake encoder: the width of its convolution over the whole board."""
    value_scale: Annotated[float, Field(gt=0)] = 1.0
    """Multiplies the last hidden layer. Adam's steps have one size whatever the rewards, so small
    rewards need a small scale, or the steps drown the differences between actions."""

    @model_validator(mode="after")
    def _check_layers(self) -> Self:
        if self.encoder == "snake" and not self.hidden:
            raise ValueError("the snake encoder needs at least one width in hidden")
        if self.encoder != "conv" and self.channels:
            raise ValueError('channels needs encoder = "conv"')
        return self


class DeepConfig(Settings):
    """What our DQN and Stable-Baselines3's have in common."""

    network: NetworkConfig = NetworkConfig()
    num_envs: Annotated[int, Field(ge=1, le=8192)] = 16
    gamma: Schedule = Schedule(start=0.99, end=0.99)
    epsilon: Schedule = Schedule(start=1.0, end=0.02, until=0.2)
    learning_rate: Schedule = Schedule(start=1e-3, end=0.0)
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    """As in AdamW."""
    memory_size: Annotated[int, Field(ge=1, le=10_000_000)] = 50_000
    """Transitions kept for replay, over all envs."""
    batch_size: Annotated[int, Field(ge=1, le=65_536)] = 128
    steps_per_update: Annotated[int, Field(ge=1)] = 16
    """Env steps, over all envs, for each gradient step."""
    learning_starts: Annotated[int, Field(ge=0)] = 1000
    """Env steps before the first gradient step."""
    n_steps: Annotated[int, Field(ge=1, le=100)] = 1
    """The rewards summed before bootstrapping."""
    target_period: Annotated[int, Field(ge=0)] = 100
    """Gradient steps between copies to the target network; 0 uses no target network."""
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    """auto times a gradient step on the CPU and on the GPU, if there is one."""

    @model_validator(mode="after")
    def _check_memory(self) -> Self:
        if self.memory_size < (needed := self.num_envs * (self.n_steps + 2)):
            raise ValueError(f"memory_size must be at least num_envs * (n_steps + 2) = {needed}")
        return self


class DQNConfig(DeepConfig):
    kind: Literal["dqn"] = "dqn"
    optimizer: Literal["adam", "rmsprop"] = "adam"
    double: bool = False
    """The online network picks the next action and the target network values it."""
    dueling: bool = False
    """Learn a state value and each action's advantage over it."""
    conservatism: Annotated[float, Field(ge=0)] = 0.0
    """The weight of conservative Q-learning's penalty. With little exploration nothing corrects
    the value of an untried move until greedy play takes it, and crashes or circles."""
    action_gap: Annotated[float, Field(gt=0)] = 0.02
    """That penalty's temperature, in units of reward."""
    average_over: Annotated[int, Field(ge=1)] = 1
    """The agent that is evaluated and saved is a moving average over about this many gradient
    steps. That takes out the noise that traps a frozen network in loops."""
    safe_moves: bool = False
    """Explore and bootstrap only among the moves that the env's `action_masks()` allows."""
    fatal_value: float | None = None
    """With `safe_moves`, the value taught for the other moves. Without it, greedy play still
    tries them, and learns their value from dying."""


class SB3Config(DeepConfig):
    kind: Literal["sb3-dqn"] = "sb3-dqn"
    max_grad_norm: Annotated[float, Field(gt=0)] = 10.0

"""The settings of the networks and of both DQNs."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from snake_agents.config.base import Fraction, Schedule, Settings

Width = Annotated[int, Field(ge=1, le=4096)]


class StepSchedule(Schedule):
    until_step: Annotated[int, Field(ge=1)] | None = None
    """The env step from which on it stays at `end`, whatever the budget. It replaces `until`."""

    def at(self, progress: float, steps: int) -> float:
        return self(progress if self.until_step is None else self.until * steps / self.until_step)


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
    heads: Annotated[int, Field(ge=1, le=16)] = 1
    """For the flat encoder: separate stacks of dense layers. The observation's last `heads`
    numbers are one-hot, and choose among them."""
    input_scale: tuple[float, ...] = ()
    """For the flat encoder: what each number of the observation is multiplied by."""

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
    """auto takes a working GPU if the network is large enough to gain from it."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """Of matrix products while learning. bfloat16 is faster on CPUs that have it."""

    @model_validator(mode="after")
    def _check_memory(self) -> Self:
        if self.memory_size < (needed := self.num_envs * (self.n_steps + 2)):
            raise ValueError(f"memory_size must be at least num_envs * (n_steps + 2) = {needed}")
        return self

    def updates_due(self, before: int, after: int) -> int:
        """The gradient steps for the env steps between these two counts."""
        return after // self.steps_per_update - before // self.steps_per_update


class DQNConfig(DeepConfig):
    kind: Literal["dqn"] = "dqn"
    optimizer: Literal["adam", "rmsprop"] = "adam"
    temperature: Annotated[float, Field(ge=0)] = 0.0
    """Actions are drawn by softmax(Q / temperature) while learning; 0 takes the greedy one."""
    stuck_epsilon: Fraction = 0.0
    """Epsilon for an env whose episode ran out of time with no reward, until it earns one."""
    persistence: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The chance that a random move is repeated once more."""
    cut_returns: bool = True
    """End an n-step return where the next action was not the greedy one."""
    trace_decay: Fraction = 1.0
    """Lambda. Below 1, an n-step return is mixed with the shorter ones, by values that were stored
    while acting. Those go stale, so it suits a small memory."""
    advantage_learning: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Alpha. It widens the gaps between action values by 1 / (1 - alpha)."""
    advantage_limit: Annotated[float, Field(gt=0)] = 1.0
    """Gaps are widened up to this size, in units of reward."""
    double: bool = False
    """The online network picks the next action and the target network values it."""
    dueling: bool = False
    """Learn a state value and each action's advantage over it."""
    conservatism: Annotated[float, Field(ge=0)] = 0.0
    """The weight of conservative Q-learning's penalty on the actions not taken."""
    action_gap: Annotated[float, Field(gt=0)] = 0.02
    """That penalty's temperature, in units of reward."""
    average_over: Annotated[int, Field(ge=1)] = 1
    """The agent that is evaluated and saved is a moving average over about this many gradient
    steps."""
    safe_moves: bool = False
    """Act and bootstrap only among the moves that the env's `action_masks()` allows."""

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

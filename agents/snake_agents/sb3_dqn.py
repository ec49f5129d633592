"""The baseline: Stable-Baselines3's own DQN, on the same network and budget as ours."""

import math
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3 import DQN
from stable_baselines3.common.buffers import NStepReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.common.vec_env import VecEnv, VecMonitor, VecTransposeImage

from snake_agents.config import NetworkConfig, SB3Config
from snake_agents.learning import EPISODE_SEEDS, Arrays, Budget, Diverged, Tally
from snake_agents.networks import tensors
from snake_agents.networks.adam import AdamW
from snake_agents.networks.q_network import NetworkAgent, QNetwork, make_body


class SharedBody(BaseFeaturesExtractor):
    """Our network's body as a feature extractor. Stable-Baselines3 adds the output layer."""

    def __init__(self, observation_space: spaces.Space[Any], network: dict[str, Any]) -> None:
        body, width = make_body(observation_space, NetworkConfig(**network))
        super().__init__(observation_space, width)
        self.body = body

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        features: torch.Tensor = self.body(observations)
        return features


def untransposed(envs: VecEnv) -> VecEnv:
    """Stable-Baselines3 would turn images, and our network takes them as the env shows them."""
    return VecTransposeImage(envs, skip=True) if is_image_space(envs.observation_space) else envs


def our_body(network: NetworkConfig) -> dict[str, Any]:
    """As `policy_kwargs`."""
    return {
        "features_extractor_class": SharedBody,
        "features_extractor_kwargs": {"network": network.model_dump()},
        "net_arch": [],
    }


def make_model(
    envs: VecEnv, config: SB3Config, seed: int | None, device: str, optimizer: type = AdamW
) -> DQN:
    return DQN(
        "MlpPolicy",
        untransposed(envs),
        learning_rate=config.learning_rate.start,
        buffer_size=config.memory_size,
        learning_starts=config.learning_starts,
        batch_size=config.batch_size,
        gamma=config.gamma.end,
        # train_freq counts vector steps and target_update_interval counts env steps.
        train_freq=max(1, config.steps_per_update // config.num_envs),
        gradient_steps=max(1, config.num_envs // config.steps_per_update),
        target_update_interval=max(config.num_envs, config.target_period * config.steps_per_update),
        n_steps=config.n_steps,
        max_grad_norm=config.max_grad_norm,
        policy_kwargs={
            **our_body(config.network),
            "normalize_images": False,  # the body scales its own input
            "optimizer_class": optimizer,
            "optimizer_kwargs": tensors.adam_options(config),
        },
        seed=seed,
        device=device,
    )


def export_model(network: QNetwork, envs: VecEnv, config: SB3Config) -> DQN:
    """A Stable-Baselines3 model that holds these weights."""
    model = make_model(envs, config, None, "cpu", torch.optim.AdamW)
    for q_net in (model.q_net, model.q_net_target):
        _as_our_layers(q_net).load_state_dict(network.state_dict())
    return model


class SB3Learner:
    """Runs `DQN.learn` a round at a time, so that its schedules can follow a time budget too."""

    precision = "float32"

    def __init__(
        self, envs: VecEnv, config: SB3Config, seed: int, score_key: str | None = None
    ) -> None:
        self.config = config
        self.steps = self.episodes = 0
        self.round_steps = 16 * max(config.steps_per_update, config.num_envs)
        self.tally = Tally()
        self._player = QNetwork(envs.observation_space, envs.action_space, config.network)
        self.device = tensors.choose_device(config, self._player)
        self.model = make_model(VecMonitor(envs), config, seed, self.device)
        envs.seed(EPISODE_SEEDS[0] + seed * envs.num_envs)
        self.model.set_logger(Logger(None, []))
        self._callback = _Bookkeeper(self, score_key)

    def learn(self, budget: Budget, steps: int) -> None:
        config, model = self.config, self.model
        now = budget.progress(self.steps, self.episodes)
        model.lr_schedule = ConstantSchedule(config.learning_rate(now))
        model.exploration_schedule = ConstantSchedule(config.epsilon.at(now, self.steps))
        model.gamma = config.gamma.at(now, self.steps)
        if isinstance(model.replay_buffer, NStepReplayBuffer):
            model.replay_buffer.gamma = model.gamma
        with tensors.denormals_flushed():
            total = int(min(steps, budget.steps - self.steps))
            model.learn(total, self._callback, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        self.steps = model.num_timesteps
        self.tally.add("epsilon", model.exploration_rate)
        if (loss := model.logger.name_to_value.get("train/loss")) is not None:
            if not math.isfinite(loss):
                raise Diverged(f"the loss became {loss} at step {self.steps:,}")
            self.tally.add("loss_per_update", loss)

    def agent(self) -> NetworkAgent:
        tensors.load_arrays(self._player, self.weights())
        return NetworkAgent(self._player.for_play())

    def weights(self) -> Arrays:
        return tensors.module_arrays(_as_our_layers(self.model.q_net))

    def start_from(self, weights: Arrays) -> None:
        for q_net in (self.model.q_net, self.model.q_net_target):
            tensors.load_arrays(_as_our_layers(q_net), weights)
        self.model.learning_starts = 0  # until then it would play at random; updates still wait

    def snapshot(self) -> tuple[Arrays, dict[str, Any]]:
        """Leaves out the replay buffer, which fills again before learning goes on."""
        return tensors.training_arrays(*self._trained()), {"counts": [self.steps, self.episodes]}

    def restore(self, arrays: Arrays, values: dict[str, Any]) -> None:
        tensors.restore_training(arrays, *self._trained())
        self.steps, self.episodes = values["counts"]
        self.model.num_timesteps = self._callback.resumed_at = self.steps

    def _trained(self) -> tuple[torch.nn.Module, torch.nn.Module, torch.optim.Optimizer]:
        return self.model.q_net, self.model.q_net_target, self.model.policy.optimizer


class _Bookkeeper(BaseCallback):
    """Counts episodes, and gives each rollout the gradient steps that ours would take for it."""

    def __init__(self, learner: SB3Learner, score_key: str | None) -> None:
        super().__init__()
        self._learner, self._score_key = learner, score_key
        self.resumed_at = self._rollout_began = 0

    def _on_rollout_start(self) -> None:
        self._rollout_began = self.model.num_timesteps

    def _on_step(self) -> bool:
        for index in self.locals["dones"].nonzero()[0]:
            info = self.locals["infos"][index]
            self._learner.episodes += 1
            score = info[self._score_key] if self._score_key else info["episode"]["r"]
            self._learner.tally.add("score", score)
        return True

    def _on_rollout_end(self) -> None:
        config, steps = self._learner.config, self.model.num_timesteps
        due = config.updates_due(self._rollout_began, steps)
        refilled = steps - self.resumed_at >= config.learning_starts
        self._learner.model.gradient_steps = due if refilled else 0


def _as_our_layers(q_net: Any) -> torch.nn.Module:
    return torch.nn.ModuleDict({"body": q_net.features_extractor.body, "head": q_net.q_net[0]})

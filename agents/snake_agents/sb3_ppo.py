"""A second baseline: Stable-Baselines3's PPO, with our network as its actor and as its critic."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
import torch
from gymnasium import spaces
from pydantic import Field, model_validator
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.common.vec_env import VecEnv, VecMonitor

from snake_agents import sb3_export
from snake_agents.config import NetworkConfig, Schedule, Settings
from snake_agents.config.base import Fraction
from snake_agents.learning import EPISODE_SEEDS, Arrays, Budget, Diverged, Tally
from snake_agents.networks import tensors
from snake_agents.networks.q_network import NetworkAgent, QNetwork
from snake_agents.sb3_dqn import our_body, untransposed
from snake_env.codes import Array

CRITIC = "critic."  # before the names of its weights; the actor's are named as a DQN's
REPORTED = ("approx_kl", "clip_fraction", "entropy_loss", "explained_variance", "value_loss")


class PPOConfig(Settings):
    kind: Literal["sb3-ppo"] = "sb3-ppo"
    network: NetworkConfig = NetworkConfig()
    num_envs: Annotated[int, Field(ge=1, le=8192)] = 16
    rollout_steps: Annotated[int, Field(ge=2, le=65_536)] = 128
    epochs: Annotated[int, Field(ge=1, le=1000)] = 4
    batch_size: Annotated[int, Field(ge=2, le=65_536)] = 256
    gamma: Schedule = Schedule(start=0.99, end=0.99)
    gae_lambda: Fraction = 0.95
    learning_rate: Schedule = Schedule(start=1e-3, end=0.0)
    entropy_weight: Schedule = Schedule(start=0.01, end=0.0)
    value_weight: Annotated[float, Field(ge=0)] = 0.5
    clip_range: Annotated[float, Field(gt=0)] = 0.2
    max_grad_norm: Annotated[float, Field(gt=0)] = 0.5
    device: Literal["cpu"] = "cpu"

    @model_validator(mode="after")
    def _check_rollout(self) -> Self:
        if self.num_envs * self.rollout_steps > 2**22:
            raise ValueError(f"num_envs * rollout_steps must be at most {2**22:,}")
        return self


class PolicyAgent(NetworkAgent):
    """Takes the likeliest action, or draws one if not `deterministic`."""

    def act(self, observations: Array, deterministic: bool) -> Array:
        logits = self.values(observations)
        noise = 0 if deterministic else self._rng.gumbel(size=logits.shape)
        actions: Array = (logits + noise).argmax(axis=1)
        return actions

    def action_values(self, observation: Any) -> Any:
        return None  # logits are not values


class PPOLearner:
    """Runs `PPO.learn` a rollout at a time, so that its schedules can follow a time budget too."""

    device, precision = "cpu", "float32"

    def __init__(
        self, envs: VecEnv, config: PPOConfig, seed: int, score_key: str | None = None
    ) -> None:
        self.config, self._seed, self._score_key = config, seed, score_key
        self.steps = self.episodes = 0
        self.round_steps = config.num_envs * config.rollout_steps
        self.tally = Tally()
        self._actor = QNetwork(envs.observation_space, envs.action_space, config.network)
        self.model = _make_model(VecMonitor(envs), config, seed, _our_networks(config))
        self.model.set_logger(Logger(None, []))
        self._seed_envs()

    def learn(self, budget: Budget, steps: int) -> None:
        config, model = self.config, self.model
        now = budget.progress(self.steps, self.episodes)
        model.lr_schedule = ConstantSchedule(config.learning_rate(now))
        model.ent_coef = config.entropy_weight(now)
        model.gamma = model.rollout_buffer.gamma = config.gamma(now)
        try:
            with tensors.denormals_flushed():
                model.learn(1, self._record, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        except ValueError:  # how PyTorch's Categorical meets a logit that is not finite
            if all(parameter.isfinite().all() for parameter in model.policy.parameters()):
                raise
            raise Diverged(f"the weights are not finite at step {self.steps:,}") from None
        self.steps, logged = model.num_timesteps, model.logger.name_to_value
        if not math.isfinite(loss := logged["train/loss"]):
            raise Diverged(f"the loss became {loss} at step {self.steps:,}")
        self.tally.add("loss_per_update", loss)
        for name in REPORTED:
            if math.isfinite(value := logged[f"train/{name}"]):
                self.tally.add(name, value)

    def agent(self) -> PolicyAgent:
        tensors.load_arrays(self._actor, actor_weights(self.weights()))
        return PolicyAgent(self._actor.for_play())

    def weights(self) -> Arrays:
        return tensors.module_arrays(_as_our_layers(self.model))

    def start_from(self, weights: Arrays) -> None:
        tensors.load_arrays(_as_our_layers(self.model), weights)

    def snapshot(self) -> tuple[Arrays, dict[str, Any]]:
        """Leaves out the games in progress; new ones begin."""
        policy = self.model.policy
        arrays = tensors.training_arrays(policy, policy, policy.optimizer)
        return arrays, {"counts": [self.steps, self.episodes]}

    def restore(self, arrays: Arrays, values: dict[str, Any]) -> None:
        policy = self.model.policy
        tensors.restore_training(arrays, policy, policy, policy.optimizer)
        self.steps, self.episodes = values["counts"]
        self.model.num_timesteps = self.steps
        self._seed_envs()

    def _seed_envs(self) -> None:
        first = np.random.default_rng([self._seed, self.steps]).integers(*EPISODE_SEEDS)
        self.model.env.seed(int(first))  # type: ignore[union-attr]

    def _record(self, names: dict[str, Any], _: dict[str, Any]) -> bool:
        for info in (names["infos"][index] for index in names["dones"].nonzero()[0]):
            self.episodes += 1
            self.tally.add("score", info.get(self._score_key, info["episode"]["r"]))
        return True


def actor_weights(weights: Arrays) -> Arrays:
    return {name: array for name, array in weights.items() if not name.startswith(CRITIC)}


def exported_ppo(weights: Arrays, envs: VecEnv, config: PPOConfig) -> PPO:
    """For one env, with rollouts as long as in training and the settings of its end."""
    calm = {
        "rollout_steps": config.num_envs * config.rollout_steps,
        "learning_rate": sb3_export.calm_rate(config.learning_rate),
    }
    config = config.model_copy(update=calm)
    actor = QNetwork(envs.observation_space, envs.action_space, config.network)
    critic = QNetwork(envs.observation_space, spaces.Discrete(1), config.network)
    both = torch.nn.ModuleDict({"body": actor.body, "head": actor.head, "critic": critic})
    tensors.load_arrays(both, weights)
    actor_layers, critic_layers = map(sb3_export.plain_layers, (actor, critic))
    if actor_layers is None or critic_layers is None:
        model = _make_model(envs, config, None, _our_networks(config))
        tensors.load_arrays(_as_our_layers(model), weights)
        return model
    plain = {"net_arch": list(config.network.hidden), "activation_fn": torch.nn.ReLU}
    model = _make_model(envs, config, None, plain)
    policy, hidden = model.policy, model.policy.mlp_extractor
    sb3_export.copy_layers(actor_layers, [*hidden.policy_net, policy.action_net])
    sb3_export.copy_layers(critic_layers, [*hidden.value_net, policy.value_net])
    return model


def _our_networks(config: PPOConfig) -> dict[str, Any]:
    return our_body(config.network) | {"share_features_extractor": False}


def _make_model(envs: VecEnv, config: PPOConfig, seed: int | None, networks: dict[str, Any]) -> PPO:
    optimizer = {"optimizer_kwargs": {"eps": 1e-5, "fused": True}}
    return PPO(
        "MlpPolicy",
        untransposed(envs),
        learning_rate=config.learning_rate.start,
        n_steps=config.rollout_steps,
        batch_size=config.batch_size,
        n_epochs=config.epochs,
        gamma=config.gamma.end,
        gae_lambda=config.gae_lambda,
        clip_range=config.clip_range,
        ent_coef=config.entropy_weight.end,
        vf_coef=config.value_weight,
        max_grad_norm=config.max_grad_norm,
        policy_kwargs=networks | optimizer | {"normalize_images": False},
        seed=seed,
        device="cpu",
    )


def _as_our_layers(model: PPO) -> torch.nn.Module:
    policy: Any = model.policy
    critic = {"body": policy.vf_features_extractor.body, "head": policy.value_net}
    actor = {"body": policy.pi_features_extractor.body, "head": policy.action_net}
    return torch.nn.ModuleDict(actor | {"critic": torch.nn.ModuleDict(critic)})

"""Deep Q-learning: act, remember, replay. The classic and the tuned DQN are two configs of it."""

import copy
import math
from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from torch import Tensor

from snake_agents.config import DQNConfig
from snake_agents.dqn.collector import Collector
from snake_agents.dqn.episodes import EpisodeLog
from snake_agents.dqn.replay import Batch, ReplayMemory
from snake_agents.learning import Arrays, Budget, Diverged, Tally, prefixed, under
from snake_agents.networks import tensors
from snake_agents.networks.q_network import NetworkAgent, QNetwork
from snake_env.codes import Array

WARM_UP_UPDATES = 50  # Adam's first steps rest on too few gradients to take at full size


def td_target(returns: Tensor, discounts: Tensor, next_q: Tensor, chooser_q: Tensor) -> Tensor:
    """y = r + gamma Q_target(s', argmax_a Q_chooser(s', a)), with r and gamma over n steps.

    The chooser is the target network in plain DQN, and the online one in double DQN.
    """
    best = chooser_q.argmax(dim=1, keepdim=True)
    return returns + discounts * next_q.gather(1, best).squeeze(1)


def conservative_penalty(q: Tensor, actions: Tensor, gap: float) -> Tensor:
    """The mean of tau log sum_b exp(Q(s, b) / tau) - Q(s, a), from conservative Q-learning.

    It holds untried actions a few times tau, the `gap`, below those in the memory.
    """
    return gap * torch.nn.functional.cross_entropy(q / gap, actions)


class DQN:
    precision = "float32"

    def __init__(
        self,
        envs: VectorEnv[Any, Any, Any],
        config: DQNConfig,
        seed: int,
        frame_stack: int | None = None,
        score_key: str | None = None,
    ) -> None:
        """`frame_stack` says that observations are stacks, so that replay keeps one frame a step.
        `score_key` names the info entry to report as an episode's score, in place of its return.
        """
        if config.safe_moves and not hasattr(envs.unwrapped, "action_masks"):
            raise ValueError("safe_moves needs an env with action_masks(); set it to false")
        self.config, self.envs = config, envs
        self.steps = self.episodes = self.updates = 0
        self.round_steps = 32 * max(config.steps_per_update, config.num_envs)
        self.tally = Tally()
        self.rng = np.random.default_rng(seed)

        spaces = envs.single_observation_space, envs.single_action_space
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self.online = QNetwork(*spaces, config.network, config.dueling)
        self.device = tensors.choose_device(config, self.online)
        self.online.to(self.device)
        self.target = copy.deepcopy(self.online) if config.target_period else self.online
        self.average = copy.deepcopy(self.online) if config.average_over > 1 else self.online
        self.optimizer = tensors.make_optimizer(config.optimizer, self.online, config.weight_decay)
        self.memory = ReplayMemory(
            config.memory_size, envs.num_envs, spaces[0], self.online.action_count, frame_stack
        )
        self.collector = Collector(envs, self.rng)
        self.log = EpisodeLog(envs.num_envs, self.tally, score_key)

    def learn(self, budget: Budget, steps: int) -> None:
        config, stop = self.config, self.steps + steps
        with tensors.denormals_flushed():
            while self.steps < stop and (now := budget.progress(self.steps, self.episodes)) < 1:
                before = self.steps
                self.collect(config.epsilon(now), config.gamma(now))
                due = self.steps // config.steps_per_update - before // config.steps_per_update
                if self.steps >= config.learning_starts and self.memory.can_sample(config.n_steps):
                    for _ in range(due):
                        self.update(now)

    def collect(self, epsilon: float, gamma: float) -> None:
        """Take one epsilon-greedy step in every env, and remember it."""
        config, collector = self.config, self.collector
        observations, ages = collector.observations, collector.ages.copy()
        playable = ~collector.ended
        q = self.online.values(observations)
        allowed = self._allowed(q.shape)
        avoid_fatal = config.fatal_value is not None
        greedy = (np.where(allowed, q, -np.inf) if avoid_fatal else q).argmax(axis=1)
        random = (self.rng.random(q.shape) * allowed).argmax(axis=1)
        actions = np.where(self.rng.random(len(q)) < epsilon, random, greedy)

        rewards, terminated, info = collector.step(actions)
        self.memory.add(
            observations,
            allowed,
            action=actions,
            reward=rewards,
            terminated=terminated,
            ended=collector.ended,
            age=ages,
            playable=playable,
        )
        self.steps += int(np.count_nonzero(playable))
        self.episodes += int(np.count_nonzero(collector.ended))
        self.log.record(ages, q, rewards, gamma, collector.ended, info)
        self.tally.add("epsilon", epsilon)

    def update(self, progress: float) -> None:
        """One gradient step on a batch from the replay memory."""
        config = self.config
        batch = self.memory.sample(
            config.batch_size, config.n_steps, config.gamma(progress), self.rng
        )
        loss = self.loss(batch)
        if not math.isfinite(value := loss.item()):
            raise Diverged(f"the loss became {value} at step {self.steps:,}")

        self.updates += 1
        learning_rate = config.learning_rate(progress)
        if config.optimizer == "adam":
            learning_rate *= min(1.0, self.updates / WARM_UP_UPDATES)
        self.optimizer.param_groups[0]["lr"] = learning_rate
        self.optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self.optimizer.step()
        if config.target_period and self.updates % config.target_period == 0:
            self.target.load_state_dict(self.online.state_dict())
        if config.average_over > 1:
            tensors.move_towards(
                self.average, self.online, 1 / min(config.average_over, self.updates)
            )
        self.log.record_loss(value)

    def loss(self, batch: Batch) -> Tensor:
        """The mean of (Q(s, a) - y)^2, and two optional terms for the actions not taken."""
        config = self.config
        observations, allowed, actions, returns, discounts, next_observations, next_allowed = (
            torch.as_tensor(array, device=self.device) for array in batch
        )
        with torch.no_grad():
            next_q = self.target(next_observations)
            chooser_q = self.online(next_observations) if config.double else next_q
            y = td_target(returns, discounts, next_q, chooser_q.where(next_allowed, -torch.inf))
        q: Tensor = self.online(observations)
        loss = torch.nn.functional.mse_loss(q.gather(1, actions[:, None]).squeeze(1), y)
        if config.safe_moves and config.fatal_value is not None:
            # The mask says which moves are fatal, so their value is known without dying for it.
            loss = loss + ((q - config.fatal_value) * ~allowed).square().sum() / len(q)
        if config.conservatism:
            loss = loss + config.conservatism * conservative_penalty(q, actions, config.action_gap)
        return loss

    def agent(self) -> NetworkAgent:
        return NetworkAgent(self.average.for_play())

    def weights(self) -> Arrays:
        return tensors.module_arrays(self.average)

    def snapshot(self) -> tuple[Arrays, dict[str, Any]]:
        arrays = (
            tensors.training_arrays(self.online, self.target, self.optimizer)
            | prefixed("average", self.weights())
            | prefixed("memory", self.memory.arrays())
            | prefixed("log", self.log.arrays())
            | prefixed("collector", self.collector.snapshot())
        )
        counts = [self.steps, self.episodes, self.updates]
        return arrays, {"counts": counts, "rng": self.rng.bit_generator.state}

    def restore(self, arrays: Arrays, values: dict[str, Any]) -> None:
        tensors.restore_training(arrays, self.online, self.target, self.optimizer)
        tensors.load_arrays(self.average, under("average", arrays))
        in_place = prefixed("memory", self.memory.arrays()) | prefixed("log", self.log.arrays())
        for name, array in in_place.items():
            array[...] = arrays[name]
        self.collector.restore(under("collector", arrays))
        self.steps, self.episodes, self.updates = values["counts"]
        self.rng.bit_generator.state = values["rng"]

    def _allowed(self, shape: tuple[int, ...]) -> Array:
        if not self.config.safe_moves:
            return np.ones(shape, bool)
        masks: Array = self.envs.unwrapped.action_masks()  # type: ignore[attr-defined]
        return masks

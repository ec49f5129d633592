"""Deep Q-learning: act, store, sample, learn. Each extension has a function or class of its own."""

import copy
import math
from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from torch import Tensor

from snake_agents.config import DQNConfig
from snake_agents.dqn import checkpoints, extensions
from snake_agents.dqn.collector import Collector
from snake_agents.dqn.episodes import EpisodeLog
from snake_agents.dqn.exploration import Explorer
from snake_agents.dqn.replay import Batch, ReplayMemory
from snake_agents.learning import Arrays, Budget, Diverged, Tally
from snake_agents.networks import tensors
from snake_agents.networks.q_network import NetworkAgent, QNetwork


def td_target(batch: Batch[Tensor], next_q: Tensor) -> Tensor:
    """y = r + gamma max_a Q_target(s', a), or just r if s' is terminal.

    Over n steps, `returns` and `discounts` take the place of r and gamma: see returns.py.
    """
    future = next_q.amax(dim=1).masked_fill(batch.terminated, 0.0)
    return batch.returns + batch.discounts * future


class DQN:
    precision = "float32"

    def __init__(
        self,
        envs: VectorEnv[Any, Any, Any],
        config: DQNConfig,
        seed: int,
        frame_stack: int | None = None,
        score_key: str | None = None,
        fatal_reward: float | None = None,
    ) -> None:
        """`frame_stack` says that observations are stacks, so that replay keeps one frame a step.
        `score_key` names the info entry to report as an episode's score, in place of its return.
        `fatal_reward` is for `safe_moves`, where the masks mark moves that end the episode.
        """
        config = config.model_copy(update={"num_envs": envs.num_envs})
        self.config, self.fatal_reward = config, fatal_reward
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
        self._target_and_online = tensors.weights_of(self.target), tensors.weights_of(self.online)
        self.average = extensions.WeightAverage(self.online, config.average_over)
        self.explorer = Explorer(config, self.rng)
        self.optimizer = extensions.make_optimizer(self.online, config)
        self.memory = ReplayMemory(config, spaces[0], self.online.action_count, frame_stack)
        self.collector = Collector(envs, self.rng, config.safe_moves)
        self.log = EpisodeLog(envs.num_envs, self.tally, score_key)

    def learn(self, budget: Budget, steps: int) -> None:
        config, stop = self.config, self.steps + steps
        with tensors.denormals_flushed():
            while self.steps < stop and (now := budget.progress(self.steps, self.episodes)) < 1:
                epsilon, gamma = (
                    config.epsilon.at(now, self.steps),
                    config.gamma.at(now, self.steps),
                )

                # Act, in every env at once.
                q = self.online.values(self.collector.observations)
                if config.safe_moves:
                    q = np.where(self.collector.allowed, q, -np.inf)
                step = self.collector.step(self.explorer.choose(q, epsilon))
                self.explorer.notice(step)

                # Store.
                self.memory.add(step, q)
                self.log.record(step, q, gamma, epsilon)
                before, self.steps = self.steps, self.steps + int(np.count_nonzero(step.playable))
                self.episodes += int(np.count_nonzero(step.ended))

                # Sample and learn.
                if self.steps >= config.learning_starts and self.memory.can_sample():
                    for _ in range(config.updates_due(before, self.steps)):
                        batch = self.memory.sample(config.batch_size, gamma, self.rng)
                        self.descend(self.loss(batch.on(self.device)), config.learning_rate(now))

    def loss(self, batch: Batch[Tensor]) -> Tensor:
        """The mean of (Q(s, a) - y)^2."""
        config = self.config
        q: Tensor = self.online(batch.observations)
        q_taken = q.gather(1, batch.actions[:, None]).squeeze(1)
        with torch.no_grad():
            next_q = extensions.among(batch.next_allowed, self.target(batch.next_observations))
            if config.double:
                chooser_q = self.online(batch.next_observations)
                next_q = extensions.double(next_q, extensions.among(batch.next_allowed, chooser_q))
            y = td_target(batch, next_q)
            if config.advantage_learning:
                q_allowed = extensions.among(batch.allowed, q)
                behind = extensions.advantage(q_taken, q_allowed, config.advantage_limit)
                y += config.advantage_learning * behind

        loss = torch.nn.functional.mse_loss(q_taken, y)
        if config.conservatism:
            loss += config.conservatism * extensions.penalty(q, batch.actions, config.action_gap)
        if batch.allowed is not None and self.fatal_reward is not None:
            loss += extensions.fatal_error(q, batch.allowed, self.fatal_reward)
        return loss

    def descend(self, loss: Tensor, learning_rate: float) -> None:
        """One gradient step, after which the target network and the average follow."""
        if not math.isfinite(value := loss.item()):
            raise Diverged(f"the loss became {value} at step {self.steps:,}")
        self.log.record_loss(value)
        self.updates += 1
        warmth = extensions.warm_up(self.updates, self.config)
        self.optimizer.param_groups[0]["lr"] = warmth * learning_rate
        self.optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self.optimizer.step()
        if self.config.target_period and self.updates % self.config.target_period == 0:
            torch._foreach_copy_(*self._target_and_online)
        self.average.follow(self.updates)

    def agent(self) -> NetworkAgent:
        return NetworkAgent(self.average.network.for_play())

    def weights(self) -> Arrays:
        return tensors.module_arrays(self.average.network)

    def start_from(self, weights: Arrays) -> None:
        for network in (self.online, self.target, self.average.network):
            tensors.load_arrays(network, weights)

    def snapshot(self) -> tuple[Arrays, dict[str, Any]]:
        return checkpoints.snapshot(self)

    def restore(self, arrays: Arrays, values: dict[str, Any]) -> None:
        checkpoints.restore(self, arrays, values)

"""Training the champion's network on its own games, by TD(lambda) from fruit to fruit."""

import copy
import math
from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv

from snake_agents.config import ChampionConfig
from snake_agents.learning import EPISODE_SEEDS, Arrays, Budget, Diverged, Tally
from snake_agents.networks import tensors
from snake_agents.planners.champion import STEPS_PER_OUTPUT, Champion, Choice
from snake_agents.planners.position import Positions


def lambda_costs(
    step_costs: list[float], estimates: list[float], final: float, gamma: float, decay: float
) -> list[float]:
    """G_t = c_(t+1) + gamma ((1 - lambda) V_(t+1) + lambda G_(t+1)); the last G is `final`."""
    costs = [final]
    for step_cost, estimate in zip(step_costs[:0:-1], estimates[:0:-1], strict=True):
        costs.append(step_cost + gamma * ((1 - decay) * estimate + decay * costs[-1]))
    return costs[::-1]


class _Apprentice(Champion):
    """A champion that notes its choices for each of the games in `playing`."""

    playing: list[list[Choice]]

    def compare(self, positions: Positions, indices: list[int]) -> list[Choice]:
        choices = super().compare(positions, indices)
        for index, choice in zip(indices, choices, strict=True):
            self.playing[index].append(choice)
        return choices


class ChampionLearner:
    device, precision, round_steps = "cpu", "float32", 1

    def __init__(self, envs: VectorEnv[Any, Any, Any], config: ChampionConfig, seed: int) -> None:
        self.envs, self.config = envs, config
        self.steps = self.episodes = 0
        self.tally = Tally()
        self.rng = np.random.default_rng(seed)
        self._spaces = envs.single_observation_space, envs.single_action_space
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self.network = Champion(*self._spaces, config).network
        self.optimizer = torch.optim.Adam(self.network.parameters(), fused=True)

    def learn(self, budget: Budget, steps: int) -> None:
        """One batch of whole games, then one pass over what happened in them."""
        config = self.config
        rate = config.learning_rate(budget.progress(self.steps, self.episodes))
        self.optimizer.param_groups[0]["lr"] = rate
        pictures, targets = [], []
        for choices, won in self._play():
            side = choices[0].picture.shape[-1]
            # A fruit takes about a board's side in steps. Counting from there centres the costs.
            step_costs = [len(choice.path) - (side - 3.0) for choice in choices]
            estimates = [choice.cost_to_go for choice in choices]
            final = 0.0 if won else float(side * side)
            costs = lambda_costs(step_costs, estimates, final, config.gamma, config.trace_decay)
            pictures += [choice.picture for choice in choices]
            targets += [
                cost - choice.mean_reach for cost, choice in zip(costs, choices, strict=True)
            ]
        self._fit(
            torch.tensor(np.array(pictures)), torch.tensor(targets).float() / STEPS_PER_OUTPUT
        )

    def agent(self) -> Champion:
        player = Champion(*self._spaces, self.config)
        player.network = copy.deepcopy(self.network)
        return player

    def weights(self) -> Arrays:
        return tensors.module_arrays(self.network)

    def snapshot(self) -> tuple[Arrays, dict[str, Any]]:
        values = {"counts": [self.steps, self.episodes], "rng": self.rng.bit_generator.state}
        return tensors.training_arrays(self.network, self.network, self.optimizer), values

    def restore(self, arrays: Arrays, values: dict[str, Any]) -> None:
        tensors.restore_training(arrays, self.network, self.network, self.optimizer)
        (self.steps, self.episodes), self.rng.bit_generator.state = values["counts"], values["rng"]

    def start_from(self, weights: Arrays) -> None:
        tensors.load_arrays(self.network, weights)

    def _play(self) -> list[tuple[list[Choice], bool]]:
        player = _Apprentice(*self._spaces, self.config)
        player.network, player.search_share = self.network, self.config.training_share
        count = self.envs.num_envs
        observations, _ = self.envs.reset(seed=self.rng.integers(*EPISODE_SEEDS, count).tolist())
        games: list[list[Choice]] = [[] for _ in range(count)]
        actions = np.zeros(count, np.int64)
        playing, won = np.ones(count, bool), np.zeros(count, bool)
        while playing.any():
            player.playing = [games[index] for index in np.flatnonzero(playing)]
            actions[playing] = player.act(observations[playing], deterministic=True)
            observations, _, terminated, truncated, info = self.envs.step(actions)
            self.steps += int(np.count_nonzero(playing))
            if (ended := playing & (terminated | truncated)).any():
                won |= ended & (info["outcome"] == "won")
                self.tally.add("score", info["fruits"][ended].sum(), ended.sum())
                playing &= ~ended
        self.episodes += count
        return list(zip(games, won.tolist(), strict=True))

    def _fit(self, pictures: torch.Tensor, targets: torch.Tensor) -> None:
        # A position's mirror image is just as good, so each is seen both ways round.
        pictures, targets = torch.cat([pictures, pictures.flip(3)]), targets.repeat(2)
        with tensors.denormals_flushed():
            order = torch.tensor(self.rng.permutation(len(targets)))
            for batch in torch.split(order, self.config.batch_size):
                errors = self.network(pictures[batch])[:, 0] - targets[batch]
                loss = errors.square().sum() / self.config.batch_size
                if not math.isfinite(value := loss.item()):
                    raise Diverged(f"the loss became {value} at step {self.steps:,}")
                self.optimizer.zero_grad()
                loss.backward()
                self.optimizer.step()
                self.tally.add("loss_per_update", value)

"""Runs a tabular method under a budget: its schedules, its env and its checkpoints."""

import math
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from snake_agents.config import TabularConfig
from snake_agents.learning import Arrays, Budget, Diverged, Tally
from snake_agents.tabular import methods
from snake_agents.tabular.envs import COUNTS, NOT_PAUSED, Counted, RealEnv, SampledEnv
from snake_agents.tabular.model import model_of
from snake_agents.tabular.old_checkpoints import upgraded
from snake_agents.tabular.table import TableAgent, table_shape
from snake_env.errors import InputError

SCHEDULE_POINTS = 1000  # how many times alpha and epsilon move over a budget
MAX_STRIDE = 1_000_000  # the most steps between two such moves
PATIENCE = 1000  # how many steps an episode may go on after its stride, before it is paused


class TabularLearner:
    """Steps the env for real, or runs compiled where the env's `P` table fully describes it."""

    device, precision = "cpu", "float64"

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        config: TabularConfig,
        seed: int,
        score_key: str | None = None,
        compiled: bool = True,
    ) -> None:
        self.env, self.config, self._score_key = env, config, score_key
        self.q = np.full(table_shape(env.observation_space, env.action_space), config.initial_value)
        self.model = model = model_of(env) if compiled else None
        self.tally = Tally()
        self._rng = np.random.default_rng(seed)
        quick = None
        if model is None:
            if config.exploring_starts:
                raise InputError(
                    "exploring_starts needs an env that can start anywhere: FrozenLake, "
                    "CliffWalking or Taxi, without wrappers"
                )
            real = RealEnv(env, self._rng, self._tally_score)
            self._counted = Counted(real, [dict.fromkeys(COUNTS.names or (), 0)])
        else:
            sampled = SampledEnv.of(model, self._rng, config.exploring_starts)
            self._counted = Counted(sampled, np.zeros(1, COUNTS))
            quick = methods.compiled_for(config.method, self._counted, self.q, (0, *self._terms(0)))
        self._method = quick or partial(methods.PLAIN[config.method], self._counted, self.q)
        self._now = self._counted.counts[0]
        self._now["paused_in"] = NOT_PAUSED
        self.round_steps = 1_000_000 if quick else 5_000
        if config.method == "sarsa-lambda":  # each of its steps goes through the episode so far
            self.round_steps //= 10

    @property
    def steps(self) -> int:
        return int(self._now["steps"])

    @property
    def episodes(self) -> int:
        return int(self._now["episodes"])

    def learn(self, budget: Budget, steps: int) -> None:
        """Go on for this many steps and to the episode's end, or until the budget is spent."""
        stop, episodes_before = self.steps + steps, self.episodes
        self._now["return_sum"] = 0.0
        while self.steps < stop and budget.progress(self.steps, self.episodes) < 1:
            first, last = self._stride(budget)
            last = min(last, stop)
            self._now["pause_at"] = min(last + PATIENCE, budget.steps)
            self._method(last - self.steps, *self._terms(budget.progress(first, self.episodes)))
        if not np.isfinite(self.q).all():
            raise Diverged(f"the table holds values that are not finite at step {self.steps:,}")
        # Episodes that start anywhere say nothing about the score.
        if self._score_key is None and not self.config.exploring_starts:
            self.tally.add("score", self._now["return_sum"], self.episodes - episodes_before)
        self.tally.add("epsilon", self.config.epsilon(budget.progress(self.steps, self.episodes)))

    def agent(self) -> TableAgent:
        return TableAgent(self.q.copy(), self.env.observation_space)

    def weights(self) -> Arrays:
        return {"q": self.q.copy()}

    def start_from(self, weights: Arrays) -> None:
        self.q[...] = weights["q"]

    def snapshot(self) -> tuple[Arrays, dict[str, Any]]:
        return self.weights(), {
            "counts": {name: np.asarray(self._now[name]).item() for name in COUNTS.names or ()},
            "env": self._counted.env.snapshot(),
            "rng": self._rng.bit_generator.state,
        }

    def restore(self, arrays: Arrays, values: dict[str, Any]) -> None:
        if "status" in arrays:
            arrays, values = upgraded(arrays, values, self.model)
        self.start_from(arrays)
        for name, count in values["counts"].items():
            self._now[name] = count
        self._counted.env.restore(values["env"])
        self._rng.bit_generator.state = values["rng"]

    def _stride(self, budget: Budget) -> tuple[int, int]:
        """The first and last step of the stretch over which the schedules now stand still."""
        length = int(np.clip(budget.steps / SCHEDULE_POINTS, 1, MAX_STRIDE))
        first = self.steps - self.steps % length
        last = min(first + length, budget.steps)
        if budget.episodes < math.inf:
            usual = budget.episodes / SCHEDULE_POINTS * self.steps / max(1, self.episodes)
            # An episode takes at least one step, so this many steps start no episode too many.
            last = min(last, self.steps + min(usual + 1, budget.episodes - self.episodes))
        return first, math.ceil(last)

    def _terms(self, progress: float) -> list[Any]:
        """The method's arguments from alpha on."""
        config = self.config
        alpha, epsilon = float(config.alpha(progress)), float(config.epsilon(progress))
        settings = [alpha, config.gamma, epsilon, self._rng]
        if config.method == "n-step-sarsa":
            settings.append(config.n_steps)
        if config.method == "sarsa-lambda":
            settings.append(config.trace_decay)
        return [*settings, config.exploring_starts]

    def _tally_score(self, info: dict[str, Any]) -> None:
        if self._score_key is not None:
            self.tally.add("score", info[self._score_key])


def train(
    env: gymnasium.Env[Any, Any], config: TabularConfig, steps: int, seed: int = 0
) -> TableAgent:
    """Learn on any discrete env object, without a recipe or a run folder."""
    learner = TabularLearner(env, config, seed)
    learner.learn(Budget(steps=steps), steps)
    return learner.agent()

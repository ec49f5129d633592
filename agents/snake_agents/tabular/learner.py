"""Tabular control on any Gymnasium env with discrete observations and actions."""

import operator
from typing import Any

import gymnasium
import numpy as np

from snake_agents.config import TabularConfig
from snake_agents.learning import EPISODE_SEEDS, Arrays, Budget, Diverged, Tally
from snake_agents.tabular import loops
from snake_agents.tabular.model import NO_TIME_LIMIT, model_of
from snake_agents.tabular.table import TableAgent, table_shape
from snake_env.jit import bound_to

# Schedules move this many times over a budget, and at least once in MAX_STRIDE steps.
SCHEDULE_POINTS, MAX_STRIDE = 1000, 100_000
# Seeding an env costs as much as several steps, so one seed serves this many steps or so.
STEPS_PER_SEED = 1000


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
        self.model = model_of(env) if compiled else None
        traced = config.method == "sarsa-lambda"
        self.round_steps = 5_000 if self.model is None or traced else 500_000
        self.tally = Tally()
        self._rng = np.random.default_rng(seed)
        self._memory = loops.Memory(
            status=np.zeros(1, loops.STATUS),
            q=self.q,
            traces=np.zeros(self.q.shape if traced else (0, 0)),
            waiting_pairs=np.zeros((config.n_steps, 2), np.int64),
            waiting_rewards=np.zeros(config.n_steps),
        )
        self._now = now = self._memory.status[0]
        now["method"], now["random"] = loops.METHODS.index(config.method), self._rng.integers(2**63)
        now["gamma"], now["trace_decay"] = config.gamma, config.trace_decay
        now["epsilon"] = config.epsilon(0)
        self._streams = np.array([(self._rng.integers(2**63),)], loops.STREAM)
        # The env's last seed and the actions since then: replaying them restores any env.
        self._env_seed = 0
        self._actions: list[int] = []
        first = (
            self._reset_env()
            if self.model is None
            else loops.sample_start(self.model, self._streams[0])
        )
        loops.begin_episode(self._memory, first)

    @property
    def steps(self) -> int:
        return int(self._now["steps"])

    @property
    def episodes(self) -> int:
        return int(self._now["episodes"])

    def learn(self, budget: Budget, steps: int) -> None:
        stop = int(min(self.steps + steps, budget.steps))
        stride = int(min(steps, MAX_STRIDE, max(1, budget.steps / SCHEDULE_POINTS)))
        episode_stride = int(min(NO_TIME_LIMIT, max(1, budget.episodes / SCHEDULE_POINTS)))
        now, episodes_before = self._now, self.episodes
        now["return_sum"] = 0.0
        while self.steps < stop and (progress := budget.progress(self.steps, self.episodes)) < 1:
            now["alpha"], now["epsilon"] = (
                self.config.alpha(progress),
                self.config.epsilon(progress),
            )
            last_step = min(stop, self.steps + stride)
            last_episode = int(min(budget.episodes, self.episodes + episode_stride))
            if self.model is None:
                self._learn_on_env(last_step, last_episode)
            else:
                loops.learn_on_model(
                    self._memory, self.model, self._streams, last_step, last_episode
                )
        if not np.isfinite(self.q).all():
            raise Diverged(f"the table holds values that are not finite at step {self.steps:,}")
        if self._score_key is None:
            self.tally.add("score", now["return_sum"], self.episodes - episodes_before)
        self.tally.add("epsilon", now["epsilon"])

    def agent(self) -> TableAgent:
        return TableAgent(self.q.copy())

    def weights(self) -> Arrays:
        return {"q": self.q.copy()}

    def snapshot(self) -> tuple[Arrays, dict[str, Any]]:
        arrays = self._arrays() | {"actions": np.array(self._actions, np.int64)}
        return arrays, {"env_seed": self._env_seed, "rng": self._rng.bit_generator.state}

    def restore(self, arrays: Arrays, values: dict[str, Any]) -> None:
        for name, array in self._arrays().items():
            array[...] = arrays[name]
        self._env_seed, self._rng.bit_generator.state = values["env_seed"], values["rng"]
        self._actions = arrays["actions"].tolist()
        self.env.reset(seed=self._env_seed)
        for action in self._actions:
            if any(self.env.step(action)[2:4]):
                self.env.reset()

    def _learn_on_env(self, last_step: int, last_episode: int) -> None:
        env, memory, action = self.env, self._memory, int(self._now["action"])
        learn_from = bound_to(loops.learn_from, memory, 0.0, 0, False, False)
        for _ in range(last_step - self.steps):
            observation, reward, terminated, truncated, info = env.step(action)
            self._actions.append(action)
            action = learn_from(
                memory, float(reward), self._state(observation), terminated, truncated
            )
            if terminated or truncated:
                if self._score_key is not None:
                    self.tally.add("score", info[self._score_key])
                action = loops.begin_episode(memory, self._reset_env())
                if self.episodes >= last_episode:
                    return

    def _reset_env(self) -> int:
        if 0 < len(self._actions) < STEPS_PER_SEED:
            return self._state(self.env.reset()[0])
        self._env_seed, self._actions = int(self._rng.integers(*EPISODE_SEEDS)), []
        return self._state(self.env.reset(seed=self._env_seed)[0])

    def _state(self, observation: Any) -> int:
        state = operator.index(observation)
        if not 0 <= state < len(self.q):  # compiled code checks no bounds
            raise ValueError(f"the env returned {state}, outside {self.env.observation_space}")
        return state

    def _arrays(self) -> Arrays:
        arrays = self._memory._asdict() | {"streams": self._streams}
        return {name: array.view(np.uint8) for name, array in arrays.items() if array.size}


def train(
    env: gymnasium.Env[Any, Any], config: TabularConfig, steps: int, seed: int = 0
) -> TableAgent:
    """Learn on any discrete env object, without a recipe or a run folder."""
    learner = TabularLearner(env, config, seed)
    learner.learn(Budget(steps=steps), steps)
    return learner.agent()

"""Choosing actions while learning: epsilon-greedy, and three ways to explore further."""

import numpy as np

from snake_agents.config import DQNConfig
from snake_agents.dqn.collector import Step
from snake_env.codes import Array

NO_MOVE = -1


class Explorer:
    def __init__(self, config: DQNConfig, rng: np.random.Generator) -> None:
        self._config, self._rng = config, rng
        self.held = np.full(config.num_envs, NO_MOVE)
        self.earned, self.stuck = np.zeros((2, config.num_envs), bool)

    def choose(self, q: Array, epsilon: float) -> Array:
        """An action for each env. A move that is not allowed has the value -inf."""
        epsilons = np.maximum(epsilon, self._config.stuck_epsilon * self.stuck)
        random = np.full(len(q), NO_MOVE)
        if len(envs := (self._rng.random(len(q)) < epsilons).nonzero()[0]):
            random[envs] = (self._rng.random(q[envs].shape) * (q[envs] != -np.inf)).argmax(axis=1)
        if self._config.persistence:
            random = self._repeated(random, q)
        if self._config.temperature:
            q = self._blurred(q)
        return np.where(random == NO_MOVE, q.argmax(axis=1), random)

    def notice(self, step: Step) -> None:
        """`stuck_epsilon`: an env that ran out of time with no reward explores until it earns one.

        Once epsilon has fallen, an agent that has only learned not to die circles. Its memory then
        holds no reward, so nothing could teach it better.
        """
        if self._config.stuck_epsilon:
            self.earned |= step.reward > 0
            self.stuck |= step.ended & ~step.terminated
            self.stuck &= ~(step.ended & self.earned)
            self.earned &= ~step.ended

    def _blurred(self, q: Array) -> Array:
        """`temperature`: the argmax of these values is a draw from softmax(Q / temperature).

        That tries the moves whose values are close, and passes over those known to be ruinous.
        """
        return q + self._config.temperature * self._rng.gumbel(size=q.shape)

    def _repeated(self, random: Array, q: Array) -> Array:
        """`persistence`: the chance that a random move is made once more (Dabney et al., 2021).

        Single random moves cancel out, so they never find a goal that takes a run-up.
        """
        allowed = (self.held != NO_MOVE) & (q[np.arange(len(q)), self.held] != -np.inf)
        going_on = allowed & (self._rng.random(len(q)) < self._config.persistence)
        self.held[:] = np.where(going_on, self.held, random)
        return self.held

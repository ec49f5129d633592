"""Evaluation games on a lake, all advanced at once from its transition table."""

import numpy as np
from gymnasium import spaces

from snake_agents.tabular.model import Model
from snake_env.codes import Array
from snake_zoo.tasks.games import Games

DRAWS_AHEAD = 128


class LakeGames(Games):
    """The very games that FrozenLake plays: it draws one number at each reset and step."""

    def __init__(self, model: Model, letters: Array, count: int, seed: int) -> None:
        super().__init__(count, spaces.Discrete(model.outcomes.shape[1]))
        self._model, self._letters = model, letters.ravel()
        self._generators = [np.random.default_rng(seed + game) for game in range(count)]
        self._draws, self._drawn = np.zeros((count, DRAWS_AHEAD)), 0
        self._steps_left = model.time_limit
        starts = model.start_states
        self._cells = starts[(self._draw() * len(starts)).astype(int)]
        self._observe()

    def step(self, actions: Array) -> None:
        (games,) = self.playing.nonzero()
        possible = self._model.outcomes[self._cells[games], actions[games]]
        drawn = (possible["chance"].cumsum(axis=1) > self._draw()[games, None]).argmax(axis=1)
        outcomes = possible[np.arange(len(games)), drawn]
        self._cells[games] = outcomes["state"]
        self.scores[games] += outcomes["reward"]
        self._steps_left -= 1
        ended = games[outcomes["terminal"]]
        self.outcomes[ended] = np.where(self._letters[self._cells[ended]] == b"G", "won", "hole")
        self.playing[ended if self._steps_left else games] = False
        self._observe()

    def _draw(self) -> Array:
        column = self._drawn % DRAWS_AHEAD
        if column == 0:
            for game in self.playing.nonzero()[0]:
                self._generators[game].random(out=self._draws[game])
        self._drawn += 1
        return self._draws[:, column]

    def _observe(self) -> None:
        self.observations = self._cells.copy()
        if self._model.is_timed:
            periods = np.full_like(self._cells, self._model.period_of[self._steps_left])
            self.observations = np.stack([self._cells, periods], axis=1)

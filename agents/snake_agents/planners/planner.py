"""What the planners share: reading the board, and following a path once it is chosen."""

from abc import abstractmethod
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from snake_agents.agent import Agent
from snake_agents.planners.position import Positions, action_towards, decode
from snake_env import codes
from snake_env.codes import Array
from snake_env.games import offsets_for

PLAN_MEMORY_CELLS = 10_000_000


class Planner(Agent):
    """Plays from the "planes" observation, with relative actions."""

    def __init__(self) -> None:
        self._walls = np.zeros((0, 0), bool)

    def act(self, observations: Array, deterministic: bool) -> Array:
        if len(observations) == 0:
            return np.zeros(0, np.int64)
        walls = observations[:, codes.WALL_PLANE] > 0
        if (walls != walls[0]).any():
            return np.concatenate([self.act(one[None], deterministic) for one in observations])
        self._see_board(walls[0])
        return self.choose(decode(observations, self.offsets))

    def use_board(self, walls: Array) -> None:
        """Prepare for this board, or raise a ValueError if the method does not apply to it."""
        if not (walls[[0, -1]].all() and walls[:, [0, -1]].all()):
            raise ValueError('this player needs Snake\'s "planes" observation, with its wall')
        self._walls, self.offsets = walls.copy(), offsets_for(walls.shape[1])

    @abstractmethod
    def choose(self, positions: Positions) -> Array:
        """An action for each position."""

    def check_env(self, env: gymnasium.Env[Any, Any]) -> None:
        require_planes(env.observation_space, env.action_space)
        self._see_board(env.unwrapped.games.board.walls)  # type: ignore[attr-defined]

    def _see_board(self, walls: Array) -> None:
        if not np.array_equal(walls, self._walls):
            self.use_board(walls)

    def _as_batch(self, observation: Any) -> tuple[Array, bool]:
        given = np.asarray(observation)
        if (
            given.ndim not in (3, 4)
            or given.shape[-3] != codes.PLANE_COUNT
            or given.dtype != np.uint8
        ):
            raise ValueError(
                f'this player needs Snake\'s "planes" observation, not {given.dtype} of shape '
                f"{given.shape}; agent.make_env() gives the right env"
            )
        return (given[None], True) if given.ndim == 3 else (given, False)


class PathFollower(Planner):
    """Plans a whole path to the fruit, then walks it.

    The rest of a path is remembered under the position that it leads on from, so callers pass no
    state, and any number of games may share one player in any order.
    """

    @abstractmethod
    def plan(self, positions: Positions, indices: list[int]) -> list[list[int]]:
        """For each of these positions, the cells to walk through; at least one."""

    def use_board(self, walls: Array) -> None:
        super().use_board(walls)
        self._paths: dict[bytes, list[int]] = {}
        self._older_paths: dict[bytes, list[int]] = {}

    def choose(self, positions: Positions) -> Array:
        games = positions.games
        if len(self._paths) > max(PLAN_MEMORY_CELLS // positions.grids.shape[1], 4 * len(games)):
            self._older_paths, self._paths = self._paths, {}
        playing = np.flatnonzero(games["food"] != codes.NO_CELL).tolist()
        trails, row = positions.trails.tobytes(), positions.trails[0].nbytes
        lengths = games["length"].tolist()
        # A key is two bytes for the fruit and two for each segment, from the tail to the head.
        keys = {i: trails[i * row : i * row + 2 + 2 * lengths[i]] for i in playing}
        paths = {
            i: self._paths.get(key) or self._older_paths.get(key, []) for i, key in keys.items()
        }
        if unplanned := [i for i in playing if not paths[i]]:
            paths.update(zip(unplanned, self.plan(positions, unplanned), strict=True))

        for index, path in paths.items():
            if len(path) > 1:
                key = keys[index]
                after = key[:2] + key[4:] + np.uint16(path[0]).tobytes()
                known = self._paths.get(after) or self._older_paths.get(after)
                # Where two games meet, the shorter path stands, so that neither gets longer.
                self._paths[after] = known if known and len(known) < len(path) else path[1:]
        steps = np.zeros(len(games), np.int64)
        steps[playing] = [path[0] for path in paths.values()] - games["head"][playing]
        directions = (steps[:, None] == self.offsets).argmax(axis=1)
        actions: Array = action_towards(games["heading"], directions)
        return actions


def plain_floor(walls: Array, player: str) -> tuple[int, int]:
    """The floor's rows and columns, if it has no inner walls."""
    if walls[1:-1, 1:-1].any():
        raise ValueError(f"{player} cannot play a board with inner walls; greedy can")
    return walls.shape[0] - 2, walls.shape[1] - 2


def require_planes(observations: spaces.Space[Any], actions: spaces.Space[Any]) -> None:
    shape = observations.shape or ()
    shows_planes = len(shape) == 3 and observations == spaces.Box(0, 255, shape, np.uint8)
    if not shows_planes or shape[0] != codes.PLANE_COUNT or actions != spaces.Discrete(3):
        raise ValueError(
            'the env does not fit this player: it needs Snake with observation="planes", relative '
            "actions and no frame_stack"
        )

"""What the planners share: reading the board, and following a path once it is chosen."""

import sys
from abc import abstractmethod
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from snake_agents.agent import Agent
from snake_agents.planners.memory import Memory
from snake_agents.planners.position import Positions, action_towards, decode
from snake_env import codes
from snake_env.codes import Array
from snake_env.errors import InputError
from snake_env.games import offsets_for

NO_PATH: tuple[int, list[int]] = 0, []


class Batch:
    """The positions that a batch of observations shows. Each may be on another board."""

    def __init__(self, observations: Array) -> None:
        self.walls = observations[:, codes.WALL_PLANE] > 0
        self.offsets = offsets_for(self.walls.shape[2])
        self.positions: Positions = decode(observations, self.offsets)

    def board_keys(self) -> list[bytes]:
        """For each position, bytes that are equal only for equal boards."""
        count, rows, columns = self.walls.shape
        bits = np.packbits(self.walls.reshape(count, -1), axis=1).tobytes()
        shape, width = bytes((rows - 1, columns - 1)), len(bits) // count
        if bits == bits[:width] * count:
            return [shape + bits[:width]] * count
        return [shape + bits[first : first + width] for first in range(0, len(bits), width)]


class Planner(Agent):
    """Plays from the "planes" observation, with relative actions."""

    def act(self, observations: Array, deterministic: bool) -> Array:
        return self.choose(Batch(observations)) if len(observations) else np.zeros(0, np.int64)

    @abstractmethod
    def choose(self, batch: Batch) -> Array:
        """An action for each position."""

    def check_boards(self, walls: Array) -> None:
        """Raise an InputError unless the method applies to each of these boards."""

    def check_env(self, env: gymnasium.Env[Any, Any]) -> None:
        require_planes(env.observation_space, env.action_space)
        self.check_boards(env.unwrapped.games.boards.walls)  # type: ignore[attr-defined]

    def _as_batch(self, observation: Any) -> tuple[Array, bool]:
        given = np.asarray(observation)
        if (
            given.ndim not in (3, 4)
            or given.shape[-3] != codes.PLANE_COUNT
            or given.dtype != np.uint8
        ):
            raise InputError(
                f'this player needs Snake\'s "planes" observation, not {given.dtype} of shape '
                f"{given.shape}; agent.make_env() gives the right env"
            )
        return (given[None], True) if given.ndim == 3 else (given, False)


class PathFollower(Planner):
    """Plans a whole path to the fruit, then walks it.

    The rest of a path is remembered under the position that it leads on from, so callers pass no
    state, and any number of games may share one player in any order.
    """

    def __init__(self) -> None:
        self._paths: Memory[tuple[int, list[int]]] = Memory()  # the moves left, and the whole path

    @abstractmethod
    def plan(self, batch: Batch, boards: list[bytes], indices: list[int]) -> list[list[int]]:
        """For each of these positions, the cells to walk through; at least one."""

    def choose(self, batch: Batch) -> Array:
        games, boards, memory = batch.positions.games, batch.board_keys(), self._paths
        playing = np.flatnonzero(games["food"] != codes.NO_CELL).tolist()
        trails, row = batch.positions.trails.tobytes(), batch.positions.trails[0].nbytes
        lengths, tail_at = games["length"].tolist(), len(boards[0]) + 2
        # After the board, two bytes for the fruit and two for each segment, from tail to head.
        keys = {i: boards[i] + trails[i * row : i * row + 2 + 2 * lengths[i]] for i in playing}
        paths = {i: memory.get(key) or NO_PATH for i, key in keys.items()}
        if unplanned := [i for i in playing if paths[i] is NO_PATH]:
            for index, path in zip(unplanned, self.plan(batch, boards, unplanned), strict=True):
                paths[index] = len(path), path

        memory.make_room(len(games), len(games) * tail_at + 2 * sum(lengths))
        targets = [0] * len(games)
        for index, (left, path) in paths.items():
            targets[index] = cell = path[-left]
            if left > 1:
                key = keys[index]
                after = key[:tail_at] + key[tail_at + 2 :] + cell.to_bytes(2, sys.byteorder)
                known = memory.get(after)
                # Where two games meet, the shorter path stands, so that neither gets longer.
                memory.newer[after] = known if known and known[0] < left else (left - 1, path)
        directions = ((targets - games["head"])[:, None] == batch.offsets).argmax(axis=1)
        actions: Array = action_towards(games["heading"], directions)
        return actions


def floor_box(walls: Array) -> tuple[slice, slice]:
    """The smallest rectangle that holds the floor, which in a set of levels may be padded."""
    rows, columns = (np.flatnonzero(~walls.all(axis)) for axis in (1, 0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def require_planes(observations: spaces.Space[Any], actions: spaces.Space[Any]) -> None:
    shape = observations.shape or ()
    shows_planes = len(shape) == 3 and observations == spaces.Box(0, 255, shape, np.uint8)
    if not shows_planes or shape[0] != codes.PLANE_COUNT or actions != spaces.Discrete(3):
        raise InputError(
            'the env does not fit this player: it needs Snake with observation="planes", relative '
            "actions and no frame_stack"
        )

"""From "planes" observations back to positions that the env's own rules can play on."""

from typing import Any, NamedTuple

import numpy as np

from snake_env import codes
from snake_env.codes import Array
from snake_env.errors import InputError
from snake_env.jit import inlined, kernel
from snake_env.levels import MAX_SIDE, MIN_SIDE
from snake_env.rules import GAME

ACTION_FOR_TURN = np.array([codes.FORWARD, codes.TURN_RIGHT, codes.FORWARD, codes.TURN_LEFT])


class Positions(NamedTuple):
    games: Array  # GAME (positions,)
    grids: Array  # (positions, cells)
    links: Array  # (positions, cells)
    trails: Array  # uint16 (positions, 1 + cells): the fruit, then the snake from tail to head

    @classmethod
    def blank(cls, count: int, cells: int) -> "Positions":
        grids, links = np.zeros((2, count, cells), np.uint8)
        return cls(np.zeros(count, GAME), grids, links, np.zeros((count, 1 + cells), np.uint16))


def decode(observations: Array, offsets: Array) -> Positions:
    count, _, rows, columns = observations.shape
    if min(rows, columns) >= MIN_SIDE and max(rows, columns) <= MAX_SIDE:
        positions = Positions.blank(count, rows * columns)
        planes = np.require(observations, requirements=["C", "W"]).reshape(
            count, codes.PLANE_COUNT, -1
        )
        if _decode(planes, offsets, positions):
            return positions
    raise InputError(
        'this player needs Snake\'s "planes" observation, which shows one snake and at most one '
        "fruit inside a wall; agent.make_env() gives the right env"
    )


@kernel
def _decode(all_planes: Array, offsets: Array, positions: Positions) -> bool:
    """False unless each observation shows a game. The searches check no bounds: they rely on it."""
    columns, cells = offsets[codes.DOWN], all_planes.shape[2]
    for index in range(len(all_planes)):
        planes, game = all_planes[index], positions.games[index]
        grid, links, trail = positions.grids[index], positions.links[index], positions.trails[index]
        game.food = game.head = codes.NO_CELL
        walls = planes[codes.WALL_PLANE]
        for cell in range(columns):
            if not (walls[cell] and walls[cells - 1 - cell]):
                return False
        for cell in range(columns, cells, columns):
            if not (walls[cell] and walls[cell - 1]):
                return False
        for cell in range(len(grid)):
            if walls[cell]:
                grid[cell] = codes.WALL
            elif planes[codes.SNAKE_PLANE, cell]:
                grid[cell] = codes.BODY
                links[cell] = (planes[codes.DIRECTION_PLANE, cell] // codes.DIRECTION_SHADE - 1) & 3
                game.length += 1
                if planes[codes.HEAD_PLANE, cell]:
                    game.head = cell
            elif planes[codes.FOOD_PLANE, cell]:
                if game.food != codes.NO_CELL:
                    return False
                grid[cell], game.food, trail[0] = codes.FOOD, cell, cell
        if game.head == codes.NO_CELL or game.length < 2:
            return False
        grid[game.head], game.heading = codes.HEAD, links[game.head]
        trail[game.length] = cell = game.head
        for slot in range(game.length - 1, 0, -1):
            for direction in range(4):
                behind = cell - offsets[direction]
                if grid[behind] == codes.BODY and links[behind] == direction:
                    trail[slot] = cell = behind
                    break
            else:
                return False
        game.tail = cell
        if links[trail[game.length - 1]] != game.heading:
            return False
    return True


@inlined
def action_towards(heading: Any, direction: Any) -> Any:
    """The relative action that moves in `direction`, or forward for a reversal."""
    return ACTION_FOR_TURN[(direction - heading) & 3]

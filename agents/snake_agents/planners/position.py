"""From "planes" observations back to positions that the env's own rules can play on."""

from typing import Any, NamedTuple

import numpy as np

from snake_env import codes
from snake_env.codes import Array
from snake_env.jit import inlined, kernel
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
    positions = Positions.blank(count, rows * columns)
    planes = np.ascontiguousarray(observations).reshape(count, codes.PLANE_COUNT, rows * columns)
    if not _decode(planes, offsets, positions):
        raise ValueError(
            'this player needs Snake\'s "planes" observation; agent.make_env() gives the right env'
        )
    return positions


@kernel
def _decode(all_planes: Array, offsets: Array, positions: Positions) -> bool:
    """False unless each observation shows one connected snake on the floor."""
    for index in range(len(all_planes)):
        planes, game = all_planes[index], positions.games[index]
        grid, links, trail = positions.grids[index], positions.links[index], positions.trails[index]
        game.food = game.head = codes.NO_CELL
        for cell in range(len(grid)):
            if planes[codes.WALL_PLANE, cell]:
                grid[cell] = codes.WALL
            elif planes[codes.SNAKE_PLANE, cell]:
                grid[cell] = codes.BODY
                links[cell] = (planes[codes.DIRECTION_PLANE, cell] // codes.DIRECTION_SHADE - 1) & 3
                game.length += 1
                if planes[codes.HEAD_PLANE, cell]:
                    game.head = cell
            elif planes[codes.FOOD_PLANE, cell]:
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
    return True


@inlined
def action_towards(heading: Any, direction: Any) -> Any:
    """The relative action that moves in `direction`, or forward for a reversal."""
    return ACTION_FOR_TURN[(direction - heading) & 3]

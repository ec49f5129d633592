"""The solver's method where it has no lanes to keep to. It promises nothing."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from snake_agents.planners.memory import Memory
from snake_agents.planners.tours import WALK, go_round, shortest_path
from snake_env.codes import NO_CELL, WALL, Array
from snake_env.games import IDLE_STEPS_PER_FLOOR_CELL

CAREFUL_FROM = 0.4  # the share of the floor from which on the snake keeps to a tour
HORIZON = 1024  # the most moves that a walk looks ahead, so that no call takes long
# For each attempt at a fruit, how many cells the tour may lose to take the fruit in.
SACRIFICES = (0, 0, 2, 2, 2, 4, 4, 4, 8, 8, 8, 64, 64, 64)
LEAVING_FROM = 4  # the sacrifice from which on the snake also looks for a place to leave its tour


@dataclass(frozen=True)
class Scene:
    grid: Array  # supplies only the walls
    offsets: Array
    snake: Array  # int32, from tail to head
    fruit: int
    floor: int

    @cached_property
    def path_to_fruit(self) -> Array:
        return shortest_path(self.grid, self.offsets, self.snake, self.fruit)

    @property
    def way_to_body(self) -> Array:
        return shortest_path(self.grid, self.offsets, self.snake, NO_CELL)

    @property
    def is_last_fruit(self) -> bool:
        return len(self.snake) + 1 == self.floor

    def can_dash(self) -> bool:
        """Whether the shortest path to the fruit wins, or leaves the snake a way to its tail."""
        path = self.path_to_fruit
        if not len(path) or self.is_last_fruit:
            return len(path) > 0
        grown = np.concatenate([self.snake, path])[len(path) - 1 :]
        return grown[0] in shortest_path(self.grid, self.offsets, grown, NO_CELL)[-1:]

    def walk(self, tour: Array, steps: int, sacrifice: int, seed: int) -> tuple[Array, Array]:
        """The snake followed by the cells that it walks through, and its tour at the end."""
        state = seed << 16 | self.fruit, self.fruit, sacrifice, 0, len(self.snake) - 1, len(tour)
        walks = np.array([state], WALK)
        trail = go_round(self.grid, self.offsets, tour, walks, steps)
        *_, tail, head, end = walks.item()
        return trail[: head + 1], trail[tail:end].copy()


class Rover:
    """A short snake goes straight for the fruit if it can then reach its tail.

    A long one keeps to a tour, which is remembered from one plan to the next so that it can go on
    getting better. When no safe way to the fruit turns up before it would starve, it eats anyway.
    """

    def __init__(self) -> None:
        self._tours: Memory[tuple[Array, int]] = Memory()  # with the moves since the last fruit

    def plan(self, board: bytes, scene: Scene) -> Array:
        """The cells to walk through; at least one."""
        snake, fruit, floor, length = scene.snake, scene.fruit, scene.floor, len(scene.snake)
        known = self._tours.get(_key(board, snake, fruit)) or self._tours.get(_key(board, snake))
        tour, idle = known or (None, 0)
        short = length < CAREFUL_FROM * floor and idle < floor
        if (short or scene.is_last_fruit) and scene.can_dash():
            return scene.path_to_fruit
        if tour is None:
            way = scene.way_to_body
            if snake[0] not in way[-1:]:
                return scene.path_to_fruit if scene.can_dash() else _play_for_time(scene, way)
            tour = np.concatenate([snake, way[:-1]])

        left = IDLE_STEPS_PER_FLOOR_CELL * floor - idle
        steps = min(2 + idle // 4 if short else left, HORIZON)
        fatal = None
        for attempt, sacrifice in enumerate(SACRIFICES if steps == left else [2 * idle // floor]):
            trail, new_tour = scene.walk(tour, steps, sacrifice, seed=idle + attempt)
            if trail[-1] == fruit:
                if not short:
                    key = _key(board, trail[-1 - length :])
                    self._tours.put(key, (new_tour, 0), new_tour.nbytes)
                return trail[length:]
            for step in range(0, steps if sacrifice >= LEAVING_FROM else 0, 2):
                later = replace(scene, snake=trail[step : step + length])
                if 0 < len(later.path_to_fruit) <= left - step:
                    path = np.concatenate([trail[length : length + step], later.path_to_fruit])
                    if later.can_dash():
                        return path
                    fatal = path if fatal is None else fatal
        if steps < left:
            key = _key(board, trail[-length:], fruit)
            self._tours.put(key, (new_tour, idle + steps), new_tour.nbytes)
        return fatal if steps == left and fatal is not None else trail[length:]


def _key(board: bytes, snake: Array, fruit: int = 0) -> bytes:
    return board + fruit.to_bytes(2) + snake.tobytes()


def _play_for_time(scene: Scene, way: Array) -> Array:
    """Shut in: one move on the longest way to the segment that will be the first to make room."""
    if not len(way):
        return scene.snake[-2:-1]  # every move is fatal
    first = scene.snake.tolist().index(way[-1])
    walled, rest = scene.grid.copy(), scene.snake[first:]
    walled[scene.snake[:first]] = WALL
    tour = np.concatenate([rest, way[:-1]])
    return replace(scene, grid=walled, snake=rest).walk(tour, 1, 0, seed=0)[0][-1:]

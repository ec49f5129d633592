"""The scripted player that cannot lose on open floors and on levels of 2x2 blocks."""

from collections import defaultdict, deque
from typing import NamedTuple

import numpy as np

from snake_agents.planners.lane_paths import plan_on_lanes
from snake_agents.planners.lanes import NO_SKIP, Lanes, make_lanes, mark_snake
from snake_agents.planners.memory import Memory
from snake_agents.planners.planner import Batch, PathFollower
from snake_agents.planners.rover import Rover, Scene
from snake_agents.planners.search import search_on
from snake_env.codes import WALL, Array

SKIP_BELOW = 0.35  # the share of the floor up to which a snake may pass a detour by
SHORT = 4  # up to this length, a snake off the lanes looks through all its moves for a way on


class Layouts(NamedTuple):
    """The ways to lay lanes on a board, if any. A snake may keep to whichever it lies on."""

    floor: int
    skip_below: float  # a length
    lanes: list[Lanes]
    with_skips: list[Lanes]

    @classmethod
    def of(cls, walls: Array) -> "Layouts":
        floor, lanes = int(np.count_nonzero(~walls)), make_lanes(walls)
        if not lanes or (lanes[0].skips == NO_SKIP).all():
            return cls(floor, 0, lanes, [])
        # A straight snake that lies along the detours on one side is clear of those on the other.
        lanes += [one.turned() for one in make_lanes(walls[::-1, ::-1])]
        return cls(floor, SKIP_BELOW * floor, lanes, [one.with_skips() for one in lanes])


class Solver(PathFollower):
    """Takes the shortest path it can find to each fruit that leaves the snake on one-way lanes.

    Invariant: after every fruit the snake keeps to the lanes of `lanes.py`, so it is part of a
    cycle through the floor. Following that cycle reaches any fruit within two laps, with the
    invariant intact. The solver takes no longer path, so it neither crashes nor starves.

    On a board without lanes, and from a position too far off them, the `Rover` plans instead.
    """

    def __init__(self) -> None:
        super().__init__()
        self._layouts: Memory[Layouts] = Memory()
        self._rover = Rover()

    def plan(self, batch: Batch, boards: list[bytes], indices: list[int]) -> list[list[int]]:
        lengths = batch.positions.games["length"].tolist()
        layouts: dict[bytes, Layouts] = {}
        groups = defaultdict(list)
        for index in indices:
            if (board := boards[index]) not in layouts:
                layouts[board] = self._layouts_of(board, batch.walls[index])
            groups[board, lengths[index] < layouts[board].skip_below].append(index)

        paths: dict[int, list[int]] = {}
        for (board, skipping), group in groups.items():
            floor, _, lanes, with_skips = layouts[board]
            paths |= _lane_paths(batch, with_skips if skipping else lanes, floor, group)
            for index in group:
                if index not in paths:
                    paths[index] = self._plan_off_lanes(batch, board, layouts[board], index)
        return [paths[index] for index in indices]

    def _layouts_of(self, board: bytes, walls: Array) -> Layouts:
        if (layouts := self._layouts.get(board)) is None:
            layouts = Layouts.of(walls)
            size = sum(array.nbytes for lanes in layouts.lanes for array in lanes)
            self._layouts.put(board, layouts, size)
        return layouts

    def _plan_off_lanes(
        self, batch: Batch, board: bytes, layouts: Layouts, index: int
    ) -> list[int]:
        game, grid = batch.positions.games[index], batch.positions.grids[index]
        snake = batch.positions.trails[index, 1 : 1 + game["length"]].astype(np.int32)
        scene = Scene(grid, batch.offsets, snake, int(game["food"]), layouts.floor)
        if layouts.lanes and len(snake) <= SHORT and (way := _way_onto_lanes(layouts.lanes, scene)):
            return way
        path: list[int] = self._rover.plan(board, scene).tolist()
        return path


def _lane_paths(
    batch: Batch, layouts: list[Lanes], floor: int, waiting: list[int]
) -> dict[int, list[int]]:
    """Paths for the snakes that are on one of these lanes, or can be by the time that they eat."""
    paths = {}
    for rejoining in (False, True):
        for lanes in layouts:
            search = search_on(*batch.walls.shape[1:])._replace(lanes=lanes)
            rows, lengths = plan_on_lanes(
                search, batch.positions, np.array(waiting), floor, rejoining
            )
            for index, row, length in zip(waiting, rows, lengths.tolist(), strict=True):
                if length:
                    paths[index] = row[:length].tolist()
            if not (waiting := [index for index in waiting if index not in paths]):
                return paths
    return paths


def _way_onto_lanes(layouts: list[Lanes], scene: Scene) -> list[int]:
    """The fewest moves that put the snake on some lanes without eating; empty if none do."""
    grid, length, steps = scene.grid, len(scene.snake), scene.offsets.tolist()
    last_touch, links = np.empty(2 * len(grid), np.int64), np.empty(len(grid), np.int64)
    trails, seen = deque([scene.snake.tolist()]), set()
    while trails:
        trail = trails.popleft()
        body = tuple(trail[-length:])
        if body in seen:
            continue
        seen.add(body)
        links[list(body[:-1])] = [steps.index(step) for step in np.diff(body)]
        if any(
            not mark_snake(lanes, last_touch, np.array(body), length, links) for lanes in layouts
        ):
            return list(trail[length:])
        for target in (body[-1] + step for step in steps):
            if grid[target] != WALL and target not in (scene.fruit, body[-2], *body[1:]):
                trails.append([*trail, target])
    return []

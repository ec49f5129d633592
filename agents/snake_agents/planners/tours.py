"""Long cycles through the snake on any board, found by random local search.

A `tour` lists the snake from tail to head, and then a way over free cells back to the tail. The
snake can go round it for ever, and can eat whatever lies on it. While it does, the way is rerouted,
to take in more of the floor and to reach the fruit sooner.
"""

from typing import NamedTuple

import numpy as np

from snake_env.codes import DOWN, NO_CELL, WALL, Array, Record
from snake_env.jit import compiled, inlined, record
from snake_env.splitmix import random_below

FREE, BLOCKED = -1, -2
FIRST_TRIES, TRIES = 40, 2  # reroutings before a walk's first move, and before each later one
LONGEST_STRETCH = 96  # rerouted at once, so that a try costs no more on a large board
MOVES, MOVES_PER_CELL = 48, 2  # of the loose end in a try: at least, and at most so many more
CELL_WORTH = 100  # of having one more cell on the tour, in steps to the fruit
GATE_MOVES = 24
WALK = record(
    [
        ("random", "u8"),
        ("fruit", "i8"),
        ("sacrifice", "i8"),  # how many cells the tour may lose to take the fruit in
        ("tail", "i8"),  # indices into the trail
        ("head", "i8"),
        ("end", "i8"),
    ]
)


class Tour(NamedTuple):
    offsets: Array
    trail: Array  # the cells walked, then trail[tail:end], the tour
    slots: Array  # (cells,): each cell's index in the tour, or FREE or BLOCKED
    stretch: Array  # the part of the way that is being rerouted
    stretch_slots: Array  # (cells,): each cell's index in that, or FREE
    best: Array  # the best stretch so far


@compiled
def shortest_path(grid: Array, offsets: Array, snake: Array, fruit: int) -> Array:
    """The cells up to the fruit, entering the body where it will have moved on; empty if none.

    With NO_CELL for a fruit, the path over free cells up to the oldest segment that it can reach.
    """
    free_after = np.zeros(len(grid), np.int32)
    moves, came_from = np.empty_like(free_after), np.empty_like(free_after)
    queue = np.empty_like(free_after)
    for cell in range(len(grid)):
        came_from[cell] = BLOCKED if grid[cell] == WALL else FREE
    for index in range(len(snake)):
        free_after[snake[index]] = index + 1
    head = goal = queue[0] = snake[-1]
    came_from[head], moves[head] = head, 0
    taken, queued = 0, 1
    while taken < queued and goal != (snake[0] if fruit == NO_CELL else fruit):
        cell = queue[taken]
        taken += 1
        for offset in offsets:
            target = cell + offset
            if came_from[target] != FREE or (cell == head and target == snake[-2]):
                continue
            if fruit == NO_CELL and free_after[target]:
                if free_after[target] < free_after[goal] and (cell != head or target == snake[0]):
                    goal, came_from[target], moves[target] = target, cell, moves[cell] + 1
            elif free_after[target] <= moves[cell] + 1:
                came_from[target], moves[target], queue[queued] = cell, moves[cell] + 1, target
                queued += 1
                if target == fruit:
                    goal = target
    path = np.empty(moves[goal], np.int32)
    for move in range(len(path) - 1, -1, -1):
        path[move], goal = goal, came_from[goal]
    return path


@compiled
def go_round(grid: Array, offsets: Array, cells: Array, walks: Array, steps: int) -> Array:
    """Walk the tour `cells` for `steps` moves or up to the fruit. `walks[0]` indexes the result."""
    walk, slots = walks[0], np.empty(len(grid), np.int32)
    trail = np.empty(len(grid) + steps + 1, np.int32)
    tour = Tour(
        offsets, trail, slots, np.empty_like(slots), np.empty_like(slots), np.empty_like(slots)
    )
    for cell in range(len(grid)):
        slots[cell], tour.stretch_slots[cell] = BLOCKED if grid[cell] == WALL else FREE, FREE
    for index in range(len(cells)):
        trail[index], slots[cells[index]] = cells[index], index
    for step in range(steps):
        for _ in range(TRIES if step else FIRST_TRIES):
            _reroute(tour, walk)
        if walk.head + 1 < walk.end and trail[walk.head + 1] == walk.fruit:
            walk.head += 1
            break
        trail[walk.end], slots[trail[walk.tail]] = trail[walk.tail], walk.end
        walk.tail += 1
        walk.head += 1
        walk.end += 1
    return trail


@inlined
def _reroute(tour: Tour, walk: Record) -> None:
    """Cut the way, let the loose end wander, and keep the best stretch that joins up again."""
    trail, slots, stretch, best = tour.trail, tour.slots, tour.stretch, tour.best
    cut = walk.head + 1 + random_below(walk, walk.end - walk.head)
    first = max(walk.head, cut - 1 - random_below(walk, LONGEST_STRETCH))
    goal = trail[cut] if cut < walk.end else trail[walk.tail]
    size = old_size = best_size = cut - first
    fruit_is_later = slots[walk.fruit] >= cut
    # A way over the fruit would cut a loop out of the tour. Shrink that until it can be spared.
    shrinks = walk.sacrifice >= 2 and slots[walk.fruit] == FREE and _in_loop(tour, walk, cut - 1)
    cell_worth = -CELL_WORTH if shrinks else CELL_WORTH
    for index in range(size):
        cell = best[index] = stretch[index] = trail[first + index]
        slots[cell], tour.stretch_slots[cell] = FREE, index
    best_worth = _worth(tour, walk, size, cell_worth, fruit_is_later)
    # A snake of two cannot turn back onto its tail.
    least_size = 3 - (walk.end - walk.tail - old_size)

    for _ in range(MOVES + random_below(walk, MOVES_PER_CELL * size)):
        size = _wander(tour, walk, size)
        gap = abs(stretch[size - 1] - goal)
        if (gap == 1 or gap == tour.offsets[DOWN]) and size >= least_size:
            worth = _worth(tour, walk, size, cell_worth, fruit_is_later)
            if worth >= best_worth:
                best_size, best_worth = size, worth
                for index in range(size):
                    best[index] = stretch[index]

    for index in range(size):
        tour.stretch_slots[stretch[index]] = FREE
    growth = best_size - old_size
    if growth:
        for moved in range(walk.end - cut):
            index = cut + moved if growth < 0 else walk.end - 1 - moved
            trail[index + growth], slots[trail[index]] = trail[index], index + growth
        walk.end += growth
    for index in range(best_size):
        trail[first + index], slots[best[index]] = best[index], first + index


@inlined
def _in_loop(tour: Tour, walk: Record, slot: int) -> bool:
    """Whether this slot is in the shortest part of the tour that a way over the fruit cuts out."""
    size = walk.end - walk.tail
    start, narrowest = 0, size
    gates = _gate(tour, walk, 0), _gate(tour, walk, 1), _gate(tour, walk, 2), _gate(tour, walk, 3)
    for left in gates:
        for rejoined in gates:
            if left >= 0 and rejoined >= 0 and 0 < (rejoined - left) % size < narrowest:
                start, narrowest = left, (rejoined - left) % size
    return bool(narrowest < size and (slot - start) % size < narrowest)


@inlined
def _gate(tour: Tour, walk: Record, direction: int) -> int:
    """The slot at which a random walk from the fruit meets the tour; negative if it does not."""
    cell = walk.fruit + tour.offsets[direction]
    for _ in range(GATE_MOVES):
        if tour.slots[cell] != FREE:
            break
        turned = (direction + random_below(walk, 3) - 1) & 3
        if tour.slots[cell + tour.offsets[turned]] != BLOCKED:
            cell, direction = cell + tour.offsets[turned], turned
    return int(tour.slots[cell])


@inlined
def _wander(tour: Tour, walk: Record, size: int) -> int:
    """Move the stretch's loose end once, and return the stretch's new size."""
    stretch, slots = tour.stretch, tour.stretch_slots
    draw, end = random_below(walk, 9), stretch[size - 1]
    if draw == 8:  # back off, half as often as it tries each direction
        if size == 1:
            return size
        slots[end] = FREE
        return size - 1
    target = end + tour.offsets[draw & 3]
    if tour.slots[target] != FREE:
        return size
    if slots[target] == FREE:
        stretch[size], slots[target] = target, size
        return size + 1
    # Posa's rotation: join the end to the cell that it met, and let that cell's successor loose.
    low, high = slots[target] + 1, size - 1
    while low < high:
        stretch[low], stretch[high] = stretch[high], stretch[low]
        slots[stretch[low]], slots[stretch[high]] = low, high
        low, high = low + 1, high - 1
    return size


@inlined
def _worth(tour: Tour, walk: Record, size: int, cell_worth: int, fruit_is_later: bool) -> int:
    steps = size if fruit_is_later else tour.stretch_slots[walk.fruit]
    return int(cell_worth * size + (steps != FREE) * (CELL_WORTH * (walk.sacrifice + 1) - steps))

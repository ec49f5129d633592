"""Finding a way from the head to the tail through every free cell.

A snake with such a way can follow it, eating whatever appears, until the board is full. Finding
one is hard in general. This finds most: it gives every free cell two neighbours by bipartite
matching, which covers the floor with loops, and then joins loops that run side by side.
"""

from snake_env.codes import DOWN, FOOD, LEFT, NO_CELL, RIGHT, UP, Array, Record
from snake_env.jit import inlined

SCRATCH_ROWS = 5
JOINS, LACKING, CAME_BY, QUEUE, LOOP = range(SCRATCH_ROWS)
OUTSIDE = -1


@inlined
def way_through_all(game: Record, grid: Array, offsets: Array, scratch: Array) -> bool:
    """Whether one was found. If so, `next_on_way` reads it from `scratch`."""
    joins, lacking = scratch[JOINS], scratch[LACKING]
    for cell in range(len(grid)):
        joins[cell] = 0  # a bit for each direction
        lacking[cell] = 2 if grid[cell] <= FOOD else OUTSIDE
    lacking[game.head] = lacking[game.tail] = 1
    for cell in range(len(grid)):
        for direction in (RIGHT, DOWN):
            if lacking[cell] > 0 and lacking[cell + offsets[direction]] > 0:
                _toggle(joins, offsets, cell, direction)
                lacking[cell] -= 1
                lacking[cell + offsets[direction]] -= 1
    for cell in range(len(grid)):
        while lacking[cell] > 0:
            if not _augment(scratch, offsets, cell):
                return False
    return _join_loops(game, scratch, offsets)


@inlined
def next_on_way(scratch: Array, offsets: Array, cell: int, previous: int) -> int:
    for direction in range(4):
        if scratch[JOINS, cell] >> direction & 1 and cell + offsets[direction] != previous:
            return int(cell + offsets[direction])
    return NO_CELL


@inlined
def _toggle(joins: Array, offsets: Array, cell: int, direction: int) -> None:
    joins[cell] ^= 1 << direction
    joins[cell + offsets[direction]] ^= 1 << (direction ^ 2)


@inlined
def _augment(scratch: Array, offsets: Array, start: int) -> bool:
    """Give `start` one more join, by flipping a path of absent and present joins in turn."""
    joins, lacking, came_by, queue = (
        scratch[JOINS],
        scratch[LACKING],
        scratch[CAME_BY],
        scratch[QUEUE],
    )
    came_by[:] = -1
    came_by[start], queue[0] = 0, 2 * start  # the low bit says which kind of join comes next
    taken, queued = 0, 1
    while taken < queued:
        cell, joined = queue[taken] >> 1, queue[taken] & 1
        taken += 1
        for direction in range(4):
            other = cell + offsets[direction]
            if (
                joins[cell] >> direction & 1 != joined
                or lacking[other] == OUTSIDE
                or came_by[other] >= 0
            ):
                continue
            came_by[other] = direction
            if not joined and lacking[other] > 0:
                lacking[start] -= 1
                lacking[other] -= 1
                while other != start:
                    back = came_by[other] ^ 2
                    _toggle(joins, offsets, other, back)
                    other += offsets[back]
                return True
            queue[queued] = 2 * other + 1 - joined
            queued += 1
    return False


@inlined
def _label(scratch: Array, offsets: Array, start: int) -> None:
    previous, cell = NO_CELL, start
    while cell != NO_CELL and scratch[LOOP, cell] == NO_CELL:
        scratch[LOOP, cell] = start
        previous, cell = cell, next_on_way(scratch, offsets, cell, previous)


@inlined
def _root(loops: Array, cell: int) -> int:
    while loops[cell] != cell:
        cell = loops[cell]
    return cell


@inlined
def _join_loops(game: Record, scratch: Array, offsets: Array) -> bool:
    joins, loops = scratch[JOINS], scratch[LOOP]
    loops[:] = NO_CELL
    _label(scratch, offsets, game.head)
    apart = 0
    for cell in range(len(joins)):
        if joins[cell] and loops[cell] == NO_CELL:
            _label(scratch, offsets, cell)
            apart += 1
    before = apart + 1
    while 0 < apart < before:
        before = apart
        for cell in range(len(joins)):
            for along, across in ((RIGHT, DOWN), (DOWN, RIGHT)):
                beside = cell + offsets[across]
                if not (joins[cell] >> along & 1 and joins[beside] >> along & 1):
                    continue
                one, other = _root(loops, cell), _root(loops, beside)
                if one != other:
                    loops[other] = one
                    apart -= 1
                    opposite = beside + offsets[along]
                    _toggle(joins, offsets, cell, RIGHT)
                    _toggle(joins, offsets, cell, DOWN)
                    _toggle(joins, offsets, opposite, LEFT)
                    _toggle(joins, offsets, opposite, UP)
    return apart == 0

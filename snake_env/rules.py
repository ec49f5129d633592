"""The rules of Snake, written once, over a batch of games. Nothing here checks its input.

All grids have one shape, with each level at the top left and wall round it. A cell is numbered
`row * columns + column`. No step's cost grows with the board or the snake. Starting a game takes
the old snake off the board, or copies in the new level.
"""

from typing import Any, NamedTuple

import numpy as np

from snake_env.codes import (
    BODY,
    EMPTY,
    FOOD,
    HEAD,
    HIT_BODY,
    HIT_WALL,
    NO_CELL,
    NO_LEVEL,
    OUT_OF_TIME,
    PLAYING,
    QUARTER_TURNS,
    STARVED,
    WALL,
    WON,
    Array,
    Record,
)
from snake_env.jit import inlined, kernel, record
from snake_env.splitmix import random_below

RULES = record(
    [
        ("offsets", "i4", 4),  # what a move in each direction adds to a cell's number
        ("absolute_actions", "?"),
        ("random_start", "?"),
        ("max_idle_steps", "i8"),
        ("idle_steps_per_cell", "i8"),  # adds to max_idle_steps, for each cell of the game's floor
        ("max_episode_steps", "i8"),
        ("fruit_reward", "f8"),
        ("reward_per_segment", "f8"),
        ("death_reward", "f8"),
        ("step_reward", "f8"),
        ("win_reward", "f8"),
    ]
)
LEVEL = record(
    [
        ("rows", "i4"),  # without the padding
        ("columns", "i4"),
        ("floor_count", "i4"),
        ("start", "i4", 3),  # the new snake's cells, head first
    ]
)
GAME = record(
    [
        ("random", "u8"),  # the state of this game's own generator
        ("steps", "i8"),
        ("idle_steps", "i8"),
        ("head", "i4"),
        ("tail", "i4"),
        ("food", "i4"),
        ("length", "i4"),
        ("fruits", "i4"),
        ("heading", "i4"),
        ("crash_direction", "i4"),
        ("outcome", "i4"),
        ("level", "i4"),
        ("floor_count", "i4"),  # the level's
    ]
)
CELL_IN_SLOT, SLOT_OF_CELL = range(2)


class State(NamedTuple):
    rules: Array  # RULES (1,)
    games: Array  # GAME (games,)
    grids: Array  # uint8 (games, cells): the cell codes
    links: Array  # uint8 (games, cells): the direction from a segment to the next, headwards
    # uint16 (games, 2, cells): a list of the floor cells that the snake leaves free, and each
    # one's slot in that list. It makes placing a fruit one draw, however full the board is.
    vacancies: Array
    levels: Array  # LEVEL (levels,)
    level_grids: Array  # uint8 (levels, cells): EMPTY or WALL
    level_vacancies: Array  # uint16 (levels, 2, cells): the vacancies with no snake on the board
    entries: Array  # int64: entry e of `levels=` holds the levels from entries[e] to entries[e + 1]


@inlined
def direction_of(heading: int, action: int, absolute: bool) -> int:
    if not absolute:
        return (heading + QUARTER_TURNS[action]) & 3
    return heading if action == heading ^ 2 else action


@inlined
def survives(game: Record, grid: Array, cell: int) -> bool:
    """Whether the head may enter `cell`. The tail's cell is fine: it leaves on the same step."""
    return bool((grid[cell] <= FOOD) | (cell == game.tail))


@inlined
def move(game: Record, grid: Array, links: Array, offsets: Array, direction: int) -> bool:
    """Make a move that survives, and say whether it ate. Places no new fruit."""
    target = game.head + offsets[direction]
    ate = bool(target == game.food)
    grid[game.head] = BODY
    links[game.head] = direction
    if ate:
        game.length += 1
        game.food = NO_CELL
    else:
        grid[game.tail] = EMPTY
        game.tail += offsets[links[game.tail]]
    grid[target] = HEAD
    links[target] = direction
    game.head = target
    game.heading = direction
    return ate


@inlined
def _put_in_slot(vacancies: Array, slot: int, cell: int) -> None:
    vacancies[CELL_IN_SLOT, slot] = cell
    vacancies[SLOT_OF_CELL, cell] = slot


@inlined
def _occupy(vacancies: Array, vacant_count: int, cell: int) -> None:
    _put_in_slot(
        vacancies, vacancies[SLOT_OF_CELL, cell], vacancies[CELL_IN_SLOT, vacant_count - 1]
    )


@inlined
def _place_food(state: State, index: int, cell: int) -> None:
    """Put the fruit on `cell`, or with NO_CELL on a vacant cell drawn uniformly."""
    game = state.games[index]
    if cell == NO_CELL:
        slot = random_below(game, game.floor_count - game.length)
        cell = state.vacancies[index, CELL_IN_SLOT, slot]
    game.food = cell
    state.grids[index, cell] = FOOD


@inlined
def _draw_level(state: State, game: Record) -> int:
    if len(state.levels) == 1:
        return 0
    entry = random_below(game, len(state.entries) - 1)
    first = int(state.entries[entry])
    return first + random_below(game, state.entries[entry + 1] - first)


@inlined
def copy_into(target: Any, source: Any) -> None:
    """`target[:] = source`, for which numba would allocate."""
    for index in range(len(source)):
        target[index] = source[index]


@inlined
def _clear_board(state: State, index: int, level: int) -> None:
    """Leave the game with this level's walls and nothing else."""
    rules, game = state.rules[0], state.games[index]
    grid, links, vacancies = state.grids[index], state.links[index], state.vacancies[index]
    if level != game.level:
        game.level, game.floor_count = level, state.levels[level].floor_count
        copy_into(grid, state.level_grids[level])
        copy_into(vacancies[CELL_IN_SLOT], state.level_vacancies[level, CELL_IN_SLOT])
        copy_into(vacancies[SLOT_OF_CELL], state.level_vacancies[level, SLOT_OF_CELL])
        return
    if game.food != NO_CELL:
        grid[game.food] = EMPTY
    cell = game.tail
    for slot in range(game.floor_count - game.length, game.floor_count):
        grid[cell] = EMPTY
        _put_in_slot(vacancies, slot, cell)
        cell += rules.offsets[links[cell]]


@inlined
def _random_run(state: State, index: int) -> tuple[int, int]:
    """Head and neck of three floor cells in a line, drawn uniformly. Every level has such cells."""
    game, grid = state.games[index], state.grids[index]
    while True:
        head = state.vacancies[index, CELL_IN_SLOT, random_below(game, game.floor_count)]
        offset = state.rules[0].offsets[random_below(game, 4)]
        if grid[head + offset] == EMPTY and grid[head + 2 * offset] == EMPTY:
            return head, head + offset


@inlined
def _lay_snake(state: State, index: int, snake: Array | tuple[Any, ...], food: int) -> None:
    rules, game = state.rules[0], state.games[index]
    grid, links, vacancies = state.grids[index], state.links[index], state.vacancies[index]
    for segment in range(len(snake)):
        grid[snake[segment]] = BODY
        _occupy(vacancies, game.floor_count - segment, snake[segment])
        behind = max(segment, 1)  # the head points the way that its neck does
        for direction in range(4):
            if snake[behind] + rules.offsets[direction] == snake[behind - 1]:
                links[snake[segment]] = direction
    game.head, game.tail, game.length = snake[0], snake[-1], len(snake)
    game.heading = links[game.head]
    grid[game.head] = HEAD
    game.steps = game.idle_steps = game.fruits = 0
    game.outcome = PLAYING
    _place_food(state, index, food)


@kernel
def restart(state: State, index: int, level: int) -> None:
    """Start a game on this level, or with NO_LEVEL on one drawn from its own stream."""
    if level == NO_LEVEL:
        level = _draw_level(state, state.games[index])
    _clear_board(state, index, level)
    head, neck = state.levels[level].start[0], state.levels[level].start[1]
    if state.rules[0].random_start:
        head, neck = _random_run(state, index)
    snake = np.int64(head), np.int64(neck), np.int64(2 * neck - head)
    _lay_snake(state, index, snake, NO_CELL)


@kernel
def restart_games(state: State, indices: Array, level: int) -> None:
    for index in indices:
        restart(state, index, level)


@kernel
def restart_ended_games(state: State) -> None:
    for index in range(len(state.games)):
        if state.games[index].outcome != PLAYING:
            restart(state, index, NO_LEVEL)


@kernel
def set_up_games(state: State, indices: Array, level: int, snake: Array, food: int) -> None:
    for index in indices:
        _clear_board(state, index, level)
        _lay_snake(state, index, snake, food)


@kernel
def step(state: State, index: int, action: int) -> tuple[float, int, int]:
    """Advance one game. Returns the reward, the fruits eaten so far and the outcome."""
    rules, game = state.rules[0], state.games[index]
    grid, vacancies = state.grids[index], state.vacancies[index]
    direction = direction_of(game.heading, action, rules.absolute_actions)
    target, old_tail = game.head + rules.offsets[direction], game.tail
    game.steps += 1

    if not survives(game, grid, target):
        game.outcome = HIT_WALL if grid[target] == WALL else HIT_BODY
        game.crash_direction = direction
        reward = rules.death_reward
    elif move(game, grid, state.links[index], rules.offsets, direction):
        _occupy(vacancies, game.floor_count - game.length + 1, target)
        game.fruits += 1
        game.idle_steps = 0
        reward = rules.fruit_reward + rules.reward_per_segment * game.length
        if game.length == game.floor_count:
            game.outcome = WON
            reward += rules.win_reward
        else:
            _place_food(state, index, NO_CELL)
    else:
        if target != old_tail:
            _put_in_slot(vacancies, vacancies[SLOT_OF_CELL, target], old_tail)
        game.idle_steps += 1
        reward = rules.step_reward
        if game.idle_steps >= rules.max_idle_steps + rules.idle_steps_per_cell * game.floor_count:
            game.outcome = STARVED

    if game.steps >= rules.max_episode_steps and game.outcome == PLAYING:
        game.outcome = OUT_OF_TIME
    return float(reward), int(game.fruits), int(game.outcome)


@kernel
def step_first(state: State, action: int) -> tuple[float, int, int] | None:
    """`step` for a single env. A plain move, the usual case, gives None: that is quicker."""
    reward, fruits, outcome = step(state, 0, action)
    if outcome == PLAYING and state.games[0].idle_steps > 0:
        return None
    return reward, fruits, outcome


@kernel
def step_games(
    state: State,
    actions: Array,
    rewards: Array,
    terminated: Array,
    truncated: Array,
    fruits: Array,
    outcomes: Array,
) -> int:
    """Advance every running game and restart the others. Returns how many ended on this step.

    With an action out of range it returns -1 and changes nothing.
    """
    rules = state.rules[0]
    action_count = 4 if rules.absolute_actions else 3
    for action in actions:
        if not 0 <= action < action_count:
            return -1
    ended = 0
    for index in range(len(actions)):
        if state.games[index].outcome == PLAYING:
            rewards[index], fruits[index], outcome = step(state, index, actions[index])
        else:
            restart(state, index, NO_LEVEL)
            rewards[index], fruits[index], outcome = 0.0, 0, PLAYING
        outcomes[index] = outcome
        terminated[index] = (outcome > PLAYING) & (outcome <= HIT_BODY)
        out_of_time = state.games[index].steps >= rules.max_episode_steps
        truncated[index] = (outcome == STARVED) | out_of_time
        ended += outcome != PLAYING
    return ended


@kernel
def write_action_masks(state: State, masks: Array) -> None:
    rules = state.rules[0]
    for index in range(len(masks)):
        game, some_survive = state.games[index], False
        for action in range(masks.shape[1]):
            direction = direction_of(game.heading, action, rules.absolute_actions)
            target = game.head + rules.offsets[direction]
            masks[index, action] = survives(game, state.grids[index], target)
            some_survive |= masks[index, action]
        if not some_survive:
            masks[index] = True

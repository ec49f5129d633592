"""The rules of Snake, written once, over a batch of games. Nothing here checks its input.

A cell is numbered `row * columns + column`. No function's cost grows with the board or the snake,
except that starting a game takes the old snake off the board.
"""

from typing import NamedTuple

import numpy as np

from snake_env.codes import (
    BODY,
    EMPTY,
    FOOD,
    HEAD,
    HIT_BODY,
    HIT_WALL,
    NO_CELL,
    OUT_OF_TIME,
    PLAYING,
    QUARTER_TURNS,
    STARVED,
    WALL,
    WON,
    Array,
    Record,
)
from snake_env.jit import inlined, kernel
from snake_env.splitmix import random_below

RULES = np.dtype(
    [
        ("offsets", "i4", 4),  # what a move in each direction adds to a cell's number
        ("start", "i4", 3),  # the new snake's cells, head first
        ("floor_count", "i4"),
        ("absolute_actions", "?"),
        ("max_idle_steps", "i8"),
        ("max_episode_steps", "i8"),
        ("fruit_reward", "f8"),
        ("reward_per_segment", "f8"),
        ("death_reward", "f8"),
        ("step_reward", "f8"),
        ("win_reward", "f8"),
    ],
    align=True,
)
GAME = np.dtype(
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
    ],
    align=True,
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
        slot = random_below(game, state.rules[0].floor_count - game.length)
        cell = state.vacancies[index, CELL_IN_SLOT, slot]
    game.food = cell
    state.grids[index, cell] = FOOD


@inlined
def _start(state: State, index: int, snake: Array, food: int) -> None:
    rules, game = state.rules[0], state.games[index]
    grid, links, vacancies = state.grids[index], state.links[index], state.vacancies[index]
    if game.food != NO_CELL:
        grid[game.food] = EMPTY
    cell = game.tail
    for slot in range(rules.floor_count - game.length, rules.floor_count):
        grid[cell] = EMPTY
        _put_in_slot(vacancies, slot, cell)
        cell += rules.offsets[links[cell]]

    for segment in range(len(snake)):
        grid[snake[segment]] = BODY
        _occupy(vacancies, rules.floor_count - segment, snake[segment])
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
def restart(state: State, index: int) -> None:
    _start(state, index, state.rules[0].start, NO_CELL)


@kernel
def start_games(state: State, indices: Array, snake: Array, food: int) -> None:
    for index in indices:
        _start(state, index, snake, food)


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
        _occupy(vacancies, rules.floor_count - game.length + 1, target)
        game.fruits += 1
        game.idle_steps = 0
        reward = rules.fruit_reward + rules.reward_per_segment * game.length
        if game.length == rules.floor_count:
            game.outcome = WON
            reward += rules.win_reward
        else:
            _place_food(state, index, NO_CELL)
    else:
        if target != old_tail:
            _put_in_slot(vacancies, vacancies[SLOT_OF_CELL, target], old_tail)
        game.idle_steps += 1
        reward = rules.step_reward
        if game.idle_steps >= rules.max_idle_steps:
            game.outcome = STARVED

    if game.steps >= rules.max_episode_steps and game.outcome == PLAYING:
        game.outcome = OUT_OF_TIME
    return reward, game.fruits, game.outcome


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
            restart(state, index)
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

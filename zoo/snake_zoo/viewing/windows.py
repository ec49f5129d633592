"""The two interactive windows: watching an agent, and playing by hand."""

import itertools
import time
from collections import deque
from typing import Any

import numpy as np

from snake_env import codes, drawing
from snake_env.drawing import pygame  # type: ignore[attr-defined]  # imported without its banner
from snake_env.errors import InputError
from snake_env.window import NO_DISPLAY, Window, has_display
from snake_zoo.runs.loading import ZooAgent
from snake_zoo.tasks import Task
from snake_zoo.viewing.replays import Moment, episode

REFRESH_RATE = 60
SPEED_RANGE = (0.5, 1000.0)  # steps per second
END_PAUSE_SECONDS = 1.5
LINE_HEIGHT, MIN_WIDTH = 24, 400
QUIT_KEYS, PAUSE_KEYS = (pygame.K_ESCAPE, pygame.K_q), (pygame.K_SPACE, pygame.K_p)
STEERING = {
    **dict.fromkeys((pygame.K_UP, pygame.K_w), codes.UP),
    **dict.fromkeys((pygame.K_RIGHT, pygame.K_d), codes.RIGHT),
    **dict.fromkeys((pygame.K_DOWN, pygame.K_s), codes.DOWN),
    **dict.fromkeys((pygame.K_LEFT, pygame.K_a), codes.LEFT),
}
SPEED_FACTORS = {
    **dict.fromkeys((pygame.K_UP, pygame.K_PLUS, pygame.K_EQUALS, pygame.K_KP_PLUS), 2.0),
    **dict.fromkeys((pygame.K_DOWN, pygame.K_MINUS, pygame.K_KP_MINUS), 0.5),
}


class Turns:
    """Key presses wait their turn, so that two within one step both count."""

    MAX_WAITING = 3

    def __init__(self, heading: int) -> None:
        self._heading = heading
        self._waiting: deque[int] = deque()

    def press(self, direction: int) -> None:
        last = self._waiting[-1] if self._waiting else self._heading
        if direction not in (last, last ^ 2) and len(self._waiting) < self.MAX_WAITING:
            self._waiting.append(direction)

    def next_direction(self) -> int:
        if self._waiting:
            self._heading = self._waiting.popleft()
        return self._heading


class HandGame:
    """A game steered by keys. Each key acts at once, so none is lost to a restart before it."""

    def __init__(self, spec: Task, seed: int | None) -> None:
        self.env: Any = spec.make(render_mode="rgb_array", actions="absolute", max_idle_steps=10**9)
        self.best = 0
        self.restart(seed)

    def restart(self, seed: int | None = None) -> None:
        self.env.reset(seed=seed)
        self.turns = Turns(int(self.env.unwrapped.games.state.games["heading"][0]))
        self.running = self.ended = False

    def press(self, key: int) -> None:
        if key == pygame.K_r or (self.ended and key in PAUSE_KEYS):
            self.restart()
        elif key in PAUSE_KEYS:
            self.running = not self.running
        elif key in STEERING and not self.ended:
            self.turns.press(STEERING[key])
            self.running = True

    def step(self) -> None:
        _, _, self.ended, _, info = self.env.step(self.turns.next_direction())
        self.running = not self.ended
        self.best = max(self.best, info["fruits"])

    def status(self) -> str:
        if self.ended:
            return "R to play again"
        return f"Best {self.best}" if self.running else "Paused: steer to go"


def play_by_hand(spec: Task, speed: float, seed: int | None) -> None:
    game, window, due = HandGame(spec, seed), _open("Snake", ""), 0.0
    while not window.dismissed:
        for key in window.keys_pressed():
            window.dismissed |= key in QUIT_KEYS
            game.press(key)
        if game.running and time.monotonic() >= due:
            due = time.monotonic() + 1 / speed
            game.step()
        keys = "Arrows or WASD   Space pause   R restart   Q quit"
        window.show(_with_panel(game.env.render(), [game.status(), keys]))
        window.tick(REFRESH_RATE)
    window.close()


def watch(agent: ZooAgent, speed: float, seed: int, episodes: int | None) -> None:
    env = agent.make_env("rgb_array")
    window = _open(f"snake-zoo: {agent.name}", " Use --record FILE.gif.")
    seeds = itertools.islice(itertools.count(seed), episodes)
    moments = itertools.chain.from_iterable(episode(agent, env, each) for each in seeds)
    moment: Moment | None = next(moments)
    paused, shown_at, picture = False, time.monotonic(), None
    while moment is not None and not window.dismissed:
        if picture is None:
            status = "Paused" if paused else f"{speed:g} steps a second"
            picture = _with_panel(
                env.render(),
                [status, "Space pause   Right step   Up/Down speed   Q quit"],
                _values(agent, moment),
                moment.action,
            )
        window.show(picture)
        window.tick(REFRESH_RATE)
        wait = END_PAUSE_SECONDS if moment.action is None else 1 / speed
        due = 0 if paused else int(min(time.monotonic() - shown_at, wait + 0.1) / wait)
        for key in window.keys_pressed():
            picture = None
            if key in QUIT_KEYS:
                window.dismissed = True
            elif key in PAUSE_KEYS:
                paused = not paused
            elif key in (pygame.K_RIGHT, pygame.K_n):
                paused, due = True, due + 1
            speed = float(np.clip(speed * SPEED_FACTORS.get(key, 1.0), *SPEED_RANGE))
        for _ in range(due):
            moment, picture = next(moments, None), None
            shown_at = max(shown_at + wait, time.monotonic() - wait / 2)
            if moment is None or moment.action is None:
                shown_at = time.monotonic()
                break
    window.close()
    env.close()


def _open(title: str, advice: str) -> Window:
    if not has_display():
        raise InputError(NO_DISPLAY + advice)
    return Window(title)


def _values(agent: ZooAgent, moment: Moment) -> dict[str, float]:
    values = agent.action_values(moment.observation)
    if values is None:
        return {}
    return dict(zip(agent.env.action_names(len(values)), values.tolist(), strict=True))


def _with_panel(
    frame: Any, lines: list[str], values: dict[str, float] | None = None, action: int | None = None
) -> pygame.Surface:
    """The frame, then a bar for each action's value, then the lines of text."""
    values = values or {}
    board = pygame.surfarray.make_surface(np.asarray(frame).swapaxes(0, 1))
    width = max(board.width, MIN_WIDTH)
    picture = pygame.Surface((width, board.height + LINE_HEIGHT * (len(values) + len(lines)) + 12))
    picture.fill(drawing.BACKGROUND)
    picture.blit(board, ((width - board.width) // 2, 0))
    rows = itertools.count(board.height + 6 + LINE_HEIGHT // 2, LINE_HEIGHT)
    low, high = min([0.0, *values.values()]), max([1e-9, *values.values()])
    for index, (name, value) in enumerate(values.items()):
        y, colour = next(rows), drawing.HEAD_COLOUR if index == action else drawing.FAINT_TEXT
        drawing.write(picture, name, colour, 22, midleft=(10, y))
        drawing.write(picture, f"{value:.3f}", colour, 22, midright=(width - 10, y))
        start, end = sorted(90 + (width - 170) * (x - low) / (high - low) for x in (0.0, value))
        pygame.draw.rect(picture, colour, (start, y - 6, max(end - start, 1), 11), border_radius=3)
    for line, colour in zip(lines, (drawing.TEXT, drawing.FAINT_TEXT), strict=True):
        drawing.write(picture, line, colour, 20, center=(width // 2, next(rows)))
    return picture

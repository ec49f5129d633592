"""The two interactive windows: watching an agent, and playing by hand."""

import contextlib
import itertools
import time
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from snake_env import codes
from snake_env.checks import whole_number
from snake_env.drawing import pygame  # type: ignore[attr-defined]  # imported without its banner
from snake_env.errors import InputError
from snake_env.window import NO_DISPLAY, Window, has_display
from snake_zoo.runs.loading import ZooAgent, as_agent
from snake_zoo.tasks import Task, task_for
from snake_zoo.tasks.task import Env
from snake_zoo.viewing.panel import values_of, with_panel
from snake_zoo.viewing.replays import Moment, episode, require_pictures

REFRESH_RATE = 60
SPEED_RANGE = (0.5, 1000.0)  # steps per second
END_PAUSE_SECONDS = 1.5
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

    def __init__(self, task: Task, seed: int | None) -> None:
        self.env: Any = task.make(render_mode="rgb_array", actions="absolute", max_idle_steps=10**9)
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


def play(*, size: Any = None, level: Any = None, speed: float = 6, seed: int | None = None) -> None:
    """Play Snake yourself in a window, with the arrow keys or WASD."""
    given = {"size": size, "level": level}
    task = task_for({key: value for key, value in given.items() if value is not None})
    game, window, due = HandGame(task.resolved(Path()), seed), _open("Snake", speed, ""), 0.0
    while not window.dismissed:
        for key in window.keys_pressed():
            window.dismissed |= key in QUIT_KEYS
            game.press(key)
        if game.running and time.monotonic() >= due:
            due = time.monotonic() + 1 / speed
            game.step()
        keys = "Arrows or WASD   Space pause   R restart   Q quit"
        window.show(with_panel(game.env.render(), [game.status(), keys]))
        window.tick(REFRESH_RATE)
    window.close()


def watch(
    agent: Any,
    *,
    seed: int = 0,
    speed: float = 16,
    episodes: int | None = None,
    env: Mapping[str, Any] | None = None,
    trust: bool = False,
) -> None:
    """Show an agent's games and action values in a window, at `speed` steps a second."""
    player = as_agent(agent, env, trust)
    require_pictures(player.env)
    first = whole_number("seed", seed, 0, 2**63)
    count = whole_number("episodes", 2**62 if episodes is None else episodes, 1, 2**62)
    window = _open(f"snake-zoo: {player.name}", speed, " Make a GIF with replay or watch --record.")
    with contextlib.closing(window), player.make_env("rgb_array") as board:
        games = (episode(player, board, each) for each in range(first, first + count))
        _show(window, player, board, itertools.chain.from_iterable(games), speed)


def _show(
    window: Window, agent: ZooAgent, env: Env, moments: Iterator[Moment], speed: float
) -> None:
    moment: Moment | None = next(moments)
    paused, shown_at, picture = False, time.monotonic(), None
    while moment is not None and not window.dismissed:
        if picture is None:
            status = "Paused" if paused else f"{speed:g} steps a second"
            picture = with_panel(
                env.render(),
                [status, "Space pause   Right step   Up/Down speed   Q quit"],
                values_of(agent, moment.observation),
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


def _open(title: str, speed: float, advice: str) -> Window:
    if not SPEED_RANGE[0] <= speed <= SPEED_RANGE[1]:
        raise InputError("`speed` must be from {:g} to {:g} steps a second".format(*SPEED_RANGE))
    if not has_display():
        raise InputError(NO_DISPLAY + advice)
    return Window(title)

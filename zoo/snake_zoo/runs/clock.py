"""A run's time, and its budget as a learner sees it."""

import contextlib
import math
import time
from collections.abc import Iterator
from typing import Any

from snake_agents.learning import Budget
from snake_zoo.runs.recipe import Recipe

CLOSING_SECONDS = 1.0  # of a wall-clock budget, kept for the last evaluation and the final files


class Clock:
    """Start-up is paid once, by the first sitting of a run, and only on the wall clock."""

    def __init__(self, recipe: Recipe, started: float) -> None:
        self._limits, self.is_wall = recipe.budget, recipe.clock == "wall"
        self._started = started
        self.start_up = self._paused = 0.0
        self._paused_at: float | None = None
        self._origin = started  # when learning would have begun, had the run never stopped

    def start(self, saved: dict[str, Any] | None = None) -> None:
        """Begin to count learning, from nothing or from a checkpoint's `values`."""
        now = time.monotonic()
        self.start_up, self._paused, self._origin = now - self._started, 0.0, now
        if saved is not None:
            self.start_up, self._paused = saved["start_up"], saved.get("paused", 0.0)
            self._origin -= saved["seconds"] - (self.start_up if self.is_wall else -self._paused)

    def values(self) -> dict[str, float]:
        return {"start_up": self.start_up, "paused": self._away, "seconds": self.seconds}

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Around whatever is not learning."""
        self._paused_at = time.monotonic()
        try:
            yield
        finally:
            self._paused, self._paused_at = self._away, None

    @property
    def learning(self) -> float:
        now = time.monotonic() if self._paused_at is None else self._paused_at
        return now - self._origin - self._paused

    @property
    def seconds(self) -> float:
        return self.learning + (self.start_up + self._away if self.is_wall else 0.0)

    @property
    def _away(self) -> float:
        return self._paused + (0 if self._paused_at is None else time.monotonic() - self._paused_at)

    @property
    def budget(self) -> Budget:
        """Good until the next pause."""
        limits, seconds = self._limits, 60 * (self._limits.minutes or math.inf)
        if self.is_wall:
            # Schedules run over the time that start-up leaves, and at least a moment.
            left = max(seconds - self.start_up, 0.1)
            seconds = left - min(CLOSING_SECONDS, left / 10)
        started = self._origin + (0.0 if self.is_wall else self._paused)
        return Budget(limits.steps or math.inf, limits.episodes or math.inf, seconds, started)

"""A user's learner inside a worker: warmed up, and ended if it hangs."""

import contextlib
import functools
import math
import sys
import threading
from collections.abc import Generator
from typing import Any

from snake_zoo.comparing.worker import end_after
from snake_zoo.runs.own_learner import LearnerFunction, OwnLearner, policies_of
from snake_zoo.runs.recipe import Recipe

# How long a learner may take no step: before its first, later on, and once its budget is spent.
FIRST_STEP_SECONDS, NEXT_STEP_SECONDS, LAST_UPDATE_SECONDS = 30, 300, 60
OVERTIME_SECONDS = 10  # and never more than this beyond the whole of a time budget
LOOK_SECONDS = 0.5


def supervised(function: LearnerFunction, recipe: Recipe) -> LearnerFunction:
    """A run stops its learner from within Python. That cannot reach one that sleeps, spins in
    compiled code or catches everything, so such a one loses its process."""

    @functools.wraps(function)
    def learner(make_env: Any, seed: int) -> Generator[Any, None, None]:
        _warm_up()
        with (
            contextlib.closing(_Watchdog(make_env.__self__, recipe)) as watchdog,
            contextlib.closing(policies_of(function, make_env, seed)) as policies,
        ):
            for policy in policies:
                watchdog.learning = False  # an evaluation may take as long as it likes
                yield policy
                watchdog.resume()

    return learner


class _Watchdog:
    def __init__(self, counter: OwnLearner, recipe: Recipe) -> None:
        self._counter, self._recipe = counter, recipe
        self._armed_at: int | None = None  # the step count
        self._lock, self._closed = threading.Lock(), threading.Event()
        self.resume()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def resume(self) -> None:
        self.learning = True
        if self._armed_at is None:  # the thread may get no turn before a hang in compiled code
            self._look()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        end_after(None)

    def _watch(self) -> None:
        while not self._closed.wait(LOOK_SECONDS):
            self._look()

    def _look(self) -> None:
        with self._lock:
            steps = self._counter.steps if self.learning else None
            if steps != self._armed_at:
                self._armed_at = steps
                end_after(None if steps is None else _patience(self._recipe, steps))


def _patience(recipe: Recipe, steps: int) -> float:
    if steps >= (recipe.budget.steps or math.inf):
        return LAST_UPDATE_SECONDS
    whole_budget = 60 * (recipe.budget.minutes or math.inf) + OVERTIME_SECONDS
    return min(NEXT_STEP_SECONDS if steps else FIRST_STEP_SECONDS, whole_budget)


def _warm_up() -> None:
    """So that a worker's first run does not pay for what its later ones get free."""
    if torch := sys.modules.get("torch"):
        torch.optim.SGD([torch.zeros(1)]).step()  # the first optimiser imports for a second or two

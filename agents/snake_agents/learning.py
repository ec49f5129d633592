"""What a training loop needs from a learner, and what it tells it."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Protocol

from snake_agents.agent import Agent
from snake_env.codes import Array

Arrays = dict[str, Array]
# Training episodes are seeded from this range, clear of the seeds that evaluations use.
EPISODE_SEEDS = (2**32, 2**63)


class Diverged(ArithmeticError):
    pass


@dataclass(frozen=True)
class Budget:
    """Training ends at the first limit that it reaches."""

    steps: float = math.inf
    episodes: float = math.inf
    seconds: float = math.inf
    started: float = field(default_factory=time.monotonic)

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def progress(self, steps: int, episodes: int) -> float:
        """The share that is spent, which is what schedules follow."""
        spent = max(steps / self.steps, episodes / self.episodes, self.elapsed() / self.seconds)
        return min(spent, 1.0)


class Tally:
    """Running means of whatever a learner reports. Each name becomes a column of metrics."""

    def __init__(self) -> None:
        self.totals: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])

    def add(self, name: str, total: float, count: float = 1) -> None:
        self.totals[name][0] += float(total)
        self.totals[name][1] += float(count)

    def take_means(self) -> dict[str, float]:
        means = {name: total / count for name, (total, count) in self.totals.items() if count}
        self.totals.clear()
        return means


class Learner(Protocol):
    round_steps: int  # about a tenth of a second's worth
    tally: Tally
    device: str
    precision: str

    @property
    def steps(self) -> int: ...

    @property
    def episodes(self) -> int: ...

    def learn(self, budget: Budget, steps: int) -> None:
        """Go on for about this many env steps, or until the budget is spent."""

    def agent(self) -> Agent:
        """The greedy player of what has been learned so far."""

    def weights(self) -> Arrays:
        """A copy of what that player needs."""

    def start_from(self, weights: Arrays) -> None:
        """Before any learning, take these weights, which have the shapes of its own."""

    def snapshot(self) -> tuple[Arrays, dict[str, Any]]:
        """All that is needed to go on later, as arrays and JSON values."""

    def restore(self, arrays: Arrays, values: dict[str, Any]) -> None: ...


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `prefixed`."""
    start = f"{prefix}/"
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}

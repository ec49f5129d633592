"""Training progress on standard error: a bar on a terminal, and plain lines elsewhere."""

import contextlib
import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from snake_zoo.runs.run_folder import Row
from snake_zoo.runs.session import Listener
from snake_zoo.viewing.formats import printable

LINE_SECONDS = 10.0


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


class _Status:
    """Rates count from the first report, so that start-up and a resumed past do not bend them."""

    def __init__(self) -> None:
        self._first: tuple[float, float, Row] | None = None
        self._score = "no score yet"
        self._evaluated = False

    def describe(self, progress: float, row: Row) -> str:
        self._first = self._first or (time.monotonic(), progress, row)
        first_time, first_progress, first = self._first
        # The episodes that a learner explores in can flatter it, or belie it.
        if "eval_score" in row:
            self._score, self._evaluated = f"score {row['eval_score']:.3g}", True
        elif "score" in row and not self._evaluated:
            self._score = f"{row['score']:.3g} while learning"
        text = f"{row['steps']:,.0f} steps, {self._score}"
        seconds = row["seconds"] - first["seconds"]
        if progress <= first_progress or seconds <= 0:
            return text
        waited = time.monotonic() - first_time  # evaluations too, which `seconds` may leave out
        left = timedelta(seconds=round(waited * (1 - progress) / (progress - first_progress)))
        return f"{text}, {(row['steps'] - first['steps']) / seconds:,.0f} steps/s, {left} left"


@contextlib.contextmanager
def showing_progress(label: str, among_others: bool = False) -> Iterator[Listener]:
    """A run that shares the terminal gets no bar, and speaks only if it takes long."""
    status, console, label = _Status(), Console(stderr=True), printable(label)
    if console.is_terminal and not among_others:
        name, details = (
            TextColumn(text, markup=False)
            for text in ("{task.description}", "{task.fields[status]}")
        )
        columns = name, BarColumn(None), TaskProgressColumn(), details
        with Progress(*columns, console=console, refresh_per_second=4) as display:
            task = display.add_task(label, total=1.0, status="starting")
            yield lambda done, row: display.update(
                task, completed=done, status=status.describe(done, row)
            )
        return
    due = time.monotonic() + (3 * LINE_SECONDS if among_others else 1)

    def print_line(done: float, row: Row) -> None:
        nonlocal due
        text = status.describe(done, row)
        if (done >= 1 and not among_others) or time.monotonic() >= due:
            due = time.monotonic() + LINE_SECONDS
            say(f"{label}: {done:.0%}, {text}")

    yield print_line


@contextlib.contextmanager
def also_to_tensorboard(folder: Path | None, listener: Listener) -> Iterator[Listener]:
    if folder is None:
        yield listener
        return
    from torch.utils.tensorboard import SummaryWriter

    logged: Row = {}

    def log(done: float, row: Row) -> None:
        nonlocal logged
        listener(done, row)
        figures = {k: v for k, v in row.items() if k not in ("steps", "seconds", "episodes")}
        if figures != logged:
            logged = figures
            for name, value in figures.items():
                writer.add_scalar(name, value, int(row["steps"]))

    with SummaryWriter(str(folder)) as writer:
        yield log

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
from snake_zoo.runs.training import Listener
from snake_zoo.viewing.formats import printable

LINE_SECONDS = 10.0


class _Status:
    """Rates count from the first report, so that start-up and a resumed past do not bend them."""

    def __init__(self) -> None:
        self._first: tuple[float, Row] | None = None
        self._score = "-"

    def describe(self, progress: float, row: Row) -> str:
        self._first = first_progress, first = self._first or (progress, row)
        self._score = f"{row['score']:.3g}" if "score" in row else self._score
        text = f"{row['steps']:,.0f} steps, score {self._score}"
        if progress <= first_progress:
            return text
        seconds = row["seconds"] - first["seconds"]
        left = timedelta(seconds=round(seconds * (1 - progress) / (progress - first_progress)))
        return f"{text}, {(row['steps'] - first['steps']) / seconds:,.0f} steps/s, {left} left"


@contextlib.contextmanager
def showing_progress(label: str, bar: bool = True) -> Iterator[Listener]:
    """`bar=False` is for runs that share a terminal."""
    status, console, label = _Status(), Console(stderr=True), printable(label)
    if bar and console.is_terminal:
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
    due = time.monotonic() + 1

    def print_line(done: float, row: Row) -> None:
        nonlocal due
        text = status.describe(done, row)
        if done >= 1 or time.monotonic() >= due:
            due = time.monotonic() + LINE_SECONDS
            print(f"{label}: {done:.0%}, {text}", file=sys.stderr, flush=True)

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

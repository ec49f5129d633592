"""The run folder: its files, its lock, and writes that never leave half a file."""

import contextlib
import csv
import io
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import filelock
import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open

from snake_agents.learning import Arrays
from snake_env.errors import InputError
from snake_env.textfiles import read_text
from snake_zoo.runs.recipe import Recipe, build_recipe, read_toml

FORMAT_VERSION = 1
RECIPE, METADATA, METRICS = "recipe.toml", "run.json", "metrics.csv"
WEIGHTS, CHECKPOINT = "weights.safetensors", "checkpoint.safetensors"
MODEL = "model.zip"  # the Stable-Baselines3 model that a user's learner ended with
LOCK, PARTIAL = ".lock", ".partial"
SPARE_METRICS = "metrics-newer.csv"  # while another program holds metrics.csv open
FIRST_COLUMNS = ("steps", "seconds", "episodes")

Row = dict[str, float]


class Metadata(BaseModel):
    format_version: int = FORMAT_VERSION
    status: Literal["running", "interrupted", "failed", "finished"] = "running"
    seed: int
    overrides: dict[str, Any]
    """What was changed from the named recipe."""
    device: str
    precision: str
    hardware: str
    versions: dict[str, str]
    steps: int = 0
    episodes: int = 0
    seconds: float = 0.0
    """On the recipe's clock."""
    start_up_seconds: float | None = None
    learning_seconds: float | None = None
    weights_step: int = 0
    """The env step at which the kept weights were taken."""


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()

    def holds_run(self) -> bool:
        return (self.path / RECIPE).exists() and (self.path / METADATA).exists()

    def is_finished(self) -> bool:
        return self.holds_run() and self.read_metadata().status == "finished"

    def is_blank(self) -> bool:
        """True also for what a run leaves when it is killed while it sets the folder up."""
        names = {path.name for path in self.path.glob("*")}
        return names <= ({LOCK, PARTIAL, METADATA} if LOCK in names else set())

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The operating system holds the lock, so it ends with the process however that ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / LOCK, blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"{self.path} is in use by another running process") from None
        try:
            yield
        finally:
            lock.release()

    def tidy(self) -> None:
        """Remove what only an unfinished run needs."""
        for name in (CHECKPOINT, PARTIAL, LOCK):
            (self.path / name).unlink(missing_ok=True)

    def read_metadata(self) -> Metadata:
        if not self.path.is_dir():
            raise InputError(f"there is no run folder at {self.path}")
        path = self._existing(METADATA)
        try:
            table = json.loads(read_text(path, "run folder"))
            if table["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {table['format_version']}, and this release reads "
                    f"up to {FORMAT_VERSION}; upgrade snake-zoo"
                )
            return Metadata.model_validate(table)
        except (json.JSONDecodeError, ValidationError, KeyError, TypeError):
            raise _damaged(path) from None

    def read_recipe(self) -> Recipe:
        self.read_metadata()
        path = self._existing(RECIPE)
        return build_recipe(read_toml(path), {}, None, str(path))

    def read_metrics(self) -> list[Row]:
        path = self._existing(SPARE_METRICS if self.has_spare_metrics() else METRICS)
        try:
            rows = csv.DictReader(io.StringIO(read_text(path, "run folder")))
            metrics = [
                {key: float(text) for key, text in row.items() if text != ""} for row in rows
            ]
        except (TypeError, ValueError):
            raise _damaged(path) from None
        if not metrics or not all({"steps", "seconds"} <= row.keys() for row in metrics):
            raise _damaged(path)
        return metrics

    def has_spare_metrics(self) -> bool:
        return (self.path / SPARE_METRICS).exists()

    def read_weights(self) -> Arrays:
        weights = self._read_tensors(WEIGHTS)[0]
        for name, array in weights.items():
            if not np.isfinite(array).all():
                raise InputError(f"{self.path / WEIGHTS}: {name} holds numbers that are not finite")
        return weights

    def has_checkpoint(self) -> bool:
        return (self.path / CHECKPOINT).exists()

    def read_checkpoint(self) -> tuple[Arrays, dict[str, Any]] | None:
        if not self.has_checkpoint():
            return None
        arrays, texts = self._read_tensors(CHECKPOINT)
        return arrays, json.loads(texts["values"])

    def write_metadata(self, metadata: Metadata) -> None:
        self.write(METADATA, (metadata.model_dump_json(indent=2) + "\n").encode())

    def write_recipe(self, recipe: Recipe) -> None:
        self.write(RECIPE, recipe.to_toml().encode())

    def write_metrics(self, rows: list[Row]) -> None:
        text = io.StringIO()
        reported = {name for row in rows for name in row} - set(FIRST_COLUMNS)
        writer = csv.DictWriter(text, [*FIRST_COLUMNS, *sorted(reported)], lineterminator="\n")
        writer.writeheader()
        for row in rows:
            writer.writerow({k: v if isinstance(v, int) else f"{v:.6g}" for k, v in row.items()})
        try:
            self.write(METRICS, text.getvalue().encode())
        except PermissionError:  # Windows will not replace a file that a spreadsheet has open
            self.write(SPARE_METRICS, text.getvalue().encode())
        else:
            (self.path / SPARE_METRICS).unlink(missing_ok=True)

    def write_weights(self, weights: Arrays) -> None:
        self.write(WEIGHTS, safetensors.numpy.save(weights))

    def write_checkpoint(self, arrays: Arrays, values: dict[str, Any]) -> None:
        self.write(CHECKPOINT, safetensors.numpy.save(arrays, {"values": json.dumps(values)}))

    def write(self, name: str, data: bytes) -> None:
        partial = self.path / PARTIAL
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.path / name)
        except OSError as error:
            partial.unlink(missing_ok=True)
            mend = "close it elsewhere" if isinstance(error, PermissionError) else "make room"
            raise type(error)(
                f"cannot write {self.path / name}: {error.strerror}. The last good checkpoint is "
                f"kept: {mend}, then go on with `resume=True`"
            ) from None

    def _existing(self, name: str) -> Path:
        if not (self.path / name).is_file():
            raise InputError(f"{self.path} is not a whole run folder: {name} is missing")
        return self.path / name

    def _read_tensors(self, name: str) -> tuple[Arrays, dict[str, str]]:
        path = self._existing(name)
        try:
            with safe_open(path, "numpy") as file:
                return {key: file.get_tensor(key) for key in file.keys()}, file.metadata()  # noqa: SIM118
        except (SafetensorError, TypeError):
            raise _damaged(path) from None


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is truncated or damaged; copy it again from its source")

"""What `compare` returns: its numbers, its page, and its files."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from snake_zoo.comparing import tables
from snake_zoo.comparing.entries import Entry
from snake_zoo.comparing.summary import Record, Section, scores_of, sections_of
from snake_zoo.runs.training import file_name
from snake_zoo.viewing import plots, replays
from snake_zoo.viewing.documents import (
    Block,
    Destination,
    Document,
    Failure,
    Heading,
    Note,
    Pictures,
    Table,
)
from snake_zoo.viewing.formats import csv_text


class Comparison(Document):
    title = "snake-zoo comparison"

    def __init__(
        self, entries: list[Entry], target: float | None, target_wins: float | None
    ) -> None:
        self._entries = entries
        self._sections = sections_of(entries, target, target_wins)
        self.scores = {entry.label: scores_of(entry) for entry in entries if entry.trials}
        """Each agent's score for each seed."""
        self.agents = [record for section in self._sections for record in section.records]
        self.runs = [run for section in self._sections for run in section.runs]
        self.duels = [duel for section in self._sections for duel in section.duels]
        self.failures = [failure for entry in entries for failure in entry.failures]
        self.files: list[Path] = []

    @functools.cached_property
    def figures(self) -> dict[str, Figure]:
        """Matplotlib's learning curves for each task."""
        return {each.task.title: _curves(each) for each in self._sections if each.trained}

    def blocks(self, page: bool) -> Iterator[Block]:
        if page:  # a page is read from the top, and a terminal from the bottom
            yield from self._failures()
        for section in self._sections:
            title = section.task.title
            yield Heading(title)
            scores, *others = tables.tables(section)
            yield scores
            if page and section.trained:
                yield Pictures("Learning curves", {"": self._curve_files[title]})
            yield from others
            yield from tables.notes(section)
            if page:
                yield from self._extras(section)
        if not page:
            yield from self._failures()
        if self.files and not page:
            yield Note(f"Open {self.files[0]}. Beside it are the tables, curves and replays.")

    def to_json(self) -> dict[str, Any]:
        numbers = {"agents": self.agents, "runs": self.runs, "duels": self.duels}
        return numbers | {"failures": self.failures, "files": list(map(str, self.files))}

    def save(self, path: Destination) -> Path:
        """Every file into a folder; or the page, the summary or the last task's curves into one."""
        if Path(path).suffix.lower() in self._formats():
            return super().save(path)
        self.write_files(folder := Path(path).expanduser())
        return folder

    def write_files(self, folder: Path) -> None:
        """The numbers go first, so that nothing that goes wrong with a picture can lose them."""
        summary = super().save(folder / "summary.csv")
        (runs := folder / "runs.csv").write_bytes(csv_text(self.runs).encode())
        self.files = [super().save(folder / "report.html"), summary, runs]
        pictures = [(f"curves-{title}", "png", png) for title, png in self._curve_files.items()]
        pictures += [(label, "gif", gif) for label, gif in self._replays.items()]
        for name, suffix, content in pictures:
            path = folder / f"{file_name(name)}.{suffix}"
            if path in self.files:
                path = path.with_stem(f"{path.stem}-{len(self.files)}")
            path.write_bytes(content)
            self.files.append(path)

    def _formats(self) -> dict[str, Callable[[], str | bytes]]:
        def curves(suffix: str) -> bytes:
            return plots.as_file([*self.figures.values()][-1], suffix)

        has_curves = any(section.trained for section in self._sections)
        pictures = {s: functools.partial(curves, s) for s in plots.SUFFIXES if has_curves}
        return super()._formats() | {".csv": self._summary_csv} | pictures

    def _failures(self) -> Iterator[Block]:
        for entry in self._entries:
            yield from map(Failure, entry.failures[:1])
            if len(entry.failures) > 1:
                yield Note(f"{len(entry.failures)} runs of {entry.label} failed.")

    def _summary_csv(self) -> str:
        """With a row for an agent whose every run failed, too."""
        lost = [
            {"task": entry.env.title, "agent": entry.label, "failed": len(entry.failures)}
            for entry in self._entries
            if not entry.trials
        ]
        return csv_text([*map(_flat, self.agents), *lost])

    def _extras(self, section: Section) -> Iterator[Block]:
        labels = [entry.label for entry in section.entries if entry.label in self._replays]
        if labels:
            title = "The first evaluation game, by each agent's best seed"
            yield Pictures(title, {label: self._replays[label] for label in labels})
        if settings := tables.differing_settings(section):
            yield Table("Settings that differ", settings, folded=True)

    @functools.cached_property
    def _curve_files(self) -> dict[str, bytes]:
        return {title: plots.as_file(figure) for title, figure in self.figures.items()}

    @functools.cached_property
    def _replays(self) -> dict[str, bytes]:
        gifs = {}
        for entry in self._entries:
            if entry.trials and replays.has_pictures(entry.env):
                best = max((trial.outcome for trial in entry.trials), key=lambda each: each.score)
                gifs[entry.label] = replays.record_gif(entry.env, 0, best.first_game)
        return gifs


def _curves(section: Section) -> Figure:
    runs = {entry.label: [trial.metrics for trial in entry.trials] for entry in section.trained}
    players = {r["agent"]: r for r in section.records if not r["seeds"]}
    levels = {label: record["score"] for label, record in players.items()}
    if section.optimum is not None:
        levels["optimum"] = section.optimum
    boards = [plots.Boards(section.task, "eval_score", levels)]
    test_envs = {e.test_env.title: e.test_env for e in section.trained if e.test_env}
    for title, task in test_envs.items():
        levels = {k: r["test_score"] for k, r in players.items() if r.get("test_task") == title}
        labels = {e.label for e in section.trained if e.test_env and e.test_env.title == title}
        boards.append(plots.Boards(task, "test_score", levels, labels))
    return plots.learning_curves(runs, boards)


def _flat(record: Record) -> Record:
    flat: Record = {}
    for key, value in record.items():
        prefix = "test_" if key.startswith("test_") else ""
        if key.endswith("interval"):
            name = key.removesuffix("_interval") if key != f"{prefix}interval" else f"{prefix}score"
            flat[f"{name}_low"], flat[f"{name}_high"] = value or (None, None)
        elif key.endswith("outcomes"):
            flat |= {prefix + name: count for name, count in value.items()}
        else:
            flat[key] = value
    return flat

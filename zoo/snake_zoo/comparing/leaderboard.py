"""`leaderboard`: agents as they are, on the same games."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from snake_env.checks import whole_number
from snake_env.errors import InputError
from snake_zoo.catalog import PRETRAINED, SCRIPTED
from snake_zoo.comparing.contest import Contest
from snake_zoo.comparing.entries import (
    Agents,
    Entry,
    give_labels,
    joining_if_able,
    listed,
    twin_of,
    users_runs,
)
from snake_zoo.comparing.statistics import summarise, summary_row
from snake_zoo.evaluation import MAX_EPISODES
from snake_zoo.runs.loading import as_agent
from snake_zoo.runs.recipe import env_table
from snake_zoo.viewing.documents import Block, Document, Failure, Heading, Note, Table
from snake_zoo.viewing.formats import Rows, csv_text, filled, markdown_table, printable

WIN_COLUMNS = ("wins", "steps per win")


@dataclass(repr=False)
class Leaderboard(Document):
    title = "snake-zoo leaderboard"
    tasks: dict[str, list[dict[str, Any]]]
    """Each task's agents, best first."""
    left_out: dict[str, str]
    """The built-in agents that cannot play this env, and why."""
    failures: list[str]

    def blocks(self, page: bool) -> Iterator[Block]:
        for task, summaries in self.tasks.items():
            yield Heading(task)
            rows = filled([summary_row(summary) for summary in summaries])
            yield from (Table("", part) for part in ([rows] if page else _in_two(rows, summaries)))
        if self.left_out:
            yield Note(f"Left out, since they cannot play this env: {', '.join(self.left_out)}.")
        yield from map(Failure, self.failures)

    def to_json(self) -> dict[str, list[dict[str, Any]]]:
        return self.tasks

    def __repr__(self) -> str:
        """Markdown."""
        return printable("\n\n".join(map(_as_markdown, self.blocks(page=False))))

    def _formats(self) -> dict[str, Callable[[], str | bytes]]:
        rows = [{"task": task} | each for task, agents in self.tasks.items() for each in agents]
        return super()._formats() | {".md": lambda: f"{self}\n", ".csv": lambda: csv_text(rows)}


def leaderboard(
    agents: Agents | None = None,
    *,
    episodes: int = 1000,
    env: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    trust: bool = False,
) -> Leaderboard:
    """Score agents on the same games, each on its own env with the keywords of `env` changed.

    `agents` is a list, or a dict by label, of anything that `evaluate` takes. Without it, every
    built-in agent that can play that env.
    """
    episodes = whole_number("`episodes`", episodes, 1, MAX_EPISODES)
    labels, givens = listed([*PRETRAINED, *SCRIPTED] if agents is None else agents)
    entries, left_out, runs = [], {}, users_runs(givens)
    for given in givens:
        try:
            if isinstance(given, str) and given in SCRIPTED and runs:
                agent = as_agent(given)
                agent = joining_if_able(agent, twin_of(agent, runs), env_table(env))
            else:
                agent = as_agent(given, env, trust)
            entries.append(Entry(given if isinstance(given, str) else agent.name, agent, given))
        except InputError as error:
            if agents is not None:
                raise InputError(f"{given}: {error}" if isinstance(given, str) else error) from None
            left_out[given] = str(error)
    if not entries:
        raise InputError(left_out["random"])  # it plays any board, so the fault is in `env`
    _start_alike(entries)
    give_labels(entries, labels)
    Contest(entries, episodes, jobs, trust).hold()

    tasks: dict[str, list[dict[str, Any]]] = {}
    for entry in entries:
        for outcome in (trial.outcome for trial in entry.trials):
            about = {"agent": entry.label, "method": entry.source.method}
            summary = about | summarise(outcome.games, entry.env) | outcome.exact
            tasks.setdefault(entry.env.title, []).append(summary)
    ranked = {task: sorted(summaries, key=_rank) for task, summaries in tasks.items()}
    return Leaderboard(ranked, left_out, [text for entry in entries for text in entry.failures])


def _start_alike(entries: list[Entry]) -> None:
    """An agent that was trained from random starts takes the usual one, to meet rivals that do."""
    titles = {entry.env.title for entry in entries}
    for entry in entries:
        if "start" in entry.env.board and entry.env.updated(start=None).title in titles:
            entry.source = as_agent(entry.source, {"start": None})


def _rank(summary: dict[str, Any]) -> tuple[float, float, str]:
    score = round(summary.get("exact", summary["mean_score"]), 4)
    return -score, summary.get("steps_per_win") or 0, summary["agent"]


def _in_two(rows: Rows, summaries: list[dict[str, Any]]) -> Iterator[Rows]:
    """Scores, then the wins of those that have any: together they would not fit 80 columns."""
    yield [{key: cell for key, cell in row.items() if key not in WIN_COLUMNS} for row in rows]
    winners = [row for row, each in zip(rows, summaries, strict=True) if each.get("win_rate")]
    if winners:
        yield [{key: row[key] for key in ("agent", *WIN_COLUMNS)} for row in winners]


def _as_markdown(block: Block) -> str:
    if isinstance(block, Table):
        return markdown_table(block.rows)
    return f"### {block.text}" if isinstance(block, Heading) else str(block)

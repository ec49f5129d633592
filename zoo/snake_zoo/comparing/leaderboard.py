"""Every built-in agent on the same games."""

import sys
from concurrent.futures import as_completed
from typing import Any

from snake_zoo.comparing import jobs
from snake_zoo.comparing.comparison import Entry
from snake_zoo.comparing.executors import open_executor
from snake_zoo.comparing.statistics import summarise
from snake_zoo.runs.loading import as_agent
from snake_zoo.viewing.formats import SCORE_FORMATS, Rows, figure


def score_all(
    names: list[str], episodes: int, job_limit: int | None
) -> dict[str, list[dict[str, Any]]]:
    """Each task's agents, best first."""
    entries = [Entry(name, as_agent(name), name) for name in names]
    tasks: dict[str, list[dict[str, Any]]] = {entry.task: [] for entry in entries}
    with open_executor(job_limit, 1, None) as executor:
        futures = {
            executor.submit(jobs.run_job, jobs.Job(e.label, e.typed, e.env, episodes, None)): e
            for e in entries
        }
        for future in as_completed(futures):
            entry, outcome = futures[future], future.result()
            about = {"agent": entry.label, "method": entry.source.method}
            tasks[entry.task].append(
                about | summarise(outcome.games, entry.env.score_name) | outcome.exact
            )
            print(f"{entry.label}: done", file=sys.stderr, flush=True)
    for summaries in tasks.values():
        summaries.sort(
            key=lambda s: (
                -round(s.get("exact", s["mean_score"]), 4),
                s.get("steps_per_win") or 0,
                s["agent"],
            )
        )
    return tasks


def summary_row(summary: dict[str, Any]) -> dict[str, str]:
    name = summary["score_name"]
    spec = SCORE_FORMATS[name]
    row = {
        "agent": summary["agent"],
        "kind": summary["method"],
        name: figure(summary["mean_score"], spec, summary["score_interval"]),
    }
    if name == "fruits":
        row["best"] = figure(summary["best_score"], ".0f")
        row["wins"] = figure(summary["win_rate"], ".2%", summary["win_interval"])
        row["steps per win"] = figure(
            summary["steps_per_win"], ",.1f", summary["steps_per_win_interval"]
        )
    if "exact" in summary:
        row |= {key: figure(summary[key], spec) for key in ("exact", "optimum")}
    return row


def tables(tasks: dict[str, list[dict[str, Any]]]) -> dict[str, Rows]:
    return {
        task: [summary_row(summary) for summary in summaries] for task, summaries in tasks.items()
    }

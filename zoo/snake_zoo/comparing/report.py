"""A comparison's files: CSV tables, curves, replays, and one page that holds them all."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from snake_zoo.comparing.summary import Section
from snake_zoo.runs.training import file_name
from snake_zoo.viewing import plots
from snake_zoo.viewing.formats import write_csv
from snake_zoo.viewing.replays import record_gif


def write_report(sections: list[Section], failures: list[str], out: Path) -> list[Path]:
    """Returns the files written, the page first."""
    written = [out / name for name in ("report.html", "summary.csv", "runs.csv")]
    write_csv(written[1], [_flat(record) for section in sections for record in section.records])
    write_csv(written[2], [row for section in sections for row in section.run_rows()])

    def keep(name: str, suffix: str, data: bytes) -> str:
        path = out / f"{file_name(name)}.{suffix}"
        written.append(path.with_stem(f"{path.stem}-{len(written)}") if path in written else path)
        written[-1].write_bytes(data)
        return f"data:image/{suffix};base64,{base64.b64encode(data).decode()}"

    parts = []
    for section in sections:
        curves = None
        if section.trained:
            curves = keep(f"curves-{section.task}", "png", plots.to_png(_curves(section)))
        replays = {
            entry.label: keep(entry.label, "gif", record_gif(entry.best_agent()))
            for entry in section.entries
            if "rgb_array" in entry.env.make().metadata["render_modes"]
        }
        parts.append({"section": section, "curves": curves, "replays": replays})
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True
    )
    page = pages.get_template("report.html.jinja").render(parts=parts, failures=failures)
    written[0].write_text(page, encoding="utf-8")
    return written


def _curves(section: Section) -> Any:
    runs = {entry.label: [trial.metrics for trial in entry.trials] for entry in section.trained}
    levels = {
        entry.label: entry.trials[0].score for entry in section.entries if entry.label not in runs
    }
    if section.optimum is not None:
        levels["optimum"] = section.optimum
    return plots.learning_curves(section.task, section.score_name, runs, levels)


def _flat(record: dict[str, Any]) -> dict[str, object]:
    low, high = record["interval"] or (None, None)
    plain = {key: value for key, value in record.items() if key not in ("interval", "outcomes")}
    return {**plain, "score_low": low, "score_high": high, **record["outcomes"]}

"""What one trained agent can show of itself: its curves, its policy and its Q-table."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from snake_agents.tabular.table import TableAgent
from snake_env.codes import Array
from snake_env.errors import InputError
from snake_zoo.runs.loading import ZooAgent, as_agent, trained_folder
from snake_zoo.runs.run_folder import Row, RunFolder
from snake_zoo.viewing import plots
from snake_zoo.viewing.documents import Block, Destination, Document, Note, Pictures, Table
from snake_zoo.viewing.formats import MISSING, Rows, csv_text

ROWS_SHOWN = 300
WHOLE_TABLE = "q-table.csv"


@dataclass(repr=False)
class Plots(Document):
    title: str
    metrics: list[Row]
    figures: dict[str, Figure]
    """Matplotlib's: "curves", and for some agents "diagnostics" and "policy"."""
    q_table: Rows
    """Empty unless the agent is a table."""
    files: list[Path] = field(default_factory=list)

    def blocks(self, page: bool) -> Iterator[Block]:
        for figure in self.figures.values() if page else ():
            yield Pictures("", {"": plots.as_file(figure)})
        if self.q_table:
            yield Table("Q-table", self.q_table[:ROWS_SHOWN], folded=len(self.q_table) > 20)
        if len(self.q_table) > ROWS_SHOWN:
            yield Note(f"These are the first {ROWS_SHOWN} of {len(self.q_table):,} states.")
        if self.files:
            names = ", ".join(path.name for path in self.files)
            yield Note(f"Wrote {names} in {self.files[0].parent}")
        elif not page:
            yield Note(f"Figures: {', '.join(self.figures)}. To write them, call save(folder).")

    def to_json(self) -> dict[str, Any]:
        return {"metrics": self.metrics, "q_table": self.q_table}

    def save(self, path: Destination) -> Path:
        """Every figure into a folder; or a page, the curves or the numbers into one file."""
        folder = Path(path).expanduser()
        if folder.suffix.lower() in self._formats():
            return super().save(path)
        files = {f"{name}.png": plots.as_file(figure) for name, figure in self.figures.items()}
        if len(self.q_table) > ROWS_SHOWN:
            files[WHOLE_TABLE] = csv_text(self.q_table).encode()
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
        self.files = [folder / name for name in files]
        return folder

    def _formats(self) -> dict[str, Callable[[], str | bytes]]:
        curves = functools.partial(plots.as_file, self.figures["curves"])
        pictures = {suffix: functools.partial(curves, suffix) for suffix in plots.SUFFIXES}
        table = {".csv": lambda: csv_text(self.q_table or self.metrics)}
        return super()._formats() | pictures | table


def plot(agent: Any, out: Destination | None = None) -> Plots:
    """A trained agent's learning curves, a DQN's losses, a lake's policy and a table's values.

    `agent` is a built-in name, a run folder or what `train` or `load` returned. With `out`, the
    figures are written there.
    """
    if (folder := trained_folder(agent)) is None:
        raise InputError("only a pretrained agent or a run folder has anything to plot")
    recipe, rows = folder.read_recipe(), folder.read_metrics()
    player = as_agent(agent) if recipe.kind.code else None  # a user's learner leaves only metrics
    task, exact = recipe.env, recipe.env.exact(player) if player else {}
    optimum = {key: value for key, value in exact.items() if key == "optimum"}
    start_up = _start_up(rows) if recipe.clock == "wall" else 0
    learning = [row | {"seconds": row["seconds"] - start_up} for row in rows]
    boards = [plots.Boards(task, "eval_score", optimum)]
    boards += [plots.Boards(recipe.test_env, "test_score", {})] if recipe.test_env else []
    figures = {"curves": plots.learning_curves({recipe.name: [learning]}, boards)}
    if diagnostics := plots.diagnostics(recipe.name, task.score_name, rows):
        figures["diagnostics"] = diagnostics
    letters = task.grid()
    if player and letters is not None and (panels := _lake_panels(player, letters.size)):
        figures["policy"] = plots.lake_policy(recipe.name, letters, panels)
    found = Plots(recipe.name, rows, figures, _q_table(player) if player else [])
    if out is not None:
        found.save(out)
    return found


def _start_up(rows: list[Row]) -> float:
    """The first row's seconds, less what its steps would take at the later pace."""
    first, last = rows[0], rows[-1]
    pace = (last["seconds"] - first["seconds"]) / max(1, last["steps"] - first["steps"])
    return max(0, first["seconds"] - pace * first["steps"])


def _learned_values(agent: ZooAgent, observations: Array) -> Array | None:
    """NaN where no action is ever taken, and where a table still holds its first guess."""
    if (values := agent.action_values(observations)) is None:
        return None
    values = values.astype(float)
    if isinstance(agent.policy, TableAgent) and agent.folder:
        settings: Any = RunFolder(agent.folder).read_recipe().agent
        values[(values == settings.initial_value).all(axis=1)] = np.nan
    if (letters := agent.env.grid()) is not None:
        cells = observations.reshape(len(observations), -1)[:, 0]
        values[np.isin(letters.flat[cells], [b"H", b"G"])] = np.nan
    return values


def _telling_periods(agent: ZooAgent) -> list[int]:
    """For an agent that sees the time. With all of it left, few cells can have been reached."""
    periods = agent.env.keywords.get("time_left")
    return [periods * 3 // 4, periods // 4, periods // 12] if periods else []


def _lake_panels(agent: ZooAgent, cell_count: int) -> dict[str, Array]:
    cells, views = np.arange(cell_count), {}
    for period in _telling_periods(agent):
        seen = np.stack([cells, np.full_like(cells, period)], axis=1)
        views[f"{agent.env.describe_states(seen[:1])[0]['steps left']} steps left"] = seen
    values = {name: _learned_values(agent, seen) for name, seen in (views or {"": cells}).items()}
    return {caption: q for caption, q in values.items() if q is not None}


def _q_table(agent: ZooAgent) -> Rows:
    if not isinstance(agent.policy, TableAgent):
        return []
    observations = agent.policy.observations()
    if telling := _telling_periods(agent):  # those first, and otherwise in the order of a game
        periods = observations[:, -1]
        observations = observations[np.lexsort((-periods, ~np.isin(periods, telling)))]
    q = _learned_values(agent, observations)
    assert q is not None
    names = agent.env.action_names(q.shape[1])
    return [
        state
        | {n: MISSING if np.isnan(v) else f"{v:.4f}" for n, v in zip(names, values, strict=True)}
        | {"best": names[values.argmax()] if np.ptp(values) > 0 else MISSING}
        for state, values in zip(agent.env.describe_states(observations), q, strict=True)
    ]

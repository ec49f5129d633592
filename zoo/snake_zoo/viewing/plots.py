"""Learning curves, DQN diagnostics and pictures of a policy."""

import io
import itertools
import textwrap
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter

from snake_env.codes import Array
from snake_zoo.comparing import statistics
from snake_zoo.runs.run_folder import Row
from snake_zoo.tasks import Task, lakes

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288")
MARKERS = "os^Dv"
GREY = "#555555"
LEVEL_DASHES = ((0, (6, 3)), (0, (1, 2)), (0, (6, 2, 1, 2)), (0, (2, 5)))
X_LABELS = {"steps": "env steps", "seconds": "seconds after start-up"}
CURVE_POINTS = 50
UNVISITED, HOLE, GOAL = "#d9d9d9", "#1c2430", "#f5c542"
DQN_PANELS = {
    "loss per update": {"loss_per_update": ""},
    "value of an episode's first state": {
        "predicted_q": "predicted Q",
        "obtained_return": "discounted return obtained",
    },
    "loss summed per episode": {"loss_per_episode": ""},
}
NO_DIAGNOSTICS, MAX_OTHER_PANELS = {"steps", "seconds", "episodes", "score", "epsilon"}, 11
SUFFIXES = (".png", ".pdf", ".svg")


class Boards(NamedTuple):
    """What one row of learning curves was scored on."""

    task: Task
    column: str  # of the metrics
    levels: Mapping[str, float]  # flat lines
    labels: Container[str] | None = None  # of the agents that played there, if not all


def learning_curves(runs: Mapping[str, list[list[Row]]], boards: Sequence[Boards]) -> Figure:
    """A line and a band for each agent, from its metrics for each seed."""
    height = max(1 + 3.2 * len(boards), 0.24 * (len(runs) + len(boards[0].levels)))
    figure = Figure((10, height), layout="constrained")
    legend: dict[str, Any] = {}
    dashes = dict(zip(boards[0].levels, itertools.cycle(LEVEL_DASHES)))
    rows = figure.subplots(len(boards), 2, sharey="row", squeeze=False)
    for row, each in zip(rows, boards, strict=True):
        where = "Evaluation boards: " * (each is not boards[0]) + each.task.title
        row[0].set_title(textwrap.shorten(where, 100), loc="left", size=11, parse_math=False)
        for axes, x in zip(row, X_LABELS, strict=True):
            legend |= _draw_curves(axes, x, runs, each)
            for label, level in each.levels.items():
                legend[label] = axes.axhline(level, color=GREY, linewidth=1, ls=dashes[label])
    # The space keeps a name that starts with an underscore from being left out.
    names = [textwrap.fill(f" {label}", 28, subsequent_indent=" ") for label in legend]
    box = figure.legend(list(legend.values()), names, loc="outside right center", frameon=False)
    for text in box.get_texts():
        text.set_parse_math(False)
    figure.supxlabel(_caption(min(map(len, runs.values()))), size="small", color=GREY)
    return figure


def _draw_curves(
    axes: Axes, x: str, runs: Mapping[str, list[list[Row]]], boards: Boards
) -> dict[str, Any]:
    """Returns each agent's line."""
    lines, ends, risen = {}, [], []
    styles = zip(itertools.cycle(COLOURS), itertools.cycle(MARKERS))
    for (label, seeds), (colour, marker) in zip(runs.items(), styles, strict=False):
        played = boards.labels is None or label in boards.labels
        if played and (curve := _over_seeds(seeds, x, boards.column, boards.task.score_bounds())):
            at, middle, low, high = curve
            axes.fill_between(at, low, high, color=colour, alpha=0.18, linewidth=0)
            (lines[label],) = axes.plot(at, middle, color=colour, marker=marker, markersize=3.5)
            ends.append(at[-1])
            risen.append(at[np.argmax(middle >= middle.min() + 0.9 * np.ptp(middle))])
    # On a linear axis, the shortest curve or all of the learning would be lost in the corner.
    logarithmic = bool(ends and max(ends) > min(8 * min(ends), 20 * max(risen)))
    _style(axes, x, boards.task.score_name if x == "steps" else "", logarithmic)
    return lines


def diagnostics(title: str, score_name: str, rows: list[Row]) -> Figure | None:
    """The score, and a panel for whatever else the learner reported. None if that is nothing."""
    reported = dict.fromkeys(column for row in rows for column in row)
    panels = {name: lines for name, lines in DQN_PANELS.items() if lines.keys() <= reported.keys()}
    drawn = {column for lines in panels.values() for column in lines} | NO_DIAGNOSTICS
    others = [c for c in reported if c not in drawn and not c.startswith(("eval_", "test_"))]
    panels |= {column.replace("_", " "): {column: ""} for column in others[:MAX_OTHER_PANELS]}
    if not panels:
        return None
    panels = {score_name: {"eval_score": "greedy evaluations", "score": "while learning"}} | panels
    down = (len(panels) + 1) // 2
    figure = Figure((10, 3.1 * down), layout="constrained")
    figure.suptitle(title, parse_math=False)
    for place, (name, lines) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(down, 2, place)
        for colour, (column, label) in zip(COLOURS, lines.items(), strict=False):
            axes.plot(*_smoothed(_points(rows, "steps", column)).T, color=colour, label=label)
        if len(lines) > 1:
            axes.legend(frameon=False)
        _style(axes, "steps", name)
    return figure


def lake_policy(title: str, letters: Array, panels: Mapping[str, Array]) -> Figure:
    """Each cell's best move as an arrow, over its value. `panels` has the values for each cell and
    action under a caption, with NaN where there are none."""
    width = 5.4 if len(panels) == 1 else 3.2
    figure = Figure((width * len(panels) + 1.2, width + 0.4), layout="constrained")
    figure.suptitle(title, parse_math=False)
    best = np.ma.masked_invalid([q.max(axis=1) for q in panels.values()])
    scale = Normalize(best.min(), best.max()) if best.count() else Normalize(0, 1)
    sheets = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (caption, q), values in zip(sheets, panels.items(), best, strict=True):
        ground = (letters == b"H") + 2 * (letters == b"G")
        axes.imshow(ground, cmap=ListedColormap([UNVISITED, HOLE, GOAL]), vmin=0, vmax=2)
        image = axes.imshow(values.reshape(letters.shape), cmap="GnBu", norm=scale)
        _mark_lake(axes, letters, q, np.ma.filled(scale(values) > 0.65, False))
        axes.set(xticks=[], yticks=[], title=caption)
    figure.colorbar(image, ax=sheets, label="value of the best action", shrink=0.9)
    if (best.mask & ~np.isin(letters, [b"H", b"G"]).ravel()).any():
        figure.supxlabel("Nothing was learned in the grey cells.", size="small", color=GREY)
    return figure


def as_file(figure: Figure, suffix: str = ".png") -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=suffix[1:], dpi=110)
    return file.getvalue()


def _mark_lake(axes: Axes, letters: Array, q: Array, dark: Array) -> None:
    side, inks = max(letters.shape), np.where(dark, "white", "black")
    if (cells := np.flatnonzero(np.ptp(q, axis=1) > 0)).size:
        rows, columns = np.unravel_index(cells, letters.shape)
        moves = np.array(list(lakes.MOVES.values()))[q[cells].argmax(axis=1)]
        size: dict[str, Any] = {"scale_units": "xy", "scale": 2.2, "width": 0.05 / side}
        axes.quiver(columns, rows, *moves.T, color=inks[cells], angles="xy", pivot="mid", **size)
    font: dict[str, Any] = {"ha": "center", "va": "center", "size": max(6, 56 / side)}
    for ((row, column), letter), ink in zip(np.ndenumerate(letters), inks, strict=True):
        if letter in (b"S", b"G") or (letter == b"H" and side <= 16):
            shift, colour = 0.33 * (letter == b"S"), "white" if letter == b"H" else str(ink)
            axes.text(column - shift, row - shift, letter.decode(), color=colour, **font)


def _over_seeds(
    seeds: list[list[Row]], x: str, y: str, possible: statistics.Bounds
) -> tuple[Array, Array, Array, Array] | None:
    """Where the line has its points, their heights, and the band's two edges."""
    curves = [points for rows in seeds if len(points := _points(rows, x, y))]
    if not curves:
        return None
    # Each seed's evaluations fall at the same shares of the budget, but not on the same steps.
    shares = np.linspace(0, 1, min(max(map(len, curves)), CURVE_POINTS))
    at = np.median([np.quantile(points[:, 0], shares) for points in curves], axis=0)
    scores = np.transpose([np.interp(at, *points.T) for points in curves])
    bands = [statistics.score_interval(each, possible) or (min(each), max(each)) for each in scores]
    low, high = np.transpose(bands)
    return at, statistics.interquartile_mean(scores), low, high


def _caption(seeds: int) -> str:
    if seeds == 1:
        return "Greedy evaluations during training."
    band = "95% intervals" if seeds >= statistics.MIN_SEEDS else "the worst and the best seed"
    return f"Greedy evaluations. Lines: interquartile means of {seeds} seeds. Bands: {band}."


def _points(rows: list[Row], x: str, y: str) -> Array:
    return np.array([(row[x], row[y]) for row in rows if y in row]).reshape(-1, 2)


def _smoothed(points: Array) -> Array:
    if len(points) <= CURVE_POINTS:
        return points
    return np.array([group.mean(axis=0) for group in np.array_split(points, CURVE_POINTS)])


def _style(axes: Axes, x: str, y_label: str, logarithmic: bool = False) -> None:
    axes.set_xlabel(X_LABELS[x] + " (log scale)" * logarithmic)
    axes.set_ylabel(y_label, parse_math=False)
    if logarithmic:
        axes.set_xscale("log", nonpositive="mask")
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_xlim(0, None)
    axes.xaxis.set_major_formatter(EngFormatter(sep="") if x == "steps" else "{x:g}")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)

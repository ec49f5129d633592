"""Learning curves, DQN diagnostics and pictures of a policy."""

import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from snake_env.codes import Array
from snake_zoo.runs.run_folder import Row
from snake_zoo.tasks import lakes

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
X_LABELS = {"steps": "env steps", "seconds": "seconds, start-up included"}
CURVE_POINTS = 50


def learning_curves(
    title: str, score_name: str, runs: dict[str, list[list[Row]]], levels: dict[str, float]
) -> Figure:
    """`runs` has each agent's metrics for each seed. `levels` are drawn as flat lines."""
    figure = Figure((11, 4.4), layout="constrained")
    figure.suptitle(title, parse_math=False)
    lines = {}
    for axes, x in zip(figure.subplots(1, 2, sharey=True), X_LABELS, strict=True):
        for index, (label, seeds) in enumerate(runs.items()):
            colour = COLOURS[index % len(COLOURS)]
            for rows in seeds:
                axes.plot(*_series(rows, x, "score"), color=colour, alpha=0.3, linewidth=1)
                (lines[label],) = axes.plot(
                    *_series(rows, x, "eval_score"),
                    "o-",
                    color=colour,
                    markersize=3.5,
                    linewidth=1.4,
                )
        for index, (label, level) in enumerate(levels.items()):
            lines[label] = axes.axhline(
                level, color="#555555", linewidth=1, linestyle=("--", ":", "-.")[index % 3]
            )
        _style(axes, x, score_name if x == "steps" else "")
    figure.supxlabel(
        "dots: greedy evaluations; faint lines: training episodes", size="small", color="#555555"
    )
    legend = figure.legend(
        list(lines.values()),
        [f" {label}" for label in lines],
        loc="outside right center",
        frameon=False,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def diagnostics(title: str, score_name: str, rows: list[Row]) -> Figure:
    figure = Figure((11, 6.5), layout="constrained")
    figure.suptitle(title, parse_math=False)
    panels = {
        score_name: {"score": "training episodes", "eval_score": "greedy evaluations"},
        "loss per update": {"loss_per_update": ""},
        "value of an episode's first state": {
            "predicted_q": "predicted Q",
            "obtained_return": "discounted return obtained",
        },
        "loss summed per episode": {"loss_per_episode": ""},
    }
    for axes, (name, columns) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
        for colour, (column, label) in zip(COLOURS, columns.items(), strict=False):
            axes.plot(*_series(rows, "steps", column), color=colour, label=label)
        if len(columns) > 1:
            axes.legend(frameon=False)
        _style(axes, "steps", name)
    return figure


def lake_policy(title: str, letters: Array, q: Array) -> Figure:
    """Each cell's best move as an arrow, over a heat map of its value."""
    figure = Figure((6.6, 5.6), layout="constrained")
    axes = figure.subplots()
    axes.set_title(title, parse_math=False)
    ends = np.isin(letters, [b"H", b"G"])
    values = np.ma.masked_array(q.max(axis=1).reshape(letters.shape), ends)
    axes.imshow(letters == b"G", cmap="cividis", vmin=0, vmax=1)
    figure.colorbar(
        axes.imshow(
            values, cmap="BuGn", vmin=min(0, values.min()), vmax=max(1.25 * values.max(), 1e-3)
        ),
        label="value of the best action",
    )
    learned = ~ends & (np.ptp(q, axis=1) > 0).reshape(letters.shape)
    rows, columns = learned.nonzero()
    moves = np.array(list(lakes.MOVES.values()))[q.argmax(axis=1).reshape(letters.shape)[learned]]
    side = max(letters.shape)
    if learned.any():
        axes.quiver(
            columns,
            rows,
            *moves.T,
            angles="xy",
            scale_units="xy",
            scale=2.2,
            pivot="middle",
            width=0.05 / side,
        )
    for (row, column), letter in np.ndenumerate(letters):
        if letter in (b"S", b"G") or (letter == b"H" and side <= 16):
            shift = 0.33 * (letter == b"S")
            colour = "white" if letter == b"H" else "black"
            axes.text(
                column - shift,
                row - shift,
                letter.decode(),
                color=colour,
                ha="center",
                va="center",
                size=max(6, 56 / side),
            )
    axes.set(xticks=[], yticks=[])
    return figure


def to_png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100)
    return file.getvalue()


def _series(rows: list[Row], x: str, y: str) -> Any:
    """The points that exist, averaged in groups when there are many."""
    points = np.array([(row[x], row[y]) for row in rows if y in row]).reshape(-1, 2)
    if len(points) > CURVE_POINTS:
        points = np.array([group.mean(axis=0) for group in np.array_split(points, CURVE_POINTS)])
    return points.T


def _style(axes: Axes, x: str, y_label: str) -> None:
    axes.set(xlabel=X_LABELS[x], ylabel=y_label, xlim=(0, None))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    if x == "steps":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))

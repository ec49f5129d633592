"""Numbers and tables as people read them."""

import csv
from collections.abc import Mapping
from pathlib import Path

import rich.box
from rich.console import Console
from rich.table import Table
from rich.text import Text

Rows = list[dict[str, str]]
SCORE_FORMATS = {"fruits": ".2f", "success": ".4f", "return": ".1f"}
MISSING = "-"


def figure(value: float | None, spec: str, interval: tuple[float, float] | None = None) -> str:
    if value is None:
        return MISSING
    bounds = f" [{interval[0]:{spec}}, {interval[1]:{spec}}]" if interval else ""
    return f"{value:{spec}}{bounds}"


def shares(counts: Mapping[str, int]) -> str:
    total = sum(counts.values())
    return ", ".join(f"{name} {count / total:.1%}" for name, count in counts.items())


def printable(text: str) -> str:
    """Without control characters, which a stranger's run folder could use to drive a terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)


def print_table(title: str, rows: Rows) -> None:
    table = Table(
        title=Text(printable(title), "bold"),
        title_justify="left",
        box=rich.box.SIMPLE_HEAD,
        pad_edge=False,
    )
    for column in rows[0]:
        table.add_column(Text(printable(column)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row.values()))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)


def markdown_table(rows: Rows) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    return "".join(f"| {' | '.join(c.replace('|', '&#124;') for c in line)} |\n" for line in lines)


def write_csv(path: Path, rows: list[dict[str, object]]) -> None:
    def inert(cell: object) -> object:
        """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
        risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if risky else cell

    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows({key: inert(cell) for key, cell in row.items()} for row in rows)

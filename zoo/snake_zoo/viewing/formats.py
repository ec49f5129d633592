"""Numbers and tables as people read them."""

import csv
import io
import itertools
import math
import textwrap
from collections.abc import Mapping, Sequence

from rich.cells import cell_len

Rows = list[dict[str, str]]
FOUR_DIGITS = "four significant digits"
SCORE_FORMATS = {"fruits": ".2f", "success": ".4f", "return": FOUR_DIGITS}
MISSING = "-"
WIDTH, GAP, NARROWEST_NAMES = 80, 2, 8


def figure(value: float | None, spec: str, interval: tuple[float, float] | None = None) -> str:
    if value is None:
        return MISSING
    if spec == FOUR_DIGITS:
        size = max(abs(number) for number in (value, *(interval or ())))
        spec = f",.{max(0, 3 - math.floor(math.log10(size))) if 0 < size < math.inf else 0}f"
    if interval is None:
        return f"{value:{spec}}"
    low, high = interval
    if low < high and f"{low:{spec}}" == f"{high:{spec}}" and int(spec[-2]) < 5:
        return figure(value, f"{spec[:-2]}{int(spec[-2]) + 1}{spec[-1]}", interval)
    return f"{value:{spec}} [{low:{spec}}, {high:{spec}}]"


def shares(counts: Mapping[str, int]) -> str:
    total = sum(counts.values())
    return ", ".join(f"{name} {share(count / total)}" for name, count in counts.items())


def share(value: float) -> str:
    """A percentage that shows 0 or 100 only for none or all."""
    rarer = min(value, 1 - value)
    return f"{value:.{max(1, -math.floor(math.log10(100 * rarer))) if rarer > 0 else 1}%}"


def printable(text: str) -> str:
    """Without control characters, which a stranger's run folder could use to drive a terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)


def filled(rows: Rows) -> Rows:
    """With the same columns in every row."""
    columns = dict.fromkeys((column for row in rows for column in row), MISSING)
    return [columns | row for row in rows]


def text_table(rows: Rows) -> str:
    """Within 80 columns. Where that is tight, headings wrap and long names get their own line."""
    heads = list(rows[0])
    cells = [[_one_line(cell) for cell in row.values()] for row in rows]
    needed = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    widths = [max(width, cell_len(head)) for width, head in zip(needed, heads, strict=True)]
    room = WIDTH - GAP * (len(heads) - 1)
    if sum(widths) > room:
        widths = [max(n, *map(len, head.split())) for n, head in zip(needed, heads, strict=True)]
    while sum(widths) > room and max(widths[:2]) > NARROWEST_NAMES:
        widths[widths.index(max(widths[:2]))] -= 1  # names stand in the first two columns
    folded = [textwrap.wrap(head, width) for head, width in zip(heads, widths, strict=True)]
    above = itertools.zip_longest(*(lines[::-1] for lines in folded), fillvalue="")
    lines = [*list(above)[::-1], ["-" * width for width in widths], *cells]
    return "\n".join(_aligned(line, widths) for line in lines)


def markdown_table(rows: Rows) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    escapes = str.maketrans({letter: f"&#{ord(letter)};" for letter in "|<`*"})
    return "\n".join(
        f"| {' | '.join(_one_line(cell).translate(escapes) for cell in line)} |" for line in lines
    )


def csv_text(rows: Sequence[Mapping[str, object]]) -> str:
    def inert(cell: object) -> object:
        """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
        risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if risky else cell

    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: inert(cell) for key, cell in row.items()} for row in rows)
    return text.getvalue()


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ")


def _aligned(cells: Sequence[str], widths: list[int]) -> str:
    lines, start = [""], 0
    for cell, width in zip(cells, widths, strict=True):
        if lines[-1] and cell_len(lines[-1]) + GAP > start:
            lines.append("")
        indent = max(0, min(start, WIDTH - cell_len(cell)) if not lines[-1] else start)
        lines[-1] += " " * (indent - cell_len(lines[-1])) + cell
        start += width + GAP
    return "\n".join(line.rstrip() for line in lines)

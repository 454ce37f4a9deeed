"""The definition of a part, and the Markdown tables of its results."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from inspect import getdoc
from statistics import fmean

from .context import Context

# Maps column headings to cells. Rows with the same headings form one table.
type Row = Mapping[str, str | float | None]
type CaseFunction = Callable[[Context], Iterable[Row]]


@dataclass(frozen=True)
class Part[Case]:
    """A benchmark: `measure` runs once for each selected value of `cases`, in a new database."""

    measure: Callable[[Context, Case], Iterable[Row]]
    cases: Mapping[str, Case]
    has_mean_row: bool = False
    summary: str = ""

    @property
    def description(self) -> str:
        return self.summary or (getdoc(self.measure) or "").partition("\n")[0]


def build_part(summary: str, **cases: CaseFunction) -> Part[CaseFunction]:
    """Return a part in which each case has a measuring function of its own."""
    return Part(lambda context, measure: measure(context), cases, summary=summary)


def format_ratio(numerator: float, denominator: float) -> str:
    ratio = numerator / denominator
    return f"{ratio:.2f}x" if ratio < 10 else f"{ratio:.0f}x"


def format_cell(value: str | float | None) -> str:
    """Format a float with at least three significant digits, and None as an empty cell."""
    if value is None or isinstance(value, str):
        return value or ""
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 99.95 else f"{value:#.3g}"


def _compute_mean_row(rows: Sequence[Row]) -> Row:
    first, *others = rows[0]
    return {first: "Mean"} | {name: fmean(float(row[name] or 0) for row in rows) for name in others}


def _format_table(rows: Sequence[Row]) -> str:
    cells = [[format_cell(value) for value in row.values()] for row in rows]
    alignments = [
        "--:" if all(re.fullmatch(r"[-\d,.e]*x?", cell) for cell in column) else "---"
        for column in zip(*cells, strict=True)
    ]
    heading, *body = (f"| {' | '.join(line)} |\n" for line in [list(rows[0]), *cells])
    return f"{heading}|{'|'.join(alignments)}|\n{''.join(body)}"


def format_tables(rows: Iterable[Row], has_mean_row: bool) -> str:
    tables = defaultdict(list)
    for row in rows:
        tables[tuple(row)].append(row)
    return "\n".join(
        _format_table([*table, _compute_mean_row(table)] if has_mean_row else table)
        for table in tables.values()
    )

"""Draws the report's charts as SVG. Labels are text elements, so any writing system renders."""

import io
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from ..client import Row

MAX_MATRIX_LABELS = 80
MAX_SMALL_MATRIX_LABELS = 12
_MAX_LABEL_LENGTH = 30
_BLUE, _RED, _GREY = "#2563a8", "#c2410c", "#94a3b8"
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "pg_bayes",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10,
    "axes.edgecolor": _GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@contextmanager
def _create_axes(width: float, height: float) -> Iterator[Axes]:
    """Yield axes of `width` by `height` inches, with the report's style in effect."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield Figure((width, height)).add_axes((0, 0, 1, 1))


def _render_svg(axes: Axes) -> Markup:
    buffer = io.StringIO()
    figure: Any = axes.figure
    metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(buffer, format="svg", bbox_inches="tight", pad_inches=0.15, metadata=metadata)
    # Matplotlib has escaped the labels.
    return Markup("<svg" + buffer.getvalue().partition("<svg")[2])


def _truncate_label(label: str) -> str:
    """Remove the middle of a long `label`, as such labels often differ only at one end."""
    label = "".join(c if c.isprintable() else " " for c in label)
    half = _MAX_LABEL_LENGTH // 2
    return label if len(label) <= _MAX_LABEL_LENGTH else f"{label[:half]}…{label[1 - half :]}"


def draw_confusion_matrix(labels: Sequence[str], cells: Sequence[Row], multilabel: bool) -> Markup:
    """Draw the `cells` of `labels`: correct in blue, incorrect in red, shaded by row fraction."""
    rows: list[str | None] = [*labels, *[None] * any(c["actual"] is None for c in cells)]
    columns: list[str | None] = [*labels, *[None] * any(c["predicted"] is None for c in cells)]
    row_totals: Counter[str | None] = Counter()
    for cell in cells:
        row_totals[cell["actual"]] += cell["documents"]
    is_small = len(labels) <= MAX_SMALL_MATRIX_LABELS
    cell_size = _compute_cell_size(len(labels))
    with _create_axes(cell_size * len(columns), cell_size * len(rows)) as axes:
        for cell in cells:
            if cell["actual"] in rows and cell["predicted"] in columns:
                position = columns.index(cell["predicted"]), rows.index(cell["actual"])
                fraction = cell["documents"] / row_totals[cell["actual"]]
                _draw_cell(axes, position, cell, fraction, cell_size)
        font_size = 10 if is_small else 8
        rotation: dict[str, Any] = {"rotation": 40 if is_small else 90, "rotation_mode": "anchor"}
        no_prediction = "(missed)" if multilabel else "(abstained)"
        column_names = [_truncate_label(label or no_prediction) for label in columns]
        row_names = [_truncate_label(label or "(extra)") for label in rows]
        axes.set_xticks(
            range(len(columns)), column_names, size=font_size, ha="right", va="center", **rotation
        )
        axes.set_yticks(range(len(rows)), row_names, size=font_size)
        axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
        axes.set(xlabel="Predicted", ylabel="Actual", axisbelow=True)
        axes.tick_params(length=0, pad=7)
        if not is_small:
            axes.grid(color="#eef1f5")
        return _render_svg(axes)


def _compute_cell_size(label_count: int) -> float:
    """Return the side of a cell, in inches, for a matrix of `label_count` labels."""
    if label_count > MAX_SMALL_MATRIX_LABELS:
        return max(0.13, min(0.3, 7 / label_count))
    return 2.3 / max(label_count, 2) if label_count < 7 else 0.36


def _draw_cell(
    axes: Axes, position: tuple[int, int], cell: Row, fraction: float, cell_size: float
) -> None:
    # The square root keeps a rare error visible.
    x, y, opacity = *position, 0.08 + 0.92 * fraction**0.5
    color = _BLUE if cell["actual"] == cell["predicted"] else _RED
    axes.add_artist(Rectangle((x - 0.48, y - 0.48), 0.96, 0.96, fc=color, alpha=opacity))
    text = str(cell["documents"])
    font_size = min(10, cell_size * 100 / len(text))
    if cell_size > 0.25 and font_size >= 6:
        text_color = "white" if opacity > 0.65 else "black"
        axes.text(x, y, text, ha="center", va="center", color=text_color, size=font_size)


def _format_unit_axes(axes: Axes, x_label: str, y_label: str) -> None:
    """Set both axes to the range 0 to 1, with percentages on the y axis."""
    axes.set(xlim=(-0.02, 1.02), ylim=(0, 1.03), xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(color="#eef1f5")


def draw_reliability(bins: Sequence[Row]) -> Markup:
    """Plot accuracy against predicted probability, with a marker sized by each bin's count."""
    bins = [row for row in bins if row["documents"]]
    probabilities = [row["probability"] for row in bins]
    accuracies = [row["accuracy"] for row in bins]
    max_count = max((row["documents"] for row in bins), default=1)
    with _create_axes(2.9, 2.7) as axes:
        axes.plot([0, 1], [0, 1], "--", color=_GREY)
        axes.plot(probabilities, accuracies, color=_BLUE)
        sizes = [10 + 130 * row["documents"] / max_count for row in bins]
        axes.scatter(probabilities, accuracies, sizes, color=_BLUE, zorder=3, clip_on=False)
        _format_unit_axes(axes, "Predicted probability", "Accuracy")
        return _render_svg(axes)


def draw_thresholds(rows: Sequence[Row]) -> Markup:
    """Plot the fraction of rows answered, and their accuracy, against `min_probability`."""
    thresholds = [row["min_probability"] for row in rows]
    with _create_axes(2.9, 2.7) as axes:
        axes.plot(thresholds, [row["accuracy"] for row in rows], color=_BLUE, label="Accuracy")
        axes.plot(thresholds, [row["answered"] for row in rows], "--", color=_RED, label="Answered")
        axes.legend(loc="lower left", reverse=True)
        _format_unit_axes(axes, "min_probability", "Rows")
        return _render_svg(axes)


def draw_precision_recall(rows: Sequence[Row]) -> Markup | None:
    """Plot precision against recall. Return None if no row has the label, or there is no curve."""
    if not rows or rows[0]["recall"] is None:
        return None
    recalls, precisions = ([row[name] for row in rows] for name in ("recall", "precision"))
    with _create_axes(2.9, 2.7) as axes:
        # The lowest cut point selects every row, so its precision is that of guessing.
        axes.axhline(precisions[0], linestyle="--", color=_GREY)
        axes.step([*recalls, 0], [*precisions, precisions[-1]], where="post", color=_BLUE)
        _format_unit_axes(axes, "Recall", "Precision")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        return _render_svg(axes)

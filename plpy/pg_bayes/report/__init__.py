"""`pg-bayes report`: one self-contained HTML page about a model, with no script."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from . import charts
from .data import ReportData, fetch_report_data

__all__ = ["ReportData", "fetch_report_data", "render_report"]


def _format_percent(fraction: float | None) -> str:
    return "n/a" if fraction is None else f"{fraction:.1%}"


def render_report(data: ReportData, id_heading: str = "Id") -> str:
    """Return the HTML page for `data`. `id_heading` is the title of the suspects' id column."""
    environment = Environment(
        loader=PackageLoader(__name__, "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {"percent": _format_percent, "number": "{:,.0f}".format}
    labels = data.list_most_misclassified_labels(charts.MAX_MATRIX_LABELS)
    return environment.get_template("page.html").render(
        data=data,
        id_heading=id_heading,
        matrix_size=len(labels),
        is_wide=len(labels) > charts.MAX_SMALL_MATRIX_LABELS,
        confusion=charts.draw_confusion_matrix(labels, data.confusion, data.model["multilabel"]),
        reliability=charts.draw_reliability(data.reliability),
        thresholds=charts.draw_thresholds(data.thresholds),
        precision_recall=charts.draw_precision_recall(data.precision_recall),
    )

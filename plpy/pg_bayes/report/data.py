"""Fetches the data of a report from the SQL functions."""

from collections import defaultdict
from dataclasses import dataclass

from ..client import Model, Row
from ..errors import SetupError

_MAX_SUSPECTS = 25
_MAX_CONFUSIONS = 8
_MAX_TOKENS_PER_LABEL = 8

# A token's score for a label is its quality, times its count there, times that label's fraction
# of its total count.
_DISCRIMINATIVE_TOKENS = """
WITH counted AS (
    SELECT label, token, sum(count) AS count, avg(quality) AS quality
    FROM bayes.tokens WHERE model = %s AND count > 0 GROUP BY label, token
), scored AS (
    SELECT *, quality * count * (count / sum(count) OVER (PARTITION BY token)) AS score
    FROM counted
), ranked AS (
    SELECT *, row_number() OVER (PARTITION BY label ORDER BY score DESC, token) AS rank
    FROM scored WHERE score > 0
)
SELECT label, array_agg(token ORDER BY rank) AS tokens FROM ranked WHERE rank <= %s GROUP BY label
"""
_LABELS_BY_SIZE = """
SELECT label FROM bayes.labels WHERE model = %s GROUP BY label ORDER BY sum(documents), label
"""
# One pass over the rows serves all the reports. `tag_text` has the format that `suspects` uses.
_REPORT_ROWS = """
SELECT f.value, r.tags::text AS tag_text
FROM bayes._run_reports(%s, %s, %s, %s, %s) AS f (value), json_to_record(f.value) AS r (tags text[])
"""
_REPORTS = "evaluate", "label_report", "confusion_matrix", "reliability", "thresholds", "suspects"


@dataclass
class ReportData:
    model: Row
    summary: Row
    labels: list[Row]
    confusion: list[Row]
    reliability: list[Row]
    thresholds: list[Row]
    suspects: list[Row]
    discriminative_tokens: dict[str, list[str]]
    # The rarer label of a model that has two, and its curve.
    positive_label: str | None
    precision_recall: list[Row]

    def get_commonest_label(self) -> Row:
        return max(self.labels, key=lambda row: row["support"])

    def list_most_misclassified_labels(self, max_count: int) -> list[str]:
        """Return, in alphabetical order, the `max_count` labels with the most false negatives."""
        rows = sorted(self.labels, key=lambda row: -row["support"] * (1 - (row["recall"] or 0)))
        return sorted((row["label"] for row in rows[:max_count]), key=str.casefold)

    def list_top_confusions(self) -> list[Row]:
        """Return the largest off-diagonal cells of the confusion matrix."""
        cells = [row for row in self.confusion if row["actual"] != row["predicted"]]
        return sorted(cells, key=lambda row: -row["documents"])[:_MAX_CONFUSIONS]


def fetch_report_data(model: Model, query: str | None) -> ReportData:
    """Evaluate `model` on `query`, or on its attached tables if that is None."""
    labels = model.bayes.rows(_LABELS_BY_SIZE, [model.name])
    positive_label = labels[0]["label"] if len(labels) == 2 else None
    names = [*_REPORTS, "precision_recall"] if positive_label else [*_REPORTS]
    reports: dict[str, list[Row]] = defaultdict(list)
    arguments = [model.name, query, names, _MAX_SUSPECTS, positive_label]
    for row in model.bayes.rows(_REPORT_ROWS, arguments):
        reports[row["value"]["report"]].append({"predicted": row["tag_text"]} | row["value"])
    (summary,) = reports["evaluate"]
    if not summary["documents"]:
        raise SetupError("There are no labelled rows to report on.")
    token_rows = model.bayes.rows(_DISCRIMINATIVE_TOKENS, [model.name, _MAX_TOKENS_PER_LABEL])
    return ReportData(
        model=model.describe(),
        summary=summary,
        labels=reports["label_report"],
        confusion=reports["confusion_matrix"],
        reliability=reports["reliability"],
        thresholds=reports["thresholds"],
        # Each batch of rows has its own suspects.
        suspects=sorted(reports["suspects"], key=lambda row: row["rank"])[:_MAX_SUSPECTS],
        discriminative_tokens={row["label"]: row["tokens"] for row in token_rows},
        positive_label=positive_label,
        precision_recall=reports["precision_recall"],
    )

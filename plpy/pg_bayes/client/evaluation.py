"""The operations that evaluate and tune a model.

`query` is a SELECT or an iterable of (doc, label) pairs. Without it, they read the attached tables.
"""

from .batches import Examples
from .model_base import ModelBase
from .operations import operation
from .steps import Row, Steps
from .values import Label, to_label


class EvaluationOperations(ModelBase):
    @operation
    def evaluate(self, query: Examples | None = None) -> Steps[Row]:
        """Return accuracy and other metrics, with each document's own training left out."""
        return self._fetch_row("evaluate", query=query)

    @operation
    def label_report(self, query: Examples | None = None) -> Steps[list[Row]]:
        """Return each label's precision, recall and F1."""
        return self._fetch_rows("label_report", query=query)

    @operation
    def confusion_matrix(self, query: Examples | None = None) -> Steps[list[Row]]:
        """Return the document count of each pair of actual and predicted label."""
        return self._fetch_rows("confusion_matrix", query=query)

    @operation
    def thresholds(self, query: Examples | None = None) -> Steps[list[Row]]:
        """Return the coverage and accuracy at several values of `min_probability`."""
        return self._fetch_rows("thresholds", query=query)

    @operation
    def reliability(self, query: Examples | None = None) -> Steps[list[Row]]:
        """Return the observed accuracy in each bin of predicted probability."""
        return self._fetch_rows("reliability", query=query)

    @operation
    def precision_recall(self, label: Label, query: Examples | None = None) -> Steps[list[Row]]:
        """Return the precision, recall and false-positive rate of `label` at each cut point."""
        return self._fetch_rows("precision_recall", to_label(label), query=query)

    @operation
    def suspects(self, query: Examples | None = None, top: int | None = None) -> Steps[list[Row]]:
        """Return the `top` rows that are most likely to be mislabelled."""
        return self._fetch_rows("suspects", query=query, top=top)

    @operation
    def calibrate(self, query: Examples | None = None) -> Steps[Row]:
        """Calibrate the probabilities, and return the metrics before and after."""
        return self._fetch_row("calibrate", query=query)

    @operation
    def refine(self, query: Examples | None = None) -> Steps[Row]:
        """Fit a margin layer, and return the validation accuracy before and after."""
        return self._fetch_row("refine", query=query)

    @operation
    def drop_refinement(self) -> Steps[None]:
        """Remove the margin layer, so that the model scores with its counts alone."""
        return self._execute("drop_refinement")

    @operation
    def tune(
        self,
        query: Examples | None = None,
        force: bool | None = None,
        apply: bool | None = None,
        refine: bool | None = None,
    ) -> Steps[list[Row]]:
        """Rebuild the model with the best settings found, and return one row for each trial.

        `apply=False` only reports the trials. `refine=True` tunes for a margin layer, and fits it.
        """
        return self._fetch_rows("tune", query=query, force=force, apply=apply, refine=refine)

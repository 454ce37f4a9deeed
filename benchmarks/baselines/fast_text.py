"""fastText's supervised classifier."""

import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

# It is in the extra `bench`, which the linters do not need.
lazy import fasttext

from ..harness.workloads import Workload
from .base import Baseline
from .scikit_learn import list_tokenizers

LABEL_PREFIX = "__label__"


class FastTextBaseline(Baseline):
    """Default settings on lowercase text, with word pairs if the pg_bayes model has them.

    Chinese is split into characters, with pairs. A row's tokens are `column=value`.
    """

    def __init__(
        self, workload: Workload, settings: Mapping[str, Any], epoch_count: int = 5
    ) -> None:
        super().__init__(workload)
        has_pairs = any(each["type"] == "pairs" for each in list_tokenizers(settings))
        self.options = {
            "epoch": epoch_count,
            "wordNgrams": 2 if has_pairs or workload.is_chinese else 1,
            "loss": "ova" if workload.is_multilabel else "softmax",
            # The command line's default. With few threads, some weights are left uninitialized.
            "thread": 12,
            "verbose": 0,
        }

    def _format_lines(self, docs: Sequence[Any]) -> list[str]:
        if self.workload.fields:
            template = " ".join(f"{name}=%s" for name in self.workload.fields)
            return [template % doc for doc in docs]
        lines = [doc.lower().replace("\n", " ") for doc in docs]
        return list(map(" ".join, lines)) if self.workload.is_chinese else lines

    def fit(self, docs: Sequence[Any], labels: Sequence[Any]) -> None:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            for line, label in zip(self._format_lines(docs), labels, strict=True):
                names = label if self.workload.is_multilabel else [label]
                print(*(LABEL_PREFIX + name for name in names), line, file=file)
            file.flush()
            self.model = fasttext.train_supervised(file.name, **self.options)

    def predict(self, docs: Sequence[Any]) -> Sequence[Sequence[Any]]:
        lines = self._format_lines(docs)
        if self.workload.is_multilabel:
            tag_lists, _ = self.model.predict(lines, k=-1, threshold=0.5)
            return [[[tag.removeprefix(LABEL_PREFIX) for tag in tags] for tags in tag_lists]]
        labels, probabilities = self.model.predict(lines)
        return (
            [best[0].removeprefix(LABEL_PREFIX) for best in labels],
            [float(best[0]) for best in probabilities],
        )

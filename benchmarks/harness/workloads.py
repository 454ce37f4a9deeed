"""Workloads: a corpus, an optional transformation of it, and the settings of its model."""

import csv
import gzip
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import Any

from .context import Context

# A doc (text, or a dict of columns) and its label (text, or a list for a multi-label model).
type Example = tuple[Any, Any]

MIN_SAMPLE_SIZE = 500


@dataclass(frozen=True)
class Workload:
    corpus: str
    # Arguments of `create_model`.
    settings: Mapping[str, Any] = field(default_factory=dict)
    # The size of a large table.
    row_count: int = 200_000
    # Whether the model has the settings that `tune` chooses.
    is_tuned: bool = False
    transform: Callable[[int, Example], Example] | None = None

    @property
    def fields(self) -> Mapping[str, str]:
        return self.settings.get("fields") or {}

    @property
    def is_multilabel(self) -> bool:
        return bool(self.settings.get("multilabel"))

    @property
    def is_chinese(self) -> bool:
        return self.corpus.startswith("zh_")

    @property
    def doc_expression(self) -> str:
        """The SQL expression for a doc, in a table with the alias `t`."""
        return "t" if self.fields else "body"

    @property
    def training_query(self) -> str:
        return f"SELECT {self.doc_expression}, label FROM training AS t"

    def read_split(self, context: Context, split: str) -> list[Example]:
        path = context.corpora_directory / self.corpus / f"{split}.csv.gz"
        csv.field_size_limit(2**31 - 1)
        with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
            examples = [self._parse_record(record) for record in csv.DictReader(file)]
        if self.transform:
            return [self.transform(index, example) for index, example in enumerate(examples)]
        return examples

    def sample_split(self, context: Context, split: str) -> list[Example]:
        """Return the split, or a seeded sample of it if `context.scale` is below 1."""
        examples = self.read_split(context, split)
        sample_size = context.scale_count(len(examples), MIN_SAMPLE_SIZE)
        if sample_size >= len(examples):
            return examples
        return random.Random(0).sample(examples, sample_size)

    def generate_rows(self, context: Context, row_count: int) -> list[Example]:
        """Repeat the test and training splits up to `row_count` rows.

        Every third repeated text gets a unique word, as a real vocabulary keeps growing.
        """
        examples = self.read_split(context, "test") + self.read_split(context, "train")
        return [
            (
                doc if self.fields or index < len(examples) or index % 3 else f"{doc} w{index:x}",
                label,
            )
            for index, (doc, label) in enumerate(islice(cycle(examples), row_count))
        ]

    def _parse_record(self, record: dict[str, str]) -> Example:
        label = record.pop("labels").split("|") if self.is_multilabel else record.pop("label")
        return record if self.fields else record["text"], label


_ACCENTS = str.maketrans("eu", "éü")
_PAIRS = {"tokenizer": ["words", "pairs"]}
_TFIDF = {"algorithm": "multinomial", "tfidf": True}
_ADULT_FIELDS = dict.fromkeys(
    ("age", "fnlwgt", "education_num", "capital_gain", "capital_loss", "hours_per_week"), "number"
) | dict.fromkeys(
    (
        "workclass",
        "education",
        "marital_status",
        "occupation",
        "relationship",
        "race",
        "sex",
        "native_country",
    ),
    "category",
)

WORKLOADS = {
    "sms_spam": Workload("sms_spam"),
    "rt_polarity": Workload("rt_polarity"),
    "trec6": Workload("trec6"),
    "youtube_spam": Workload("youtube_spam"),
    "banking77": Workload("banking77"),
    "20newsgroups": Workload("20newsgroups", row_count=20_000),
    "zh_thucnews": Workload("zh_thucnews", row_count=100_000),
    "accents": Workload(
        "rt_polarity", transform=lambda _, example: (example[0].translate(_ACCENTS), example[1])
    ),
    "1000_labels": Workload(
        "rt_polarity",
        row_count=50_000,
        transform=lambda index, example: (example[0], str(index % 1000)),
    ),
    "bernoulli": Workload("banking77", {"algorithm": "bernoulli"}, 100_000),
    "complement": Workload("banking77", {"algorithm": "complement"}, 100_000),
    "banking77_tfidf": Workload("banking77", _TFIDF),
    "20newsgroups_tfidf": Workload("20newsgroups", _TFIDF, 20_000),
    "banking77_pairs": Workload("banking77", _PAIRS),
    "20newsgroups_pairs": Workload("20newsgroups", _PAIRS, 20_000),
    "adult_rows": Workload("adult", {"algorithm": "categorical", "fields": _ADULT_FIELDS}),
    "reuters_tags": Workload("reuters", {"multilabel": True}, 20_000),
    "sms_spam_tuned": Workload("sms_spam", row_count=50_000, is_tuned=True),
    "banking77_tuned": Workload("banking77", row_count=50_000, is_tuned=True),
}


def select_workloads(names: str) -> dict[str, Workload]:
    """Return the workloads in the space-separated list `names`, as the cases of a part."""
    return {name: WORKLOADS[name] for name in names.split()}


TEXT_CORPORA = select_workloads(
    "20newsgroups banking77 rt_polarity sms_spam trec6 youtube_spam zh_thucnews"
)

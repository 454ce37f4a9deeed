"""River, bogofilter, and Naive Bayes as a SQL join."""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# It is in the extra `bench`, which the linters do not need.
lazy from river import feature_extraction, naive_bayes

from ..harness.context import Connection
from ..harness.workloads import Workload
from .base import Baseline


class RiverBaseline(Baseline):
    """River's incremental multinomial Naive Bayes, one document at a time."""

    def fit(self, docs: Sequence[Any], labels: Sequence[Any]) -> None:
        self.pipeline = feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()
        for doc, label in zip(docs, labels, strict=True):
            self.pipeline.learn_one(doc, label)

    def predict(self, docs: Sequence[Any]) -> Sequence[Sequence[Any]]:
        best = [
            max(self.pipeline.predict_proba_one(doc).items(), key=lambda item: item[1])
            for doc in docs
        ]
        return list(zip(*best, strict=True))


class BogofilterBaseline(Baseline):
    """Sends each doc as a mail body. It supports two labels, and treats the second as spam."""

    def __init__(self, workload: Workload, directory: Path) -> None:
        super().__init__(workload)
        self.directory = directory

    def _run_bogofilter(self, option: str, docs: Sequence[str]) -> bytes:
        separator = "From a Thu Jan  1 00:00:00 1970\n\n"
        mailbox = "".join(separator + doc.replace("From ", "from ") + "\n\n" for doc in docs)
        command = ["bogofilter", "-C", "-M", "-d", str(self.directory), "--charset-default=utf-8"]
        result = subprocess.run([*command, option], input=mailbox.encode(), stdout=subprocess.PIPE)
        # Statuses 0 to 2 are classifications.
        if result.returncode not in (0, 1, 2):
            result.check_returncode()
        return result.stdout

    def fit(self, docs: Sequence[Any], labels: Sequence[Any]) -> None:
        (self.directory / "wordlist.db").unlink(missing_ok=True)
        self.labels = sorted(set(labels))
        for option, selected in zip(("-n", "-s"), self.labels, strict=True):
            examples = zip(docs, labels, strict=True)
            self._run_bogofilter(option, [doc for doc, label in examples if label == selected])

    def predict(self, docs: Sequence[Any]) -> Sequence[Sequence[Any]]:
        scores = list(map(float, self._run_bogofilter("-TT", docs).split()))
        return (
            [self.labels[score > 0.5] for score in scores],
            [max(score, 1 - score) for score in scores],
        )


class SqlJoinBaseline:
    """Multinomial Naive Bayes as a join with a table of weights. It returns labels only."""

    TOKENS = "regexp_split_to_table(lower(body), '[^[:alnum:]]+') AS token"
    TRAIN = f"""
        DROP TABLE IF EXISTS weights, priors;
        CREATE TABLE weights AS SELECT token, label, count(*) AS count, ln(count(*) + 1) AS weight
        FROM training, {TOKENS} WHERE token <> '' GROUP BY token, label;
        CREATE INDEX ON weights (token);
        CREATE TABLE priors AS
        SELECT label, prior, ln(total + (SELECT count(DISTINCT token) FROM weights))::float8 AS cost
        FROM (SELECT label, ln(count(*)) AS prior FROM training GROUP BY label) AS p
        JOIN (SELECT label, sum(count) AS total FROM weights GROUP BY label) AS t USING (label);
        ANALYZE weights, priors"""
    CLASSIFY = f"""
        CREATE TABLE labelled AS
        SELECT DISTINCT ON (id) id, label FROM (
            SELECT id, label, sum(weight) AS weight,
                   max(count(*)) OVER (PARTITION BY id) AS token_count
            FROM unlabelled, {TOKENS} JOIN weights USING (token) GROUP BY id, label
        ) AS s JOIN priors USING (label) ORDER BY id, prior + weight - token_count * cost DESC"""

    def fit_table(self, connection: Connection) -> None:
        connection.execute(self.TRAIN)

    def classify_table(self, connection: Connection) -> None:
        connection.execute(self.CLASSIFY)

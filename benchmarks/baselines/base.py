"""The interface of a baseline that runs in the client: fetch the rows, predict, copy back."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import batched
from typing import Any

from ..harness.context import Connection
from ..harness.workloads import Workload

# A batch's dense matrix of scores stays small, which is faster than one call for the whole table.
BATCH_SIZE = 5000


class Baseline(ABC):
    def __init__(self, workload: Workload) -> None:
        self.workload = workload

    @abstractmethod
    def fit(self, docs: Sequence[Any], labels: Sequence[Any]) -> None:
        """Train from scratch. A doc is text, or a tuple of the workload's fields."""

    @abstractmethod
    def predict(self, docs: Sequence[Any]) -> Sequence[Sequence[Any]]:
        """Return columns: the labels and their probabilities, or for tags the lists of labels."""

    def fetch_columns(self, connection: Connection, table: str, column: str) -> list[list[Any]]:
        """Return the docs of `table`, and the values of `column`."""
        doc_columns = ", ".join(f'"{name}"' for name in self.workload.fields or ["body"])
        query = f"SELECT {column}, {doc_columns} FROM {table}"
        rows = connection.execute(query, binary=True).fetchall()
        docs = [row[1:] for row in rows] if self.workload.fields else [row[1] for row in rows]
        return [docs, [row[0] for row in rows]]

    def fit_table(self, connection: Connection) -> None:
        """Fetch the table `training`, and train on it."""
        self.fit(*self.fetch_columns(connection, "training", "label"))

    def classify_table(self, connection: Connection) -> None:
        """Fetch the table `unlabelled`, and copy the predictions to a new table `labelled`."""
        columns = {"id": "integer"} | (
            {"tags": "text[]"}
            if self.workload.is_multilabel
            else {"label": "text", "probability": "float8"}
        )
        definitions = ", ".join(map(" ".join, columns.items()))
        batches = (
            batched(values, BATCH_SIZE, strict=False)
            for values in self.fetch_columns(connection, "unlabelled", "id")
        )
        with connection.transaction():
            connection.execute(f"CREATE TABLE labelled ({definitions})")
            with connection.cursor().copy("COPY labelled FROM STDIN (FORMAT binary)") as copy:
                copy.set_types(list(columns.values()))
                for docs, ids in zip(*batches, strict=True):
                    for row in zip(ids, *self.predict(docs), strict=True):
                        copy.write_row(row)

"""Splits collections of docs and labels into batches, which are sent as JSON arrays."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

from .values import (
    Doc,
    Target,
    is_array,
    is_data_frame,
    normalize_doc,
    require_collection,
    to_target,
)

type Pairs = Iterable[tuple[Doc | None, Target | None]]
# The text of a SELECT, or the pairs that it would return.
type Examples = str | Pairs

# Each training batch ends in a compaction, so this matches the batch size of train_from.
_MAX_BATCH_SIZE = 11_000_000
_ROW_OVERHEAD = 200


@dataclass
class Batch:
    """Docs of one SQL type, with labels of one SQL type. A type is None if all values are."""

    docs: list[Any] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)
    doc_type: str | None = None
    label_type: str | None = None


def format_unnest(json_array: str, sql_type: str | None) -> str:
    """Return a set-returning SQL expression: each item of `json_array` as `sql_type`, in order."""
    if sql_type == "text[]":
        return f"""unnest(ARRAY(
            SELECT CASE WHEN json_typeof(item) = 'array'
                        THEN ARRAY(SELECT json_array_elements_text(item))::text END
            FROM json_array_elements({json_array}) AS item))::text[]"""
    # Every model accepts a NULL of type text.
    return f"json_array_elements_text({json_array})::{sql_type or 'text'}"


def list_doc_values(docs: Any, parameter: str) -> Iterable[Any]:
    """Return an iterable over the docs of a collection, a DataFrame or an array."""
    if is_data_frame(docs):
        if not docs.columns.is_unique:
            raise ValueError(f"{parameter} has several columns with the same name")
        columns = list(docs.columns)
        rows = docs.itertuples(index=False, name=None)
        return (dict(zip(columns, row, strict=True)) for row in rows)
    if is_array(docs) and docs.ndim > 1:
        if docs.shape[1:] != (1,):
            raise TypeError(f"{parameter} has shape {docs.shape}. Pass one column, or a DataFrame")
        docs = docs[:, 0]
    # A Series iterates many times faster as a list.
    return require_collection(docs.tolist() if hasattr(docs, "tolist") else docs, parameter)


def _list_pairs(pairs: Any) -> Iterable[Any]:
    """Return an iterable over `pairs`, which may be a DataFrame of a doc and a label column."""
    if not is_data_frame(pairs):
        return require_collection(pairs, "pairs")
    names = [str(name).casefold() for name in pairs.columns]
    if len(names) != 2 or names[0] in ("label", "labels") or names[1] in ("text", "doc"):
        raise ValueError(
            f"a DataFrame of pairs needs a doc column and then a label column, not {names}. "
            'Select them, as in frame[["text", "label"]]'
        )
    return zip(pairs.iloc[:, 0].tolist(), pairs.iloc[:, 1].tolist(), strict=True)


def split_pairs(pairs: Pairs) -> Iterator[Batch]:
    """Yield `pairs` in order, in batches of bounded size. A change of type starts a new batch."""
    batch, size = Batch(), 0
    doc_type: str | None
    for doc, label in _list_pairs(pairs):
        if type(doc) is str:
            doc_type, doc_size = "text", len(doc)
        else:
            doc, doc_type = normalize_doc(doc)
            doc_size = len(str(doc))
        if label is not None and type(label) is not str:
            label = to_target(label)
        label_type = None if label is None else "text[]" if type(label) is list else "text"
        if size > _MAX_BATCH_SIZE or doc_type != batch.doc_type or label_type != batch.label_type:
            if size > _MAX_BATCH_SIZE or has_type_conflict(batch, doc_type, label_type):
                yield batch
                batch, size = Batch(), 0
            batch.doc_type = doc_type or batch.doc_type
            batch.label_type = label_type or batch.label_type
        batch.docs.append(doc)
        batch.labels.append(label)
        size += _ROW_OVERHEAD + doc_size
    if batch.docs:
        yield batch


def split_docs(docs: Iterable[Any]) -> Iterator[Batch]:
    """Like `split_pairs`, for docs without labels."""
    return split_pairs(zip(docs, repeat(None)))


def has_type_conflict(batch: Batch, doc_type: str | None, label_type: str | None) -> bool:
    """Return whether `batch` already has another type of doc or label. None matches any type."""
    pairs = (batch.doc_type, doc_type), (batch.label_type, label_type)
    return any(old and new and old != new for old, new in pairs)

"""Converts Python, NumPy and pandas values to the forms that the SQL functions take.

NumPy and pandas are never imported here: a value of theirs implies that they are already loaded.
"""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from typing import Any, SupportsIndex

from psycopg.types.json import Jsonb

type Doc = str | Sequence[str] | Mapping[str, Any]
# A name, an object with options, or a chain of either.
type Tokenizer = str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]]
type Label = str | SupportsIndex | Enum
# One label, or several for a multi-label model.
type Target = Label | Sequence[Label] | set[str] | frozenset[str]


def _is_instance(value: object, module: str, class_name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), class_name, ()))


def is_data_frame(value: object) -> bool:
    return _is_instance(value, "pandas", "DataFrame")


def is_array(value: object) -> bool:
    return _is_instance(value, "numpy", "ndarray")


def is_missing(value: Any) -> bool:
    """Return whether `value` is None, a NaN, a NaT or pandas' NA."""
    if isinstance(value, float | Decimal) or _is_instance(value, "numpy", "generic"):
        return bool(value != value)
    pandas = sys.modules.get("pandas")
    return value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT))


def to_builtin(value: Any) -> Any:
    """Convert a NumPy scalar to the equivalent Python value. Return other values unchanged."""
    if type(value) is str or not _is_instance(value, "numpy", "generic"):
        return value
    if value.dtype.kind == "M":
        # At nanosecond precision, item() returns an integer.
        value = value.astype("datetime64[us]") if "ns" in value.dtype.name else value
    elif value.dtype.kind == "f":
        # item() would turn the float32 0.1 into 0.10000000149.
        return float(str(value))
    return value.item()


def dump_json(value: Any) -> str:
    """Serialize `value`. Types that JSON lacks become strings, and NaN and infinity null."""
    try:
        return json.dumps(value, default=_to_serializable, ensure_ascii=False, allow_nan=False)
    except ValueError:
        # The encoder has no hook for floats, but the decoder does.
        text = json.dumps(value, default=_to_serializable)
        return dump_json(json.loads(text, parse_constant=lambda _: None))


def _to_serializable(value: Any) -> object:
    if is_missing(value):
        return None
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Enum):
        return value.name
    if is_array(value):
        return list(value)
    builtin = to_builtin(value)
    return str(value) if builtin is value else builtin


def to_setting(value: Any) -> Any:
    """Convert a setting such as `tokenizer`: a string is unchanged, and a structure is JSON."""
    return value if value is None or isinstance(value, str) else Jsonb(value, dumps=dump_json)


def normalize_doc(doc: Any) -> tuple[Any, str | None]:
    """Return `doc` as a string, list or mapping, with its SQL type. A missing doc has neither."""
    if isinstance(doc, str):
        return doc, "text"
    if isinstance(doc, Mapping):
        return doc, "jsonb"
    if isinstance(doc, list | tuple) or is_array(doc):
        for token_type in set(map(type, doc)):
            if not issubclass(token_type, str | None):
                raise TypeError(f"a token cannot be of type {token_type.__name__}")
        return list(doc), "text[]"
    if is_missing(doc):
        return None, None
    if _is_instance(doc, "pandas", "Series") and all(isinstance(key, str) for key in doc.index):
        # One row of a DataFrame.
        return doc.to_dict(), "jsonb"
    raise TypeError(f"a document cannot be of type {type(doc).__name__}")


def to_doc(doc: Any) -> Any:
    """Convert `doc` to a query parameter."""
    if type(doc) is str:
        return doc
    value, sql_type = normalize_doc(doc)
    return Jsonb(value, dumps=dump_json) if sql_type == "jsonb" else value


def require_collection[T](items: Iterable[T], parameter: str) -> Iterable[T]:
    """Raise TypeError for a string or a mapping, which would iterate as characters or keys."""
    if isinstance(items, str | Mapping):
        raise TypeError(f"{parameter} takes a list, not one {type(items).__name__}")
    return items


def to_label(label: Any) -> str | None:
    """Return the text that SQL stores for `label`, or None if it is missing."""
    if label is None or type(label) is str:
        return label
    if isinstance(label, Enum):
        return label.name
    if is_missing(label):
        return None
    label = to_builtin(label)
    if isinstance(label, bool):
        return str(label).lower()
    if isinstance(label, str):
        return label
    # pandas stores an integer column as floats once it has a missing value.
    if isinstance(label, SupportsIndex) or (isinstance(label, float) and label.is_integer()):
        return str(int(label))
    raise TypeError(f"a label cannot be of type {type(label).__name__}")


def to_labels(labels: Iterable[Label] | None) -> list[str | None] | None:
    return None if labels is None else list(map(to_label, require_collection(labels, "among")))


def to_target(target: Any) -> str | list[str | None] | None:
    """Convert one label to text, or a collection of labels to a list."""
    is_collection = isinstance(target, list | tuple | set | frozenset) or is_array(target)
    return to_labels(target) if is_collection else to_label(target)

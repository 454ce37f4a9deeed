"""Replaces a published model whole, in one transaction, and removes one."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import psycopg
from psycopg import sql
from psycopg.rows import tuple_row
from psycopg.types.json import Jsonb

from ..client.steps import Connection, ProgressCallback
from ..errors import SetupError
from .remote import drop_schema, lock_remote, prepare_schema

type Part = tuple[dict[str, Any], bytes, dict[str, Any]]

_MODEL_TABLES = ("_published_weights", "_published_scopes", "_published_summaries")
_LOOKUP_TABLES = ("_characters", "_character_classes", "_number_bins")
_COPY_HEADER, _COPY_TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
# The columns of the view `models` that can change while the scores do not.
_VOLATILE_COLUMNS = ("owner", "pending", "bytes", "created_at")

# A cursor computes each part when it is fetched, and all under one snapshot.
_DECLARE_PARTS = """
DECLARE published_parts NO SCROLL CURSOR FOR
SELECT p.part::text, bayes._read_published_part(%(model)s, current_user, p.part, %(id)s),
       CASE WHEN p.part ? 'checksum'
            THEN (SELECT to_json(m)::text FROM bayes.models AS m WHERE m.model = %(model)s) END
FROM bayes._list_published_parts(%(model)s, current_user, %(table_ids)s::integer[]) AS p (part)
"""
_FIND_MODEL = """
SELECT coalesce(max(id) FILTER (WHERE name = %(model)s), max(id) + 1, 1),
       max(fingerprint) FILTER (WHERE name = %(model)s),
       ARRAY(SELECT DISTINCT unnest(table_ids) FROM bayes._published_models)
FROM bayes._published_models
"""


@contextmanager
def _open_parts(engine: Connection, parameters: dict[str, Any]) -> Iterator[Iterator[Part]]:
    """Yield an iterator over each part's description, its rows and, for the first, the summary."""

    def fetch_parts() -> Iterator[Part]:
        while row := cursor.execute("FETCH published_parts", prepare=False, binary=True).fetchone():
            yield json.loads(row[0]), row[1], json.loads(row[2] or "{}")

    with engine.transaction(), psycopg.Cursor(engine, row_factory=tuple_row) as cursor:
        cursor.execute(_DECLARE_PARTS, parameters, prepare=False)
        yield fetch_parts()
        cursor.execute("CLOSE published_parts", prepare=False)


def _insert_rows(remote: Connection, table: str, rows: str) -> None:
    """Insert `rows`, a JSON array of objects."""
    statement = "INSERT INTO {0} SELECT * FROM jsonb_populate_recordset(NULL::{0}, %s::jsonb)"
    remote.execute(sql.SQL(statement).format(sql.Identifier("bayes", table)), [rows])


def _delete_model(remote: Connection, model_id: int) -> None:
    remote.execute("DELETE FROM bayes._published_models WHERE id = %s", [model_id])
    for table in _MODEL_TABLES:
        remote.execute(f"DELETE FROM bayes.{table} WHERE model_id = %s", [model_id])


def _delete_unused_lookup_tables(remote: Connection) -> None:
    for table in _LOOKUP_TABLES:
        remote.execute(
            f"""DELETE FROM bayes.{table}
                WHERE table_id NOT IN (SELECT unnest(table_ids) FROM bayes._published_models)"""
        )


def _copy_parts(remote: Connection, parts: Iterator[Part], on_progress: ProgressCallback) -> None:
    for first in parts:
        if first[0]["table"] != "_published_weights":
            _insert_rows(remote, first[0]["table"], first[1].decode())
            continue
        # All the remaining parts are weights. The server loads one while the next is computed.
        with remote.cursor().copy(
            "COPY bayes._published_weights FROM STDIN (FORMAT binary)"
        ) as copy:
            copy.write(_COPY_HEADER)
            for index, (part, rows, _) in enumerate(chain([first], parts), 1):
                copy.write(rows)
                on_progress("Publishing", index, part["range_count"])
            copy.write(_COPY_TRAILER)


def _vacuum_tables(remote: Connection) -> None:
    """Make the old rows' space reusable. Truncating a table would lock its readers out."""
    tables = ", ".join(f"bayes.{table}" for table in (*_MODEL_TABLES, "_published_models"))
    remote.execute(f"VACUUM (TRUNCATE false, INDEX_CLEANUP on, SKIP_LOCKED) {tables}")


def publish_model(
    engine: Connection, remote: Connection, model: str, on_progress: ProgressCallback
) -> bool:
    """Publish `model`, unless `remote` has it as it is. Return whether it was published."""
    # The lock precedes the engine's snapshot, so that an older model never replaces a newer one.
    with lock_remote(remote) as state:
        prepare_schema(remote, state)
        ((model_id, old_fingerprint, table_ids),) = remote.execute(_FIND_MODEL, {"model": model})
        with _open_parts(engine, {"model": model, "id": model_id, "table_ids": table_ids}) as parts:
            description, _, summary = next(parts)
            stable = {name: summary[name] for name in summary if name not in _VOLATILE_COLUMNS}
            fingerprint = hashlib.sha256(json.dumps([description, stable]).encode()).hexdigest()
            if fingerprint == old_fingerprint:
                return False
            _delete_model(remote, model_id)
            row = description | {
                "id": model_id,
                "name": model,
                "fingerprint": fingerprint,
                "table_ids": [table["table_id"] for table in description["tables"]],
            }
            _insert_rows(remote, "_published_models", json.dumps([row]))
            remote.execute(
                "INSERT INTO bayes._published_summaries VALUES (%s, %s, now(), %s, %s)",
                [model_id, model, Jsonb(summary | {"pending": 0}), Jsonb(description["labels"])],
            )
            _copy_parts(remote, parts, on_progress)
        _delete_unused_lookup_tables(remote)
    if old_fingerprint:
        _vacuum_tables(remote)
    return True


def unpublish_model(remote: Connection, model: str) -> bool:
    """Remove `model`, and with the last model the schema. Return whether the schema was dropped."""
    with lock_remote(remote) as state:
        query = "SELECT name, id FROM bayes._published_models"
        model_ids = dict(remote.execute(query).fetchall() if state.relations else ())
        if model not in model_ids:
            raise SetupError(f'The remote database has no published model "{model}".')
        if len(model_ids) == 1 and drop_schema(remote):
            return True
        _delete_model(remote, model_ids[model])
        _delete_unused_lookup_tables(remote)
    _vacuum_tables(remote)
    return False

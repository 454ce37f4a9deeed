"""Keeps a table in the engine's database equal to a remote query. An attachment does the training.

Each row has a hash, and the hashes fall into buckets. Only the buckets whose count or sum differs
are compared row by row, and only the texts of new hashes are fetched.
"""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg import sql
from psycopg.rows import tuple_row

from ..client.steps import Connection, ProgressCallback, Query
from .source_query import SourceQuery, plan_source_query

_SCHEMA_PREFIX = "bayes_mirror_"
_BUCKET = sql.SQL("(hash & 16383)")
_ROWS_PER_PROGRESS = 10_000

# A mirror's comment is the seed of its hashes.
_LIST_MIRRORS = f"""
SELECT n.nspname, obj_description(c.oid, 'pg_class')::bigint,
       ARRAY(SELECT a.model FROM bayes.attachments AS a WHERE a.source = c.oid),
       ARRAY(SELECT t.atttypid::regtype::text FROM pg_attribute AS t
             WHERE t.attrelid = c.oid AND t.attname IN ('doc', 'label') ORDER BY t.attnum)
FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE starts_with(n.nspname, '{_SCHEMA_PREFIX}') AND c.relname = 'examples'
"""
_CREATE_MIRROR = """
CREATE SCHEMA {schema};
CREATE TABLE {table} (hash bigint NOT NULL, doc {doc_type}, label {label_type}, weight float8);
COMMENT ON TABLE {table} IS {seed}
"""
_SUMMARIZE_BUCKETS = "SELECT {bucket}, count(*), sum(hash)::text FROM {rows} AS r GROUP BY 1"
# A row whose hash the mirror has comes without its doc.
_COPY_BUCKETS = """
COPY (
    SELECT hash, CASE WHEN known IS NULL THEN doc END, label, weight
    FROM {rows} AS r LEFT JOIN pg_catalog.unnest({hashes}::bigint[]) AS known ON known = hash
    WHERE {bucket} = ANY ({buckets}::bigint[])
) TO STDOUT
"""
_COUNT_SURPLUS = """
CREATE TEMPORARY TABLE bayes_surplus AS
SELECT hash, sum(copies) AS copies FROM (
    SELECT hash, 1 AS copies FROM {table} WHERE {bucket} = ANY ({buckets}::bigint[])
    UNION ALL SELECT hash, -1 FROM pg_temp.bayes_fetched WHERE doc IS NULL
) AS r GROUP BY hash HAVING sum(copies) <> 0;
ANALYZE pg_temp.bayes_surplus
"""
_DELETE_SURPLUS = """
DELETE FROM {table} WHERE ctid = ANY (ARRAY(
    SELECT r.ctid FROM (
        SELECT m.ctid, s.copies, row_number() OVER (PARTITION BY hash) AS copy
        FROM {table} AS m JOIN pg_temp.bayes_surplus AS s USING (hash)
    ) AS r WHERE r.copy <= r.copies))
"""
_INSERT_MISSING = """
INSERT INTO {table}
SELECT * FROM pg_temp.bayes_fetched WHERE doc IS NOT NULL
UNION ALL
SELECT r.hash, r.doc, r.label, r.weight FROM (
    SELECT DISTINCT ON (hash) m.*, s.copies
    FROM {table} AS m JOIN pg_temp.bayes_surplus AS s USING (hash) WHERE s.copies < 0
) AS r, generate_series(1, -r.copies)
"""


@dataclass(frozen=True)
class Mirror:
    engine: Connection
    schema: str
    seed: int
    is_attached: bool

    @property
    def table(self) -> sql.Identifier:
        return sql.Identifier(self.schema, "examples")

    def execute(self, template: str, **values: Any) -> psycopg.Cursor[Any]:
        statement = sql.SQL(template).format(table=self.table, bucket=_BUCKET, **values)
        return psycopg.Cursor(self.engine, row_factory=tuple_row).execute(statement, prepare=False)


def _open_mirror(engine: Connection, model: str, source: SourceQuery) -> Mirror:
    """Return the model's mirror, which is created if it has none with the types of `source`."""
    schema = _SCHEMA_PREFIX + hashlib.sha256(model.encode()).hexdigest()[:16]
    mirrors = {row[0]: row[1:] for row in Query(_LIST_MIRRORS).run(engine)}
    # A renamed model keeps its mirror.
    if schema in mirrors and mirrors[schema][1]:
        schema = _SCHEMA_PREFIX + secrets.token_hex(8)
    schema = next((name for name in mirrors if model in mirrors[name][1]), schema)
    if schema in mirrors:
        seed, models, column_types = mirrors[schema]
        mirror = Mirror(engine, schema, seed, bool(models))
        if models and column_types == [source.doc_type, source.label_type]:
            return mirror
        mirror.execute("TRUNCATE {table}")
        if models:
            mirror.execute(
                "SELECT bayes.detach({model}, {name})", model=model, name=f"{schema}.examples"
            )
        mirror.execute("DROP TABLE {table}; DROP SCHEMA {schema}", schema=sql.Identifier(schema))
    mirror = Mirror(engine, schema, secrets.randbits(62), is_attached=False)
    mirror.execute(
        _CREATE_MIRROR,
        schema=sql.Identifier(schema),
        doc_type=sql.SQL(source.doc_type),
        label_type=sql.SQL(source.label_type),
        seed=str(mirror.seed),
    )
    return mirror


def _copy_rows(
    remote: Connection,
    statement: sql.Composed,
    mirror: Mirror,
    target: sql.Composable,
    on_progress: ProgressCallback,
    total: int | None = None,
) -> int:
    """Stream the COPY `statement` into the table `target`, and return the number of rows."""
    row_count, chunk = 0, bytearray()
    on_progress("Fetching rows", 0, total)
    with (
        psycopg.Cursor(mirror.engine).copy(
            sql.SQL("COPY {} FROM STDIN (ENCODING 'UTF8')").format(target)
        ) as writer,
        remote.cursor().copy(statement) as reader,
    ):
        for row_count, row in enumerate(iter(reader.read, b""), 1):
            chunk += row
            if len(chunk) > 100_000 or not row_count % _ROWS_PER_PROGRESS:
                writer.write(bytes(chunk))
                chunk.clear()
                on_progress("Fetching rows", row_count, total)
        writer.write(bytes(chunk))
    return row_count


def _format_array(numbers: Any) -> str:
    return "{" + ",".join(map(str, numbers)) + "}"


def _fetch_changes(
    remote: Connection, rows: sql.Composable, mirror: Mirror, on_progress: ProgressCallback
) -> str | None:
    """Fill the table `bayes_fetched` with the buckets that differ, and return them as an array."""
    on_progress("Comparing rows", 0, None)
    remote_sums = set(remote.execute(sql.SQL(_SUMMARIZE_BUCKETS).format(bucket=_BUCKET, rows=rows)))
    local_sums = set(mirror.execute(_SUMMARIZE_BUCKETS, rows=mirror.table))
    if remote_sums == local_sums:
        return None
    buckets = _format_array({bucket for bucket, _, _ in remote_sums ^ local_sums})
    ((hashes,),) = mirror.execute(
        """SELECT ARRAY(SELECT DISTINCT hash FROM {table}
                        WHERE {bucket} = ANY ({buckets}::bigint[]))::text""",
        buckets=buckets,
    )
    mirror.execute("CREATE TEMPORARY TABLE bayes_fetched (LIKE {table})")
    statement = sql.SQL(_COPY_BUCKETS).format(
        rows=rows, bucket=_BUCKET, buckets=buckets, hashes=hashes
    )
    total = sum(row_count for _, row_count, _ in remote_sums - local_sums)
    _copy_rows(remote, statement, mirror, sql.SQL("pg_temp.bayes_fetched"), on_progress, total)
    return buckets


def update_mirror(
    engine: Connection, remote: Connection, model: str, query: str, on_progress: ProgressCallback
) -> dict[str, Any]:
    """Make `model`'s mirror equal to `query`. Return its name, and the rows added and removed."""
    with engine.transaction():
        # The lock precedes the remote snapshot, so that older rows never replace newer ones.
        Query("SELECT pg_advisory_xact_lock(hashtext('pg_bayes sync'), hashtext(%s))", [model]).run(
            engine
        )
        settings = "SELECT fields IS NOT NULL, multilabel FROM bayes.models WHERE model = %s"
        ((has_fields, multilabel),) = Query(settings, [model]).run(engine)
        with remote.transaction():
            remote.execute(
                """SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;
                   SET LOCAL extra_float_digits = 1; SET LOCAL jit = off"""
            )
            source = plan_source_query(engine, remote, query, has_fields, multilabel)
            mirror = _open_mirror(engine, model, source)
            rows, added, removed = source.format_hashed_rows(mirror.seed), 0, 0
            buckets = (
                _fetch_changes(remote, rows, mirror, on_progress) if mirror.is_attached else None
            )
            if not mirror.is_attached:
                statement = sql.SQL("COPY {} TO STDOUT").format(rows)
                added = _copy_rows(remote, statement, mirror, mirror.table, on_progress)
        on_progress("Training", 0, None)
        if not mirror.is_attached:
            mirror.execute("ANALYZE {table}")
            mirror.execute(
                "SELECT bayes.attach({model}, {name}, 'doc', 'label', weight_column => 'weight')",
                model=model,
                name=f"{mirror.schema}.examples",
            )
        elif buckets:
            mirror.execute(_COUNT_SURPLUS, buckets=buckets)
            removed = mirror.execute(_DELETE_SURPLUS).rowcount
            added = mirror.execute(_INSERT_MISSING).rowcount
            mirror.execute("DROP TABLE pg_temp.bayes_fetched, pg_temp.bayes_surplus")
    return {"added": added, "removed": removed, "mirror": f"{mirror.schema}.examples"}

"""Reads the user's query on the remote database, with a hash for each row. It only SELECTs."""

from dataclasses import dataclass

from psycopg import sql
from psycopg.postgres import types

from ..client.steps import Connection, Query
from ..errors import SetupError

_NUMBER_TYPES = {
    types[name].oid for name in ("int2", "int4", "int8", "float4", "float8", "numeric")
}
# As in `bayes._format_doc`, which the remote database may not have yet.
_ROW_FORMATS = """
SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL IntervalStyle = 'postgres';
SET LOCAL bytea_output = 'hex'
"""


@dataclass(frozen=True)
class SourceQuery:
    """`rows` selects doc, label and weight. The types are those of the mirror's columns."""

    rows: sql.Composable
    doc_type: str
    label_type: str

    def format_hashed_rows(self, seed: int) -> sql.Composable:
        """Return a subquery of hash, doc, label and weight."""
        return sql.SQL(
            """(SELECT pg_catalog.hashfloat8extended(
                    coalesce(r.weight, 0),
                    pg_catalog.hashtextextended(r.label, pg_catalog.hashtextextended(r.doc, {}))
                ) AS hash, r.*
                FROM ({}) AS r)"""
        ).format(seed, self.rows)


def plan_source_query(
    engine: Connection, remote: Connection, query: str, has_fields: bool, multilabel: bool
) -> SourceQuery:
    """Validate `query`, which has the columns that `train_from` takes. Call it in a transaction."""
    ((text,),) = Query(
        "SELECT bayes._format_subquery(%s, 'SELECT body, team FROM tickets')", [query]
    ).run(engine)
    subquery = sql.SQL(text)
    # The binary protocol takes only one statement.
    cursor = remote.execute(sql.SQL("SELECT * FROM {} AS q LIMIT 0").format(subquery), binary=True)
    columns = cursor.description or []
    extra = {column.name: column.type_code for column in columns[2:]}
    if len(columns) != 2 + len(extra.keys() & {"weight", "id"}):
        raise SetupError(
            f"The query has the columns ({', '.join(column.name for column in columns)}). Select "
            "the document, then the label, and optionally columns named weight and id."
        )
    if "weight" in extra and extra["weight"] not in _NUMBER_TYPES:
        raise SetupError("The query's column weight is not a number. Cast it to one.")
    categories = "SELECT typcategory FROM pg_catalog.pg_type WHERE oid = %s"
    ((doc_category,),), ((label_category,),) = (
        remote.execute(categories, [column.type_code]) for column in columns[:2]
    )
    if not has_fields and doc_category not in "SA":
        raise SetupError("The document must be text or an array of tokens. A row needs --fields.")
    if label_category == "A" and not multilabel:
        raise SetupError("The label is an array, which needs --multilabel.")
    doc = "q.doc::text"
    if has_fields and doc_category != "S":
        remote.execute(_ROW_FORMATS)
        doc = "pg_catalog.to_json(q.doc)::text"
    rows = sql.SQL(
        f"""SELECT {doc} COLLATE "C" AS doc, q.label::text COLLATE "C" AS label,
                   {"q.weight" if "weight" in extra else "1"}::float8 AS weight
            FROM (SELECT * FROM {{}} AS q OFFSET 0) AS q (doc, label)
            WHERE pg_catalog.num_nulls(q.doc, q.label) = 0"""
    ).format(subquery)
    doc_type = "jsonb" if has_fields else "text[]" if doc_category == "A" else "text"
    return SourceQuery(rows, doc_type, "text[]" if multilabel else "text")

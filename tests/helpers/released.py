"""Reads the 0.1.0 fixtures, and observes a database the same way before and after an upgrade.

Everything here is SQL that 0.1.0 documents, so it runs on that release and on later ones.
"""

import json
import lzma
from pathlib import Path

from psycopg.errors import InsufficientPrivilege
from psycopg.types.json import Jsonb

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "release_0_1"
ROLES = ("app_owner", "app_manager", "app_trainer", "app_reader", "app_unprivileged")
# `models.tokenizer` is omitted: an upgrade may write out the defaults that it relied on.
MODEL_VIEW_COLUMNS = {
    "labels": "tenant, label, documents",
    "tokens": "tenant, token, label, count, quality",
    "models": """algorithm, fields, multilabel, alpha, prior, tfidf, calibrated, labels, documents,
                 tokens""",
}
# Each statement requires one more privilege than the one before.
PRIVILEGE_PROBES = {
    "read": "SELECT bayes.explain('plain', 'cash')",
    "train": "SELECT bayes.train('plain', 'cash', 'spam')",
    "manage": "SELECT bayes.decay('plain', 0.5)",
}


def read_fixture(name):
    return lzma.decompress((FIXTURE_DIRECTORY / f"{name}.xz").read_bytes())


def read_json_fixture(name):
    return json.loads(read_fixture(name))


def create_roles(session):
    """Create the roles that the dumps refer to."""
    for role in ROLES:
        session.run(f"CREATE ROLE {role} LOGIN")


def get_sql_type(value):
    """Return the SQL type of a document or label."""
    return {str: "text", list: "text[]", dict: "jsonb"}[type(value)]


def adapt_value(value):
    return Jsonb(value) if isinstance(value, dict) else value


def call_model_function(session, function, model, *values, columns="*"):
    """Return the rows of `bayes.<function>(model, *values)`. `values` are documents and labels."""
    placeholders = "".join(f", %s::{get_sql_type(value)}" for value in values)
    query = f"SELECT {columns} FROM bayes.{function}(%s{placeholders})"
    return session.rows(query, model, *map(adapt_value, values))


def read_json_rows(session, query, *arguments):
    """Return the rows of `query` as they are after a round trip through JSON."""
    return json.loads(json.dumps(session.rows(query, *arguments)))


def observe_model(session, model, docs):
    """Return the view rows of `model`, and its tokens, label and scores for each of `docs`."""
    state = {
        view: read_json_rows(
            session,
            f"SELECT {columns} FROM bayes.{view} WHERE model = %s ORDER BY 1, 2, 3",
            model,
        )
        for view, columns in MODEL_VIEW_COLUMNS.items()
    }
    for function in ("tokenize", "classify"):
        state[function] = [call_model_function(session, function, model, doc)[0][0] for doc in docs]
    score_columns = "label, probability, log_score"
    state["scores"] = [
        {
            label: scores
            for label, *scores in call_model_function(
                session, "scores", model, doc, columns=score_columns
            )
        }
        for doc in docs
    ]
    return state


def observe_statements(session, statements, model, docs):
    """Run `statements` and roll them back. Return each one's rows and resulting model state."""
    observations = []
    with session.connection.transaction(force_rollback=True):
        for statement in statements:
            cursor = session.run(statement)
            rows = [list(row) for row in cursor] if "RETURNING" in statement else None
            observations.append({"rows": rows, "state": observe_model(session, model, docs)})
    return observations


def observe_access(session):
    """Return the owners, the grants, and the privileges that each role has in effect on `plain`."""
    privileges_by_role = {role: [] for role in ROLES}
    for role, privileges in privileges_by_role.items():
        for privilege, statement in PRIVILEGE_PROBES.items():
            try:
                with session.connection.transaction(force_rollback=True):
                    session.run(f"SET LOCAL ROLE {role}; {statement}")
            except InsufficientPrivilege:
                continue
            privileges.append(privilege)
    return {
        "owners": read_json_rows(session, "SELECT model, owner FROM bayes.models ORDER BY 1"),
        "grants": read_json_rows(
            session, "SELECT model, role, privilege FROM bayes.grants ORDER BY 1, 2"
        ),
        "privileges": privileges_by_role,
    }


def observe_attachments(session):
    return read_json_rows(
        session,
        """SELECT model, source::text, doc_column, label_column, only_if, weight_column,
                  predict_into, probability_into, min_probability, self_train
           FROM bayes.attachments ORDER BY 1, 2""",
    )


def observe_user_views(session):
    """Return the metadata of every view in `public`, and the rows of those that only read."""
    metadata = read_json_rows(
        session,
        """SELECT relname, relowner::regrole::text, reloptions, obj_description(oid, 'pg_class'),
                  has_table_privilege('app_reader', oid, 'SELECT'),
                  ARRAY(SELECT attname || ' ' || atttypid::regtype FROM pg_attribute
                        WHERE attrelid = c.oid ORDER BY attnum)
           FROM pg_class AS c WHERE relnamespace = 'public'::regnamespace AND relkind = 'v'
           ORDER BY 1""",
    )
    queries = {
        "classified": "TABLE classified ORDER BY id",
        "evaluation": "TABLE evaluation",
        "all_models": "SELECT model, algorithm, labels, documents FROM all_models ORDER BY 1",
    }
    rows = {view: read_json_rows(session, query) for view, query in queries.items()}
    return {"metadata": metadata, "rows": rows}

"""Every algorithm and document type stays in sync with a table, and fills in predictions."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from psycopg.types.json import Jsonb

from tests.helpers.attachments import list_problems
from tests.helpers.database import assert_sqlstate
from tests.helpers.model_configs import MODEL_CONFIGS, read_model_state

WRITES = st.lists(
    st.tuples(
        st.sampled_from(
            ["insert", "insert", "new doc", "relabel", "delete", "rollback", "compact"]
        ),
        st.integers(0, 3),
        st.integers(0, 9),
    ),
    min_size=8,
    max_size=20,
)
STATEMENTS = {
    "insert": "INSERT INTO t (id, doc, label) VALUES (%(id)s, %(doc)s, %(label)s)",
    "new doc": "UPDATE t SET doc = %(doc)s WHERE id = %(id)s",
    "relabel": "UPDATE t SET label = %(label)s WHERE id = %(id)s",
    "delete": "DELETE FROM t WHERE id = %(id)s",
    "compact": "SELECT bayes.compact('m')",
}
CREATE_PEOPLE = """
CREATE TYPE mood AS ENUM ('calm', 'cross');
CREATE TABLE people (
    id integer, "My note" text, age numeric, moods mood[], born timestamptz, shop text,
    label text, predicted text);
SELECT bayes.create_model(name, fields => '{"My note": "text", "age": "number",
    "moods": "category", "born": "category", "shop": "tenant"}')
FROM unnest(ARRAY['m', 'fresh']) AS name;
SELECT bayes.attach('m', 'people', label_column => 'label', predict_into => 'predicted');
INSERT INTO people VALUES
    (1, 'pays late', 30, '{calm}', '2000-01-01 12:00Z', 'north', 'risk'),
    (2, 'pays early', 'NaN', '{calm,cross}', NULL, 'north', 'safe'),
    (3, NULL, NULL, NULL, NULL, NULL, 'safe'),
    (4, 'pays late', 1e200, '{}', 'infinity', 'south', 'safe')"""


@pytest.mark.parametrize("config", MODEL_CONFIGS, ids=str)
def test_any_write_sequence_equals_training_from_scratch(db, bayes, config):
    examples = config.examples(10, 10)
    doc_type = {dict: "jsonb", list: "text[]", str: "text"}[type(examples[0][0])]
    is_multilabel = config.settings.get("multilabel")
    label_type = "text[]" if is_multilabel else "text"
    db.run(
        f"CREATE TABLE t (id integer, doc {doc_type}, label {label_type}, predicted {label_type})"
    )

    def run_write(action, row_id, index):
        doc, label = examples[index]
        values = {"id": row_id, "doc": Jsonb(doc) if doc_type == "jsonb" else doc, "label": label}
        db.connection.execute(STATEMENTS[action], values)

    @settings(max_examples=2)
    @given(WRITES)
    def check_property(writes):
        for action, row_id, index in writes:
            with db.connection.transaction(force_rollback=action == "rollback"):
                run_write("delete" if action == "rollback" else action, row_id, index)
        fresh, docs = config.create(bayes, "fresh"), [doc for doc, _ in examples[:4]]
        fresh.train_from("SELECT doc, label FROM t")
        assert read_model_state(db, model, docs) == read_model_state(db, fresh, docs)
        assert list_problems(db) == []

    model = config.create(bayes)
    for index in range(4):
        run_write("insert", index, index)
    db.run("SELECT bayes.attach('m', 't', 'doc', 'label', predict_into => 'predicted')")
    check_property()
    db.run("UPDATE t SET predicted = NULL")
    scoring_function = "tags" if is_multilabel else "classify"
    db.run("CREATE TABLE refilled AS SELECT ctid AS row_ctid, doc, predicted FROM t")
    for row_ctid, predicted in db.rows("SELECT row_ctid, predicted FROM refilled"):
        with db.connection.transaction(force_rollback=True):
            db.run("DELETE FROM t WHERE ctid = %s", row_ctid)
            query = f"SELECT bayes.{scoring_function}('m', doc) FROM refilled WHERE row_ctid = %s"
            assert predicted == db.value(query, row_ctid)
    db.run("TRUNCATE t")
    assert db.contents("m") == ([], [])


def test_model_with_fields_reads_columns_by_field_name(db):
    db.run("SET TimeZone = 'UTC';" + CREATE_PEOPLE)
    db.run("SELECT bayes.train_from('fresh', 'SELECT p, label FROM people AS p')")
    assert db.contents("m") == db.contents("fresh")
    insert = (
        """INSERT INTO people ("My note", shop) VALUES ('late again', %s) RETURNING predicted"""
    )
    assert (db.value(insert, "north"), db.value(insert, "east")) == ("risk", None)


def test_row_is_untrained_in_session_with_other_settings(db):
    db.run(CREATE_PEOPLE)
    other = db.session()
    other.run("SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'German'")
    other.run("UPDATE people SET age = age + 10; DELETE FROM people")
    assert db.contents("m") == ([], [])


def test_oversized_field_does_not_fail_write(db):
    db.run(CREATE_PEOPLE)
    before = db.contents("m")
    db.run(
        """INSERT INTO people (id, "My note", shop, label)
           VALUES (9, repeat('long ', 4000000), 'north', 'risk')"""
    )
    assert db.contents("m") != before
    db.run("DELETE FROM people WHERE id = 9")
    assert db.contents("m") == before


def test_renaming_field_column_is_rejected(db):
    db.run(CREATE_PEOPLE)
    with assert_sqlstate("55000", "is a field"):
        db.run("ALTER TABLE people RENAME age TO years")


def test_rebuild_with_other_fields_tracks_their_columns(db):
    db.run(CREATE_PEOPLE)
    db.run("""SELECT bayes.rebuild('m', fields => '{"id": "category"}')""")
    db.run("UPDATE people SET id = 7 WHERE id = 1")
    db.run("""SELECT bayes.rebuild('fresh', 'SELECT p, label FROM people AS p',
                                   fields => '{"id": "category"}')""")
    assert db.contents("m") == db.contents("fresh")


def test_whole_row_has_same_tokens_in_any_time_zone(db):
    db.run(CREATE_PEOPLE + "; SET TimeZone = 'Asia/Tokyo'")
    db.run("SELECT bayes.train_from('fresh', 'SELECT p, label FROM people AS p')")
    assert db.contents("m") == db.contents("fresh")


def test_composite_field_is_rejected(db):
    db.run(
        """CREATE TYPE pair AS (a integer, b text);
           CREATE TABLE t (shop pair, body text, label text);
           SELECT bayes.create_model('m', fields => '{"shop": "tenant", "body": "text"}')"""
    )
    with assert_sqlstate("22023", "composite"):
        db.run("SELECT bayes.attach('m', 't', label_column => 'label')")


@pytest.mark.parametrize("column", ["text[]", "char(5)[]"])
def test_tags_exclude_nulls_and_padding(db, column):
    db.run(
        f"""CREATE TABLE t (body text, tags {column});
            SELECT bayes.create_model('m', multilabel => true);
            SELECT bayes.attach('m', 't', 'body', 'tags');
            INSERT INTO t VALUES ('a', '{{py,NULL}}'), ('b', '{{NULL}}')"""
    )
    assert db.rows("SELECT label, documents FROM bayes.labels") == [("py", 1)]
    assert db.value("SELECT documents FROM bayes.models") == 2


def test_non_object_document_does_not_hide_change_by_another_trigger(db):
    db.run(
        """CREATE TABLE t (doc jsonb, team text);
           SELECT bayes.create_model('m', fields => '{"a": "text"}');
           SELECT bayes.attach('m', 't', 'doc', 'team');
           CREATE FUNCTION uppercase_team() RETURNS trigger LANGUAGE plpgsql AS
           'BEGIN UPDATE t SET team = upper(team) WHERE doc = new.doc; RETURN NULL; END';
           CREATE TRIGGER uppercase_team AFTER INSERT ON t
               FOR EACH ROW EXECUTE FUNCTION uppercase_team();
           INSERT INTO t VALUES ('{"a": "b"}', 'x'), ('null', 'y')"""
    )
    assert db.rows("SELECT label, documents FROM bayes.labels") == [("X", 1)]


@pytest.mark.parametrize(
    ("column_type", "values", "setting"),
    [
        ("interval", ("1 day 02:00", "3 years"), "IntervalStyle = 'iso_8601'"),
        ("daterange", ("[2020-01-02,)", "[2021-03-04,)"), "DateStyle = 'German'"),
        ("bytea", ("ab", "cd"), "bytea_output = 'escape'"),
        ("float8", ("0.1234567891", "0.9876543219"), "extra_float_digits = -9"),
    ],
)
def test_row_is_classified_alike_in_any_session(db, column_type, values, setting):
    db.run(
        f"""CREATE TABLE t (value {column_type}, label text);
            SELECT bayes.create_model('m', fields => '{{"value": "category"}}');
            SELECT bayes.attach('m', 't', label_column => 'label')"""
    )
    db.run("INSERT INTO t VALUES (%s, 'a'), (%s, 'b')", *values)
    db.run(f"SET {setting}")
    assert db.rows("SELECT bayes.classify('m', t) FROM t ORDER BY label") == [("a",), ("b",)]

"""fill_predictions writes what the trigger would, in committed batches."""

import psycopg
import pytest

from tests.helpers.database import assert_sqlstate
from tests.helpers.evaluation import generate_topic_corpus, load_examples
from tests.helpers.model_configs import MODEL_CONFIGS

FILL = "CALL bayes.fill_predictions('m', 'examples', batch_size => 40)"
OVERWRITE = "CALL bayes.fill_predictions('m', 'examples', overwrite => true)"
PREDICTIONS = "SELECT guess::text, round(probability::numeric, 5) FROM examples ORDER BY id"


def attach_examples(db, bayes, guess_type="text", options=""):
    """Half of the rows are labelled, and some have an unknown word or no doc."""
    load_examples(db, generate_topic_corpus(1, 300))
    db.run("UPDATE examples SET label = NULL WHERE mod(id, 2) = 0")
    db.run("INSERT INTO examples VALUES (300, 'unknown', NULL), (301, NULL, 'art')")
    db.run(f"ALTER TABLE examples ADD guess {guess_type}, ADD probability float8")
    bayes.create_model("m")
    db.run(
        f"""SELECT bayes.attach('m', 'examples', 'doc', 'label', predict_into => 'guess',
            probability_into => 'probability' {options})"""
    )


def assert_fill_equals_trigger(db):
    db.run(FILL)
    actual = db.rows(PREDICTIONS)
    db.run("UPDATE examples SET guess = NULL")
    assert actual == db.rows(PREDICTIONS)
    assert any(guess for guess, _ in actual)


@pytest.mark.parametrize(
    ("guess_type", "options"),
    [
        ("text", ", min_probability => 0.8"),
        ("topic", ""),
        ("text REFERENCES topics", ""),
        ("text", """, self_train => '{"art": {"above": 0.9, "weight": 0.1}}'"""),
    ],
)
def test_fill_equals_trigger(db, bayes, guess_type, options):
    db.run("CREATE TYPE topic AS ENUM ('art', 'law')")
    db.run("CREATE TABLE topics (name text PRIMARY KEY); INSERT INTO topics VALUES ('art')")
    attach_examples(db, bayes, guess_type, options)
    assert_fill_equals_trigger(db)
    assert db.rows("SELECT * FROM bayes.check_model('m')") == []


@pytest.mark.parametrize(
    "config",
    [c for c in MODEL_CONFIGS if c.algorithm == "multinomial" and "fields" not in c.settings],
    ids=str,
)
def test_fill_equals_trigger_with_copies_in_partitions(db, bayes, config):
    is_multilabel = config.settings.get("multilabel")
    load_examples(db, config.examples(1, 120), "source")
    db.run(
        f"""CREATE TABLE examples (LIKE source, guess text{"[]" if is_multilabel else ""},
                probability real) PARTITION BY RANGE (id);
            CREATE TABLE first PARTITION OF examples FOR VALUES FROM (0) TO (50);
            CREATE TABLE second PARTITION OF examples DEFAULT;
            INSERT INTO examples SELECT id, doc, CASE WHEN id > 20 THEN label END FROM source"""
    )
    config.create(bayes)
    db.run(
        "SELECT bayes.attach('m', 'examples', 'doc', 'label', predict_into => 'guess', "
        "probability_into => %s)",
        None if is_multilabel else "probability",
    )
    assert_fill_equals_trigger(db)


@pytest.mark.parametrize("privilege", ["score", "read"])
@pytest.mark.parametrize(
    ("strategy", "first_bound", "second_bound"),
    [
        ("RANGE (id)", "FOR VALUES FROM (0) TO (20)", "DEFAULT"),
        ("LIST (label)", "FOR VALUES IN (NULL)", "FOR VALUES IN ('ham')"),
        ("HASH (id)", *(f"FOR VALUES WITH (MODULUS 2, REMAINDER {n})" for n in range(2))),
    ],
)
def test_fill_uses_privileges_and_policies_of_partitioned_table(
    db, small, privilege, strategy, first_bound, second_bound
):
    role = db.role()
    db.run(
        f"""CREATE TABLE inbox (id integer, doc text, label text, guess text)
                PARTITION BY {strategy};
            CREATE TABLE first PARTITION OF inbox {first_bound};
            CREATE TABLE second PARTITION OF inbox {second_bound};
            INSERT INTO inbox SELECT n, CASE WHEN mod(n, 3) = 0 THEN 'lunch' ELSE 'cash' END,
                CASE WHEN mod(n, 9) = 0 THEN 'ham' END FROM generate_series(1, 40) AS n;
            GRANT SELECT, UPDATE ON inbox TO {role};
            ALTER TABLE inbox ENABLE ROW LEVEL SECURITY;
            CREATE POLICY visible ON inbox USING (id <= 30)"""
    )
    small.attach("inbox", "doc", "label", predict_into="guess")
    db.run("SELECT bayes.grant_model('small', %s, %s)", role, privilege)
    db.session(role).run("CALL bayes.fill_predictions('small', 'inbox', 7)")
    assert db.rows("SELECT id, guess FROM inbox ORDER BY id") == [
        (n, None if n > 30 else "spam" if n % 3 else "ham") for n in range(1, 41)
    ]


def test_fill_fires_statement_triggers_of_partitioned_table(db, small):
    db.run(
        """CREATE TABLE inbox (doc text, guess text) PARTITION BY LIST (doc);
           CREATE TABLE only_partition PARTITION OF inbox DEFAULT;
           INSERT INTO inbox VALUES ('cash');
           CREATE TABLE audit_log (LIKE inbox);
           CREATE FUNCTION log_update() RETURNS trigger LANGUAGE plpgsql AS $$
           BEGIN INSERT INTO audit_log TABLE new_rows; RETURN NULL; END $$;
           CREATE TRIGGER log_update AFTER UPDATE ON inbox REFERENCING NEW TABLE AS new_rows
           EXECUTE FUNCTION log_update()"""
    )
    small.attach("inbox", "doc", predict_into="guess")
    small.fill_predictions("inbox")
    assert db.rows("TABLE audit_log") == [("cash", "spam")]


def test_fill_in_transaction_block_writes_nothing(db, bayes):
    attach_examples(db, bayes)
    with pytest.raises(psycopg.errors.InvalidTransactionTermination), db.connection.transaction():
        db.run(FILL)
    assert db.value("SELECT count(guess) FROM examples") == 0


def test_fill_commits_each_batch_and_resumes(db, bayes):
    attach_examples(db, bayes)
    db.run(
        """CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
           CREATE TRIGGER fail BEFORE UPDATE ON examples FOR EACH ROW WHEN (new.id = 200)
           EXECUTE FUNCTION fail()"""
    )
    with pytest.raises(psycopg.errors.RaiseException):
        db.run(FILL)
    assert 200 < db.value("SELECT count(guess) FROM examples") < 300
    db.run("DROP TRIGGER fail ON examples")
    db.run("UPDATE examples SET guess = 'manual' WHERE id = 1")
    assert db.value("SELECT count(guess) FROM examples WHERE id = 200") == 0
    db.run(FILL)
    assert db.value("SELECT guess FROM examples WHERE id = 1") == "manual"
    assert db.value("SELECT count(guess) FROM examples WHERE id = 200") == 1
    db.run(OVERWRITE)
    assert db.value("SELECT guess FROM examples WHERE id = 1") != "manual"
    versions = db.rows("SELECT xmin FROM examples ORDER BY id")
    db.run(OVERWRITE)
    assert db.rows("SELECT xmin FROM examples ORDER BY id") == versions


def test_fill_does_not_wait_for_a_locked_row(db, bayes):
    attach_examples(db, bayes)
    warnings = []
    db.connection.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    with psycopg.connect(db.connection.info.dsn) as other:
        other.execute("SELECT FROM examples WHERE id = 4 FOR UPDATE")
        db.run(FILL)
    assert warnings == [
        "rows of table examples that other transactions have locked were not filled: 1"
    ]
    assert db.value("SELECT count(guess) FROM examples WHERE id IN (2, 4)") == 1


def test_fill_rejects_invalid_calls(db, bayes):
    attach_examples(db, bayes)
    db.run("CREATE TABLE other (doc text)")
    with assert_sqlstate("55000", "writes no predictions"):
        db.run("CALL bayes.fill_predictions('m', 'other')")
    with assert_sqlstate("22023", "batch_size"):
        db.run("CALL bayes.fill_predictions('m', 'examples', 0)")


def test_client_fills_a_table_without_labels(db, bayes):
    attach_examples(db, bayes)
    db.run("CREATE TABLE inbox AS SELECT doc, NULL::varchar(3) AS guess FROM examples")
    model = bayes.model("m")
    model.attach("inbox", "doc", predict_into="guess")
    model.fill_predictions("inbox")
    rows = db.rows("SELECT guess, bayes.classify('m', doc) FROM inbox")
    assert [guess for guess, _ in rows] == [expected for _, expected in rows]

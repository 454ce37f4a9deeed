"""The evaluation functions return scikit-learn's metrics, and only read."""

from collections import Counter

import numpy as np
import psycopg
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.preprocessing import MultiLabelBinarizer

from tests.helpers.database import assert_sqlstate
from tests.helpers.evaluation import (
    EXAMPLES_QUERY,
    TOPICS,
    create_trained_model,
    fetch_first_row,
    generate_topic_corpus,
    load_examples,
)
from tests.helpers.private_objects import (
    replace_private_function,
    set_engine_attribute,
)

REPORT_FUNCTIONS = [
    "evaluate",
    "label_report",
    "confusion_matrix",
    "thresholds",
    "reliability",
    "suspects",
]


def run_report(db, name, query=EXAMPLES_QUERY):
    return db.rows(f"SELECT * FROM bayes.{name}('m', %s)", query)


def load_unseen_examples(db, seed, count, **options):
    """Examples that the model was not trained on, as the table `examples`."""
    examples = [
        (doc + " new", label) for doc, label in generate_topic_corpus(seed, count, **options)
    ]
    load_examples(db, examples)
    return [doc for doc, _ in examples], [label for _, label in examples]


def test_metrics_equal_scikit_learn(db, bayes):
    model = create_trained_model(db, bayes, generate_topic_corpus(1, 200))
    docs, labels = load_unseen_examples(db, 2, 300)
    db.run("INSERT INTO examples VALUES (-1, 'zebra', 'law'), (-2, NULL, 'law'), (-3, 'w1', NULL)")
    docs, labels = [*docs, "zebra"], [*labels, "law"]
    predicted = [model.classify(doc) or "?" for doc in docs]
    probabilities = np.array([[model.scores(doc)[topic] for topic in TOPICS] for doc in docs])
    answered = np.array(predicted) != "?"
    is_correct, max_probabilities = (
        np.equal(predicted, labels)[answered],
        probabilities.max(axis=1)[answered],
    )
    accuracies, means = calibration_curve(
        is_correct, max_probabilities, n_bins=10, strategy="uniform"
    )
    sizes = [size for size in np.histogram(max_probabilities, np.linspace(0, 1, 11))[0] if size]
    assert fetch_first_row(db, "evaluate('m', %s)", EXAMPLES_QUERY) == pytest.approx(
        {
            "documents": 301,
            "left_out": 0,
            "accuracy": metrics.accuracy_score(labels, predicted),
            "macro_f1": metrics.f1_score(labels, predicted, labels=TOPICS, average="macro"),
            "micro_f1": metrics.f1_score(labels, predicted, labels=TOPICS, average="micro"),
            "log_loss": metrics.log_loss(labels, probabilities),
            "calibration_error": np.average(abs(accuracies - means), weights=sizes),
            "unknown": 1 - answered.mean(),
            "skipped": 0,
        }
    )
    *label_metrics, support = metrics.precision_recall_fscore_support(
        labels, predicted, labels=TOPICS, average=None
    )
    rows = run_report(db, "label_report")
    assert [row[0] for row in rows] == TOPICS
    assert np.allclose([row[1:] for row in rows], np.array([support, *label_metrics]).T)
    cells = {
        (actual, prediction or "?"): count
        for actual, prediction, count in run_report(db, "confusion_matrix")
    }
    assert cells == Counter(zip(labels, predicted, strict=True))
    curve = [row[2:] for row in run_report(db, "reliability")]
    assert np.allclose(curve, np.array([sizes, means, accuracies]).T)
    for min_probability, coverage, accuracy in run_report(db, "thresholds"):
        is_correct_above_threshold = is_correct[max_probabilities >= min_probability]
        assert coverage == len(is_correct_above_threshold) / len(docs)
        assert accuracy == (
            is_correct_above_threshold.mean() if len(is_correct_above_threshold) else None
        )


def test_multilabel_metrics_equal_scikit_learn(db, bayes):
    model = create_trained_model(
        db, bayes, generate_topic_corpus(1, 200, multilabel=True), multilabel=True
    )
    docs, labels = load_unseen_examples(db, 2, 200, multilabel=True)
    binarizer = MultiLabelBinarizer(classes=TOPICS).fit([])
    actual, predicted = binarizer.transform(labels), binarizer.transform(map(model.tags, docs))
    probabilities = np.array([[model.scores(doc)[topic] for topic in TOPICS] for doc in docs])
    result = fetch_first_row(db, "evaluate('m', %s)", EXAMPLES_QUERY)
    assert result["accuracy"] == pytest.approx(metrics.accuracy_score(actual, predicted))
    assert result["log_loss"] == pytest.approx(
        metrics.log_loss(actual.ravel(), probabilities.ravel())
    )
    for average in "macro", "micro":
        assert result[f"{average}_f1"] == pytest.approx(
            metrics.f1_score(actual, predicted, average=average)
        )
    curve = [row[3:] for row in run_report(db, "reliability")]
    assert np.allclose(
        curve,
        np.array(
            calibration_curve(actual.ravel(), probabilities.ravel(), n_bins=10, strategy="uniform")[
                ::-1
            ]
        ).T,
    )
    cells = {row[:2]: row[2] for row in run_report(db, "confusion_matrix")}
    matrices = metrics.multilabel_confusion_matrix(actual, predicted)
    for tag, ((_, false_positives), (false_negatives, true_positives)) in zip(
        TOPICS, matrices, strict=True
    ):
        assert (cells[None, tag], cells[tag, None], cells[tag, tag]) == (
            false_positives,
            false_negatives,
            true_positives,
        )


def test_metrics_accumulate_across_batches(db, bayes):
    create_trained_model(db, bayes, generate_topic_corpus(1, 300))
    single_batch_metrics = fetch_first_row(db, "evaluate('m', %s)", EXAMPLES_QUERY)
    repeated_query = "SELECT doc, label, id FROM examples, generate_series(1, 80)"
    expected = {**single_batch_metrics, "documents": 24_000, "left_out": 24_000}
    assert fetch_first_row(db, "evaluate('m', %s)", repeated_query) == pytest.approx(expected)
    top_suspects = db.rows("SELECT * FROM bayes.suspects('m', %s, 2)", EXAMPLES_QUERY)
    assert (
        db.rows("SELECT * FROM bayes.suspects('m', %s, 81)", repeated_query)
        == [top_suspects[0]] * 80 + top_suspects[1:]
    )


def test_suspects_returns_mislabelled_rows(db, bayes):
    examples = [(f"cash prize {index}", "spam") for index in range(30)]
    examples += [(f"team lunch {index}", "ham") for index in range(30)]
    examples[7] = "cash prize 7", "ham"
    create_trained_model(db, bayes, examples)
    rows = db.rows("SELECT * FROM bayes.suspects('m', %s, top => 5)", EXAMPLES_QUERY)
    assert rows[0][:4] == ("7", "cash prize 7", "ham", "spam")
    assert rows[0][4] < 0.1 < rows[1][4] <= rows[4][4]
    with assert_sqlstate("22023", "top cannot be negative"):
        db.run("SELECT bayes.suspects('m', %s, -1)", EXAMPLES_QUERY)


@pytest.mark.parametrize("multilabel", [False, True])
def test_query_defaults_to_attached_tables(db, bayes, multilabel):
    examples = generate_topic_corpus(1, 120, multilabel)
    create_trained_model(db, bayes, examples, multilabel=multilabel)
    expected = (
        fetch_first_row(db, "evaluate('m', %s)", EXAMPLES_QUERY),
        run_report(db, "suspects")[0][1:],
    )
    db.run("SELECT bayes.rebuild('m', force => true)")
    for table, rows in ("first", examples[:50]), ("second", examples[50:]):
        load_examples(db, rows, table)
        db.run(f"INSERT INTO {table} VALUES (-1, 'unlabelled', NULL)")
        db.run("SELECT bayes.attach('m', %s, 'doc', 'label')", table)
    assert fetch_first_row(db, "evaluate('m')") == pytest.approx(expected[0])
    id_, *rest = db.rows("SELECT * FROM bayes.suspects('m')")[0]
    assert tuple(rest) == expected[1]
    assert rest[0] in (examples[int(id_)][0], examples[int(id_) + 50][0])


def test_leave_one_out_applies_to_rows_with_fields_and_weights(db):
    db.run("""
        CREATE TABLE t AS SELECT n % 3 AS kind, n / 7.0::float8 AS size, n % 2 + 1 AS w, n % 3 = 0 AS ok
        FROM generate_series(1, 60) AS n;
        SELECT bayes.create_model('m', 'categorical', fields => '{"kind": "category", "size": "number"}');
        SELECT bayes.attach('m', 't', label_column => 'ok', weight_column => 'w');""")  # noqa: E501
    result = fetch_first_row(db, "evaluate('m')")
    assert (result["documents"], result["left_out"], result["accuracy"]) == (60, 60, 1)
    assert fetch_first_row(db, "evaluate('m', 'SELECT t, ok, w AS weight FROM t')") == result


def test_all_copies_of_document_are_left_out_together(db, bayes):
    model = bayes.create_model("m", "multinomial")
    for doc, label, weight in ("x", "a", 1), ("x", "a", 5), ("x", "b", 2), ("x x", "a", 3):
        model.train(doc, label, weight)
    model.train("x y", "b")
    # What remains gives a prior of 3 to 1, and likelihoods of 7 / 8 and 1 / 2.
    odds = 3 * (7 / 8) / (1 / 2)
    for column in "1 AS weight", "7 AS weight", "1 AS id":
        query = f"SELECT 'x', 'a', {column}"
        probability = db.value("SELECT probability FROM bayes.suspects('m', %s)", query)
        assert probability == pytest.approx(odds / (1 + odds))


def test_duplicated_table_gives_metrics_of_doubled_weights(db, bayes):
    examples = generate_topic_corpus(1, 300)
    create_trained_model(db, bayes, examples * 2)
    duplicated = fetch_first_row(db, "evaluate('m', %s)", EXAMPLES_QUERY)
    load_examples(db, examples)
    db.run(
        "SELECT bayes.rebuild('m', 'SELECT doc, label, 2 AS weight FROM examples', force => true)"
    )
    expected = fetch_first_row(db, "evaluate('m', %s)", EXAMPLES_QUERY)
    assert duplicated == pytest.approx({**expected, "documents": 600, "left_out": 600})
    assert duplicated["accuracy"] < 0.95


def test_pseudo_labels_are_not_ground_truth(db, bayes):
    bayes.create_model("m")
    load_examples(db, generate_topic_corpus(1, 400))
    db.run(
        "SELECT bayes.attach('m', 'examples', 'doc', 'label', self_train => %s)",
        '{"art": {"above": 0.5, "weight": 1}}',
    )
    pseudo_label_query = "SELECT 'art1 art2 art3 novel', 'art'"
    before = fetch_first_row(db, "evaluate('m', %s)", pseudo_label_query)
    db.run("INSERT INTO examples VALUES (-1, 'art1 art2 art3 novel', NULL)")
    assert fetch_first_row(db, "evaluate('m')")["documents"] == 400
    assert fetch_first_row(db, "evaluate('m', %s)", pseudo_label_query) == pytest.approx(
        {**before, "left_out": 1}
    )


@pytest.mark.parametrize("multilabel", [False, True])
def test_metrics_for_empty_input_and_unknown_labels(db, bayes, multilabel):
    model, label = bayes.create_model("m", multilabel=multilabel), "{a}" if multilabel else "a"
    empty_query, one_row_query = "SELECT 'x', 'a' WHERE false", f"SELECT 'x', '{label}'"
    assert run_report(db, "evaluate", empty_query) == [(0, 0, *[None] * 6, 0)]
    assert not any(run_report(db, name, empty_query) for name in REPORT_FUNCTIONS[1:])
    for _ in range(3):
        result = fetch_first_row(db, "evaluate('m', %s)", one_row_query)
        assert (result["documents"], result["unknown"]) == (1, 1)
        assert run_report(db, "suspects", one_row_query)[0][1:3] == ("x", label)
        model.train("x", label)
    model.train("y", label.replace("a", "b"))
    unknown_label_query = one_row_query.replace("a", "c")
    assert fetch_first_row(db, "evaluate('m', %s)", unknown_label_query)["accuracy"] == 0
    assert run_report(db, "suspects", unknown_label_query)[0][4] == 0
    assert ("c", 1, 0, 0, 0) in run_report(db, "label_report", unknown_label_query)


@pytest.mark.parametrize(
    ("arguments", "sqlstate", "message"),
    [
        ("'smal', 'SELECT ''a'', ''b'''", "42704", "does not exist"),
        ("'smal'", "42704", "does not exist"),
        ("'small'", "55000", "no attached table"),
        ("'small', 'DELETE FROM t'", "22023", "not a SELECT"),
        ("'small', 'SELECT 1, ''b'''", "22023", "cannot be of type integer"),
        ("'small', 'SELECT ''a'', '''''", "22023", "label is empty"),
        ("'small', 'SELECT repeat(''a'', 17000000), ''b'''", "54000", "larger than 16 MB"),
    ],
)
def test_invalid_arguments_are_rejected(db, small, arguments, sqlstate, message):
    with assert_sqlstate(sqlstate, message):
        db.run(f"SELECT * FROM bayes.evaluate({arguments})")


def test_evaluation_functions_only_read(db, bayes):
    create_trained_model(db, bayes, generate_topic_corpus(1, 50))
    with db.connection.transaction():
        db.run("SET TRANSACTION READ ONLY")
        assert all(run_report(db, name) for name in REPORT_FUNCTIONS)
        assert db.value("SELECT pg_current_xact_id_if_assigned()") is None
        assert db.rows("SELECT name FROM pg_cursors WHERE name <> ''") == []


def test_evaluation_respects_table_privileges_and_row_security(db, bayes):
    bayes.create_model("m")
    load_examples(db, generate_topic_corpus(1, 50))
    db.run("SELECT bayes.attach('m', 'examples', 'doc', 'label')")
    role = db.role()
    reader = db.session(role)
    with assert_sqlstate("42501", 'model "m"'):
        reader.run("SELECT bayes.evaluate('m', 'SELECT ''a'', ''b''')")
    db.run("SELECT bayes.grant_model('m', %s, 'read')", role)
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="table examples"):
        reader.run("SELECT bayes.suspects('m')")
    db.run(f"""GRANT SELECT ON examples TO {role}; ALTER TABLE examples ENABLE ROW LEVEL SECURITY;
               CREATE POLICY few ON examples USING (id < 3)""")
    assert sorted(reader.rows("SELECT id FROM bayes.suspects('m')")) == [("0",), ("1",), ("2",)]
    assert all(run_report(reader, name) for name in REPORT_FUNCTIONS)
    db.run("SELECT bayes.grant_model('m', %s, 'manage')", role)
    with assert_sqlstate("42501", "row security would hide rows of table"):
        reader.run("SELECT bayes.tune('m')")


def test_evaluate_can_be_cancelled(db, bayes):
    create_trained_model(db, bayes, generate_topic_corpus(1, 50))
    expected = run_report(db, "evaluate")
    db.run("SET statement_timeout = 300")
    with pytest.raises(psycopg.errors.QueryCanceled):
        run_report(db, "evaluate", "SELECT 'w1 w' || generate_series(1, 1e9), 'art'")
    db.run("RESET statement_timeout")
    assert run_report(db, "evaluate") == expected


def collect_notices(db):
    notices = []
    db.connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    return notices


def test_progress_is_reported_across_batches(db, small):
    notices = collect_notices(db)
    slow_query = """SELECT repeat('x', 2400000), 'ham' FROM generate_series(1, 3) AS n
              WHERE pg_sleep(n / 3 * 5.1) IS NOT NULL"""
    db.run("SELECT bayes.evaluate('small', %s)", slow_query)
    assert notices == ["documents scored: 3"]


@pytest.mark.parametrize(
    ("call", "progress_message"),
    [
        ("suspects", "documents scored"),
        ("calibrate", "documents scored"),
        ("tune", "settings tried"),
    ],
)
def test_progress_is_reported_within_batch(db, bayes, call, progress_message):
    create_trained_model(db, bayes, generate_topic_corpus(1, 20))
    notices = collect_notices(db)
    run_report(db, "evaluate")
    set_engine_attribute(db, "jobs.NOTICE_SECONDS", 0)
    run_report(db, call)
    assert f"{progress_message}: 20" in notices


@pytest.mark.parametrize("call", ["evaluate", "calibrate"])
def test_evaluation_skips_rows_trained_before_prune(db, bayes, call):
    examples = generate_topic_corpus(1, 130)
    model = create_trained_model(db, bayes, examples[:100])
    db.run("SELECT bayes.prune('m', 20)")
    with assert_sqlstate("55000", "all 100 rows were trained before the last prune"):
        run_report(db, call)
    later = [(f"{doc} later", label) for doc, label in examples[100:]]
    model.train_many(later)
    load_examples(db, examples[:100] + later)
    notices = collect_notices(db)
    (row,) = run_report(db, call)
    assert (row[0], row[-1]) == (30, 100)
    assert notices[-1].startswith("100 rows are skipped")


@pytest.mark.parametrize("multilabel", [False, True])
def test_special_labels_are_preserved(db, bayes, multilabel):
    names = ["NULL", "{a,b}", 'it\'s "x" \\', "да", "%s", "two\nlines"]
    examples = [
        (f"w{index} copy{name_copy}x{index}", [name] if multilabel else name)
        for index, name in enumerate(names)
        for name_copy in range(9)
    ]
    create_trained_model(db, bayes, examples, multilabel=multilabel)
    db.run("SELECT bayes.calibrate('m', %s)", EXAMPLES_QUERY)
    assert set(run_report(db, "confusion_matrix")) == {(name, name, 9) for name in names}
    assert all(row[2] == row[3] for row in run_report(db, "suspects"))


def test_evaluate_ignores_bytecode_for_another_python_version(db, small):
    replace_private_function(db, "_get_engine_bytecode()", "SELECT '|00000000|loader=|'")
    assert fetch_first_row(db, "evaluate('small', %s)", "SELECT 'cash', 'spam'")["accuracy"] == 1

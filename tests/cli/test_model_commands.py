"""The commands that train, query, evaluate, export and import models."""

import csv
import gzip
import io
import json

import pytest

from pg_bayes.files import read_examples
from tests.helpers.commands import SAMPLE, Commands, run_command
from tests.helpers.reference import approximate_value


@pytest.fixture
def run(db):
    return Commands(db.dsn)


@pytest.fixture
def tickets(run, bayes):
    run("train", "tickets", SAMPLE, "--create")
    return bayes.model("tickets")


def parse_csv(text, **dialect):
    return list(csv.reader(io.StringIO(text, newline=""), **dialect))


def test_train_from_file_equals_train_many(db, bayes, run, tickets):
    bayes.create_model("direct").train_many(read_examples(SAMPLE))
    run("train", "piped", "-", "--create", stdin=gzip.compress(SAMPLE.read_bytes()))
    assert db.contents("tickets") == db.contents("direct") == db.contents("piped")


def test_train_reports_duplicate_and_skipped_counts(run, small):
    rows = "label,text\nspam,Cash prize!\nspam,cash prize\nham,cash prize\nham,yak\nham,yak\n,gnu\n"
    result = run.read_json("train", "small", "-", stdin=rows)
    assert (result["trained"], result["already_had"], result["skipped"]) == (5, 2, 1)
    assert "already had 5 of them" in run("train", "small", "-", stdin=rows)


def test_duplicates_within_file_are_not_already_had(db, run, small):
    # The cast fails if the function that is replaced does not exist.
    db.run("SELECT 'bayes._get_batch_byte_limit()'::regprocedure")
    db.run("CREATE OR REPLACE FUNCTION bayes._get_batch_byte_limit() RETURNS bigint RETURN 1000")
    result = run.read_json(
        "train", "small", "-", stdin="label,text\n" + "ham,yak\nham,lunch menu\n" * 20
    )
    assert result["already_had"] == 20


def test_replace_retrains_from_scratch_with_new_settings(db, run, tickets):
    before = db.contents("tickets")
    run("train", "tickets", SAMPLE, "--replace")
    assert db.contents("tickets") == before
    chars = ["train", "tickets", SAMPLE, "--create", "--tokenizer", '{"type": "chars"}']
    assert "--replace" in run.assert_failure(1, *chars)
    run(*chars, "--replace")
    run(*chars)
    assert (tickets.describe()["documents"], tickets.tokenize("a")[0]) == (240, "__a")


def test_invalid_row_rolls_back_everything(db, bayes, run, small):
    before, rows = db.contents("small"), "label,text\n" + "ham,yak\n" * 3000 + "ham,a,b\n"
    for arguments in (["small"], ["small", "--replace"], ["new", "--create"]):
        assert "line 3002" in run.assert_failure(3, "train", *arguments, "-", stdin=rows)
    assert "no rows" in run.assert_failure(
        3, "train", "small", "-", "--replace", stdin="label,text\n"
    )
    assert "--create" in run.assert_failure(1, "train", "smal", SAMPLE)
    assert db.contents("small") == before
    assert len(bayes.models()) == 1


def test_label_spelling_variants_require_option(run, small):
    rows = "label,text\nSpam,a\neggs,b\nｅｇｇｓ.,c\n"
    train = ["train", "small", "-", "--similar-labels"]
    assert 'line 2: the label "Spam" looks like "spam"' in run.assert_failure(
        3, *train[:3], stdin=rows
    )
    run(*train, "merge", stdin=rows)
    assert small.labels() == {"spam": 3, "ham": 2, "eggs": 2}
    run(*train, "keep", stdin=rows)
    run(*train[:3], stdin=rows)
    run(*train[:3], stdin="label,text\ncaf\u00e9,a\ncafe\u0301,b\n")
    assert len(small.labels()) == 6


def test_fields_train_and_classify_mixed_columns(bayes, run):
    rows = "Note,Amount,Verdict\nrush order,900,fraud\ngift,12,fine\n"
    fields = ["--fields", "note:text,amount=number", "--label", "verdict"]
    run("train", "orders", "-", "--create", *fields, stdin=rows)
    assert bayes.model("orders").classify({"amount": 905}) == "fraud"
    assert run("classify", "orders", '{"note": "a gift"}') == "fine\n"
    labelled = run.read_json("classify", "orders", "--file", "-", stdin="amount,note\n12,\n,rush\n")
    assert [row["predicted"] for row in labelled] == ["fine", "fraud"]
    assert '"amount"' in run.assert_failure(
        3, "classify", "orders", "--file", "-", stdin="note\nx\n"
    )


def test_multilabel_train_and_classify(run):
    rows = 'tags,text\n"sql,speed",slow query\nsql,join\ncats,purr\n'
    run("train", "topics", "-", "--create", "--multilabel", stdin=rows)
    assert run.read_json("train", "topics", "-", stdin=rows)["already_had"] == 3
    assert sorted(run("classify", "topics", "slow query", "--tags").split()) == ["speed", "sql"]
    stdout = run("classify", "topics", "--tags", "--file", "-", stdin="text\nslow query\n")
    _, tags, probabilities = parse_csv(stdout)[1]
    assert sorted(tags.split("|")) == ["speed", "sql"]
    assert [float(probability) > 0.5 for probability in probabilities.split("|")] == [True, True]


def test_classify_prints_label_or_nothing(run, small):
    assert run("classify", "small", "cash") == run("classify", "small", stdin="cash") == "spam\n"
    assert run("classify", "small", "zebra") == ""
    assert run("classify", "small", "cash", "--min-probability", 0.8) == ""
    assert run("classify", "small", "cash", "--scores").split()[2:] == [
        "spam",
        "0.75",
        "ham",
        "0.25",
    ]
    scores = {"spam": approximate_value(0.75), "ham": approximate_value(0.25)}
    assert run.read_json("classify", "small", "cash") == {"label": "spam", "scores": scores}
    assert "--encoding" in run.assert_failure(3, "classify", "small", stdin=b"caf\xe9")


def test_classify_file_keeps_order_and_adds_columns(run, small):
    rows = [["1", "cash"], ["2", "zebra"], ["3", ""], ["4", 'a;"b"\rlunch']] * 1100
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=";").writerows([["Predicted", "Text"], *rows])
    stdout = run("classify", "small", "--file", "-", stdin=text.getvalue().encode())
    header, *actual = parse_csv(stdout, delimiter=";")
    added = [["spam", "0.75"], ["", ""], ["", ""], ["ham", "0.75"]] * 1100
    assert header == ["Predicted", "Text", "predicted_2", "probability_2"]
    assert actual == [row + extra for row, extra in zip(rows, added, strict=True)]


def test_classify_json_lines_writes_json_lines(run, small):
    stdout = run("classify", "small", "--file", "-", stdin='{"body": "cash", "n": [1]}\n{}\n')
    assert list(map(json.loads, stdout.splitlines())) == [
        {"body": "cash", "n": [1], "predicted": "spam", "probability": 0.75},
        {"predicted": None, "probability": None},
    ]


def test_predicted_labels_are_escaped_as_formulas(bayes, run):
    labels = ["=1+1", "+A1", "-A1", "@SUM(1)", "\t=1", "-1"]
    bayes.create_model("m").train_many((f"w{n}", label) for n, label in enumerate(labels))
    stdout = run("classify", "m", "--file", "-", stdin="text\nw0\nw1\nw2\nw3\nw4\nw5\n")
    assert [row[1] for row in parse_csv(stdout)[1:]] == [f"'{x}" for x in labels[:-1]] + ["-1"]


def test_output_file_is_replaced_atomically(run, small, tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("id,text\n1,cash\n")
    file.chmod(0o600)
    run.assert_failure(
        3, "classify", "small", "--file", "-", "-o", file, stdin="id,text\n1,a\n2,b,c\n"
    )
    assert file.read_text() == "id,text\n1,cash\n"
    run("classify", "small", "--file", "-", "-o", file, stdin=file.read_text())
    assert file.read_text() == "id,text,predicted,probability\n1,cash,spam,0.75\n"
    assert (file.stat().st_mode & 0o777, list(tmp_path.iterdir())) == (0o600, [file])


def test_explain_prints_evidence(run, small):
    actual = run.read_json("explain", "small", "cash lunch", "--label", "ham")
    expected = small.explain("cash lunch", "ham")
    assert [(row["token"], row["evidence"]) for row in actual] == expected
    assert run("explain", "small", "cash").splitlines()[1] == "cash\t1.0986"
    assert run.read_json("explain", "small", "cash", "--formula") == {
        "formula": small.explain_formula("cash")
    }


def test_evaluate_reads_file_query_or_attached_tables(db, bayes, run, tickets):
    db.run("CREATE TABLE t (body text, team text)")
    db.connection.cursor().executemany("INSERT INTO t VALUES (%s, %s)", read_examples(SAMPLE))
    bayes.create_model("attached").attach("t", "body", "team")
    expected = pytest.approx(tickets.evaluate("TABLE t"))
    assert run.read_json("evaluate", "tickets", "--file", SAMPLE) == expected
    assert run.read_json("evaluate", "tickets", "--query", "TABLE t") == expected
    assert run.read_json("evaluate", "attached") == expected
    assert run.read_json("evaluate", "attached", "--by-label") == tickets.label_report("TABLE t")
    assert "--file" in run.assert_failure(2, "evaluate", "tickets")
    assert "--cascade" in run.assert_failure(1, "drop", "attached")
    run("drop", "attached", "--cascade")
    assert [row["model"] for row in run.read_json("models")] == ["tickets"]


def test_tune_requires_force_to_drop_training(run, tickets):
    tickets.train("zebra", "bug")
    assert "--force" in run.assert_failure(1, "tune", "tickets", "--file", SAMPLE)
    trials = run.read_json("tune", "tickets", "--file", SAMPLE, "--force")
    (chosen,) = [row for row in trials if row["chosen"]]
    model = tickets.describe()
    assert (model["documents"], model["alpha"]) == (120, chosen["alpha"])


def test_untrain_is_atomic(db, run, small):
    before = db.contents("small")
    run("train", "small", SAMPLE)
    small.train("yak", "ham")
    run.assert_failure(1, "untrain", "small", "--file", "-", stdin="text,label\nyak,ham\ngnu,ham\n")
    run("untrain", "small", "yak", "ham")
    assert run.read_json("untrain", "small", "--file", SAMPLE)["untrained"] == 120
    assert db.contents("small") == before


def test_export_import_round_trip(db, run, tickets, tmp_path):
    run("export", "tickets", "-o", tmp_path / "m.jsonl.gz")
    run("import", "from_file", tmp_path / "m.jsonl.gz")
    lines = run("export", "tickets")
    run("import", "piped", "--file", "-", stdin=lines)
    run("import", "queried", "--query", "SELECT bayes.export_model('tickets')")
    for name in ("from_file", "piped", "queried"):
        assert db.contents(name) == db.contents("tickets")
    run.assert_failure(1, "import", "cut", "-", stdin=lines[: len(lines) // 2])
    assert len(run.read_json("models")) == 4


@pytest.mark.parametrize("command", ["classify", "report"])
def test_output_cannot_overwrite_input(run, small, tmp_path, command):
    file, link = tmp_path / "over.csv", tmp_path / "link.csv"
    file.write_text("text,label\ncash,spam\n")
    link.symlink_to(file)
    for output_path in (file, link):
        assert "being read" in run.assert_failure(
            2, command, "small", "--file", file, "-o", output_path
        )
    assert file.read_text() == "text,label\ncash,spam\n"


def test_classify_preserves_input_cells(run, small):
    classify = ["classify", "small", "--file", "-"]
    (row,) = run.read_json(*classify, stdin="text,a,a,a_2,,\ncash,1,2,3,4,5\n")
    assert list(row) == ["text", "a", "a_3", "a_2", "", "_2", "predicted", "probability"]
    assert list(row.values())[:6] == ["cash", *"12345"]
    stdout = run(*classify, stdin='code,text\n   007, "cash, yak"\n')
    assert stdout.splitlines()[1] == '   007,"cash, yak",spam,0.75'
    rows = '"My" note\ttext\n "Great" film\tcash\n'
    assert run(*classify, "--no-quotes", stdin=rows).splitlines() == [
        '"My" note\ttext\tpredicted\tprobability',
        ' "Great" film\tcash\tspam\t0.75',
    ]
    small.train("yak", "a,b")
    assert "--json" in run.assert_failure(3, *classify, "--no-quotes", stdin="id,text\n1,yak yak\n")
    rows = '{"text": "cash"}\n' * 100 + '{"text": "cash", "probability": 1}\n'
    assert 'line 101: its key "probability"' in run.assert_failure(3, *classify, stdin=rows)


def test_every_command_reports_skipped_rows(db, bayes, tmp_path):
    file = tmp_path / "gaps.csv"
    rows = "".join(f"cash w{number},spam\nlunch w{number},ham\n" for number in range(10))
    file.write_text(f"text,label\n{rows}yak,\n")
    commands = (["evaluate"], ["report", "-o", tmp_path / "r.html"], ["tune"], ["untrain"])
    for command in (["train", "--create"], *commands):
        source = [file] if command[0] == "train" else ["--file", file]
        result = run_command("--dsn", db.dsn, *command, "m", *source)
        assert result.exit_code == 0, result.output
        assert result.stderr.count("Skipped 1 ") == 1


def test_empty_separators_make_cell_one_label(bayes, run):
    rows = 'text\ttags\nx\ta, b\ny\t["a, b", "c"]\n'
    run("train", "m", "-", "--create", "--multilabel", "--label-separators", "", stdin=rows)
    assert bayes.model("m").labels() == {"a, b": 2, "c": 1}


@pytest.mark.parametrize("similar", ["refuse", "keep"])
def test_new_label_is_stored_in_nfc(bayes, run, similar):
    bayes.create_model("m").train("a", "the\u0301")
    rows = "text,label\na,cafe\u0301\nb,caf\u00e9\nc,th\u00e9\n"
    run("train", "m", "-", "--similar-labels", similar, stdin=rows)
    assert bayes.model("m").labels() == {"caf\u00e9": 2, "the\u0301": 2}


def test_integer_and_float_spelling_require_option(run, small):
    message = run.assert_failure(3, "train", "small", "-", stdin="text,label\na,1\nb,10\nc,1.0\n")
    assert 'line 4: the label "1.0" looks like "1"' in message


def test_hints_name_options_instead_of_sql(run, small):
    message = run.assert_failure(1, "classify", "small", "cash", "--tags")
    assert "Leave --tags out, or create the model with --multilabel" in message
    assert "bayes." not in run.assert_failure(1, "classify", "absent", "cash")
    assert "=>" not in run.assert_failure(1, "import", "small", "-", stdin=run("export", "small"))


def test_format_option_sets_document_format(bayes, run):
    train, rows = ["train", "m", "-", "--create", "--format"], "text,label\n<b>cash</b>,spam\n"
    run(*train, "html", stdin=rows)
    assert [row["token"] for row in bayes.model("m").tokens()] == ["cash"]
    assert "--replace" in run.assert_failure(1, *train, "text", stdin=rows)

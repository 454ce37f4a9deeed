"""The file options and binary formats, through the commands."""

import bz2
import json
import sys

import pandas
import pytest

from tests.helpers.commands import SAMPLE, Commands, run_command


@pytest.fixture
def run(db):
    return Commands(db.dsn)


def test_xlsx_and_parquet_train_same_model_as_csv(db, run, tmp_path):
    frame = pandas.read_csv(SAMPLE)
    frame.to_excel(tmp_path / "a.xlsx")
    run("train", "csv", SAMPLE, "--create")
    run("train", "xlsx", tmp_path / "a.xlsx", "--create", "--sheet", "Sheet1")
    run("train", "parquet", "-", "--create", stdin=frame.to_parquet())
    assert db.contents("csv") == db.contents("xlsx") == db.contents("parquet")


def test_binary_input_is_written_as_csv_without_formulas(run, small, tmp_path):
    content = pandas.DataFrame({"=n": [-1.5, None], "text": ["=cash", "lunch"]}).to_parquet()
    classify = ["classify", "small", "--file", "-"]
    run(*classify, "-o", tmp_path / "a.csv.bz2", stdin=content)
    assert bz2.decompress((tmp_path / "a.csv.bz2").read_bytes()).decode().splitlines() == [
        "'=n,text,predicted,probability",
        "-1.5,'=cash,spam,0.75",
        ",lunch,ham,0.75",
    ]
    assert run.read_json(*classify, stdin=content)[0]["text"] == "=cash"
    assert ".xlsx" in run.assert_failure(2, *classify, "-o", tmp_path / "a.xlsx", stdin=content)


def test_json_array_is_written_as_array(run, small):
    stdout = run("classify", "small", "--file", "-", stdin='[{"text": "cash"}]')
    assert json.loads(stdout) == [{"text": "cash", "predicted": "spam", "probability": 0.75}]


def test_headerless_file_is_written_without_header(run, small):
    stdout = run("classify", "small", "--file", "-", "--no-header", stdin="cash, yak\nlunch\n")
    assert stdout == '"cash, yak",spam,0.75\nlunch,ham,0.75\n'


def test_missing_labels_are_counted_and_can_be_kept(db, bayes, run):
    rows, train = "text,label\na,EU\nb,NA\nc,NULL\n", ["train", "m", "-", "--create"]
    result = run_command("--dsn", db.dsn, *train, "--json", stdin=rows)
    assert json.loads(result.stdout)["skipped"] == 2
    assert "NA, NULL" in result.stderr
    assert "--keep-label" in result.stderr
    run(*train, "--keep-label", "NA", stdin=rows)
    # The model now has that label, so the option is no longer needed.
    run(*train, stdin=rows)
    assert bayes.model("m").labels() == {"EU": 3, "NA": 2}


@pytest.mark.parametrize("cell", ["a|b", "c|d", "a;b", "b, c", "['c', 'd']"])
def test_label_list_for_single_label_model_requires_option(bayes, run, cell):
    rows, train = f"text\tlabel\nx\t{cell}\ny\ta\nz\tb\n", ["train", "m", "-", "--create"]
    assert "line 2" in (message := run.assert_failure(3, *train, stdin=rows))
    assert "--multilabel" in message
    run(*train, "--label-separators", "", stdin=rows)
    assert set(bayes.model("m").labels()) == {cell, "a", "b"}


def test_label_with_comma_is_one_label(bayes, run):
    run("train", "m", "-", "--create", stdin="text\tlabel\nx\tArts, culture\ny\tSport\n")
    assert set(bayes.model("m").labels()) == {"Arts, culture", "Sport"}


def test_missing_extra_is_named(run, small, monkeypatch):
    content = pandas.DataFrame({"text": ["cash"]}).to_parquet()
    monkeypatch.delitem(sys.modules, "pg_bayes.files.parquet", raising=False)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert ".[files]" in run.assert_failure(1, "classify", "small", "--file", "-", stdin=content)

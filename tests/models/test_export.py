"""Exports and imports."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pg_bayes.installation.installer import install
from tests.helpers.database import Database, assert_sqlstate
from tests.helpers.maintenance import (
    call_function,
    export_lines,
    import_lines,
    is_empty,
    untrain_all,
)
from tests.helpers.model_configs import MODEL_CONFIGS, read_model_state


def test_imported_model_has_same_scores_and_can_be_untrained(db, bayes):
    for config in MODEL_CONFIGS:
        examples = config.examples(1, 24)
        docs = [doc for doc, _ in examples[:4]]
        model = config.create(bayes)
        model.train_many(examples[:20])
        call_function(db, "compact", "m")
        call_function(db, "decay", "m", 0.9)
        call_function(db, "prune", "m", 9)
        for example in examples[20:]:
            model.train(*example, 0.3)
        import_lines(db, "imported", export_lines(db, "m"))
        imported = bayes.model("imported")
        assert read_model_state(db, imported, docs) == read_model_state(db, model, docs), config
        for trained_model in (model, imported):
            untrain_all(trained_model, examples[::2])
        assert read_model_state(db, imported, docs) == read_model_state(db, model, docs), config
        untrain_all(imported, examples[1::2])
        assert is_empty(db, imported), config
        bayes.drop_model("imported")


def test_import_accepts_reordered_and_reformatted_lines(db, bayes):
    special_texts = [
        "NULL",
        "{a,b}",
        "it's",
        "\\",
        "%s",
        "%00",
        "a|b",
        '"',
        "да",
        "a b",
        "\n",
        "\x7f",
    ]
    model = bayes.create_model("m", "multinomial", alpha=1e-7)
    for word in special_texts:
        model.train([word, "shared"], word, 1e-6 if word == "NULL" else 1e12)
    lines = [json.dumps(json.loads(line), sort_keys=True) for line in export_lines(db, "m")]
    import_lines(db, "imported", [*reversed(lines), "", None])
    assert db.contents("imported") == db.contents("m")
    bayes.model("imported").untrain(["a|b", "shared"], "a|b")


CORRUPTIONS = {
    "nothing": lambda lines: [],
    "no first line": lambda lines: lines[1:],
    "no last line": lambda lines: lines[:-1],
    "no middle line": lambda lines: lines[:1] + lines[2:],
    "half a line": lambda lines: [*lines[:-1], lines[-1][:20]],
    "a line twice": lambda lines: [*lines, lines[1]],
    "the last twice": lambda lines: [*lines, lines[-1]],
    "another token": lambda lines: [line.replace("cash", "cush") for line in lines],
    "another label": lambda lines: [line.replace("spam", "scam") for line in lines],
    "another alpha": lambda lines: [line.replace('"alpha": 1', '"alpha": 2') for line in lines],
    "a negative count": lambda lines: [line.replace('nts": "', 'nts": "-') for line in lines],
    "no number": lambda lines: [line.replace(', 1, "', ', "one", "') for line in lines],
    "a null": lambda lines: [line.replace('", 0]', '", null]') for line in lines],
    "other JSON": lambda lines: ["[1]", "2"],
}


def test_corrupt_export_is_rejected_atomically(db, small):
    lines = export_lines(db, "small")
    for name, corrupt in CORRUPTIONS.items():
        assert corrupt(lines) != lines, name
        with assert_sqlstate("22023", "the export"):
            import_lines(db, "imported", corrupt(lines))
    assert db.rows("SELECT model FROM bayes.models") == [("small",)]


def test_any_single_character_corruption_is_rejected(db, small):
    text = "\n".join(export_lines(db, "small"))

    @settings(max_examples=150)
    @given(st.integers(0, len(text) - 1), st.sampled_from('09-"%|\\e '))
    def check_property(index, character):
        lines = (text[:index] + character + text[index + 1 :]).split("\n")
        try:
            is_equivalent = [*map(json.loads, lines)][:-1] == [*map(json.loads, text.split("\n"))][
                :-1
            ]
        except ValueError:
            is_equivalent = False
        if not is_equivalent:
            with assert_sqlstate("22023", "the export"):
                import_lines(db, "imported", lines)

    check_property()


def test_import_query_runs_once(db, small):
    db.run("CREATE SEQUENCE runs")
    query = "SELECT l FROM bayes.export_model('small') AS l WHERE nextval('runs') > 0"
    call_function(db, "import_model", "imported", query)
    assert db.value("SELECT currval('runs')") == len(export_lines(db, "small"))


def test_export_imports_into_database_with_other_encoding(db, bayes):
    model = bayes.create_model("m", "multinomial")
    model.train("café да", "thé")
    model.train("lunch", "ham")
    name = f"{db.name}_latin"
    db.run(f"CREATE DATABASE {name} ENCODING 'LATIN1' TEMPLATE template0")
    with Database(db.server, name) as latin1_db:
        install(latin1_db.connection)
        import_lines(latin1_db, "m", export_lines(db, "m"))
        assert call_function(latin1_db, "scores", "m", "café") == call_function(
            db, "scores", "m", "café"
        )
        import_lines(db, "imported", export_lines(latin1_db, "m"))
    assert db.contents("imported") == db.contents("m")


def test_newer_export_format_is_rejected(db, small):
    lines = [line.replace('"version": 2', '"version": 3') for line in export_lines(db, "small")]
    with assert_sqlstate("22023", "version 3", hint="upgrade"):
        import_lines(db, "imported", lines)


@pytest.mark.parametrize(
    ("invalid_call", "sqlstate"),
    [
        (("import_model", "small", "SELECT bayes.export_model('small')"), "42710"),
        (("import_model", "m", "SELECT 1, 2"), "22023"),
        (("import_model", "m", "DELETE FROM t"), "22023"),
        (("export_model", "smal"), "42704"),
        (("copy_model", "small", "small"), "42710"),
        (("copy_model", "small", ""), "22023"),
        (("merge_model", "small", "small"), "22023"),
        (("merge_model", "missing", "small"), "42704"),
        (("replace_model", "missing", "small"), "42704"),
        (("replace_model", "small", "missing"), "42704"),
        (("rename_model", "small", "x" * 201), "54000"),
    ],
)
def test_invalid_arguments_are_rejected(db, small, invalid_call, sqlstate):
    with assert_sqlstate(sqlstate):
        call_function(db, *invalid_call)


def test_large_model_is_copied_with_small_cache(db, bayes):
    bayes.create_model("m").train_from(
        """SELECT ARRAY(SELECT g || '-' || generate_series(1, 200)), g % 3
           FROM generate_series(1, 200) AS g"""
    )
    db.run("SET bayes.cache_size = '100kB'")
    call_function(db, "copy_model", "m", "copy")
    db.run("RESET bayes.cache_size")
    assert db.contents("copy") == db.contents("m")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"calibration": null', '"calibration": {"temperature": "hot"}'),
        ('"calibration": null', '"calibration": 0'),
        ('"label": "spam"', '"label": "%C3"'),
        ('"tokens": "', '"tokens": "extra|'),
    ],
)
def test_invalid_content_is_rejected_despite_valid_checksum(db, small, old, new):
    *lines, last_line = export_lines(db, "small")
    assert old in "".join(lines)
    lines, checksum = [line.replace(old, new) for line in lines], b""
    for line in lines:
        checksum = db.value("SELECT bayes._update_checksum(%s, %s)", checksum, line)
    with assert_sqlstate("22023", "altered"):
        import_lines(
            db,
            "imported",
            [*lines, json.dumps({**json.loads(last_line), "checksum": checksum.hex()})],
        )

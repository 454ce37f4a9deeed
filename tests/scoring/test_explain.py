"""`explain` and `explain_formula`. models/test_model_configs.py checks them for each algorithm."""

import math

import pytest
from py_mini_racer import MiniRacer

from tests.helpers.database import assert_sqlstate

SPECIAL_TEXTS = [
    *["constructor", "__class__", "__proto__", "NULL", "NaN", "{a,b}", "it's", "\\", "%s", " a "],
    *['"; throw 1; //', "*/", "</script>", "line\nbreak\r", "\u2028", "${x}`", '\\"'],
]


def test_explain_matches_worked_example(small):
    rows = small.explain("lunch cash cash zebra")
    assert [token for token, _ in rows] == ["cash", "lunch", None]
    assert [row[1] for row in rows] == pytest.approx([2 * math.log(3), -math.log(3), 0])
    assert small.explain("cash", "ham")[0] == ("cash", pytest.approx(-math.log(3)))
    assert small.explain("cash", versus="spam") == small.explain("cash", "ham")


def test_explain_returns_no_rows_without_two_labels_and_document(bayes, small):
    assert small.explain(None) == []
    assert small.explain_formula(None) is None
    model = bayes.create_model("m")
    assert (model.explain("a"), model.explain_formula("a")) == ([], None)
    model.train("a", "only")
    assert model.explain("a") == []
    with MiniRacer() as javascript:
        assert javascript.eval(model.explain_formula("a")) == 1


def test_unknown_label_is_rejected(small):
    with assert_sqlstate("42704", "spom", 'Did you mean "spam"'):
        small.explain("cash", "spom")


def test_explain_accepts_boolean_label(db, bayes):
    bayes.create_model("m").train_many([("a", True), ("b", False)])
    assert db.value("SELECT evidence FROM bayes.explain('m', 'a', false)") < 0


def test_unprivileged_role_cannot_use_warm_cache(db, small):
    role = db.role()
    small.explain("cash")
    db.run(f"SET ROLE {role}")
    for call in small.explain, small.explain_formula, small.tags, lambda d: small.recommend([d]):
        with assert_sqlstate("42501", 'model "small"'):
            call("cash")


@pytest.mark.parametrize("multilabel", [False, True])
def test_special_tokens_and_labels_are_escaped(bayes, multilabel):
    model = bayes.create_model("m", "multinomial", multilabel=multilabel)
    for text in SPECIAL_TEXTS:
        model.train([text, text], [text] if multilabel else text)
    assert set(model.labels()) == set(SPECIAL_TEXTS)
    assert {(row["token"], row["label"]) for row in model.tokens()} == {
        (t, t) for t in SPECIAL_TEXTS
    }
    with MiniRacer() as javascript:
        for text in SPECIAL_TEXTS:
            assert model.classify([text]) == text
            assert text in dict(model.explain([text]))
            formula = model.explain_formula([text])
            assert "</" not in formula
            assert javascript.eval(formula) == pytest.approx(model.probability([text], text))
            assert javascript.eval("shared.tokens[0].text") == text
            assert list(javascript.eval("labels")) == sorted(SPECIAL_TEXTS)


def test_special_field_names_and_scopes_are_escaped(bayes):
    fields = {**dict.fromkeys(SPECIAL_TEXTS, "category"), "who": "scope"}
    model = bayes.create_model("m", "categorical", fields=fields)
    docs = [dict.fromkeys(fields, text) for text in SPECIAL_TEXTS]
    model.train_many(zip(docs, SPECIAL_TEXTS, strict=True))
    model.compact()
    assert model.classify_many(docs) == SPECIAL_TEXTS
    with MiniRacer() as javascript:
        expected = model.probability(docs[0], SPECIAL_TEXTS[0])
        assert javascript.eval(model.explain_formula(docs[0])) == pytest.approx(expected)

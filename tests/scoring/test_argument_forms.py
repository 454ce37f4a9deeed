"""The forms that `among` and a query may take."""

import psycopg
import pytest

from tests.helpers.database import assert_sqlstate

CALLS = [
    "SELECT bayes.classify('m', 'a b', among => {})",
    "SELECT bayes.classify('m'::varchar, 'a b'::text, NULL, {})",
    "SELECT label FROM bayes.scores('m', 'a b', {})",
    "SELECT label FROM bayes.classify_from('m', $$SELECT 'a b'$$, among => {})",
    "SELECT label FROM bayes.classify_many('m', ARRAY['a b'], among => {})",
    "SELECT label FROM bayes.classify_many('m', '{{a b}}', among => {})",
]


@pytest.mark.parametrize("call", CALLS)
def test_among_takes_integers_or_text_in_one_dimension(db, call):
    db.run("SELECT bayes.create_model('m'), bayes.train('m', 'a b', 2), bayes.train('m', 'b c', 1)")
    for among in ("ARRAY[1]", "'{1}'", "ARRAY['1']", "'{1}'::int2[]", "'{1}'::varchar[]"):
        assert db.value(call.format(among)) == "1", among
    assert db.value(call.format("NULL")) == "2"
    for among in ("ARRAY[[1], [2]]", "'{{1},{2}}'"):
        with assert_sqlstate("22023", "dimensions"):
            db.run(call.format(among))


@pytest.mark.parametrize(
    ("query", "label"),
    [
        ("SELECT 'a', 'x'; -- comment", "x"),
        ("SELECT 'a', 'x' /* ; */ ;; /* it's; */ -- one; -- two\n-- three\n", "x"),
        ("SELECT 'a', 'x; -- y'", "x; -- y"),
        ("SELECT 'a', $q$x; -- y$q$; -- comment", "x; -- y"),
        ("SELECT 'a', 'x' -- comment;", "x"),
    ],
)
def test_query_may_end_with_semicolon_and_comments(db, bayes, query, label):
    model = bayes.create_model("m")
    assert model.train_from(query) == 1
    assert model.labels() == {label: 1}


def test_query_with_second_statement_is_rejected(small):
    with pytest.raises(psycopg.errors.SyntaxError):
        small.bayes.connection.execute(
            "SELECT bayes.train_from('small', $$SELECT 'a', 'x'; SELECT 1; -- comment$$)"
        )

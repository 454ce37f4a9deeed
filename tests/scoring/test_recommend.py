"""`recommend`, which ranks candidates."""

import pytest

from tests.helpers.database import assert_sqlstate


@pytest.fixture
def shop(bayes):
    model = bayes.create_model("shop", "multinomial", tfidf=True)
    model.train_many((doc, "liked") for doc in ("red shoes", "blue sneakers", "leather boots"))
    model.train_many((doc, "ignored") for doc in ("red hat", "blue scarf", "leather belt"))
    return model


@pytest.fixture
def films(bayes):
    model = bayes.create_model("films", fields={"genre": "category", "who": "tenant"})
    for tenant, liked, ignored in ("ann", "noir", "farce"), ("bob", "farce", "noir"):
        model.train({"who": tenant, "genre": liked}, "liked")
        model.train({"who": tenant, "genre": ignored}, "ignored")
    return model


def test_reference_values(shop):
    candidates = ["red hat", "red sneakers", "leather wallet", "blue sneakers"]
    ranked = shop.recommend(candidates, "red shoes leather belt")
    assert [row[0] for row in ranked] == [candidates[index] for index in (1, 3, 2, 0)]
    expected = [0.8265680, 0.8265680, 0.5, 0.1734320]
    assert [row[1] for row in ranked] == pytest.approx(expected, abs=1e-6)


def test_top_positive_and_null_arguments(db, shop):
    assert [row[0] for row in shop.recommend(["shoes", "hat"], None, "ignored", 1)] == ["hat"]
    assert shop.recommend([None, "hat"], "red")[1] == (None, None)
    assert shop.recommend([]) == []
    assert db.value("SELECT candidate FROM bayes.recommend('shop', '{hat,shoes}')") == "shoes"


def test_context_is_merged_into_object_candidates(films):
    candidates = [{"genre": "farce"}, {"genre": "noir"}]
    assert films.recommend(candidates, {"who": "ann"})[0][0] == {"genre": "noir"}
    assert films.recommend(candidates, '{"who": "bob"}')[0][0] == {"genre": "farce"}


def test_row_candidates_are_returned_as_rows(db, films):
    db.run("CREATE TABLE films AS SELECT * FROM (VALUES (1, 'farce'), (2, 'noir')) v (id, genre)")
    query = """
        SELECT (candidate).id
        FROM bayes.recommend('films', ARRAY(SELECT f FROM films f), '{"who": "ann"}')
    """
    assert db.rows(query) == [(2,), (1,)]


def test_unknown_tenant_returns_candidates_unranked(films):
    candidates = [{"genre": "noir"}, {"genre": "farce"}]
    assert films.recommend(candidates, {"who": "new"}) == [(doc, None) for doc in candidates]


@pytest.mark.parametrize(
    ("arguments", "sqlstate"),
    [
        ("'nope', '{}'", "42704"),
        ("'shop', '{a}', positive => 'loved'", "42704"),
        ("'shop', '{a}', top => -1", "22023"),
        ("'shop', '{{a}}'", "22023"),
        ("'shop', 'a'", "22023"),
        ("'shop', ARRAY[1], 'red'", "22023"),
        ("'shop', ARRAY['a'], '{}'::jsonb", "22023"),
        ("'films', ARRAY['{}'::jsonb], 'ann'", "22023"),
    ],
)
def test_invalid_arguments_are_rejected(db, shop, films, arguments, sqlstate):
    with assert_sqlstate(sqlstate):
        db.run(f"SELECT bayes.recommend({arguments})")

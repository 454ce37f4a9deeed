"""The tokenizers other than plain words, and chains of them."""

import pytest

from tests.helpers.database import assert_sqlstate
from tests.helpers.model_configs import get_log_scores

BACKTRACKING_TOKENIZER = {"type": "regex", "pattern": "(a+)+$"}


@pytest.mark.parametrize(
    ("tokenizer", "text", "tokens"),
    [
        ("pairs", "Win cash, NOW", ["win cash", "cash now"]),
        ("pairs", "alone", []),
        ("opening", "Who is Ann Lee?", ["who", "who is", "who is ann"]),
        ({"type": "opening", "n": 2}, "Why", ["why"]),
        ({"type": "ngrams", "n": 3, "stop_words": ["The"]}, "a the b c d", ["a b c", "b c d"]),
        ("pairs", "я" * 80 + " " + "я" * 80, ["я" * 80 + " " + "я" * 19]),
        ("chars", "hello", ["__h", "_he", "hel", "ell", "llo", "lo_", "o__"]),
        ({"type": "chars", "n": 2}, " É \n ß!", ["_é", "é_", "_s", "ss", "s!", "!_"]),
        ("chars", " ", []),
        ({"type": "regex", "pattern": r"(#|@)\w+|x*"}, "#One, @two", ["#One", "@two"]),
        ({"type": "regex", "pattern": ".+"}, "é" * 300, ["é" * 100]),
        (["words", "pairs"], "a b", ["a", "b", "pairs:a b"]),
        (["words", "pairs", "pairs"], "a b", ["a", "b", "pairs#2:a b", "pairs#3:a b"]),
    ],
)
def test_tokenizer_produces_expected_tokens(bayes, tokenizer, text, tokens):
    assert bayes.create_model("m", tokenizer=tokenizer).tokenize(text) == tokens


def test_chain_counts_each_tokenizer_separately(bayes):
    model = bayes.create_model("m", "multinomial", tokenizer=["words", "chars"])
    model.train("the other", "a")
    counts = {row["token"]: row["count"] for row in model.tokens()}
    assert (counts["the"], counts["chars:the"]) == (1, 2)


@pytest.mark.parametrize("algorithm", ["weighted", "multinomial", "bernoulli", "complement"])
def test_shares_multiply_evidence(bayes, algorithm):
    model = bayes.create_model("m", algorithm, tokenizer=["words", "pairs"])
    model.train_many([("dog bites man", "dull"), ("man bites dog today", "news")])
    unscaled_evidence = dict(model.explain("man bites dog today", "news"))
    model.alter_model(shares=[0.7, 0.3])
    for token, evidence in model.explain("man bites dog today", "news"):
        if token:
            assert evidence == pytest.approx(
                unscaled_evidence[token] * (0.3 if ":" in token else 0.7)
            )


def test_long_document_with_large_share_does_not_overflow(bayes):
    bayes.connection.execute("SELECT bayes.create_model('m', 'multinomial', max_length => 2500000)")
    small = bayes.model("m")
    small.train_many([("win cash now", "spam"), ("team lunch today", "ham")])
    single_token_score = get_log_scores(small, "cash")["ham"] - get_log_scores(small, "")["ham"]
    small.alter_model(shares=[100])
    assert get_log_scores(small, "cash " * 500_000)["ham"] == pytest.approx(
        single_token_score * 5e7
    )


@pytest.mark.parametrize(
    ("tokenizer", "message", "hint"),
    [
        ("letters", "letters", "words, ngrams, pairs, chars, regex"),
        ({"type": "chars", "size": 3}, "size", "n, share"),
        ({"type": "chars", "n": 0}, "n cannot be 0", "1 to 10"),
        ({"type": "words", "share": -1}, "share", "0 to 100"),
        ("regex", "needs a pattern", "Python"),
        ({"type": "regex", "pattern": "("}, "does not compile", "Python"),
        ({"type": "regex", "pattern": "a{99999999999}"}, "does not compile", "Python"),
        ('{"type": "regex", "pattern": "\\u0000"}', "NUL character", "A tokenizer is"),
        ([], "chain", "pairs"),
        (["words", ["pairs"]], "unknown tokenizer", "chars"),
    ],
)
def test_invalid_tokenizer_is_rejected(bayes, tokenizer, message, hint):
    with assert_sqlstate("22023", message, hint):
        bayes.create_model("m", tokenizer=tokenizer)


def test_catastrophic_backtracking_times_out(bayes):
    model = bayes.create_model("m", tokenizer=BACKTRACKING_TOKENIZER)
    with assert_sqlstate("54000", "took too long"):
        model.train("a" * 60 + "b", "x")
    assert model.tokenize("baa") == ["aa"]


def test_catastrophic_backtracking_times_out_in_parallel_worker(db, bayes):
    bayes.create_model("m", tokenizer=BACKTRACKING_TOKENIZER)
    db.run("CREATE TABLE docs AS SELECT repeat('a', 60) || 'b' AS body")
    db.run("SET parallel_setup_cost = 0; SET parallel_leader_participation = off")
    db.run("SET parallel_tuple_cost = 0; ALTER TABLE docs SET (parallel_workers = 2)")
    query = "SELECT bayes.classify('m', body) FROM docs"
    assert "Gather" in str(db.rows(f"EXPLAIN {query}"))
    with assert_sqlstate("54000", "took too long"):
        db.run(query)

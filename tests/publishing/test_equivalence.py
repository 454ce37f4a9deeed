"""A published model gives the engine's tokens, probabilities and labels."""

import json
import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import released
from tests.helpers.database import assert_sqlstate
from tests.helpers.maintenance import import_lines
from tests.helpers.model_configs import MODEL_CONFIGS
from tests.helpers.publishing import assert_same_results
from tests.helpers.reference import create_examples_table, generate_corpus
from tests.helpers.texts import TEXTS, TOKENIZERS

PUBLISHABLE = [each for each in MODEL_CONFIGS if "scope" not in each.name]
NUMBER_TEXTS = st.lists(
    st.sampled_from([*"019.eE+-_ \t٣\u2003x", "e308", "e-324", "17976931348623158", "nan"]),
    max_size=6,
).map("".join)
SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False, allow_infinity=False),
    TEXTS,
    NUMBER_TEXTS,
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=4,
)
FIELDS = {"t": "text", "c": "category", "n": "number"}


def publish(model, remote):
    model.publish(remote.dsn)
    return remote.bayes.model(model.name)


@pytest.mark.parametrize("algorithm", sorted({each.algorithm for each in PUBLISHABLE}))
def test_each_model_type_has_same_results(bayes, localized_remote, algorithm):
    for config in [each for each in PUBLISHABLE if each.algorithm == algorithm]:
        model = config.create(bayes)
        for examples in [], config.examples(1, 1), config.examples(2, 60):
            model.train_many(examples)
            published = publish(model, localized_remote)
            for doc, _ in [*config.examples(3, 12), (None, None)]:
                assert_same_results(model, published, doc)
                if config.settings.get("multilabel") and len(examples) > 1:
                    for limits in (0.4,), (0.9, 1, 2):
                        assert published.tags(doc, *limits) == model.tags(doc, *limits)


@pytest.mark.parametrize("multilabel", [False, True])
def test_calibrated_decayed_and_pruned_model_has_same_results(bayes, remote, multilabel):
    model = bayes.create_model("m", multilabel=multilabel)
    corpus = generate_corpus(600)
    examples = [(doc, [label] if multilabel else label) for doc, label in corpus]
    model.train_many(examples)
    for change in (
        lambda: model.calibrate(examples),
        lambda: model.decay(0.5),
        lambda: model.prune(40),
    ):
        change()
        assert model.describe()["calibrated"]
        assert model.publish(remote.dsn)
        for doc, _ in generate_corpus(10, seed=1):
            assert_same_results(model, remote.bayes.model("m"), doc)


@pytest.mark.parametrize("multilabel", [False, True])
def test_refined_model_has_same_results(db, bayes, remote, multilabel):
    model = bayes.create_model("m", tokenizer=["words", "pairs"], multilabel=multilabel)
    create_examples_table(db, "examples", generate_corpus(1500, labels=4))
    query = f"SELECT doc, {'ARRAY[label]' if multilabel else 'label'} FROM examples"
    model.train_from(query)
    assert model.publish(remote.dsn)
    assert db.value("SELECT applied FROM bayes.refine('m', %s)", query)
    # Later training lowers the layer's multiplier.
    for examples in [], [("w1 w2", ["new"] if multilabel else "new")] * 3:
        model.train_many(examples)
        published = publish(model, remote)
        assert published.describe()["refinement"] == model.describe()["refinement"] > 0
        for doc, _ in [*generate_corpus(15, seed=1), ("unseen", None)]:
            assert_same_results(model, published, doc)


def test_models_from_0_1_have_same_results(db, bayes, remote):
    models, published_count = released.read_json_fixture("expected.json")["models"], 0
    for name, lines in released.read_json_fixture("exports.json").items():
        import_lines(db, name, lines)
        model = bayes.model(name)
        if not any(word in str(model.describe()) for word in ("regex", "'scope'")):
            published, published_count = publish(model, remote), published_count + 1
            for doc in models[name]["docs"]:
                assert_same_results(model, published, doc)
    assert published_count > 3


def test_any_text_has_same_results_under_any_chain(bayes, localized_remote):
    @settings(max_examples=25)
    @given(
        st.lists(TOKENIZERS, min_size=1, max_size=4),
        st.sampled_from([None, None, 9]),
        st.lists(TEXTS, min_size=25, max_size=25),
    )
    def check_property(chain, max_length, docs):
        bayes.drop_model("m", if_exists=True)
        model = bayes.create_model("m", tokenizer=chain, max_length=max_length)
        model.train_many([(doc, "abc"[index % 3]) for index, doc in enumerate(docs[:15])])
        published = publish(model, localized_remote)
        for doc in [*docs[8:], docs[:3]]:
            assert_same_results(model, published, doc)

    check_property()


def test_every_character_has_same_tokens(db, bayes, localized_remote):
    chain = [{"type": "words", "punctuation": True}, {"type": "chars", "n": 1}]
    model = bayes.create_model("m", tokenizer=chain)
    published = publish(model, localized_remote)
    characters = [
        each
        for index, each in enumerate(map(chr, range(1, sys.maxunicode + 1)))
        if unicodedata.category(each) != "Cs"
        and (unicodedata.category(each) not in ("Cn", "Co", "Lo") or index % 499 == 0)
    ]
    decomposed = [
        unicodedata.normalize("NFD", each)
        for each in map(chr, range(sys.maxunicode + 1))
        if unicodedata.decomposition(each)
    ]
    for texts in [f"a{each}" for each in characters], decomposed:
        for start in range(0, len(texts), 200):
            doc = " ".join(texts[start : start + 200])
            assert published.tokenize(doc) == model.tokenize(doc)


def test_long_documents_have_same_tokens(bayes, remote):
    model = bayes.create_model("m", tokenizer=["words", "pairs"], max_length=60_000)
    published = publish(model, remote)
    for doc in "中文, 很长" * 12_000, "C++ word " * 8000, "e\u0301 " * 21_000:
        assert published.tokenize(doc) == model.tokenize(doc)


def test_any_field_values_have_same_tokens(db, bayes, localized_remote):
    publish(bayes.create_model("m", fields=FIELDS), localized_remote)

    @settings(max_examples=400)
    @given(st.fixed_dictionaries({}, optional={**dict.fromkeys(FIELDS, VALUES), "n": SCALARS}))
    def check_property(record):
        for doc_type in "json", "jsonb", "text":
            call = f"SELECT bayes.tokenize('m', %s::{doc_type})", json.dumps(record)
            assert localized_remote.value(*call) == db.value(*call)

    check_property()


def test_extreme_numbers_have_same_tokens(bayes, remote):
    model = bayes.create_model("m", fields=FIELDS)
    numbers = "5e-324 1e-323 2.4e-324 2.5e-324 1.7976931348623158e308 1.7976931348623159e308 -0 1_0"
    doc = {"n": [*numbers.split(), "1e999999999999999999999999", "1e-99999", "0e999", " ٣.5 ", "."]}
    assert publish(model, remote).tokenize(doc) == model.tokenize(doc)


def test_any_tenant_is_found(bayes, remote):
    @settings(max_examples=10)
    @given(st.lists(VALUES, min_size=20, max_size=20))
    def check_property(tenants):
        bayes.drop_model("m", if_exists=True)
        model = bayes.create_model("m", fields={"t": "text", "who": "tenant"})
        docs = [{"t": "x", "who": tenant} for tenant in [*tenants, "é\\\n👍" * 60]]
        model.train_many([(doc, str(index)) for index, doc in enumerate(docs)])
        published = publish(model, remote)
        for doc in [*docs, {"t": "x", "who": "untrained"}]:
            assert published.scores(doc) == pytest.approx(model.scores(doc))

    check_property()


def test_row_has_same_tokens_under_any_session_settings(db, bayes, remote):
    publish(bayes.create_model("m", fields=dict.fromkeys("abc", "category")), remote)
    query = """SELECT bayes.tokenize('m', r) FROM (
        SELECT interval '1 day' AS a, tstzrange('2020-01-02Z', NULL) AS b,
               0.1::float8 + 0.2 AS c) r"""
    expected = db.value(query)
    for setting in "IntervalStyle = iso_8601", "DateStyle = German", "TimeZone = 'Asia/Tokyo'":
        for session in db, remote:
            session.run(f"RESET ALL; SET {setting}")
            assert session.value(query) == expected


def test_batch_calls_and_options_have_same_results(small, remote):
    published, docs = publish(small, remote), ["cash", None, "unseen", "lunch now"]
    query = (
        "SELECT id, body FROM unnest('{cash,NULL,lunch}'::text[], '{7,8,9}'::int[]) t (body, id)"
    )
    for call in [
        lambda model: [model.classify_many(docs, 0.6), model.classify_many(docs, among=["ham"])],
        lambda model: model.scores_many(docs, top=1),
        lambda model: model.classify_from(query) + model.classify_from("SELECT 'win'::text"),
        lambda model: model.recommend(docs, "win", "spam"),
        lambda model: model.explain("cash cash lunch") + model.explain("cash", versus="spam"),
        lambda model: [model.probability("cash", "ham"), model.labels()],
    ]:
        assert call(published) == [pytest.approx(item, abs=1e-6) for item in call(small)]
    remote.run("SET bayes.default_model = small")
    assert remote.bayes.classify("cash") == "spam"


@pytest.mark.parametrize(
    ("call", "sqlstate", "message"),
    [
        ("classify('other', 'x')", "42704", 'model "other" does not exist'),
        ("classify('small', 'x', among => '{eggs}')", "42704", 'no label "eggs"'),
        ("classify('small', 'x', 2)", "22023", "min_probability"),
        ("classify('small', 1)", "22023", "cannot be of type"),
        ("classify('small', '{{a},{b}}'::text[])", "22023", "several dimensions"),
        ("scores('small', 'x', top => -1)", "22023", "top cannot be negative"),
        ("probability('small', 'x', 'eggs')", "42704", 'no label "eggs"'),
        ("tags('small', 'x')", "22023", "multi-label"),
    ],
)
def test_invalid_call_raises_same_error(db, small, remote, call, sqlstate, message):
    small.publish(remote.dsn)
    for session in db, remote:
        with assert_sqlstate(sqlstate, message):
            session.run(f"SELECT bayes.{call}")

"""Models that read rows and JSON objects, with scopes and tenants."""

import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pg_bayes import Bayes
from tests.helpers.database import assert_sqlstate
from tests.helpers.model_configs import FIELDS, MODEL_CONFIGS, ModelConfig, get_log_scores

JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)


@pytest.fixture
def model(bayes):
    return bayes.create_model("m", fields=FIELDS)


def test_each_field_type_produces_its_tokens(model):
    doc = {"body": "Red car", "colours": ["Red", 1.50, True, None], "size": 33, "label": "leak"}
    assert model.tokenize(doc) == [
        *["body:red", "body:car", "colours:Red", "colours:1.5", "colours:true"],
        *["size:32..38.05", "size:32..64", "size:22.63..45.25"],
    ]


def test_numbers_have_four_buckets_per_doubling(model):
    def get_bucket(number):
        return model.tokenize({"size": number})[0]

    assert len({get_bucket(number) for number in range(64, 128)}) == 4
    assert len({get_bucket(number) for number in (-64, 63.999, 64, 0, 1e-300, 1.7e308)}) == 6
    assert get_bucket("64") == get_bucket(64.0) == get_bucket(76)


@pytest.mark.parametrize("size", [None, "many", "NaN", "Infinity", True, {"a": 1}, 10**400])
def test_non_numeric_value_in_number_field_is_skipped(model, size):
    assert model.tokenize({"size": size, "body": "a"}) == ["body:a"]


def test_row_json_and_text_are_equivalent_documents(db, model):
    db.run("CREATE DOMAIN loose AS jsonb")
    db.run("CREATE TABLE things (body text, size numeric(6, 2), colours text[], label text)")
    db.run("INSERT INTO things VALUES ('a b', 3, '{x}', 'one'), ('c', NULL, NULL, 'two')")
    assert model.train_from("SELECT t, label FROM things t") == 2
    for doc in "t", "to_jsonb(t)", "to_json(t)::text", "jsonb_strip_nulls(to_jsonb(t))::loose":
        assert db.rows(f"SELECT bayes.classify('m', {doc}) FROM things t") == [("one",), ("two",)]
    db.run("""SELECT bayes.untrain('m', '{"body": "C"}', 'two')""")
    model.untrain({"colours": "x", "size": 3, "body": "a b"}, "one")
    assert model.labels() == {}


@pytest.mark.parametrize(
    ("doc", "message"),
    [
        ("'plain text'", "not a JSON object"),
        ("'[1]'::jsonb", "not a JSON object"),
        ("ARRAY['a']", "text[]"),
        ("7", "integer"),
        ("(SELECT r FROM (SELECT 'a' AS body, 1 AS size) AS r)", 'no column "colours"'),
    ],
)
def test_document_of_wrong_type_is_rejected(db, model, doc, message):
    for call in "classify('m', {})", "train('m', {}, 'a')", "explain('m', {})":
        with assert_sqlstate("22023", message):
            db.run("SELECT bayes." + call.format(doc))


def test_model_without_fields_rejects_object(small):
    with assert_sqlstate("22023", "jsonb", "fields"):
        small.classify({"body": "cash"})


@pytest.mark.parametrize(
    ("fields", "hint"),
    [
        ({"a": "date"}, "text, html, category, number, scope, tenant"),
        (["a"], "category"),
        ({}, "category"),
        ({"": "text"}, "name"),
        ({"a": "scope"}, "category"),
        ({"a": "text", "b": "scope", "c": "tenant"}, "one column"),
    ],
)
def test_invalid_fields_are_rejected(bayes, fields, hint):
    with assert_sqlstate("22023", hint=hint):
        bayes.create_model("m", fields=fields)


def test_any_json_object_can_be_trained_and_untrained(db, bayes):
    model = bayes.create_model("m", "categorical", fields={**FIELDS, "who": "tenant"})

    def train_and_untrain(doc):
        model.train(doc, "a")
        model.compact()
        assert model.labels() == {"a": 1}
        model.untrain(doc, "a")

    @settings(max_examples=40)
    @given(st.fixed_dictionaries(dict.fromkeys([*FIELDS, "who"], JSON)))
    def check_property(doc):
        train_and_untrain(json.dumps(doc))

    check_property()
    train_and_untrain(json.dumps(dict.fromkeys([*FIELDS, "who"], "a\0\ud800")))
    train_and_untrain(json.dumps({"who": "".join(map(chr, range(0x20000, 0x22000)))}))
    nested_doc = '{"body": "a", "colours": ["b", ' + "[" * 20_000 + '"]"' + "]" * 20_000 + "]}"
    assert model.tokenize(nested_doc) == ["body:a", "colours:b"]
    train_and_untrain(nested_doc)


@pytest.mark.parametrize(
    "config", [config for config in MODEL_CONFIGS if config.name == "tenant"], ids=str
)
def test_each_tenant_scores_as_separate_model(bayes, config):
    shared, examples = config.create(bayes), config.examples(1, 200)
    shared.train_many([*examples, ({"who": "eve", "body": "red secret"}, "private")])
    for tenant in "ann", None:
        isolated = ModelConfig(config.algorithm, "fields", {"fields": FIELDS}).create(bayes, "own")
        isolated.train_many(pair for pair in examples if pair[0].get("who") == tenant)
        for doc, _ in config.examples(2, 8):
            doc |= {"who": tenant, "body": doc.get("body", "") + " secret"}
            assert get_log_scores(shared, doc) == get_log_scores(isolated, doc)
            assert shared.explain_formula(doc) == isolated.explain_formula(doc)
    assert shared.scores({"who": "new", "body": "red"}) == {}
    assert shared.probability(None, "private") is None
    with assert_sqlstate("42704"):
        shared.probability({"who": "ann"}, "private")


def test_views_report_tenant(db, bayes):
    model = bayes.create_model("m", fields={"body": "text", "who": "tenant"})
    model.train({"who": "é", "body": "a"}, "x")
    model.compact()
    model.train({"who": 7, "body": "b"}, "y")
    rows = db.rows("SELECT tenant, label, token FROM bayes.tokens")
    assert sorted(rows) == [("7", "y", "body:b"), ("é", "x", "body:a")]
    assert db.rows("SELECT labels, documents, tokens FROM bayes.models") == [(2, 2, 2)]


def test_untrain_matches_only_its_own_scope(bayes):
    model = bayes.create_model("m", fields={"body": "text", "who": "scope"})
    model.train({"who": "ann", "body": "a"}, "x")
    with assert_sqlstate("P0002"):
        model.untrain({"who": "bob", "body": "a"}, "x")


def test_scope_adds_half_of_its_own_log_score(bayes):
    model = bayes.create_model("m", "multinomial", fields={"body": "text", "who": "scope"})
    model.train_many([({"body": "cash"}, "spam"), ({"body": "menu"}, "ham"), ({}, "other")])
    model.train({"who": "ann", "body": "cash cash loan"}, "ham")
    shared = get_log_scores(model, {"body": "cash menu"})
    assert get_log_scores(model, {"who": "new", "body": "cash menu"}) == shared
    # Prior times likelihood, with three labels and the scope's two tokens, which exclude "menu".
    isolated = {"ham": 2 / 4 * 3 / 5, "spam": 1 / 4 * 1 / 2, "other": 1 / 4 * 1 / 2}
    assert get_log_scores(model, {"who": "ann", "body": "cash menu"}) == pytest.approx(
        {label: shared[label] + 0.5 * math.log(isolated[label]) for label in isolated}
    )


def test_label_limit_is_per_tenant(bayes):
    model = bayes.create_model("m", fields={"body": "text", "who": "tenant"})
    query = "SELECT jsonb_build_object('who', {}), n FROM generate_series(1, 10002) AS n"
    assert model.train_from(query.format("n % 2")) == 10002
    with assert_sqlstate("54000", "10000 labels"):
        model.train_from(query.format("1"))


def test_many_scopes_score_the_same_with_small_cache(db, bayes):
    model = bayes.create_model("m", "bernoulli", fields={"body": "text", "who": "scope"})
    examples = [({"who": n, "body": f"w{n % 7} x{n % 50}"}, n % 3) for n in range(1200)]
    model.train_many(examples)
    model.train_many(examples[:100])
    docs = [doc for doc, _ in examples[:300]] * 2
    small_cache_session = db.session()
    small_cache_session.run("SET bayes.cache_size = '1MB'")
    assert Bayes(small_cache_session.connection).model("m").classify_many(
        docs
    ) == model.classify_many(docs)


@pytest.mark.parametrize("doc", ["t", "to_jsonb(t)", "jsonb_strip_nulls(to_jsonb(t))"])
@pytest.mark.parametrize("label_count", [2, 5])
def test_classify_on_table_agrees_with_scores(db, bayes, doc, label_count):
    db.run(r"""
        CREATE TABLE things AS
        SELECT n, (ARRAY['a', 'b,', '","size":1', 'é\', '', NULL])[n % 6 + 1] AS kind,
               nullif(n % 7, 0) * 1.5 AS size, n % 4 = 0 AS flag, n % 6 + n % 7 / 5 AS label
        FROM generate_series(1, 300) AS n
    """)
    fields = {"kind": "category", "size": "number", "flag": "category"}
    model = bayes.create_model("m", "categorical", fields=fields)
    model.train_from(f"SELECT t, label % {label_count} FROM things t")
    pairs = db.rows(f"""
        SELECT bayes.classify('m', {doc}), s.label FROM things t, bayes.scores('m', t, top => 1) s
    """)
    assert len(set(pairs)) == label_count
    assert all(classified == top_label for classified, top_label in pairs)

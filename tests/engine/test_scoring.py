"""The row path and the batch path on a model in memory, with no server."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pg_bayes.engine.algorithms import ALGORITHMS, get_algorithm
from pg_bayes.engine.cache.array_cache import get_batch_reader, get_batch_scorer
from pg_bayes.engine.cache.cached_model import CachedModel
from pg_bayes.engine.cache.classifier import get_classifier
from pg_bayes.engine.cache.session import Session
from pg_bayes.engine.errors import InputError
from pg_bayes.engine.scoring.ranking import rank_labels
from pg_bayes.engine.settings.model_settings import Settings
from pg_bayes.engine.settings.validation import format_settings, resolve_settings
from pg_bayes.engine.storage.pages import HEADER_BUCKET
from pg_bayes.engine.training.encoder import encode_batch

TEXT_TYPE, WEIGHT_SCALE = 25, "1000000000"
TEXT_ALGORITHMS = [name for name in ALGORITHMS if not get_algorithm(name).needs_fields]
DOCS = st.lists(st.sampled_from(["a", "b", "c", "d", "é", "中文"]), max_size=9).map(" ".join)
EXAMPLES = st.lists(st.tuples(DOCS, st.sampled_from("tuvwxyz")), min_size=1, max_size=20)


def train_model(examples, **given_settings):
    stored = {**format_settings(resolve_settings(given_settings)), "weight_scale": WEIGHT_SCALE}
    model = CachedModel(Settings(stored, []))
    docs, labels = map(list, zip(*examples, strict=True))
    weights = [1.0] * len(docs)
    model.add_delta(
        encode_batch(model.settings, TEXT_TYPE, docs, labels, weights, [WEIGHT_SCALE])[1]
    )
    model.add_pages("", [HEADER_BUCKET, 0], {})
    return model


def run_job(job):
    try:
        while True:
            assert next(job) is None
    except StopIteration as end:
        return end.value


def test_multinomial_equals_textbook_example():
    examples = [("win cash now", "spam"), ("cash prize", "spam")]
    examples += [("team lunch today", "ham"), ("lunch menu", "ham")]
    model = train_model(examples, algorithm="multinomial")
    labels, probabilities, *_ = rank_labels(
        *model.prepare_document("cash", TEXT_TYPE), None, None, 2
    )
    assert (labels, probabilities) == (["spam", "ham"], pytest.approx([0.75, 0.25]))


@given(st.sampled_from(TEXT_ALGORITHMS), EXAMPLES, DOCS, st.sampled_from([None, 0.4]))
def test_cached_classifier_equals_ranking_exactly(algorithm, examples, doc, min_probability):
    model = train_model(examples, algorithm=algorithm)
    prepared, classifier = model.prepare_document(doc, TEXT_TYPE), get_classifier(model, TEXT_TYPE)
    labels, probabilities, _, is_decided = rank_labels(*prepared, None, None, None)
    is_returned = is_decided and probabilities[0] >= (min_probability or 0)
    assert classifier.classify(doc, min_probability) == (labels[0] if is_returned else "")
    if len(labels) > 1:
        assert [classifier.get_probability(doc, label) for label in labels] == probabilities


@settings(max_examples=40)
@given(
    st.sampled_from(TEXT_ALGORITHMS),
    st.sampled_from(["words", ["words", {"type": "pairs", "share": 0.3}]]),
    EXAMPLES,
    st.lists(DOCS, min_size=1, max_size=5),
    st.sampled_from([0, 2000, 10**8]),
)
def test_batch_scores_equal_row_scores(algorithm, tokenizer, examples, docs, cache_bytes):
    model, session = train_model(examples, algorithm=algorithm, tokenizer=tokenizer), Session()
    session.limit_bytes, docs = cache_bytes, docs * 30
    _, batch = get_batch_reader(session, model.settings).read(docs, [TEXT_TYPE] * len(docs))
    known_counts, scores = run_job(get_batch_scorer(session, model, "")).score(batch)
    prepared = [model.prepare_document(doc, TEXT_TYPE) for doc in docs]
    expected_counts, expected = zip(
        *[scorer.score(tokens) for scorer, tokens in prepared], strict=True
    )
    assert known_counts.tolist() == list(expected_counts)
    # The batch path omits the term that all labels share.
    assert np.allclose(scores - scores[:, :1], expected - np.array(expected)[:, :1], atol=1e-7)


def test_rebuild_inherits_only_settings_that_still_apply():
    previous = resolve_settings(
        {"algorithm": "multinomial", "tfidf": True, "alpha": 5, "prior": "uniform"}
    )
    assert resolve_settings({}, previous) == previous
    changed = resolve_settings({"algorithm": "weighted"}, previous)
    assert (changed["tfidf"], changed["alpha"], changed["prior"]) == (False, 0.3, "uniform")
    assert resolve_settings({"algorithm": "complement"}, previous)["prior"] == "learned"
    with pytest.raises(InputError):
        resolve_settings({"algorithm": "weighted", "tfidf": True}, previous)

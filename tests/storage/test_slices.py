"""Compaction in slices: results are exact at every stage, and the backlog stays bounded."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers.attachments import list_problems
from tests.helpers.maintenance import is_empty, untrain_all
from tests.helpers.model_configs import MODEL_CONFIGS, read_model_state
from tests.helpers.reference import ReferenceModel, create_examples_table, generate_corpus

# A slice of a few hundred bytes and a few pages, so that a small model is split like a large one.
TINY_SLICE = """
SELECT bayes._record_write(), bayes._merge_deltas(m, bayes._try_lock_compaction(m), -1, %s)
FROM bayes._models AS m WHERE m.name = 'm'"""
BACKLOG_QUERY = "SELECT coalesce(sum(length(delta)), 0) FROM bayes._pending"
STEPS = st.lists(
    st.tuples(st.sampled_from(["train"] * 3 + ["untrain"] * 2 + ["slice"] * 5), st.integers(0, 11)),
    min_size=20,
    max_size=40,
)


def generate_long_docs(count, length):
    """Return examples of `length` tokens, most of which no other has."""
    numbers = [range(index * length, (index + 1) * length) for index in range(count)]
    docs = [" ".join(f"w{number * 7 // 8}" for number in each) for each in numbers]
    return [(doc, "ab"[index % 2]) for index, doc in enumerate(docs)]


def test_any_sequence_of_slices_leaves_results_unchanged(db, bayes):
    remainder_counts = []

    @settings(max_examples=40)
    @given(st.sampled_from(MODEL_CONFIGS), STEPS)
    def check_property(config, steps):
        model, expected = config.create(bayes), config.create(bayes, "expected")
        examples, trained = config.examples(7, 12), []
        probe_docs = [examples[0][0]]
        # Outside a transaction, each untrain would merge everything at its commit.
        with db.connection.transaction():
            for action, index in steps:
                if action == "train":
                    trained.append(examples[index])
                    for each in (model, expected):
                        each.train(*examples[index])
                elif action == "untrain" and trained:
                    example = trained.pop(index % len(trained))
                    for each in (model, expected):
                        each.untrain(*example)
                elif action == "slice":
                    db.run(TINY_SLICE, [0.0003, 0.002, 0.008][index % 3])
                    query = "SELECT count(remainder_key) FROM bayes._compaction_state"
                    remainder_counts.append(db.value(query))
                    state = read_model_state(db, model, probe_docs)
                    assert state == read_model_state(db, expected, probe_docs)
        assert list_problems(db) == []
        untrain_all(model, trained)
        model.compact()
        assert is_empty(db, model)
        assert (
            db.rows("SELECT FROM bayes._counts JOIN bayes._models ON id = model_id AND name = 'm'")
            == []
        )

    check_property()
    assert any(remainder_counts)


@pytest.mark.parametrize(("count", "length"), [(400, 150), (12, 25_000)])
def test_single_writes_rewrite_few_pages_and_keep_backlog_bounded(db, bayes, count, length):
    model, examples = bayes.create_model("m", "multinomial"), generate_long_docs(count, length)
    page_counts, backlogs = [], []
    for example in examples:
        with db.connection.transaction():
            model.train(*example)
            query = "SELECT count(*) FROM bayes._counts WHERE xmin = pg_current_xact_id()::xid"
            page_counts.append(db.value(query))
        backlogs.append(db.value(BACKLOG_QUERY))
    assert 0 < max(page_counts) < max(600, length // 2)
    assert max(backlogs) < max(300_000, 150 * length)
    bayes.create_model("expected", "multinomial").train_many(examples)
    assert model.scores(examples[0][0]) == bayes.model("expected").scores(examples[0][0])


def test_writers_work_off_large_backlog_a_slice_at_a_time(db, bayes):
    model, examples = bayes.create_model("m"), generate_corpus(6000, words=20_000)
    create_examples_table(db, "examples", examples)
    db.run("BEGIN ISOLATION LEVEL SERIALIZABLE")
    model.train_from("SELECT doc, label FROM examples")
    db.run("SELECT bayes.train('m', doc, label) FROM examples; COMMIT")
    initial_bytes, extra_examples = db.value(BACKLOG_QUERY), generate_corpus(450, seed=3)
    backlogs = [initial_bytes]
    for example in extra_examples:
        model.train(*example)
        backlogs.append(db.value(BACKLOG_QUERY))
    assert max(a - b for a, b in pairwise(backlogs)) < initial_bytes * 0.6
    assert backlogs[-1] < initial_bytes / 10
    ReferenceModel(examples * 2 + extra_examples).assert_matches(db, "m", [examples[0][0]])

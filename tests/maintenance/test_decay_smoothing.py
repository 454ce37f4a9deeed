"""Alpha shrinks with decay, so that smoothing does not drown the counts."""

import pytest

from tests.helpers.maintenance import call_function, export_lines, import_lines
from tests.helpers.model_configs import MODEL_CONFIGS, get_log_scores
from tests.helpers.reference import create_examples_table, generate_corpus

EXAMPLES = generate_corpus(60)
PROBE_DOC = EXAMPLES[0][0]


def train_with_decay(db, model, examples):
    for index, (doc, label) in enumerate(examples):
        model.train(doc, label, 1 + index % 3)
        if index % 5 == 3:
            call_function(db, "decay", model.name, 0.6)


def test_decay_alone_changes_no_probability_until_the_floor(db, bayes):
    model = bayes.create_model("m")
    model.train_many(EXAMPLES)
    expected = pytest.approx(model.scores(PROBE_DOC), abs=1e-9)
    for _ in range(33):
        call_function(db, "decay", "m", 0.9)
    assert model.scores(PROBE_DOC) == expected
    call_function(db, "decay", "m", 0.003 / 0.9**33)
    smoothed = bayes.create_model("smoothed", alpha=3)
    smoothed.train_many(EXAMPLES)
    assert (
        model.scores(PROBE_DOC) == pytest.approx(smoothed.scores(PROBE_DOC), abs=1e-9) != expected
    )


def test_untraining_decayed_documents_restores_alpha(db, bayes):
    model, fresh = bayes.create_model("m"), bayes.create_model("fresh")
    train_with_decay(db, model, EXAMPLES[:30])
    for each in (model, fresh):
        each.train_many(EXAMPLES[30:])
    for example in EXAMPLES[:30]:
        model.untrain(*example)
    assert get_log_scores(model, PROBE_DOC) == pytest.approx(get_log_scores(fresh, PROBE_DOC))


def test_copies_and_batches_score_like_decayed_model(db, bayes):
    model = bayes.create_model("m")
    train_with_decay(db, model, EXAMPLES)
    create_examples_table(db, "examples", EXAMPLES * 200)
    import_lines(db, "imported", export_lines(db, "m"))
    bayes.create_model("replaced")
    db.run("SELECT bayes.copy_model('m', 'copied'), bayes.replace_model('replaced', 'm')")
    for name in ("imported", "copied", "replaced"):
        assert bayes.model(name).scores(PROBE_DOC) == model.scores(PROBE_DOC)
    query = "SELECT probability FROM bayes.classify_from('m', 'SELECT doc FROM examples') LIMIT 1"
    assert db.value(query) == pytest.approx(max(model.scores(PROBE_DOC).values()), abs=1e-5)


@pytest.mark.parametrize("config", MODEL_CONFIGS[::3], ids=str)
def test_leave_one_out_equals_untraining_after_decay(db, bayes, config):
    model, examples = config.create(bayes), config.examples(8, 40)
    train_with_decay(db, model, examples)
    compared_count = 0
    for example in examples[::5]:
        left_out = model.evaluate([example])
        with db.connection.transaction(force_rollback=True):
            model.untrain(*example)
            untrained = model.evaluate([example])
        # A document with a copy is still left out after one is untrained.
        if not untrained["left_out"]:
            compared_count += left_out["left_out"]
            assert left_out["log_loss"] == pytest.approx(untrained["log_loss"], abs=1e-6)
    assert compared_count >= 3

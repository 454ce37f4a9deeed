"""Refined models, and labelled rows on which the margin layer beats the counts."""

import random

from .evaluation import EXAMPLES_QUERY, create_trained_model, fetch_first_row
from .model_configs import get_log_scores

LABELS = ["art", "law", "sea"]
SETTINGS = {
    "text": {},
    "chain": {"tokenizer": ["words", {"type": "pairs", "share": 0.5}]},
    "fields": {"fields": {"body": "text", "size": "number"}},
    "tags": {"multilabel": True},
}


def generate_examples(seed, count, kind="text", labels=LABELS):
    """One word gives the label. Ten others always come together, and often mislead Naive Bayes."""
    rng, examples = random.Random(seed), []
    for _ in range(count):
        label = rng.choice(labels)
        topic = label if rng.random() < 0.65 else rng.choice(labels)
        words = [f"{label}{rng.randrange(8)}", *[f"{topic}x{index}" for index in range(10)]]
        body = " ".join([*words, f"w{rng.randrange(300)}", f"v{rng.randrange(300)}"])
        doc = {"body": body, "size": rng.randrange(100)} if kind == "fields" else body
        examples.append((doc, [label] if kind == "tags" else label))
    return examples


def create_refined_model(db, bayes, kind="text"):
    model = create_trained_model(db, bayes, generate_examples(1, 900, kind), **SETTINGS[kind])
    result = fetch_first_row(db, "refine('m', %s)", EXAMPLES_QUERY)
    assert result["applied"]
    assert result["accuracy_after"] > result["accuracy_before"] or kind == "tags"
    return model


def get_multiplier(db, name="m"):
    return db.value("SELECT refinement FROM bayes.models WHERE model = %s", name)


def count_correct(model, examples):
    return sum(model.classify(doc) in (label, label[0]) for doc, label in examples)


def list_scores(model, kind="text"):
    docs = [doc for doc, _ in generate_examples(3, 10, kind)]
    return [round(score, 7) for doc in docs for score in get_log_scores(model, doc).values()]

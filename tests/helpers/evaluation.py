"""Labelled rows for the tests of evaluate, calibrate and tune."""

import json
import random

EXAMPLES_QUERY = "SELECT doc, label, id FROM examples ORDER BY id"
TOPICS = ["art", "law", "sea", "war"]


def generate_topic_corpus(seed, count, multilabel=False):
    """Return `count` examples: power-law noise words, plus words that correlate with the label."""
    rng = random.Random(seed)
    examples = []
    for _ in range(count):
        labels = sorted({*rng.choices(TOPICS, [5, 3, 2, 1], k=1 + bool(multilabel))})
        words = [f"w{int(rng.paretovariate(0.4))}" for _ in range(rng.randrange(1, 9))]
        for label in labels * rng.randrange(1, 4):
            topic = label if rng.random() < 0.75 else rng.choice(TOPICS)
            words.append(f"{topic}{rng.randrange(12)}")
        examples.append((" ".join(words), labels if multilabel else labels[0]))
    return examples


def load_examples(db, examples, table="examples"):
    doc, label = examples[0]
    doc_type = {str: "text", list: "text[]", dict: "jsonb"}[type(doc)]
    label_type = "text[]" if isinstance(label, list) else "text"
    db.run(f"DROP TABLE IF EXISTS {table}")
    db.run(f"CREATE TABLE {table} (id integer PRIMARY KEY, doc {doc_type}, label {label_type})")
    with db.connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
        for index, (doc, label) in enumerate(examples):
            copy.write_row((index, json.dumps(doc) if isinstance(doc, dict) else doc, label))


def create_trained_model(db, bayes, examples, **settings):
    """Create the model `m`, load `examples` into the table `examples`, and train on it."""
    bayes.drop_model("m", if_exists=True)
    model = bayes.create_model("m", **settings)
    load_examples(db, examples)
    db.run("SELECT bayes.train_from('m', %s)", EXAMPLES_QUERY)
    return model


def fetch_first_row(db, call, *arguments):
    """Return the first row of `bayes.<call>` as a dict by column name."""
    cursor = db.run(f"SELECT * FROM bayes.{call}", *arguments)
    return dict(zip([column.name for column in cursor.description], next(cursor), strict=True))

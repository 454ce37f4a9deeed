"""Every combination of algorithm and document type, with seeded training examples."""

import random
from dataclasses import dataclass

from pg_bayes.client.values import to_doc

WORDS = ["red", "blue", "cash", "lunch", "win", "team", "café", "menu", "now", "prize", "x1", "да"]
LABELS = ["a", "b", "c"]
FIELDS = {"body": "text", "size": "number", "colours": "category"}
CHAIN = ["words", {"type": "pairs", "share": 0.3}, {"type": "chars", "n": 2, "share": 0.5}]


@dataclass
class ModelConfig:
    algorithm: str
    name: str
    settings: dict

    def __str__(self):
        return f"{self.algorithm}-{self.name}"

    def create(self, bayes, name="m"):
        bayes.drop_model(name, if_exists=True)
        return bayes.create_model(name, self.algorithm, **self.settings)

    def examples(self, seed, count):
        rng = random.Random(seed)
        return [(self._generate_doc(rng), self._generate_label(rng)) for _ in range(count)]

    def _generate_doc(self, rng):
        words = rng.choices(WORDS, k=rng.randrange(6))
        if "fields" not in self.settings:
            return words if self.name == "tokens" else " ".join(words)
        doc = {
            "body": " ".join(words),
            "size": rng.choice([0, 1, 1.1, -7, 300, None]),
            "colours": rng.choice(["red", ["red", "blue"], [], True, None]),
            "who": rng.choice(["ann", "bob", None]),
        }
        return {name: value for name, value in doc.items() if rng.random() < 0.9}

    def _generate_label(self, rng):
        if self.settings.get("multilabel"):
            return rng.sample(LABELS, rng.randrange(3))
        return rng.choice(LABELS)


_TEXT_SETTINGS = {
    "text": {},
    "tokens": {},
    "chain": {"tokenizer": CHAIN},
    "tags": {"multilabel": True},
}
_FIELD_SETTINGS = {
    "fields": {"fields": FIELDS},
    "scope": {"fields": {**FIELDS, "who": "scope"}},
    "tenant": {"fields": {**FIELDS, "who": "tenant"}},
    "scoped-tags": {"fields": {**FIELDS, "who": "scope"}, "multilabel": True, "tokenizer": CHAIN},
}
MODEL_CONFIGS = [
    *[
        ModelConfig(algorithm, name, settings)
        for algorithm in ("weighted", "multinomial", "bernoulli", "complement")
        for name, settings in {**_TEXT_SETTINGS, **_FIELD_SETTINGS}.items()
    ],
    *[ModelConfig("categorical", name, settings) for name, settings in _FIELD_SETTINGS.items()],
    ModelConfig("categorical", "unsmoothed", {"fields": FIELDS, "alpha": 0}),
    ModelConfig("multinomial", "tfidf", {"tfidf": True, "prior": "uniform"}),
    ModelConfig("complement", "scoped-tfidf", {"tfidf": True, **_FIELD_SETTINGS["scope"]}),
    ModelConfig("multinomial", "tfidf-tags", {"tfidf": True, "multilabel": True}),
]


def get_log_scores(model, doc):
    """Return each label's log score for `doc`, in descending order."""
    return {row[0]: row[2] for row in model.bayes.call("scores", model.name, to_doc(doc))}


def read_model_state(db, model, docs):
    views = [
        db.rows(f"SELECT {columns} FROM bayes.{view} WHERE model = %s", model.name)
        for view, columns in (
            ("labels", "label, documents, tenant"),
            ("tokens", "token, label, count, round(quality::numeric, 9), tenant"),
            ("models", "labels, documents, tokens"),
        )
    ]
    return [sorted(rows, key=str) for rows in views], [get_log_scores(model, doc) for doc in docs]

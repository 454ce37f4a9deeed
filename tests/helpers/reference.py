"""Unoptimized reference implementations of the algorithms, to compare the server with."""

import random
from collections import Counter, defaultdict
from math import exp, log, sqrt

import pytest

ALGORITHMS = ("weighted", "multinomial")


class ReferenceModel:
    """A model trained from scratch on (doc, label[, weight]). Docs are split on whitespace."""

    def __init__(self, examples, algorithm="weighted", alpha=None, prior="learned"):
        self.weighted = algorithm == "weighted"
        self.alpha = alpha or (0.3 if self.weighted else 1)
        self.document_counts, self.token_count_sums, self.document_length_sum = (
            Counter(),
            Counter(),
            0,
        )
        self.counts = defaultdict(Counter)
        for doc, label, *optional_weight in examples:
            weight = optional_weight[0] if optional_weight else 1
            tokens = set(doc.split()) if self.weighted else doc.split()
            self.document_counts[label] += weight
            self.document_length_sum += weight * len(tokens)
            for token in tokens:
                increment = weight / sqrt(len(tokens)) if self.weighted else weight
                self.counts[token][label] += increment
                self.token_count_sums[label] += increment
        self.labels = sorted(self.document_counts)
        self.priors = {
            label: log(documents / self.document_counts.total()) if prior == "learned" else 0
            for label, documents in self.document_counts.items()
        }

    def list_known_tokens(self, doc):
        tokens = set(doc.split()) if self.weighted else doc.split()
        return [token for token in tokens if token in self.counts]

    def _compute_weighted_evidence(self, token):
        mean_label_length = self.document_length_sum / len(self.labels)
        rates = {
            c: self.alpha
            + (
                self.token_count_sums[c]
                and self.counts[token][c] * mean_label_length / self.token_count_sums[c]
            )
            for c in self.labels
        }
        proportions = [rate / sum(rates.values()) for rate in rates.values()]
        entropy = -sum(share * log(share) for share in proportions)
        quality = max(0, 1 - entropy / log(len(rates))) if len(rates) > 1 else 0
        return {label: sqrt(quality) * log(rate) for label, rate in rates.items()}

    def _compute_multinomial_evidence(self, token):
        smoothing = self.alpha * len(self.counts)
        return {
            c: log((self.counts[token][c] + self.alpha) / (self.token_count_sums[c] + smoothing))
            for c in self.labels
        }

    def compute_log_scores(self, doc):
        evidence = list(
            map(
                self._compute_weighted_evidence
                if self.weighted
                else self._compute_multinomial_evidence,
                self.list_known_tokens(doc),
            )
        )
        prior_weight = 0.5 if self.weighted else 1
        return {c: prior_weight * self.priors[c] + sum(e[c] for e in evidence) for c in self.labels}

    def scores(self, doc):
        known_count = len(self.list_known_tokens(doc))
        scores = self.compute_log_scores(doc) if known_count else self.priors
        inverse_temperature = 2.5 / sqrt(known_count) if known_count and self.weighted else 1
        odds = {
            c: exp((score - max(scores.values())) * inverse_temperature)
            for c, score in scores.items()
        }
        return {label: value / sum(odds.values()) for label, value in odds.items()}

    def list_acceptable_labels(self, doc):
        """Return the valid results of `classify`: several only if scores tie within rounding."""
        if len(self.labels) < 2 or not self.list_known_tokens(doc):
            return {None}
        scores = self.compute_log_scores(doc)
        return {label for label, score in scores.items() if score > max(scores.values()) - 1e-6}

    def assert_counts_match(self, labels, tokens):
        """Compare with `labels` and `tokens`, the rows of the views of those names."""
        expected_counts = {
            (t, c): n for t, counts in self.counts.items() for c, n in counts.items() if n
        }
        assert (len(labels), len(tokens)) == (len(self.labels), len(expected_counts))
        assert dict(labels) == approximate_value(dict(self.document_counts))
        assert {(token, label): count for token, label, count in tokens} == approximate_value(
            expected_counts
        )

    def assert_matches(self, session, model, docs):
        """Assert that `session` sees this model's counts, and its labels and scores for `docs`."""
        self.assert_counts_match(*session.contents(model))
        rows = session.rows(
            """SELECT doc, bayes.classify(%s, doc),
                      (SELECT json_object_agg(label, probability) FROM bayes.scores(%s, doc))
               FROM unnest(%s::text[]) AS doc""",
            model,
            model,
            list(docs),
        )
        for doc, label, scores in rows:
            assert label in self.list_acceptable_labels(doc)
            assert (scores or {}) == approximate_value(self.scores(doc))


def approximate_value(expected):
    return pytest.approx(expected, abs=1e-6)


def generate_corpus(size, labels=3, words=200, max_length=12, seed=0):
    """Return `size` pairs of doc and label. Each label has its own word distribution."""
    rng = random.Random(seed)

    def generate_word(label):
        offset = label * words // labels if rng.random() < 0.5 else 0
        return f"w{(int(words * rng.random() ** 3) + offset) % words}"

    return [
        (" ".join(generate_word(label) for _ in range(rng.randint(1, max_length))), f"label{label}")
        for label in (rng.randrange(labels) for _ in range(size))
    ]


def create_examples_table(session, table, examples):
    """Create `table` (id, doc, label), and fill it with `examples`."""
    session.run(f"CREATE TABLE {table} (id serial, doc text, label text)")
    with session.connection.cursor().copy(f"COPY {table} (doc, label) FROM STDIN") as copy:
        for example in examples:
            copy.write_row(example)

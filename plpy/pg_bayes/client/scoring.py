"""The operations that score documents."""

from collections.abc import Iterable, Mapping
from typing import Any

from .batches import format_unnest, split_docs
from .model_base import ModelBase
from .operations import operation
from .statements import format_select
from .steps import Row, Steps, fetch_tuples, fetch_value
from .values import Doc, Label, dump_json, to_builtin, to_doc, to_label, to_labels

_CLASSIFY_QUERIES = {
    None: """SELECT json_agg(c.label) FROM (SELECT ARRAY({docs})) AS r (docs),
                 bayes.classify_many(%s, r.docs, %s, %s::text[]) AS c""",
    # An array cannot contain token arrays of different lengths.
    "text[]": """WITH r (doc) AS ({docs})
                 SELECT json_agg(bayes.classify(%s, r.doc, %s, %s::text[])) FROM r""",
}
_SCORES_QUERY = """
WITH r (doc) AS ({docs})
SELECT json_agg((
    SELECT json_object_agg(label, probability) FROM bayes.scores(%s, r.doc, %s::text[], %s)
)) FROM r"""


def _require_sql(query: object) -> str:
    if not isinstance(query, str):
        raise TypeError(
            f"query must be a str with a SELECT, not a {type(query).__name__}. "
            "To score docs from Python, use classify_many or tags"
        )
    return query


class ScoringOperations(ModelBase):
    @operation
    def classify(
        self,
        doc: Doc | None,
        min_probability: float | None = None,
        among: Iterable[Label] | None = None,
    ) -> Steps[str | None]:
        """Return the best label of `among`, or of all. None means that the model abstains."""
        options = {"min_probability": min_probability, "among": to_labels(among)}
        return self._fetch_value("classify", to_doc(doc), **options)

    @operation
    def classify_many(
        self,
        docs: Iterable[Any],
        min_probability: float | None = None,
        among: Iterable[Label] | None = None,
    ) -> Steps[list[str | None]]:
        """Return the result of `classify` for each of `docs`, in order."""
        parameters = to_builtin(min_probability), to_labels(among)
        return self._map_docs(docs, _CLASSIFY_QUERIES, *parameters)

    @operation
    def classify_from(
        self,
        query: str,
        min_probability: float | None = None,
        among: Iterable[Label] | None = None,
    ) -> Steps[list[Row]]:
        """Return `id`, `label` and `probability` for each row of `query`, a SELECT of docs."""
        options = {"min_probability": min_probability, "among": to_labels(among)}
        return self._fetch_rows("classify_from", _require_sql(query), **options)

    @operation
    def scores(
        self, doc: Doc | None, among: Iterable[Label] | None = None, top: int | None = None
    ) -> Steps[dict[str, float]]:
        """Return the probability of each of the `top` labels, in descending order."""
        select = format_select("scores", self.name, to_doc(doc), among=to_labels(among), top=top)
        rows = yield from fetch_tuples(*select)
        return {label: probability for label, probability, _log_score in rows}

    @operation
    def scores_many(
        self, docs: Iterable[Any], among: Iterable[Label] | None = None, top: int | None = None
    ) -> Steps[list[dict[str, float]]]:
        """Return the result of `scores` for each of `docs`, in order."""
        parameters = to_labels(among), to_builtin(top)
        results = yield from self._map_docs(docs, {None: _SCORES_QUERY}, *parameters)
        # PostgreSQL writes the probabilities 0 and 1 as JSON integers.
        return [{label: float(p) for label, p in (scores or {}).items()} for scores in results]

    @operation
    def probability(self, doc: Doc | None, label: Label) -> Steps[float | None]:
        """Return the probability that `doc` has `label`."""
        return self._fetch_value("probability", to_doc(doc), to_label(label))

    @operation
    def tags(
        self,
        doc: Doc | None,
        threshold: float | None = None,
        min_tags: int | None = None,
        max_tags: int | None = None,
    ) -> Steps[list[str] | None]:
        """Return the labels of a multi-label model whose probability reaches `threshold`."""
        options = {"threshold": threshold, "min_tags": min_tags, "max_tags": max_tags}
        return self._fetch_value("tags", to_doc(doc), **options)

    @operation
    def tags_from(
        self,
        query: str,
        threshold: float | None = None,
        min_tags: int | None = None,
        max_tags: int | None = None,
    ) -> Steps[list[Row]]:
        """Return `id` and `tags` for each row of `query`, a SELECT of docs."""
        options = {"threshold": threshold, "min_tags": min_tags, "max_tags": max_tags}
        return self._fetch_rows("tags_from", _require_sql(query), **options)

    @operation
    def recommend(
        self,
        candidates: Iterable[Any],
        context: Doc | None = None,
        positive: Label | None = None,
        top: int | None = None,
    ) -> Steps[list[tuple[Any, float | None]]]:
        """Return each candidate with its probability of `positive`, in descending order."""
        docs = list(map(to_doc, (yield from self._list_docs(candidates, "candidates"))))
        options = {"context": to_doc(context), "positive": to_label(positive), "top": top}
        rows = yield from self._fetch_rows("recommend", docs, **options)
        return [(row["candidate"], row["probability"]) for row in rows]

    @operation
    def explain(
        self, doc: Doc | None, label: Label | None = None, versus: Label | None = None
    ) -> Steps[list[tuple[str | None, float]]]:
        """Return each token's evidence for `label` against `versus`. Token None is the prior."""
        options = {"label": to_label(label), "versus": to_label(versus)}
        return fetch_tuples(*format_select("explain", self.name, to_doc(doc), **options))

    @operation
    def explain_formula(self, doc: Doc | None) -> Steps[str | None]:
        """Return JavaScript that computes the scores of `doc`."""
        return self._fetch_value("explain_formula", to_doc(doc))

    @operation
    def tokenize(self, doc: Doc | None) -> Steps[list[str] | None]:
        """Return the tokens that the model extracts from `doc`."""
        return self._fetch_value("tokenize", to_doc(doc))

    def _map_docs(
        self, docs: Any, queries: Mapping[str | None, str], *parameters: Any
    ) -> Steps[list[Any]]:
        """Run a query for each batch of `docs`, and concatenate the JSON arrays that they return.

        `queries` is keyed by the docs' SQL type, with None for the default. Each has `{docs}` for
        the docs as rows, then placeholders for the model's name and `parameters`.
        """
        results: list[Any] = []
        for batch in split_docs((yield from self._list_docs(docs, "docs"))):
            template = queries.get(batch.doc_type, queries[None])
            query = template.format(docs=f"SELECT {format_unnest('%s::json', batch.doc_type)}")
            results += yield from fetch_value(
                query, [dump_json(batch.docs), self.name, *parameters]
            )
        if not results:
            yield from self._require_model()
        return results

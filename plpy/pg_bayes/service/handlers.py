"""The route handlers. Each runs one SELECT of the SQL function with the same name."""

from typing import Any

import msgspec

from ..client.statements import format_call
from ..client.values import dump_json, to_doc, to_label, to_labels
from . import messages
from .batching import Batcher
from .database import Database
from .errors import RequestError
from .options import Options
from .validation import check_size

_SCORES_AS_JSON = "(SELECT json_object_agg(label, probability)::text FROM {})"
_CLASSIFY_BATCH = f"""(
    SELECT json_agg(ARRAY[
        bayes.classify(%s, doc), {_SCORES_AS_JSON.format("bayes.scores(%s, doc)")}
    ])
    FROM json_array_elements_text(%s::json) AS doc)"""


class RouteHandlers:
    """The public methods are the routes, and their docstrings go into the OpenAPI description."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.database = Database(options)
        self.batcher = Batcher(self._classify_batch)

    async def classify(self, model: str, data: messages.Classify) -> messages.Classified:
        """Return the best label, and each label's probability in descending order."""
        doc = self._read_doc(data)
        if isinstance(doc, str) and (data.min_probability, data.among, data.top) == (None,) * 3:
            label, scores = await self.batcher.submit(model, doc)
        else:
            among = to_labels(data.among)
            label_call, label_parameters = format_call(
                "classify", model, doc, min_probability=data.min_probability, among=among
            )
            scores_call, scores_parameters = format_call(
                "scores", model, doc, among=among, top=data.top
            )
            label, scores = await self.database.select(
                model,
                f"{label_call}, {_SCORES_AS_JSON.format(scores_call)}",
                label_parameters + scores_parameters,
            )
        if scores is None:
            await self.database.check_trained(model)
        # The database has already serialized the scores.
        raw_scores: Any = msgspec.Raw(scores or "{}")
        return messages.Classified(label, raw_scores)

    async def tags(self, model: str, data: messages.Tags) -> messages.Tagged:
        """Return the labels of a multi-label model that reach the threshold, best first."""
        limits = {"min_tags": data.min_tags, "max_tags": data.max_tags}
        call = format_call("tags", model, self._read_doc(data), threshold=data.threshold, **limits)
        (tags,) = await self.database.select(model, *call)
        if not tags:
            await self.database.check_trained(model)
        return messages.Tagged(tags or [])

    async def explain(self, model: str, data: messages.Explain) -> messages.Explained:
        """Return each token's evidence for one label against another, strongest first."""
        labels = {"label": to_label(data.label), "versus": to_label(data.versus)}
        rows = await self._fetch_rows("explain", model, self._read_doc(data), **labels)
        return messages.Explained(rows)

    async def recommend(self, model: str, data: messages.Recommend) -> messages.Ranked:
        """Return the candidates in descending order of the positive label's probability."""
        if len(data.candidates) > self.options.max_candidates:
            message = f"the request has more than {self.options.max_candidates:,} candidates"
            raise RequestError(413, message, "Send fewer, or serve with a higher --max-candidates.")
        if len(set(map(type, data.candidates))) > 1:
            raise RequestError(400, "the candidates mix text and objects", "Send one type.")
        check_size(self.options, data.context, *data.candidates)
        options = {"context": to_doc(data.context), "positive": to_label(data.positive)}
        docs = list(map(to_doc, data.candidates))
        rows = await self._fetch_rows("recommend", model, docs, top=data.top, **options)
        return messages.Ranked(rows)

    def _read_doc(self, data: messages.DocumentRequest) -> Any:
        """Validate the request's doc, and return it as a query parameter."""
        if (data.doc is None) == (data.text is None):
            raise RequestError(400, "the request needs one of doc and text", 'Send {"doc": "..."}.')
        check_size(self.options, data.doc, data.text)
        return to_doc(data.text if data.doc is None else data.doc)

    async def _classify_batch(self, model: str, docs: list[str]) -> Any:
        """Return the label and the serialized scores of each of `docs`."""
        parameters = [model, model, dump_json(docs)]
        (results,) = await self.database.select(model, _CLASSIFY_BATCH, parameters)
        return results

    async def _fetch_rows(self, function: str, model: str, doc: Any, **options: Any) -> Any:
        """Return the rows of the SQL `function` as dicts."""
        call, parameters = format_call(function, model, doc, **options)
        select_list = f"(SELECT json_agg(r) FROM {call} AS r)"
        (rows,) = await self.database.select(model, select_list, parameters)
        if not rows:
            await self.database.check_trained(model)
        return rows or []

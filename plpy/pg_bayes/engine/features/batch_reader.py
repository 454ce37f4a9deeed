"""Reads a batch of documents into token hashes, grouped by scope."""

from __future__ import annotations

from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING

from ..arrays import expand_ranges, np
from ..storage.pages import SHARED_SCOPE
from ..storage.token_format import get_token_prefix
from .batch_tokenizer import NO_HASHES
from .doc_types import TEXT_TYPES
from .fields import encode_scope
from .json_objects import DECODER, parse_object
from .tokenizers.chain import format_tokenizer_prefix

if TYPE_CHECKING:
    from typing import Any

    from ..arrays import Array
    from .batch_tokenizer import BatchTokenizer
    from .documents import DocumentReader
    from .fields import Field, FieldReader
    from .texts import TextReader

    # A token prefix, and the document index and the hash of each token.
    Part = tuple[bytes, Array, Array]


class TokenBatch:
    """The tokens of `size` documents. `mark_hashes` are those that have only punctuation marks."""

    def __init__(self, size: int, parts: list[Part], mark_hashes: Array = NO_HASHES) -> None:
        self.size = size
        self.parts = parts
        self.mark_hashes = mark_hashes

    def concatenate_parts(self) -> tuple[Array, Array]:
        """Return each token's document index and hash."""
        if len(self.parts) == 1:
            return self.parts[0][1:]
        _, rows, hashes = zip(*self.parts)
        return np.concatenate(rows), np.concatenate(hashes)

    def split(self, groups: list[Array]) -> list[TokenBatch]:
        """Return a batch for each of the disjoint, ascending arrays of document indices."""
        if len(groups) == 1 and len(groups[0]) == self.size:
            return [self]
        group_ids, new_rows = np.full(self.size, len(groups)), np.zeros(self.size, np.int64)
        for group_id, indices in enumerate(groups):
            group_ids[indices], new_rows[indices] = group_id, np.arange(len(indices))
        batches = [TokenBatch(len(indices), [], self.mark_hashes) for indices in groups]
        for prefix, rows, hashes in self.parts:
            order = np.argsort(group_ids[rows], kind="stable")
            ends = np.searchsorted(group_ids[rows[order]], np.arange(len(groups) + 1)).tolist()
            rows, hashes = new_rows[rows[order]], hashes[order]
            for batch, start, end in zip(batches, ends, ends[1:]):
                batch.parts.append((prefix, rows[start:end], hashes[start:end]))
        return batches


def group_by_scope(scopes: list[str]) -> dict[str, Array]:
    """Return the ascending indices of each scope's documents."""
    groups: dict[str, list[int]] = {}
    for index, scope in enumerate(scopes):
        groups.setdefault(scope, []).append(index)
    return {scope: np.array(indices) for scope, indices in groups.items()}


class BatchReader:
    """The batch equivalent of `reader`, whose tokenizer is the chain `specs`."""

    def __init__(
        self, tokenizer: BatchTokenizer, reader: DocumentReader, specs: list[dict[str, Any]]
    ) -> None:
        self.tokenizer = tokenizer
        self.reader = reader
        self.specs = specs
        self._mark_hashes = [NO_HASHES]

    def read(self, docs: list[str], doc_types: list[int]) -> tuple[dict[str, Array], TokenBatch]:
        """Return the indices of each scope's documents, and the tokens."""
        types, fields, self._mark_hashes = set(doc_types), self.reader.fields, [NO_HASHES]
        scopes: list[str] | None = None
        max_length = max(map(len, docs), default=0)
        is_small = max_length <= self.reader.max_unchecked_length
        if is_small and fields:
            scopes, parts = self._read_records(fields, docs, doc_types, max_length)
        elif is_small and types.issubset(TEXT_TYPES):
            text = self.reader.text
            if text.text_format == "text" and max_length <= text.max_length:
                parts = self._tokenize_texts(b"", docs, None)
            else:
                parts = self._extract_texts(b"", text, [[doc] for doc in docs])
        else:
            documents = list(map(self.reader.read, docs, doc_types))
            scopes = [scope for scope, _ in documents]
            parts = self._hash_token_lists([tokens for _, tokens in documents])
        groups = group_by_scope(scopes) if scopes else {SHARED_SCOPE: np.arange(len(docs))}
        return groups, TokenBatch(len(docs), parts, np.unique(np.concatenate(self._mark_hashes)))

    def _hash_token_lists(self, token_lists: list[list[bytes]]) -> list[Part]:
        rows, hashes = self.tokenizer.hash_token_lists(token_lists)
        tokens = list(chain.from_iterable(token_lists))
        if self.reader.is_punctuation:
            marks = list(filter(self.reader.is_punctuation, set(tokens)))
            self._mark_hashes.append(self.tokenizer.hasher.hash_tokens(marks))
        parts = group_by_scope(list(map(get_token_prefix, tokens))).items()  # type: ignore[arg-type]
        return [(key, rows[i], hashes[i]) for key, i in parts] or [(b"", rows, hashes)]  # type: ignore[misc]

    def _extract_texts(
        self, field_prefix: bytes, reader: TextReader, sources: list[list[str]]
    ) -> list[Part]:
        """`sources` has each document's text, or the elements of its array."""
        extracted = [reader.extract_texts(each) if each else ([], []) for each in sources]
        rows = np.repeat(np.arange(len(sources)), [len(texts) for texts, _ in extracted] or 0)
        texts = [text for texts, _ in extracted for text in texts]
        (prefix, rows, hashes), *others = self._tokenize_texts(field_prefix, texts, rows)
        added_rows, added = self.tokenizer.hash_token_lists([tokens for _, tokens in extracted])
        added = self.tokenizer.hasher.add_prefix(prefix, added)
        return [(prefix, np.append(rows, added_rows), np.append(hashes, added)), *others]

    def _tokenize_texts(
        self, field_prefix: bytes, texts: list[str], text_rows: Array | None
    ) -> list[Part]:
        parts, add_prefix = [], self.tokenizer.hasher.add_prefix
        for index, (rows, hashes, marks) in enumerate(self.tokenizer.tokenize(self.specs, texts)):
            prefix = field_prefix + format_tokenizer_prefix(index)
            rows = rows if text_rows is None else text_rows[rows]
            parts.append((prefix, rows, add_prefix(prefix, hashes)))
            if len(marks):
                self._mark_hashes.append(add_prefix(prefix, marks))
        return parts

    def _read_records(
        self, fields: FieldReader, docs: list[str], doc_types: list[int], max_length: int
    ) -> tuple[list[str] | None, list[Part]]:
        """`max_length` is that of the longest document."""
        joined = f"[{','.join(docs)}]"
        records: list[Any]
        try:
            # A document of a text type need not be valid JSON, so it must be parsed by itself.
            records = DECODER.decode(joined) if set(doc_types).isdisjoint(TEXT_TYPES) else [None]
        except RecursionError:
            records = [None]
        if set(map(type, records)) != {dict}:
            records = list(map(parse_object, docs))
        try:
            columns = {name: list(map(itemgetter(name), records)) for name in fields.kinds}
        except KeyError:
            for record, doc_type in zip(records, doc_types):
                fields.validate_columns(record, doc_type)
            columns = {name: [record.get(name) for record in records] for name in fields.kinds}
        parts, is_storable = [], "\\u" not in joined
        for field in fields.fields:
            values, text = columns[field.name], field.text
            if not text:
                parts.append(self._read_values(field, values))
            elif (
                is_storable
                and text.text_format == "text"
                and max_length <= text.max_length
                and set(map(type, values)) == {str}
            ):
                parts += self._tokenize_texts(field.prefix, values, None)
            else:
                sources = list(map(field.list_elements, values))
                parts += self._extract_texts(field.prefix, text, sources)
        scopes = list(map(encode_scope, columns[fields.scope_name])) if fields.scope_name else None
        return scopes, parts

    def _read_values(self, field: Field, values: list[Any]) -> Part:
        """Tokenize and hash each distinct category or number once."""
        rows = np.arange(len(values))
        try:
            value_ids = dict.fromkeys(values, 0)
        except TypeError:
            # An array or an object is unhashable.
            elements = list(map(field.list_elements, values))
            rows = np.repeat(rows, list(map(len, elements)))
            values = list(chain.from_iterable(elements))
            value_ids = dict.fromkeys(values, 0)
        value_ids.update(zip(list(value_ids), range(len(value_ids))))
        token_lists = list(map(field.__getitem__, value_ids))
        hashes = self.tokenizer.hash_token_lists(token_lists)[1]
        sizes = np.fromiter(map(len, token_lists), np.int64, len(token_lists))
        ids = np.fromiter(map(value_ids.__getitem__, values), np.int64, len(values))
        if (sizes == 1).all():
            return field.prefix, rows, hashes.take(ids)
        positions = expand_ranges((np.cumsum(sizes) - sizes).take(ids), sizes.take(ids))
        return field.prefix, np.repeat(rows, sizes.take(ids)), hashes.take(positions)

"""Tokenizes many texts at once into token hashes.

The result equals the hashes of the tokens that `tokenizers/` gives, which supplies the
normalization and the character classes. A type without a vectorized form is run text by text.
"""

from __future__ import annotations

from itertools import chain, compress
from typing import TYPE_CHECKING

from ..arrays import expand_ranges, np, split_by_size
from ..storage.token_hashes import MAX_TEXT_LENGTH, get_code_points
from .batch_words import WordFinder
from .punctuation import build_punctuation_test
from .tokenizers import TOKENIZERS
from .tokenizers.chain import build_tokenizer, get_word_options, select_word_options
from .tokenizers.chars import pad_text
from .tokenizers.spacing import MAX_TOKEN_LENGTH

if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from ..arrays import Array
    from ..storage.token_hashes import TokenHasher

    # The index of each token's text, its hash, and the hashes of those that are only punctuation.
    HashedTokens = tuple[Array, Array, Array]

NO_HASHES = np.zeros(0, np.uint64)
# Arrays of this many characters stay in the CPU cache. Normalization may lengthen a text.
_CHUNK_LENGTH = MAX_TEXT_LENGTH // 4
_MAX_WORD_FINDERS = 8


class _TooLongError(Exception):
    """The normalized texts exceed MAX_TEXT_LENGTH."""


def _split_texts(texts: list[str]) -> Iterator[tuple[Array, list[str]]]:
    """Yield chunks of `texts` with their indices. ASCII texts are faster without the others."""
    sizes = np.fromiter(map(len, texts), np.int64, len(texts)) + 20
    is_ascii = np.frombuffer(bytes(map(str.isascii, texts)), bool)
    for is_selected in is_ascii, ~is_ascii:
        indices = np.flatnonzero(is_selected)
        selected = list(compress(texts, is_selected.tobytes())) if len(indices) else []
        for chunk in split_by_size(sizes[indices], _CHUNK_LENGTH):
            yield indices[chunk], selected[chunk]


class _Words:
    """The words of some texts, in order, as spans of their concatenation."""

    def __init__(self, owner: BatchTokenizer, texts: list[str], options: dict[str, Any]) -> None:
        self.hasher = owner.hasher
        code_points, starts, lengths, is_mark = owner.get_word_finder(options).find_words(texts)
        if len(code_points) > MAX_TEXT_LENGTH:
            raise _TooLongError
        # The starts are not sorted within a run of unspaced characters, which no search needs.
        word_counts = np.diff(np.searchsorted(starts, np.flatnonzero(code_points == 0)[:-1]))
        rows = np.repeat(np.arange(len(texts)), word_counts)
        self.prefix_sums = self.hasher.compute_prefix_sums(code_points)
        hashes = self.hasher.hash_spans(self.prefix_sums, starts, starts + lengths)
        if options.get("stop_words") or options.get("min_length", 1) > 1:
            split = build_tokenizer({**options, "type": "words", "stop_words": (), "min_length": 1})
            excluded = self.hasher.hash_tokens(split(" ".join(options.get("stop_words", ()))))
            is_retained = (lengths >= options.get("min_length", 1)) & ~np.isin(hashes, excluded)
            rows, starts, lengths, hashes = [
                array[is_retained] for array in (rows, starts, lengths, hashes)
            ]
            is_mark = None if is_mark is None else is_mark[is_retained]
        self.rows, self.starts, self.lengths, self.hashes = rows, starts, lengths, hashes
        self.is_mark = is_mark

    def join_words(self, first_words: Array, n: int) -> HashedTokens:
        """Return the n-grams that start at the indices `first_words` and end in the same text."""
        first_words = first_words[first_words + n <= len(self.rows)]
        first_words = first_words[self.rows[first_words] == self.rows[first_words + n - 1]]
        hashes, lengths, hasher = self.hashes[first_words], self.lengths[first_words], self.hasher
        space = hasher.hash_tokens([b" "])
        for offset in range(1, n):
            words = first_words + offset
            word_hashes, word_lengths = self.hashes.take(words), self.lengths.take(words)
            suffixes = space + hasher.shift_hashes(word_hashes, 1)
            overlong = np.flatnonzero(lengths + word_lengths >= MAX_TOKEN_LENGTH)
            if len(overlong):
                available, starts = (
                    MAX_TOKEN_LENGTH - lengths[overlong],
                    self.starts[words[overlong]],
                )
                ends = starts + np.maximum(available - 1, 0)
                partial = hasher.shift_hashes(hasher.hash_spans(self.prefix_sums, starts, ends), 1)
                suffixes[overlong] = (space + partial) * (available > 0)
            hashes = hashes + hasher.shift_hashes(suffixes, lengths)
            lengths = np.minimum(lengths + word_lengths + 1, MAX_TOKEN_LENGTH)
        if self.is_mark is None:
            return self.rows[first_words], hashes, NO_HASHES
        is_marks = np.all([self.is_mark[first_words + offset] for offset in range(n)], 0)
        return self.rows[first_words], hashes, hashes[is_marks]


class BatchTokenizer:
    def __init__(self, hasher: TokenHasher) -> None:
        self.hasher = hasher
        self._word_finders: dict[object, WordFinder] = {}

    def get_word_finder(self, spec: dict[str, Any]) -> WordFinder:
        options = get_word_options(spec)
        if options.key not in self._word_finders:
            if len(self._word_finders) >= _MAX_WORD_FINDERS:
                self._word_finders.clear()
            self._word_finders[options.key] = WordFinder(options)
        return self._word_finders[options.key]

    def hash_token_lists(self, token_lists: list[list[bytes]]) -> tuple[Array, Array]:
        rows = np.repeat(np.arange(len(token_lists)), list(map(len, token_lists)) or 0)
        return rows, self.hasher.hash_tokens(list(chain.from_iterable(token_lists)))

    def tokenize(self, specs: list[dict[str, Any]], texts: list[str]) -> list[HashedTokens]:
        """Return the tokens of each tokenizer in the chain `specs`, without their prefixes."""
        chunks: list[list[HashedTokens]] = [
            [(*self.hash_token_lists([]), NO_HASHES)] for _ in specs
        ]
        for text_rows, chunk in _split_texts(texts):
            words_by_options: dict[str, _Words] = {}
            for spec, results in zip(specs, chunks):
                try:
                    rows, hashes, marks = self._tokenize_chunk(spec, chunk, words_by_options)
                except _TooLongError:
                    rows, hashes, marks = self._tokenize_each(spec, chunk)
                results.append((text_rows.take(rows), hashes, marks))
        return [tuple(map(np.concatenate, zip(*results))) for results in chunks]

    def _tokenize_each(self, spec: dict[str, Any], texts: list[str]) -> HashedTokens:
        token_lists, marks = list(map(build_tokenizer(spec), texts)), []
        if spec.get("punctuation"):
            distinct = set(chain.from_iterable(token_lists))
            marks = list(filter(build_punctuation_test([spec], [b""]), distinct))
        return (*self.hash_token_lists(token_lists), self.hasher.hash_tokens(marks))

    def _tokenize_chunk(
        self, spec: dict[str, Any], texts: list[str], words_by_options: dict[str, _Words]
    ) -> HashedTokens:
        name = spec["type"]
        if name == "chars":
            return self._tokenize_chars(texts, spec.get("n", 3))
        if TOKENIZERS[name] not in ("words", "ngrams"):
            return self._tokenize_each(spec, texts)
        options = select_word_options(spec)
        if repr(options) not in words_by_options:
            words_by_options[repr(options)] = _Words(self, texts, options)
        words = words_by_options[repr(options)]
        if name == "words":
            marks = NO_HASHES if words.is_mark is None else words.hashes[words.is_mark]
            return words.rows, words.hashes, marks
        if name != "opening":
            return words.join_words(np.arange(len(words.rows)), spec.get("n", 2))
        first_words = np.flatnonzero(np.diff(words.rows, prepend=-1))
        openings = [words.join_words(first_words, n + 1) for n in range(spec.get("n", 3))]
        return tuple(map(np.concatenate, zip(*openings)))  # type: ignore[return-value]

    def _tokenize_chars(self, texts: list[str], n: int) -> HashedTokens:
        padded = [pad_text(text, n) for text in texts]
        lengths = np.fromiter(map(len, padded), np.int64, len(padded))
        if lengths.sum() > MAX_TEXT_LENGTH:
            raise _TooLongError
        token_counts = np.maximum(lengths - n + 1, 0)
        starts = expand_ranges(np.cumsum(lengths) - lengths, token_counts)
        prefix_sums = self.hasher.compute_prefix_sums(get_code_points("".join(padded)))
        rows = np.repeat(np.arange(len(texts)), token_counts)
        return rows, self.hasher.hash_spans(prefix_sums, starts, starts + n), NO_HASHES

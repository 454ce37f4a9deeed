"""The batch path reads the same tokens as the row path."""

import json
import sys
import unicodedata
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from pg_bayes.engine.features.batch_reader import BatchReader
from pg_bayes.engine.features.batch_tokenizer import BatchTokenizer
from pg_bayes.engine.features.tokenizers.characters import depends_on_context
from pg_bayes.engine.settings.model_settings import Settings
from pg_bayes.engine.settings.validation import format_settings, resolve_settings
from pg_bayes.engine.storage.token_format import get_token_prefix
from pg_bayes.engine.storage.token_hashes import TokenHasher
from tests.helpers.texts import TEXTS, TOKENIZERS

TEXT_TYPE, TEXT_ARRAY_TYPE, JSONB_TYPE = 25, 1009, 3802
BATCH_TOKENIZER = BatchTokenizer(TokenHasher())
CHAINS = st.lists(
    TOKENIZERS | st.just({"type": "regex", "pattern": r"\S+"}), min_size=1, max_size=3
)
MAX_LENGTHS = st.sampled_from([None, None, 1, 7, 60])
MARKUP = ["<p>", "</p>", "<b>", "<a href='http://Ex.org/'>", "&eacute;", "<script>", "<!--", "<"]
HEADERS = ["Subject: Hi, é!\n", "From: a@b.c\n", "Content-Type: text/html\n", "\n", "http://x.y "]
SOURCES = st.lists(TEXTS | st.sampled_from(MARKUP + HEADERS), max_size=6).map("".join)
SCALARS = st.none() | st.booleans() | st.integers(-9, 999) | st.floats() | SOURCES | st.just("\0")
FIELDS = {"t": "text", "h": "html", "c": "category", "n": "number", "s": "scope"}
VALUES = SCALARS | st.lists(SCALARS, max_size=3) | st.just({"a": 1})


def assert_paths_agree(docs, doc_type=TEXT_TYPE, **given_settings):
    stored = {**format_settings(resolve_settings(given_settings)), "weight_scale": "1"}
    parsed, hash_tokens = Settings(stored, []), BATCH_TOKENIZER.hasher.hash_tokens
    reader = BatchReader(BATCH_TOKENIZER, parsed.reader, parsed.chain)
    groups, batch = reader.read(docs, [doc_type] * len(docs))
    actual = [Counter() for _ in docs]
    for prefix, rows, hashes in batch.parts:
        for row, token_hash in zip(rows.tolist(), hashes.tolist(), strict=True):
            actual[row][prefix, token_hash] += 1
    is_punctuation, marks = parsed.reader.is_punctuation or (lambda _token: False), []
    for index, doc in enumerate(docs):
        scope, tokens = parsed.reader.read(doc, doc_type)
        expected = zip(map(get_token_prefix, tokens), hash_tokens(tokens).tolist(), strict=True)
        assert actual[index] == Counter(expected), ascii(doc[:200])
        assert index in groups[scope]
        marks += filter(is_punctuation, tokens)
    assert set(batch.mark_hashes.tolist()) == set(hash_tokens(marks).tolist())


@settings(max_examples=1500)
@given(st.lists(TEXTS, min_size=1, max_size=4), CHAINS, MAX_LENGTHS)
def test_texts_have_same_tokens(docs, chain, max_length):
    assert_paths_agree(docs, tokenizer=chain, max_length=max_length)


@settings(max_examples=200)
@given(
    st.lists(SOURCES, min_size=1, max_size=3),
    CHAINS,
    st.sampled_from(["html", "email"]),
    MAX_LENGTHS,
)
def test_formats_have_same_tokens(docs, chain, text_format, max_length):
    assert_paths_agree(docs, tokenizer=chain, format=text_format, max_length=max_length)


@settings(max_examples=300)
@given(
    st.lists(
        st.fixed_dictionaries({}, optional=dict.fromkeys(FIELDS, VALUES))
        | st.fixed_dictionaries(dict.fromkeys(FIELDS, TEXTS)),
        min_size=1,
        max_size=3,
    ),
    st.fixed_dictionaries(
        {
            "tokenizer": CHAINS,
            "max_length": MAX_LENGTHS,
            "exact_fields": st.booleans(),
            "format": st.sampled_from([None, None, "email"]),
        }
    ),
)
def test_fields_have_same_tokens(records, model_settings):
    docs = [json.dumps(record, ensure_ascii=False) for record in records]
    assert_paths_agree(docs, JSONB_TYPE, fields=FIELDS, **model_settings)


@given(st.lists(st.lists(TEXTS, max_size=4), min_size=1, max_size=3), CHAINS, MAX_LENGTHS)
def test_token_arrays_have_same_tokens(arrays, chain, max_length):
    docs = list(map(json.dumps, arrays))
    assert_paths_agree(docs, TEXT_ARRAY_TYPE, tokenizer=chain, max_length=max_length)


def test_every_assigned_character_has_same_tokens():
    assigned = [
        character
        for character in map(chr, range(1, sys.maxunicode + 1))
        if unicodedata.category(character) not in ("Cn", "Cs", "Co", "Lo")
        or unicodedata.decomposition(character)
    ]
    assert_paths_agree(
        [f"a{each} {each}" for each in assigned], tokenizer={"type": "words", "punctuation": True}
    )


def test_characters_that_compose_with_preceding_one_depend_on_context():
    for character in map(chr, range(sys.maxunicode + 1)):
        decomposed = unicodedata.normalize("NFD", character)
        if len(decomposed) > 1 and unicodedata.normalize("NFC", decomposed) == character:
            assert all(map(depends_on_context, decomposed[1:])), ascii(character)


def test_texts_longer_than_hash_tables_have_same_tokens():
    chain = [{"type": "words", "punctuation": True}, "chars"]
    assert_paths_agree(["a, b! " * 50_000, "ﷺ" * 20_000, "é?"], tokenizer=chain, max_length=400_000)

"""The `words` tokenizer on each script, independent of the database's locale."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pg_bayes import Bayes
from pg_bayes.installation.installer import install
from tests.helpers.database import Database

SAMPLES = {
    "Hello, WORLD_42! it's": "hello world 42 it s",
    "Привет, МИР": "привет мир",
    "ΟΔΌΣ οδός": "οδοσ οδοσ",
    "हिन्दी भाषा।": "हिन्दी भाषा",
    "مَرْحَبًا، بالعالم": "مرحبا بالعالم",
    "caf\u00e9 cafe\u0301": "cafe cafe",
    "STRASSE straße": "strasse strasse",
    "ＡＢＣ ﬁn": "abc fin",
    "soft\u00adware a\u00a0b a—b 🙂": "software a b a b 🙂",
    "北京大学": "北 京 大 学 北京 京大 大学",
    "ok中文。好": "ok 中 文 中文 好",
    "ไทย": "ไ ท ย ไท ทย",
    "x" * 10_000 + " y": "x" * 100 + " y",
    "я" * 101: "я" * 100,
}


def test_words_are_unsplit_and_normalized(db, bayes):
    assert db.value("SELECT datctype FROM pg_database WHERE datname = current_database()") == "C"
    model = bayes.create_model("m")
    assert {doc: " ".join(model.tokenize(doc)) for doc in SAMPLES} == SAMPLES


def test_words_are_runs_of_letters_marks_and_digits(bayes):
    model = bayes.create_model("m", tokenizer={"fold_accents": False, "fold_confusables": False})
    pieces = st.sampled_from(
        [*"aZ9 _-\t\x02\x1f\x7f\x85éßЖ\u0301—½«”×„…", "x" * 49, "y" * 99, "я" * 60]
    )

    @settings(max_examples=200)
    @given(st.lists(pieces, max_size=12).map("".join))
    def check_property(doc):
        casefolded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", doc).casefold())
        spaced = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in casefolded)
        assert model.tokenize(doc) == [word[:100] for word in spaced.split()]

    check_property()


@pytest.mark.parametrize(
    ("options", "tokens"),
    [
        ({}, "a the café is é open"),
        ({"min_length": 2}, "the café is open"),
        ({"stop_words": ["THE", "CAFÉ"]}, "a is é open"),
        ({"lowercase": False, "stop_words": ["the", "is"]}, "A The Café é OPEN"),
    ],
)
def test_words_options(bayes, options, tokens):
    model = bayes.create_model("m", tokenizer={"fold_accents": False, **options})
    assert model.tokenize("A The Café is é OPEN") == tokens.split()


def test_token_array_is_not_tokenized_again(small):
    assert small.tokenize(["New York", "CASH!", "x" * 101]) == ["New York", "CASH!", "x" * 100]


def test_latin1_database_is_supported(db):
    name = f"{db.name}_latin1"
    db.run(f"CREATE DATABASE {name} ENCODING 'LATIN1' TEMPLATE template0")
    with Database(db.server, name) as latin1_db:
        install(latin1_db.connection)
        model = Bayes(latin1_db.connection).create_model("modèle")
        assert model.tokenize("CAFÉ, Straße") == ["cafe", "strasse"]
        # µ and ½ normalize to characters that LATIN1 lacks.
        model.train("café 5µm ½", "thé")
        model.train(["größe"], "bière")
        for _ in ("pending", "compacted"):
            assert model.classify_many(["CAFÉ", "5µm", ["größe"]]) == ["thé", "thé", "bière"]
            assert len(model.tokens()) == 5
            model.compact()

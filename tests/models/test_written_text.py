"""Text as people write it: emoji, suffixes, accents, look-alikes and punctuation."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pg_bayes.engine.features.tokenizers.words import build_words_tokenizer

EMOJI = {"happy": "lovely 👍😍", "angry": "awful 👎😡"}
LANGUAGES = {"c": "read a file in C", "cpp": "read a file in C++", "sharp": "read a file in C#"}
SPANISH = {"returns": "quiero una devolución", "shipping": "mi envío no llegó"}
TURKISH = {"returns": "ürün iade", "fault": "ekran kırık"}
ARABIC = {"bill": "دفع فاتورة", "ship": "شحنة متأخرة"}
SPAM = {"spam": "claim your bonus", "ham": "is plan b on"}
PUNCTUATION = {"type": "words", "punctuation": True}


@pytest.mark.parametrize(
    ("training", "expected"),
    [
        (EMOJI, {"👍": "happy", "😡😡": "angry", "👍🏽": "happy"}),
        (LANGUAGES, {"open a socket in C++": "cpp", "open a socket in C#": "sharp"}),
        (SPANISH, {"devolucion": "returns"}),
        (TURKISH, {"İade": "returns", "KIRIK": "fault"}),
        (ARABIC, {"فَاتُورَة": "bill", "فاتـــورة": "bill"}),
        (SPAM, {f"b{each}onus": "spam" for each in "\u2062\u2068\u200b\u200f\ufeff"}),
        (SPAM, {"bоnus": "spam", "ВОNUS": "spam"}),
    ],
)
def test_default_model_reads_variant_spellings(bayes, training, expected):
    model = bayes.create_model("m")
    model.train_many([(doc, label) for label, doc in training.items()])
    assert {doc: model.classify(doc) for doc in expected} == expected


@pytest.mark.parametrize(
    ("options", "text", "tokens"),
    [
        ({}, "C++17, F#. a#b 1++ x+y $5 €", "c++ 17 f# a b 1 x y $ 5 €"),
        ({}, "C++17, F#. a#b 1++ x+y $5", "c++ 17 f# a b 1 x y $ 5"),
        ({"symbols": False}, "C++ $5 👍", "c 5"),
        ({"punctuation": True}, "¿Qué?! C++ a+b", "¿ que ? ! c++ a + b"),
        ({}, "Łódź Øre ΟΔΌΣ שָׁלוֹם", "lodz ore οδοσ שלום"),
        ({}, "हिन्दी が й", "हिन्दी が й"),
        ({"fold_accents": False}, "má mà", "má mà"),
        ({}, "сор cор", "сор cop"),
        ({"fold_confusables": False}, "cор b\u200bx", "cор b x"),
    ],
)
def test_word_options(bayes, options, text, tokens):
    model = bayes.create_model("m", tokenizer={"type": "words", **options})
    assert model.tokenize(text) == tokens.split()


@given(st.text(st.characters(categories=["Lu", "Ll", "Lt", "Zs"])))
def test_capitals_do_not_change_tokens(text):
    tokenize = build_words_tokenizer()
    # A styled letter, such as a mathematical one, has a case only once it is normalized.
    text = unicodedata.normalize("NFKC", text)
    assert tokenize(text.upper()) == tokenize(text) == tokenize(text.lower())


@pytest.mark.parametrize("algorithm", ["weighted", "multinomial", "bernoulli"])
def test_punctuation_alone_does_not_end_abstention(db, bayes, algorithm):
    model = bayes.create_model(
        "m", algorithm, tokenizer=[PUNCTUATION, {**PUNCTUATION, "type": "pairs"}]
    )
    model.train_many([("¿is it?!", "question"), ("is it.", "statement")])
    expected = {"it?": "question", "it.": "statement", "¿unseen?!": None, "?": None}
    assert {doc: model.classify(doc) for doc in expected} == expected
    # Enough documents for the batch path.
    assert model.classify_many([*expected] * 3000) == [*expected.values()] * 3000
    assert model.scores("unseen?!") == model.scores("unseen")
    assert [token for token, _ in model.explain("unseen?!")] == [None]


def test_evaluation_abstains_on_punctuation_alone(bayes):
    model = bayes.create_model("m", tokenizer=PUNCTUATION)
    examples = [(f"w{index}{'?.'[index % 2]}", "qs"[index % 2]) for index in range(40)]
    model.train_many(examples)
    assert model.evaluate(examples)["accuracy"] == 0


@pytest.mark.parametrize(
    ("endings", "option", "value"),
    [(("?", "."), "punctuation", True), ((" má", " mà"), "fold_accents", False)],
)
def test_tune_finds_word_option_that_separates_labels(bayes, endings, option, value):
    model = bayes.create_model("m")
    # Long documents, for which `tune` tries no character n-grams.
    docs = [f"w{index // 2} " + "filler " * 70 + endings[index % 2] for index in range(200)]
    model.tune([(doc, "ab"[index % 2]) for index, doc in enumerate(docs)])
    tokenizer = model.describe()["tokenizer"]
    assert (tokenizer[0] if isinstance(tokenizer, list) else tokenizer)[option] is value


@pytest.mark.parametrize(
    "options", [{}, {"symbols": False, "fold_accents": False, "fold_confusables": False}]
)
def test_ascii_text_imports_no_slow_module(db, bayes, options):
    bayes.create_model("m", tokenizer=options).train_many([("c++ $5", "a"), ("c#", "b")])
    db.run(
        """CREATE FUNCTION list_modules() RETURNS text[] LANGUAGE plpython3u
           AS 'import sys; return list(sys.modules)'"""
    )
    session = db.session()
    initial_modules = set(session.value("SELECT list_modules()"))
    assert session.value("SELECT bayes.classify('m', 'C++, $5')") == "a"
    imported = set(session.value("SELECT list_modules()")) - initial_modules
    assert imported.isdisjoint(["re", "json", "unicodedata", "numpy"])


def test_unseen_number_range_borrows_from_neighbours(bayes):
    model = bayes.create_model("m", fields={"price": "number"})
    model.train_many([({"price": price}, "snacks") for price in (3, 3.5, 4.2, 5, 6.4)])
    model.train_many([({"price": price}, "furniture") for price in (420, 610, 890)])
    assert [model.classify({"price": price}) for price in (515, 750, 2.4)] == [
        *["furniture", "furniture", "snacks"]
    ]


def test_categorical_model_counts_a_number_once(bayes):
    model = bayes.create_model("m", "categorical", fields={"price": "number"})
    assert model.tokenize({"price": 33}) == ["price:32..38.05"]


def test_composed_and_decomposed_categories_are_equal(bayes):
    model = bayes.create_model("m", fields={"city": "category"})
    assert model.tokenize({"city": "Malmo\u0308"}) == model.tokenize({"city": "Malm\u00f6"})

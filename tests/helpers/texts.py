"""Strategies for text that exercises each branch of the tokenizers, and for their settings."""

from hypothesis import strategies as st

PIECES = [
    *"aZ9 _-.!?$+#\\'\"\t\n\x02\x03\x1f\x7f\x85",
    *"éÉßøıİЖйоСνΟάµ½«”×„…€©ﬁ，。中文한ไยหि️ّ\u0640فא\u05b8",
    *"\u0301\u0323\u0345\u200b\u200d\u00ad\u2062\u1100\u1161\u11a8\u3099か\uff76\uff9e",
    *["👍", "🏽", "C++", "c#", " ", " ", "the", "x" * 49, "y" * 99, "я" * 60],
]
TEXTS = st.one_of(
    st.lists(st.sampled_from(PIECES), max_size=14).map("".join),
    st.lists(st.sampled_from([each for each in PIECES if each.isascii()]), max_size=14).map(
        "".join
    ),
    st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=20),
)
WORD_OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        **dict.fromkeys(
            ["lowercase", "symbols", "punctuation", "fold_accents", "fold_confusables"],
            st.booleans(),
        ),
        "min_length": st.integers(1, 3),
        "stop_words": st.lists(st.sampled_from(["The", "É", "中", "C++", "!", "a-z"]), max_size=3),
    },
)
TOKENIZERS = st.one_of(
    st.builds(lambda options: {"type": "words", **options}, WORD_OPTIONS),
    st.builds(lambda options: {"type": "pairs", **options}, WORD_OPTIONS),
    st.builds(
        lambda name, n, options: {"type": name, "n": n, **options},
        st.sampled_from(["ngrams", "opening"]),
        st.integers(1, 4),
        WORD_OPTIONS,
    ),
    st.builds(lambda n: {"type": "chars", "n": n}, st.integers(1, 5)),
)

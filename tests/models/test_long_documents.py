"""One document takes bounded work: `max_length`, the limits on tokens, and a pattern's timeout."""

import random
import re
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pg_bayes.engine.features.tokenizers import characters, regex
from tests.helpers import released
from tests.helpers.attachments import list_problems
from tests.helpers.database import assert_sqlstate
from tests.helpers.maintenance import import_lines

TUNED_CHAIN = '["words", "pairs", "chars", {"type": "chars", "n": 5}, "opening"]'
MAX_MEMORY_KB = 300 * 1024


def attach_table(db, model):
    """Attach `model` to a new table, and return the list that collects the session's warnings."""
    db.run("CREATE TABLE docs (body text, label text, predicted text)")
    db.run("SELECT bayes.attach(%s, 'docs', 'body', 'label', predict_into => 'predicted')", model)
    warnings = []
    db.connection.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    return warnings


def generate_text(script):
    rng = random.Random(0)
    if script == "chinese":
        return "".join(map(chr, rng.choices(range(0x4E00, 0x6000), k=5_300_000)))
    words = ["".join(rng.choices("etaoinshrdlucmfw", k=rng.randint(2, 8))) for _ in range(30_000)]
    return " ".join(rng.choices(words, k=2_500_000))


def read_peak_memory_kb(db):
    """Return the backend's peak memory, without shared buffers and mapped code."""
    status = Path(f"/proc/{db.connection.info.backend_pid}/status").read_text()
    sizes = {name: int(size) for name, size in re.findall(r"(\w+):\s*(\d+) kB", status)}
    return sizes["VmHWM"] - sizes["RssShmem"] - sizes["RssFile"]


def test_max_length_bounds_document_field_and_array(db, bayes):
    db.run("SELECT bayes.create_model('m', max_length => 5)")
    assert bayes.model("m").tokenize("ab cdef g") == ["ab", "cd"]
    assert bayes.model("m").tokenize(["abc", "def", "g"]) == ["abc", "de"]
    db.run("""SELECT bayes.rebuild('m', fields => '{"a": "text", "b": "html"}')""")
    doc = {"a": ["ab c", "de"], "b": "<p class='long'>abc<b>def</b>"}
    assert bayes.model("m").tokenize(doc) == ["a:ab", "a:c", "a:d", "b:abcde"]


@pytest.mark.parametrize("max_length", [0, 16777217])
def test_invalid_max_length_is_rejected(db, max_length):
    with assert_sqlstate("22023", "max_length must be from 1"):
        db.run("SELECT bayes.create_model('m', max_length => %s::integer)", max_length)


@pytest.mark.parametrize("max_length", [None, 16777216])
@pytest.mark.parametrize(("tokenizer", "script"), [(TUNED_CHAIN, "latin"), ("words", "chinese")])
def test_huge_row_is_truncated_or_skipped(db, tokenizer, script, max_length):
    query = "SELECT bayes.create_model('m', tokenizer => %s::text, max_length => %s::integer)"
    db.run(query, tokenizer, max_length)
    warnings = attach_table(db, "m")
    db.run("INSERT INTO docs VALUES (%s, 'long')", generate_text(script))
    if Path("/proc/self").exists():
        assert read_peak_memory_kb(db) < MAX_MEMORY_KB
    if max_length:
        assert any("too many tokens" in warning for warning in warnings)
    else:
        assert (warnings, list_problems(db, "m")) == ([], [])
        assert db.rows("SELECT label FROM bayes.labels") == [("long",)]


def test_model_from_0_1_keeps_its_tokens_through_rebuild(db, bayes):
    import_lines(db, "m", released.read_json_fixture("exports.json")["plain"])
    doc = "x " * 200_000 + "Café C++ 👍 b\u200bоnus"
    for _ in ("imported", "rebuilt"):
        assert bayes.model("m").tokenize(doc)[200_000:] == ["café", "c", "b", "оnus"]
        db.run("SELECT bayes.rebuild('m', force => true)")


def test_long_run_of_marks_is_normalized_as_by_unicodedata():
    text = "ﬁa" + "\u0301\u0323\uff9e\u0344" * 800 + "한e\u0301"
    assert characters.normalize_text(text, False) == unicodedata.normalize("NFKC", text)


def test_row_that_normalization_expands_too_far_is_skipped(db, bayes):
    bayes.create_model("m", tokenizer="chars")
    warnings = attach_table(db, "m")
    db.run("INSERT INTO docs VALUES (repeat('ﷺ', 250000), 'long')")
    assert any("ligatures" in warning for warning in warnings)


def test_quadratic_pattern_skips_row_with_warning(db, bayes):
    bayes.create_model("m", tokenizer={"type": "regex", "pattern": r"[\w.]+@[\w.]+"})
    warnings = attach_table(db, "m")
    db.run("INSERT INTO docs VALUES (repeat('a', 1000000), 'long')")
    assert any("took too long" in warning for warning in warnings)
    assert db.value("SELECT count(*) FROM docs") == 1


@given(
    st.sampled_from([r"\b\w+", r"a*", r"|ab", r"^a|b$", r"(?<=a)b+", r"(?m)^\w*?", r"a??b?"]),
    st.text("ab \n", min_size=1),
)
def test_long_text_has_matches_of_finditer(pattern, text):
    compiled, text = re.compile(pattern), text * (6000 // len(text))
    expected = [match[0] for match in compiled.finditer(text) if match[0]]
    assert list(filter(None, regex._find_matches(compiled, text))) == expected

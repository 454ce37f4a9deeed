"""Pages, deltas and compaction, with no server."""

from hypothesis import given
from hypothesis import strategies as st

from pg_bayes.engine.storage.deltas import add_delta, format_segment
from pg_bayes.engine.storage.pages import build_bucket_finder, find_counts, format_page, parse_page
from pg_bayes.engine.storage.scaled_counts import scale_weight

TOKENS = st.text(min_size=1, max_size=6).map(lambda text: text.replace("\0", "0").encode())


@given(st.dictionaries(TOKENS, st.from_regex(rb"([0-9]{1,3} [0-9]{1,12} )+", fullmatch=True)))
def test_page_round_trips_and_finds_each_token(records):
    page = format_page(records)
    assert parse_page(page) == records
    assert {token: find_counts(page, token) for token in records} == records
    assert find_counts(page, b"longer than any token of the page") == b""


@given(TOKENS, st.integers(1, 5000))
def test_new_bucket_takes_tokens_only_for_itself(token, bucket_count):
    before, after = (
        build_bucket_finder(count)(token) for count in (bucket_count, bucket_count + 1)
    )
    assert before < bucket_count
    assert after in (before, bucket_count)


@given(st.dictionaries(TOKENS, st.integers(1, 10**30), min_size=1))
def test_negated_delta_cancels_exactly(counts):
    pending = {}
    for sign in 1, -1:
        values = [sign * count for count in counts.values()]
        add_delta(pending, format_segment("=tenant", "é", [sign] * 4, counts, values))
    assert pending["=tenant"].totals == {"é": [0, 0, 0, 0]}
    assert pending["=tenant"].token_counts == {token: {"é": 0} for token in counts}


@given(st.floats(1e-6, 1e12), st.integers(9, 200))
def test_scaled_weight_is_symmetric_and_has_18_significant_digits(weight, exponent):
    scaled = scale_weight(weight, 10**exponent)
    assert scale_weight(-weight, 10**exponent) == -scaled
    assert len(str(scaled).rstrip("0")) <= 18
    assert abs(scaled / 10**exponent - weight) <= 1e-9 + weight * 1e-15

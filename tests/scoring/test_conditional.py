"""The aggregate `conditional_probability`."""

import pytest
from scipy.stats import binomtest

ESTIMATE = "bayes.conditional_probability(n % 3 = 0, n % 2 = 0)"


def compute_expected_estimate(numbers):
    given = [n for n in numbers if n % 2 == 0]
    matches = sum(n % 3 == 0 for n in given)
    interval = binomtest(matches, len(given)).proportion_ci(method="wilson")
    return pytest.approx((matches / len(given), matches, len(given), *interval))


@pytest.fixture
def numbers(db):
    db.run("CREATE TABLE numbers AS SELECT generate_series(1, 2000) AS n UNION ALL SELECT NULL")
    return range(1, 2001)


def fetch_estimates(db, clauses):
    return db.rows(f"SELECT (e).* FROM (SELECT {ESTIMATE} {clauses}) AS found (e)")


def test_interval_equals_scipy_wilson_interval(db, numbers):
    rows = fetch_estimates(db, "FROM numbers WHERE n > 0 GROUP BY n % 3 ORDER BY n % 3")
    assert rows == [
        compute_expected_estimate(n for n in numbers if n % 3 == remainder)
        for remainder in range(3)
    ]


def test_aggregate_supports_moving_window(db, numbers):
    rows = fetch_estimates(db, "OVER (ORDER BY n ROWS 9 PRECEDING) FROM numbers ORDER BY n")
    assert rows[9:40] == [
        compute_expected_estimate(numbers[index : index + 10]) for index in range(31)
    ]


def test_aggregate_runs_in_parallel_without_grant(db, numbers):
    db.run("GRANT SELECT ON numbers TO PUBLIC; ALTER TABLE numbers SET (parallel_workers = 2)")
    user = db.session(db.role())
    user.run("SET parallel_setup_cost = 0")
    assert "Partial Aggregate" in str(user.rows(f"EXPLAIN SELECT {ESTIMATE} FROM numbers"))
    assert fetch_estimates(user, "FROM numbers") == [compute_expected_estimate(numbers)]


def test_empty_input_returns_null_probability(db, numbers):
    assert fetch_estimates(db, "FROM numbers WHERE n IS NULL") == [(None, 0, 0, None, None)]

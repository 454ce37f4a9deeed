"""`pg-bayes report`, in a real browser."""

import random
import shutil
from itertools import pairwise

import pytest
from playwright.sync_api import sync_playwright

from pg_bayes.report import fetch_report_data
from tests.helpers.commands import SAMPLE, Commands
from tests.helpers.evaluation import EXAMPLES_QUERY, create_trained_model, generate_topic_corpus

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
BOXES = "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as driver, driver.chromium.launch(executable_path=CHROMIUM) as browser:
        yield browser


@pytest.fixture
def report(db, browser, tmp_path):
    """Yield a function that opens a report offline. It must cause no request, log or error."""
    file, events = tmp_path / "report.html", []
    with browser.new_context(offline=True, viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        for event in ("request", "console", "pageerror", "dialog"):
            page.on(event, lambda detail: events.append(getattr(detail, "url", detail)))

        def open_report(model, *source):
            Commands(db.dsn)("report", model, "-o", file, *source)
            page.goto(file.as_uri())
            return page

        yield open_report
    assert events == [file.as_uri()]


def create_attached_model(db, bayes, rows, label_type="text", **settings):
    db.run(f"CREATE TABLE t (id serial PRIMARY KEY, body text, label {label_type})")
    db.connection.cursor().executemany("INSERT INTO t (body, label) VALUES (%s, %s)", rows)
    model = bayes.create_model("m", **settings)
    model.attach("t", "body", "label")
    return model


@pytest.mark.parametrize("label_count", [2, 77])
def test_report_is_legible_with_few_and_many_labels(db, bayes, report, label_count):
    rng = random.Random(label_count)
    labels = [f"a_rather_long_name_for_label_{n:02}" for n in range(label_count)]
    rows = [
        (f"w{n} w{rng.randrange(label_count)}", labels[n])
        for n in range(label_count)
        for _ in range(6)
    ]
    model = create_attached_model(db, bayes, rows)
    page = report("m")
    assert page.inner_text("#accuracy") == f"{model.evaluate()['accuracy']:.1%}"
    assert page.inner_text("#baseline") == f"{1 / label_count:.1%}"
    assert page.locator("svg").count() == 3 + (label_count == 2)
    assert page.locator("#labels tr").count() == label_count + 1
    assert page.inner_text("#labels code >> nth=0") == "w0"
    names = page.eval_on_selector_all("#confusion [id^=ytick] text", BOXES)
    assert len(names) == label_count
    assert all(box["height"] >= 10 and box["left"] >= 0 for box in names)
    assert all(a["bottom"] <= b["top"] + 2 for a, b in pairwise(names))
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280


def test_long_labels_leave_room_for_the_suspects_documents(db, bayes, report):
    labels = [f"{name}_{'x' * 150}" for name in ("first", "second")]
    create_attached_model(db, bayes, [(f"{n % 2} doc{n}", labels[n % 2]) for n in range(10)])
    page = report("m")
    cells = page.eval_on_selector_all("#suspects tr:nth-child(2) td", BOXES)
    assert cells[1]["width"] == max(cell["width"] for cell in cells) > 400
    assert page.eval_on_selector("#suspects", "node => node.scrollWidth <= node.clientWidth")


def test_report_reads_the_query_once_and_agrees_with_the_sql_functions(db, bayes):
    model = create_trained_model(db, bayes, generate_topic_corpus(1, 200))
    db.run("""CREATE FUNCTION log_row() RETURNS boolean LANGUAGE plpgsql
              AS $$ BEGIN RAISE NOTICE 'row read'; RETURN true; END $$""")
    notices = []
    bayes.connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    data = fetch_report_data(model, "SELECT doc, label, id FROM examples WHERE log_row()")
    assert notices.count("row read") == 200
    assert data.get_commonest_label()["label"] == "art"
    for rows, expected in [
        ([data.summary], [model.evaluate(EXAMPLES_QUERY)]),
        (data.confusion, model.confusion_matrix(EXAMPLES_QUERY)),
        (data.suspects, model.suspects(EXAMPLES_QUERY, 25)),
    ]:
        assert [{name: row[name] for name in expected[0]} for row in rows] == expected


def test_curve_is_for_the_rarer_of_two_labels(db, bayes, report):
    rows = [(f"lunch w{n}", "ham") for n in range(9)] + [(f"cash v{n}", "spam") for n in range(3)]
    create_attached_model(db, bayes, rows)
    page = report("m")
    assert page.inner_text("#precision-recall code") == "spam"
    assert page.inner_text("#baseline") == "75.0%"


def test_report_escapes_labels_and_docs(db, bayes, report):
    labels = ["</svg><b>x</b>", "$a_$ & 中文"]
    doc = "<img src=x.png><script>alert(1)</script>"
    create_attached_model(
        db, bayes, [("a", labels[0]), ("b", labels[1])] * 3 + [(doc + " a", labels[1])]
    )
    page = report("m")
    assert page.locator("script, img, b").count() == 0
    assert doc in page.inner_text("#suspects")
    assert set(labels) <= set(page.locator("#confusion text").all_text_contents())


def test_report_supports_multilabel_model(db, bayes, report):
    rows = [("a", ["x"]), ("a b", ["x", "y"]), ("c", []), ("a c", ["y"])] * 3
    create_attached_model(db, bayes, rows, "text[]", multilabel=True)
    assert "All tags right" in report("m").inner_text("dl")


def test_suspects_from_file_have_line_numbers(db, report, tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text(SAMPLE.read_text() + "bug,Please refund the payment on my invoice\n")
    Commands(db.dsn)("train", "m", file, "--create")
    assert report("m", "--file", file).inner_text("#suspects td >> nth=0") == "122"


def test_empty_query_fails_and_writes_nothing(db, small, tmp_path):
    empty_query = ["--query", "SELECT 'a', 'b' WHERE false"]
    assert "rows" in Commands(db.dsn).assert_failure(
        1, "report", "small", "-o", tmp_path / "a", *empty_query
    )
    assert list(tmp_path.iterdir()) == []

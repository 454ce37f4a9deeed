"""The SQL in the docs runs as it is written, and gives the rows that it shows."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    "README.md",
    *(f"docs/{name}.md" for name in ("guide", "sql", "attach", "models", "evaluating", "refining")),
]
# Each section of this page runs in its own database.
SECTIONS = (ROOT / "docs/examples.md").read_text("utf-8").split("\n## ")[1:]
TEXTS = {
    **{page: (ROOT / page).read_text("utf-8") for page in PAGES},
    **dict(section.split("\n", 1) for section in SECTIONS),
}


@pytest.mark.parametrize("name", TEXTS)
def test_sql_examples_return_the_documented_rows(db, name):
    script = "".join(re.findall(r"```sql\n(.*?)```", TEXTS[name], re.DOTALL))
    script = script.replace("'app'", f"'{db.role()}'")
    steps = re.findall(r"(.*?;)(?: +--[^\n]*)?\n((?:-- -> [^\n]*\n)*)", script, re.DOTALL)
    assert len(steps) == len(re.findall(r";(?: +--.*)?$", script, re.MULTILINE)) > 0
    for statement, expected_output in steps:
        cursor = db.run(statement)
        if expected_output:
            rows = [["NULL" if cell is None else str(cell) for cell in row] for row in cursor]
            assert "".join(f"-- -> {' | '.join(row)}\n" for row in rows) == expected_output


def test_links_between_pages_resolve():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(
            r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")
        ):
            target_text = (
                (page.parent / target if target else page).read_bytes().decode(errors="ignore")
            )
            titles = re.findall(r"^#+ (.*)", target_text, re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert anchor in ["", *anchors], (page.name, target, anchor)

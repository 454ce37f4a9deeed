"""The service, the frameworks' expressions and the docs, against a published model."""

import json
import re
import subprocess
import sys
from urllib.request import Request, urlopen

import pytest
import sqlalchemy

from pg_bayes.sqlalchemy import classify, probability
from tests.helpers.commands import ROOT, Commands, run_service

DJANGO_SCRIPT = """
import sys, django
from django.conf import settings
from psycopg.conninfo import conninfo_to_dict
address = conninfo_to_dict(sys.argv[1])
settings.configure(DATABASES={"default": {
    "ENGINE": "django.db.backends.postgresql", "NAME": address.pop("dbname"), "OPTIONS": address}})
django.setup()
from django.db import models
from pg_bayes.django import Classify, Probability
class Mail(models.Model):
    body = models.TextField()
    class Meta:
        app_label, db_table = "app", "mail"
rows = Mail.objects.annotate(
    label=Classify("small", "body"), p=Probability("small", "body", "spam"))
print(*[f"{row.label} {row.p:.2f}" for row in rows])
"""


@pytest.fixture
def published(small, remote):
    small.publish(remote.dsn)
    remote.run("CREATE TABLE mail AS SELECT 1 AS id, 'cash'::text AS body")
    return remote


def test_service_scores_published_model(published):
    def post(route, **body):
        url = f"http://127.0.0.1:{port}/models/small/{route}"
        request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
        with urlopen(request) as response:
            return response.read().decode()

    with run_service("--dsn", published.dsn, "serve") as port:
        assert json.loads(post("classify", doc="cash"))["label"] == "spam"
        assert json.loads(post("classify", doc="cash", min_probability=0.9))["label"] is None
        assert '"cash"' in post("explain", doc="cash")
        ranked = post("recommend", candidates=["lunch", "cash"], positive="spam")
        assert ranked.index("cash") < ranked.index("lunch")


def test_sqlalchemy_expressions_score_published_model(published):
    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: published.connection)
    body = sqlalchemy.table("mail", sqlalchemy.column("body", sqlalchemy.Text)).c.body
    query = sqlalchemy.select(classify("small", body), probability("small", body, "spam"))
    with engine.connect() as connection:
        assert connection.execute(query).all() == [("spam", pytest.approx(0.75))]


def test_django_expressions_score_published_model(published):
    output = subprocess.check_output([sys.executable, "-c", DJANGO_SCRIPT, published.dsn])
    assert output == b"spam 0.75\n"


def test_documented_steps_give_documented_results(db, remote):
    page, role = (ROOT / "docs/managed.md").read_text("utf-8"), db.role()
    setup, *blocks = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    remote.run(setup)
    query = re.search(r"--query '(.*?)' --create", page)[1]
    Commands(db.dsn)("sync", "routing", "--remote", remote.dsn, "--query", query, "--create")
    for block in blocks:
        cursor = remote.run(block.replace("TO app", f"TO {role}"))
        while cursor.nextset():
            pass
        if expected := re.findall(r"-- -> (.*)", block):
            assert [value for (value,) in cursor] == expected

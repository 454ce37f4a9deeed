"""The client, the commands and the service, as a role with only the privilege `score`."""

import json
from urllib.error import HTTPError
from urllib.request import urlopen

import pandas
import pytest

from pg_bayes import Bayes, NotAllowed
from tests.helpers.commands import Commands, run_service
from tests.helpers.publishing import create_remote_database

FIELDS = {"note": "text"}


@pytest.fixture
def scoring_dsn(db, bayes, small):
    model = bayes.create_model("notes", fields=FIELDS)
    model.train_many([({"note": "cash"}, "spam"), ({"note": "lunch"}, "ham")])
    role = db.role()
    for name in "small", "notes":
        bayes.grant_model(name, role, "score")
    return db.server.dsn(db.name, role)


@pytest.mark.parametrize(("model", "column"), [("small", "text"), ("notes", "note")])
def test_file_and_data_frame_are_classified(scoring_dsn, model, column):
    output = Commands(scoring_dsn)("classify", model, "--file", "-", stdin=f"{column}\ncash\n")
    assert output.splitlines()[1].startswith("cash,spam,")
    frame = pandas.DataFrame({column: ["cash", "lunch"]})
    with Bayes.connect(scoring_dsn) as bayes:
        assert bayes.model(model).classify_many(frame) == ["spam", "ham"]


def test_methods_that_read_views_are_denied(scoring_dsn):
    with Bayes.connect(scoring_dsn) as bayes:
        model = bayes.model("notes")
        assert model.get_fields() == FIELDS
        for method in model.describe, model.labels, model.tokens:
            with pytest.raises(NotAllowed):
                method()


def test_published_models_report_their_fields(db, bayes, scoring_dsn):
    with create_remote_database(db) as remote:
        for name, expected in ("small", None), ("notes", FIELDS):
            bayes.model(name).publish(remote.dsn)
            assert remote.bayes.model(name).get_fields() == expected
            assert remote.bayes.model(name).describe()["fields"] == expected


def test_service_distinguishes_unknown_label_from_unknown_model(scoring_dsn):
    body = json.dumps({"doc": "cash", "among": ["eggs"]}).encode()
    with run_service("--dsn", scoring_dsn, "serve") as port:
        for model, expected_status in ("small", 400), ("absent", 404):
            with pytest.raises(HTTPError) as exception_info:
                urlopen(f"http://127.0.0.1:{port}/models/{model}/classify", body)
            with exception_info.value as response:
                assert response.status == expected_status

"""`pg-bayes serve`, as a subprocess on loopback."""

import http.client
import json
import os
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from pg_bayes import Bayes, service
from pg_bayes.errors import SetupError
from pg_bayes.installation.installer import install
from pg_bayes.server import run_temporary_server
from tests.helpers.commands import COMMAND, run_service
from tests.helpers.reference import approximate_value
from tests.helpers.servers import run_pooler

CLASSIFY = "/models/small/classify"


def send_request(port, path, body=None, method="POST", **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request(method, path, content, headers)
        response = connection.getresponse()
        assert "json" in response.headers["Content-Type"]
        return response.status, json.load(response)


@pytest.fixture(scope="module")
def dedicated_server():
    with run_temporary_server({"fsync": "off"}) as server, Bayes.connect(server.dsn()) as bayes:
        install(bayes.connection)
        spam = [("win cash now", "spam"), ("cash prize", "spam")]
        ham = [("team lunch today", "ham"), ("lunch menu", "ham")]
        for name in ("small", "secret", "a/b é%2F"):
            bayes.create_model(name, "multinomial").train_many(spam + ham)
        bayes.create_model("empty", multilabel=True)
        bayes.create_model("topics", multilabel=True).train_many([("a", ["x", "y"]), ("b", [])])
        rows = bayes.create_model("rows", fields={"city": "category"})
        rows.train_many([({"city": "Oslo"}, True), ({"city": "Rome"}, False)])
        bayes.connection.execute("CREATE ROLE web LOGIN")
        for name in ("small", "empty", "topics", "rows", "a/b é%2F"):
            bayes.grant_model(name, "web", "read")
        yield server


@pytest.fixture(scope="module")
def port(dedicated_server):
    with run_service("--dsn", dedicated_server.dsn(user="web"), "serve") as port:
        yield port


def test_classify_returns_label_and_scores(port):
    scores = {"spam": approximate_value(0.75), "ham": approximate_value(0.25)}
    for body in ({"doc": "cash"}, {"text": "cash"}, {"doc": ["cash"]}):
        assert send_request(port, CLASSIFY, body) == (200, {"label": "spam", "scores": scores})
    request = {"doc": "cash", "min_probability": 0.8, "top": 1}
    assert send_request(port, CLASSIFY, request) == (
        200,
        {"label": None, "scores": {"spam": approximate_value(0.75)}},
    )
    assert send_request(port, CLASSIFY, {"doc": "cash", "among": ["ham"]})[1]["label"] == "ham"
    assert send_request(port, CLASSIFY, {"doc": "zebra"})[1]["label"] is None
    assert (
        send_request(port, "/models/rows/classify", {"doc": {"city": "Oslo"}})[1]["label"] == "true"
    )


def test_tags_recommend_and_explain(port):
    assert send_request(port, "/models/topics/tags", {"doc": "a"}) == (200, {"tags": ["x", "y"]})
    assert send_request(port, "/models/topics/tags", {"doc": "b"}) == (200, {"tags": []})
    _, response = send_request(port, "/models/small/explain", {"doc": "cash"})
    assert response["evidence"][0] == {"token": "cash", "evidence": approximate_value(1.0986123)}
    body = {"candidates": ["lunch", "cash"], "positive": "spam", "top": 1}
    best = {"candidate": "cash", "probability": approximate_value(0.75)}
    assert send_request(port, "/models/small/recommend", body) == (200, {"candidates": [best]})
    body = {"candidates": [{"city": "Rome"}, {"city": "Oslo"}], "positive": True, "context": {}}
    _, response = send_request(port, "/models/rows/recommend", body)
    assert response["candidates"][0]["candidate"] == {"city": "Oslo"}


FAILURES = {
    "not json": (400, CLASSIFY, b"{"),
    "no body": (400, CLASSIFY, b""),
    "not utf-8": (400, CLASSIFY, b'{"doc": "\xff"}'),
    "unpaired surrogate": (400, CLASSIFY, b'{"doc": "\\ud800"}'),
    "deep": (400, CLASSIFY, b'{"doc": {"a": ' + b"[" * 20_000 + b"]" * 20_000 + b"}}"),
    "no object": (400, CLASSIFY, []),
    "no doc": (400, CLASSIFY, {}),
    "wrong type": (400, CLASSIFY, {"doc": 3}),
    "mistyped key": (400, CLASSIFY, {"doc": "a", "min_probabilty": 1}),
    "out of range": (400, CLASSIFY, {"doc": "a", "min_probability": 2}),
    "nul": (400, CLASSIFY, {"doc": "a\0"}),
    "nul token": (400, CLASSIFY, {"doc": ["a\0"]}),
    "nul name": (400, "/models/a%00/classify", {"doc": "a"}),
    "object for text": (400, CLASSIFY, {"doc": {"a": 1}}),
    "unknown label": (400, "/models/small/explain", {"doc": "cash", "label": "eggs"}),
    "tags of one label": (400, "/models/small/tags", {"doc": "cash"}),
    "mixed": (400, "/models/small/recommend", {"candidates": ["a", {}]}),
    "no grant": (403, "/models/secret/classify", {"doc": "a"}),
    "no model": (404, "/models/it's%20absent/classify", {"doc": "a"}),
    "no route": (404, "/models/small/train", {"doc": "a"}),
    "long text": (413, CLASSIFY, {"doc": "é" * 32_768 + "a"}),
    "long candidates": (413, "/models/small/recommend", {"candidates": ["a" * 40_000] * 2}),
    "many candidates": (413, "/models/small/recommend", {"candidates": ["a"] * 101}),
    **{f"untrained {x}": (503, f"/models/empty/{x}", {"doc": "a"}) for x in ("classify", "tags")},
    "untrained explain": (503, "/models/empty/explain", {"doc": "a"}),
    "untrained recommend": (503, "/models/empty/recommend", {"candidates": ["a"]}),
}


@pytest.mark.parametrize("name", FAILURES)
def test_error_is_json_with_expected_status(port, name):
    expected, path, body = FAILURES[name]
    status, response = send_request(port, path, body)
    assert status == expected, response
    assert response["error"]


def test_empty_body_is_reported(port):
    assert send_request(port, CLASSIFY, b"")[1]["error"] == "the body is empty"


def test_model_name_may_contain_slash(port):
    assert (
        send_request(port, "/models/a%2Fb%20%C3%A9%252F/classify", {"doc": "cash"})[1]["label"]
        == "spam"
    )


def test_malformed_dsn_fails_at_startup():
    command = [COMMAND, "--dsn", "garbage", "serve", "--port", "0"]
    process = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert process.returncode == 1
    assert process.stderr.startswith('Error: missing "=" after "garbage"')


def test_request_at_size_limit_succeeds(port):
    assert send_request(port, CLASSIFY, {"doc": "é" * 32_768})[0] == 200
    body = {"candidates": ["cash"] * 100, "positive": "spam"}
    assert len(send_request(port, "/models/small/recommend", body)[1]["candidates"]) == 100


@pytest.mark.parametrize("header", [("Content-Length", 10**9), ("Transfer-Encoding", "chunked")])
def test_oversized_body_is_rejected_early(port, header):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.putrequest("POST", CLASSIFY)
        connection.putheader(*header)
        connection.endheaders(b"80000\r\n" + b" " * 0x70000 if header[1] == "chunked" else b"{")
        assert connection.getresponse().status == 413


def test_concurrent_requests_get_their_own_results(port):
    cases = [("small", "cash", "spam"), ("small", "lunch", "ham"), ("small", "\0", 400)]
    cases += [("rows", '{"city": "Rome"}', "false"), ("rows", "Rome", 400), ("secret", "a", 403)]

    def get_outcome(case):
        status, response = send_request(port, f"/models/{case[0]}/classify", {"doc": case[1]})
        return response.get("label", status)

    with ThreadPoolExecutor(64) as executor:
        assert list(executor.map(get_outcome, cases * 60)) == [case[2] for case in cases] * 60


def test_openapi_describes_routes(port):
    status, response = send_request(port, "/openapi.json", method="GET")
    assert (status, len(response["paths"])) == (200, 4)
    assert "413" in response["paths"]["/models/{model}/classify"]["post"]["responses"]


def test_only_loopback_is_allowed_without_token(port, monkeypatch):
    assert send_request(port, CLASSIFY, {"doc": "a"}, Host="pages.example")[0] == 403
    assert send_request(port, CLASSIFY, {"doc": "a"}, Host=f"localhost:{port}")[0] == 200
    monkeypatch.setattr(service.socket, "create_server", lambda address, **_: address)
    for host in ("0.0.0.0", "", "::", "pages.example"):
        for token in (None, ""):
            with pytest.raises(SetupError, match="PG_BAYES_TOKEN"):
                service.open_listener(host, 1, token)
        assert service.open_listener(host, 1, "secret") == (host, 1)


def test_token_limits_and_read_only_transactions(db, small):
    limits = ["--max-bytes", 5, "--max-candidates", 1]
    environment = os.environ | {"PG_BAYES_TOKEN": "open sesame"}
    valid = {"Authorization": "Bearer open sesame"}
    with run_service("--dsn", db.dsn, "serve", *limits, env=environment) as port:
        for invalid in ({}, {"Authorization": "Bearer opén"}, {"Authorization": "open sesame"}):
            assert send_request(port, CLASSIFY, b"{", **invalid)[0] == 401
        assert send_request(port, "/openapi.json", method="GET")[0] == 401
        assert send_request(port, CLASSIFY, {"doc": "cash"}, **valid)[0] == 200
        assert send_request(port, CLASSIFY, {"doc": "prizes"}, **valid)[0] == 413
        assert (
            send_request(port, "/models/small/recommend", {"candidates": ["a", "b"]}, **valid)[0]
            == 413
        )
        db.run(
            """DROP FUNCTION bayes.tags;
               CREATE FUNCTION bayes.tags(text, text) RETURNS text[]
               RETURN ARRAY[current_setting('transaction_read_only')]"""
        )
        assert send_request(port, "/models/small/tags", {"doc": "a"}, **valid)[1] == {
            "tags": ["on"]
        }


def test_service_recovers_after_database_restart(dedicated_server, port):
    dedicated_server.stop()
    dedicated_server.start()
    assert send_request(port, CLASSIFY, {"doc": "cash"})[0] == 200
    dedicated_server.stop(signal.SIGQUIT)
    status, response = send_request(port, CLASSIFY, {"doc": "cash"})
    dedicated_server.start()
    assert (status, response["error"]) == (503, "the database is down or busy")
    statuses = (
        time.sleep(0.05) or send_request(port, CLASSIFY, {"doc": "cash"})[0] for _ in range(5)
    )
    assert 200 in statuses


def test_service_works_behind_transaction_pooler(db, small):
    def classify(_):
        return send_request(port, CLASSIFY, {"doc": "cash", "top": 1})[1].get("label")

    with (
        run_pooler(db) as dsn,
        run_service("--dsn", dsn, "serve") as port,
        ThreadPoolExecutor(4) as executor,
    ):
        assert list(executor.map(classify, range(80))) == ["spam"] * 80


def test_oversized_header_is_rejected(port):
    status, response = send_request(port, CLASSIFY, {"doc": "a"}, Padding="a" * 20_000_000)
    assert (status, "headers" in response["error"]) == (431, True)
    assert send_request(port, CLASSIFY, {"doc": "a"}, Padding="a" * 60_000)[0] == 200


@pytest.mark.parametrize(
    "start",
    [
        b"POST /",
        b"POST / HTTP/1.1\r\nPadding: ",
        b"POST %s HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nPadding: "
        % CLASSIFY.encode(),
    ],
    ids=["path", "header", "trailer"],
)
def test_unfinished_header_is_rejected_early(port, start):
    with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
        connection.sendall(start + b"a" * 200_000)
        assert connection.recv(12) == b"HTTP/1.1 431"

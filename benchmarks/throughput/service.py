"""The HTTP service under load from wrk, on the loopback interface."""

import http.client
import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from ..baselines.scikit_learn import fit_baseline
from ..harness.context import Context
from ..harness.database import train_model
from ..harness.results import Part, Row, format_ratio
from ..harness.workloads import Workload, select_workloads

DURATION_SECONDS, STARTUP_TIMEOUT_SECONDS, CONNECTION_COUNT = 5, 60, 64
HOST, URL_PATH = "127.0.0.1", "/models/default/classify"

WRK_SCRIPT = """
local requests, index, headers = {}, 0, {["Content-Type"] = "application/json"}
init = function(arguments)
    for body in io.lines(arguments[1]) do
        requests[#requests + 1] = wrk.format("POST", nil, headers, body)
    end
end
request = function()
    index = index % #requests + 1
    return requests[index]
end
"""


def wait_for_service(process: subprocess.Popen[bytes], port: int, body: str) -> None:
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(ConnectionError), closing(http.client.HTTPConnection(HOST, port)) as client:
            client.request("POST", URL_PATH, body)
            client.getresponse().read()
            return
        time.sleep(0.1)
    raise RuntimeError(f"{process.args!r} did not start to listen on port {port}")


def measure_request_rate(arguments: list[str], bodies: list[str], duration: int) -> float:
    """Run `python -m ARGUMENTS PORT`, and return the requests per second that it serves."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    with (
        tempfile.TemporaryDirectory() as directory,
        subprocess.Popen(
            [sys.executable, "-m", *arguments, str(port)], stdout=sys.stderr
        ) as process,
    ):
        try:
            Path(directory, "script.lua").write_text(WRK_SCRIPT)
            Path(directory, "bodies").write_text("\n".join(bodies))
            wait_for_service(process, port, bodies[0])
            command = ["wrk", "-t1", f"-c{CONNECTION_COUNT}", f"-d{duration}", "-s", "script.lua"]
            url = f"http://{HOST}:{port}{URL_PATH}"
            output = subprocess.check_output([*command, url, "bodies"], cwd=directory, text=True)
        finally:
            process.terminate()
    if "Non-2xx" in output or "Socket errors" in output:
        raise RuntimeError(f"{arguments[0]} returned errors under load:\n{output}")
    return float(re.findall(r"Requests/sec:\s*(\S+)", output)[0])


def measure_service(context: Context, workload: Workload) -> Iterator[Row]:
    """`pg-bayes serve` with 64 connections, against scikit-learn behind the same framework."""
    model_path = context.server.directory / "baseline.pickle"
    fit_baseline(context, workload, train_model(context, workload)).save(model_path)
    bodies = [json.dumps({"doc": doc}) for doc, _ in workload.read_split(context, "test")]
    baseline_rate, rate = (
        measure_request_rate(arguments, bodies, context.scale_count(DURATION_SECONDS))
        for arguments in (
            ["benchmarks.baselines.service", str(model_path)],
            ["pg_bayes", "--dsn", context.dsn, "serve", "--port"],
        )
    )
    yield {
        "scikit-learn, requests/s": baseline_rate,
        "pg_bayes, requests/s": rate,
        "Speedup": format_ratio(rate, baseline_rate),
    }


SERVICE = Part(measure_service, select_workloads("sms_spam"))

"""Starts and steps the jobs of `bayes._run_job`. One definer function runs a job to its end."""

from __future__ import annotations

import json
import sys
from contextlib import nullcontext
from importlib import import_module
from time import monotonic
from typing import TYPE_CHECKING

from ..cache import batch_classifier
from ..errors import InputError

if TYPE_CHECKING:
    from typing import Any

    from ..cache.cached_model import CachedModel
    from ..cache.jobs import Job
    from ..cache.session import Session

# The fields of the type bayes._job_step.
_STEP_FIELDS = "page_request digests token_digests notice is_last state rows labels probabilities"
# The jobs that take labelled rows. Their modules import NumPy, so they are imported on demand.
_EXAMPLE_JOBS = {
    "report": ("..evaluation.reports", "run_reports"),
    "calibrate": ("..evaluation.calibration", "calibrate_model"),
    "predict_trained": ("..evaluation.trained_rows", "predict_trained_rows"),
    "refine": ("..evaluation.refinement", "refine_model"),
    "tune": ("..tuning.search", "tune_model"),
}
STEP_SECONDS = 0.05
NOTICE_SECONDS = 5


def _run_job(
    session: Session, model: CachedModel, job: str, options: dict[str, Any], columns: dict[str, Any]
) -> Job[dict[str, Any]]:
    if job == "classify":
        result = batch_classifier.classify_documents(session, model, columns["docs"], **options)
    elif job == "tags":
        result = batch_classifier.tag_documents(session, model, columns["docs"], **options)
    else:
        from ..evaluation.examples import Examples

        examples = Examples(options.pop("table_row_count"), **columns)
        module, name = _EXAMPLE_JOBS[job]
        run_examples = getattr(import_module(module, __package__), name)
        result = run_examples(session, model, examples, **options)
    try:
        return {**(yield from result), "is_last": True}
    finally:
        session.evict_pages(model)


def start_job(session: Session, model_id: int, job: str, options: str, **columns: Any) -> None:
    """`columns` are the batch's arrays. A job without the option `state` is a call's first."""
    values = json.loads(options)
    if values.get("state") is None:
        session.last_notice_time = monotonic()
    columns = {name: column or [] for name, column in columns.items()}
    session.job = _run_job(session, session.models[model_id], job, values, columns)


def step_job(session: Session, reply: str | None) -> dict[str, Any]:
    """Run the job until it requests something, ends, or has run for STEP_SECONDS."""
    deadline, value = monotonic() + STEP_SECONDS, reply and json.loads(reply)
    step: dict[str, Any] = {}
    while not step and monotonic() < deadline:
        numpy = sys.modules.get("numpy")
        try:
            # Scores may be infinite, and a warning would go to the server's log.
            with numpy.errstate(all="ignore") if numpy else nullcontext():
                step, value = session.job.send(value) or {}, None
        except StopIteration as end:
            step = end.value
        except InputError as error:
            step = {"error_info": error.error_info}
        if "progress" in step:
            is_due = monotonic() - session.last_notice_time >= NOTICE_SECONDS
            step = {"notice": step["progress"]} if is_due else {}
            session.last_notice_time = monotonic() if is_due else session.last_notice_time
    if "rows" in step:
        step["rows"] = [json.dumps(row, ensure_ascii=False) for row in step["rows"]]
    return {**dict.fromkeys([*_STEP_FIELDS.split(), "error_info"]), **step}


def end_job(session: Session) -> None:
    session.job = None

"""`sync`: trains a model on a remote query, and publishes it there."""

from typing import Any

from ..client.steps import Connection, ProgressCallback, Query
from .mirror import update_mirror
from .publication import publish_model
from .remote import inspect_remote


def sync_model(
    engine: Connection, remote: Connection, model: str, query: str, on_progress: ProgressCallback
) -> dict[str, Any]:
    """Return the rows `added` and `removed`, the `mirror` table, and whether it was `published`."""
    inspect_remote(remote)
    # This refuses a model that cannot be published, before any text is copied.
    Query("SELECT bayes._check_publishable(%s, current_user)", [model]).run(engine)
    result = update_mirror(engine, remote, model, query, on_progress)
    return result | {"published": publish_model(engine, remote, model, on_progress)}

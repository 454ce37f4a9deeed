"""Assembles the ASGI application: routes, middleware and the OpenAPI description."""

from functools import partial
from importlib.metadata import version
from typing import Any
from urllib.parse import unquote

from litestar import Litestar, post
from litestar.openapi import OpenAPIConfig, ResponseSpec
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.openapi.spec import Components, SecurityScheme
from litestar.types import ASGIApp, Receive, Scope, Send

from . import messages
from .errors import build_error_response
from .handlers import RouteHandlers
from .options import Options
from .validation import build_auth_middleware

_ERROR_DESCRIPTIONS = {
    400: "The request is malformed, or names a label that the model lacks.",
    401: "The bearer token is missing or wrong.",
    403: "The service's role has no grant on the model.",
    404: "There is no such model.",
    413: "There is too much text, or there are too many candidates.",
    431: "The headers are too large.",
    503: "The model is untrained, or the database is down.",
}


def build_app(options: Options) -> ASGIApp:
    """Return the application. Its lifespan opens and closes the connection pool."""
    handlers = RouteHandlers(options)
    error_responses = {
        status: ResponseSpec(messages.Failure, generate_examples=False, description=description)
        for status, description in _ERROR_DESCRIPTIONS.items()
    }
    methods: list[Any] = [handlers.classify, handlers.tags, handlers.recommend, handlers.explain]
    routes = [
        post(
            f"/models/{{model:str}}/{method.__name__}",
            status_code=200,
            operation_id=method.__name__,
            responses=error_responses,
        )(method)
        for method in methods
    ]
    app = Litestar(
        routes,
        middleware=[partial(build_auth_middleware, options=options), _decode_model_name],
        exception_handlers={Exception: partial(build_error_response, options)},
        request_max_body_size=options.max_body_bytes,
        openapi_config=_build_openapi_config(options),
        lifespan=[handlers.database.pool],
    )
    return _route_by_raw_path(app)


def _build_openapi_config(options: Options) -> OpenAPIConfig:
    return OpenAPIConfig(
        title="pg_bayes",
        version=version("pg_bayes"),
        path="/",
        # The other renderers are pages that load third-party scripts.
        render_plugins=[JsonRenderPlugin()],
        use_handler_docstrings=True,
        components=Components(security_schemes={"token": SecurityScheme("http", scheme="bearer")}),
        security=[{"token": []}] if options.token else None,
    )


def _route_by_raw_path(app: ASGIApp) -> ASGIApp:
    """Wrap `app` to route by the undecoded path, so that %2F does not split a model's name."""

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        if "raw_path" in scope:
            scope["path"] = scope["raw_path"].decode("latin-1")
        await app(scope, receive, send)

    return route


def _decode_model_name(app: ASGIApp) -> ASGIApp:
    """Wrap `app` to percent-decode the path parameter `model` after routing."""

    async def decode(scope: Scope, receive: Receive, send: Send) -> None:
        if model := scope["path_params"].get("model"):
            scope["path_params"] = {"model": unquote(model)}
        await app(scope, receive, send)

    return decode

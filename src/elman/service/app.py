"""The routes."""

import mimetypes
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, cast, get_type_hints

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.responses import FileResponse
from starlette.staticfiles import StaticFiles

from elman.analysis.explanation import Explanation
from elman.classifier import Classifier
from elman.errors import ElmanError
from elman.limits import MAX_REQUEST_BYTES, MAX_SHEET_CELLS, MAX_UNPACKED_BYTES
from elman.service import responses, schemas, share_tasks, table_tasks, text_tasks
from elman.service.dispatcher import Dispatcher
from elman.service.http_errors import describe_validation_error
from elman.service.middleware import SecurityMiddleware
from elman.service.worker import TaskResult

PAGE_DIRECTORY = Path(__file__).parent / "page"
_XML_BYTES_PER_CELL = 50  # typical of .xlsx files
_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    413: {"model": responses.ErrorResponse, "description": "Past a limit"},
    422: {"model": responses.ErrorResponse, "description": "Bad input"},
}


def create_app(classifier: Classifier, *, allowed_hosts: Iterable[str] = ()) -> FastAPI:
    """Return the service as an ASGI app, for an asyncio server.

    :param allowed_hosts: names besides localhost by which it is reached, as through a proxy.
    """
    dispatcher = Dispatcher(classifier)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        dispatcher.warm_up.start()
        yield
        dispatcher.workers.stop()

    app = FastAPI(
        title="elman",
        version=version("elman"),
        lifespan=lifespan,
        docs_url=None,  # both pages would load scripts from another site
        redoc_url=None,
        exception_handlers={RequestValidationError: _raise_query_error},
    )
    app.add_middleware(SecurityMiddleware, allowed_hosts=list(allowed_hosts))
    _add_page_routes(app)
    _add_info_routes(app, classifier, dispatcher)
    _add_text_routes(app, classifier, dispatcher)
    _add_table_routes(app, dispatcher)
    return app


def _add_page_routes(app: FastAPI) -> None:
    mimetypes.add_type("text/javascript", ".js")  # the Windows registry may say text/plain
    app.mount("/page", StaticFiles(directory=PAGE_DIRECTORY))
    app.add_route("/", lambda _: FileResponse(PAGE_DIRECTORY / "index.html"))


def _add_info_routes(app: FastAPI, classifier: Classifier, dispatcher: Dispatcher) -> None:
    @app.get("/health")
    async def get_health() -> responses.Health:
        return {"status": "ok"}

    @app.get("/v1/model")
    def get_model() -> responses.ModelInfo:  # not async: the first call hashes the model
        """Describe the model: its labels, its hash and its citation."""
        predictor, provenance = classifier.scorer.predictor, classifier.scorer.provenance
        return responses.ModelInfo(
            target=classifier.target,
            labels=classifier.classes,
            regions=classifier.regions,
            label_regions=list(predictor.regions or ()),
            surnames=predictor.reads_names,
            full_names=predictor.reads_full_names,
            plots=find_spec("matplotlib") is not None,
            version=provenance.version,
            sha256=provenance.sha256,
            citation=provenance.format_citation(),
            methods=provenance.format_methods(),
            max_request_bytes=MAX_REQUEST_BYTES,
            max_workbook_cells=min(MAX_SHEET_CELLS, MAX_UNPACKED_BYTES // _XML_BYTES_PER_CELL),
        )

    @app.get("/v1/progress")
    async def get_progress(request: Request) -> responses.Progress:
        """Return the progress of the job that has the same `Elman-Job` header."""
        return dispatcher.get_progress(request)


def _add_text_routes(app: FastAPI, classifier: Classifier, dispatcher: Dispatcher) -> None:
    @app.post("/v1/predict", **_describe_route(schemas.PredictBody, responses.PredictResponse))
    async def predict(request: Request) -> Response:
        """One prediction for each text, in order."""
        is_inline = partial(text_tasks.is_inline_prediction, classifier.scorer)
        return dispatcher.respond(request, text_tasks.run_predict_task, is_inline=is_inline)

    @app.post("/v1/explain", **_describe_route(schemas.ExplainBody, Explanation))
    async def explain(request: Request) -> Response:
        """The likeliest labels for one text, with the evidence of its parts and characters."""
        is_inline = text_tasks.is_inline_explanation
        return dispatcher.respond(request, text_tasks.run_explain_task, is_inline=is_inline)


def _add_table_routes(app: FastAPI, dispatcher: Dispatcher) -> None:
    def add_route(name: str, task: Callable[..., TaskResult], response: type | None) -> None:
        query_type = get_type_hints(task)["query"]

        async def respond(request: Request, query: Annotated[query_type, Query()]) -> Response:  # type: ignore[valid-type]
            name = cast(schemas.TableQuery, query).get_file_name()
            return dispatcher.respond(request, partial(task, query), name=name)

        arguments = _describe_route(None, response)
        app.post(f"/v1/{name}", name=name, description=task.__doc__, **arguments)(respond)

    add_route("columns", table_tasks.run_columns_task, responses.ColumnsResponse)
    add_route("groups", table_tasks.run_groups_task, responses.GroupsResponse)
    add_route("annotate", table_tasks.run_annotate_task, None)
    add_route("shares", share_tasks.run_shares_task, responses.SharesResponse)
    add_route("compare", share_tasks.run_compare_task, responses.SharesResponse)


def _describe_route(body: type[schemas.JsonBody] | None, response: type | None) -> dict[str, Any]:
    """Return the OpenAPI arguments of a route that reads its own body. None denotes a file."""
    content = {"application/json": {"schema": body.model_json_schema()}} if body else _FILE
    arguments = {
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
        "responses": {
            200: {"model": response} if response else {"content": _FILE},
            **_ERROR_RESPONSES,
        },
    }
    return arguments if response else {**arguments, "response_class": Response}


async def _raise_query_error(_: Request, error: RequestValidationError) -> Response:
    raise ElmanError(describe_validation_error(error.errors()))

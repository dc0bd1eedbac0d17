"""A route for each of the workspace's operations, made from its declaration."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator
from typing import Annotated, Any
from urllib.parse import unquote, urlencode

import pydantic
from fastapi import APIRouter, Body, Path, Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse

from assay.server.problems import Problem
from assay.server.sign_in import SignedIn
from assay.workspace.declarations import Operation
from assay.workspace.interface import OPERATIONS, Workspace

# A report holds users' data. Its own policy picks its script; this one also keeps it from acting as the viewer.
REPORT_POLICY = (
    "sandbox allow-scripts; default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:;"
    " frame-ancestors 'self'"
)


def router() -> APIRouter:
    routes = APIRouter(responses={"4XX": {"model": Problem, "description": "Refused, with the cause"}})
    for name, operation in OPERATIONS.items():
        returned = inspect.signature(operation.declaration).return_annotation
        routes.add_api_route(
            operation.path,
            _endpoint(name, operation),
            methods=[operation.verb],
            name=name,
            operation_id=name,
            description=inspect.getdoc(operation.declaration),
            tags=[operation.path.split("/")[1]],
            status_code=204 if returned is None else 200,
            response_model=None if returned is str else returned,
            response_class={str: HTMLResponse, None: Response}.get(returned, JSONResponse),
            openapi_extra={"x-role": operation.role},
        )
    return routes


def _endpoint(name: str, operation: Operation) -> Callable[..., Any]:
    def endpoint(
        request: Request, response: Response, workspace: Workspace, rest: pydantic.BaseModel | None = None, **path: Any
    ) -> Any:
        arguments = {key: unquote(value) if isinstance(value, str) else value for key, value in path.items()}
        arguments |= dict(rest or ())
        result = getattr(workspace, name)(**arguments)
        if isinstance(result, str):
            response.headers["Content-Security-Policy"] = REPORT_POLICY
        elif "limit" in arguments and len(result) == arguments["limit"]:
            response.headers["Link"] = _next_page(request, "after" if "after" in arguments else "before", result[-1])
        return result

    taken = [_keyword("request", Request), _keyword("response", Response), _keyword("workspace", SignedIn)]
    endpoint.__signature__ = inspect.Signature([*taken, *_arguments(name, operation)])  # type: ignore[attr-defined]
    return endpoint


def _arguments(name: str, operation: Operation) -> Iterator[inspect.Parameter]:
    """Yields a parameter for each argument in the path, and one model, `rest`, for all the others."""
    fields: dict[str, Any] = {}
    for each in list(inspect.signature(operation.declaration).parameters.values())[1:]:
        if f"{{{each.name}}}" in operation.path:
            yield _keyword(each.name, Annotated[each.annotation, Path()])
        else:
            default = ... if each.default is each.empty else each.default  # to pydantic, `...` means required
            fields[each.name] = (each.annotation, default)
    if fields:
        model = pydantic.create_model(name.title().replace("_", ""), __config__={"extra": "forbid"}, **fields)
        rest = _keyword("rest", Annotated[model, Query() if operation.verb in ("GET", "DELETE") else Body()])
        yield rest if any(default is ... for _, default in fields.values()) else rest.replace(default=None)


def _keyword(name: str, kind: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind)


def _next_page(request: Request, cursor: str, last: Any) -> str:
    """Builds the Link header. Every list is in the order of its items' first field, which is thus the cursor."""
    query = {**request.query_params, cursor: getattr(last, dataclasses.fields(last)[0].name)}
    return f'<{request.scope["raw_path"].decode()}?{urlencode(query)}>; rel="next"'

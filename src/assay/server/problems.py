"""Answers every error as JSON with one message, unless a browser asked for a page."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import MAX_BODY_SIZE_SCOPE_KEY

from assay.errors import AssayError
from assay.report.text import clip, printable
from assay.workspace.model import UnavailableError
from assay.workspace.protocol import STATUSES

_PLAINER = {
    404: "There is nothing at this address. The API is described at /api/docs.",
    405: "This address does not take that method. The API is described at /api/docs.",
}


@dataclass(frozen=True)
class Problem:
    message: str


def problem(status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"message": message.encode(errors="backslashreplace").decode()}, status, headers)


def too_large(most_bytes: int) -> str:
    return f"The request is larger than {most_bytes >> 20:,} MB, which is the server's limit."


def status_of(error: AssayError) -> int:
    return next((status for kind, status in STATUSES.items() if isinstance(error, kind)), 400)


def message_of(error: AssayError) -> str:
    """Returns the message for the caller. A database failure names a path, so only the log gets its cause."""
    if not isinstance(error, UnavailableError):
        return str(error)
    logging.getLogger("assay.server").error("%s", error)
    return "The workspace's database does not answer. Try again later. The server's log says why."


def answer_errors(app: FastAPI, as_page: Callable[[Request, int, str], Response | None]) -> None:
    def answer(request: Request, status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
        return as_page(request, status, message) or problem(status, message, headers)

    @app.exception_handler(AssayError)
    async def refused(request: Request, error: AssayError) -> Response:
        return answer(request, status_of(error), message_of(error))

    @app.exception_handler(HTTPException)
    async def not_served(request: Request, error: HTTPException) -> Response:
        if error.status_code == 413:
            return answer(request, 413, too_large(request.scope[MAX_BODY_SIZE_SCOPE_KEY]))
        return answer(request, error.status_code, _PLAINER.get(error.status_code, error.detail), error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        """Names the argument and never its value, which may be a password."""
        first = error.errors()[0]
        part, *place = first["loc"]
        if part == "body" and (not place or first["type"] == "json_invalid") and first["type"] != "value_error":
            return problem(400, "The body must be a JSON object, sent with Content-Type: application/json.")
        name = clip(printable(".".join(map(str, place))), 100) or part
        return answer(request, 400, f"{name}: {first['msg'].removeprefix('Value error, ')}.")

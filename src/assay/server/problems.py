"""Every error as JSON with one message."""

from collections.abc import Mapping
from dataclasses import dataclass

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from assay.errors import AssayError
from assay.report.text import clip, printable
from assay.workspace.protocol import MOST_REQUEST_BYTES, STATUSES

TOO_LARGE = f"The request is larger than {MOST_REQUEST_BYTES >> 20} MB, which is the server's limit."
_PLAINER = {
    404: "There is nothing at this address. The API is described at /api/docs.",
    405: "This address does not take that method. The API is described at /api/docs.",
    413: TOO_LARGE,
}


@dataclass(frozen=True)
class Problem:
    message: str


def problem(status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"message": message.encode(errors="backslashreplace").decode()}, status, headers)


def answer_errors(app: FastAPI) -> None:
    @app.exception_handler(AssayError)
    async def refused(request: Request, error: AssayError) -> JSONResponse:
        return problem(next((status for kind, status in STATUSES.items() if isinstance(error, kind)), 400), str(error))

    @app.exception_handler(HTTPException)
    async def not_served(request: Request, error: HTTPException) -> JSONResponse:
        return problem(error.status_code, _PLAINER.get(error.status_code, error.detail), error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        """Names the argument and never its value, which may be a password."""
        first = error.errors()[0]
        part, *place = first["loc"]
        if part == "body" and (not place or first["type"] == "json_invalid") and first["type"] != "value_error":
            return problem(400, "The body must be a JSON object, sent with Content-Type: application/json.")
        name = clip(printable(".".join(map(str, place))), 100) or part
        return problem(400, f"{name}: {first['msg'].removeprefix('Value error, ')}.")

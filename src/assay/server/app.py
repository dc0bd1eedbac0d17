"""Puts the application together: every route, behind the middleware in `guard.py`."""

from collections.abc import Callable

from fastapi import APIRouter, FastAPI, HTTPException
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from assay.results import version
from assay.server import console, information_analyzer, manual, operations, spectrum
from assay.server.guard import RequestGuard
from assay.server.metrics import Metrics
from assay.server.problems import answer_errors
from assay.server.sign_in import SignedIn
from assay.workspace.model import UnavailableError
from assay.workspace.protocol import PREFIX
from assay.workspace.store.database import Database
from assay.workspace.store.schema.access import users


def create_app(database: Database, on_change: Callable[[], None]) -> FastAPI:
    """`on_change` is called after each request that may have queued or cancelled a run."""
    app = FastAPI(
        title="Assay",
        version=version(),
        openapi_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.database, app.state.on_change = database, on_change
    metrics = Metrics(database)
    answer_errors(app, console.refusal_page)
    app.add_middleware(RequestGuard, metrics=metrics, on_change=on_change)
    for router in (operations.router(), _monitoring(database, metrics), spectrum.router, manual.router(app)):
        app.include_router(router, prefix=PREFIX)
    app.include_router(information_analyzer.router())
    console.add_to(app)
    return app


def _monitoring(database: Database, measured: Metrics) -> APIRouter:
    routes = APIRouter(tags=["monitoring"], generate_unique_id_function=lambda route: route.name)

    @routes.get("/health")
    def health() -> dict[str, str]:
        """Answers while the server can reach its database. Needs no sign-in."""
        try:
            with database.read() as connection:
                connection.execute(users.select().limit(0))
        except UnavailableError:  # its message is not for strangers
            raise HTTPException(503, "The workspace's database does not answer.") from None
        return {"status": "ok"}

    @routes.get("/metrics", response_class=PlainTextResponse, openapi_extra={"x-role": "viewer"})
    def metrics(_: SignedIn) -> PlainTextResponse:
        """Gives metrics in Prometheus's text format."""
        return PlainTextResponse(measured.text(), media_type=CONTENT_TYPE_LATEST)

    return routes

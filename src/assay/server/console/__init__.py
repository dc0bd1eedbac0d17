"""The pages for browsers. A section is a module with a `SECTION`, its templates, and a line in `SECTIONS`."""

from fastapi import FastAPI

from assay.server.console import (
    assets,
    audit,
    entrance,
    groups,
    hubs,
    jobs,
    overview,
    runs,
    schedules,
    sources,
    tables,
    uploads,
    users,
)
from assay.server.console.visit import SignInNeededError, refusal_page, to_sign_in

__all__ = ["MOST_BYTES_AT", "add_to", "refusal_page"]

SECTIONS = [
    overview.SECTION,
    tables.SECTION,
    sources.SECTION,
    runs.SECTION,
    schedules.SECTION,
    jobs.SECTION,
    groups.SECTION,
    hubs.SECTION,
    audit.SECTION,
    users.SECTION,
]
MOST_BYTES_AT = {uploads.PATH: uploads.MOST_BODY_BYTES}
"""Where a request may be larger than usual."""


def add_to(app: FastAPI) -> None:
    app.state.sections = SECTIONS
    app.exception_handler(SignInNeededError)(to_sign_in)
    for router in (assets.router, entrance.router, uploads.router, *(r for each in SECTIONS for r in each.routers)):
        app.include_router(router, include_in_schema=False)

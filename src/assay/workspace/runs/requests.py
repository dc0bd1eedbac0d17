"""What a run is asked to do: as its row keeps it, and as its process gets it."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace.groups.published import copies_of
from assay.workspace.protocol import is_loopback
from assay.workspace.runs.orders import ERRANDS, Bounds, Errand, JobOrder, Order, Work
from assay.workspace.store.database import Database
from assay.workspace.store.home import database_url
from assay.workspace.store.schema.tables import sources
from assay.workspace.tables.locations import full_location
from assay.workspace.tables.model import TableRef, Task


def job_order(
    job: sa.Row[Any], options: dict[str, str] | None = None, overrides: dict[str, dict[str, Any]] | None = None
) -> JobOrder:
    return JobOrder(job.text, job.file_name, job.files, options or {}, overrides or {})


def run_row(name: str, work: Work, user: str, *, is_confined: bool, notify: Sequence[str] = ()) -> dict[str, Any]:
    kind = "job" if isinstance(work, JobOrder) else work.kind
    request = {"work": dataclasses.asdict(work), "is_confined": is_confined}
    return {"name": name, "kind": kind, "user": user, "request": request, "notify": list(notify) or None}


def order_for(database: Database, run: sa.Row[Any]) -> Order:
    """With the sources as they are now: one that was removed while the run waited is out of its reach."""

    def with_keys(job: JobOrder) -> JobOrder:
        from assay.workspace.jobs.keys import opened  # slow to import, and most runs have no job

        return opened(database.home, job)

    work = _with_job(stored_work(run.kind, run.request["work"]), with_keys)
    return Order(work, bounds_of(database), run.request["is_confined"])


def sealed_work(home: Path, work: Work) -> Work:
    """The work as a run's row may keep it: with the keys of its job's steps sealed."""
    from assay.workspace.jobs.keys import sealed

    return _with_job(work, functools.partial(sealed, home))


def _with_job(work: Work, change: Callable[[JobOrder], JobOrder]) -> Work:
    """Changes the job that the work runs or previews, if there is one."""
    if isinstance(work, JobOrder):
        return change(work)
    if not isinstance(work, Errand) or (given := work.arguments).get("subject") != "preview":
        return work
    job = change(JobOrder(given["text"], given["file_name"], {}, given["options"], {}))
    return dataclasses.replace(
        work, arguments={**given, "text": job.text, "options": job.options, "overrides": job.overrides}
    )


def stored_work(kind: str, work: dict[str, Any]) -> Work:
    if kind in ERRANDS:
        return Errand(**work)
    return JobOrder(**work) if kind == "job" else stored_task(work)


def stored_task(work: dict[str, Any]) -> Task:
    return Task(**{**work, "tables": [TableRef(**table) for table in work["tables"]]})


def bounds_of(database: Database) -> Bounds:
    folders, databases, refused = {}, {}, {}
    with database.read() as connection:
        registered = connection.execute(sa.select(sources)).all()
        copies = copies_of(connection, database.home)
    for source in registered:
        try:
            if source.kind == "folder":
                folders[source.name] = source.location
            elif _is_the_workspace(source.location):
                refused[source.name] = f"The source {source.name!r} is the workspace's own database, which no run uses."
            else:
                databases[source.name] = full_location(database.home, source)
        except AssayError as error:
            refused[source.name] = str(error)
    return Bounds(database.home, folders, databases, refused, copies)


def _is_the_workspace(location: str) -> bool:
    own = database_url()
    return bool(own and location.lower().startswith("postgres") and _places(own) & _places(location))


def _places(location: str) -> set[tuple[str, str, str]]:
    from assay.sources.databases.urls import parse_url

    url = parse_url(location)
    name = url.options.get("dbname") or url.database or url.user
    addresses = [(url.options.get("host", host), url.options.get("port", port)) for host, port in url.addresses()]
    return {
        ("" if is_loopback(host) or host.startswith("/") else host.lower(), port or "5432", name)
        for host, port in addresses
    }

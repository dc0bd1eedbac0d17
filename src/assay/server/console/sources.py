"""Sources: adding, testing and changing them, their tables and their audit log."""

import os.path
from pathlib import PurePath
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Response
from starlette.datastructures import FormData

from assay.errors import unknown_name
from assay.phrases import counted
from assay.server.console.audit import audit_log
from assay.server.console.rendering import table_url, url
from assay.server.console.visit import Section, Visit, Visitor, everything
from assay.workspace.model import NotFoundError
from assay.workspace.tables.model import Source, TableRef

router = APIRouter()
SECTION = Section("Sources", "/sources", [router])
_PAGE = 50


@router.get("/sources")
def sources_page(visit: Visitor) -> Response:
    return visit.page("sources.html", sources=everything(visit.workspace.list_sources))


@router.get("/new-source")
def new_source_page(visit: Visitor) -> Response:
    visit.require("admin", "add a source")
    return _form(visit, "source_new.html")


@router.post("/new-source")
def add_source(visit: Visitor) -> Response:
    with visit.attempt("source"):
        source = visit.workspace.add_source(visit.typed("name").strip(), **_settings(visit))
        return visit.go(url("/sources/{}", source.name), f"Added {source.name}.")
    return new_source_page(visit)


@router.get("/sources/{name}")
def source_page(visit: Visitor, name: str, search: str = "", start: Annotated[int, Query(ge=0)] = 0) -> Response:
    """A viewer may not connect, and sees the tables that have been analysed."""
    workspace = visit.workspace
    source = source_named(visit, name)
    names = None
    if visit.may("operator"):
        with visit.attempt("connection"):
            names = workspace.source_tables(name)
    names = _matching(workspace.analysed_tables(name) if names is None else names, search)
    shown = names[start : start + _PAGE]
    standings = workspace.standings_of(name, shown)
    tables = [(TableRef(name, table), [each for each in standings if each.table == table]) for table in shown]
    return visit.page(
        "source.html", source=source, tables=tables, count=len(names), search=search, start=start, size=_PAGE
    )


@router.post("/sources/{name}/analyse")
def analyse_source(visit: Visitor, name: str, search: str = "") -> Response:
    """Analyses the table that the form names, or else all that match the search."""
    with visit.attempt("analyse"):
        if table := visit.typed("table"):
            visit.workspace.analyse_tables(name, [table])
            return visit.go(table_url(TableRef(name, table)))
        runs = visit.workspace.analyse_tables(name, _matching(visit.workspace.source_tables(name), search))
        return visit.go("/runs", f"Queued {counted(len(runs), 'run')}.")
    return source_page(visit, name, search)


@router.post("/sources/{name}/test")
def test_source(visit: Visitor, name: str) -> Response:
    with visit.attempt("test"):
        count = len(visit.workspace.source_tables(name))
        return visit.go(url("/sources/{}", name), f"{name} answers, and holds {counted(count, 'table')}.")
    return visit.page("source_frame.html", source=source_named(visit, name))


@router.get("/sources/{name}/audit")
def source_audit_page(visit: Visitor, name: str, before: int | None = None) -> Response:
    log = audit_log(visit.workspace, f"source:{name}", before)
    return visit.page("source_audit.html", source=source_named(visit, name), **log)


@router.get("/sources/{name}/settings")
def source_settings_page(visit: Visitor, name: str) -> Response:
    visit.require("admin", "change a source")
    return _form(visit, "source_settings.html", source=source_named(visit, name))


@router.post("/sources/{name}/settings")
def set_source(visit: Visitor, name: str) -> Response:
    """A location that was left alone keeps the password that the form does not show."""
    with visit.attempt("source"):
        old, typed = source_named(visit, name), _settings(visit)
        visit.refuse_stale(old, "This source")
        visit.workspace.set_source(name, {key: text for key, text in typed.items() if text != getattr(old, key)})
        return visit.go(url("/sources/{}", name), "Saved.")
    return source_settings_page(visit, name)


@router.post("/sources/{name}/remove")
def remove_source(visit: Visitor, name: str) -> Response:
    with visit.attempt("remove"):
        visit.workspace.remove_source(name)
        return visit.go("/sources", f"Removed {name}. Its data was not touched.")
    return source_settings_page(visit, name)


def source_named(visit: Visit, name: str) -> Source:
    sources: dict[str, Source] = {each.name: each for each in everything(visit.workspace.list_sources)}
    if name not in sources:
        raise NotFoundError(str(unknown_name("source", name, sources)))
    return sources[name]


def _settings(visit: Visit) -> dict[str, str]:
    """Returns what was typed into a source's form. A database file that is given by its path becomes a URL."""
    from assay.sources.databases.kinds import kind_by_suffix

    typed = {key: visit.typed(key).strip() for key in ("location", "host", "description")}
    path = typed["location"]
    kind = kind_by_suffix(PurePath(path).suffix)
    if kind and visit.may("admin") and path.startswith("/") and os.path.isfile(path):  # noqa: PTH113 - it never raises
        typed["location"] = f"{kind.schemes[0]}:///{quote(path)}"
    return typed


def _form(visit: Visit, template: str, **context: object) -> Response:
    """A refused form shows what was typed, but for a location with a password."""
    from assay.sources.databases.urls import may_hold_password

    if "source" in visit.errors and may_hold_password(visit.typed("location")):
        visit.form = FormData({**visit.form, "location": ""})
        visit.errors["source"] += " The location held a password, so give it again."
    return visit.page(template, **context)


def _matching(names: list[str], search: str) -> list[str]:
    return [name for name in names if all(word in name.casefold() for word in search.casefold().split())]

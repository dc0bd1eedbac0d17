"""The tables that have been analysed, and each one's profile, findings and keys."""

import os.path
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Response

from assay.profiling.model import Profile, TableProfile
from assay.quality.model import TableCheck
from assay.relations.model import Keys
from assay.report import check_words, keys_html, profile_html
from assay.server.console import table_history, table_rows, table_rules, table_settings, table_versions, table_workbook
from assay.server.console.place import AtTable, Place
from assay.server.console.rendering import table_url
from assay.server.console.runs import result_of
from assay.server.console.visit import Section, Visitor
from assay.workspace.runs.stored_results import restored
from assay.workspace.tables.model import TableOrder

router = APIRouter()
_TABS = (table_rows, table_rules, table_history, table_settings, table_versions)
SECTION = Section("Tables", "/tables", [router, table_workbook.router, *(tab.router for tab in _TABS)])
_PAGE = 50
_MOST_LINKED = 40
"""A search for keys reads every table in it, so one click must not take in a whole lake."""


@router.get("/tables")
def tables_page(
    visit: Visitor, search: str = "", order: TableOrder = "score", start: Annotated[int, Query(ge=0)] = 0
) -> Response:
    standings = visit.workspace.table_standings(None, search, order, start, _PAGE)
    return visit.page("tables.html", standings=standings, search=search, order=order, start=start, size=_PAGE)


@router.get("/table")
def table_page(place: AtTable) -> Response:
    state = place.state
    profile = place.result(TableProfile, state.profile.id) if state.profile else None
    check = place.result(TableCheck, state.check.id) if state.check else None
    shown = profile_html.context(Profile("", "", True, [profile])) if profile else None
    accepted = table_rules.values_under(state.rules, "accept", "id") if place.visit.may("operator") else set()
    return place.page("table.html", table=profile, shown=shown, checked=check, accepted=accepted, words=check_words)


@router.post("/table/analyse")
def analyse(place: AtTable) -> Response:
    place.visit.workspace.analyse_tables(place.source, [place.table])
    return place.visit.go(table_url(place))


@router.get("/table/keys")
def keys_page(place: AtTable) -> Response:
    result = result_of(place.visit.workspace, place.state.keys.id) if place.state.keys else None
    found = keys_html.context(_named_within(restored(Keys, result), place)) if result else {"keys": None}
    return place.page("table_keys.html", most_linked=_MOST_LINKED, **found)


@router.post("/table/keys")
def find_keys(place: AtTable) -> Response:
    """Searches among the tables of the same file, or else among those of the source whose names start most alike."""
    workspace = place.visit.workspace
    with place.visit.attempt("keys"):
        others = [] if place.part else workspace.source_tables(place.source)
        others.sort(key=lambda name: -len(os.path.commonprefix([name, place.table])))  # noqa: RUF071
        workspace.search_keys(place.source, [place.table, *others[:_MOST_LINKED]])
        return place.visit.go(table_url(place, "/keys"))
    return keys_page(place)


def _named_within(keys: Keys, place: Place) -> Keys:
    """Shortens the tables' names by the source, or the file, that they all start with."""

    def short(name: str) -> str:
        return name.removeprefix(f"{place.source}.").removeprefix(f"{place.table}." if place.part else "")

    links = [replace(link, table=short(link.table), references=short(link.references)) for link in keys.foreign_keys]
    return replace(keys, tables=[replace(table, name=short(table.name)) for table in keys.tables], foreign_keys=links)

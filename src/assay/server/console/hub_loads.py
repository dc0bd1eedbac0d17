"""The page that loads a source's table into a hub. The first load makes the hub."""

import contextlib
import re

from fastapi import APIRouter, Response
from starlette.datastructures import FormData

from assay.errors import AssayError
from assay.server.console.rendering import url
from assay.server.console.runs import result_of
from assay.server.console.sources import source_named
from assay.server.console.visit import Visit, Visitor, everything
from assay.workspace.hubs.model import HubReading

router = APIRouter()


@router.get("/new-hub")
@router.get("/hubs/{name}/load")
def load_page(visit: Visitor, name: str | None = None, run: int | None = None) -> Response:
    """Shows the form. With `run`, it waits for that load, and the address holds what was typed, in case it fails."""
    visit.require("operator", "load a hub")
    loading = None if run is None else visit.workspace.get_run(run)
    needs_overwrite = False
    if loading:
        if loading.status == "succeeded":
            return visit.go(url("/runs/{}", loading.id))
        visit.form = FormData(visit.request.query_params.multi_items())  # type: ignore[arg-type]
        if loading.ended:
            visit.errors["load"] = loading.error or "It was cancelled."
        needs_overwrite = (result_of(visit.workspace, loading.id) or {}).get("needs_overwrite", False)
    if needs_overwrite:  # The page has a button in place of the flag.
        from assay.hub.recognition import HOW_TO_CONFIRM

        visit.errors["load"] = visit.errors["load"].replace(HOW_TO_CONFIRM, "press “Overwrite these members” below.")
    sources = [each.name for each in everything(visit.workspace.list_sources)]
    tables = []
    if source := visit.typed("source") or next(iter(sources), ""):
        with contextlib.suppress(AssayError):  # The tables are only suggestions, and a load says what is wrong.
            tables = visit.workspace.source_tables(source)
    hub = visit.workspace.get_hub(name) if name else None
    columns = _known_columns(visit, source) if visit.typed("table") in tables else []
    return visit.page(
        "hub_load.html",
        hub=hub,
        sources=sources,
        tables=tables,
        columns=columns,
        run=loading,
        needs_overwrite=needs_overwrite,
    )


@router.post("/new-hub")
@router.post("/hubs/{name}/load")
def load(visit: Visitor, name: str | None = None) -> Response:
    """Starts the load. While someone is still typing, the page posts without `do`, and only gets new suggestions."""
    visit.require("operator", "load a hub")
    with visit.attempt("load"):
        if visit.typed("do"):
            run_id = _start_load(visit, name)
            typed = {key: visit.typed(key) for key in ("hub", "source", "table", "part", "system", "id", "malformed")}
            if name:
                return visit.go(url("/hubs/{}/load", name, run=run_id, **typed))
            return visit.go(url("/new-hub", run=run_id, **typed))
    return load_page(visit, name)


def _start_load(visit: Visit, name: str | None) -> int:
    hub, table, part, system, id_column = (visit.typed(key).strip() for key in ("hub", "table", "part", "system", "id"))
    source = source_named(visit, visit.typed("source"))
    is_folder = source.kind == "folder"
    location = f"{source.name}/{table}" if is_folder else source.name
    inside = part if is_folder else table
    reading = HubReading([inside] if inside else [], max_malformed=_most_malformed(visit))
    overwrite = visit.typed("do") == "overwrite"
    run = visit.workspace.load_hub(name or hub, location, system, id_column, reading, overwrite=overwrite, new=not name)
    return run.id


def _known_columns(visit: Visit, source: str) -> list[str]:
    """Returns the columns of the table's last profile, if it has one."""
    profile = visit.workspace.table_state(source, visit.typed("table"), visit.typed("part").strip() or None).profile
    return [column["name"] for column in visit.workspace.snapshot_result(profile.id)["columns"]] if profile else []


def _most_malformed(visit: Visit) -> int:
    if not re.fullmatch(r"[0-9]{0,9}", text := visit.typed("malformed").strip()):
        raise AssayError("Write how many malformed rows may be left out as a whole number, such as 10.")
    return int(text or 0)

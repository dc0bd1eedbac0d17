"""The form that says how a table is read."""

from fastapi import APIRouter, Response

from assay.server.console.place import AtTable, Place
from assay.server.console.rendering import table_url
from assay.workspace.tables.advice import LABELS
from assay.workspace.tables.model import TableReading

router = APIRouter()


@router.get("/table/settings")
def settings_page(place: AtTable, whole: bool = False) -> Response:
    """With `whole`, it shows the settings of a file of several tables, which hold for all of them."""
    reading = _reading(place, whole)
    typed = {key: "" if value is None else str(value) for key, value in vars(reading).items()}
    return place.page("table_settings.html", reading=reading, typed=typed, labels=LABELS, whole=whole)


@router.post("/table/settings")
def save_settings(place: AtTable, whole: bool = False) -> Response:
    visit = place.visit
    with visit.attempt("reading"):
        visit.refuse_stale(_reading(place, whole), "This form")
        changes = {key: visit.typed(key) for key in LABELS}
        visit.workspace.set_table_reading(place.source, place.table, changes, None if whole else place.part)
        visit.workspace.analyse_tables(place.source, [place.table])
        return visit.go(table_url(place), "Saved the settings.")
    for key, label in LABELS.items():
        visit.errors["reading"] = visit.errors["reading"].replace(f"`{key}`", f"“{label}”")
    return settings_page(place, whole)


def _reading(place: Place, whole: bool) -> TableReading:
    return place.visit.workspace.get_table(place.source, place.table, None if whole else place.part).reading

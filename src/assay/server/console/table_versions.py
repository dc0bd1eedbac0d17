"""An uploaded file's versions: listing, restoring and deleting them."""

from fastapi import APIRouter, Response

from assay.server.console.place import AtTable
from assay.server.console.rendering import table_url
from assay.server.console.visit import Visitor
from assay.workspace.tables.model import TableRef
from assay.workspace.tables.uploads import UPLOADS

router = APIRouter()


@router.get("/table/versions")
def versions_page(place: AtTable) -> Response:
    place.visit.require("operator", "see a file's versions")
    return place.page("table_versions.html")


@router.post("/table/restore")
def restore_upload(visit: Visitor, version: int) -> Response:
    visit.workspace.restore_upload(table := visit.typed("table"), version)
    visit.workspace.analyse_tables(UPLOADS, [table])
    return visit.go(table_url(TableRef(UPLOADS, table)), f"Restored version {version}.")


@router.post("/table/versions/delete")
def delete_version(visit: Visitor, version: int) -> Response:
    visit.workspace.remove_upload_version(table := visit.typed("table"), version)
    return visit.go(table_url(TableRef(UPLOADS, table), "/versions"), f"Deleted version {version}.")


@router.post("/table/delete")
def delete_upload(visit: Visitor) -> Response:
    visit.workspace.remove_upload(table := visit.typed("table"))
    return visit.go("/tables", f"Deleted {table}.")

"""An uploaded workbook comes back, marked or mended."""

import base64
from pathlib import PurePosixPath
from urllib.parse import quote

from fastapi import APIRouter, Response

from assay.server.console.place import AtTable
from assay.workspace.model import NotFoundError

router = APIRouter()
_MEDIA_TYPES = {
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".xlsm": "application/vnd.ms-excel.sheet.macroEnabled.12",
}


@router.get("/table/workbook")
def download_workbook(place: AtTable, fixed: bool = False) -> Response:
    place.visit.require("operator", "download a workbook")
    if not place.is_uploaded_workbook:
        raise NotFoundError("This table is not in an uploaded xlsx or xlsm workbook.")
    view = None
    with place.visit.attempt("workbook"):
        view = place.visit.awaited(lambda: place.visit.workspace.view_workbook(place.table, fixed))
    if not (view and view.result):
        return place.page("table_workbook.html", view=view)
    own = PurePosixPath(place.table)
    name = f"{own.stem}-{'fixed' if fixed else 'marked'}{own.suffix}"
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"}
    content = base64.b64decode(view.result["base64"])
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[own.suffix.lower()])

"""A dropped file goes to disk as it arrives, and is then analysed."""

import contextlib
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from python_multipart import create_form_parser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File
from starlette.requests import ClientDisconnect

from assay.errors import AssayError
from assay.report.text import clip
from assay.server.console.rendering import table_url
from assay.server.console.visit import Visit, signed_in
from assay.workspace.tables.model import TableRef
from assay.workspace.tables.uploads import MOST_UPLOAD_BYTES, UPLOADS, arrival_folder

router = APIRouter()
PATH = "/upload"
MOST_BODY_BYTES = MOST_UPLOAD_BYTES + (1 << 16)
"""It leaves room for the form around the file."""


@router.post(PATH)
async def upload(visit: Annotated[Visit, Depends(signed_in)], replacing: str | None = None) -> Response:
    workspace = visit.workspace
    folder = await run_in_threadpool(workspace.upload_folder)
    try:
        with await run_in_threadpool(arrival_folder, folder) as aside:
            proof, received, name = await _received(visit.request, aside)
            visit.check_proof(proof)
            table = await run_in_threadpool(workspace.keep_upload, received, name, replacing)
    except OSError as error:
        raise AssayError(f"Cannot keep the file in {folder}: {error.strerror or error}.") from None
    await run_in_threadpool(workspace.analyse_tables, UPLOADS, [table])
    news = "" if table in (name, replacing) else f"{clip(name, 200)} is kept as {table}."
    return visit.go(table_url(TableRef(UPLOADS, table)), news)


async def _received(request: Request, folder: str) -> tuple[str, Path, str]:
    """Stores the request's file in the folder. Returns the form's proof, the file's path and the name that it had."""
    fields: list[Field] = []
    files: list[File] = []
    limits = {"MAX_MEMORY_FILE_SIZE": 0, "MAX_FIELDS": 2, "MAX_FIELD_SIZE": 1_000}
    with contextlib.suppress(FormParserError, ValueError, ClientDisconnect):
        headers = {"Content-Type": request.headers.get("content-type", "").encode()}
        config = {"UPLOAD_DIR": folder, "UPLOAD_DELETE_TMP": False, **limits}
        parser = create_form_parser(headers, fields.append, files.append, config=config)
        async for chunk in request.stream():
            await run_in_threadpool(parser.write, chunk)
            if len(files) > 1:
                break
        parser.finalize()
    for file in files:
        if file.in_memory:  # it is empty
            file.flush_to_disk()
        file.close()
    if len(files) != 1 or not fields or not files[0].file_name:
        raise AssayError("No whole file arrived. Choose one, and send it again.")
    received = Path((files[0].actual_file_name or b"").decode())
    name = files[0].file_name.decode(errors="replace").replace("%22", '"')  # as browsers write it
    return (fields[0].value or b"").decode(errors="replace"), received, name

"""Stylesheets and scripts: the console's own, and those that it shares with the reports."""

import functools
import hashlib
from importlib.resources import files

from fastapi import APIRouter, HTTPException, Response

router = APIRouter()
_KINDS = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


@functools.cache
def _assets() -> dict[str, bytes]:
    folders = files("assay.report") / "templates", files("assay.server.console") / "static"
    found = (file for folder in folders for file in folder.iterdir())
    return {file.name: file.read_bytes() for file in found if file.name.rpartition(".")[2] in _KINDS}


@functools.cache
def address_of(name: str) -> str:
    """Returns an address that changes with the asset's content, so that browsers may cache it for good."""
    return f"/static/{name}?v={hashlib.sha256(_assets()[name]).hexdigest()[:10]}"


@router.get("/static/{name}")
async def asset(name: str) -> Response:
    if name not in _assets():
        raise HTTPException(404)
    headers = {"Cache-Control": "max-age=31536000, immutable"}
    return Response(_assets()[name], headers=headers, media_type=_KINDS[name.rpartition(".")[2]])

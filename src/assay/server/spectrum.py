"""Spectrum's layout files lie on the server, where `job execute` cannot read them itself."""

import os

from fastapi import APIRouter

from assay.compat.spectrum.execution import LAYOUT_PATH
from assay.compat.spectrum.layout import FileSchema, read_layout
from assay.server.sign_in import SignedIn
from assay.workspace.model import NotFoundError
from assay.workspace.places.bounds import bounds_of
from assay.workspace.places.confinement import Confined

router = APIRouter(tags=["spectrum"])


@router.get(LAYOUT_PATH, operation_id="spectrum_layout", openapi_extra={"x-role": "operator"})
def spectrum_layout(workspace: SignedIn, path: str) -> FileSchema:
    """Reads a `FileSchema` file in a registered folder."""
    workspace.require("operator", "read a layout")
    file = Confined(bounds_of(workspace.database), None, {}).path(path)
    if not os.path.isfile(file):  # noqa: PTH113 - it never raises. Opening a pipe would never end.
        raise NotFoundError(f"There is no file {path} on the server.")
    return read_layout(file)

"""The files that reading a Delta table may open. Its log can name any path or URL."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from assay.errors import AssayError

_NOWHERE = Path("\0")
_UUID_CHARACTERS = 20


def files_of(table: Path) -> Iterator[Path]:
    """Each file of the log is given before it is opened, so that the caller can refuse it."""
    log = table / "_delta_log"
    yield from table.rglob("*")
    for file in log.rglob("*"):
        try:
            for action in _actions(file):
                yield from _named_by(action, table)
        except (ValueError, TypeError, AttributeError, OSError, RecursionError, pa.ArrowException):
            raise AssayError(f"The log of the Delta table {table} is damaged, at {file.name}.") from None


def _actions(file: Path) -> Iterator[dict[str, Any]]:
    if file.name == "_last_checkpoint":
        checkpoint = json.loads(file.read_bytes() or "{}").get("v2Checkpoint") or {}
        yield from ({"sidecar": each} for each in (checkpoint, *(checkpoint.get("sidecarFiles") or ())))
    elif file.suffix == ".json":
        yield from map(json.loads, filter(bytes.strip, file.read_bytes().splitlines()))
    elif file.suffix == ".parquet":
        with pq.ParquetFile(file) as parts:
            yield from parts.read(["add.path", "add.deletionVector", "sidecar.path"]).to_pylist()


def _named_by(action: dict[str, Any], table: Path) -> Iterator[Path]:
    added, sidecar = action.get("add") or {}, action.get("sidecar") or {}
    vector = added.get("deletionVector") or {}
    stored = vector.get("pathOrInlineDv", "")
    vector_file = {"p": stored, "u": stored[:-_UUID_CHARACTERS]}.get(vector.get("storageType", ""))
    for folder, uri in ((table, added.get("path")), (table, vector_file), (table / "_delta_log", sidecar.get("path"))):
        if uri:
            yield _located(uri, folder)


def _located(uri: str, folder: Path) -> Path:
    """URL parsers differ on dots, backslashes and blanks, so only plain forms are taken."""
    path = uri.removeprefix("file://") if uri.startswith("file:///") else uri
    is_plain = path.isprintable() and path == path.strip() and not set(path) & set("\\?#")
    if not is_plain or path.startswith("//") or ":" in path.partition("/")[0] or ".." in unquote(path).split("/"):
        return _NOWHERE
    return folder / unquote(path)

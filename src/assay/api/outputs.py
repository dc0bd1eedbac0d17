"""The data files that an analysis writes beside its result."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from assay.engine import Engine
from assay.files import check_distinct, check_output, replacing
from assay.sources import Found
from assay.sources.model import Stream
from assay.sources.writers import FORMATS, CsvStyle, write_rows

File = str | os.PathLike[str]
Files = File | Sequence[File]
FOR_PEOPLE = CsvStyle(for_people=True)


def as_path(file: File | None) -> Path | None:
    return None if file is None else Path(file).expanduser()


def as_paths(files: Files | None) -> list[Path]:
    listed = [files] if isinstance(files, str | os.PathLike) else files or ()
    return [Path(file).expanduser() for file in listed]


def check_outputs(
    paths: Iterable[Path | None], inputs: Iterable[Found], *other_inputs: File | None, formats: Sequence[str] = FORMATS
) -> None:
    named = [path for path in paths if path]
    locations = [*(found.location for found in inputs), *map(as_path, other_inputs)]
    check_distinct(named)
    for path in named:
        check_output(path, formats, locations)


def write_together(engine: Engine, files: Iterable[tuple[Path, Stream, CsvStyle]]) -> None:
    """None of the files appears until all are written."""
    with contextlib.ExitStack() as finished:
        for path, rows, style in files:
            write_rows(finished.enter_context(replacing(path)), rows, engine, style)

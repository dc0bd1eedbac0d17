"""The rows that an analysis gives beside its result: as files, or as Arrow tables that the result keeps."""

import contextlib
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from assay.api.result import check_reports
from assay.engine import Table
from assay.errors import AssayError
from assay.files import replacing
from assay.sources import Found, ReadContext
from assay.sources.model import Stream
from assay.sources.names import unique_names
from assay.sources.stored import Stored
from assay.sources.writers import FORMATS, CsvStyle, write_rows

File = str | os.PathLike[str]
Files = File | Sequence[File]
Output = File | bool | Sequence[File | bool] | None
"""Where some rows are to go. `True` asks for them as an Arrow table."""
FOR_PEOPLE = CsvStyle(for_people=True)
_TABLE = "{table}"
_LONGEST_NAME_BYTES = 120
"""File systems allow 255 for a whole name."""


def as_path(file: File | None) -> Path | None:
    return None if file is None else Path(file).expanduser()


def as_paths(output: Output) -> list[Path]:
    return [Path(each).expanduser() for each in _listed(output) if not isinstance(each, bool)]


def is_wanted(output: Output) -> bool:
    return any(each is not False for each in _listed(output))


def is_kept(output: Output) -> bool:
    return any(each is True for each in _listed(output))


def _listed(output: Output) -> Sequence[File | bool]:
    if output is None:
        return []
    listed = list(output) if isinstance(output, Iterable) and not isinstance(output, str) else [output]
    for each in listed:
        if not isinstance(each, str | os.PathLike | bool):
            raise AssayError(f"An output is a path, or True for an Arrow table, not {type(each).__name__}.")
    return listed


def split_by_table(output: Output, tables: Sequence[str]) -> tuple[Output, dict[str, list[Path]]]:
    """Gives the outputs that all tables share, and each table's own: those with `{table}` in the file's name."""
    patterns = [path for path in as_paths(output) if _TABLE in path.name]
    shared = [each for each in _listed(output) if isinstance(each, bool) or _TABLE not in Path(each).name]
    names = unique_names(map(_file_name, tables))
    own = ([path.with_name(path.name.replace(_TABLE, name)) for path in patterns] for name in names)
    return shared, dict(zip(tables, own, strict=True))


def _file_name(table: str) -> str:
    """Keeps of a table's name what cannot lead to another folder, hide the file or pass for an option."""
    name = re.sub(r"[^\w .-]|^[ .-]", "_", unicodedata.normalize("NFC", table))
    return name.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore")


def check_outputs(
    paths: Sequence[Path], inputs: Iterable[Found], *other_inputs: Path, formats: Sequence[str] = FORMATS
) -> None:
    check_reports(paths, formats, [*(found.location for found in inputs), *other_inputs])


class Outputs(contextlib.ExitStack):
    """The outputs of one call. No file appears until the `with` block has ended well."""

    def __init__(self, context: ReadContext) -> None:
        super().__init__()
        self._context = context
        self.kept: dict[str, pa.Table] = {}
        """The tables that were asked for with `True`, by the keyword that asked."""

    def aside(self, path: Path) -> Path:
        """Gives the path to write to, which takes the place of `path` at the end."""
        return self.enter_context(replacing(path))

    def put(
        self,
        keyword: str,
        output: Output,
        tables: Sequence[Table],
        style: CsvStyle = FOR_PEOPLE,
        stored: Mapping[str, Stored] | None = None,
    ) -> list[str]:
        """Gives the rows of all tables to each place that `output` names, and returns the writers' notes.

        `stored` is for rows of a source, whose columns get back the types that they had there.
        """
        notes = []
        for path in as_paths(output):
            self._context.progress(f"Writing {path.name}", 0, 1)
            notes += write_rows(self.aside(path), _stacked(tables), self._context.engine, style, stored)
        if is_kept(output):
            notes += self._keep(keyword, _stacked(tables), stored)
        return list(dict.fromkeys(notes))

    def _keep(self, keyword: str, rows: Stream, stored: Mapping[str, Stored] | None) -> list[str]:
        if stored is None:
            self.kept[keyword] = pa.Table.from_batches(rows.batches, rows.schema)
            return []
        from pyarrow.parquet import ParquetFile

        # The Parquet writer knows how to restore categories, lists and structs, which an analysis sees as flat text.
        path = self._context.engine.scratch_path(".parquet")
        notes = write_rows(path, rows, self._context.engine, stored=stored)
        with ParquetFile(path) as file:
            self.kept[keyword] = file.read()
        return notes


def _stacked(tables: Sequence[Table]) -> Stream:
    """Gives the tables one after the other, with the columns of all."""
    if len(tables) == 1:
        return Stream(tables[0].schema, tables[0].stream())
    schema = pa.unify_schemas([table.schema for table in tables])

    def widened(batch: pa.RecordBatch) -> pa.RecordBatch:
        arrays = [
            batch[field.name] if field.name in batch.schema.names else pa.nulls(len(batch), field.type)
            for field in schema
        ]
        return pa.RecordBatch.from_arrays(arrays, schema=schema)

    return Stream(schema, (widened(batch) for table in tables for batch in table.stream()))

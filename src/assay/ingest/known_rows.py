"""The rows that a copy already has, including changes that are not merged yet. cdc compares new rows with them."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from assay.engine import Table
from assay.ingest.changes import applied, with_mark
from assay.ingest.columns import arrow_schema, arrow_type
from assay.ingest.comparison import latest
from assay.ingest.datafiles import Files
from assay.ingest.state import Batch, Columns, CopiedTable, DataFile


def files_after(files: Sequence[DataFile], batch: Batch) -> list[DataFile]:
    """Returns a table's files once a batch of the kind "whole" or "added" is applied."""
    if batch.kind != "added":
        return list(batch.data.files)
    gone = set(batch.origins)
    return [file for file in files if file.origin not in gone] + batch.data.files


class KnownRows:
    """A table as it will be once its batches are merged: the files `data`, with the files `changes` applied by key."""

    def __init__(self, files: Files, table: CopiedTable) -> None:
        self._files = files
        base = table.merged or table.published
        self.data: list[DataFile] = base.data.files if base else []
        self.changes: list[DataFile] = []
        self.columns: Columns = table.newest.data.columns if table.newest else {}
        self._past_columns = [base.data.columns] if base else []
        for batch in table.batches:
            self._past_columns.append(batch.data.columns)
            if batch.kind == "changed":
                self.changes += batch.data.files
            else:
                self.data = files_after(self.data, batch)
                self.changes = []

    def values(self, column: str) -> Iterator[pa.Array]:
        """Yields all stored values of a column, including those that waiting changes will replace."""
        schema = arrow_schema({column: self.columns[column]})
        return (batch[column] for batch in self._files.stream([*self.data, *self.changes], schema))

    def count(self, keys: pa.Schema) -> int:
        return self.rows(keys, keys.names).rows if self.changes else sum(file.rows for file in self.data)

    def rows(self, schema: pa.Schema, key: Sequence[str] = (), sought: Table | None = None) -> Table:
        """Returns the rows, in a schema that includes the key.

        With `sought`, rows that match none of its rows in its columns may be left out, which saves reading files.
        """
        engine = self._files.engine
        rows = engine.store(schema, self._batches(self.data, schema, sought))
        if not self.changes:
            return rows
        marked = with_mark(schema)
        return applied(engine, rows, latest(engine, marked, self._batches(self.changes, marked, sought), key), key)

    def _batches(self, files: list[DataFile], schema: pa.Schema, sought: Table | None) -> Iterator[pa.RecordBatch]:
        # A file's ranges are in the unit of the type that it was written with, so they are no guide to another type.
        if sought is None or any(map(self._had_another_type, sought.schema)):
            return self._files.stream(files, schema)
        return (found.rows for found in self._files.seek(files, schema, sought))

    def _had_another_type(self, field: pa.Field) -> bool:
        types = (arrow_type(columns[field.name]) for columns in self._past_columns if field.name in columns)
        return any(kind != field.type for kind in types)

"""A table as it will be once all that waits is merged. It is what newly read rows are compared with."""

import itertools
from collections.abc import Iterator, Sequence

import pyarrow as pa

from assay.engine import Table
from assay.ingest.columns import arrow_schema
from assay.ingest.comparing import latest, overlaid, with_mark
from assay.ingest.datafiles import FileRows, Files
from assay.ingest.state import Batch, Columns, DataFile, TableState


def files_after(files: Sequence[DataFile], batch: Batch) -> list[DataFile]:
    """For a batch that is not by key."""
    gone = set(batch.origins)
    return [*(file for file in files if batch.kind == "added" and file.origin not in gone), *batch.data.files]


class Stored:
    def __init__(self, files: Files, table: TableState) -> None:
        self._files = files
        base = table.merged or table.published
        self.data: list[DataFile] = base.data.files if base else []
        self.changes: list[DataFile] = []
        self.columns: Columns = table.newest.data.columns if table.newest else {}
        self._types = [layer.data.columns for layer in filter(None, [base, *table.batches])]
        for batch in table.batches:
            if batch.kind == "changed":
                self.changes += batch.data.files
            else:
                self.data, self.changes = files_after(self.data, batch), []

    def values(self, column: str) -> Iterator[pa.Array]:
        """With those that later changes replace."""
        schema = arrow_schema({column: self.columns[column]})
        return (batch[0] for batch in self._files.stream([*self.data, *self.changes], schema))

    def count(self, keys: pa.Schema) -> int:
        return self.rows(keys, keys.names).rows if self.changes else sum(file.rows for file in self.data)

    def rows(self, schema: pa.Schema, key: Sequence[str] = (), sought: Table | None = None) -> Table:
        """All; or at least those that share their values with a row of `sought`. `schema` has the key's columns."""
        engine = self._files.engine
        rows = engine.store(schema, self._batches(self.data, schema, sought))
        if not self.changes:
            return rows
        changes = latest(engine, with_mark(schema), self._batches(self.changes, with_mark(schema), sought), key)
        return overlaid(engine, rows, changes, key)

    def _batches(self, files: list[DataFile], schema: pa.Schema, sought: Table | None) -> Iterator[pa.RecordBatch]:
        # A file's ranges are in the units of the type that it was written with.
        if sought is None or any(
            arrow_schema({name: columns[name]}).types != [sought.schema.field(name).type]
            for columns, name in itertools.product(self._types, sought.names)
            if name in columns
        ):
            return FileRows(self._files, files, schema).batches()
        return (rows for _, rows, _ in self._files.seek(files, schema, sought))

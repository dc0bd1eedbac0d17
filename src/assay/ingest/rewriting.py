"""Changes a table by rewriting only the files that must be."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from assay.engine import Table
from assay.ingest.columns import arrow_schema
from assay.ingest.comparing import listed, query, same
from assay.ingest.datafiles import Files
from assay.ingest.state import Columns, Content, DataFile
from assay.values.buffers import as_numpy, from_numpy

FILE, PLACE = "_assay_file", "_assay_place"
_MOST_SMALL_FILES = 8


def located(files: Files, content: Content, sought: Table, also: Sequence[str] = ()) -> Table:
    """The sought columns and `also`, of at least the rows that are sought, with each row's file and place."""
    schema = arrow_schema({name: content.columns[name] for name in [*sought.names, *also]})
    numbers = {file.path: number for number, file in enumerate(content.files)}
    batches = (
        rows.append_column(FILE, pa.repeat(numbers[file.path], len(rows))).append_column(PLACE, places)
        for file, rows, places in files.seek(content.files, schema, sought)
    )
    return files.engine.store(pa.schema([*schema, (FILE, pa.int64()), (PLACE, pa.int64())]), batches)


def hits(
    files: Files, old: Table, new: Table, key: Sequence[str], also: Sequence[str] = (), where: str = "true"
) -> Table:
    """The file and place of each row of `old`, from `located`, that has a key of `new`; and `also` from `new`."""
    schema = pa.schema([*old.fields([FILE, PLACE]), *new.fields(also)])
    columns = ", ".join(filter(None, [FILE, PLACE, listed(also, "n")]))
    sql = f"SELECT {columns} FROM o JOIN n ON {same(key)} WHERE {where} ORDER BY {FILE}, {PLACE}"
    return query(files.engine, sql, schema, o=old, n=new.select([*key, *also]))


def by_file(found: Table) -> Iterator[tuple[int, pa.RecordBatch]]:
    """The rows of `hits`, a file at a time."""

    def pieces() -> Iterator[tuple[int, pa.RecordBatch]]:
        for batch in found.batches():
            numbers, starts = np.unique(as_numpy(batch[FILE]), return_index=True)
            for number, start, stop in zip(numbers, starts, [*starts[1:], len(batch)], strict=True):
                yield int(number), batch[start:stop]

    for number, own in itertools.groupby(pieces(), lambda piece: piece[0]):
        yield number, pa.concat_batches([batch for _, batch in own])


def untouched(content: Content, found: Table) -> list[DataFile]:
    touched = {int(number) for batch in found.batches([FILE]) for number in np.unique(as_numpy(batch[0]))}
    return [file for number, file in enumerate(content.files) if number not in touched]


def mask(rows: int, places: pa.Array, *, is_set: bool) -> pa.Array:
    flags = np.full(rows, not is_set)
    flags[as_numpy(places)] = is_set
    return from_numpy(flags)


def retyped(files: Files, folder: str, content: Content, columns: Columns) -> Content:
    """Not every reader can widen a file's type, so each file gets the table's."""
    if all(columns.get(name) == kind for name, kind in content.columns.items()):
        return Content(columns, content.files)
    schema = arrow_schema(columns)
    origins = itertools.groupby(content.files, lambda file: file.origin)
    written = (files.write(folder, files.stream(own, schema), origin=origin) for origin, own in origins)
    return Content(columns, [file for own in written for file in own])


def compacted(files: Files, folder: str, content: Content) -> Content:
    small = {file.path: file for file in content.files if not file.is_full and file.origin is None}
    if len(small) <= _MOST_SMALL_FILES:
        return content
    joined = files.write(folder, files.stream(small.values(), arrow_schema(content.columns)))
    return Content(content.columns, [*(file for file in content.files if file.path not in small), *joined])

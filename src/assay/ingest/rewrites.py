"""Changes a table by rewriting only the files that hold affected rows."""

import itertools
import operator
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from assay.engine import Table, quote_name
from assay.ingest.columns import arrow_schema
from assay.ingest.comparison import listed, query, same
from assay.ingest.datafiles import Files
from assay.ingest.state import Columns, Content, DataFile
from assay.values.buffers import as_numpy, from_numpy

_FILE = "_assay_file"
_PLACE = "_assay_place"
_MOST_SMALL_FILES = 8

Edit = Callable[[pa.RecordBatch, pa.Array, pa.RecordBatch], pa.RecordBatch]
"""A function from a file's rows, a flag for each row that is hit, and the file's `hits`, to the file's new rows."""


def hits(
    files: Files, content: Content, new: Table, key: Sequence[str], also: Sequence[str], if_null: Sequence[str] = ()
) -> Table:
    """Finds the stored rows that have a key of `new`, and are null in the columns `if_null`.

    The result has each such row's file number and place in that file, in order, and the columns `also` from `new`.
    """
    old = _located(files, content, new.select(key), if_null)
    schema = pa.schema([*old.fields([_FILE, _PLACE]), *new.fields(also)])
    condition = " AND ".join([same(key), *(f"o.{quote_name(name)} IS NULL" for name in if_null)])
    sql = f"SELECT {_FILE}, {_PLACE}, {listed(also, 'n')} FROM o JOIN n ON {condition} ORDER BY {_FILE}, {_PLACE}"
    return query(files.engine, sql, schema, o=old, n=new.select([*key, *also]))


def _located(files: Files, content: Content, sought: Table, also: Sequence[str]) -> Table:
    """Returns the candidates for the sought keys: their key and `also`, with each row's file number and place."""
    schema = arrow_schema({name: content.columns[name] for name in [*sought.names, *also]})
    numbers = {file.path: number for number, file in enumerate(content.files)}
    batches = (
        rows.append_column(_FILE, pa.repeat(numbers[file.path], len(rows))).append_column(_PLACE, places)
        for file, rows, places in files.seek(content.files, schema, sought)
    )
    return files.engine.store(pa.schema([*schema, (_FILE, pa.int64()), (_PLACE, pa.int64())]), batches)


def rewritten(files: Files, content: Content, found: Table, edit: Edit) -> Iterator[pa.RecordBatch]:
    """Reads each file that has `hits`, and yields what `edit` makes of its rows."""
    schema = arrow_schema(content.columns)

    def rewrite(pair: tuple[int, pa.RecordBatch]) -> pa.RecordBatch:
        number, own_hits = pair
        rows = files.read(content.files[number], schema)
        is_hit = np.zeros(len(rows), bool)
        is_hit[as_numpy(own_hits[_PLACE])] = True
        return edit(rows, from_numpy(is_hit), own_hits)

    return files.engine.map(rewrite, _by_file(found))


def _by_file(found: Table) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Yields each file's number with all its `hits`."""

    def pieces() -> Iterator[tuple[int, pa.RecordBatch]]:
        for batch in found.batches():
            numbers, starts = np.unique(as_numpy(batch[_FILE]), return_index=True)
            for number, start, stop in zip(numbers, starts, [*starts[1:], len(batch)], strict=True):
                yield int(number), batch[start:stop]

    for number, own in itertools.groupby(pieces(), operator.itemgetter(0)):
        yield number, pa.concat_batches([batch for _, batch in own])


def untouched(content: Content, found: Table) -> list[DataFile]:
    """Returns the files that have no `hits`."""
    touched = {int(number) for batch in found.batches([_FILE]) for number in np.unique(as_numpy(batch[_FILE]))}
    return [file for number, file in enumerate(content.files) if number not in touched]


def retyped(files: Files, folder: str, content: Content, columns: Columns) -> Content:
    """Returns the content with new columns. If a type has changed, all files are rewritten, since not every Delta
    reader can widen a file's type.
    """
    if all(columns.get(name) == kind for name, kind in content.columns.items()):
        return Content(columns, content.files)
    schema = arrow_schema(columns)
    origins = itertools.groupby(content.files, lambda file: file.origin)
    written = (files.write(folder, files.stream(own, schema), origin=origin) for origin, own in origins)
    return Content(columns, [file for own in written for file in own])


def compacted(files: Files, folder: str, content: Content) -> Content:
    """Joins a table's small files once there are too many. Those that stand for a source's file stay apart."""
    small = {file.path: file for file in content.files if not file.is_full and file.origin is None}
    if len(small) <= _MOST_SMALL_FILES:
        return content
    joined = files.write(folder, files.stream(small.values(), arrow_schema(content.columns)))
    return Content(content.columns, [*(file for file in content.files if file.path not in small), *joined])

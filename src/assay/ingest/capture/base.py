"""What the store asks of a source.

    assay.ingest.capture.open_source(location: str | Path, group: Group, slot: str, engine: Engine) -> Source

`location` is a database's URL, or the path of a SQLite file or a folder. `slot` is a name of at most 63 characters from
`[a-z0-9_]`, the same at every run, for whatever the source must keep for this group. Opening connects to nothing.

A fault of one table (it is missing, a value cannot be held exactly) raises `TableError`: the group's other tables go
on. A fault of the source (a lost connection) raises any other `AssayError`, and nothing of that read is stored.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import pyarrow as pa

from assay.ingest.group import TableSpec
from assay.ingest.model import Backlog

Cursor = dict[str, Any]
"""JSON that only the source understands. The store keeps it in the same commit as the rows that led to it."""

DELETED = "_assay_deleted"


@dataclass(frozen=True)
class Part:
    """Rows that are fetched only when `batches` is iterated. A database's table is one part; a file is another."""

    batches: Iterator[pa.RecordBatch]
    """Each has exactly the reading's schema, and at most some 16 MB. If it is a generator, the store closes it."""
    file: str | None = None
    """The path below the source's folder. These rows take the place of those that it gave before."""


@dataclass(frozen=True)
class Reading:
    """One table's columns, and rows that are not fetched yet. The store may drop it unread, and ask for another."""

    schema: pa.Schema
    """The source's columns, in order, in types that Delta has and that hold each value exactly.

    They are bool, int8 to int64, float32, float64, decimal128, string, binary, date32, and timestamp[us] with no zone
    or in UTC. All else is text: UUIDs, JSON, times, intervals, wider decimals. The types should not vary with the
    cursor, since the store reads a table whole when they change. For files, these are the columns of all the parts,
    and a part has nulls for those that its file lacks.
    """
    kind: Literal["whole", "since", "log"]
    """whole: every row, or every file. It answers no cursor, and one that cannot be followed (the slot has passed it
    or is gone, the table was truncated).

    since: at least the rows that are new or changed since the cursor, or such files, oldest first. Rows that were
    read before may come again: the store knows them.

    log: changes in their order, of which each key's last counts. Batches have one more column, `DELETED`, a boolean
    that is never null. A deletion needs only its key. Any other row is complete, with large values that the log left
    out as unchanged filled in. A changed key is a deletion and a new row.
    """
    parts: Sequence[Part]
    cursor: Callable[[], Cursor]
    """Where the next read starts. It is called once every part has been read to its end."""
    is_key_unique: bool = False
    """The source itself keeps the table's `key` unique and never null, so the store need not check."""
    hides_rows: bool = False
    """Row-level security applies."""
    gone: Sequence[str] = ()
    """Files that the cursor knew, and that are no longer there."""
    renamed: Sequence[str] = ()
    """Those of them whose size and time a new file has. If it also has their rows, it takes their place."""
    rows: int | None = None
    """An estimate, for progress."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the run's result and log, complete once the parts are read."""


class Snapshot(Protocol):
    """All of a group's tables as they were at one moment.

    Several threads call it at once, each for a table of its own, and each reads one iterator at a time. It makes
    them wait rather than open more than the group's `connections`.
    """

    def read(self, table: TableSpec, cursor: Cursor | None) -> Reading:
        """With no cursor, the whole table. The same table may be read again, and gives the same rows.

        The store gives no cursor for mode full, for append without a watermark, or after the source's location or
        the table's mode, key, watermark, files or reading options have changed. After a rollback, it gives an old one.
        Columns that the group file names are matched by `group.column_named`.
        """

    def keys(self, table: TableSpec) -> Iterator[pa.RecordBatch]:
        """The `key` columns of every row, with repeats, named and typed as `read` has them. Never asked of files."""

    def count(self, table: TableSpec) -> int | None:
        """The number of rows, if it is certain that the last reading had all that were written since its cursor.

        Without that, a count proves nothing: a row with an old stamp may have come in the place of one that has gone.
        """


class Source(Protocol):
    def snapshot(self, *, is_capturing: bool) -> AbstractContextManager[Snapshot]:
        """Leaving the block closes every connection.

        Only if `is_capturing` may it make what mode log needs, such as the slot. Otherwise it writes nothing, is asked
        only for whole tables, and their cursors are not used.
        """

    def confirm(self, cursors: Mapping[str, Cursor]) -> None:
        """Called after the snapshot has closed and the cursors are stored, with that of each table in mode log.

        The source may forget what lies before the earliest, or everything if there is none. A table that is stopped is
        left out, and is read whole later. A process may die before this call, so a later `read` may bring a cursor that
        was never confirmed.
        """

    def backlog(self) -> Backlog | None:
        """None if the source keeps nothing for this group."""

    def release(self) -> bool:
        """Drops whatever the source keeps for this group, and says whether there was anything."""

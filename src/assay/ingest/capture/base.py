"""What the store asks of a source. `sources.open_source` gives one.

A fault of one table (it is missing, a value cannot be held exactly) raises `TableError`: the group's other tables go
on. A fault of the source (a lost connection) raises any other `AssayError`, and nothing of that read is stored.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Literal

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
class SourceReading:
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
    """An estimate of their number, for showing progress."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the run's result and log, complete once the parts are read."""


class SourceSnapshot(ABC):
    """All of a group's tables as they were at one moment.

    Several threads call it at once, each for a table of its own, and each reads one iterator at a time. It makes
    them wait rather than open more than the group's `connections`.
    """

    @abstractmethod
    def read(self, spec: TableSpec, cursor: Cursor | None) -> SourceReading:
        """Reads what has changed since the cursor, or without one the whole table.

        The same table may be read again, and gives the same rows.

        The store gives no cursor for mode full, for append without a watermark, or after the source's location or
        the table's mode, key, watermark, files or reading options have changed. After a rollback, it gives an old one.
        Columns that the group file names are matched by `group.column_named`.
        """

    @abstractmethod
    def keys(self, spec: TableSpec) -> Iterator[pa.RecordBatch]:
        """Yields the `key` columns of every row, with repeats, as `read` names and types them. Files are not asked."""

    def count(self, spec: TableSpec) -> int | None:
        """Returns the number of rows, but only if the last reading surely had all those written since its cursor.

        Without that, a count proves nothing: a row with an old stamp may have come in the place of one that has gone.
        """
        return None

    def interrupt(self) -> None:  # noqa: B027
        """Ends the reads that other threads wait for, if the source can. Nothing is read afterwards."""


class GroupSource(ABC):
    """A database or folder that a group reads. By default it keeps nothing for the group."""

    @abstractmethod
    def snapshot(self, *, is_capturing: bool) -> AbstractContextManager[SourceSnapshot]:
        """Connects to the source. Leaving the block closes every connection.

        Only if `is_capturing` may it make what mode log needs, such as the slot. Otherwise it writes nothing, is asked
        only for whole tables, and their cursors are not used.
        """

    def confirm(self, cursors: Mapping[str, Cursor]) -> None:  # noqa: B027
        """Called after the snapshot has closed and the cursors are stored, with that of each table in mode log.

        The source may forget what lies before the earliest, or everything if there is none. A table that is stopped is
        left out, and is read whole later. A process may die before this call, so a later `read` may bring a cursor that
        was never confirmed.
        """

    def backlog(self) -> Backlog | None:
        """Returns how much log the source keeps for this group, or None if it keeps nothing."""
        return None

    def release(self) -> bool:
        """Drops whatever the source keeps for this group, and says whether there was anything."""
        return False

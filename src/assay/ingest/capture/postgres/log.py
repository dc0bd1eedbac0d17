"""Log capture. The log says which keys have changed, and the snapshot gives their rows.

So the rows agree with the group's other tables, and have the very values of a whole read: also those that the log
leaves out, such as generated columns and large values that an update did not touch.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table, quote_name
from assay.engine.table import rebatched
from assay.errors import AssayError
from assay.ingest.capture.base import DELETED, Cursor
from assay.ingest.capture.postgres import pgoutput
from assay.ingest.capture.postgres.pool import SnapshotPool
from assay.ingest.capture.postgres.slot import Slot, lsn
from assay.ingest.capture.tables import column_of, layout_of
from assay.ingest.group import TableError, TableSpec
from assay.sources.databases.catalog import CatalogTable, digest
from assay.sources.databases.postgres.catalog import PostgresTable
from assay.sources.databases.postgres.connection import literal
from assay.sources.databases.postgres.reader import PostgresReader
from assay.sources.databases.reader import RefusedError
from assay.values.buffers import Bools, Ints, as_numpy, from_numpy

_PEEK = """SELECT xid::text::int8 AS xid, data FROM pg_logical_slot_peek_binary_changes(
    {name}, {end}, NULL, 'proto_version', '1', 'publication_names', {publication})"""
_ENDS = """SELECT (pg_current_wal_flush_lsn() - '0/0')::int8 AS flushed,
    (pg_current_wal_insert_lsn() - '0/0')::int8 AS written,
    (SELECT setting::int FROM pg_settings WHERE name = 'wal_writer_delay') AS delay"""
_KEYS_PER_QUERY = 50_000
_WRITER_ROUNDS = 3
"""A commit that did not wait for the disk is there within this many rounds of the log's writer."""


@dataclass(frozen=True)
class Visibility:
    """Which transactions a snapshot has."""

    xmin: int
    xmax: int
    running: Sequence[int]

    @classmethod
    def parse(cls, text: str) -> Self:
        xmin, xmax, running = text.split(":")
        return cls(int(xmin), int(xmax), [int(xid) for xid in running.split(",") if xid])

    def has(self, xids: Ints) -> Bools:
        """Tells which of these transactions the snapshot sees. The log has only the low 32 bits of their numbers."""
        ahead = (xids - self.xmax).astype(np.int32)
        visible: Bools = (ahead < 0) & ~np.isin(self.xmax + ahead.astype(np.int64), self.running)
        return visible


@dataclass(frozen=True)
class ChangedKeys:
    cursor: Cursor
    keys: Iterator[pa.RecordBatch] | None
    """The keys as text, or None if the table must be read whole."""
    notes: Sequence[str] = ()


@dataclass
class _Decoded:
    position: int
    """The snapshot has every transaction that committed before it."""
    keys: dict[int, list[Table]] = field(default_factory=dict)
    """The changes of each leaf. Their columns are the position of the commit, and then the key."""
    columns: dict[int, list[str]] = field(default_factory=dict)
    """The columns of each leaf, as the log has last described it."""


class ChangeLog:
    """The log of one group's slot. It is decoded once, for all its tables, when the first asks for its changes."""

    def __init__(self, slot: Slot, pool: SnapshotPool, visibility: Visibility, engine: Engine) -> None:
        self._slot = slot
        self._pool = pool
        self._visibility = visibility
        self._engine = engine
        self._lock = threading.Lock()
        self._decoded: _Decoded | None = None

    def changes(self, spec: TableSpec, table: PostgresTable, cursor: Cursor | None) -> ChangedKeys:
        slot = self._slot
        if refusal := slot.refusals.get(spec.name):
            raise TableError(refusal)
        if not all(leaf.oid in slot.entries for leaf in table.leaves):
            raise TableError("It was made, or given a partition, just as the group was being read. Run again.")
        if not table.leaves:  # it is partitioned, and has no partition yet
            return ChangedKeys({}, None)
        decoded = self._decoded_once()
        layout = digest(layout_of(table), [(leaf.oid, leaf.file, slot.entries[leaf.oid]) for leaf in table.leaves])
        after = {"position": decoded.position, "history": slot.history, "layout": layout, "revision": slot.revision}
        if not cursor or "position" not in cursor:
            return ChangedKeys(after, None)
        if reason := self._why_not(cursor, after):
            return ChangedKeys(after, None, [f"It is read whole, since {reason}."])
        stored = [keys for leaf in table.leaves for keys in decoded.keys.get(leaf.oid, ())]

        def keys() -> Iterator[pa.RecordBatch]:
            for changes in stored:
                for batch in changes.batches():
                    yield batch.filter(pc.greater_equal(batch["c0"], cursor["position"])).drop_columns("c0")

        if any(column.null_count for batch in keys() for column in batch.columns):
            return ChangedKeys(after, None, ["It is read whole, since the log has a change without a key."])
        return ChangedKeys(after, rebatched(filter(len, keys()), _KEYS_PER_QUERY))

    def _why_not(self, cursor: Cursor, after: Cursor) -> str | None:
        """Returns why the log cannot be followed from the cursor, or None if it can."""
        slot = self._slot
        if slot.was_lost:
            return f"the slot {slot.name} had lost its log. Run cdc more often, or raise max_slot_wal_keep_size"
        if cursor["history"] != slot.history or cursor["position"] > after["position"]:
            return "the server has failed over, or been restored or replaced. Drop the slot on any former primary"
        if slot.was_missing:
            return f"the slot or publication {slot.name} was gone, and has been made anew"
        if cursor["position"] < slot.confirmed:
            return f"the slot {slot.name} has moved past the changes that it needs"
        if cursor.get("revision", slot.revision) != slot.revision:
            return f"the publication {slot.name} was altered"
        return "it was truncated, altered or published anew" if cursor["layout"] != after["layout"] else None

    def _decoded_once(self) -> _Decoded:
        name = self._slot.name
        with self._lock:
            if not self._decoded:
                try:
                    with self._pool.reader() as reader:
                        self._decoded = self._decode(reader)
                except RefusedError as error:
                    raise AssayError(
                        f"The replication slot {name} cannot be read: {error.cause}. If that lasts, run "
                        f"SELECT pg_drop_replication_slot('{name}'), and the next cdc reads the tables whole."
                    ) from None
            return self._decoded

    def _decode(self, reader: PostgresReader) -> _Decoded:
        decoded = _Decoded(_flushed(reader))
        name = self._slot.name
        sql = _PEEK.format(name=literal(name), end=lsn(decoded.position), publication=literal(quote_name(name)))
        last_commit = 0
        for batch in filter(len, reader.stream(sql)):
            messages = pgoutput.Messages(batch["data"])
            is_visible = self._visibility.has(as_numpy(batch["xid"]))
            # Each message belongs to the commit that the latest BEGIN has announced, perhaps in an earlier batch.
            is_begin = messages.kinds == pgoutput.BEGIN
            announced = np.concatenate([[last_commit], messages.commit_positions(np.flatnonzero(is_begin))])
            commits = announced[is_begin.cumsum()]
            last_commit = commits[-1]
            decoded.position = int(commits[~is_visible].min(initial=decoded.position))

            # A RELATION message gives a table's columns for the changes that follow it.
            is_change = np.isin(messages.kinds, [pgoutput.INSERT, pgoutput.UPDATE, pgoutput.DELETE])
            changes = np.flatnonzero(is_change & is_visible)
            descriptions = np.flatnonzero(messages.kinds == pgoutput.RELATION)
            first, *later = np.split(changes, changes.searchsorted(descriptions))
            self._keep_keys(decoded, messages, first, commits)
            for description, following in zip(descriptions, later, strict=True):
                leaf, columns = messages.described(int(description))
                decoded.columns[leaf] = columns
                self._keep_keys(decoded, messages, following, commits)
        return decoded

    def _keep_keys(self, decoded: _Decoded, messages: pgoutput.Messages, changes: Ints, commits: Ints) -> None:
        relations = messages.relations(changes)
        for leaf in self._slot.keys.keys() & set(np.unique(relations).tolist()):
            own = changes[relations == leaf]
            keys = _keys_of(messages, own, decoded.columns[leaf], self._slot.keys[leaf])
            positions = np.concatenate([commits[own], commits[own[messages.has_two_versions(own)]]])
            found = pa.record_batch([from_numpy(positions), *keys], [f"c{at}" for at in range(1 + len(keys))])
            decoded.keys.setdefault(leaf, []).append(self._engine.store(found.schema, [found]))


def _keys_of(messages: pgoutput.Messages, changes: Ints, columns: list[str], key: list[str]) -> list[pa.Array]:
    """Returns the key's columns, which are all null if the table lacked one of them at the time."""
    if set(key).issubset(columns):
        return messages.keys(changes, len(columns), [columns.index(name) for name in key])
    return [pa.nulls(len(changes) + messages.has_two_versions(changes).sum(), pa.string())] * len(key)


def _flushed(reader: PostgresReader) -> int:
    """Waits briefly for the log to reach the disk, and returns how far it has. The next read gets what is later."""
    [(flushed, written, delay)] = reader.rows(_ENDS)
    deadline = time.monotonic() + _WRITER_ROUNDS * delay / 1_000
    while flushed < written and time.monotonic() < deadline:
        time.sleep(0.01)
        [(flushed, _, _)] = reader.rows(_ENDS)
    return int(flushed)


def changed_rows(table: CatalogTable, key: Sequence[str], keys: pa.RecordBatch) -> str:
    """Returns a subquery for the rows that have these keys now. Its column `DELETED` is true where there is none."""
    distinct = pa.table(keys).group_by(keys.schema.names, use_threads=False).aggregate([])
    columns = [column_of(table, name) for name in key]
    names = [quote_name(column.name) for column in columns]
    texts = f"unnest({', '.join(map(_array, distinct.columns))}) AS texts({', '.join(names)})"
    wanted = ", ".join(f"{name}::{column.declared} AS {name}" for name, column in zip(names, columns, strict=True))
    same = [f"found.{name} = wanted.{name}" for name in names]
    for name, column in zip(names, columns, strict=True):
        if column.type == pa.string():  # values may be equal and yet differ, as 1.0 and 1.00 do: the copy has both
            same.append(f'found.{name}::text COLLATE "C" = wanted.{name}::text')
    all_names = [quote_name(column.name) for column in table.columns]
    cells = ", ".join(f"wanted.{name}" if name in names else f"found.{name}" for name in all_names)
    return f"""(SELECT {cells}, found.{names[0]} IS NOT DISTINCT FROM NULL AS {DELETED}
    FROM (SELECT {wanted} FROM {texts}) AS wanted
    LEFT JOIN {table.sql} AS found ON {" AND ".join(same)}) AS changed"""


def _array(texts: pa.ChunkedArray) -> str:
    """Returns the texts as one SQL literal of the type `text[]`."""
    escaped = pc.replace_substring_regex(texts.combine_chunks(), r'["\\]', r"\\\0")
    listed = pc.binary_join(pa.ListArray.from_arrays([0, len(escaped)], escaped), '","')[0].as_py()
    return literal(f'{{"{listed}"}}') + "::text[]"

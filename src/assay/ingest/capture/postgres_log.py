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
from assay.ingest.capture import pgoutput
from assay.ingest.capture.base import Cursor
from assay.ingest.capture.postgres_catalog import PostgresShape
from assay.ingest.capture.postgres_connections import Connection, Pool, RefusedError
from assay.ingest.capture.postgres_slot import Slot, lsn
from assay.ingest.capture.shapes import Shape, digest
from assay.ingest.group import TableError, TableSpec
from assay.sources.databases.postgres.connection import literal
from assay.values.buffers import Bools, Ints, as_numpy, from_numpy

_PEEK = """SELECT xid::text::int8, data FROM pg_logical_slot_peek_binary_changes(
    {name}, {end}, NULL, 'proto_version', '1', 'publication_names', {publication})"""
_ENDS = """SELECT (pg_current_wal_flush_lsn() - '0/0')::int8 AS flushed,
    (pg_current_wal_insert_lsn() - '0/0')::int8 AS written,
    (SELECT setting::int FROM pg_settings WHERE name = 'wal_writer_delay') AS delay"""
_KEYS_PER_QUERY = 50_000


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
        """The log has only the low half of each number."""
        ahead = (xids - self.xmax).astype(np.int32)
        visible: Bools = (ahead < 0) & ~np.isin(self.xmax + ahead.astype(np.int64), self.running)
        return visible


@dataclass(frozen=True)
class Changes:
    cursor: Cursor
    keys: Iterator[pa.RecordBatch] | None
    """As text. None if the table must be read whole."""
    notes: Sequence[str] = ()


@dataclass
class _Decoded:
    position: int
    """The snapshot has every transaction that committed before it."""
    keys: dict[int, list[Table]] = field(default_factory=dict)
    """By leaf: the position of each change's commit, and then the key's columns."""


class Log:
    def __init__(self, slot: Slot, pool: Pool, visibility: Visibility, engine: Engine) -> None:
        self._slot, self._pool, self._visibility, self._engine = slot, pool, visibility, engine
        self._lock = threading.Lock()
        self._decoded: _Decoded | None = None

    def changes(self, table: TableSpec, shape: PostgresShape, cursor: Cursor | None) -> Changes:
        slot = self._slot
        if refusal := slot.refusals.get(table.name):
            raise TableError(refusal)
        if not all(leaf.oid in slot.entries for leaf in shape.leaves):
            raise TableError("It was made, or given a partition, just as the group was being read. Run again.")
        if not shape.leaves:  # partitioned, and without a partition yet
            return Changes({}, None)
        with self._lock:
            if not self._decoded:
                try:
                    with self._pool.connection() as connection:
                        self._decoded = self._decode(connection)
                except RefusedError as error:
                    raise AssayError(
                        f"The replication slot {slot.name} cannot be read: {error.cause}. If that lasts, run "
                        f"SELECT pg_drop_replication_slot('{slot.name}'), and the next cdc reads the tables whole."
                    ) from None
        layout = digest(shape.layout, [(leaf.oid, leaf.file, slot.entries[leaf.oid]) for leaf in shape.leaves])
        after = {
            "position": self._decoded.position,
            "history": slot.history,
            "layout": layout,
            "revision": slot.revision,
        }
        if not cursor or "position" not in cursor:
            return Changes(after, None)
        if reason := self._why_not(cursor, after):
            return Changes(after, None, [f"It is read whole, since {reason}."])
        stored = [keys for leaf in shape.leaves for keys in self._decoded.keys.get(leaf.oid, ())]

        def keys() -> Iterator[pa.RecordBatch]:
            for batch in (batch for each in stored for batch in each.batches()):
                yield batch.filter(pc.greater_equal(batch[0], cursor["position"])).remove_column(0)

        if any(column.null_count for batch in keys() for column in batch.columns):
            return Changes(after, None, ["It is read whole, since the log has a change without a key."])
        return Changes(after, rebatched(filter(len, keys()), _KEYS_PER_QUERY))

    def _why_not(self, cursor: Cursor, after: Cursor) -> str | None:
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

    def _decode(self, connection: Connection) -> _Decoded:
        name, decoded = self._slot.name, _Decoded(_flushed(connection))
        sql = _PEEK.format(name=literal(name), end=lsn(decoded.position), publication=literal(quote_name(name)))
        columns: dict[int, list[str]] = {}
        commit = np.zeros(1, np.int64)
        for batch in filter(len, connection.batches(sql)):
            messages, is_visible = pgoutput.Messages(batch[1]), self._visibility.has(as_numpy(batch[0]))
            begins = messages.kinds == pgoutput.BEGIN
            commit = np.concatenate([commit[-1:], messages.commit_positions(np.flatnonzero(begins))])[begins.cumsum()]
            decoded.position = int(commit[~is_visible].min(initial=decoded.position))
            is_change = np.isin(messages.kinds, [pgoutput.INSERT, pgoutput.UPDATE, pgoutput.DELETE]) & is_visible
            changes, descriptions = np.flatnonzero(is_change), np.flatnonzero(messages.kinds == pgoutput.RELATION)
            for run, then in zip(
                np.split(changes, changes.searchsorted(descriptions)), [*descriptions, None], strict=True
            ):
                relations = messages.relations(run)
                for leaf in self._slot.keys.keys() & set(np.unique(relations).tolist()):
                    own = run[relations == leaf]
                    keys = _keys_of(messages, own, columns[leaf], self._slot.keys[leaf])
                    positions = np.concatenate([commit[own], commit[own[messages.has_two_versions(own)]]])
                    found = pa.record_batch([from_numpy(positions), *keys], [f"c{at}" for at in range(1 + len(keys))])
                    decoded.keys.setdefault(leaf, []).append(self._engine.store(found.schema, [found]))
                if then is not None:
                    columns.update([messages.described(then)])
        return decoded


def _keys_of(messages: pgoutput.Messages, changes: Ints, columns: list[str], key: list[str]) -> list[pa.Array]:
    if set(key).issubset(columns):
        return messages.keys(changes, len(columns), [columns.index(name) for name in key])
    return [pa.nulls(len(changes) + messages.has_two_versions(changes).sum(), pa.string())] * len(key)


def _flushed(connection: Connection) -> int:
    """A commit that did not wait for the disk is there within three rounds of the log's writer.

    One that is later still is only put off until the next read.
    """
    first = ends = connection.rows(_ENDS)[0]
    deadline = time.monotonic() + 3 * first["delay"] / 1_000
    while ends["flushed"] < first["written"] and time.monotonic() < deadline:
        time.sleep(0.01)
        ends = connection.rows(_ENDS)[0]
    return int(ends["flushed"])


def changed_rows(shape: Shape, key: Sequence[str], keys: pa.RecordBatch) -> str:
    """SQL for the rows that have these keys now, and then a column that is true where there is none."""
    distinct = pa.table(keys).group_by(keys.schema.names, use_threads=False).aggregate([])
    columns = [shape.column(name) for name in key]
    names = [quote_name(column.name) for column in columns]
    wanted = ", ".join(f"{name}::{column.declared} AS {name}" for name, column in zip(names, columns, strict=True))
    # Values may be equal and yet differ, as 1.0 and 1.00 do. To the copy, they are two keys.
    same = [f"found.{name} = wanted.{name}" for name in names] + [
        f'found.{name}::text COLLATE "C" = wanted.{name}::text'
        for name, column in zip(names, columns, strict=True)
        if column.type == pa.string()
    ]
    joined = ", ".join(
        f"{'wanted' if name in names else 'found'}.{name}" for name in (quote_name(each.name) for each in shape.columns)
    )
    cells = ", ".join(f"{column.sql} AS c{at}" for at, column in enumerate(shape.columns))
    texts = f"unnest({', '.join(map(_array, distinct.columns))}) AS texts({', '.join(names)})"
    return f"""SELECT {cells}, _assay_deleted
FROM (SELECT {joined}, found.{names[0]} IS NOT DISTINCT FROM NULL AS _assay_deleted
    FROM (SELECT {wanted} FROM {texts}) AS wanted
    LEFT JOIN {shape.sql} AS found ON {" AND ".join(same)}) AS changed"""


def _array(texts: pa.ChunkedArray) -> str:
    escaped = pc.replace_substring_regex(texts.combine_chunks(), r'["\\]', r"\\\0")
    listed = pc.binary_join(pa.ListArray.from_arrays([0, len(escaped)], escaped), '","')[0].as_py()
    return literal(f'{{"{listed}"}}') + "::text[]"

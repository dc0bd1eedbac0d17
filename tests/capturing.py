"""A copy of a group's tables in plain Python, which follows a source as the store would."""

import contextlib
import json
import uuid

import pyarrow as pa

from assay.engine import Engine
from assay.ingest.capture.base import DELETED
from assay.ingest.capture.sources import open_source
from assay.ingest.group import Group


class Follower:
    def __init__(self, location, *tables, **options):
        self.location, self.slot = location, f"assay_{uuid.uuid4().hex}"
        self.regroup(*tables, **options)
        self.cursors, self.rows, self.readings, self.fetched = {}, {}, {}, {}

    def regroup(self, *tables, **options):
        self.group = Group.model_validate({"name": "g", "source": "s", "tables": list(tables), **options})

    @contextlib.contextmanager
    def source(self):
        with Engine() as engine:
            yield open_source(self.location, self.group, self.slot, engine)

    @contextlib.contextmanager
    def snapshot(self, is_capturing=True):
        with self.source() as source, source.snapshot(is_capturing=is_capturing) as snapshot:
            yield snapshot

    def cdc(self, *, confirm=True, meanwhile=None):
        """The rows that were fetched of the first table."""
        with self.snapshot() as snapshot:
            if meanwhile:
                meanwhile()
            for table in self.group.tables:
                self._follow(snapshot, table)
        if confirm:
            with self.source() as source:
                source.confirm({each.name: self.cursors[each.name] for each in self.group.tables if each.mode == "log"})
        return self.fetched[self.group.tables[0].name]

    def _follow(self, snapshot, table):
        reading = snapshot.read(table, None if table.mode == "full" else self.cursors.get(table.name))
        fetched = rows_of(reading)
        rows = {} if reading.kind == "whole" else dict(self.rows[table.name])
        for row in map(dict, fetched):
            key = tuple(row[name] for name in table.key) or len(rows)
            if row.pop(DELETED, False):
                rows.pop(key, None)
            else:
                rows[key] = row
        if table.deletes and table.mode == "watermark":
            keys = {tuple(row.values()) for batch in snapshot.keys(table) for row in batch.to_pylist()}
            assert snapshot.count(table) in (len(keys), None)
            rows = {key: row for key, row in rows.items() if key in keys}
        self.cursors[table.name] = json.loads(json.dumps(reading.cursor()))
        self.rows[table.name], self.readings[table.name], self.fetched[table.name] = rows, reading, fetched

    @property
    def reading(self):
        return self.readings[self.group.tables[0].name]

    def copied(self, *columns, table=None):
        rows = self.rows[table or self.group.tables[0].name].values()
        return sorted((tuple(row.get(name) for name in columns or row) for row in rows), key=lambda row: row[0])


def rows_of(reading):
    schema = reading.schema.append(pa.field(DELETED, pa.bool_())) if reading.kind == "log" else reading.schema
    batches = [batch for part in reading.parts for batch in part.batches]
    for batch in batches:
        batch.validate(full=True)
        assert batch.schema == schema
    return [row for batch in batches for row in batch.to_pylist()]


def whole(location, table="t"):
    """The types, and the values, of each column."""
    follower = Follower(location, table)
    rows = follower.cdc()
    schema = follower.reading.schema
    return dict(zip(schema.names, schema.types, strict=True)), {
        name: [row[name] for row in rows] for name in schema.names
    }


def ids(rows):
    return sorted(row["id"] for row in rows)

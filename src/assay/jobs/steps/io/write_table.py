from collections.abc import Callable
from dataclasses import replace

import pydantic

from assay.documents import MistakeError
from assay.jobs.flow import Flow
from assay.jobs.step import Names, Sink
from assay.jobs.wiring import Wiring
from assay.phrases import counted
from assay.runs import StepResult
from assay.sources import refuse_uncalculated
from assay.sources.databases.destinations import Destination
from assay.sources.databases.writer import Mode, Write


class WriteTableStep(Sink):
    """Writes rows to a table, in one transaction, once the whole job has succeeded. A table or file that is missing
    is made. See [Databases](databases.md#writing)."""

    to: str
    """A database URL, or a SQLite or DuckDB file."""
    table: str = pydantic.Field(min_length=1)
    """Its name, or `schema.table`."""
    mode: Mode
    """`upsert` updates the rows whose key is there already, and adds the others."""
    key: Names | None = None
    """The columns that identify a row. A new table has them as its primary key."""
    schema_: str | None = pydantic.Field(None, alias="schema")
    """With this, a dot in `table` is part of its name."""
    columns: Names | None = None
    """Only these columns."""

    def start(self, rows: Flow, wiring: Wiring) -> Callable[[], StepResult]:
        columns = list(dict.fromkeys(rows.columns(self.columns)))
        key = rows.columns(self.key or [])
        if self.mode == "upsert" and not key:
            raise MistakeError("An upsert needs a 'key'.", "mode")
        if not set(key) <= set(columns) or len(set(key)) < len(key):
            raise MistakeError("Each column in 'key' must be written, and be named once.", "key")
        database = Destination.at(wiring.run.host.source(self.to))
        write = Write(
            self.schema_,
            self.table,
            self.mode,
            key,
            rows.engine.store(rows.schema, ()).select(columns),
            points_may_group=False,
            blaming=wiring.blaming,
        )
        database.check(write, rows.engine)
        wiring.run.needs_every_row = True
        writes = wiring.run.databases.setdefault(database, [])

        def keep() -> StepResult:
            table = rows.table().select(columns)
            refuse_uncalculated(table, {name: rows.lineage[name].stored for name in columns})
            ways = (way for name in columns for way in rows.ways(name))
            may_group = any(way.is_continental if way.decimal_comma is None else way.decimal_comma for way in ways)
            writes.append(replace(write, rows=table, points_may_group=may_group))
            return self.result(f"{counted(table.rows, 'row')} for {self.table} in {database.shown}", rows=table.rows)

        return keep

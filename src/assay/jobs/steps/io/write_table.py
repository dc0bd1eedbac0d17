import collections
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace

import pydantic

from assay.documents import MistakeError
from assay.jobs.flow import Flow
from assay.jobs.step import Names, Sink
from assay.jobs.wiring import Run, Wiring
from assay.report.text import counted
from assay.runs import StepResult
from assay.sources.writing import Database, Mode, Write, publish

_WAITING: dict[int, dict[Database, list[Write]]] = {}
"""The writes of each run that is under way."""


class WriteTable(Sink):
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
        columns, key = list(dict.fromkeys(rows.columns(self.columns))), rows.columns(self.key or [])
        if self.mode == "upsert" and not key:
            raise MistakeError("An upsert needs a 'key'.", "mode")
        if not set(key) <= set(columns) or len(set(key)) < len(key):
            raise MistakeError("Each column in 'key' must be written, and be named once.", "key")
        database = Database.at(wiring.run.host.source(self.to))
        comma = rows.context.options.decimal_comma
        write = Write(
            self.schema_,
            self.table,
            self.mode,
            key,
            rows.engine.store(rows.schema, ()).select(columns),
            points_may_group=rows.origin.log.reading.delimiter == ";" if comma is None else comma,
            blaming=wiring.blaming,
        )
        database.check(write, rows.engine)
        wiring.run.writes_rows = True

        def keep() -> StepResult:
            if id(wiring.run) not in _WAITING:
                wiring.run.transactions.enter_context(_published_last(wiring.run))
            table = rows.table().select(columns)
            _WAITING[id(wiring.run)][database].append(replace(write, rows=table))
            return self.result(f"{counted(table.rows, 'row')} for {self.table} in {database.shown}", rows=table.rows)

        return keep


@contextlib.contextmanager
def _published_last(run: Run) -> Iterator[None]:
    """By then every source has been read, so the job cannot wait for its own locks, and holds them only briefly."""
    writes = _WAITING.setdefault(id(run), collections.defaultdict(list))
    try:
        yield
    finally:
        del _WAITING[id(run)]
    publish(writes, run.context.engine)

"""`--where` and `--columns`: the one place where a source's tables are narrowed to some rows and columns.

A database does all of it that it can. The rest is done here, once the table is read.
"""

import functools
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from assay.engine import Table
from assay.errors import AssayError, unknown_name
from assay.profiling.secret_settings import may_hold_settings, may_name_settings
from assay.sources import Found, Loaded, ReadContext, load, open_rows
from assay.sources.columns import plain_schema
from assay.sources.databases.source_table import DatabaseTable, database_table
from assay.sources.model import Narrowing, ReadLog

if TYPE_CHECKING:  # It loads DuckDB and pydantic, which `--columns` alone does without.
    from assay.quality.rules.row_filter import RowFilter

KeyOf = Callable[[Found, Sequence[str], ReadLog], Sequence[str]]
"""Names the columns of a table's key, given the table, all its columns and its log."""
Needs = Callable[[Loaded], Collection[str]]
"""Names the columns that the work needs, given the table without its rows."""

_TABLES_NAMED = 5


def narrowed(
    tables: Sequence[Found],
    context: ReadContext,
    where: str | None = None,
    columns: Sequence[str] = (),
    key_of: KeyOf | None = None,
    needs: Needs | None = None,
) -> list[Found]:
    """Gives the tables with only those rows and columns. A table that has none of the columns is left out.

    The condition must fit each table that is left, and each column must be in some table. A sample is drawn from the
    rows that are picked. With `key_of`, each table keeps its key too, which its description does not mention.
    With `needs`, a database that cannot test the condition sends only those columns, and the condition's.
    """
    if where is None and not columns:
        return list(tables)
    rows = None if where is None else _row_filter(where)
    narrower = _Narrower(rows, columns, key_of, needs, context.without_sample() if rows else context)
    if len(tables) == 1 and not database_table(tables[0]):  # Learning its columns first might mean parsing it twice.
        return [replace(tables[0], read=functools.partial(narrower.read, tables[0], is_alone=True))]
    opened = [_with_its_columns(found, narrower.context) for found in tables]
    narrower.refuse_unknown([name for _, names in opened for name in names])
    kept = [(found, names) for found, names in opened if narrower.picked(names)]
    if narrower.rows and len(kept) > 1:
        _refuse_partial_fit(narrower.rows, {found.name: names for found, names in kept})
    return [narrower.applied_to(found, names) for found, names in kept]


@dataclass(frozen=True)
class _Narrower:
    rows: "RowFilter | None"
    columns: Sequence[str]
    key_of: KeyOf | None
    needs: Needs | None
    context: ReadContext

    def picked(self, names: Sequence[str], key: Sequence[str] = ()) -> list[str]:
        return _among(names, [*self.columns, *key]) if self.columns else list(names)

    def kept(self, found: Found, names: Sequence[str], log: ReadLog) -> list[str]:
        return self.picked(names, self.key_of(found, names, log) if self.key_of and self.columns else ())

    def refuse_unknown(self, names: Sequence[str]) -> None:
        for name in self.columns:
            if not _among(names, [name]):
                raise unknown_name("column", name, dict.fromkeys(names))

    def applied_to(self, found: Found, names: Sequence[str]) -> Found:
        there = database_table(found)
        if there is None:
            return replace(found, read=functools.partial(self.read, found))
        rest = None
        if self.rows:
            self.rows.validate(found.name, _schema_of(there))
            there, rest = _filtered(there, self.rows)
        there.describe(described := ReadLog())
        kept = self.kept(found, names, described)
        if rest and self.needs:
            no_rows = self.context.engine.local.store(_schema_of(there), [])
            needs = self.needs(Loaded(found.name, found.location, no_rows, described, None))
            kept = _among(kept, [*needs, *rest.columns]) or kept[:1]
        needed = {*kept, *_among(names, rest.columns if rest else ())}
        if any(map(may_hold_settings, kept)):
            needed.update(filter(may_name_settings, names))
        there = there.with_columns(_holding(there, needed))
        if rest is None and _schema_of(there).names == kept:
            return replace(found, read=there.with_description(functools.partial(self._describe, names)))

        def read(log: ReadLog) -> Table:
            table = _picked_rows(load(replace(found, read=there), self.context, log=log), rest, self.context)
            log.row_numbers = None  # A database's rows have no places.
            self._describe(names, log)
            return table.select(kept)

        return replace(found, read=read)

    def read(self, found: Found, log: ReadLog, *, is_alone: bool = False) -> Table:
        def validate(schema: pa.Schema) -> None:
            if is_alone:
                self.refuse_unknown(schema.names)
            if self.rows:
                self.rows.validate(found.name, schema)

        loaded = load(found, self.context, validate, counted=self.rows is None, log=log)
        self._describe(loaded.table.names, log)
        return _picked_rows(loaded, self.rows, self.context, self.kept(found, loaded.table.names, log))

    def _describe(self, names: Sequence[str], log: ReadLog) -> None:
        picked = self.picked(names)
        is_narrower = len(picked) < len(names)
        if self.rows or is_narrower:
            log.narrowing = Narrowing(self.rows.text if self.rows else None, picked if is_narrower else None)
        log.all_columns = list(names)


def _filtered(there: DatabaseTable, rows: "RowFilter") -> tuple[DatabaseTable, "RowFilter | None"]:
    """Gives the database each part of the condition that it can test, and returns a filter for the others."""
    from assay.quality.in_database.filters import database_conditions

    rest = []
    for part, sql in zip(rows.parts, database_conditions(there, rows.parts), strict=True):
        if sql is None:
            rest.append(part)
        else:
            there = there.with_rows(sql)
    return there, replace(rows, parts=rest) if rest else None


def _picked_rows(
    loaded: Loaded, rows: "RowFilter | None", context: ReadContext, columns: Sequence[str] | None = None
) -> Table:
    log, table = loaded.log, loaded.table
    log.unnamed, log.sample = [], loaded.sample  # Neither is to be applied again.
    log.texts_around = table.select([field.name for field in table.schema if pa.types.is_string(field.type)])
    if columns is not None and len(columns) < len(table.names):
        table = table.select(columns)
    numbers = rows.numbers(loaded, context) if rows else None
    if numbers is None or numbers.rows == table.rows:
        return table
    log.row_numbers = numbers
    log.places = log.places and log.places.of_rows(numbers.to_arrow()["row"].to_numpy() - 1)
    return context.engine.rows_at(table, numbers)


def _row_filter(where: str) -> "RowFilter":
    from assay.quality.rules.row_filter import RowFilter

    return RowFilter.of(where)


def _with_its_columns(found: Found, context: ReadContext) -> tuple[Found, list[str]]:
    """Learns a table's columns. A pipe or a sheet, which cannot be opened twice or only slowly, is read and kept."""
    if there := database_table(found):
        return found, _schema_of(there).names
    if not found.xlsx and (Path(found.location).is_file() or Path(found.location).is_dir()):
        return found, open_rows(found, context, ReadLog()).schema.names
    loaded = load(found, context)

    def read(log: ReadLog) -> Table:
        vars(log).update(vars(loaded.log), unnamed=[], sample=loaded.sample)
        return loaded.table

    return replace(found, read=read), loaded.table.names


def _refuse_partial_fit(rows: "RowFilter", tables: dict[str, list[str]]) -> None:
    for column in rows.columns:
        having = [table for table, names in tables.items() if _among(names, [column])]
        lacking = [table for table in tables if table not in having]
        if not having:
            known = dict.fromkeys(name for names in tables.values() for name in names)
            raise AssayError(f"--where: {unknown_name('column', column, known)}")
        if lacking:
            raise AssayError(
                f"--where needs the column {column!r}, which is in {_listed(having)}, but not in {_listed(lacking)}. "
                "Name the tables that it is for with --table."
            )


def _listed(names: Sequence[str]) -> str:
    others = len(names) - _TABLES_NAMED
    return ", ".join(names[:_TABLES_NAMED]) + (f" and {others:,} more" if others > 0 else "")


def _among(names: Iterable[str], wanted: Iterable[str]) -> list[str]:
    folded = {name.strip().casefold() for name in wanted}
    return [name for name in names if name.strip().casefold() in folded]


def _schema_of(there: DatabaseTable) -> pa.Schema:
    from assay.sources.databases.catalog import schema_of

    return plain_schema(schema_of([column.for_analysis or column for column in there.table.columns]))


def _holding(there: DatabaseTable, names: Collection[str]) -> list[str]:
    """Names the database's columns that hold these, as `a` holds `a.b`."""
    own = [column.name for column in there.table.columns]
    return [name for name in own if name in names or any(each.startswith(f"{name}.") for each in names)]

"""Turns the sources that a user names into tables that are ready for analysis."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import PurePath

import pyarrow as pa

from assay.engine import Engine, Table
from assay.engine.codes import with_codes
from assay.errors import AssayError, unknown_name
from assay.sources import limits
from assay.sources.columns import plain_stream, stored_forms
from assay.sources.databases.source_table import with_schema
from assay.sources.model import Found, Loaded, ReadContext, ReadLog, Stream
from assay.sources.names import fits_pattern, unique_names
from assay.sources.places import WorkbookFile
from assay.sources.sampling import leading_rows, random_positions, rows_at
from assay.sources.settings import find_with_settings
from assay.sources.stored import Stored, all_calculated
from assay.values.buffers import is_blank

_MOST_NAMED = 10


def find_all(sources: Iterable[object], context: ReadContext) -> list[Found]:
    """Lists the tables that `--table` picks, each with a name of its own. It reads no rows."""
    tables = every_table(sources, context)
    if patterns := context.options.tables:
        for pattern in patterns:
            if not any(is_picked(found, pattern) for found in tables):
                raise unknown_name("table", pattern, (found.name for found in tables))
        tables = [found for found in tables if any(is_picked(found, pattern) for pattern in patterns)]
    return with_own_names(tables)


def every_table(sources: Iterable[object], context: ReadContext) -> list[Found]:
    """Lists the tables whatever `--table` says. Two may have one name."""
    if not (tables := [found for source in sources for found in find_with_settings(source, context)]):
        raise AssayError("The source holds no tables.")
    return tables


def with_own_names(tables: Sequence[Found]) -> list[Found]:
    repeats = Counter(found.name.casefold() for found in tables)
    names = [_longer_name(found) if repeats[found.name.casefold()] > 1 else found.name for found in tables]
    return [dataclasses.replace(found, name=name) for found, name in zip(tables, unique_names(names), strict=True)]


def is_picked(found: Found, pattern: str) -> bool:
    """A default schema counts only where the pattern spells it out, or `p*` would pick all of `public`."""
    full = with_schema(found)
    has_schema = pattern.casefold().startswith(full.removesuffix(found.name).casefold())
    return any(fits_pattern(name, pattern) for name in (found.name, found.alias, full if has_schema else None) if name)


def _longer_name(found: Found) -> str:
    """Tells apart tables of one name: `2024/sales.csv` for a file, and `shop.sales` for a table inside one."""
    path = PurePath(found.location)
    if path.name.startswith(found.name):
        return f"{path.parent.name}/{path.name}".lstrip("/")
    return f"{path.stem}.{found.name}"


def load(
    found: Found,
    context: ReadContext,
    check_schema: Callable[[pa.Schema], None] | None = None,
    *,
    counted: bool = False,
    log: ReadLog | None = None,
) -> Loaded:
    """Reads a whole table. `check_schema` may refuse the table as soon as its columns are known.

    Say `counted` if the columns will be counted. Those with few values are then held as codes.
    """
    log = log or ReadLog()
    rows = open_rows(found, context, log)
    if check_schema:
        check_schema(rows.schema)
    if counted and isinstance(rows, Stream) and not context.engine.cluster:
        rows = Stream(rows.schema, with_codes(context.engine, rows.batches))
    table = context.engine.load(rows.schema, rows.batches) if isinstance(rows, Stream) else rows
    if context.engine.cluster and not table.is_spread:  # such as a file that only this machine has
        table = context.engine.load(table.schema, table.batches())
    places = log.places and log.places.of_columns(table.names)
    return Loaded(found.name, found.location, table, log, log.sample or context.options.sample, places)


def open_rows(found: Found, context: ReadContext, log: ReadLog) -> Stream | Table:
    """Opens a table, with its final columns. Its rows are read now only if those or a random sample depend on them."""
    engine, sample = context.engine, context.options.sample
    log.needs_all_rows = not sample
    rows = found.read(log)
    if log.sample:
        sample = None
    elif sample:
        log.row_numbers = None  # The rows of a sample are numbered within it.
    if isinstance(rows, Stream):
        log.stored = log.stored or stored_forms(rows.schema)
        rows = _with_unique_names(plain_stream(rows))
    limits.check_columns(found.name, len(rows.schema))
    random_sample = sample if sample and sample.method == "random" else None
    if sample and not random_sample:
        batches = rows.batches if isinstance(rows, Stream) else rows.head(sample.size * (sample.step or 1)).stream()
        rows = Stream(rows.schema, leading_rows(batches, sample))
        log.places = log.places and log.places.of_rows(slice((sample.step or 1) - 1, None, sample.step))
    if isinstance(rows, Stream):
        if not random_sample and not log.unnamed:
            return rows
        rows = engine.load(rows.schema, rows.batches)
    if random_sample:
        positions = random_positions(rows.rows, random_sample)
        rows = rows_at(engine, rows, positions)
        log.places = log.places and log.places.of_rows(positions)
    return _without_margins(engine, rows, log)


def find_one(source: object, context: ReadContext) -> Found:
    return only_table(find_all([source], context))


def only_workbook(tables: Sequence[Found]) -> WorkbookFile | None:
    """Returns the xlsx workbook of which all these tables are sheets, if there is one."""
    return tables[0].xlsx if len({found.xlsx for found in tables}) == 1 else None


def only_table(tables: Sequence[Found]) -> Found:
    if len(tables) > 1:
        names = _listed([found.name for found in tables], len(tables))
        raise AssayError(f"The source holds {len(tables)} tables ({names}). Pick one with --table.")
    return tables[0]


def _listed(items: Sequence[object], total: int) -> str:
    return ", ".join(map(str, items[:_MOST_NAMED])) + (", ..." if total > _MOST_NAMED else "")


def refuse_malformed(name: str, log: ReadLog, allowed: int) -> None:
    """Call it before rows are written out, since a malformed row would be missing from the output."""
    if (count := log.malformed.count) > allowed:
        lines = _listed(log.malformed.lines, count)
        raise AssayError(
            f"{name} has {count:,} malformed {'row, on line' if count == 1 else 'rows, on lines'} {lines}. "
            f"Mend the file, or allow leaving {'it' if count == 1 else 'them'} out with --max-malformed {count}."
        )


def refuse_uncalculated(table: Table, stored: Mapping[str, Stored]) -> None:
    """Call it before a table's values are stored, since a formula that was never calculated has no value."""
    if names := [name for name in table.names if stored.get(name, Stored()).has_uncalculated]:
        for _ in all_calculated(table.batches(names), [stored[name] for name in names]):
            pass


def _with_unique_names(stream: Stream) -> Stream:
    names = unique_names(stream.schema.names)
    if names == stream.schema.names:
        return stream
    schema = stream.schema.empty_table().rename_columns(names).schema
    return Stream(schema, (batch.rename_columns(names) for batch in stream.batches))


def _without_margins(engine: Engine, table: Table, log: ReadLog) -> Table:
    """Drops columns with neither a name nor a value, such as a separator at the end of each line makes."""
    margins = {
        name
        for name in log.unnamed
        if all(engine.gather(table.select([name]), lambda batch: bool(is_blank(batch[0]).all())))
    }
    if not margins or len(margins) == len(table.schema):
        return table
    log.notes.append(
        "A column with no name and no values was left out."
        if len(margins) == 1
        else f"{len(margins)} columns with no name and no values were left out."
    )
    return table.select([name for name in table.names if name not in margins])

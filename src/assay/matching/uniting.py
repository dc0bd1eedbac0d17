"""The rows of several tables as one, which is what the outputs of a match are made of."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.matching.model import Field
from assay.matching.records import column_for
from assay.sources import Loaded
from assay.sources.names import unique_names
from assay.sources.stored import Stored
from assay.values.buffers import from_numpy, trim
from assay.values.counted import as_text
from assay.values.moments import parse_moments

ENTITY_ID, SOURCE_TABLE = "entity_id", "source_table"


@dataclass(frozen=True)
class United:
    table: Table
    """Of several tables, its first column is `SOURCE_TABLE`."""
    places: list[dict[str, str]]
    """For each table, the column that each of its own has gone into."""
    stored: dict[str, Stored]

    @property
    def columns(self) -> list[str]:
        """Those that hold the tables' own cells."""
        return self.table.names[len(self.places) > 1 :]


def free_names(names: Sequence[str], taken: Sequence[str]) -> list[str]:
    """A column gives way to one that a match adds, and keeps its cells."""
    return unique_names(f"input_{name}" if name.casefold() in taken else name for name in names)


def unite(
    engine: Engine,
    tables: Sequence[Loaded],
    fields: Sequence[Field],
    day_first: Sequence[Mapping[str, bool]],
) -> United:
    """Columns of one name become one, and so do those that one of `fields` reads.

    Dates become ISO dates in a column on which the tables' `day_first` disagrees.
    """
    added = [SOURCE_TABLE] * (len(tables) > 1)
    places = _places(tables, fields, [ENTITY_ID, *added])
    parts: dict[str, list[tuple[int, str]]] = {}
    for number, own in enumerate(places):
        for name, column in own.items():
            parts.setdefault(column, []).append((number, name))

    schema, stored, respelt = [pa.field(name, pa.string()) for name in added], {}, list[tuple[int, str]]()
    for column, cells in parts.items():
        kind, *kinds = {tables[number].table.schema.field(name).type for number, name in cells}
        form, *forms = (tables[number].log.stored.get(name, Stored()) for number, name in cells)
        is_mixed = {day_first[number].get(name) for number, name in cells} >= {True, False}
        respelt += cells if is_mixed else []
        schema.append(pa.field(column, pa.string() if kinds or is_mixed else kind))
        if not is_mixed and all((each.type, each.kinds) == (form.type, form.kinds) for each in forms):
            stored[column] = form if cells[0][1] == column else replace(form, heading=None, path=())
    if not added:
        return United(tables[0].table.rename(list(parts)), places, stored)

    def aligned(number: int, loaded: Loaded) -> Table:
        orders = {name: order for name, order in day_first[number].items() if (number, name) in respelt}
        own = {column: name for name, column in places[number].items()}
        united = pa.schema(schema)
        return loaded.table.derive(united, functools.partial(_aligned, united, loaded.name, own, orders))

    return United(engine.chain([aligned(*each) for each in enumerate(tables)]), places, stored)


def _places(tables: Sequence[Loaded], fields: Sequence[Field], taken: Sequence[str]) -> list[dict[str, str]]:
    places = [dict(zip(each.table.names, free_names(each.table.names, taken), strict=True)) for each in tables]
    for field in fields:
        whole = field.model_copy(update={"full_names": []})
        read = [(own, name) for own in places if (name := column_for(whole, list(own)))]
        for own, name in read[1:]:
            if (first := read[0][0][read[0][1]]).casefold() not in map(str.casefold, own.values()):
                own[name] = first
    spellings: dict[str, str] = {}
    return [{name: spellings.setdefault(new.casefold(), new) for name, new in own.items()} for own in places]


def _aligned(
    schema: pa.Schema, source: str, own: Mapping[str, str], day_first: Mapping[str, bool], batch: pa.RecordBatch, _: int
) -> pa.RecordBatch:
    def cells(column: pa.Field) -> pa.Array:
        if (name := own.get(column.name)) is None:
            return pa.nulls(len(batch), column.type)
        if name in day_first:
            return iso_dates(as_text(batch[name]), day_first=day_first[name])
        return batch[name] if batch[name].type == column.type else as_text(batch[name])

    return pa.record_batch([pa.repeat(source, len(batch)), *map(cells, list(schema)[1:])], schema)


def iso_dates(text: pa.Array, *, day_first: bool) -> pa.Array:
    """Dates in a spelling that has only one order of day and month.

    Where an ISO date would guess a century, or lose an offset or nanoseconds, only the month is named: `23 Apr 45`.
    """
    trimmed = trim(text.fill_null(""))
    moments = parse_moments(trimmed, day_first=day_first)
    written = as_text(from_numpy(moments.micros, moments.fits).view(pa.timestamp("us")))
    respelt = pc.coalesce(pc.replace_substring(written, " 00:00:00", ""), text)
    on_own_clock = from_numpy(moments.micros + moments.offsets).view(pa.timestamp("us"))
    for layout, positions in moments.layouts.items():
        if layout.has_short_year or layout.has_zone or layout.has_nanos:
            is_own = from_numpy(np.isin(np.arange(len(text)), positions))
            cells = trimmed.filter(is_own)
            if "left" in layout.spans:
                from_year_on = pc.utf8_slice_codeunits(cells, layout.spans["year"][0])
                cells = pc.binary_join_element_wise(
                    pc.strftime(on_own_clock.filter(is_own), "%d %b"), from_year_on, " "
                )
            respelt = pc.replace_with_mask(respelt, is_own, cells)
    return respelt

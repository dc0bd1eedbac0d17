"""Matching some tables, from their rows to their entities."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.errors import AssayError, unknown_name
from assay.matching import fields as choosing
from assay.matching.columns import MatchColumn, Unused, columns_of, reconsidered
from assay.matching.crowds import usual_records, without_crowds
from assay.matching.entities import Entities, find_entities
from assay.matching.learning import even_sample, frequencies_of, learn
from assay.matching.links import find_links
from assay.matching.model import MOST_FIELDS, Field, Model
from assay.matching.records import ROW, column_for, schema_of, standardised
from assay.matching.scoring import Scorer
from assay.profiling.model import ProfileOptions
from assay.profiling.table import study_columns
from assay.progress import silent
from assay.sources import Loaded, ReadContext
from assay.values.buffers import as_numpy
from assay.values.centuries import CENTURY_DOUBT

_LEAST_USUAL_SHARE = 0.8
"""Where crowds leave less of the sample than this, the columns are studied again without them."""


@dataclass(frozen=True)
class Prepared:
    scorer: Scorer
    records: Table
    """As `records.standardised` gives them, for all the tables, in order."""
    unused: list[Unused]
    unlinked: Sequence[str] = ()
    """The tables that share no telling column with the others."""


@dataclass(frozen=True)
class Matched:
    prepared: Prepared
    entities: Entities


def match_tables(
    tables: Sequence[Loaded], context: ReadContext, model: Model | None = None, ignore: Collection[str] = ()
) -> Matched:
    prepared = prepare(tables, context, model, ignore)
    for name in prepared.unlinked:
        raise AssayError(
            f"{name} shares no name, address or the like with the other tables. "
            "Pick the tables to match with --table, or give columns that mean the same the same header."
        )
    links = find_links(context.engine, prepared.records, prepared.scorer, context.progress)
    context.progress("Clustering", 0, 1)
    return Matched(prepared, find_entities(context.engine, prepared.records, links, prepared.scorer))


def prepare(
    tables: Sequence[Loaded], context: ReadContext, model: Model | None = None, ignore: Collection[str] = ()
) -> Prepared:
    """Standardises the rows, and learns a model unless one is given."""
    names = {name.casefold(): name for table in tables for name in table.table.names}
    for name in ignore:
        if name.casefold() not in names:
            raise unknown_name("column", name, names.values())
    ignored = {name.casefold() for name in ignore}
    unused = [
        Unused(each.name, name, "it was ignored")
        for each in tables
        for name in each.table.names
        if name.casefold() in ignored
    ]
    tables = [
        replace(each, table=each.table.select([name for name in each.table.names if name.casefold() not in ignored]))
        for each in tables
    ]
    if model is None:
        return _learnt(tables, context, unused)
    model = model.model_copy(update={"fields": choosing.with_latest_year(model.fields, context.options.latest_year)})
    for table in tables:
        if not any(column_for(field, table.table.names) for field in model.fields):
            wanted = ", ".join(name for field in model.fields for name in (*field.columns, *field.full_names))
            raise AssayError(
                f"{table.name} has none of the model's columns ({wanted}). Add its columns to the model's fields."
            )
    records = _records(
        context.engine, tables, model.fields, [date_orders(each, model.fields, context) for each in tables]
    )
    sample = even_sample(context.engine, records)
    usual = usual_records(sample, model)
    frequencies = frequencies_of(sample, usual, model.fields, records.rows)
    return Prepared(Scorer(model, frequencies, records.rows, [each.name for each in tables]), records, unused)


def date_orders(table: Loaded, fields: Sequence[Field], context: ReadContext) -> dict[str, bool]:
    """Whether the day comes first, for the date columns that show it."""
    names = [name for field in fields if field.role == "date" and (name := column_for(field, table.table.names))]
    studies = study_columns(table, context, ProfileOptions(), names)
    shown = (study for study in studies if study.typing.ambiguity in (None, CENTURY_DOUBT))
    return {study.profile.name: study.typing.day_first for study in shown}


def _learnt(tables: Sequence[Loaded], context: ReadContext, unused: list[Unused]) -> Prepared:
    engine, columns = context.engine, []
    for table in tables:
        studies = study_columns(table, context, ProfileOptions(), table.table.names)
        own, left_out = columns_of(table.name, studies, stands_alone=len(tables) == 1)
        columns.append(own)
        unused += left_out
    draft = _draft(context, tables, columns)
    if len(draft.usual) < _LEAST_USUAL_SHARE * len(draft.sample):
        draft = _draft(context, tables, _columns_without_crowds(tables, context, draft))

    context.progress("Learning", 0, 1)
    fields, identifying, usual = draft.fields, draft.identifying, draft.usual
    reasons = dict.fromkeys(choosing.repeating(usual, fields, identifying), "it repeats other columns")
    if len(draft.sample) == draft.records.rows and len(tables) > 1:
        reasons |= dict.fromkeys(choosing.never_repeating(usual, fields, identifying), "it numbers the rows")
    for table, own in zip(tables, draft.columns, strict=True):
        kept_last = sorted(fields, key=lambda field: field.name not in reasons)
        read = {column_for(field, table.table.names): reasons.get(field.name) for field in kept_last}
        why = {each.name: read.get(each.name, f"only {MOST_FIELDS} columns are compared") for each in own}
        unused += [Unused(table.name, name, reason) for name, reason in why.items() if reason]
    subject = next((name for name, tells in identifying.items() if tells == "name"), None)
    fields = [choosing.with_filler(field, usual, subject) for field in fields if field.name not in reasons]
    records = engine.transform(draft.records, schema_of(fields), functools.partial(_without_filler, fields))
    sample, names = _without_filler(fields, draft.sample, 0), [table.name for table in tables]
    scorer = learn(engine, records, sample, choosing.with_swaps(fields), identifying, names)
    return Prepared(scorer, records, unused, draft.unlinked if len(tables) > 1 else ())


@dataclass(frozen=True)
class _Draft:
    """The fields as the columns suggest them, before any is dropped or weighed."""

    columns: Sequence[list[MatchColumn]]
    fields: list[Field]
    identifying: dict[str, str]
    unlinked: list[str]
    records: Table
    sample: pa.RecordBatch
    usual: pa.RecordBatch
    """The sample without its crowds."""


def _draft(context: ReadContext, tables: Sequence[Loaded], columns: Sequence[list[MatchColumn]]) -> _Draft:
    groups = choosing.lined_up(columns)
    if not groups:
        raise AssayError(
            "No column can tell whether two rows are the same: all are empty, ignored, or number the rows."
        )
    alone = [table.name for table, own in zip(tables, columns, strict=True) if not choosing.is_linked(own, groups)]
    fields: list[Field] = []
    for group in groups:
        fields.append(choosing.field_of(group, [field.name for field in fields]))
    fields = choosing.with_latest_year(fields, context.options.latest_year)
    identifying: dict[str, str] = {
        field.name: each.tells for field, group in zip(fields, groups, strict=True) for each in group if each.tells
    }
    orders = [{column.name: column.day_first for column in own} for own in columns]
    records = _records(context.engine, tables, fields, orders)
    sample = even_sample(context.engine, records)
    return _Draft(columns, fields, identifying, alone, records, sample, without_crowds(sample, fields, identifying))


def _columns_without_crowds(tables: Sequence[Loaded], context: ReadContext, draft: _Draft) -> list[list[MatchColumn]]:
    """Crowds skew how full and how varied a column looks. So its role is chosen again, from the other rows."""
    engine, places, columns = context.engine.local, as_numpy(draft.usual[ROW]) - 1, []
    for loaded, before in zip(tables, draft.columns, strict=True):
        own, places = places[(places >= 0) & (places < loaded.table.rows)], places - loaded.table.rows
        by_name = {column.name: column for column in before}
        if not len(own) or not by_name:
            columns.append(before)
            continue
        table = loaded.table.select(list(by_name))
        some = replace(loaded, table=engine.store(table.schema, table.take(own)))
        studies = study_columns(some, replace(context, engine=engine, progress=silent), ProfileOptions(), table.names)
        columns.append(reconsidered(before, studies))
    return columns


def _without_filler(fields: Sequence[Field], batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
    batch = batch.select(schema_of(fields).names)
    for field in fields:
        if field.missing:
            values = pc.if_else(pc.is_in(batch[field.name], pa.array(field.missing)), None, batch[field.name])
            batch = batch.set_column(batch.schema.get_field_index(field.name), field.name, values)
    return batch


def _records(
    engine: Engine, tables: Sequence[Loaded], fields: Sequence[Field], orders: Sequence[Mapping[str, bool]]
) -> Table:
    def standardising(number: int, first_row: int, batch: pa.RecordBatch, before: int) -> pa.RecordBatch:
        return standardised(batch, fields, orders[number], first_row + before, number)

    parts, first_row = [], 1
    for number, loaded in enumerate(tables):
        read = loaded.table.select(
            list(dict.fromkeys(filter(None, (column_for(each, loaded.table.names) for each in fields))))
            or loaded.table.names[:1]
        )
        parts.append(engine.transform(read, schema_of(fields), functools.partial(standardising, number, first_row)))
        first_row += loaded.table.rows
    return engine.chain(parts)

"""Adding members to a hub, and updating them."""

import functools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Table
from assay.errors import AssayError, unknown_name
from assay.hub import index, members
from assay.hub.ids import check_ids, ids_of
from assay.hub.matcher import Matcher
from assay.hub.model import Tally
from assay.hub.places import check_system
from assay.hub.settling import settle
from assay.hub.store import Hub, State, System
from assay.matching.model import Model
from assay.sources import Loaded, ReadContext, ReadOptions
from assay.sources.limits import MAX_COLUMNS
from assay.sources.model import ReadLog
from assay.values.buffers import Ints, from_numpy
from assay.values.counted import as_text

_SAMPLE_ROWS, _TELLING_VALUES = 5_000, 20
_SETTLED_AT_A_TIME = 10_000
_SMALL_HUB = 100
_KEEP_EARLIER = """CREATE TEMP TRIGGER IF NOT EXISTS keep_earlier AFTER UPDATE ON main.members
    BEGIN INSERT INTO earlier VALUES (old.member, old.system, old.day_first, old.cells); END"""
# Patching an empty object drops the nulls, which stand for the same as no key.
_UPSERT = """INSERT INTO members SELECT NULL, :system, key, :change, :change, :day_first, value FROM json_each(:rows)
    WHERE NOT :any_removed OR NOT EXISTS (SELECT 1 FROM removed WHERE system = :system AND removed.id = key)
    ON CONFLICT (system, id) DO UPDATE
    SET cells = json_patch(cells, excluded.cells), day_first = :day_first, updated = :change
    WHERE day_first != :day_first OR cells != excluded.cells
        AND json_patch('{}', json_patch(cells, excluded.cells)) != json_patch('{}', cells)"""
_AMONG_REMOVED = "FROM removed WHERE system = :system AND id IN (SELECT key FROM json_each(:rows))"


def load(hub: Hub, loaded: Loaded, code: str, id_column: str, context: ReadContext, *, readmit: bool = False) -> None:
    """What it did is in the hub's tally. A member keeps its values in the columns that the table lacks."""
    state, table, id_column = hub.state, loaded.table, checked_id_column(loaded.table.names, id_column, loaded.name)
    check_ids(context.engine, table, id_column, loaded.name)
    if not table.rows and not state.model:
        raise AssayError(f"{loaded.name} has no rows, and a hub starts with at least one member.")
    tally = hub.tally = Tally()
    known, was_empty, last = len(state.columns), not state.members, members.last_number(hub)
    number, places = _register(state, code, table.names, id_column)
    sample = _sample_of(table)
    _judge_columns(state, sample, places, context)
    system, orders = state.systems[number], (context.options.day_first, _shown_order(sample))
    system.day_first = next((order for order in orders if order is not None), system.day_first)

    facts = {members.SYSTEM: number, members.DAY_FIRST: -1 if system.day_first is None else int(system.day_first)}
    rows = table.rename(list(map(str, places)))
    _store(hub, rows, rows.names[table.names.index(id_column)], facts, context, readmit=readmit)
    updated = members.numbers_from(hub, "SELECT member AS n FROM earlier")
    changed = np.concatenate([updated, np.arange(last, members.last_number(hub)) + 1])
    tally.added, tally.updated = len(changed) - len(updated), len(updated)
    tally.unchanged = table.rows - len(changed) - tally.left_out
    system.members += tally.added
    state.changed_since_fit += len(changed)

    is_large = len(changed) > max(state.members // 10, 2 * _SETTLED_AT_A_TIME)
    if len(changed) and (was_empty or is_large or len(state.columns) > known or _has_grown(state)):
        schema = members.schema_of(hub)
        is_everyone = was_empty and not tally.left_out
        everyone = rows.derive(schema, functools.partial(_as_members, schema, facts)) if is_everyone else None
        _rematch(hub, context, changed, everyone)
    elif len(changed):
        _settle(hub, changed, context)
        if _has_new_duplicates(state) and not state.is_model_fixed:
            _rematch(hub, context, changed, None)
    tally.members, tally.entities = state.members, state.entities


def checked_id_column(names: Sequence[str], wanted: str, table: str) -> str:
    """In the table's own spelling."""
    found = next((name for name in names if name.casefold() == wanted.casefold()), None)
    if found is None:
        raise unknown_name("column", wanted, names, where=table)
    if len(names) < 2:
        raise AssayError(f"{table} has no column besides its ids. If it has, name its delimiter.")
    return found


def _register(state: State, code: str, names: Sequence[str], id_column: str) -> tuple[int, list[int]]:
    """The system's number, and the places of its columns. Letter case does not tell either apart."""
    check_system(code)
    if (number := state.system(code)) is None:
        number = len(state.systems)
        state.systems.append(System(code))
    known = set(map(str.casefold, state.columns))
    state.columns += [name for name in names if name.casefold() not in known]
    if len(state.columns) > MAX_COLUMNS:
        raise AssayError(f"The hub would have more than {MAX_COLUMNS:,} columns, which is the limit.")
    by_name = {name.casefold(): place for place, name in enumerate(state.columns)}
    system, places, own = (
        state.systems[number],
        [by_name[name.casefold()] for name in names],
        by_name[id_column.casefold()],
    )
    if own not in system.id_columns:
        for usual in (state.columns[place] for place in system.id_columns if place in places):
            raise AssayError(
                f"The ids of {system.code} have been in the column {usual!r}, and by {id_column!r} its members would "
                "all be added again. Name that column, or another system."
            )
        system.id_columns.append(own)
    system.columns = list(dict.fromkeys([*system.columns, *places]))
    return number, places


def _sample_of(table: Table) -> pa.RecordBatch:
    batches = table.take(np.arange(0, table.rows, 1 + table.rows // _SAMPLE_ROWS))
    return pa.concat_batches([pa.RecordBatch.from_pylist([], table.schema), *batches])


def _shown_order(sample: pa.RecordBatch) -> bool | None:
    """Whether the day comes first, if some date such as 25/12/1990 shows it."""
    high, low, end = "(1[3-9]|2[0-9]|3[01])", "(0?[1-9]|1[0-2])", r"[-/. ]([0-9]{2}|[12][0-9]{3})($|[ T])"
    text = pa.concat_arrays([as_text(column) for column in sample.columns])
    days, months = (
        pc.sum(pc.match_substring_regex(text, f"^ *{first}[-/. ]{second}{end}")).as_py() or 0
        for first, second in ((high, low), (low, high))
    )
    return None if days == months else days > months


def _judge_columns(state: State, sample: pa.RecordBatch, places: Sequence[int], context: ReadContext) -> None:
    """Which are sensitive. One that has been stays so."""
    names = {name: state.columns[place] for name, place in zip(sample.schema.names, places, strict=True)}
    filled = {name: pc.sum(pc.not_equal(as_text(sample[name]), "")).as_py() or 0 for name in names}
    if not (unknown := [name for name in names if filled[name] and names[name] not in state.is_sensitive]):
        return
    from assay.profiling.model import ProfileOptions
    from assay.profiling.table import study_columns
    from assay.progress import silent
    from assay.values.masking import mask

    engine = context.engine.local
    loaded = Loaded("", "", engine.store(sample.schema, [sample]), ReadLog(), None)
    for study in study_columns(loaded, ReadContext(engine, ReadOptions(), silent), ProfileOptions(), unknown):
        if study.mask is mask or filled[study.profile.name] >= _TELLING_VALUES:
            state.is_sensitive[names[study.profile.name]] = study.mask is mask


def _store(
    hub: Hub, rows: Table, id_column: str, facts: dict[str, int], context: ReadContext, *, readmit: bool
) -> None:
    def encoded(batch: pa.RecordBatch) -> list[str]:
        cells = pa.record_batch(list(map(as_text, batch.columns)), batch.schema.names)
        return members.encoded(ids_of(batch[id_column]), cells)

    hub.run("CREATE TEMP TABLE IF NOT EXISTS earlier (member INTEGER PRIMARY KEY, system, day_first, cells)")
    hub.run("DELETE FROM earlier")
    hub.run(_KEEP_EARLIER)
    any_removed, done = bool(hub.value("SELECT 1 FROM removed WHERE system = :system", **facts)), 0
    for texts in context.engine.map(encoded, rows.stream()):
        for text in texts:
            context.progress("Storing", min(done := done + members.AT_A_TIME, rows.rows), rows.rows)
            if any_removed and readmit:
                hub.run(f"DELETE {_AMONG_REMOVED}", rows=text, **facts)
            elif any_removed:
                hub.tally.left_out += hub.value(f"SELECT count(*) {_AMONG_REMOVED}", rows=text, **facts)
            hub.run(_UPSERT, rows=text, change=hub.change, any_removed=any_removed, **facts)


def _as_members(schema: pa.Schema, facts: dict[str, int], batch: pa.RecordBatch, before: int) -> pa.RecordBatch:
    """As an empty hub has just stored them."""
    columns = {name: as_text(batch[name]) for name in batch.schema.names}
    columns |= {name: from_numpy(np.full(len(batch), value)) for name, value in (facts | {members.ENTITY: 0}).items()}
    columns[members.MEMBER] = from_numpy(np.arange(len(batch)) + before + 1)
    return pa.record_batch([columns.get(name, pa.nulls(len(batch), pa.string())) for name in schema.names], schema)


def _has_grown(state: State) -> bool:
    """By so much that a new fit has more to learn from, and that its cost is spread thinly."""
    return state.fitted_members < _SMALL_HUB or 2 * state.changed_since_fit >= state.fitted_members


def _has_new_duplicates(state: State) -> bool:
    """Far more than the model was fitted on."""
    return state.members - state.entities > 2 * state.fitted_duplicates + state.members / 100 + 20


def _rematch(hub: Hub, context: ReadContext, changed: Ints, everyone: Table | None) -> None:
    from assay.hub.rematching import rematch

    rematch(
        hub, context, changed, Model.model_validate(hub.state.model) if hub.state.is_model_fixed else None, everyone
    )


def _settle(hub: Hub, changed: Ints, context: ReadContext) -> None:
    """A new member enters the index only with its own turn, so that none is found before it can have an entity."""
    matcher = Matcher.of(hub)
    for start in range(0, len(changed), _SETTLED_AT_A_TIME):
        context.progress("Comparing", start, len(changed))
        numbers = changed[start : start + _SETTLED_AT_A_TIME]
        old, new = (
            matcher.entries(matcher.records(members.fetch(hub, numbers, table))) for table in ("earlier", "members")
        )
        index.discard(hub, np.setdiff1d(old, new))
        index.add(hub, np.setdiff1d(new, old))
        settle(hub, matcher, numbers, numbers)

"""Adding members to a hub, and updating them."""

import functools

import numpy as np
import pyarrow as pa

from assay.engine import Table
from assay.errors import AssayError
from assay.hub import columns, index, members
from assay.hub.ids import check_ids, ids_of
from assay.hub.matcher import Matcher, compared_columns
from assay.hub.model import Tally
from assay.hub.recognition import refuse_strangers
from assay.hub.settling import settle
from assay.hub.store import Hub, State
from assay.matching.model import Model
from assay.sources import Loaded, ReadContext
from assay.values.buffers import Ints, from_numpy
from assay.values.counted import as_text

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


def load(
    hub: Hub,
    loaded: Loaded,
    code: str,
    id_column: str,
    context: ReadContext,
    *,
    readmit: bool = False,
    overwrite: bool = False,
) -> None:
    """What it did is in the hub's tally. A member keeps its values in the columns that the table lacks.

    Without `overwrite`, it refuses to change most of the known members beyond recognition.
    """
    state, table = hub.state, loaded.table
    id_column = columns.checked_id_column(table.names, id_column, loaded.name)
    check_ids(context.engine, table, id_column, loaded.name)
    tally = hub.tally = Tally(members=state.members, entities=state.entities)
    if not table.rows:
        if state.model:
            return
        raise AssayError(f"{loaded.name} has no rows, and a hub starts with at least one member.")
    was_empty, last, known = not state.members, members.last_number(hub), _compared(state)
    earlier_columns = compared_columns(state)
    number, places = columns.register(state, code, table.names, id_column)
    system, rows = state.systems[number], table.rename(list(map(str, places)))
    examples = columns.examples_of(context.engine, rows)
    columns.judge(state, system, examples, context.engine)
    orders = context.options.day_first, columns.shown_order(examples)
    system.day_first = next((order for order in orders if order is not None), system.day_first)
    filled = examples.keys() - {system.id_column}
    # A column that a system gains may take the place of another in a field, and so change its members' keys.
    # So may another century for two-digit years.
    is_reshaped = _compared(state) != known or context.options.latest_year not in (None, state.latest_year)
    state.latest_year = context.options.latest_year or state.latest_year

    facts = {members.SYSTEM: number, members.DAY_FIRST: -1 if system.day_first is None else int(system.day_first)}
    state.date_orders = sorted({*state.date_orders, facts[members.DAY_FIRST]})
    _store(hub, rows, rows.names[table.names.index(id_column)], facts, context, readmit=readmit)
    updated = members.numbers_from(hub, "SELECT member AS n FROM earlier")
    changed = np.concatenate([updated, np.arange(last, members.last_number(hub)) + 1])
    tally.added, tally.updated = len(changed) - len(updated), len(updated)
    tally.unchanged = table.rows - len(changed) - tally.left_out
    if not overwrite:
        refuse_strangers(hub, loaded, number, updated, tally.updated + tally.unchanged, earlier_columns, context)
    system.members += tally.added
    state.changed_since_fit += len(changed)

    is_large = len(changed) > max(state.members // 10, 2 * _SETTLED_AT_A_TIME)
    has_news = bool(len(changed)) and not filled <= set(state.filled)
    if has_news:
        state.filled = sorted({*state.filled, *filled})
    if is_reshaped or has_news or (len(changed) and (was_empty or is_large or _has_grown(state))):
        schema = members.schema_of(hub)
        is_everyone = was_empty and not tally.left_out
        everyone = rows.derive(schema, functools.partial(_as_members, schema, facts)) if is_everyone else None
        _rematch(hub, context, changed, everyone)
    elif len(changed):
        _settle(hub, changed, context)
        if _has_new_duplicates(state) and not state.is_model_fixed:
            _rematch(hub, context, changed, None)
    tally.members, tally.entities = state.members, state.entities


def _compared(state: State) -> list[list[int]]:
    return [system.compared for system in state.systems if system.members]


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
    cells = {name: as_text(batch[name]) for name in batch.schema.names}
    cells |= {name: from_numpy(np.full(len(batch), value)) for name, value in (facts | {members.ENTITY: 0}).items()}
    cells[members.MEMBER] = from_numpy(np.arange(len(batch)) + before + 1)
    return pa.record_batch([cells.get(name, pa.nulls(len(batch), pa.string())) for name in schema.names], schema)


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
    hub.run(f"PRAGMA mmap_size = {1 << 30}").fetchall()  # it reads thousands of scattered pages, once each
    matcher = Matcher.of(hub)
    for start in range(0, len(changed), _SETTLED_AT_A_TIME):
        context.progress("Comparing", start, len(changed))
        numbers = changed[start : start + _SETTLED_AT_A_TIME]
        old, new = (
            matcher.entries(matcher.records(members.fetch(hub, numbers, table))) for table in ("earlier", "members")
        )
        index.discard(hub, np.setdiff1d(old, new))
        index.add(hub, np.setdiff1d(new, old))
        settle(hub, matcher, numbers, changed)

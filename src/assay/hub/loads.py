"""Loads a table into a hub: stores its rows as new or updated members, and matches those."""

import functools

import numpy as np
import pyarrow as pa

from assay.engine import Table
from assay.errors import AssayError
from assay.hub import columns, index, members
from assay.hub.ids import check_ids, ids_of
from assay.hub.matcher import Matcher, compared_columns
from assay.hub.model import HubTally
from assay.hub.partial_match import settle
from assay.hub.recognition import refuse_strangers
from assay.hub.store import Hub, HubState, System
from assay.matching.model import Model
from assay.sources import Loaded, ReadContext
from assay.values.buffers import Ints, from_numpy
from assay.values.counted import as_text

_SETTLED_AT_A_TIME = 10_000
_SMALL_HUB = 100
"""A model that was fitted on fewer members is fitted again at every load."""
_LARGE_LOAD_SHARE = 10
"""If a large load changes more than one member in this many, it is quicker to match all members afresh."""
_DUPLICATES_BY_CHANCE = 20
"""This many new duplicates, and one in a hundred members, are no reason to fit the model again."""
# The temporary table `earlier` has the old values of the members that this load updates.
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
    """Loads the rows as members of the system `code`, and leaves the counts in `hub.tally`.

    A member keeps its values in the columns that the table lacks. Without `overwrite`, a load that would change most
    of the known members beyond recognition is refused. With `readmit`, members that were removed are loaded too.
    """
    state = hub.state
    table = loaded.table
    id_column = columns.checked_id_column(table.names, id_column, loaded.name)
    check_ids(context.engine, table, id_column, loaded.name)
    tally = hub.tally = HubTally(members=state.members, entities=state.entities)
    if not table.rows:
        if state.model:
            return
        raise AssayError(f"{loaded.name} has no rows, and a hub starts with at least one member.")
    was_empty = not state.members
    last_before = members.last_number(hub)
    inputs_before = _inputs_of_keys(state)
    earlier_columns = compared_columns(state)

    number, places = columns.register(state, code, table.names, id_column)
    system = state.systems[number]
    rows = table.rename(list(map(str, places)))
    filled = _study(state, system, rows, context)
    is_reshaped = _inputs_of_keys(state) != inputs_before
    order = members.UNKNOWN_ORDER if system.day_first is None else int(system.day_first)
    state.date_orders = sorted({*state.date_orders, order})
    facts = {members.SYSTEM: number, members.DAY_FIRST: order}
    _store(hub, rows, rows.names[table.names.index(id_column)], facts, context, readmit=readmit)

    updated = members.numbers_from(hub, "SELECT member AS n FROM earlier")
    added = np.arange(last_before, members.last_number(hub)) + 1
    changed = np.concatenate([updated, added])
    tally.added = len(added)
    tally.updated = len(updated)
    tally.unchanged = table.rows - len(changed) - tally.left_out
    if not overwrite:
        refuse_strangers(hub, loaded, number, updated, tally.updated + tally.unchanged, earlier_columns, context)
    system.members += tally.added
    state.changed_since_fit += len(changed)

    fills_new_column = len(changed) > 0 and not filled <= set(state.filled)
    if fills_new_column:
        state.filled = sorted({*state.filled, *filled})
    if is_reshaped or fills_new_column or (len(changed) and (was_empty or _is_worth_refitting(state, len(changed)))):
        everyone = None
        if was_empty and not tally.left_out:  # The rows are all of the hub's members, so they need not be read back.
            schema = members.schema_of(hub)
            everyone = rows.derive(schema, functools.partial(_as_members, schema, facts))
        _rematch(hub, context, changed, everyone)
    elif len(changed):
        _settle(hub, changed, context)
        if _has_new_duplicates(state) and not state.is_model_fixed:
            _rematch(hub, context, changed, None)
    tally.members = state.members
    tally.entities = state.entities


def _study(state: HubState, system: System, rows: Table, context: ReadContext) -> set[int]:
    """Notes which columns are sensitive and how dates are read. Returns the places that have values to compare."""
    examples = columns.examples_of(context.engine, rows)
    columns.note_sensitive(state, system, examples, context.engine)
    day_first = context.options.day_first
    if day_first is None:
        day_first = columns.shown_order(examples)
    if day_first is not None:
        system.day_first = day_first
    state.latest_year = context.options.latest_year or state.latest_year
    return examples.keys() - {system.id_column}


def _inputs_of_keys(state: HubState) -> tuple[list[list[int]], int | None]:
    """Returns what stored members' keys depend on, besides their values and the model.

    A column that a system gains may take another's place in a field, and `latest_year` decides two-digit years.
    """
    return [system.compared for system in state.systems if system.members], state.latest_year


def _store(
    hub: Hub, rows: Table, id_column: str, facts: dict[str, int], context: ReadContext, *, readmit: bool
) -> None:
    """Inserts and updates the rows. `facts` has their system's number and their date order."""

    def encoded(batch: pa.RecordBatch) -> list[str]:
        cells = pa.record_batch(list(map(as_text, batch.columns)), batch.schema.names)
        return members.encoded(ids_of(batch[id_column]), cells)

    hub.run("CREATE TEMP TABLE IF NOT EXISTS earlier (member INTEGER PRIMARY KEY, system, day_first, cells)")
    hub.run("DELETE FROM earlier")
    hub.run(_KEEP_EARLIER)
    any_removed = bool(hub.value("SELECT 1 FROM removed WHERE system = :system", **facts))
    done = 0
    for texts in context.engine.map(encoded, rows.stream()):
        for text in texts:
            done = min(done + members.AT_A_TIME, rows.rows)
            context.progress("Storing", done, rows.rows)
            if any_removed and readmit:
                hub.run(f"DELETE {_AMONG_REMOVED}", rows=text, **facts)
            elif any_removed:
                hub.tally.left_out += hub.value(f"SELECT count(*) {_AMONG_REMOVED}", rows=text, **facts)
            hub.run(_UPSERT, rows=text, change=hub.change, any_removed=any_removed, **facts)


def _as_members(schema: pa.Schema, facts: dict[str, int], batch: pa.RecordBatch, before: int) -> pa.RecordBatch:
    """Turns rows into a batch of members, as a hub that was empty has just stored them."""
    cells = {name: as_text(batch[name]) for name in batch.schema.names}
    cells |= {name: from_numpy(np.full(len(batch), value)) for name, value in (facts | {members.ENTITY: 0}).items()}
    cells[members.MEMBER] = from_numpy(np.arange(len(batch)) + before + 1)
    return pa.record_batch([cells.get(name, pa.nulls(len(batch), pa.string())) for name in schema.names], schema)


def _is_worth_refitting(state: HubState, changed: int) -> bool:
    """Returns whether the load is large, or the hub has grown enough to teach more and to spread a new fit's cost."""
    is_large = changed > max(state.members // _LARGE_LOAD_SHARE, 2 * _SETTLED_AT_A_TIME)
    return is_large or state.fitted_members < _SMALL_HUB or state.changed_since_fit >= state.fitted_members / 2


def _has_new_duplicates(state: HubState) -> bool:
    """Returns whether the hub has far more duplicates than the model was fitted on."""
    duplicates = state.members - state.entities
    return duplicates > 2 * state.fitted_duplicates + state.members / 100 + _DUPLICATES_BY_CHANCE


def _rematch(hub: Hub, context: ReadContext, changed: Ints, everyone: Table | None) -> None:
    from assay.hub.full_match import rematch

    fixed_model = Model.model_validate(hub.state.model) if hub.state.is_model_fixed else None
    rematch(hub, context, changed, fixed_model, everyone)


def _settle(hub: Hub, changed: Ints, context: ReadContext) -> None:
    """Matches some members at a time. Each is indexed only then, so that none is found before it has an entity."""
    hub.run(f"PRAGMA mmap_size = {1 << 30}").fetchall()  # Thousands of scattered pages are read, once each.
    matcher = Matcher.of(hub)
    for start in range(0, len(changed), _SETTLED_AT_A_TIME):
        context.progress("Comparing", start, len(changed))
        numbers = changed[start : start + _SETTLED_AT_A_TIME]
        old = matcher.entries(matcher.records(members.fetch(hub, numbers, "earlier")))
        new = matcher.entries(matcher.records(members.fetch(hub, numbers)))
        index.discard(hub, np.setdiff1d(old, new))
        index.add(hub, np.setdiff1d(new, old))
        settle(hub, matcher, numbers, changed)

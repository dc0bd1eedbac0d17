"""What a load learns about its columns: their places in the hub, which are sensitive, and the order of their dates."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.errors import AssayError, unknown_name
from assay.hub.places import check_system
from assay.hub.store import HubState, System
from assay.sources import Loaded, ReadContext, ReadOptions
from assay.sources.limits import MAX_COLUMNS
from assay.sources.model import ReadLog
from assay.values.counted import as_text

Examples = Mapping[int, pa.Array]
"""Some values of each column that has any, by the column's place."""
_LIKE_A_VALUE = r"\w@\w+\.\w|^[\W_]*(\d[\W_]*){6,}$"
"""This matches an email address or a long number, which in a column's name mean that the file has no header."""
_SAMPLE_ROWS = 5_000
_TELLING_VALUES = 20
"""With fewer values than this, it is not yet certain whether a column is sensitive."""
_MOST_SOUGHT = 200
"""How many values are taken from a column that the sample finds nearly empty."""


def checked_id_column(names: Sequence[str], wanted: str, table: str) -> str:
    """Returns the table's own spelling of the id column, or raises if the table cannot be loaded by it."""
    found = next((name for name in names if name.casefold() == wanted.casefold()), None)
    if found is None and any(re.search(_LIKE_A_VALUE, name) for name in names):
        # The usual error lists the columns, which would put a member's values into the run's log.
        raise AssayError(
            f"There is no column {wanted!r} in {table}, whose first row looks like a member. If it has no header, "
            "pass --no-header: its columns are then column_1, column_2 and so on."
        )
    if found is None:
        raise unknown_name("column", wanted, names, where=table)
    if len(names) < 2:
        raise AssayError(f"{table} has no column besides its ids. If it has, name its delimiter.")
    return found


def register(state: HubState, code: str, names: Sequence[str], id_column: str) -> tuple[int, list[int]]:
    """Adds a system and its columns, unless known in any letter case. Returns its number, and the columns' places."""
    check_system(code)
    number = state.system(code)
    if number is not None:
        usual = _usual_id_column(state, state.systems[number], names, id_column)
        names = [usual if name == id_column else name for name in names]
        id_column = usual
    known = set(map(str.casefold, state.columns))
    state.columns += [name for name in names if name.casefold() not in known]
    if len(state.columns) > MAX_COLUMNS:
        raise AssayError(f"The hub would have more than {MAX_COLUMNS:,} columns, which is the limit.")
    place_of = {name.casefold(): place for place, name in enumerate(state.columns)}
    if number is None:
        number = len(state.systems)
        state.systems.append(System(code, place_of[id_column.casefold()]))
    system = state.systems[number]
    places = [place_of[name.casefold()] for name in names]
    system.columns = list(dict.fromkeys([*system.columns, *places]))
    return number, places


def _usual_id_column(state: HubState, system: System, names: Sequence[str], id_column: str) -> str:
    """Returns the name that a system's ids are kept under. A load may rename that column, but not pick another."""
    usual = state.columns[system.id_column]
    if id_column.casefold() != usual.casefold():
        has_usual_too = usual.casefold() in map(str.casefold, names)
        is_compared = any(state.columns[place].casefold() == id_column.casefold() for place in system.compared)
        if has_usual_too or is_compared:
            raise AssayError(
                f"The ids of {system.code} have been in the column {usual!r}, and by {id_column!r} its members would "
                "all be added again. Name that column, or another system."
            )
    return usual


def examples_of(engine: Engine, rows: Table) -> Examples:
    """Returns an even sample of rows whose columns are named by place. A nearly empty column is searched whole."""

    def values_in(batch: pa.RecordBatch) -> list[pa.Array]:
        return [text.filter(pc.not_equal(text, "")) for text in map(as_text, batch.columns)]

    def first(found: Iterable[list[pa.Array]]) -> list[pa.Array]:
        return [pa.concat_arrays([pa.concat_arrays(parts)[:_MOST_SOUGHT]]) for parts in zip(*found, strict=True)]

    sample = pa.concat_batches(list(rows.take(np.arange(0, rows.rows, 1 + rows.rows // _SAMPLE_ROWS))))
    found = dict(zip(rows.names, values_in(sample), strict=True))
    sparse = [name for name, values in found.items() if len(values) < _TELLING_VALUES]
    if sparse and len(sample) < rows.rows:
        sought = engine.gather(rows.select(sparse), lambda batch: first([values_in(batch)]), first)
        found |= zip(sparse, first(sought), strict=True)
    return {int(place): values for place, values in found.items() if len(values)}


def shown_order(examples: Examples) -> bool | None:
    """Returns whether the day comes first, going by dates such as 25/12/1990, or None if they do not show it."""
    text = pa.concat_arrays(list(examples.values()))
    day = "(1[3-9]|2[0-9]|3[01])"  # Only a day above 12 cannot be a month.
    month = "(0?[1-9]|1[0-2])"
    year = "([0-9]{2}|[12][0-9]{3})"

    def dates(first: str, second: str) -> int:
        return int(pc.match_substring_regex(text, f"^ *{first}[-/. ]{second}[-/. ]{year}($|[ T])").true_count)

    days_first = dates(day, month)
    months_first = dates(month, day)
    return None if days_first == months_first else days_first > months_first


def note_sensitive(state: HubState, system: System, examples: Examples, engine: Engine) -> None:
    """Profiles the examples, and notes the sensitive columns. One that has been so in any system stays so."""
    if not (unknown := {place: values for place, values in examples.items() if place not in system.judged}):
        return
    from assay.profiling.model import ProfileOptions
    from assay.profiling.table import study_columns
    from assay.progress import silent

    rows = max(map(len, unknown.values()))
    names = [state.columns[place] for place in unknown]
    padded = [pa.concat_arrays([values, pa.nulls(rows - len(values), values.type)]) for values in unknown.values()]
    batch = pa.record_batch(padded, names)
    loaded = Loaded("", "", engine.local.store(batch.schema, [batch]), ReadLog(), None)
    studies = study_columns(loaded, ReadContext(engine.local, ReadOptions(), silent), ProfileOptions(), names)
    for (place, values), study in zip(unknown.items(), studies, strict=True):
        is_sure = len(values) >= _TELLING_VALUES
        is_new_id = place == system.id_column and not system.members
        if is_new_id and (study.mask.is_secret or (study.mask.is_sensitive and is_sure)):
            raise AssayError(
                f"The column {state.columns[place]!r} holds secrets, card numbers, bank accounts or national ids. "
                "A member's id is never masked, and stays in the history and the audit log. Take the ids from another "
                "column, or hash them in a job's `mask` step."
            )
        if study.mask.is_sensitive and place not in state.sensitive:
            state.sensitive.append(place)
        if is_sure:
            system.judged.append(place)

"""What a load tells of its system's columns: their places, which have values, which are sensitive, how dates read."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.errors import AssayError, unknown_name
from assay.hub.places import check_system
from assay.hub.store import State, System
from assay.sources import Loaded, ReadContext, ReadOptions
from assay.sources.limits import MAX_COLUMNS
from assay.sources.model import ReadLog
from assay.values.counted import as_text

Examples = Mapping[int, pa.Array]
"""Some values of each column that has any, by its place in the hub."""
_LIKE_A_VALUE = r"\w@\w+\.\w|^[\W_]*(\d[\W_]*){6,}$"
_SAMPLE_ROWS, _TELLING_VALUES, _MOST_SOUGHT = 5_000, 20, 200


def checked_id_column(names: Sequence[str], wanted: str, table: str) -> str:
    """In the table's own spelling."""
    found = next((name for name in names if name.casefold() == wanted.casefold()), None)
    if found is None and any(re.search(_LIKE_A_VALUE, name) for name in names):  # they stay out of the run's log
        raise AssayError(
            f"There is no column {wanted!r} in {table}, whose first row looks like a member. If it has no header, "
            "pass --no-header: its columns are then column_1, column_2 and so on."
        )
    if found is None:
        raise unknown_name("column", wanted, names, where=table)
    if len(names) < 2:
        raise AssayError(f"{table} has no column besides its ids. If it has, name its delimiter.")
    return found


def register(state: State, code: str, names: Sequence[str], id_column: str) -> tuple[int, list[int]]:
    """The system's number, and the places of its columns. Letter case does not tell either apart."""
    check_system(code)
    number, folded = state.system(code), [name.casefold() for name in names]
    if number is not None:
        system = state.systems[number]
        usual, own = state.columns[system.id_column], id_column.casefold()
        is_another = usual.casefold() in folded or any(state.columns[p].casefold() == own for p in system.compared)
        if own != usual.casefold() and is_another:
            raise AssayError(
                f"The ids of {system.code} have been in the column {usual!r}, and by {id_column!r} its members would "
                "all be added again. Name that column, or another system."
            )
        names, id_column = [usual if name == id_column else name for name in names], usual
    known = set(map(str.casefold, state.columns))
    state.columns += [name for name in names if name.casefold() not in known]
    if len(state.columns) > MAX_COLUMNS:
        raise AssayError(f"The hub would have more than {MAX_COLUMNS:,} columns, which is the limit.")
    by_name = {name.casefold(): place for place, name in enumerate(state.columns)}
    if number is None:
        number = len(state.systems)
        state.systems.append(System(code, by_name[id_column.casefold()]))
    system, places = state.systems[number], [by_name[name.casefold()] for name in names]
    system.columns = list(dict.fromkeys([*system.columns, *places]))
    return number, places


def examples_of(engine: Engine, rows: Table) -> Examples:
    """The rows name their columns by place. One that an even sample finds nearly empty is searched to its end."""

    def values_in(batch: pa.RecordBatch) -> list[pa.Array]:
        return [text.filter(pc.not_equal(text, "")) for text in map(as_text, batch.columns)]

    def first(found: Iterable[list[pa.Array]]) -> list[pa.Array]:
        return [pa.concat_arrays([pa.concat_arrays(parts)[:_MOST_SOUGHT]]) for parts in zip(*found, strict=True)]

    sample = pa.concat_batches(list(rows.take(np.arange(0, rows.rows, 1 + rows.rows // _SAMPLE_ROWS))))
    found = dict(zip(rows.names, values_in(sample), strict=True))
    if len(sample) < rows.rows and (sparse := [name for name in found if len(found[name]) < _TELLING_VALUES]):
        sought = engine.gather(rows.select(sparse), lambda batch: first([values_in(batch)]), first)
        found |= zip(sparse, first(sought), strict=True)
    return {int(place): values for place, values in found.items() if len(values)}


def shown_order(examples: Examples) -> bool | None:
    """Whether the day comes first, if some date such as 25/12/1990 shows it."""
    high, low, end = "(1[3-9]|2[0-9]|3[01])", "(0?[1-9]|1[0-2])", r"[-/. ]([0-9]{2}|[12][0-9]{3})($|[ T])"
    text = pa.concat_arrays(list(examples.values()))
    days, months = (
        pc.sum(pc.match_substring_regex(text, f"^ *{first}[-/. ]{second}{end}")).as_py()
        for first, second in ((high, low), (low, high))
    )
    return None if days == months else days > months


def judge(state: State, system: System, examples: Examples, engine: Engine) -> None:
    """Notes the columns that are sensitive. One that has been so in any system stays so."""
    if not (unknown := {place: values for place, values in examples.items() if place not in system.judged}):
        return
    from assay.profiling.model import ProfileOptions
    from assay.profiling.table import study_columns
    from assay.progress import silent

    rows, names = max(map(len, unknown.values())), [state.columns[place] for place in unknown]
    padded = [pa.concat_arrays([values, pa.nulls(rows - len(values), values.type)]) for values in unknown.values()]
    batch = pa.record_batch(padded, names)
    loaded = Loaded("", "", engine.local.store(batch.schema, [batch]), ReadLog(), None)
    studies = study_columns(loaded, ReadContext(engine.local, ReadOptions(), silent), ProfileOptions(), names)
    for (place, values), study in zip(unknown.items(), studies, strict=True):
        is_sure, is_id = len(values) >= _TELLING_VALUES, place == system.id_column
        if is_id and (study.mask.is_secret or (study.mask.is_sensitive and is_sure)) and not system.members:
            raise AssayError(
                f"The column {state.columns[place]!r} holds secrets, card numbers, bank accounts or national ids. "
                "A member's id is never masked, and stays in the history and the audit log. Take the ids from another "
                "column, or hash them in a job's `mask` step."
            )
        if study.mask.is_sensitive and place not in state.sensitive:
            state.sensitive.append(place)
        system.judged += [place] * is_sure

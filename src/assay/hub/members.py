"""Members between Arrow and SQLite. Thousands cross in one JSON text, which is quicker than a call for each.

A member's cells are an object whose keys are the places of the hub's columns. Its batches name their columns so too.
"""

import json
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from assay.errors import unknown_name
from assay.hub.model import AbsentError
from assay.hub.store import Hub
from assay.sources.columns import joined, json_strings
from assay.values.buffers import Ints, text_buffers

MEMBER, SYSTEM, DAY_FIRST, ENTITY = FACTS = "member", "system", "day_first", "entity"
"""The entity is 0 until there is one. `DAY_FIRST` is 1, 0, or -1 if the member's load did not show the order."""
LISTED = "(SELECT value FROM json_each(:numbers))"
AT_A_TIME = 8_192
_LINES = """SELECT CAST(group_concat('{{"member":' || member || ',"system":' || system || ',"day_first":' || day_first
    || ',"entity":' || coalesce(entity, 0) || ',' || substr(cells, 2), char(10)) AS BLOB)
    FROM {table} LEFT JOIN belonging USING (member) WHERE {condition}"""


def listed(numbers: Ints | Sequence[int]) -> str:
    """For `LISTED`."""
    return json.dumps(np.asarray(numbers).tolist())


def numbers_from(hub: Hub, query: str, /, **parameters: object) -> Ints:
    """The distinct values of a query's column `n`, in order."""
    text = hub.value(f"SELECT json_group_array(n) FROM ({query})", **parameters)
    return np.unique(np.array(json.loads(text), np.int64))


def schema_of(hub: Hub) -> pa.Schema:
    cells = ((str(place), pa.string()) for place in range(len(hub.state.columns)))
    return pa.schema([*((name, pa.int64()) for name in FACTS), *cells])


def encoded(ids: pa.Array, cells: pa.RecordBatch) -> list[str]:
    """Objects from each id to its cells."""
    parts: list[pa.Array | str] = []
    for name, column in zip(cells.schema.names, cells.columns, strict=True):
        parts += [f',"{name}":' if parts else f':{{"{name}":', json_strings(column).fill_null("null")]
    lines = joined(",", json_strings(ids), *parts, "}")
    slices = (text_buffers(lines[start : start + AT_A_TIME])[1] for start in range(0, len(lines), AT_A_TIME))
    return [f"{{{str(data[1:].data, 'utf-8')}}}" for data in slices]


def fetch(hub: Hub, numbers: Ints, table: str = "members") -> pa.RecordBatch:
    """In the order of their numbers, which are sorted."""
    query = _LINES.format(table=table, condition=f"member IN {LISTED}")
    parts = (listed(numbers[start : start + AT_A_TIME]) for start in range(0, len(numbers), AT_A_TIME))
    return pa.concat_batches([_decoded(hub, None), *(_decoded(hub, hub.value(query, numbers=part)) for part in parts)])


def everyone(hub: Hub) -> Iterator[pa.RecordBatch]:
    """In the order of their numbers."""
    query = _LINES.format(table="members", condition="member > :start AND member <= :start + :size")
    for start in range(0, last_number(hub), AT_A_TIME):
        if lines := hub.value(query, start=start, size=AT_A_TIME):
            yield _decoded(hub, lines)


def last_number(hub: Hub) -> int:
    return int(hub.value("SELECT max(member) FROM members") or 0)


def with_their_entities(hub: Hub, numbers: Ints) -> Ints:
    query = f"""SELECT member AS n FROM belonging
        WHERE entity IN (SELECT entity FROM belonging WHERE member IN {LISTED})"""
    return np.union1d(numbers, numbers_from(hub, query, numbers=listed(numbers)))


def names_of(hub: Hub, numbers: Ints | Sequence[int]) -> dict[int, str]:
    found = hub.run(f"SELECT member, system, id FROM members WHERE member IN {LISTED}", numbers=listed(numbers))
    return {member: name_of(hub, system, id) for member, system, id in found}


def name_of(hub: Hub, system: int, id: str) -> str:
    return f"{hub.state.systems[system].code}:{id}"


def parse_name(hub: Hub, name: str) -> tuple[int, str]:
    code, colon, id = name.partition(":")
    if not colon:
        raise AbsentError(f"A member is named CODE:ID, as in {hub.state.systems[0].code}:17.")
    if (system := hub.state.system(code.strip())) is None:
        codes = (each.code for each in hub.state.systems)
        raise AbsentError(str(unknown_name("system", code, codes, where=f"the hub {hub.name}")))
    return system, id.strip()


def is_removed(hub: Hub, name: str) -> bool:
    system, id = parse_name(hub, name)
    return bool(hub.value("SELECT 1 FROM removed WHERE system = :system AND id = :id", system=system, id=id))


def find(hub: Hub, system: int, id: str) -> int | None:
    number: int | None = hub.value("SELECT member FROM members WHERE system = :s AND id = :id", s=system, id=id)
    return number


def number_of(hub: Hub, name: str) -> int:
    if number := find(hub, *parse_name(hub, name)):
        return number
    if is_removed(hub, name):
        raise AbsentError(f"The member {name} was removed from the hub {hub.name}.")
    raise AbsentError(f"There is no member {name} in the hub {hub.name}. Find its name with `assay hub search`.")


def _decoded(hub: Hub, lines: bytes | None) -> pa.RecordBatch:
    if not lines:
        return pa.RecordBatch.from_pylist([], schema_of(hub))
    table = pa.json.read_json(
        pa.BufferReader(lines),
        pa.json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
        pa.json.ParseOptions(explicit_schema=schema_of(hub)),
    )
    (batch,) = table.combine_chunks().to_batches()
    return batch.take(pc.sort_indices(batch[MEMBER]))

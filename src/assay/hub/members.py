"""Moves members between Arrow and SQLite. Thousands go in one JSON text, which is quicker than a call for each.

In SQLite, a member's cells are a JSON object whose keys are the columns' places. A batch of members has the `FACTS`,
and then a column of text for each place, named "0", "1" and so on.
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

MEMBER = "member"
SYSTEM = "system"
DAY_FIRST = "day_first"
"""This is 1 or 0, or `UNKNOWN_ORDER` if the member's load did not show the order of day and month."""
ENTITY = "entity"
"""This is 0 until the member has been matched."""
FACTS = (MEMBER, SYSTEM, DAY_FIRST, ENTITY)
UNKNOWN_ORDER = -1
LISTED = "(SELECT value FROM json_each(:numbers))"
"""SQL for a list of any length, as in `hub.run(f"... WHERE member IN {LISTED}", numbers=listed(numbers))`."""
AT_A_TIME = 8_192
_LINES = """SELECT CAST(group_concat('{{"member":' || member || ',"system":' || system || ',"day_first":' || day_first
    || ',"entity":' || coalesce(entity, 0) || ',' || substr(cells, 2), char(10)) AS BLOB)
    FROM {table} LEFT JOIN belonging USING (member) WHERE {condition}"""


def listed(numbers: Ints | Sequence[int]) -> str:
    return json.dumps(np.asarray(numbers).tolist())


def numbers_from(hub: Hub, query: str, /, **parameters: object) -> Ints:
    """Returns the distinct values of a query's column `n`, in order."""
    text = hub.value(f"SELECT json_group_array(n) FROM ({query})", **parameters)
    return np.unique(np.array(json.loads(text), np.int64))


def schema_of(hub: Hub) -> pa.Schema:
    cells = ((str(place), pa.string()) for place in range(len(hub.state.columns)))
    return pa.schema([*((name, pa.int64()) for name in FACTS), *cells])


def encoded(ids: pa.Array, cells: pa.RecordBatch) -> list[str]:
    """Returns the rows as JSON texts of up to `AT_A_TIME` members, such as `{"17":{"0":"17","1":"Ann"}}`."""
    parts: list[pa.Array | str] = []
    for name, column in zip(cells.schema.names, cells.columns, strict=True):
        before = "," if parts else ":{"
        parts += [f'{before}"{name}":', json_strings(column).fill_null("null")]
    lines = joined(",", json_strings(ids), *parts, "}")
    texts = []
    for start in range(0, len(lines), AT_A_TIME):
        _, data = text_buffers(lines[start : start + AT_A_TIME])
        texts.append("{" + str(data[1:].data, "utf-8") + "}")  # Each line starts with a comma, and the first must not.
    return texts


def fetch(hub: Hub, numbers: Ints, table: str = "members") -> pa.RecordBatch:
    """Returns the members with these sorted numbers, in that order."""
    query = _LINES.format(table=table, condition=f"member IN {LISTED}")
    parts = (listed(numbers[start : start + AT_A_TIME]) for start in range(0, len(numbers), AT_A_TIME))
    return pa.concat_batches([_decoded(hub, None), *(_decoded(hub, hub.value(query, numbers=part)) for part in parts)])


def everyone(hub: Hub) -> Iterator[pa.RecordBatch]:
    query = _LINES.format(table="members", condition="member > :start AND member <= :start + :size")
    for start in range(0, last_number(hub), AT_A_TIME):
        if lines := hub.value(query, start=start, size=AT_A_TIME):
            yield _decoded(hub, lines)


def last_number(hub: Hub) -> int:
    return int(hub.value("SELECT max(member) FROM members") or 0)


def entity_of(hub: Hub, member: int) -> int:
    return int(hub.value("SELECT entity FROM belonging WHERE member = :member", member=member))


def with_their_entities(hub: Hub, numbers: Ints) -> Ints:
    """Returns these members together with all the others in their entities, in order."""
    query = f"""SELECT member AS n FROM belonging
        WHERE entity IN (SELECT entity FROM belonging WHERE member IN {LISTED})"""
    return np.union1d(numbers, numbers_from(hub, query, numbers=listed(numbers)))


def names_of(hub: Hub, numbers: Ints | Sequence[int]) -> dict[int, str]:
    found = hub.run(f"SELECT member, system, id FROM members WHERE member IN {LISTED}", numbers=listed(numbers))
    return {member: name_of(hub, system, id) for member, system, id in found}


def name_of(hub: Hub, system: int, id: str) -> str:
    return f"{hub.state.systems[system].code}:{id}"


def parse_name(hub: Hub, name: str) -> tuple[int, str]:
    """Splits a name such as `crm:17` into the system's number and the id."""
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

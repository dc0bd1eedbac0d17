"""Members as people see them. Every value that a hub shows is masked here."""

from collections.abc import Iterable
from datetime import datetime

import pyarrow as pa

from assay.hub.members import ENTITY, FACTS, LISTED, MEMBER, listed, name_of
from assay.hub.model import Member, Values
from assay.hub.store import Hub
from assay.values.classes.secret_names import values_test
from assay.values.masking import Mask

MOST_MEMBERS = 1_000
_MEMBERS = f"""SELECT member, system, id, first.time, latest.time FROM members
    JOIN changes AS first ON first.change = added JOIN changes AS latest ON latest.change = updated
    WHERE member IN {LISTED}"""


def shown(hub: Hub, places: Iterable[int], value: str, show_sensitive: bool) -> str:
    """Returns a value under the strictest mask of the columns that it may have come from."""
    if show_sensitive:
        return value
    mask = max((_mask(hub, place, value) for place in places), default=Mask.FOUND)
    return mask(value)


def _mask(hub: Hub, place: int, value: str) -> Mask:
    """Returns the mask for a value of one column.

    The hub stores only that a column is sensitive. Whether it holds secrets is judged by its name each time, so that a
    name that a later Assay knows as a secret's is masked in old hubs too.
    """
    is_sensitive = place in hub.state.sensitive
    are_secrets = values_test(hub.state.columns[place])
    if are_secrets and (is_sensitive or are_secrets([value.strip()])):
        return Mask.WHOLE
    return Mask.ALL_BUT_END if is_sensitive else Mask.FOUND


def values_of(hub: Hub, members: pa.RecordBatch, show_sensitive: bool) -> list[Values]:
    return [
        {
            hub.state.columns[int(key)]: shown(hub, [int(key)], value, show_sensitive)
            for key, value in row.items()
            if value
        }
        for row in members.drop_columns(list(FACTS)).to_pylist()
    ]


def described(hub: Hub, members: pa.RecordBatch, show_sensitive: bool) -> list[Member]:
    numbers = members[MEMBER].to_pylist()
    stored = {number: facts for number, *facts in hub.run(_MEMBERS, numbers=listed(numbers))}
    rows = zip(numbers, members[ENTITY].to_pylist(), values_of(hub, members, show_sensitive), strict=True)
    found = []
    for number, entity, values in rows:
        system, id, added, updated = stored[number]
        name = name_of(hub, system, id)
        found.append(Member(name, entity, datetime.fromisoformat(added), datetime.fromisoformat(updated), values))
    return found

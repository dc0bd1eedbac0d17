"""Members as people see them. Every value that a hub shows passes through here."""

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
    """For a value from one of these columns."""
    return value if show_sensitive else max((_mask(hub, place, value) for place in places), default=Mask.FOUND)(value)


def _mask(hub: Hub, place: int, value: str) -> Mask:
    """The hub notes only that a column is sensitive. Its name tells whether it holds secrets, also in a hub that was
    loaded before that name was known as a secret's."""
    is_sensitive, are_secrets = place in hub.state.sensitive, values_test(hub.state.columns[place])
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
    facts = {
        member: (name_of(hub, system, id), datetime.fromisoformat(added), datetime.fromisoformat(updated))
        for member, system, id, added, updated in hub.run(_MEMBERS, numbers=listed(numbers))
    }
    rows = zip(numbers, members[ENTITY].to_pylist(), values_of(hub, members, show_sensitive), strict=True)
    return [Member(facts[number][0], entity, *facts[number][1:], values) for number, entity, values in rows]

"""An entity with its history, the stewards' decisions, and the pairs that wait for one."""

from datetime import datetime

import numpy as np

from assay.hub import members
from assay.hub.golden import Layout
from assay.hub.matcher import Matcher
from assay.hub.members import LISTED, SYSTEM, listed
from assay.hub.model import AbsentError, Clue, Decision, Doubt, Entity, Event
from assay.hub.showing import MOST_MEMBERS, described, shown
from assay.hub.store import Hub
from assay.matching.explaining import explain
from assay.matching.model import Field
from assay.matching.records import column_for
from assay.matching.scoring import probability

_MOST_EVENT_ROWS = 5_000
_DECISIONS = "SELECT id, one, other, is_same, user, time FROM decisions JOIN changes USING (change)"
_EVENTS = f"""WITH RECURSIVE line (entity) AS (
        SELECT :entity UNION SELECT successors.entity FROM successors JOIN line ON successor = line.entity)
    SELECT change, time, user, action, kind, entity, other, system, id FROM events JOIN changes USING (change)
    WHERE entity IN line OR other IN line ORDER BY events.rowid DESC LIMIT {_MOST_EVENT_ROWS}"""


def entity(hub: Hub, reference: str, *, show_sensitive: bool = False) -> Entity:
    """By its id, an id that it has succeeded, or one of its members."""
    found = _entity_id(hub, reference.strip())
    numbers = members.numbers_from(hub, "SELECT member AS n FROM belonging WHERE entity = :entity", entity=found)
    if not len(numbers):
        raise AbsentError(f"The entity {found} has ended: all its members were removed.")
    batch, layout = members.fetch(hub, numbers), Layout.of(hub, lined_up=True)
    (golden,) = layout.survivorship(hub).survivors(layout.rows(batch)).to_pylist()
    sources = dict(zip(layout.schema.names[2:], layout.sources, strict=True))
    decided = f"{_DECISIONS} WHERE one IN {LISTED} OR other IN {LISTED} ORDER BY id"
    return Entity(
        found,
        len(numbers),
        described(hub, batch[:MOST_MEMBERS], show_sensitive),
        {n: shown(hub, sources[n], golden[n], show_sensitive) for n in layout.golden_columns(hub) if golden[n]},
        _decisions(hub, decided, numbers=listed(numbers)),
        _history(hub, found),
    )


def decisions(hub: Hub, after: int, limit: int) -> list[Decision]:
    return _decisions(hub, f"{_DECISIONS} WHERE id > :after ORDER BY id LIMIT :limit", after=after, limit=limit)


def doubts(hub: Hub, after: int, limit: int, *, show_sensitive: bool = False) -> list[Doubt]:
    query = "SELECT id, one, other, odds FROM doubts WHERE id > :after ORDER BY id LIMIT :limit"
    if not (rows := hub.run(query, after=after, limit=limit).fetchall()):
        return []
    ids, one, other, odds = map(np.array, zip(*rows, strict=True))
    numbers, matcher = np.union1d(one, other), Matcher.of(hub)
    batch, left, right = members.fetch(hub, numbers), numbers.searchsorted(one), numbers.searchsorted(other)
    people, systems = described(hub, batch, show_sensitive), batch[SYSTEM].to_pylist()

    def value_of(field: Field, place: int) -> str | None:
        return people[place].values.get(column_for(field, list(matcher.columns[systems[place]])) or "")

    found = []
    for pair, evidence in enumerate(explain(matcher.scorer, matcher.records(batch), left, right, value_of)):
        first, second, chance = people[left[pair]], people[right[pair]], round(float(probability(odds[pair])), 4)
        clues = [Clue(e.field, e.left, e.right, e.level, e.weight, e.reasons) for e in evidence.fields]
        found.append(Doubt(int(ids[pair]), first, second, first.entity_id == second.entity_id, chance, clues))
    return found


def _entity_id(hub: Hub, reference: str) -> int:
    if ":" in reference:
        number = members.number_of(hub, reference)
        return int(hub.value("SELECT entity FROM belonging WHERE member = :member", member=number))
    if not (reference.isascii() and reference.isdigit() and 0 < int(reference) <= hub.state.last_entity):
        raise AbsentError(f"There is no entity {reference} in the hub {hub.name}. Give its id, or a member as CODE:ID.")
    found = int(reference)
    while successor := hub.value("SELECT successor FROM successors WHERE entity = :entity", entity=found):
        found = successor
    return found


def _decisions(hub: Hub, query: str, **parameters: object) -> list[Decision]:
    rows = hub.run(query, **parameters).fetchall()
    names = members.names_of(hub, [member for row in rows for member in row[1:3]])
    return [
        Decision(id, [names[one], names[other]], bool(is_same), user, datetime.fromisoformat(time))
        for id, one, other, is_same, user, time in rows
    ]


def _history(hub: Hub, found: int) -> list[Event]:
    """A row is stored for each member of an event."""
    events: dict[tuple[object, ...], Event] = {}
    for change, time, *facts, system, id in reversed(hub.run(_EVENTS, entity=found).fetchall()):
        user, action, kind, own, other = facts
        event = Event(datetime.fromisoformat(time), user, action, kind, own, other, [])
        events.setdefault((change, *facts), event).members.append(members.name_of(hub, system, id))
    return list(events.values())

"""Looks up an entity with its history, the stewards' decisions, and the doubtful pairs that wait for one."""

from datetime import datetime

import numpy as np

from assay.hub import members
from assay.hub.display import MOST_MEMBERS, described, shown
from assay.hub.golden import GoldenLayout
from assay.hub.matcher import Matcher
from assay.hub.members import LISTED, SYSTEM, listed
from assay.hub.model import AbsentError, Decision, Doubt, Entity, Event, FieldComparison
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
    """Returns an entity, given its id, an id that merged into it, or the name of one of its members."""
    found = _entity_id(hub, reference.strip())
    numbers = members.numbers_from(hub, "SELECT member AS n FROM belonging WHERE entity = :entity", entity=found)
    if not len(numbers):
        raise AbsentError(f"The entity {found} has ended: all its members were removed.")
    batch = members.fetch(hub, numbers)
    layout = GoldenLayout.of(hub, lined_up=True)
    [golden] = layout.survivorship(hub).survivors(layout.rows(batch)).to_pylist()
    filled = [name for name in layout.golden_columns(hub) if golden[name]]
    decided = f"{_DECISIONS} WHERE one IN {LISTED} OR other IN {LISTED} ORDER BY id"
    return Entity(
        entity_id=found,
        size=len(numbers),
        members=described(hub, batch[:MOST_MEMBERS], show_sensitive),
        golden={name: shown(hub, layout.sources[name], golden[name], show_sensitive) for name in filled},
        decisions=_decisions(hub, decided, numbers=listed(numbers)),
        history=_history(hub, found),
    )


def decisions(hub: Hub, after: int, limit: int) -> list[Decision]:
    return _decisions(hub, f"{_DECISIONS} WHERE id > :after ORDER BY id LIMIT :limit", after=after, limit=limit)


def doubts(hub: Hub, after: int, limit: int, *, show_sensitive: bool = False) -> list[Doubt]:
    query = "SELECT id, one, other, odds FROM doubts WHERE id > :after ORDER BY id LIMIT :limit"
    if not (rows := hub.run(query, after=after, limit=limit).fetchall()):
        return []
    ids, one, other, odds = map(np.array, zip(*rows, strict=True))
    numbers = np.union1d(one, other)
    left = numbers.searchsorted(one)
    right = numbers.searchsorted(other)
    batch = members.fetch(hub, numbers)
    people = described(hub, batch, show_sensitive)
    systems = batch[SYSTEM].to_pylist()
    matcher = Matcher.of(hub)

    def value_of(field: Field, place: int) -> str | None:
        return people[place].values.get(column_for(field, list(matcher.columns[systems[place]])) or "")

    found = []
    for pair, evidence in enumerate(explain(matcher.scorer, matcher.records(batch), left, right, value_of)):
        first, second = people[left[pair]], people[right[pair]]
        chance = round(float(probability(odds[pair])), 4)
        clues = [FieldComparison(e.field, e.left, e.right, e.level, e.weight, e.reasons) for e in evidence.fields]
        found.append(Doubt(int(ids[pair]), first, second, first.entity_id == second.entity_id, chance, clues))
    return found


def _entity_id(hub: Hub, reference: str) -> int:
    if ":" in reference:
        return members.entity_of(hub, members.number_of(hub, reference))
    if not (reference.isascii() and reference.isdigit() and 0 < int(reference) <= hub.state.last_entity):
        raise AbsentError(f"There is no entity {reference} in the hub {hub.name}. Give its id, or a member as CODE:ID.")
    found = int(reference)
    while successor := hub.value("SELECT successor FROM successors WHERE entity = :entity", entity=found):
        found = successor
    return found


def _decisions(hub: Hub, query: str, **parameters: object) -> list[Decision]:
    rows = hub.run(query, **parameters).fetchall()
    names = members.names_of(hub, [member for _, one, other, *_ in rows for member in (one, other)])
    return [
        Decision(id, [names[one], names[other]], bool(is_same), user, datetime.fromisoformat(time))
        for id, one, other, is_same, user, time in rows
    ]


def _history(hub: Hub, found: int) -> list[Event]:
    """Returns an entity's events, oldest first. The table has a row for each member of an event."""
    events: dict[tuple[object, ...], Event] = {}
    rows = hub.run(_EVENTS, entity=found).fetchall()
    for change, time, user, action, kind, own, other, system, id in reversed(rows):
        event = Event(datetime.fromisoformat(time), user, action, kind, own, other, [])
        events.setdefault((change, kind, own, other), event).members.append(members.name_of(hub, system, id))
    return list(events.values())

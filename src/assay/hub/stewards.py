"""What stewards do: decide on pairs of members, and remove members for good."""

import collections
import itertools
from collections.abc import Sequence
from typing import Literal

import numpy as np

from assay.errors import AssayError
from assay.hub import index, members
from assay.hub.matcher import Matcher, forget
from assay.hub.members import LISTED, listed
from assay.hub.model import AbsentError, ClashError, EventKind, Ruling
from assay.hub.partial_match import settle
from assay.hub.store import Hub

_PAIR = "one = :one AND other = :other"
_NOBODY = np.zeros(0, np.int64)
_WORDS: dict[int | None, Literal["linked", "unlinked"]] = {1: "linked", 0: "unlinked"}


def decide(hub: Hub, names: Sequence[str], is_same: bool | None) -> Ruling:
    """Links or unlinks two members, in place of any earlier decision on them. `is_same=None` only withdraws that."""
    numbers = [members.number_of(hub, name) for name in names]
    if len(numbers) != 2 or numbers[0] == numbers[1]:
        raise AssayError("A decision is about two different members. Name both, as CODE:ID.")
    pair = {"one": min(numbers), "other": max(numbers)}
    was = _WORDS.get(hub.value(f"DELETE FROM decisions WHERE {_PAIR} RETURNING is_same", **pair))
    if is_same is not None:
        _check_consistent(hub, *numbers, is_same=is_same)
        insert = "INSERT INTO decisions VALUES (NULL, :one, :other, :is_same, :change)"
        hub.run(insert, **pair, is_same=is_same, change=hub.change)
    elif was is None:
        raise AbsentError(f"There is no decision on {' and '.join(names)}. See `assay hub decisions {hub.name}`.")
    _record_event(hub, "withdrawn" if is_same is None else _WORDS[is_same], *numbers)
    settle(hub, Matcher.of(hub), np.sort(numbers), _NOBODY)
    named = members.names_of(hub, numbers)
    entities = {named[number]: members.entity_of(hub, number) for number in numbers}
    return Ruling(entities, was, hub.tally.merges, hub.tally.splits)


def remove(hub: Hub, names: Sequence[str]) -> list[str]:
    """Removes members for good, and returns the names of those that had not been removed before.

    Entities that only they held together split. Call `Hub.scrub` afterwards, or the values stay in the file.
    """
    present = [members.number_of(hub, name) for name in names if not members.is_removed(hub, name)]
    numbers = np.unique(np.array(present, np.int64))
    named = members.names_of(hub, numbers)
    rest = np.setdiff1d(members.with_their_entities(hub, numbers), numbers)
    matcher = Matcher.of(hub)
    records = matcher.records(members.fetch(hub, numbers))
    index.discard(hub, matcher.entries(records))
    forget(hub, matcher.scorer, records)
    for number in numbers.tolist():
        _record_event(hub, "removed", number)
        entity = hub.value("DELETE FROM belonging WHERE member = :member RETURNING entity", member=number)
        if not hub.value("SELECT 1 FROM belonging WHERE entity = :entity", entity=entity):
            hub.state.entities -= 1
    given = listed(numbers)
    hub.run(f"INSERT INTO removed SELECT system, id FROM members WHERE member IN {LISTED}", numbers=given)
    for (system,) in hub.run(f"DELETE FROM members WHERE member IN {LISTED} RETURNING system", numbers=given):
        hub.state.systems[system].members -= 1
    for table in ("decisions", "doubts"):
        hub.run(f"DELETE FROM {table} WHERE one IN {LISTED} OR other IN {LISTED}", numbers=given)
    if len(rest):
        settle(hub, matcher, rest, _NOBODY)
    return list(named.values())


def _record_event(hub: Hub, kind: EventKind, member: int, partner: int | None = None) -> None:
    entity = members.entity_of(hub, member)
    other = members.entity_of(hub, partner) if partner else None
    insert = "INSERT INTO events SELECT :change, :kind, :entity, :other, system, id FROM members WHERE member = :n"
    for number in filter(None, (member, partner)):
        hub.run(insert, change=hub.change, kind=kind, entity=entity, other=other, n=number)


def _check_consistent(hub: Hub, one: int, other: int, *, is_same: bool) -> None:
    """Raises if, with this decision, a chain of links would join two members that are unlinked."""
    ones = _chains_from(hub, one)
    if not is_same:
        if other in ones:
            raise _clash(hub, "unlinked", one, other, [ones[other]], None)
        return
    others = _chains_from(hub, other)
    query = f"SELECT one, other FROM decisions WHERE NOT is_same AND one IN {LISTED}"
    for first, second in hub.run(query, numbers=listed([*ones, *others])).fetchall():
        for near, far in ((first, second), (second, first)):
            if near in ones and far in others:
                raise _clash(hub, "linked", one, other, [ones[near], others[far]], (near, far))


def _chains_from(hub: Hub, start: int) -> dict[int, list[int]]:
    """Returns each member that links lead to from `start`, with a shortest chain of members that leads there."""
    query = """SELECT other FROM decisions WHERE one = :member AND is_same
        UNION SELECT one FROM decisions WHERE other = :member AND is_same"""
    chains = {start: [start]}
    waiting = collections.deque([start])
    while waiting:
        member = waiting.popleft()
        for (found,) in hub.run(query, member=member).fetchall():
            if found not in chains:
                chains[found] = [*chains[member], found]
                waiting.append(found)
    return chains


def _clash(
    hub: Hub, verb: str, one: int, other: int, chains: list[list[int]], apart: tuple[int, int] | None
) -> ClashError:
    names = members.names_of(hub, [one, other, *itertools.chain(*chains)])
    standing = [f"{names[a]} is linked to {names[b]}" for chain in chains for a, b in itertools.pairwise(chain)]
    if apart:
        near, far = apart
        standing.append(f"{names[near]} is unlinked from {names[far]}")
    return ClashError(
        f"{names[one]} and {names[other]} cannot be {verb} while {' and '.join(standing)}. "
        "Take back one of these decisions first, with `assay hub withdraw`."
    )

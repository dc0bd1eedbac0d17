"""Stewards' decisions on pairs of members, and removing members for good."""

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
from assay.hub.settling import settle
from assay.hub.store import Hub

_PAIR = "one = :one AND other = :other"
_NOBODY = np.zeros(0, np.int64)
_WORDS: dict[int | None, Literal["linked", "unlinked"]] = {1: "linked", 0: "unlinked"}


def decide(hub: Hub, names: Sequence[str], is_same: bool | None) -> Ruling:
    """It takes the place of an earlier decision on the pair. None only withdraws that."""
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
    _note(hub, "withdrawn" if is_same is None else _WORDS[is_same], numbers)
    settle(hub, Matcher.of(hub), np.sort(numbers), _NOBODY)
    named = members.names_of(hub, numbers)
    return Ruling({named[each]: _entity_of(hub, each) for each in numbers}, was, hub.tally.merges, hub.tally.splits)


def remove(hub: Hub, names: Sequence[str]) -> list[str]:
    """Gives those that were still there. `Hub.scrub` must follow. What was held together only by them falls apart."""
    numbers = np.unique(
        np.array([members.number_of(hub, n) for n in names if not members.is_removed(hub, n)], np.int64)
    )
    matcher, named, given = Matcher.of(hub), members.names_of(hub, numbers), listed(numbers)
    rest = np.setdiff1d(members.with_their_entities(hub, numbers), numbers)
    records = matcher.records(members.fetch(hub, numbers))
    index.discard(hub, matcher.entries(records))
    forget(hub, matcher.scorer, records)
    for number in numbers.tolist():
        _note(hub, "removed", [number])
        entity = hub.value("DELETE FROM belonging WHERE member = :member RETURNING entity", member=number)
        hub.state.entities -= not hub.value("SELECT 1 FROM belonging WHERE entity = :entity", entity=entity)
    hub.run(f"INSERT INTO removed SELECT system, id FROM members WHERE member IN {LISTED}", numbers=given)
    for (system,) in hub.run(f"DELETE FROM members WHERE member IN {LISTED} RETURNING system", numbers=given):
        hub.state.systems[system].members -= 1
    for table in ("decisions", "doubts"):
        hub.run(f"DELETE FROM {table} WHERE one IN {LISTED} OR other IN {LISTED}", numbers=given)
    if len(rest):
        settle(hub, matcher, rest, _NOBODY)
    return list(named.values())


def _entity_of(hub: Hub, member: int) -> int:
    return int(hub.value("SELECT entity FROM belonging WHERE member = :member", member=member))


def _note(hub: Hub, kind: EventKind, numbers: Sequence[int]) -> None:
    entity, other = [*(_entity_of(hub, number) for number in numbers), None][:2]
    for number in numbers:
        insert = "INSERT INTO events SELECT :change, :kind, :entity, :other, system, id FROM members WHERE member = :n"
        hub.run(insert, change=hub.change, kind=kind, entity=entity, other=other, n=number)


def _check_consistent(hub: Hub, one: int, other: int, *, is_same: bool) -> None:
    """No chain of links may join two members that are unlinked."""
    ones, others = _chains_from(hub, one), _chains_from(hub, other)
    if not is_same and other in ones:
        raise _clash(hub, "unlinked", one, other, [ones[other]], [])
    query = f"SELECT one, other FROM decisions WHERE NOT is_same AND one IN {LISTED}"
    for pair in hub.run(query, numbers=listed([*ones, *others])).fetchall() if is_same else ():
        for near, far in (pair, pair[::-1]):
            if near in ones and far in others:
                raise _clash(hub, "linked", one, other, [ones[near], others[far]], [near, far])


def _chains_from(hub: Hub, start: int) -> dict[int, list[int]]:
    """Each member that links lead to, with a shortest way there."""
    query = """SELECT other FROM decisions WHERE one = :member AND is_same
        UNION SELECT one FROM decisions WHERE other = :member AND is_same"""
    chains, waiting = {start: [start]}, collections.deque([start])
    while waiting:
        for (found,) in hub.run(query, member=(member := waiting.popleft())).fetchall():
            if found not in chains:
                chains[found] = [*chains[member], found]
                waiting.append(found)
    return chains


def _clash(hub: Hub, verb: str, one: int, other: int, chains: list[list[int]], apart: list[int]) -> ClashError:
    names = members.names_of(hub, [one, other, *itertools.chain(*chains)])
    standing = [f"{names[a]} is linked to {names[b]}" for chain in chains for a, b in itertools.pairwise(chain)]
    standing += [f"{names[apart[0]]} is unlinked from {names[apart[1]]}"] if apart else []
    return ClashError(
        f"{names[one]} and {names[other]} cannot be {verb} while {' and '.join(standing)}. "
        "Take back one of these decisions first, with `assay hub withdraw`."
    )

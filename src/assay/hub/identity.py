"""Gives clusters the entity ids that last from one matching to the next.

An id goes to the cluster that has most of its entity's unchanged members. A cluster that gets several ids keeps the
oldest, and the others lead to it from then on. When an entity splits, each id that had merged into it follows its own
members, so undoing a merge gives them their ids back. A cluster that gets no id is given a new one.
"""

import numpy as np

from assay.hub.members import LISTED, listed, numbers_from
from assay.hub.pairs import firsts_of, packed, seconds_of
from assay.hub.store import Hub
from assay.values.buffers import Bools, Ints

_AT_A_TIME = 1 << 18
_PAIRS = "(SELECT value >> 32 AS key, value & 0xFFFFFFFF AS value FROM json_each(:numbers))"
_NOTE_MOVES = f"""INSERT INTO events SELECT :change, :kind, entity, value, system, id
    FROM {_PAIRS} CROSS JOIN belonging ON belonging.member = key CROSS JOIN members ON members.member = key"""
# Each id that leads to one of the entities, with the members that it had when it was merged away.
_MERGED = """WITH RECURSIVE line (entity, root) AS (
        SELECT value, value FROM json_each(:numbers)
        UNION SELECT successors.entity, root FROM line JOIN successors ON successor = line.entity),
    merged AS (SELECT *, rank() OVER (PARTITION BY entity ORDER BY change DESC) AS age
        FROM line CROSS JOIN events USING (entity) WHERE kind = 'merged' AND entity != root)"""
# Each of those ids, packed with each such member.
_FORMER = f"{_MERGED} SELECT entity << 32 | member AS n FROM merged CROSS JOIN members USING (system, id) WHERE age = 1"
# The members that are older than the first of those merges.
_EARLY = f"""{_MERGED} SELECT member AS n FROM (SELECT root, min(change) AS since FROM merged WHERE age = 1 GROUP BY 1)
    CROSS JOIN belonging ON entity = root CROSS JOIN members USING (member) WHERE added < since"""
_NONE = np.iinfo(np.int64).max


def assign(hub: Hub, members: Ints, clusters: Ints, before: Ints, is_changed: Bools) -> None:
    """Stores the entity of each member, with the merges and splits that this makes.

    The arrays have a value for each of the sorted `members`. `before` is its entity so far, or 0 for a new member, and
    all members of those entities must be there. `is_changed` says that it has new values.
    """
    _, labels = np.unique(clusters, return_inverse=True)
    known = np.flatnonzero(before)
    is_steady = ~is_changed
    former_ids, holders, is_founder = _before_merging(hub, members, _splitting(before[known], labels[known]))
    old_ids, heirs = _heirs(before[known], labels[known], is_steady[known], (is_founder & is_steady)[known])
    former_ids, former_heirs = _heirs(former_ids, labels[holders], is_steady[holders])

    # Each cluster takes the oldest current id that it inherits, or else the oldest former one, or else a new one.
    ids, regained = np.full((2, labels.max(initial=-1) + 1), _NONE)
    np.minimum.at(ids, heirs, old_ids)
    np.minimum.at(regained, former_heirs, former_ids)
    gained = int((ids == _NONE).sum())
    ids = np.where(ids == _NONE, regained, ids)
    is_fresh = ids == _NONE
    fresh = int(is_fresh.sum())
    ids[is_fresh] = hub.state.last_entity + 1 + np.arange(fresh)
    after = ids[labels]
    successors = ids[heirs]

    # A member that follows its old id has merged, and one that goes elsewhere has split off.
    moved = known[after[known] != before[known]]
    is_merged = after[moved] == successors[old_ids.searchsorted(before[moved])]
    split = moved[~is_merged]
    _for_pairs(hub, _NOTE_MOVES, members[split], after[split], change=hub.change, kind="split")
    _for_pairs(hub, _NOTE_MOVES, members[moved[is_merged]], after[moved[is_merged]], change=hub.change, kind="merged")
    _for_pairs(hub, f"REPLACE INTO belonging SELECT * FROM {_PAIRS}", members[after != before], after[after != before])
    _lead(hub, old_ids, successors)
    _lead(hub, former_ids, ids[former_heirs])
    revived = former_ids[former_ids == ids[former_heirs]]
    hub.run(f"DELETE FROM successors WHERE entity IN {LISTED}", numbers=listed(revived))

    retired = int((successors != old_ids).sum())
    hub.state.last_entity += fresh
    hub.state.entities += gained - retired
    hub.tally.merges += retired
    hub.tally.splits += len(np.unique(packed(before[split], after[split])))


def _lead(hub: Hub, ids: Ints, successors: Ints) -> None:
    """Stores that each id leads to its successor, where that is another id."""
    is_led = ids != successors
    _for_pairs(hub, f"REPLACE INTO successors SELECT * FROM {_PAIRS}", ids[is_led], successors[is_led])


def _splitting(entities: Ints, labels: Ints) -> Ints:
    """Returns the entities whose members are now in more than one cluster."""
    distinct, parts = np.unique(firsts_of(np.unique(packed(entities, labels))), return_counts=True)
    return distinct[parts > 1]


def _before_merging(hub: Hub, members: Ints, entities: Ints) -> tuple[Ints, Ints, Bools]:
    """Looks up what these entities were made of.

    It returns the ids that merged into them, once for each member that had the id; the positions of those members; and
    for all `members`, whether each is a founder, which had the entity's own id before any merge.
    """
    pairs = numbers_from(hub, _FORMER, numbers=listed(entities))
    pairs = pairs[np.isin(seconds_of(pairs), members)]
    holders = members.searchsorted(seconds_of(pairs))
    is_founder = np.isin(members, numbers_from(hub, _EARLY, numbers=listed(entities)))
    is_founder[holders] = False
    return firsts_of(pairs), holders, is_founder


def _heirs(entities: Ints, labels: Ints, *votes: Bools) -> tuple[Ints, Ints]:
    """Returns the distinct entities in order, and the cluster that inherits each one's id.

    That is the cluster with most members that have the last of the `votes`. Ties go by the earlier votes, then by its
    number of the entity's members, and then to the cluster with the oldest of them.
    """
    shares, oldest, share_of, sizes = np.unique(
        packed(entities, labels), return_index=True, return_inverse=True, return_counts=True
    )
    counts = (-np.bincount(share_of[each], minlength=len(shares)) for each in votes)
    ranked = shares[np.lexsort((oldest, -sizes, *counts, firsts_of(shares)))]
    distinct, best = np.unique(firsts_of(ranked), return_index=True)
    return distinct, seconds_of(ranked[best])


def _for_pairs(hub: Hub, sql: str, keys: Ints, values: Ints, **parameters: object) -> None:
    """Runs a statement that reads the columns `key` and `value` from `_PAIRS`."""
    pairs = packed(keys, values)
    for start in range(0, len(pairs), _AT_A_TIME):
        hub.run(sql, numbers=listed(pairs[start : start + _AT_A_TIME]), **parameters)

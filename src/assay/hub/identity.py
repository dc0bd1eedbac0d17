"""From clusters to entity ids that last.

An id goes to the cluster that has most of its entity's unchanged members. A cluster that gets several keeps the oldest,
and the others lead to it from then on. When an entity splits, each id that merged into it follows its own members, so
undoing a merge gives them their ids again. A cluster that gets no id has a new one.
"""

import numpy as np

from assay.hub.members import LISTED, listed, numbers_from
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
_FORMER = f"{_MERGED} SELECT entity << 32 | member AS n FROM merged CROSS JOIN members USING (system, id) WHERE age = 1"
_EARLY = f"""{_MERGED} SELECT member AS n FROM (SELECT root, min(change) AS since FROM merged WHERE age = 1 GROUP BY 1)
    CROSS JOIN belonging ON entity = root CROSS JOIN members USING (member) WHERE added < since"""
_NONE = np.iinfo(np.int64).max


def assign(hub: Hub, members: Ints, clusters: Ints, before: Ints, is_changed: Bools) -> None:
    """`members` are in order, and include all of their entities `before`, which is 0 for a new member."""
    _, labels = np.unique(clusters, return_inverse=True)
    known = np.flatnonzero(before)
    formers, places, is_founder = _before_merging(hub, members, _splitting(before[known], labels[known]))
    olds, heirs = _heirs(before[known], labels[known], ~is_changed[known], (is_founder & ~is_changed)[known])
    formers, followed = _heirs(formers, labels[places], ~is_changed[places])
    ids, regained = np.full((2, labels.max(initial=-1) + 1), _NONE)
    np.minimum.at(ids, heirs, olds)
    np.minimum.at(regained, followed, formers)
    gained = int((ids == _NONE).sum())
    ids = np.where(ids == _NONE, regained, ids)
    is_fresh = ids == _NONE
    ids[is_fresh] = hub.state.last_entity + 1 + np.arange(fresh := int(is_fresh.sum()))
    after, successors = ids[labels], ids[heirs]

    moved = known[after[known] != before[known]]
    is_merged = after[moved] == successors[olds.searchsorted(before[moved])]
    for kind, own in (("split", moved[~is_merged]), ("merged", moved[is_merged])):
        _for_pairs(hub, _NOTE_MOVES, members[own], after[own], change=hub.change, kind=kind)
    _for_pairs(hub, f"REPLACE INTO belonging SELECT * FROM {_PAIRS}", members[after != before], after[after != before])
    retired = int((successors != olds).sum())
    for entities, leads in ((olds, successors), (formers, ids[followed])):
        is_led = entities != leads
        _for_pairs(hub, f"REPLACE INTO successors SELECT * FROM {_PAIRS}", entities[is_led], leads[is_led])
    hub.run(f"DELETE FROM successors WHERE entity IN {LISTED}", numbers=listed(formers[formers == ids[followed]]))

    hub.state.last_entity += fresh
    hub.state.entities += gained - retired
    hub.tally.merges += retired
    hub.tally.splits += len(np.unique((before << 32 | after)[moved[~is_merged]]))


def _splitting(entities: Ints, labels: Ints) -> Ints:
    distinct, parts = np.unique(np.unique(entities << 32 | labels) >> 32, return_counts=True)
    return distinct[parts > 1]


def _before_merging(hub: Hub, members: Ints, entities: Ints) -> tuple[Ints, Ints, Bools]:
    """The ids that merged into these entities, each beside the place of a member that had it; and the members that
    had the entities' own ids before that."""
    pairs, early = (numbers_from(hub, query, numbers=listed(entities)) for query in (_FORMER, _EARLY))
    pairs = pairs[np.isin(pairs & 0xFFFFFFFF, members)]
    places, is_founder = members.searchsorted(pairs & 0xFFFFFFFF), np.isin(members, early)
    is_founder[places] = False
    return pairs >> 32, places, is_founder


def _heirs(entities: Ints, labels: Ints, *votes: Bools) -> tuple[Ints, Ints]:
    """The distinct entities in order, and the cluster that each one's id goes to.

    The last of the votes counts first, then the others, then size. Ties go to the oldest member's cluster.
    """
    shares, firsts, owners, sizes = np.unique(
        entities << 32 | labels, return_index=True, return_inverse=True, return_counts=True
    )
    counts = (-np.bincount(owners[each], minlength=len(shares)) for each in votes)
    ranked = shares[np.lexsort((firsts, -sizes, *counts, shares >> 32))]
    olds, best = np.unique(ranked >> 32, return_index=True)
    return olds, ranked[best] & 0xFFFFFFFF


def _for_pairs(hub: Hub, sql: str, keys: Ints, values: Ints, **parameters: object) -> None:
    pairs = keys << 32 | values
    for start in range(0, len(pairs), _AT_A_TIME):
        hub.run(sql, numbers=listed(pairs[start : start + _AT_A_TIME]), **parameters)

"""From clusters to entity ids that last.

An id goes to the cluster that has most of its entity's unchanged members. A cluster that gets several keeps the oldest,
and the others lead to it from then on. A cluster that gets none has a new one.
"""

import numpy as np

from assay.hub.members import listed
from assay.hub.store import Hub
from assay.values.buffers import Bools, Ints

_AT_A_TIME = 1 << 18
_PAIRS = "(SELECT value >> 32 AS key, value & 0xFFFFFFFF AS value FROM json_each(:numbers))"
_NOTE_MOVES = f"""INSERT INTO events SELECT :change, :kind, entity, value, system, id
    FROM {_PAIRS} CROSS JOIN belonging ON belonging.member = key CROSS JOIN members ON members.member = key"""


def assign(hub: Hub, members: Ints, clusters: Ints, before: Ints, is_changed: Bools) -> None:
    """`members` are in order, and include all of their entities `before`, which is 0 for a new member."""
    _, labels = np.unique(clusters, return_inverse=True)
    known = np.flatnonzero(before)
    olds, heirs = _heirs(before[known], labels[known], is_changed[known])
    ids = np.full(labels.max(initial=-1) + 1, np.iinfo(np.int64).max)
    np.minimum.at(ids, heirs, olds)
    is_fresh = ids == np.iinfo(np.int64).max
    ids[is_fresh] = hub.state.last_entity + 1 + np.arange(fresh := int(is_fresh.sum()))
    after, successors = ids[labels], ids[heirs]

    moved = known[after[known] != before[known]]
    is_merged = after[moved] == successors[olds.searchsorted(before[moved])]
    for kind, places in (("split", moved[~is_merged]), ("merged", moved[is_merged])):
        _for_pairs(hub, _NOTE_MOVES, members[places], after[places], change=hub.change, kind=kind)
    _for_pairs(hub, f"REPLACE INTO belonging SELECT * FROM {_PAIRS}", members[after != before], after[after != before])
    is_retired = successors != olds
    _for_pairs(hub, f"INSERT INTO successors SELECT * FROM {_PAIRS}", olds[is_retired], successors[is_retired])

    hub.state.last_entity += fresh
    hub.state.entities += fresh - int(is_retired.sum())
    hub.tally.merges += int(is_retired.sum())
    hub.tally.splits += len(np.unique((before << 32 | after)[moved[~is_merged]]))


def _heirs(entities: Ints, labels: Ints, is_changed: Bools) -> tuple[Ints, Ints]:
    """The distinct entities in order, and the cluster that each one's id goes to. Ties go to the oldest member's."""
    shares, firsts, owners, sizes = np.unique(
        entities << 32 | labels, return_index=True, return_inverse=True, return_counts=True
    )
    unchanged = np.bincount(owners[~is_changed], minlength=len(shares))
    ranked = shares[np.lexsort((firsts, -sizes, -unchanged, shares >> 32))]
    olds, best = np.unique(ranked >> 32, return_index=True)
    return olds, ranked[best] & 0xFFFFFFFF


def _for_pairs(hub: Hub, sql: str, keys: Ints, values: Ints, **parameters: object) -> None:
    pairs = keys << 32 | values
    for start in range(0, len(pairs), _AT_A_TIME):
        hub.run(sql, numbers=listed(pairs[start : start + _AT_A_TIME]), **parameters)

"""Foreign keys of several columns. Each column must fit its part of the key, and the rows must fit as wholes."""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from assay.engine import Engine
from assay.relations import evidence, names
from assay.relations.columns import KeyColumn
from assay.relations.keys import Key
from assay.relations.links import CLEAR_LEAD, Proposal, can_refer
from assay.relations.overlap import Probes, Samples, combined, hashed
from assay.values.buffers import Bools, Hashes

_KEYS_PER_TABLE = 3
_CHOICES_PER_PART = 4
_SAMPLED_ROWS = 2_000
_LEAST_COVERAGE = 0.8
_COVERAGE_FOR_NAMES_ALONE = 0.97
"""Where every column is named after its part of the key, this coverage is evidence enough."""
_SOME_EVIDENCE = 1
_TABLE_NAME_WEIGHT = 0.1
"""It only settles a tie between two parents."""


def composite_links(samples: Samples, keys: Mapping[str, Sequence[Key]], views: Collection[str]) -> list[Proposal]:
    """Proposes for each set of columns the key that it most likely refers to."""
    own_keys = {frozenset(key.columns) for found in keys.values() for key in found}
    order = {table: position for position, table in enumerate(keys)}
    sampled: dict[KeyColumn, Hashes] = {}
    rivals: dict[frozenset[KeyColumn], list[Proposal]] = defaultdict(list)

    def seniority(columns: Sequence[KeyColumn]) -> tuple[int, int]:
        return columns[0].loaded.table.rows, -order[columns[0].table]

    for key, is_primary in _parent_keys({table: found for table, found in keys.items() if table not in views}):
        candidates = list(_candidates(samples, key.columns, is_primary=is_primary))
        for proposal in _tried(samples.engine, candidates, key.columns, sampled):
            columns = frozenset(proposal.columns)
            # Two tables with a row for every shop and month share a key, and neither refers to the other.
            is_junior = seniority(proposal.columns) < seniority(key.columns)
            if columns not in own_keys or (is_junior and proposal.evidence["values"] >= evidence.DISTINCTIVE):
                rivals[columns].append(proposal)
    best = [max(each, key=lambda proposal: (proposal.odds, seniority(proposal.key))) for each in rivals.values()]
    return [proposal for proposal in best if not any(_displaces(other, proposal) for other in best)]


def _parent_keys(keys: Mapping[str, Sequence[Key]]) -> Iterator[tuple[Key, bool]]:
    """Gives the keys of several columns that may be referred to, and whether each is its table's likeliest."""
    for found in keys.values():
        for key in found[:_KEYS_PER_TABLE]:
            is_primary = key is found[0]
            if len(key.columns) > 1 and all(map(can_refer, key.columns)) and (is_primary or _is_natural(key)):
                yield key, is_primary


def _is_natural(key: Key) -> bool:
    """Tells whether it is a natural key, as an order and a line are in a table that also has a serial number."""
    return key.is_deliberate and all(column.name.is_marked or column.name.is_counter for column in key.columns)


def _displaces(one: Proposal, other: Proposal) -> bool:
    return one.key == other.key and one.odds > other.odds + CLEAR_LEAD and bool(set(one.columns) & set(other.columns))


def _is_named(child: KeyColumn, parent: KeyColumn) -> bool:
    if child.label.casefold() == parent.label.casefold():
        return child.name.is_marked or len(child.name.joined) > 1
    is_hierarchical = child.table == parent.table and child.name.is_hierarchical
    return (
        is_hierarchical
        or names.are_alike(child.name, parent.name)
        or names.points_to(child.name, parent.table) >= names.STRONG
    )


def _candidates(samples: Samples, key: Sequence[KeyColumn], *, is_primary: bool) -> Iterator[tuple[KeyColumn, ...]]:
    """Only the likeliest key of a table is tried with columns of other names."""
    choices: dict[str, list[dict[KeyColumn, float]]] = defaultdict(lambda: [{} for _ in key])
    for part, parent in enumerate(key):
        for overlap in samples.overlaps(parent):
            child, is_named = overlap.child, _is_named(overlap.child, parent)
            if overlap.share >= _LEAST_COVERAGE and (is_named or (is_primary and not child.name.is_measure)):
                likeness = min(child.distinct / parent.distinct, 1)
                choices[child.table][part][child] = likeness + (2 if is_named else 0)  # A name outweighs any likeness.
    for parts in choices.values():
        best = (sorted(fits, key=fits.__getitem__, reverse=True)[:_CHOICES_PER_PART] for fits in parts)
        for columns in itertools.product(*best):
            # Within a table, a part of the key may stand only for itself: (firm, manager) → (firm, person).
            is_shuffled = any(column in key and column is not part for column, part in zip(columns, key, strict=True))
            if len(set(columns)) == len(key) and columns != tuple(key) and not is_shuffled:
                yield columns


def _tried(
    engine: Engine,
    candidates: Sequence[tuple[KeyColumn, ...]],
    key: tuple[KeyColumn, ...],
    sampled: dict[KeyColumn, Hashes],
) -> Iterator[Proposal]:
    """Looks up sampled rows in the key, and mixtures of them, which show how often a combination fits by chance."""
    probes: list[Hashes] = []
    for columns in candidates:
        parts = _sample(columns, sampled)
        parts = parts[:, parts.all(axis=0)]  # a missing value hashes to zero
        parts = parts[:, np.unique(combined(list(parts)), return_index=True)[1]]
        # The weakest column decides: with an order and its product, any small number would pass for a line.
        probes += [combined(list(parts)), *(_with_one_moved(parts, moved) for moved in range(len(key)))]
    if not sum(map(len, probes)):
        return
    is_found = Probes(engine, np.concatenate(probes)).found_in(key)
    found = iter(np.split(is_found, np.cumsum([len(each) for each in probes])))
    for columns in candidates:
        real, *mixed = itertools.islice(found, len(key) + 1)
        if proposal := _weighed(columns, key, real, mixed):
            yield proposal


def _weighed(
    columns: tuple[KeyColumn, ...], key: tuple[KeyColumn, ...], real: Bools, mixed: Sequence[Bools]
) -> Proposal | None:
    """`real` says which sampled rows the key holds, and `mixed` says so for each way of mixing them."""
    if not len(real) or real.mean() < _LEAST_COVERAGE:
        return None
    coverage = real.mean()
    chance = (max(int(each.sum()) for each in mixed) + 1) / (len(real) + 1)
    by_values = 0.0
    if evidence.avoids_chance(1 - coverage, 1 - chance):
        by_values = min(real.sum() * math.log(coverage / chance), evidence.DISTINCTIVE)
    named_share = sum(map(_is_named, columns, key)) / len(key)
    is_named_and_fits = named_share == 1 and (by_values > _SOME_EVIDENCE or coverage > _COVERAGE_FOR_NAMES_ALONE)
    if by_values < evidence.DISTINCTIVE and not is_named_and_fits:
        return None
    by_names = names.STRONG * named_share
    by_table = max(names.points_to(column.name, key[0].table) for column in columns)
    odds = by_values + by_names + _TABLE_NAME_WEIGHT * by_table + round(coverage, 2)
    return Proposal(columns, key, {"values": by_values, "names": by_names}, odds, _LEAST_COVERAGE)


def _with_one_moved(parts: Hashes, moved: int) -> Hashes:
    """The rows are in the order of their hashes, so a neighbour is as good as a random one."""
    return combined([np.roll(part, 1) if at == moved else part for at, part in enumerate(parts)])


def _sample(columns: Sequence[KeyColumn], sampled: dict[KeyColumn, Hashes]) -> Hashes:
    if new := [column for column in columns if column not in sampled]:
        table = new[0].loaded.table.select([column.label for column in new])
        positions = np.linspace(0, table.rows - 1, min(table.rows, _SAMPLED_ROWS)).round().astype(np.int64)
        cells = pa.concat_batches(list(table.take(positions)))
        sampled.update({column: hashed([column], cells) for column in new})
    return np.array([sampled[column] for column in columns])

"""Foreign keys of several columns. Each column must fit its part of the key, and the rows must fit as wholes."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from assay.engine import Engine
from assay.relations import evidence, names
from assay.relations.columns import Column
from assay.relations.keys import Key
from assay.relations.links import Proposal, can_refer
from assay.relations.overlap import Probes, Samples, combined, hashed
from assay.values.buffers import Hashes

_KEYS_PER_TABLE = 3
_CHOICES_PER_PART = 4
_SAMPLED_ROWS = 2_000
_LEAST_COVERAGE = 0.8


def composite_links(samples: Samples, keys: Mapping[str, Sequence[Key]]) -> list[Proposal]:
    own_keys = {frozenset(key.columns) for found in keys.values() for key in found}
    order = {table: position for position, table in enumerate(keys)}
    sampled: dict[Column, Hashes] = {}
    rivals: dict[frozenset[Column], list[Proposal]] = defaultdict(list)

    def seniority(column: Column) -> tuple[int, int]:
        return column.loaded.table.rows, -order[column.table]

    for found in keys.values():
        for key in found[:_KEYS_PER_TABLE]:
            if (
                len(key.columns) == 1
                or not all(map(can_refer, key.columns))
                or not (key is found[0] or _is_natural(key))
            ):
                continue
            candidates = list(_candidates(samples, key.columns, is_primary=key is found[0]))
            for proposal in _tried(samples.engine, candidates, key.columns, sampled):
                columns = frozenset(proposal.columns)
                # Two tables with a row for every shop and month share a key, and neither refers to the other.
                is_junior = seniority(proposal.columns[0]) < seniority(key.columns[0])
                if columns not in own_keys or (is_junior and proposal.evidence["values"] >= evidence.DISTINCTIVE):
                    rivals[columns].append(proposal)
    best = [max(each, key=lambda proposal: (proposal.odds, seniority(proposal.key[0]))) for each in rivals.values()]
    return [proposal for proposal in best if not any(_displaces(other, proposal) for other in best)]


def _is_natural(key: Key) -> bool:
    """As an order and a line are, beside a serial number."""
    return key.is_deliberate and all(column.name.is_marked or column.name.is_counter for column in key.columns)


def _displaces(one: Proposal, other: Proposal) -> bool:
    return one.key == other.key and one.odds > other.odds + 1 and bool(set(one.columns) & set(other.columns))


def _is_named(child: Column, parent: Column) -> bool:
    if child.label.casefold() == parent.label.casefold():
        return child.name.is_marked or len(child.name.joined) > 1
    is_hierarchical = child.table == parent.table and child.name.is_hierarchical
    return (
        is_hierarchical
        or names.are_alike(child.name, parent.name)
        or names.points_to(child.name, parent.table) >= names.STRONG
    )


def _candidates(samples: Samples, key: Sequence[Column], *, is_primary: bool) -> Iterator[tuple[Column, ...]]:
    """Only the likeliest key of a table is tried with columns of other names."""
    choices: dict[str, list[list[tuple[float, Column]]]] = defaultdict(lambda: [[] for _ in key])
    for part, parent in enumerate(key):
        for overlap in samples.overlaps(parent):
            child, is_named = overlap.child, _is_named(overlap.child, parent)
            if overlap.share >= _LEAST_COVERAGE and (is_named or (is_primary and not child.name.is_measure)):
                likeness = min(child.distinct / parent.distinct, 1)
                choices[child.table][part].append((2 * is_named + likeness, child))
    for parts in choices.values():
        best = (sorted(part, key=lambda choice: -choice[0])[:_CHOICES_PER_PART] for part in parts)
        for picked in itertools.product(*best):
            columns = tuple(column for _, column in picked)
            # Within a table, a part of the key may stand only for itself: (firm, manager) → (firm, person).
            is_shuffled = any(column in key and column is not part for column, part in zip(columns, key, strict=True))
            if len(set(columns)) == len(key) and columns != tuple(key) and not is_shuffled:
                yield columns


def _tried(
    engine: Engine, candidates: Sequence[tuple[Column, ...]], key: tuple[Column, ...], sampled: dict[Column, Hashes]
) -> Iterator[Proposal]:
    """Rows that are put together from different rows show how often a combination exists by chance."""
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
        if not len(real) or real.mean() < _LEAST_COVERAGE:
            continue
        chance = (max(int(each.sum()) for each in mixed) + 1) / (len(real) + 1)
        is_rare = 1 - real.mean() <= (1 - chance) / 4
        by_values = min(real.sum() * math.log(real.mean() / chance), evidence.DISTINCTIVE) if is_rare else 0
        named = sum(map(_is_named, columns, key)) / len(key)
        by_table = max(names.points_to(column.name, key[0].table) for column in columns)
        if by_values >= evidence.DISTINCTIVE or (named == 1 and (by_values > 1 or real.mean() > 0.97)):
            odds = by_values + names.STRONG * named + by_table / 10 + round(real.mean(), 2)
            yield Proposal(columns, key, {"values": by_values, "names": names.STRONG * named}, odds, _LEAST_COVERAGE)


def _with_one_moved(parts: Hashes, moved: int) -> Hashes:
    """The rows are in the order of their hashes, so a neighbour is as good as a random one."""
    return combined([np.roll(part, 1) if at == moved else part for at, part in enumerate(parts)])


def _sample(columns: Sequence[Column], sampled: dict[Column, Hashes]) -> Hashes:
    if new := [column for column in columns if column not in sampled]:
        table = new[0].loaded.table.select([column.label for column in new])
        positions = np.linspace(0, table.rows - 1, min(table.rows, _SAMPLED_ROWS)).round().astype(np.int64)
        cells = pa.concat_batches(list(table.take(positions)))
        sampled.update({column: hashed([column], cells) for column in new})
    return np.array([sampled[column] for column in columns])

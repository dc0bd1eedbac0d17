"""Choosing buckets: those that find the most matches for the fewest comparisons, under a budget."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from assay.matching.buckets import LARGEST, WINDOW, BucketKeys, part_name, sizes_of
from assay.matching.model import Field
from assay.matching.roles import ROLES
from assay.values.buffers import Bools, Floats, Ints, as_numpy

PAIRS_PER_ROW = 30
_LEAST_BUDGET = 400_000
_PASS_COST = 3
"""Sorting the rows into one kind of bucket takes as long as this many comparisons a row."""
_MOST_FIELDS, _MOST_CHOSEN = 9, 20
_IMAGINED = 2_000


@dataclass(frozen=True)
class Candidate:
    parts: tuple[str, ...]
    fields: frozenset[str]
    pairs: float
    """In the whole table, as the sample suggests."""


def budget_for(rows: int) -> int:
    return max(PAIRS_PER_ROW * rows, _LEAST_BUDGET)


def candidates(sample: pa.RecordBatch, keys: BucketKeys, fields: Sequence[Field], rows: int) -> list[Candidate]:
    """Those that are affordable, the ones with the fewest parts first."""
    telling = sorted(fields, key=lambda field: -_information(sample[field.name]))[:_MOST_FIELDS]
    parts = [(part_name(field.name, part), field.name) for field in telling for part in ("", *ROLES[field.role].parts)]
    wholes = [(field.name, field.name) for field in telling]
    firms = [(field.name,) for field in telling if field.role == "name"]
    found: list[Candidate] = []
    for combination in (*zip(parts), *itertools.combinations(parts, 2), *itertools.combinations(wholes, 3)):
        names, owners = (tuple(each) for each in zip(*combination, strict=True))
        is_narrower = any(set(each.parts) < set(names) and each.pairs < _PASS_COST * rows for each in found)
        if len(set(owners)) == len(owners) and not is_narrower:
            hashes = np.sort(keys.of(names))
            sizes, sampled = sizes_of(hashes[hashes.searchsorted(np.uint64(1)) :]), len(sample) / rows
            is_large = sizes > max(LARGEST * sampled, 10)
            pairs = (sizes * (sizes - 1))[~is_large].sum() / 2 / sampled**2 + sizes[is_large].sum() / sampled * WINDOW
            # Many rows of one name may well be one firm, which a window then joins up.
            is_fine = sizes[is_large].sum() < 0.15 * sizes.sum() or names in firms
            if pairs <= budget_for(rows) / 3 and is_fine:
                found.append(Candidate(names, frozenset(owners), pairs))
    return found or [Candidate((telling[0].name,), frozenset([telling[0].name]), WINDOW * rows)]


def _information(values: pa.Array) -> float:
    """The bits that a row's value gives, on average."""
    counts = as_numpy(values.drop_null().value_counts().field("counts"))
    return float((counts * np.log2(len(values) / np.maximum(counts, 1))).sum() / len(values))


def shared_by(keys: BucketKeys, offered: Sequence[Candidate], left: Ints, right: Ints) -> Bools:
    """For each candidate, which of these pairs share it."""
    parts = {name: keys.part(name) for candidate in offered for name in candidate.parts}
    same = {name: (part[left] == part[right]) & (part[left] != 0) for name, part in parts.items()}
    return np.array([np.logical_and.reduce([same[name] for name in candidate.parts]) for candidate in offered])


def imagined(sample: pa.RecordBatch, fields: Sequence[Field], offered: Sequence[Candidate]) -> Bools:
    """What duplicates with random errors would share. They stand for those that the sample lacks."""
    random = np.random.default_rng(0)
    rows, same = random.integers(len(sample), size=_IMAGINED), {}
    for field in fields:
        is_present = as_numpy(sample[field.name].is_valid())[rows] & (random.random(_IMAGINED) > 0.1)
        is_whole = random.random(_IMAGINED) < 0.75
        for part in ("", *ROLES[field.role].parts):
            survives = random.random(_IMAGINED) < (0.4 if part else 0)
            same[part_name(field.name, part)] = is_present & (is_whole | survives)
    return np.array([np.logical_and.reduce([same[name] for name in candidate.parts]) for candidate in offered])


def chosen(offered: Sequence[Candidate], shared: Bools, worth: Floats, rows: int) -> list[list[str]]:
    """`shared` says which matches each candidate finds, and `worth` what share of all matches each stands for."""
    pairs, finds = np.array([candidate.pairs for candidate in offered]), shared.astype(np.float32)
    left, unfound, picks = float(budget_for(rows)), worth.astype(np.float32), list[int]()
    while len(picks) < _MOST_CHOSEN:
        gains = np.einsum("ij,j->i", finds, unfound) * (pairs <= left)
        costs = (pairs + _PASS_COST * rows) / budget_for(rows)
        best = int(np.argmax(gains / (costs + 0.05)))
        if picks and gains[best] <= 0.02 * costs[best]:
            break
        picks.append(best)
        left -= pairs[best]
        unfound[shared[best]] = 0
    return [list(offered[pick].parts) for pick in picks]

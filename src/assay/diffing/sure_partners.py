"""Pairs most rows by sorting hashes of their keys, which takes a third of the time of a join.

A hash only proposes a partner. The pair holds if no other row of either side hashes alike, and the keys are equal.
"""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.diffing.partners import as_partners, of_partners
from assay.engine import Engine, Table
from assay.engine.ties import hash_rows
from assay.values.buffers import Bools, Hashes, Ints, as_numpy

_BYTES_PER_ROW = 48
_MEMORY_SHARE = 0.3


def sure_partners(engine: Engine, left: Table, right: Table) -> Ints | None:
    """Gives for each of the left's keys the number of the right's row that has it, or 0 where that is not sure.

    It gives None for tables that are empty, or too large to sort in memory.
    """
    rows = max(left.rows, right.rows)
    is_too_large = left.is_spread or right.is_spread or rows * _BYTES_PER_ROW > engine.memory * _MEMORY_SHARE
    if is_too_large or not (left.rows and right.rows):
        return None
    (own, own_rows), (other, other_rows) = engine.overlap(lambda keys: _sorted(engine, keys, rows), (left, right))
    partners = np.zeros(left.rows, np.int64)
    if np.array_equal(own, other):
        partners[own_rows] = other_rows + 1
    elif len(other):
        places = other.searchsorted(own).clip(max=len(other) - 1)
        partners[own_rows] = np.where(other[places] == own, other_rows[places] + 1, 0)
    proposed = as_partners(engine, partners)
    are_equal = engine.overlap(
        lambda name: _are_equal(engine, left.select([name]), right.select([name]), proposed), left.names
    )
    return np.where(functools.reduce(np.logical_and, are_equal), partners, 0)


def _sorted(engine: Engine, keys: Table, most_rows: int) -> tuple[Hashes, Ints]:
    """Gives the hashes that occur once, sorted, and their positions. A position takes a hash's last bits."""
    bits = np.uint64(most_rows.bit_length())
    packed = np.concatenate(list(engine.gather(keys, lambda batch: hash_rows(batch.columns) >> bits << bits)))
    packed |= np.arange(keys.rows, dtype=np.uint64)
    packed.sort()
    hashes = packed >> bits
    packed ^= hashes << bits
    is_tie = hashes[1:] == hashes[:-1]
    is_alone = ~(np.append(is_tie, False) | np.append(False, is_tie))
    return hashes[is_alone], packed[is_alone].view(np.int64)


def _are_equal(engine: Engine, left: Table, right: Table, partners: Table) -> Bools:
    def kernel(batch: pa.RecordBatch) -> Bools:
        return as_numpy(pc.equal(*batch.columns).fill_null(False))

    both = engine.beside([left.rename(["l"]), of_partners(engine, right, partners)])
    return np.concatenate(list(engine.gather(both, kernel)))

"""Counts the values that each group holds. A group is the rows that share a value of a determinant, its key."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table, key_codes, transform_groups
from assay.quality.findings.flagged import Flagged
from assay.relations.dependencies import text_of
from assay.values.buffers import Bools, Floats, Ints, as_numpy, from_numpy

SPLIT = 3.5
"""A group with more surprise holds real exceptions, like two towns of one name. Chance reaches it once in a hundred."""
_PAIRS = pa.schema({"key": pa.string(), "value": pa.string(), "own": pa.int64(), "voting": pa.int64()})
_VOTES = pa.schema(
    {"key": pa.string(), "usual": pa.string()} | dict.fromkeys(["votes", "runner_up", "size"], pa.int64())
)


class Turnout(NamedTuple):
    groups: int
    voters: int
    dissenters: int
    """The voters that do not hold their group's usual value."""
    in_split_groups: int
    """The dissenters in groups whose surprise is above `SPLIT`."""


class Poll(NamedTuple):
    """Empty and flagged cells have no vote, and an empty or flagged key makes no group."""

    pairs: Table
    """Each `key` with each `value` that it has: in `own` cells, of which `voting` have a vote."""
    groups: Table
    """Each `key` with several votes: `size` in all, `votes` for the `usual` value, and `runner_up` for the next."""
    turnout: Turnout


def poll(engine: Engine, table: Table, determinant: Flagged, dependent: Flagged) -> Poll:
    """Each step works on single batches first, so that the step which merges them meets few rows for a key."""
    marks = {"flagged_keys": determinant.cells.select(["row"]), "flagged": dependent.cells.select(["row"])}
    pairs = engine.along(table.select([determinant.name, dependent.name]), _pairs_by_batch, **marks)
    pairs = transform_groups(engine, pairs, ["key", "value"], _PAIRS, _added)
    votes = engine.transform(pairs, _VOTES, lambda batch, _: _elected(_as_votes(batch)))
    groups = transform_groups(engine, votes, ["key"], _VOTES, lambda batch: _of_several(_elected(batch)))
    return Poll(pairs, groups, _turnout(engine, groups.select(["votes", "size"])))


def surprise(seen: Ints, expected: Floats) -> Floats:
    """Gives the exponent of Chernoff's bound on seeing so many by chance, or 0 if they are no more than expected."""
    exponent = seen * np.log(np.maximum(seen, 1) / expected) - seen + expected
    return np.where(seen > expected, exponent, 0.0)


def surprise_of(groups: pa.RecordBatch, rate: float) -> Floats:
    """Gives the surprise of each group's dissent, at this rate in all groups. A single dissenter is none."""
    dissenters, expected = _dissenters(groups), np.maximum(as_numpy(groups["size"]) * rate, np.finfo(float).eps)
    return np.where(dissenters > 1, surprise(dissenters, expected), 0.0)


def _dissenters(groups: pa.RecordBatch) -> Ints:
    return as_numpy(pc.subtract(groups["size"], groups["votes"]))


def _turnout(engine: Engine, groups: Table) -> Turnout:
    sums = list(engine.gather(groups, lambda batch: (as_numpy(batch["size"]).sum(), _dissenters(batch).sum())))
    voters, dissenters = (int(sum(each[at] for each in sums)) for at in (0, 1))

    def in_split_groups(batch: pa.RecordBatch) -> int:
        return int(_dissenters(batch)[surprise_of(batch, dissenters / voters) > SPLIT].sum())

    return Turnout(groups.rows, voters, dissenters, sum(engine.gather(groups, in_split_groups)))


def _pairs_by_batch(engine: Engine, stretch: Table, rows_before: int, flagged_keys: Table, flagged: Table) -> Table:
    marks = [np.sort(each.to_arrow()["row"].to_numpy()) - rows_before - 1 for each in (flagged_keys, flagged)]

    def counted(batch: pa.RecordBatch, before: int) -> pa.RecordBatch:
        has_key, has_vote = (_unmarked(positions, before, len(batch)) for positions in marks)
        batch, has_vote = batch.filter(from_numpy(has_key)), has_vote[has_key]
        codes = key_codes(batch, batch.schema.names)
        keys, values = map(text_of, _firsts(batch, codes).columns)
        voting = _sums(codes, has_vote) * as_numpy(pc.not_equal(values, ""))
        pairs = pa.record_batch([keys, values, from_numpy(np.bincount(codes)), from_numpy(voting)], _PAIRS)
        return pairs.filter(pc.not_equal(keys, ""))

    return engine.transform(stretch, _PAIRS, counted)


def _unmarked(positions: Ints, before: int, rows: int) -> Bools:
    """Tells for each row of a batch whether it is missing from the sorted positions."""
    start, stop = np.searchsorted(positions, [before, before + rows])
    is_unmarked = np.ones(rows, bool)
    is_unmarked[positions[start:stop] - before] = False
    return is_unmarked


def _firsts(batch: pa.RecordBatch, codes: Ints) -> pa.RecordBatch:
    """Gives the first row with each code. A new code is larger than all before it."""
    return batch.filter(from_numpy(np.diff(np.maximum.accumulate(codes), prepend=-1) > 0))


def _sums(codes: Ints, counts: Ints | Bools) -> Ints:
    return np.bincount(codes, counts).astype(np.int64)


def _added(pairs: pa.RecordBatch) -> pa.RecordBatch:
    codes = key_codes(pairs, ["key", "value"])
    sums = (from_numpy(_sums(codes, as_numpy(pairs[name]))) for name in ("own", "voting"))
    return pa.record_batch([*_firsts(pairs.select(["key", "value"]), codes).columns, *sums], _PAIRS)


def _as_votes(pairs: pa.RecordBatch) -> pa.RecordBatch:
    """Makes each pair with votes a unanimous group."""
    keys, values, _, votes = pairs.filter(pc.greater(pairs["voting"], 0)).columns
    return pa.record_batch([keys, values, votes, from_numpy(np.zeros(len(votes), np.int64)), votes], _VOTES)


def _elected(parts: pa.RecordBatch) -> pa.RecordBatch:
    """Merges the parts of each group, which have no value in common. A tie goes to the value that sorts first."""
    codes, votes = key_codes(parts, ["key"]), as_numpy(parts["votes"])
    ballots = pa.record_batch([from_numpy(codes), from_numpy(-votes), parts["usual"]], ["key", "votes", "usual"])
    order = as_numpy(pc.sort_indices(ballots, [(name, "ascending") for name in ballots.schema.names]))
    is_winner = np.diff(codes[order], prepend=-1) > 0
    beaten = np.where(is_winner, as_numpy(parts["runner_up"])[order], votes[order])
    runner_up = np.maximum.reduceat(beaten, np.flatnonzero(is_winner))
    winners = parts.select(["key", "usual", "votes"]).take(from_numpy(order[is_winner]))
    sizes = _sums(codes, as_numpy(parts["size"]))
    return pa.record_batch([*winners.columns, from_numpy(runner_up), from_numpy(sizes)], _VOTES)


def _of_several(groups: pa.RecordBatch) -> pa.RecordBatch:
    return groups.filter(pc.greater(groups["size"], 1))

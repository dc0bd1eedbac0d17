"""Crowds: large blocks of rows that are the same, or nearly so, such as one customer's 5,000 orders.

A crowd's pairs outnumber all other duplicates, so a fit would learn little else. And its values look so common that
sharing them seems to prove nothing. So a model is learnt, and values are counted, as if a crowd had only a few rows.
All of its rows are still matched.
"""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from assay.matching.buckets import places_in
from assay.matching.model import Field, Model, person_name_fields
from assay.matching.roles import CONTACT_ROLES
from assay.values.buffers import Bools, Ints, as_numpy, from_numpy, mix

_CROWD_ROWS, _CROWD_ROWS_AMONG_CROWDS = 30, 10
_ROWS_KEPT = 3
_ENOUGH_ROWS, _ENOUGH_PER_GROUP = 100, 0.1
"""A value is plainly common if this many rows have it, and one for each ten other values."""
_FEWEST_CODES = 20
"""A column with fewer different values holds categories."""


def thinned(
    sample: pa.RecordBatch, fields: Sequence[Field], identifying: Collection[str]
) -> tuple[pa.RecordBatch, int]:
    """The sample without its crowds, and the number of rows above which a group is one.

    Where crowds hold most rows, so few are left that even a dozen rows would make their values look common.
    """
    usual = without_crowds(sample, fields, identifying)
    if 2 * len(usual) >= len(sample):
        return usual, _CROWD_ROWS
    return without_crowds(sample, fields, identifying, _CROWD_ROWS_AMONG_CROWDS), _CROWD_ROWS_AMONG_CROWDS


def usual_records(records: pa.RecordBatch, model: Model) -> pa.RecordBatch:
    """The records without their crowds, as a finished model sees them."""
    if model.crowd_rows is None:
        return records
    identifying = [field.name for field in model.fields if field.among_relatives]
    return without_crowds(records, model.fields, identifying, model.crowd_rows)


def without_crowds(
    records: pa.RecordBatch, fields: Sequence[Field], identifying: Collection[str], crowd_rows: int = _CROWD_ROWS
) -> pa.RecordBatch:
    """The records, less most rows of each crowd. `identifying` names the fields that tell relatives apart."""
    codes = {field.name: _numbered(records[field.name]) for field in fields}
    person = [field.name for field in person_name_fields(fields)]
    thing = [] if person else [field.name for field in fields if field.role == "name"][:1]
    own = [
        field.name
        for field in fields
        if field.role in CONTACT_ROLES or (field.role in ("date", "code") and field.name in identifying)
    ]
    keys = [field.name for field in fields if field.role == "code" and _is_mostly_unique(codes[field.name])]

    # A table that names nothing has only its equal rows to go by.
    naming = person or thing or list(codes)

    rows = np.arange(len(records))
    for anchor in dict.fromkeys([*own, *keys, *thing]):
        if np.bincount(codes[anchor][rows] + 1)[1:].max(initial=0) > crowd_rows:
            names = [codes[name][rows] for name in naming]
            others = [codes[name][rows] for name in own if name != anchor]
            rows = rows[~_are_surplus(codes[anchor][rows], names, others, crowd_rows)]

    is_one_full_record = all((values[rows] == 0).all() for values in codes.values())
    if is_one_full_record and len(rows) > crowd_rows and len(codes) > len(person):
        return records.slice(0, _ROWS_KEPT)

    # The blocks that are left may be many entities: equal rows that say little, and rows that share only a name.
    rows = rows[~_are_past_enough(_groups([values[rows] for values in codes.values()]))]
    if len(person) == 2:
        first, last = (codes[name][rows] for name in person)
        rows = rows[~(_are_past_enough(_groups([first, last])) & (first >= 0) & (last >= 0))]
    return records if len(rows) == len(records) else records.take(from_numpy(rows))


def _are_past_enough(groups: Ints) -> Bools:
    """The rows of each group beyond those that it takes to show that the group's values are common."""
    enough = max(_ENOUGH_ROWS, _ENOUGH_PER_GROUP * groups.max(initial=0))
    if np.bincount(groups).max(initial=0) <= enough:  # as in most tables, which are spared the sort
        return np.zeros(len(groups), bool)
    return places_in(groups) >= enough


def _are_surplus(anchor: Ints, names: Sequence[Ints], others: Sequence[Ints], crowd_rows: int) -> Bools:
    """Which rows to leave out, of the crowds that share their names and a value of `anchor`, such as a phone number.

    Such rows are one entity if they agree in more of their own fields (`anchor` and `others`) than they differ in.
    Rows with no name need a second field that agrees.
    """
    groups = _groups([anchor, *names])
    sizes = np.bincount(groups)
    votes = sum((_votes(groups, sizes, values) for values in others), np.ones(len(sizes), np.int64))
    has_name = np.any([values >= 0 for values in names], axis=0)
    in_crowd = (anchor >= 0) & (sizes[groups] > crowd_rows) & (votes[groups] >= np.where(has_name, 1, 2))
    # Where crowds hold most rows of a value, its other rows are mostly theirs too, with a name misspelt or missing.
    is_crowded = 2 * np.bincount(anchor + 1, in_crowd) > np.bincount(anchor + 1)
    surplus: Bools = np.where(in_crowd, places_in(groups) >= _ROWS_KEPT, is_crowded[anchor + 1])
    return surplus


def _votes(groups: Ints, sizes: Ints, values: Ints) -> Ints:
    """For each group: 1 if most of its values are the same, -1 if not, and 0 if most of its rows have none."""
    is_present = values >= 0
    pairs, counts = np.unique((groups << 32 | values)[is_present], return_counts=True)
    commonest, present = np.zeros(len(sizes), np.int64), np.bincount(groups[is_present], minlength=len(sizes))
    np.maximum.at(commonest, pairs >> 32, counts)
    return np.select([2 * present < sizes, 2 * commonest >= present], [0, 1], -1)


def _is_mostly_unique(values: Ints) -> bool:
    counts = np.bincount(values[values >= 0])
    return len(counts) >= _FEWEST_CODES and bool(np.median(counts) == 1)


def _numbered(values: pa.Array) -> Ints:
    """The same number for the same value, and -1 for a missing one."""
    return as_numpy(values.dictionary_encode().indices.fill_null(-1)).astype(np.int64)


def _groups(columns: Sequence[Ints]) -> Ints:
    """The same number, from 0, for the rows that are equal in all these columns."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for values in columns:
        mix(hashes, (values + 1).astype(np.uint64))
    return np.unique(hashes, return_inverse=True)[1]

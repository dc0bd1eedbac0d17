"""Clears the cells that another column explains.

If no address in Ireland has a postcode, or every bottle of one wine is dear, that is a fact about Ireland or the wine.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.profiling.column import ColumnStudy
from assay.quality.findings.cells import CELLS
from assay.quality.findings.comparisons.groups import surprise
from assay.quality.findings.comparisons.typed_rows import MOMENTS
from assay.quality.findings.flagged import Flagged
from assay.quality.findings.model import Reason
from assay.quality.findings.outliers import position_of
from assay.quality.findings.scales import SECOND_UNIT
from assay.relations.dependencies import text_of
from assay.values.buffers import Bools, Ints, as_numpy, fingerprints, from_numpy
from assay.values.conversion import as_numbers
from assay.values.counted import Counted
from assay.values.moments import DAY
from assay.values.types import Typing

_LEAST_SHARES = {
    "missing": 0.9,
    "miscalculated": 0.8,
    "out_of_order": 0.8,
    "contradiction": 0.8,
    "outlier": 0.5,
    "unit": 0.5,
}
"""The share of the rows with a value that must have the finding. A line between usual and far cuts through a group."""
_OF_RELATIONS = ("miscalculated", "out_of_order", "contradiction")
_FEWEST_CELLS = 3
"""Two cells with one value may be one mistake, copied."""
_ODDS_AGAINST_CHANCE = 20
"""Many columns are tried, so a value must explain its cells far better than any of its column might by luck."""
_LEAST_AMONG_LATEST = 0.8
"""If this share of a date's empty cells is in the latest quarter of another date, the event has yet to happen."""
_NEIGHBOURS = 40
"""The columns on either side that are tried, so that time grows only as the table's width does."""
_ROWS_IN_ALL, _FEWEST_ROWS, _MOST_ROWS = 20_000, 30, 2_000
"""The rows that are read for each finding. The more findings there are, the fewer each gets."""
_COLUMNS_AT_ONCE = 32
"""Their sampled cells are held in memory together."""


@dataclass(frozen=True)
class _Among:
    """The rows that have one of some values in a column, or none of them."""

    column: str
    values: pa.Array
    is_negated: bool = False

    def holds(self, cells: pa.Array) -> Bools:
        is_among: Bools = as_numpy(pc.is_in(text_of(cells), self.values))
        return ~is_among if self.is_negated else is_among


@dataclass(frozen=True)
class _Since:
    """The rows whose date in a column is no earlier than a day."""

    column: str
    typing: Typing
    day: float

    def holds(self, cells: pa.Array) -> Bools:
        return as_numbers(cells, self.typing) >= self.day


_Circumstance = _Among | _Since


@dataclass(frozen=True)
class _Finding:
    places: list[tuple[int, int]]
    """The position in the table of each of its columns, and that of its reason among the column's."""
    kind: str
    count: int
    rows: Ints
    """A fair sample of its rows."""

    @property
    def position(self) -> int:
        return self.places[0][0]


def without_explained(engine: Engine, table: Table, columns: Sequence[Flagged]) -> list[Flagged]:
    """Drops the empty, far and inconsistent cells that are the rule among the rows with some value elsewhere."""
    findings = _findings(engine, columns)
    found: dict[int, list[tuple[int, _Circumstance]]] = defaultdict(list)
    if findings:
        rows = np.unique(np.concatenate([each.rows for each in findings]))
        by_position = defaultdict(list)
        for each in findings:
            for position, _ in each.places:
                by_position[position].append((each, np.searchsorted(rows, each.rows)))
        for position, cells in _cells_at(table, columns, rows):
            others = (at for at in range(position - _NEIGHBOURS, position + _NEIGHBOURS + 1) if at != position)
            near = [pair for at in others for pair in by_position.get(at, ())]
            for finding, circumstance in _circumstances(columns, position, cells, near):
                for at, reason in finding.places:
                    found[at].append((reason, circumstance))
    return [_cleared(engine, table, each, found[at]) if at in found else each for at, each in enumerate(columns)]


def _may_be_explained(reason: Reason) -> bool:
    if reason.kind == "contradiction":  # Dissent from a group, which has no variant, has been heard against witnesses.
        return bool(reason.variant)
    return reason.variant == SECOND_UNIT if reason.kind == "unit" else reason.kind in _LEAST_SHARES


def _findings(engine: Engine, columns: Sequence[Flagged]) -> list[_Finding]:
    """Lists the findings that may be explained. A relation's breaches are one, whichever columns are blamed."""
    wanted = defaultdict(list)
    for position, column in enumerate(columns):
        for number, reason in enumerate(column.reasons):
            if column.cells.rows and _may_be_explained(reason):
                label = reason.variant if reason.kind in _OF_RELATIONS else f"{position}.{number}"
                wanted[reason.kind, label].append((position, number))
    size = min(max(_ROWS_IN_ALL // max(len(wanted), 1), _FEWEST_ROWS), _MOST_ROWS)
    found = []
    for (kind, _), places in wanted.items():
        count, rows = _merged([_sampled(engine, columns[at].cells, number, size) for at, number in places], size)
        if count >= _FEWEST_CELLS:
            found.append(_Finding(places, kind, count, rows))
    return found


def _merged(parts: Iterable[tuple[int, Ints]], size: int) -> tuple[int, Ints]:
    """Adds up counts of rows, and keeps the rows with the lowest hashes, which are the same whatever the parts are."""
    counts, samples = zip(*parts, strict=True)
    rows = np.concatenate(samples)
    if len(rows) > size:
        rows = rows[np.argpartition(fingerprints(from_numpy(rows)), size)[:size]]
    return sum(counts), rows


def _sampled(engine: Engine, cells: Table, reason: int, size: int) -> tuple[int, Ints]:
    """Counts the cells with this reason, and picks some of their rows."""

    def own(batch: pa.RecordBatch) -> tuple[int, Ints]:
        rows = as_numpy(batch["row"])[as_numpy(batch["reason"]) == reason]
        return _merged([(len(rows), rows)], size)

    return _merged(engine.gather(cells.select(["row", "reason"]), own, lambda parts: _merged(parts, size)), size)


def _cells_at(table: Table, columns: Sequence[Flagged], rows: Ints) -> Iterator[tuple[int, pa.Array]]:
    """Reads these rows of the columns that could explain anything, and gives each with its position."""

    def may_explain(study: ColumnStudy) -> bool:
        profile = study.profile
        repeats = _FEWEST_CELLS * profile.distinct <= table.rows or profile.missing >= _FEWEST_CELLS
        return profile.distinct > 0 and (repeats or profile.type in MOMENTS)

    positions = [position for position, column in enumerate(columns) if may_explain(column.study)]
    for start in range(0, len(positions), _COLUMNS_AT_ONCE):
        some = positions[start : start + _COLUMNS_AT_ONCE]
        batches = list(table.select([columns[position].name for position in some]).take(rows - 1))
        yield from zip(some, pa.concat_batches(batches).columns, strict=True)


def _circumstances(
    columns: Sequence[Flagged], position: int, cells: pa.Array, near: Sequence[tuple[_Finding, Ints]]
) -> Iterator[tuple[_Finding, _Circumstance]]:
    """Gives what one column explains of the findings near it. Each of those comes with its places in `cells`."""
    study = columns[position].study
    if not near:
        return
    if study.typing.type in MOMENTS:
        # A single day explains nothing: if all of its cells are empty, something failed on that day.
        since = _Since(study.profile.name, study.typing, position_of(study.profile.q3) / DAY)
        is_late = since.holds(cells)
        for finding, places in near:
            is_open_end = finding.kind == "missing" and columns[finding.position].study.typing.type in MOMENTS
            if is_open_end and study.profile.q3 != study.profile.q1 and is_late[places].mean() >= _LEAST_AMONG_LATEST:
                yield finding, since
        cells = pc.if_else(pc.equal(text_of(cells), ""), "", None)
    else:
        cells = text_of(cells)
    for at, among in _explaining_values(study, cells, near).items():
        finding = near[at][0]
        # Of columns that are empty together, the fullest keeps its finding.
        own = columns[finding.position].study.profile
        is_fuller = (study.profile.missing, position) < (own.missing, finding.position)
        values = [value for value in among if value or is_fuller or finding.kind != "missing"]
        if values:
            yield finding, _Among(study.profile.name, pa.array(values, pa.string()))
    yield from _explaining_exceptions(study, cells, near)


def _explaining_values(
    study: ColumnStudy, text: pa.Array, near: Sequence[tuple[_Finding, Ints]]
) -> dict[int, list[str]]:
    """Gives the values whose rows mostly have a finding, by the finding's position in `near`. A null is no value."""
    encoded = text.dictionary_encode()
    codes = as_numpy(encoded.indices.fill_null(-1))[np.concatenate([places for _, places in near])]
    owners = np.repeat(np.arange(len(near)), [len(places) for _, places in near])
    pairs, seen = np.unique((owners << 32 | codes)[codes >= 0], return_counts=True)
    owners, codes = np.divmod(pairs[seen >= _FEWEST_CELLS], 1 << 32)
    found = defaultdict(list)
    if len(codes):
        sizes = _counts(study, encoded.dictionary)[codes]
        is_rule = _is_rule([each for each, _ in near], owners, seen[seen >= _FEWEST_CELLS], sizes, study)
        for owner, code in zip(owners[is_rule].tolist(), codes[is_rule].tolist(), strict=True):
            found[owner].append(encoded.dictionary[code].as_py())
    return found


def _explaining_exceptions(
    study: ColumnStudy, text: pa.Array, near: Sequence[tuple[_Finding, Ints]]
) -> Iterator[tuple[_Finding, _Circumstance]]:
    """Tries all rows without the column's usual value as one group, such as those with any discount."""
    profile = study.profile
    count, usual = max([(profile.missing, ""), *((each.count, each.value) for each in profile.values[:1])])
    size = study.counted.rows - count - (profile.missing if usual else 0)
    if 2 * count <= study.counted.rows or not size or (usual and profile.type in MOMENTS):
        return
    exceptions = _Among(profile.name, pa.array([usual, ""]), is_negated=True)
    is_exception = as_numpy(pc.invert(pc.is_in(text, exceptions.values)))
    seen = np.array([np.count_nonzero(is_exception[places]) for _, places in near])
    is_rule = _is_rule([each for each, _ in near], np.arange(len(near)), seen, np.full(len(near), size), study)
    yield from ((near[at][0], exceptions) for at in np.flatnonzero(is_rule & (seen >= _FEWEST_CELLS)).tolist())


def _counts(study: ColumnStudy, values: pa.Array) -> Ints:
    """Counts the cells of the whole column that hold each value."""

    def counted(part: Counted) -> Ints:
        places = as_numpy(pc.index_in(part.text, values).fill_null(len(values)))
        return np.bincount(places, part.counts, minlength=len(values) + 1)[:-1].astype(np.int64)

    empty: Ints = as_numpy(pc.equal(values, "")) * study.profile.missing
    return sum(study.counted.map(counted), empty)


def _is_rule(findings: Sequence[_Finding], owners: Ints, seen: Ints, sizes: Ints, study: ColumnStudy) -> Bools:
    """Tells of groups of `sizes` rows whether a finding is the rule there, from how many of its sample are `seen`."""
    facts = np.array([(each.count, len(each.rows), _LEAST_SHARES[each.kind]) for each in findings])
    counts, sampled, least = facts[owners].T
    expected = sampled * sizes / study.counted.rows
    share = seen * counts / sampled / sizes
    is_surprising = surprise(seen, expected) > math.log(_ODDS_AGAINST_CHANCE * study.profile.distinct)
    is_rule: Bools = is_surprising & (share >= least)
    return is_rule


def _cleared(engine: Engine, table: Table, column: Flagged, found: Sequence[tuple[int, _Circumstance]]) -> Flagged:
    names = list(dict.fromkeys(each.column for _, each in found))
    labels = {name: f"c{position}" for position, name in enumerate(names)}

    def kept(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        reasons, is_explained = as_numpy(batch["reason"]), np.zeros(len(batch), bool)
        for reason, circumstance in found:
            is_explained |= (reasons == reason) & circumstance.holds(batch[labels[circumstance.column]])
        return batch.select(CELLS.names).filter(from_numpy(~is_explained))

    others = engine.rows_at(table.select(names).rename(list(labels.values())), column.cells)
    return Flagged(column.study, engine.transform(engine.beside([column.cells, others]), CELLS, kept), column.reasons)

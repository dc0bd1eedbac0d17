"""Cells that contradict a dependency between columns, as a city with the wrong state does."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.profiling.column import ColumnStudy
from assay.quality.findings.cells import CELLS
from assay.quality.findings.misspellings import PEOPLE
from assay.quality.findings.model import Reason
from assay.relations.dependencies import Dependency, NumberedText, find_dependencies
from assay.values.buffers import Bools, Ints, as_numpy, from_numpy
from assay.values.near_misses import differ_in_numbers, edit_distance, is_known_name

_STRONG = 0.7
_SLIPS = ("misspelling", "wrong_type", "wrong_class", "rare_format")
"""Kinds of finding whose cell a dependency may mend."""

# Flagged cells have no vote, and a flagged determinant makes no group.
_ROWS = """SELECT row, key, value, row IN (SELECT row FROM flagged) AS is_flagged FROM text
    WHERE key <> '' AND row NOT IN (SELECT row FROM flagged_keys)"""
_GROUPS = f"""
    SELECT key, arg_max(value, (cells, value)) AS usual, max(cells) AS votes, sum(cells)::BIGINT AS size,
        coalesce(max(cells, 2)[2], 0) AS runner_up
    FROM (SELECT key, value, count(*) AS cells FROM ({_ROWS}) WHERE value <> '' AND NOT is_flagged GROUP BY ALL)
    GROUP BY key"""
_DISSENTERS = f"""
    SELECT row, value, usual, votes, size
    FROM ({_ROWS}) JOIN groups USING (key) WHERE value <> usual AND is_united"""
_SUPPORTED = f"SELECT row FROM ({_ROWS}) JOIN groups USING (key) WHERE value = usual AND votes > 1 AND is_united"
_MERGED = """
    SELECT row, coalesce(f.value, d.value) AS value, suggestion, coalesce(safe, false) AS safe,
        coalesce(reason, -1) AS reason, usual, coalesce(votes, 0) AS votes, coalesce(size, 0) AS size
    FROM flagged f FULL JOIN (FROM dissenters WHERE row NOT IN (FROM supported)) d USING (row) ORDER BY row"""


@dataclass(frozen=True)
class Flagged:
    """What the detectors of single columns found in one."""

    study: ColumnStudy
    cells: Table
    reasons: list[Reason]


def with_contradictions(engine: Engine, table: Table, columns: Sequence[Flagged]) -> Iterator[Flagged]:
    """Only a column's best determinant accuses it, and the next best may clear it."""
    by_name = {column.study.profile.name: column for column in columns}
    trusted = _trusted(find_dependencies(table, [column.study for column in columns]))
    for name, column in by_name.items():
        yield _checked(engine, table, by_name, trusted[name]) if name in trusted else column


def _trusted(dependencies: Sequence[Dependency]) -> dict[str, list[Dependency]]:
    """For each dependent, the best first."""
    # Where one column settles several of many values each, its groups are reports of one thing, even if they disagree.
    settled = Counter(
        each.determinant for each in dependencies if each.chance < 0.1 and each.confirmations > 5 * each.groups
    )
    ranked = defaultdict(list)
    for each in sorted(dependencies, key=_merit, reverse=True):
        if each.strength >= _STRONG or (settled[each.determinant] >= 3 and each.chance < 0.1):
            ranked[each.dependent].append(each)
    return dict(ranked)


def _merit(dependency: Dependency) -> float:
    """Its strength, less a margin for what few rows cannot prove."""
    return float(dependency.strength - 1 / np.sqrt(dependency.confirmations))


def _checked(engine: Engine, table: Table, columns: Mapping[str, Flagged], ranked: Sequence[Dependency]) -> Flagged:
    best, *others = ranked
    column = columns[best.dependent]
    if best.agreement == 1 and best.is_whole and not column.cells.rows and not column.study.profile.missing:
        return column

    def grouped(dependency: Dependency) -> dict[str, Table] | None:
        tables = {
            "text": NumberedText(table, key=dependency.determinant, value=dependency.dependent),
            "flagged": column.cells,
            "flagged_keys": columns[dependency.determinant].cells,
        }
        groups = _judged(engine, engine.query(_GROUPS, **tables), dependency)
        return None if groups is None else {**tables, "groups": groups}

    if not (tables := grouped(best)) or not (dissenters := engine.query(_DISSENTERS, **tables)).rows:
        return column
    supported = engine.store(CELLS, []).select(["row"])
    if others and others[0].strength >= max(best.strength - 0.1, _STRONG) and (witness := grouped(others[0])):
        supported = engine.query(
            f"{_SUPPORTED} AND row IN (SELECT row FROM dissenters)", **witness, dissenters=dissenters
        )
    merged = engine.query(_MERGED, flagged=column.cells, dissenters=dissenters, supported=supported)
    cells = engine.store(CELLS, (_verdicts(batch, column, best) for batch in merged.batches()))
    reasons = [
        Reason("contradiction", f"Most rows with the same {best.determinant} have another value."),
        Reason("missing", f"Empty, though other rows with the same {best.determinant} have a value."),
    ]
    return Flagged(column.study, cells, column.reasons + reasons)


def _judged(engine: Engine, groups: Table, dependency: Dependency) -> Table | None:
    """Marks the groups that may accuse their dissenters. None if the dependency is only a tendency.

    Errors fall evenly over the groups. Real exceptions, like two towns of one name, crowd into a few.
    """
    votes, size, runner_up = (
        as_numpy(each.combine_chunks()) for each in groups.select(["votes", "size", "runner_up"]).to_arrow()
    )
    dissent = size - votes
    rate = dissent.sum() / max(size[size > 1].sum(), 1)
    if dependency.strength < _STRONG:
        is_united = votes > runner_up
    else:
        is_split = _is_beyond_chance(dissent, size, rate)
        if (
            3 * dissent[is_split].sum() > dissent.sum()
            or dissent.sum() > (1 - _STRONG) * (1 - dependency.chance) * (size - 1).sum()
        ):
            return None
        is_united = ~is_split & (votes >= 2 * runner_up) & (votes > 1)

    def marked() -> Iterator[pa.RecordBatch]:
        start = 0
        for batch in groups.batches():
            yield batch.append_column("is_united", from_numpy(is_united[start : (start := start + len(batch))]))

    return engine.store(groups.schema.append(pa.field("is_united", pa.bool_())), marked())


def _is_beyond_chance(dissent: Ints, size: Ints, rate: float) -> Bools:
    """By Chernoff's bound, at about one in a hundred."""
    expected = np.maximum(size * rate, 1e-9)
    surprise = dissent * np.log(np.maximum(dissent, 1) / expected) - dissent + expected
    is_beyond: Bools = (dissent > np.maximum(expected, 1)) & (surprise > 3.5)
    return is_beyond


def _verdicts(merged: pa.RecordBatch, column: Flagged, dependency: Dependency) -> pa.RecordBatch:
    """A cell that was flagged already keeps its reason, and gains a suggestion if it lacks a safe one."""
    profile = column.study.profile
    reason, safe, votes, size = (as_numpy(merged[name]).copy() for name in ("reason", "safe", "votes", "size"))
    is_new, is_empty = reason < 0, as_numpy(pc.equal(merged["value"], ""))
    is_slip = np.array([*(each.kind in _SLIPS for each in column.reasons), False])[reason]
    reason[is_new] = len(column.reasons) + is_empty[is_new]
    suggestion = pc.if_else(from_numpy(~safe & (votes > 1)), merged["usual"], merged["suggestion"])
    if dependency.strength >= _STRONG and dependency.groups >= 10 and profile.class_ not in PEOPLE:
        may_mend = is_slip & ~safe & (votes >= 4) & (votes >= 0.9 * size)
        pairs = merged.filter(from_numpy(may_mend))
        safe[may_mend] = list(map(_is_slip_of, pairs["value"].to_pylist(), pairs["usual"].to_pylist()))
    cells = pa.record_batch(
        [merged["row"], merged["value"], suggestion, from_numpy(safe), from_numpy(reason)], schema=CELLS
    )
    is_sparse = 2 * profile.missing > column.study.counted.rows or dependency.chance > 0.5
    return cells.filter(from_numpy(~(is_new & is_empty & (is_sparse | (votes < 3)))))


@functools.lru_cache(4096)
def _is_slip_of(value: str, usual: str) -> bool:
    is_near = edit_distance(value, usual) <= (len(usual) + 1) // 3
    return is_near and not differ_in_numbers(value, usual) and not is_known_name(value)

"""Cells that contradict a dependency between columns, as a city with the wrong state does."""

import functools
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
from assay.quality.findings.trust import STRONG, Case, cases
from assay.relations.dependencies import Dependency, NumberedText, find_dependencies
from assay.values.buffers import Bools, Ints, as_numpy, from_numpy
from assay.values.near_misses import is_slip_of

_SLIPS = ("misspelling", "wrong_type", "wrong_class", "rare_format")
"""Kinds of finding whose cell a dependency may mend."""

# Flagged cells have no vote, and a flagged determinant makes no group.
_ROWS = """SELECT row, key, value, row IN (SELECT row FROM flagged) AS is_flagged FROM text
    WHERE key <> '' AND row NOT IN (SELECT row FROM flagged_keys)"""
_PAIRS = f"SELECT key, value, count(*) AS cells FROM ({_ROWS}) WHERE value <> '' AND NOT is_flagged GROUP BY ALL"
# Windows spill to disk, which aggregates that hold text do not.
_GROUPS = """
    SELECT key, value AS usual, cells AS votes, (sum(cells) OVER whole)::BIGINT AS size,
        lead(cells, 1, 0) OVER whole AS runner_up
    FROM pairs
    WINDOW whole AS (
        PARTITION BY key ORDER BY cells DESC, value ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
    QUALIFY row_number() OVER whole = 1 AND size > 1"""
_IN_GROUPS = f"FROM ({_ROWS}) JOIN groups USING (key) WHERE is_united"
# Rows that disagree on a value still agree that there is one. Among reports with no majority, none can be trusted.
_DISSENTERS = f"""SELECT row, value, CASE WHEN is_united THEN usual END AS usual, votes, size
    FROM ({_ROWS}) JOIN groups USING (key) WHERE (is_united AND value <> usual) OR is_open OR value = '' """
_BACKED_BY_WITNESS = f"FROM accused WHERE row NOT IN (SELECT row {_IN_GROUPS} AND value = usual)"
_BACKED_BY_SIBLING = f"""FROM accused WHERE row NOT IN (
    SELECT row {_IN_GROUPS} AND value NOT IN (usual, '') AND NOT is_flagged)"""
_MERGED = """
    SELECT row, coalesce(flagged.value, accused.value) AS value, suggestion, coalesce(safe, false) AS safe,
        coalesce(reason, -1) AS reason, usual, coalesce(votes, 0) AS votes, coalesce(size, 0) AS size
    FROM flagged FULL JOIN accused USING (row) ORDER BY row"""


@dataclass(frozen=True)
class Flagged:
    """What was found in one column."""

    study: ColumnStudy
    cells: Table
    reasons: list[Reason]


def with_contradictions(engine: Engine, table: Table, columns: Sequence[Flagged]) -> Iterator[Flagged]:
    studies = [column.study for column in columns]
    by_name = {column.study.profile.name: column for column in columns}
    against = cases(find_dependencies(table, studies), studies)
    for name, column in by_name.items():
        yield _tried(engine, table, by_name, against[name]) if name in against else column


def _tried(engine: Engine, table: Table, columns: Mapping[str, Flagged], case: Case) -> Flagged:
    def grouped(dependency: Dependency) -> dict[str, Table] | None:
        tables = {
            "text": NumberedText(table, key=dependency.determinant, value=dependency.dependent),
            "flagged": columns[dependency.dependent].cells,
            "flagged_keys": columns[dependency.determinant].cells,
        }
        groups = _judged(
            engine, engine.query(_GROUPS, pairs=engine.query(_PAIRS, **tables)), dependency, case.is_of_reports
        )
        return None if groups is None else {**tables, "groups": groups}

    best = case.accuser
    column = columns[best.dependent]
    profile = column.study.profile
    if best.agreement == 1 and best.is_whole and not (profile.missing or profile.placeholders):
        return column
    if not (tables := grouped(best)):
        return column
    accused = engine.query(_DISSENTERS, **tables)
    for other, sql in ((case.witness, _BACKED_BY_WITNESS), (case.sibling, _BACKED_BY_SIBLING)):
        if accused.rows and other and (tables := grouped(other)):
            accused = engine.query(sql, accused=accused, **tables)
    if not accused.rows:
        return column
    merged = engine.query(_MERGED, flagged=column.cells, accused=accused)
    cells = engine.store(CELLS, (_verdicts(batch, column, case) for batch in merged.batches()))
    reasons = [
        Reason("contradiction", f"Most other rows with the same {best.determinant} have another value."),
        Reason("missing", f"Empty, though other rows with the same {best.determinant} have a value."),
    ]
    return Flagged(column.study, cells, column.reasons + reasons)


def _judged(engine: Engine, groups: Table, dependency: Dependency, is_of_reports: bool) -> Table | None:
    """Marks the groups that may accuse their dissenters. None if the dependency is only a tendency.

    Errors fall evenly over the groups. Real exceptions, like two towns of one name, crowd into a few.
    """
    tallies = groups.select(["votes", "size", "runner_up"]).to_arrow()
    votes, size, runner_up = (as_numpy(each.combine_chunks()) for each in tallies.columns)
    is_united = 2 * votes > size
    is_open = ~is_united & is_of_reports & (size > 4)
    if not is_of_reports:
        dissent = size - votes
        is_split = _is_beyond_chance(dissent, size)
        most = (1 - STRONG) * (1 - dependency.chance) * (size - 1).sum()
        if dissent.sum() > most or 3 * dissent[is_split].sum() > dissent.sum():
            return None
        is_united = ~is_split & (votes >= 2 * runner_up) & (votes > 1)

    schema = pa.schema([*groups.schema, ("is_united", pa.bool_()), ("is_open", pa.bool_())])

    def marked() -> Iterator[pa.RecordBatch]:
        start = 0
        for batch in groups.batches():
            part = slice(start, start := start + len(batch))
            yield pa.record_batch(
                [*batch.columns, from_numpy(is_united[part]), from_numpy(is_open[part])], schema=schema
            )

    return engine.store(schema, marked())


def _is_beyond_chance(dissent: Ints, size: Ints) -> Bools:
    """By Chernoff's bound, at about one in a hundred."""
    expected = np.maximum(size * dissent.sum() / max(size.sum(), 1), 1e-9)
    surprise = dissent * np.log(np.maximum(dissent, 1) / expected) - dissent + expected
    is_beyond: Bools = (dissent > np.maximum(expected, 1)) & (surprise > 3.5)
    return is_beyond


def _verdicts(merged: pa.RecordBatch, column: Flagged, case: Case) -> pa.RecordBatch:
    """A cell that was flagged already keeps its reason, and gains a suggestion if it lacks one."""
    profile, dependency = column.study.profile, case.accuser
    reason, safe, votes, size = (as_numpy(merged[name]).copy() for name in ("reason", "safe", "votes", "size"))
    is_new, is_empty = reason < 0, as_numpy(pc.equal(merged["value"], ""))
    is_slip = np.array([*(each.kind in _SLIPS for each in column.reasons), False])[reason]
    reason[is_new] = len(column.reasons) + is_empty[is_new]
    has_own = safe | as_numpy(pc.not_equal(merged["suggestion"], "").fill_null(False))
    if not case.is_of_reports and dependency.groups >= 10 and profile.class_ not in PEOPLE:
        may_mend = is_slip & ~is_empty & ~safe & (votes >= 4) & (votes >= 0.9 * size)
        pairs = merged.filter(from_numpy(may_mend))
        safe[may_mend] = list(map(functools.cache(is_slip_of), pairs["value"].to_pylist(), pairs["usual"].to_pylist()))
        has_own[may_mend] &= ~safe[may_mend]
    suggestion = pc.coalesce(pc.if_else(from_numpy(has_own), None, merged["usual"]), merged["suggestion"])
    # In a sparse column, or one with a single usual value, an empty cell means "does not apply".
    is_optional = 2 * profile.missing > column.study.counted.rows or dependency.chance > 0.5
    is_excused = is_new & is_empty & (is_optional | (size < 3))
    cells = [merged["row"], merged["value"], suggestion, from_numpy(safe), from_numpy(reason)]
    return pa.record_batch(cells, schema=CELLS).filter(from_numpy(~is_excused))

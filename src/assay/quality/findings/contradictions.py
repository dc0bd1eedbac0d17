"""Cells that contradict a dependency between columns, as a city with the wrong state does."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table, join_split
from assay.profiling.column import ColumnStudy
from assay.profiling.model import ColumnProfile
from assay.quality.findings.cells import CELLS
from assay.quality.findings.misspellings import PEOPLE
from assay.quality.findings.model import Reason
from assay.quality.findings.trust import STRONG, Case, cases
from assay.relations.dependencies import Dependency, find_dependencies, numbered_text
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
    FROM (SELECT key, value, sum(cells)::BIGINT AS cells FROM pairs GROUP BY ALL)
    WINDOW whole AS (
        PARTITION BY key ORDER BY cells DESC, value ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
    QUALIFY row_number() OVER whole = 1 AND size > 1"""
# Rows that disagree on a value still agree that there is one. Among reports with no majority, none can be trusted.
_DISSENTERS = """SELECT row, value, CASE WHEN is_united THEN usual END AS usual, votes, size
    FROM text JOIN groups USING (key) WHERE (is_united AND value <> usual) OR is_open OR value = '' """
_QUESTIONED = f"""SELECT accused.*, key, seen, is_flagged
    FROM accused LEFT JOIN (SELECT row, key, value AS seen, is_flagged FROM ({_ROWS})) USING (row)"""
_NOT_CLEARED = """SELECT row, value, text.usual, text.votes, text.size FROM text LEFT JOIN groups USING (key)
    WHERE (is_united AND {}) IS NOT TRUE"""
_BACKED_BY_WITNESS = _NOT_CLEARED.format("seen = groups.usual")
_BACKED_BY_SIBLING = _NOT_CLEARED.format("seen NOT IN (groups.usual, '') AND NOT is_flagged")
_MERGED = """
    SELECT row, coalesce(flagged.value, accused.value) AS value, suggestion, coalesce(safe, false) AS safe,
        coalesce(confidence, votes / size) AS confidence, coalesce(reason, -1) AS reason,
        usual, coalesce(votes, 0) AS votes, coalesce(size, 0) AS size
    FROM flagged FULL JOIN (FROM accused ANTI JOIN flagged_keys USING (row)) accused USING (row) ORDER BY row"""


@dataclass(frozen=True)
class Flagged:
    """What was found in one column."""

    study: ColumnStudy
    cells: Table
    reasons: list[Reason]


def with_contradictions(engine: Engine, table: Table, columns: Sequence[Flagged]) -> Iterator[Flagged]:
    studies = [column.study for column in columns]
    by_name = {column.study.profile.name: column for column in columns}
    secrets = {study.profile.name for study in studies if study.mask.is_secret}
    dependencies = find_dependencies(table, studies)
    against = cases([each for each in dependencies if not {each.determinant, each.dependent} & secrets], studies)
    for name, column in by_name.items():
        yield _tried(engine, table, by_name, against[name]) if name in against else column


def _tried(engine: Engine, table: Table, columns: Mapping[str, Flagged], case: Case) -> Flagged:
    def text_of(dependency: Dependency) -> Table:
        return numbered_text(table, key=dependency.determinant, value=dependency.dependent)

    def flagged_in(dependency: Dependency) -> dict[str, Table]:
        return {"flagged": columns[dependency.dependent].cells, "flagged_keys": columns[dependency.determinant].cells}

    def on_rows(dependency: Dependency, sql: str, **marks: Table) -> Table:
        marks |= flagged_in(dependency)
        return engine.along(text_of(dependency), lambda local, t, _, **own: local.query(sql, text=t, **own), **marks)

    def grouped(dependency: Dependency) -> Table | None:
        groups = engine.query(_GROUPS, {"pairs": ["key"]}, pairs=on_rows(dependency, _PAIRS))
        return _judged(engine, groups, dependency, case.is_of_reports)

    def in_groups(sql: str, text: Table, groups: Table) -> Table:
        return engine.query(sql, join_split({"text": ["key"], "groups": ["key"]}, groups), text=text, groups=groups)

    best = case.accuser
    column = columns[best.dependent]
    profile = column.study.profile
    if best.agreement == 1 and best.is_whole and not (profile.missing or profile.placeholders):
        return column
    if not (groups := grouped(best)):
        return column
    accused = in_groups(_DISSENTERS, text_of(best), groups)
    for other, sql in ((case.witness, _BACKED_BY_WITNESS), (case.sibling, _BACKED_BY_SIBLING)):
        if accused.rows and other and (groups := grouped(other)):
            accused = in_groups(sql, on_rows(other, _QUESTIONED, accused=accused), groups)
    if not accused.rows:
        return column
    facts = (profile, table.rows, column.reasons, case)

    def judged(local: Engine, *_: object, **marks: Table) -> Table:
        return local.transform(local.query(_MERGED, **marks), CELLS, lambda batch, _: _verdicts(batch, *facts))

    cells = engine.along(table.select([]), judged, accused=accused, **flagged_in(best))
    reasons = [
        Reason("contradiction", f"Most other rows with the same {best.determinant} have another value."),
        Reason("missing", f"Empty, though other rows with the same {best.determinant} have a value.", "in_group"),
    ]
    return Flagged(column.study, cells, column.reasons + reasons)


def _judged(engine: Engine, groups: Table, dependency: Dependency, is_of_reports: bool) -> Table | None:
    """Marks the groups that may accuse their dissenters. None if the dependency is only a tendency.

    Errors fall evenly over the groups. Real exceptions, like two towns of one name, crowd into a few.
    """
    rate = 0.0
    if not is_of_reports:
        tallies = groups.select(["votes", "size"])
        votes, rows = sum(engine.gather(tallies, lambda batch: _tallies(batch).sum(axis=1)), np.zeros(2, np.int64))
        dissenters = rows - votes
        rate = dissenters / max(rows, 1)
        if dissenters > (1 - STRONG) * (1 - dependency.chance) * (rows - groups.rows):
            return None
        if 3 * sum(engine.gather(tallies, lambda batch: _in_split_groups(batch, rate))) > dissenters:
            return None
    schema = pa.schema([*groups.schema, ("is_united", pa.bool_()), ("is_open", pa.bool_())])

    def marked(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        votes, size, runner_up = (as_numpy(batch[name]) for name in ("votes", "size", "runner_up"))
        if is_of_reports:
            is_united = 2 * votes > size
        else:
            is_united = ~_is_beyond_chance(size - votes, size, rate) & (votes >= 2 * runner_up) & (votes > 1)
        is_open = ~is_united & is_of_reports & (size > 4)
        return pa.record_batch([*batch.columns, from_numpy(is_united), from_numpy(is_open)], schema=schema)

    return groups.derive(schema, marked)


def _tallies(groups: pa.RecordBatch) -> Ints:
    return np.array([as_numpy(groups["votes"]), as_numpy(groups["size"])])


def _in_split_groups(groups: pa.RecordBatch, rate: float) -> int:
    votes, size = _tallies(groups)
    return int((size - votes)[_is_beyond_chance(size - votes, size, rate)].sum())


def _is_beyond_chance(dissent: Ints, size: Ints, rate: float) -> Bools:
    """By Chernoff's bound, at about one in a hundred."""
    expected = np.maximum(size * rate, 1e-9)
    surprise = dissent * np.log(np.maximum(dissent, 1) / expected) - dissent + expected
    is_beyond: Bools = (dissent > np.maximum(expected, 1)) & (surprise > 3.5)
    return is_beyond


def _verdicts(
    merged: pa.RecordBatch, profile: ColumnProfile, rows: int, reasons: Sequence[Reason], case: Case
) -> pa.RecordBatch:
    """A cell that was flagged already keeps its reason, and gains a suggestion if it lacks one."""
    dependency = case.accuser
    reason, safe, votes, size = (as_numpy(merged[name]).copy() for name in ("reason", "safe", "votes", "size"))
    is_new, is_empty = reason < 0, as_numpy(pc.equal(merged["value"], ""))
    is_slip = np.array([*(each.kind in _SLIPS for each in reasons), False])[reason]
    reason[is_new] = len(reasons) + is_empty[is_new]
    has_own = safe | as_numpy(pc.not_equal(merged["suggestion"], "").fill_null(False))
    if not case.is_of_reports and dependency.groups >= 10 and profile.class_ not in PEOPLE:
        may_mend = is_slip & ~is_empty & ~safe & (votes >= 4) & (votes >= 0.9 * size)
        pairs = merged.filter(from_numpy(may_mend))
        safe[may_mend] = list(map(functools.cache(is_slip_of), pairs["value"].to_pylist(), pairs["usual"].to_pylist()))
        has_own[may_mend] &= ~safe[may_mend]
    suggestion = pc.coalesce(pc.if_else(from_numpy(has_own), None, merged["usual"]), merged["suggestion"])
    # In a sparse column, or one with a single usual value, an empty cell means "does not apply".
    is_optional = 2 * profile.missing > rows or dependency.chance > 0.5
    is_excused = is_new & is_empty & (is_optional | (size < 3))
    cells = [merged["row"], merged["value"], suggestion, from_numpy(safe), merged["confidence"], from_numpy(reason)]
    return pa.record_batch(cells, schema=CELLS).filter(from_numpy(~is_excused))

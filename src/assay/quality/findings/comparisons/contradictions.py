"""Cells that contradict a dependency between columns, as a city with the wrong state does."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table, look_up
from assay.profiling.model import ColumnProfile
from assay.quality.findings import judge
from assay.quality.findings.cells import CELLS
from assay.quality.findings.column import PEOPLE
from assay.quality.findings.comparisons.dissent import EVIDENCE, Dissent, dissents
from assay.quality.findings.comparisons.groups import SPLIT
from assay.quality.findings.comparisons.trust import TELLING_CHANCE, Case
from assay.quality.findings.flagged import Flagged, as_cells
from assay.quality.findings.model import Reason, suspect
from assay.relations.dependencies import Dependency
from assay.values.buffers import as_numpy, from_numpy
from assay.values.near_misses import is_slip_of

_SLIPS = ("misspelling", "wrong_type", "wrong_class", "rare_format")
"""Kinds of finding whose cell a dependency may mend."""
_MOST_ACCUSED = 0.15
"""A dependency that would accuse more of its rows than this is no dependency."""
_MOST_SPLIT_DISSENT = 1 / 3
"""Errors fall evenly over the groups. If more dissent crowds into a few, the dependency is only a tendency."""
_VOTES_TO_PROVE, _STRICT = 20, 0.99
"""A cell that is outvoted this many times in a dependency this strong is flagged, unless a third column backs it."""
_FEWEST_WITH_A_VALUE = 3
"""So many rows of a group must have a value before an empty cell among them is a fault."""
_MOST_EMPTY_SHARE = 0.5
"""In a sparser column, or one that is mostly a single value, an empty cell means "does not apply"."""
_GROUPS_TO_MEND, _VOTES_TO_MEND, _MAJORITY_TO_MEND = 10, 4, 0.9
"""A fix needs more proof than a flag: a dependency of many groups, and a group that is nearly unanimous."""

_JUDGED = pa.schema(
    {"row": pa.int64(), "value": pa.string(), "usual": pa.string()}
    | dict.fromkeys(["votes", "size", "confidence"], pa.float64())
)


def with_contradictions(engine: Engine, table: Table, columns: Sequence[Flagged]) -> list[Flagged]:
    """Adds the cells that contradict their group, and the empty ones for which their group has a value."""
    by_name = {column.name: column for column in columns}
    for dissent in dissents(engine, table, columns):
        name = dissent.case.accuser.dependent
        by_name[name] = _with_dissent(engine, table, by_name[name], dissent)
    return list(by_name.values())


def _with_dissent(engine: Engine, table: Table, column: Flagged, dissent: Dissent) -> Flagged:
    case, profile, reasons = dissent.case, column.study.profile, column.reasons
    best = case.accuser
    may_be_empty = case.about == "values" or max(profile.missing / table.rows, best.chance) > _MOST_EMPTY_SHARE
    accused, counts = engine.tally(dissent.cells, _JUDGED, lambda batch, _: _judged(batch, case, may_be_empty))
    if not accused.rows or sum(counts) > _MOST_ACCUSED * dissent.voters:
        return column

    advice = look_up(engine, column.cells, accused.select(["row", "usual", "votes", "size"]), ["row"], "left")
    advised = engine.transform(advice, CELLS, lambda batch, _: _advised(batch, profile, reasons, best))
    added = [
        Reason("contradiction", f"Most other rows with the same {best.determinant} have another value."),
        Reason("missing", f"Empty, though other rows with the same {best.determinant} have a value.", "in_group"),
    ]
    return replace(column, cells=advised).plus(engine, accused.derive(CELLS, _as_cells), added)


def _judged(cells: pa.RecordBatch, case: Case, may_be_empty: bool) -> tuple[pa.RecordBatch, int]:
    """Keeps the cells that get a flag or a suggestion, and counts those that are newly accused of a wrong value."""
    evidence = {name: as_numpy(cells[name]) for name in EVIDENCE}
    votes, size = evidence["votes"], evidence["size"]
    is_candidate, is_empty = as_numpy(cells["is_candidate"]), as_numpy(pc.equal(cells["value"], ""))
    is_united = (evidence["surprise"] <= SPLIT) & (votes >= 2 * evidence["runner_up"])
    is_settled = is_united & (evidence["split_share"] <= _MOST_SPLIT_DISSENT)
    if case.is_of_twins:  # Unless a third column decides, either of the two may be the wrong one.
        judged = np.where((evidence["witness"] < 0) | (evidence["sibling"] > 0), 0.0, judge.LIKELY)
    else:
        is_alone = (votes >= _VOTES_TO_PROVE * (size - votes)) & (evidence["strength"] >= _STRICT)
        is_alone &= (evidence["witness"] >= 0) & (evidence["sibling"] <= 0)
        judged = np.maximum(judge.confidence("dissent", evidence), judge.LIKELY * is_alone)
    is_accused = is_candidate & (judged >= judge.LIKELY)
    is_lacking = is_empty & (is_settled | (case.accuser.chance < TELLING_CHANCE)) & (size >= _FEWEST_WITH_A_VALUE)
    # Where most rows of a group are empty, that is the group's own custom.
    is_lacking &= (evidence["own"] < size) & (not may_be_empty)
    is_advised = ~is_candidate & ~is_empty & is_settled & (evidence["sibling"] <= 0)
    usual = pc.if_else(from_numpy(is_united & (2 * votes > size)), cells["usual"], None)
    confidence = from_numpy(np.where(is_candidate, judged, size / (size + evidence["own"])))
    kept = pa.record_batch([cells["row"], cells["value"], usual, cells["votes"], cells["size"], confidence], _JUDGED)
    return kept.filter(from_numpy(is_accused | is_lacking | is_advised)), int(is_accused.sum())


def _as_cells(accused: pa.RecordBatch, _: int) -> pa.RecordBatch:
    """A wrong value has the first of the two reasons, and an empty cell the second."""
    suspects = suspect(accused["value"], accused["usual"], confidence=as_numpy(accused["confidence"]))
    return as_cells(accused["row"], suspects, as_numpy(pc.equal(accused["value"], "")))


def _advised(
    cells: pa.RecordBatch, profile: ColumnProfile, reasons: Sequence[Reason], dependency: Dependency
) -> pa.RecordBatch:
    """Suggests its group's usual value for a flagged cell that has no suggestion, or that this value safely mends."""
    reason, safe = as_numpy(cells["reason"]), as_numpy(cells["safe"]).copy()
    keeps_own = safe | as_numpy(pc.not_equal(cells["suggestion"], "").fill_null(False))
    if dependency.groups >= _GROUPS_TO_MEND and profile.class_ not in PEOPLE:
        votes, size = (as_numpy(cells[name].fill_null(0)) for name in ("votes", "size"))
        is_slip = np.array([each.kind in _SLIPS for each in reasons])[reason]
        is_clear = (votes >= _VOTES_TO_MEND) & (votes >= _MAJORITY_TO_MEND * size)
        may_mend = is_slip & is_clear & ~safe & as_numpy(pc.not_equal(cells["value"], ""))
        pairs = cells.filter(from_numpy(may_mend))
        safe[may_mend] = list(map(functools.cache(is_slip_of), pairs["value"].to_pylist(), pairs["usual"].to_pylist()))
        keeps_own[may_mend] &= ~safe[may_mend]
    suggestions = pc.coalesce(pc.if_else(from_numpy(keeps_own), None, cells["usual"]), cells["suggestion"])
    return as_cells(cells["row"], suspect(cells["value"], suggestions, safe, as_numpy(cells["confidence"])), reason)

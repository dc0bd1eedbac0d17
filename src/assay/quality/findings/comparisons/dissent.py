"""Measures the cells that differ from the other rows with the same value in their column's best determinant."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from assay.engine import Engine, Table, join_split
from assay.quality.findings.comparisons.trust import STRONG, TELLING_CHANCE, Case, cases
from assay.quality.findings.flagged import Flagged
from assay.relations.dependencies import Dependency, find_dependencies, numbered_text
from assay.values.buffers import Floats, Ints, as_numpy, from_numpy

_OF_CELL = ("votes", "size", "runner_up", "own", "in_column", "similarity", "distance", "witness", "sibling")
_OF_DEPENDENCY = (
    *("strength", "chance", "groups", "dissent_rate", "split_share", "reverse_strength"),
    *("is_number", "is_moment", "by_number", "by_moment"),
)
EVIDENCE = (*_OF_CELL, "surprise", *_OF_DEPENDENCY)
"""The measures of a dissenting cell.

Its group has `size` voting rows: `votes` hold the usual value, `runner_up` the next, and `own` the cell's value, which
the whole column holds `in_column` times. `similarity` to the usual value is Jaro's. `distance` from it is relative, and
-1 for text. `witness` and `sibling` are 1 where the row dissents from that dependency too, -1 where it agrees, and 0
where the dependency has nothing to say. `surprise` grows as the group has more dissent than chance explains, and
`split_share` is the share of all dissent that lies in such groups. The names with `by_` describe the determinant.
"""
_CELL = {"row": pa.int64(), "value": pa.string(), "usual": pa.string(), "is_candidate": pa.bool_()}
_DISSENTERS = pa.schema({**_CELL, **dict.fromkeys(EVIDENCE, pa.float64())})

SPLIT = 3.5
"""A group with more surprise holds real exceptions, like two towns of one name. Chance reaches it once in a hundred."""
_MOST_SPLIT = 0.8
"""If this share of all dissent lies in such groups, the determinant is reused for different things."""
_MOST_EXCEPTIONS = 0.1
"""The same holds if that dissent is this share of all rows. To measure so many cells would take most of a check."""
_COMPARED_CHARACTERS = 64
"""Similarity takes time with the square of the length."""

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
_DIFFERING = "FROM text JOIN groups USING (key) WHERE value <> usual OR votes = runner_up"
_EMPTY = "FROM text JOIN groups USING (key) WHERE value = ''"
_SIFTED = """SELECT *, value <> '' AND row NOT IN (SELECT row FROM flagged) AS is_candidate
    FROM differing ANTI JOIN flagged_keys USING (row)"""
_MEASURED = f"""
    SELECT row, value, usual, is_candidate, votes, size, runner_up, 0 AS witness, 0 AS sibling,
        count(*) OVER (PARTITION BY key, value) AS own, coalesce(count, 0) AS in_column,
        jaro_similarity(left(value, {_COMPARED_CHARACTERS}), left(usual, {_COMPARED_CHARACTERS})) AS similarity,
        if(isfinite(relative), relative, -1) AS distance
    FROM (SELECT *, TRY_CAST(value AS DOUBLE) AS a, TRY_CAST(usual AS DOUBLE) AS b,
        abs(a - b) / (abs(a) + abs(b)) AS relative FROM cells) LEFT JOIN counts USING (value)"""
_QUESTIONED = f"""SELECT accused.*, key, seen, is_flagged
    FROM accused LEFT JOIN (SELECT row, key, value AS seen, is_flagged FROM ({_ROWS})) USING (row)"""
_ANSWERED = """
    SELECT text.* EXCLUDE (key, seen, is_flagged) REPLACE (
        CASE WHEN groups.usual IS NULL OR groups.votes < 2 * groups.runner_up OR seen = '' OR is_flagged THEN 0
        WHEN seen = groups.usual THEN -1 ELSE 1 END AS {})
    FROM text LEFT JOIN groups USING (key)"""


@dataclass(frozen=True)
class Dissent:
    """The cells of one column that differ from the usual value of their group."""

    case: Case
    cells: Table
    """`row`, `value`, `usual`, `is_candidate` and the `EVIDENCE`. A candidate is neither empty nor flagged already."""
    voters: int
    """The cells that were held against a group."""


def dissents(engine: Engine, table: Table, columns: Sequence[Flagged]) -> Iterator[Dissent]:
    """Finds dependencies in the first rows, and measures the dissent from them in all rows."""
    open_columns = {column.name: column for column in columns if not column.study.mask.is_secret}
    hearing = _Hearing(engine, table, open_columns)
    for case in cases(find_dependencies(table, [column.study for column in open_columns.values()])).values():
        if dissent := hearing.dissent(case):
            yield dissent


@dataclass(frozen=True)
class _Hearing:
    engine: Engine
    table: Table
    columns: Mapping[str, Flagged]
    grouped: dict[tuple[str, str], Table] = field(default_factory=dict)
    """One column's accuser is often another's sibling, so the groups of each dependency are kept."""

    def dissent(self, case: Case) -> Dissent | None:
        engine, best = self.engine, case.accuser
        column = self.columns[best.dependent]
        missing = column.study.profile.missing
        has_no_strays = not (column.cells.rows or missing)
        may_lack = missing > 0 and best.chance < TELLING_CHANCE
        if (best.agreement == 1 and best.is_whole and has_no_strays) or (best.strength < STRONG and not may_lack):
            return None
        groups = self._groups(best)
        tallies = groups.select(["votes", "size"])
        votes, voters = sum(engine.gather(tallies, lambda batch: _tallies(batch).sum(axis=1)), np.zeros(2, np.int64))
        dissenters = voters - votes
        if not voters or (has_no_strays and not dissenters):
            return None
        rate = dissenters / voters
        in_split_groups = sum(engine.gather(tallies, lambda batch: _dissent_in_split_groups(batch, rate)))
        is_weak = dissenters > (1 - STRONG) * (1 - best.chance) * (voters - groups.rows)
        is_reused = in_split_groups > min(_MOST_SPLIT * dissenters, _MOST_EXCEPTIONS * voters)
        is_loose = is_weak or (is_reused and not case.is_of_twins)
        if is_loose and not may_lack:
            return None
        facts = self._facts(case) | {"dissent_rate": rate, "split_share": in_split_groups / max(dissenters, 1)}
        cells = self._measured(case, groups, _EMPTY if is_loose else _DIFFERING)
        cells = cells.derive(_DISSENTERS, lambda batch, _: _with_facts(batch, facts))
        return Dissent(case, cells, int(voters)) if cells.rows else None

    def _facts(self, case: Case) -> dict[str, float]:
        best = case.accuser
        own, other = (self.columns[name].study.typing.type for name in (best.dependent, best.determinant))
        return {
            "strength": best.strength,
            "chance": best.chance,
            "groups": best.groups,
            "reverse_strength": case.reverse_strength,
            "is_number": own in ("integer", "decimal"),
            "is_moment": own in ("date", "timestamp"),
            "by_number": other in ("integer", "decimal"),
            "by_moment": other in ("date", "timestamp"),
        }

    def _measured(self, case: Case, groups: Table, sql: str) -> Table:
        engine, best = self.engine, case.accuser
        differing = self._in_groups(sql, self._text(best), groups)
        if not differing.rows:
            return differing
        marks = {"differing": differing, **self._flagged(best)}
        cells = engine.query(_SIFTED, {name: ["row"] for name in marks}, **marks)
        counts = self.columns[best.dependent].study.counted.values
        cells = engine.query(_MEASURED, {"cells": ["value"], "counts": ["value"]}, cells=cells, counts=counts)
        for role, other in (("witness", case.witness), ("sibling", case.sibling)):
            if other and cells.rows:
                questioned = self._on_rows(other, _QUESTIONED, accused=cells)
                cells = self._in_groups(_ANSWERED.format(role), questioned, self._groups(other))
        return cells

    def _text(self, dependency: Dependency) -> Table:
        return numbered_text(self.table, key=dependency.determinant, value=dependency.dependent)

    def _flagged(self, dependency: Dependency) -> dict[str, Table]:
        own, other = self.columns[dependency.dependent], self.columns[dependency.determinant]
        return {"flagged": own.cells.select(["row"]), "flagged_keys": other.cells.select(["row"])}

    def _on_rows(self, dependency: Dependency, sql: str, **marks: Table) -> Table:
        def work(local: Engine, text: Table, _: int, **own: Table) -> Table:
            return local.query(sql, text=text, **own)

        return self.engine.along(self._text(dependency), work, **marks, **self._flagged(dependency))

    def _groups(self, dependency: Dependency) -> Table:
        names = dependency.determinant, dependency.dependent
        if names not in self.grouped:
            pairs = self._on_rows(dependency, _PAIRS)
            self.grouped[names] = self.engine.query(_GROUPS, {"pairs": ["key"]}, pairs=pairs)
        return self.grouped[names]

    def _in_groups(self, sql: str, text: Table, groups: Table) -> Table:
        split = join_split({"text": ["key"], "groups": ["key"]}, groups)
        return self.engine.query(sql, split, text=text, groups=groups)


def _tallies(groups: pa.RecordBatch) -> Ints:
    return np.array([as_numpy(groups["votes"]), as_numpy(groups["size"])])


def _dissent_in_split_groups(groups: pa.RecordBatch, rate: float) -> int:
    votes, size = _tallies(groups)
    return int((size - votes)[_surprise(groups, rate) > SPLIT].sum())


def _surprise(groups: pa.RecordBatch, rate: float) -> Floats:
    """Gives the exponent of Chernoff's bound on so much dissent in each group. A single dissenter is no surprise."""
    votes, size = _tallies(groups)
    dissent, expected = size - votes, np.maximum(size * rate, np.finfo(float).eps)
    exponent = dissent * np.log(np.maximum(dissent, 1) / expected) - dissent + expected
    return np.where(dissent > np.maximum(expected, 1), exponent, 0.0)


def _with_facts(cells: pa.RecordBatch, facts: Mapping[str, float]) -> pa.RecordBatch:
    arrays = {name: cells[name] for name in _CELL}
    arrays |= {name: cells[name].cast(pa.float64()) for name in _OF_CELL}
    arrays |= {name: from_numpy(np.full(len(cells), float(facts[name]))) for name in _OF_DEPENDENCY}
    arrays["surprise"] = from_numpy(_surprise(cells, facts["dissent_rate"]))
    return pa.record_batch([arrays[name] for name in _DISSENTERS.names], _DISSENTERS)

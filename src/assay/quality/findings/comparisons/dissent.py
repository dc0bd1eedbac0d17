"""Measures the cells that differ from the other rows with the same value in their column's best determinant."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table, look_up
from assay.quality.findings.comparisons.groups import Poll, Turnout, poll, surprise_of
from assay.quality.findings.comparisons.trust import STRONG, TELLING_CHANCE, Case, cases
from assay.quality.findings.comparisons.typed_rows import MOMENTS, NUMBERS
from assay.quality.findings.flagged import Flagged
from assay.relations.dependencies import Dependency, find_dependencies, numbered_text, text_of
from assay.values.buffers import Floats, as_numpy, from_numpy, matches, trim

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

_MOST_SPLIT = 0.8
"""If this share of all dissent lies in split groups, the determinant is reused for different things."""
_MOST_EXCEPTIONS = 0.1
"""The same holds if that dissent is this share of all rows. To measure so many cells would take most of a check."""
_PATCHY = 0.06
"""A column that lacks no more than this share of its cells has a finding of its own for them."""
_COMPARED_CHARACTERS = 64
"""Similarity takes time with the square of the length."""
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?"
_LIKENESS = pa.schema(dict.fromkeys(["similarity", "distance"], pa.float64()))
_TEXT = pa.schema({"row": pa.int64(), "key": pa.string(), "value": pa.string()})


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
    studies = [column.study for column in open_columns.values()]
    patchy = {study.profile.name for study in studies if study.profile.missing > _PATCHY * table.rows}
    for case in cases(find_dependencies(table, studies), patchy):
        if dissent := hearing.dissent(case):
            yield dissent


@dataclass(frozen=True)
class _Hearing:
    engine: Engine
    table: Table
    columns: Mapping[str, Flagged]
    polls: dict[Dependency, Poll] = field(default_factory=dict)
    """One column's accuser is often another's sibling, so the poll of each dependency is kept."""

    def dissent(self, case: Case) -> Dissent | None:
        best = case.accuser
        column = self.columns[best.dependent]
        missing = column.study.profile.missing
        has_no_strays = not (column.cells.rows or missing)
        may_lack = missing > 0 and best.chance < TELLING_CHANCE and case.about != "values"
        if (best.agreement == 1 and best.is_whole and has_no_strays) or (best.strength < STRONG and not may_lack):
            return None
        turnout = self._poll(best).turnout
        if not turnout.voters or (has_no_strays and not turnout.dissenters):
            return None
        accuses_values = case.about != "empty cells" and _holds(case, turnout)
        if not (accuses_values or may_lack):
            return None
        cells = self._differing(best, only_empty=not accuses_values)
        if not cells.rows:
            return None
        cells = self._questioned(cells, case.witness, "witness")
        cells = self._questioned(cells, case.sibling, "sibling")
        facts = self._facts(case, turnout)
        return Dissent(case, cells.derive(_DISSENTERS, lambda batch, _: _with_facts(batch, facts)), turnout.voters)

    def _facts(self, case: Case, turnout: Turnout) -> dict[str, float]:
        best = case.accuser
        own, other = (self.columns[name].study.typing.type for name in (best.dependent, best.determinant))
        return {
            "strength": best.strength,
            "chance": best.chance,
            "groups": best.groups,
            "dissent_rate": turnout.dissenters / turnout.voters,
            "split_share": turnout.in_split_groups / max(turnout.dissenters, 1),
            "reverse_strength": case.reverse_strength,
            "is_number": own in NUMBERS,
            "is_moment": own in MOMENTS,
            "by_number": other in NUMBERS,
            "by_moment": other in MOMENTS,
        }

    def _poll(self, dependency: Dependency) -> Poll:
        if dependency not in self.polls:
            self.polls[dependency] = poll(self.engine, self.table, *self._columns_of(dependency))
        return self.polls[dependency]

    def _columns_of(self, dependency: Dependency) -> tuple[Flagged, Flagged]:
        return self.columns[dependency.determinant], self.columns[dependency.dependent]

    def _differing(self, dependency: Dependency, *, only_empty: bool) -> Table:
        """Measures each pair of a key and an unusual value once, and then finds its cells. A tie has no usual value."""
        engine, (determinant, dependent) = self.engine, self._columns_of(dependency)

        def differing(pairs: pa.RecordBatch, _: int) -> pa.RecordBatch:
            is_tie = pc.equal(pairs["votes"], pairs["runner_up"])
            is_unusual = pc.or_(pc.not_equal(pairs["value"], pairs["usual"]), is_tie)
            return pairs.filter(pc.equal(pairs["value"], "") if only_empty else is_unusual)

        counted = self._poll(dependency)
        pairs = look_up(engine, counted.pairs, counted.groups, ["key"])
        pairs = engine.transform(pairs, pairs.schema, differing)
        pairs = look_up(engine, pairs, dependent.study.counted.values.rename(["value", "in_column"]), ["value"], "left")
        pairs = engine.transform(pairs, pa.schema([*pairs.schema, *_LIKENESS]), _with_likeness)
        text = numbered_text(self.table, key=determinant.name, value=dependent.name)
        cells = look_up(engine, look_up(engine, text, pairs, ["key", "value"]), determinant.cells, ["row"], "anti")
        return look_up(engine, cells, dependent.cells.select(["row", "reason"]), ["row"], "left")

    def _questioned(self, cells: Table, dependency: Dependency | None, role: str) -> Table:
        """Adds the column `role`, with what another dependency, if there is one, says of each cell's row."""
        if not dependency:
            return cells
        engine, schema = self.engine, pa.schema(dict.fromkeys(["row", role], pa.int64()))

        def answers(rows: pa.RecordBatch, _: int) -> pa.RecordBatch:
            is_clear = as_numpy(rows["votes"]) >= 2 * as_numpy(rows["runner_up"])
            rows = rows.filter(from_numpy(is_clear & as_numpy(pc.not_equal(rows["value"], ""))))
            return pa.record_batch([rows["row"], pc.if_else(pc.equal(rows["value"], rows["usual"]), -1, 1)], schema)

        pair = self.table.select([dependency.determinant, dependency.dependent]).rename(["key", "value"])
        rows = engine.rows_at(pair.numbered(), cells).derive(_TEXT, _as_text)
        for column in self._columns_of(dependency):
            rows = look_up(engine, rows, column.cells, ["row"], "anti")
        rows = look_up(engine, rows, self._poll(dependency).groups, ["key"])
        return look_up(engine, cells, engine.transform(rows, schema, answers), ["row"], "left")


def _holds(case: Case, turnout: Turnout) -> bool:
    """Tells whether all rows bear the dependency out, with few real exceptions."""
    confirmations = turnout.voters - turnout.groups
    is_weak = turnout.dissenters > (1 - STRONG) * (1 - case.accuser.chance) * confirmations
    is_reused = turnout.in_split_groups > min(_MOST_SPLIT * turnout.dissenters, _MOST_EXCEPTIONS * turnout.voters)
    return not is_weak and (case.is_of_twins or not is_reused)


def _as_text(rows: pa.RecordBatch, _: int) -> pa.RecordBatch:
    return pa.record_batch([rows["row"], text_of(rows["key"]), text_of(rows["value"])], _TEXT)


def _with_likeness(pairs: pa.RecordBatch, _: int) -> pa.RecordBatch:
    from rapidfuzz import distance, process

    both = pairs["value"], pairs["usual"]
    starts = (pc.utf8_slice_codeunits(text, 0, _COMPARED_CHARACTERS).cast(pa.binary()).to_pylist() for text in both)
    similarity = process.cpdist(*starts, scorer=distance.Jaro.similarity, dtype=np.float64)
    own, usual = map(_numbers, both)
    with np.errstate(all="ignore"):
        relative = np.abs(own - usual) / (np.abs(own) + np.abs(usual))
    added = map(from_numpy, [similarity, np.where(np.isfinite(relative), relative, -1)])
    return pa.record_batch([*pairs.columns, *added], pa.schema([*pairs.schema, *_LIKENESS]))


def _numbers(text: pa.Array) -> Floats:
    text = trim(text)
    return as_numpy(pc.if_else(from_numpy(matches(text, _NUMBER)), text, "nan").cast(pa.float64()))


def _with_facts(cells: pa.RecordBatch, facts: Mapping[str, float]) -> pa.RecordBatch:
    """Gives `_DISSENTERS`. A cell that is flagged already has a `reason`, and a measure that was not taken is 0."""
    arrays = {name: cells[name] for name in ("row", "value", "usual")}
    arrays["is_candidate"] = pc.and_(cells["reason"].is_null(), pc.not_equal(cells["value"], ""))
    for name in _OF_CELL:
        measure = cells[name] if name in cells.schema.names else pa.nulls(len(cells))
        arrays[name] = measure.cast(pa.float64()).fill_null(0)
    arrays |= {name: from_numpy(np.full(len(cells), float(facts[name]))) for name in _OF_DEPENDENCY}
    arrays["surprise"] = from_numpy(surprise_of(cells, facts["dissent_rate"]))
    return pa.record_batch([arrays[name] for name in _DISSENTERS.names], _DISSENTERS)

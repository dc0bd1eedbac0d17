"""The kinds of step. A step's fields are its options, and its docstrings are its page in the manual."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from assay.documents import MistakeError, Model, one_or_more
from assay.jobs.emptying import refuse_emptying
from assay.jobs.flow import HIDDEN, Flow
from assay.jobs.fusing import RowError, Test
from assay.jobs.lineage import Lineage
from assay.jobs.notation import speller
from assay.jobs.records import Rejections
from assay.jobs.wiring import Wiring
from assay.runs import StepResult
from assay.sources.names import unique_names
from assay.values.buffers import Bools, Ints, as_numpy, from_numpy
from assay.values.counted import as_text

MAIN = ""
Outlets = Mapping[str, Flow]
"""A step's flows by name. `MAIN` is the one that the next step reads."""
Columns = Mapping[str, pa.Array]
Reasons = Callable[[pa.RecordBatch, pa.RecordBatch], pa.Array]
Mark = Callable[[pa.RecordBatch, Bools | Ints], pa.RecordBatch]


Names = Annotated[list[str], pydantic.BeforeValidator(one_or_more), pydantic.Field(min_length=1)]
"""A list, or one name by itself."""


class Step(Model):
    name: str
    use: str
    from_: str | None = pydantic.Field(None, alias="from")
    OUTLETS: ClassVar[tuple[str, ...]] = ()
    """Besides the main one."""

    def build(self, wiring: Wiring) -> Outlets:
        """Checks the step against its input's columns, and sets up its work. It reads no rows."""
        raise NotImplementedError

    def result(self, summary: str, **fields: Any) -> StepResult:
        return StepResult(self.name, self.use, summary, **fields)


class Conditional(Step):
    when: dict[str, Names] | None = None
    """Only for rows in which one of these columns has one of its listed values."""

    @pydantic.model_validator(mode="after")
    def _makes_distinct_columns(self) -> Self:
        if isinstance(into := vars(self).get("into"), list | dict):
            check_targets(into.values() if isinstance(into, dict) else into)
        return self

    def limited(self, rows: Flow, wiring: Wiring) -> Wiring:
        """So that the rows which `when` leaves out have no say in how the others are read."""
        return wiring if self.when is None else replace(wiring, when=self.applies(rows))

    def chosen(self, rows: Flow) -> Flow:
        """Those that `when` picks. Steps with the same `when` share them."""
        return rows if self.when is None else rows.where(repr(self.when), self.applies(rows))

    def applies(self, flow: Flow) -> Test:
        wanted = {flow.column(name): pa.array(values) for name, values in (self.when or {}).items()}
        always = self.when is None

        def test(batch: pa.RecordBatch) -> Bools:
            found = (as_numpy(pc.is_in(as_text(batch[name]), values)) for name, values in wanted.items())
            return functools.reduce(np.logical_or, found, np.full(len(batch), always))

        return test


class Sink(Conditional):
    """Writes or analyses rows, and passes them on unchanged."""

    def start(self, rows: Flow, wiring: Wiring) -> Callable[[], StepResult]:
        """Validates, and returns the work."""
        raise NotImplementedError

    def build(self, wiring: Wiring) -> Outlets:
        rows = self.chosen(wiring.input)
        wiring.on_run(self.start(rows, wiring), rows)
        return {MAIN: wiring.input}


class Transform(Conditional):
    """Changes or adds columns, a row at a time."""

    lossy: bool = False
    """Lets it leave a column with none of its values."""

    def kernel(self, rows: Flow, wiring: Wiring) -> Callable[[pa.RecordBatch], Columns]:
        """Validates, and returns what makes the new columns of a batch. One that has an old one's name replaces it."""
        raise NotImplementedError

    def build(self, wiring: Wiring) -> Outlets:
        return {MAIN: self.transformed(wiring.input, wiring)}

    def lineage(self, target: str, asked: list[str], rows: Flow) -> Lineage:
        """That of the cells that it makes for a column, given the columns that `kernel` has asked for."""
        return rows.made_of(asked)

    def watched(self, rows: Flow, made: list[str]) -> dict[str, str]:
        """Of the columns that it makes, those that must not come out empty, each with the one that it stands for."""
        return {name: name for name in made if name in rows.names}

    def advice(self) -> str:
        """What to try if it cannot handle a column's cells."""
        return ""

    def transformed(self, rows: Flow, wiring: Wiring, *, may_empty: bool = False) -> Flow:
        applies, limited = self.applies(rows), self.limited(rows, wiring)
        start = len(rows.named)
        make = wiring.blamed(self.kernel(rows, limited))
        asked, lineage, spellers = rows.named[start:], {}, {}
        for name, cells in make(rows.no_rows()).items():
            made = self.lineage(name, asked, rows).of_type(cells.type)
            if (old := rows.find(name)) and self.when is not None:
                spell, made = speller(rows, old, made)
                spellers[name] = old, spell
            elif old:
                made = replace(made, stored=rows.lineage[old].stored)
            lineage[old or name] = made

        def only_where_it_applies(batch: pa.RecordBatch) -> Columns:
            mask = applies(batch)
            positions = from_numpy(mask.cumsum() - 1, mask)
            columns = {name: made.take(positions) for name, made in make(batch.filter(from_numpy(mask))).items()}
            for name, (old, spell) in spellers.items():
                made, kept = spell(columns[name]), batch[old]
                columns[name] = pc.if_else(mask, *(e if kept.type == made.type else as_text(e) for e in (made, kept)))
            return columns

        kernel = make if self.when is None else only_where_it_applies
        flow = rows.map_columns(lambda batch: with_columns(batch, kernel(batch)))
        flow.lineage |= lineage
        if not self.lossy and not may_empty and (watched := self.watched(rows, list(lineage))):
            refuse_emptying(flow, watched, applies, wiring, self.advice())
        return flow


class EachColumn(Transform):
    """Does the same to each of some columns."""

    columns: Names
    """The columns to work on."""
    into: Names | None = None
    """A new column for each. Without it, they change in place."""

    def converter(self, column: str, rows: Flow, wiring: Wiring) -> Callable[[pa.Array], pa.Array]:
        """Validates, and returns what turns the column's cells, as text, into new ones."""
        raise NotImplementedError

    def targets(self, rows: Flow) -> list[tuple[str, str]]:
        columns = rows.columns(self.columns)
        if len(self.into or columns) != len(columns):
            raise MistakeError(f"'into' needs one name for each of the {len(columns)} columns.", "into")
        return list(zip(columns, self.into or columns, strict=True))

    def lineage(self, target: str, asked: list[str], rows: Flow) -> Lineage:
        return rows.made_of([asked[(self.into or asked).index(target)]])

    def watched(self, rows: Flow, made: list[str]) -> dict[str, str]:
        return {rows.find(target) or target: column for column, target in self.targets(rows)}

    def kernel(self, rows: Flow, wiring: Wiring) -> Callable[[pa.RecordBatch], Columns]:
        work = [(column, target, self.converter(column, rows, wiring)) for column, target in self.targets(rows)]
        return lambda batch: {target: convert(as_text(batch[column])) for column, target, convert in work}


class Rejecting(Transform):
    """A transform that cannot do its work on every row."""

    OUTLETS = ("rejected",)
    otherwise: Literal["reject", "empty"] = "reject"
    """For a row that it cannot handle: send it, as it came and with a `reason`, to the outlet `rejected` (the job stops
    if no step reads that); or leave the new cells empty."""

    def reasons(self, rows: Flow) -> Reasons:
        """What tells, from a batch before and after, why each row is rejected, or null. A reason quotes no cell."""
        raise NotImplementedError

    def build(self, wiring: Wiring) -> Outlets:
        rows = wiring.input
        if self.otherwise == "empty":
            return {MAIN: self.transformed(rows, wiring)}
        names, applies, blame, stops = rows.names, self.applies(rows), wiring.blame(), True
        copies = [f"{HIDDEN}{position}" for position in range(len(names))]
        doubled = rows.map_columns(lambda batch: pa.record_batch(batch.columns * 2, [*names, *copies]))
        # No value is lost here: a row that comes out empty is rejected as it came.
        changed, explain = self.transformed(doubled, wiring, may_empty=True), self.reasons(rows)

        def judge(batch: pa.RecordBatch) -> pa.RecordBatch:
            before = batch.select(copies).rename_columns(names)
            reasons = pc.if_else(applies(before), explain(before, batch.drop_columns(copies)), None)
            if stops and reasons.null_count < len(reasons):
                way_out = f"Send such rows on with a step that has `from: {blame.step}.rejected`."
                message = " ".join(filter(None, [reasons.drop_null()[0].as_py(), way_out, self.advice()]))
                raise RowError(blame.error(message), pc.index(reasons.is_valid(), True).as_py())
            return batch.append_column(HIDDEN, reasons)

        def let_pass() -> None:
            nonlocal stops
            stops = False

        judged, shown = changed.map_columns(wiring.blamed(judge)), unique_names([*names, "reason"])
        unfit = judged.filter(lambda batch: as_numpy(batch[HIDDEN].is_valid()), [*copies, HIDDEN])
        rejected = unfit.map_columns(lambda batch: batch.rename_columns(shown))
        kept = judged.filter(
            lambda batch: as_numpy(batch[HIDDEN].is_null()), [name for name in changed.names if name not in copies]
        )
        rejected.lineage |= rows.lineage
        rejected.was_rejected, rejected.on_demand, kept.keeps_rows = True, let_pass, lambda: stops
        counts = judged.counting(lambda _, batch: {"rejected": len(batch) - batch[HIDDEN].null_count})
        wiring.run.tally.rejections.append(Rejections(unfit, lambda: counts["rejected"]))
        return {MAIN: kept, "rejected": rejected}


class Filter(Conditional):
    """Sends each row to the outlet of its outcome. The first outcome is the main outlet too."""

    OUTLETS: ClassVar[tuple[str, ...]] = ("matched", "unmatched")
    into: str | None = None
    """Writes each row's outcome into this column, and lets all rows through the main outlet."""

    def test(self, rows: Flow, wiring: Wiring) -> Callable[[pa.RecordBatch], Bools | Ints]:
        """Validates, and returns what tells for each row whether it matches, or the position of its outcome."""
        raise NotImplementedError

    def outcomes(self, rows: Flow, wiring: Wiring, mark: Mark) -> Flow:
        """Filters that must see the rows in order, or all of them first, replace this."""
        test = wiring.blamed(self.test(rows, wiring))
        return rows.map_columns(lambda batch: mark(batch, test(batch)))

    def build(self, wiring: Wiring) -> Outlets:
        rows, column, labels = wiring.input, self.into or HIDDEN, pa.array(self.OUTLETS)
        applies = self.applies(rows)

        def mark(batch: pa.RecordBatch, found: Bools | Ints) -> pa.RecordBatch:
            positions = (~found if found.dtype == bool else found).astype(np.int8)
            return with_columns(batch, {column: labels.take(from_numpy(positions, applies(batch)))})

        def outlet(*wanted: str | None) -> Flow:
            chosen = pa.array(wanted, pa.string())
            return marked.filter(lambda batch: as_numpy(pc.is_in(batch[name], chosen)), shown)

        marked = self.outcomes(rows, self.limited(rows, wiring), mark)
        name, shown = marked.column(column), [name for name in marked.names if name != HIDDEN]
        marked.lineage[name] = Lineage(stored=marked.lineage[name].stored)
        outlets = {label: outlet(label) for label in self.OUTLETS}
        outlets |= {"matched": outlets[self.OUTLETS[0]], "unmatched": outlet(*self.OUTLETS[1:], None)}
        return {MAIN: marked if self.into else outlets["matched"], **outlets}


def with_columns(batch: pa.RecordBatch, columns: Columns) -> pa.RecordBatch:
    """A column that has an old one's name, in any letter case, takes its place."""
    merged = {name.casefold(): (name, column) for name, column in zip(batch.schema.names, batch.columns, strict=True)}
    for name, column in columns.items():
        merged[name.casefold()] = (merged.get(name.casefold(), (name,))[0], column)
    return pa.record_batch([column for _, column in merged.values()], [name for name, _ in merged.values()])


def check_targets(names: Iterable[str]) -> None:
    folded = [name.casefold() for name in names]
    if repeated := next((name for name in folded if folded.count(name) > 1), None):
        raise MistakeError(f"Two columns would be named {repeated!r}: letter case does not tell them apart.", "into")


def each_value(function: Callable[[str], object], kind: pa.DataType | None = None) -> Callable[[pa.Array], pa.Array]:
    """For work that only Python can do. The function sees each distinct value of a batch once, and no null."""

    def run(text: pa.Array) -> pa.Array:
        encoded = text.dictionary_encode()
        return pa.array([function(value) for value in encoded.dictionary.to_pylist()], kind or pa.string()).take(
            encoded.indices
        )

    return run


def check_pattern(pattern: str, option: str, *, may_be_empty: bool = True) -> None:
    try:
        matches_nothing = pc.match_substring_regex(pa.array([""]), pattern)[0].as_py()
    except pa.ArrowInvalid as error:
        raise MistakeError(
            f"{option!r} is no pattern in RE2's syntax: {str(error).partition(': ')[2]}", option
        ) from None
    if matches_nothing and not may_be_empty:
        raise MistakeError(f"{option!r} must match at least one character.", option)

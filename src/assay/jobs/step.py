"""The base classes of steps. A step's fields are its options, and its docstrings are its page in the manual.

Extend `EachColumn` to convert cells, `Transform` to compute columns, `Rejecting` if that can fail on a row, `Filter` to
route rows, and `Sink` to write or analyse them.
"""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from assay.documents import DocumentModel, MistakeError, one_or_more
from assay.errors import AssayError
from assay.jobs.flow import HIDDEN, Flow
from assay.jobs.kernels import RowError, Test
from assay.jobs.lineage import Lineage
from assay.jobs.notation import speller
from assay.jobs.records import Rejections
from assay.jobs.wiring import Wiring
from assay.runs import StepResult
from assay.sources.names import unique_names
from assay.values.buffers import Bools, Ints, as_numpy, from_numpy, trim, where
from assay.values.conversion import filled_text
from assay.values.counted import as_text
from assay.values.placeholders import could_be_placeholders

MAIN = ""
Outlets = Mapping[str, Flow]
"""A step's flows by name. `MAIN` is the one that the next step reads."""
Columns = Mapping[str, pa.Array]
Converter = Callable[[pa.Array], pa.Array]
"""Turns the cells of one column of a batch into new cells."""
ColumnMaker = Callable[[pa.RecordBatch], Columns]
"""Computes a batch's new columns, by name."""
Reasons = Callable[[pa.RecordBatch, pa.RecordBatch], pa.Array]
"""Takes a batch before and after a transform, and returns why each row is rejected, or null if it is not."""
Mark = Callable[[pa.RecordBatch, Bools | Ints], pa.RecordBatch]
"""Adds each row's outcome to a batch, given what a filter's test found."""


Names = Annotated[list[str], pydantic.BeforeValidator(one_or_more), pydantic.Field(min_length=1)]
"""An option that takes a list of texts, or a single one."""
_FIRST_CELLS = 32
"""A batch's first cells nearly always show that it has values, which saves looking at the rest."""


class Step(DocumentModel):
    name: str
    use: str
    from_: str | None = pydantic.Field(None, alias="from")
    OUTLETS: ClassVar[tuple[str, ...]] = ()
    """The names of the step's outlets besides the main one."""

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
        into = getattr(self, "into", None)
        if isinstance(into, list | dict):
            check_targets(into.values() if isinstance(into, dict) else into)
        return self

    def limited(self, rows: Flow, wiring: Wiring) -> Wiring:
        """Adds `when` to the wiring, so that the rows it leaves out do not affect how the others are read."""
        return wiring if self.when is None else replace(wiring, when=self.applies(rows))

    def chosen(self, rows: Flow) -> Flow:
        """Returns the rows that `when` picks. Steps with the same input and the same `when` share that flow."""
        return rows if self.when is None else rows.where(repr(self.when), self.applies(rows))

    def applies(self, flow: Flow) -> Test:
        """Returns the test of `when`. Without that option, every row passes."""
        wanted = {flow.column(name): pa.array(values) for name, values in (self.when or {}).items()}
        always = self.when is None

        def test(batch: pa.RecordBatch) -> Bools:
            found = (as_numpy(pc.is_in(as_text(batch[name]), values)) for name, values in wanted.items())
            return functools.reduce(np.logical_or, found, np.full(len(batch), always))

        return test


class Sink(Conditional):
    """Writes or analyses rows, and passes them on unchanged."""

    def start(self, rows: Flow, wiring: Wiring) -> Callable[[], StepResult]:
        """Validates the step, and returns the function that does its work once the whole job is valid."""
        raise NotImplementedError

    def build(self, wiring: Wiring) -> Outlets:
        rows = self.chosen(wiring.input)
        wiring.on_run(self.start(rows, wiring), rows)
        return {MAIN: wiring.input}


class Transform(Conditional):
    """Changes or adds columns, a row at a time."""

    lossy: bool = False
    """Allows the step to turn every value of a column into an empty cell."""

    def kernel(self, rows: Flow, wiring: Wiring) -> ColumnMaker:
        """Validates the step, and returns the function that computes its columns. Each replaces any of its name."""
        raise NotImplementedError

    def build(self, wiring: Wiring) -> Outlets:
        return {MAIN: self.transformed(wiring.input, wiring)}

    def lineage(self, target: str, asked: list[str], rows: Flow) -> Lineage:
        """Returns the lineage of the new column `target`, given the columns that `kernel` looked up."""
        return rows.made_of(asked)

    def watched(self, rows: Flow, made: list[str]) -> dict[str, str]:
        """Maps each new column that must not come out empty to the input column that it is made from."""
        return {name: name for name in made if name in rows.names}

    def advice(self) -> str:
        """Returns a sentence for error messages, on what to try when the step cannot handle a column's cells."""
        return ""

    def transformed(self, rows: Flow, wiring: Wiring, *, may_empty: bool = False) -> Flow:
        """Returns the rows with the kernel's columns. Rows that `when` leaves out keep their old cells."""
        applies = self.applies(rows)
        limited = self.limited(rows, wiring)
        named_before = len(rows.named)
        make = wiring.blamed(self.kernel(rows, limited))
        asked = rows.named[named_before:]

        lineage = {}
        spellers = {}
        for name, cells in make(rows.no_rows()).items():
            made = self.lineage(name, asked, rows).of_type(cells.type)
            old = rows.find(name)
            if old and self.when is not None:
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
                new_cells = spell(columns[name])
                old_cells = batch[old]
                if new_cells.type != old_cells.type:
                    new_cells, old_cells = as_text(new_cells), as_text(old_cells)
                columns[name] = pc.if_else(mask, new_cells, old_cells)
            return columns

        kernel = make if self.when is None else only_where_it_applies
        flow = rows.map_columns(lambda batch: with_columns(batch, kernel(batch)))
        flow.lineage |= lineage
        if not self.lossy and not may_empty and (watched := self.watched(rows, list(lineage))):
            _refuse_emptying(flow, watched, applies, wiring, self.advice())
        return flow


class EachColumn(Transform):
    """A transform that converts each of some columns in the same way."""

    columns: Names
    """The columns to work on."""
    into: Names | None = None
    """A new column for each. Without it, they change in place."""

    def converter(self, column: str, rows: Flow, wiring: Wiring) -> Converter:
        """Validates the step, and returns a function that turns the column's cells, as text, into new cells."""
        raise NotImplementedError

    def targets(self, rows: Flow) -> list[tuple[str, str]]:
        """Pairs each input column with the name of the column that it becomes."""
        columns = rows.columns(self.columns)
        if len(self.into or columns) != len(columns):
            raise MistakeError(f"'into' needs one name for each of the {len(columns)} columns.", "into")
        return list(zip(columns, self.into or columns, strict=True))

    def lineage(self, target: str, asked: list[str], rows: Flow) -> Lineage:
        position = (self.into or asked).index(target)
        return rows.made_of([asked[position]])

    def watched(self, rows: Flow, made: list[str]) -> dict[str, str]:
        return {rows.find(target) or target: column for column, target in self.targets(rows)}

    def kernel(self, rows: Flow, wiring: Wiring) -> ColumnMaker:
        work = [(column, target, self.converter(column, rows, wiring)) for column, target in self.targets(rows)]
        return lambda batch: {target: convert(as_text(batch[column])) for column, target, convert in work}


class Rejecting(Transform):
    """A transform that may fail on a row, and then sends it to the outlet `rejected`."""

    OUTLETS = ("rejected",)
    otherwise: Literal["reject", "empty"] = "reject"
    """For a row that it cannot handle: send it, as it came and with a `reason`, to the outlet `rejected` (the job stops
    if no step reads that); or leave the new cells empty."""

    def reasons(self, rows: Flow) -> Reasons:
        """Returns the function that tells why each row is rejected. No reason may quote a cell, which may be secret."""
        raise NotImplementedError

    def build(self, wiring: Wiring) -> Outlets:
        rows = wiring.input
        if self.otherwise == "empty":
            return {MAIN: self.transformed(rows, wiring)}
        names = rows.names
        applies = self.applies(rows)
        blame = wiring.blame()
        stops = True  # A rejected row stops the job, unless a later step reads the outlet.
        # A hidden copy of each column goes along, so that a row can be rejected as it came, with no value lost.
        copies = [f"{HIDDEN}{position}" for position in range(len(names))]
        doubled = rows.map_columns(lambda batch: pa.record_batch(batch.columns * 2, [*names, *copies]))
        changed = self.transformed(doubled, wiring, may_empty=True)
        explain = self.reasons(rows)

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

        judged = changed.map_columns(wiring.blamed(judge))
        shown = unique_names([*names, "reason"])
        unfit = judged.filter(lambda batch: as_numpy(batch[HIDDEN].is_valid()), [*copies, HIDDEN])
        rejected = unfit.map_columns(lambda batch: batch.rename_columns(shown))
        results = [name for name in changed.names if name not in copies]
        kept = judged.filter(lambda batch: as_numpy(batch[HIDDEN].is_null()), results)
        rejected.lineage |= rows.lineage
        rejected.was_rejected = True
        rejected.on_demand = let_pass
        kept.keeps_rows = lambda: stops
        counts = judged.counting(lambda _, batch: {"rejected": len(batch) - batch[HIDDEN].null_count})
        wiring.run.tally.rejections.append(Rejections(unfit, lambda: counts["rejected"]))
        return {MAIN: kept, "rejected": rejected}


class Filter(Conditional):
    """Sends each row to the outlet of its outcome. The first outcome is the main outlet too."""

    OUTLETS: ClassVar[tuple[str, ...]] = ("matched", "unmatched")
    into: str | None = None
    """Writes each row's outcome into this column, and lets all rows through the main outlet."""

    def test(self, rows: Flow, wiring: Wiring) -> Callable[[pa.RecordBatch], Bools | Ints]:
        """Validates the step, and returns a function that tells whether each row of a batch matches.

        A filter with more than two outcomes returns the position of each row's outcome in `OUTLETS` instead.
        """
        raise NotImplementedError

    def outcomes(self, rows: Flow, wiring: Wiring, mark: Mark) -> Flow:
        """Returns the rows as marked by `mark`. Override it to see the rows in order, or all at once."""
        test = wiring.blamed(self.test(rows, wiring))
        return rows.map_columns(lambda batch: mark(batch, test(batch)))

    def build(self, wiring: Wiring) -> Outlets:
        rows = wiring.input
        column = self.into or HIDDEN
        labels = pa.array(self.OUTLETS)
        applies = self.applies(rows)

        def mark(batch: pa.RecordBatch, found: Bools | Ints) -> pa.RecordBatch:
            positions = (~found if found.dtype == bool else found).astype(np.int8)
            return with_columns(batch, {column: labels.take(from_numpy(positions, applies(batch)))})

        def outlet(*wanted: str | None) -> Flow:
            chosen = pa.array(wanted, pa.string())
            return marked.filter(lambda batch: as_numpy(pc.is_in(batch[name], chosen)), shown)

        marked = self.outcomes(rows, self.limited(rows, wiring), mark)
        name = marked.column(column)
        shown = [each for each in marked.names if each != HIDDEN]
        marked.lineage[name] = Lineage(stored=marked.lineage[name].stored)
        outlets = {label: outlet(label) for label in self.OUTLETS}
        outlets |= {"matched": outlets[self.OUTLETS[0]], "unmatched": outlet(*self.OUTLETS[1:], None)}
        return {MAIN: marked if self.into else outlets["matched"], **outlets}


def with_columns(batch: pa.RecordBatch, columns: Columns) -> pa.RecordBatch:
    """Adds columns to a batch. One that has an old column's name, in any letter case, takes its place."""
    names = {name.casefold(): name for name in batch.schema.names}
    cells = {name.casefold(): column for name, column in zip(batch.schema.names, batch.columns, strict=True)}
    for name, column in columns.items():
        names.setdefault(name.casefold(), name)
        cells[name.casefold()] = column
    return pa.record_batch(list(cells.values()), list(names.values()))


def any_or_all(need: Literal["any", "all"], tests: list[Bools]) -> Bools:
    found: Bools = np.logical_or.reduce(tests) if need == "any" else np.logical_and.reduce(tests)
    return found


def check_targets(names: Iterable[str]) -> None:
    folded = [name.casefold() for name in names]
    if repeated := next((name for name in folded if folded.count(name) > 1), None):
        raise MistakeError(f"Two columns would be named {repeated!r}: letter case does not tell them apart.", "into")


def each_value(function: Callable[[str], object], kind: pa.DataType | None = None) -> Converter:
    """Turns a Python function into a converter. It is called once for each distinct value of a batch, never on null."""

    def run(text: pa.Array) -> pa.Array:
        encoded = text.dictionary_encode()
        results = [function(value) for value in encoded.dictionary.to_pylist()]
        return pa.array(results, kind or pa.string()).take(encoded.indices)

    return run


def check_pattern(pattern: str, option: str, *, may_be_empty: bool = True) -> None:
    try:
        matches_nothing = pc.match_substring_regex(pa.array([""]), pattern)[0].as_py()
    except pa.ArrowInvalid as error:
        _, _, fault = str(error).partition(": ")
        raise MistakeError(f"{option!r} is no pattern in RE2's syntax: {fault}", option) from None
    if matches_nothing and not may_be_empty:
        raise MistakeError(f"{option!r} must match at least one character.", option)


def _refuse_emptying(made: Flow, sources: Mapping[str, str], applies: Test, wiring: Wiring, advice: str) -> None:
    """Watches the map `made`, and fails the job at its end if a column has lost values and kept none.

    `sources` names the input column that each watched column is made from. A placeholder such as `N/A` is no loss.
    """

    def count(before: pa.RecordBatch, after: pa.RecordBatch) -> dict[tuple[str, str], int]:
        found = {}
        for target, source in sources.items():
            if _is_filled(after[target][:_FIRST_CELLS]) or _is_filled(after[target]):
                found["kept", target] = 1
                continue
            old_values = trim(filled_text(where(before[source], applies(before))).drop_null())
            if not could_be_placeholders(old_values).all():
                found["lost", target] = 1
        return found

    def check() -> None:
        for target, source in sources.items():
            if batches["lost", target] and not batches["kept", target]:
                raise AssayError(f"It would turn every value of {source!r} into an empty cell. {advice}".strip())

    batches = made.counting(count)
    wiring.run.last_checks.append(wiring.blamed(check))


def _is_filled(cells: pa.Array) -> bool:
    return bool((filled_text(cells) if pa.types.is_string(cells.type) else cells).null_count < len(cells))

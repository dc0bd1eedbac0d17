"""Prints results in the layout of DataCleaner's text output."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from assay.compat.datacleaner.plan import BranchColumn, JobPlan
from assay.report.run_model import JobRun
from assay.report.text import printable
from assay.runs import Cell, StepResult, Tabulation

Body = Callable[[StepResult], Iterable[str]]
"""Turns a step's result into the lines below its heading."""


def render(plan: JobPlan, run: JobRun) -> str:
    results = {result.step: result for result in run.results}
    lines = ["SUCCESS!"]
    for section in plan.sections:
        lines += ["", f"RESULT: {section.heading}", *section.body(results[section.step])]
    return "".join(printable(line) + "\n" for line in lines)


def _cell(value: Cell) -> str:
    if isinstance(value, float):
        return f"{round(value, 2) + 0.0:.2f}".rstrip("0").rstrip(".")  # Adding zero turns -0.0 into 0.0.
    return "<null>" if value is None else printable(str(value))


def _grid(header: Sequence[str], rows: list[list[Cell]]) -> Iterator[str]:
    cells = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for texts, row in zip(cells, (header, *rows), strict=True):
        padded = (
            text.ljust(width) if isinstance(value, str) else text.rjust(width)
            for text, value, width in zip(texts, row, widths, strict=True)
        )
        yield " ".join(padded).rstrip()


def table(columns: Sequence[BranchColumn]) -> Body:
    return lambda result: _grid(["", *(column.label for column in columns)], result.tabulations[0].rows)


def _metrics(title: str, rows: Iterable[Sequence[Cell]]) -> list[str]:
    return [f"{title}:", *(f" - {name}: {_cell(value)}" for name, value in rows)]


def metrics(title: str) -> Body:
    return lambda result: _metrics(title, result.tabulations[0].rows)


def booleans(columns: Sequence[BranchColumn]) -> Body:
    def body(result: StepResult) -> list[str]:
        total, *others = result.tabulations[0].rows
        counts = [
            (f"{name} ({column.label})", count)
            for name, *row in others
            for column, count in zip(columns, row, strict=True)
        ]
        return _metrics("BooleanAnalyzerResult", [total[:2], *counts])

    return body


def _group(tabulation: Tabulation, column: BranchColumn) -> str:
    return tabulation.title.removeprefix(f"{column.name}, for ")


def patterns(column: BranchColumn, is_grouped: bool) -> Body:
    def body(result: StepResult) -> Iterator[str]:
        for tabulation in result.tabulations:
            if is_grouped:
                yield f"Patterns for group: {_group(tabulation, column)}"
            yield from _grid(tabulation.columns, tabulation.rows)

    return body


def distribution(column: BranchColumn) -> Body:
    """Prints today's form and then that of 2010, since a job file does not tell which one its reader expects."""

    def body(result: StepResult) -> Iterator[str]:
        totals, values = (tabulation.rows for tabulation in result.tabulations)
        counts = {name: count for name, count in totals}  # noqa: C416
        repeated = [(value, count) for value, count in values if count != 1]
        singles = [value for value, count in values if count == 1]
        yield from _metrics("SingleValueDistributionResult", totals)
        yield from (f" - Value count ({value}): {count}" for value, count in repeated)
        yield f"Value distribution for column: {column.label}"
        if repeated:
            yield from _metrics("Top values", repeated)
        yield f"Null count: {counts['Null count']}"
        if singles and len(singles) == counts["Unique count"]:
            yield from ["Unique values:", *(f" - {value}" for value in singles)]
        else:
            yield f"Unique values: {counts['Unique count']}"

    return body


def grouped_distribution(column: BranchColumn) -> Body:
    def body(result: StepResult) -> Iterator[str]:
        yield f"Value distribution for column: {column.label}"
        for totals, values in zip(result.tabulations[::2], result.tabulations[1::2], strict=True):
            counts = {name: count for name, count in totals.rows}  # noqa: C416
            rows = [*values.rows, ["<null>", counts["Null count"]], ["<unique>", counts["Unique count"]]]
            yield from ["", f"Group: {_group(totals, column)}"]
            rows.sort(key=lambda row: -int(row[1] or 0))
            yield from (f" - {value}: {count}" for value, count in rows if count)

    return body


def inserts(result: StepResult) -> list[str]:
    return [f"{result.rows} inserts executed"]

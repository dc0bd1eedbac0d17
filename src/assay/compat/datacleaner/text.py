"""Results in the layout of DataCleaner's text output."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from assay.compat.datacleaner.plan import Column, Plan
from assay.report.run_model import JobRun
from assay.report.text import printable
from assay.runs import Cell, StepResult, Tabulation

Body = Callable[[StepResult], Iterable[str]]


def render(plan: Plan, run: JobRun) -> str:
    results, lines = {result.step: result for result in run.results}, ["SUCCESS!"]
    for section in plan.sections:
        lines += ["", f"RESULT: {section.heading}", *section.body(results[section.step])]
    return "".join(printable(line) + "\n" for line in lines)


def _cell(value: Cell) -> str:
    if isinstance(value, float):
        return f"{round(value, 2) + 0.0:.2f}".rstrip("0").rstrip(".")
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


def table(columns: Sequence[Column]) -> Body:
    return lambda result: _grid(["", *(column.label for column in columns)], result.tabulations[0].rows)


def _metrics(title: str, rows: Iterable[Sequence[Cell]]) -> list[str]:
    return [f"{title}:", *(f" - {name}: {_cell(value)}" for name, value in rows)]


def metrics(title: str) -> Body:
    return lambda result: _metrics(title, result.tabulations[0].rows)


def booleans(columns: Sequence[Column]) -> Body:
    def body(result: StepResult) -> list[str]:
        total, *others = result.tabulations[0].rows
        counts = [
            (f"{name} ({column.label})", count)
            for name, *row in others
            for column, count in zip(columns, row, strict=True)
        ]
        return _metrics("BooleanAnalyzerResult", [total[:2], *counts])

    return body


def _group(tabulation: Tabulation, column: Column) -> str:
    return tabulation.title.removeprefix(f"{column.name}, for ")


def patterns(column: Column, is_grouped: bool) -> Body:
    def body(result: StepResult) -> Iterator[str]:
        for tabulation in result.tabulations:
            yield from [f"Patterns for group: {_group(tabulation, column)}"] if is_grouped else []
            yield from _grid(tabulation.columns, tabulation.rows)

    return body


def distribution(column: Column) -> Body:
    """Today's form, and then that of 2010: a job file does not tell which its reader expects."""

    def body(result: StepResult) -> Iterator[str]:
        totals, values = (tabulation.rows for tabulation in result.tabulations)
        counts = {name: count for name, count in totals}  # noqa: C416
        repeated, singles = ([row for row in values if (row[1] == 1) is once] for once in (False, True))
        yield from _metrics("SingleValueDistributionResult", totals)
        yield from (f" - Value count ({value}): {count}" for value, count in repeated)
        yield f"Value distribution for column: {column.label}"
        yield from _metrics("Top values", repeated) if repeated else []
        yield f"Null count: {counts['Null count']}"
        if singles and len(singles) == counts["Unique count"]:
            yield from ["Unique values:", *(f" - {value}" for value, _ in singles)]
        else:
            yield f"Unique values: {counts['Unique count']}"

    return body


def grouped_distribution(column: Column) -> Body:
    def body(result: StepResult) -> Iterator[str]:
        yield f"Value distribution for column: {column.label}"
        for totals, values in zip(result.tabulations[::2], result.tabulations[1::2], strict=True):
            counts = {name: count for name, count in totals.rows}  # noqa: C416
            rows = [*values.rows, ["<null>", counts["Null count"]], ["<unique>", counts["Unique count"]]]
            yield from ["", f"Group: {_group(totals, column)}"]
            yield from (
                f" - {value}: {count}" for value, count in sorted(rows, key=lambda row: -int(row[1] or 0)) if count
            )

    return body


def inserts(result: StepResult) -> list[str]:
    return [f"{result.rows} inserts executed"]

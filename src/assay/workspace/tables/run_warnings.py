"""Says what a check's verdict alone would hide. The sentences name tables and quote none of their data."""

from collections.abc import Callable, Sequence

from assay.quality.model import MetricResult, RuleResult, TableCheck
from assay.report.text import printable

_TABLES_NAMED = 5


def _has_warning_rule(table: TableCheck) -> bool:
    results: list[RuleResult | MetricResult] = [*table.rules, *table.metrics]
    return any(not each.passed and each.severity == "warning" for each in results)


_TESTS: dict[str, Callable[[TableCheck], object]] = {
    "There are no rows in": lambda table: not table.rows,
    "Only a sample was checked of": lambda table: table.sample,
    "A rule of severity `warning` did not pass in": _has_warning_rule,
    "There is drift in": lambda table: any(each.severity == "warning" for each in table.drift),
}


def warnings_of(tables: Sequence[TableCheck]) -> list[str]:
    named = {words: [table.name for table in tables if test(table)] for words, test in _TESTS.items()}
    return [naming(words, names) for words, names in named.items() if names]


def naming(words: str, names: Sequence[str]) -> str:
    """Ends a sentence with the first few of these tables' names."""
    others = len(names) - _TABLES_NAMED
    more = f" and {others:,} more" if others > 0 else ""
    return printable(f"{words} {', '.join(names[:_TABLES_NAMED])}{more}.")

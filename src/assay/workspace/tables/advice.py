"""Rewords advice such as "pass --encoding". Whoever reads it in a workspace has no flags, but the table's settings."""

from dataclasses import replace
from typing import Any, TypeVar

from assay.profiling.model import TableProfile
from assay.quality.model import TableCheck
from assay.sources.flags import Advice, reword

Result = TypeVar("Result", TableProfile, TableCheck)

LABELS = {
    "encoding": "Encoding",
    "delimiter": "Delimiter",
    "header": "Header",
    "header_row": "Header line",
    "day_first": "Date order",
    "decimal_comma": "Decimal mark",
    "latest_year": "Latest year",
}
"""What the console calls each field of `TableReading`."""


def pointing_to_settings(message: str) -> str:
    return reword(message, _setting)


def with_advice_reworded(result: Result) -> Result:
    notes = list(map(pointing_to_settings, result.notes))
    if isinstance(result, TableProfile):
        columns = [replace(column, notes=list(map(pointing_to_settings, column.notes))) for column in result.columns]
        return replace(result, notes=notes, columns=columns)
    return replace(result, notes=notes, rules=_reworded(result.rules), metrics=_reworded(result.metrics))


def _reworded(results: list[Any]) -> list[Any]:
    return [replace(each, message=pointing_to_settings(each.message)) if each.message else each for each in results]


def _setting(advice: Advice) -> str | None:
    return f"“{LABELS[advice.option]}” in the table's Settings" if advice.option in LABELS else None

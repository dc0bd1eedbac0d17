"""The expectations that Great Expectations and dbt_expectations share, by their names after `expect_`."""

from collections.abc import Callable

from assay.engine import quote_text
from assay.quality.rules.imported.arguments import Arguments
from assay.quality.rules.imported.measures import Faults, TestedColumn, all_of, any_of, is_listed
from assay.quality.rules.imported.thresholds import Span

AGGREGATES = {
    "column_min_to_be_between": "min({x}){over}",
    "column_max_to_be_between": "max({x}){over}",
    "column_mean_to_be_between": "avg({x}){over}",
    "column_median_to_be_between": "median({x}){over}",
    "column_sum_to_be_between": "sum({x}){over}",
    "column_stdev_to_be_between": "stddev_samp({x}){over}",
    "column_unique_value_count_to_be_between": "count(DISTINCT {x}::VARCHAR){over}",
    "table_row_count_to_be_between": "count(*){over}",
}
"""`{x}` is the column, and `{over}` the window of a test that is grouped."""

Matcher = Callable[[TestedColumn, str], str]


def _is_like(column: TestedColumn, pattern: str) -> str:
    return f"{column.sql} LIKE {quote_text(pattern)}"


def text_condition(
    kind: str,
    column: TestedColumn,
    given: Arguments,
    span: Callable[[], Span],
    finds: Matcher,
    read: Callable[[str], str] = str,
) -> str | None:
    """Gives SQL that is false for a bad value, if the expectation is one on text.

    `span` reads the test's bounds, and `read` a pattern.
    """
    if kind == "column_value_lengths_to_be_between":
        return span().holds_for(f"length({column.sql})")
    if kind == "column_value_lengths_to_equal":
        return f"length({column.sql}) = {given.number('value'):f}"
    start, _, key = kind.partition("match_")
    if start not in ("column_values_to_", "column_values_to_not_"):
        return None
    if key.removesuffix("_list") not in ("regex", "like_pattern"):
        return None
    matcher = finds if key.startswith("regex") else _is_like
    matches = [matcher(column, read(pattern)) for pattern in given.texts(key)]
    return combined(matches, given, is_negated="not" in start)


def combined(matches: list[str], given: Arguments, *, is_negated: bool) -> str:
    """Without `match_on`, one match is enough to pass, or in a negated test to fail."""
    if is_negated:
        matches = [f"NOT ({each})" for each in matches]
    combine = given.choice("match_on", {"any": any_of, "all": all_of}, "all" if is_negated else "any")
    return str(combine(matches))


def holds_every(column: TestedColumn, values: list[str], each_row: str | None) -> Faults:
    """Asks that the column has each of the values. `each_row` is the condition that leaves room for no others."""
    conditions = [f"count(*) FILTER (WHERE {is_listed(column, [value])}) > 0" for value in values]
    words = f"{column.title} holds {'just' if each_row else 'all of'} the values {', '.join(values)}"
    check = all_of([*conditions, each_row and f"bool_and({each_row})"])
    return Faults({"description": words, "check": check, "as_stored": True})


def has_columns(names: list[str], *, exact: bool = False, any_order: bool = False) -> Faults:
    return Faults({"columns": names, "exact": exact or None, "any_order": (exact and any_order) or None})


def rows_kept(columns: list[TestedColumn], given: Arguments) -> str | None:
    """Gives the rows that `ignore_row_if` leaves to a test of several columns."""
    are_filled = [f"{column.sql} IS NOT NULL" for column in columns]
    choices = {
        **dict.fromkeys(["all_values_are_missing", "both_values_are_missing"], any_of(are_filled)),
        **dict.fromkeys(["any_value_is_missing", "either_value_is_missing"], all_of(are_filled)),
        **dict.fromkeys(["never", "neither"]),
    }
    kept: str | None = given.choice("ignore_row_if", choices, "all_values_are_missing")
    return kept

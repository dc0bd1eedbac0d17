"""Takes sensitive values, or all values, out of a column's profile."""

from collections import Counter
from dataclasses import replace

import pyarrow as pa

from assay.profiling.model import Bin, ColumnProfile, PatternCount, ValueCount
from assay.values.credentials import holds_secret, without_secrets
from assay.values.masking import Mask
from assay.values.shapes import shapes


def masked(column: ColumnProfile, mask: Mask) -> ColumnProfile:
    """Applies the mask wherever a value shows. If it hides any, the statistics go too, since they could tell one.

    Placeholders give nothing away, so they stay as they are.
    """
    if mask.is_secret:
        return _only_counts(column, mask)
    masks = {text: hidden for text in _shown_values(column) if (hidden := mask(text)) != text}
    if not masks and all(mask(text) == text for text in _shown_figures(column)):
        return column

    def hide(entries: list[ValueCount]) -> list[ValueCount]:
        return [ValueCount(masks.get(entry.value, entry.value), entry.count) for entry in entries]

    column = replace(
        column,
        masked=True,
        min=column.min and masks.get(column.min, column.min),
        max=column.max and masks.get(column.max, column.max),
        values=hide(column.values),
        least_frequent=hide(column.least_frequent),
        categories=[],
        invalid_values=hide(column.invalid_values),
        patterns=_masked_patterns(column.patterns, mask),
    )
    extremes = (column.length.min, column.length.max) if column.length else ()
    if any(len(text) in extremes and holds_secret(text) for text in masks):  # the length would tell the secret's
        column = replace(column, length=None, sql_type=None)
    return replace(column, mean=None, stddev=None, q1=None, median=None, q3=None, histogram=[])


def _shown_values(column: ColumnProfile) -> set[str]:
    listed = [*column.values, *column.least_frequent, *column.categories, *column.invalid_values]
    shown = {entry.value for entry in listed}
    shown.update(pattern.example for pattern in column.patterns if pattern.example)
    shown.update(filter(None, (column.min, column.max)))
    return shown - {entry.value for entry in column.placeholder_values}


def _shown_figures(column: ColumnProfile) -> list[str]:
    """Returns the statistics as whole numbers, since a median may be somebody's card number."""
    figures = (column.mean, column.q1, column.median, column.q3)
    return [f"{figure:.0f}" if isinstance(figure, float) else figure for figure in figures if figure is not None]


def _masked_patterns(patterns: list[PatternCount], mask: Mask) -> list[PatternCount]:
    """A pattern would show where a password has its capitals, digits and signs. Patterns that become equal merge."""
    counts: Counter[str] = Counter()
    examples: dict[str, str | None] = {}
    for entry in patterns:
        shape = entry.pattern
        if entry.example and holds_secret(entry.example):
            shape = shapes(pa.array([without_secrets(entry.example)]))[0].as_py()
        counts[shape] += entry.count
        examples.setdefault(shape, entry.example and mask(entry.example))
    return [PatternCount(shape, count, examples[shape]) for shape, count in counts.most_common()]


def _only_counts(column: ColumnProfile, mask: Mask) -> ColumnProfile:
    """Keeps only what may be said of secrets: how many are missing, and how often they repeat."""
    return ColumnProfile(
        column.name,
        column.type,
        column.class_,
        column.personal,
        masked=bool(column.distinct),
        missing=column.missing,
        placeholders=column.placeholders,
        invalid=column.invalid,
        stray_spaces=column.stray_spaces,
        distinct=column.distinct,
        unique=column.unique,
        values=[ValueCount(mask(entry.value), entry.count) for entry in column.values],
    )


def without_values(column: ColumnProfile) -> ColumnProfile:
    """Removes all cell values. The mean goes too, since that of a constant column is its value."""
    return replace(
        column,
        min=None,
        max=None,
        mean=None,
        q1=None,
        median=None,
        q3=None,
        histogram=[Bin(None, None, entry.count) for entry in column.histogram],
        values=[],
        least_frequent=[],
        categories=[],
        placeholder_values=[],
        invalid_values=[],
        patterns=[replace(pattern, example=None) for pattern in column.patterns],
    )

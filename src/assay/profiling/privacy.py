"""Takes sensitive values, or all values, out of a column's profile."""

from collections.abc import Callable
from dataclasses import replace

from assay.profiling.model import Bin, ColumnProfile, ValueCount


def masked(column: ColumnProfile, mask: Callable[[str], str]) -> ColumnProfile:
    """Applies the mask wherever a value shows. Placeholders hide nothing, so they stay."""
    harmless = {entry.value for entry in column.placeholder_values}
    shown = {
        *(
            entry.value
            for entry in (*column.values, *column.least_frequent, *column.categories, *column.invalid_values)
        ),
        *(pattern.example for pattern in column.patterns if pattern.example),
        *filter(None, (column.min, column.max)),
    }
    masks = {text: hidden for text in shown - harmless if (hidden := mask(text)) != text}
    figures = (column.mean, column.q1, column.median, column.q3)
    texts = [f"{figure:.0f}" if isinstance(figure, float) else figure for figure in figures if figure is not None]
    figures_show = any(mask(text) != text for text in texts)
    if not masks and not figures_show:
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
        patterns=[replace(entry, example=masks.get(entry.example or "", entry.example)) for entry in column.patterns],
    )
    return replace(column, mean=None, stddev=None, q1=None, median=None, q3=None, histogram=[])


def without_values(column: ColumnProfile) -> ColumnProfile:
    """The mean goes too: that of a constant column is its value."""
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

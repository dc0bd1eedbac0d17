"""The profile of one column."""

from dataclasses import dataclass

import numpy as np

from assay.profiling import privacy
from assay.profiling.counted import CountedColumn
from assay.profiling.inference import infer
from assay.profiling.model import ColumnProfile, Length, ProfileOptions, ValueCount
from assay.profiling.patterns import count_patterns, is_prose
from assay.profiling.survey import survey
from assay.profiling.typed import Hints, Trial
from assay.values.classes import DataClass, classify
from assay.values.counted import Counted
from assay.values.masking import Mask
from assay.values.types import Typing

_MOST_CATEGORIES = 300
"""Fewer than the survey's sample holds."""


@dataclass(frozen=True)
class ColumnStudy:
    """A column's profile, with what later analyses need to build on it."""

    profile: ColumnProfile
    """With nothing hidden."""
    typing: Typing
    data_class: DataClass | None
    mask: Mask
    """What any value of this column goes through before a report shows it."""
    counted: CountedColumn
    sample: Counted
    """The survey's."""

    def shown(self, options: ProfileOptions) -> ColumnProfile:
        profile = self.profile if options.show_sensitive else privacy.masked(self.profile, self.mask)
        return profile if options.values else privacy.without_values(profile)


def study_column(column: CountedColumn, hints: Hints, options: ProfileOptions) -> ColumnStudy:
    found = survey(column, options.top)
    if found is None:
        return ColumnStudy(
            ColumnProfile(column.name, "empty", missing=column.rows),
            Typing("empty"),
            None,
            Mask.of_column(column.name, None, Counted.joined([]).text),
            column,
            Counted.joined([]),
        )
    typed = infer(Trial(column, found, hints, options.top))
    typing = typed.typing
    is_placeholder = np.array([text in typing.placeholders for text in found.suspects.trimmed.to_pylist()], bool)
    placeholders = found.suspects.where(is_placeholder)
    has_patterns = typing.type != "text" or not is_prose(found)
    patterns, distinct_patterns = count_patterns(column, found, options.top) if has_patterns else ([], None)

    # Masking needs the class even where the user wants none reported.
    sample = (
        Counted.joined([found.sample, found.suspects.where(~is_placeholder)]) if len(found.suspects) else found.sample
    )
    data_class = (
        classify(sample.trimmed, sample.counts, header=column.name, value_type=typing.type) if len(sample) else None
    )
    reported = data_class if options.classes else None
    length = Length.of(found.lengths - placeholders.lengths() - typed.invalid.lengths)
    is_category = typing.type in ("text", "boolean") and found.distinct <= min(_MOST_CATEGORIES, found.filled // 2)
    profile = ColumnProfile(
        name=column.name,
        type=typing.type,
        class_=reported.name if reported else None,
        personal=bool(reported and reported.personal),
        sql_type=typed.sql_type or _text_sql_type(length),
        spelling=typed.spelling,
        missing=column.rows - found.filled,
        placeholders=placeholders.rows,
        invalid=typed.invalid.rows,
        stray_spaces=found.stray_spaces,
        distinct=found.distinct,
        unique=found.unique,
        min=typed.min,
        max=typed.max,
        mean=typed.mean,
        stddev=typed.stddev,
        q1=typed.quartiles[0],
        median=typed.quartiles[1],
        q3=typed.quartiles[2],
        zeros=typed.zeros,
        negatives=typed.negatives,
        length=length,
        histogram=typed.histogram,
        values=_listed(found.commonest),
        least_frequent=_listed(found.rarest),
        categories=_listed(sample.commonest(len(sample))) if is_category else [],
        placeholder_values=_listed(placeholders.commonest(options.top)) if len(placeholders) else [],
        invalid_values=_listed(Counted.joined(typed.invalid.commonest).commonest(options.top))
        if typed.invalid.rows
        else [],
        patterns=patterns,
        distinct_patterns=distinct_patterns,
        notes=typed.notes,
    )
    mask = Mask.of_column(column.name, data_class, sample.trimmed)
    return ColumnStudy(profile, typing, data_class, mask, column, found.sample)


def _text_sql_type(length: Length | None) -> str | None:
    return None if length is None else f"{'CHAR' if length.min == length.max else 'VARCHAR'}({length.max})"


def _listed(values: Counted) -> list[ValueCount]:
    return [ValueCount(text, count) for text, count in values.pairs()]

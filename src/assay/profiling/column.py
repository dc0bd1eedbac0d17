"""The profile of one column."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from assay.profiling import privacy
from assay.profiling.counted import CountedColumn
from assay.profiling.inference import infer
from assay.profiling.model import ColumnProfile, LengthSummary, ProfileOptions, ValueCount
from assay.profiling.patterns import count_patterns, is_prose
from assay.profiling.survey import survey
from assay.profiling.typed import Hints, Trial
from assay.values.classes import DataClass, classify
from assay.values.counted import Counted
from assay.values.masking import Mask
from assay.values.types import Typing

_MOST_CATEGORIES = 300
"""A column's categories are listed from the survey's sample, so this must be less than that holds."""


@dataclass(frozen=True)
class ColumnStudy:
    """A column's profile, with what later analyses need to build on it."""

    profile: ColumnProfile
    """The profile with nothing masked. Reports must use `shown`."""
    typing: Typing
    data_class: DataClass | None
    mask: Mask
    """Every value of this column must pass through this before a report shows it."""
    counted: CountedColumn
    sample: Counted
    """The survey's sample of distinct values, which leaves out possible placeholders."""

    def shown(self, options: ProfileOptions) -> ColumnProfile:
        """Returns the profile with only those values that the options allow."""
        profile = self.profile if options.show_sensitive else privacy.masked(self.profile, self.mask)
        return profile if options.values else privacy.without_values(profile)


def study_column(column: CountedColumn, hints: Hints, options: ProfileOptions) -> ColumnStudy:
    found = survey(column, options.top)
    if found is None:
        nothing = Counted.joined([])
        profile = ColumnProfile(column.name, "empty", missing=column.rows)
        mask = Mask.of_column(column.name, None, nothing.text)
        return ColumnStudy(profile, Typing("empty"), None, mask, column, nothing)
    typed = infer(Trial(column, found, hints, options.top))
    typing = typed.typing
    is_placeholder = np.array([text in typing.placeholders for text in found.suspects.trimmed.to_pylist()], bool)
    placeholders = found.suspects.where(is_placeholder)
    has_patterns = typing.type != "text" or not is_prose(found)
    patterns, distinct_patterns = count_patterns(column, found, options.top) if has_patterns else ([], None)

    sample = found.sample
    if len(found.suspects):
        sample = Counted.joined([sample, found.suspects.where(~is_placeholder)])
    # Masking needs the class even where the user wants none reported.
    data_class = classify(sample.trimmed, sample.counts, header=column.name, value_type=typing.type)
    reported = data_class if options.classes else None
    length = LengthSummary.of(found.lengths - placeholders.lengths() - typed.invalid.lengths)
    is_category = typing.type in ("text", "boolean") and found.distinct <= min(_MOST_CATEGORIES, found.filled // 2)
    q1, median, q3 = typed.quartiles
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
        q1=q1,
        median=median,
        q3=q3,
        zeros=typed.zeros,
        negatives=typed.negatives,
        length=length,
        histogram=typed.histogram,
        values=_listed(found.commonest),
        least_frequent=_listed(found.rarest),
        categories=_listed(sample.commonest(len(sample))) if is_category else [],
        placeholder_values=_commonest([placeholders], options.top),
        invalid_values=_commonest(typed.invalid.commonest, options.top),
        patterns=patterns,
        distinct_patterns=distinct_patterns,
        notes=[*typed.ambiguities, *typed.notes],
        ambiguities=typed.ambiguities,
    )
    mask = Mask.of_column(column.name, data_class, sample.trimmed)
    return ColumnStudy(profile, typing, data_class, mask, column, found.sample)


def _text_sql_type(length: LengthSummary | None) -> str | None:
    if length is None:
        return None
    return f"CHAR({length.max})" if length.min == length.max else f"VARCHAR({length.max})"


def _commonest(parts: Sequence[Counted], top: int) -> list[ValueCount]:
    return _listed(Counted.joined(parts).commonest(top)) if any(map(len, parts)) else []


def _listed(values: Counted) -> list[ValueCount]:
    return [ValueCount(text, count) for text, count in values.pairs()]

"""Decides a column's type. A sample says which types are worth trying, and then every value has a say."""

from dataclasses import replace

import numpy as np

from assay.profiling.numeric import read_numbers
from assay.profiling.temporal import read_moments
from assay.profiling.typed import Misfits, Trial, Typed
from assay.values.buffers import Bools, are_digits, holds, matches, text_buffers
from assay.values.counted import Counted
from assay.values.moments import Moments, infinities, parse_moments
from assay.values.numbers import parse_numbers
from assay.values.placeholders import placeholders_in_text
from assay.values.types import Typing, parse_booleans

_SHORTEST_TIME = len("9:30")
_SHORTEST_DATE = len("1/2/24")
_PADDED_IP_ADDRESS = r"[12]\d\d(\.[012]\d\d){3}"
"""With a decimal comma, `192.168.100.200` would be a number in thousands."""
_PADDED_IP_LENGTH = len("192.168.100.200")


def infer(trial: Trial) -> Typed:
    """Returns the column's type, with the statistics that were found while reading it as that type."""
    typed, hints = _inferred(trial), trial.hints
    whole = hints.typing_around(trial.column.name) if typed.typing.ambiguity and hints.typing_around else None
    if whole is None or whole.ambiguity or whole.type == "text":
        return typed
    return _inferred(replace(trial, hints=replace(hints, day_first=whole.day_first, decimal_comma=whole.decimal_comma)))


def _inferred(trial: Trial) -> Typed:
    stored = trial.column.stored_type
    sample = trial.survey.sample
    if not len(sample) or trial.column.name in trial.hints.binary_columns:
        return _as_text(trial)
    _, sampled_bytes = text_buffers(sample.text)
    if stored in ("integer", "decimal"):
        typed = read_numbers(trial)
    elif stored in ("date", "timestamp", "time"):
        typed = read_moments(trial, clock_only=stored == "time", usually_day_first=False)
    elif are_digits(sampled_bytes).any():
        typed = _try_moments(trial) or _try_numbers(trial)
    else:
        typed = _try_booleans(trial)
    if typed and typed.typing.type == "text":  # numbers in several units
        return replace(_as_text(trial), typing=typed.typing, ambiguities=typed.ambiguities, notes=typed.notes)
    return typed or _as_text(trial)


def _is_promising(sample: Counted, fits: Bools) -> bool:
    """Tells whether half of the sample fits a type, counted in distinct values or in cells."""
    return bool(2 * np.count_nonzero(fits) >= len(sample) or 2 * sample.counts[fits].sum() >= sample.rows)


def _try_numbers(trial: Trial) -> Typed | None:
    sample = trial.survey.sample
    may_be_addresses = holds(sample.text, ".") and trial.survey.lengths[_PADDED_IP_LENGTH]
    if may_be_addresses and matches(sample.trimmed, _PADDED_IP_ADDRESS).all():
        return None
    for decimal_comma in (False, True):
        if _is_promising(sample, parse_numbers(sample.trimmed, decimal_comma=decimal_comma).fits):
            return read_numbers(trial)
    return None


def _try_moments(trial: Trial) -> Typed | None:
    sample = trial.survey.sample
    longest = max(trial.survey.lengths)
    if longest < _SHORTEST_TIME:
        return None
    if holds(sample.text, ":") and _is_promising(sample, parse_moments(sample.trimmed, clock_only=True).fits):
        return read_moments(trial, clock_only=True, usually_day_first=False)
    if longest < _SHORTEST_DATE:
        return None
    moments = parse_moments(sample.trimmed)
    is_moment = moments.fits | moments.fits_swapped_only
    if not is_moment.any() or not _is_promising(sample, is_moment | (infinities(sample.trimmed) != 0)):
        return None
    return read_moments(trial, clock_only=False, usually_day_first=is_usually_day_first(trial, moments))


def is_usually_day_first(trial: Trial, sample: Moments) -> bool:
    """Tells whether custom puts the day first, as it does in files with semicolons and in dates with dots."""
    return trial.hints.is_continental or any(layout.is_dotted for layout in sample.layouts)


def _try_booleans(trial: Trial) -> Typed | None:
    sample = trial.survey.sample
    is_true, is_false = parse_booleans(sample.trimmed)
    # A column with only one of the two values needs a word that is clear: F may be a sex, and NO a country.
    is_clear = (is_true.any() and is_false.any()) or sample.trimmed[0].as_py().lower() in ("true", "false", "yes")
    if not is_clear or not _is_promising(sample, is_true | is_false):
        return None

    top = trial.top  # the kernel may be pickled, and so must not refer to the trial

    def misfits(values: Counted) -> Misfits:
        return Misfits.among(values, np.logical_or(*parse_booleans(values.trimmed)), top)

    invalid = sum(trial.map(misfits), Misfits())
    if not trial.bears(invalid.rows):
        return None
    return Typed(Typing("boolean", trial.placeholders), "BOOLEAN", invalid=invalid)


def _as_text(trial: Trial) -> Typed:
    survey = trial.survey
    placeholders = trial.placeholders
    if placeholders and not trial.column.stored_type:
        placeholders = placeholders_in_text(
            survey.suspects, survey.sample, header=trial.column.name, distinct=survey.distinct, rows=survey.filled
        )
    texts = [*survey.extremes, *(text for text in survey.suspects.text.to_pylist() if text.strip() not in placeholders)]
    if not texts:
        return Typed(Typing("empty", placeholders))
    return Typed(Typing("text", placeholders), min=min(texts), max=max(texts))

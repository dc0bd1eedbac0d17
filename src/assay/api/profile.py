"""`assay.profile`."""

import numbers
from collections.abc import Sequence
from typing import Unpack

from assay.api.context import ReadingKeywords, as_tuple, check_type, read_context
from assay.api.result import Report
from assay.errors import AssayError
from assay.profiling.model import Profile, ProfileOptions
from assay.profiling.run import profile_tables
from assay.quality.narrowing import narrowed
from assay.sources import find_all

MOST_LISTED = 100_000


class ProfileResult(Profile, Report):
    """What `assay.profile` found. It can serve as the `baseline` of a later check."""

    COMMAND = "profile"


def profile(
    source: object,
    *more_sources: object,
    where: str | None = None,
    columns: str | Sequence[str] | None = None,
    top: int = 10,
    classes: bool = True,
    values: bool = True,
    show_sensitive: bool = False,
    **reading: Unpack[ReadingKeywords],
) -> ProfileResult:
    """Describes every column of every table in the sources, exactly.

    A source is a path, a pattern, a database URL, or a pandas, Polars or Arrow table. The keywords are the options of
    `assay profile`. Bad input raises `AssayError`.
    """
    check_type("where", where, str, "an SQL condition as text")
    check_type("top", top, numbers.Integral, "a whole number")
    if not 1 <= top <= MOST_LISTED:
        raise AssayError(f"--top takes a number from 1 to {MOST_LISTED:,}.")
    options = ProfileOptions(
        columns=as_tuple(columns), top=top, classes=classes, values=values, show_sensitive=show_sensitive
    )
    with read_context(reading) as context:
        tables = narrowed(find_all([source, *more_sources], context), context, where, options.columns)
        return ProfileResult(**vars(profile_tables(tables, context, options)))

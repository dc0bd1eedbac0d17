"""Which century a column's two-digit years are in."""

import datetime
import itertools
import re
from collections.abc import Set
from typing import TypeVar

from assay.values.buffers import Ints
from assay.values.types import USUAL_LATEST_YEAR

Years = TypeVar("Years", int, Ints)
_BIRTH = r"(?i)birth|geburt|geboorte|naissance|nas?cim[ie]|nascita|(?<![a-z])(d_?o_?b|born)(?![a-z])"
_NEAR_FUTURE = 10
"""Due dates and expiry dates lie up to this many years ahead."""
CENTURY_DOUBT = "Two-digit years are ambiguous: they may be past or future. Pass --latest-year to settle it."


def full_year(two_digits: Years, latest_year: int) -> Years:
    """Returns the last year up to `latest_year` that ends in these two digits."""
    return latest_year - (latest_year - two_digits) % 100


def usual_latest_year(column: str) -> int:
    """Returns the last year that two digits stand for, by the column's name alone: births are in the past."""
    return datetime.date.today().year if re.search(_BIRTH, column) else USUAL_LATEST_YEAR


def settle_century(years: Set[int], column: str) -> int | None:
    """Returns the last year that two digits stand for, given those that occur, or None if they do not tell.

    By convention, 69 to 99 are past, and so are 00 to this year. The years between are put in the century in which they
    continue the column's other years.
    """
    this_year = datetime.date.today().year
    usual = usual_latest_year(column)
    ahead = {2000 + year for year in years if this_year < 2000 + year <= USUAL_LATEST_YEAR}
    if usual == this_year and ahead == {this_year + 1}:
        return None  # these may be births that are expected, or people of 99
    doubtful = {year for year in years if this_year < 2000 + year <= usual}
    if not doubtful:
        return usual
    if doubtful != years and (last := _last_before_the_gap(years)) is not None:
        latest = 2000 + last if 2000 + last <= USUAL_LATEST_YEAR else 1900 + last
        if all(full_year(year, latest) == full_year(year, USUAL_LATEST_YEAR) for year in years - doubtful):
            return max(latest, this_year)
    return USUAL_LATEST_YEAR if 2000 + max(doubtful) <= this_year + _NEAR_FUTURE else None


def _last_before_the_gap(years: Set[int]) -> int | None:
    """Returns the year before the widest gap on a dial of 100 years, if that is over twice as wide as any other."""
    ordered = sorted(years)
    gaps = sorted((after - before, before) for before, after in itertools.pairwise([*ordered, ordered[0] + 100]))
    (second, _), (widest, last) = gaps[-2:]
    return last if widest > 2 * second else None

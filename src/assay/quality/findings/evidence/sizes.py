"""How far a number or a date lies from the others of its column."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.quality.findings.column import Column
from assay.quality.findings.evidence.lineup import FEWEST_CELLS, Lineup, Observations, Sign, spread
from assay.quality.findings.model import Reason
from assay.quality.findings.repeats import is_id
from assay.quality.findings.tails import tails_of
from assay.values.buffers import Bools, Floats, Ints, as_numpy, from_numpy, matches
from assay.values.moments import parse_moments
from assay.values.numbers import parse_numbers

FAR = Reason("outlier", "The value lies far from most of the others.", "far")
BEYOND = Reason("outlier", "The number is rare, and outside the range of the few that fill most cells.", "beyond")
DECIMALS = Reason("rare_format", "The number has more or fewer decimals than nearly all others.", "decimals")
FAR_QUARTILES = 3
"""A far value is this many times as far from the median as the quartile on its side."""
_FAR_FOR_DATES = 5
"""A season or a campaign gives dates a bell curve, which reaches this far."""
_BY_A_PROGRAM = r".*(\de[+-]?\d+|[.,]\d*(0{8}|9{8})\d{1,2})"
"""Programs write a tiny number with an exponent, and 0.1 + 0.2 as 0.30000000000000004. Such decimals are no sign."""
_UNROUNDED = 11
"""With this many places a number was not rounded, and how many more it has is chance."""
_PADDED_SHARE = 0.02
"""Where fewer numbers end in a zero, zeros are left off, and so any number may have few decimals."""
_CENTS = len(".00")
"""There, an amount among whole ones may also have this many places."""
_RARE_SHARE = 0.2
_NONE = (0, 99, 999, 9_999, 99_999, 999_999)
_NONE_SHARE = 0.25
_LIMIT_SHARE = 0.9
"""An extreme that fills more than this is the column's one right value, and no limit."""
_LONG_TAIL = 0.5
"""A column has a long tail if its quartiles lie this many powers of ten apart."""
_TAIL_REACH = 3.5
"""All but one in a million values of a log-normal tail lie within this many times that distance from the median."""
_HUMP_SHARE = 0.15
"""More far cells than this on one side are a second hump of the distribution, or a second unit."""
_FEWEST_STEPS = 10
_YEARS = 1900, 2100
_NEIGHBOURS = 3
_TINY = 1e-12
"""It stands for a spread of nothing, so that a division gives a very large figure."""


def read(column: Column, text: pa.Array) -> tuple[Bools, Floats]:
    """Marks the values that have a size, and returns those sizes. An id or a code has none."""
    typing = column.typing
    if typing.ambiguity or is_id(column) or not (column.is_number or column.type in ("date", "timestamp")):
        return np.zeros(len(text), bool), np.zeros(0)
    if column.is_moment:
        moments = parse_moments(text, day_first=typing.day_first, latest_year=typing.latest_year)
        return moments.fits.copy(), moments.micros[moments.fits].astype(float)
    numbers = parse_numbers(text, decimal_comma=typing.decimal_comma, unit=typing.unit)
    fits, is_finite = numbers.fits.copy(), np.abs(numbers.floats) < 1 / _TINY**3
    fits[fits] = is_finite
    return fits, numbers.floats[is_finite]


def measure(lineup: Lineup) -> Observations:
    fits, sizes = read(lineup.column, lineup.values.trimmed)
    is_none = _is_no_measurement(sizes, lineup.weights[fits])
    fits[fits], sizes = ~is_none, sizes[~is_none]
    weights = lineup.weights[fits]
    if weights.sum() < FEWEST_CELLS:
        return Observations({"has_none": is_none.any()})
    measured = _distances(sizes, weights)
    if lineup.column.is_number:
        measured |= _magnitudes(sizes, weights) | _beyond_common(sizes, weights, lineup.is_common[fits])
    figures = {name: spread(figure, np.flatnonzero(fits), len(lineup)) for name, figure in measured.items()}
    figures["has_none"] = np.full(len(lineup), float(is_none.any()))
    is_in_tail = figures.get("is_in_long_tail", np.zeros(len(lineup))) > 0
    profile = lineup.column.profile
    is_far = figures["quartiles_away"] >= (_FAR_FOR_DATES if lineup.column.is_moment else FAR_QUARTILES)
    is_in_hump = is_far & (figures["far_on_side"] > _HUMP_SHARE) & (profile.q1 != profile.q3)
    is_beyond = lineup.is_stray & (figures.get("ranges_away", 0) > 0)
    is_in_hump &= ~is_beyond
    may_be_odd = ~lineup.is_counted_to & (lineup.column.class_name != "postal_code")
    signs = [Sign(FAR, is_far & ~is_in_tail & may_be_odd), Sign(BEYOND, is_beyond & may_be_odd)]
    if lineup.column.type != "decimal":
        return Observations(figures, signs, is_in_hump)
    point = "," if lineup.column.typing.decimal_comma else r"\."
    decimals = pc.utf8_length(pc.replace_substring_regex(lineup.values.trimmed, f"^[^{point}]*", ""))
    places = np.minimum(as_numpy(decimals), _UNROUNDED)
    company = lineup.company("decimals", from_numpy(places))
    company["decimals_beyond_mean"] = places - np.average(places, weights=lineup.weights)
    company["padded_share"] = padded = lineup.share(matches(lineup.folded, rf".*{point}\d*0"))
    fits[fits] = sizes != 0  # Programs write a zero without decimals.
    is_long = (company["decimals_beyond_mean"] > 0) & (places > _CENTS)
    fits &= ~matches(lineup.folded, _BY_A_PROGRAM) & ((padded >= _PADDED_SHARE) | is_long)
    is_rare = np.asarray(company["decimals_share"] <= _RARE_SHARE * company["decimals_commonest"])
    return Observations({**figures, **company}, [*signs, Sign(DECIMALS, is_rare & fits)], is_in_hump)


def are_in_tails(lineup: Lineup, at: Ints) -> Bools:
    """Takes the positions of all values that are suspect for their size, and marks those that a tail explains."""
    is_held = np.zeros(len(lineup), bool)
    if len(at) and lineup.column.is_number:
        fits, sizes = read(lineup.column, lineup.values.trimmed)
        is_peer, is_far = lineup.is_peer[fits], np.isin(np.flatnonzero(fits), at)
        is_held[fits] = tails_of(sizes[is_peer], lineup.values.counts[fits][is_peer], is_far[is_peer]).hold(sizes)
    return is_held[at]


def _is_no_measurement(sizes: Floats, weights: Floats) -> Bools:
    """Marks a zero, a sentinel or a gauge's limit that fills much of a column, and so is no centre for the rest."""
    shares, known = weights / max(weights.sum(), 1), sizes[weights > 0]
    is_limit = np.isin(sizes, [known.min(initial=np.inf), known.max(initial=-np.inf)]) & (shares < _LIMIT_SHARE)
    is_limit &= (shares > 0.5) & (len(known) > _FEWEST_STEPS)
    marked: Bools = (np.isin(np.abs(sizes), _NONE) | is_limit) & (shares > _NONE_SHARE)
    return marked


def _quantiles(sizes: Floats, weights: Floats, shares: list[float]) -> Floats:
    found: Floats = np.quantile(sizes, shares, weights=weights, method="inverted_cdf")
    return found


def _distances(sizes: Floats, weights: Floats) -> dict[str, Floats]:
    low, q1, median, q3, high = _quantiles(sizes, weights, [0.1, 0.25, 0.5, 0.75, 0.9])
    is_above, distance = sizes > median, np.abs(sizes - median)
    quartile = np.where(is_above, q3 - median, median - q1) + (q3 - q1) / 10 + _TINY
    decile = np.where(is_above, high - median, median - low) + (high - low) / 20 + _TINY

    far = np.bincount(is_above, weights * (distance >= FAR_QUARTILES * quartile), 2) / weights.sum()

    steps, at = np.unique(sizes[weights > 0], return_inverse=True)
    cells = np.append(0, np.bincount(at, weights[weights > 0]).cumsum())
    below, above = np.searchsorted(steps, sizes, "left"), np.searchsorted(steps, sizes, "right")

    def gap(neighbours: int) -> Floats:
        """Returns the distance to a neighbour on the way to the median."""
        inward = np.where(is_above, below - neighbours, above + neighbours - 1)
        width: Floats = np.abs(sizes - steps[np.clip(inward, 0, len(steps) - 1)])
        return width

    # The widest gap on the way from the median to each step, as a share of the distance at which it ends.
    middle, away = int(np.searchsorted(steps, median)), np.abs(steps - median) + (q3 - q1) + _TINY
    rising = np.maximum.accumulate(np.append(0, np.diff(steps[middle:]) / away[middle + 1 :]))
    falling = np.maximum.accumulate((np.diff(steps[: middle + 1]) / away[:middle])[::-1])[::-1]
    passed = np.append(falling, rising)[np.clip(np.where(is_above, above - 1, below), 0, len(steps) - 1)]
    return {
        "quartiles_away": distance / quartile,
        "deciles_away": distance / decile,
        "decile_to_quartile": decile / quartile,
        "side_to_spread": quartile / (q3 - q1 + _TINY),
        "is_above": is_above.astype(float),
        "tail_share": np.where(is_above, cells[-1] - cells[below], cells[above]) / cells[-1],
        "tail_steps": np.where(is_above, len(steps) - below, above).astype(float),
        "inner_steps": np.abs(below - middle).astype(float),
        "other_side_share": np.where(is_above, weights[sizes < median].sum(), weights[is_above].sum()) / cells[-1],
        # Near measurements are about equally common. Near codes are not.
        "roughness": np.full(len(sizes), np.square(np.diff(np.sqrt(np.diff(cells)))).sum() / len(steps)),
        "median_sign": np.full(len(sizes), np.sign(median) + 1),
        "far_on_side": far[is_above.astype(int)],
        "far_on_other_side": far[(~is_above).astype(int)],
        "gap": gap(1) / (distance + _TINY),
        "gap_to_third": gap(_NEIGHBOURS) / decile,
        "widest_gap": np.maximum(passed, gap(1) / (distance + q3 - q1 + _TINY)),
    }


def _magnitudes(sizes: Floats, weights: Floats) -> dict[str, Floats]:
    """Measures in powers of ten, in which a long tail is short."""
    signs = np.sign(sizes).astype(np.int64) + 1
    figures = {"sign_share": np.bincount(signs, weights)[signs] / weights.sum()}
    if not (nonzero := weights * (sizes != 0)).any():
        return figures
    powers = np.log10(np.abs(sizes) + _TINY)
    q1, median, q3 = _quantiles(powers, nonzero, [0.25, 0.5, 0.75])
    away = np.abs(powers - median) * (sizes != 0)
    return figures | {
        "powers_away": away,
        "powers_to_spread": away / (q3 - q1 + _TINY),
        "powers_spread": np.full(len(sizes), q3 - q1),
        "is_in_long_tail": ((q3 - q1 >= _LONG_TAIL) & (away < _TAIL_REACH * (q3 - q1))).astype(float),
        "are_years": np.full(len(sizes), float(_YEARS[0] <= 10**q1 <= 10**q3 <= _YEARS[1])),
    }


def _beyond_common(sizes: Floats, weights: Floats, is_common: Bools) -> dict[str, Floats]:
    """Measures from the range of the common numbers, which holds where wrong ones have moved the quartiles."""
    if not is_common.any():
        return {}
    low, high = sizes[is_common].min(), sizes[is_common].max()
    away = np.maximum(np.maximum(low - sizes, sizes - high), 0) / (high - low + _TINY)
    figures = {"ranges_away": away}
    if (outside := weights * (away > 0)).any():
        figures["outside_share"] = np.full(len(sizes), outside.sum() / weights.sum())
        figures["outside_away"] = np.full(len(sizes), _quantiles(away, outside, [0.5])[0])
        figures["outside_nearest"] = np.full(
            len(sizes), outside[np.where(outside > 0, away, np.inf).argmin()] / outside.sum()
        )
    return figures

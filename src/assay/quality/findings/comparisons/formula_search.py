"""Finds the formulas that hold between a table's columns of numbers.

Each column in turn is the result. A few rows screen every combination of its neighbours at once, as one product of
matrices; a product of columns is a sum of their logarithms. The best few are then tried on the whole sample.
"""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from assay.quality.findings.comparisons.formulas import EXACT, NEAR, UNROUNDED, Formula, Operand, Product, Sum
from assay.quality.findings.comparisons.invariants import LEAST_HOLDING, MOST_BY_CHANCE, SampledNumbers
from assay.quality.findings.comparisons.typed_rows import FEWEST_ROWS, NUMBERS, TypedRows, around
from assay.quality.findings.repeats import KEY_HEADER
from assay.values.buffers import Floats, Ints

_NEIGHBOURS_IN_ALL, _FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 3_000, 8, 40
"""The wider the table, the fewer neighbours each column is combined with, so that time grows as the width does."""
_NEAREST, _NEAREST_FACTORS, _MOST_FACTORS = 6, 8, 4
"""So many neighbours before, around or after the result are combined in every way.

The others make only pairs, and sums of adjacent columns.
"""
_PROBES = 16
"""A formula that holds in nine rows of ten hardly ever fails the screening in so many."""
_LEAST_HITS = 0.4
"""The share of pairs of probes that must agree. Two rows both hold in about half the pairs if a quarter is broken."""
_CANDIDATES = 5
"""The probes cannot tell a formula from one with a further term that is mostly zero, so several are tried."""
_FEWEST_RESULTS = 5
"""A column with fewer values is a flag or a grade, which small numbers add up to by chance."""
_MOST_LEEWAY = 0.25
"""A probe proves nothing if rounding explains more than this share of the usual difference between two results."""
_LEAST_ROUNDED = 0.15
"""Rounding all parts puts at least a quarter of the sums of whole numbers off by one. Errors are far fewer."""
_MOST_NEAR = 0.02
"""Rounding has a sharp limit. If a larger share of rows lies just beyond it, the formula is only an approximation."""
_ROWS_PER_TERM = 3
"""A term must explain at least this many rows."""
_CONSTANT_DIGITS = 8
"""A constant gets the fewest digits that fit best, and at most this many."""
_NO_NUMBER = 1e30
"""Stands for a missing number in a product of matrices, where NaN would spoil the combinations that leave it out."""
_RESULT_HEADER = re.compile(r"(?i:total|sum|balance|profit|diff|change|margin|ratio|percent|pct|share|(?<![a-z])net)")


def find(sample: TypedRows) -> list[Formula]:
    names = [name for name in sample.names(*NUMBERS, "date") if not KEY_HEADER.search(name)]  # Ids add up by chance.
    terms = [Operand(name, SampledNumbers.of(sample.numbers(name))) for name in names]
    terms = [term for term in terms if len(term.spread.numbers) >= FEWEST_ROWS and np.ptp(term.spread.numbers)]
    if len(terms) < 2:
        return []
    count = min(max(_NEIGHBOURS_IN_ALL // len(terms), _FEWEST_NEIGHBOURS), _MOST_NEIGHBOURS)
    numbers = [term for term in terms if sample.typings[term.column].type in NUMBERS]
    factors = [factor for term in numbers for factor in _as_factors(term)]
    found = [*_search(Sum, sample, terms, count), *_search(Product, sample, factors, count)]
    positions = {name: position for position, name in enumerate(sample.typings)}

    def naturalness(formula: Formula) -> tuple[bool, bool, bool, int]:
        is_total = isinstance(formula, Sum) and min(formula.signs) > 0
        is_named = bool(_RESULT_HEADER.search(formula.result.column))
        return isinstance(formula, Sum), is_named, is_total, positions[formula.result.column]

    # The same formula is found for each of its columns. The last to be entered is the one that is kept.
    by_columns = {frozenset(formula.columns): formula for formula in sorted(found, key=naturalness)}
    # A formula that another extends lacks a term, and holds only where that term is zero.
    return [formula for own, formula in by_columns.items() if not any(own < other for other in by_columns)]


def _as_factors(term: Operand) -> list[Operand]:
    numbers = term.spread.numbers
    is_rate = np.count_nonzero((numbers >= 0) & (numbers < 1)) >= LEAST_HOLDING * len(numbers)
    return [term, replace(term, rate=-1), replace(term, rate=1)] if is_rate and term.spread.decimals != 0 else [term]


def _search(kind: type[Formula], sample: TypedRows, terms: Sequence[Operand], count: int) -> Iterator[Formula]:
    """Gives each column's best formula, and the next that shares no term with it, as totals by sex and by age do."""
    if len(terms) < 2:
        return
    values = np.column_stack([term.read(sample) for term in terms])
    roundings = np.array([term.spread.step / 2 * (not term.rate) for term in terms])
    for position, result in enumerate(terms):
        probes = _probes(values[:, position])
        if result.rate or len(probes) < _FEWEST_RESULTS:
            continue
        others = around(range(len(terms)), position, count)
        patterns = _patterns(kind is Sum, len(others), max(position - others[0], 0))
        chosen = np.array([position, *others])
        screen = _screened_sums if kind is Sum else _screened_products
        tried = []
        for pattern in _likeliest(patterns, screen(values[np.ix_(probes, chosen)], roundings[chosen], patterns)):
            used = np.flatnonzero(pattern)
            parts = tuple(terms[others[each]] for each in used)
            guess = kind(result, parts, tuple(pattern[used].astype(int).tolist()), 0.0, rounds_integers=False)
            if _is_well_formed(guess, sample) and (fitted := _fitted(guess, sample)):
                tried.append(fitted)
        taken: set[str] = set()
        for _, formula in sorted(tried, key=lambda each: each[0]):
            if taken.isdisjoint(formula.columns[1:]):
                taken.update(formula.columns[1:])
                yield formula


def _probes(results: Floats) -> Ints:
    """Picks rows with different results, none of them zero."""
    filled = np.flatnonzero(np.abs(results) > 0)[: _PROBES**2]
    _, firsts = np.unique(results[filled], return_index=True)
    return filled[np.sort(firsts)[:_PROBES]]


@functools.lru_cache(4)
def _patterns(is_sum: bool, count: int, place: int) -> Floats:
    """Lists the combinations of `count` neighbours, of which `place` stand before the result. The shortest come first.

    Each is a column of 1, -1 and 0.
    """
    single = np.eye(count)
    left, right = (single[each] for each in np.triu_indices(count, 1))
    patterns = [single, left + right, left - right, right - left]
    if is_sum:
        runs = left.cumsum(axis=1) - right.cumsum(axis=1) + right
        patterns += [-single, -left - right, runs[runs.sum(axis=1) > 2]]
    signs = _signs(is_sum, min(count, _NEAREST if is_sum else _NEAREST_FACTORS))
    width = signs.shape[1]
    starts = [place - width // 2] if count <= _FEWEST_NEIGHBOURS else [place - width, place - width // 2, place]
    for start in np.unique(np.clip(starts, 0, count - width)).tolist():
        patterns.append(np.pad(signs, [(0, 0), (start, count - width - start)]))
    joined = np.concatenate(patterns)
    return np.ascontiguousarray(joined[np.argsort(np.count_nonzero(joined, axis=1), kind="stable")].T)


@functools.cache
def _signs(is_sum: bool, count: int) -> Floats:
    """Lists all sums and differences of three or more columns, or all products of three or four."""
    signs = np.array([*itertools.product((0, 1, -1) if is_sum else (0, 1), repeat=count)], float)
    terms = np.count_nonzero(signs, axis=1)
    kept: Floats = signs[(terms > 2) & (is_sum | (terms <= _MOST_FACTORS))]
    return kept


def _screened_sums(probes: Floats, roundings: Floats, patterns: Floats) -> Floats:
    """Gives the share of pairs of probes that each pattern explains. A constant drops out of their differences.

    The first column of `probes` is the result.
    """
    steps = _steps(probes)
    errors = np.abs(steps[:, :1] - steps[:, 1:] @ patterns)
    leeway = 2 * (roundings[0] + roundings[1:] @ np.abs(patterns))
    leeway[leeway > _MOST_LEEWAY * np.abs(steps[:, 0]).mean()] = 0
    relative = EXACT if roundings[0] else UNROUNDED
    hits: Floats = (errors <= leeway + _PROBES * relative * np.abs(probes[:, 0]).max()).mean(axis=0)
    return hits


def _screened_products(probes: Floats, roundings: Floats, patterns: Floats) -> Floats:
    """Works as `_screened_sums` does, on logarithms. A whole number is a count, unless it is the result."""
    sizes = np.abs(probes)
    steps = _steps(np.log(sizes))
    errors = np.abs(steps[:, :1] - steps[:, 1:] @ patterns)
    is_rounded = (roundings < 1 / 2) | (np.arange(len(roundings)) == 0)
    relative = np.fmin(roundings * is_rounded / sizes, 1) + UNROUNDED
    relative = relative[1:] + relative[:-1]
    leeway = relative[:, :1] + relative[:, 1:] @ np.abs(patterns)
    hits: Floats = ((errors <= leeway) & (leeway <= _MOST_LEEWAY * np.abs(steps[:, 0]).mean())).mean(axis=0)
    return hits


def _steps(probes: Floats) -> Floats:
    steps = probes[1:] - probes[:-1]
    return np.where(np.isfinite(steps), steps, _NO_NUMBER * np.sqrt(np.arange(probes.shape[1]) + np.pi))


def _likeliest(patterns: Floats, hits: Floats) -> Floats:
    likely = np.flatnonzero(hits >= _LEAST_HITS)
    return patterns[:, likely[np.argsort(-hits[likely], kind="stable")[:_CANDIDATES]]].T


def _is_well_formed(formula: Formula, sample: TypedRows) -> bool:
    """No column occurs twice. Dates occur only as a start and an end beside the days between them."""
    signs = zip(formula.columns, (-1, *formula.signs), strict=True)
    dates = sorted(sign for name, sign in signs if sample.typings[name].type == "date")
    has_right_dates = not dates or (dates == [-1, 1] and len(formula.terms) == 2)
    return has_right_dates and len(set(formula.columns)) == len(formula.columns)


def _fitted(formula: Formula, sample: TypedRows) -> tuple[float, Formula] | None:
    """Settles the constant and the rounding. If the formula holds, gives it after its cost, which is mainly misses."""
    result, values = formula.result.read(sample), [term.read(sample) for term in formula.terms]

    def holding(each: Formula) -> int:
        return int(np.count_nonzero(each.misses(result, values) <= 1))

    loose = replace(formula, rounds_integers=isinstance(formula, Sum))
    loose = max((replace(loose, constant=each) for each in _constants(formula, result, values)), key=holding)
    exact = replace(loose, rounds_integers=False)
    formula = loose if _is_rounded(exact.misses(result, values), loose.misses(result, values)) else exact
    misses = formula.misses(result, values)
    tested = np.count_nonzero(~np.isnan(misses))
    if holding(formula) < max(LEAST_HOLDING * tested, FEWEST_ROWS):
        return None
    rows = np.flatnonzero(misses <= 1)
    if np.count_nonzero((misses > 1) & (misses <= NEAR)) > max(_MOST_NEAR * tested, 1):
        return None
    if not _needs_every_column(formula, result[rows], [each[rows] for each in values], int(tested) - len(rows)):
        return None
    return (tested - len(rows) + _ROWS_PER_TERM * len(values)) / tested, formula


def _is_rounded(exact_misses: Floats, loose_misses: Floats) -> bool:
    """Tells whether whole numbers were rounded. Errors come in all sizes, so they are not mostly off by one."""
    holding, broken = int(np.count_nonzero(loose_misses <= 1)), int(np.count_nonzero(loose_misses > 1))
    off_by_one = holding - int(np.count_nonzero(exact_misses <= 1))
    return off_by_one > min(_LEAST_ROUNDED * holding, max(broken, FEWEST_ROWS))


def _constants(formula: Formula, result: Floats, values: list[Floats]) -> list[float]:
    """Lists the constants that may complete the formula, the plainest first."""
    neutral = float(isinstance(formula, Product))
    computed, _ = replace(formula, constant=neutral).computed(values)
    needed = result / computed if neutral else result - computed
    rows = np.flatnonzero(np.isfinite(needed) & (result != 0))
    if not len(rows):
        return [neutral]
    if neutral:  # Rounding disturbs a ratio least where the numbers are large.
        rows = rows[np.argsort(np.abs(result[rows]), kind="stable")[len(rows) // 2 :]]
    usual = float(np.median(needed[rows]))
    return list(dict.fromkeys([neutral, *(float(f"{usual:.{digits}e}") for digits in range(_CONSTANT_DIGITS))]))


def _needs_every_column(formula: Formula, result: Floats, values: list[Floats], breaches: int) -> bool:
    """Tells whether the rows in which the formula holds break it, once any one cell comes from another row."""

    def broken(result: Floats, values: list[Floats]) -> int:
        return int(np.count_nonzero(formula.misses(result, values) > 1))

    if broken(np.roll(result, 1), values) < (1 - MOST_BY_CHANCE) * len(result):
        return False
    if len(values) > _NEAREST:  # So long a run of adjacent columns is no coincidence, even if one of them is small.
        return True
    mixed = ([*values[:at], np.roll(values[at], 1), *values[at + 1 :]] for at in range(len(values)))
    return all(broken(result, each) >= max(_ROWS_PER_TERM, breaches) for each in mixed)

"""Says how a column's cells changed, such as that each is 2 hours later.

Each family below gives a parameter for a cell that it fits. Cells spread over the column suggest the commonest pairs
of a family and a parameter, and then every cell is counted.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from assay.diffing.model import CellPattern
from assay.engine import Engine, Table, quote_text
from assay.phrases import counted
from assay.quality.key_words import literal
from assay.values.masking import Mask
from assay.values.types import Kind

_SAMPLED_CELLS = 1_000
_MOST_PATTERNS = 4
_LEAST_SHARE = 0.1
"""A pattern that could fit by chance must fit this share of the sampled cells."""
_MOST_PLACES = 6
_MICROSECONDS = {
    "day": 86_400_000_000,
    "hour": 3_600_000_000,
    "minute": 60_000_000,
    "second": 1_000_000,
    "millisecond": 1_000,
    "microsecond": 1,
}
_NOT_ASCII = r"'[^\x00-\x7f]|\?'"
_WITH_VALUES = """SELECT *,
    try_cast(a AS DOUBLE) AS x, try_cast(b AS DOUBLE) AS y,
    try_cast(a AS DECIMAL(37, 17)) AS exact_x, try_cast(b AS DECIMAL(37, 17)) AS exact_y,
    try_cast(a AS BIGINT) AS old, try_cast(b AS BIGINT) AS new
    FROM cells"""
"""Adds to the `CELLS` each side's number, as a float and exactly, and its microseconds."""


@dataclass(frozen=True)
class _Family:
    kind: str
    fits: str
    words: str | Callable[[str], str]
    """What follows the column's name. A function makes that of the parameter."""
    parameter: str = "''"
    fewest: int = 1
    """It takes this many cells to show the pattern. If that is more than one, chance could make a cell fit."""
    quotes: bool = False
    """Whether its words give away something of the cells."""

    @property
    def sql(self) -> str:
        return f"try(CASE WHEN {self.fits} THEN ({self.parameter})::VARCHAR END)"


def cell_patterns(
    engine: Engine, cells: Table, kind: Kind, mask: Mask, *, null: str, values: bool
) -> list[CellPattern]:
    """`null` is the word for no value, and `values` says whether a pattern may quote any."""
    positions = np.unique(np.linspace(0, cells.rows - 1, _SAMPLED_CELLS).astype(np.int64))
    sample = pa.concat_batches(list(cells.take(positions)))
    # A part of a cell may no longer look like the secret that it is, so nothing is quoted if anything is masked.
    may_quote = values and all(mask.cells(sample[side]).equals(sample[side]) for side in "lr")
    every = _of_nulls(null) if mask.is_secret else _families(kind, null)
    families = [family for family in every if may_quote or not family.quotes]
    sql = f"SELECT {', '.join(family.sql for family in families)} FROM ({_WITH_VALUES})"
    fitting = (
        engine.local.query(sql, cells=pa.table(sample)).rename([str(at) for at in range(len(families))]).to_arrow()
    )
    picked = list(_commonest(families, [column.to_pylist() for column in fitting.columns]))
    if picked and cells.rows > len(sample):
        picked = _counted_in_all(engine, cells, picked)
    return [
        CellPattern(family.kind, family.words if isinstance(family.words, str) else family.words(parameter), count)
        for family, parameter, count in sorted(picked, key=lambda each: -each[2])
    ]


_Picked = tuple[_Family, str, int]


def _commonest(families: Sequence[_Family], parameters: Sequence[Sequence[str | None]]) -> Iterator[_Picked]:
    """Takes in turn what explains most of the cells that remain. Of two that explain as many, the earlier wins."""
    unexplained = list(range(sampled := len(parameters[0])))
    for _ in range(_MOST_PATTERNS):
        offers = []
        for family, own in zip(families, parameters, strict=True):
            counts = Counter(parameter for at in unexplained if (parameter := own[at]) is not None)
            fewest = 1 if family.fewest == 1 else max(family.fewest, _LEAST_SHARE * sampled)
            offers += [(count, family, each, own) for each, count in counts.most_common(1) if count >= fewest]
        if not offers:
            return
        count, family, parameter, own = max(offers, key=lambda offer: offer[0])
        yield family, parameter, count
        unexplained = [at for at in unexplained if own[at] != parameter]


def _counted_in_all(engine: Engine, cells: Table, picked: Sequence[_Picked]) -> list[_Picked]:
    cases = (f"WHEN {family.sql} = {_text(parameter)} THEN {at}" for at, (family, parameter, _) in enumerate(picked))
    sql = f"SELECT CASE {' '.join(cases)} END AS place, count(*) AS cells FROM ({_WITH_VALUES}) GROUP BY 1"
    counts: Counter[int | None] = Counter()
    for part in engine.query(sql, {"cells": []}, cells=cells).to_arrow().to_pylist():
        counts[part["place"]] += part["cells"]
    return [(family, parameter, counts[at]) for at, (family, parameter, _) in enumerate(picked)]


def _text(text: str) -> str:
    """A cell may hold a NUL, which SQL's quotes cannot."""
    return "(" + " || chr(0) || ".join(map(quote_text, text.split("\0"))) + ")"


def _families(kind: Kind, null: str) -> Iterator[_Family]:
    def quoted(text: str | None) -> str:
        return null if text is None else literal(text) if text else "empty"

    def replaced(parameter: str) -> str:
        left, right = map(quoted, json.loads(parameter))
        return f"is {right} where it was {left}"

    *empties, became_null, was_null = _of_nulls(null)
    yield from empties
    yield _Family("notation", "l = r", "is spelt alike, but means something else in the other side's notation")
    yield from _of_spellings()
    if kind in ("moment", "time"):
        yield from _of_moments(kind)
    yield _Family("replaced", "true", replaced, "to_json([l, r])", fewest=2, quotes=True)
    yield became_null
    yield _Family("filled", "l IS NULL", lambda text: f"is {quoted(text)} where it was {null}", "r", 2, quotes=True)
    yield was_null
    yield _Family("constant", "true", lambda text: f"is {quoted(text)}", "r", fewest=3, quotes=True)
    if kind == "number":
        yield from _of_numbers()
    is_text = "(a IS NULL OR b IS NULL) AND l <> '' AND r <> ''"
    yield _Family("cut", f"{is_text} AND starts_with(l, r)", "is cut at {} characters".format, "length(r)", fewest=2)
    for verb, longer, shorter in (("lost", "l", "r"), ("gained", "r", "l")):
        for end, test, rest in (("start", "ends_with", "left"), ("end", "starts_with", "right")):
            yield _Family(
                "affix",
                f"{is_text} AND {test}({longer}, {shorter})",
                lambda text, verb=verb, end=end: f"has {verb} {quoted(text)} at its {end}",  # type: ignore[misc]
                f'"{rest}"({longer}, -length({shorter}))',
                fewest=2,
                quotes=True,
            )


def _of_nulls(null: str) -> Iterator[_Family]:
    yield _Family("emptied", "l IS NULL AND r = ''", "is empty where it was null")
    yield _Family("emptied", "l = '' AND r IS NULL", "is null where it was empty")
    yield _Family("lost", "r IS NULL", f"is {null} where it had a value")
    yield _Family("filled", "l IS NULL", f"has a value where it was {null}")


def _of_spellings() -> Iterator[_Family]:
    def alike(kind: str, sql: str, words: str, also: str = "true") -> _Family:
        return _Family(kind, f"{also} AND {sql.format('l')} = {sql.format('r')}", words)

    yield _Family("spaces", "rtrim(r, ' ') = l", "has gained spaces at its end")
    yield _Family("spaces", "rtrim(l, ' ') = r OR trim(l, ' ') = r", "has lost the spaces at its ends")
    yield alike("spaces", r"replace({}, chr(13), '')", "has other line ends")
    yield alike("spaces", r"regexp_replace({}, '[\s\pZ]', '', 'g')", "differs only in its spaces")
    yield _Family("case", "upper(l) = r", "is in capitals")
    yield _Family("case", "lower(l) = r", "is in small letters")
    yield alike("case", "lower({})", "differs only in letter case")
    yield alike("zeros", "ltrim({}, '0')", "has lost its leading zeros", "length(l) > length(r) AND r <> ''")
    yield alike("zeros", "ltrim({}, '0')", "has gained leading zeros", "length(r) > length(l) AND l <> ''")
    yield alike("accents", "nfc_normalize({})", "has the same letters in another form of Unicode")
    yield _Family("accents", "strip_accents(l) = r", "has lost its accents")
    is_garbled = r"regexp_matches(l, '[^\x00-\x7f]') AND regexp_matches(r, '[?ÃÂâÐ�]')"
    yield alike(
        "encoding", f"regexp_replace({{}}, {_NOT_ASCII}, '', 'g')", "is garbled, as by a wrong encoding", is_garbled
    )


def _of_moments(kind: Kind) -> Iterator[_Family]:
    yield _Family("precision", "split_part(a, '+', 1) = b", "has lost its nanoseconds")
    for unit, micros in _MICROSECONDS.items():
        if unit == "microsecond" or (unit == "day" and kind == "time"):
            continue
        is_whole = f"new % {micros} = 0 AND old % {micros} <> 0"
        words = "has lost its time of day" if unit == "day" else f"is cut to the {unit}"
        yield _Family("precision", f"{is_whole} AND old - new BETWEEN 0 AND {micros}", words)
        if micros <= _MICROSECONDS["second"]:
            yield _Family("precision", f"{is_whole} AND 2 * abs(old - new) <= {micros}", f"is rounded to the {unit}")
    old, new = "make_timestamp(old)", "make_timestamp(new)"
    swapped = f"strftime({old}, '%Y %m %d %X %f') = strftime({new}, '%Y %d %m %X %f')"
    yield _Family("swapped", swapped, "has its day and month swapped")
    yield _Family(
        "shifted",
        f"strftime({old}, '%m %d %X %f') = strftime({new}, '%m %d %X %f')",
        lambda years: _later(int(years), counted(abs(int(years)), "year")),
        f"year({new}) - year({old})",
    )
    yield _Family("shifted", "true", lambda micros: _later(int(micros), _duration(abs(int(micros)))), "new - old", 2)


def _duration(micros: int) -> str:
    parts = []
    for unit, size in _MICROSECONDS.items():
        count, micros = divmod(micros, size)
        if count:
            parts.append(counted(count, unit))
    return " ".join(parts)


def _later(shift: int, size: str) -> str:
    return f"is {size} {'later' if shift > 0 else 'earlier'}"


def _of_numbers() -> Iterator[_Family]:
    is_narrowed = (
        "y IN (x::FLOAT::DOUBLE, x::FLOAT::VARCHAR::DOUBLE) OR x = y::FLOAT::DOUBLE AND y = y::FLOAT::VARCHAR::DOUBLE"
    )
    is_nearest_float = "x = y AND try_cast(b AS HUGEINT) = y::HUGEINT"
    is_noise = f"{is_nearest_float} OR abs(x - y) <= 1e-13 * abs(x) AND (contains(a, 'e') OR contains(b, 'e'))"
    yield _Family("precision", f"isfinite(x - y) AND ({is_noise})", "differs only past its 13th digit, as floats do")
    yield _Family("precision", f"isfinite(x - y) AND x <> y AND ({is_narrowed})", "differs as a 32-bit float would")
    yield _Family("scaled", "x = -y", "has the opposite sign")
    for places in range(_MOST_PLACES + 1):
        target = counted(places, "decimal place") if places else "a whole number"
        is_near = f"exact_y = round(exact_y, {places}) AND abs(exact_x - exact_y) <= 0.{'0' * places}5"
        yield _Family("rounded", is_near, f"is rounded to {target}", fewest=2)
        yield _Family("rounded", f"exact_y = trunc(exact_x, {places})", f"is cut to {target}", fewest=2)
    yield _Family("shifted", "exact_y <> exact_x", _more, "exact_y - exact_x", fewest=2, quotes=True)
    factor = "printf('%.6g', y / x)"
    is_scaled = f"x <> y AND x * y <> 0 AND isfinite(y / x) AND abs(x * {factor}::DOUBLE / y - 1) < 1e-13"
    yield _Family("scaled", is_scaled, "is multiplied by {}".format, factor, fewest=2)


def _more(shift: str) -> str:
    return f"is {shift.removeprefix('-').rstrip('0').rstrip('.')} {'less' if shift.startswith('-') else 'more'}"

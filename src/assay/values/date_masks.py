"""Dates that are read by a mask in Joda-Time's letters, such as `d MMM yyyy HH:mm`."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError
from assay.values.buffers import Bools, Ints, as_numpy, from_numpy
from assay.values.centuries import full_year
from assay.values.types import USUAL_LATEST_YEAR

MONTH_NAMES = "January February March April May June July August September October November December".split()  # noqa: SIM905
WEEKDAY_NAMES = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
MILLISECONDS_A_DAY = 86_400_000
_LONGEST_MASK = 200
_MOST_DIGITS = 9
_TOKEN = re.compile(r"([A-Za-z])\1*|'(?:[^']|'')*'|.", re.DOTALL)
_RANGES = {
    "M": (1, 12),
    "d": (1, 31),
    "H": (0, 23),
    "k": (1, 24),
    "K": (0, 11),
    "h": (1, 12),
    "m": (0, 59),
    "s": (0, 59),
}
_JAVA_TOKENS = {"T": "'T'", "u": "y", "uu": "yy", "uuuu": "yyyy", "ZZZ": "Z"}
_JAVA_TOKENS |= dict.fromkeys(["X", "XX", "XXX", "x", "xx", "xxx"], "Z")
_ZONE = r"(?:Z|(?P<sign>[-+])(?P<zone_hours>\d\d)(?::?(?P<zone_minutes>\d\d))?)"


def _one_of(names: list[str], token: str, *, exact: bool) -> str:
    """Returns a pattern for any of the names. If it is not `exact`, both the short and the full name fit."""
    if exact:
        return "|".join(name if len(token) > 3 else name[:3] for name in names)
    return "|".join(f"{name[:3]}(?:{name[3:]})?" for name in names)


@dataclass(frozen=True)
class DateMask:
    """A mask as a regular expression, with a named group for each field."""

    pattern: str
    short_year: bool

    @classmethod
    def of(cls, mask: str, *, exact: bool = False) -> "DateMask":
        """Compiles a mask, or raises `AssayError` if it is not one.

        With `exact`, it is read as Java's DateTimeFormatter would: `MM` takes two digits, and `MMM` only a short name.
        """
        if len(mask) > _LONGEST_MASK:
            raise AssayError(f"A date mask has at most {_LONGEST_MASK} characters, as in yyyy-MM-dd.")
        tokens = [found[0] for found in _TOKEN.finditer(mask)]
        if exact:
            tokens = [_JAVA_TOKENS.get(token, token) for token in tokens]
        is_number = [token[0] in "yYSdHkKhms" or token in ("M", "MM") for token in tokens]
        pattern = ""
        for at, token in enumerate(tokens):
            if is_number[at]:
                is_packed = at + 1 < len(tokens) and is_number[at + 1]  # as in yyyyMMdd
                pattern += _number(token, fixed_width=is_packed or (exact and (len(token) > 1 or token == "S")))
            else:
                pattern += _word(token, mask, exact=exact)
        fields = re.findall(r"\?P<(\w+)>", pattern)
        if not fields or len(fields) != len(set(fields)):
            raise AssayError(f"The date mask {mask!r} must name some fields, and each only once, as in yyyy-MM-dd.")
        return cls(f"(?i)^{pattern}$", "yy" in map(str.lower, tokens))

    def read(self, text: pa.Array, zone: str, latest_year: int = USUAL_LATEST_YEAR) -> tuple[Ints, Bools]:
        """Returns milliseconds since 1970, and marks the texts that fit. Times with offsets move to `zone`'s clock."""
        found = pc.extract_regex(text, self.pattern)
        matched = as_numpy(found.is_valid())
        moments = np.zeros(len(text), np.int64)
        fits = matched.copy()
        if matched.any():
            fields = dict(zip((field.name for field in found.type), found.drop_null().flatten(), strict=True))
            moments[matched], fits[matched] = self._assembled(fields, int(matched.sum()), zone, latest_year)
        return moments, fits

    def short_years(self, text: pa.Array) -> set[int]:
        """Returns the years that the texts write in two digits."""
        if not self.short_year:
            return set()
        years = pc.struct_field(pc.extract_regex(text, self.pattern), "y").drop_null().unique().to_pylist()
        return {int(year) for year in years if len(year) == 2}

    def _assembled(self, fields: dict[str, pa.Array], size: int, zone: str, latest_year: int) -> tuple[Ints, Bools]:
        def number(name: str, default: int = 0) -> Ints:
            if name not in fields:
                return np.full(size, default)
            return as_numpy(pc.utf8_lpad(fields[name], 1, "0").cast(pa.int64()))

        def position(name: str, words: list[str]) -> Ints:
            start = pc.utf8_lower(pc.utf8_slice_codeunits(fields[name], 0, 3))
            return as_numpy(pc.index_in(start, pa.array([word[:3].lower() for word in words])).fill_null(0))

        # A day and month without a year are put in a leap year, so that 29 February fits.
        year = number("y", 2000 if fields.keys() & {"M", "d", "month"} else 1970)
        if self.short_year:
            year = np.where(as_numpy(pc.binary_length(fields["y"])) == 2, full_year(year, latest_year), year)
        fits = (year >= 1) & (year <= 9999)
        for name in fields.keys() & _RANGES:
            lowest, highest = _RANGES[name]
            values = number(name)
            fits &= (values >= lowest) & (values <= highest)
        month = position("month", MONTH_NAMES) if "month" in fields else number("M", 1) - 1
        months = ((year - 1970) * 12 + month).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (number("d", 1) - 1).astype("timedelta64[D]")
        fits &= days.astype("datetime64[M]") == months
        hours = number("H") + number("k") % 24 + number("K") + number("h") % 12
        if "half" in fields:
            hours = hours % 12 + 12 * position("half", ["am", "pm"])
        moments = days.astype(np.int64) * MILLISECONDS_A_DAY + ((hours * 60 + number("m")) * 60 + number("s")) * 1000
        if "S" in fields:
            moments += as_numpy(pc.utf8_slice_codeunits(pc.utf8_rpad(fields["S"], 3, "0"), 0, 3).cast(pa.int64()))
        if "sign" in fields:
            minutes = number("zone_hours") * 60 + number("zone_minutes")
            offset = np.where(position("sign", ["+", "-"]), -minutes, minutes)
            moments = on_the_clock(np.where(fits, moments - offset * 60_000, 0), zone)
        return moments, fits


def on_the_clock(since_1970: Ints, zone: str) -> Ints:
    """Turns milliseconds since 1970 in UTC into those that the zone's clock shows."""
    instants = from_numpy(since_1970).view(pa.timestamp("ms", zone))
    return as_numpy(pc.local_timestamp(instants).view(pa.int64()))


def _number(token: str, *, fixed_width: bool) -> str:
    if len(token) > _MOST_DIGITS:
        raise AssayError(f"A number in a date mask has at most {_MOST_DIGITS} digits. Shorten {token!r}.")
    name = "y" if token[0] == "Y" else token[0]
    if fixed_width:
        digits = str(max(len(token), 1 if name in "yS" else 2))
    else:
        digits = f"1,{_MOST_DIGITS if name in 'yS' else 2}"
    return rf"(?P<{name}>\d{{{digits}}})"


def _word(token: str, mask: str, *, exact: bool) -> str:
    months, weekdays = (_one_of(names, token, exact=exact) for names in (MONTH_NAMES, WEEKDAY_NAMES))
    words = {"M": f"(?P<month>{months})", "E": f"(?:{weekdays})", "a": "(?P<half>[ap]m)"}
    if token[0] in words or token in ("Z", "ZZ"):
        return words.get(token[0], _ZONE)
    if token[0].isascii() and token[0].isalpha():
        raise AssayError(f"The date mask {mask!r} has {token!r}. Use the letters y M d E H k K h m s S a and Z.")
    if token[0] == "'":  # quoted text, in which two quotes stand for one
        return re.escape(token[1:-1].replace("''", "'") or "'")
    return re.escape(token)

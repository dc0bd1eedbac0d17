"""Dates, timestamps and the time between them. A timestamp with a zone is taken in UTC."""

import dataclasses
import datetime

import pyarrow as pa

from assay.sources.databases.terms import TIMESTAMP, SqlTerm, UntranslatableError
from assay.sources.databases.translation import numbers
from assay.sources.databases.translation.builder import DATE, INTEGER, TermBuilder, constant, fixed, require

INTERVAL = pa.month_day_nano_interval()
"""An interval that is not constant is the difference of two timestamps, and its SQL gives the microseconds."""
_MICROSECONDS = {"day": 86_400_000_000, "hour": 3_600_000_000, "minute": 60_000_000, "second": 1_000_000}
_DAYS_IN_MONTH = 30
"""DuckDB compares intervals as if every month had this many."""
_SHIFT_DIGITS = 6
"""A shift of a million days, which is 2,700 years, leaves any date within the range of PostgreSQL."""
_MOST_MONTHS = 12 * 1_000
_MOST_MICROSECONDS = 2**53
"""PostgreSQL multiplies an interval as a float."""
_MILLISECONDS_TO_1970 = 62_135_596_800_000
_DAY_DIGITS = 7
_YEAR_DIGITS = 4
_DERIVED_PARTS = {
    "dow": "isodow(x) % 7",
    "dayofweek": "isodow(x) % 7",
    "weekday": "isodow(x) % 7",
    "dayofmonth": "day(x)",
    "epoch": "epoch(x)",
}
_DIFFERENCES = {
    "year": "year(b) - year(a)",
    "month": "12 * (year(b) - year(a)) + month(b) - month(a)",
    "day": "b::DATE - a::DATE",
    **{
        unit: f"(epoch_us(date_trunc('{unit}', b)) - epoch_us(date_trunc('{unit}', a))) // {_MICROSECONDS[unit]}"
        for unit in ("hour", "minute", "second")
    },
}


def sound(sql: TermBuilder, moment: SqlTerm, purpose: str) -> SqlTerm:
    """Returns a moment that functions can take. One outside the years 1 to 9999, as infinity is, is in doubt."""
    require(moment, purpose, "date", "timestamp")
    if moment.is_constant or moment.digits == _YEAR_DIGITS:
        return moment
    calendar = datetime.date if moment.kind == "date" else datetime.datetime
    first, last = (sql.sql(constant(limit)) for limit in (calendar.min, calendar.max))
    guarded = sql.only_where(moment, f"{moment.sql} BETWEEN {first} AND {last}", _YEAR_DIGITS)
    return dataclasses.replace(guarded, doubts=moment.doubts) if moment.column else guarded  # a column has that doubt


def _moment(sql: TermBuilder, construct: str, kind: pa.DataType, moment: SqlTerm) -> SqlTerm:
    return sql.spelt(construct, kind, moment, digits=_YEAR_DIGITS)


def as_timestamp(sql: TermBuilder, moment: SqlTerm) -> SqlTerm:
    if moment.kind == "timestamp":
        return moment
    if moment.is_constant:
        midnight = moment.value and datetime.datetime.combine(moment.value, datetime.time())
        return dataclasses.replace(constant(midnight), type=TIMESTAMP)
    midnights = _moment(sql, "a date as a timestamp", TIMESTAMP, sound(sql, moment, "a timestamp"))
    return dataclasses.replace(midnights, column=moment.column)


def as_date(sql: TermBuilder, moment: SqlTerm) -> SqlTerm:
    if moment.kind == "date":
        return moment
    return _moment(sql, "a timestamp as a date", DATE, sound(sql, moment, "a date"))


def as_span(interval: SqlTerm) -> SqlTerm:
    """Writes a constant interval as its microseconds, to compare it with the time between two timestamps."""
    if not interval.is_constant or interval.sql or interval.value is None:
        return interval
    months, days, nanoseconds = interval.value
    microseconds = (months * _DAYS_IN_MONTH + days) * _MICROSECONDS["day"] + nanoseconds // 1_000
    return SqlTerm(f"({microseconds})", INTERVAL)


def shifted(sql: TermBuilder, moment: SqlTerm, amount: SqlTerm, sign: int) -> SqlTerm:
    """Adds days to a date, or an interval to either kind of moment. With the sign -1, it subtracts them."""
    if moment.kind == "date" and amount.kind == "integer":
        days = numbers.within(sql, require(amount, "adding days", "integer"), _SHIFT_DIGITS)
        days = days if sign > 0 else numbers.negated(sql, days)
        return sql.spelt("adding days", DATE, sound(sql, moment, "adding days"), days)
    months, days, nanoseconds = fixed(amount, "date arithmetic", "interval")
    microseconds = days * _MICROSECONDS["day"] + nanoseconds // 1_000
    if abs(months) > _MOST_MONTHS or abs(microseconds) > _MOST_MICROSECONDS:
        raise UntranslatableError("an interval of centuries")
    moment = as_timestamp(sql, sound(sql, moment, "date arithmetic"))
    for construct, count in (("adding months", months), ("adding time", microseconds)):
        if count:
            moment = sql.spelt(construct, moment.type, moment, sign * count)
    return moment


def difference(sql: TermBuilder, later: SqlTerm, earlier: SqlTerm) -> SqlTerm:
    if later.kind == earlier.kind == "date":
        dates = (sound(sql, each, "a difference") for each in (earlier, later))
        return sql.spelt("the days between dates", INTEGER, *dates, digits=_DAY_DIGITS)
    span = sql.spelt("arithmetic", INTERVAL, microseconds(sql, later), "-", microseconds(sql, earlier))
    return dataclasses.replace(span, digits=numbers.INTEGER_DIGITS)


def microseconds(sql: TermBuilder, moment: SqlTerm) -> SqlTerm:
    """Counts the microseconds since 1970."""
    moment = as_timestamp(sql, sound(sql, moment, "the epoch"))
    return sql.spelt("a timestamp as a number", INTEGER, moment, digits=numbers.INTEGER_DIGITS)


def epoch(sql: TermBuilder, moment: SqlTerm) -> SqlTerm:
    if moment.kind == "interval" and not moment.is_constant:
        span = dataclasses.replace(moment, type=INTEGER, digits=numbers.INTEGER_DIGITS)
        return sql.defined("x // day * 86400 + x % day / 1e6", x=span, day=constant(_MICROSECONDS["day"]))
    count = microseconds(sql, moment)
    if not getattr(moment.type, "tz", None):
        return numbers.divided(sql, count, constant(1e6))
    # With a zone, DuckDB rounds the milliseconds and the rest apart. Counted from the year 1, neither is negative.
    count = sql.spelt("arithmetic", INTEGER, count, "+", 1_000 * _MILLISECONDS_TO_1970, digits=count.digits)
    return sql.defined(f"(x // 1000 - {_MILLISECONDS_TO_1970}) / 1e3 + x % 1000 / 1e6", x=count)


def part(sql: TermBuilder, unit: SqlTerm, moment: SqlTerm) -> SqlTerm:
    name = _unit(unit, "date_part")
    if name in _DERIVED_PARTS:
        return sql.defined(_DERIVED_PARTS[name], x=moment)
    moment = sound(sql, moment, f"the {name}")
    if name in ("hour", "minute", "second"):
        moment = as_timestamp(sql, moment)
    return sql.spelt(f"the {'weekday' if name == 'isodow' else name} of a date", INTEGER, moment, digits=_YEAR_DIGITS)


def truncated(sql: TermBuilder, unit: SqlTerm, moment: SqlTerm) -> SqlTerm:
    moment = as_timestamp(sql, sound(sql, moment, "date_trunc"))
    return _moment(sql, f"the start of the {_unit(unit, 'date_trunc')}", moment.type, moment)


def boundaries(sql: TermBuilder, unit: SqlTerm, start: SqlTerm, end: SqlTerm) -> SqlTerm:
    """Gives `date_diff`, which counts the starts of a unit that lie between two moments."""
    name = _unit(unit, "date_diff")
    if name not in _DIFFERENCES:
        raise UntranslatableError(f"date_diff in {name}s")
    start, end = (require(each, "date_diff", "date", "timestamp") for each in (start, end))
    return sql.defined(_DIFFERENCES[name], a=start, b=end)


def _unit(unit: SqlTerm, function: str) -> str:
    return str(fixed(unit, function, "text")).lower().removesuffix("s")

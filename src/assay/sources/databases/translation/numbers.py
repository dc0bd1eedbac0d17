"""Arithmetic. Integers and decimals stay exact, in types that cannot overflow. Floats stay far from their limits."""

import dataclasses

import pyarrow as pa

from assay.sources.databases.terms import SqlTerm, TermKind, UntranslatableError
from assay.sources.databases.translation.builder import (
    BOOLEAN,
    FLOAT,
    INTEGER,
    MOST_DIGITS,
    TermBuilder,
    computed,
    constant,
    exact_type,
    fixed,
    in_doubt,
    require,
)

NUMBERS: tuple[TermKind, ...] = ("integer", "decimal", "float")
INTEGER_DIGITS = 18
"""A 64-bit integer holds any number of this many digits."""
FLOAT_DIGITS = 15
"""A decimal of this many digits becomes the same float everywhere. DuckDB rounds a longer one twice."""
_USUAL_EXPONENT = 40
"""Floats beyond 1e40, or below 1e-40, are in doubt in arithmetic. That leaves room to multiply seven of them."""
_MOST_EXPONENT = 300
_MOST_SCALE = 30
"""MySQL drops any further digits after the point."""
CANCELLED_DIGITS = 17
"""The difference of two floats may be this many digits smaller than either."""
_MOST_PLACES = 11
"""Half of a float's bits hold this power of ten, so that its product with the other half of a number is exact."""
_NEAREST = "CASE WHEN isfinite(p) THEN trunc(p) - trunc(2 * (trunc(p) - p)) ELSE p END"
_HIGH_BITS = f"x * {2**27 + 1} - (x * {2**27 + 1} - x)"
# DuckDB rounds the exact product. If `p` lies on a half, Dekker's splitting tells on which side of it that one lies.
_NEAREST_TO_PRODUCT = """CASE WHEN abs(p - trunc(p)) = 0.5 AND p * (high * unit - p + (x - high) * unit) < 0
    THEN trunc(p) ELSE trunc(p) - trunc(2 * (trunc(p) - p)) END"""


def as_float(sql: TermBuilder, number: SqlTerm) -> SqlTerm:
    if number.kind == "float":
        return number
    if number.is_constant and number.value is None:
        return dataclasses.replace(number, type=FLOAT)
    if number.is_constant:
        is_short = number.kind == "integer" or number.whole_digits + number.scale <= FLOAT_DIGITS
        return constant(float(number.value)) if is_short else computed(f"({number.value:f})::DOUBLE")
    if number.kind == "decimal" or number.type == pa.uint64():
        number = within(sql, number, FLOAT_DIGITS - number.scale)
    elif number.digits is not None:
        number = within(sql, number, INTEGER_DIGITS)
    return sql.spelt("a number as a float", FLOAT, number, digits=max(number.whole_digits, number.scale))


def as_decimal(sql: TermBuilder, number: SqlTerm, precision: int, scale: int) -> SqlTerm:
    if scale < number.scale:
        number = rounded(sql, number, constant(scale))
    number = within(sql, number, precision - scale)
    digits = number.whole_digits
    wide = sql.spelt("exact decimals", exact_type(digits, scale), number, scale, digits + scale or 1, digits=digits)
    return narrowed(sql, wide)


def within(sql: TermBuilder, number: SqlTerm, digits: int) -> SqlTerm:
    """Returns an exact number with at most so many digits before its point. A larger one is in doubt."""
    if number.whole_digits <= digits:
        return number
    if number.is_constant or digits < 1:
        raise UntranslatableError("arithmetic on so many digits")
    limit = sql.sql(constant(10**digits))
    return sql.only_where(number, f"{number.sql} > -{limit} AND {number.sql} < {limit}", digits)


def moderate(sql: TermBuilder, number: SqlTerm) -> SqlTerm:
    """Returns a float of known size. Some databases raise an error if a result is too large or too small."""
    number = as_float(sql, number)
    if number.digits is not None:
        return number
    size = sql.spelt("abs", FLOAT, number).sql
    least, most = (sql.sql(constant(10.0**exponent)) for exponent in (-_USUAL_EXPONENT, _USUAL_EXPONENT))
    return sql.only_where(number, f"{size} BETWEEN {least} AND {most} OR {number.sql} = 0", _USUAL_EXPONENT)


def widened(sql: TermBuilder, number: SqlTerm, digits: int) -> SqlTerm:
    """Returns an exact number in a type that holds so many digits."""
    if number.kind == "integer" and digits <= INTEGER_DIGITS:
        return sql.spelt("exact integers", INTEGER, number, digits=number.whole_digits)
    own_digits = max(number.whole_digits + number.scale, 1)
    return sql.spelt("exact decimals", number.type, number, number.scale, own_digits, digits=number.whole_digits)


def narrowed(sql: TermBuilder, number: SqlTerm) -> SqlTerm:
    """Returns a result in a type that is no wider than it needs, where the database would pick a wider one."""
    digits = number.whole_digits
    if not sql.has("an exact result") or (number.kind == "integer" and digits <= INTEGER_DIGITS):
        return number
    return sql.spelt("an exact result", number.type, number, number.scale, digits + number.scale or 1, digits=digits)


def arithmetic(sql: TermBuilder, operator: str, left: SqlTerm, right: SqlTerm) -> SqlTerm:
    """Adds, subtracts or multiplies."""
    sql.need("arithmetic")
    left, right = (require(each, "arithmetic", *NUMBERS) for each in (left, right))
    if "float" in (left.kind, right.kind):
        return _on_floats(sql, operator, moderate(sql, left), moderate(sql, right))
    scale = left.scale + right.scale if operator == "*" else max(left.scale, right.scale)
    if scale > _MOST_SCALE:
        raise UntranslatableError("arithmetic on so many digits")
    room = sql.dialect.most_digits - scale
    if operator == "*":
        shorter, longer = sorted([left, right], key=lambda each: (not each.is_constant, each.whole_digits))
        left = shorter if shorter.is_constant else within(sql, shorter, room // 2)
        right = within(sql, longer, room - left.whole_digits)
        digits = left.whole_digits + right.whole_digits
    else:
        left, right = within(sql, left, room - 1), within(sql, right, room - 1)
        digits = max(left.whole_digits, right.whole_digits) + 1
    kind = INTEGER if left.kind == right.kind == "integer" else exact_type(digits, scale)
    left, right = widened(sql, left, digits + scale), widened(sql, right, digits + scale)
    return narrowed(sql, sql.spelt("arithmetic", kind, left, operator, right, digits=digits))


def _on_floats(sql: TermBuilder, operator: str, left: SqlTerm, right: SqlTerm) -> SqlTerm:
    sizes = (left.whole_digits, right.whole_digits)
    digits = max(sizes) + CANCELLED_DIGITS if operator in "+-" else sum(sizes)
    if digits > _MOST_EXPONENT:
        raise UntranslatableError("arithmetic that may overflow")
    return sql.spelt("arithmetic", FLOAT, left, operator, right, digits=digits)


def divided(sql: TermBuilder, dividend: SqlTerm, divisor: SqlTerm) -> SqlTerm:
    """DuckDB divides any numbers as floats, and gives an infinity or NaN if the divisor is zero."""
    dividend, divisor = (moderate(sql, require(each, "a division", *NUMBERS)) for each in (dividend, divisor))
    if (divisor.is_constant and divisor.value) or not sql.has("a division by zero"):
        return _on_floats(sql, "/", dividend, _not_zero(sql, dividend, divisor))
    # PostgreSQL works out the constants in every branch, so even the one that is not taken must not divide by zero.
    quotient = _on_floats(sql, "/", dividend, dataclasses.replace(divisor, sql=f"NULLIF({sql.sql(divisor)}, 0)"))
    by_zero = sql.spelt("a division by zero", FLOAT, dividend, divisor)
    return dataclasses.replace(quotient, sql=f"COALESCE({quotient.sql}, {by_zero.sql})")


def _not_zero(sql: TermBuilder, dividend: SqlTerm, divisor: SqlTerm) -> SqlTerm:
    if not divisor.is_constant:
        guarded = sql.term(f"NULLIF({divisor.sql}, 0)", divisor.type, divisor, dividend, digits=divisor.whole_digits)
        return in_doubt(guarded, f"({divisor.sql} = 0 AND {sql.sql(dividend)} IS NOT NULL)", "a divisor of zero")
    if not divisor.value:
        raise UntranslatableError("a division by zero")
    return divisor


def whole_quotient(sql: TermBuilder, dividend: SqlTerm, divisor: SqlTerm) -> SqlTerm:
    dividend, divisor = (
        _in_64_bits(sql, require(each, "a division with //", "integer")) for each in (dividend, divisor)
    )
    digits = max(dividend.whole_digits - (divisor.whole_digits - 1 if divisor.is_constant else 0), 1)
    return sql.spelt("a division of integers", INTEGER, dividend, _not_zero(sql, dividend, divisor), digits=digits)


def _in_64_bits(sql: TermBuilder, number: SqlTerm) -> SqlTerm:
    return number if number.is_constant else widened(sql, within(sql, number, INTEGER_DIGITS), INTEGER_DIGITS)


def remainder(sql: TermBuilder, dividend: SqlTerm, divisor: SqlTerm) -> SqlTerm:
    dividend, divisor = (require(each, "a remainder", "integer", "decimal") for each in (dividend, divisor))
    scale = max(dividend.scale, divisor.scale)
    kind = exact_type(max(dividend.whole_digits, divisor.whole_digits), scale)
    if dividend.kind == divisor.kind == "integer":
        kind, dividend, divisor = INTEGER, _in_64_bits(sql, dividend), _in_64_bits(sql, divisor)
    return narrowed(
        sql, sql.spelt("a remainder", kind, dividend, _not_zero(sql, dividend, divisor), digits=divisor.whole_digits)
    )


def negated(sql: TermBuilder, number: SqlTerm) -> SqlTerm:
    return arithmetic(sql, "*", number, constant(-1))


def absolute(sql: TermBuilder, number: SqlTerm) -> SqlTerm:
    if require(number, "abs", *NUMBERS).kind == "integer":  # the least integer of a type has no opposite in it
        number = within(sql, number, sql.dialect.most_digits)
        number = widened(sql, number, number.whole_digits)
        return narrowed(sql, sql.spelt("abs", INTEGER, number, digits=number.whole_digits))
    return sql.spelt("abs", number.type, number, digits=number.digits)


def whole(sql: TermBuilder, function: str, number: SqlTerm) -> SqlTerm:
    """Gives the `floor`, `ceil` or `trunc` of a number."""
    if require(number, function, *NUMBERS).kind == "integer":
        return number if function == "trunc" else as_float(sql, number)
    if number.kind == "float":
        # MySQL takes this result for one without decimals, and would round a quotient of two such to four places.
        return sql.spelt("a number as a float", FLOAT, sql.spelt(function, FLOAT, number), digits=number.digits)
    digits = min(number.whole_digits + 1, MOST_DIGITS)
    return sql.spelt(function, exact_type(digits, 0), number, digits=digits)


def rounded(sql: TermBuilder, number: SqlTerm, places: SqlTerm | None = None) -> SqlTerm:
    """Rounds halves away from zero. Databases round a float's halves each in their own way, so that is spelt out."""
    count = fixed(places, "round", "integer") if places else 0
    if not 0 <= count <= _MOST_PLACES:
        raise UntranslatableError(f"rounding to {count} places")
    if require(number, "round", *NUMBERS).kind != "float":
        if count >= number.scale:
            return number
        number = within(sql, number, MOST_DIGITS - number.scale - 1)
        digits = number.whole_digits + 1
        return narrowed(sql, sql.spelt("round", exact_type(digits, count), number, count, digits=digits))
    number = moderate(sql, number)
    if not count:
        return dataclasses.replace(sql.defined(_NEAREST, p=number), digits=number.digits)
    unit = constant(10.0**count)
    product = arithmetic(sql, "*", number, unit)
    limit = sql.sql(constant(10.0**FLOAT_DIGITS))
    high = sql.defined(_HIGH_BITS, x=number)
    nearest = sql.defined(_NEAREST_TO_PRODUCT, p=product, x=number, high=high, unit=unit)
    nearest = sql.only_where(nearest, f"abs({product.sql}) < {limit}", FLOAT_DIGITS + 1)
    return divided(sql, nearest, unit)


def float_test(sql: TermBuilder, function: str, number: SqlTerm) -> SqlTerm:
    """Gives `isfinite` or `isnan`."""
    if require(number, function, *NUMBERS).kind == "float":
        return sql.spelt(function, BOOLEAN, number)
    return sql.defined("x = x" if function == "isfinite" else "x <> x", x=number)

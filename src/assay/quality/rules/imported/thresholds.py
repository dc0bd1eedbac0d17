"""The values that a test allows its measure to have."""

import math
from dataclasses import dataclass, replace
from decimal import Decimal

from assay.quality.model import Severity

_OPERATORS = {"min": ">=", "above": ">", "max": "<=", "below": "<"}
_OPPOSITES = {"min": "below", "above": "max", "max": "above", "below": "min"}
_HAIR = Decimal("1e-9")
"""A share of rows that is below a percentage is below it by more than this, in tables of up to a billion rows."""


@dataclass(frozen=True)
class Span:
    """The values within some bounds, or outside them."""

    bounds: dict[str, str]
    """Under the keys of a rules file: `min`, `max`, `above` and `below`."""
    is_outside: bool = False

    @classmethod
    def comparing(cls, operator: str, number: Decimal) -> "Span":
        """Gives the values for which, say, `value >= number` is true."""
        keys = [key for key, sign in _OPERATORS.items() if sign == operator] or ["min", "max"]
        return cls(dict.fromkeys(keys, f"{number:f}"), is_outside=operator in ("!=", "<>"))

    @classmethod
    def between(cls, low: str | None, high: str | None, open_low: bool = False, open_high: bool = False) -> "Span":
        bounds = {"above" if open_low else "min": low, "below" if open_high else "max": high}
        return cls({key: bound for key, bound in bounds.items() if bound is not None})

    def opposite(self) -> "Span":
        if len(self.bounds) == 1 and not self.is_outside:
            return Span({_OPPOSITES[key]: bound for key, bound in self.bounds.items()})
        return replace(self, is_outside=not self.is_outside)

    def holds_for(self, value: str) -> str:
        """Gives a condition in SQL. The bounds must be SQL too."""
        within = " AND ".join(f"{value} {_OPERATORS[key]} {bound}" for key, bound in self.bounds.items())
        if self.bounds.keys() == {"min", "max"} and self.bounds["min"] == self.bounds["max"]:
            within = f"{value} = {self.bounds['min']}"
        return f"NOT ({within})" if self.is_outside else within


NO_FAULTS = Span({"max": "0"})


@dataclass(frozen=True)
class Threshold:
    """What a test allows before it warns, or before it fails."""

    allowed: Span = NO_FAULTS
    severity: Severity = "error"
    is_percent: bool = False
    decimals: int | None = None
    """The digits to which the tool rounds a percentage before it compares it."""

    def max_failed(self) -> str | None:
        """Gives the same limit as a rule's `max_failed`. It gives None unless all from zero to a limit is allowed."""
        bounds = {key: Decimal(bound) for key, bound in self.allowed.bounds.items()}
        limit, is_strict = bounds.get("below", bounds.get("max")), "below" in bounds
        if self.allowed.is_outside or limit is None or bounds.get("min", 0) > 0 or bounds.get("above", -1) >= 0:
            return None
        if not self.is_percent:
            most = math.ceil(limit) - 1 if is_strict else math.floor(limit)
            return str(most) if most >= 0 else None
        if self.decimals is not None:
            step = Decimal(1).scaleb(-self.decimals)
            last = (math.ceil(limit / step) - 1 if is_strict else math.floor(limit / step)) * step
            limit = last + step / 2
            is_strict = round(float(limit), self.decimals) > float(last)
        share = min(limit - _HAIR if is_strict else limit, Decimal(100))
        if share < 0:
            return None
        return f"{share.normalize():f}%" if share else "0"

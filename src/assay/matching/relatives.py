"""What tells two rows of one person from two relatives, whom a shared home, surname and phone cannot.

Twins and namesakes are too rare to learn from most tables, so these weights are given. Each is the logarithm of how
much likelier its level is in one person than in two of one family.
"""

import math
from collections.abc import Collection, Mapping, Sequence

from assay.matching.model import Field
from assay.matching.roles import ROLES

Tables = Mapping[str, Mapping[str, float]]

_BY_ROLE: Tables = {
    "last_name": {"other generation": -15},
    "gender": {"same": 0.7, "different": -6},
    "email": {"same": 3, "typo": 2, "close": 1, "same user": 2, "different": -1},
}
_BY_WHAT_IT_TELLS: Tables = {
    "name": {
        "same": 4.5,
        "nickname": 4,
        "similar name": 1,
        "typo": 3,
        "initial": 2,
        "close": -1,
        "different": -4,
        "other generation": -15,
    },
    "birth": {"same": 5.5, "day and month swapped": 5, "typo": 3, "close": -1, "within a year": -1, "different": -5},
    "number": {"same": 14, "typo": 0.5, "close": -1, "different": -7},
}
_AMONG_FIRMS: Tables = {"number": {"same": 14, "typo": 4, "different": -9}}

TWINS_ODDS = 30.0
"""The sum for twins starts too high to count. Only a first name that may be another name brings it down."""
_TWINS_PER_ROW = 1 / 30
_LEAST_FOR_ANOTHER_NAME, _LEAST_FOR_A_SIMILAR_NAME = -2.0, 2.0
"""Odds just below the usual threshold, and just above it. Either way, the pair is up for review."""


def are_people(fields: Sequence[Field], identifying: Collection[str]) -> bool:
    """Whether the rows are about people, and not firms, places or things."""
    return any(field.role == "first_name" and field.name in identifying for field in fields)


def among_twins(field: Field, tells: str, misnamed_per_row: float) -> dict[str, float]:
    """Twins share a surname, a birth date, a home and often an email. Only a first name or a number tells them apart.

    `misnamed_per_row` is how many duplicates with a wholly different first name a row has, on average.
    """
    if tells == "number":
        return {"same": TWINS_ODDS}
    if tells != "name" or field.role != "first_name":
        return {}
    other = round(math.log2(max(misnamed_per_row / _TWINS_PER_ROW, 2**_LEAST_FOR_ANOTHER_NAME)), 1)
    similar = other + _LEAST_FOR_A_SIMILAR_NAME - _LEAST_FOR_ANOTHER_NAME
    return {
        **dict.fromkeys(["same", "nickname", "typo", "part"], 1.0),
        **dict.fromkeys(["similar name", "longer name", "sounds alike", "close"], round(similar - TWINS_ODDS, 1)),
        "different": round(other - TWINS_ODDS, 1),
    }


def among_relatives(field: Field, tells: str, *, are_people: bool) -> dict[str, float]:
    """Sister firms are told apart by their official numbers alone."""
    weights = (_BY_WHAT_IT_TELLS.get(tells) or _BY_ROLE.get(field.role)) if are_people else _AMONG_FIRMS.get(tells)
    return {level: float(bits) for level, bits in (weights or {}).items() if level in ROLES[field.role].names}

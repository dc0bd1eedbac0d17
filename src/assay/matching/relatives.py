"""What tells two rows of one person from two relatives, whom a shared home, surname and phone cannot.

Twins and namesakes are too rare to learn from most tables, so these weights are given. Each is the logarithm of how
much likelier its level is in one person than in two of one family.
"""

from collections.abc import Mapping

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


def among_relatives(field: Field, tells: str, *, are_people: bool) -> dict[str, float]:
    """Sister firms are told apart by their official numbers alone."""
    weights = (_BY_WHAT_IT_TELLS.get(tells) or _BY_ROLE.get(field.role)) if are_people else _AMONG_FIRMS.get(tells)
    return {level: float(bits) for level, bits in (weights or {}).items() if level in ROLES[field.role].names}

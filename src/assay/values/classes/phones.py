"""Telephone numbers, in international and national spellings."""

from functools import lru_cache

from assay.values.classes.checksums import digits_of
from assay.values.classes.model import DIGITS, Clue, DataClass, compiled

_EXTENSION = r"(?i:,? ?(?:x|ext\.?|extension|#) ?\d{1,6})"
_GAP = r"[ \xa0()./–‑-]"
_NORTH_AMERICAN = r"(?:(?:\+|00)?1[ .-]?)?(?:\(\d{3}\) ?|\d{3}[./-] ?|[2-9]\d\d )\d{3}[ .-]\d{4}"
# A trunk zero and an area code, then 9 to 12 digits in all. Dates and social security numbers are ruled out.
_WITH_TRUNK_ZERO = (
    r"(?=(?:\D*\d){9,12}$)(?!\d{3}.\d\d.\d{4}$|\d\d.\d\d.\d{4}\b|\d+\.\d+$)"
    rf"\(?0[1-9]\d{{0,4}}(?:{_GAP}+\d{{2,8}})+"
)


def _is_possible(value: str) -> bool:
    digits = digits_of(compiled(f"{_EXTENSION}$").sub("", value)).decode()
    if "+" in value:
        return _has_possible_length(digits[:4], len(digits))
    # Without its country, a number could belong to any numbering plan.
    return 6 <= len(digits) <= 17


@lru_cache(maxsize=65_536)
def _has_possible_length(start: str, length: int) -> bool:
    """Four digits hold the country code and any trunk prefix, so numbers that share them share one slow parse."""
    import phonenumbers

    try:
        return phonenumbers.is_possible_number(phonenumbers.parse("+" + start.ljust(length, "5")))
    except phonenumbers.NumberParseException:
        return False


def _is_assigned(value: str) -> bool:
    import phonenumbers

    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(value))
    except phonenumbers.NumberParseException:
        return False


PHONE = DataClass(
    "phone",
    "phone number",
    rf"\(?(?:\+ ?)?\(?\d(?:{_GAP}{{0,3}}\d){{5,16}}{_EXTENSION}?",
    (
        Clue((9, 32), 0.02, rf"(?!\+\d+\.\d+$)\(?\+\d+{_GAP}.+|{_NORTH_AMERICAN}{_EXTENSION}?|{_WITH_TRUNK_ZERO}"),
        # A plus sign and digits alone may be a signed number.
        Clue((10, 16), 0.2, r"\+\d{9,15}", _is_assigned, share=0.5, types=DIGITS),
        Clue((7, 32), 1, types=DIGITS),
    ),
    header=r"\w*phone(?:number|no)?|tel|tel[eé]fon\w*|mobile|cell|fax|msisdn|handy",
    verify=_is_possible,
    personal=True,
)

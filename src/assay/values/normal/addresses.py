"""Normal forms of street addresses."""

import re
from typing import NamedTuple

from assay.values.normal.streets import english_street, english_unit, names_a_street
from assay.values.normal.text import tidy
from assay.values.placeholders import could_be_placeholder

_LONGEST = 300
_STRASSE = {"DE": "straße", "AT": "straße", "CH": "strasse", "LI": "strasse", "NL": "straat"}
_UNIT = r"(?:apt|apartment|flat|floor|fl|flr|room|rm|suite|ste|unit|bldg|building|block|bloco|lot|level|dept|pmb)\b|#"
_NO_STREET = re.compile(
    rf"(?i)(?:^| )(?:{_UNIT}|(?:box|postbus|postfach|postboks|etage|sal|km)\b)"
    r"|^(?:st|nr|no|route|rte|(?:state |us )?(?:highway|hwy))\b\.? ?\d+\w?$"
)
_NUMBER = r"\d{1,5}[a-zA-Z]?(?:[-/]\d{1,5}[a-zA-Z]?)?"
_NAMED_UNIT = rf"\d+(?:st|nd|rd|th) (?:floor|flr?)\b|(?:{_UNIT})[. #]*(?:[a-z]?-?\d|[a-z]\b)"
_STARTS_WITH_UNIT = re.compile(rf"(?i){_NAMED_UNIT}")
_BEFORE_STREET = re.compile(
    rf"(?i)(?P<number>{_NUMBER}),? (?P<street>[^,]*?[^\W\d][^,]*?)(?P<unit> (?:{_NAMED_UNIT})[^,]*)?"
)
_AFTER_STREET = re.compile(rf"(?P<street>[^\d,]{{3,}}?)(?:,? |(?<=\.))(?P<number>{_NUMBER}(?: [a-zA-Z])?)")


class Address(NamedTuple):
    text: str
    street: str | None = None
    number: str | None = None
    extra: str | None = None


def normal_address(text: str, country: str | None = None) -> Address | None:
    """Returns a street line with even spacing, and with one spelling for an English street and its unit.

    The street and the number are set only if exactly one piece between commas reads as a street with a house number.
    """
    if len(text) > _LONGEST:
        return None
    text = tidy(re.sub(r"\s*[\r\n]\s*", ", ", text.strip()))
    if could_be_placeholder(text) or not any(map(str.isalpha, text)):
        return None
    # Between digits, a comma may be part of a number, but not after a unit's: `Ste 130,3241 Main St`.
    text = re.sub(rf"(?i)((?:^|(?<= ))(?:{_UNIT}|box\b)[^,]*,)(?=\d)", r"\1 ", text)
    pieces = _with_lone_numbers([piece.strip() for piece in re.split(r"(?<!\d),|,(?!\d)", text) if piece.strip()])
    streets = [(at, found) for at, piece in enumerate(pieces) if (found := _street_in(piece))]
    if len(streets) != 1:
        spelt = (english_street(each) if names_a_street(each, is_alone=len(pieces) == 1) else each for each in pieces)
        return Address(", ".join(spelt))
    ((at, found),) = streets
    street, number = found["street"], found["number"]
    unit = found.groupdict().get("unit") or ""
    if found.re is _BEFORE_STREET:
        street, number, unit = english_street(street), number.upper(), english_unit(unit)
        pieces = [english_unit(piece) if _STARTS_WITH_UNIT.match(piece) else piece for piece in pieces]
        has_comma = found.string[found.end("number")] == "," and not names_a_street(street, is_alone=True)
        pieces[at] = f"{number}{',' if has_comma else ''} {street}{unit}"
    elif word := _STRASSE.get(country or ""):
        street = re.sub(r"(?i)str\.?$", lambda short: _cased_like(short[0], word), street)
        pieces[at] = f"{street} {number}"
    extra = ", ".join(filter(None, [*pieces[:at], unit.strip(), *pieces[at + 1 :]])) or None
    return Address(", ".join(pieces), street, number, extra)


def _with_lone_numbers(pieces: list[str]) -> list[str]:
    """Joins a piece that is only a number to the piece after it, or if it is the last, to the one before.

    So `8, High Street` and `Via Roma, 8` are one piece each.
    """
    joined: list[str] = []
    for piece in pieces:
        if joined and re.fullmatch(_NUMBER, joined[-1]):
            joined[-1] += f", {piece}"
        else:
            joined.append(piece)
    if len(joined) > 1 and re.fullmatch(_NUMBER, joined[-1]):
        joined[-2:] = [", ".join(joined[-2:])]
    return joined


def _street_in(piece: str) -> re.Match[str] | None:
    found = _BEFORE_STREET.fullmatch(piece) or _AFTER_STREET.fullmatch(piece)
    if not found or _NO_STREET.search(found["street"] if found.re is _BEFORE_STREET else piece):
        return None
    # In `112 A Flynn Avenue`, the lone letter may belong to the number. N, S, E, W and O may well start a street.
    return None if re.match(r"(?i)[a-df-mp-rt-vx-z] |1/2 ", found["street"]) else found


def _cased_like(sample: str, word: str) -> str:
    if sample.isupper():
        return word.upper()
    return word.lower() if sample.islower() else word.capitalize()

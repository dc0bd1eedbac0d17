"""Hides card numbers, bank accounts and national ids in values that people will see."""

import functools
import re
from decimal import Decimal

import pyarrow as pa

from assay.values.classes import CLASSES
from assay.values.classes.checksums import digits_of
from assay.values.classes.finance import IBAN, has_card_issuer, is_card_number
from assay.values.classes.internet import UUID_SHAPE
from assay.values.classes.model import compiled
from assay.values.classes.national_ids import DISTINCTIVE
from assay.values.classes.standards import country_codes

_HIDDEN = "*"
_SHORTEST_ID = 9
_FEWEST_ID_DIGITS = 6
_FEWEST_CARD_DIGITS = 13
_FEWEST_FOR_CHANCE = 10

_NATIONAL_ID = rf"(?<![^\W_])(?<!\d[.-])(?:{'|'.join(DISTINCTIVE.values())})(?![^\W_]|[.-]\d)"
_IBAN_START = r"(?:(?<![^\W_])|(?<=IBAN))[a-zA-Z]{2} ?\d\d(?=(?:[ \xa0.-]?[a-zA-Z0-9]){11})"
_IBAN_CHARACTERS = {"n": r"\d", "a": "[a-zA-Z]", "c": "[a-zA-Z0-9]"}
_EXPONENT = r"\d\.\d+[eE]\+?1\d"
_GROUPS = r"\d{4}(?:[ \xa0.-]{1,3}\d{4}){3}"
# Matched first, so that no card is sought inside them: UUIDs, hashes, and the fractions of numbers.
_LOOK_ALIKE = rf"{UUID_SHAPE}|[0-9a-fA-F]{{24,}}|(?<!\d)\d{{1,12}}\.\d{{5,}}|^-?\d{{0,12}}[.,]\d+$"
_CARD_START = rf"{_LOOK_ALIKE}|(?<!\d)(?P<card>\d{{4}})"
_CARD_LAYOUTS = (
    r"\d{13,19}",
    rf"{_GROUPS}[ \xa0.-]\d{{1,3}}",
    _GROUPS,
    r"\d{4}[ \xa0-]\d{6}[ \xa0-]\d{4,5}",
    r"\d{4}(?:[ \xa0-]\d{4}){2}[ \xa0-]\d{1,3}",
)


def mask(text: str) -> str:
    """Hides a value of a sensitive column. Separators stay, and a quarter of the rest, up to four, at the end."""
    length = sum(map(str.isalnum, text))
    return re.sub(r"[^\W_]", _HIDDEN, text, count=length - min(4, length // 4))


def mask_whole(text: str) -> str:
    """For a password, where even a few characters would help a guess."""
    return _HIDDEN * 8


def mask_found(text: str) -> str:
    """Masks the valid card numbers, IBANs and distinctively written national ids in a text."""
    if len(text) < _SHORTEST_ID or (digits := len(digits_of(text))) < _FEWEST_ID_DIGITS:
        return text
    if digits >= _FEWEST_CARD_DIGITS and compiled(_EXPONENT).fullmatch(text):  # as a spreadsheet writes a card number
        return mask(text) if is_card_number(f"{Decimal(text):.0f}") else text
    if len(text) >= _FEWEST_CARD_DIGITS:
        text = _mask_spans(text, _iban_spans(text))
    if digits >= _FEWEST_CARD_DIGITS:
        text = _mask_spans(text, _card_spans(text))
    return compiled(_NATIONAL_ID).sub(_mask_national_id, text)


def resembles_by_chance(sample: pa.Array) -> bool:
    """Whether a column holds long ids, of which the few that pass for card numbers do so by luck."""
    is_number = compiled(r"-?\d+(?:\.0)?|\d{4}(?:[ -]\d{4}){3}").fullmatch
    if not len(sample) or len(sample[len(sample) // 2].as_py()) < _FEWEST_CARD_DIGITS - 1:
        return False
    values = sample.to_pylist()
    # Any other value could hide an account or a national id.
    if not all(map(is_number, values)):
        return False
    shaped = [value for value in values if len(value) >= _FEWEST_CARD_DIGITS and has_card_issuer(value)]
    # One in ten passes by luck. Far more than that, and real cards are among them.
    luck = 0.1 * len(shaped) + 3 * (0.09 * len(shaped)) ** 0.5
    return len(shaped) >= _FEWEST_FOR_CHANCE and sum(map(is_card_number, shaped)) <= luck


def _mask_spans(text: str, spans: list[tuple[int, int]]) -> str:
    pieces, done = [], 0
    for start, end in spans:
        start = max(start, done)
        pieces += [text[done:start], mask(text[start:end])]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _card_spans(text: str) -> list[tuple[int, int]]:
    spans = []
    for start in compiled(_CARD_START).finditer(text):
        for layout in _CARD_LAYOUTS if start["card"] else ():
            found = compiled(layout + r"(?!\d)").match(text, start.start())
            if found and is_card_number(found[0]):
                spans.append(found.span())
                break
    return spans


def _iban_spans(text: str) -> list[tuple[int, int]]:
    """Words may follow an IBAN as its own groups do, so its country says where it ends."""
    spans = []
    for start in compiled(_IBAN_START).finditer(text):
        layout = _iban_layout(start[0][:2].upper())
        if layout and (found := layout.match(text, start.start())) and IBAN.accepts(found[0]):
            spans.append(found.span())
    return spans


@functools.cache
def _iban_layout(country: str) -> re.Pattern[str] | None:
    if country not in country_codes():
        return None
    from stdnum import numdb

    parts = re.findall(r"(\d+)!([nac])", numdb.get("iban").info(country)[0][1].get("bban", ""))
    account = "".join(rf"(?:[ \xa0.-]?{_IBAN_CHARACTERS[kind]}){{{length}}}" for length, kind in parts)
    return compiled(rf".. ?\d\d{account}(?=BIC|[^a-zA-Z0-9]|$)") if parts else None


def _mask_national_id(found: re.Match[str]) -> str:
    value = found[0]
    valid = any(
        compiled(shape).fullmatch(value) and CLASSES[name].accepts(value) for name, shape in DISTINCTIVE.items()
    )
    return mask(value) if valid else value

"""Hides secrets, card numbers, bank accounts and national ids. Every value that people see passes through a `Mask`."""

import enum
import functools
import math
import re
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from assay.values.buffers import as_numpy, trim
from assay.values.classes import CLASSES, DataClass, classify
from assay.values.classes.checksums import digits_of
from assay.values.classes.finance import IBAN, has_card_issuer, is_card_number
from assay.values.classes.internet import SECRET, UUID_SHAPE
from assay.values.classes.model import compiled
from assay.values.classes.national_ids import DISTINCTIVE
from assay.values.classes.secret_names import is_secret
from assay.values.classes.standards import country_codes
from assay.values.credentials import HIDDEN_SECRET, SECRET_CUE, Span, without_secrets

_HIDDEN = "*"
_SHORTEST_ID = 9
_FEWEST_ID_DIGITS = 6
_FEWEST_CARD_DIGITS = 13
_MOST_SHOWN = 4
"""A masked number shows its last quarter, but no more characters than this."""
_LUHN_CHANCE = 0.1
"""This share of all numbers passes a card's checksum by luck."""
_FEWEST_FOR_CHANCE = 10
"""It takes this many values that are shaped like cards to show that the valid ones are only lucky."""
_FIRST_VALUES = 20

_NATIONAL_ID = rf"(?<![^\W_])(?<!\d[.-])(?:{'|'.join(DISTINCTIVE.values())})(?![^\W_]|[.-]\d)"
_IBAN_HEAD, _IBAN_REST = r"[a-zA-Z]{2} ?\d\d", r"(?:[ \xa0.-]?[a-zA-Z0-9]){11}"
_IBAN_START = rf"(?:(?<![^\W_])|(?<=IBAN)){_IBAN_HEAD}(?={_IBAN_REST})"
_IBAN_CHARACTERS = {"n": r"\d", "a": "[a-zA-Z]", "c": "[a-zA-Z0-9]"}
_EXPONENT = r"\d\.\d+[eE]\+?1\d"
_GROUPS = r"\d{4}(?:[ \xa0.-]{1,3}\d{4}){3}"
# UUIDs, hashes and the fractions of numbers are matched first, so that no card is sought inside them.
_LOOK_ALIKE = rf"{UUID_SHAPE}|[0-9a-fA-F]{{24,}}|(?<!\d)\d{{1,12}}\.\d{{5,}}|^-?\d{{0,12}}[.,]\d+$"
_CARD_START = rf"{_LOOK_ALIKE}|(?<!\d)(?P<card>\d{{4}})"
_CARD_LAYOUTS = (
    r"\d{13,19}",
    rf"{_GROUPS}[ \xa0.-]\d{{1,3}}",
    _GROUPS,
    r"\d{4}[ \xa0-]\d{6}[ \xa0-]\d{4,5}",
    r"\d{4}(?:[ \xa0-]\d{4}){2}[ \xa0-]\d{1,3}",
)
_LONG_ID = r"-?\d+(?:\.0)?|\d{4}(?:[ -]\d{4}){3}"
_WORD_CUES = "|".join([_IBAN_HEAD + _IBAN_REST, *DISTINCTIVE.values()])
_NUMBER_CUE = "|".join([*_CARD_LAYOUTS, _EXPONENT, f"(?:^|[^a-zA-Z0-9]|IBAN)(?:{_WORD_CUES})"])
"""RE2 finds this in every text that has a number to mask."""


class Mask(enum.IntEnum):
    """How a column's values are shown. Call it on a value to get the text to show.

    Each member hides more than the one before it, so `max` gives the mask for a value from several columns.
    """

    NOTHING = 1
    """Hides nothing, because the user asked to see sensitive values."""
    SECRETS = 2
    """Hides passwords, tokens and keys inside a value. It is for long ids, of which some pass for cards by luck."""
    FOUND = 3
    """Hides those secrets, and valid card numbers, IBANs and distinctively written national ids inside a value."""
    ALL_BUT_END = 4
    """Hides most of every value, in a column of card numbers, accounts or national ids."""
    WHOLE = 5
    """Hides all of every value, in a column of secrets. Even a few characters or the length would help a guess."""

    @classmethod
    def of_column(cls, name: str, data_class: DataClass | None, sample: pa.Array) -> "Mask":
        """Returns the mask of a column, given its class and a sample of its distinct, trimmed values."""
        if data_class is SECRET or (not len(sample) and is_secret(name, [])):
            return cls.WHOLE
        if data_class and data_class.sensitive:
            return cls.ALL_BUT_END
        if resembles_by_chance(sample):
            return cls.SECRETS
        # Beside many valid card numbers, one that fails its checksum is only mistyped, and gives as much away.
        return cls.ALL_BUT_END if _are_often_masked(sample) else cls.FOUND

    @classmethod
    def of_cells(cls, name: str, cells: pa.Array) -> "Mask":
        """Returns the mask of a column that has no profile, given some of its cells as text."""
        values = trim(cells.drop_null()).value_counts()
        sample, counts = values.filter(pc.not_equal(values.field("values"), "")).flatten()
        classes = (classify(sample, as_numpy(counts), header=name, value_type=kind) for kind in ("text", "integer"))
        return max(cls.of_column(name, data_class, sample) for data_class in classes)

    @property
    def is_sensitive(self) -> bool:
        """Whether every value of the column is masked."""
        return self >= Mask.ALL_BUT_END

    @property
    def is_secret(self) -> bool:
        """Whether the column holds passwords, tokens or keys."""
        return self is Mask.WHOLE

    def __call__(self, text: str) -> str:
        if self is Mask.NOTHING or not text:
            return text
        if self is Mask.WHOLE:
            return HIDDEN_SECRET
        text = without_secrets(text)
        if self is Mask.SECRETS:
            return text
        return _without_numbers(text) if self is Mask.FOUND else all_but_end(text)

    def cells(self, text: pa.Array) -> pa.Array:
        """Masks many cells. Arrow picks the distinct values that may change, and Python sees only those."""
        if self is Mask.NOTHING:
            return text
        if self is Mask.WHOLE:
            return pc.if_else(pc.equal(text, ""), text, HIDDEN_SECRET)
        encoded = text.dictionary_encode()
        values = encoded.dictionary
        cue = "" if self.is_sensitive else f"{_NUMBER_CUE}|(?i:{SECRET_CUE})"  # the empty pattern matches every value
        may_change = pc.match_substring_regex(values, cue)
        masked = pa.array([self(value) for value in values.filter(may_change).to_pylist()], values.type)
        return pc.replace_with_mask(values, may_change, masked).take(encoded.indices)


def all_but_end(text: str, shown: int | None = None) -> str:
    """Replaces letters and digits by stars, but for the last few: `123-45-6789` becomes `***-**-**89`."""
    length = sum(map(str.isalnum, text))
    shown = min(_MOST_SHOWN, length // 4) if shown is None else shown
    # A value that is no longer than `shown` is hidden whole, since a count of zero replaces every match.
    return re.sub(r"[^\W_]", _HIDDEN, text, count=max(0, length - shown))


def _are_often_masked(sample: pa.Array) -> bool:
    """Tells whether several of the first values, and a third of them, start with a number that would be masked."""
    first = sample.slice(0, _FIRST_VALUES).to_pylist()
    masked = sum(len(text) >= _SHORTEST_ID and _without_numbers(text).startswith("**") for text in first)
    return masked > 1 and 3 * masked >= len(first)


def _without_numbers(text: str) -> str:
    """Masks the valid card numbers, IBANs and distinctively written national ids in a text."""
    if len(text) < _SHORTEST_ID or (digits := len(digits_of(text))) < _FEWEST_ID_DIGITS:
        return text
    if digits >= _FEWEST_CARD_DIGITS and compiled(_EXPONENT).fullmatch(text):  # as a spreadsheet writes a card number
        return all_but_end(text) if is_card_number(f"{Decimal(text):.0f}") else text
    if len(text) >= _FEWEST_CARD_DIGITS:
        text = _mask_spans(text, _iban_spans(text))
    if digits >= _FEWEST_CARD_DIGITS:
        text = _mask_spans(text, _card_spans(text))
    return compiled(_NATIONAL_ID).sub(_mask_national_id, text)


def resembles_by_chance(sample: pa.Array) -> bool:
    """Tells whether a column holds long ids, of which the few that pass for card numbers do so by luck."""
    if not len(sample) or len(sample[len(sample) // 2].as_py()) < _FEWEST_CARD_DIGITS - 1:
        return False  # one short value settles it for most columns, without decoding the rest
    values = sample.to_pylist()
    if not all(map(compiled(_LONG_ID).fullmatch, values)):
        return False  # any other value could hide an account or a national id
    shaped = [value for value in values if len(value) >= _FEWEST_CARD_DIGITS and has_card_issuer(value)]
    # Real cards are among them if the valid ones are three standard deviations more than luck would give.
    expected = _LUHN_CHANCE * len(shaped)
    most_by_luck = expected + 3 * math.sqrt(expected * (1 - _LUHN_CHANCE))
    return len(shaped) >= _FEWEST_FOR_CHANCE and sum(map(is_card_number, shaped)) <= most_by_luck


def _mask_spans(text: str, spans: list[Span]) -> str:
    pieces = []
    done = 0
    for start, end in spans:
        start = max(start, done)
        pieces += [text[done:start], all_but_end(text[start:end])]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _card_spans(text: str) -> list[Span]:
    spans = []
    for start in compiled(_CARD_START).finditer(text):
        if not start["card"]:
            continue
        for layout in _CARD_LAYOUTS:
            found = compiled(layout + r"(?!\d)").match(text, start.start())
            if found and is_card_number(found[0]):
                spans.append(found.span())
                break
    return spans


def _iban_spans(text: str) -> list[Span]:
    """Words may follow an IBAN as its own groups do, so its country says where it ends."""
    spans = []
    for start in compiled(_IBAN_START).finditer(text):
        layout = _iban_layout(start[0][:2].upper())
        if layout and (found := layout.match(text, start.start())) and IBAN.accepts(found[0]):
            spans.append(found.span())
    return spans


@functools.cache
def _iban_layout(country: str) -> re.Pattern[str] | None:
    """Returns the pattern of a country's IBANs, from stdnum's registry, where `8!n10!n` means 8 and 10 digits."""
    if country not in country_codes():
        return None
    from stdnum import numdb

    (_, entry), *_ = numdb.get("iban").info(country)
    parts = re.findall(r"(\d+)!([nac])", entry.get("bban", ""))
    account = "".join(rf"(?:[ \xa0.-]?{_IBAN_CHARACTERS[kind]}){{{length}}}" for length, kind in parts)
    return compiled(rf".. ?\d\d{account}(?=BIC|[^a-zA-Z0-9]|$)") if parts else None


def _mask_national_id(found: re.Match[str]) -> str:
    value = found[0]
    valid = any(
        compiled(shape).fullmatch(value) and CLASSES[name].accepts(value) for name, shape in DISTINCTIVE.items()
    )
    return all_but_end(value) if valid else value

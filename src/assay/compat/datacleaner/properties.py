"""Describes a component's properties, and parses their values as job files write them."""

import datetime
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from assay.errors import AssayError, unknown_name

_NULL = "<null>"
_ESCAPES = {"&#44;": ",", "&#91;": "[", "&#93;": "]", "&quot;": '"', "&lt;": "<", "&gt;": ">", "&amp;": "&"}
_DAYS_FROM_TODAY = {"yesterday()": -1, "today()": 0, "tomorrow()": 1}


@dataclass(frozen=True)
class Property:
    name: str
    type: str
    """Its Java type, which ends in `[]` for an array."""
    default: Any = None
    choices: Mapping[str, Any] | None = None
    """An enum's supported constants, each with the value that the translation gets for it."""
    aliases: tuple[str, ...] = ()
    required: bool = False

    def parse(self, text: str) -> Any:
        if text == _NULL:
            return None
        if self.type.endswith("[]"):
            return [self._item(item) for item in split_array(text) if item != _NULL]
        return self._item(text)

    def _item(self, text: str) -> Any:
        text = unescape(text)
        if self.choices is not None:
            if text.strip().upper() not in self.choices:
                raise unknown_name("supported value", text, self.choices, where=f"the property {self.name!r}")
            return self.choices[text.strip().upper()]
        kind = self.type.removesuffix("[]")
        if kind not in _READERS:
            return text
        read, wanted = _READERS[kind]
        try:
            return read(text)
        except (ValueError, KeyError):
            raise AssayError(f"The property {self.name!r} takes {wanted}, and not {text!r}.") from None


def flag(name: str, default: bool, *aliases: str) -> Property:
    return Property(name, "boolean", default, aliases=aliases)


def enum(name: str, type: str, **choices: Any) -> Property:
    """Describes an enum property, whose first choice is its default."""
    return Property(name, type, next(iter(choices.values())), choices)


def unescape(text: str) -> str:
    return re.sub("|".join(_ESCAPES), lambda found: _ESCAPES[found[0]], text)


def split_array(text: str) -> list[str]:
    if not (text.startswith("[") and text.endswith("]")):
        return [text]
    return text[1:-1].split(",") if text != "[]" else []


def character(text: str) -> str:
    """Parses a property that holds one character. It returns an empty text for DataCleaner's "no character"."""
    text = {"\\t": "\t", "NOT_A_CHAR": "", "\uffff": ""}.get(text, text)
    if len(text) > 1:
        raise ValueError(text)
    return text


def moment(text: str) -> str:
    """Parses a date or time, or a function such as `today()`, and returns it in ISO 8601."""
    if text.lower() == "now()":
        return datetime.datetime.now().isoformat(" ", "seconds")
    if text.lower() in _DAYS_FROM_TODAY:
        text = str(datetime.date.today() + datetime.timedelta(_DAYS_FROM_TODAY[text.lower()]))
    text = re.sub(r"(?<=:\d\d) (\d{1,3})$", lambda millis: f".{millis[1]:0>3}", text.strip())
    return str(datetime.datetime.fromisoformat(text).replace(tzinfo=None))


def _number(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(text)
    return number


_READERS: dict[str, tuple[Callable[[str], object], str]] = {
    "boolean": (lambda text: {"true": True, "false": False}[text.strip().lower()], "true or false"),
    "Date": (moment, "a date such as 2024-01-31"),
    **dict.fromkeys(["int", "Integer"], (int, "a whole number")),
    **dict.fromkeys(["Number", "Double"], (_number, "a number")),
    **dict.fromkeys(["char", "Character"], (character, "one character")),
}

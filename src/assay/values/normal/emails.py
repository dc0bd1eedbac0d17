"""Normal forms of email addresses."""

import re
from typing import NamedTuple

from assay.values.classes import CLASSES
from assay.values.normal.text import tidy

_WRAPPED = re.compile(r"(?i:mailto:)([^?]*)|[^<>@]*<([^<>]*)>")
_LONGEST = 254


class Email(NamedTuple):
    text: str
    user: str
    domain: str


def normal_email(text: str) -> Email | None:
    """Puts the domain in lower case. The part before it keeps its case, which only its own server may ignore."""
    text = tidy(text)
    if wrapped := _WRAPPED.fullmatch(text):
        text = (wrapped[1] or wrapped[2] or "").strip()
    if len(text) > _LONGEST or not CLASSES["email"].accepts(text):
        return None
    user, _, domain = text.rpartition("@")
    return Email(f"{user}@{domain.lower()}", user, domain.lower())

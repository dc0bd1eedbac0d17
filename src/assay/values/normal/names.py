"""Normal forms of people's names."""

import re
from typing import NamedTuple

from assay.values.normal.text import tidy
from assay.values.placeholders import could_be_placeholder

_LONGEST = 200
_NO_PERSON = re.compile(r"[\d@/\\<>=_|;:?!#*+$%]|(?i:[ ,](?:inc|ltd|llc|llp|gmbh|corp|plc|limited|company)\b)")
_INITIALS = re.compile(r"[B-DF-HJ-NP-TV-XZ]{2,3}|[A-Z]J")
_TURKISH = re.compile("[İıĞğŞş]")
"""Turkish names keep their case, since the dotted and dotless i change case in their own way."""


class PersonName(NamedTuple):
    text: str
    title: str | None
    given: str | None
    middle: str | None
    family: str | None
    suffix: str | None
    nickname: str | None


def normal_name(text: str) -> PersonName | None:
    """Splits a name into its parts, and keeps its words in order. Only a name all in one case gets new capitals."""
    import nameparser

    text = tidy(text)
    if len(text) > _LONGEST or _NO_PERSON.search(text) or (could_be_placeholder(text) and not text.istitle()):
        return None
    name = nameparser.parse(text)
    if not (name.given or name.family or name.title):
        return None
    if (text.isupper() or text.islower()) and not _TURKISH.search(text):
        initials = name.given if _INITIALS.fullmatch(name.given) else None
        name = name.capitalized()
        for token in name.tokens:
            start, end = token.span or (0, 0)
            if text[start:end] != initials and text[start:end].lower() == token.text.lower():
                text = text[:start] + token.text + text[end:]
        if initials:
            name = name.replace(given=initials)
    parts = (name.title, name.given, name.middle, name.family, name.suffix, name.nickname)
    return PersonName(text, *(part or None for part in parts))

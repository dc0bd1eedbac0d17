"""The tidying that comes before any normal form."""

import unicodedata

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u202a\u202c\u202d\u2060\ufeff\xad"))


def tidy(text: str) -> str:
    """Returns the text with single spaces, composed accents, and none of the invisible marks that pasting leaves."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())

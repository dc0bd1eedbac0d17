import unicodedata

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u202a\u202c\u202d\u2060\ufeff\xad"))


def tidy(text: str) -> str:
    """With single spaces, composed accents, and none of the invisible marks that copying and pasting leaves."""
    return " ".join((text if text.isascii() else unicodedata.normalize("NFC", text.translate(_INVISIBLE))).split())

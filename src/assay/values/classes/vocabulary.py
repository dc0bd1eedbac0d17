"""Word lists, and the plain spelling in which words are looked up."""

import unicodedata
from functools import cache
from pathlib import Path

from assay.values.classes.model import Test

_UNDECOMPOSED = str.maketrans({"ø": "o", "ł": "l", "ı": "i", "đ": "d", "æ": "ae"})


def plain(text: str) -> str:
    """Returns the text in lower case, without accents or full stops."""
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text.casefold().translate(_UNDECOMPOSED))
        text = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return text.lower().replace(".", "")


@cache
def words(name: str) -> frozenset[str]:
    """Reads a list from `words/`, where `_` stands for a space. The lists leave out everyday words such as May."""
    text = (Path(__file__).with_name("words") / f"{name}.txt").read_text(encoding="utf-8")
    return frozenset(word.replace("_", " ") for word in text.split())


def listed(name: str) -> Test:
    return lambda value: plain(value) in words(name)

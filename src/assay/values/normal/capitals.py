"""Capital letters, as English writes them in names and titles."""

import re

_WORD_START = re.compile(r"(?<![^\W_])(?<!\w\w['’])[^\W\d_]")
_SMALL = "(?:And|At|By|For|In|Of|On|Or|The|To|With)"
_JOINING_WORD = re.compile(rf"(?<=[\w.'’] ){_SMALL}(?= \w)|(?<=\w-){_SMALL}(?=-\w)")
"""`A` and `An` are left out, since in a name they are as often an initial or a given name."""
_AFTER_MC = re.compile(r"(?<=\bMc)[a-z](?=[a-z]{2})")
"""Nothing like it is done after Mac, because of Machine, Macy and Mackay."""
_IN_CAPITALS = re.compile(r"\b(?:Ii|Iii|Iv|Vii|Viii|Llc|Llp|Plc|Usa|Nw|Sw)\b")
"""These are no words or names, as Vi, Us and Se are."""


def capitalise_words(text: str) -> str:
    """Starts each word with a capital, and puts all other letters in lower case."""
    return _WORD_START.sub(_upper, text.lower())


def title_case(text: str) -> str:
    """Writes `Bank of America` and `McDonald III`, in whichever case they come."""
    text = _JOINING_WORD.sub(lambda found: found[0].lower(), capitalise_words(text))
    return _IN_CAPITALS.sub(_upper, _AFTER_MC.sub(_upper, text))


def _upper(found: re.Match[str]) -> str:
    return found[0].upper()

"""Counts, numbers and users' text, written for people. The terminal and the pages share these."""

import math
import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

_NAMED = {"\n": "↵", "\r": "\\r", "\t": "\\t"}
_STRAY_SPACES = re.compile(r"\A +| +\Z| {2,}")
# Persian words and emoji are spelt with these two.
_JOINERS = "\u200c\u200d"
_UNSEEN_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp", "Zs"}
_DIGITS_SHOWN = 6
_LONGEST_NUMBER = 20


def printable(text: str) -> str:
    """Returns text on one line, with control characters, direction overrides and odd spaces spelt out."""
    if text.isprintable():
        return text
    last = len(text) - 1
    return "".join(
        char if char in _JOINERS and 0 < place < last else _printable_character(char) for place, char in enumerate(text)
    )


def _printable_character(char: str) -> str:
    if char == " " or unicodedata.category(char) not in _UNSEEN_CATEGORIES:
        return char
    return _NAMED.get(char) or char.encode("unicode_escape").decode()


def visible(value: str) -> str:
    """Returns a name or a cell's value as `printable` does, and also marks its stray spaces."""
    return _STRAY_SPACES.sub(lambda spaces: "␣" * len(spaces[0]), printable(value))


def clip(text: str, length: int) -> str:
    """Shortens text to `length` characters. It keeps the end too, since like names often differ only there."""
    tail = length // 3
    return text if len(text) <= length else f"{text[: length - 1 - tail]}…{text[-tail:]}"


def share(part: int, whole: int) -> str:
    """Returns a percentage that says 0% only for none, and 100% only for all."""
    if not whole:
        return "–"
    if part in (0, whole):
        return f"{part // whole:.0%}"
    rounded = f"{part / whole:.1%}"
    return {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(rounded, rounded)


def number(value: float | Decimal) -> str:
    """Rounds to about six significant digits, but keeps the whole part. It is not grouped, since it may be a year."""
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    exact = Decimal(value)
    magnitude = exact.adjusted() if exact else 0
    if not -5 <= magnitude < 15:  # Plain digits would be too many to take in.
        digits, exponent = f"{exact:.{_DIGITS_SHOWN - 1}e}".split("e")
        return f"{digits.rstrip('0').rstrip('.')}e{exponent}"
    text = f"{exact:.{max(_DIGITS_SHOWN - 1 - magnitude, 2)}f}"
    return text.rstrip("0").rstrip(".")


def short_number(exact: str) -> str:
    """Returns a number's text as it is, or rounded if it has too many digits to take in."""
    _, _, decimals = exact.partition(".")
    return exact if len(exact) <= _LONGEST_NUMBER and len(decimals) <= _DIGITS_SHOWN else number(Decimal(exact))


def line_list(lines: Sequence[int], count: int, runs_shown: int, noun: str = "line") -> str:
    """Returns a list such as `lines 1–3, 17 and 40 more`. `count` includes the lines that are not in `lines`."""
    runs: list[list[int]] = []
    for line in lines:
        if runs and runs[-1][-1] == line - 1:
            runs[-1].append(line)
        elif len(runs) < runs_shown:
            runs.append([line])
        else:
            break
    listed = ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]}–{run[-1]}" for run in runs)
    rest = count - sum(map(len, runs))
    return f"{noun}{'' if count == 1 else 's'} {listed}" + (f" and {rest:,} more" if rest else "")


def row_list(rows: Sequence[int], count: int, runs_shown: int) -> str:
    if count == runs_shown + 1:  # One more row is shorter than "and 1 more".
        runs_shown += 1
    return line_list(rows, count, runs_shown, "row") if rows else ""


def moment(iso: str) -> str:
    time = datetime.fromisoformat(iso)
    return f"{time.day} {time:%b %Y, %H:%M} UTC"

"""Rewrites DuckDB's regular expressions (RE2) for other libraries, in a form that no locale or setting can change.

Every class is spelt out as ranges of code points, so `\\d` stays ASCII and a dot never takes a line feed.
"""

import re
from collections.abc import Iterable

from assay.sources.databases.dialect import SqlDialect
from assay.sources.databases.terms import UntranslatableError

Ranges = list[tuple[int, int]]

_LAST_CHARACTER = 0x10FFFF
_MOST_REPEATS = 255
"""PostgreSQL counts no further."""
_MOST_STATES = 2_000
"""Libraries refuse a pattern that is too large once its repeats are written out."""
_MOST_LEVELS = 20
_CLASSES = {
    r"\d": "09",
    r"\w": "09AZ__az",
    r"\s": "\t\n\f\r  ",
    "[:digit:]": "09",
    "[:alpha:]": "AZaz",
    "[:alnum:]": "09AZaz",
    "[:upper:]": "AZ",
    "[:lower:]": "az",
    "[:space:]": "\t\r  ",
    "[:xdigit:]": "09AFaf",
    "[:punct:]": "!/:@[`{~",
    "[:word:]": "09AZ__az",
}
"""Each class is given by the first and the last character of each of its ranges."""
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "v": "\v"}
_OTHER_CASES = {"k": "\N{KELVIN SIGN}", "s": "\N{LATIN SMALL LETTER LONG S}"}
_REPEAT = r"(?:[*+?]|\{(0|[1-9][0-9]{0,3})(,(0|[1-9][0-9]{0,3})?)?\})"


def rewritten(pattern: str, dialect: SqlDialect) -> str:
    """Returns a pattern that is found in the same texts. It says nothing of which part of a text matches."""
    return _PatternReader(pattern, dialect).whole()


def any_of(characters: Iterable[str], dialect: SqlDialect) -> str:
    return _written([(ord(character), ord(character)) for character in characters], dialect)


def _written(ranges: Ranges, dialect: SqlDialect, *, is_negated: bool = False) -> str:
    def character(point: int) -> str:
        is_plain = chr(point).isascii() and chr(point).isalnum()
        return chr(point) if is_plain else dialect.spell("a character in a pattern", point)

    parts = [character(low) if low == high else f"{character(low)}-{character(high)}" for low, high in ranges]
    if not is_negated and len(ranges) == 1 and ranges[0][0] == ranges[0][1]:
        return parts[0]
    return f"[{'^' if is_negated else ''}{''.join(parts)}]"


def _ranges(ends: str) -> Ranges:
    return list(zip(map(ord, ends[::2]), map(ord, ends[1::2]), strict=True))


def _refused(part: str) -> UntranslatableError:
    return UntranslatableError(f"{part} in a regular expression")


class _PatternReader:
    """Each method reads one part of the pattern. Most return it rewritten, with the number of states that it needs."""

    def __init__(self, pattern: str, dialect: SqlDialect) -> None:
        self._pattern, self._dialect = pattern, dialect
        self._position = 0
        self._choices = 0
        """The number of repeats and alternatives read so far."""
        self._ignores_case = bool(self._take(r"\(\?i\)"))

    def whole(self) -> str:
        written, states = self._alternatives(level=0)
        if self._position < len(self._pattern) or states > _MOST_STATES:
            raise _refused("so many repeats" if states > _MOST_STATES else "a stray bracket")
        return f"(?:{written})"

    def _take(self, expected: str) -> re.Match[str] | None:
        if found := re.compile(expected, re.DOTALL).match(self._pattern, self._position):
            self._position = found.end()
        return found

    def _alternatives(self, level: int) -> tuple[str, int]:
        written, states = "", 0
        while not self._take(r"(?=\))|\Z"):
            if self._take(r"\|"):
                self._choices += 1
                written += "|"
            else:
                part, more = self._anchor() or self._repeated(level)
                written, states = written + part, states + more
        return written, states

    def _anchor(self) -> tuple[str, int] | None:
        if self._take(r"\^|\\A"):
            return r"\A", 1
        if self._take(r"\$|\\z"):
            return self._dialect.spell("the end of a text in a pattern"), 1
        if self._take(r"\\b"):
            word = _written(_ranges(_CLASSES[r"\w"]), self._dialect)
            return f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))", _MOST_STATES // 10
        return None

    def _repeated(self, level: int) -> tuple[str, int]:
        choices_before = self._choices
        written, states = self._atom(level)
        if not (repeat := self._take(_REPEAT)):
            return written, states
        self._take(r"\?")  # a lazy repeat matches the same texts
        count = max(int(repeat[1] or 1), int(repeat[3] or 1))
        if count > _MOST_REPEATS:
            raise _refused("so many repeats")
        if self._dialect.backtracks and self._choices > choices_before and repeat[0] != "?":
            is_endless = repeat[0] in "*+" or repeat[2] == ","
            if is_endless or count * (self._choices - choices_before) > _MOST_LEVELS:
                raise _refused("nested repeats")
        if repeat[2] or not repeat[1]:
            self._choices += 1
        return written + repeat[0], states * count

    def _atom(self, level: int) -> tuple[str, int]:
        if self._take(r"\((\?:|\?P?<\w+>|(?!\?))"):
            if level > _MOST_LEVELS:
                raise _refused("so many brackets")
            written, states = self._alternatives(level + 1)
            if not self._take(r"\)"):
                raise _refused("a stray bracket")
            return f"(?:{written})", states
        if unknown := self._take(rf"\(\?.|{_REPEAT}"):
            raise _refused(unknown[0])
        if self._take(r"\."):
            return _written(_ranges("\n\n"), self._dialect, is_negated=True), 1
        if negated := self._take(r"\\[DWS]"):
            return self._class(_ranges(_CLASSES[negated[0].lower()]), is_negated=True), 1
        if opening := self._take(r"\[\^?"):
            ranges = self._member(in_brackets=True)
            while not self._take(r"\]"):
                ranges += self._member(in_brackets=True)
            return self._class(ranges, is_negated=opening[0] == "[^"), 1
        return self._class(self._member(in_brackets=False)), 1

    def _member(self, *, in_brackets: bool) -> Ranges:
        if named := self._take(r"\\[dws]|\[:.*?:\]" if in_brackets else r"\\[dws]"):
            if named[0] not in _CLASSES:
                raise _refused(named[0])
            return _ranges(_CLASSES[named[0]])
        low = self._character()
        return [(low, self._character() if in_brackets and self._take(r"-(?!\])") else low)]

    def _character(self) -> int:
        if code := self._take(r"\\x(?:([0-9a-fA-F]{2})|\{([0-9a-fA-F]{1,6})\})"):
            point = int(code[1] or code[2], 16)
            if point > _LAST_CHARACTER or 0xD800 <= point <= 0xDFFF:
                raise _refused(code[0])
            return point
        if control := self._take(r"\\([tnrfv])"):
            return ord(_CONTROLS[control[1]])
        if plain := self._take(r"\\[ -/:-@\[-`{-~]|[^\\]"):
            return ord(plain[0][-1])
        raise _refused(self._pattern[self._position : self._position + 2] or "a stray bracket")

    def _class(self, ranges: Ranges, *, is_negated: bool = False) -> str:
        if self._ignores_case:
            if not all(chr(high).isascii() for _, high in ranges):
                raise _refused("(?i) with letters beyond ASCII")
            letters = {chr(point).lower() for low, high in ranges for point in range(low, high + 1)}
            cases = (each + each.upper() + _OTHER_CASES.get(each, "") for each in sorted(letters) if each.isalpha())
            ranges = ranges + [(ord(letter), ord(letter)) for letter in "".join(cases)]
        return _written(ranges, self._dialect, is_negated=is_negated)

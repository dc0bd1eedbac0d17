"""Functions on text, which count characters, tell capitals from small letters, and ignore no spaces."""

import dataclasses
import functools
import re
import unicodedata
from collections.abc import Sequence

from assay.engine import quote_text
from assay.sources.databases.terms import SqlTerm, UntranslatableError
from assay.sources.databases.translation import moments, patterns
from assay.sources.databases.translation.builder import (
    BOOLEAN,
    INTEGER,
    TEXT,
    TermBuilder,
    computed,
    constant,
    fixed,
    require,
)

_LENGTH_DIGITS = 10
_LONGEST = 10**9
"""No database holds a text of more characters."""
_MOST_PLAIN_SCALE = 6
"""Arrow prints a small decimal of more places with an exponent."""
_MOST_WILDCARDS = 8
"""The time that LIKE takes may grow as the length of a text to the power of their number."""
_ANY_TEXT, _ANY_CHARACTER = "any text", "any character"


def as_text(sql: TermBuilder, term: SqlTerm) -> SqlTerm:
    """Returns values as the text that a file would hold."""
    if term.kind == "text":
        return term
    if term.kind == "boolean":
        return sql.defined("CASE WHEN x THEN 'true' WHEN NOT x THEN 'false' END", x=term)
    if term.kind == "decimal" and term.column and term.scale <= _MOST_PLAIN_SCALE:
        return sql.spelt("a value as text", TEXT, term)
    if term.kind == "date":
        term = moments.sound(sql, term, "the text")
    return sql.spelt("a value as text", TEXT, require(term, "the text", "integer", "date"))


def cast(sql: TermBuilder, term: SqlTerm) -> SqlTerm:
    """Returns values as DuckDB prints them."""
    return as_text(sql, require(term, "the text", "text", "boolean", "integer", "date"))


def filled(sql: TermBuilder, term: SqlTerm) -> SqlTerm:
    if term.kind != "text":
        return as_text(sql, term)
    is_blank = sql.spelt("a blank text", BOOLEAN, term, constant(sql.dialect.blanks))
    result = sql.term(f"CASE WHEN {is_blank.sql} THEN NULL ELSE {sql.sql(term)} END", TEXT, is_blank)
    return dataclasses.replace(result, column=term.column)


def without_blanks(sql: TermBuilder, text: SqlTerm) -> SqlTerm:
    """Removes white space at either end. That is slow, so it is done only to texts that may have some."""
    result = trimmed(sql, ["ltrim", "rtrim"], text, constant(sql.dialect.blanks))
    if not sql.has("plain ends"):
        return result
    is_plain = sql.spelt("plain ends", BOOLEAN, text)
    return sql.term(f"CASE WHEN {is_plain.sql} THEN {sql.sql(text)} ELSE {result.sql} END", TEXT, result)


def counted(sql: TermBuilder, function: str, *texts: SqlTerm) -> SqlTerm:
    """Gives `length` or `strpos`."""
    return sql.spelt(function, INTEGER, *(require(text, function, "text") for text in texts), digits=_LENGTH_DIGITS)


def recased(sql: TermBuilder, function: str, text: SqlTerm) -> SqlTerm:
    if require(text, function, "text").is_constant:
        return computed(f"{function}({quote_text(text.value)})")
    return sql.spelt(function, TEXT, text)


def like(sql: TermBuilder, text: SqlTerm, pattern: SqlTerm, escape: SqlTerm | None = None) -> SqlTerm:
    mark = re.escape(fixed(escape, "LIKE", "text")) if escape else ""
    if mark and (not mark.isascii() or mark in "%_"):
        raise UntranslatableError("LIKE with such an escape")
    parts = re.findall(f"{mark}.|." if mark else ".", fixed(pattern, "LIKE", "text"), re.DOTALL)
    if escape and parts[-1:] == [escape.value]:
        raise UntranslatableError("a pattern that ends in its escape")
    return _matching(sql, text, [{"%": _ANY_TEXT, "_": _ANY_CHARACTER}.get(part, part[-1]) for part in parts])


def _matching(sql: TermBuilder, text: SqlTerm, parts: Sequence[str]) -> SqlTerm:
    """Each part is a wildcard, or a character that stands for itself."""
    if parts.count(_ANY_TEXT) > _MOST_WILDCARDS:
        raise UntranslatableError("LIKE with so many wildcards")
    if sql.has("GLOB"):
        construct, special = "GLOB", {_ANY_TEXT: "*", _ANY_CHARACTER: "?", "*": "[*]", "?": "[?]", "[": "[[]"}
    else:
        construct, special = "LIKE", {_ANY_TEXT: "%", _ANY_CHARACTER: "_", "%": "!%", "_": "!_", "!": "!!"}
    pattern = constant("".join(special.get(part, part) for part in parts))
    return sql.spelt(construct, BOOLEAN, require(text, "LIKE", "text"), pattern)


def starts_with(sql: TermBuilder, text: SqlTerm, start: SqlTerm) -> SqlTerm:
    if start.is_constant:
        return _matching(sql, text, [*fixed(start, "starts_with", "text"), _ANY_TEXT])
    return sql.defined("strpos(a, b) = 1", a=text, b=start)


def ends_with(sql: TermBuilder, text: SqlTerm, end: SqlTerm) -> SqlTerm:
    return _matching(sql, text, [_ANY_TEXT, *fixed(end, "ends_with", "text")])


def found(
    sql: TermBuilder, text: SqlTerm, pattern: SqlTerm, options: SqlTerm | None = None, *, is_whole: bool = False
) -> SqlTerm:
    """Tells whether a regular expression is found in a text, or matches the whole of it."""
    source = fixed(pattern, "a regular expression", "text")
    flags = fixed(options, "a regular expression", "text") if options else ""
    if flags not in ("", "c", "i") or "\\Q" in source:
        raise UntranslatableError("a regular expression with options or \\Q")
    ignores_case = flags == "i" or source.startswith("(?i)")
    source = source.removeprefix("(?i)")
    source = ("(?i)" if ignores_case else "") + (rf"\A(?:{source})\z" if is_whole else source)
    text = require(text, "a regular expression", "text")
    if sql.has("a regular expression as it is"):
        return sql.spelt("a regular expression as it is", BOOLEAN, text, constant(source))
    sql.need("a regular expression")
    written = patterns.rewritten(source, sql.dialect)
    search = written if is_whole else f"(?s:.*?){written}"
    return sql.spelt("a regular expression", BOOLEAN, text, constant(written), constant(rf"\A(?:{search}|)"))


def trimmed(sql: TermBuilder, ends: Sequence[str], text: SqlTerm, characters: SqlTerm | None = None) -> SqlTerm:
    """`ends` holds `ltrim`, `rtrim` or both."""
    removed = fixed(characters, "trim", "text") if characters else "".join(filter(_is_space, sql.dialect.blanks))
    text = require(text, "trim", "text")
    for end in ends if removed else ():
        if sql.has("removing a pattern"):
            one = patterns.any_of(removed, sql.dialect)
            pattern = rf"\A{one}++" if end == "ltrim" else rf"(?<!{one}){one}++\z"
            text = sql.spelt("removing a pattern", TEXT, text, constant(pattern))
        else:
            text = sql.spelt(end, TEXT, text, constant(removed))
    return text


def _is_space(character: str) -> bool:
    """DuckDB's `trim` removes spaces of any width, and leaves tabs and line feeds."""
    return unicodedata.category(character) == "Zs"


def substring(sql: TermBuilder, text: SqlTerm, start: SqlTerm, length: SqlTerm | None = None) -> SqlTerm:
    first = fixed(start, "substring", "integer")
    count = fixed(length, "substring", "integer") if length else _LONGEST
    if not (0 < first <= _LONGEST and 0 <= count <= _LONGEST):
        raise UntranslatableError("a substring that counts from the end")
    return sql.spelt("substring", TEXT, require(text, "substring", "text"), first, count)


def right(sql: TermBuilder, text: SqlTerm, length: SqlTerm) -> SqlTerm:
    count = fixed(length, "right", "integer")
    if not 0 <= count <= _LONGEST:
        raise UntranslatableError("a substring that counts from the end")
    start = sql.defined("CASE WHEN length(x) > n THEN length(x) - n + 1 ELSE 1 END", x=text, n=length)
    return sql.spelt("substring", TEXT, text, start, count)


def replaced(sql: TermBuilder, text: SqlTerm, old: SqlTerm, new: SqlTerm) -> SqlTerm:
    fixed(new, "replace", "text")
    text = require(text, "replace", "text")
    return sql.spelt("replace", TEXT, text, old, new) if fixed(old, "replace", "text") else text


def joined(sql: TermBuilder, *parts: SqlTerm) -> SqlTerm:
    """Gives `a || b`, which is null if any part is."""
    texts = [cast(sql, part) for part in parts]
    return functools.reduce(lambda start, end: sql.spelt("concatenation", TEXT, start, end), texts)


def concat(sql: TermBuilder, *parts: SqlTerm) -> SqlTerm:
    return joined(sql, *(sql.defined("coalesce(x, '')", x=cast(sql, part)) for part in parts))

"""Text that was decoded with the wrong encoding."""

import html
import re
import unicodedata
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from assay.quality.findings.column import Column
from assay.quality.findings.model import Reason, Suspects, suspect
from assay.values.buffers import as_numpy, matches, text_buffers, where
from assay.values.counted import Counted

# Windows-1252, with the five bytes that it leaves out read as Latin-1 does.
_CHARACTERS = [bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256)]
_TO_BYTES = str.maketrans({character: chr(byte) for byte, character in enumerate(_CHARACTERS)})
_TAIL = "[\x80-\x9f" + "".join(_CHARACTERS[0x80:0xC0]) + "]"
_MISREAD = (
    f"[ÂÃ]{_TAIL}|[a-z][ÄÅ]{_TAIL}|[ÄÅ]{_TAIL}[a-z]|([Î-ÑØÙ]{_TAIL}){{2}}|â[€‚„]{_TAIL}|ï»¿|ðŸ|([ã-í]{_TAIL}{{2}}){{2}}"
)
# Accents that only phonetics uses, straight after a plain character, are what a round trip through Mac Roman leaves.
_LOST = "[\ufffd\x00-\x08\x0e-\x1c\x1f\x7f-\x9f]|ï¿½|[ -~][\u0316-\u0322\u0329-\u0330\u0333-\u033f]"
_LOST += "|[ -TV-tv-~]\u0324|[ -RU-ru-~]\u0326"  # but u takes the first, and Romanian s and t the second
# A word in capitals may really end in Ã, before a closing quote, a dash or a space that does not break.
_MAY_BE_RIGHT = re.compile("[A-Z][ÂÃ][’”»…–—®™\xa0](?![A-Z]{2})")
_ENTITY = (
    r"&(?:amp|quot|apos|nbsp|lt|gt|szlig|[A-Za-z](?:acute|grave|uml|circ|tilde|cedil)|#\d{2,5}|#x[0-9A-Fa-f]{2,4});"
)
_MARKUP = r"(?s).*(<[A-Za-z/!?]|&lt;[A-Za-z/!?]|://).*"
_QUESTION_MARKS = r"(?s).*[A-Za-z]\?{2,}[a-z].*"
_FIRST_BYTE_OF_ACCENTS = "\u0300".encode()[0]


def find(column: Column) -> Iterator[Suspects]:
    if column.type == "text" or column.profile.invalid:
        reason = Reason(
            "garbled", "Characters were garbled, most likely by reading text in the wrong encoding.", "encoding"
        )
        yield Suspects(reason, _garbled)
    if column.type == "text" and not matches(column.sample, _MARKUP).any():
        yield Suspects(Reason("garbled", "An HTML entity stands for a character, in plain text.", "entity"), _entities)
        yield Suspects(Reason("garbled", "Question marks stand for letters that were lost.", "lost"), _questioned)
    if column.type == "text" and column.values is not None:
        yield from _accents_apart(column.values.text)


def _accents_apart(known: pa.Array) -> Iterator[Suspects]:
    """`ü` may be one character or two. The two look the same but do not compare equal, so a mix splits a value."""
    if text_buffers(known)[1].max(initial=0) < _FIRST_BYTE_OF_ACCENTS:
        return
    apart = known.filter(pc.match_substring_regex(known, "[\u0300-\u036f]"))
    joined = pa.array([unicodedata.normalize("NFC", text) for text in apart.to_pylist()], pa.string())
    has_twin = pc.and_(pc.not_equal(apart, joined), pc.is_in(joined, known))
    if has_twin.true_count:
        reason = Reason(
            "garbled", "An accent is stored apart from its letter, unlike in other cells with this value.", "accent"
        )
        yield Suspects(reason, suspect(apart.filter(has_twin), joined.filter(has_twin), safe=True))


def _garbled(values: Counted) -> pa.RecordBatch:
    data = text_buffers(values.text)[1]
    if not len(data) or (data.min() >= ord(" ") and data.max() < 127):
        return suspect([])
    found = where(values.text, as_numpy(pc.match_substring_regex(values.text, f"{_MISREAD}|{_LOST}"))).to_pylist()
    repairs = [_repaired(text) for text in found]
    safe = [bool(repair) and not _MAY_BE_RIGHT.search(text) for text, repair in zip(found, repairs, strict=True)]
    return suspect(found, [repair or _as_windows(text) for text, repair in zip(found, repairs, strict=True)], safe)


def _plain_text_with(sign: str, pattern: str, values: Counted) -> pa.Array:
    """Returns the values that match and are no markup. The search for one sign first spares most columns the rest."""
    if not (text_buffers(values.text)[1] == ord(sign)).any():
        return values.text[:0]
    found = where(values.text, matches(values.text, pattern))
    return where(found, ~matches(found, _MARKUP))


def _entities(values: Counted) -> pa.RecordBatch:
    """A decoding is safe unless it leaves another entity or a control character, or may make markup or a formula."""
    found = _plain_text_with("&", f"(?s).*{_ENTITY}.*", values).to_pylist()
    decoded = [re.sub(_ENTITY, lambda entity: html.unescape(entity[0]), text) for text in found]
    safe = [text.isprintable() and not re.search(r"&#?\w+;|[<>\ufffd]|^[=+@ -]|^$", text) for text in decoded]
    return suspect(found, decoded, safe)


def _questioned(values: Counted) -> pa.RecordBatch:
    return suspect(_plain_text_with("?", _QUESTION_MARKS, values))


def _as_windows(text: str) -> str | None:
    """Restores Windows-1252 that was read as Latin-1. Other code pages put other letters there, so it is a guess."""
    guess = re.sub("[\x80-\x9f]", lambda match: _CHARACTERS[ord(match[0])], text)
    return None if re.search(f"{_MISREAD}|{_LOST}", guess) else guess


def _repaired(text: str) -> str | None:
    """Restores UTF-8 that was read as Windows-1252, once or several times. Returns None if something was lost."""
    try:
        repair = text.translate(_TO_BYTES).encode("latin-1").decode("utf-8-sig")
    except UnicodeError:
        return None
    if repair == text:
        return None
    if re.search(_MISREAD, repair):
        return _repaired(repair)
    return None if re.search(_LOST, repair) else repair

"""Tells the encoding of text from its bytes, with one call to chardet."""

import codecs
import itertools
import re

_UNICODE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = (
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("iso8859-2", "iso8859-7", "mac-roman", "cp932", "cp949", "gb18030", "big5", "cp874"),
)
"""People still save files in these. Each further one would make a lone accent likelier to be misread."""
_USUAL = "cp1252"
_USUAL_ODDS = 0.45
"""Most files that are not Unicode are Windows-1252, so another code page must be more than twice as likely."""
_SAMPLE_BYTES = 64 << 10
_STRETCHES_SAMPLED = 500
_CONTEXT_BYTES = 64
_SHORTEST_WORD = 3
_BEYOND_ASCII = re.compile(rb"[\x80-\xff][^\r\n]{0,200}+[\x40-\xff]{0,100}+")
"""Matches from a byte beyond ASCII to the end of its line, or in a long line to the end of a word."""
_WORD = re.compile(rb"(?:[A-Za-z]+|[\x80-\xff][\x40-\x7e]?)++")
"""The second byte of a Chinese, Japanese or Korean character may be in ASCII."""
_CAPITALS = re.compile(rb"[A-Z\xc0-\xcf\xd1-\xdc]+")
"""In the Windows code pages, each of these stands 32 places before its small letter."""


def is_wide(start: bytes) -> bool:
    """Tells whether a file starts as UTF-16 and UTF-32 do, in which not even ASCII letters are single bytes."""
    first = start[:_CONTEXT_BYTES]
    return first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or first.count(0) > len(first) // 4


def detect_encoding(raw: bytes, *, is_start: bool = True) -> str | None:
    """Returns the name of a codec, or None for bytes that are not text. The caller must decode strictly."""
    if is_start and is_wide(raw):
        sample, candidates = raw[:_SAMPLE_BYTES], list(_UNICODE)
    elif (first := _BEYOND_ASCII.search(raw)) and not _is_utf8(first[0]):
        sample, candidates = _accented_words(raw), list(_CODE_PAGES)
    else:
        return "utf-8"
    import chardet

    ranked = chardet.detect_all(
        sample,
        ignore_threshold=True,
        include_encodings=candidates,
        compat_names=False,
        empty_input_encoding=candidates[0],
        no_match_encoding=candidates[0],
    )
    likely = [each["encoding"] for each in ranked if each["confidence"] >= _USUAL_ODDS * ranked[0]["confidence"]]
    found = _USUAL if _USUAL in likely else likely[0]
    return found and codecs.lookup(found).name


def _is_utf8(stretch: bytes) -> bool:
    """Tells whether the bytes are UTF-8. They may end in the middle of any character but their first."""
    try:
        return bool(codecs.getincrementaldecoder("utf-8")().decode(stretch))
    except UnicodeDecodeError:
        return False


def _accented_words(raw: bytes) -> bytes:
    """Returns only the words that differ between code pages, since chardet judges by language.

    Shown the rest too, it takes the `£` of `£5` for a Polish letter whenever the ASCII around it looks a little Polish.
    """
    stretches = itertools.islice(_BEYOND_ASCII.finditer(raw), _STRETCHES_SAMPLED)
    lines = (raw[max(0, found.start() - _CONTEXT_BYTES) : found.end()] for found in stretches)
    words = dict.fromkeys(word for line in lines for word in _WORD.findall(line.rpartition(b"\n")[2]))
    return b"".join(
        _in_lower_case(word) + b"\n" for word in words if len(word) >= _SHORTEST_WORD and not word.isascii()
    )


def _in_lower_case(word: bytes) -> bytes:
    """chardet has learnt from running text, and hardly knows words in capitals such as `JOSÉ`."""
    return bytes(capital + 32 for capital in word) if _CAPITALS.fullmatch(word) else word

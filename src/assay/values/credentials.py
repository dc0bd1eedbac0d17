"""Finds the passwords, tokens and keys inside a text: in URLs, connection strings, JSON, and by their own form.

Each search goes on from the end of what it has read, or looks a bounded way ahead, so time is linear in the text.
"""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.values.buffers import Bools, as_numpy
from assay.values.classes.model import compiled
from assay.values.classes.secret_names import STEMS, values_test

Span = tuple[int, int]

HIDDEN_SECRET = "********"
"""This is shown in place of a secret of any length."""
SEALED_KEY = r"sealed\([\w-]{64,}\)"
"""Matches a step's key in the form in which a workspace keeps it in the text of a job."""

# Each token's prefix, as its issuer documents it, and what follows the prefix.
_TOKENS = {
    "AKIA|ASIA": r"[A-Z0-9]{16}\b",
    "AIza": r"[\w-]{30,}",
    r"ya29\.|GOCSPX-": r"[\w.-]{20,}",
    "gh[pousr]_|github_pat_": r"\w{20,}",
    r"gl(?:pat|ptt|rt|dt)-|xox[a-z]-|xapp-|hvs\.|pypi-Ag|AGE-SECRET-KEY-": r"[\w.-]{10,}",
    "[sr]k_(?:live|test)_|whsec_": r"\w{10,}",
    "sk-": r"(?:proj-|ant-|svcacct-)[\w-]{20,}|[a-zA-Z0-9]{20,}",
    "npm_|hf_|do[opr]_v1_|shp(?:at|ca|pa|ss)_|dapi": r"[a-zA-Z0-9]{30,}",
    "assay_": r"(?=[\w-]{0,42}[A-Z])[\w-]{43}",
    r"SG\.": r"[\w-]{16,64}\.[\w-]{16,}",
    "eyJ": r"[\w-]{8,}+(?:\.[\w-]*+){2,4}",  # a JSON Web Token
    r"\$(?:2[abxy]|argon2i?d?|scrypt|[156y])\$|pbkdf2_sha\d+\$": r"[\w./+$=,-]{20,}",  # a password's hash
}
_TOKEN = r"(?<![\w-])(?:" + "|".join(f"(?:{prefix})(?:{rest})" for prefix, rest in _TOKENS.items()) + ")"
# These secrets are known by what stands around them. In each pattern, the one group is the secret.
_IN_CONTEXT = (
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----((?s:.*?))(?:-----END |\Z)",
    r"\b(?i:bearer) (?=[\w.~+/-]{0,64}\d|[\w.~+/-]{20})([\w.~+/-]{8,}=*)",
    r"\bBasic (?=[\w+/]{0,64}[a-z][A-Z\d])([\w+/]{12,}=*)",
    r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]+)",
    r"://(?=[\w-]{0,64}\d)([\w-]{20,}+)@",  # a token in the place of a URL's user
    r"(?i:jdbc:oracle:\w{1,8}:)\w{1,128}/([^\s@]{1,256})@",
    r"(?<![\w.-])[\w.-]{1,64}:(\S{1,128}?)@(?:tcp|unix)\(",
    r"""\b(?i:cookie)\\?["']?: ?\\?["']?([\w.-]{1,64}=[^\n"'\\]*+)""",
    r"""\bcurl\b.{0,512}? (?:-[uU] ?|--(?:proxy-)?user )["']?[^\s:]{0,128}:([^\s"']{1,256})""",
    r"""\b(?:mysql|mariadb)[a-z-]{0,8}(?: .{0,256}?)? -p["']?([^\s"']{1,256})""",
)
_CONTEXT_CUES = r"private key|bearer |basic |hooks|:\\?/\\?/[^/]{0,256}[:@]|jdbc:oracle|@tcp\(|@unix\("
_CONTEXT_CUES += "|curl |mysql|mariadb"

# A quote ends an unquoted value only where it ends the JSON string that the value stands in.
_NO_CLOSING_QUOTE = r"""(?!\\?["'](?:[,}\]\s>]|$))"""
_AFTER_URL_USER = rf":\\?/\\?/[^\s:/\[]{{0,256}}:(?!\d{{1,5}}(?:[/?#]|\\/))((?:{_NO_CLOSING_QUOTE}\S)*+)"
_SEPARATOR = "|".join(
    [
        r"""\\?["']?[ \t]{0,8}(?:=>|:=|[:=])[ \t]{0,8}|>| is """,
        r"%(?:25)?3D",  # in a URL that is a parameter of another
        r"""\\?",\s{0,32}\\?"value\\?":\s{0,8}|\\?["']\s{1,32}value=""",  # a setting's name, and then its value
        r" (?=[^\s-])",
    ]
)
_STEMS = f"{STEMS}|sig"  # a URL's signature
_NAME_END = rf"(?i)(?:{_STEMS})[\w.-]{{0,24}}+(?P<separator>{_SEPARATOR})"
_NAME_BACKWARDS = r"[\w.-]+(?: [\w.-]+)?"
_QUOTED = r"""\\"((?:[^\\]|\\\\\\.|\\[^"])*+)|"((?:[^"\\]|\\.|"")*+)|'((?:[^'\\]|\\.|'')*+)"""
_UNQUOTED = rf"((?:{_NO_CLOSING_QUOTE}(?![&;,](?:[\w .-]{{1,40}}=|\s|$))\S)*+)"
_WORDS_TO_SEMICOLON = r"[^\s;=]{1,64}+ [^\n;=]{1,64}+;"
_IN_CONNECTION_STRING = rf"((?:{_NO_CLOSING_QUOTE}[^;\n])*+)"
_JSON_WORD = r"([^\s,}\]]*+)"
_LONGEST_NAME = 64
_JUDGED_LENGTH = 200
_SHORTEST_URL_KEY = 16
_SHORTEST_BARE_TOKEN = 20

_SEPARATOR_CUE = r"""\\?["']?[ \t]{0,8}[:=]|>| is \S*\d|%(?:25)?3d|\\?",|\\?["']\s+value="""
_NAME_CUE = rf"(?:{_STEMS})[\w.-]{{0,24}}(?:{_SEPARATOR_CUE})|--[\w-]{{0,64}}(?:{STEMS})"
SECRET_CUE = "|".join([_NAME_CUE, _CONTEXT_CUES, *map(str.lower, _TOKENS)])
"""Every text that holds a secret matches this somewhere, once it is in lower case. RE2 can read it too."""


def holds_secret(text: str) -> bool:
    return bool(_spans(text))


def holding_secrets(text: pa.Array) -> Bools:
    """Marks the cells that hold a secret. Arrow picks the few that Python must look at."""
    suspects = pc.match_substring_regex(text, SECRET_CUE, ignore_case=True).fill_null(False)
    encoded = text.filter(suspects).dictionary_encode()
    verdicts = np.fromiter(map(holds_secret, encoded.dictionary.to_pylist()), np.bool_)
    holding: Bools = np.zeros(len(text), np.bool_)
    holding[as_numpy(suspects)] = verdicts[as_numpy(encoded.indices)]
    return holding


def secrets_in(text: str) -> list[str]:
    return [text[start:end] for start, end in _spans(text)]


def without_secrets(text: str) -> str:
    """Returns the text with eight stars in place of each secret. Secrets that touch are hidden as one."""
    pieces: list[str] = []
    done = 0
    for start, end in _spans(text):
        if start > done or not pieces:
            pieces += [text[done:start], HIDDEN_SECRET]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _spans(text: str) -> list[Span]:
    lower = text.lower()
    # Most values are numbers, dates or single words, which need no search.
    is_word = len(text) < _SHORTEST_BARE_TOKEN and text.isalnum()
    has_letters = lower.islower()
    if is_word or not has_letters or not compiled(SECRET_CUE).search(lower):
        return []
    spans = [*_url_passwords(text), *_named_values(text)]
    spans += [found.span() for found in compiled(_TOKEN).finditer(text)]
    spans += [found.span(1) for pattern in _IN_CONTEXT for found in compiled(pattern).finditer(text)]
    return sorted((start, end) for start, end in spans if start < end)


def _url_passwords(text: str) -> Iterator[Span]:
    """Finds the passwords of URLs. They are often not percent-encoded, so each reaches to the last `@`."""
    for found in compiled(_AFTER_URL_USER).finditer(text):
        if (end := text.rfind("@", *found.span(1))) >= 0:
            yield found.start(1), end


def _named_values(text: str) -> Iterator[Span]:
    """Finds what follows a secret's name: `"password": "x"`, `Pwd=x;`, `?token=x`, `<secret>x<`, `--password x`."""
    at = 0
    while found := compiled(_NAME_END).search(text, at):
        name_end, at = found.span("separator")
        words, lead = _name_before(text, name_end)
        # Only the start of a value is judged, so that a long one that is no secret is not read again and again.
        start, end = _value_span(text, found, lead, min(len(text), at + _JUDGED_LENGTH))
        if _names_secret(words, lead, found["separator"], text[start:end], text[end : end + 2]):
            start, end = _value_span(text, found, lead, len(text))
            yield start, end
            at = max(at, end)


def _name_before(text: str, end: int) -> tuple[str, str]:
    """Returns the one or two words that end at a position, and the character before the last of them."""
    reversed_text = text[max(0, end - _LONGEST_NAME) : end][::-1]  # a pattern can only be anchored at its start
    found = compiled(_NAME_BACKWARDS).match(reversed_text)
    words = found[0][::-1] if found else ""
    length = len(words.rpartition(" ")[2])
    return words, reversed_text[length : length + 1]


def _value_span(text: str, name: re.Match[str], lead: str, limit: int) -> Span:
    """Returns where the value after a name starts and ends. `lead` is the character before the name."""
    at = name.end()
    separator = name["separator"]
    if text.startswith(("{", "["), at):
        return at, _bracket_end(text, at, limit)
    if separator == ">":
        shape = "([^<]*+)"
    elif text.startswith(('"', "'", '\\"'), at):
        shape = _QUOTED
    elif '"' in separator:
        shape = _JSON_WORD
    elif lead == ";" or (separator == "=" and compiled(_WORDS_TO_SEMICOLON).match(text, at, limit)):
        shape = _IN_CONNECTION_STRING
    else:
        shape = _UNQUOTED
    found = compiled(shape).match(text, at, limit)
    return found.span(found.lastindex or 0) if found else (at, at)


def _bracket_end(text: str, at: int, limit: int) -> int:
    """Returns the end of the JSON object or list that starts at `at`. Brackets inside strings do not count."""
    depth = 0
    for mark in compiled(r'"(?:[^"\\]|\\.)*+"?|[\[\]{}]').finditer(text, at, limit):
        if mark[0] in ("[", "{"):
            depth += 1
        elif mark[0] in ("]", "}"):
            depth -= 1
        if not depth:
            return mark.end()
    return limit


def _names_secret(words: str, lead: str, separator: str, value: str, after: str) -> bool:
    """Tells whether a value is a secret, given the one or two words before it and the characters around them."""
    name = words.rpartition(" ")[2]
    if not value or value in ("null", "None", "[]", "{}") or not value.strip("*"):
        return False
    if (separator == " " and not name.startswith("--")) or (separator == ">" and lead != "<"):
        return False
    if separator == " is " and not compiled(r"\d").search(value):
        return False
    is_sentence = separator == ": " and value.isalpha() and compiled(" [a-zA-Z]").fullmatch(after)
    if is_sentence and "passw" not in name.lower():  # as in "The Secret: Dare to Dream"
        return False
    if lead in ("?", "&") and compiled(r"(?i)key|sig|(?:.*-)?signature").fullmatch(name):
        return len(value) >= _SHORTEST_URL_KEY
    return any(test(_judged(value)) for test in map(values_test, (name, words)) if test)


def _judged(value: str) -> list[str]:
    """Returns what a value is judged by: itself, or a list's first entry, or nothing for an object.

    An object is so judged by its name alone. If that is no secret's, its own keys are looked at later.
    """
    if value.startswith(("{", "[{")):
        return []
    return compiled(r"""[^\s\["',\]]+""").findall(value)[:1] if value.startswith("[") else [value]

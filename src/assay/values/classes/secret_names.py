"""Tells from a name, and some of the values under it, whether they are passwords, tokens or keys.

The name is a column's header, a key in JSON, or a parameter of a URL or connection string. `password` needs no
support from its values. `pass`, `token`, `key` and `pin` also name harmless things, so their values must look the part.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

from assay.values.classes.model import compiled, header_words

ValuesTest = Callable[[Sequence[str]], bool]

_PASSWORD = (
    "pass(?:word|wort|wrd|wd|phrase|code)|pa?swd|pwd|kennwort|motdepasse|contrase(?:ñ|n)a|wachtwoord|l(?:ö|o)senord"
)
_OTHER_LANGUAGES = "senha|has(?:ł|l)o|heslo|salasana|passord|adgangskode"
STEMS = (
    "pass|pw|pswd|paswd|secret|token|key|pin|puk|cv[vc]|auth|cred|cookie|jwt|bearer|otp|salt|seed"
    f"|securit|recovery|backup|verif|kennwort|contrase|wachtwoord|senord|{_OTHER_LANGUAGES}"
)
"""Every name of a secret holds one of these in lower case, so other text needs no closer look. RE2 reads it too."""

_SYSTEM = (
    "db|database|sql|mysql|pg|postgres|redis|mongo|smtp|imap|mail|email|s?ftp|ssh|ldap|vpn|wifi|proxy|admin|root|user"
    "|usr|login|account|app|api|auth|store|temp|tmp|new|old|plain|hashed|encrypted"
)
_TOKEN_USE = (
    "access|api|o?auth|authentication|authorization|refresh|bearer|session|id|jwt|csrf|xsrf|reset|secret|security"
    "|private|personal|bot|sas|remember|verification|confirmation|activation|invite|login"
)
_KEY_USE = "api|private|priv|secret|secretaccess|auth|signing|encryption|crypto|aes|hmac|ssh|rsa|gpg|pgp|sharedaccess"
# Words that may follow a secret's name without changing what it names: `password_plain`, `api_key_prod`.
_FORM = (
    "s|plain|clear|text|txt|raw|hash|hashed|digest|salt|md|sha|bcrypt|crypt|enc|encrypted|encoded|b|base|hex|pem|value"
    "|val|str|string|old|new|current|previous|temp|tmp|confirm|confirmation|again|repeat|hint|history|prod|production"
    "|live|dev|test|staging|primary|secondary|v"
)
_ABOUT_ONE = r"(?:has|is|num|n|no of|number of|count|total|avg|max|min|failed|wrong) "
"""A header that starts with one of these counts secrets, or says whether there is one."""
_FLAG = r"(?i:true|false|yes|no|[tfyn01])"
_MOMENT = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:[ T].*)?"
_LONGEST_NAME = 100
_MOST_ODD_POSTAL_CODES = 0.05


def is_secret(name: str, values: Sequence[str]) -> bool:
    """Tells whether these trimmed values, which may be few or none, are secrets when they stand under this name."""
    test = values_test(name)
    return test is not None and test(values)


@lru_cache(maxsize=4096)
def values_test(name: str) -> ValuesTest | None:
    """Returns the test that values under this name must pass to be secrets, or None for a harmless name."""
    name = name[-_LONGEST_NAME:]
    if not compiled(STEMS).search(name.lower()):
        return None
    words = " ".join(header_words(name))
    if compiled(_ABOUT_ONE).match(words):
        return None
    for ending, test in _NAMES:
        if compiled(rf"(?:{ending})(?:{_FORM}){{0,3}}$").search(words.replace(" ", "")):
            return test
    return None


def _most(shape: str, values: Sequence[str]) -> bool:
    """Tells whether there are values, and at least half of them have the shape."""
    return bool(values) and 2 * sum(bool(compiled(shape).fullmatch(value)) for value in values) >= len(values)


def _are_no_flags(values: Sequence[str]) -> bool:
    return not values or not all(compiled(_FLAG).fullmatch(value) for value in values)


def _are_like_passwords(values: Sequence[str]) -> bool:
    """Looks for single words with a small letter and a digit or sign, unlike `B12`, `first-time` or a date."""
    mixed_case = r"(?=.*[a-z][A-Z].*[a-z][A-Z])\S{8,}"
    return _most(rf"(?!{_MOMENT}$)(?=.*[a-z])(?=.*[\d!#$%&*+?@^~])\S{{6,}}|{mixed_case}", values)


def _are_no_results(values: Sequence[str]) -> bool:
    """Rules out what else stands under `pass`: verdicts, counts, rates, and the names of tickets and roads."""
    verdict = r"(?i:(?:not )?(?:pass|fail|ok|skip|error|warn|pending|absent|merit|distinction|retake|resit)[a-z]*)"
    period = r"(?i:(?:day|dai|week|month|year|annual|season|single|return)(?:ly)?)"
    name = "[A-Z][a-z]+|[A-Z]+"
    number = r"\d{1,5}|\d*[.,]\d+%?"
    return _most(rf"(?!(?:{_FLAG}|{verdict}|{period}|{name}|{number}|{_MOMENT})$)\S{{5,}}", values)


def _are_like_tokens(values: Sequence[str]) -> bool:
    """Rules out what else is called a token: the words of a text, the symbols of coins, and the numbers in a queue."""
    token = rf"(?!{_MOMENT}$)(?:(?=.*\d)(?=.*[a-zA-Z])\S{{8,}}|\S{{20,}}|\d{{10,}})"
    return _most(token, values) or _are_like_passwords(values)


def _are_like_cookies(values: Sequence[str]) -> bool:
    return _most(r"[\w.-]+=.+", values) or _are_like_tokens(values)


def _are_like_keys(values: Sequence[str]) -> bool:
    """Looks for long values with both cases and digits. A database's keys are numbers, or codes in one case."""
    return _most(r"(?=.*[a-z].*[a-z])(?=.*[A-Z].*[A-Z])(?=.*\d)[\w+/=-]{20,}", values)


def _are_card_codes(values: Sequence[str]) -> bool:
    """Looks for three or four digits. In a column of numbers, some have lost their leading zeros."""
    return _most(r"\d{1,4}(?:\.0)?", values) and any(compiled(r"\d{3}").match(value) for value in values)


def _are_pins(values: Sequence[str]) -> bool:
    """Looks for four to eight digits. The pins of a chip have fewer, and the PINs of parcels of land more."""
    return _most(r"\d{4,8}(?:\.0)?", values)


def _are_no_postal_pins(values: Sequence[str]) -> bool:
    """Rules out India's postal codes, which are called PINs, have six digits, and start with 11 to 89."""
    six_digits = [value for value in values if compiled(r"\d{6}").fullmatch(value)]
    if 2 * len(six_digits) > len(values):
        return sum(not "11" <= value < "9" for value in six_digits) > _MOST_ODD_POSTAL_CODES * len(six_digits)
    return _are_pins(values)


_SURE = "|".join(
    [
        _PASSWORD,
        f"^(?:{_OTHER_LANGUAGES}|pw)",
        f"(?:{_SYSTEM})(?:pass|pw)",
        f"(?:{_TOKEN_USE})token(?!s$)",
        f"(?:{_KEY_USE})key",
        "secret|jwt|(?:security|secret)answer|(?:seed|recovery|secret)phrase|(?:otp|mfa)seed|secretcode",
    ]
)
_PIN_USE = "card|atm|user|login|security|account|sim|door|access|secret|bank"
_NUMBER = "(?:code|number|no)?"
# `password_for_vpn` and `secrets.stripe` are secrets, and `password_policy` and `token_address` are about one.
_ABOUT_IT = "id|name|arn|ur[il]|path|file|endpoint|address|contract|owner|email|by|policy|type|algorithm|version|scope"
_QUALIFIED = f"(?:{_PASSWORD}|secret(?!ar|ion)|credential|apikey|token(?!i[sz]))(?!.*(?:{_ABOUT_IT})s?$).*"

# The first that fits decides. Each is sought at the end of the name, in lower case and with only its letters.
_NAMES: tuple[tuple[str, ValuesTest], ...] = (
    (_SURE, _are_no_flags),
    (f"(?:cvv|cvc|(?:security|cardverification)code){_NUMBER}", _are_card_codes),
    (f"(?:puk|^otp|(?:{_PIN_USE})pin){_NUMBER}", _are_pins),
    (f"(?:^|customer|employee|member|client|new|old)pin{_NUMBER}", _are_no_postal_pins),
    ("^pass", _are_no_results),
    ("cookie", _are_like_cookies),
    ("token|^auth|authorization|bearer|^salt|(?:recovery|backup)code", _are_like_tokens),
    ("(?:access|licen[cs]e|subscription)key|accesskeyid", _are_like_tokens),
    ("(?:^|account|app|application|client|consumer|master|service|session|storage)key", _are_like_keys),
    (f"pass|pw|{_QUALIFIED}", _are_like_passwords),
)

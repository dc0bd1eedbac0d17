"""The standard forms in which values are compared. Each function takes distinct, trimmed text with no nulls."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.values.buffers import from_numpy, is_ascii, text_buffers, text_from_buffers
from assay.values.moments import DAY, parse_moments

LONGEST = 300
"""Characters of a value that are compared."""

_LETTERS = {"ß": "ss", "ø": "o", "ł": "l", "ı": "i", "đ": "d", "ð": "d", "þ": "th", "æ": "ae", "œ": "oe", "ς": "σ"}
_TITLES = dict.fromkeys(["mr", "mrs", "ms", "miss", "mx", "dr", "prof", "sir", "dame", "rev", "herr", "frau"], "")
GENERATIONS = ("jr", "sr", "iii", "iv")
_SUFFIXES = {"jnr": "jr", "ii": "jr", "snr": "sr", "phd": "", "esq": ""}
_SPELT_GENERATIONS = {"junior": "jr", "senior": "sr", "júnior": "jr", "2nd": "jr", "3rd": "iii", "4th": "iv"}
"""These are generations only after a name, since Junior is also a first name and Senior a surname."""
_GENERATION = "|".join(GENERATIONS)
_SUFFIX = "|".join([*GENERATIONS, *_SUFFIXES, "md"])
_NO_NAMES = dict.fromkeys(["fnu", "lnu", "nmn", "unk"], "")
_FIRM_WORDS = {
    **dict.fromkeys(["the", "and", "inc", "incorporated", "ltd", "limited", "llc", "plc", "gmbh", "co", "company"], ""),
    "corp": "",
    "corporation": "",
    "saint": "st",
    "centre": "center",
    "ctr": "center",
    "intl": "international",
    **{word: str(number) for number, word in enumerate(["ii", "iii", "iv"], 2)},
}
_STREET_WORDS = {
    "avenue": "ave",
    "boulevard": "blvd",
    "circle": "cir",
    "crescent": "cres",
    "court": "ct",
    "drive": "dr",
    "gardens": "gdns",
    "highway": "hwy",
    "lane": "ln",
    "parkway": "pkwy",
    "place": "pl",
    "road": "rd",
    "square": "sq",
    "street": "st",
    "terrace": "terr",
    "north": "n",
    "south": "s",
    "east": "e",
    "west": "w",
    "av": "ave",
    "ter": "terr",
    "saint": "st",
    "suite": "ste",
    "apartment": "apt",
    "floor": "fl",
}
_GENDERS = {
    **dict.fromkeys(["male", "man", "boy", "mannlich", "homme", "hombre", "masculino"], "m"),
    **dict.fromkeys(["female", "woman", "girl", "w", "weiblich", "femme", "mujer", "femenino", "feminino"], "f"),
    **dict.fromkeys(["u", "unknown"], ""),
}
_FILLER_DATES = pa.array(["19000101", "18991230", "18991231", "18000101", "17530101", "00010101", "00000000"])
_FILLER_CODE = "^(0{3,}|1{6,}|9{5,}|x{3,}|0?12345678?9?0?)$"
_FILLER_EMAIL = r"^(none|no.?e?mail|no.?reply|unknown|test|null|xxx+)@|^(n/?a|no|x+)@(na|no|none|x+)\."
_IS_ALPHANUMERIC = np.array([chr(code).isalnum() or code >= 128 for code in range(256)])
_SPELLINGS = {"ph": "f", "sch": "s", "gh": "", "ce": "se", "ci": "si", "kn": "n", "wr": "r", "x": "ks"}
_SOUNDS = np.frombuffer(bytes.maketrans(b"eiouyh bvwcgqzd", b"aaaaaaapffkkkst"), np.uint8)
_IS_DIGIT = np.array([code < 128 and chr(code).isdigit() for code in range(256)])


def words(text: pa.Array) -> pa.Array:
    """Lower-case words with one space between them, and no accents or punctuation."""
    if not is_ascii(text):
        text = pc.utf8_lower(pc.utf8_normalize(text, "NFKD"))
        text = pc.replace_substring_regex(text, r"[\x{300}-\x{36f}\x{200b}-\x{200f}\x{ad}’ʼ]+", "")
        for letter, plain in _LETTERS.items():
            text = pc.replace_substring(text, letter, plain)
        text = pc.replace_substring_regex(text, r"[^\pL\pN\pM']+", " ")
        text = pc.replace_substring_regex(text, r" ?(\p{Han}) ?", r"\1")
    text = pc.ascii_lower(text)
    offsets, data = text_buffers(_keeping(text, text_buffers(text)[1] != ord("'")))
    is_kept = _IS_ALPHANUMERIC[data]
    spaced = text_from_buffers(offsets, np.where(is_kept, data, np.uint8(32)))
    is_kept[1:] |= is_kept[:-1].copy()
    return pc.ascii_trim(_keeping(spaced, is_kept), " ")


def person_name(text: pa.Array) -> pa.Array:
    """A first or a last name. It keeps its generation, as in `smith jr`."""
    return _name_words(_with_short_generation(text, r"(\S[ ,]+)", "$"))


def generation(text: pa.Array) -> pa.Array:
    """From a column of suffixes. Degrees and other suffixes say nothing of a generation, and become empty."""
    return generation_in(_replacing(words(text), _SUFFIXES | _SPELT_GENERATIONS | {"i": "sr"}))


def generation_in(names: pa.Array) -> pa.Array:
    """The generation that each standard name ends in, if any. A degree may follow it."""
    pattern = rf"(?:^| )(?P<generation>{_GENERATION})(?: md)?$"
    having_one = pc.if_else(pc.match_substring_regex(names, pattern), names, None)  # testing is faster than extracting
    return pc.struct_field(pc.extract_regex(having_one, pattern), "generation").fill_null("")


def without_generation(names: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(names, rf" (?:{_GENERATION})(?: md)?$", "")


def generation_of_full_name(text: pa.Array) -> pa.Array:
    return generation_in(_in_spoken_order(text))


def first_of_full_name(text: pa.Array) -> pa.Array:
    """With its generation, as in `john jr`."""
    return pc.replace_substring_regex(_in_spoken_order(text), rf"^(\S+).*?( (?:{_GENERATION}))?(?: md)?$", r"\1\2")


def last_of_full_name(text: pa.Array) -> pa.Array:
    """With its particles. A single word is taken for a first name."""
    name = pc.replace_substring_regex(_in_spoken_order(text), f"( ({_SUFFIX}))+$", "")
    found = pc.extract_regex(name, r" (?P<last>(?:(?:van|von|de|der|den|del|di|da|la|le|du|al|el|mc|st) )*\S+)$")
    return pc.struct_field(found, "last").fill_null("")


def _in_spoken_order(text: pa.Array) -> pa.Array:
    """`Smith, Jr., John` and `John Smith, Junior` both become `john smith jr`."""
    text = _with_short_generation(text, r"([^ ,][ ,]+[^ ,]+[ ,]+)", "$")
    text = _with_short_generation(text, r"^([^ ,]+[ ,]+)", r", *\S")
    for _ in range(2):  # a generation, and then a degree
        text = pc.replace_substring_regex(text, rf"(?i),\s*((?:{_SUFFIX})\.?(?:,|$))", r" \1")
    suffixes = rf"((?: (?:{_SUFFIX})\.?)*)"
    return _name_words(pc.replace_substring_regex(text, rf"(?i)^([^,]*?){suffixes},(.*?){suffixes}$", r"\3 \1\2\4"))


def _with_short_generation(text: pa.Array, before: str, after: str) -> pa.Array:
    """Shortens a generation that is spelt out between two patterns, of which the first is one group."""
    if not pc.any(pc.match_substring_regex(text, f"(?i){'|'.join(_SPELT_GENERATIONS)}")).as_py():
        return text
    for spelt, short in _SPELT_GENERATIONS.items():
        text = pc.replace_substring_regex(text, rf"(?i){before}{spelt}\.?({after})", rf"\1{short}\2")
    return text


def _name_words(text: pa.Array) -> pa.Array:
    return _replacing(words(text), _TITLES | _SUFFIXES | _NO_NAMES)


def sound(names: pa.Array) -> pa.Array:
    """A phonetic key of standard names: their consonants, with those that sound alike made one. A first vowel stays."""
    encoded = names.dictionary_encode()
    names = encoded.dictionary
    for spelling, spoken in _SPELLINGS.items():
        names = pc.replace_substring(names, spelling, spoken)
    offsets, data = text_buffers(names)
    sounds = _SOUNDS[data]
    is_kept = (sounds != ord("a")) & (sounds != np.roll(sounds, 1))
    is_kept[offsets[:-1][np.diff(offsets) > 0]] = True
    return _keeping(text_from_buffers(offsets, sounds), is_kept).take(encoded.indices)


def name(text: pa.Array) -> pa.Array:
    plain = words(text)
    short = _replacing(pc.replace_substring_regex(plain, " i$", " 1"), _FIRM_WORDS)
    return pc.if_else(pc.equal(short, ""), plain, short)


def address(text: pa.Array) -> pa.Array:
    return _replacing(words(text), _STREET_WORDS)


def gender(text: pa.Array) -> pa.Array:
    return _replacing(words(text), _GENDERS)


def code(text: pa.Array) -> pa.Array:
    """Leading zeros go, since spreadsheets lose them."""
    plain = words(pc.replace_substring_regex(text, r"^(\d+)\.0$", r"\1"))
    plain = _without(_keeping(plain, text_buffers(plain)[1] != 32), _FILLER_CODE)
    return pc.if_else(pc.equal(plain, "0"), plain, pc.ascii_ltrim(plain, "0"))


def postal_code(text: pa.Array) -> pa.Array:
    return code(pc.replace_substring_regex(text, r"^(\d{5})-\d{4}$", r"\1"))


def phone(text: pa.Array) -> pa.Array:
    """The last nine digits, which country codes and trunk prefixes seldom reach."""
    number = _digits(pc.replace_substring_regex(text, r"(?i)(\.0| ?(x|ext\.?|#) ?\d+)$", ""))
    return _without(pc.utf8_slice_codeunits(_without(number, _FILLER_CODE), -9), r"^(0*|9*|.{0,4})$")


def email(text: pa.Array) -> pa.Array:
    return _without(pc.utf8_lower(text), _FILLER_EMAIL)


def url(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(pc.utf8_lower(text), r"^(https?://)?(www\.)?|/+$", "")


def number(text: pa.Array) -> pa.Array:
    """The last mark is the decimal one, unless it is a comma before three digits."""
    text = pc.replace_substring_regex(text, r"[,.](\d{1,2}|\d{4,})$|\.(\d{3})$", r"_\1\2")
    text = pc.replace_substring(pc.replace_substring_regex(text, "[,. ']", ""), "_", ".")
    return pc.replace_substring_regex(text, r"\.0+$|(\.\d*[1-9])0+$", r"\1")


def date(text: pa.Array, *, day_first: bool, latest_year: int) -> pa.Array:
    """As YYYYMMDD. What is no date keeps its digits, since it may be one with a typo."""
    moments = parse_moments(text, day_first=day_first, latest_year=latest_year)
    days = from_numpy((moments.micros // DAY).astype(np.int32)).view(pa.date32())
    digits = _digits(pc.if_else(from_numpy(moments.fits), days.cast(pa.string()), text))
    return pc.if_else(pc.or_(pc.is_in(digits, _FILLER_DATES), pc.starts_with(digits, "9999")), "", digits)


def _digits(text: pa.Array) -> pa.Array:
    return _keeping(text, _IS_DIGIT[text_buffers(text)[1]])


def _keeping(text: pa.Array, is_kept: np.ndarray) -> pa.Array:
    """With only these of its bytes."""
    if is_kept.all():
        return text
    offsets, data = text_buffers(text)
    kept_before = np.zeros(len(data) + 1, np.int32)
    np.cumsum(is_kept, out=kept_before[1:])
    return text_from_buffers(kept_before[offsets], data[is_kept])


def _without(text: pa.Array, pattern: str) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(text, pattern), "", text)


def _replacing(text: pa.Array, replacements: Mapping[str, str]) -> pa.Array:
    split = pc.split_pattern(text, " ")
    found = pc.index_in(split.values, pa.array(list(replacements)))
    if found.null_count == len(found):
        return text
    replaced = pc.coalesce(pa.array(list(replacements.values())).take(found), split.values)
    return words(pc.binary_join(pa.ListArray.from_arrays(split.offsets, replaced), " "))

"""Names of people, and gender."""

from assay.values.classes.model import LETTER, Clue, DataClass, compiled
from assay.values.classes.vocabulary import plain, words

NAME = rf"{LETTER}+(?:[ '.,-]{{1,2}}{LETTER}+)*\.?"
_FEW_WORDS = rf"{LETTER}+(?:[ '-]{LETTER}+){{0,2}}"
_SEVERAL_WORDS = rf"{LETTER}+(?:['-]{LETTER}+)?(?:[ .,]{{1,2}}{LETTER}+(?:['-]{LETTER}+)?){{1,4}}\.?"
_SURNAME_AFFIX = r"(?:mc|o'|van |von |fitz).{3,}|.{3,}(?:sson|[nrld]sen|[wvn]sk[iay]|[oe]va?|enko|escu|poulos|mann|vic)"
_TITLES = frozenset(["mr", "mrs", "ms", "miss", "dr", "prof", "sir", "herr", "frau"])
_PLACE_WORDS = r"\b(?:street|st|road|rd|avenue|county|city|park|school|university|hospital|center|inc|ltd|llc|co)$"
_NAMESAKES = "county|city|town|suburb|district|place|street|station|school|company|brand|make|product|model|storm"
_GENDER_WORDS = (
    "male|female|man|woman|men|women|boy|girl|männlich|weiblich|homme|femme|hombre|mujer|masculino|fem[ei]nino"
)


def _is_given_name(value: str) -> bool:
    return plain(value) in words("given_names")


def _is_surname(value: str) -> bool:
    name = plain(value)
    is_compound = bool(compiled(r"-[a-z]").search(value))  # as in Local-gov, which only ends as a surname does
    return name in words("surnames") or (not is_compound and bool(compiled(_SURNAME_AFFIX).fullmatch(name)))


def _is_full_name(value: str) -> bool:
    """Tells whether the value starts with a given name or a title, or has one after a comma, and is not a place."""
    name = plain(value)
    parts = name.partition(",")[2].split() or name.split()
    if not parts or not (parts[0] in words("given_names") or parts[0] in _TITLES):
        return False
    return not compiled(_PLACE_WORDS).search(name)


def _name(name: str, label: str, header: str, *clues: Clue) -> DataClass:
    return DataClass(name, label, NAME, clues, header, personal=True, closed=False, namesakes=_NAMESAKES)


_GIVEN = r"(?:first|given|fore|christian|middle|f) ?name|vorname|pr[eé]nom|voornaam"
_FAMILY = r"(?:last|family|sur|maiden|l) ?name|nachname|apellido|cognome|achternaam"

CLASSES = (
    _name(
        "first_name",
        "first name",
        _GIVEN,
        Clue((2, 20), 0.03, _FEW_WORDS, _is_given_name, share=0.2),
        Clue((1, 30), 1, _FEW_WORDS),
    ),
    _name(
        "last_name",
        "last name",
        _FAMILY,
        Clue((2, 24), 0.03, _FEW_WORDS, _is_surname, share=0.15),
        Clue((1, 30), 1, _FEW_WORDS),
    ),
    _name(
        "full_name",
        "full name",
        r"(?:full|person|contact|employee|patient|first and (?:last|sur)) ?name|^name",
        Clue((5, 50), 0.05, _SEVERAL_WORDS, _is_full_name, share=0.3),
    ),
    DataClass(
        "gender",
        "gender",
        rf"(?i:{_GENDER_WORDS}|[mfwdxuo]|non-?binary|divers|other|unknown)",
        (
            Clue((3, 10), 0.02, sign=lambda v: bool(compiled(_GENDER_WORDS).fullmatch(v.lower())), share=0.5),
            Clue((1, 10), 1),
        ),
        header="gender|sex|geschlecht|sexe|sexo",
        personal=True,
        closed=False,
    ),
)

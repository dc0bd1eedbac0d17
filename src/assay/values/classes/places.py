"""Countries, addresses, coordinates, and the languages and times of places."""

from functools import cache

from assay.values.classes.model import DIGITS, LETTER, Clue, DataClass, compiled
from assay.values.classes.people import NAME
from assay.values.classes.standards import country_codes, country_names, former_country_codes, language_codes
from assay.values.classes.vocabulary import listed, plain, words

# A third of all pairs of letters are a country, so a few codes are evidence only if they are much used ones.
_COMMON_COUNTRIES = "US|GB|UK|DE|FR|ES|IT|NL|BE|CH|AT|SE|NO|DK|FI|PL|PT|IE|CA|MX|BR|AR|CN|JP|KR|IN|AU|NZ|ZA|RU|TR|SG"
_COMMON_LANGUAGES = "en|de|fr|es|it|pt|nl|sv|da|pl|ru|zh|ja|ko|ar|eng|ger|deu|fre|fra|spa|ita|por|rus|chi|zho|jpn"

_DISTINCTIVE_POSTCODES = "|".join(
    [
        r"[A-Z]{1,2}\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}",  # United Kingdom
        r"[ABCEGHJ-NPRSTVXY]\d[A-Z] ?\d[A-Z]\d",  # Canada
        r"[1-9]\d{3} (?!KG|KM|MB|GB|KB|MM|CM|ML|MG|AD|BC|AM|PM)[A-Z]{2}",  # Netherlands
        r"\d{5}-\d{4}",  # United States
    ]
)
_STREET_KINDS = (
    "street|st|avenue|ave|av|road|rd|boulevard|blvd|drive|dr|lane|ln|way|court|ct|place|pl|crescent|cres|circuit|"
    "circle|close|terrace|highway|hwy|parkway|pkwy|square|sq|trail|broadway|gardens|grove|parade|plaza"
)
_STREET = (
    rf"\b(?:{_STREET_KINDS})\b|\b(?:rue|calle|avenida|rua|via|viale|piazza|chemin|allee|paseo|ul|ulica|po box) "
    r"|(?:strasse|str|weg|gasse|platz|allee|straat|laan|gracht|gatan|vagen|gade|vej|veien|katu) \d"
)
_STREET_HEADER = r"street|address|addr|stra(?:ss|ß)e|adresse|direcci[oó]n|indirizzo|adres"


@cache
def _country_names() -> frozenset[str]:
    names = {plain(name) for name in country_names()}
    return frozenset(names | {name.partition(",")[0] for name in names} | words("country_aliases"))


@cache
def _time_zones() -> frozenset[str]:
    import zoneinfo

    return frozenset(zoneinfo.available_timezones())


def _is_street(value: str) -> bool:
    return bool(compiled(_STREET).search(plain(value)))


def _ends_as_street(value: str) -> bool:
    return bool(compiled(rf" (?:{_STREET_KINDS})$").search(plain(value)))


def _is_language(value: str) -> bool:
    return value.replace("_", "-").partition("-")[0].lower() in language_codes()


def _coordinate(name: str, header: str, limit: int) -> DataClass:
    return DataClass(
        name,
        name,
        r"[-+]?(?:\d{1,3}(?:[.,]\d*)?|[.,]\d+)(?:[eE]-\d+)?",
        (Clue((3, 24), 1, types=("decimal",)),),
        header,
        verify=lambda value: abs(float(value.replace(",", "."))) <= limit,
    )


CLASSES = (
    DataClass(
        "us_state",
        "US state",
        r"[a-zA-Z][a-zA-Z .]+",
        (Clue((2, 2), 0.12, "[a-zA-Z]{2}", share=0.8), Clue((4, 24), 0.01, sign=listed("us_states"))),
        header="state",
        verify=listed("us_states"),
        # Such columns often hold the provinces of a few foreign customers too.
        closed=False,
    ),
    DataClass(
        "country_code",
        "country code",
        "[a-zA-Z]{2,3}",
        (
            Clue((2, 2), 0.4, share=0.75),
            Clue((2, 2), 0.05, sign=lambda value: bool(compiled(_COMMON_COUNTRIES).fullmatch(value)), share=0.6),
            Clue((3, 3), 0.05, "[A-Z]{2,3}"),
            Clue((2, 3), 1),
        ),
        header=r"country|nation|nationality|iso|cntry|ctry|land|pays|pa[ií]s",
        verify=lambda value: value.upper() in country_codes() or value.upper() in former_country_codes(),
    ),
    DataClass(
        "country",
        "country name",
        rf"{LETTER}[^\d]+",
        (Clue((3, 50), 0.02, sign=lambda value: plain(value) in _country_names(), share=0.6),),
        header=r"country|nation|land|pays|pa[ií]s",
        verify=lambda value: plain(value) in _country_names(),
        closed=False,
    ),
    DataClass(
        "city",
        "city",
        NAME,
        (Clue((3, 30), 0.02, sign=listed("cities"), share=0.25), Clue((3, 30), 1)),
        header=r"city|town|suburb|stadt|ort|ville|ciudad",
        closed=False,
    ),
    DataClass(
        "postal_code",
        "postal code",
        r"(?i:(?:[A-Z]{1,2}[ -]?)?(?:\d{3,7}|\d{2,5}[ -]\d{2,4})|\d{9}|\d{4} ?[A-Z]{2}|[A-Z]\d{4}[A-Z]{3}"
        r"|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|[A-Z]\d[\dW] ?[A-Z\d]{4})",
        (
            Clue((6, 10), 0.05, f"(?i:{_DISTINCTIVE_POSTCODES})"),
            # Five digits alone could be anything, but not beside ZIP+4 codes.
            Clue((5, 10), 0.01, r"\d{5}(?:-\d{4})?", lambda value: len(value) == 10, share=0.1),
            Clue((3, 10), 1, types=DIGITS),
        ),
        header=r"zip|zipcode|post ?code|postal|postalcode|plz|postleitzahl|cep|pin ?code|eircode|postnummer",
        personal=True,
        closed=False,
    ),
    DataClass(
        "street_address",
        "street address",
        rf"(?s:.*{LETTER}.*)",
        (
            Clue((6, 100), 0.05, r"(?=\D*\d)\S+(?:\s+\S+){1,14}", _is_street, share=0.4),
            Clue((6, 60), 0.05, r"\S+(?: \S+){1,3}", _ends_as_street, share=0.6),
            Clue((6, 100), 1, rf"\d+\w?,? {LETTER}{{2}}.+|{LETTER}\D+ \d+ ?\w?"),
        ),
        header=_STREET_HEADER,
        personal=True,
        closed=False,
    ),
    _coordinate("latitude", "lat|latitude|breitengrad", 90),
    # Some sources count east from 0 to 360.
    _coordinate("longitude", "lon|lng|long|longitude|längengrad", 360),
    DataClass(
        "language_code",
        "language code",
        r"[a-zA-Z]{2,3}(?:[-_][a-zA-Z0-9]{2,8})*",
        (
            Clue((2, 2), 0.3, "[a-z]{2}(?:[-_][A-Z]{2})?", share=0.8),
            Clue((2, 3), 0.04, "[a-z]{2,3}", lambda value: bool(compiled(_COMMON_LANGUAGES).fullmatch(value)), 0.5),
            Clue((5, 10), 0.05, "[a-z]{2}(?:[-_][A-Z][a-z]{3})?(?:[-_][A-Z]{2})?"),
            Clue((2, 10), 1),
        ),
        header="language|lang|locale|sprache",
        verify=_is_language,
        closed=False,
    ),
    DataClass(
        "time_zone",
        "time zone",
        r"[A-Za-z][\w+/-]+",
        (Clue((7, 32), 0.01, r"(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|Etc|US)/\S+|UTC"),),
        header="time ?zone|tz",
        verify=lambda value: value in _time_zones(),
        # The list is the system's, and may lack the newest zones and the oldest aliases.
        closed=False,
    ),
)

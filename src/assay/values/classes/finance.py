"""Numbers of accounts, companies, securities and products."""

from assay.values.classes.checksums import digits_of, passes_luhn, stdnum, weighted
from assay.values.classes.model import DIGITS, Clue, DataClass, compiled
from assay.values.classes.standards import country_codes, currency_codes

_ISSUERS = "|".join(
    [
        r"4\d{12}(?:\d{3}){0,2}",  # Visa
        r"(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}",  # Mastercard
        r"3[47]\d{13}",  # American Express
        r"3(?:0[0-59]|[689]\d)\d{11}(?:\d{2,5})?",  # Diners Club
        r"35\d{14,17}|(?:2131|1800)\d{11}",  # JCB
        r"220[0-5]\d{12,15}",  # Mir, BORICA
        r"(?:5[06-8]|6\d|8[12])\d{14,17}",  # Discover, UnionPay, RuPay, Maestro
        r"(?:5018|5020|5038|5893|6304|6759|676[1-3])\d{9,11}",  # Short Maestro numbers
        r"(?:9792|8600|9860)\d{12}",  # Troy, Uzcard, Humo
    ]
)
_COMMON_CURRENCIES = frozenset(["USD", "EUR", "GBP", "JPY", "CHF", "CAD", "AUD", "CNY", "INR", "BRL", "MXN", "SEK"])
_passes_gtin = weighted(10, 1, 3)
_passes_isbn_10 = weighted(11, *range(1, 11))


def has_card_issuer(value: str) -> bool:
    """Tells whether the digits have the prefix and length of a known card network."""
    return bool(compiled(_ISSUERS).fullmatch(digits_of(value.removesuffix(".0")).decode()))


def is_card_number(value: str) -> bool:
    return has_card_issuer(value) and _passes_card_check(value)


def _passes_card_check(value: str) -> bool:
    return passes_luhn(value.removesuffix(".0"))


def _is_iban(value: str) -> bool:
    from stdnum import iban

    # The national checks also demand a bank from a list, which ages.
    return bool(iban.is_valid(value, check_country=False))


def _may_be_isbn(value: str) -> bool:
    if value[-1] in "xX":
        return True
    return _passes_gtin(value) if len(digits_of(value)) == 13 else _passes_isbn_10(value)


def _is_typical_bic(value: str) -> bool:
    """Tells a BIC from a word in capitals, by the code of a head office or a digit that is usual in its location."""
    return value.endswith("XXX") or value[6] in "23"


def _has_vin_check_digit(value: str) -> bool:
    digits = value.translate(str.maketrans("ABCDEFGHJKLMNPRSTUVWXYZ", "12345678123457923456789"))
    check = "0123456789X".find(value[8])
    return weighted(11, 2, 3, 4, 5, 6, 7, 8, 9, 0, 10, 2, 3, 4, 5, 6, 7, 8, remainders=(check,))(digits)


_CREDIT_CARD = DataClass(
    "credit_card",
    "payment card number",
    r"\d(?:[ \xa0.-]?\d){11,18}(?:\.0)?",
    (
        Clue((13, 23), 0.1, r"\d{4}[\d \xa0-]+(?:\.0)?", is_card_number, share=0.5, types=(*DIGITS, "decimal")),
        Clue((13, 23), 1, r"\d{4}[\d \xa0-]+(?:\.0)?", passes_luhn, types=DIGITS),
    ),
    header="card|creditcard|cardnumber|cc|ccn|pan",
    verify=_passes_card_check,
    personal=True,
    sensitive=True,
)
IBAN = DataClass(
    "iban",
    "bank account (IBAN)",
    r"[a-zA-Z]{2} ?\d\d(?:[ \xa0.-]?[a-zA-Z0-9]){11,30}",
    (Clue((15, 42), 5e-4, share=0.3),),
    header="iban",
    verify=lambda value: _is_iban(value.replace("\xa0", "")),
    personal=True,
    sensitive=True,
)

CLASSES = (
    _CREDIT_CARD,
    IBAN,
    DataClass(
        "bic",
        "bank code (BIC)",
        r"[a-zA-Z0-9]{4} ?[a-zA-Z]{2} ?[a-zA-Z0-9]{2}(?: ?[a-zA-Z0-9]{3})?",
        (Clue((8, 11), 0.1, r"[A-Z]{6}[A-Z0-9]{2}(?:[A-Z0-9]{3})?", _is_typical_bic, share=0.4), Clue((8, 14), 1)),
        header="bic|swift",
        verify=lambda value: value.replace(" ", "")[4:6].upper() in country_codes(),
    ),
    DataClass(
        "vat_number",
        "VAT number",
        r"[a-zA-Z]{2}[\w .+*/-]{2,20}",
        (Clue((8, 22), 0.15, r"[A-Z]{2}[A-Z -]{0,2}\d[\d .-]{5,}[A-Z\d ]{0,5}", lambda v: v[:2] in country_codes()),),
        header="vat|vatin|ust|tva|iva|btw",
        verify=stdnum("vatin"),
        # Within its country a number is rightly written without the prefix, and then cannot be checked.
        closed=False,
    ),
    DataClass(
        "isin",
        "security number (ISIN)",
        r"[a-zA-Z]{2}[a-zA-Z0-9]{9}\d",
        (Clue((12, 12), 0.15, r"[A-Z]{2}[A-Z]{0,5}\d\w+"),),
        header="isin",
        verify=stdnum("isin"),
    ),
    DataClass(
        "currency_code",
        "currency code",
        "[a-zA-Z]{3}",
        (Clue((3, 3), 0.05, "[A-Z]{3}"), Clue((3, 3), 5e-4, sign=lambda value: value.upper() in _COMMON_CURRENCIES)),
        header="currency|ccy|curr",
        verify=lambda value: value.upper() in currency_codes(),
        # The list drops withdrawn currencies, which older rows rightly hold.
        closed=False,
    ),
    DataClass(
        "isbn",
        "book number (ISBN)",
        r"(?:97[89][ -]?)?(?:\d[ -]?){9}[\dxX]",
        (Clue((10, 17), 0.2, sign=_may_be_isbn, types=DIGITS),),
        header="isbn",
        verify=stdnum("isbn"),
    ),
    DataClass(
        "issn",
        "journal number (ISSN)",
        r"\d{4}[ -]?\d{3}[\dxX]",
        (Clue((9, 9), 0.15),),
        header="issn",
        verify=stdnum("issn"),
    ),
    DataClass(
        "gtin",
        "barcode (EAN, UPC, GTIN)",
        # Eleven digits are a UPC that was stored as a number.
        r"\d{8}|\d(?:[ -]?\d){10,13}",
        (Clue((8, 8), 0.2, sign=_passes_gtin, types=DIGITS), Clue((12, 17), 0.2, sign=_passes_gtin, types=DIGITS)),
        header="gtin|ean|upc|barcode",
        verify=_passes_gtin,
    ),
    DataClass(
        "imei",
        "mobile device number (IMEI)",
        r"\d(?:[ -]?\d){13,15}",
        (Clue((15, 18), 0.2, r"(?:01|35|86|99)(?:[ -]?\d){13}", passes_luhn, types=DIGITS),),
        header="imei",
        verify=stdnum("imei"),
        personal=True,
    ),
    DataClass(
        "vin",
        "vehicle number (VIN)",
        r"(?i:[A-HJ-NPR-Z0-9]{17})",
        # Only some markets demand the check digit, so it is evidence and no condition.
        (Clue((17, 17), 0.1, r"\d*[A-Z]\w*", _has_vin_check_digit, share=0.5), Clue((17, 17), 1)),
        header="vin|chassis",
    ),
)

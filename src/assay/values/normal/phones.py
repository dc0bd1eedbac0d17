"""Normal forms of telephone numbers."""

import re
from typing import NamedTuple

from assay.values.normal.text import tidy

# The library would also spell out letters, and take the first of two numbers.
_ONE_NUMBER = re.compile(
    r"(?i)(?:tel[.:]? ?)?(?P<number>[+(\d][+\d ()./–‑-]{4,40}(?:[,;]? ?(?:x|ext[.=]?|#) ?\d{1,6})?)"
)
_ALTERNATIVE = re.compile(r"(?:\d[^\d/]*){8}/|\d.*\+")


class Phone(NamedTuple):
    text: str
    international: str
    country: str | None
    calling_code: str
    national_number: str
    extension: str | None


def normal_phone(text: str, country: str | None = None) -> Phone | None:
    """Returns a valid number in E.164, then any extension. `country` is the code for numbers that name none."""
    import phonenumbers

    found = _ONE_NUMBER.fullmatch(tidy(text))
    if not found or _ALTERNATIVE.search(found["number"]):
        return None
    try:
        number = phonenumbers.parse(found["number"] if country else re.sub("^00", "+", found["number"]), country)
    except phonenumbers.NumberParseException:
        return None
    if not phonenumbers.is_valid_number(number):
        return None
    national = phonenumbers.national_significant_number(number)
    region = phonenumbers.region_code_for_number(number)
    return Phone(
        f"+{number.country_code}{national}" + (f" ext. {number.extension}" if number.extension else ""),
        phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.INTERNATIONAL),
        None if region == phonenumbers.REGION_CODE_FOR_NON_GEO_ENTITY else region,
        str(number.country_code),
        national,
        number.extension,
    )

"""Finds the country that a code or a name stands for."""

import gettext
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from assay.values.classes.vocabulary import plain
from assay.values.normal.text import tidy
from assay.values.placeholders import could_be_placeholder

_LANGUAGES = "ar bg cs da de el es fi fr he hr hu id it ja ko nb nl pl pt pt_BR ro ru sk sv th tr uk vi zh_CN zh_TW"
_OTHER_NAMES = {
    "AE": ["UAE"],
    "BN": ["Brunei"],
    "CD": ["DR Congo", "DRC", "Democratic Republic of the Congo"],
    "CI": ["Ivory Coast"],
    "CV": ["Cape Verde"],
    "FM": ["Micronesia"],
    "GB": ["UK", "Great Britain", "Britain", "England", "Scotland", "Wales", "Northern Ireland", "Großbritannien"],
    "IE": ["Republic of Ireland"],
    "KR": ["Republic of Korea"],
    "MM": ["Burma"],
    "MO": ["Macau"],
    "NL": ["Holland"],
    "PS": ["Palestine"],
    "RU": ["Russia", "Russland", "Россия"],
    "SZ": ["Swaziland"],
    "TL": ["East Timor"],
    "TR": ["Turkey"],
    "VA": ["Vatican", "Vatican City", "Holy See"],
}
_OF_SEVERAL = {"korea", "virgin islands", "america", "guyane"}
"""These may mean more than one country, although some language uses them for just one."""


class Country(NamedTuple):
    alpha2: str
    alpha3: str
    numeric: str | None
    name: str


def normal_country(text: str) -> Country | None:
    """Looks up an ISO 3166 code, or a name in a much used language. It mends no misspelling: Iran is not Iraq."""
    text = tidy(text)
    if could_be_placeholder(text) and text not in ("NA", "NR"):  # Namibia and Nauru
        return None
    key = _key(text)
    return _in_english().get(key) or (None if key in _OF_SEVERAL else _translated().get(key))


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    words = re.findall(r"\w+", plain(name).replace("&", " and "))
    return " ".join("saint" if word == "st" and len(words) > 1 else word for word in words if word != "the")


@cache
def _countries() -> dict[Country, list[str]]:
    import pycountry

    countries = {Country("XK", "XKX", None, "Kosovo"): ["Kosovo"]}  # in wide use, though not assigned by ISO
    for entry in pycountry.countries:
        names = [name for field in ("common_name", "name", "official_name") if (name := dict(entry).get(field))]
        countries[Country(entry.alpha_2, entry.alpha_3, entry.numeric, names[0])] = names
    return countries


@cache
def _in_english() -> dict[str, Country]:
    return _unambiguous(
        (name, country)
        for country, names in _countries().items()
        for name in (*filter(None, country), *names, *_OTHER_NAMES.get(country.alpha2, ()))
    )


@cache
def _translated() -> dict[str, Country]:
    import pycountry

    catalogues = [gettext.translation("iso3166-1", pycountry.LOCALES_DIR, [code]) for code in _LANGUAGES.split()]
    return _unambiguous(
        (catalogue.gettext(name), country)
        for country, names in _countries().items()
        for name in names
        for catalogue in catalogues
    )


def _unambiguous(names: Iterable[tuple[str, Country]]) -> dict[str, Country]:
    meanings: dict[str, set[Country]] = {}
    for name, country in names:
        meanings.setdefault(_key(name), set()).add(country)
    return {key: countries.pop() for key, countries in meanings.items() if key and len(countries) == 1}

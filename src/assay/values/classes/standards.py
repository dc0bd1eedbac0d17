"""ISO code lists, read from pycountry's data files: importing the package would slow every start."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path


def _entries(standard: str) -> list[dict[str, str]]:
    package = find_spec("pycountry")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'pycountry'")
    path = Path(package.origin).with_name("databases") / f"iso{standard}.json"
    entries: list[dict[str, str]] = json.loads(path.read_bytes())[standard]
    return entries


def _column(standard: str, *fields: str) -> frozenset[str]:
    return frozenset(entry[field] for entry in _entries(standard) for field in fields if field in entry)


@cache
def country_codes() -> frozenset[str]:
    """Returns the two- and three-letter codes, with those that the EU and others use for the UK, Greece and Kosovo."""
    return _column("3166-1", "alpha_2", "alpha_3") | {"UK", "EL", "XI", "EU", "XK", "XKX", "XKK"}


@cache
def former_country_codes() -> frozenset[str]:
    return _column("3166-3", "alpha_2", "alpha_3")


@cache
def country_names() -> frozenset[str]:
    return _column("3166-1", "name", "common_name", "official_name")


@cache
def currency_codes() -> frozenset[str]:
    return _column("4217", "alpha_3")


@cache
def language_codes() -> frozenset[str]:
    """Returns the codes of languages that have a two-letter one. Too many three-letter words name another."""
    major = [entry for entry in _entries("639-3") if "alpha_2" in entry]
    return frozenset(entry.get(field, "und") for entry in major for field in ("alpha_2", "alpha_3", "bibliographic"))

"""Addresses and identifiers that computers use."""

import json
from functools import cache

from assay.values.classes.model import LETTER, Clue, DataClass
from assay.values.classes.standards import country_codes

_ALPHANUMERIC = r"[^\x00-/:-@\[-`{-\x7f]"
_LABEL = rf"{_ALPHANUMERIC}+(?:-+{_ALPHANUMERIC}+)*"
_DOMAIN = rf"(?:{_LABEL}\.)+(?:{LETTER}{{2,}}|[xX][nN]--[-a-zA-Z0-9]+)"
_ATOM = r'[^\x00-\x20"(),.:;<>@\[\\\]\x7f]+'
_HEX = "[0-9a-fA-F]"
_OCTET = r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"
_IPV4 = rf"(?:{_OCTET}\.){{3}}{_OCTET}"
UUID_SHAPE = rf"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}"


def _is_ip_address(value: str) -> bool:
    if ":" not in value:
        return True
    import ipaddress

    try:
        ipaddress.IPv6Interface(value)
    except ValueError:
        return False
    return True


def _is_json(value: str) -> bool:
    try:
        json.loads(value, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True


@cache
def _known_endings() -> frozenset[str]:
    generic = {"com", "org", "net", "edu", "gov", "info", "biz", "app", "dev", "xyz", "eu", "example"}
    file_types = {"py", "md", "sh", "rs", "cc", "so", "ps", "ml", "pm", "tf"}
    return frozenset(generic | {code.lower() for code in country_codes() if len(code) == 2} - file_types)


SECRET = DataClass("secret", "password or key", r"(?s:.+)", (), "", personal=True, sensitive=True, closed=False)
"""This class has no clues, since `secret_names.py` decides it."""

CLASSES = (
    DataClass(
        "email",
        "email address",
        rf'(?:{_ATOM}(?:\.{_ATOM})*|"[^"]+")@(?:{_DOMAIN}|\[[\w:.]+\])',
        (Clue((6, 254), 1e-4),),
        header="e?mail",
        personal=True,
    ),
    DataClass(
        "url",
        "web address",
        rf"(?:[a-zA-Z][a-zA-Z0-9+.-]*://[^\s/?#]+|file://|{_DOMAIN}(?::\d+)?)(?:[/?#][^\r\n]*)?|(?:mailto|tel|urn):\S+",
        (Clue((8, 8000), 1e-4, rf"(?:[a-zA-Z][a-zA-Z0-9+.-]*://|(?i:www)\.|{_DOMAIN}/)\S+"),),
        header="url|link|website",
    ),
    DataClass(
        "domain",
        "domain name",
        rf"(?:[*_]\w*\.)*{_DOMAIN}\.?",
        (Clue((4, 253), 0.02, r"[^\s.@/]+\.[^\s@/]+", lambda v: v.rpartition(".")[2].lower() in _known_endings()),),
        header="domain|host|hostname|website",
        closed=False,
    ),
    DataClass(
        "ip_address",
        "IP address",
        rf"{_IPV4}(?:/\d\d?)?|{_HEX}*:{_HEX}*:[0-9a-fA-F:.]*(?:%\w+)?(?:/\d+)?",
        (
            # Version numbers and outline numbers look the same, but begin with a single digit.
            Clue((3, 49), 0.01, r"\d{2,3}\.[\d./]+|[0-9a-fA-F]*:\S+", share=0.6),
            Clue((7, 18), 1),
        ),
        header="ip|ipv|ipaddress|host|dns|gateway",
        verify=_is_ip_address,
        personal=True,
    ),
    DataClass(
        "mac_address",
        "MAC address",
        rf"{_HEX}{{1,2}}(?:[:-]{_HEX}{{1,2}}){{5}}|{_HEX}{{4}}(?:\.{_HEX}{{4}}){{2}}|{_HEX}{{12}}",
        (Clue((14, 17), 1e-4, r"(?=.*[a-fA-F])(?:\w\w(?:[:-]\w\w){5}|\w{4}\.\w{4}\.\w{4})"), Clue((12, 17), 1)),
        header="mac|bssid",
        personal=True,
    ),
    DataClass(
        "uuid",
        "UUID",
        rf"(?:urn:uuid:)?{UUID_SHAPE}|\{{{UUID_SHAPE}\}}|{_HEX}{{32}}",
        (
            Clue((36, 45), 1e-4),
            # Without dashes, only the version and variant digits tell a UUID from a hash.
            Clue((32, 32), 0.15, r"\w{12}[1-8]\w{3}[89abAB]\w{15}"),
        ),
        header="uuid|guid",
    ),
    DataClass(
        "json",
        "JSON text",
        r'(?s:[\[{"].*)|-?\d[\d.eE+-]*|true|false|null',
        (Clue((2, 20_000), 0.01, r"(?s:\{.*\}|\[.*\])"),),
        header="json",
        verify=_is_json,
    ),
    SECRET,
)

"""Parses and writes the vendor's XML. Input is not trusted, and output is well-formed whatever the data holds."""

import re
from datetime import datetime
from decimal import Decimal
from xml.etree.ElementTree import Element, indent, tostring

from assay.compat.safe_xml import parse_xml
from assay.errors import AssayError

NAMESPACE = "http://www.ibm.com/investigate/api/iaapi"
MOST_BYTES = 4 << 20
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def parse(content: bytes | str) -> Element:
    return parse_xml(content, "The content", "In text, write < as &lt; and & as &amp;.", NAMESPACE)


def element(tag: str, /, *children: Element | str | None, **attributes: object) -> Element:
    """Makes an element. Children and attributes that are None are left out, and a string child is its text."""
    made = Element(tag, {name: _as_text(value) for name, value in attributes.items() if value is not None})
    for child in children:
        if isinstance(child, str):
            made.text = _as_text(child)
        elif child is not None:
            made.append(child)
    return made


def document(root: Element) -> str:
    named = Element(f"iaapi:{root.tag}", {"xmlns:iaapi": NAMESPACE, **root.attrib})
    named.extend(root)
    indent(named, "    ")
    # A parser would read a bare CR as LF.
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(named, "unicode").replace("\r", "&#13;") + "\n"


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    return _NOT_IN_XML.sub(lambda found: found[0].encode("unicode_escape").decode(), str(value))


def described(node: Element) -> str:
    return f"{node.tag} {node.get('name')!r}" if node.get("name") else node.tag


def required(node: Element, name: str) -> str:
    if not (value := node.get(name, "").strip()):
        raise AssayError(f"{described(node)} needs the attribute {name}.")
    return value


def one_of(node: Element, name: str, choices: tuple[str, ...], default: str | None = None) -> str:
    """Returns the choice that an attribute names in any letter case. Without a default, the attribute is required."""
    given = node.get(name, default).strip() if default else required(node, name)
    if chosen := next((choice for choice in choices if choice.casefold() == given.casefold()), None):
        return chosen
    raise AssayError(f"{name}={given!r} in {described(node)} is not supported. Choose from: {', '.join(choices)}.")


def flag(node: Element, name: str, *, default: bool = False) -> bool:
    return one_of(node, name, ("true", "false"), _as_text(default)) == "true"


def number(text: str, name: str) -> Decimal:
    if not re.fullmatch(r"[-+]?([0-9]{1,38}(\.[0-9]{0,38})?|\.[0-9]{1,38})([eE][-+]?[0-9]{1,2})?", text.strip()):
        raise AssayError(f"{name} takes a number, such as 99.5; not {text!r}.")
    return Decimal(text)


def whole_number(text: str, name: str, least: int = 1, most: int = 2**31 - 1) -> int:
    if not re.fullmatch(r"[0-9]{1,19}", text.strip()) or not least <= int(text) <= most:
        raise AssayError(f"{name} takes a whole number from {least} to {most:,}; not {text!r}.")
    return int(text)

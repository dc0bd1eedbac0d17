"""Reads a layout file (`FileSchema`), and translates it into options of the steps that read and write."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from assay.compat.safe_xml import parse_xml
from assay.compat.spectrum import MOST_BYTES
from assay.documents import read_small_file
from assay.errors import AssayError

_TYPES = ("linesequential", "fixedwidth", "delimited")
_CHARACTERS = {
    "LineSeparator": {"default": "\n", "unix": "\n", "windows": "\r\n", "mac": "\r"},
    "FieldSeparator": {"comma": ",", "tab": "\t", "space": " ", "semicolon": ";", "period": ".", "pipe": "|"},
    "TextQualifier": {"none": "none", "single": "'", "double": '"'},
}
_ELEMENTS = {"Type", "Encoding", "RecordLength", "HasHeader", "Fields", *_CHARACTERS}
_ELEMENTS |= {f"Custom{name}" for name in _CHARACTERS}


@dataclass(frozen=True)
class LayoutField:
    name: str
    position: int | None
    length: int | None


@dataclass(frozen=True)
class FileSchema:
    type: str
    encoding: str
    line_separator: str
    delimiter: str
    quote: str
    header: bool | None
    record_length: int | None
    fields: list[LayoutField]

    def for_reading(self) -> dict[str, Any]:
        """Returns the options to change in a read step. None removes an option."""
        if self.type != "delimited":
            return self._fixed_width()
        options = {"use": "read", "widths": None, "trim": None, "short_lines": None, "exact_layout": True}
        if self.header is not None:
            options["header_row"] = None
        return options | self._delimited("names")

    def for_writing(self) -> dict[str, Any]:
        if self.type != "delimited":
            raise AssayError(f"Writing the Type {self.type} is not supported. Use the Type delimited.")
        if self.line_separator != "\n":
            raise AssayError("Writing with another LineSeparator than default or unix is not supported.")
        return self._delimited("columns") | ({"names": None} if self.fields else {})

    def _delimited(self, fields_as: str) -> dict[str, Any]:
        options: dict[str, Any] = {"delimiter": self.delimiter, "quote": self.quote, "encoding": self.encoding}
        if self.header is not None:
            options["header"] = self.header
        if self.fields:
            options[fields_as] = [field.name for field in self.fields]
        return options

    def _fixed_width(self) -> dict[str, Any]:
        """Characters that no field covers become unused columns, which the step reads and leaves out."""
        if not self.fields or not all(field.length for field in self.fields):
            raise AssayError(f"A layout of the Type {self.type} needs Fields, each with a Length.")
        starts = {}
        end = 1
        for field in self.fields:
            start = end if field.position is None else field.position
            if start < end:
                raise AssayError(f"The field {field.name!r} overlaps the one before. Positions count from 1.")
            starts[end] = f"(unused from {end})"
            starts[start] = field.name
            end = start + (field.length or 0)
        last = self.record_length + 1 if self.record_length else end
        if last < end:
            raise AssayError(f"The fields take {end - 1} characters, which is more than the RecordLength.")
        if last > end:
            starts[end] = f"(unused from {end})"
        return dict.fromkeys(["table", "delimiter", "quote", "escape", "exact_layout", "header_row"]) | {
            "use": "read-fixed-width",
            "widths": [after - start for start, after in itertools.pairwise([*starts, last])],
            "names": list(starts.values()),
            "columns": [field.name for field in self.fields],
            "header": bool(self.header),
            "encoding": self.encoding,
            "short_lines": self.type == "linesequential",
        }


def read_layout(path: Path) -> FileSchema:
    root = parse_xml(read_small_file(path, MOST_BYTES), str(path), "A layout starts with <FileSchema>.")
    try:
        return _parse(root)
    except AssayError as error:
        raise AssayError(f"{path}: {error}") from None


def _parse(root: Element) -> FileSchema:
    if root.tag != "FileSchema":
        raise AssayError("This is not a layout: its root element must be FileSchema.")
    for child in root:
        if child.tag not in _ELEMENTS and (len(child) or child.attrib or (child.text or "").strip()):
            raise AssayError(f"The element {child.tag} is not supported. Remove it.")
    settings = _settings(root)
    line_separator, delimiter, quote = (_characters(settings, name) for name in _CHARACTERS)
    if line_separator not in _CHARACTERS["LineSeparator"].values():
        raise AssayError("A CustomLineSeparator other than 0A, 0D or 0D0A is not supported.")
    fields = [_field(_settings(each)) for child in root if child.tag == "Fields" for each in child]
    if all(field.position is not None for field in fields):
        fields.sort(key=lambda field: field.position or 0)
    return FileSchema(
        type=_choice(settings, "Type", _TYPES),
        encoding=settings.get("Encoding", "UTF-8"),
        line_separator=line_separator,
        delimiter=delimiter,
        quote=quote,
        header=_choice(settings, "HasHeader", ("true", "false")) == "true" if "HasHeader" in settings else None,
        record_length=_number(settings, "RecordLength"),
        fields=fields,
    )


def _settings(element: Element) -> dict[str, str]:
    given = element.attrib | {child.tag: child.text or "" for child in element}
    return {name: text.strip() for name, text in given.items() if text.strip()}


def _field(settings: dict[str, str]) -> LayoutField:
    if "Name" not in settings:
        raise AssayError("Each field needs a Name.")
    return LayoutField(settings["Name"], _number(settings, "Position"), _number(settings, "Length"))


def _number(settings: dict[str, str], name: str) -> int | None:
    text = settings.get(name)
    if text and not (text.isdecimal() and len(text) < 10):
        raise AssayError(f"{name} takes a whole number, not {text!r}.")
    return int(text) if text else None


def _choice(settings: dict[str, str], name: str, choices: tuple[str, ...]) -> str:
    """Returns a setting in lower case. The first choice is the default."""
    text = settings.get(name, choices[0])
    if text.lower() not in choices:
        raise AssayError(f"The {name} {text!r} is not supported. Choose from: {', '.join(choices)}.")
    return text.lower()


def _characters(settings: dict[str, str], name: str) -> str:
    choice = _choice(settings, name, (*_CHARACTERS[name], "custom"))
    if choice != "custom":
        return _CHARACTERS[name][choice]
    try:
        # NULs are dropped, so that 003B means 3B.
        characters = bytes.fromhex(settings.get(f"Custom{name}", "")).decode("ascii").replace("\0", "")
    except ValueError:
        characters = ""
    if not characters or (len(characters) > 1 and name != "LineSeparator"):
        raise AssayError(f"Custom{name} takes one ASCII character in hexadecimal, such as 3B.")
    return characters

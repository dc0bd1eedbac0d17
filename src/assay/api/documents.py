"""A rules file, a job or a match model that a caller gives as a path, or as a dict in the file's form."""

import datetime
import decimal
import enum
import os
import uuid
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

import yaml

from assay.documents import Document, parse_document, read_document
from assay.errors import AssayError

_WRITTEN_AS_TEXT = (str, int, float, decimal.Decimal, datetime.date, datetime.time, uuid.UUID, os.PathLike)
_TO_PYTHON = ("tolist", "to_list", "to_pylist", "as_py")
"""The methods by which NumPy, pandas, Polars and Arrow turn a column or a single value into plain Python."""


class _ObjectDocument(Document):
    def error(self, line: int, message: object, name: str | None = None) -> AssayError:
        """Leaves out the line, which is one of YAML that the caller has never seen."""
        return AssayError(f"{self.path}, in {name!r}: {message}" if name else f"{self.path}: {message}")


def as_document(given: object, noun: str) -> Document:
    """A dict is written as YAML and parsed, so that it means exactly what a file would and has the same limits.

    Messages call it `<noun>`, and its relative paths start at the working folder.
    """
    if isinstance(given, str | os.PathLike):
        return read_document(Path(given).expanduser())
    if not isinstance(given, Mapping):
        raise AssayError(f"Give the {noun} as a path or a dict, not as a {type(given).__name__}.")
    text = yaml.dump(dict(given), Dumper=_Dumper, sort_keys=False)
    parsed = parse_document(text.encode(), Path(f"<{noun}>"))
    return _ObjectDocument(parsed.path, parsed.content, parsed.root)


class _Dumper(yaml.SafeDumper):
    def represent_nothing(self, _: None) -> yaml.Node:
        """In Assay's files, the word `null` is text."""
        return self.represent_scalar("tag:yaml.org,2002:null", "")

    def represent_other(self, value: Any) -> yaml.Node:
        if isinstance(value, enum.Enum):
            return self.represent_data(value.value)
        if isinstance(value, _WRITTEN_AS_TEXT):
            return self.represent_str(str(value))
        if isinstance(value, Mapping):
            return self.represent_dict(dict(value))
        if isinstance(value, Set):
            return self.represent_list(sorted(value, key=str))
        if isinstance(value, list | tuple | range):
            return self.represent_list(value)
        for method in _TO_PYTHON:
            if hasattr(type(value), method):
                return self.represent_data(getattr(value, method)())
        raise AssayError(f"A {type(value).__name__} cannot stand here. Use text, numbers, dates, lists and dicts.")


_Dumper.add_representer(type(None), _Dumper.represent_nothing)
_Dumper.add_representer(set, _Dumper.represent_other)
_Dumper.add_representer(bytes, _Dumper.represent_other)
_Dumper.add_multi_representer(object, _Dumper.represent_other)

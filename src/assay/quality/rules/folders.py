"""Finds the rules files that a path, a folder or a pattern stands for."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from assay import reach
from assay.documents import MOST_BYTES, Document, parse_document, read_document
from assay.errors import AssayError
from assay.quality.rules.imported.formats import MARKS, format_of
from assay.quality.rules.imported.translation import FoundDocument

_SUFFIXES = (".yml", ".yaml", ".json")
_GENERATED = ("target", "dbt_packages", "dbt_modules", "uncommitted", "node_modules", "venv")
"""These folders hold copies, results and other projects."""
_KEYS = "|".join(["rules|tables", *(mark for name, mark in MARKS.items() if name != "contract")])
_MAY_HOLD_RULES = re.compile(rf"""(?m)^\W?({_KEYS})["']? *:|"expectations"\s*:|\bDataContract\b|^\s*\{{?\s*"rules":""")
"""Other files are not even parsed, so that one with a mistake in it, or with data, does no harm."""


def rules_files_at(path: Path) -> list[Document]:
    """Of the files in a folder, or that fit a pattern, it gives those that hold rules."""
    if os.path.isdir(path):  # noqa: PTH112 Path.is_dir raises an error for a name that is too long.
        reach.current.admit(path)
        paths = list(_below(path))
    elif re.search(r"[*?]", str(path)) and not os.path.lexists(path):
        reach.current.admit(path)
        paths = [Path(each) for each in glob.iglob(str(path), recursive=True)]  # noqa: PTH207
    else:
        return [read_document(path)]
    candidates = (each for each in sorted(paths) if each.suffix.lower() in _SUFFIXES and reach.current.allows(each))
    if documents := [document for each in candidates if each.is_file() and (document := _with_rules(each))]:
        return documents
    raise AssayError(f"There is no rules file in {path}.")


def _below(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _GENERATED]
        yield from (Path(parent, name) for name in files)


def _with_rules(path: Path) -> Document | None:
    try:
        with reach.open_file(path) as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise AssayError(f"Cannot read {path}: {error.strerror or error}.") from None
    if not _MAY_HOLD_RULES.search(content.decode("utf-16" if b"\0" in content[:4] else "utf-8", "replace")):
        return None
    root = parse_document(content, path).root
    is_own = isinstance(root, dict) and ("rules" in root or isinstance(root.get("tables"), dict))
    return FoundDocument(path, content, root) if is_own or format_of(root) else None

"""Finds the rules files that a path, a folder or a pattern stands for."""

import itertools
import os
import re
from pathlib import Path

from assay.documents import Document, parse_document, read_document
from assay.errors import AssayError
from assay.quality.rules.file import RulesDocument
from assay.quality.rules.file_search import files_below, files_fitting, start_of
from assay.quality.rules.imported.arguments import misspelt
from assay.quality.rules.imported.formats import MARKS, format_of
from assay.quality.rules.imported.translation import FoundDocument, Translation

MOST_BYTES_IN_ALL = 64 << 20
_SUFFIXES = (".yml", ".yaml", ".json")
_KEYS = "|".join(
    ["rules|tables|metrics|dismiss|accept|optional", *(mark for name, mark in MARKS.items() if name != "contract")]
)
_MAY_HOLD_RULES = re.compile(
    rf"""(?m)^\W?({_KEYS})["']? *:|"expectations"\s*:|\bDataContract\b|^\s*\{{?\s*"(rules|tables)":"""
)
"""Other files are not even parsed, so that one with a mistake in it, or with data, does no harm."""
_FIRST_WORD = re.compile(r"(?m)^(\w+)[^:\n]{0,200}:")
_KEYS_LOOKED_AT = 20
_USUAL_WORDS = ("rules", "models", "seeds", "snapshots", "sources", "checks", "dataset")


def rules_files_at(path: Path) -> list[Document]:
    """Of the files in a folder, or that fit a pattern, it gives those that hold rules."""
    if os.path.isdir(path):  # noqa: PTH112 Path.is_dir raises an error for a name that is too long.
        paths = files_below(path, _SUFFIXES)
    elif re.search(r"[*?]", str(path)) and not os.path.lexists(path):
        paths = files_fitting(path, _SUFFIXES)
    else:
        return [read_document(path)]
    documents, size = [], 0
    for document in filter(None, map(_with_rules, paths)):
        documents.append(document)
        if (size := size + len(document.content)) > MOST_BYTES_IN_ALL:
            raise AssayError(f"The rules files in {path} have more than {MOST_BYTES_IN_ALL >> 20} MB. Name fewer.")
    if not documents:
        raise AssayError(f"There is no rules file in {path}.")
    return documents


def _with_rules(path: Path) -> Document | None:
    content = start_of(path)
    text = content.decode("utf-16" if b"\0" in content[:4] else "utf-8", "replace")
    if _MAY_HOLD_RULES.search(text):
        root = parse_document(content, path).root
        if _is_own(root) or format_of(root):
            return FoundDocument(path, content, root, is_on_disk=True)
    for key in itertools.islice(_FIRST_WORD.finditer(text), _KEYS_LOOKED_AT):
        if reason := misspelt(key[1], _USUAL_WORDS):
            out = Translation(FoundDocument(path, content, None))
            out.settings["partial"] = True
            out.skip("A file", text.count("\n", 0, key.start()) + 1, reason)
            return out.result()
    return None


def _is_own(root: object) -> bool:
    if not isinstance(root, dict):
        return False
    if "rules" in root or isinstance(root.get("tables"), dict):
        return True
    metrics = root.get("metrics") or ()  # Those of dbt have no `value`.
    return root.keys() <= {*RulesDocument.known_keys()} and all("value" in (each or ()) for each in metrics)

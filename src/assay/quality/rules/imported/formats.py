"""Tells which tool a rules file was written for. A tool's module is imported only when a file needs it."""

import importlib
import re
from collections.abc import Mapping, Sequence

from assay.documents import Document
from assay.quality.rules.imported.translation import Translation

MARKS = {
    "contract": "apiVersion|kind",
    "great_expectations": "expectations",
    "soda_contract": "dataset",
    "soda": r"checks|(checks|configurations) for .+|for each \w+ .+|filter .+\]",
    "dbt": "models|seeds|snapshots|sources|unit_tests|data_tests|profile",
}
"""For each module, the keys at the top of a file that only its tool uses."""


def format_of(root: object) -> str | None:
    """Names the module that translates a file. It gives None for Assay's own files, and for what is no rules file."""
    keys = [str(key) for key in root] if isinstance(root, Mapping) else []
    if "rules" in keys or "tables" in keys:
        return None
    return next((name for name, mark in MARKS.items() if any(re.fullmatch(mark, key) for key in keys)), None)


def translate_all(documents: Sequence[Document]) -> list[Document]:
    """Gives each file as one of Assay's. A tool's files are read together, since dbt's refer to each other."""
    formats = [format_of(document.root) for document in documents]
    translations = {index: Translation(documents[index]) for index, name in enumerate(formats) if name}
    for name in dict.fromkeys(filter(None, formats)):
        own = [translation for index, translation in translations.items() if formats[index] == name]
        importlib.import_module(f"{__package__}.{name}").translate(*own)
    return [translations[index].result() if index in translations else each for index, each in enumerate(documents)]

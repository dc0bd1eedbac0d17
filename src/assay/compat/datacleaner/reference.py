"""Translates dictionaries, synonym catalogs and string patterns into the options of steps."""

import re
from typing import Any

from assay.compat.datacleaner.configuration import resource_path
from assay.compat.datacleaner.datastores import encoding_of
from assay.compat.datacleaner.markup import XmlNode
from assay.compat.datacleaner.use import Use
from assay.errors import AssayError

_RUN = re.compile(r"(?P<number>[#\d]+)|(?P<mixed>\?+)|(?P<upper>[A-Z]+)|(?P<lower>[^\W\d_A-Z]+)|.", re.DOTALL)
_RUN_PATTERNS = {"number": r"\d+", "mixed": r"[\pL\d]*(?:\pL\d|\d\pL)[\pL\d]*", "lower": r"[^\PL\p{Lu}]+"}


def entries(use: Use, kind: str, name: str) -> dict[str, Any]:
    """Returns the options that give a step the entries of a dictionary or a synonym catalog."""
    node = use.configuration.entry(kind, name)
    options: dict[str, Any] = {"case_sensitive": node.flag("case-sensitive", True)}
    with node.blaming():
        if node.tag.startswith("text-file-"):
            return {"file": resource_path(node.value("filename")), "encoding": encoding_of(node), **options}
        if node.tag == "value-list-dictionary":
            return {"values": [value.text for value in node.all("value")], **options}
        if not node.tag.startswith("datastore-"):
            raise _unsupported(node)
        paths = [node.value("column-path" if kind == "dictionary" else "master-term-column-path")]
        paths += [path.text.strip() for path in node.all("synonym-column-path")]
        places = list(map(use.configuration.datastore(node.value("datastore-name")).locate, paths))
        table, *others = {table for table, _ in places}
        if others:
            raise AssayError("The columns of a synonym catalog must be in one table.")
        columns = [table.column(name) for _, name in places]
    return {"with": use.read(table, columns), "with_columns": columns, **options}


def pattern(use: Use, name: str) -> str:
    """Returns a string pattern as a regular expression that must match the whole cell."""
    node = use.configuration.entry("string pattern", name)
    if node.tag == "simple-pattern":
        return "".join(map(_run_pattern, _RUN.finditer(node.value("expression"))))
    if node.tag != "regex-pattern":
        raise _unsupported(node)
    expression = node.value("expression")
    return expression if node.flag("match-entire-string", True) else f"(?s:.*)(?:{expression})(?s:.*)"


def _run_pattern(run: re.Match[str]) -> str:
    if run.lastgroup == "upper":
        return rf"\p{{Lu}}{{{len(run[0])}}}"
    return _RUN_PATTERNS.get(run.lastgroup or "", re.escape(run[0]))


def _unsupported(node: XmlNode) -> AssayError:
    return node.error(f"A <{node.tag}> is not supported. Put its entries into a text file.")

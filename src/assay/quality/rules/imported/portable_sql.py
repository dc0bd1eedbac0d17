"""Accepts SQL that was written for some warehouse only if it means the same in all of them, and so in DuckDB."""

import re
from collections.abc import Iterator
from typing import Any

from assay.engine.binder import Node, parse
from assay.engine.expressions import MOST_CHARACTERS, children, name_of
from assay.errors import AssayError
from assay.quality.rules.imported.translation import NotCheckedError

_FUNCTIONS = re.compile(
    r"[-+*/%]|\|\||!?~~\*?|regexp_matches|abs|round|floor|ceil(ing)?|trunc|sign|sqrt|pow(er)?|exp|ln|mod|nullif|if"
    r"|lower|upper|[lr]?trim|length|char(acter)?_length|left|right|substr(ing)?|replace|position|strpos|starts_with"
    r"|split_part|count(_star|_if)?|countif|sum|avg|min|max|median|(stddev|var)_(pop|samp)|bool_(and|or)"
    r"|row_number|rank|dense_rank|lag|lead|now|current_date|date_part|date_trunc|year|month|day"
    r"|to_(second|minute|hour|day|week|month|year)s"
)
"""Left out are those on which warehouses disagree: `concat` and `greatest` on nulls, `log` on its base, and so on."""
_TYPES = re.compile(
    r"(?i)date|timestamp|datetime|time|interval|text|varchar|string|bool(ean)?|(small|big)?int(eger|64)?"
)
_FRACTIONAL_TYPES = re.compile(r"(?i)double|decimal|numeric")
_DATE_PARTS = ("year", "quarter", "month", "day", "hour", "minute")
"""Warehouses start the week on different days, and number its days differently."""


def portable_expression(text: str) -> str:
    """Returns the expression, ready to stand inside another."""
    text = text.strip()
    _vet(f"SELECT {text}")
    return f"{text}\n" if "--" in text else text


def portable_query(text: str) -> str:
    text = text.strip().rstrip(";")
    _vet(text)
    return f"{text}\n" if "--" in text else text


def _vet(sql: str) -> None:
    try:
        tree = parse(sql) if len(sql) <= MOST_CHARACTERS and "\0" not in sql else {"error": True}
        nodes = list(_nodes(tree))
    except (AssayError, RecursionError):
        raise NotCheckedError("its SQL is nested too deeply") from None
    if tree["error"]:
        raise NotCheckedError("DuckDB cannot read its SQL")
    if "\\\\" in sql or ("\\" in sql and "~" not in sql):  # Only PostgreSQL has ~, and it leaves backslashes alone.
        raise NotCheckedError("warehouses differ on backslashes in SQL")
    for node in nodes:
        if doubt := _doubt(node):
            raise NotCheckedError(f"its SQL has {doubt}, which depends on the warehouse")


def _nodes(part: Any) -> Iterator[Node]:
    for child in children(part):
        yield child
        yield from _nodes(child)


def _doubt(node: Node) -> str | None:
    if node["class"] == "TYPE":
        is_bare_decimal = node["type_name"].upper() == "DECIMAL" and not any(children(node))
        is_known = _TYPES.fullmatch(node["type_name"]) or _FRACTIONAL_TYPES.fullmatch(node["type_name"])
        return None if is_known and not is_bare_decimal else f"a cast to {node['type_name'].lower()}"
    if node["type"] in ("ARRAY_EXTRACT", "ARRAY_SLICE"):
        return "a subscript"
    if node["class"] not in ("FUNCTION", "WINDOW"):
        return None
    name = name_of(node)
    if not _FUNCTIONS.fullmatch(name):
        return f"{name}()" if name.isidentifier() else name
    if name == "/" and not any(map(_is_fractional, _nodes(node))):
        return "a division that may be of whole numbers"
    if name in ("date_part", "date_trunc"):
        part = next(children(node), {}).get("literal", {}).get("text", "")
        return None if part.lower() in _DATE_PARTS else f"this use of {name}()"
    return None


def _is_fractional(node: Node) -> bool:
    if node["class"] == "TYPE":
        return bool(_FRACTIONAL_TYPES.fullmatch(node["type_name"]))
    return bool(node["class"] == "CONSTANT" and node["literal"]["kind"] == "NUMERIC")

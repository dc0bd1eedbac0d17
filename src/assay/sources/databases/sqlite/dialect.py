"""SQLite's SQL. It has no decimals, dates or regular expressions, and any cell may hold a value of any type."""

import copy
import re
from typing import Self

from assay.sources.databases.catalog import CatalogColumn
from assay.sources.databases.dialect import COMMON_SQL, Query, SqlDialect
from assay.sources.databases.terms import SqlTerm, TermKind, doubts_of, kind_of

# The mathematical functions are missing from some builds. A float beyond 2 ** 53 has no fraction.
_TRUNC = "CASE WHEN abs({0}) < 1e18 THEN CAST(CAST({0} AS INTEGER) AS REAL) ELSE {0} END"
_SPELLINGS = {
    **{construct: sql for construct, sql in COMMON_SQL.items() if not re.search("LIKE|decimal", construct)},
    "GLOB": "({0} GLOB {1})",  # its LIKE ignores letter case
    "a blank text": "(ltrim({0}, {1}) = '')",
    "a comparison of texts": "({0} COLLATE BINARY)",
    "the order of texts": "({0} COLLATE BINARY)",
    "strpos": "instr({0}, {1})",
    "isfinite": "(abs({0}) < 9e999)",
    "exact integers": "{0}",
    "a number as a float": "CAST({0} AS REAL)",
    "a division of integers": "({0} / {1})",
    "trunc": _TRUNC,
    "floor": f"({_TRUNC} - ({{0}} < {_TRUNC}))",
    "ceil": f"({_TRUNC} + ({{0}} > {_TRUNC}))",
    "greatest": "max({0})",
    "least": "min({0})",
}
_STORED_AS = {"integer": "integer", "float": "real", "text": "text", "other": "blob"}
_LARGEST_SHIFT = 62
"""An integer constant holds this power of two."""


def is_plain_text(content: bytes) -> bool:
    """Tells whether SQLite's functions read a text as DuckDB's do. The reader lets SQL call this by its name."""
    return b"\0" not in content and content.decode(errors="ignore").encode() == content


class SqliteDialect(SqlDialect):
    spellings = _SPELLINGS
    doubts = dict.fromkeys(["upper", "lower"], "length(CAST({0} AS BLOB)) > length({0})")
    random = "random()"
    is_utf8 = True
    """In UTF-16, texts have another order."""

    def for_server(self, query: Query) -> Self:
        dialect = copy.copy(self)
        dialect.is_utf8 = query("PRAGMA encoding") == [(b"UTF-8",)]
        return dialect

    def column(self, column: CatalogColumn) -> SqlTerm:
        """A cell of another type than the column's is in doubt, so that type may be a guess."""
        name, kind = self.quote(column.name), kind_of(column.type)
        if column.sql != name or (kind == "text" and not self.is_utf8):
            raise self.unusable(column)
        doubts = doubts_of(f"typeof({name}) NOT IN ('{_STORED_AS[kind]}', 'null')", "a cell of another type")
        if kind != "text":
            return SqlTerm(name, column.type, doubts)
        # Calling Python is slow, so texts in plain ASCII are passed over. GLOB stops at a NUL.
        doubts += doubts_of(
            f"CASE WHEN {name} GLOB '*[^ -~]*' OR instr({name}, char(0)) "
            f"THEN NOT {is_plain_text.__name__}(CAST({name} AS BLOB)) END",
            "text with a NUL or invalid UTF-8",
        )
        # Without the plus, a column that is declared as a number would compare '12' as 12.
        return SqlTerm(f"(+{name})", column.type, doubts)

    def joinable(self, key: str, kind: TermKind) -> str:
        """The plus drops a key's type affinity. Where two sides differ in that, SQLite compares every pair of rows."""
        return f"(+{key})"

    def double(self, number: float) -> str:
        """SQLite may misread a decimal's last bit, so this writes an integer, and powers of two to scale it by."""
        whole, divisor = number.as_integer_ratio()
        zeros = max(whole.bit_length() - _LARGEST_SHIFT, 0)
        operator, shift = ("*", zeros) if zeros else ("/", divisor.bit_length() - 1)
        steps = [min(_LARGEST_SHIFT, shift - done) for done in range(0, shift, _LARGEST_SHIFT)]
        scaling = "".join(f" {operator} {1 << step}" for step in steps)
        return self.spell("a constant float", f"CAST({whole >> zeros} AS REAL){scaling}")

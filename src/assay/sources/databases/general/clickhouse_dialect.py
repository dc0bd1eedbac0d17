"""Plain SQL, but for the places where ClickHouse departs from it."""

import re

from assay.sources.databases.dialect import PLAIN_SQL, SqlDialect

_SPELLINGS = {
    # It reads 0.1 as a float, and would round a decimal to compare the two.
    **{construct: sql for construct, sql in PLAIN_SQL.items() if construct != "a constant decimal"},
    # Its own min and max of no rows are zero.
    "min": "minOrNull({0})",
    "max": "maxOrNull({0})",
}


class ClickHouseDialect(SqlDialect):
    spellings = _SPELLINGS

    def quote(self, name: str) -> str:
        return _between("`", name)

    def text(self, text: str) -> str:
        return _between("'", text)


def _between(mark: str, text: str) -> str:
    return mark + re.sub(rf"[{mark}\\]", r"\\\g<0>", text) + mark

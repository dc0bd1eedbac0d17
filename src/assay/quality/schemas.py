"""Names of tables with and without their schemas."""

from collections.abc import Sequence
from dataclasses import replace

from assay.sources import Found


def may_mean(name: str, table: str) -> bool:
    """Tells whether two names differ only in that one leaves out what the other puts before a dot."""
    name, table = f".{name.casefold()}", f".{table.casefold()}"
    return name.endswith(table) or table.endswith(name)


def own_schema_first(child: Found, tables: Sequence[Found]) -> list[Found]:
    """Lets the tables in the child's schema answer to their bare names, before any table that has such a name."""
    schema = child.name[: child.name.rfind(".") + 1]
    own = [each for each in tables if schema and each.name.startswith(schema)]
    return [*(replace(each, alias=each.name.removeprefix(schema)) for each in own), *tables]

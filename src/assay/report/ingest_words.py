"""A table group's results and status as words and rows, for the terminal and the page alike.

Results come as their JSON, since that is all that a client has.
"""

from collections.abc import Iterator
from typing import Any

from assay.report.text import counted

Row = dict[str, object]
Result = dict[str, Any]
_COUNTS = ("read", "captured", "inserted", "updated", "deleted", "expired", "exported")
_DIFFERENCES = {
    "missing": "missing from the copy",
    "extra": "only in the copy",
    "changed": "changed",
    "repeated": "repeated in the source",
}
_KEEPS_MORE = "keeps more"
_SPANS = (("d", 86_400), ("h", 3_600), ("min", 60))


class Count(int):
    """Shows with its thousands grouped, and lines up as a number."""

    def __str__(self) -> str:
        return f"{int(self):,}"


def count(value: int | None) -> Count | None:
    return None if value is None else Count(value)


def age(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    unit, length = next(((unit, length) for unit, length in _SPANS if seconds >= 2 * length), ("s", 1))
    return f"{max(int(seconds // length), 0):,} {unit}"


def size(byte_count: int) -> str:
    power = min(max(byte_count.bit_length() - 1, 0) // 10, 4)
    return f"{byte_count / 1024**power:,.1f} {'KMGT'[power - 1]}B" if power else counted(byte_count, "byte")


def title(result: Result) -> str:
    if "text" in result:
        return "Suggested table group"
    return "Verification" if "passed" in result else "Rollback" if "rollback" in result else "Ingestion"


def verdict(result: Result) -> str:
    if "text" in result:
        return "Read it over, and store it with `assay ingest add`."
    tables = result["tables"]
    if "passed" in result:
        if result["passed"] and (keeping := sum(agreement([table]) == _KEEPS_MORE for table in tables)):
            return f"The copy lacks nothing. In {counted(keeping, 'table')}, it keeps rows that have left the source."
        if result["passed"]:
            return f"The copy agrees with its source, in {counted(len(tables), 'table')}."
        unknown = sum(bool(table["error"]) for table in tables)
        failed, total = sum(not table["passed"] for table in tables) - unknown, counted(len(tables), "table")
        differing = (
            f"{failed:,} of {total} did not agree. If the source has changed since the last switch, run the group and "
            "verify again. `--step recrawl-data` loads a table anew."
        )
        return " ".join([f"{unknown:,} of {total} could not be compared."] * bool(unknown) + [differing] * bool(failed))
    waiting = result["standing"]["waiting_rows"]
    exported = sum(table["exported"] for table in tables)
    parts = [f"Exported {counted(exported, 'row')}." if result["steps"] == ["export"] else "Readers see nothing new."]
    if switched := sum(table["is_switched"] for table in tables):
        parts = [f"Switch {result['switch']} published {counted(switched, 'table')}."]
    return " ".join(parts + [f"Waiting for a merge: {counted(waiting, 'row')}."] * bool(waiting))


def agreement(tables: list[Result]) -> str:
    """A table that is meant to keep deleted rows may pass its verification, and yet not equal its source."""
    if not all(table["passed"] for table in tables):
        return "differs"
    return _KEEPS_MORE if any(table[kind]["count"] for table in tables for kind in _DIFFERENCES) else "agrees"


def listings(result: Result) -> list[tuple[str, list[Row]]]:
    """Each with its heading."""
    if "text" in result:
        return []
    tables = result["tables"]
    if "passed" in result:
        found = [("Tables", _without_zeros(list(map(_compared, tables)))), ("Differences", list(_differences(tables)))]
    else:
        written = [_written(table, is_refused=bool(result["breaches"])) for table in tables]
        found = [("Tables", _without_zeros(written)), ("Broken rules", result["breaches"])]
    found.append(("Notes", [{"table": table["name"], "note": note} for table in tables for note in table["notes"]]))
    return [(heading, rows) for heading, rows in found if rows]


def columns(rows: list[Row]) -> dict[str, bool]:
    """Those that have something to say, and whether each holds counts."""
    cells = {name: [row[name] for row in rows if row[name] is not None] for name in rows[0]}
    return {name: isinstance(values[0], Count) for name, values in cells.items() if values}


def _written(table: Result, *, is_refused: bool) -> Row:
    is_held = is_refused and any(table[name] for name in ("inserted", "updated", "deleted"))
    states = {"stopped": table["error"], "switched": table["is_switched"], "held back": is_held}
    return {
        "table": table["name"],
        **{name: Count(table[name]) for name in _COUNTS},
        "published": count(table["rows"]),
        "state": next((state for state, is_so in states.items() if is_so), None),
    }


def _compared(table: Result) -> Row:
    return {
        "table": table["name"],
        "source": None if table["error"] else Count(table["source_rows"]),
        "copy": None if table["error"] else Count(table["copy_rows"]),
        **{kind: Count(table[kind]["count"]) for kind in _DIFFERENCES},
        "expired": Count(table["expired"]),
        "verdict": "not compared" if table["error"] else agreement([table]),
    }


def _without_zeros(rows: list[Row]) -> list[Row]:
    idle = [name for name in (*_COUNTS, *_DIFFERENCES) if not any(row.get(name) for row in rows)]
    return [{name: value for name, value in row.items() if name not in idle} for row in rows]


def _differences(tables: list[Result]) -> Iterator[Row]:
    for table in tables:
        for kind, words in _DIFFERENCES.items():
            if keys := table[kind]["keys"]:
                listed = "; ".join(", ".join("null" if part is None else part for part in key.values()) for key in keys)
                rest = table[kind]["count"] - len(keys)
                named = f"{', '.join(keys[0])}: {listed}" + (f" and {rest:,} more" if rest else "")
                yield {"table": table["name"], "what": words, "keys": named}

"""Keys and links as phrases, worded alike in the terminal and on the page."""

from collections.abc import Iterator, Sequence

from assay.relations.model import ForeignKey, Keys, NearKey, Offenders
from assay.report.text import counted, share, visible

EVIDENCE = {"values": "values", "range": "range of ids", "hierarchy": "hierarchy", "names": "names"}


def column_list(columns: Sequence[str]) -> str:
    names = ", ".join(map(visible, columns))
    return names if len(columns) == 1 else f"({names})"


def place(table: str, columns: Sequence[str]) -> str:
    return f"{visible(table)}{'.' if len(columns) == 1 else ' '}{column_list(columns)}"


def coverage(link: ForeignKey) -> str:
    return share(link.checked - link.orphans.count, link.checked)


def flaws(key: NearKey) -> Iterator[tuple[str, Offenders]]:
    if key.repeated.count:
        yield f"{counted(key.repeated.count, 'row')} share their value with another", key.repeated
    if key.missing.count:
        yield f"missing in {counted(key.missing.count, 'row')}", key.missing


def summary(keys: Keys) -> str:
    orphans = sum(link.orphans.count for link in keys.foreign_keys)
    near_keys = sum(len(table.near_keys) for table in keys.tables)
    parts = [counted(len(keys.tables), "table"), counted(len(keys.foreign_keys), "link")]
    parts += [counted(count, noun) for count, noun in ((orphans, "orphan"), (near_keys, "near-key")) if count]
    return " · ".join(parts)

"""Keys and links as phrases, worded alike in the terminal and on the page."""

from collections.abc import Iterator, Sequence

from assay.phrases import counted
from assay.quality.key_words import key_list
from assay.relations.model import ForeignKey, Keys, NearKey, Offenders, TableKeys
from assay.report.text import printable, row_list, share, visible

EVIDENCE = {"values": "values", "range": "range of ids", "hierarchy": "hierarchy", "names": "names"}
_BROKEN = "declared, broken"


def column_list(columns: Sequence[str]) -> str:
    names = ", ".join(map(visible, columns))
    return names if len(columns) == 1 else f"({names})"


def place(table: str, columns: Sequence[str]) -> str:
    return f"{visible(table)}{'.' if len(columns) == 1 else ' '}{column_list(columns)}"


def coverage(link: ForeignKey) -> str:
    return share(link.checked - link.orphans.count, link.checked)


def where(offenders: Offenders, most: int) -> str:
    return printable(key_list(offenders.keys, offenders.count, most)) or row_list(offenders.rows, offenders.count, most)


def has_declarations(keys: Keys) -> bool:
    """Without any, as in files, it tells nothing that a key or link is not declared."""
    return any(table.declared_keys for table in keys.tables) or any(link.declared for link in keys.foreign_keys)


def standing(keys: Keys, link: ForeignKey) -> str:
    """Says whether a link is declared. A sample may lack an orphan's parent, and so proves no declaration wrong."""
    if not link.declared:
        return "not declared" if has_declarations(keys) else ""
    is_sampled = any(table.sample for table in keys.tables if table.name == link.references)
    return _BROKEN if link.orphans.count and not is_sampled else "declared"


def key_groups(keys: Keys, table: TableKeys) -> list[tuple[str, list[list[str]]]]:
    """Gives the keys that hold: the declared ones, and then the others. Each group has words that say which it is."""
    declared = [key.columns for key in table.declared_keys if key.holds]
    groups = {"declared": declared, "not declared" if has_declarations(keys) else "": table.all_keys[len(declared) :]}
    return [(label, group) for label, group in groups.items() if group]


def flaws(key: NearKey) -> Iterator[tuple[str, Offenders]]:
    if key.repeated.count:
        yield f"{counted(key.repeated.count, 'row')} share their value with another", key.repeated
    if key.missing.count:
        yield f"missing in {counted(key.missing.count, 'row')}", key.missing


def broken_declarations(keys: Keys) -> int:
    broken_keys = sum(not key.holds for table in keys.tables for key in table.declared_keys)
    return broken_keys + sum(standing(keys, link) == _BROKEN for link in keys.foreign_keys)


def summary(keys: Keys) -> str:
    orphans = sum(link.orphans.count for link in keys.foreign_keys)
    near_keys = sum(len(table.near_keys) for table in keys.tables)
    parts = [counted(len(keys.tables), "table"), counted(len(keys.foreign_keys), "link")]
    if has_declarations(keys) and keys.foreign_keys:
        parts[-1] += f", {sum(link.declared for link in keys.foreign_keys):,} declared"
    parts += [
        counted(count, noun)
        for count, noun in (
            (broken_declarations(keys), "broken declaration"),
            (orphans, "orphan"),
            (near_keys, "near-key"),
        )
        if count
    ]
    return " · ".join(parts)

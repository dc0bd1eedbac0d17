"""Tests the keys and foreign keys that a database declares, and sets them beside those that were found.

A declaration may not hold: SQLite by default enforces no foreign key, and PostgreSQL lets one be NOT VALID.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from assay.relations.columns import KeyColumn
from assay.relations.keys import KeySearch
from assay.relations.model import ForeignKey, NearKey, Offenders
from assay.relations.offenders import Auditor
from assay.sources import Loaded

_NONE = Offenders(0, [], [])


def declared_keys(loaded: Loaded, search: KeySearch, auditor: Auditor) -> Iterator[NearKey]:
    found = {frozenset(key.columns) for key in search.keys if key.is_exact}
    for columns in dict.fromkeys(search.named(key) for key in loaded.log.declared().keys):
        if frozenset(columns) in found:
            yield NearKey([column.label for column in columns], _NONE, _NONE)
        elif columns:
            yield auditor.near_key(columns, is_declared=True)


def with_declared_links(
    loaded: Loaded, search: KeySearch, found: Sequence[ForeignKey], parents: Mapping[str, KeySearch], auditor: Auditor
) -> list[ForeignKey]:
    """Gives a table's declared links, and those that were found for other columns.

    `parents` has the tables of the same database that were read, by their names there.
    """
    declared: dict[tuple[tuple[KeyColumn, ...], ...], ForeignKey] = {}
    untested = []
    for reference in loaded.log.declared().references:
        columns = search.named(reference.columns)
        key = parents[reference.table].named(reference.table_columns) if reference.table in parents else ()
        if columns and key:
            link = auditor.link(columns, key, auditor.orphans(columns, key, is_declared=True))
            evidence = next((each.evidence for each in found if _ends(each) == _ends(link)), [])
            declared[columns, key] = replace(link, evidence=evidence, declared=True)
        else:
            untested.append(reference.table)
    if untested:
        tables = ", ".join(dict.fromkeys(untested))
        loaded.log.notes.append(
            f"Its declared links to {tables} were not tested, since their columns were not all read."
        )
    taken = [set(reference.columns) for reference in loaded.log.declared().references]
    return [*declared.values(), *(link for link in found if set(link.columns) not in taken)]


def _ends(link: ForeignKey) -> tuple[str, set[tuple[str, str]]]:
    return link.references, set(zip(link.columns, link.to, strict=True))

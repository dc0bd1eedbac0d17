"""The keys and references that are worth a rule: those that a database declares, and those that the rows show."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from assay.relations.keys import KeySearch
from assay.relations.model import ForeignKey
from assay.relations.offenders import Auditor
from assay.relations.run import find_links, search_table
from assay.sources import Loaded, ReadContext

KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|no|nr|num|number|code|ref|sku))$|[a-z](Id|ID|Key|No|key)$")


@dataclass(frozen=True)
class KeyConstraint:
    """Columns that are unique, or with a `parent`, whose values occur in that table's `parent_columns`."""

    columns: Sequence[str]
    reason: str
    """A sentence that holds none of the user's text."""
    parent: str | None = None
    parent_columns: Sequence[str] = ()


def find_constraints(
    tables: Sequence[Loaded], views: Collection[str], context: ReadContext
) -> dict[str, list[KeyConstraint]]:
    """Gives each table's keys, and then its references to these tables. A view only repeats those of its tables."""
    # A sample is unique by luck, and lacks most parents.
    searches = {each.name: search_table(each, context) for each in tables if not each.sample and each.name not in views}
    links = find_links(searches, Auditor(context, False, False))
    columns = {each.name: each.table.names for each in tables}
    references = {each.name: _references(each, columns, links) for each in tables}
    targets = {(each.parent, *each.parent_columns) for own in references.values() for each in own}
    constraints = {}
    for table in tables:
        keys = [KeyConstraint(key, "The database declares this key.") for key in table.log.declared().keys]
        keys = [key for key in keys if set(key.columns).issubset(table.table.names)]
        if not keys and table.name in searches:
            keys = list(_found_keys(table.name, searches[table.name], references[table.name], targets))
        constraints[table.name] = [*keys, *references[table.name]]
    return constraints


def _references(table: Loaded, columns: Mapping[str, list[str]], links: Sequence[ForeignKey]) -> list[KeyConstraint]:
    declared = table.log.declared().references
    references = [
        KeyConstraint(each.columns, "The database declares this reference.", each.table, each.table_columns)
        for each in declared
        if set(each.columns).issubset(columns[table.name])
        and set(each.table_columns).issubset(columns.get(each.table, ()))
    ]
    taken = {column for each in declared for column in each.columns}
    for link in links:
        if link.table == table.name and taken.isdisjoint(link.columns):
            references.append(KeyConstraint(link.columns, "These values are keys there.", link.references, link.to))
    return references


def _found_keys(
    name: str, search: KeySearch, references: Sequence[KeyConstraint], targets: Collection[tuple[str | None, ...]]
) -> Iterator[KeyConstraint]:
    """Gives the keys that others refer to, and the likeliest key if it has several columns and is no accident."""
    referring = {column for each in references for column in each.columns}
    for key in search.keys:
        columns = [column.label for column in key.columns]
        if not key.is_exact:
            continue
        is_made_of_ids = all(column in referring or KEY_NAME.search(column) for column in columns)
        if (name, *columns) in targets:
            yield KeyConstraint(columns, "Other rows refer to it, and no value repeats.")
        elif key is search.keys[0] and len(columns) > 1 and (key.is_deliberate or is_made_of_ids):
            yield KeyConstraint(columns, "Together they tell each row from the others.")

"""Finds the keys of every table in some sources, and the links between them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from assay.engine import Engine
from assay.relations.columns import KeyColumn, describe_columns
from assay.relations.composite import composite_links
from assay.relations.declared import declared_keys, with_declared_links
from assay.relations.keys import Key, KeySearch
from assay.relations.links import Proposal, can_refer, single_links
from assay.relations.model import ForeignKey, Keys, NearKey, TableKeys
from assay.relations.offenders import Auditor
from assay.relations.overlap import Samples
from assay.results import now
from assay.sources import Found, Loaded, ReadContext, find_all, load
from assay.sources.databases.source_table import database_table

_WORTH_NAMING = 1.5
"""A result lists only evidence of at least this weight."""


def search_table(loaded: Loaded, context: ReadContext) -> KeySearch:
    search = KeySearch(context.engine, describe_columns(loaded, context), loaded.table.rows)
    context.progress(f"Seeking keys of {loaded.name}", 0, None)
    search.run()
    return search


def find_links(searches: Mapping[str, KeySearch], auditor: Auditor, views: Collection[str] = ()) -> list[ForeignKey]:
    """Finds the foreign keys among tables whose keys have been sought. `searches` is by the tables' names.

    None of the `views` is a parent, since a view only shows the keys of its tables.
    """
    columns = {name: search.columns for name, search in searches.items()}
    keys = {name: search.keys for name, search in searches.items()}
    return list(_confirmed(_proposals(auditor.context.engine, columns, keys, views), auditor))


def find_keys(sources: Iterable[object], context: ReadContext, *, values: bool, show_sensitive: bool) -> Keys:
    all_found = find_all(sources, context)
    loads = {found.name: load(found, context) for found in all_found}
    searches = {name: search_table(loaded, context) for name, loaded in loads.items()}
    auditor = Auditor(context, values, show_sensitive)
    found_links = find_links(searches, auditor, {found.name for found in all_found if found.is_view})
    tables, links = [], []
    for name, loaded in loads.items():
        parents = {_own_name(each): searches[each.name] for each in all_found if each.location == loaded.location}
        own = [link for link in found_links if link.table == name]
        own = with_declared_links(loaded, searches[name], own, parents, auditor)
        tables.append(_table_keys(loaded, searches[name], own, auditor))
        links += own
    return Keys(context.engine.name, now(), values, tables, links)


def _own_name(found: Found) -> str:
    """Gives a table's name in its database. Its name in a result is longer if another source has one like it."""
    inside = database_table(found)
    return inside.table.name if inside else found.name


def _table_keys(loaded: Loaded, search: KeySearch, links: Sequence[ForeignKey], auditor: Auditor) -> TableKeys:
    declared = list(declared_keys(loaded, search, auditor))
    told = [set(key.columns) for key in declared]
    referring = [link.columns for link in links]
    near = [key for key in search.keys if not key.is_exact and set(_labels(key.columns)) not in told]
    # A reference that seldom repeats is not meant to be unique, unless the table has no better key.
    near = [key for key in near if key is search.keys[0] or _labels(key.columns) not in referring]
    return TableKeys(
        **loaded.description(),
        columns=loaded.table.names,
        keys=[_labels(key.columns) for key in search.keys if key.is_exact],
        near_keys=_with_own_faults(auditor.near_key(key.columns) for key in near),
        bounded=search.bounded,
        declared_keys=declared,
    )


def _with_own_faults(near_keys: Iterable[NearKey]) -> list[NearKey]:
    """Rows that are there twice break every key alike, and are reported for the likeliest."""
    first: dict[object, NearKey] = {}
    for key in near_keys:
        first.setdefault(tuple((each.count, *each.rows) for each in (key.repeated, key.missing)), key)
    return list(first.values())


def _labels(columns: Sequence[KeyColumn]) -> list[str]:
    return [column.label for column in columns]


def _proposals(
    engine: Engine, tables: Mapping[str, Sequence[KeyColumn]], keys: Mapping[str, Sequence[Key]], views: Collection[str]
) -> list[Proposal]:
    children = [column for columns in tables.values() for column in columns if can_refer(column)]
    if not children:
        return []
    samples, order = Samples(engine, children), {column: position for position, column in enumerate(children)}
    proposals = [*single_links(samples, tables, keys, views), *composite_links(samples, keys, views)]
    return sorted(proposals, key=lambda proposal: [order[column] for column in proposal.columns])


def _confirmed(proposals: Sequence[Proposal], auditor: Auditor) -> Iterator[ForeignKey]:
    context = auditor.context
    counted = context.engine.overlap(lambda each: auditor.orphans(each.columns, each.key), proposals)
    for done, (proposal, (checked, orphans)) in enumerate(zip(proposals, counted, strict=True), 1):
        context.progress("Counting orphans", done, len(proposals))
        if checked and (checked - orphans.count) / checked >= proposal.least_coverage:
            evidence = [kind for kind, weight in proposal.evidence.items() if weight >= _WORTH_NAMING]
            yield replace(auditor.link(proposal.columns, proposal.key, (checked, orphans)), evidence=evidence)

"""Finds the keys of every table in some sources, and the links between them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from assay.engine import Engine
from assay.relations.columns import KeyColumn, describe_columns
from assay.relations.composite import composite_links
from assay.relations.keys import Key, KeySearch
from assay.relations.links import Proposal, can_refer, single_links
from assay.relations.model import ForeignKey, Keys, NearKey, TableKeys
from assay.relations.offenders import Auditor
from assay.relations.overlap import Samples
from assay.results import now
from assay.sources import Loaded, ReadContext, find_all, load

_WORTH_NAMING = 1.5
"""A result lists only evidence of at least this weight."""


def search_table(loaded: Loaded, context: ReadContext) -> KeySearch:
    search = KeySearch(context.engine, describe_columns(loaded, context), loaded.table.rows)
    context.progress(f"Seeking keys of {loaded.name}", 0, None)
    search.run()
    return search


def find_links(searches: Mapping[str, KeySearch], auditor: Auditor) -> list[ForeignKey]:
    """Finds the foreign keys among tables whose keys have been sought. `searches` is by the tables' names."""
    columns = {name: search.columns for name, search in searches.items()}
    keys = {name: search.keys for name, search in searches.items()}
    return list(_confirmed(_proposals(auditor.context.engine, columns, keys), auditor))


def find_keys(sources: Iterable[object], context: ReadContext, *, values: bool, show_sensitive: bool) -> Keys:
    loads = (load(found, context) for found in find_all(sources, context))
    searches = [(loaded, search_table(loaded, context)) for loaded in loads]
    auditor = Auditor(context, values, show_sensitive)
    links = find_links({loaded.name: search for loaded, search in searches}, auditor)
    referring = {(link.table, *link.columns) for link in links}
    tables = []
    for loaded, search in searches:
        # A reference that seldom repeats is not meant to be unique, unless the table has no better key.
        near = [
            key.columns
            for key in search.keys
            if not key.is_exact and (key is search.keys[0] or (loaded.name, *_labels(key.columns)) not in referring)
        ]
        tables.append(
            TableKeys(
                **loaded.description(),
                columns=loaded.table.names,
                keys=[_labels(key.columns) for key in search.keys if key.is_exact],
                near_keys=_with_own_faults(map(auditor.near_key, near)),
                bounded=search.bounded,
            )
        )
    return Keys(context.engine.name, now(), values, tables, links)


def _with_own_faults(near_keys: Iterable[NearKey]) -> list[NearKey]:
    """Rows that are there twice break every key alike, and are reported for the likeliest."""
    first: dict[object, NearKey] = {}
    for key in near_keys:
        first.setdefault(tuple((each.count, *each.rows) for each in (key.repeated, key.missing)), key)
    return list(first.values())


def _labels(columns: Sequence[KeyColumn]) -> list[str]:
    return [column.label for column in columns]


def _proposals(
    engine: Engine, tables: Mapping[str, Sequence[KeyColumn]], keys: Mapping[str, Sequence[Key]]
) -> list[Proposal]:
    children = [column for columns in tables.values() for column in columns if can_refer(column)]
    if not children:
        return []
    samples, order = Samples(engine, children), {column: position for position, column in enumerate(children)}
    proposals = [*single_links(samples, tables, keys), *composite_links(samples, keys)]
    return sorted(proposals, key=lambda proposal: [order[column] for column in proposal.columns])


def _confirmed(proposals: Sequence[Proposal], auditor: Auditor) -> Iterator[ForeignKey]:
    context = auditor.context
    counted = context.engine.overlap(lambda each: auditor.orphans(each.columns, each.key), proposals)
    for done, (proposal, (checked, orphans)) in enumerate(zip(proposals, counted, strict=True), 1):
        context.progress("Counting orphans", done, len(proposals))
        coverage = (checked - orphans.count) / checked if checked else 0
        if coverage >= proposal.least_coverage:
            yield ForeignKey(
                table=proposal.columns[0].table,
                columns=_labels(proposal.columns),
                references=proposal.key[0].table,
                to=_labels(proposal.key),
                coverage=coverage,
                checked=checked,
                orphans=auditor.with_examples(orphans, proposal.columns, proposal.key),
                evidence=[kind for kind, weight in proposal.evidence.items() if weight >= _WORTH_NAMING],
            )

"""Foreign keys of one column: each column's likeliest parent, if any is likely enough."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from assay.engine import Engine
from assay.relations import evidence, names
from assay.relations.columns import UNLIKELY, KeyColumn
from assay.relations.excerpts import glance
from assay.relations.keys import Key
from assay.relations.overlap import SampleOverlap, Samples

# Evidence and odds are natural logarithms of the odds against chance, so they add up.
CONVINCING = 3.0
CLEAR_LEAD = 1.0
_OWN_ID_BONUS = 0.2
_SECOND_NAME_WEIGHT = 0.25
"""A name that points both to a table and to its key says little more than one that does either."""
_SECONDARY_KEY_DOUBT, _LONG_NAME_DOUBT, _PLAIN_NAME_DOUBT = 1, 1, 3
_LONGEST_ABBREVIATION = 3
_TABLES_WITHOUT_DOUBT = 10
_PARENTS_PER_TABLE = 5
_MANY_HITS = 20
_CLEAN, _DIRTY = 0.9, 0.5
"""The least coverage of a link that rests on one kind of evidence, and of one that has plenty."""
_SLACK = 0.05
"""A sample may fall this far short of the least coverage, since the exact count has the last word."""


@dataclass(frozen=True)
class Proposal:
    """A likely foreign key, which holds if an exact count finds its `least_coverage`."""

    columns: tuple[KeyColumn, ...]
    key: tuple[KeyColumn, ...]
    evidence: Mapping[str, float]
    odds: float
    least_coverage: float


def can_refer(column: KeyColumn) -> bool:
    return column.kind in ("whole", "code", "words", "date", "moment") and bool(column.sample)


def single_links(
    samples: Samples,
    tables: Mapping[str, Sequence[KeyColumn]],
    keys: Mapping[str, Sequence[Key]],
    views: Collection[str],
) -> list[Proposal]:
    judge = _Judge(samples.engine, tables, keys)
    rivals: dict[KeyColumn, list[Proposal]] = defaultdict(list)
    for table, columns in tables.items():
        if table in views:
            continue
        for parent in [*_parents(keys[table]), *_optional_codes(columns, keys[table])]:
            for overlap in samples.overlaps(parent):
                if proposal := judge.propose(overlap):
                    rivals[overlap.child].append(proposal)
    likeliest = {child: best for child, proposals in rivals.items() if (best := _best(proposals))}
    chosen = [_to_origin(best, rivals[child], likeliest) for child, best in likeliest.items()]
    return [proposal for proposal in chosen if not _is_redundant(proposal, chosen)]


def _parents(keys: Sequence[Key]) -> Iterator[KeyColumn]:
    for key in keys[:_PARENTS_PER_TABLE]:
        column = key.columns[0]
        # Numbers and times that are unique beside a better key are so by luck.
        is_plausible = key is keys[0] or column.name.is_marked or column.kind in ("code", "words", "date")
        if len(key.columns) == 1 and can_refer(column) and column.oddness < UNLIKELY and is_plausible:
            yield column


def _optional_codes(columns: Sequence[KeyColumn], keys: Sequence[Key]) -> list[KeyColumn]:
    """Finds the codes that are unique where present, as only some airports have one from IATA."""
    keyed = {key.columns for key in keys}
    codes = (each for each in columns if each.kind == "code" and each.missing and (each,) not in keyed)
    return [code for code in codes if _MANY_HITS <= code.distinct == code.filled][:_PARENTS_PER_TABLE]


class _Judge:
    def __init__(
        self, engine: Engine, tables: Mapping[str, Sequence[KeyColumn]], keys: Mapping[str, Sequence[Key]]
    ) -> None:
        self._engine, self._tables = engine, tables
        self._order = {table: position for position, table in enumerate(tables)}
        self._primary = {found[0].columns[0] for found in keys.values() if found and len(found[0].columns) == 1}
        self._unique = {key.columns[0] for found in keys.values() for key in found if len(key.columns) == 1}
        self._stems = {(table, column.name.stem) for table, columns in tables.items() for column in columns}
        self._named = {"".join(names.table_stem(table)) for table in tables}
        # The more tables there are, the likelier it is that the ids of one end just where some numbers do.
        self._crowding = math.log(max(len(tables) / _TABLES_WITHOUT_DOUBT, 1))

    def propose(self, overlap: SampleOverlap) -> Proposal | None:
        child, parent = overlap.child, overlap.parent
        if child is parent:
            return None
        named = self._of_names(child, parent)
        if not named and not self._may_go_unnamed(overlap):
            return None
        if parent not in self._primary and not self._may_be_secondary(overlap, named):
            return None
        found = evidence.of_values(overlap)
        is_distinctive = found.get("values", 0) >= CONVINCING
        is_one_to_one = child in self._primary or (child in self._unique and parent not in self._primary)
        if is_one_to_one and not self._extends(child, parent, is_distinctive):
            return None
        doubt = 0.0
        if "range" in found and not is_distinctive:
            if child.table == parent.table and not child.name.is_measure:
                found["hierarchy"] = evidence.of_hierarchy(self._engine, child, parent)
            if child.is_serial:  # The range shows only that two tables are of like length.
                found["range"] = min(found["range"], 0)
            doubt = self._doubt(child, parent, named)
        found["names"] = named
        odds = sum(found.values()) - doubt + (_OWN_ID_BONUS if parent.is_own_id else 0)
        is_plenty = named >= names.STRONG or (named >= names.LOOSE and is_distinctive)
        least = _DIRTY if is_plenty else _CLEAN
        if odds <= 0 or overlap.share < least - _SLACK:
            return None
        return Proposal((child,), (parent,), found, odds, least)

    def _of_names(self, child: KeyColumn, parent: KeyColumn) -> float:
        is_primary = parent in self._primary
        if child.kind in ("date", "moment"):
            is_calendar = names.is_calendar(parent.table) and child.table != parent.table
            return names.STRONG if is_calendar and child.kind == parent.kind else 0
        by_table = names.points_to(child.name, parent.table)
        if child.table == parent.table:
            if child.name.is_hierarchical:
                return names.STRONG if is_primary or parent.name.is_marked else 0
            # `order_number` is another name for an order, where `original_order_id` refers to one.
            return by_table if is_primary and len(child.name.stem) > len(names.table_stem(child.table)) else 0
        by_key = 0.0
        if names.are_alike(child.name, parent.name):
            by_key = names.STRONG if is_primary else names.FAINT
        credit = max(by_table, by_key) + _SECOND_NAME_WEIGHT * min(by_table, by_key)
        return credit - _SECONDARY_KEY_DOUBT if by_table and not is_primary else credit

    def _may_go_unnamed(self, overlap: SampleOverlap) -> bool:
        """Spares the weighing of the many small numbers that fit nearly every table's ids."""
        child, parent = overlap.child, overlap.parent
        if overlap.share < _CLEAN - _SLACK:
            return False
        first, last = parent.span
        if parent.kind != "whole" or parent.density < 1 or first > 1 or child.table == parent.table:
            return True
        greatest = max(child.span)
        reach = math.log(max(last, 1) / (last - greatest + 1)) if greatest <= last else math.inf
        return child not in self._primary and reach > self._doubt(child, parent, 0)

    def _may_be_secondary(self, overlap: SampleOverlap, named: float) -> bool:
        """Tells whether a key other than its table's likeliest may be the parent. Two lists of names overlap too."""
        child, parent = overlap.child, overlap.parent
        is_code = parent.kind == "code" and overlap.hits >= _MANY_HITS and child not in self._unique
        return named >= names.LOOSE or parent.name.is_marked or is_code

    def _extends(self, child: KeyColumn, parent: KeyColumn, is_distinctive: bool) -> bool:
        """Tells whether a table's own key may refer to another's, as where one holds details of the other's rows."""
        here, there = (names.points_to(child.name, column.table) for column in (child, parent))
        if here or there:
            return there > here and (there >= names.LOOSE or is_distinctive)
        ours, theirs = ([column.label for column in self._tables[each.table]] for each in (child, parent))
        is_junior = (child.distinct, -self._order[child.table]) < (parent.distinct, -self._order[parent.table])
        is_alike = names.are_alike(child.name, parent.name) and child.name.is_marked
        return (is_distinctive or is_alike) and is_junior and ours != theirs

    def _doubt(self, child: KeyColumn, parent: KeyColumn, named: float) -> float:
        """Weighs what speaks against a link between numbers that fit without being distinctive."""
        name = child.name
        if name.is_measure or (not named and name.is_marked and name.joined in self._named):
            return math.inf
        if (child.table, (*name.stem, "type")) in self._stems and named < names.STRONG:
            return math.inf  # beside `item_type`, `item_id` refers to several tables
        if parent.name.is_marked and not name.is_reference:
            return _PLAIN_NAME_DOUBT + (0 if named else self._crowding)
        if named >= names.LOOSE:
            return 0
        names_something_else = name.is_marked and len(name.joined) > _LONGEST_ABBREVIATION
        return self._crowding + (_LONG_NAME_DOUBT if names_something_else else 0)


def _best(proposals: Iterable[Proposal]) -> Proposal | None:
    best, *others = sorted(proposals, key=lambda each: (-each.odds, -each.key[0].distinct))
    is_distinctive = best.evidence.get("values", 0) >= CONVINCING or best.evidence["names"] >= names.EXACT
    is_clear = is_distinctive or not others or best.odds - others[0].odds >= CLEAR_LEAD
    return best if best.odds >= CONVINCING and is_clear else None


def _to_origin(best: Proposal, rivals: Sequence[Proposal], likeliest: Mapping[KeyColumn, Proposal]) -> Proposal:
    """Where every user with an order has a profile, orders still refer to users, as profiles do."""
    onward = likeliest.get(best.key[0])
    name = best.columns[0].name
    origin = next((rival for rival in rivals if onward and rival.key == onward.key), best)
    return origin if names.points_to(name, origin.key[0].table) >= names.points_to(name, best.key[0].table) else best


def _is_redundant(proposal: Proposal, chosen: Sequence[Proposal]) -> bool:
    """An address that an invoice copies from its customer is no second link to that customer."""
    (child,), (parent,) = proposal.columns, proposal.key
    tables = {child.table, parent.table}
    better = (
        other.columns[0]
        for other in chosen
        if {other.columns[0].table, other.key[0].table} == tables and other.key[0].oddness < parent.oddness
    )
    return any(not child.name.is_reference or _follows_from(child, other) for other in better)


def _follows_from(column: KeyColumn, other: KeyColumn) -> bool:
    """Tells whether `other` settles `column` in nearly all of the first rows. A copy may be stale in a few."""
    if column.table != other.table:
        return False
    rows = glance(column.loaded.table.rows)
    return rows.repeats([other, column]) >= _CLEAN * rows.repeats([other])

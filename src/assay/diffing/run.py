"""The way in: compares two tables, and gives the verdict on several."""

from collections.abc import Sequence
from dataclasses import replace

from assay.diffing.both_databases import are_on_servers, both_databases
from assay.diffing.columns import ColumnPair
from assay.diffing.differences import find_differences
from assay.diffing.keys import Searched, choose_key
from assay.diffing.listings import Listing
from assay.diffing.model import Diff, DiffOptions, TableDiff
from assay.diffing.paired_columns import PairedColumns, refuse_unknown
from assay.diffing.side_column import SideColumn
from assay.diffing.sides import Sides
from assay.engine import Table
from assay.errors import AssayError
from assay.quality.narrowing import narrowed
from assay.results import now
from assay.sources import Found, Loaded, ReadContext, load, refuse_malformed, refuse_uncalculated
from assay.sources.model import Described


class ComparedTables:
    """Two tables, compared. `result` says how they differ, and `listed` gives every difference."""

    def __init__(self, tables: Sequence[Found], context: ReadContext, options: DiffOptions, *, is_alone: bool) -> None:
        """`is_alone` says that no other tables are compared, so that each option must be meant for these."""
        picked = [narrowed([found], context, options.where)[0] for found in tables]
        sides, rows, fetched, paired, key = _read(picked, context, options, is_alone=is_alone)
        self.paired = paired
        columns = [
            ColumnPair(*(SideColumn(*side, context) for side in zip(tables, sides, names, strict=True)))
            for names in paired.names.items()
        ]
        found = find_differences(context.engine, columns, key.names, options.tolerance, context.progress)
        self._listing = listing = Listing(columns, key.names, found, context, options)
        only_left, only_right = (each.rows for each in found.unmatched)
        left, right = (
            replace(Described(**side.description()), rows=count) for side, count in zip(sides, rows, strict=True)
        )
        self.result = TableDiff(
            name=left.name,
            equal=not (only_left or only_right or found.cells or paired.only_left or paired.only_right),
            left=left,
            right=right,
            key=key.names,
            key_source=key.source,
            left_rows=left.rows,
            right_rows=right.rows,
            only_left=only_left,
            only_right=only_right,
            changed=found.changed.rows,
            repeated_keys=found.repeated_keys,
            null_keys=found.null_keys,
            columns=listing.columns(),
            columns_compared=len(columns),
            columns_ignored=paired.ignored,
            columns_only_left=paired.only_left,
            columns_only_right=paired.only_right,
            type_changes=[change for column in columns if (change := column.type_change)],
            only_left_pattern=listing.pattern_of("only_left"),
            only_right_pattern=listing.pattern_of("only_right"),
            changed_rows=listing.changed_rows(),
            rows_only_left=listing.first_rows("only_left"),
            rows_only_right=listing.first_rows("only_right"),
            fetched_rows=fetched,
            notes=[note for column in columns for note in column.notes],
        )

    def listed(self) -> Table:
        return self._listing.everything(self.result.name)


def _read(tables: Sequence[Found], context: ReadContext, options: DiffOptions, *, is_alone: bool) -> Sides:
    if not are_on_servers(tables):
        return _whole([_loaded(found, context, options) for found in tables], context, options, is_alone=is_alone)
    from assay.diffing.checksums import sift

    with both_databases(tables, context.engine) as both:
        if sifted := sift(both, context, options, is_alone=is_alone):
            return sifted
        sides = both.each(lambda at: _loaded(both.tables[at], context, options))
    return _whole(sides, context, options, is_alone=is_alone)


def _loaded(found: Found, context: ReadContext, options: DiffOptions) -> Loaded:
    """A row or a value that could not be read would pass for one that is not there."""
    loaded = load(found, context)
    refuse_malformed(found.name, loaded.log, options.max_malformed)
    refuse_uncalculated(loaded.table, loaded.log.stored)
    return loaded


def _whole(sides: list[Loaded], context: ReadContext, options: DiffOptions, *, is_alone: bool) -> Sides:
    paired = PairedColumns.of([side.table.names for side in sides], options, is_alone=is_alone)
    if not paired.names:
        raise AssayError(
            f"{sides[0].name} and {sides[1].name} have no column in common to compare. Pair them with --rename OLD=NEW."
        )
    searched = (Searched.whole(side, context) for side in sides)
    key = choose_key(options.key, paired, [side.log for side in sides], searched, context)
    assert key, "All rows are loaded"
    return Sides(sides, [side.table.rows for side in sides], None, paired, key)


def summarise(
    compared: Sequence[tuple[TableDiff, PairedColumns]],
    context: ReadContext,
    options: DiffOptions,
    only_left: Sequence[str] = (),
    only_right: Sequence[str] = (),
) -> Diff:
    """`only_left` and `only_right` name the tables that have no partner."""
    results = [result for result, _ in compared]
    if results:
        refuse_unknown(options, [paired for _, paired in compared])
    return Diff(
        engine=context.engine.name,
        created=now(),
        values_shown=options.values,
        tolerance=options.tolerance,
        equal=all(result.equal for result in results) and not only_left and not only_right,
        tables=results,
        tables_only_left=list(only_left),
        tables_only_right=list(only_right),
    )

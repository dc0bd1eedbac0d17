"""Fetches the rows that broke rules: the first few of each rule for a report, or all of them."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Table
from assay.quality.in_database.held_table import HeldTable, NotInDatabaseError, translating
from assay.quality.listings import FAILURES
from assay.quality.model import ROWS_LISTED
from assay.quality.row_keys import first_keys, in_key_order
from assay.quality.rules.evaluation import failure_pairs
from assay.sources.databases.terms import SqlTerm
from assay.values.counted import as_text

MOST_LISTED_VALUES = 500
"""A condition lists at most this many values. SQLite refuses an expression that is 1,000 levels deep."""
_FEW_ROWS = 100
"""Rules with so few failing rows share one scan, which fetches them all."""
_MOST_UNSORTED_ROWS = 1_000
"""A database that cannot sort by the key sends this many of a rule's failing rows, which are sorted here."""
_AFTER_ALL_LENGTHS = 2**31 - 1


@dataclass(frozen=True)
class FailingRows:
    """How to get the rows that broke one rule."""

    count: int
    """The number of rows that `condition` should pick."""
    condition: SqlTerm | None
    joins: Sequence[str] = ()
    known: pa.Table | None = None
    """The first of them with only some columns, in case the database cannot be asked for the others."""


class Fetched(NamedTuple):
    table: Table
    failures: Table
    """Lists each `row` of the table with each `rule` that it broke."""


def among(held: HeldTable, rows: pa.Table) -> SqlTerm | None:
    """Gives a condition on the rows that have one of these combinations of values, if the database can be given one."""
    types = held.without_rows().table.fields(rows.column_names).types
    if len(rows) > MOST_LISTED_VALUES or rows.schema.types != types:
        return None
    try:
        terms = {f"x{at}": held.term(name) for at, name in enumerate(rows.column_names)}
        alternatives, listed = [], []
        for number, row in enumerate(rows.to_pylist()):
            cells = {at: cell for at, cell in enumerate(row.values()) if cell is not None}
            with translating():
                terms |= {f"v{number}_{at}": held.translator.literal(cell) for at, cell in cells.items()}
            if len(row) == len(cells) == 1:
                listed.append(f"v{number}_0")
            else:
                tests = (f"x{at} = v{number}_{at}" if at in cells else f"x{at} IS NULL" for at in range(len(row)))
                alternatives.append(" AND ".join(tests))
        if listed:
            alternatives.append(f"x0 IN ({', '.join(listed)})")
        return held.translate(" OR ".join(alternatives), terms)
    except NotInDatabaseError:
        return None


def fetch_all(held: HeldTable, failing: Mapping[int, FailingRows], key: Sequence[str]) -> Fetched:
    """Fetches every failing row in one query. The rules are given by their positions."""
    if not failing:
        return Fetched(held.without_rows().table, held.context.engine.store(FAILURES, []))
    if all(rows.condition for rows in failing.values()):
        fetched = _fetch(held, failing, sort_by=key)
        if fetched.failures.rows == sum(rows.count for rows in failing.values()):
            return fetched
    raise NotInDatabaseError("the rows that broke some rule can only be listed from a copy")


def fetch_first(held: HeldTable, failing: Mapping[int, FailingRows], key: Sequence[str]) -> dict[int, pa.Table]:
    """Fetches each rule's first failing rows in key order."""
    askable = {at: rows for at, rows in failing.items() if rows.condition}
    few = {at: rows for at, rows in askable.items() if rows.count <= _FEW_ROWS and not rows.joins and not rows.known}
    first = first_of(held, _fetch(held, few), list(few), key) if few else {}
    order_by = _order_by(held, key)
    most = _MOST_UNSORTED_ROWS if key and not order_by else ROWS_LISTED
    for at in sorted(askable.keys() - few.keys()):
        first |= first_of(held, _fetch(held, {at: askable[at]}, order_by, most), [at], key)
    for at, rows in failing.items():
        if rows.known is not None and len(first.get(at, ())) < len(rows.known):
            first[at] = rows.known
    return dict(sorted(first.items()))


def fetch_leading(held: HeldTable, failing: FailingRows, key: Sequence[str], most: int) -> pa.Table:
    """Fetches the first of one rule's failing rows: in key order, or in the database's own if it cannot sort so."""
    if failing.known is not None or not failing.condition:  # Only their number shows that the condition is exact.
        return in_key_order(fetch_all(held, {0: failing}, ()).table.to_arrow(), key, most)
    order_by = _order_by(held, key)
    return in_key_order(_fetch(held, {0: failing}, order_by, most).table.to_arrow(), key if order_by else (), most)


def first_of(held: HeldTable, fetched: Fetched, rules: Sequence[int], key: Sequence[str]) -> dict[int, pa.Table]:
    engine = held.context.engine
    rows = {at: engine.transform(fetched.failures, FAILURES, functools.partial(_of_rule, at)) for at in rules}
    return {at: first_keys(engine, fetched.table, own, key) for at, own in rows.items()}


def alike(tables: Sequence[pa.Table]) -> list[pa.Table]:
    """Keeps the columns that all tables have. One is text in all if it is in any, as where a date is infinite."""
    names = [name for name in tables[0].column_names if all(name in table.column_names for table in tables)]
    mixed = {name for name in names if len({table[name].type for table in tables}) > 1}
    return [
        pa.table({name: as_text(table[name].combine_chunks()) if name in mixed else table[name] for name in names})
        for table in tables
    ]


def _of_rule(rule: int, failures: pa.RecordBatch, _: int) -> pa.RecordBatch:
    return failures.filter(pc.equal(failures["rule"], rule))


def _fetch(
    held: HeldTable,
    failing: Mapping[int, FailingRows],
    order_by: str = "",
    most: int | None = None,
    sort_by: Sequence[str] = (),
) -> Fetched:
    """The database sends the first `most` rows by the clause `order_by`. `sort_by` sorts those that it has sent."""
    engine = held.context.engine
    conditions = [rows.condition for rows in failing.values() if rows.condition]
    joins = [join for rows in failing.values() for join in rows.joins]
    rest = held.rows(joins, " OR ".join(map(held.translator.where, conditions))) + order_by
    with held.joining(joins):
        table = held.load_some(rest, most, conditions)
    table = engine.sort(table, sort_by) if sort_by else table
    names, flags = table.names[: -len(conditions)], table.names[-len(conditions) :]
    marks = table.select(flags).cast(pa.schema(dict.fromkeys(flags, pa.bool_()))).numbered()
    pairs = functools.partial(failure_pairs, dict(zip(flags, failing, strict=True)))
    return Fetched(table.select(names), engine.transform(marks, FAILURES, pairs))


def _order_by(held: HeldTable, key: Sequence[str]) -> str:
    """Writes the order of `row_keys` as a clause, which is empty if there is no key or the database cannot sort so."""
    required = {column.name for column in held.source.table.columns if column.is_required}
    has_ltrim = "ltrim" in held.dialect.spellings
    is_number = "x <> '' AND ltrim(x, '0123456789') = ''" if has_ltrim else "regexp_full_match(x, '[0-9]+')"
    digits_first = f"CASE WHEN {is_number} THEN length(x) ELSE {_AFTER_ALL_LENGTHS} END"
    order = []
    try:
        for name in key:
            term = held.term(name)
            if name not in required:  # Without this part, the key's index can serve.
                order.append(held.translate("CASE WHEN x IS NULL THEN 1 ELSE 0 END", {"x": term}).sql)
            if term.kind == "text":
                order.append(held.translate(digits_first, {"x": term}).sql)
            with translating():
                order.append(held.translator.key(term))
    except NotInDatabaseError:
        return ""
    return f" ORDER BY {', '.join(order)}" if order else ""

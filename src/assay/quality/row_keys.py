"""Names the rows of a result by their key, since a row's position in a database moves with each update.

Key order goes column by column, with nulls last. Typed cells go by value, and text by its bytes. Texts of only digits
come before all others, the shorter first, so that a file's 2 precedes its 10.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.errors import AssayError, unknown_name
from assay.quality.model import ROWS_LISTED, RowKey, RuleResult, TableCheck
from assay.quality.shown_values import Showing
from assay.sources.model import Declared
from assay.values.counted import as_text

_KEY = pa.schema([("key", pa.string())])


def key_of(
    names: Sequence[str],
    given: Sequence[str],
    in_rules: Sequence[str],
    declared: Callable[[], Declared],
    *,
    is_alone: bool = True,
) -> list[str]:
    """Gives the columns that name a table's rows: those of `--key`, of its rules, or of a key that it declares.

    Among several tables, `--key customer_id` is not meant for one that only refers to customers and has its own key.
    """
    asked = _spelt(given, names)
    if asked and is_alone:
        return asked
    own = _spelt(in_rules, names) or next(filter(None, (_spelt(key, names) for key in declared().keys)), [])
    if not asked:
        return own
    refers = any(set(asked) == set(reference.columns) for reference in declared().references)
    return own if own and refers else asked


def require_key(given: Sequence[str], names: Sequence[str], table: str) -> None:
    """Refuses a key that a lone table lacks."""
    for name in given:
        if not _spelt([name], names):
            raise unknown_name("column", name, names, where=f"{table}, for the key")


def require_use(given: Sequence[str], tables: Sequence[TableCheck], columns: Sequence[str]) -> None:
    """Refuses a key that fits none of several tables, since it is most likely misspelt. `columns` are theirs."""
    if not given or any(_spelt(given, table.key) for table in tables):
        return
    message = f"No table that was checked has the key {', '.join(map(repr, given))}."
    if columns and (unknown := [name for name in given if not _spelt([name], columns)]):
        raise AssayError(f"{message} {unknown_name('column', unknown[0], dict.fromkeys(columns))}")
    raise AssayError(f"{message} Mend it, or leave it out.")


def _spelt(key: Sequence[str], names: Sequence[str]) -> list[str]:
    """Gives the columns as the table spells them, or none unless it has them all."""
    by_folded = {name.casefold(): name for name in names}
    folded = dict.fromkeys(name.casefold() for name in key)
    return [by_folded[name] for name in folded] if folded.keys() <= by_folded.keys() else []


def in_key_order(rows: pa.Table, key: Sequence[str], most: int = ROWS_LISTED) -> pa.Table:
    """Gives the first rows in key order."""
    if not key or not len(rows):
        return rows[:most]
    order = []
    for cells in rows.select(key).columns:
        order.append(cells.is_null())
        if pa.types.is_string(cells.type):
            is_number = pc.ascii_is_decimal(cells)
            order += [pc.invert(is_number), pc.if_else(is_number, pc.binary_length(cells), 0)]
        order.append(cells)
    ranks = pa.table(order, names=[str(at) for at in range(len(order))])
    return rows.take(pc.select_k_unstable(ranks, most, [(name, "ascending") for name in ranks.column_names]))


def first_keys(engine: Engine, table: Table, rows: Table, key: Sequence[str]) -> pa.Table:
    """Gives the first in key order of the table's rows whose numbers are in the column `row` of `rows`."""

    def first_of(parts: Sequence[pa.Table]) -> pa.Table:
        return in_key_order(pa.concat_tables([empty, *parts]), key)

    empty = table.schema.empty_table()
    picked = engine.rows_at(table, rows)
    return first_of(list(engine.gather(picked, lambda batch: in_key_order(pa.table(batch), key), first_of)))


def shown_keys(rows: pa.Table, key: Sequence[str], showing: Showing) -> list[RowKey]:
    if not key or not showing.values:
        return []
    columns = {name: showing.masked(name, as_text(rows[name].combine_chunks())) for name in key}
    return list(pa.table(columns).to_pylist())


def keyed_rules(
    rules: Sequence[RuleResult], key: Sequence[str], failing: Mapping[int, pa.Table], showing: Showing
) -> list[RuleResult]:
    """Fills in `failing_keys`. `failing` holds the first failing rows of some rules, by their positions."""
    keyed = list(rules)
    for at, rows in failing.items():
        keyed[at] = replace(rules[at], failing_keys=shown_keys(in_key_order(rows, key), key, showing))
    return keyed


def keyed_check(
    check: TableCheck,
    key: Sequence[str],
    table: Table,
    engine: Engine,
    failing_rows: Callable[[int], Table],
    showing: Showing,
) -> TableCheck:
    """Adds the keys of the rows that a result lists by number. `failing_rows` gives all that broke one rule."""
    check = replace(check, key=list(key))
    if not key or not showing.values:
        return check
    keys = table.select(key)
    failing = {at: first_keys(engine, keys, failing_rows(at), key) for at, rule in enumerate(check.rules) if rule.rows}
    listed = {each.row for each in check.marked_rows if each.row}
    for finding in check.findings:
        listed.update(finding.rows, (each.row for each in finding.examples))
    numbers = sorted(listed)
    rows = pa.Table.from_batches(keys.take(np.array(numbers, np.int64) - 1), keys.schema)
    by_row = dict(zip(numbers, shown_keys(rows, key, showing), strict=True))
    findings = [
        replace(
            finding,
            examples=[replace(each, key=by_row[each.row]) for each in finding.examples],
            keys=[by_row[row] for row in finding.rows],
        )
        for finding in check.findings
    ]
    marked = [replace(each, key=by_row[each.row]) if each.row else each for each in check.marked_rows]
    return replace(check, rules=keyed_rules(check.rules, key, failing, showing), findings=findings, marked_rows=marked)


def keyed_list(engine: Engine, listed: Table, table: Table, key: Sequence[str], showing: Showing) -> Table:
    """Adds the column `key` to a list that is sorted by its column `row`."""
    if not key or not showing.values:
        return listed
    keys = engine.rows_at(table.select(key), listed)
    return engine.beside(
        [listed, keys.derive(_KEY, lambda batch, _: pa.record_batch([key_texts(batch, showing)], _KEY))]
    )


def key_texts(keys: pa.RecordBatch, showing: Showing) -> pa.Array:
    """Writes each key as one masked text, such as `order=7, line=2`."""
    parts = [
        pc.binary_join_element_wise(name, showing.masked(name, as_text(keys[name])).fill_null(""), "=")
        for name in keys.schema.names
    ]
    return pc.binary_join_element_wise(*parts, ", ")

"""Names the cells of a result as the user of their workbook sees them, such as `Orders!B8`."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from assay.engine import Table
from assay.quality.model import Example, TableCheck, TableFix
from assay.sources.places import SheetPlaces


def addressed_check(check: TableCheck, places: SheetPlaces | None) -> TableCheck:
    if places is None:
        return check
    findings = [
        replace(
            finding,
            examples=_examples(finding.examples, finding.column, places),
            addresses=[places.address(row, finding.column) for row in finding.rows],
        )
        for finding in check.findings
    ]
    rules = []
    for rule in check.rules:
        column = rule.columns[0] if len(rule.columns) == 1 else None
        rules.append(replace(rule, addresses=[places.address(row, column) for row in rule.rows]))
    rows = [replace(each, address=places.address(each.row, None)) for each in check.marked_rows if each.row]
    return replace(check, findings=findings, rules=rules, marked_rows=rows)


def addressed_fix(fix: TableFix, places: SheetPlaces | None) -> TableFix:
    if places is None:
        return fix
    changes = [replace(group, examples=_examples(group.examples, group.column, places)) for group in fix.changes]
    return replace(fix, changes=changes)


def addressed_list(cells: Table, places: SheetPlaces | None) -> Table:
    """Adds the column `address` to a list of cells that has `row` and `column`."""
    if places is None:
        return cells

    def addressed(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        return batch.append_column("address", places.addresses(batch["row"], batch["column"]))

    return cells.derive(cells.schema.append(pa.field("address", pa.string())), addressed)


def _examples(examples: Sequence[Example], column: str | None, places: SheetPlaces) -> list[Example]:
    return [replace(each, address=places.address(each.row, column)) for each in examples]

"""Gives the rows that `--where` picked from a file the numbers that they have in that file."""

from dataclasses import replace

import numpy as np

from assay.engine import Engine, Table
from assay.quality.model import TableCheck


def renumbered_check(check: TableCheck, numbers: Table | None) -> TableCheck:
    """`numbers` has the file's number of each row that was checked, in its column `row`."""
    if numbers is None:
        return check
    listed = {row for rule in check.rules for row in rule.rows} | {row for each in check.findings for row in each.rows}
    listed |= {each.row for finding in check.findings for each in finding.examples}
    listed |= {each.row for each in check.marked_rows if each.row}
    ours = sorted(listed)
    theirs = [row for batch in numbers.take(np.array(ours, np.int64) - 1) for row in batch["row"].to_pylist()]
    new = dict(zip(ours, theirs, strict=True))
    findings = [
        replace(
            finding,
            rows=[new[row] for row in finding.rows],
            examples=[replace(each, row=new[each.row]) for each in finding.examples],
        )
        for finding in check.findings
    ]
    rules = [replace(rule, rows=[new[row] for row in rule.rows]) for rule in check.rules]
    marked = [replace(each, row=each.row and new[each.row]) for each in check.marked_rows]
    return replace(check, findings=findings, rules=rules, marked_rows=marked)


def renumbered_list(engine: Engine, listed: Table, numbers: Table | None) -> Table:
    """Renumbers a list of cells or rows that is sorted by its second column, which holds the row's number."""
    if numbers is None:
        return listed
    table, row, *others = listed.names
    new = engine.rows_at(numbers, listed.select([row]).rename(["row"])).rename([row])
    return engine.beside([listed.select([table]), new, listed.select(others)])

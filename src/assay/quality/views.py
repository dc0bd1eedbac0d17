"""A view shows the cells of tables, so a check of both would tell each fault twice."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from assay.quality.model import Finding, TableCheck


def without_repeats(results: Sequence[TableCheck], views: Collection[str]) -> list[TableCheck]:
    """Drops each finding of a view that a table of the same database has too, and notes where it is.

    The view's score still counts the cells, so that it does not depend on what else is checked.
    """
    tables = [result for result in results if result.name not in views]
    return [_without_repeats(result, tables) if result.name in views else result for result in results]


def _without_repeats(view: TableCheck, tables: Sequence[TableCheck]) -> TableCheck:
    told = [(table.name, finding) for table in tables if table.source == view.source for finding in table.findings]
    own, origins = [], set()
    for finding in view.findings:
        if repeated := [name for name, other in told if _is_repeat(finding, other)]:
            origins.add(repeated[0])
        else:
            own.append(finding)
    if not origins:
        return view
    note = f"This view's findings leave out those that are listed for {', '.join(sorted(origins))}."
    return replace(view, findings=own, notes=[*view.notes, note])


def _is_repeat(finding: Finding, other: Finding) -> bool:
    """A view may rename a column and filter or multiply its rows, so the values decide wherever they are shown."""
    if finding.kind != other.kind or finding.column is None:
        return False
    values, others = ({example.value for example in each.examples if example.value} for each in (finding, other))
    if values:
        return bool(values & others)
    return finding.column == other.column or finding.count == other.count > 1

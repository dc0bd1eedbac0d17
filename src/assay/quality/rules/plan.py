"""A rule or a metric as SQL, ready to share a scan with others."""

from dataclasses import dataclass, field

from assay.engine.expressions import vet
from assay.quality.rules.base import RowRule, Rule, TableRule
from assay.quality.rules.scope import Scope, settled
from assay.quality.rules.table_rules import Metric
from assay.quality.rules.views import View


@dataclass(frozen=True, eq=False)
class Plan:
    scope: Scope
    rows: str
    """Picks the rows that it applies to."""
    failing: str | None = None
    """Of those rows; None for a rule on the whole table."""
    runs_alone: bool = False
    measures: list[str] = field(default_factory=list)
    """Aggregates over those rows. The first counts them, and the second those with an unreadable cell."""
    measured: list[View] = field(default_factory=list)
    sees_other_rows: bool = False


def plan(entry: Rule | Metric, scope: Scope) -> Plan:
    scope.as_stored = entry.as_stored
    if entry.where:
        scope.applies = scope.sql(vet(entry.where), "boolean")
        scope.columns = []
    # Nobody can tell whether a rule applies to a row whose `where` cannot be read. It counts, and fails.
    is_sure = isinstance(entry, Metric) or scope.unreadable == "false"
    rows = scope.applies if is_sure else f"({scope.applies} OR {scope.unreadable})"
    picking = list(scope.read_views)
    if isinstance(entry, RowRule):
        failing = f"({entry.failing(scope)}) OR {scope.unreadable}"
        runs_alone = entry.sees_other_rows or scope.width != "narrow"
        planned = Plan(
            scope, rows, failing, runs_alone, ["count(*)"] if entry.where else [], picking, entry.sees_other_rows
        )
    else:
        assert isinstance(entry, TableRule | Metric)
        own = entry.measures(scope)
        measures = ["count(*)", f"count(*) FILTER (WHERE {scope.unreadable})", *own]
        planned = Plan(scope, rows, None, scope.width != "narrow", measures, scope.read_views)
    for view in scope.needed:
        settled(view)
    return planned

"""A rule or a metric as SQL, ready to share a scan with others."""

from dataclasses import dataclass, field

from assay.engine.expressions import vet
from assay.quality.rules.base import RowRule, Rule, TableRule
from assay.quality.rules.scope import Scope, settled
from assay.quality.rules.table_rules import Metric
from assay.quality.rules.views import ColumnView


@dataclass(frozen=True, eq=False)
class RulePlan:
    scope: Scope
    rows: str
    """SQL that picks the rows that it applies to."""
    failing: str | None = None
    """SQL that picks those of them that fail. It is None for a metric, or a rule on the whole table."""
    runs_alone: bool = False
    measures: list[str] = field(default_factory=list)
    """Aggregates over those rows. The first counts them, and the second those with an unreadable cell."""
    measured: list[ColumnView] = field(default_factory=list)
    """The views that the measures read."""
    sees_other_rows: bool = False


def plan(entry: Rule | Metric, scope: Scope) -> RulePlan:
    scope.as_stored, scope.passes_unreadable = bool(entry.as_stored), entry.as_stored is True
    scope.is_strict = entry.as_stored == "strict"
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
        planned = RulePlan(
            scope, rows, failing, runs_alone, ["count(*)"] if entry.where else [], picking, entry.sees_other_rows
        )
    else:
        assert isinstance(entry, TableRule | Metric)
        own = entry.measures(scope)
        unreadable = "0" if scope.unreadable == "false" else f"count(*) FILTER (WHERE {scope.unreadable})"
        measures = ["count(*)", unreadable, *own]
        planned = RulePlan(scope, rows, None, scope.width != "narrow", measures, scope.read_views)
    for view in scope.needed:
        settled(view)
    return planned

"""What a run adds to the history of a table. Its process works that out, and its worker only stores it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from assay.results import to_plain
from assay.workspace.tables.model import FAILING, MALFORMED_ROWS, FailingRule, RuleStatus, TablePart, Verdict

if TYPE_CHECKING:
    from assay.profiling.model import TableProfile
    from assay.quality.model import MetricResult, RuleResult, TableCheck
    from assay.sources.model import RegisteredTable

USERS_METRIC = "metric:"
"""Starts the stored name of a metric from a rules file, which keeps it apart from Assay's own."""
_LONGEST_METRIC_NAME = 250
"""With its column's name. Both are part of a key, and PostgreSQL limits those to about 2,700 bytes."""

Metrics = dict[tuple[str, str], float]
"""Maps a column's name, which is empty for the whole table, and a metric's name to its value."""


@dataclass(frozen=True)
class RulesOrigin:
    """A rules file that a run tested. One with neither a project nor a job is the table's own."""

    project: str | None = None
    job: str | None = None
    file: str = ""
    text: str | None = None
    """The file as it was tested, where the table or its project keeps it."""


@dataclass(frozen=True)
class TestedRule:
    name: str
    position: int
    status: RuleStatus
    failed: int | None
    checked: int


@dataclass(frozen=True)
class HistoryEntry:
    table: TablePart
    kind: Literal["profile", "check"]
    rows: int
    is_sample: bool
    result: dict[str, Any]
    metrics: Metrics
    is_baseline: bool = False
    """Whether it is a profile of all rows and columns, of a table that is not empty."""
    score: float | None = None
    verdict: Verdict | None = None
    tested: dict[RulesOrigin, list[TestedRule]] = field(default_factory=dict)
    parts: frozenset[str | None] | None = None
    """All the parts that the table's file has now, if the run saw them. Any other has been renamed or removed."""

    @property
    def replaces_score(self) -> bool:
        """Whether the table's earlier score is out of date. A check that found no rows leaves it none."""
        return self.score is not None or ("", "score_method") in self.metrics


def own_origin(table: "RegisteredTable | None") -> RulesOrigin:
    return RulesOrigin(text=table.rules if table and table.rules else None)


def profile_entry(table: TablePart, profile: "TableProfile", *, has_all_columns: bool = True) -> HistoryEntry:
    metrics: Metrics = {("", "rows"): profile.rows, ("", "malformed_rows"): profile.malformed.count}
    # Only counts are kept. A mean or a maximum could give away a value of a column of secrets.
    for column in profile.columns if profile.rows else ():
        metrics[column.name, "missing_share"] = (column.missing + column.placeholders) / profile.rows
        metrics[column.name, "invalid_share"] = column.invalid / profile.rows
        metrics[column.name, "distinct"] = column.distinct
    is_sample = profile.sample is not None
    is_baseline = has_all_columns and not is_sample and profile.rows > 0
    return HistoryEntry(table, "profile", profile.rows, is_sample, to_plain(profile), _storable(metrics), is_baseline)


def check_entry(table: TablePart, check: "TableCheck", origins: Mapping[str | None, RulesOrigin]) -> HistoryEntry:
    """`origins` has each rules file that was tested, under the `origin` that its results have."""
    results: list[RuleResult | MetricResult] = [*check.rules, *check.metrics]
    rules = [_tested(result, position) for position, result in enumerate(results)]
    tested: dict[RulesOrigin, list[TestedRule]] = {origin: [] for origin in origins.values()}
    for result, rule in zip(results, rules, strict=True):
        tested[origins[result.origin]].append(rule)
    if malformed := check.malformed.count:
        unseen = TestedRule(MALFORMED_ROWS, len(rules), "failed", malformed, check.rows + malformed)
        for of_one_file in filter(None, tested.values()):
            of_one_file.append(unseen)
    failing = [FailingRule(rule.name, rule.failed, rule.checked) for rule in rules if rule.status in FAILING]
    return HistoryEntry(
        table,
        "check",
        check.rows,
        is_sample=check.sample is not None,
        result=to_plain(check),
        metrics=_storable({("", name): value for name, value in _check_metrics(check)}),
        score=check.score,
        verdict=Verdict(len(check.findings), len(rules), failing, to_plain(check.drift)),
        tested=tested,
    )


def storable_name(rule: str) -> str:
    """Replaces what a database cannot hold as text. YAML's escapes can put anything into a rule's name."""
    return rule.replace("\0", "\ufffd").encode(errors="backslashreplace").decode()


def _tested(result: "RuleResult | MetricResult", position: int) -> TestedRule:
    from assay.quality.model import RuleResult

    if isinstance(result, RuleResult):
        is_evaluated, checked = result.failed is not None, result.checked
        failed = result.failed_rows or None
    else:
        is_evaluated, checked, failed = result.evaluated, 0, None
    status: RuleStatus
    if result.passed:
        status = "passed"
    elif result.severity == "warning":
        status = "warned"
    else:
        status = "failed" if is_evaluated else "broken"
    return TestedRule(storable_name(result.name), position, status, failed, checked)


def _check_metrics(check: "TableCheck") -> Iterator[tuple[str, float]]:
    yield "rows", check.rows
    yield "malformed_rows", check.malformed.count
    if check.score_method is not None:
        yield "score_method", check.score_method
        yield "findings", len(check.findings)
    if check.score is not None:
        yield "score", check.score
    if check.score_parts:
        yield from vars(check.score_parts).items()
    for metric in check.metrics:  # the check has already masked those that would show a secret
        if isinstance(metric.value, int | float) and math.isfinite(metric.value):
            yield USERS_METRIC + metric.name, float(metric.value)


def _storable(metrics: Metrics) -> Metrics:
    def fits(text: str) -> bool:
        return len(text) <= _LONGEST_METRIC_NAME and text.isprintable()

    return {(column, name): value for (column, name), value in metrics.items() if fits(column + name)}

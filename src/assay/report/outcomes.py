"""Everything that can fail a check, in one form. The terminal, the page and JUnit all report these."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from assay.phrases import counted
from assay.quality.model import Check, Drift, MetricResult, RowKey, RuleResult, Severity, TableCheck, TestedOn
from assay.report.table_words import malformed, may_be_malformed
from assay.report.text import number, printable, share

Group = Literal["rule", "metric", "drift", "score", "layout"]
Status = Literal["broken", "failed", "warned", "passed"]
"""`broken` could not be evaluated. `warned` did not pass, and fails nothing."""

_GRAVEST_FIRST: tuple[Status, ...] = ("broken", "failed", "warned", "passed")


@dataclass(frozen=True)
class Judgement:
    """One thing that was tested, in words: what was `asked`, and what was `seen`."""

    group: Group
    name: str
    status: Status
    asked: str
    seen: str
    rows: list[int] = field(default_factory=list)
    count: int = 0
    """The number of rows that failed. The first of them are named by `rows`, `addresses` and `keys`, or by none."""
    values: list[str] = field(default_factory=list)
    note: str = ""
    addresses: list[str] = field(default_factory=list)
    keys: list[RowKey] = field(default_factory=list)
    owner: str | None = None
    is_query: bool = False
    """Its rows are those that a query gave, and so not the table's."""
    tested_on: TestedOn | None = None
    why_not_in_database: str | None = None

    @property
    def fails(self) -> bool:
        return self.status in ("broken", "failed")


def outcomes(check: Check, table: TableCheck) -> list[Judgement]:
    """Lists all that was tested of a table, with the rules in the order of their file."""
    found = [*(_rule(rule, table) for rule in table.rules), *map(_metric, table.metrics)]
    if found and may_be_malformed(table):
        found.append(_layout(table))
    found += map(_drift, table.drift)
    if check.baseline and not table.drift:
        found.append(Judgement("drift", "Drift", "passed", "the data is like the baseline", "no drift"))
    if check.min_score is not None and table.is_searched:
        found.append(_minimum_score(table.score, check.min_score))
    return found


def _minimum_score(score: float | None, least: float) -> Judgement:
    status: Status = "passed" if score is not None and score >= least else "failed"
    seen = "there are no rows, and so no score" if score is None else f"the score is {number(score)}"
    return Judgement("score", "Minimum score", status, f"the score is at least {number(least)}", seen)


def gravest_first(found: Iterable[Judgement]) -> list[Judgement]:
    return sorted(found, key=lambda outcome: _GRAVEST_FIRST.index(outcome.status))


def verdict(found: list[Judgement]) -> str:
    """Gives words such as `2 of 9 rules failed, 1 warning`, or none where nothing could fail."""
    return ", ".join(_verdict_parts(found))


def _verdict_parts(found: list[Judgement]) -> Iterator[str]:
    tally = Counter((outcome.group, outcome.status) for outcome in found)
    totals = Counter(outcome.group for outcome in found)
    groups: tuple[Group, ...] = ("rule", "metric")
    for group in filter(totals.get, groups):
        if failed := tally[group, "failed"]:
            yield f"{failed:,} of {counted(totals[group], group)} failed"
        elif passed := tally[group, "passed"]:
            yield f"{'' if passed == totals[group] else f'{passed:,} of '}{counted(totals[group], group)} passed"
        if broken := tally[group, "broken"]:
            yield f"{counted(broken, group)} could not be evaluated"
    if warned := tally["rule", "warned"] + tally["metric", "warned"]:
        yield counted(warned, "warning")
    if tally["layout", "failed"]:
        yield "malformed rows"
    if totals["drift"]:
        changes = totals["drift"] - tally["drift", "passed"]
        yield f"{counted(changes, 'change')} from the baseline" if changes else "no drift"
    if totals["score"]:
        yield f"score {'below' if tally['score', 'failed'] else 'meets'} the minimum"


def _status(passed: bool, severity: Severity, *, evaluated: bool) -> Status:
    if passed:
        return "passed"
    if severity == "warning":
        return "warned"
    return "failed" if evaluated else "broken"


def _rule(rule: RuleResult, table: TableCheck) -> Judgement:
    if rule.failed is None:
        seen = f"could not be evaluated: {rule.message}"
    elif figures := [f"{sql} is {_figure(value)}" for sql, value in rule.figures.items() if value is not None]:
        seen = "; ".join(figures)
    elif rule.message and not rule.failed_rows:
        seen = rule.message
    elif rule.kind == "query":  # Its joins may give more rows than the table has.
        seen = f"the query gave {counted(rule.failed, 'row')}"
    elif rule.failed:
        seen = f"{rule.failed:,} of {counted(rule.checked, 'row')} failed ({share(rule.failed, rule.checked)})"
    else:
        seen = f"{counted(rule.checked, 'row')} checked"
    if rule.failed_rows and rule.allowed:
        seen += f", {rule.allowed:,} allowed"
    status = _status(rule.passed, rule.severity, evaluated=rule.failed is not None)
    asked = printable(rule.description)
    note = printable(rule.message or "") if rule.failed_rows else ""
    return Judgement(
        "rule",
        rule.name,
        status,
        asked,
        printable(seen),
        rule.rows,
        rule.failed_rows,
        note=note,
        addresses=rule.addresses,
        keys=rule.failing_keys or _failing_cells(rule, table),
        owner=rule.owner,
        is_query=rule.kind == "query",
        tested_on=rule.tested_on,
        why_not_in_database=rule.why_not_in_database,
    )


def _failing_cells(rule: RuleResult, table: TableCheck) -> list[RowKey]:
    """Rows that have neither a key nor a number are named by the cells that the rule reads."""
    places = {name: at for at, name in enumerate(table.marked_columns) if name in rule.columns}
    rows = [row for row in table.marked_rows if row.row is None and rule.name in row.rules]
    return [{name: row.cells[at] for name, at in places.items()} for row in rows[: rule.failed_rows] if places]


def _metric(metric: MetricResult) -> Judgement:
    limits = {
        "above" if metric.min_exclusive else "at least": metric.min,
        "below" if metric.max_exclusive else "at most": metric.max,
    }
    if metric.min == metric.max and not (metric.min_exclusive or metric.max_exclusive):
        limits = {"exactly": metric.min}
    bounds = " and ".join(f"{words} {_figure(limit)}" for words, limit in limits.items() if limit is not None)
    asked = f"{metric.expression} is {bounds}" if bounds else metric.expression
    seen = "no value shown" if metric.value is None else _figure(metric.value)
    note = printable(metric.message or "")
    if not metric.evaluated:
        seen, note = f"could not be evaluated: {metric.message}", ""
    status = _status(metric.passed, metric.severity, evaluated=metric.evaluated)
    return Judgement(
        "metric",
        metric.name,
        status,
        printable(asked),
        printable(seen),
        note=note,
        owner=metric.owner,
        tested_on=metric.tested_on,
        why_not_in_database=metric.why_not_in_database,
    )


def _figure(value: float | str) -> str:
    """Writes every digit that a float holds, so that a value just past its bound does not look equal to it."""
    return str(value) if isinstance(value, str | int) else f"{value:.15g}"


def _layout(table: TableCheck) -> Judgement:
    name, asked = "Malformed rows", "every row fits the file's layout"
    if table.malformed.count:
        return Judgement("layout", name, "failed", asked, malformed(table.malformed))
    return Judgement("layout", name, "passed", asked, "none")


def _drift(drift: Drift) -> Judgement:
    name = "Drift" if drift.column is None else f"Drift in {drift.column}"
    asked = f"{drift.kind.replace('_', ' ')}, against the baseline"
    status = _status(False, drift.severity, evaluated=True)
    return Judgement("drift", name, status, asked, printable(drift.message), values=drift.values)

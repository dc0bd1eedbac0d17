"""The runner of `view` errands, in a run's confined process."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from assay.api.reading import read_context
from assay.jobs.host import Host
from assay.sources import ReadContext
from assay.workspace.jobs import previews
from assay.workspace.runs.orders import Errand, Order, Outcome, Reporter
from assay.workspace.tables import rows, rule_views


@dataclass(frozen=True)
class _Subject:
    answer: Callable[[dict[str, Any], Order, Host, ReadContext], dict[str, Any]]
    stages: int


_SUBJECTS = {
    "rows": _Subject(rows.picked_rows, 2),
    "suggestions": _Subject(rule_views.suggestions, 3),
    "trial": _Subject(rule_views.trial, 1),
    "preview": _Subject(previews.preview, 1),
}


def run(errand: Errand, order: Order, host: Host, reporter: Reporter) -> Outcome:
    subject = _SUBJECTS[errand.arguments["subject"]]
    reporter.meter.expect(1, subject.stages)
    with read_context(order.reading(reporter)) as context:
        return Outcome("succeeded", result=subject.answer(errand.arguments, order, host, context))

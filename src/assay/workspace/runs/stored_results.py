"""Turns a run's stored JSON back into the dataclasses and the page that it came from."""

import functools
import pkgutil
from dataclasses import replace
from typing import Any, TypeVar

import pydantic

from assay.report import ingest_html, run_html
from assay.report.run_model import JobRun
from assay.workspace.runs.orders import page_of

Result = TypeVar("Result")
_REPORTS = {
    "profile": "assay.api.profile:ProfileResult",
    "check": "assay.api.check:CheckResult",
    "rules": "assay.api.check:CheckResult",
    "keys": "assay.api.keys:KeysResult",
    "match": "assay.api.match:MatchResult",
}
"""By the kind of a task, or by what a job's step uses."""


def restored(kind: type[Result], plain: dict[str, Any]) -> Result:
    """A stored result as the dataclass that the reports' templates take."""
    result: Result = _adapter(list[kind]).validate_python([plain])[0]  # type: ignore[valid-type]
    return result


def report_of(kind: str, result: dict[str, Any]) -> str:
    """The page of a run of that kind."""
    if kind in _REPORTS:
        return page_of(_report(kind, result))
    if kind == "ingest":
        return ingest_html.render(result)
    run = restored(JobRun, result)
    steps = [replace(step, report=step.report and _report(step.use, step.report)) for step in run.results]
    return run_html.render(replace(run, results=steps)).encode(errors="backslashreplace").decode()


def _report(kind: str, plain: Any) -> Any:
    return restored(pkgutil.resolve_name(_REPORTS[kind]), plain)


@functools.cache
def _adapter(kind: Any) -> pydantic.TypeAdapter[Any]:
    """Pydantic takes settings for a list of dataclasses, and not for one."""
    return pydantic.TypeAdapter(kind, config={"alias_generator": lambda name: name.rstrip("_")})

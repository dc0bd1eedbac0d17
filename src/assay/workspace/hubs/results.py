"""The result of a hub's run."""

from dataclasses import dataclass, field
from typing import Any

from assay.results import FORMAT, now, to_plain
from assay.runs import Records
from assay.sources.model import Described


@dataclass(frozen=True)
class HubResult:
    summary: str
    rows: int = 0
    rejected: int = 0
    error: str | None = None
    sources: list[Described] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    """Further keys of its JSON, such as a load's `tally`."""
    hub: str = ""
    action: str = ""
    engine: str = ""
    created: str = field(default_factory=now)

    @property
    def records(self) -> Records:
        return Records(self.rows, self.rejected, sum(each.malformed.count for each in self.sources))

    def to_json(self) -> dict[str, Any]:
        """The layout is the one that a job's result has, so that one program can read both."""
        step = {"step": self.action, "use": "hub", "summary": self.summary, "passed": not self.error, "rows": self.rows}
        return {
            "format": FORMAT,
            "engine": self.engine,
            "created": self.created,
            "job": self.hub,
            "status": "failed" if self.error else "succeeded",
            "records": to_plain(self.records),
            "results": [{**step, "tabulations": [], "report": None}],
            "sources": to_plain(self.sources),
            "hub": self.hub or None,
            **self.facts,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "HubResult":
        """The facts are left out. A failed run keeps its error itself, so here that is only its summary."""
        from assay.workspace.runs.stored_results import restored

        (step,) = stored["results"]
        return cls(
            step["summary"],
            step["rows"],
            stored["records"]["failed"],
            None if step["passed"] else step["summary"],
            [restored(Described, each) for each in stored["sources"]],
            hub=stored["job"],
            action=step["step"],
            engine=stored["engine"],
            created=stored["created"],
        )

    def to_html(self) -> str:
        from assay.report import run_words
        from assay.report.page import render_page

        return render_page("hub_run.html", run=self, words=run_words)

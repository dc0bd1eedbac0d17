"""The runs of table groups. Those that write take turns."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa

from assay.ingest.model import CYCLE, Step
from assay.workspace import audit
from assay.workspace.area import named
from assay.workspace.documents import folder_of
from assay.workspace.groups.model import WHOLE
from assay.workspace.model import ConflictError
from assay.workspace.runs.followers import SWITCH
from assay.workspace.runs.kinds import Repeat, Request
from assay.workspace.runs.orders import RunOutcome
from assay.workspace.runs.queue import PUBLISHING
from assay.workspace.store.schema.groups import group_runs, groups
from assay.workspace.store.schema.runs import runs
from assay.workspace.store.schema.tables import sources


class _Ingestion(Request):
    kind = "ingest"
    may_use_cluster = False  # its source is what limits its speed

    @classmethod
    def report(cls, kind: str, result: dict[str, Any]) -> str:
        from assay.report import ingest_html

        return ingest_html.render(cls.action, result)


@dataclass(frozen=True, kw_only=True)
class GroupSuggestion(_Ingestion):
    """A look at a source's tables, which drafts the file of a group called `name`."""

    action = "suggest"
    runner = "assay.workspace.groups.runs:suggest"
    is_trusted = True

    source: str
    name: str
    tables: list[str]

    @property
    def run_name(self) -> str:
        return f"{self.source}/suggest"

    @property
    def owner(self) -> str:
        return f"source:{self.source}"

    def renewed(self, repeat: Repeat) -> Request:
        named(repeat.connection, sources, self.source)
        return self


@dataclass(frozen=True, kw_only=True)
class GroupRequest(_Ingestion):
    """Work on the stored group `group`, as that was when the run was queued."""

    group: str
    tables: list[str] = field(default_factory=list)
    """An empty list stands for all of its tables."""
    text: str = ""
    file_name: str = ""
    files: dict[str, str] = field(default_factory=dict)
    target: str | None = None
    is_trusted: bool = False

    @property
    def run_name(self) -> str:
        return f"{self.group}/{self.action}"

    @property
    def owner(self) -> str:
        return f"group:{self.group}"

    @property
    def lock(self) -> str | None:
        return self.owner

    @property
    def folder(self) -> Path | None:
        return folder_of(self.file_name)

    @property
    def uploads(self) -> dict[str, str]:
        return self.files

    def with_stored_group(self, row: Any) -> Self:
        return replace(
            self, text=row.text, file_name=row.file_name, files=row.files, target=row.target, is_trusted=row.is_local
        )

    def renewed(self, repeat: Repeat) -> Request:
        return self.with_stored_group(named(repeat.connection, groups, self.group))

    def after_queued(self, connection: sa.Connection, run: Any) -> None:
        connection.execute(group_runs.insert().values(run=run.id, group=self.group))
        if self.lock:
            connection.execute(groups.update().filter_by(name=self.group).values(last_run=run.id))

    @classmethod
    def after_end(cls, connection: sa.Connection, run: Any, outcome: RunOutcome) -> None:
        """Keeps the group's figures for its lists. Only the first bad run in a row is emailed."""
        if standing := (outcome.result or {}).get("standing"):
            as_of = standing["as_of"] and datetime.fromisoformat(standing["as_of"])
            figures = {"as_of": as_of, "rows": standing["rows"], "waiting_rows": standing["waiting_rows"]}
            connection.execute(groups.update().filter_by(name=_group_of(run)).values(figures))
        is_bad = outcome.status == "failed" or outcome.passed is False
        if run.is_mail_due and (not is_bad or _is_already_told(connection, run)):
            connection.execute(runs.update().filter_by(id=run.id).values(is_mail_due=False))

    @classmethod
    def followed_as(cls, run: Any, outcome: RunOutcome) -> str | None:
        return _group_of(run) + SWITCH if (outcome.result or {}).get("switch") else None


@dataclass(frozen=True, kw_only=True)
class GroupSteps(GroupRequest):
    action = "run"
    runner = "assay.workspace.groups.runs:run_steps"

    steps: list[Step]

    @property
    def run_name(self) -> str:
        return f"{self.group}/{WHOLE if tuple(self.steps) == CYCLE else '+'.join(self.steps)}"

    @property
    def leads_as(self) -> str:
        return self.group + SWITCH


@dataclass(frozen=True, kw_only=True)
class GroupVerification(GroupRequest):
    """A comparison of the published tables with their source. It writes nothing, so it needs no turn."""

    action = "verify"
    runner = "assay.workspace.groups.runs:verify"

    @property
    def lock(self) -> None:
        return None


@dataclass(frozen=True, kw_only=True)
class GroupRollback(GroupRequest):
    action = "rollback"
    runner = "assay.workspace.groups.runs:roll_back"

    to: int | None
    """The number of a switch. None stands for the one before the latest."""

    def renewed(self, repeat: Repeat) -> Request:
        raise ConflictError("A rollback is not run again, since the group has moved on. Choose a switch anew.")

    @classmethod
    def after_end(cls, connection: sa.Connection, run: Any, outcome: RunOutcome) -> None:
        """A rollback that may have changed what readers see is audited, even if it was cut off."""
        super().after_end(connection, run, outcome)
        if outcome.result or run.closing == PUBLISHING:
            change = (outcome.result or {}).get("rollback", {"old": {}, "new": {}})
            new = change["new"] | {"run": run.id}
            audit.record(connection, run.user, "rollback", f"group:{_group_of(run)}", change["old"], new)


def _group_of(run: Any) -> str:
    return str(run.name).partition("/")[0]


def _is_already_told(connection: sa.Connection, run: Any) -> bool:
    """Says whether an email has gone out about a bad run of this name, with no good run since."""
    is_bad = (runs.c.status == "failed") | runs.c.passed.is_(False)
    is_telling = (is_bad & runs.c.notify.is_not(None)) | (~is_bad & (runs.c.status == "succeeded"))
    earlier = sa.select(is_bad).where(runs.c.name == run.name, runs.c.kind == run.kind, runs.c.id < run.id)
    return bool(connection.scalar(earlier.where(is_telling).order_by(runs.c.id.desc()).limit(1)))

"""Stored jobs."""

import copy
import re
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from assay.workspace import audit
from assay.workspace.area import Area, as_model, named, page
from assay.workspace.declaring import PAGE
from assay.workspace.jobs.model import Job
from assay.workspace.names import check_new_name
from assay.workspace.runs import following
from assay.workspace.store.database import clock
from assay.workspace.store.schema.groups import groups
from assay.workspace.store.schema.runs import jobs, schedules
from assay.workspace.store.schema.tables import sources
from assay.workspace.tables.locations import locations_of, refuse_passwords

if TYPE_CHECKING:
    from assay.documents import Document
    from assay.jobs import definition


class JobOperations(Area):
    def list_jobs(self, after: str = "", limit: int = PAGE) -> list[Job]:
        return self._all(Job, page(jobs, "name", after, limit))

    def get_job(self, name: str) -> Job:
        with self.database.read() as connection:
            return as_model(Job, named(connection, jobs, name))

    def add_job(self, text: str, file_name: str = "job.yaml", files: dict[str, str] | None = None) -> Job:
        from assay.workspace.jobs.keys import refuse_short_keys, sealed_text

        if not self.caller.is_local:
            file_name = PureWindowsPath(file_name).name  # which takes either kind of slash
        job = outline(document := parsed(text, file_name))
        refuse_short_keys(document)
        text = sealed_text(self.database.home, text)
        name, options = job.name, dict(parsed(text, file_name).root.get("options", {}))
        for rules_name, rules in (files or {}).items():
            check_rules(rules, rules_name)
        values = {"name": name, "text": text, "file_name": file_name, "files": files or {}, "options": options}
        with self._changing() as connection:
            old = connection.execute(jobs.select().filter_by(name=name)).first()
            if old is None:
                check_new_name(connection, jobs, name)
            if not self.caller.is_local:
                names = connection.scalars(sa.union(sa.select(sources.c.name), sa.select(groups.c.name)))
                _refuse_relative_paths(job, set(names), files or {})
            store = jobs.insert() if old is None else jobs.update().filter_by(name=name)
            connection.execute(store.values(**values, is_local=self.caller.is_local, updated=clock(connection)))
            row, before = named(connection, jobs, name), _properties(old) if old else None
            audit.record(connection, self.caller.name, "set" if old else "add", f"job:{name}", before, _properties(row))
            if self.caller.role != "admin" and before != _properties(row):
                self._take_over_schedule(connection, name)
        return as_model(Job, row)

    def _take_over_schedule(self, connection: sa.Connection, job: str) -> None:
        """Only an admin may have their text run in another user's name."""
        if (user := connection.scalar(sa.select(schedules.c.user).filter_by(job=job))) is not None:
            caller = self.caller.name
            connection.execute(schedules.update().filter_by(job=job).values(user=caller, is_local=False))
            audit.record(connection, caller, "set", f"schedule:{job}", {"user": user}, {"user": caller})

    def remove_job(self, name: str) -> None:
        timing = schedules.c.cron, schedules.c.after, schedules.c.timezone, schedules.c.user, schedules.c.notify
        with self._changing() as connection:
            old = named(connection, jobs, name)
            if schedule := connection.execute(schedules.delete().filter_by(job=name).returning(*timing)).first():
                audit.record(connection, self.caller.name, "remove", f"schedule:{name}", schedule._asdict(), None)
            following.stop_followers(connection, self.caller.name, name)
            connection.execute(jobs.delete().filter_by(name=name))
            audit.record(connection, self.caller.name, "remove", f"job:{name}", _properties(old), None)


def check_rules(text: str, file_name: str) -> None:
    from assay.quality.rules.rule_set import RuleSet

    RuleSet(parsed(text, file_name))


def parsed(text: str, file_name: str) -> "Document":
    from assay.documents import parse_document

    document = parse_document(text.encode(), Path(file_name))
    refuse_passwords(document)
    return document


def _refuse_relative_paths(job: "definition.Job", registered: set[str], uploads: dict[str, str]) -> None:
    """On a server they start nowhere. One that uses an option can be judged only in a run."""
    for step, written in zip(job.steps, job.document.root["steps"], strict=True):
        for key in locations_of(step):
            if "${" in (text := written[key]) or text == "-" or (key == "rules" and text in uploads):
                continue
            path = re.sub(r"(?i)^(sqlite|duckdb)[^:/]*:///", "", text)
            if not (path.startswith("/") or "://" in path or path.partition("/")[0] in registered):
                raise job.document.error(
                    written.lines[key],
                    f"{text} is a relative path, and starts with no registered source. "
                    "Write SOURCE/FILE, or the whole path on the server.",
                    step.name,
                )


def outline(document: "Document") -> "definition.Job":
    """The job, if it is valid. A step that uses an option with no default can be judged only in a run."""
    from assay.jobs.definition import define

    root = copy.copy(document.root)
    if isinstance(root, dict) and isinstance(root.get("options"), dict) and isinstance(root.get("steps"), list):
        unset = [f"${{{name}}}" for name, default in root["options"].items() if default is None]
        root["steps"] = copy.copy(root["steps"])
        for position, step in enumerate(root["steps"]):
            if isinstance(step, dict) and any(reference in str(step) for reference in unset):
                root["steps"][position] = {"name": step.get("name"), "use": "read", "source": "-"}
    return define(replace(document, root=root), {})


def _properties(job: Any) -> audit.Properties:
    """The log is kept for good, so it holds no key, not even a sealed one. It says only that the keys have changed."""
    from assay.values.credentials import SEALED_KEY
    from assay.workspace.jobs.keys import without_keys

    keys = audit.Hidden(" ".join(re.findall(SEALED_KEY, job.text)))
    files = {f"file:{name}": text for name, text in job.files.items()}
    return {"text": without_keys(job.text) if keys else job.text, "keys": keys, "file_name": job.file_name, **files}

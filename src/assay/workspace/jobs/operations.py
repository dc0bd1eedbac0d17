"""Storing, editing and submitting jobs."""

import copy
import re
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from assay.workspace import audit
from assay.workspace.area import Area, as_model, named, page
from assay.workspace.declarations import PAGE
from assay.workspace.documents import check_rules, parsed
from assay.workspace.jobs.kinds import JobPreview, JobRequest
from assay.workspace.jobs.model import JobOrder, Outline, StoredJob
from assay.workspace.names import check_new_name
from assay.workspace.places.bounds import bounds_of
from assay.workspace.places.locations import locations_of
from assay.workspace.runs import mail, queue, schedules, views
from assay.workspace.runs.model import Run, ViewAnswer
from assay.workspace.store.database import clock
from assay.workspace.store.schema.groups import groups
from assay.workspace.store.schema.runs import jobs
from assay.workspace.store.schema.tables import rule_results, sources
from assay.workspace.tables.rule_results import drop_outdated
from assay.workspace.tables.uploads import UPLOADS, files_in

if TYPE_CHECKING:
    from assay.documents import Document
    from assay.jobs import definition


class JobOperations(Area):
    def list_jobs(self, after: str = "", limit: int = PAGE) -> list[StoredJob]:
        return self._all(StoredJob, page(jobs, "name", after, limit))

    def get_job(self, name: str) -> StoredJob:
        with self.database.read() as connection:
            return as_model(StoredJob, named(connection, jobs, name))

    def add_job(self, text: str, file_name: str = "job.yaml", files: dict[str, str] | None = None) -> StoredJob:
        from assay.workspace.jobs.keys import refuse_short_keys, sealed_text

        if not self.caller.is_local:
            file_name = PureWindowsPath(file_name).name  # which takes either kind of slash
        document = parsed(text, file_name)
        job = outline(document)
        refuse_short_keys(document)
        text = sealed_text(self.database.home, text)
        name = job.name
        options = dict(parsed(text, file_name).root.get("options", {}))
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
            drop_outdated(connection, rule_results.c.job == name, old.files if old else {}, files or {})
            row = named(connection, jobs, name)
            before = _properties(old) if old else None
            audit.record(connection, self.caller.name, "set" if old else "add", f"job:{name}", before, _properties(row))
            if self.caller.role != "admin" and before != _properties(row):
                schedules.take_over(connection, self.caller.name, f"job:{name}")
        return as_model(StoredJob, row)

    def remove_job(self, name: str) -> None:
        with self._changing() as connection:
            old = named(connection, jobs, name)
            schedules.remove(connection, self.caller.name, owner=f"job:{name}")
            schedules.stop_followers(connection, self.caller.name, name)
            connection.execute(jobs.delete().filter_by(name=name))
            audit.record(connection, self.caller.name, "remove", f"job:{name}", _properties(old), None)

    def submit_job(
        self,
        job: str,
        options: dict[str, str] | None = None,
        overrides: dict[str, dict[str, Any]] | None = None,
        notify: list[str] | None = None,
    ) -> Run:
        from assay.workspace.jobs.keys import sealed
        from assay.workspace.jobs.validation import validate_job

        addresses = mail.recipients(notify)
        with self.database.read() as connection:
            request = JobRequest(job=job, options=options or {}, overrides=overrides or {}).with_stored_job(connection)
        is_confined = not (self.caller.is_local and request.is_trusted)
        validate_job(request, bounds_of(self.database) if is_confined else None)
        request = sealed(self.database.home, request)
        with self.database.transaction() as connection:
            return queue.submit(connection, [request], self.caller, notify=addresses)[0]

    def outline_job(self, text: str, job: str | None = None) -> Outline:
        from assay.workspace.jobs.validation import outline_steps

        document = parsed(text, self._edited_job(text, job).file_name)
        name = outline(document).name
        root = document.root
        with self.database.read() as connection:
            folder = connection.scalar(sa.select(sources.c.location).filter_by(name=UPLOADS, kind="folder"))
        written = {str(step.get("to")) for step in root["steps"]}
        uploads = sorted(files_in(Path(folder))) if folder else []
        replaced = [each for each in uploads if written & {f"{UPLOADS}/{each}", f"{folder}/{each}"}]
        options = dict(root.get("options", {}))
        return Outline(name, root.get("description") or "", options, outline_steps(document), replaced)

    def preview_job(
        self, text: str, step: str | None = None, options: dict[str, str] | None = None, job: str | None = None
    ) -> ViewAnswer:
        from assay.workspace.jobs.keys import sealed
        from assay.workspace.jobs.validation import validate_job

        self.outline_job(text, job)
        order = self._edited_job(text, job)
        preview = JobPreview(text, order.file_name, order.files, options or {}, step=step)
        validate_job(preview, bounds_of(self.database))
        return views.ask(self.database, self.caller, sealed(self.database.home, preview))

    def save_job(self, text: str, job: str | None = None) -> StoredJob:
        order = self._edited_job(text, job)
        name = self.outline_job(text, job).name
        if name != job:
            with self.database.read() as connection:
                check_new_name(connection, jobs, name)
        return self.add_job(text, order.file_name, order.files)

    def _edited_job(self, text: str, job: str | None) -> JobOrder:
        """Returns an editor's text with the file name and the rules files of the stored job that it would replace."""
        if job is None:
            return JobOrder(text)
        with self.database.read() as connection:
            stored = named(connection, jobs, job)
        return JobOrder(text, stored.file_name, stored.files)


def _refuse_relative_paths(job: "definition.Job", registered: set[str], uploads: dict[str, str]) -> None:
    """Refuses relative paths, which start nowhere on a server. One that uses an option is judged only in a run."""
    from assay.sources.databases.kinds import split_file_url

    for step, written in zip(job.steps, job.document.root["steps"], strict=True):
        for key in locations_of(step):
            if "${" in (text := written[key]) or text == "-" or (key == "rules" and text in uploads):
                continue
            _, path = split_file_url(text) or ("", text)
            if not (path.startswith("/") or "://" in path or path.partition("/")[0] in registered):
                raise job.document.error(
                    written.lines[key],
                    f"{text} is a relative path, and starts with no registered source. "
                    "Write SOURCE/FILE, or the whole path on the server.",
                    step.name,
                )


def outline(document: "Document") -> "definition.Job":
    """Returns the job, if it is valid. A step that uses an option with no default is judged only in a run."""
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

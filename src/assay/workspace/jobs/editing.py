"""What the editors of jobs and table groups need."""

from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from assay.workspace.area import Area, named
from assay.workspace.groups.group_operations import GroupOperations
from assay.workspace.groups.model import TableGroup
from assay.workspace.jobs.model import Job, Outline, OutlineStep
from assay.workspace.jobs.operations import JobOperations, outline, parsed
from assay.workspace.model import ConflictError
from assay.workspace.names import check_new_name
from assay.workspace.runs import views
from assay.workspace.runs.model import View
from assay.workspace.runs.orders import Errand, JobOrder
from assay.workspace.runs.requests import bounds_of
from assay.workspace.store.schema.groups import groups
from assay.workspace.store.schema.runs import jobs
from assay.workspace.store.schema.tables import sources
from assay.workspace.tables.uploads import UPLOADS, files_in

if TYPE_CHECKING:
    from assay.documents import Document


class EditingOperations(Area):
    def outline_job(self, text: str, job: str | None = None) -> Outline:
        document = parsed(text, self._edited_job(text, job).file_name)
        name, root = outline(document).name, document.root
        with self.database.read() as connection:
            folder = connection.scalar(sa.select(sources.c.location).filter_by(name=UPLOADS, kind="folder"))
        written = {str(step.get("to")) for step in root["steps"]}
        uploads = sorted(files_in(Path(folder))) if folder else []
        replaced = [each for each in uploads if written & {f"{UPLOADS}/{each}", f"{folder}/{each}"}]
        return Outline(name, root.get("description") or "", dict(root.get("options", {})), _steps(document), replaced)

    def preview_job(
        self, text: str, step: str | None = None, options: dict[str, str] | None = None, job: str | None = None
    ) -> View:
        from assay.workspace.jobs.keys import sealed
        from assay.workspace.jobs.runs import validate_job

        self.outline_job(text, job)
        validate_job(order := self._edited_job(text, job, options), bounds_of(self.database))
        order = sealed(self.database.home, order)
        arguments = {"subject": "preview", "text": order.text, "file_name": order.file_name, "options": order.options}
        errand = Errand("view", {**arguments, "step": step}, order.files, str(order.folder) if order.folder else None)
        return views.ask(self.database, self.caller, errand)

    def save_job(self, text: str, job: str | None = None) -> Job:
        order, name = self._edited_job(text, job), self.outline_job(text, job).name
        if name != job:
            with self.database.read() as connection:
                check_new_name(connection, jobs, name)
        return JobOperations(self.database, self.caller).add_job(text, order.file_name, order.files)

    def check_group(self, text: str, group: str | None = None) -> None:
        from assay.workspace.groups import definition

        file_name, files = self._edited_group(group)
        document, edited = definition.parsed(text, file_name)
        definition.judged(document, edited, files, bounds_of(self.database), is_confined=True)
        with self.database.read() as connection:
            names = connection.scalars(sa.select(groups.c.name)).all()
        for taken in (name for name in names if name.casefold() == edited.name.casefold() and edited.name != group):
            raise ConflictError(f"There is already a group {taken!r}. Choose another name.")

    def save_group(self, text: str, group: str | None = None) -> TableGroup:
        self.check_group(text, group)
        return GroupOperations(self.database, self.caller).add_group(text, *self._edited_group(group))

    def _edited_group(self, group: str | None) -> tuple[str, dict[str, str]]:
        """Its file's name, and its rules file."""
        if group is None:
            return "group.yaml", {}
        with self.database.read() as connection:
            stored = named(connection, groups, group)
        return PurePath(stored.file_name).name, stored.files

    def _edited_job(self, text: str, job: str | None, options: dict[str, str] | None = None) -> JobOrder:
        if job is None:
            return JobOrder(text, "job.yaml", {}, options or {}, {})
        with self.database.read() as connection:
            stored = named(connection, jobs, job)
        return JobOrder(text, stored.file_name, stored.files, options or {}, {})


def _steps(document: "Document") -> list[OutlineStep]:
    """From the text as written, since a step whose option has no value yet cannot be built."""
    from assay.errors import AssayError, unknown_name
    from assay.jobs.registry import find_step
    from assay.jobs.steps.io.read import Reader
    from assay.sources.names import unique_names

    steps: list[OutlineStep] = []
    flows: dict[str, tuple[int, str]] = {}
    entry: Any
    for position, entry in enumerate(document.root["steps"]):
        use = str(entry.get("use"))
        name = str(entry.get("name") or unique_names([*(step.name for step in steps), use])[-1])
        try:
            kind = find_step(use)
            if (first := str(entry.get("from", ""))) and first not in flows and "${" not in first:
                raise unknown_name("earlier step or outlet", first, flows)
        except AssayError as error:
            raise document.error(entry.line, error, name) from None
        inputs = [] if issubclass(kind, Reader) or not position else [flows.get(first, (position - 1, ""))]
        others = entry.get("with") if use != "replace" else None  # whose `with` is text
        inputs += [flows[each] for each in map(str, others if isinstance(others, list) else [others]) if each in flows]
        steps.append(OutlineStep(name, use, _subject(entry), inputs, list(kind.OUTLETS)))
        flows |= {name: (position, ""), **{f"{name}.{outlet}": (position, outlet) for outlet in kind.OUTLETS}}
    return steps


def _subject(entry: dict[str, Any]) -> str:
    given = next((entry[key] for key in ("table", "source", "columns", "to") if entry.get(key)), "")
    return ", ".join(map(str, given)) if isinstance(given, list) else str(given).rpartition("/")[2]

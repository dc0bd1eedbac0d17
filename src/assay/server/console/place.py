"""What all the pages of one table share."""

import functools
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Response

from assay.server.console.rendering import table_url
from assay.server.console.visit import Visit, Visitor
from assay.sources.formats import WORKBOOK_COPIES
from assay.workspace.runs.stored_results import restored
from assay.workspace.tables.advice import Result, with_advice_reworded
from assay.workspace.tables.model import TableState
from assay.workspace.tables.upload_versions import UploadVersion, version_before
from assay.workspace.tables.uploads import UPLOADS


@dataclass(frozen=True)
class Place:
    """The table that a page is about."""

    visit: Visit
    source: str
    table: str
    state: TableState
    run: int | None
    """If it is set, the page shows the table as that run left it."""

    @property
    def part(self) -> str | None:
        return self.state.part

    @property
    def is_upload(self) -> bool:
        return self.source == UPLOADS

    @property
    def is_uploaded_workbook(self) -> bool:
        return self.is_upload and self.table.lower().endswith(WORKBOOK_COPIES)

    @functools.cached_property
    def versions(self) -> list[UploadVersion]:
        """The versions of an upload. It is empty for other tables, and for those who may not restore one."""
        return self.visit.workspace.upload_versions(self.table) if self.is_upload and self.visit.may("operator") else []

    @property
    def version_before(self) -> UploadVersion | None:
        return version_before(self.versions)

    def rows_url(self, snapshot: int, **picked: object) -> str | None:
        """Returns the address of the rows behind an entry of the history, or None if the visitor may not read rows."""
        return table_url(self, "/rows", id=snapshot, **picked) if self.visit.may("operator") else None

    def page(self, template: str, /, **context: object) -> Response:
        return self.visit.page(template, place=self, state=self.state, **context)

    def result(self, kind: type[Result], snapshot: int) -> Result:
        """Returns a profile or check from the history. One that a job made still gives its advice as flags."""
        return with_advice_reworded(restored(kind, self.visit.workspace.snapshot_result(snapshot)))


def _place(visit: Visitor, source: str, table: str, part: str | None = None, run: int | None = None) -> Place:
    return Place(visit, source, table, visit.workspace.table_state(source, table, part, run), run)


AtTable = Annotated[Place, Depends(_place)]

"""What all the pages of one table share."""

import functools
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, Response

from assay.server.console.rendering import table_url
from assay.server.console.visit import Visit, Visitor
from assay.workspace.runs.stored_results import restored
from assay.workspace.tables.model import Snapshot, TableState
from assay.workspace.tables.upload_versions import Version, version_before
from assay.workspace.tables.uploads import UPLOADS

Result = TypeVar("Result")


@dataclass(frozen=True)
class Place:
    visit: Visit
    source: str
    table: str
    state: TableState
    run: int | None
    """Set where the page shows the table as that run left it."""

    @property
    def part(self) -> str | None:
        return self.state.part

    @property
    def is_upload(self) -> bool:
        return self.source == UPLOADS

    @functools.cached_property
    def versions(self) -> list[Version]:
        """Of an upload, for those who may restore one."""
        return self.visit.workspace.upload_versions(self.table) if self.is_upload and self.visit.may("operator") else []

    @property
    def version_before(self) -> Version | None:
        return version_before(self.versions)

    def rows_url(self, snapshot: Snapshot, **picked: object) -> str | None:
        """None for those who may not read rows, whose pages then have no such link."""
        return table_url(self, "/rows", id=snapshot.id, **picked) if self.visit.may("operator") else None

    def page(self, template: str, /, **context: object) -> Response:
        return self.visit.page(template, place=self, state=self.state, **context)

    def result(self, kind: type[Result], snapshot: Snapshot | None) -> Result | None:
        return restored(kind, self.visit.workspace.snapshot_result(snapshot.id)) if snapshot else None


def _place(visit: Visitor, source: str, table: str, part: str | None = None, run: int | None = None) -> Place:
    return Place(visit, source, table, visit.workspace.table_state(source, table, part, run), run)


AtTable = Annotated[Place, Depends(_place)]

"""All that can be done with a workspace, declared once.

`service.Service` carries the operations out for one caller, the server publishes them at their routes, and
`client.Client` calls those. An argument that is not in the path goes in the query of a GET or DELETE, else in the body.
"""

from typing import Protocol

from assay.workspace.access.interface import Access
from assay.workspace.declarations import OPERATIONS, PAGE, operation
from assay.workspace.groups.interface import Ingestion
from assay.workspace.hubs.interface import Hubs
from assay.workspace.jobs.interface import Jobs
from assay.workspace.model import AuditEntry
from assay.workspace.runs.interface import Runs
from assay.workspace.tables.interface import Tables

__all__ = ["OPERATIONS", "Workspace"]


class Workspace(Access, Tables, Jobs, Runs, Ingestion, Hubs, Protocol):
    """Lists come a page at a time: `after` or `before` is the last name or id of the page before."""

    @operation("GET /audit", "operator")
    def list_audit(self, entity: str | None = None, after: int = 0, limit: int = PAGE) -> list[AuditEntry]:
        """Lists changes, oldest first; all, or those to one entity, such as `source:crm`."""

    @operation("GET /audit/latest", "operator")
    def latest_audit(self, entity: str | None = None, before: int | None = None, limit: int = PAGE) -> list[AuditEntry]:
        """Lists changes, newest first; all, or those to one entity."""

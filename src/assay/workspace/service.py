"""The one door to stored state. Every operation passes the same guard, and is carried out by its area."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from assay.workspace.arguments import check_argument
from assay.workspace.audit import AuditOperations
from assay.workspace.history_operations import HistoryOperations
from assay.workspace.hubs.operations import HubOperations
from assay.workspace.ingestion.operations import IngestionOperations
from assay.workspace.interface import OPERATIONS
from assay.workspace.job_operations import JobOperations
from assay.workspace.project_operations import ProjectOperations
from assay.workspace.run_operations import RunOperations
from assay.workspace.schedule_operations import ScheduleOperations
from assay.workspace.source_operations import SourceOperations
from assay.workspace.user_operations import UserOperations
from assay.workspace.viewing.operations import ViewingOperations


class Service(
    UserOperations,
    SourceOperations,
    ProjectOperations,
    JobOperations,
    RunOperations,
    ScheduleOperations,
    HistoryOperations,
    IngestionOperations,
    HubOperations,
    ViewingOperations,
    AuditOperations,
):
    """A `Workspace` for one caller. Making one costs nothing."""


def _guarded(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(method)

    @functools.wraps(method)
    def guard(self: Service, *arguments: Any, **keywords: Any) -> Any:
        self._require(OPERATIONS[name].role, "do this")
        for key, value in signature.bind(self, *arguments, **keywords).arguments.items():
            check_argument(key, value)
        return method(self, *arguments, **keywords)

    return guard


for _name in OPERATIONS:
    setattr(Service, _name, _guarded(_name, getattr(Service, _name)))

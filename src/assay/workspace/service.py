"""The one door to stored state. Every operation passes the same guard, and is carried out by its area."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from assay.errors import AssayError
from assay.workspace.access.operations import UserOperations
from assay.workspace.arguments import check_argument
from assay.workspace.audit import AuditOperations
from assay.workspace.groups.operations import IngestionOperations
from assay.workspace.hubs.operations import HubOperations
from assay.workspace.interface import OPERATIONS
from assay.workspace.jobs.operations import JobOperations
from assay.workspace.model import UnavailableError
from assay.workspace.runs.operations import RunOperations
from assay.workspace.schedule_operations import ScheduleOperations
from assay.workspace.tables.history import HistoryOperations
from assay.workspace.tables.operations import AnalysingOperations
from assay.workspace.tables.projects import ProjectOperations
from assay.workspace.tables.settings import SettingsOperations
from assay.workspace.tables.sources import SourceOperations
from assay.workspace.tables.standings import StandingOperations
from assay.workspace.tables.uploads import UploadOperations


class Service(
    UserOperations,
    SourceOperations,
    SettingsOperations,
    ProjectOperations,
    JobOperations,
    RunOperations,
    ScheduleOperations,
    HistoryOperations,
    IngestionOperations,
    HubOperations,
    StandingOperations,
    AnalysingOperations,
    UploadOperations,
    AuditOperations,
):
    """A `Workspace` for one caller. Making one costs nothing."""

    hides_paths = True
    """From a viewer. Whoever needs them to look something up switches it off, and hides them in its own reply."""


def _guarded(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(method)

    @functools.wraps(method)
    def guard(self: Service, *arguments: Any, **keywords: Any) -> Any:
        self.require(OPERATIONS[name].role, "do this")
        for key, value in signature.bind(self, *arguments, **keywords).arguments.items():
            check_argument(key, value)
        call = functools.partial(method, self, *arguments, **keywords)
        return _for_a_viewer(self, call) if self.caller.role == "viewer" else call()

    return guard


def _for_a_viewer(service: Service, call: Callable[[], Any]) -> Any:
    """The operation's answer, or its refusal, without whole rows and without the server's paths."""
    from assay.workspace.access.server_paths import PathHider
    from assay.workspace.access.viewers import shown_to_viewer

    if not service.hides_paths:
        return shown_to_viewer(call())
    paths = PathHider(service.database)
    try:
        answer = call()
    except UnavailableError:
        raise  # the paths cannot be looked up, and the server does not repeat its message
    except AssayError as error:
        error.args = (paths.text(str(error)),)
        raise
    is_a_page = isinstance(answer, str)  # made from an answer that has been through here
    return answer if is_a_page else paths.within(shown_to_viewer(answer))


for _name in OPERATIONS:
    setattr(Service, _name, _guarded(_name, getattr(Service, _name)))

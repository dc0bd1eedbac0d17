"""The one door to stored state. Every operation passes the same guard, and is carried out by its area."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

from assay.errors import AssayError
from assay.workspace.audit import AuditOperations
from assay.workspace.history_operations import HistoryOperations
from assay.workspace.interface import LARGEST_PAGE, OPERATIONS
from assay.workspace.job_operations import JobOperations
from assay.workspace.project_operations import ProjectOperations
from assay.workspace.run_operations import RunOperations
from assay.workspace.schedule_operations import ScheduleOperations
from assay.workspace.source_operations import SourceOperations
from assay.workspace.user_operations import UserOperations

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Service(
    UserOperations,
    SourceOperations,
    ProjectOperations,
    JobOperations,
    RunOperations,
    ScheduleOperations,
    HistoryOperations,
    AuditOperations,
):
    """A `Workspace` for one caller. Making one costs nothing."""


def _guarded(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(method)

    @functools.wraps(method)
    def guard(self: Service, *arguments: Any, **keywords: Any) -> Any:
        self._require(OPERATIONS[name].role, f"use {name}")
        for key, value in signature.bind(self, *arguments, **keywords).arguments.items():
            _check_argument(key, value)
        return method(self, *arguments, **keywords)

    return guard


def _check_argument(key: str, value: object) -> None:
    """Refuses what one of the databases could not store or compare."""
    if isinstance(value, dict):
        for each in value.values():
            _check_argument(key, each)
    elif isinstance(value, str) and _UNSTORABLE.search(value):
        raise AssayError(f"`{key}` holds a NUL, or bytes that are not UTF-8. Give it as plain text.")
    elif isinstance(value, int):
        least, most = (1, LARGEST_PAGE) if key == "limit" else (0, 2**63 - 1)
        if not least <= value <= most:
            raise AssayError(f"`{key}` takes a number from {least} to {most:,}.")


for _name in OPERATIONS:
    setattr(Service, _name, _guarded(_name, getattr(Service, _name)))

"""How an operation is declared: with its route, and the role that it needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from assay.workspace.model import Role

Method = TypeVar("Method", bound=Callable[..., Any])
PAGE = 100
LARGEST_PAGE = 1_000


@dataclass(frozen=True)
class Operation:
    verb: str
    path: str
    role: Role
    """The lowest role that may call it."""
    declaration: Callable[..., Any]


OPERATIONS: dict[str, Operation] = {}


def operation(route: str, role: Role) -> Callable[[Method], Method]:
    """Lists a method of `Workspace` in `OPERATIONS`. `route` is a verb and a path, such as `GET /runs/{id}`."""

    def declare(method: Method) -> Method:
        verb, path = route.split()
        OPERATIONS[method.__name__] = Operation(verb, path, role, method)
        return method

    return declare

"""What the workspace takes and gives. The field names are the keys of its JSON. Times are in UTC."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from assay.errors import AssayError

Role = Literal["viewer", "operator", "admin"]

ROLES: tuple[Role, ...] = ("viewer", "operator", "admin")
"""Each role may do all that the roles before it may."""


class NotFoundError(AssayError):
    pass


class NotAllowedError(AssayError):
    pass


class ConflictError(AssayError):
    """The name is taken, or the thing is in use or in the wrong state."""


class SignInError(AssayError):
    """The name, password or token is wrong."""


class ThrottledError(SignInError):
    """Too many sign-ins have failed. This one was not tried."""

    def __init__(self, message: str, seconds: int = 0) -> None:
        super().__init__(message)
        self.seconds = seconds


class UnavailableError(AssayError):
    """The workspace's database does not answer. It may do so later."""


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role
    is_local: bool = False
    """True for a command on the workspace's own machine, which has its user's access to files. Others are confined."""
    has_token: bool = False
    """True if the caller signed in with a token rather than a password."""


@dataclass(frozen=True)
class User:
    name: str
    role: Role
    created: datetime


@dataclass(frozen=True)
class Token:
    id: int
    user: str
    label: str
    created: datetime
    secret: str | None = None
    """It is given only once, when the token is made."""


@dataclass(frozen=True)
class Change:
    old: Any
    new: Any


@dataclass(frozen=True)
class AuditEntry:
    id: int
    time: datetime
    user: str
    action: str
    entity: str
    """The kind and name of what changed, as in `source:crm`."""
    changes: dict[str, Change]

"""What the operations on hubs take and give, besides the hub's own types."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from assay.hub.model import AbsentError, ClashError
from assay.workspace.model import ConflictError, NotFoundError


@dataclass(frozen=True)
class HubReading:
    """Each has the meaning of the command-line option of the same name. A server's own engine does its runs."""

    table: list[str] = field(default_factory=list)
    delimiter: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    header: bool = True
    day_first: bool | None = None
    decimal_comma: bool | None = None
    sample: str | None = None
    seed: int | None = None
    max_malformed: int = 0
    memory: str | None = None
    engine: str | None = None
    spark_url: str | None = None
    latest_year: int | None = None


@dataclass(frozen=True)
class HubModel:
    text: str
    is_fixed: bool


@dataclass(frozen=True)
class Removal:
    members: list[str]
    """Without those that had been removed before."""
    splits: int


def name_in_use(name: str) -> ConflictError:
    return ConflictError(f"There is already a hub {name!r}. Choose another name, or load into it from its own page.")


@contextlib.contextmanager
def as_workspace_errors() -> Iterator[None]:
    """Turns a hub's errors into those that the API has a status for."""
    try:
        yield
    except AbsentError as error:
        raise NotFoundError(str(error)) from None
    except ClashError as error:
        raise ConflictError(str(error)) from None

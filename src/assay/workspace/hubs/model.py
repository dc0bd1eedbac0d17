"""What this area takes and gives, besides the hub's own types."""

from dataclasses import dataclass, field

from assay.workspace.model import ConflictError

KIND = "hub"
"""Of this area's runs."""


@dataclass(frozen=True)
class Reading:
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

"""A saved profile, read back as the baseline for drift."""

import json
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from assay import reach
from assay.errors import AssayError
from assay.results import FORMAT
from assay.sources.model import Narrowing


class _Count(BaseModel):
    value: str
    count: int


class _Bin(BaseModel):
    to: str | None
    count: int


class BaselineColumn(BaseModel):
    """The part of a column's profile that drift reads. A profile without values lacks most of it."""

    name: str
    type: str
    spelling: str | None = None
    missing: int
    placeholders: int
    invalid: int
    distinct: int
    unique: int
    q1: float | str | None = None
    median: float | str | None = None
    q3: float | str | None = None
    histogram: list[_Bin] = Field(default_factory=list)
    categories: list[_Count] = Field(default_factory=list)
    placeholder_values: list[_Count] = Field(default_factory=list)


class BaselineTable(BaseModel):
    name: str
    rows: int
    columns: list[BaselineColumn]
    narrowing: Narrowing | None = None


class Baseline(BaseModel):
    format: int
    tables: list[BaselineTable]

    def paired_with(self, names: Sequence[str]) -> dict[str, BaselineTable]:
        """Finds each table's baseline by name. A lone table pairs with a lone one, as files are often named by date."""
        if len(names) == len(self.tables) == 1:
            return {names[0]: self.tables[0]}
        by_name = {table.name.casefold(): table for table in self.tables}
        return {name: by_name[name.casefold()] for name in names if name.casefold() in by_name}


def load_baseline(path: Path) -> Baseline:
    with reach.open_file(path) as file:
        try:
            document = json.load(file)
        except (ValueError, RecursionError):
            document = None
    return baseline_from(document, str(path))


def baseline_from(document: object, name: str) -> Baseline:
    """Takes a profile in the form of its JSON. `name` is what errors call it."""
    if isinstance(document, dict) and isinstance(document.get("format"), int) and document["format"] > FORMAT:
        raise AssayError(f"{name} was saved by a newer Assay. Upgrade, or save the baseline again.")
    try:
        return Baseline.model_validate(document)
    except ValidationError:
        raise AssayError(
            f"{name} is not a saved profile. Make one with: assay profile SOURCE -o profile.json"
        ) from None

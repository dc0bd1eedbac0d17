"""All that a group's target remembers, as one JSON document. Replacing it is the commit of every step."""

import re
import secrets
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import pydantic

from assay.errors import AssayError
from assay.ingest.model import Breach, Copy
from assay.ingest.storage import Storage

FORMAT = 1
OWN_FOLDER = "_assay"
_PATH = f"{OWN_FOLDER}/state.json"


def _matching(pattern: str) -> pydantic.AfterValidator:
    def checked(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(text)
        return text

    return pydantic.AfterValidator(checked)


_FOLDER = r"[\w-][\w.-]*"
Folder = Annotated[str, _matching(_FOLDER)]
Below = Annotated[str, _matching(f"{_FOLDER}/{_FOLDER}")]
"""A path below the target. Others may write there too, so nothing that the state says can lead out of it."""

_TYPE = r"boolean|byte|short|integer|long|float|double|string|binary|date|timestamp(_ntz)?|decimal\(\d\d?,\d\d?\)"
Columns = dict[str, Annotated[str, _matching(_TYPE)]]
"""Each column's type, as Delta spells it, in order."""


@dataclass(frozen=True)
class DataFile:
    path: Below
    rows: int
    size: int
    digest: str
    is_full: bool
    ranges: dict[str, tuple[int, int]]
    """The least and greatest of integers, dates and timestamps, in their own units."""
    nulls: dict[str, int]
    """For the columns that have any."""
    origin: str | None = None
    """The source's file that gave these rows."""


@dataclass(frozen=True)
class Content:
    """A Delta table's rows. A file may lack columns that came later, and has no other type than is named here."""

    columns: Columns
    files: list[DataFile]

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)


@dataclass(frozen=True)
class Cutoff:
    column: str
    before: str
    day_first: bool | None = None


@dataclass(frozen=True)
class Position:
    """How far the source was read to give some rows."""

    cursor: dict[str, Any] | None
    as_of: str
    settings: dict[str, Any]
    """What the cursor depends on."""
    source_columns: Columns
    cutoff: Cutoff | None = None
    """Rows before it have expired, and are not taken again."""
    hides_rows: bool = False
    has_lost_files: bool = False
    """Some rows may be from files that have left the source."""


@dataclass
class Version:
    data: Content
    position: Position
    history: Content | None = None
    is_history_current: bool = False


@dataclass
class Batch:
    """What one cdc found."""

    kind: Literal["whole", "added", "changed"]
    """The files take the place of all rows; or join them; or hold changes by key, with a mark on each deletion."""
    data: Content
    position: Position
    time: str
    origins: list[str] = field(default_factory=list)
    """Source files whose earlier rows go."""


@dataclass
class TableState:
    published: Version | None = None
    merged: Version | None = None
    batches: list[Batch] = field(default_factory=list)
    error: str | None = None
    first_switch: int | None = None
    retired: dict[Below, int] = field(default_factory=dict)
    """Files that only earlier switches need, each with the switch that let it go."""

    @property
    def newest(self) -> Batch | Version | None:
        return self.batches[-1] if self.batches else self.merged or self.published


@dataclass
class SwitchRecord:
    number: int
    time: str
    cause: Literal["switch", "expire", "rollback"]
    rows: dict[Folder, int]
    """For each table that keeps this switch."""
    path: Below
    """Of the versions that it published."""


@dataclass
class State:
    group: str
    format: int = FORMAT
    id: Annotated[str, _matching("[0-9a-f]+")] = field(default_factory=lambda: secrets.token_hex(4))
    """It marks this group's files and commits."""
    commit: str = ""
    """Random, since S3 tells versions apart by their content, and two runs may write the same state."""
    is_running: bool = False
    """Or the last run did not end well, and may have left files behind."""
    tables: dict[Folder, TableState] = field(default_factory=dict)
    switches: list[SwitchRecord] = field(default_factory=list)
    unshown: list[str] = field(default_factory=list)
    """Tables of the latest switch whose Delta logs may not have it yet."""
    breaches: list[Breach] = field(default_factory=list)

    @property
    def switch(self) -> int | None:
        return self.switches[-1].number if self.switches else None


_STATE = pydantic.TypeAdapter(State)


def load_state(storage: Storage, copy: Copy) -> State:
    if (content := storage.read_guarded(_PATH)) is None:
        return State(copy.group.name)
    try:
        state = _STATE.validate_json(content)
    except pydantic.ValidationError:
        state = None
    if state is None or state.format != FORMAT or not state.tables.keys() >= set(state.unshown):
        raise AssayError(
            f"{copy.target}/{_PATH} is damaged, or from a later Assay. "
            "Restore the whole target, upgrade, or choose another target."
        )
    if state.group.casefold() != copy.group.name.casefold():
        raise AssayError(
            f"{copy.target} belongs to the group {state.group!r}. To go on with its tables, give this group that name. "
            "Otherwise choose another target."
        )
    return state


def save_state(storage: Storage, state: State) -> None:
    state.commit = secrets.token_hex(8)
    storage.replace_guarded(_PATH, _STATE.dump_json(state))

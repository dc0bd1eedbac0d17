"""The state file, in which a group's target records its tables' files, waiting changes and cursors.

Replacing it is how every step commits. The field names here are its JSON keys, and must not change.
"""

import re
import secrets
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import pydantic

from assay.errors import AssayError
from assay.ingest.group import HISTORY_SUFFIX
from assay.ingest.model import Breach, Copy, SwitchCause
from assay.ingest.storage import Storage

FORMAT = 1
OWN_FOLDER = "_assay"
_PATH = f"{OWN_FOLDER}/state.json"


def _matching(pattern: str) -> pydantic.StringConstraints:
    return pydantic.StringConstraints(pattern=re.compile(rf"\A(?:{pattern})\Z"))


_FOLDER = r"[\w-][\w.-]*"
FolderName = Annotated[str, _matching(_FOLDER)]
RelativePath = Annotated[str, _matching(f"{_FOLDER}/{_FOLDER}")]
"""A path below the target. Others may be able to edit the state file, so no path in it may lead out of the target."""

_TYPE = r"boolean|byte|short|integer|long|float|double|string|binary|date|timestamp(_ntz)?|decimal\(\d\d?,\d\d?\)"
Columns = dict[str, Annotated[str, _matching(_TYPE)]]
"""Each column's name and type, in order. Types are spelt as in Delta."""


BatchKind = Literal["whole", "added", "changed"]
"""What a batch's rows do: "whole" replaces all rows, "added" joins them, and "changed" upserts and deletes by key."""


@dataclass(frozen=True)
class DataFile:
    """One Parquet file of a table."""

    path: RelativePath
    rows: int
    size: int
    digest: str
    is_full: bool
    """Whether the file reached the size limit. Compaction joins the files that did not."""
    ranges: dict[str, tuple[int, int]]
    """The least and greatest value of each integer, date and timestamp column, in the column's own unit."""
    nulls: dict[str, int]
    """The number of nulls in each column that has any."""
    origin: str | None = None
    """In mode files, the source's file that these rows came from."""


@dataclass(frozen=True)
class Content:
    """The columns and files of a Delta table. A file may lack later columns, but its types are those named here."""

    columns: Columns
    files: list[DataFile]

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)


@dataclass(frozen=True)
class Cutoff:
    """Rows have expired if their `column` is earlier than the time `before`."""

    column: str
    before: str
    day_first: bool | None = None


@dataclass(frozen=True)
class Position:
    """How far the source had been read when a version or batch was made."""

    cursor: dict[str, Any] | None
    as_of: str
    settings: dict[str, Any]
    """The table's settings at the time. If they change, the cursor no longer holds."""
    source_columns: Columns
    cutoff: Cutoff | None = None
    """The latest expiry. Rows that it removed are not captured again."""
    hides_rows: bool = False
    """Whether row-level security applied."""
    has_lost_files: bool = False
    """Whether some rows may come from files that have since left the source."""


@dataclass
class TableVersion:
    """A table's rows and history at one position, either published or merged and waiting for a switch."""

    data: Content
    position: Position
    history: Content | None = None
    is_history_current: bool = False
    """Whether the history's open rows equal `data`. They fall behind while `history` is off."""

    def contents(self, folder: str) -> dict[str, Content]:
        """Returns the table, and its history if it has one, by the folder that each is in."""
        if self.history:
            return {folder: self.data, folder + HISTORY_SUFFIX: self.history}
        return {folder: self.data}


def paths_of(version: TableVersion | None) -> set[str]:
    """Returns the paths of a version's data files, with those of its history."""
    if version is None:
        return set()
    return {file.path for content in version.contents("").values() for file in content.files}


@dataclass
class Batch:
    """The changes that one cdc found in one table."""

    kind: BatchKind
    data: Content
    position: Position
    time: str
    origins: list[str] = field(default_factory=list)
    """The source's files whose earlier rows this batch removes."""


@dataclass
class CopiedTable:
    """One table of the state. Changes move from `batches` to `merged`, and from there to `published`."""

    published: TableVersion | None = None
    merged: TableVersion | None = None
    batches: list[Batch] = field(default_factory=list)
    error: str | None = None
    first_switch: int | None = None
    retired: dict[RelativePath, int] = field(default_factory=dict)
    """The files that are kept only for rollbacks, each with the number of the switch that replaced it."""

    @property
    def newest(self) -> Batch | TableVersion | None:
        """The batch or version that has the table's latest columns and position."""
        if self.batches:
            return self.batches[-1]
        return self.merged or self.published

    @property
    def has_unpublished_changes(self) -> bool:
        return bool(self.batches or self.merged)


@dataclass
class SwitchRecord:
    number: int
    time: str
    cause: SwitchCause
    rows: dict[FolderName, int]
    """The row count of each table that can still be rolled back to this switch."""
    path: RelativePath
    """The JSON file that lists the versions that this switch published."""


@dataclass
class State:
    group: str
    format: int = FORMAT
    id: Annotated[str, _matching("[0-9a-f]+")] = field(default_factory=lambda: secrets.token_hex(4))
    """A random mark in the names of this group's files, and in its Delta commits."""
    commit: str = ""
    """A new random text at each save. S3 tells versions apart by content, and two runs may write equal states."""
    is_running: bool = False
    """Whether a run is under way, or the last one ended badly and may have left files behind."""
    tables: dict[FolderName, CopiedTable] = field(default_factory=dict)
    switches: list[SwitchRecord] = field(default_factory=list)
    unshown: list[str] = field(default_factory=list)
    """The tables of the latest switch whose Delta logs may not have it yet."""
    breaches: list[Breach] = field(default_factory=list)

    @property
    def switch(self) -> int | None:
        return self.switches[-1].number if self.switches else None


_STATE = pydantic.TypeAdapter(State)
SWITCH_FILE = pydantic.TypeAdapter(dict[str, TableVersion], config=pydantic.ConfigDict(defer_build=True))
"""The format of the file at a `SwitchRecord.path`: the published versions, by folder."""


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

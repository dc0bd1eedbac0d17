"""The group file: which tables of a source are copied, how, where to, and when."""

import re
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from assay.documents import Document, DocumentModel, MistakeError, one_or_more
from assay.errors import AssayError, unknown_name
from assay.sources.databases.urls import may_hold_password

Mode = Literal["full", "append", "watermark", "files", "log"]

DEFAULT_OVERLAP = timedelta(minutes=5)
DEFAULT_NUMERIC_OVERLAP = 1_000
HISTORY_SUFFIX = "_history"

_SECONDS = {"second": 1, "minute": 60, "hour": 3_600, "day": 86_400, "week": 604_800, "year": 31_557_600}
_SHORT = {"s": "second", "m": "minute", "min": "minute", "h": "hour", "d": "day", "w": "week", "y": "year"}
_LONGEST_AGE = 1_000 * _SECONDS["year"]
"""An age is subtracted from today's date, which must stay a date."""


def parse_age(text: str) -> timedelta:
    """Reads a length of time such as "90 days", "1.5h" or "5 min"."""
    if match := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([a-z]+)", text.strip().lower(), re.ASCII):
        number, word = match.groups()
        unit = _SHORT.get(word, word.removesuffix("s"))
        if unit in _SECONDS and float(number) * _SECONDS[unit] <= _LONGEST_AGE:
            return timedelta(seconds=float(number) * _SECONDS[unit])
    raise MistakeError(f"{text!r} is no age. Write one such as 30 seconds, 5 minutes, 6 hours, 90 days or 7 years.")


def _age(given: Any) -> Any:
    return given if isinstance(given, timedelta) else parse_age(str(given))


def _overlap(given: Any) -> Any:
    return int(given) if re.fullmatch(r"[0-9]{1,18}", str(given)) else _age(given)


def _without_password(location: str) -> str:
    if may_hold_password(location):
        raise MistakeError("A group file holds no password. Register the place with `assay source add`, and name it.")
    return location


Age = Annotated[timedelta, BeforeValidator(_age)]
Names = Annotated[list[str], BeforeValidator(one_or_more)]
Location = Annotated[str, Field(min_length=1), AfterValidator(_without_password)]


class Expiry(DocumentModel):
    column: str
    """A column of dates or timestamps, which may be text. Rows that have none never expire."""
    after: Age
    day_first: bool | None = None
    """How to read text such as 03/04/2024. If it is left out, the column's own values must show the order."""


class Export(DocumentModel):
    to: Location
    """A file, whose name gives its format, or a database if `table` is given."""
    table: str | None = None
    mode: Literal["replace", "upsert"] = "replace"
    """An upsert goes by the table's key, so rows that were deleted from the copy stay in the database."""
    columns: Names = Field(default_factory=list)


class FileOptions(DocumentModel):
    """How to read a table's files, as in the options of `assay profile`. What is left out is detected."""

    delimiter: str | None = None
    encoding: str | None = None
    header_row: int | None = Field(default=None, ge=1)
    header: bool = True
    sheet: str | None = None
    """The table to take from a file that holds several."""
    max_malformed: int = Field(default=0, ge=0)
    """How many malformed rows of each file may be left out."""


class TableSpec(DocumentModel):
    name: str = Field(min_length=1, max_length=200)
    """The name as the source lists it: `orders`, or `sales.orders` outside the default schema."""
    mode: Mode = "full"
    key: Names = Field(default_factory=list)
    watermark: str | None = None
    """A timestamp, date or rising number that inserts and updates set."""
    overlap: Annotated[int | timedelta | None, BeforeValidator(_overlap)] = None
    """How far behind its watermark a read starts: an age, or a whole number for a numeric watermark.

    Left out, it is `DEFAULT_OVERLAP` or `DEFAULT_NUMERIC_OVERLAP`.
    """
    deletes: bool = False
    """Whether to remove keys that have left the source (mode watermark), or the rows of files that have (mode files).
    """
    history: bool = False
    """Whether to keep each row's versions in a second table."""
    expire: Expiry | None = None
    export: Export | None = None
    files: str | None = None
    """A pattern below the source's folder, such as `orders/**/*.csv`. The default is the file or folder `name`."""
    read: FileOptions = FileOptions()

    @model_validator(mode="after")
    def _fits_its_mode(self) -> Self:
        mode = f"Mode {self.mode}"
        if self.mode in ("watermark", "log") and not self.key:
            raise MistakeError(f"{mode} needs a `key`, such as [id].", "mode")
        if self.mode == "watermark" and not self.watermark:
            raise MistakeError(f"{mode} needs a `watermark` column.", "mode")
        if self.mode == "append" and self.key:
            raise MistakeError(f"{mode} only adds rows. To go by key, use mode watermark.", "key")
        if self.watermark and self.mode not in ("watermark", "append"):
            raise MistakeError(f"{mode} takes no `watermark`. Write `mode: watermark` or `mode: append`.", "watermark")
        if self.overlap is not None and not self.watermark:
            raise MistakeError("`overlap` goes with a `watermark`.", "overlap")
        if self.deletes and self.mode == "append":
            raise MistakeError(f"{mode} removes no row. Use mode watermark.", "deletes")
        if self.deletes and self.mode == "files" and self.key:
            message = "With a `key`, a row belongs to no one file, so it cannot go with it. Leave out one of the two."
            raise MistakeError(message, "deletes")
        if self.history and not self.key:
            raise MistakeError("`history` needs a `key`.", "history")
        if self.export and self.export.mode == "upsert":
            if not self.key:
                raise MistakeError("An upsert needs a `key`.", "export")
            if not self.export.table:
                raise MistakeError("An upsert goes to a database: name its `table`.", "export")
        if len({name.casefold() for name in self.key}) < len(self.key):
            raise MistakeError("`key` names a column twice.", "key")
        return self

    @property
    def follows_deletes(self) -> bool:
        return self.deletes or self.mode in ("full", "log")

    @property
    def keeps_deleted_rows(self) -> bool:
        """Whether the table keeps deleted rows on purpose. In mode watermark, only `deletes: false` shows that."""
        if self.follows_deletes:
            return False
        return self.mode != "watermark" or "deletes" in self.model_fields_set

    @property
    def folder(self) -> str:
        """The name of its Delta table, below the target."""
        return re.sub(r"^[_.]|[^\w.-]", "-", self.name)

    @property
    def history_folder(self) -> str:
        return self.folder + HISTORY_SUFFIX


class GroupSchedule(DocumentModel):
    """A cron line for each step that runs by itself. A single line in place of this mapping stands for `ingest`."""

    ingest: str | None = None
    """When to run cdc, merge and switch in turn."""
    cdc: str | None = None
    merge: str | None = None
    switch: str | None = None
    expire: str | None = None
    export: str | None = None

    def lines(self) -> dict[str, str]:
        """Returns the cron lines that are set, by step. The scheduler validates them."""
        return {name: line for name in self.known_keys() if (line := getattr(self, name))}


def _schedule(given: Any) -> Any:
    if isinstance(given, str):
        return {"ingest": given}
    return {} if given is None else given


def _table(given: Any) -> Any:
    return {"name": given} if isinstance(given, str) else given


class Group(DocumentModel):
    name: str
    description: str = ""
    source: Location
    """The name of a registered source."""
    target: Location | None = None
    """A folder of the group's own, or `s3://BUCKET/PREFIX`. Left out, the workspace chooses a folder.

    S3's credentials, region and endpoint come from the `AWS_*` variables.
    """
    tables: list[Annotated[TableSpec, BeforeValidator(_table)]] = Field(min_length=1)
    connections: int = Field(default=4, ge=1, le=64)
    """The most connections that are open to the source at once."""
    rules: str | None = None
    """A rules file, relative to this one. `switch` publishes nothing that breaks them."""
    keep_switches: int = Field(default=10, ge=2, le=1_000)
    """How many of each table's switches stay on disk, to roll back to."""
    schedule: Annotated[GroupSchedule, BeforeValidator(_schedule)] = GroupSchedule()
    timezone: str = "UTC"
    overdue: Age | None = None
    """The group is overdue once a table's published rows are older than this."""
    notify: Names = Field(default_factory=list)
    """Who is emailed when the group is overdue, or a scheduled run fails."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.target and "://" in self.target and not re.fullmatch(r"s3://[\w.-]+(/[\w./=-]*)?", self.target):
            raise MistakeError(
                "`target` takes a folder, or s3://BUCKET/PREFIX in letters, digits and . _ - =", "target"
            )
        taken: dict[str, str] = {}
        for table in self.tables:
            folders = [table.folder, table.history_folder] if table.history else [table.folder]
            for folder in folders:
                if other := taken.get(folder.casefold()):
                    clash = f"{other!r} and {table.name!r} would both be stored as {folder!r}. Keep one in this group."
                    raise MistakeError(clash, "tables")
                taken[folder.casefold()] = table.name
        for step in ("expire", "export"):
            if getattr(self.schedule, step) and not any(getattr(table, step) for table in self.tables):
                raise MistakeError(f"The schedule has `{step}`, but no table does.", "schedule")
        return self

    def pick(self, names: Sequence[str] = (), steps: Iterable[str] = ()) -> list[TableSpec]:
        """Returns the named tables, or all. If `steps` has expire or export, one of them must be set up for it."""
        known = {table.name.casefold(): table for table in self.tables}
        for name in names:
            if name.casefold() not in known:
                raise unknown_name("table", name, (table.name for table in self.tables), where=f"the group {self.name}")
        picked = [known[name] for name in dict.fromkeys(map(str.casefold, names))] or list(self.tables)
        for step in {"expire", "export"}.intersection(steps):
            if not any(getattr(table, step) for table in picked):
                raise AssayError(f"None of these tables has `{step}`. Write it in the group file, and add that again.")
        return picked


def group_in(document: Document) -> Group:
    return document.as_model(Group)


class TableError(AssayError):
    """A fault that stops one table, and lets the others go on. The message says what to do, and names no table."""


def column_named(name: str, columns: Iterable[str]) -> str:
    """Returns the source's spelling of a column that the group file names, perhaps in another letter case."""
    names = list(columns)
    if name in names:
        return name
    for other in names:
        if other.casefold() == name.casefold():
            return other
    raise TableError(f"{unknown_name('column', name, names)} Mend the group file, or the source.")

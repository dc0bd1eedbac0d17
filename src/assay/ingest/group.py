"""The group file: which tables of a source are copied, how, where to, and when."""

import re
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from assay.documents import Document, MistakeError, Model, one_or_more
from assay.errors import AssayError, unknown_name
from assay.sources.databases.urls import may_hold_password

Mode = Literal["full", "append", "watermark", "files", "log"]

DEFAULT_OVERLAP = timedelta(minutes=5)
DEFAULT_NUMERIC_OVERLAP = 1_000
HISTORY_SUFFIX = "_history"

_SECONDS = {"second": 1, "minute": 60, "hour": 3_600, "day": 86_400, "week": 604_800, "year": 31_557_600}
_SHORT = {"s": "second", "m": "minute", "min": "minute", "h": "hour", "d": "day", "w": "week", "y": "year"}


def parse_age(text: str) -> timedelta:
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([a-z]+)", text.strip().lower(), re.ASCII)
    unit = match and _SECONDS.get(_SHORT.get(match[2], match[2].removesuffix("s")))
    if not match or not unit or float(match[1]) * unit > 1_000 * _SECONDS["year"]:
        raise MistakeError(f"{text!r} is no age. Write one such as 30 seconds, 5 minutes, 6 hours, 90 days or 7 years.")
    return timedelta(seconds=float(match[1]) * unit)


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


class Expiry(Model):
    column: str
    """A date or timestamp, also as text. Rows that have none never expire."""
    after: Age
    day_first: bool | None = None
    """For text such as 03/04/2024. Left out, the column must show it."""


class Export(Model):
    to: Location
    """A file, whose name gives its format; or, with `table`, a database."""
    table: str | None = None
    mode: Literal["replace", "upsert"] = "replace"
    """`upsert` goes by the table's key, and so keeps rows that the copy has lost."""
    columns: Names = Field(default_factory=list)
    """All, unless some are named."""


class FileOptions(Model):
    """As the options of `assay profile`. What is left out is detected."""

    delimiter: str | None = None
    encoding: str | None = None
    header_row: int | None = Field(default=None, ge=1)
    header: bool = True
    sheet: str | None = None
    """The table to take from a file that holds several."""
    max_malformed: int = Field(default=0, ge=0)
    """How many malformed rows of each file may be left out."""


class TableSpec(Model):
    name: str = Field(min_length=1, max_length=200)
    """As the source lists it: `orders`, or `sales.orders` outside the default schema."""
    mode: Mode = "full"
    key: Names = Field(default_factory=list)
    watermark: str | None = None
    """A timestamp, date or rising number that inserts and updates set."""
    overlap: Annotated[int | timedelta | None, BeforeValidator(_overlap)] = None
    """How far behind its watermark a read starts: an age, or a whole number for a numeric watermark.

    Left out, it is `DEFAULT_OVERLAP` or `DEFAULT_NUMERIC_OVERLAP`.
    """
    deletes: bool = False
    """Removes keys that have left the source (mode watermark), or the rows of files that have (mode files)."""
    history: bool = False
    """Keeps each row's versions in a second table."""
    expire: Expiry | None = None
    export: Export | None = None
    files: str | None = None
    """For a folder: a pattern below it, such as `orders/**/*.csv`. Left out, the file or subfolder called `name`."""
    read: FileOptions = FileOptions()

    @model_validator(mode="after")
    def _fits_its_mode(self) -> Self:
        mode = f"Mode {self.mode}"
        for is_wrong, key, message in (
            (self.mode in ("watermark", "log") and not self.key, "mode", f"{mode} needs a `key`, such as [id]."),
            (self.mode == "watermark" and not self.watermark, "mode", f"{mode} needs a `watermark` column."),
            (self.mode == "append" and self.key, "key", f"{mode} only adds rows. To go by key, use mode watermark."),
            (
                self.watermark and self.mode not in ("watermark", "append"),
                "watermark",
                f"{mode} takes no `watermark`. Write `mode: watermark` or `mode: append`.",
            ),
            (self.overlap is not None and not self.watermark, "overlap", "`overlap` goes with a `watermark`."),
            (self.deletes and self.mode == "append", "deletes", f"{mode} removes no row. Use mode watermark."),
            (self.deletes and self.mode == "files" and self.key, "deletes", _KEYS_OUTLIVE_FILES),
            (self.history and not self.key, "history", "`history` needs a `key`."),
            (self.export and self.export.mode == "upsert" and not self.key, "export", "An upsert needs a `key`."),
            (self.export and self.export.mode == "upsert" and not self.export.table, "export", _UPSERT_NEEDS_TABLE),
            (len({name.casefold() for name in self.key}) < len(self.key), "key", "`key` names a column twice."),
        ):
            if is_wrong:
                raise MistakeError(message, key)
        return self

    @property
    def follows_deletes(self) -> bool:
        return self.deletes or self.mode in ("full", "log")

    @property
    def keeps_deleted_rows(self) -> bool:
        """On purpose. In mode watermark, a `deletes` that is merely left out does not show that."""
        return not self.follows_deletes and (self.mode != "watermark" or "deletes" in self.model_fields_set)

    @property
    def folder(self) -> str:
        """The name of its Delta table, below the target."""
        return re.sub(r"^[_.]|[^\w.-]", "-", self.name)


_KEYS_OUTLIVE_FILES = "With a `key`, a row belongs to no one file, so it cannot go with it. Leave out one of the two."
_UPSERT_NEEDS_TABLE = "An upsert goes to a database: name its `table`."


class Schedule(Model):
    """Cron lines. A single line in place of this mapping stands for `ingest`."""

    ingest: str | None = None
    """cdc, merge and switch in turn."""
    cdc: str | None = None
    merge: str | None = None
    switch: str | None = None
    expire: str | None = None
    export: str | None = None

    def lines(self) -> dict[str, str]:
        """Those that are set, by key. The scheduler validates them."""
        return {name: line for name in self.known_keys() if (line := getattr(self, name))}


def _schedule(given: Any) -> Any:
    return {"ingest": given} if isinstance(given, str) else {} if given is None else given


def _table(given: Any) -> Any:
    return {"name": given} if isinstance(given, str) else given


class Group(Model):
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
    """The most that are open to the source at once."""
    rules: str | None = None
    """A rules file, relative to this one. `switch` publishes nothing that breaks them."""
    keep_switches: int = Field(default=10, ge=2, le=1_000)
    """How many of each table's switches stay on disk, to roll back to."""
    schedule: Annotated[Schedule, BeforeValidator(_schedule)] = Schedule()
    timezone: str = "UTC"
    """Of the schedule."""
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
            for folder in (table.folder, *[table.folder + HISTORY_SUFFIX] * table.history):
                if other := taken.get(folder.casefold()):
                    clash = f"{other!r} and {table.name!r} would both be stored as {folder!r}. Keep one in this group."
                    raise MistakeError(clash, "tables")
                taken[folder.casefold()] = table.name
        for step in ("expire", "export"):
            if getattr(self.schedule, step) and not any(getattr(table, step) for table in self.tables):
                raise MistakeError(f"The schedule has `{step}`, but no table does.", "schedule")
        return self

    def pick(self, names: Sequence[str] = (), steps: Iterable[str] = ()) -> list[TableSpec]:
        """The tables with these names in any letter case, or all. Each of the steps must apply to some."""
        known = {table.name.casefold(): table for table in self.tables}
        if unknown := next((name for name in names if name.casefold() not in known), None):
            raise unknown_name("table", unknown, (table.name for table in self.tables), where=f"the group {self.name}")
        picked = [known[name] for name in dict.fromkeys(map(str.casefold, names))] or list(self.tables)
        for step in {"expire", "export"}.intersection(steps):
            if not any(getattr(table, step) for table in picked):
                raise AssayError(f"None of these tables has `{step}`. Write it in the group file, and add that again.")
        return picked


def group_in(document: Document) -> Group:
    return document.as_model(Group)


class TableError(AssayError):
    """Stops one table, and lets the group's others go on. The message gives the way out, and not the table's name."""


def column_named(name: str, columns: Iterable[str]) -> str:
    """The source's spelling of a column that the group file names."""
    names = list(columns)
    for fits in (name.__eq__, lambda other: other.casefold() == name.casefold()):
        if found := next(filter(fits, names), None):
            return found
    raise TableError(f"{unknown_name('column', name, names)} Mend the group file, or the source.")

"""A hub is one SQLite file. Each change is one transaction, and readers see the hub as it was until that ends."""

import contextlib
import dataclasses
import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from assay import locks, reach
from assay.errors import AssayError
from assay.files import replacing
from assay.hub.model import AbsentError, Author, ClashError, HubSummary, HubTally
from assay.hub.places import name_of
from assay.memory import default_memory
from assay.results import now

FORMAT = 1
"""The file's format. It covers the tables, and also how the keys in `postings` are derived from members' values."""
_APPLICATION = int.from_bytes(b"AHub")
_BUSY_SECONDS = 30
"""How long SQLite waits for its own locks."""
_TURN_SECONDS = 5
"""How long a steward's change waits for another change to end."""
_POLL_SECONDS = 0.05
_LARGEST_CACHE = 200 << 20
_CACHE_SHARE = 4
"""SQLite's cache comes on top of `--memory`, so on a small machine it is a quarter of that."""
# `belonging` has each member's entity, and `successors` the entity that each merged id leads to. `postings` is the
# index, and `facts` has the `HubState` and the model's value counts. In a pair, `one` is the lower member number.
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
CREATE TABLE facts (name TEXT PRIMARY KEY, value);
CREATE TABLE changes (change INTEGER PRIMARY KEY, time TEXT, user TEXT, action TEXT);
CREATE TABLE members (
    member INTEGER PRIMARY KEY, system INT, id TEXT, added INT, updated INT, day_first INT, cells TEXT,
    UNIQUE (system, id));
CREATE TABLE removed (system INT, id TEXT, PRIMARY KEY (system, id)) WITHOUT ROWID;
CREATE TABLE belonging (member INTEGER PRIMARY KEY, entity INT);
CREATE INDEX belonging_entity ON belonging (entity);
CREATE TABLE successors (entity INTEGER PRIMARY KEY, successor INT);
CREATE INDEX successors_successor ON successors (successor);
CREATE TABLE postings (page INTEGER PRIMARY KEY, entries BLOB);
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY AUTOINCREMENT, one INT, other INT, is_same INT, change INT, UNIQUE (one, other));
CREATE INDEX decisions_other ON decisions (other);
CREATE TABLE doubts (
    id INTEGER PRIMARY KEY AUTOINCREMENT, one INT, other INT, odds REAL, UNIQUE (one, other));
CREATE INDEX doubts_other ON doubts (other);
CREATE TABLE events (change INT, kind TEXT, entity INT, other INT, system INT, id TEXT);
CREATE INDEX events_entity ON events (entity);
CREATE INDEX events_other ON events (other);
"""


class Segment(NamedTuple):
    """A part of the index. It has 2 ** `bits` pages."""

    number: int
    bits: int
    entries: int


@dataclass
class System:
    code: str
    id_column: int
    """The place of the column that has its ids, whatever a later load calls that."""
    members: int = 0
    columns: list[int] = field(default_factory=list)
    judged: list[int] = field(default_factory=list)
    """The places of the columns that have had enough values to tell whether they are sensitive."""
    day_first: bool | None = None
    """The order of day and month in its latest load that showed one."""

    @property
    def compared(self) -> list[int]:
        """The places of its columns other than the id, which says nothing about who a member is."""
        return [place for place in self.columns if place != self.id_column]


@dataclass
class HubState:
    """The facts that are read whenever the hub is opened. They are stored as JSON, under these field names."""

    columns: list[str] = field(default_factory=list)
    filled: list[int] = field(default_factory=list)
    """The places of the columns that have had values to compare."""
    sensitive: list[int] = field(default_factory=list)
    date_orders: list[int] = field(default_factory=list)
    """The distinct values in the members' column `day_first`."""
    latest_year: int | None = None
    """The last year that two digits stand for, if a load has said so."""
    systems: list[System] = field(default_factory=list)
    entities: int = 0
    last_entity: int = 0
    segments: list[Segment] = field(default_factory=list)
    model: dict[str, Any] | None = None
    is_model_fixed: bool = False
    fitted_members: int = 0
    fitted_duplicates: int = 0
    changed_since_fit: int = 0

    @property
    def members(self) -> int:
        return sum(system.members for system in self.systems)

    def day_first(self, columns: Iterable[str]) -> dict[str, bool]:
        """Returns each column's date order, for dates of no one system. It is empty unless the systems agree."""
        orders = {system.day_first for system in self.systems} - {None}
        return dict.fromkeys(columns, True in orders) if len(orders) == 1 else {}

    def system(self, code: str) -> int | None:
        """Returns the number of the system with this code, in any letter case."""
        codes = [system.code.casefold() for system in self.systems]
        return codes.index(code.casefold()) if code.casefold() in codes else None


class Hub:
    """An open hub, within one transaction. `reading` and `writing` make one."""

    def __init__(self, name: str, database: sqlite3.Connection) -> None:
        self.name = name
        self.database = database
        self.tally = HubTally()
        self.change = 0
        """The number of the change that is being made, in the table `changes`."""
        stored = json.loads(self.fact("state") or "{}")
        stored["systems"] = [System(**each) for each in stored.get("systems", ())]
        stored["segments"] = [Segment(*each) for each in stored.get("segments", ())]
        self.state = HubState(**stored)

    def run(self, sql: str, /, **parameters: object) -> sqlite3.Cursor:
        return self.database.execute(sql, parameters)

    def value(self, sql: str, /, **parameters: object) -> Any:
        """Returns the first column of a query's first row, or None if it has no rows."""
        row = self.run(sql, **parameters).fetchone()
        return row[0] if row else None

    def fact(self, name: str) -> Any:
        return self.value("SELECT value FROM facts WHERE name = :name", name=name)

    def set_fact(self, name: str, value: str | bytes) -> None:
        self.run("REPLACE INTO facts VALUES (:name, :value)", name=name, value=value)

    def summary(self) -> HubSummary:
        state = self.state
        return HubSummary(
            name=self.name,
            members=state.members,
            entities=state.entities,
            systems={system.code: system.members for system in state.systems},
            columns=state.columns,
            fields=[each["name"] for each in (state.model or {})["fields"]],
            doubts=self.value("SELECT count(*) FROM doubts"),
            is_model_fixed=state.is_model_fixed,
            changed=datetime.fromisoformat(self.value("SELECT time FROM changes ORDER BY change DESC")),
        )

    def commit(self) -> None:
        """Commits the change now, unless that is done. Otherwise it is committed at the end of the `writing` block."""
        if self.database.in_transaction:
            self.set_fact("state", json.dumps(dataclasses.asdict(self.state)))
            reach.supervisor.before_publishing()
            self.database.commit()

    def scrub(self) -> None:
        """Commits, and writes the file afresh, since freed pages and the log still hold what was deleted."""
        self.commit()
        self.run("VACUUM")
        if self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            raise ClashError(
                f"It is removed, but the hub {self.name!r} is being read, so its log still holds the values. "
                "Remove it again once the export has ended."
            )


@contextlib.contextmanager
def reading(path: Path) -> Iterator[Hub]:
    with _connected(path, path) as database:
        database.execute("BEGIN")
        yield Hub(name_of(path), database)


@contextlib.contextmanager
def writing(
    path: Path, author: Author, *, may_make: bool = False, on_waiting: Callable[[str], None] | None = None
) -> Iterator[Hub]:
    """Opens a hub for one change, which is stored whole or not at all.

    If another change is under way, it raises `ClashError` after a few seconds. With `on_waiting`, it passes that a line
    for the log instead, and waits however long it takes.
    """
    with _turn(path, on_waiting), contextlib.ExitStack() as stack:
        is_new = may_make and not path.exists()
        database = stack.enter_context(_made(path) if is_new else _connected(path, path))
        cache_bytes = min(_LARGEST_CACHE, default_memory() // _CACHE_SHARE)
        database.execute(f"PRAGMA cache_size = -{cache_bytes // 1024}")  # A negative size is in KiB.
        database.execute("PRAGMA secure_delete = ON")
        database.execute("BEGIN IMMEDIATE")
        hub = Hub(name_of(path), database)
        begin = "INSERT INTO changes VALUES (NULL, :time, :user, :action) RETURNING change"
        hub.change = hub.value(begin, time=now(), user=author.user, action=author.action)
        yield hub
        hub.commit()
    reach.supervisor.note_published(str(path.resolve()))


@contextlib.contextmanager
def deleting(path: Path) -> Iterator[Callable[[], None]]:
    """Takes the hub's lock, and yields a function that deletes the hub's files. The caller decides when to call it."""

    def delete() -> None:
        path.unlink(missing_ok=True)
        _unlink_side_files(path)

    with _turn(path, None):
        yield delete


def _unlink_side_files(path: Path) -> None:
    for ending in ("-wal", "-shm"):
        Path(f"{path}{ending}").unlink(missing_ok=True)


@contextlib.contextmanager
def _turn(path: Path, on_waiting: Callable[[str], None] | None) -> Iterator[None]:
    """Holds the hub's lock, which ends with the process. SQLite's own would not cover making and deleting the file."""
    for folder in (path.parent.parent, path.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    deadline = time.monotonic() + _TURN_SECONDS
    with path.with_suffix(".lock").open("a") as lock:
        while not locks.try_lock(lock):
            if on_waiting:
                on_waiting(f"Waiting for another change to the hub {name_of(path)}.")
                locks.lock(lock)
                break
            if time.monotonic() >= deadline:
                raise ClashError(f"The hub {name_of(path)!r} is being changed by a run. Try again once that has ended.")
            time.sleep(_POLL_SECONDS)
        yield


@contextlib.contextmanager
def _made(path: Path) -> Iterator[sqlite3.Connection]:
    """Makes a new hub under a temporary name, where it needs no journal, and moves it into place at the end."""
    with replacing(path) as aside:
        with _connected(aside, path, is_new=True) as database:
            database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {_SCHEMA}")
            yield database
            database.execute("PRAGMA journal_mode = WAL").fetchall()
        with aside.open("rb") as file:
            os.fsync(file.fileno())
        _unlink_side_files(path)


@contextlib.contextmanager
def _connected(file: Path, hub: Path, *, is_new: bool = False) -> Iterator[sqlite3.Connection]:
    """Opens a file of the hub, and turns SQLite's errors into ones for users, except those that mean a bug."""
    name = name_of(hub)
    if not file.exists():
        raise AbsentError(f"There is no hub {name!r} any more.")
    try:
        uri = f"{file.as_uri()}?mode=rw"
        database = sqlite3.connect(uri, _BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
        with contextlib.closing(database):
            if not is_new:
                _check_format(name, database)
            yield database
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.ProgrammingError | sqlite3.IntegrityError):
            raise
        raise AssayError(f"Cannot use the hub {name!r} in {hub}: {error}.") from None


def _check_format(name: str, database: sqlite3.Connection) -> None:
    application, version = database.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
    if application != _APPLICATION:
        raise AssayError(f"The file of the hub {name!r} is no hub. Restore it, or delete the hub.")
    if version > FORMAT:
        raise AssayError(f"The hub {name!r} has format {version}, and this Assay reads up to {FORMAT}. Upgrade Assay.")

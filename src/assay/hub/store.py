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
from typing import Any

from assay import locks, reach
from assay.errors import AssayError
from assay.files import replacing
from assay.hub.model import AbsentError, Author, ClashError, HubSummary, Tally
from assay.hub.places import name_of
from assay.memory import default_memory
from assay.results import now

FORMAT = 1
"""It covers the tables, and also how the keys in `postings` are derived from members' values."""
_APPLICATION = int.from_bytes(b"AHub")
_BUSY_SECONDS, _TURN_SECONDS, _LOOK_SECONDS = 30, 5, 0.05
_LARGEST_CACHE = 200 << 20
_CACHE_SHARE = 4
"""SQLite's cache comes on top of `--memory`, so on a small machine it is a quarter of that."""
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


@dataclass
class System:
    code: str
    id_column: int
    """Its place among the hub's, whatever a later load calls it."""
    members: int = 0
    columns: list[int] = field(default_factory=list)
    """Places among the hub's."""
    judged: list[int] = field(default_factory=list)
    """Those that have shown enough values to tell whether they are sensitive."""
    day_first: bool | None = None
    """As its latest load that showed an order had it."""

    @property
    def compared(self) -> list[int]:
        """Ids say nothing of who a member is."""
        return [place for place in self.columns if place != self.id_column]


@dataclass
class State:
    """All that is small enough to be read whenever the hub is opened."""

    columns: list[str] = field(default_factory=list)
    filled: list[int] = field(default_factory=list)
    """The places of those that have had values to compare."""
    sensitive: list[int] = field(default_factory=list)
    date_orders: list[int] = field(default_factory=list)
    """The values of `day_first` that members have."""
    latest_year: int | None = None
    """The last year that two digits stand for, if a load has said so."""
    systems: list[System] = field(default_factory=list)
    entities: int = 0
    last_entity: int = 0
    segments: list[list[int]] = field(default_factory=list)
    """Of the index: each one's number, bits and entries."""
    model: dict[str, Any] | None = None
    is_model_fixed: bool = False
    fitted_members: int = 0
    fitted_duplicates: int = 0
    changed_since_fit: int = 0

    @property
    def members(self) -> int:
        return sum(system.members for system in self.systems)

    def day_first(self, columns: Iterable[str]) -> dict[str, bool]:
        """For dates that are of no one system. Empty unless all systems that show an order agree."""
        orders = {system.day_first for system in self.systems} - {None}
        return dict.fromkeys(columns, True in orders) if len(orders) == 1 else {}

    def system(self, code: str) -> int | None:
        codes = [system.code.casefold() for system in self.systems]
        return codes.index(code.casefold()) if code.casefold() in codes else None


class Hub:
    """Within one transaction."""

    def __init__(self, name: str, database: sqlite3.Connection) -> None:
        self.name, self.database, self.tally = name, database, Tally()
        self.change = 0
        """The number of the one that is being made."""
        stored = json.loads(self.fact("state") or "{}")
        self.state = State(**{**stored, "systems": [System(**each) for each in stored.get("systems", ())]})

    def run(self, sql: str, /, **parameters: object) -> sqlite3.Cursor:
        return self.database.execute(sql, parameters)

    def value(self, sql: str, /, **parameters: object) -> Any:
        """The first column of the first row, if there is one."""
        return (self.run(sql, **parameters).fetchone() or [None])[0]

    def fact(self, name: str) -> Any:
        return self.value("SELECT value FROM facts WHERE name = :name", name=name)

    def set_fact(self, name: str, value: str | bytes) -> None:
        self.run("REPLACE INTO facts VALUES (:name, :value)", name=name, value=value)

    def summary(self) -> HubSummary:
        state = self.state
        return HubSummary(
            self.name,
            state.members,
            state.entities,
            {system.code: system.members for system in state.systems},
            state.columns,
            [each["name"] for each in (state.model or {})["fields"]],
            self.value("SELECT count(*) FROM doubts"),
            state.is_model_fixed,
            datetime.fromisoformat(self.value("SELECT time FROM changes ORDER BY change DESC")),
        )

    def commit(self) -> None:
        """Leaving `writing` does it, unless it is done."""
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
    """All or nothing. With `on_waiting`, it waits for its turn however long that takes."""
    with _turn(path, on_waiting), contextlib.ExitStack() as stack:
        is_new = may_make and not path.exists()
        database = stack.enter_context(_made(path) if is_new else _connected(path, path))
        database.execute(f"PRAGMA cache_size = -{min(_LARGEST_CACHE, default_memory() // _CACHE_SHARE) >> 10}")
        database.execute("PRAGMA secure_delete = ON")
        database.execute("BEGIN IMMEDIATE")
        hub = Hub(name_of(path), database)
        begin = "INSERT INTO changes VALUES (NULL, :time, :user, :action) RETURNING change"
        hub.change = hub.value(begin, time=now(), **vars(author))
        yield hub
        hub.commit()
    reach.supervisor.note_published(str(path.resolve()))


@contextlib.contextmanager
def deleting(path: Path) -> Iterator[Callable[[], None]]:
    """Gives what does it, once no change is under way."""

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
    """The lock goes with its process. It is not SQLite's own, as it also covers making and deleting the file."""
    for folder in (path.parent.parent, path.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("a") as lock:
        for _ in range(1 if on_waiting else int(_TURN_SECONDS / _LOOK_SECONDS)):
            if locks.try_lock(lock):
                break
            time.sleep(_LOOK_SECONDS)
        else:
            if not on_waiting:
                raise ClashError(f"The hub {name_of(path)!r} is being changed by a run. Try again once that has ended.")
            on_waiting(f"Waiting for another change to the hub {name_of(path)}.")
            locks.lock(lock)
        yield


@contextlib.contextmanager
def _made(path: Path) -> Iterator[sqlite3.Connection]:
    """It is built aside, where it needs no log."""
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
    name = name_of(hub)
    if not file.exists():
        raise AbsentError(f"There is no hub {name!r} any more.")
    try:
        uri = f"{file.as_uri()}?mode=rw"
        database = sqlite3.connect(uri, _BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
        with contextlib.closing(database):
            if not is_new:
                _check_format(name, *database.execute("SELECT * FROM pragma_application_id, pragma_user_version"))
            yield database
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.ProgrammingError | sqlite3.IntegrityError):
            raise
        raise AssayError(f"Cannot use the hub {name!r} in {hub}: {error}.") from None


def _check_format(name: str, found: tuple[int, int]) -> None:
    application, version = found
    if application != _APPLICATION:
        raise AssayError(f"The file of the hub {name!r} is no hub. Restore it, or delete the hub.")
    if version > FORMAT:
        raise AssayError(f"The hub {name!r} has format {version}, and this Assay reads up to {FORMAT}. Upgrade Assay.")

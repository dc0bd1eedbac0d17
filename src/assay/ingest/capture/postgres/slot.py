"""A group's replication slot, and the publication of the same name that lists its tables."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from assay.engine import quote_name
from assay.ingest.capture.tables import column_of, find_table, read_catalog
from assay.ingest.group import TableError, TableSpec
from assay.ingest.model import Backlog
from assay.sources.databases.postgres.catalog import Leaf, PostgresTable, Record, as_postgres
from assay.sources.databases.postgres.connection import literal, stored_encoding
from assay.sources.databases.postgres.reader import PostgresReader
from assay.sources.databases.reader import RefusedError

LeavesByTable = dict[str, Sequence[Leaf]]

_SERVER = """SELECT current_setting('wal_level') AS level, pg_is_in_recovery() AS is_standby,
    current_setting('server_version_num')::int AS version, {} AS encoding"""
_HISTORY = "(pg_control_system()).system_identifier || '/' || left(pg_walfile_name(pg_current_wal_lsn()), 8)"
_SLOT = """SELECT (confirmed_flush_lsn - '0/0')::int8 AS confirmed, active, wal_status = 'lost' AS is_lost,
    database = current_database() AND plugin = 'pgoutput' AS is_own, (CASE WHEN pg_is_in_recovery()
        THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - restart_lsn)::int8 AS bytes
FROM pg_replication_slots WHERE slot_name = {}"""
# Columns that only later versions have are taken from JSON.
_PUBLISHED = """SELECT r.prrelid::int8 AS oid, r.prrelid::regclass::text AS sql, r.oid::int8 AS entry,
    pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT puballtables AND NOT pubviaroot
        AND to_jsonb(r) ->> 'prqual' IS NULL AND to_jsonb(r) ->> 'prattrs' IS NULL AS is_complete,
    to_jsonb(p) ->> 'pubgencols' = 'n' AS omits_generated, p.xmin::text AS revision
FROM pg_publication p LEFT JOIN pg_publication_rel r ON r.prpubid = p.oid WHERE pubname = {}"""
_FLUSH = """SELECT pg_logical_emit_message(true, 'assay', '')
WHERE pg_current_wal_flush_lsn() < pg_current_wal_insert_lsn()"""
_SKIP_ALL = """SELECT pg_replication_slot_advance(slot_name, pg_current_wal_flush_lsn()) FROM pg_replication_slots
WHERE slot_name = {} AND database = current_database() AND NOT active AND wal_status <> 'lost'"""
_GUARDS_GENERATED = 180_000
"""From this version on, a table refuses updates while its replica identity has an unpublished generated column."""
_WITH_GENERATED = "(publish_generated_columns = stored)"
_TABLE_WAIT = 2
"""The seconds for which publishing a table may make its writers wait."""
_SLOT_WAIT = 30
_LOCK_TIMEOUT = "55P03"


@dataclass
class Slot:
    """What `prepare` has found out about a slot and its publication."""

    name: str
    history: str = ""
    """The cluster and its timeline. Positions of another are not comparable."""
    confirmed: int = 0
    revision: str = ""
    """A text that changes with the publication's options, which may have left changes out for a while."""
    entries: dict[int, int] = field(default_factory=dict)
    """For each published leaf, a number that changes if it is ever left out."""
    keys: dict[int, list[str]] = field(default_factory=dict)
    """The key columns of each leaf that can be followed."""
    refusals: dict[str, str] = field(default_factory=dict)
    """For each table that cannot be followed, the message that says why."""
    was_lost: bool = False
    was_missing: bool = False


def lsn(position: int) -> str:
    return f"'{position >> 32:X}/{position & 0xFFFFFFFF:X}'::pg_lsn"


def prepare(reader: PostgresReader, name: str, tables: Sequence[TableSpec]) -> Slot:
    """Makes or mends the slot and the publication. From then on, they have every change to the tables not refused."""
    slot = Slot(name)
    try:
        server = reader.records(_SERVER.format(stored_encoding(reader.place)))[0]
        _check_server(server)
        slot.history = reader.value(_HISTORY)
        state, published = _idle_state(reader, name), _published(reader, name)
        if not all(row["is_complete"] for row in published):
            raise TableError(
                f"The publication {name} must list its tables, with all their rows and columns and every kind of "
                "change. Drop it, and the next cdc makes it anew."
            )
        slot.was_lost = bool(state and state["is_lost"])
        slot.was_missing = not state or not published
        # Decoding fails at any change that is older than its publication.
        if state and (slot.was_lost or not published):
            _drop(reader, name)
        _publish(reader, slot, tables, published, guards_generated=server["version"] >= _GUARDS_GENERATED)
        if slot.entries:
            if slot.was_lost or slot.was_missing:
                _create(reader, name)
                state = _idle_state(reader, name)
            slot.confirmed = state["confirmed"]
            # Only the log that is on disk can be decoded, and a commit need not wait for that.
            with reader.transaction("READ WRITE", synchronous_commit="local"):
                reader.run(_FLUSH)
    except (TableError, RefusedError) as error:
        slot.refusals = dict.fromkeys((table.name for table in tables), str(error))
    return slot


def _check_server(server: Record) -> None:
    if server["is_standby"]:
        raise TableError("Mode log needs the primary, and this server is a standby. Point the source at the primary.")
    if server["level"] != "logical":
        raise TableError("Mode log needs wal_level = logical. Set it and restart PostgreSQL, or use mode watermark.")
    if server["encoding"]:
        raise TableError("Mode log cannot convert the text of a SQL_ASCII database. Use mode watermark or full.")


def _idle_state(reader: PostgresReader, name: str) -> Record:
    """Returns the slot's state, which is empty if there is no slot. It waits if a killed run is still using it."""
    deadline = time.monotonic() + _SLOT_WAIT
    while (state := next(iter(reader.records(_SLOT.format(literal(name)))), {})).get("active"):
        if time.monotonic() > deadline:
            raise TableError(f"Another session is using the replication slot {name}. Run again once it has ended.")
        time.sleep(0.1)
    if state and not state["is_own"]:
        raise TableError(
            f"The replication slot {name} belongs to another database of this server. "
            f"If that no longer needs it, run there: SELECT pg_drop_replication_slot('{name}')."
        )
    return state


def _published(reader: PostgresReader, name: str) -> list[Record]:
    """Returns a row for each published leaf. An empty publication has one row without an oid, a missing one none."""
    return reader.records(_PUBLISHED.format(literal(name)))


def _publish(
    reader: PostgresReader,
    slot: Slot,
    tables: Sequence[TableSpec],
    published: list[Record],
    *,
    guards_generated: bool,
) -> None:
    """Makes the publication list the tables that can be followed, and no table whose writes it would block."""
    catalog = read_catalog(reader, [spec.name for spec in tables])
    leaves: LeavesByTable = {}
    for spec in tables:
        if found := find_table(catalog, spec.name):
            table = as_postgres(found)
            leaves[spec.name] = table.leaves
            try:
                key = [column_of(table, name).name for name in spec.key]
                _check_table(table, set(key), guards_generated=guards_generated)
                slot.keys |= {leaf.oid: key for leaf in table.leaves}
            except TableError as error:
                slot.refusals[spec.name] = str(error)
    if not published and leaves.keys() - slot.refusals.keys():
        options = f" WITH {_WITH_GENERATED}" if guards_generated else ""
        _alter(reader, f"CREATE PUBLICATION {quote_name(slot.name)}{options}")
    _drop_unwanted(reader, slot, leaves, published)
    if any(row["omits_generated"] for row in published):
        _publish_generated(reader, slot, leaves)
    _add_missing(reader, slot, leaves, {row["oid"] for row in published})
    published = _published(reader, slot.name)
    slot.entries = {row["oid"]: row["entry"] for row in published if row["oid"]}
    slot.revision = published[0]["revision"] if published else ""


def _drop_unwanted(reader: PostgresReader, slot: Slot, leaves: LeavesByTable, published: list[Record]) -> None:
    """A published table that has lost its replica identity can be neither updated nor deleted from."""
    for row in published:
        if row["oid"] and row["oid"] not in slot.keys:
            try:
                _alter(reader, f"ALTER PUBLICATION {quote_name(slot.name)} DROP TABLE ONLY {row['sql']}")
            except TableError as error:
                for name in slot.refusals:
                    if any(leaf.oid == row["oid"] for leaf in leaves[name]):
                        slot.refusals[name] += f" It is still published, which may block its updates. {error}"


def _publish_generated(reader: PostgresReader, slot: Slot, leaves: LeavesByTable) -> None:
    try:
        _alter(reader, f"ALTER PUBLICATION {quote_name(slot.name)} SET {_WITH_GENERATED}")
    except TableError as error:
        for name, own in leaves.items():
            if any(leaf.generated for leaf in own):
                refusal = f"Its generated columns must be published, or may block its updates. {error}"
                slot.refusals.setdefault(name, refusal)


def _add_missing(reader: PostgresReader, slot: Slot, leaves: LeavesByTable, listed: set[int]) -> None:
    for name, own in leaves.items():
        new = ", ".join(f"ONLY {leaf.sql}" for leaf in own if leaf.oid not in listed)
        if new and name not in slot.refusals:
            # Without the lock, what an open transaction has written would be in neither the snapshot nor the log.
            sql = f"LOCK TABLE {new} IN SHARE MODE; ALTER PUBLICATION {quote_name(slot.name)} ADD TABLE {new}"
            try:
                _alter(reader, sql)
                listed.update(leaf.oid for leaf in own)
            except TableError as error:
                slot.refusals[name] = str(error)


def _check_table(table: PostgresTable, key: set[str], *, guards_generated: bool) -> None:
    """Raises `TableError` if the log would not name the table's rows by this key, or publishing it would harm it."""
    if not table.is_plain or not all(leaf.is_logged for leaf in table.leaves):
        raise TableError(
            "Mode log needs an ordinary, logged table, all of which this user may read. Use mode watermark or full."
        )
    for leaf in table.leaves:
        if not key.isdisjoint(leaf.generated):
            raise TableError("Mode log cannot follow a generated column. Choose another `key`.")
        by_index = (
            f"give the `key` a unique index, and run: ALTER TABLE {leaf.sql} REPLICA IDENTITY USING INDEX its_name"
        )
        if leaf.logs_whole_rows and leaf.has_virtual_column:
            raise TableError(
                "It has REPLICA IDENTITY FULL and a virtual generated column, so PostgreSQL would refuse its updates "
                f"if it were published. Use mode watermark, or {by_index}."
            )
        if not leaf.logs_whole_rows and not key.issubset(leaf.identity or ()):
            # With FULL, a virtual column that is added later would block the table's updates.
            way = by_index if guards_generated else f"run: ALTER TABLE {leaf.sql} REPLICA IDENTITY FULL"
            raise TableError(
                "PostgreSQL's log would not name its deleted rows by this `key`. "
                f"Use the primary key as `key`, or {way}."
            )


def _alter(reader: PostgresReader, sql: str) -> None:
    try:
        with reader.transaction("READ WRITE", lock_timeout=f"{_TABLE_WAIT}s"):
            reader.run(sql)
    except RefusedError as error:
        if error.sqlstate == _LOCK_TIMEOUT:
            raise TableError("It cannot be published while a transaction writes to it. Run again later.") from None
        raise TableError(f"PostgreSQL refused: {error.cause}. Have its owner run: BEGIN; {sql}; COMMIT.") from None


def _create(reader: PostgresReader, name: str) -> None:
    try:
        with reader.transaction(lock_timeout=f"{_SLOT_WAIT}s"):
            reader.run(f"SELECT pg_create_logical_replication_slot({literal(name)}, 'pgoutput')")
    except RefusedError as error:
        if error.sqlstate == _LOCK_TIMEOUT:
            raise TableError("A replication slot cannot be made until the open transactions end. Run again.") from None
        raise TableError(
            f"The replication slot cannot be made: {error.cause}. "
            "The user needs the right REPLICATION, and the server room within max_replication_slots."
        ) from None


def _drop(reader: PostgresReader, name: str) -> None:
    reader.run(f"SELECT pg_drop_replication_slot({literal(name)})")


def advance(reader: PostgresReader, name: str, position: int) -> None:
    state = _idle_state(reader, name)
    if state and not state["is_lost"] and state["confirmed"] < position:
        reader.run(f"SELECT pg_replication_slot_advance({literal(name)}, {lsn(position)})")


def skip_all(reader: PostgresReader, name: str) -> None:
    """Lets the server forget its whole log, which no table needs."""
    reader.run(_SKIP_ALL.format(literal(name)))


def backlog(reader: PostgresReader, name: str) -> Backlog | None:
    states = reader.records(_SLOT.format(literal(name)))
    return next((Backlog(name, state["bytes"] or 0, bool(state["is_lost"])) for state in states), None)


def release(reader: PostgresReader, name: str) -> bool:
    if state := _idle_state(reader, name):
        _drop(reader, name)
    if published := _published(reader, name):
        _alter(reader, f"DROP PUBLICATION {quote_name(name)}")
    return bool(state or published)

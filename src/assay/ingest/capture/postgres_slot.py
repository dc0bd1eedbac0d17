"""A group's replication slot, and the publication of the same name that lists its tables."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from assay.engine import quote_name
from assay.ingest.capture.database import find_shape
from assay.ingest.capture.postgres_catalog import Leaf, PostgresShape, read_catalog
from assay.ingest.capture.postgres_connections import Connection, RefusedError
from assay.ingest.group import TableError, TableSpec
from assay.ingest.model import Backlog
from assay.sources.databases.postgres.connection import literal, stored_encoding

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
_TABLE_WAIT, _SLOT_WAIT = 2, 30
_LOCK_TIMEOUT = "55P03"


@dataclass
class Slot:
    name: str
    history: str = ""
    """The cluster and its timeline. Positions of another are not comparable."""
    confirmed: int = 0
    revision: str = ""
    """Changes with the publication's options, which may have left changes out for a while."""
    entries: dict[int, int] = field(default_factory=dict)
    """For each published leaf, a number that changes if it is ever left out."""
    keys: dict[int, list[str]] = field(default_factory=dict)
    """By leaf."""
    refusals: dict[str, str] = field(default_factory=dict)
    """By table."""
    was_lost: bool = False
    was_missing: bool = False


def lsn(position: int) -> str:
    return f"'{position >> 32:X}/{position & 0xFFFFFFFF:X}'::pg_lsn"


def prepare(connection: Connection, name: str, tables: Sequence[TableSpec]) -> Slot:
    """From its return on, the slot has every change to the tables that it does not refuse."""
    slot = Slot(name)
    try:
        server = connection.rows(_SERVER.format(stored_encoding(connection.url)))[0]
        _check_server(server)
        slot.history = connection.value(_HISTORY)
        state, published = _idle_state(connection, name), _published(connection, name)
        if not all(row["is_complete"] for row in published):
            raise TableError(
                f"The publication {name} must list its tables, with all their rows and columns and every kind of "
                "change. Drop it, and the next cdc makes it anew."
            )
        slot.was_lost, slot.was_missing = bool(state and state["is_lost"]), not state or not published
        # Decoding fails at any change that is older than its publication.
        if state and (slot.was_lost or not published):
            _drop(connection, name)
        _publish(connection, slot, tables, published, guards_generated=server["version"] >= _GUARDS_GENERATED)
        if slot.entries:
            if slot.was_lost or slot.was_missing:
                _create(connection, name)
                state = _idle_state(connection, name)
            slot.confirmed = state["confirmed"]
            # Only the log that is on disk can be decoded, and a commit need not wait for that.
            with connection.transaction("READ WRITE", synchronous_commit="local"):
                connection.run(_FLUSH)
    except TableError as error:
        slot.refusals = dict.fromkeys((table.name for table in tables), str(error))
    return slot


def _check_server(server: dict[str, Any]) -> None:
    if server["is_standby"]:
        raise TableError("Mode log needs the primary, and this server is a standby. Point the source at the primary.")
    if server["level"] != "logical":
        raise TableError("Mode log needs wal_level = logical. Set it and restart PostgreSQL, or use mode watermark.")
    if server["encoding"]:
        raise TableError("Mode log cannot convert the text of a SQL_ASCII database. Use mode watermark or full.")


def _idle_state(connection: Connection, name: str) -> dict[str, Any]:
    """Empty if there is no slot. The server may still be decoding for a run that was killed."""
    deadline = time.monotonic() + _SLOT_WAIT
    while (state := next(iter(connection.rows(_SLOT.format(literal(name)))), {})).get("active"):
        if time.monotonic() > deadline:
            raise TableError(f"Another session is using the replication slot {name}. Run again once it has ended.")
        time.sleep(0.1)
    if state and not state["is_own"]:
        raise TableError(
            f"The replication slot {name} belongs to another database of this server. "
            f"If that no longer needs it, run there: SELECT pg_drop_replication_slot('{name}')."
        )
    return state


def _published(connection: Connection, name: str) -> list[dict[str, Any]]:
    """An empty publication has one row."""
    return connection.rows(_PUBLISHED.format(literal(name)))


def _publish(
    connection: Connection,
    slot: Slot,
    tables: Sequence[TableSpec],
    published: list[dict[str, Any]],
    *,
    guards_generated: bool,
) -> None:
    """Makes the publication list the tables that can be followed, and no table whose writes it would block."""
    shapes, publication = read_catalog(connection, [table.name for table in tables]), quote_name(slot.name)
    wanted: dict[str, Sequence[Leaf]] = {}
    for table in tables:
        shape = find_shape(shapes, table.name)
        try:
            if shape:
                key = [shape.column(name).name for name in table.key]
                wanted[table.name] = _leaves(shape, set(key), guards_generated=guards_generated)
                slot.keys |= {leaf.oid: key for leaf in shape.leaves}
        except TableError as error:
            slot.refusals[table.name] = str(error)
    if wanted and not published:
        options = f" WITH {_WITH_GENERATED}" if guards_generated else ""
        _alter(connection, f"CREATE PUBLICATION {publication}{options}")
    # A published table that has lost its replica identity can be neither updated nor deleted from.
    listed = {row["oid"] for row in published}
    for row in published:
        if row["oid"] and row["oid"] not in slot.keys:
            try:
                _alter(connection, f"ALTER PUBLICATION {publication} DROP TABLE ONLY {row['sql']}")
            except TableError as error:
                for name in slot.refusals:
                    if (shape := find_shape(shapes, name)) and row["oid"] in (leaf.oid for leaf in shape.leaves):
                        slot.refusals[name] += f" It is still published, which may block its updates. {error}"
    if any(row["omits_generated"] for row in published):
        try:
            _alter(connection, f"ALTER PUBLICATION {publication} SET {_WITH_GENERATED}")
        except TableError as error:
            for name in [name for name, leaves in wanted.items() if any(leaf.generated for leaf in leaves)]:
                slot.refusals[name] = f"Its generated columns must be published, or may block its updates. {error}"
                del wanted[name]
    for name, leaves in wanted.items():
        if new := ", ".join(f"ONLY {leaf.sql}" for leaf in leaves if leaf.oid not in listed):
            try:
                # What an open transaction has already written would be in neither the snapshot nor the publication.
                _alter(connection, f"LOCK TABLE {new} IN SHARE MODE; ALTER PUBLICATION {publication} ADD TABLE {new}")
                listed.update(leaf.oid for leaf in leaves)
            except TableError as error:
                slot.refusals[name] = str(error)
    published = _published(connection, slot.name)
    slot.entries = {row["oid"]: row["entry"] for row in published if row["oid"]}
    slot.revision = published[0]["revision"] if published else ""


def _leaves(shape: PostgresShape, key: set[str], *, guards_generated: bool) -> Sequence[Leaf]:
    if not shape.is_plain or not all(leaf.is_logged for leaf in shape.leaves):
        raise TableError(
            "Mode log needs an ordinary, logged table, all of which this user may read. Use mode watermark or full."
        )
    for leaf in shape.leaves:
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
    return shape.leaves


def _alter(connection: Connection, sql: str) -> None:
    try:
        with connection.transaction("READ WRITE", lock_timeout=f"{_TABLE_WAIT}s"):
            connection.run(sql)
    except RefusedError as error:
        if error.state == _LOCK_TIMEOUT:
            raise TableError("It cannot be published while a transaction writes to it. Run again later.") from None
        raise TableError(f"PostgreSQL refused: {error.cause}. Have its owner run: BEGIN; {sql}; COMMIT.") from None


def _create(connection: Connection, name: str) -> None:
    try:
        with connection.transaction(lock_timeout=f"{_SLOT_WAIT}s"):
            connection.run(f"SELECT pg_create_logical_replication_slot({literal(name)}, 'pgoutput')")
    except RefusedError as error:
        if error.state == _LOCK_TIMEOUT:
            raise TableError("A replication slot cannot be made until the open transactions end. Run again.") from None
        raise TableError(
            f"The replication slot cannot be made: {error.cause}. "
            "The user needs the right REPLICATION, and the server room within max_replication_slots."
        ) from None


def _drop(connection: Connection, name: str) -> None:
    connection.run(f"SELECT pg_drop_replication_slot({literal(name)})")


def advance(connection: Connection, name: str, position: int) -> None:
    state = _idle_state(connection, name)
    if state and not state["is_lost"] and state["confirmed"] < position:
        connection.run(f"SELECT pg_replication_slot_advance({literal(name)}, {lsn(position)})")


def skip_all(connection: Connection, name: str) -> None:
    """Lets the server forget its whole log, which no table needs."""
    connection.run(_SKIP_ALL.format(literal(name)))


def backlog(connection: Connection, name: str) -> Backlog | None:
    states = connection.rows(_SLOT.format(literal(name)))
    return next((Backlog(name, state["bytes"] or 0, bool(state["is_lost"])) for state in states), None)


def release(connection: Connection, name: str) -> bool:
    if state := _idle_state(connection, name):
        _drop(connection, name)
    if published := _published(connection, name):
        _alter(connection, f"DROP PUBLICATION {quote_name(name)}")
    return bool(state or published)

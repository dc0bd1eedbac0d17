"""Tables for every kind of database, and the comparison of a check in the database with the same check on a copy."""

import contextlib
import select
import socket
import sqlite3
import threading
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from assay.api.rules import load_rules
from assay.engine import open_engine
from assay.progress import silent
from assay.quality.check import CheckOptions, run_check, subjects_of, to_check
from assay.sources import ReadContext, ReadOptions, find_all

TYPES = {
    "int": "integer",
    "money": "decimal(9, 2)",
    "float": "double precision",
    "text": "varchar(80)",
    "date": "date",
    "moment": "timestamp",
    "flag": "boolean",
}
OWN_TYPES = {"mysql": {"moment": "datetime(6)"}, "trino": {"moment": "timestamp(6)"}, "sqlite": {"money": "real"}}


@dataclass(frozen=True)
class FileDatabase:
    """It has what tests use of `servers.Database`."""

    scheme: str
    path: Path

    def url(self):
        return str(self.path)

    def run(self, *statements):
        driver = sqlite3 if self.scheme == "sqlite" else duckdb
        with contextlib.closing(driver.connect(self.path)) as connection:
            for statement in statements:
                connection.execute(statement)
            connection.commit()


def database_of(request, kind):
    if kind in ("sqlite", "duckdb"):
        return FileDatabase(kind, request.getfixturevalue("tmp_path_factory").mktemp(kind) / f"shop.{kind}")
    server = request.getfixturevalue(f"running_{kind}")
    return server() if kind == "firebird" else server.new()


def create(database, name, columns, rows):
    """`columns` gives each name a key of `TYPES`. Cells are numbers, booleans, texts or None."""
    types = TYPES | OWN_TYPES.get(database.scheme, {})
    mark = "`" if database.scheme == "mysql" else '"'

    def written(cell, kind):
        if not isinstance(cell, str):
            return "NULL" if cell is None else f"{cell}e0" if kind == "float" else str(cell)
        prefix = "" if database.scheme == "sqlite" else {"date": "DATE ", "moment": "TIMESTAMP "}.get(kind, "")
        return prefix + "'" + cell.replace("'", "''") + "'"

    table = f"{mark}{name}{mark}"
    values = [f"({', '.join(map(written, row, columns.values()))})" for row in rows]
    inserts = values if database.scheme == "firebird" else [", ".join(values)] if values else []
    database.run(f"CREATE TABLE {table} ({', '.join(f'{mark}{n}{mark} {types[kind]}' for n, kind in columns.items())})")
    database.run(*(f"INSERT INTO {table} VALUES {each}" for each in inserts), "SELECT count(*) FROM " + table)


def checked(source, table, rules, **options):
    """The result of a check of rules alone, and its bad rows, if it asks for them."""
    with open_engine() as engine:
        context = ReadContext(engine, ReadOptions(tables=(table,)), silent)
        settings = CheckOptions(rules_only=True, **options)
        (subject,) = to_check(subjects_of(find_all([source], context), context, load_rules(rules)), settings)
        done = run_check(subject, context, settings)
        return done.result, done.bad_rows().to_arrow().drop_columns("row").to_pylist() if settings.bad_rows else []


def agreeing(database, table, rules, metrics=(), **options):
    """Asserts that the database and a copy give the same, and returns the database's rules and metrics by name."""
    document = f"rules: [{_listed(rules)}]\nmetrics: [{_listed(metrics)}]"
    path = Path(options.pop("folder")) / "rules.yaml"
    path.write_text(document, encoding="utf-8")
    there, its_rows = checked(database.url(), table, path, **options)
    copy, its_copy_rows = checked(database.url(), table, path, needs_rows=True, **options)
    assert [_bare(rule) for rule in there.rules] == [_bare(rule) for rule in copy.rules]
    assert [_rounded(_bare(each)) for each in there.metrics] == [_rounded(_bare(each)) for each in copy.metrics]
    assert (there.rows, there.passed, there.key) == (copy.rows, copy.passed, copy.key)
    assert sorted(its_rows, key=repr) == sorted(its_copy_rows, key=repr)
    return {each.name: each for each in (*there.rules, *there.metrics)}


def _listed(entries):
    """An entry is named by its own text."""
    return ", ".join("{name: '" + entry.replace("'", "''") + f"', {entry}}}" for entry in dict.fromkeys(entries))


def _bare(result):
    positions = {"rows": [], "figures": dict(map(_near, result.figures.items()))} if hasattr(result, "rows") else {}
    return replace(result, tested_on=None, why_not_in_database=None, **positions)


def _near(figure):
    return (figure[0], f"{figure[1]:.12g}") if isinstance(figure[1], float) else figure


def _rounded(metric):
    """A sum of floats depends on their order."""
    return replace(metric, value=float(f"{metric.value:.12g}")) if isinstance(metric.value, float) else metric


class Relay:
    """Stands before a server on loopback, and counts the bytes that the server sends. `database` leads through it."""

    def __init__(self, database):
        self._port, self._listener, self.sent = database.port, socket.create_server(("127.0.0.1", 0)), 0
        self.database = replace(database, port=self._listener.getsockname()[1])

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client):
        with contextlib.suppress(OSError), client, socket.create_connection(("127.0.0.1", self._port)) as server:
            while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                self.sent += len(data) if source is server else 0
                (client if source is server else server).sendall(data)

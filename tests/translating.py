"""Asks a real database for translated SQL, and DuckDB for the same SQL on Assay's copy of the table."""

import contextlib
import datetime
import math
import sqlite3
import uuid
from dataclasses import dataclass

import duckdb
import pyarrow as pa
from connecting import read
from translation_cases import NOT_FINITE, VALUES, awkward_rows

from assay.engine import Engine
from assay.sources.databases.locations import connector_at
from assay.sources.databases.terms import SqlTerm, UntranslatableError
from assay.sources.databases.translation import SqlTranslator
from assay.values.counted import as_text

NOW = datetime.datetime(2024, 3, 31, 0, 30, 0, 250_000, datetime.UTC)
FAILED = object()
"""Stands for the value in a row on which DuckDB raises an error."""
_PER_QUERY = 40

_TYPES = {
    "s": "varchar(20)",
    "t": "varchar(20)",
    "c": "char(4)",
    "u": "varchar(20)",
    "i": "bigint",
    "n": "smallint",
    "m": "decimal(9, 2)",
    "w": "decimal(26, 6)",
    "f": "double precision",
    "g": "double precision",
    "r": "real",
    "b": "boolean",
    "d": "date",
    "x": "timestamp",
    "z": "timestamp with time zone",
    "y": "blob",
}
_OWN_TYPES = {
    "postgres": {"s": 'text COLLATE "en-US-x-icu"', "u": "text COLLATE blind", "y": "bytea"},
    "mariadb": {
        "u": "varchar(9) CHARSET latin1",
        "r": "float",
        "b": None,
        "x": "datetime(6)",
        "z": "timestamp(6) NULL",
    },
    "sqlite": {"u": "text COLLATE NOCASE", "c": "text COLLATE RTRIM", **dict.fromkeys("mwrbdxz")},
    "duckdb": {"t": "varchar COLLATE NOCASE", "u": "enum('b', 'abc', 'Z', 'a', 'ABC')"},
    "trino": {"x": "timestamp(6)", "z": "timestamp(6) with time zone", "y": "varbinary"},
    "firebird": dict.fromkeys("wrbzy"),
}
_NOT_FINITE = {"postgres": NOT_FINITE, "duckdb": NOT_FINITE, "trino": NOT_FINITE, "sqlite": NOT_FINITE[:2]}


@dataclass(frozen=True)
class DatabaseFile:
    scheme: str
    path: object

    def url(self):
        return str(self.path)

    def run(self, *statements):
        connect = sqlite3.connect if self.scheme == "sqlite" else duckdb.connect
        with contextlib.closing(connect(self.path)) as connection:
            for statement in statements:
                connection.execute(statement)
            connection.commit()


def unhelpful_postgres(server, options="LOCALE_PROVIDER icu ICU_LOCALE 'tr-TR'"):
    """Makes a database in which every default that could change an answer is an unusual one."""
    name = f"test_{uuid.uuid4().hex}"
    settings = ["timezone = 'Europe/Berlin'", "standard_conforming_strings = off", "datestyle = 'SQL, DMY'"]
    settings += ["extra_float_digits = -3"]
    server.run(f"CREATE DATABASE {name} TEMPLATE template0 {options}")
    server.run(*(f"ALTER DATABASE {name} SET {setting}" for setting in settings))
    return type(server)(server.scheme, server.port, name)


def fill(kind, database, rows, seed=1):
    """Makes the table `awkward`, with those of the columns in `VALUES` that the database has a type for."""
    types = {name: own for name, own in (_TYPES | _OWN_TYPES[kind]).items() if own}
    values = {name: VALUES[name] + (_NOT_FINITE.get(kind, []) if name in "fg" else []) for name in types}
    values["s"] += ["a\0c", "\0"] if kind == "mariadb" else []
    setup = {
        "postgres": ["CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"],
        "mariadb": ["SET time_zone = '+00:00', sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'"],
    }.get(kind, [])
    setup += ["SET standard_conforming_strings = on"] if kind == "postgres" else []
    columns = ", ".join(f'"{name}" {own}' for name, own in types.items())
    database.run(*setup, f'CREATE TABLE "awkward" ("id" integer, {columns})')
    lists = [
        f"({number}, {', '.join(_written(kind, types[name], value) for name, value in row.items())})"
        for number, row in enumerate(awkward_rows(values, rows, seed))
    ]
    lists = lists if kind == "firebird" else [", ".join(lists)]
    database.run(*setup[kind == "postgres" :], *(f'INSERT INTO "awkward" VALUES {each}' for each in lists))


def _written(kind, declared, value):
    if value is None or isinstance(value, bool):
        return {None: "NULL"}.get(value, str(value))
    if isinstance(value, bytes):
        return f"'{value.decode()}'" if kind in ("postgres", "duckdb") else f"X'{value.hex()}'"
    if kind == "sqlite" and isinstance(value, float):
        return repr(value).replace("inf", "9e999")
    if isinstance(value, float):
        value = repr(value).replace("inf", "Infinity").replace("nan", "NaN")
    if isinstance(value, datetime.datetime) and kind == "firebird":
        value = value.isoformat(" ", "milliseconds")
    text = "'" + str(value).replace("'", "''") + ("+00:00'" if "zone" in declared else "'")
    return f"CAST({text} AS {declared})" if kind == "trino" else text


class Pair:
    """A table in a database, beside its copy in DuckDB."""

    def __init__(self, reader, table, copy):
        self.reader, self.table = reader, table
        self.translator = SqlTranslator(reader, NOW)
        self.terms = {}
        for column in table.columns:
            with contextlib.suppress(UntranslatableError):
                self.terms[column.name] = self.translator.column(column)
        self.copy = copy and pa.table({name: _as_rules_see(copy[name]) for name in self.terms}).sort_by("id")
        self._duckdb = duckdb.connect(config={"threads": 1}).execute("SET TimeZone = 'UTC'")
        if copy:
            self._duckdb.from_arrow(self.copy).create("narrow")
            casts = [
                f"{field.name}::{f'DECIMAL(38, {field.type.scale})' if 'decimal' in str(field.type) else 'HUGEINT'}"
                f" AS {field.name}"
                for field in self.copy.schema
                if pa.types.is_decimal(field.type) or pa.types.is_integer(field.type)
            ]
            self._duckdb.execute(f"CREATE TABLE wide AS SELECT * REPLACE ({', '.join(casts)}) FROM narrow")

    def translated(self, cases):
        """Returns the terms of those cases that are not refused."""
        terms = {}
        for case in cases:
            with contextlib.suppress(UntranslatableError):
                terms[case] = self.translator.translate(case, self.terms)
        return terms

    def fetch(self, terms, where="1 = 1"):
        """Returns each term's values, in the order of the rows."""
        dialect = self.translator.dialect
        query = dialect.select(map(self.translator.selected, terms), self.table.sql, where)
        rows = self.reader.rows(query if terms[0].is_aggregate else f"{query} ORDER BY {dialect.quote('id')}")
        return [[self.translator.decoded(term, row[place]) for row in rows] for place, term in enumerate(terms)]

    def doubt(self, term):
        if term.is_aggregate:
            return self.translator.doubted([term]) or SqlTerm("(count(*) < 0)", pa.bool_(), is_aggregate=True)
        return SqlTerm(f"({' OR '.join(doubt.sql for doubt in term.doubts) or '1 = 0'})", pa.bool_())

    def differences(self, terms, sure_rows=0):
        """Lists the cases in which a row that is not in doubt has another value than in DuckDB, with that row."""
        cases, found = list(terms), []
        for start in range(0, len(cases), _PER_QUERY):
            some = cases[start : start + _PER_QUERY]
            fetched = self.fetch([each for case in some for each in (terms[case], self.doubt(terms[case]))])
            for case, values, doubts in zip(some, fetched[::2], fetched[1::2], strict=True):
                rows = zip(values, doubts, self.expected(case, terms[case].is_aggregate), strict=True)
                wrong = [
                    (case, row, "in doubt" if is_doubted else value, expected)
                    for row, (value, is_doubted, expected) in enumerate(rows)
                    if (row < sure_rows if is_doubted else expected is not FAILED and not _same(value, expected))
                ]
                found += wrong[:1]
        return found

    def expected(self, case, is_aggregate=False):
        """As in a check, numbers that overflow are made wider."""
        for clock in ("now()", "current_timestamp"):
            case = case.replace(clock, f"TIMESTAMPTZ '{NOW}'")
        for clock in ("today()", "current_date"):
            case = case.replace(clock, f"DATE '{NOW.date()}'")
        if is_aggregate:
            return _values(self._duckdb.sql(f"SELECT {case} FROM wide").to_arrow_table()[0])
        values = self._tried(case, "narrow")
        if FAILED in values:
            with contextlib.suppress(duckdb.BinderException):
                return [
                    wide if own is FAILED else own for own, wide in zip(values, self._tried(case, "wide"), strict=True)
                ]
        return values

    def _tried(self, case, table):
        result = self._duckdb.sql(f"SELECT TRY({case}), TRY(({case}) IS NULL) IS NULL FROM {table}").to_arrow_table()
        return [FAILED if failed else value for value, failed in zip(*map(_values, result.columns), strict=True)]


def _values(column):
    """A date that Python cannot hold counts as a failure."""
    with contextlib.suppress(OverflowError, ValueError):
        return column.to_pylist()
    return (
        [FAILED]
        if len(column) == 1
        else [value for row in range(len(column)) for value in _values(column[row : row + 1])]
    )


def _as_rules_see(column):
    if pa.types.is_float32(column.type):
        return as_text(column.combine_chunks()).cast(pa.float64())
    return column.cast(pa.int64()) if pa.types.is_signed_integer(column.type) else column


def _same(value, expected):
    if isinstance(value, datetime.datetime) and isinstance(expected, datetime.datetime):
        return value.replace(tzinfo=None) == expected.replace(tzinfo=None)
    if isinstance(value, float) and isinstance(expected, float) and math.isnan(value):
        return math.isnan(expected)
    return value == expected and isinstance(value, float) == isinstance(expected, float)


@contextlib.contextmanager
def paired(database, name="awkward", *, with_copy=True):
    copy = read(database.url(), name) if with_copy else None
    location = database.path if isinstance(database, DatabaseFile) else database.url()
    with Engine() as engine, connector_at(location).reading(engine, name) as reader:
        yield Pair(reader, reader.tables([name])[name], copy)

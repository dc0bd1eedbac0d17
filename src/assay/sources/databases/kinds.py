"""The registry of databases. Whatever needs a list of schemes, file endings or drivers asks here.

An entry holds only what must be known before a driver is imported. All else is in the database's `Connector`.
"""

import re
from dataclasses import dataclass

from assay.errors import AssayError

_GENERAL = "assay.sources.databases.general.connector:GeneralConnector"


@dataclass(frozen=True)
class DatabaseKind:
    name: str
    """Results give this as the format of a table."""
    title: str
    schemes: tuple[str, ...]
    connector: str
    """The class that implements `Connector`, as `module:Class`. It is imported when it is first used."""
    driver: str
    """The module that talks to the database. A worker imports it once, ahead of its runs."""
    capture: str | None = "assay.ingest.capture.database:DatabaseSource"
    """The class through which table groups read it. The default needs only the connector. A subclass may know more,
    such as which transactions are open. With None, it is read like any other file, whenever that has changed."""
    default_schema: str | None = None
    """Tables of this schema are named without it. None means the database that the URL names."""
    has_schemas: bool = True
    has_log: bool = False
    """Whether table groups can follow it in mode `log`."""
    suffixes: tuple[str, ...] = ()
    """The usual endings of its files. A server has none."""
    signature: bytes | None = None
    """A regular expression that matches the first bytes of its files."""
    package: str | None = None
    """For a database of the general connector: what pip must install for it."""

    @property
    def is_file(self) -> bool:
        return self.signature is not None

    @property
    def is_general(self) -> bool:
        return self.connector == _GENERAL


def _general(title: str, package: str | None, *schemes: str) -> DatabaseKind:
    return DatabaseKind(schemes[0], title, schemes, _GENERAL, "sqlalchemy", package=package)


KINDS = [
    DatabaseKind(
        name="postgresql",
        title="PostgreSQL",
        schemes=("postgresql", "postgres"),
        connector="assay.sources.databases.postgres.connector:PostgresConnector",
        driver="adbc_driver_postgresql.dbapi",
        capture="assay.ingest.capture.postgres.source:PostgresSource",
        default_schema="public",
        has_log=True,
    ),
    DatabaseKind(
        name="mysql",
        title="MySQL/MariaDB",
        schemes=("mysql", "mariadb"),
        connector="assay.sources.databases.mysql.connector:MysqlConnector",
        driver="asyncmy",
        capture="assay.ingest.capture.mysql:MysqlSource",
    ),
    DatabaseKind(
        name="sqlite",
        title="SQLite",
        schemes=("sqlite",),
        connector="assay.sources.databases.sqlite.connector:SqliteConnector",
        driver="sqlite3",
        capture="assay.ingest.capture.sqlite:SqliteSource",
        default_schema="main",
        has_schemas=False,
        suffixes=(".sqlite", ".sqlite3", ".db"),
        signature=rb"SQLite format 3\x00",
    ),
    DatabaseKind(
        name="duckdb",
        title="DuckDB",
        schemes=("duckdb",),
        connector="assay.sources.databases.duckdb.connector:DuckdbConnector",
        driver="duckdb",
        capture=None,  # it cannot be read while a program writes to it
        default_schema="main",
        suffixes=(".duckdb",),
        signature=rb"(?s).{8}DUCK..\x00\x00",
    ),
    _general("BigQuery", "'sqlalchemy-bigquery[bqstorage]'", "bigquery"),
    _general("ClickHouse", "clickhouse-connect", "clickhouse", "clickhousedb"),
    _general("Databricks", "databricks-sqlalchemy", "databricks"),
    _general("Db2", "ibm-db-sa", "db2", "ibm_db_sa"),
    _general("Firebird", "sqlalchemy-firebird", "firebird"),
    _general("Oracle", "oracledb", "oracle"),
    _general("Snowflake", "'snowflake-sqlalchemy>=2'", "snowflake"),
    _general("SQL Server", "pyodbc", "mssql", "sqlserver"),
    _general("Trino", "trino", "trino"),
]


def scheme_of(url: str) -> str:
    """Returns the scheme in lower case, and without a driver's name: `mysql` for `MySQL+pymysql://host/shop`."""
    return url.partition(":")[0].lower().partition("+")[0]


def all_schemes() -> list[str]:
    return [scheme for kind in KINDS for scheme in kind.schemes]


def server_schemes() -> list[str]:
    return [scheme for kind in KINDS if not kind.is_file for scheme in kind.schemes]


def kind_of_url(url: str) -> DatabaseKind | None:
    """Returns the kind that a URL names, or None for a path or a scheme that not even SQLAlchemy knows."""
    if not (start := re.match(r"(\w+(\+\w+)?)://", url)):
        return None
    scheme = scheme_of(url)
    listed = next((kind for kind in KINDS if scheme in kind.schemes), None)
    return listed or (_general(scheme, None, scheme) if has_dialect(start[1].lower()) else None)


def has_dialect(name: str) -> bool:
    """Whether a SQLAlchemy dialect, such as `mssql+pymssql`, is installed. Its driver may not be."""
    from sqlalchemy.dialects import registry
    from sqlalchemy.exc import NoSuchModuleError

    try:
        registry.load(name.replace("+", "."))
    except NoSuchModuleError:
        return False
    except ImportError:  # the connector says what it lacks
        pass
    return True


def unknown_scheme(url: str) -> AssayError:
    import difflib

    scheme = scheme_of(url)
    nearest = difflib.get_close_matches(scheme, all_schemes(), n=1, cutoff=0.75)
    *others, last = (f"{kind.schemes[0]}://" for kind in KINDS)
    advice = (
        f"It reads {', '.join(others)} and {last}, and any other database once its SQLAlchemy dialect is installed. "
        "Download or export other data to a file first."
    )
    return AssayError(f"Assay cannot read {scheme}:// URLs. {f'Did you mean {nearest[0]}://?' if nearest else advice}")


def kind_by_suffix(suffix: str) -> DatabaseKind | None:
    """Returns the kind whose files usually have this ending, such as `.db`."""
    return next((kind for kind in KINDS if suffix.lower() in kind.suffixes), None)


def kind_by_content(start: bytes) -> DatabaseKind | None:
    """Returns the kind whose files begin with these bytes."""
    return next((kind for kind in KINDS if kind.signature and re.match(kind.signature, start)), None)


def split_file_url(url: str) -> tuple[str, str] | None:
    """Splits `sqlite:///data/shop.db?mode=ro` into `sqlite:///` and `data/shop.db`, which is still percent-encoded.

    As in SQLAlchemy, three slashes come before a relative path, and four before an absolute one. The result is None
    for anything but the URL of a database file.
    """
    scheme, _, rest = url.partition("://")
    if not any(kind.is_file and scheme_of(url) in kind.schemes for kind in KINDS) or not rest.startswith("/"):
        return None
    return f"{scheme}:///", rest[1:].partition("?")[0]

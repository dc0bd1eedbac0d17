"""What each known database, or its driver, does in its own way. One that is not listed gets the defaults."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from assay.sources.databases.dialect import SqlDialect
from assay.sources.databases.general import drivers
from assay.sources.databases.general.clickhouse_dialect import ClickHouseDialect
from assay.sources.databases.general.columns import INSTANT, LOCAL, TEXT, Fetch, TypeFacts, finer
from assay.sources.databases.general.trino_dialect import TrinoDialect
from assay.sources.databases.urls import DatabaseUrl


@dataclass(frozen=True)
class Vendor:
    types: TypeFacts = field(default_factory=TypeFacts)
    dialect: SqlDialect | None = None
    """A dialect that has been tested on this database. Without one, only plain SQL is pushed down."""
    options: Callable[[DatabaseUrl], dict[str, Any]] = lambda url: {}
    """Gives further arguments for SQLAlchemy's `create_engine`."""
    settings: tuple[str, ...] = ()
    """The statements that a session starts with."""
    begin: str | Callable[[Any], None] | None = None
    """The statement or function that begins a read-only snapshot, if the database has such."""
    stream: Callable[[Any, str], drivers.Parts] | None = None
    """Runs a query on a cursor, more quickly or exactly than by fetching rows."""
    cursor_options: Mapping[str, Any] = field(default_factory=dict)
    """The arguments that make that cursor."""
    cancel: Callable[[Any], None] | None = None
    """It is needed only if neither the driver's cursor nor its connection has a method `cancel`."""
    query: Callable[[str], str] = str
    """Adds to a query what this database needs."""
    halves_percent_signs: bool = False
    """The driver's cursor turns `%%` into `%` even in a query without parameters."""
    schema_part: int | None = None
    """Which part of the URL's path may name a schema. The option `schema` names one in any database."""
    schemas: str | None = None
    """A query for the users' schemas, if SQLAlchemy lists the system's among them."""
    columns: str | None = None
    """A query that takes the place of SQLAlchemy's many. See `catalog.ListedColumn`; `{}` is a condition."""
    own_schema: str = ""
    """For that condition: the SQL for the schema that the URL names."""
    lists_unreadable: bool = False
    """Its catalog shows tables that the user may not read."""
    enforces_keys: bool = False
    """Elsewhere a key may be only declared: always in a warehouse, and on request in Oracle, Db2 and Azure Synapse."""
    has_dotted_names: bool = False
    """SQLAlchemy lists a table as `schema.table`, and a struct's fields as further columns, `struct.field`."""


def _json(sql: str) -> Fetch:
    return Fetch(TEXT, sql, is_json=True)


def _number(sql: str = "{0}") -> Fetch:
    return Fetch(TEXT, sql, is_number=True)


_IN_UTC = "TIMESTAMP '{:.19}'"
"""This is an instant in a session whose time zone is UTC."""

_FAR_YEAR = "year({0}) NOT BETWEEN 1 AND 9999"
_NOT_IN_JSON = (
    r"\b(varbinary|uuid|ipaddress)[,)]|\b(time|char)\(|time zone|interval (day|year)|map\((date|time|array|map|row)"
)
"""Trino cannot cast a value to JSON if it holds one of these types. A field that is only named so does not count."""
_TRINO = Vendor(
    TypeFacts(
        {
            "boolean": Fetch(pa.bool_()),
            "(tiny|small|big)int|integer": Fetch(pa.int64()),
            "real": Fetch(pa.float32()),
            "double": Fetch(pa.float64()),
            "number": _number(),
            "char": Fetch(TEXT, unpadded="trim(TRAILING ' ' FROM CAST({0} AS varchar))"),
            "varbinary": Fetch(pa.binary()),
            "date": Fetch(pa.date32(), misfit=_FAR_YEAR),
            r"timestamp\S* with time zone": Fetch(
                INSTANT,
                "at_timezone({0}, 'UTC')",
                misfit=f"{_FAR_YEAR} OR {{0}} <> CAST({{0}} AS timestamp(6) with time zone)",
            ),
            "timestamp": Fetch(LOCAL, misfit=f"{_FAR_YEAR} OR {{0}} <> CAST({{0}} AS timestamp(6))"),
            f"(?=array|map|row).*({_NOT_IN_JSON})": _json("{0}"),  # as Trino sends it, a row is a list without names
            "array|map|row": _json("json_format(CAST({0} AS json))"),
            "json": _json("{0}"),
        },
        instant_literal=_IN_UTC,
    ),
    dialect=TrinoDialect(),
    options=drivers.trino_options,
    settings=("SELECT 1",),  # the driver connects only for a query
    stream=drivers.trino_stream,
    cursor_options={"legacy_primitive_types": True},
    schema_part=1,
    columns="""SELECT table_schema, table_name, table_type = 'VIEW', column_name, data_type, is_nullable = 'NO'
        FROM information_schema.tables LEFT JOIN information_schema.columns USING (table_schema, table_name)
        WHERE {} ORDER BY 1, 2, ordinal_position""",
    own_schema="current_schema",
)

_FIREBIRD = Vendor(
    TypeFacts(
        {
            "(var)?binary|.*CHARACTER SET OCTETS": Fetch(pa.binary()),
            r"n?char\b": Fetch(TEXT, unpadded="trim(TRAILING FROM {0})"),
            "float|real": Fetch(pa.float32()),
            "int128": _number(),
        },
        decimal_sizes=(10, 19),
        instant_literal=_IN_UTC,
    ),
    options=drivers.firebird_options,
    begin=drivers.firebird_begin,
    cancel=drivers.firebird_cancel,
    enforces_keys=True,
    lists_unreadable=True,
)

_CLICKHOUSE_MOMENT = "toDateTime64('{:.19}', 0, 'UTC')"
_CLICKHOUSE = Vendor(
    TypeFacts(
        {
            "Bool": Fetch(pa.bool_()),
            "U?Int(128|256)": _number("toString({0})"),
            "UInt64": Fetch(pa.uint64()),
            r"U?Int\d": Fetch(pa.int64()),
            "Float32|BFloat16": Fetch(pa.float32(), "toFloat32({0})"),
            "Float64": Fetch(pa.float64()),
            r"DateTime64\([789]": finer(INSTANT, "concat(toString(toDateTime64({0}, 9, 'UTC')), 'Z')", 9),
            "DateTime": Fetch(INSTANT, "toDateTime64({0}, 6, 'UTC')"),
            "Date": Fetch(pa.date32(), "toDate32({0})"),
            # One type holds both text and bytes.
            "(Fixed)?String": Fetch(TEXT, "if(isValidUTF8({0}), toString({0}), lower(hex({0})))"),
            "Array|Map|Tuple|Nested|JSON": _json("toJSONString({0})"),
            "(?!Decimal)": Fetch(TEXT, "toString({0})"),
        },
        day_literal="toDate32('{:.10}')",
        instant_literal=_CLICKHOUSE_MOMENT,
    ),
    dialect=ClickHouseDialect(),
    stream=drivers.clickhouse_stream,
    query=drivers.clickhouse_query,
    halves_percent_signs=True,
    schema_part=0,
    # To read a queue would take its messages away.
    columns=r"""SELECT c.database AS table_schema, c.table, endsWith(t.engine, 'View'), c.name,
            replaceRegexpOne(replaceRegexpOne(c.type, '^LowCardinality\\((.*)\\)$', '\\1'),
                '^Nullable\\((.*)\\)$', '\\1'),
            position(c.type, 'Nullable(') = 0
        FROM system.columns c JOIN system.tables t ON t.database = c.database AND t.name = c.table
        WHERE {} AND c.default_kind <> 'EPHEMERAL' AND NOT startsWith(c.table, '.inner')
            AND NOT match(t.engine, 'Kafka|RabbitMQ|NATS|Queue|FileLog')
        ORDER BY 1, 2, c.position""",
    own_schema="currentDatabase()",
)

_SQL_SERVER_MOMENT = "CAST('{:.19}' AS datetime2)"
_SQL_SERVER = Vendor(
    TypeFacts(
        {
            "money": Fetch(pa.decimal128(19, 4)),
            "smallmoney": Fetch(pa.decimal128(10, 4)),
            "real": Fetch(pa.float32()),
            "timestamp|rowversion": Fetch(pa.binary()),
            "datetime2": finer(LOCAL, "CONVERT(varchar(27), CAST({0} AS datetime2(7)), 121)", 7),
            "datetimeoffset": finer(
                INSTANT, "CONVERT(varchar(27), CAST(SWITCHOFFSET({0}, '+00:00') AS datetime2(7)), 121) + 'Z'", 7
            ),
            "time": Fetch(TEXT, "CAST({0} AS varchar(16))"),
            "sql_variant": Fetch(TEXT, "CONVERT(nvarchar(max), {0}, 126)"),
            "$": Fetch(TEXT, "CAST({0} AS nvarchar(max))"),  # geography and hierarchyid, which SQLAlchemy lacks
        },
        day_literal="CAST('{:.10}' AS date)",
        local_literal=_SQL_SERVER_MOMENT,
        instant_literal=_SQL_SERVER_MOMENT,  # it is compared as one with the offset zero
    ),
    schemas="SELECT DISTINCT SCHEMA_NAME(schema_id) FROM sys.objects WHERE type IN ('U', 'V') AND is_ms_shipped = 0",
)

_ORACLE = Vendor(
    TypeFacts(
        {
            "integer": Fetch(pa.decimal128(38)),
            # These are decimals too. SQLAlchemy has the driver round them to floats, unless they are expressions.
            r"float|double precision|real|number\(\d+, -|number$": _number("{0} + 0"),
            "binary_float": Fetch(pa.float32()),
            "raw": Fetch(pa.binary()),
            # The driver drops the zone, and all but six digits.
            "timestamp with": finer(
                INSTANT, """ltrim(to_char(sys_extract_utc({0}), 'SYYYY-MM-DD HH24:MI:SS.FF9"Z"'))""", 9
            ),
            "timestamp": finer(LOCAL, "ltrim(to_char({0}, 'SYYYY-MM-DD HH24:MI:SS.FF9'))", 9),
            "json": _json("json_serialize({0} RETURNING CLOB)"),
            "vector": _json("from_vector({0} RETURNING CLOB)"),
        },
        instant_literal=_IN_UTC,
    ),
    options=lambda url: {"arraysize": 2_000},  # by default, each 100 rows cost a round trip
    settings=("ALTER SESSION SET TIME_ZONE = '+00:00'",),
    begin="SET TRANSACTION READ ONLY",
    schemas="""SELECT username FROM all_users WHERE oracle_maintained = 'N'
        AND username IN (SELECT owner FROM all_tables UNION SELECT owner FROM all_views)""",
)

_DB2 = Vendor(
    TypeFacts(
        {
            "real": Fetch(pa.float32()),
            "timestamp": finer(LOCAL, "varchar_format({0}, 'YYYY-MM-DD HH24:MI:SS.FF12')", 12),
        }
    ),
    lists_unreadable=True,
)

_SNOWFLAKE = Vendor(
    TypeFacts(
        {
            "decfloat": _number("to_varchar({0})"),
            # As Arrow data they have either nanoseconds or years beyond 2262, and not both.
            "timestamp_l?tz": finer(
                INSTANT, """to_varchar(convert_timezone('UTC', {0}), 'YYYY-MM-DD HH24:MI:SS.FF9"Z"')""", 9
            ),
            "timestamp|datetime": finer(LOCAL, "to_varchar({0}, 'YYYY-MM-DD HH24:MI:SS.FF9')", 9),
            "variant|object|array|map": _json("to_json({0}::variant)"),
            "geography|geometry": Fetch(TEXT, "st_aswkt({0})"),
        },
        local_literal="'{:.19}'::timestamp_ntz",
        instant_literal="'{:.19} +00:00'::timestamp_tz",
    ),
    # By default, Arrow data has floats in the place of decimals.
    options=lambda url: {"connect_args": {"arrow_number_to_decimal": True, "timezone": "UTC"}},
    stream=drivers.snowflake_stream,
    schema_part=1,
)

_BIGQUERY = Vendor(
    TypeFacts(
        {
            "(big)?numeric$": _number("CAST({0} AS STRING)"),  # SQLAlchemy does not tell the two apart
            "timestamp": Fetch(INSTANT),
            "struct|array": _json("nullif(to_json_string({0}), 'null')"),
        },
        local_literal="DATETIME '{:.19}'",
        instant_literal="TIMESTAMP '{:.19}+00'",
    ),
    stream=drivers.bigquery_stream,
    halves_percent_signs=True,
    schema_part=0,
    has_dotted_names=True,
)

_DATABRICKS = Vendor(
    TypeFacts(
        {
            "float": Fetch(pa.float32()),
            "timestamp_ntz": Fetch(LOCAL),
            "timestamp": Fetch(INSTANT),
            "variant": _json("to_json({0})"),
        },
        local_literal="TIMESTAMP_NTZ '{:.19}'",
        instant_literal=_IN_UTC,
    ),
    settings=("SET TIME ZONE 'UTC'",),
    stream=drivers.databricks_stream,
)

VENDORS = {
    "bigquery": _BIGQUERY,
    "clickhousedb": _CLICKHOUSE,
    "databricks": _DATABRICKS,
    "firebird": _FIREBIRD,
    "ibm_db_sa": _DB2,
    "mssql": _SQL_SERVER,
    "oracle": _ORACLE,
    "snowflake": _SNOWFLAKE,
    "trino": _TRINO,
}
"""They are listed by the name of their SQLAlchemy dialect."""

UNLISTED = Vendor(lists_unreadable=True)
"""A session tries the standard's statements for UTC and for a read-only snapshot, and does without those that fail."""

"""Each type arrives exactly through the general connector, in an analysis and in a copy."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from connecting import read
from ingesting import Site

from assay.errors import AssayError


def assert_arrives(database, tmp_path, cases, table="t"):
    """A case is a declared type, a value in SQL, what an analysis gets, and what a copy gets if that differs."""
    columns = ", ".join(f"c{at} {case[0]}" for at, case in enumerate(cases))
    values, nulls = ", ".join(case[1] for case in cases), ", ".join(["NULL"] * len(cases))
    inserts = (f"INSERT INTO t VALUES ({row})" for row in (values, nulls))
    database.run(f"CREATE TABLE t ({columns})" + (" ORDER BY ()" if database.scheme == "clickhouse" else ""), *inserts)
    site = Site(database, str(tmp_path / "lake")).group(f"{{name: {table}, mode: full}}")
    site.run()
    copy = site.arrow(table)
    for rows, position in ((read(database.url(), table), 2), (copy, -1)):
        for case, column in zip(cases, rows.columns, strict=False):
            value, null = sorted(column.to_pylist(), key=lambda cell: cell is None)
            assert (value, str(value), null) == (case[position], str(case[position]), None), case[0]


def test_the_types_of_trino(trino, tmp_path):
    cases = [
        ("boolean", "true", True),
        ("tinyint", "TINYINT '-128'", -128),
        ("bigint", "9223372036854775807", 2**63 - 1),
        ("real", "REAL '1.5'", 1.5),
        ("double", "0.1e0 + 0.2e0", 0.30000000000000004),
        ("double", "-infinity()", float("-inf")),
        ("decimal(38, 10)", f"DECIMAL '{'9' * 28}.0000000001'", Decimal(f"{'9' * 28}.0000000001")),
        ("varchar", "'Zoë 100% :a ? '", "Zoë 100% :a ? "),
        ("char(5)", "U&'ab\\0009'", "ab\t", "ab\t  "),
        ("varbinary", "X'00ff'", "00ff", b"\0\xff"),
        ("date", "DATE '0001-01-01'", date(1, 1, 1)),
        ("date", "DATE '+10000-01-01'", "+10000-01-01"),
        ("time(9)", "TIME '01:02:03.123456789'", "01:02:03.123456789"),
        ("timestamp(9)", "TIMESTAMP '2024-01-31 01:02:03.123456000'", datetime(2024, 1, 31, 1, 2, 3, 123456)),
        ("timestamp(9)", "TIMESTAMP '2024-01-31 01:02:03.123456789'", "2024-01-31 01:02:03.123456789"),
        # The clocks of Berlin showed 02:30 twice that night, and this is the second time.
        (
            "timestamp(3) with time zone",
            "TIMESTAMP '2024-10-27 01:30:00 UTC' AT TIME ZONE 'Europe/Berlin'",
            datetime(2024, 10, 27, 1, 30, tzinfo=UTC),
        ),
        (
            "timestamp(7) with time zone",
            "TIMESTAMP '2024-01-31 12:00:00.0000001 +01:00'",
            "2024-01-31 11:00:00.0000001Z",
        ),
        ("uuid", "UUID '12151fd2-7586-11e9-8f9e-2a86e4085a59'", "12151fd2-7586-11e9-8f9e-2a86e4085a59"),
        ("json", """JSON '{"a": 1}'""", '{"a":1}'),
        ("array(decimal(3, 2))", "ARRAY[1.50, NULL]", "[1.50,null]"),
        ("row(time integer, uuid varchar)", "ROW(1, 'x')", '{"time":1,"uuid":"x"}'),
        ("array(varbinary)", "ARRAY[X'00ff']", '["AP8="]'),
        ("array(time(0))", "ARRAY[TIME '01:02:03']", '["01:02:03"]'),
    ]
    assert_arrives(trino, tmp_path, cases)


def test_the_types_of_firebird(firebird, tmp_path):
    cases = [
        ("boolean", "true", True),
        ("bigint", "9223372036854775807", 2**63 - 1),
        ("float", "1.5", 1.5),
        ("double precision", "0.1e0 + 0.2e0", 0.30000000000000004),
        ("numeric(4, 2)", "327.67", Decimal("327.67")),  # its storage holds more digits than it declares
        ("decimal(18, 4)", "922337203685477.5807", Decimal("922337203685477.5807")),
        ("varchar(20)", "'Zoë 100% :a ? '", "Zoë 100% :a ? "),
        ("varchar(20) character set win1252", "'Zoë €'", "Zoë €"),
        ("char(5)", "'äb'", "äb", "äb   "),
        ("char(2) character set octets", "X'4142'", "4142", b"AB"),
        ("blob sub_type text", "lpad(CAST('é' AS blob sub_type text), 70000, 'x')", "x" * 69_999 + "é"),
        ("blob", "X'00ff'", "00ff", b"\0\xff"),
        ("date", "'0001-01-01'", date(1, 1, 1)),
        ("time", "'01:02:03.1234'", "01:02:03.123400"),
        ("timestamp", "'9999-12-31 01:02:03.1234'", datetime(9999, 12, 31, 1, 2, 3, 123400)),
    ]
    assert_arrives(firebird, tmp_path, cases, "T")


def test_text_without_a_character_set_is_read_once_the_url_names_one(firebird):
    firebird.run("CREATE TABLE t (a varchar(9) CHARACTER SET NONE)", "INSERT INTO t VALUES (X'5A6FEB')")
    with pytest.raises(AssayError, match="charset=WIN1252"):
        read(firebird.url(), "t")
    assert read(f"{firebird.url()}?charset=WIN1252", "t").to_pylist() == [{"A": "Zoë"}]


def test_a_column_that_the_dialect_overlooks_is_read_too(firebird):
    firebird.run("CREATE VIEW v AS SELECT rdb$character_set_name AS name, 1 AS n FROM rdb$database")
    assert [[str(cell).strip() for cell in row.values()] for row in read(firebird.url(), "v").to_pylist()] == [
        ["UTF8", "1"]
    ]


def test_what_firebird_computes_is_exact(firebird, tmp_path):
    firebird.run(
        "CREATE TABLE t (price numeric(9, 2), doubled COMPUTED BY (price * 2.5))",
        "INSERT INTO t (price) VALUES (1.01)",
        "CREATE VIEW v AS SELECT sum(price) AS total, avg(price) * 1.5 AS more FROM t",
    )
    site = Site(firebird, str(tmp_path / "lake")).group("{name: T, mode: full}", "{name: V, mode: full}")
    site.run()
    cells = [column[0].as_py() for name in "TV" for column in site.arrow(name).columns[:2]]
    assert [Decimal(cell) for cell in cells] == [Decimal(each) for each in ("1.01", "2.525", "1.01", "1.515")]


def test_the_types_of_clickhouse(clickhouse, tmp_path):
    cases = [
        ("Nullable(Bool)", "true", True),
        ("Nullable(UInt64)", "18446744073709551615", 2**64 - 1, Decimal(2**64 - 1)),
        ("Nullable(Int256)", "9" * 70, "9" * 70),
        ("Nullable(Float32)", "1.5", 1.5),
        ("Nullable(Decimal(38, 10))", f"'{'9' * 28}.0000000001'", Decimal(f"{'9' * 28}.0000000001")),
        ("Nullable(Decimal(50, 1))", f"'{'9' * 49}.1'", Decimal(f"{'9' * 49}.1"), f"{'9' * 49}.1"),
        ("LowCardinality(Nullable(String))", "'Zoë 100% '", "Zoë 100% "),
        ("Nullable(String)", "unhex('00ff')", "00ff"),
        ("Nullable(FixedString(4))", "'ab'", "ab"),
        ("Nullable(Enum8('a' = 1))", "'a'", "a"),
        ("Nullable(Date)", "'2024-01-31'", date(2024, 1, 31)),
        ("Nullable(DateTime('Europe/Berlin'))", "'2024-01-31 12:00:00'", datetime(2024, 1, 31, 11, tzinfo=UTC)),
        ("Nullable(DateTime64(9, 'UTC'))", "'2024-01-31 01:02:03.5'", datetime(2024, 1, 31, 1, 2, 3, 500000, UTC)),
        ("Nullable(DateTime64(7, 'Europe/Berlin'))", "'2024-01-31 12:00:00.0000001'", "2024-01-31 11:00:00.000000100Z"),
        ("Nullable(IPv4)", "'10.0.0.1'", "10.0.0.1"),
    ]
    assert_arrives(clickhouse, tmp_path, cases)


def test_clickhouse_takes_no_column_for_another(clickhouse):
    clickhouse.run(
        "CREATE TABLE t (c1 Int8, c0 Int8, `a%%` Array(Int64)) ORDER BY c1", "INSERT INTO t VALUES (1, 2, [3])"
    )
    assert [column.to_pylist() for column in read(clickhouse.url(), "t").columns] == [[1], [2], ["[3]"]]


def test_the_types_of_a_database_that_is_not_listed(unlisted, tmp_path):
    unlisted.run(f"ALTER DATABASE {unlisted.native.name} SET timezone = 'America/Lima'")
    cases = [
        ("boolean", "true", True),
        ("bigint", "9223372036854775807", 2**63 - 1),
        ("double precision", "'-Infinity'", float("-inf")),
        ("numeric(38, 10)", f"{'9' * 28}.0000000001", Decimal(f"{'9' * 28}.0000000001")),
        ("numeric(50, 1)", f"{'9' * 49}.1", Decimal(f"{'9' * 49}.1"), f"{'9' * 49}.1"),
        ("numeric", f"0.{'0' * 90}10", f"0.{'0' * 90}10"),
        ("text", "'Zoë 100% :a ? '", "Zoë 100% :a ? "),
        ("char(5)", "'äb'", "äb", "äb   "),
        ("bytea", "'AB'", "4142", b"AB"),
        ("date", "'0001-01-01'", date(1, 1, 1)),
        ("timestamp", "'2024-01-31 01:02:03.123456'", datetime(2024, 1, 31, 1, 2, 3, 123456)),
        ("timestamptz", "'2024-01-31 12:00:00+01'", datetime(2024, 1, 31, 11, tzinfo=UTC)),
        ("interval", "'-1.5 seconds'", "PT-1.5S"),
        ("numeric[]", "'{1.50,NULL}'", "[1.50,null]"),
        ("point", "'(1,2)'", "(1,2)"),
    ]
    assert_arrives(unlisted, tmp_path, cases)


def test_it_reads_what_the_connector_for_mysql_reads(unlisted_mariadb):
    unlisted_mariadb.run(
        "CREATE TABLE `100% t` (`a b` bigint unsigned, `%s` decimal(20, 5), c double, d datetime(6), e text, f blob)",
        """INSERT INTO `100% t` SELECT 18446744073709551615 - seq, seq / 7, seq / 3e0,
            '2024-01-01' + INTERVAL seq * 1001 MICROSECOND, if(seq % 5, repeat('é', seq % 9), NULL), unhex(hex(seq))
        FROM seq_1_to_3000""",
    )
    native = read(unlisted_mariadb.native.url(), "100% t")
    assert native.schema.field("%s").type == pa.decimal128(20, 5)
    assert read(unlisted_mariadb.url(), "100% t") == native

"""Databases that no test can start. Their types are fed in as SQLAlchemy reflects them, and their SQL is only read."""

from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy.dialects import mssql, oracle

from assay.sources.databases.general.cells import in_type
from assay.sources.databases.general.columns import INSTANT, LOCAL, TEXT
from assay.sources.databases.general.dialect import GeneralDialect
from assay.sources.databases.general.vendors import VENDORS


@pytest.mark.parametrize(
    ("vendor", "reflected", "expected"),
    [
        (mssql, mssql.MONEY(), pa.decimal128(19, 4)),  # it reaches 922,337,203,685,477.5807
        (mssql, mssql.TIMESTAMP(), pa.binary()),  # it is a row's version, and no time
        (mssql, mssql.BIT(), pa.bool_()),
        (mssql, mssql.DATETIME2(), LOCAL),
        (mssql, mssql.DATETIMEOFFSET(), INSTANT),
        (mssql, mssql.DECIMAL(38, 10), pa.decimal128(38, 10)),
        (oracle, sa.INTEGER(), pa.decimal128(38)),  # it is NUMBER(38)
        (oracle, oracle.NUMBER(10, 2), pa.decimal128(10, 2)),
        (oracle, oracle.NUMBER(), TEXT),
        (oracle, oracle.NUMBER(5, -2), TEXT),
        (oracle, sa.DOUBLE_PRECISION(), TEXT),  # it is FLOAT(126), a decimal of 38 digits
        (oracle, oracle.BINARY_DOUBLE(), pa.float64()),
        (oracle, oracle.DATE(), LOCAL),  # it has a time of day
        (oracle, oracle.TIMESTAMP(local_timezone=True), INSTANT),
        (oracle, oracle.RAW(16), pa.binary()),
    ],
)
def test_a_type_is_fetched_in_one_that_holds_its_values(vendor, reflected, expected):
    dialect = vendor.dialect()
    column = VENDORS[dialect.name].types.column("x", "x", reflected.compile(dialect), reflected, is_required=False)
    assert column.type == expected
    assert bool(column.mark) == (expected == TEXT)


def test_names_are_quoted_and_rows_limited_in_each_dialect():
    microsoft, others = GeneralDialect(mssql.pymssql.dialect()), GeneralDialect(oracle.dialect())
    assert microsoft.limited(f"SELECT DISTINCT {microsoft.quote('a]%')} FROM t", 5) == (
        "SELECT DISTINCT TOP 5 [a]]%] FROM t"
    )
    assert others.limited(f"SELECT {others.quote('a')} FROM t", 5) == 'SELECT "a" FROM t FETCH FIRST 5 ROWS ONLY'


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["2024-01-31 01:02:03.1234560"], LOCAL, [datetime(2024, 1, 31, 1, 2, 3, 123456)]),
        (["9999-12-31 23:59:59.9999999"], LOCAL, ["9999-12-31 23:59:59.9999999"]),
        (["2024-01-31 01:02:03.000000000Z"], INSTANT, [datetime(2024, 1, 31, 1, 2, 3, tzinfo=UTC)]),
        ([1, Decimal("1E+30"), Decimal("1E-7")], TEXT, ["1", f"1{'0' * 30}", "0.0000001"]),
        ([1, 1.5], pa.int64(), ["1", "1.5"]),
        ([Decimal("NaN"), None], pa.decimal128(3, 1), ["NaN", None]),
        (pa.array([12]), pa.decimal128(2), [Decimal(12)]),  # Snowflake picks an integer type for each chunk
        (pa.array([b"AB"]), TEXT, ["4142"]),  # Databricks' dialect calls bytes and structs text
        (pa.array([{"a": [1]}]), TEXT, ['{"a":[1]}']),
    ],
)
def test_cells_get_their_type_or_stay_text(cells, kind, expected):
    assert in_type(cells, kind).to_pylist() == expected


NUMBERS = st.integers(-(10**45), 10**45) | st.decimals(allow_nan=False, allow_infinity=False) | st.integers(-99, 99)


@given(st.lists(NUMBERS, max_size=4), st.sampled_from([pa.int64(), pa.decimal128(10, 2), pa.decimal128(38), TEXT]))
def test_no_number_is_changed(numbers, kind):
    assert list(map(Decimal, in_type(numbers, kind).to_pylist())) == numbers


def test_an_object_without_text_is_not_read_as_its_address():
    with pytest.raises(ValueError, match="objects of the type object"):
        in_type([object()], TEXT)

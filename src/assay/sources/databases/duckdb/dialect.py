"""DuckDB's own SQL. A file's columns may still have collations, enums and infinite dates, which a copy has not."""

import pyarrow as pa

from assay.sources.databases.catalog import CatalogColumn
from assay.sources.databases.dialect import COMMON_DATES, COMMON_SQL, SqlDialect, short_float
from assay.sources.databases.terms import ODD_DATE, IndexedColumn, SqlTerm, doubts_of, kind_of

_SPELLINGS = {
    **COMMON_SQL,
    **COMMON_DATES,
    "a constant float": "'{0}'::DOUBLE",
    "a blank text": "(ascii({0}) NOT BETWEEN 33 AND 132 AND ltrim({0}, {1}) = '')",
    "plain ends": "(ascii({0}) BETWEEN 33 AND 132 AND ascii({0}[-1]) BETWEEN 33 AND 132)",
    "a regular expression as it is": "regexp_matches({0}, {1})",
    "isfinite": "isfinite({0})",
    "isnan": "isnan({0})",
    "exact decimals": "CAST({0} AS DECIMAL(38, {1}))",
    # Where two decimals do not fit one type, DuckDB drops digits after the point.
    "an exact result": "CAST({0} AS DECIMAL({2}, {1}))",
    "a division by zero": "({0} / {1})",
    "a division of integers": "({0} // {1})",
    "round": "round({0}, {1})",
    "the weekday of a date": "isodow({0})",
    "the days between dates": "({1} - {0})",
    "a timestamp as a number": "epoch_us({0})",
    "adding days": "({0} + CAST({1} AS INTEGER))",
    "adding months": "({0} + to_months({1}))",
    "adding time": "({0} + to_microseconds({1}))",
}


class DuckdbDialect(SqlDialect):
    spellings = _SPELLINGS
    most_digits = 38
    random = "random()"

    def column(self, column: CatalogColumn) -> SqlTerm:
        name, kind = f"({column.sql})", kind_of(column.type)
        if pa.types.is_float32(column.type):
            return short_float(name, f"printf('%.5e', {name})::DOUBLE", "FLOAT")
        if kind == "text" or pa.types.is_dictionary(column.type):
            return SqlTerm(f'({name}::VARCHAR COLLATE "binary")', pa.string())
        if pa.types.is_timestamp(column.type) and column.type.unit == "ns":
            doubts = doubts_of(f"isinf({name}) OR {name}::TIMESTAMP <> {name}", "nanoseconds or an infinite date")
            return SqlTerm(f"{name}::TIMESTAMP", pa.timestamp("us", column.type.tz), doubts)
        if kind in ("date", "timestamp"):
            value = f"{name}::TIMESTAMP" if kind == "timestamp" else name
            doubts = doubts_of(f"{value} NOT BETWEEN '0001-01-01' AND '9999-12-31 23:59:59.999999'", ODD_DATE)
            return SqlTerm(value, column.type, doubts, column=IndexedColumn(value))
        if kind == "interval" or pa.types.is_nested(column.type):
            raise self.unusable(column)
        return SqlTerm(name, column.type)

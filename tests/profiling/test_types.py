import datetime
import re
from decimal import Decimal

import pyarrow as pa
import pytest

import assay

COUNTING = [str(number) for number in range(1, 201)]


def column(cells, **options):
    return assay.profile(pa.table({"c": cells}), **options).to_dict()["tables"][0]["columns"][0]


def case(cells, options=None, **expected):
    return pytest.param(cells, options or {}, expected, id=str(cells[-1]))


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        case(["1", " 2 ", "-3"], type="integer", min="-3", stray_spaces=1, sql_type="SMALLINT"),
        case(["1", "40000"], sql_type="INTEGER"),
        case(["1", "9" * 19], sql_type="DECIMAL(19,0)", max="9" * 19),
        case(["0.5", "-123.25"], type="decimal", sql_type="DECIMAL(5,2)"),
        case([*COUNTING, "2.5"], type="decimal", invalid=0),
        case([*COUNTING, "NA", "-", "none", "12x"], type="integer", placeholders=3, invalid=1, mean=100.5),
        case([*COUNTING, *["x1"] * 40], type="text", invalid=0),
        case(["01234", "90210"], type="text", min="01234", sql_type="CHAR(5)"),
        case([*(str(10_000 + n) for n in range(500)), "01234"], type="text"),
        case([*COUNTING, "007"], type="integer", invalid=1),
        case([*(str(20 + n % 60) for n in range(200)), "07"], type="integer", invalid=1),
        case(["+4712345678", "+4712345679"], type="text"),
        case(["$1,200.50", "($3.00)"], type="decimal", min="-3.00", max="1200.50", spelling="1,234.5 $", notes=[]),
        case(["1.234,5", "2,25"], type="decimal", max="1234.5", spelling="1.234,5", notes=[]),
        case(["1,234", "1,234,567"], type="integer", min="1234", notes=[]),
        case(["1,234", "0,5"], type="decimal", max="1.234", notes=[]),
        case(["1,234", "2,345"], {"decimal_comma": True}, max="2.345", notes=[]),
        case([*(f"{n},000" for n in COUNTING), "12,5"], max="200000", invalid=1),
        case([*(f"{n},{n + 100}" for n in range(1, 50)), "472"], max="49149", notes=[]),
        case(["7", "8", "9", "N/A", "eleven", "10"], length={"min": 1, "max": 2, "mean": 1.25}),
        case(["1.234", "2.345"], max="2.345", notes=[]),
        case(["192.168.100.101", "192.168.100.102"], type="text"),
        case(["2024-01-15", "0000-00-00"], type="date", placeholders=1),
        case(["15-JAN-24 10.30.00.000000 PM"], min="2024-01-15T22:30:00"),
        case([f"1000000000.{n:06}" for n in range(50)], mean=1000000000.0000245),
        case(["Yes", "no", "N/A"], type="boolean", placeholders=1),
        case(["F", "F"], type="text"),
        case(["NO", "NO"], type="text"),
        case(["13/02/2023", "01/03/2023"], type="date", max="2023-03-01", spelling="DD/MM/YYYY", notes=[]),
        case(["02/13/2023", "03/01/2023"], type="date", max="2023-03-01", spelling="MM/DD/YYYY", notes=[]),
        case(["01.02.2023", "03.04.2023"], min="2023-02-01", notes=[]),
        case(["01/02/2023"], {"day_first": False}, min="2023-01-02", notes=[]),
        case(["20230131", "20240229"], type="date", spelling="YYYYMMDD"),
        case(["20230131", "20240230", "20240231"], type="integer"),
        case(["2023-01-01", "2023-01-02 10:00"], type="timestamp", min="2023-01-01T00:00:00"),
        case(["2023-01-01T00:30+01:00"], min="2022-12-31T23:30:00Z", sql_type="TIMESTAMP WITH TIME ZONE"),
        case(["7:10 a.m.", "9:05 PM"], type="time", min="07:10:00", max="21:05:00"),
        case(["NA", "ZA", "DE"], placeholders=0, min="DE"),
        case(["MALE", "FEMALE", "NA"], placeholders=1, max="MALE"),
        case(["AIR", "NONE", "SHIP"] * 3, placeholders=0),
        case(["+", "-"], placeholders=0),
        case(["N/A", "null", ""], type="empty", placeholders=2, missing=1),
        case([None, " "], type="empty", missing=2),
        case([1.0, 2.0, float("nan")], type="decimal", placeholders=1, max="2"),
        case([1.0, float("nan"), -float("nan")], distinct=2),
        case(pa.array([Decimal("1E+3")], pa.decimal128(5, -2)), type="integer", max="1000"),
        case([1.5, float("inf")], type="decimal", invalid=1),
        case([20230131, 20240229], type="integer"),
        case([Decimal("1.234"), Decimal("0.000")], type="decimal", min="0.000", notes=[]),
        case([True, True], type="boolean"),
        case([False, None], type="boolean", missing=1),
        case([datetime.time(1, 2, 3)], type="time", min="01:02:03"),
        case(
            [datetime.datetime(2024, 1, 1, tzinfo=datetime.timezone(datetime.timedelta(hours=2)))],
            min="2023-12-31T22:00:00Z",
        ),
    ],
)
def test_types(cells, options, expected):
    got = column(cells, **options)
    assert {key: got[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["01/02/2023", "03/04/2023"], "ambiguous.*--day-first"),
        (["13/02/2023", "02/13/2023", "14/02/2023"], "ambiguous: both orders"),
        (["1,234", "5"], "ambiguous.*--decimal-comma"),
        (["$5", "€6"], "different units"),
        (["5%", "0.06"], "Only 1 of 2"),
        (["2023-01-31", "31 Jan 2023"], "2 ways"),
        (["31/01/23"], "Two-digit years"),
    ],
)
def test_notes(cells, words):
    assert any(re.search(words, note) for note in column(cells)["notes"])


@pytest.mark.parametrize(
    ("text", "highest", "is_ambiguous"),
    [
        ("a;b\n1.234;0,5\n2.345;1,5\n", "2345", False),
        ("a;b\n1.234;0.5\n2.345;1.5\n", "2.345", False),
        ("a;b\n1.234;x\n2.345;y\n", "2.345", True),
        ("a\tb\n1.200\tx\n950\ty\n", "950", True),
        ("a;b\n1,234;x\n2,345;y\n", "2.345", True),
    ],
)
def test_other_columns_settle_the_decimal_mark(tmp_path, text, highest, is_ambiguous):
    (path := tmp_path / "t.csv").write_text(text)
    got = assay.profile(path).tables[0].columns[0]
    assert (got.max, bool(got.notes)) == (highest, is_ambiguous)

import datetime
import re
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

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
        case([*(f"{n},{n + 100}" for n in range(1, 50)), "472", "9"], max="49149", notes=[]),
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
        case([*["11", "24", "84"] * 100, "01", "02"], type="text", invalid=0),
        case(["$5.00", "€7.00", "£9.00"], type="text", mean=None),
        case(["12%", "0.5", "3%", "0.25"], type="text", mean=None),
        case(["$1", "USD 2", "3", "US$6"], type="integer", mean=3, invalid=0),
        case(["0", "10%", "20%"], type="integer", mean=10, notes=[]),
        case([*["$2"] * 20, "€900"], type="integer", max="2", invalid=1),
        case([*["20%"] * 20, "0.2"], type="integer", min="20", invalid=1),
        case(["2024-01-01 00:00:00.123456789", "2024-01-01 00:00:00.123456001"], max="2024-01-01T00:00:00.123456789"),
        case(["2024-06-30", "-infinity", *["infinity"] * 9], type="date", invalid=0, max="2024-06-30"),
        case([f"7/21/{year}" for year in (38, 57, 66, 71, 80, 93)], min="1938-07-21", max="1993-07-21"),
        case([f"12/31/{year}" for year in (19, 24, 30, 45, 54)], min="2019-12-31", max="2054-12-31"),
        case([*(f"0{month}.01.2024" for month in range(1, 9)), "01.13.2024"], max="2024-01-08", invalid=1),
        case(["10.03.24", "11.03.24"], max="2024-03-11", notes=[]),
        case([b"1", b"2", b"7"], type="text"),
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
        (["5%", "0.06"], "different units"),
        (["$5", "6"], "Only 1 of 2"),
        (["13/05/60"], "ambiguous.*--latest-year"),
        ([f"24-03-{day:02}" for day in range(1, 32)], "the year may come first"),
        (["2023-01-31", "31 Jan 2023"], "2 ways"),
        (["31/01/23"], "Two-digit years"),
        (["03.15.2024", "03.01.2024", "03.02.2024", "03.04.2024"], "ambiguous.*--day-first"),
    ],
)
def test_notes(cells, words):
    assert any(re.search(words, note) for note in column(cells)["notes"])


def in_a_file(folder, delimiter, cells, neighbour="x"):
    lines = [f"a{delimiter}b", *(f'"{cell}"{delimiter}"{neighbour}"' for cell in cells)]
    (path := folder / "t.csv").write_text("\n".join(lines))
    return assay.profile(path, delimiter=delimiter).tables[0].columns[0]


@pytest.mark.parametrize(
    ("delimiter", "cells", "highest", "is_ambiguous"),
    [
        (",", "1.250 2.500 3.750", "3.750", False),
        (",", "1,250 2,500 950", "2500", False),
        (",", "1,250 2,5 0,75", "2.5", False),
        (",", "1.250 2.500 3.750 2,5", "3.750", True),
        (",", "1,250 2,500 3,750 2,5", "3750", True),
        (";", "1,659 1,709", "1.709", False),
        (";", "$45,000 $52,500", "52500", False),
        (";", "1.200 2.500 3.750 4.000 0,5 1,25", "4000", False),
        ("\t", "1,200 " * 99 + "1,000,000 2,000,000", "2000000", False),
        (";", "1.250 2.500 3.750 2", "3.750", True),
        (";", "1.250 2.500 0 0", "2.500", True),
        (";", "1,659 1,709 0 0", "1.709", False),
        (";", "1.200 950", "950", True),
        (",", "1,789€ 1,659€", "1789", True),
        (",", "12,345% 1,250%", "12345", True),
        (",", "12.345% 5%", "12.345", False),
        (",", "1.789€ 1.659€", "1.789", False),
        (",", "1.234€ 12.500€ 990€ 45.000€", "990", True),
        (";", "1.234 2.345", "2.345", True),
        (";", "1,200 950", "950", True),
        (";", "1,250 2,500 3,750 2.5", "3.750", True),
        (";", "1.234 2.345 0.5 1.25", "2.345", False),
        ("\t", "1.200 950", "950", True),
        ("\t", "1,250 2,500 3,750 2.5", "3750", True),
    ],
)
def test_the_decimal_mark_follows_the_column_or_the_format(tmp_path, delimiter, cells, highest, is_ambiguous):
    got = in_a_file(tmp_path, delimiter, cells.split())
    assert (got.max, bool(got.notes)) == (highest, is_ambiguous)


@pytest.mark.parametrize(
    ("delimiter", "cells", "neighbour", "highest", "is_ambiguous"),
    [
        (",", "1.250 2.500", "1,2", "2.500", True),
        (",", "1.250 2.500", "1.2", "2.500", False),
        (",", "1,789 1,659", "40,5", "1789", True),
        (",", "1,250 2,5 0,75", "1.2", "2.5", False),
        (";", "45,000 52,500", "1.5", "52.500", True),
        (";", "1.125 2", "9.99", "2", True),
        (";", "1.200 950", "9,99", "1200", False),
        (";", "1.200 1.950", "9,99", "1.950", True),
        ("\t", "1,200 1,950", "9,99", "1950", True),
    ],
)
def test_another_column_can_only_confirm_the_formats_mark_or_put_it_in_doubt(
    tmp_path, delimiter, cells, neighbour, highest, is_ambiguous
):
    got = in_a_file(tmp_path, delimiter, cells.split(), neighbour)
    assert (got.max, bool(got.notes)) == (highest, is_ambiguous)


@given(st.lists(st.tuples(st.integers(1, 12), st.integers(1, 12)), min_size=3), st.integers(13, 28), st.booleans())
def test_one_cell_does_not_settle_the_order_of_day_and_month(pairs, odd, is_first):
    cells = [f"{left}/{right}/2024" for left, right in [(1, 2), (1, 3), (1, 4), *pairs]]
    got = column([*cells, f"{odd}/1/2024" if is_first else f"1/{odd}/2024"])
    assert "--day-first" in got["notes"][0]


def test_birth_dates_are_past():
    table = pa.table({"dob": ["13/05/45", "14/05/60", "15/05/05"]})
    got = assay.profile(table).tables[0].columns[0]
    assert (got.min, got.max) == ("1945-05-13", "2005-05-15")


@pytest.mark.parametrize(
    ("header", "cells", "missing"),
    [
        ("surname", ["Na", "Null", "None", "Blank", "Smith", "Jones", "Müller", "van Dijk", "O'Neil"], []),
        ("surname", ["NULL", "SMITH", "JONES"], []),
        ("ticker", ["NULL", "AAPL", "GE", "MSFT"] * 50, []),
        ("region", ["EMEA", "APAC", "LATAM", "NA"] * 75, []),
        ("surname", ["NULL", "null", "N/A", "Smith", "Jones"], ["N/A", "NULL", "null"]),
        ("middle_name", [*["NULL"] * 30, "ANNE", "LOUISE", "JAMES"], ["NULL"]),
        ("status", ["OPEN", "CLOSED", "NULL"] * 20, ["NULL"]),
        ("state", ["CA", "NY", "TX", "NULL"], ["NULL"]),
        ("sex", [*["MALE", "FEMALE"] * 20, "NA"], ["NA"]),
        ("email", ["ann@example.com", "Bo@example.com", "Null", "NULL", "None"], ["NULL", "None", "Null"]),
    ],
)
def test_a_word_for_null_may_be_a_name(header, cells, missing):
    got = assay.profile(pa.table({header: cells})).tables[0].columns[0]
    assert sorted(each.value for each in got.placeholder_values) == missing


def test_a_birth_in_the_coming_year_may_be_expected():
    this_year = datetime.date.today().year % 100
    table = pa.table({"expected_birth_date": [f"18/12/{this_year}", f"15/03/{this_year + 1}"]})
    assert "--latest-year" in assay.profile(table).tables[0].columns[0].notes[0]

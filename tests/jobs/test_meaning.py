"""A cell keeps its meaning through every step, or the job stops."""

import datetime

import pyarrow as pa
import pyarrow.parquet
import pytest

from assay import AssayError
from assay.engine import BATCH_ROWS
from assay.jobs.flow import Flow

NANOS = ["2024-01-01 00:00:00.123456789", "2024-01-01 00:00:00.123456001"]
LATE_IN_CALIFORNIA = "2024-03-01T23:30:00-08:00"
MONEY = ["$5.00", "€7.00", "£9.00"]
SUM = {"use": "group", "aggregates": [{"function": "sum", "column": "a"}]}
WRITE = {"use": "write", "to": "out.parquet"}


@pytest.mark.parametrize(
    ("cells", "step", "words"),
    [
        (MONEY, {"use": "to-number", "columns": "a"}, "different units"),
        (MONEY, SUM, "different units"),
        (MONEY, {"use": "sort", "by": "a"}, "different units"),
        (MONEY, {"use": "where", "condition": "a > 6"}, "different units"),
        (MONEY, {"use": "in-range", "column": "a", "min": "6"}, "different units"),
        (MONEY, {"use": "measure-numbers", "columns": "a"}, "different units"),
        (["5 €", "7 USD"], {"use": "parse-number", "columns": "a"}, "different currencies"),
        (["1,5", "2,250"], {"use": "parse-number", "columns": "a"}, "decimal commas"),
        (["1.234,5 kg"], {"use": "parse-number", "columns": "a"}, "cannot mark thousands"),
        (["3", "10.50-"], {"use": "parse-number", "columns": "a"}, "would misread"),
        (["3", "(10.50)"], {"use": "parse-number", "columns": "a"}, "would misread"),
        (["1'234.50"], {"use": "parse-number", "columns": "a"}, "would misread"),
        (["12%", "0.5"], {"use": "to-number", "columns": "a"}, "different units"),
        ([*["$1"] * 20, "€1"], {"use": "to-number", "columns": "a"}, "in the column's unit"),
        ([*["$1"] * 20, "€1"], SUM, "would leave them out"),
        ([f"{month:02}/01/2024" for month in range(2, 14)], {"use": "to-date", "columns": "a"}, "`day_first`"),
        (["13/05/60"], {"use": "age", "columns": "a", "into": "b"}, "`latest_year`"),
        (["13/05/60"], {"use": "parse-date", "columns": "a", "masks": "dd/MM/yy"}, "`latest_year`"),
        (["13/05/25"], {"use": "age", "columns": "a", "into": "b", "on": "2020-01-01"}, "negative.*`latest_year`"),
        ([LATE_IN_CALIFORNIA, "2024-03-01 10:00"], {"use": "to-date", "columns": "a", "type": "timestamp"}, "no zone"),
        (NANOS, {"use": "to-date", "columns": "a", "type": "timestamp"}, "`nanoseconds: true`"),
        (NANOS, {"use": "parse-date", "columns": "a", "masks": "yyyy-MM-dd HH:mm:ss.S"}, "finer than a millisecond"),
        (NANOS, {"use": "sql", "expression": "a", "into": "b", "type": "timestamp"}, "does not fit"),
        (["2024-01-01", "infinity"], {"use": "to-date", "columns": "a"}, "not a date"),
    ],
)
def test_a_step_stops_rather_than_change_a_meaning(jobs, cells, step, words):
    with pytest.raises(AssayError, match=words):
        jobs.through({"a": cells}, step)


@pytest.mark.parametrize(
    ("first", "last", "step", "words"),
    [
        ("$5", "€7", {"use": "to-number", "columns": "a"}, "different units"),
        ("0.5", "12%", {"use": "in-range", "column": "a", "min": "0"}, "different units"),
        ("5 €", "7 USD", {"use": "parse-number", "columns": "a"}, "different currencies"),
        ("13/05/75", "13/05/60", {"use": "to-date", "columns": "a"}, "`latest_year`"),
        ("2024-03-01 10:00", LATE_IN_CALIFORNIA, {"use": "to-date", "columns": "a", "type": "timestamp"}, "no zone"),
    ],
)
def test_rows_that_stream_are_judged_across_batches(jobs, first, last, step, words):
    read = {**jobs.source({"a": [*[first] * BATCH_ROWS, last]}), "decimal_comma": False, "day_first": True}
    with pytest.raises(AssayError, match=words):
        jobs.run(read, step, WRITE)
    assert not (jobs.folder / "out.parquet").exists()


def test_rows_are_not_stored_where_the_read_step_gives_their_notation(jobs, monkeypatch):
    monkeypatch.delattr(Flow, "table")
    columns = {"a": ["1,5 €", "0", "$2"], "b": ["01/02/24"] * 3, "in": ["EUR", "EUR", "USD"]}
    read = {**jobs.source(columns), "decimal_comma": True, "day_first": True}
    to_number = {"use": "to-number", "columns": "a", "into": "euros", "when": {"in": "EUR"}}
    jobs.run(read, to_number, {"use": "to-date", "columns": "b"}, WRITE)
    assert (jobs.written()["euros"], jobs.written()["b"][0]) == ([1.5, 0, None], datetime.date(2024, 2, 1))


def test_a_lossy_conversion_cuts_nanoseconds(jobs):
    got = jobs.through({"a": ["23:59:59.9999999"]}, {"use": "to-date", "columns": "a", "type": "time", "lossy": True})
    assert got["a"] == [datetime.time.max]


def test_a_column_that_the_job_drops_still_puts_the_formats_mark_in_doubt(jobs):
    (jobs.folder / "in.csv").write_text("salary;rate\n45,000;1.5\n52,500;2.25\n")
    read = {"use": "read", "source": "in.csv", "columns": "salary"}
    with pytest.raises(AssayError, match="`decimal_comma`"):
        jobs.run(read, {"use": "to-number", "columns": "salary"}, WRITE)


def test_parse_number_minds_the_read_steps_decimal_mark(jobs):
    read, step = {**jobs.source({"a": ["1,250"]}), "decimal_comma": True}, {"use": "parse-number", "columns": "a"}
    with pytest.raises(AssayError, match="decimal commas"):
        jobs.run(read, step, WRITE)
    jobs.run(read, {**step, "decimal_mark": ",", "group_mark": "."}, WRITE)
    assert jobs.written()["a"] == [1.25]


def test_each_currency_can_be_converted_by_itself(jobs):
    step = {"use": "to-number", "columns": "a", "into": "euros", "when": {"in": "EUR"}}
    assert jobs.through({"a": MONEY, "in": ["USD", "EUR", "GBP"]}, step)["euros"] == [None, 7, None]


def test_parse_number_reads_what_suits_its_marks(jobs):
    got = jobs.through({"a": ["1,234.5 €", "12,34,567", "5, or so", "7 EUR"]}, {"use": "parse-number", "columns": "a"})
    assert got["a"] == [1234.5, 1234567, 5, 7]


@pytest.mark.parametrize("step", [{"use": "to-date"}, {"use": "parse-date", "masks": "dd/MM/yy"}])
@pytest.mark.parametrize(
    ("name", "cells", "options", "years"),
    [
        ("born", ["13/05/45", "13/05/05"], {}, [1945, 2005]),
        ("a", ["13/05/45", "13/05/61", "13/05/75", "13/05/88"], {}, [1945, 1961, 1975, 1988]),
        ("born", ["13/05/45", "13/05/05"], {"day_first": True}, [1945, 2005]),
        ("a", ["13/05/99", "13/05/24", "13/05/30"], {"day_first": True}, [1999, 2024, 2030]),
        ("a", ["13/05/24", "13/05/35", "13/05/45"], {}, [2024, 2035, 2045]),
        ("a", ["13/05/60"], {"latest_year": 2030}, [1960]),
        ("born", ["13/05/60"], {"latest_year": 2099, "day_first": True}, [2060]),
    ],
)
def test_two_digit_years(jobs, step, name, cells, options, years):
    jobs.run({**jobs.source({name: cells}), **options}, {**step, "columns": name}, WRITE)
    assert [day.year for day in jobs.written()[name]] == years


@pytest.mark.parametrize("is_typed", [False, True])
def test_a_day_and_an_hour_are_those_of_the_cells_own_clock(jobs, is_typed):
    cells = pa.array([LATE_IN_CALIFORNIA])
    cells = cells.cast(pa.timestamp("us", "America/Los_Angeles")) if is_typed else cells
    got = jobs.through(
        {"a": cells},
        {"use": "to-date", "columns": "a", "into": "date"},
        {"use": "date-parts", "column": "a", "into": {"hour": "hour"}},
        {"use": "age", "columns": "a", "into": "days", "unit": "days", "on": "2024-03-02"},
    )
    assert (got["date"], got["hour"], got["days"]) == ([datetime.date(2024, 3, 1)], [23], [1])
    (counted,) = jobs.run(jobs.source({"a": cells}), {"use": "count-dates", "columns": "a", "per": "weekday"}).results
    assert dict(counted.tabulations[0].rows)["Friday"] == 1


def test_nanoseconds_tell_rows_apart(jobs):
    steps = [{"use": "to-date", "columns": "a", "type": "timestamp", "nanoseconds": True}, {"use": "deduplicate"}]
    jobs.run(jobs.source({"a": NANOS}), *steps, WRITE)
    assert pa.parquet.read_table(jobs.folder / "out.parquet")["a"].cast(pa.string()).to_pylist() == NANOS


@pytest.mark.parametrize(
    "cells",
    [NANOS, [f"{cell}Z" for cell in NANOS], [cell[11:] for cell in NANOS], ["9999-12-31 23:59:59.9999999", *NANOS]],
)
def test_sorting_counts_nanoseconds(jobs, cells):
    assert jobs.through({"a": cells}, {"use": "sort", "by": "a"})["a"] == sorted(cells)


@pytest.mark.parametrize(
    ("step", "matched"),
    [
        ({"use": "where", "condition": "a > b"}, NANOS[:1]),
        ({"use": "where", "condition": "a < now()"}, NANOS),
        ({"use": "equals", "column": "a", "other": "b", "as": "date"}, NANOS[1:]),
    ],
)
def test_comparisons_count_nanoseconds(jobs, step, matched):
    assert jobs.through({"a": NANOS, "b": [NANOS[1]] * 2}, step)["a"] == matched


def test_infinity_is_later_than_every_date(jobs):
    columns = {"a": ["infinity", "2024-01-01", "-infinity"]}
    assert jobs.through(columns, {"use": "sort", "by": "a"})["a"] == columns["a"][::-1]
    assert jobs.through(columns, {"use": "in-range", "column": "a", "min": "2025-01-01"})["a"] == ["infinity"]
    assert jobs.through(columns, {"use": "sql", "expression": "a", "into": "b"})["b"] == columns["a"]
    steps = [{"use": "count-dates", "columns": "a", "per": "year"}, {"use": "measure-dates", "columns": "a"}]
    years, measures = (dict(each.tabulations[0].rows) for each in jobs.run(jobs.source(columns), *steps).results)
    assert (years, measures["Highest date"]) == ({"2024": 1, "Unreadable count": 2}, "2024-01-01")


def test_timestamps_of_different_precision_join(jobs):
    moment = datetime.datetime(2024, 1, 1, 0, 0, 0, 500_000)
    other = jobs.source({"at": pa.array([moment], pa.timestamp("ms")), "b": ["found"]}, "other")
    jobs.run(other, jobs.source({"at": [moment]}), {"use": "join", "with": "other", "by": "at"}, WRITE)
    assert jobs.written()["b"] == ["found"]


def test_the_surname_null_is_not_null(jobs):
    names = ["Na", "Null", "None", "Smith", "Jones"]
    kept = jobs.through({"surname": [*names, "N/A", ""]}, {"use": "where", "condition": "surname IS NOT NULL"})
    assert kept["surname"] == names


@pytest.mark.parametrize(
    "step",
    [
        {"use": "standardise-phone", "column": "a", "otherwise": "empty"},
        {"use": "standardise-email", "column": "a", "into": "b", "otherwise": "empty"},
        {"use": "to-date", "columns": "a", "otherwise": "empty"},
        {"use": "parse-date", "columns": "a", "masks": "yyyy-MM-dd"},
        {"use": "parse-number", "columns": "a", "into": "b"},
        {"use": "date-parts", "column": "a", "into": {"year": "b"}, "otherwise": "empty"},
        {"use": "extract", "column": "a", "pattern": "(?P<x>x)", "into": {"x": "a"}},
        {"use": "replace", "columns": "a", "find": ".", "regex": True},
    ],
)
def test_no_step_empties_a_whole_column(jobs, step):
    columns = {"a": ["(212) 736-5000", "", "(212) 736-5001"]}
    with pytest.raises(AssayError, match="every value of 'a' into an empty cell"):
        jobs.through(columns, step)
    assert not (jobs.folder / "out.parquet").exists()
    assert not any(list(jobs.through(columns, {**step, "lossy": True}).values())[-1])


def test_a_column_that_had_no_values_may_come_out_empty(jobs):
    got = jobs.through(
        {"a": ["N/A", ""], "b": ["1", "2"]},
        {"use": "to-number", "columns": "a", "otherwise": "empty"},
        {"use": "parse-number", "columns": "b", "into": "c", "when": {"b": "3"}},
    )
    assert got["a"] == got["c"] == [None, None]


def test_the_advice_for_phones_without_a_country_loses_none(jobs):
    with pytest.raises(AssayError, match=r"`country`.*`otherwise: keep`") as stopped:
        jobs.through({"a": ["(212) 736-5000"]}, {"use": "standardise-phone", "column": "a"})
    assert "otherwise: empty" not in str(stopped.value)

import datetime
import json
from decimal import Decimal

import pytest
from dateutil.relativedelta import relativedelta
from hypothesis import given
from hypothesis import strategies as st

from assay import AssayError
from assay.engine import counts

DAY = datetime.date(2024, 2, 13)


@pytest.mark.parametrize(
    ("step", "cells", "expected"),
    [
        ({"use": "to-number"}, ["1.234,5", "(2,5)", "N/A", "", "007"], [1234.5, -2.5, None, None, 7.0]),
        ({"use": "to-number", "scale": 2}, ["$1,200.5", "3"], [Decimal("1200.50"), Decimal("3.00")]),
        ({"use": "to-number", "scale": 0}, ["9007199254740993", "2.0"], [9007199254740993, 2]),
        ({"use": "to-number", "scale": 0, "otherwise": "empty"}, ["2.6", "x", "3"], [None, None, 3]),
        ({"use": "to-number", "otherwise": "empty"}, ["9007199254740993", "1e20"], [None, 1e20]),
        ({"use": "to-number"}, [1.234], [1.234]),
        ({"use": "to-date"}, ["13/02/2024", "01/03/2024", None], [DAY, datetime.date(2024, 3, 1), None]),
        ({"use": "to-date", "type": "timestamp"}, ["2024-02-13T01:00+01:00"], [datetime.datetime(2024, 2, 13)]),
        ({"use": "to-date", "type": "time"}, ["7:10 pm"], [datetime.time(19, 10)]),
        ({"use": "to-boolean"}, ["Yes", "0", ""], [True, False, None]),
        ({"use": "to-boolean", "true": "x", "false": ["-", "o"]}, [" X", "-", ""], [True, False, None]),
        ({"use": "to-text", "null": "?"}, [DAY, None], ["2024-02-13", "?"]),
        ({"use": "age", "into": "a", "unit": "days", "on": "2024-03-01"}, [DAY], [17]),
    ],
)
def test_conversions(jobs, step, cells, expected):
    assert jobs.through({"a": cells}, {**step, "columns": "a"}) == {"a": expected}


@given(
    st.lists(st.dates(max_value=datetime.date(2030, 1, 1)), min_size=1),
    st.dates(DAY, datetime.date(2026, 1, 1)).filter(lambda day: day.day < 28),
)
def test_ages_and_parts_agree_with_python(jobs, days, on):
    got = jobs.through(
        {"a": [day.isoformat() for day in days]},
        {"use": "age", "columns": "a", "into": "years", "on": on.isoformat()},
        {"use": "date-parts", "column": "a", "into": {"week_year": "y", "week": "w", "weekday": "d"}},
    )
    past = [(years, relativedelta(on, day).years) for years, day in zip(got["years"], days, strict=True) if day <= on]
    assert [pair for pair in past if pair[0] != pair[1]] == []
    assert list(zip(got["y"], got["w"], got["d"], strict=True)) == [tuple(day.isocalendar()) for day in days]


def test_rejected_rows_go_on_as_they_came_or_stop_the_job(jobs):
    steps = [
        jobs.source({"a": ["1", "?", "3"], "reason": ["p", "q", "r"]}),
        {"name": "N", "use": "to-number", "columns": "a"},
    ]
    with pytest.raises(AssayError, match=r"in 'N'.*not a number.*from: N.rejected"):
        jobs.run(*steps, {"use": "write", "to": "out.parquet"})
    assert not (jobs.folder / "out.parquet").exists()
    result = jobs.run(
        *steps, {"use": "write", "to": "out.parquet"}, {"use": "write", "to": "bad.parquet", "from": "N.rejected"}
    )
    assert (result.records.succeeded, result.records.failed, jobs.written()["a"]) == (2, 1, [1, 3])
    assert jobs.written("bad") == {
        "a": ["?"],
        "reason": ["q"],
        "reason_2": ["A cell of 'a' is not a number in the column's unit that a float can hold."],
    }


@pytest.mark.parametrize(
    ("step", "cell", "setting", "expected"),
    [
        ({"use": "to-date", "columns": "a"}, "01/02/2024", "day_first", datetime.date(2024, 2, 1)),
        ({"use": "to-number", "columns": "a"}, "1,234", "decimal_comma", 1.234),
        ({"use": "sql", "expression": "month(a)", "into": "a"}, "01/02/2024", "day_first", "2"),
    ],
)
def test_nothing_is_guessed(jobs, step, cell, setting, expected):
    read, write = jobs.source({"a": [cell]}), {"use": "write", "to": "out.parquet"}
    with pytest.raises(AssayError, match=f"ambiguous.*{setting}"):
        jobs.run(read, step, write)
    jobs.run({**read, setting: True}, step, write)
    assert jobs.written() == {"a": [expected]}


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"expression": "price * n"}, ["3.00", "0.30", None]),
        ({"expression": "zip || '-' || price"}, ["01-1.50", "02-0.10", None]),
        ({"expression": "sum(n) over (order by zip desc)", "type": "integer"}, [9, 7, 4]),
        ({"expression": "n > 2", "type": "boolean", "when": {"zip": ["01", "02"]}}, [False, True, None]),
    ],
)
def test_sql(jobs, step, expected):
    columns = {"zip": ["01", "02", "03"], "price": ["1.50", "0.10", ""], "n": ["2", "3", "4"]}
    assert jobs.through(columns, {"use": "sql", "into": "x", **step}) == {**columns, "x": expected}


def test_sql_rejects_what_it_cannot_read_and_reaches_no_file(jobs):
    with pytest.raises(AssayError, match=r"from: sql\.rejected"):
        jobs.through({"a": ["1", "x", "3"]}, {"use": "sql", "expression": "a + 1", "into": "b"})
    with pytest.raises(AssayError, match="subquery"):
        jobs.through({"a": ["1"]}, {"use": "sql", "expression": "(from read_text('job.yaml'))", "into": "b"})
    with pytest.raises(AssayError, match="Did you mean 'amount'"):
        jobs.through({"amount": ["1"]}, {"use": "where", "condition": "amuont > 0"})


@pytest.mark.parametrize(
    ("step", "matched"),
    [
        ({"use": "equals", "column": "a", "values": "1"}, [0]),
        ({"use": "equals", "column": "a", "values": "1", "as": "number"}, [0, 1]),
        ({"use": "equals", "column": "a", "values": "9007199254740992", "as": "number"}, []),
        ({"use": "equals", "column": "a", "values": ["X"], "case_sensitive": False}, [3]),
        ({"use": "equals", "column": "a", "other": "n", "as": "number"}, [1]),
        ({"use": "in-range", "column": "a", "min": "1", "max": "5"}, [0, 1]),
        ({"use": "in-range", "column": "a", "min": "2"}, [2]),
        ({"use": "in-range", "column": "at", "max": "2024-01-02"}, [0, 1]),
        ({"use": "where", "condition": "a > 0 and n > 0"}, [1, 2]),
    ],
)
def test_filters_have_both_outcomes(jobs, step, matched):
    moments = [f"2024-01-0{day} 10:00" for day in range(1, 6)]
    jobs.run(
        jobs.source({"a": ["1", "1.0", "9007199254740993", "x", ""], "n": range(5), "at": moments}),
        {**step, "name": "f"},
        {"use": "write", "to": "yes.parquet"},
        {"use": "write", "to": "no.parquet", "from": "f.unmatched"},
    )
    assert (jobs.written("yes")["n"], jobs.written("no")["n"]) == (matched, [n for n in range(5) if n not in matched])
    assert list(jobs.written("no")) == ["a", "n", "at"]


def test_a_failed_check_saves_its_report_and_no_data(jobs):
    (jobs.folder / "rules.yaml").write_text("rules: [{name: positive, check: a > 0}]")
    steps = [{"use": "write", "to": "out.parquet"}, {"use": "check", "rules": "rules.yaml", "to": "check.json"}]
    result = jobs.run(jobs.source({"a": ["1", "-1"]}), *steps)
    assert (result.status, (jobs.folder / "out.parquet").exists()) == ("failed", False)
    assert json.loads((jobs.folder / "check.json").read_text())["tables"][0]["rules"][0]["failed"] == 1
    assert "positive" in str(result)
    assert "positive" in result.to_html()
    assert jobs.run(jobs.source({"a": ["1"]}), *steps).status == "succeeded"


@pytest.mark.usefixtures("local_only")
def test_analyses_on_one_branch_count_each_column_once(jobs, monkeypatch):
    counted, count = [], counts._count
    monkeypatch.setattr(counts, "_count", lambda engine, table: counted.append(table.names) or count(engine, table))
    read = {**jobs.source({"id": [str(n) for n in range(50)], "b": ["x", "y"] * 25}), "sample": "sequential,40"}
    result = jobs.run(read, {"use": "profile"}, {"use": "check"}, {"use": "keys"}).to_dict()
    assert (counted.count(["id"]), counted.count(["b"])) == (1, 1)
    profile, _, keys = (each["report"]["tables"][0] for each in result["results"])
    assert (profile["rows"], profile["sample"]["size"], keys["keys"]) == (40, 40, [["id"]])


def test_fix_lists_its_changes(jobs):
    cities = ["Oslo", "Rome"] * 50
    write_changes = {"use": "write", "to": "changes.parquet", "from": "fix.changes"}
    jobs.run(
        jobs.source({"n": range(101), "a": [*cities, "Oslo "]}),
        {"use": "fix"},
        {"use": "write", "to": "out.parquet"},
        write_changes,
    )
    assert (jobs.written()["a"], jobs.written("changes")["row"]) == ([*cities, "Oslo"], [101])

"""What a job knows of a column follows it through the steps."""

import json

import pytest

from assay import AssayError

READ, COMMA = {"use": "read", "source": "a.csv"}, {"use": "read", "source": "a.csv", "decimal_comma": True}
OTHER = {"name": "B", "use": "read", "source": "b.csv"}
HALF = {"use": "sql", "expression": "p * 0.5", "into": "h"}
ONLY_A = {"when": {"k": "a"}}
US, UK = OTHER | {"day_first": False}, READ | {"day_first": True}
LOOK_UP = {"use": "look-up", "with": "B", "by": "id"}
UNION = {"use": "union", "with": "B"}


def number(column, **options):
    return {"use": "to-number", "columns": column, **options}


def date(**options):
    return {"use": "to-date", "columns": "d", **options}


def sql(expression, **options):
    return {"use": "sql", "expression": expression, "into": "n", **options}


def last_column(jobs, files, steps):
    for name, text in zip("ab", files.split(" & "), strict=False):
        (jobs.folder / f"{name}.csv").write_text(text.replace(" / ", "\n") + "\n")
    jobs.run(*steps, {"use": "write", "to": "out.parquet"})
    return " ".join(map(str, [*jobs.written().values()][-1]))


@pytest.mark.parametrize(
    ("files", "steps", "cells"),
    [
        ("id;p / 1;2,25", [READ, HALF, number("h")], "1.125"),
        ("id;p / 1;2,25", [COMMA, HALF, {"use": "trim", "columns": "h", "into": "t"}, number("t")], "1.125"),
        ("id;p / 1;2,25", [COMMA, HALF, sql("h + p", type="float")], "3.375"),
        ("id;p / 1;#1,125", [COMMA, sql("replace(p, '#', '')"), number("n")], "1.125"),
        ("id;p / 1;1,125", [COMMA, number("p"), {"use": "to-text", "columns": "p"}, number("p")], "1.125"),
        ("k;p / a;1,125 / b;2,5", [COMMA, number("p", **ONLY_A)], "1,125 2,5"),
        ("k;p / a;2,25 / b;2,5", [READ, HALF | {"into": "p"} | ONLY_A, number("p")], "1.125 2.5"),
        ("id;q / 1;2,5 & id,p / 1,1.250", [OTHER, COMMA, LOOK_UP, number("p")], "1.25"),
        ("id;q / 1;2,5 & id,p / 1,1.250", [OTHER, COMMA, LOOK_UP | {"use": "join"}, sql("p + q")], "3.750"),
        ("k,d / a,2024-02-01 & k,d / b,2024-01-02", [US, UK, UNION, date()], "2024-02-01 2024-01-02"),
        (
            "k,d / a,01/02/2024 & k,d / b,01/02/2024",
            [US, date(name="C"), UK, UNION | {"with": "C"}, date()],
            "2024-02-01 2024-01-02",
        ),
        ("k,c / a,1 / b,10 / a,2", [READ, sql("sum(c) over ()", **ONLY_A)], "3 None 3"),
        ("k,c / b,x / b,y / a,12", [READ, sql("c::int", **ONLY_A)], "None None 12"),
        ("k,c / b,9 / a,1 / a,2", [READ, {"use": "where", "condition": "c = max(c) over ()", **ONLY_A}], "2"),
        ("k,d / a,2024-01-02 / b,01/02/2024", [READ, date(into="e", **ONLY_A)], "2024-01-02 None"),
        ("k,c / a,x y / b,z w", [READ, {"use": "tokenise", "column": "c", "into": "c", **ONLY_A}], "x y z w"),
        ("c / abc / x / 12", [READ, sql("c", type="integer", otherwise="empty")], "None None 12"),
    ],
)
def test_cells_are_read_in_their_own_notation(jobs, files, steps, cells):
    assert last_column(jobs, files, steps) == cells


@pytest.mark.parametrize(
    ("files", "steps", "words"),
    [
        ("k,d / a,01/02/2024 & k,d / b,01/02/2024", [US, UK, UNION, date()], "differently"),
        ("k,d / a,01/02/2024 & k,d / b,01/02/2024", [US, UK, UNION, sql("month(d)")], "differently"),
        ("k,d / a,01/02/2024 & k,d / b,01/02/2024", [US, UK, UNION, {"use": "sort", "by": "d"}], "differently"),
        ("k,d / b,13/02/2024 / a,01/02/2024", [READ, date(**ONLY_A)], "Set `day_first` on the read step"),
        ("k,d / a,01/02/2024", [READ, {"use": "measure-dates", "columns": "d"}], "ambiguous"),
        ("id;p / 1;2,25", [COMMA, HALF, {"use": "check"}], "'h'.*Convert it first"),
    ],
)
def test_nothing_is_guessed(jobs, files, steps, words):
    with pytest.raises(AssayError, match=words):
        last_column(jobs, files, steps)


def test_analysers_heed_the_notation(jobs):
    (jobs.folder / "a.csv").write_text("p;n\n2,25;1,250\n2,25;x\n2,25;y\n2,25;z\n")
    measured, profiled = jobs.run(
        COMMA, HALF, {"use": "measure-numbers", "columns": ["h", "n"]}, {"use": "profile"}
    ).results
    assert ["Highest value", 1.125, 1.25] in measured.tabulations[0].rows
    assert profiled.report.tables[0].columns[-1].mean == 1.125


@pytest.mark.parametrize(
    "step",
    [
        {"use": "trim", "columns": "ssn", "into": "v"},
        {"use": "select", "rename": {"ssn": "v"}},
        {"use": "concatenate", "columns": ["k", "ssn"], "into": "v"},
        {"use": "sql", "expression": "ssn", "into": "v"},
        {"use": "tokenise", "column": "ssn", "into": "v"},
        {"use": "group", "by": "k", "aggregates": [{"function": "first", "column": "ssn", "into": "v"}]},
        {"use": "look-up", "with": "in", "by": "k", "into": "v"},
    ],
)
def test_what_is_made_of_a_sensitive_column_is_masked(jobs, step):
    (jobs.folder / "rules.yaml").write_text('rules: [{check: "length(v) = 1"}]')
    source = jobs.source({"k": ["a", "b", "c"], "ssn": ["123456789", "223456789", "323456780"]})
    steps = [source, step, {"use": "select", "columns": "v"}, {"use": "count-values", "columns": "v", "singles": 5}]
    steps += [{"use": "profile"}, {"use": "check", "rules": "rules.yaml"}]
    assert "2345678" not in json.dumps(jobs.run(*steps).to_dict())
    assert all("2345678" in json.dumps(each) for each in jobs.run(*steps, show_sensitive=True).to_dict()["results"])


@pytest.mark.parametrize(
    ("step", "record"),
    [
        ({"use": "to-text", "columns": "id"}, {"id": "1", "s": "7"}),
        ({"use": "trim", "columns": ["id", "s"]}, {"id": 1, "s": "7"}),
        ({"use": "select", "rename": {"id": "s", "s": "id"}}, {"s": 1, "id": "7"}),
    ],
)
def test_a_column_keeps_its_stored_form(jobs, step, record):
    (jobs.folder / "a.jsonl").write_text('{"id":1,"s":"7"}\n')
    jobs.run({"use": "read", "source": "a.jsonl"}, step, {"use": "write", "to": "out.jsonl"})
    assert json.loads((jobs.folder / "out.jsonl").read_text()) == record

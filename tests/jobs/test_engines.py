"""Jobs give the same rows, results and counts on a cluster as in one process."""

import csv
import random

import pytest
from engines import InProcess, parts_engine

from assay import AssayError
from assay.engine import Engine

PEOPLE = {"name": "People", "use": "read", "source": "people.csv", "row_number": "n", "day_first": True}
TOWNS = {"name": "Towns", "use": "read", "source": "towns.csv"}
SOME = {"when": {"kind": ["a", "b"]}}
CLEANSING = [
    {"use": "trim", "columns": "name"},
    {"use": "change-case", "columns": "name", "case": "title", **SOME},
    {"use": "synonyms", "column": "kind", "into": "word", "values": {"first": "a", "later": ["b", "c"]}},
    {"name": "Dates", "use": "to-date", "columns": "born"},
    {"use": "write", "to": "clean.csv"},
    {"use": "write", "from": "Dates.rejected", "to": "rejected.csv"},
]
COMBINING = [
    {"name": "Found", "use": "look-up", "with": "Towns", "by": "town"},
    {"use": "deduplicate", "columns": ["name", "kind"], "keep": "last"},
    {"use": "sort", "by": ["kind", "amount"], "descending": "amount"},
    {"use": "first-rows", "count": 9, "skip": 2, "into": "early", **SOME},
    {"use": "sql", "expression": "amount * 2", "into": "twice", **SOME},
    {"name": "Dates", "use": "to-date", "columns": "born"},
    {"use": "join", "with": "Towns", "by": "town", "kind": "full"},
    {"use": "union", "with": "Found.rejected"},
    {"use": "write", "to": "combined.csv"},
    {"use": "write", "from": "Dates.rejected", "to": "rejected.csv"},
    {"name": "Others", "from": "People", "use": "to-date", "columns": "born"},
    {"use": "write", "from": "Others.rejected", "to": "others.csv"},
]
MERGEABLE = [
    {"function": "count"},
    *({"function": name, "column": "amount"} for name in ("count", "sum", "mean", "min", "max", "first", "last")),
    {"function": "last", "column": "amount", "into": "top", "sort": "ascending"},
    {"function": "first", "column": "amount", "into": "any", "skip_empty": False},
    {"function": "last", "column": "amount", "into": "low", "sort": "descending", "skip_empty": False},
]
GROUPING = [
    {"use": "group", "by": ["town", "kind"], "aggregates": MERGEABLE},
    {"use": "write", "to": "groups.csv"},
    {"from": "People", "use": "group", "aggregates": MERGEABLE},
    {"use": "write", "to": "whole.csv"},
    {"from": "People", "use": "group", "by": "town", "aggregates": [{"function": "list", "column": "name"}]},
    {"use": "write", "to": "lists.csv"},
]
ANALYSING = [
    {"use": "count-values", "columns": "name", "top": 3, "singles": 2},
    {"use": "count-patterns", "columns": ["name", "amount"], "top": 3},
    {"use": "count-patterns", "name": "Grouped", "columns": "name", "by": "kind"},
    {"use": "count-dates", "columns": "born", "per": "month"},
    {"use": "measure-text", "columns": "name"},
    {"use": "count-complete", "columns": ["name", "amount"]},
]


class Counting(InProcess):
    jobs = 0

    def keep(self, frame):
        self.jobs += 1
        return super().keep(frame)


@pytest.fixture
def run(jobs, monkeypatch):
    """Runs steps on a backend, or with None in one process, and gives all that came of them."""
    monkeypatch.setattr("assay.engine.local._MOST_COPIED_ROWS", 2)  # so that look-ups shuffle
    pick = random.Random(1).choice
    names = [" ann ", "Bo", "c. d", "", " ", "Éva", "x,\ny", *(f"n{number}" * (number % 3 + 1) for number in range(30))]
    rows = [
        [pick(names), pick("abc"), pick(["", *map(str, range(9))]), pick(["", "-3.50", "12.25", "7.00", "100.75"])]
        for _ in range(120)
    ]
    with (jobs.folder / "people.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerow(["name", "kind", "town", "amount", "born"])
        csv.writer(file).writerows(
            [*row, pick(["soon", *(f"{day}/0{day % 9 + 1}/1990" for day in range(10, 25))])] for row in rows
        )
    (jobs.folder / "towns.csv").write_text("town,size\n" + "".join(f"{town},{town * 7}\n" for town in range(2, 12)))

    def run(backend, *steps):
        monkeypatch.setattr(
            "assay.engine.factory._by_default", lambda size: parts_engine(size, backend) if backend else Engine(size)
        )
        result = jobs.run(*steps).to_dict()
        written = {step["to"]: jobs.folder / step["to"] for step in steps if "to" in step}
        return result["records"], result["results"], {name: path.read_bytes() for name, path in written.items()}

    return run


@pytest.mark.parametrize(
    "steps",
    [[PEOPLE, *CLEANSING], [TOWNS, PEOPLE, *COMBINING], [PEOPLE, *GROUPING], [PEOPLE, *ANALYSING]],
    ids=["cleansing", "combining", "grouping", "analysing"],
)
def test_the_engines_agree(run, steps):
    assert run(InProcess(), *steps) == run(None, *steps)


def test_real_spark_agrees(run, spark_backend):
    steps = [TOWNS, PEOPLE, *CLEANSING[:3], *COMBINING[:3], CLEANSING[4], *GROUPING[:2]]
    steps.append({"use": "write", "from": "Found.rejected", "to": "rejected.csv"})
    assert run(spark_backend, *steps) == run(None, *steps)


def test_an_error_in_a_task_names_its_step_and_row(run):
    def message(backend):
        with pytest.raises(AssayError, match=r"in 'Dates'.*The first is row \d+ of people") as raised:
            run(backend, PEOPLE, *CLEANSING[:-1])
        return str(raised.value)

    assert message(InProcess()) == message(None)


def test_more_row_steps_and_analysers_store_no_more_tables(run):
    def stored(*steps):
        run(backend := Counting(), PEOPLE, *steps)
        return backend.jobs

    assert stored(*CLEANSING[:3], CLEANSING[4]) == stored(CLEANSING[0], CLEANSING[4])
    repeats = [{"name": name, "use": "count-repeats", "columns": name} for name in ("name", "kind", "town")]
    assert stored(*repeats) == stored({"use": "count-repeats", "columns": ["name", "kind", "town"]})

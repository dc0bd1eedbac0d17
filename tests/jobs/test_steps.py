import pyarrow as pa
import pytest


@pytest.mark.parametrize(
    ("step", "cells", "expected"),
    [
        ({"use": "trim"}, [" a  b\t", "\xa0", None], ["a  b", "", None]),
        ({"use": "trim", "sides": "left", "squeeze": True}, [" a \t b  "], ["a b "]),
        ({"use": "change-case", "case": "upper"}, ["straße", "a", None], ["STRASSE", "A", None]),
        ({"use": "change-case", "case": "lower"}, ["ΟΔΟΣ", "A"], ["οδος", "a"]),
        ({"use": "change-case", "case": "title"}, ["BANK OF THE WEST LLC"], ["Bank of the West LLC"]),
        ({"use": "change-case", "case": "title"}, ["the mcdonald drive-in"], ["The McDonald Drive-In"]),
        ({"use": "change-case", "case": "words"}, ["BANK OF MCKAY"], ["Bank Of Mckay"]),
        ({"use": "change-case", "case": "title"}, ["o'NEIL-ÉTÉ's 2nd"], ["O'Neil-Été's 2nd"]),
        ({"use": "change-case", "case": "sentence"}, ["Sr. Data Analyst"], ["Sr. Data analyst"]),
        ({"use": "replace", "find": "."}, ["a.b"], ["ab"]),
        ({"use": "replace", "find": r"(\d+)-(\d+)", "with": r"\2/\1", "regex": True}, ["x1-23"], ["x23/1"]),
        ({"use": "replace", "find": "1", "with": "x"}, [12, None], ["x2", None]),
    ],
)
def test_steps_on_one_column(jobs, step, cells, expected):
    assert jobs.through({"a": cells}, {**step, "columns": "A"}) == {"a": expected}
    assert jobs.through({"a": cells}, {**step, "columns": "a", "into": "b"}) == {"a": cells, "b": expected}


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"use": "split", "column": "a", "into": ["p", "q"]}, {"p": ["x,y", "w", None], "q": ["z  v", None, None]}),
        (
            {"use": "split", "column": "a", "into": ["p", "q"], "at": ","},
            {"p": [" x", "w", None], "q": ["y z  v", None, None]},
        ),
        (
            {"use": "tokenise", "column": "a", "into": ["p", "q"], "separators": ", "},
            {"p": ["x", "w", None], "q": ["y", None, None]},
        ),
        (
            {"use": "tokenise", "column": "a", "into": "p"},
            {"b": ["1", "1", "1", "", "3"], "p": ["x,y", "z", "v", "w", None]},
        ),
        (
            {"use": "concatenate", "columns": ["a", "b"], "into": "p", "separator": "+"},
            {"p": [" x,y z  v+1", "w", "3"]},
        ),
        ({"use": "coalesce", "columns": ["b", "a"], "into": "p"}, {"p": ["1", "w", "3"]}),
        ({"use": "constant", "into": "b", "value": "9", "when": {"a": "w"}}, {"b": ["1", "9", "3"]}),
        ({"use": "trim", "columns": "b", "into": "p", "when": {"a": "w", "b": "3"}}, {"p": [None, "", "3"]}),
        ({"use": "select", "drop": "a", "rename": {"b": "a"}}, {"a": ["1", "", "3"]}),
    ],
)
def test_steps_on_several_columns(jobs, step, expected):
    got = jobs.through({"a": [" x,y z  v", "w", None], "b": ["1", "", "3"]}, step)
    assert {name: got[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("step", "matched"),
    [
        ({"use": "is-null", "columns": "a"}, [2, 3, 4]),
        ({"use": "is-null", "columns": "a", "missing": "empty"}, [2, 4]),
        ({"use": "is-null", "columns": "a", "missing": "null"}, [4]),
        ({"use": "is-null", "columns": ["a", "n"], "need": "all"}, []),
        ({"use": "matches", "column": "a", "pattern": "x"}, [0]),
        ({"use": "matches", "column": "a", "pattern": ["x", "y"], "whole": False, "need": "all"}, [1]),
        ({"use": "first-rows", "count": 2, "skip": 1}, [1, 2]),
    ],
)
def test_filters_have_both_outcomes(jobs, step, matched):
    jobs.run(
        jobs.source({"a": pa.array(["x", "xy", "", " ", None]), "n": range(5)}),
        {**step, "name": "f"},
        {"use": "write", "to": "yes.parquet"},
        {"use": "write", "to": "no.parquet", "from": "f.unmatched"},
    )
    assert (jobs.written("yes")["n"], jobs.written("no")["n"]) == (matched, [n for n in range(5) if n not in matched])


def test_a_filter_can_mark_rows_for_later_steps(jobs):
    got = jobs.through(
        {"a": ["x", "y", "x", "x"]},
        {"use": "matches", "column": "a", "pattern": "x", "into": "is x"},
        {"use": "first-rows", "count": 2, "into": "early", "when": {"is x": "matched"}},
    )
    assert got["early"] == ["matched", None, "matched", "unmatched"]

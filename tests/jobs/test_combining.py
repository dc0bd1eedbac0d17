import sqlite3
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from assay import AssayError

OUT = {"use": "write", "to": "out.parquet"}
TITLES = {"Doctor": ["dr.", "dr"], "Manager": ["IT manager", "mgr"], "Computing": "IT"}


def both(jobs, rows, other, *steps):
    jobs.run(jobs.source(other, "other"), jobs.source(rows), *steps, OUT)
    return jobs.written()


def test_union_matches_columns_by_name(jobs):
    got = both(jobs, {"a": [1], "b": [2]}, {"B": ["x"], "c": [True]}, {"use": "union", "with": ["other", "in"]})
    assert got == {"a": [1, None, 1], "b": ["2", "x", "2"], "c": [None, True, None]}


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(*[st.lists(st.sampled_from([None, 1, 2, 3]), max_size=6)] * 2, st.sampled_from(["inner", "left", "full"]))
def test_joins_agree_with_sqlite(jobs, left, right, kind):
    database = sqlite3.connect(":memory:")
    for name, keys in (("l", left), ("r", right)):
        database.execute(f"CREATE TABLE {name} (n, k)").executemany(
            f"INSERT INTO {name} VALUES (?, ?)", enumerate(keys)
        )
    expected = database.execute(
        f"SELECT coalesce(l.k, r.k), l.n, r.n FROM l {kind} JOIN r USING (k) ORDER BY l.n NULLS LAST, r.n"
    ).fetchall()
    sides = [{"k": pa.array(keys, "int64"), "n": pa.array(range(len(keys)), "int64")} for keys in (left, right)]
    got = both(jobs, *sides, {"use": "join", "with": "other", "by": "k", "kind": kind})
    assert list(zip(got["k"], got["n"], got["n_2"], strict=True)) == expected


def test_keys_of_different_types_match(jobs):
    step = {"use": "join", "with": "other", "by": "k", "with_by": "id", "kind": "full"}
    assert both(jobs, {"k": ["1", "", "02"]}, {"id": [2, 1], "v": ["b", "a"]}, step) == {
        "k": ["1", "", "02", "2"],
        "v": ["a", None, None, "b"],
    }
    assert both(jobs, {"k": [10]}, {"id": [Decimal("10.00")], "v": ["a"]}, step)["v"] == ["a"]


def test_every_type_passes_through_sql_unchanged(jobs):
    kinds = [pa.timestamp("ns", "Europe/Oslo"), pa.time64("ns"), pa.date32(), pa.uint64(), pa.float32()]
    columns = {str(kind): pa.array([1001, None], kind) for kind in kinds}
    columns |= {"row": pa.array([Decimal("9" * 60 + ".10"), None]), "tiny": [Decimal("1e-20"), None], "k": [1, 2]}
    jobs.run(jobs.source(columns), {"use": "sort", "by": "k"}, {"use": "deduplicate"}, OUT)
    assert pa.parquet.read_table(jobs.folder / "out.parquet").equals(pa.table(columns))


def test_a_look_up_rejects_or_empties_unmatched_rows(jobs):
    rows, other = {"k": ["b", "x", "a", ""], "v": [1, 2, 3, 4]}, {"k": ["a", "b", "", ""], "v": ["A", None, "?", "?"]}
    step = {"name": "l", "use": "look-up", "with": "other", "by": "k"}
    assert both(jobs, rows, other, {**step, "otherwise": "empty", "into": "v"})["v"] == [None, None, "A", None]
    with pytest.raises(AssayError, match=r"from: l\.rejected"):
        both(jobs, rows, other, step)
    rest = {"use": "write", "to": "rest.parquet", "from": "l.rejected"}
    got = both(jobs, rows, other, step, rest, {"use": "select", "from": "l"})
    assert got == {"k": ["b", "a"], "v": [1, 3], "v_2": [None, "A"]}
    assert jobs.written("rest") == {"k": ["x", ""], "v": [2, 4], "reason": ["No row of 'other' matches 'k'."] * 2}
    with pytest.raises(AssayError, match=r"in 'l'.*Rows 1 and 3 of 'other' have the same 'k'"):
        both(jobs, rows, {"k": ["a", "b", "a"]}, step)


def test_a_look_up_keeps_the_order_of_many_rows(jobs):
    keys = [n * 7919 % 1000 for n in range(300_000)]
    step = {"use": "look-up", "with": "other", "by": "k"}
    assert both(jobs, {"k": keys}, {"k": range(1000), "v": range(1000)}, step) == {"k": keys, "v": keys}


@pytest.mark.parametrize(
    ("cells", "aggregate", "expected"),
    [
        (["0.1", "0.2", "", "N/A"], {"function": "sum"}, "0.3"),
        (["9007199254740993", "9" * 18] * 10, {"function": "sum"}, str(10 * (9007199254740993 + 10**18 - 1))),
        (["1.000,5", "2,25"], {"function": "sum"}, "1002,75"),
        (["", ""], {"function": "sum"}, None),
        ([2**63 - 1, 1], {"function": "sum"}, Decimal(2**63)),
        ([0.5, 0.25], {"function": "sum"}, 0.75),
        (["0.1", "0.2", "0.3"], {"function": "mean"}, "0.2"),
        ([1, 2, None], {"function": "mean"}, 1.5),
        (["10", "9", ""], {"function": "min"}, "9"),
        (["13/01/2024", "01/02/2024"], {"function": "max"}, "01/02/2024"),
        ([date(2024, 1, 2), date(2023, 1, 2)], {"function": "min"}, date(2023, 1, 2)),
        (["", "b", "a", None], {"function": "first"}, "b"),
        (["", "b", "a", None], {"function": "last", "skip_empty": False}, None),
        (["", "b", "a", None], {"function": "count"}, 2),
        (["10", "", "9"], {"function": "concatenate", "separator": "'", "sort": "ascending"}, "9'10"),
        (['"', None, "é"], {"function": "list", "skip_empty": False}, '["\\"",null,"é"]'),
    ],
)
def test_aggregates(jobs, cells, aggregate, expected):
    step = {"use": "group", "aggregates": [{**aggregate, "column": "a", "into": "x"}]}
    assert jobs.through({"a": cells}, step) == {"x": [expected]}


def test_groups_come_in_the_order_of_their_first_rows(jobs):
    (jobs.folder / "in.csv").write_text("g,h,v\nz,1,1\n,1,2\na,1,3\nz,1,4\n")
    step = {"use": "group", "by": ["g", "h"], "aggregates": [{"function": "count"}, {"function": "sum", "column": "v"}]}
    jobs.run({"use": "read", "source": "in.csv"}, step, OUT)
    assert jobs.written() == {"g": ["z", "", "a"], "h": ["1"] * 3, "count": [2, 1, 1], "v_sum": ["5", "2", "3"]}


@pytest.mark.parametrize(
    ("cells", "function", "words"),
    [
        (["1,234", "2,345"], "sum", "`decimal_comma` on the read step"),
        (["01/02/2024", "02/01/2024"], "max", "`day_first`"),
        (["9" * 38] * 2, "sum", "38 digits"),
        (["p", "q"], "mean", "does not hold numbers"),
        ([*map(str, range(99)), "12 or 13"], "sum", "would leave them out"),
    ],
)
def test_an_aggregate_never_guesses(jobs, cells, function, words):
    (jobs.folder / "in.csv").write_text("a\tb\n" + "".join(f"{cell}\tx\n" for cell in cells))
    step = {"name": "g", "use": "group", "aggregates": [{"function": function, "column": "a"}]}
    with pytest.raises(AssayError, match=f"in 'g'.*{words}"):
        jobs.run({"use": "read", "source": "in.csv", "header_row": 1, "row_number": "n"}, step, OUT)


@pytest.mark.parametrize(
    ("step", "order"),
    [
        ({"use": "sort", "by": "a"}, [2, 0, 3, 1]),
        ({"use": "sort", "by": ["a", "n"], "descending": ["a", "n"]}, [3, 0, 2, 1]),
        ({"use": "deduplicate", "columns": "a"}, [0, 1, 2]),
        ({"use": "deduplicate", "columns": "a", "keep": "last"}, [1, 2, 3]),
    ],
)
def test_sorting_and_deduplicating(jobs, step, order):
    assert jobs.through({"a": ["10", "", "9", "10"], "n": range(4)}, step)["n"] == order


@pytest.mark.parametrize("entries", [{"values": ["Été", "b"]}, {"file": "words.txt"}, {"with": "other"}])
@pytest.mark.parametrize(("case_sensitive", "expected"), [(True, ["b"]), (False, ["éTÉ", "b"])])
def test_dictionaries(jobs, entries, case_sensitive, expected):
    (jobs.folder / "words.txt").write_bytes("Été \r\n\r\nb".encode("utf-8-sig"))
    steps = [
        *([jobs.source({"w": ["Été", None, "b"]}, "other")] if "with" in entries else []),
        jobs.source({"a": ["éTÉ", "", None, "b", "c"]}),
        {"use": "in-dictionary", "column": "a", "case_sensitive": case_sensitive, **entries},
    ]
    jobs.run(*steps, OUT)
    assert jobs.written()["a"] == expected


@pytest.mark.parametrize(
    ("options", "cell", "expected"),
    [
        ({}, "IT manager", ("Manager", "IT manager", "Manager")),
        ({}, "Doctor", ("Doctor", "Doctor", "Doctor")),
        ({}, "DR.", ("DR.", None, None)),
        ({}, None, (None, None, None)),
        ({"unknown": "empty"}, "an IT manager", (None, None, None)),
        ({"case_sensitive": False}, "DR.", ("Doctor", "DR.", "Doctor")),
        ({"match": "words"}, "dr. Drum, IT manager", ("Doctor Drum, Manager", "dr. IT manager", "Doctor Manager")),
        ({"match": "words"}, "IT managers, hydr", ("Computing managers, hydr", "IT", "Computing")),
    ],
)
def test_synonyms(jobs, options, cell, expected):
    step = {"use": "synonyms", "column": "a", "values": TITLES, "synonym_into": "s", "master_into": "m", **options}
    assert tuple(cells[0] for cells in jobs.through({"a": [cell, "x"]}, {**step, "lossy": True}).values()) == expected


def test_synonyms_from_a_file_or_a_step(jobs):
    (jobs.folder / "s.txt").write_text('"Smith, Inc", smith,s\n\nSons,s\n')
    step = {"use": "synonyms", "column": "a"}
    with pytest.raises(AssayError, match=r"A synonym in line 3 of s\.txt is already listed"):
        jobs.through({"a": ["s"]}, {**step, "file": "s.txt"})
    got = jobs.through({"a": ["smith", "s"]}, {**step, "file": "s.txt", "ambiguous": "last"})
    assert got == {"a": ["Smith, Inc", "Sons"]}
    other = {"code": ["NO", "SE"], "name": ["Norway", "Sweden"]}
    assert both(jobs, {"a": ["SE"]}, other, {**step, "with": "other", "with_columns": ["name", "code"]})["a"] == [
        "Sweden"
    ]

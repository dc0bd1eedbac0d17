import csv
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from assay import AssayError
from assay.sources import text

OUT = {"use": "write", "to": "out.parquet"}
EXACT = {"exact_layout": True, "delimiter": ","}
FIXED = {"use": "read-fixed-width", "widths": [3, 2]}


def read(jobs, content, options):
    (jobs.folder / "in.txt").write_bytes(content.encode(options.get("encoding", "utf-8")))
    jobs.run({"use": "read", "source": "in.txt", **options}, OUT)
    return jobs.written()


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a,b\n'x,''\ny',\"\n", {"quote": "'"}, {"a": ["x,'\ny"], "b": ['"']}),
        ('a,b\n"x,y\nz,"\n', {"quote": "none"}, {"a": ['"x', "z"], "b": ["y", '"']}),
        ('a,b\n"x^"",y^,^^\n', {"escape": "^"}, {"a": ['x"'], "b": ["y,^"]}),
        ('a,b\n"C:\\",y\n', {"escape": "none"}, {"a": ["C:\\"], "b": ["y"]}),
        ('a,b\n"x""",y\n', {"escape": '"'}, {"a": ['x"'], "b": ["y"]}),
        ('a^b,c\n^x^,"^"^^^y"\n', {**EXACT, "escape": "^", "keep_lone_escapes": True}, {"a^b": ["^x^"], "c": ['"^^y']}),
        ("a,b\n1,2\n", {"names": ["x", "y"], "columns": "y"}, {"y": ["2"]}),
        ("1,2\n3,4\n", {"names": ["x", "y"], "header": False}, {"x": ["1", "3"], "y": ["2", "4"]}),
        ("1,2\n3,4\n", EXACT, {"1": ["3"], "2": ["4"]}),
        ("n,v\n1, 2\n\n,\nn,v\nTotal,2\n", EXACT, {"n": ["1", "", "n", "Total"], "v": [" 2", "", "v", "2"]}),
        ('n,v\r\n"1\r\n",2\r\n\r\n,\r\n', EXACT, {"n": ["1\r\n", ""], "v": ["2", ""]}),
        ("title\nn,\n1,\n", {**EXACT, "header_row": 2}, {"n": ["1"], "column_2": [""]}),
        ("A title,\n1,2\n", {**EXACT, "header": False}, {"column_1": ["A title", "1"], "column_2": ["", "2"]}),
        ("id n\r\né😀 1 \r\n\r\n0072 ", FIXED, {"id": ["é😀", "007"], "n": ["1", "2"]}),
        ("é  1 \n", {**FIXED, "header": False, "names": ["a", "b"], "trim": False}, {"a": ["é  "], "b": ["1 "]}),
        ("x\na b c\nя 2 3\n4\n", {**FIXED, "widths": 2, "header_row": 2, "short_lines": True, "encoding": "cp1251"},
         {"a": ["я", "4"], "b": ["2", ""], "c": ["3", ""]}),
        ("id n", FIXED, {"id": [], "n": []}),
        ("id n  \n1  2   \n  \n3  4 \n\x1a", FIXED, {"id": ["1", "3"], "n": ["2", "4"]}),
    ],
)  # fmt: skip
def test_reading(jobs, content, options, expected):
    assert read(jobs, content, options) == expected


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("a,b\n1,2\n", {"names": ["x"]}, "1 names, but there are 2"),
        ("a,b\n1,2\n", {"names": ["x", "X"]}, "differ"),
        ("a,b\n1,2\n", {"quote": ","}, "other than the delimiter"),
        ("a,b\n1,2\nSource: us\n", EXACT, "on line 3"),
        ("id n \n" + "123 4\n" * 50 + "123\n123 4\n123 45\n", {**FIXED, "max_malformed": 1}, "lines 52, 54"),
        ("id n\n1234\n", {**FIXED, "max_malformed": 1}, "5 characters"),
        ("id n  more\n", FIXED, "add up to 5"),
        ("", FIXED, "no line 1"),
    ],
)
def test_what_cannot_be_read_is_named(jobs, monkeypatch, content, options, words):
    monkeypatch.setattr(text, "CHUNK_BYTES", 40)
    with pytest.raises(AssayError, match=words):
        read(jobs, content, options)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"quote_all": True, "escape": "\\"}, b'"a","b"\n"\xc3\xa9\\"",\n'),
        ({"header": False, "encoding": "cp1252", "quote": "'"}, b'\xe9",\n'),
        ({"names": ["x", "y"], "encoding": "utf-16"}, 'x,y\n"é""",\n'.encode("utf-16")),
    ],
)
def test_writing(jobs, options, expected):
    jobs.run(jobs.source({"a": ['é"'], "b": [None]}), {"use": "write", "to": "out.txt", "delimiter": ",", **options})
    assert (jobs.folder / "out.txt").read_bytes() == expected


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"overwrite": False}, "exists already"),
        ({"encoding": "ascii"}, r"U\+00E9"),
        ({"quote": "none"}, "needs a `quote`"),
        ({"to": "out.xlsx", "header": False}, "only for CSV"),
    ],
)
def test_what_cannot_be_written_is_named(jobs, options, words):
    (jobs.folder / "out.csv").write_text("precious")
    with pytest.raises(AssayError, match=words):
        jobs.run(jobs.source({"a": ["é,"]}), {"use": "write", "to": "out.csv", **options})
    assert (jobs.folder / "out.csv").read_text() == "precious"


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(st.text("a ,\"'\\\n", max_size=4), min_size=2, max_size=2), max_size=5),
    st.sampled_from([("'", None), ('"', "\\"), (None, "\\")]),
    st.booleans(),
)
def test_any_quoting_comes_back_the_same(jobs, rows, marks, quote_all):
    (quote, escape), columns = marks, {"a": ["1", *(row[0] for row in rows)], "b": ["2", *(row[1] for row in rows)]}
    style = {"quote": quote or "none", "escape": escape or "none"}
    jobs.run(jobs.source(columns), {"use": "write", "to": "t.csv", "quote_all": quote_all and bool(quote), **style})
    with (jobs.folder / "t.csv").open(newline="") as file:
        assert list(csv.reader(file, quotechar=quote, escapechar=escape))[2:] == rows
    jobs.run({"use": "read", "source": "t.csv", **EXACT, **style}, OUT)
    assert jobs.written() == columns


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(st.text('a ,"\n', max_size=3), max_size=4), max_size=12))
def test_ragged_rows_are_padded_and_cut(jobs, monkeypatch, rests):
    monkeypatch.setattr(text, "CHUNK_BYTES", 40)
    rows = [[str(number), *rest] for number, rest in enumerate(rests)]
    with (jobs.folder / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows(["abc", *rows])
    result = jobs.run({"use": "read", "source": "in.csv", **EXACT, "escape": "none", "fit_rows": True}, OUT)
    assert jobs.written() == {name: [[*row, None, None][at] for row in rows] for at, name in enumerate("abc")}
    ragged = sum(len(row) != 3 for row in rows)
    assert [f": {ragged} (" in note for note in result.sources[0].notes] == [True] * bool(ragged)


@pytest.mark.parametrize("size", range(20, 28))
def test_an_escaped_line_break_may_end_a_chunk(jobs, monkeypatch, size):
    monkeypatch.setattr(text, "CHUNK_BYTES", size)
    (jobs.folder / "in.csv").write_text("a,b\n" + "1,x\\\ny\n" * 20)
    jobs.run({"use": "read", "source": "in.csv", **EXACT, "quote": "none", "escape": "\\"}, OUT)
    assert jobs.written() == {"a": ["1"] * 20, "b": ["x\ny"] * 20}


def test_a_folder_is_made_only_by_a_job_that_succeeds(jobs):
    steps = [jobs.source({"a": ["é"]}), {"use": "write", "to": "new/deep/out.csv", "make_folder": True}]
    jobs.run(*steps, dry_run=True)
    for mistake in ({"use": "trim", "columns": "b"}, {"use": "write", "to": "b.csv", "encoding": "ascii"}):
        with pytest.raises(AssayError):
            jobs.run(*steps, mistake)
    assert not (jobs.folder / "new").exists()
    jobs.run(*steps)
    assert (jobs.folder / "new/deep/out.csv").exists()


JSON = {"name": "in", "use": "read", "source": "in.jsonl"}
KEYS = [JSON, {"use": "select", "columns": "s"}]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([JSON | {"names": ["x", "y"]}], {"x": 1, "y": "2"}),
        ([JSON, {"use": "select", "rename": {"n": "s", "s": "n"}}], {"s": 1, "n": "2"}),
        ([*KEYS, {"use": "join", "with": "in", "by": "s"}], {"s": "2", "n": 1}),
        ([*KEYS, {"use": "look-up", "with": "in", "by": "s", "into": "x"}], {"s": "2", "x": 1}),
        ([*KEYS, {"use": "union", "with": "in"}], {"s": "2", "n": 1}),
    ],
)
def test_a_column_keeps_its_stored_form(jobs, steps, expected):
    (jobs.folder / "in.jsonl").write_text('{"n": 1, "s": "2"}\n')
    jobs.run(*steps, {"use": "write", "to": "out.jsonl"})
    assert json.loads((jobs.folder / "out.jsonl").read_text().splitlines()[-1]) == expected


def test_the_result_names_every_line_left_out(jobs):
    (jobs.folder / "in.csv").write_text("A title\n\nid,n\n1,2\n2,3,4\n3,4\n4,5\n")
    result = jobs.run({"use": "read", "source": "in.csv", "max_malformed": 1, "sample": "sequential,9"}, OUT)
    (source,) = result.to_dict()["sources"]
    assert (source["rows"], source["skipped"]["lines"], source["malformed"]["lines"]) == (3, [1, 2], [5])
    for shown in (str(result), result.to_html()):
        assert all(words in shown for words in ("skipped lines 1", "left out: line 5", "the first 9 rows"))


@pytest.mark.parametrize(("name", "words"), [("in.json", "also an input"), ("out.json", "Two outputs")])
def test_the_result_replaces_no_file_of_the_job(jobs, name, words):
    (jobs.folder / "in.json").write_text('[{"a": 1}]')
    with pytest.raises(AssayError, match=words):
        jobs.run({"use": "read", "source": "in.json"}, {"use": "write", "to": "out.json"}, output=jobs.folder / name)


def test_rows_outside_a_filters_condition_are_unmatched(jobs):
    limited = {"name": "f", "use": "is-null", "columns": "a", "when": {"b": ["x"]}}
    jobs.run(jobs.source({"a": ["", "1", ""], "b": ["x", "x", "y"]}), limited, OUT | {"from": "f.unmatched"})
    assert jobs.written()["b"] == ["x", "y"]

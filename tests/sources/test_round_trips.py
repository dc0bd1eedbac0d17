"""What no step changes is written as it was read."""

import csv
import datetime
import json
import uuid

import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import assay

TEXT = st.sampled_from(["007", "12", "true", "[1]", "null", "=1+1", "2024-01-31", "<r>x</r>", 'a"\\\né', "x"])
SCALARS = [TEXT, st.integers(), st.floats(allow_nan=False, allow_infinity=False), st.booleans()]
ARRAYS = st.lists(st.one_of(st.none(), *SCALARS, st.dictionaries(TEXT, TEXT, max_size=1)), max_size=3)
KEYS = st.sampled_from(["a", "A", "b", "a.b", "", '"'])
SHAPES = st.recursive(
    st.sampled_from([*SCALARS, ARRAYS]),
    lambda inner: st.dictionaries(KEYS, inner, min_size=1, max_size=3).map(st.fixed_dictionaries),
    max_leaves=5,
)
RECORDS = st.dictionaries(KEYS, SHAPES, min_size=1).flatmap(
    lambda shape: st.lists(st.fixed_dictionaries(shape), min_size=1, max_size=3)
)
SHEET_CELLS = [
    TEXT,
    st.integers(-(10**15), 10**15),
    st.floats(-1e30, 1e30).map(lambda number: float(f"{number:.15g}")),
    st.booleans(),
    st.datetimes(datetime.datetime(1900, 3, 1), datetime.datetime(9000, 1, 1)).map(
        lambda at: at.replace(microsecond=0)
    ),
    st.times().map(lambda at: at.replace(microsecond=0)),
    st.integers(1, 10**6).map(lambda seconds: datetime.timedelta(seconds=seconds)),
]


def copy(source, name, *steps, read=None, **write):
    target = source.with_name(name)
    first = {"use": "read", "source": source.name, **(read or {})}
    job = source.with_name("job.yaml")
    job.write_text(json.dumps({"name": "Copy", "steps": [first, *steps, {"use": "write", "to": name, **write}]}))
    return target, assay.run(job).results[-1].summary


@settings(max_examples=40)
@given(RECORDS)
def test_json(tmp_path_factory, records):
    (source := tmp_path_factory.mktemp("r") / "in.json").write_text(json.dumps(records))
    written = json.loads(copy(source, "out.json")[0].read_bytes())
    assert json.dumps(written, sort_keys=True) == json.dumps(records, sort_keys=True)  # as text, since 1 == True


@pytest.mark.parametrize(
    "lines",
    [
        '{"id":0,"ok":true,"p":1.50,"u":{"n":"x"},"t":[1,2]}',
        '{"a":1} {"a":"12"} {"a":"x"} {"a":true} {"a":[1]} {"a":null}',
        '{"a":1,"b":2} {"a":2} {"a":3,"c":{"d":1}}',
        '{"u":{"a":1,"b":null}} {"u":null}',
        '{"u":{"a":1}} {"u":{}}',
        '{"u":{"a":null}} {"u":{"a":1}}',
        '{"u":{"a":1}} {"u":5} {"u":null}',
        '{"u":{},"a":1}',
    ],
)
def test_json_lines_are_kept_to_the_byte(tmp_path, lines):
    (source := tmp_path / "in.jsonl").write_text(text := lines.replace(" ", "\n") + "\n")
    assert copy(source, "out.jsonl")[0].read_text() == text
    assay.fix(source, tmp_path / "fixed.jsonl")
    assert (tmp_path / "fixed.jsonl").read_text() == text


def test_a_changed_cell_that_is_no_literal_is_a_string(tmp_path):
    (source := tmp_path / "in.jsonl").write_text('{"t":[true],"n":1e5}\n{"t":[1],"n":NaN}\n')
    target, _ = copy(source, "out.jsonl", {"use": "change-case", "columns": ["t", "n"], "case": "upper"})
    assert target.read_text() == '{"t":"[TRUE]","n":1E5}\n{"t":[1],"n":"NAN"}\n'


def test_a_spelling_of_two_kinds_goes_with_its_majority(tmp_path):
    (source := tmp_path / "in.json").write_text('[{"a":1},{"a":1},{"a":"1"},{"a":2},{"a":"2"}]')
    target, summary = copy(source, "out.json")
    assert [record["a"] for record in json.loads(target.read_text())] == [1, 1, 1, "2", "2"]
    assert "In 'a'" in summary


def sheet_at(path):
    return [
        [(type(cell.value), cell.value, cell.data_type) for cell in row] for row in openpyxl.load_workbook(path).active
    ]


@settings(max_examples=25)
@given(st.lists(st.tuples(*SHEET_CELLS, st.one_of(TEXT, st.integers(0, 9), st.booleans())), min_size=1, max_size=3))
def test_workbook(tmp_path_factory, rows):
    book = openpyxl.Workbook()
    for row in [list("aAbcdefg"), *rows]:
        book.active.append(row)
    for cell in (cell for row in book.active for cell in row if cell.data_type == "f"):
        cell.data_type = "s"
    book.save(source := tmp_path_factory.mktemp("r") / "in.xlsx")
    assert sheet_at(copy(source, "out.xlsx", read={"exact_layout": True})[0]) == sheet_at(source)


def test_a_float_keeps_17_digits_in_a_sheet(tmp_path):
    assay.fix(pa.table({"x": [0.1 + 0.2]}), tmp_path / "out.xlsx")
    assert sheet_at(tmp_path / "out.xlsx")[1] == [(float, 0.1 + 0.2, "n")]


@settings(max_examples=25)
@given(st.sampled_from(",;|\t"), st.none() | st.tuples(st.just("a"), *[st.sampled_from(["a", "A", "", "b"])] * 2), TEXT)
def test_csv(tmp_path_factory, delimiter, header, text):
    rows = [*([header] if header else []), *([number, text, number * 7] for number in range(1, 6))]
    with (source := tmp_path_factory.mktemp("r") / "in.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(rows)
    assert copy(source, "out.csv", read={"header_row": 1} if header else {})[0].read_bytes() == source.read_bytes()


@pytest.mark.parametrize("text", ["1|2\n3|4\n5|6\n", "a,A,\n1,2,3\n4,5,6\n", "a\tb\n1\t2\n"])
def test_fix_keeps_a_csv_layout(tmp_path, text):
    (source := tmp_path / "in.csv").write_text(text)
    assay.fix(source, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == text


def test_options_overrule_the_layout(tmp_path):
    (source := tmp_path / "in.csv").write_text("1|2\n3|4\n")
    assert copy(source, "out.csv", header=True, delimiter=",")[0].read_text() == "column_1,column_2\n1,2\n3,4\n"
    assert copy(source, "out.csv", names=["a", "b"])[0].read_text() == "a|b\n1|2\n3|4\n"


TYPED = pa.table(
    {
        "bytes": [b"\0\xff", b"", None],
        "list": [[1, None], [], None],
        "records": [[{"x": 0.1, "y": "é"}], [], None],
        "took": pa.array([1_500, -1, None], pa.duration("ms")),
        "u": [{"n": "x", "v": {"w": 1}}, {"n": None, "v": {"w": 2}}, {"n": "007", "v": {"w": 3}}],
        "u.n": ["flat", "a", "b"],
        "id": pa.array([uuid.UUID(int=1).bytes, None, None], pa.uuid()),
        "level": pa.array(["a", "b", "a"]).dictionary_encode(),
    }
)


def test_parquet(tmp_path):
    pq.write_table(TYPED, source := tmp_path / "in.parquet")
    assert assay.fix(source, tmp_path / "fixed.parquet").tables[0].notes == []
    assert pq.read_table(tmp_path / "fixed.parquet") == pq.read_table(source)
    assert pq.read_table(copy(source, "out.parquet")[0]) == pq.read_table(source)
    nested = ["list", "records", "u", "u.n"]
    records = json.loads(copy(source, "out.json")[0].read_bytes())
    assert [{key: record[key] for key in nested} for record in records] == TYPED.select(nested).to_pylist()


def test_a_type_that_does_not_come_back_is_named(tmp_path):
    table = pa.table({"blobs": [[b"\xff"]], "took": pa.array([pa.MonthDayNano([1, 2, 3])])})
    notes = assay.fix(table, tmp_path / "out.parquet").tables[0].notes
    assert [note.split()[0] for note in notes] == ["'blobs'", "'took'"]
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == [{"blobs": '["ff"]', "took": "P1M2DT0.000000003S"}]


def test_polars_categories_and_lists_are_written_as_parquet(tmp_path):
    frame = pl.DataFrame({"c": ["a", None], "l": [["a"], None]}).cast({"c": pl.Categorical})
    assay.fix(frame, tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").equals(frame)

import csv
import datetime
import decimal
import gzip
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assay import AssayError
from assay.engine import open_engine
from assay.files import replacing
from assay.sources.model import Stream
from assay.sources.writers import CsvStyle, write_rows

ROWS = st.lists(st.tuples(*[st.one_of(st.none(), st.text(st.sampled_from('a ,;"\\\n\r\t\x01é'), max_size=5))] * 2))
TYPED = pa.table(
    {
        "n": [1, 2**60],
        "x": [0.5, float("nan")],
        "d": [decimal.Decimal("1.50"), None],
        "ok": [True, False],
        "day": [datetime.date(2024, 1, 31), None],
        "text": ["=1+1", "007"],
    }
)


def write(path, table, style=None):
    with open_engine() as engine, replacing(path) as aside:
        write_rows(aside, Stream(table.schema, iter(table.to_batches(2))), engine, style)
    return path


def table_of(rows):
    return pa.table({name: pa.array([row[at] for row in rows], pa.string()) for at, name in enumerate(["a", 'b,"'])})


@given(ROWS, st.sampled_from(",;"))
def test_csv_agrees_with_python(tmp_path_factory, rows, delimiter):
    path = write(tmp_path_factory.mktemp("w") / "t.csv", table_of(rows), CsvStyle(delimiter))
    read = list(csv.reader(io.StringIO(path.read_bytes().decode(), newline=""), delimiter=delimiter))
    assert read == [["a", 'b,"'], *([cell or "" for cell in row] for row in rows)]


@given(ROWS)
def test_json_agrees_with_python(tmp_path_factory, rows):
    folder, table = tmp_path_factory.mktemp("w"), table_of(rows)
    assert json.loads(write(folder / "t.json", table).read_bytes()) == table.to_pylist()
    assert list(map(json.loads, write(folder / "t.jsonl", table).read_bytes().splitlines())) == table.to_pylist()


def test_typed_columns(tmp_path):
    lines = b"n,x,d,ok,day,text\n1,0.5,1.50,true,2024-01-31,=1+1\n1152921504606846976,nan,,false,,007\n"
    assert gzip.decompress(write(tmp_path / "t.csv.gz", TYPED).read_bytes()) == lines
    assert write(tmp_path / "t.jsonl", TYPED).read_text().splitlines() == [
        '{"n":1,"x":0.5,"d":1.50,"ok":true,"day":"2024-01-31","text":"=1+1"}',
        '{"n":1152921504606846976,"x":"nan","d":null,"ok":false,"day":null,"text":"007"}',
    ]
    assert pa.parquet.read_table(write(tmp_path / "t.parquet", TYPED)).drop_columns("x") == TYPED.drop_columns("x")
    sheet = openpyxl.load_workbook(write(tmp_path / "t.xlsx", TYPED)).active
    assert list(sheet.values)[1:] == [
        (1, 0.5, 1.5, True, datetime.datetime(2024, 1, 31), "=1+1"),
        ("1152921504606846976", "nan", None, False, None, "007"),
    ]
    assert sheet["F2"].data_type == "s"


def test_csv_for_people_runs_no_formula(tmp_path):
    table = pa.table({"=a": ["=1+1", " @x", "-1.5", "+47 22", "-", "a=b", ""]})
    text = write(tmp_path / "t.csv", table, CsvStyle(for_people=True)).read_text()
    assert text.splitlines() == ["'=a", "'=1+1", "' @x", "-1.5", "'+47 22", "-", "a=b", '""']


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "t.xlsx").write_text("precious")
    with pytest.raises(AssayError, match="32,767 characters"):
        write(path, pa.table({"a": ["x", "y", "z" * 40_000]}))
    assert (path.read_text(), list(tmp_path.iterdir())) == ("precious", [path])

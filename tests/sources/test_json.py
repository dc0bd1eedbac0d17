import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import read_all, read_one

from assay.errors import AssayError
from assay.sources import parse_sample

RECORDS = [{"id": 1, "at": {"city": "Zürich"}, "tags": ["é/", 2]}, {"id": 2, "at": {"city": None}, "tags": []}]
COLUMNS = {"id": ["1", "2"], "at.city": ["Zürich", None], "tags": ['["é/",2]', "[]"]}
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]
LAYOUTS = {
    "array": json.dumps(RECORDS),
    "pretty array": json.dumps(RECORDS, indent=2),
    "flush array": json.dumps(RECORDS, indent=0),
    "a record a line": "[\n" + ",\n".join(LINES) + "\n]",
    "leading commas": "[" + "\n,".join(LINES) + "]",
    "trailing comma": "[" + ",".join(LINES) + ",]",
    "pages": "".join(json.dumps([record], indent=1) for record in RECORDS),
    "a page a line": "".join(f"[{line}]\n" for line in LINES),
    "lines": "\n".join(LINES),
    "crlf lines": "\r\n".join(LINES) + "\r\n",
    "lines with commas": ",\n".join(LINES),
    "text sequence": "".join(f"\x1e{line}\n" for line in LINES),
    "concatenated": "".join(LINES),
    "pretty objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "wrapped": json.dumps({"meta": {"ids": [1]}, "data": RECORDS, "next": None}, indent=1),
    "wrapped twice": json.dumps({"response": {"docs": RECORDS}}, indent=1),
    "wrapped, a record a line": '{"data": [\n' + ",\n".join(LINES) + "\n]}",
}


@pytest.fixture
def file(tmp_path):
    def write(text, name="t.json"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", ["t.json", "t.jsonl"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_table(file, layout, name):
    read = read_one(file(LAYOUTS[layout], name))
    assert (read.columns, read.log.malformed.count) == (COLUMNS, 0)
    assert bool(read.log.notes) == layout.startswith("wrapped")


def test_compressed_utf16(file):
    assert read_one(file(gzip.compress(LAYOUTS["wrapped"].encode("utf-16")), "t.json.gz")).columns == COLUMNS


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ('[{"a":1.10},{"a":-0},{"a":1E+2},{"a":NaN}]', {"a": ["1.10", "-0", "1E+2", "NaN"]}),
        ('[{"a":123456789012345678901234,"b":[1.50]}]', {"a": ["123456789012345678901234"], "b": ["[1.50]"]}),
        ('[{"a":"null"},{"a":null},{"a":""},{"a":true},{}]', {"a": ["null", None, "", "true", None]}),
        ('[{"a":1},{"a":{"b":2}},{"a":[{"b":3}]}]', {"a": ["1", None, '[{"b":3}]'], "a.b": [None, "2", None]}),
        ('[{"a":null},{"a":{}},{"a":{"b":2}}]', {"a.b": [None, None, "2"]}),
        ('[{"a":1,"a":2,"A":3}]', {"a": ["1"], "A_2": ["3"], "a_3": ["2"]}),
        ('[{"a.b":1,"a":{"b":2}}]', {"a.b": ["1"], "a.b_2": ["2"]}),
        (r'[{"\u00e9":"\\"},{"é":"\"}\u0000"}]', {"é": ["\\", '"}\0']}),
        ('[{"a":{"b":1,},"c":2,}]', {"a.b": ["1"], "c": ["2"]}),
        ('{"a": 1, "b": [1, 2]}', {"a": ["1"], "b": ["[1,2]"]}),
        ('[1, "x", null, 2.50]', {"value": ["1", "x", None, "2.50"]}),
        ("[[1, 2], [3], [], [[4], {}]]", {"column_1": ["1", "3", None, "[4]"], "column_2": ["2", None, None, None]}),
        ('[["name", "n"], ["x", 1]]', {"name": ["x"], "n": ["1"]}),
        ('["name", "n"]\n["x", 1]', {"name": ["x"], "n": ["1"]}),
        ('[\n{"a": 1}\n]', {"a": ["1"]}),
        ('{"features": [{"geometry": {"xy": [1, 2]}}]}', {"geometry.xy": ["[1,2]"]}),
        ('{"columns": ["a", "b"], "index": [0], "data": [["x", "y"]]}', {"a": ["x"], "b": ["y"]}),
        ('{"a": [1, 2], "b": ["x", null]}', {"a": ["1", "2"], "b": ["x", None]}),
        ('{"u1": {"a": 1}, "u2": {"a": 2, "b": 3}}', {"key": ["u1", "u2"], "a": ["1", "2"], "b": [None, "3"]}),
        ('{"a": {"0": 1, "1": 2}, "b": {"0": "x", "1": null}}', {"a": ["1", "2"], "b": ["x", None]}),
        ('{"user": {"a": 1}, "shop": {"b": 2}}', {"user.a": ["1"], "shop.b": ["2"]}),
    ],
)
def test_text_reads_as(file, text, columns):
    assert read_one(file(text)).columns == columns


def test_several_arrays_are_several_tables(file):
    tables = read_all(file('{"users": [{"a": 1}], "orders": [{"b": 2}]}'))
    assert {name: read.columns for name, read in tables.items()} == {"t.users": {"a": ["1"]}, "t.orders": {"b": ["2"]}}


def test_one_line_of_json_lines_is_one_record(file):
    assert read_one(file('{"id":1,"items":[{"a":2}]}\n', "t.jsonl")).columns == {"id": ["1"], "items": ['[{"a":2}]']}


@pytest.mark.parametrize(
    ("text", "malformed", "skipped"),
    [
        ('{"a":1}\n\n{"a":"cut\n7\n{"a":2}\n \n', [3, 4], [2, 6]),
        ('Export\n{"a":1}\n{"a":2}', [1], []),
        ('{"a":"c\n{"a":1}\n{"a":2}\n{"a"', [1, 4], []),
        ('[{"a":1},\nnull,\n{"a":2}]', [2], []),
    ],
)
def test_bad_lines_are_located(file, text, malformed, skipped):
    read = read_one(file(text))
    assert (read.columns, read.log.malformed.lines, read.log.skipped.lines) == ({"a": ["1", "2"]}, malformed, skipped)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "empty"),
        ("[]", "no records"),
        ('{"data": [], "count": 0}', "no records"),
        ("a,b\n1,2", "does not start with"),
        ('[{"a":1},\n{"a":', "line 2.*cut short"),
        ('[{"a":1},\n{"a":2},', "line 2.*cut short"),
        ('{"data": [\n{"a":1},\n{\n"a" 2}]}', "line 4.*expecting ':'"),
        ("[{'a': 1}]", "line 1.*double quotes"),
        ('[{"a":1}]]', "stray bracket"),
        ('[{"a":1}] {"a":2}', "line 1"),
        ("[" * 100_000, "64 levels"),
        ('{"a":1}\n{"a":2}\n{"a":' + "[" * 10**6 + "]" * 10**6 + "}", "64 levels"),
        ('{"a":1}\n{"a":2}\n' + '{"a":' * 70 + "1" + "}" * 70, "64 levels deep on line 3"),
        ("".join(f'{{"k{i}":1}}\n' for i in range(20_001)), "20,000 different keys"),
        ('{"a":1}\n{"a":2}\n{"a":"' + "x" * (17 << 20), "line 3 .* 16 MiB"),
        ('[{"a":"' + "x" * (17 << 20), "16 MiB"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(file, text, message):
    with pytest.raises(AssayError, match=message):
        read_all(file(text))


@pytest.mark.parametrize("around", [("", "\n", ""), ("[", ",\n", "]"), ('{"n":[1],"data":[', ",", '],"m":{}}')])
def test_a_large_file_with_a_late_key(file, around):
    start, separator, end = around
    texts = [f'], "{i}\\' + "." * 60 for i in range(60_000)]
    records = [json.dumps({"text": text}) for text in texts] + ['{"late": 1.0}']
    path = file(start + separator.join(records) + end)
    assert read_one(path).columns == {"text": [*texts, None], "late": [None] * len(texts) + ["1.0"]}
    assert read_one(path, sample=parse_sample("every_nth,2,20000")).columns["text"] == [texts[19_999], texts[39_999]]


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.text('\\"{}[],: u'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('ab"é:', min_size=1, max_size=2), inner),
    max_leaves=8,
)


def flattened(record, prefix=""):
    for key, value in record.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        elif value is not None:
            as_json = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
            yield prefix + key, value if isinstance(value, str) else as_json


@given(st.lists(st.dictionaries(st.sampled_from("abc"), values), min_size=2), st.sampled_from([None, 1]), st.booleans())
def test_cells_agree_with_the_standard_library(tmp_path, records, indent, ascii_only):
    records = [{"id": 1, **record} for record in records]
    path = tmp_path / "t.json"
    path.write_bytes("\n".join(json.dumps(r, indent=indent, ensure_ascii=ascii_only) for r in records).encode())
    rows = read_one(path, encoding="utf-8").table.to_pylist()
    assert [{k: v for k, v in row.items() if v is not None} for row in rows] == [dict(flattened(r)) for r in records]


@given(
    st.text('{}[],:"a1 \n\\', min_size=1, max_size=14), st.sampled_from(["", '{"a":', '[{"a":1},', '{"d":[{"a":1}]'])
)
def test_broken_text_is_read_or_refused(file, text, start):
    try:
        tables = read_all(file(start + text))
    except AssayError:
        return
    assert all(read.table.num_columns for read in tables.values())

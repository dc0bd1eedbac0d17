import bz2
import csv
import gzip
import io
import lzma

import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from reading import read_one

from assay import AssayError
from assay.sources import limits, text

BODY = "1,Ann,2.5\n2,Bo,3.5\n3,Cy,4.5\n"
CLEAN = {"id": ["1", "2", "3"], "name": ["Ann", "Bo", "Cy"], "size": ["2.5", "3.5", "4.5"]}
HEADER = "id,name,size\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_one(path, **options)

    return read


@pytest.mark.parametrize(
    ("content", "skipped"),
    [
        (HEADER + BODY, []),
        ((HEADER + BODY).replace(",", ";"), []),
        ((HEADER + BODY).replace(",", "\t"), []),
        ((HEADER + BODY).replace(",", "|"), []),
        ((HEADER + BODY).replace(",", ", "), []),
        ((HEADER + BODY).replace(",", ", ").replace("Bo", '"Bo"'), []),
        ((HEADER + BODY).replace("\n", "\r\n"), []),
        ((HEADER + BODY).replace("\n", "\r"), []),
        ((HEADER + BODY).replace("\n", "\r\n", 2), []),
        ((HEADER + BODY).replace("\n", "\r\r\n"), [2, 4, 6, 8]),
        ((HEADER + BODY).replace("\n", ",\n"), []),
        (HEADER + BODY.replace("\n", ",\n"), []),
        ("id,name,size,\n" + BODY, []),
        (",,,\n" + "".join(f",{line}\n" for line in (HEADER + BODY).split()), [1]),
        (HEADER + BODY.rstrip(), []),
        (" id , name ,size\n" + BODY, []),
        ("sep=;\n" + (HEADER + BODY).replace(",", ";"), [1]),
        ("Sizes\n" + HEADER + BODY, [1]),
        ("Sizes, by name\n\n" + HEADER + BODY, [1, 2]),
        ("Sizes,,\n,,\n" + HEADER + BODY, [1, 2]),
        ("A\nB\nC\nD\nE\nF\n" + HEADER + BODY, [1, 2, 3, 4, 5, 6]),
        ("# made: today\n# by: us, them, others\n" + HEADER + BODY, [1, 2]),
        ("# Sizes,,\n#,,\nColumn,1,2\n" + HEADER + BODY, [1, 2, 3]),
        ("Exported,2024-01-31\n\n" + HEADER + BODY, [1, 2]),
        ("Who,,Measures\n" + HEADER + BODY, [1]),
        (HEADER + "-,,cm\n" + BODY, [2]),
        (HEADER + "--,----,----\n" + BODY, [2]),
        ("+--+--+\n" + HEADER + "+--+--+\n" + BODY + "+--+--+\n", [1, 3, 7]),
        (HEADER + "Id,Your name,How tall?\n{q1},{q2},{q3}\n" + BODY, [2, 3]),
        ("# by Ann, of Finance, today\n" + HEADER + BODY, [1]),
        ("Account:,1\nFrom:,2024-01-01\nTo:,2024-01-31\nBy:,us\nOn:,paper\n\n" + HEADER + BODY, [1, 2, 3, 4, 5, 6]),
        ("Account,12345,x\nCurrency,EUR,y\n\n" + HEADER + BODY, [1, 2, 3]),
        (HEADER + BODY + "\n\n", [5, 6]),
        (HEADER + BODY + "  \n,,\n", [5, 6]),
        (HEADER + BODY + "Source: us, them\n", [5]),
        (HEADER + BODY + "\n* provisional,,\nmay change,,\n", [5, 6, 7]),
        ("# a, b, c\n#\n" * 150 + HEADER + BODY, list(range(1, 301))),
        ((HEADER + BODY).replace(",", " "), []),
        ('id  name  size \n 1  Ann    2.5\n 2  "Bo"     3.5 \n 3  Cy     4.5\n', []),
        (HEADER + BODY + "\x1a", [5]),
        (HEADER + BODY + '\nFootnotes:\n1,"Rounded, mostly."\n', [5, 6, 7]),
        (HEADER + BODY + "(3 rows)\n", [5]),
        (HEADER + BODY + "Total,,10.5\nNote: rounded\n", [5, 6]),
        (HEADER + "1,Ann,2.5\n" + HEADER + "2,Bo,3.5\n3,Cy,4.5\n", [3]),
    ],
)
def test_layouts_give_the_clean_table(read, content, skipped):
    got = read(content)
    assert (got.columns, got.log.skipped.lines, got.log.malformed.count) == (CLEAN, skipped, 0)


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (BODY, dict(zip(["column_1", "column_2", "column_3"], CLEAN.values(), strict=True))),
        ("a,A,a,\nw,x,y,1\n", {"a": ["w"], "A_2": ["x"], "a_3": ["y"], "column_4": ["1"]}),
        ("a,a,a_2\nx,y,1\n", {"a": ["x"], "a_3": ["y"], "a_2": ["1"]}),
        ("land,2023,2024\nNO,5.4,5.5\n", {"land": ["NO"], "2023": ["5.4"], "2024": ["5.5"]}),
        (",v\n0,x\n1,y\n", {"column_1": ["0", "1"], "v": ["x", "y"]}),
        ("a,b\nr1,1,2\nr2,3,4\n", {"column_1": ["r1", "r2"], "a": ["1", "3"], "b": ["2", "4"]}),
        (
            "k,2023,,2024,\n,m,f,m,f\nx,1,2,3,4\n",
            {"k": ["x"], "2023 m": ["1"], "2023 f": ["2"], "2024 m": ["3"], "2024 f": ["4"]},
        ),
        ('"a\nb",c\n1,2\n', {"a b": ["1"], "c": ["2"]}),
        ("g,2020,2021\nAT,1.5,2 p\nBE,:,3\n", {"g": ["AT", "BE"], "2020": ["1.5", ":"], "2021": ["2 p", "3"]}),
        ("name,,\nAnn,a,b\nBo,c,d\n", {"name": ["Ann", "Bo"], "column_2": ["a", "c"], "column_3": ["b", "d"]}),
        (",0,1\n0,1.5,2\n1,3.5,4\n", {"column_1": ["0", "1"], "0": ["1.5", "3.5"], "1": ["2", "4"]}),
        ("Ann,Rome\nBo,Oslo\nAnn,Rome\n", {"column_1": ["Ann", "Bo", "Ann"], "column_2": ["Rome", "Oslo", "Rome"]}),
        ("red\nblue\nred\n", {"column_1": ["red", "blue", "red"]}),
        ("A,NO9386011117947\nB,NO9386011117947\n", {"column_1": ["A", "B"], "column_2": ["NO9386011117947"] * 2}),
        ('"x" "y"\n"1" 1.5 "a b"\n"2" 2.5 "c"\n', {"column_1": ["1", "2"], "x": ["1.5", "2.5"], "y": ["a b", "c"]}),
        ('x\n1\n""\n\n3\n', {"x": ["1", "", "3"]}),
        ("a,b\n", {"a": [], "b": []}),
        ("a,b\nNA,n/a\n1,2\n3,4\n", {"a": ["NA", "1", "3"], "b": ["n/a", "2", "4"]}),
        ("a,b,c\nx,oops,\ny,2,\nz,3,5\n", {"a": ["x", "y", "z"], "b": ["oops", "2", "3"], "c": ["", "", "5"]}),
        ("name\nplain\nthis;that\n", {"name": ["plain", "this;that"]}),
        ("name\nSmith, Ann\nJones, Bo\n", {"name": ["Smith, Ann", "Jones, Bo"]}),
        ("home street name\n1 Elm Road\n2 Oak Lane\n", {"home street name": ["1 Elm Road", "2 Oak Lane"]}),
        ("price\n1,5\n2,25\n", {"price": ["1,5", "2,25"]}),
        ("a;b\n1,5;2,5\n3,5;4,5\n", {"a": ["1,5", "3,5"], "b": ["2,5", "4,5"]}),
        ("a,b\n1,x|y\n2,x|z\n", {"a": ["1", "2"], "b": ["x|y", "x|z"]}),
        ('a,b\n1,5" nail\n2,"x ""y"""\n', {"a": ["1", "2"], "b": ['5" nail', 'x "y"']}),
        ('a,b\n1,"x \\"y\\", z"\n', {"a": ["1"], "b": ['x "y", z']}),
        ('a,b\n"C:\\",1\n"D:\\x",2\n', {"a": ["C:\\", "D:\\x"], "b": ["1", "2"]}),
        ("a,b\n#x,1\ny,2\n", {"a": ["#x", "y"], "b": ["1", "2"]}),
        ("city,n\nOslo,1\nRome,2\nNew York,\n", {"city": ["Oslo", "Rome", "New York"], "n": ["1", "2", ""]}),
        (
            "n,t,o\n1,a,b\n2,a,b\n,call us,\n3,,\n",
            {"n": ["1", "2", "", "3"], "t": ["a", "a", "call us", ""], "o": ["b", "b", "", ""]},
        ),
        ("who,n\nAl Lee,1\nBo Li,2\n\nZoe Miller,\n", {"who": ["Al Lee", "Bo Li", "Zoe Miller"], "n": ["1", "2", ""]}),
        ("firm,n\nBP,1\nEni,2\nTotal,9\n", {"firm": ["BP", "Eni", "Total"], "n": ["1", "2", "9"]}),
    ],
)
def test_tables(read, content, columns):
    got = read(content)
    assert (got.columns, got.log.malformed.count) == (columns, 0)


@pytest.mark.parametrize(
    ("content", "kept", "malformed"),
    [
        ("a,b\n1,x\n2,x,y\n3\n4,x\n", ["1", "4"], [3, 4]),
        ("a,b\n1,x\n2,x,\n4,x\n", ["1", "4"], [3]),
        ('a,b\n1,"x\ny\nz"\n2\n3,x\n', ["1", "3"], [5]),
        ('a,b\n0,x\n1,"x\ny",z\n2,x,x\n3,x\n4,x\n', ["0", "3", "4"], [3, 5]),
        ('a,b\n1,x\n2,"open\n3,x\n4,x\n', ["1", "3", "4"], [3]),
        ('a,b\n1,x\n2,"open\n3,x\n4,"x"\n5,x\n', ["1", "3", "4", "5"], [3]),
        ('a,b\n1,x\n2,x\n3,"cut', ["1", "2"], [4]),
        ("a,b,c\n1,x,y\n2,x,y\n3,x", ["1", "2"], [4]),
    ],
)
def test_malformed_rows_are_located_and_hide_no_others(read, content, kept, malformed):
    got = read(content)
    assert (got.columns["a"], got.log.malformed.lines, got.log.skipped.lines) == (kept, malformed, [])


@pytest.mark.parametrize(
    "rows",
    [
        ["Ann,ann@a.com,(415) 555-2671", "Bo,bo@b.com,212-555-8834", "Cy,cy@c.com,512-555-9012"],
        ["Ann,ann@a.com,ask Bo", "Bo,bo@b.com,212-555-8834", "Cy,cy@c.com,512-555-9012"],
        ["Ann,Rome,(415) 555-2671", "Bo,Oslo,(212) 555-8834", "Cy,Bern,512-555-9012 x12", "Di,Riga,512-555-9013"],
        ["Ann,Rome,8273340708", "Bo,Oslo,627-706-9980", "Cy,Bern,946-817-5988"],
        ["Ann,1949-01-11,827-334-0708", "Bo,1942-06-15,6277069980", "Cy,1950-02-01,9468175988"],
    ],
)
def test_an_email_a_phone_or_a_date_above_its_like_is_data(read, rows):
    names = [row.partition(",")[0] for row in rows]
    assert read("\n".join(rows)).columns["column_1"] == names
    assert read("\n".join(["name,detail,phone", *rows])).columns["name"] == names


def test_notes_may_outnumber_the_rows(read):
    got = read(HEADER + BODY * 5 + "Source: us\n" + "and more words\n" * 100)
    assert (len(got.columns["id"]), got.log.skipped.count, got.log.malformed.count) == (15, 101, 0)


def test_a_second_table_is_named(read):
    assert "line 5" in read("id,amount\n1,2\n2,3\n\nname,city\nAnn,Rome\nBo,Oslo\n").log.notes[-1]


def test_options_overrule_detection(read):
    assert read("x,y,z\n" + HEADER + BODY, header_row=2).columns == CLEAN
    assert read(HEADER + BODY, header_row=0).columns["column_1"] == ["id", "1", "2", "3"]
    assert list(read(BODY, header_row=1).columns) == ["1", "Ann", "2.5"]
    assert read((HEADER + BODY).replace(",", "~"), delimiter="~").columns == CLEAN
    assert read("a,b\n1,Москва\n".encode("cp1251"), encoding="cp1251").columns["b"] == ["Москва"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("plain_rows", [0, 3_000])
def test_encodings(read, monkeypatch, encoding, plain_rows):
    monkeypatch.setattr(text, "CHUNK_BYTES", 4_001)
    got = read(("id,city\n" + "1,Oslo\n" * plain_rows + "2,Besançon – 5 €\n3,Zürich\n").encode(encoding))
    assert (list(got.columns), got.columns["city"][-2:]) == (["id", "city"], ["Besançon – 5 €", "Zürich"])


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("gzip", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zstd", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compression(read, name, pack):
    packed = pack((HEADER + BODY).encode())
    got = read(packed)
    assert (got.columns, got.log.reading.compression) == (CLEAN, name)
    with pytest.raises(AssayError, match="damaged or cut short"):
        read(packed[:-9])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\n \n,,\n", "empty"),
        (bytes(range(128)) * 9, "binary|--encoding"),
        (b"<!DOCTYPE html><html>", "HTML"),
        (b"name,city\n" + b"Ann,Rome,x\n" * 3, "No row .* has the 2 cells"),
        (b"%PDF-1.7", "PDF"),
        ("a,b\n1,Zürich\n".encode() * 9 + b"2,caf\xe9\n", "--encoding"),
        ("a,b\n1,Zürich\n".encode() + b"1,x\n" * 50_000 + b"2,caf\xe9\n", "line 50003 .*--encoding"),
        (",".join("x" * (limits.MAX_COLUMNS + 1)).encode(), "20,000"),
        (b"a,b\n1," + b"x" * (limits.MAX_LINE_BYTES + (9 << 20)), "16 MiB"),
        (b'a,b\n1,x\n2,"' + (b"x" * 999 + b"\n") * (limits.MAX_LINE_BYTES // 500), "line 3 .*does not close"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(read, content, cause):
    with pytest.raises(AssayError, match=cause):
        read(content)


def test_a_file_that_unpacks_too_far_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(AssayError, match="unpacks to more than"):
        read(bz2.compress(b"a,b\n" + b"1,x\n" * 500_000))


CELLS = st.text(st.sampled_from('ab1 ,;"\n\r\té東'), max_size=6)


@given(
    rows=st.lists(st.one_of(st.lists(CELLS, min_size=2, max_size=2), st.lists(CELLS, max_size=4)), max_size=40),
    delimiter=st.sampled_from(",;\t"),
    end=st.sampled_from(["\n", "\r\n"]),
    chunk=st.integers(1, 300),
)
def test_rows_and_lines_agree_with_pythons_csv_wherever_chunks_end(tmp_path_factory, rows, delimiter, end, chunk):
    rows = [["0", "x", "y"]] * 250 + [[str(number), *cells] for number, cells in enumerate(rows)] + [["9", "x", "y"]]
    written = io.StringIO(newline="")
    csv.writer(written, delimiter=delimiter, lineterminator="\r\n").writerows([["n", "a", "b"], *rows])
    content = written.getvalue().replace("\r\n", end)
    path = tmp_path_factory.mktemp("csv") / "t.csv"
    path.write_bytes(content.encode())

    reader = csv.reader(io.StringIO(content, newline=""), delimiter=delimiter)
    good, bad, line = [], [], 2
    next(reader)
    for cells in reader:
        good.append(cells) if len(cells) == 3 else bad.append(line)
        line = reader.line_num + 1
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "CHUNK_BYTES", chunk + 40)
        got = read_one(path)
    assert ([list(row) for row in zip(*got.columns.values(), strict=True)], got.log.malformed.lines) == (good, bad)


@given(st.text(st.sampled_from('a1 ,;"\n\n\r\\#é'), max_size=60))
@example(content="1\r ")
def test_any_text_is_read_or_refused(tmp_path_factory, content):
    path = tmp_path_factory.mktemp("csv") / "t.csv"
    path.write_bytes(content.encode())
    try:
        got = read_one(path)
    except AssayError:
        return
    lines = len(io.StringIO(content, newline="").readlines())
    assert got.table.num_rows + got.log.malformed.count + got.log.skipped.count <= lines

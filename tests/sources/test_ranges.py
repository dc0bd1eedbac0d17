"""A file that is cut into ranges of bytes anywhere reads as it does in one piece."""

import engines
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assay import AssayError
from assay.engine import Engine
from assay.progress import silent
from assay.sources import ReadContext, ReadOptions, find_one, load

ROWS = ["1,a,x", '2,"b\nc\n3,d,e\n",y', '4,"say ""hi""",z', "5,é,w", "", ",,", "6,short", "id,name,tag", '7,"a,b",v']
ENDINGS = [[], ["Total,,12"], ["", "Source: the ledger"], ['8,"never closed,x', "9,f,g"]]


def outcome(engine, path, **options):
    with engine:
        context = ReadContext(engine, ReadOptions(**options), silent)
        try:
            loaded = load(find_one(path, context), context)
        except AssayError as error:
            return str(error)
        loaded.log.notes.sort()
        return loaded.table.to_arrow().to_pydict(), loaded.log


@settings(max_examples=80)
@given(
    rows=st.lists(st.tuples(st.sampled_from(ROWS), st.sampled_from([1, 1, 2, 70])), max_size=8),
    ending=st.sampled_from(ENDINGS),
    end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]),
    options=st.sampled_from([{}, {}, {"fit_rows": True}, {"header_row": 0}, {"header_row": 1, "exact_layout": True}]),
    parts=st.integers(1, 9),
)
def test_any_ranges(tmp_path, monkeypatch, rows, ending, end, encoding, options, parts):
    monkeypatch.setattr(engines, "PARTS", parts)
    lines = ["id,name,tag", "0,z,z", "0,y,y", *(row for row, times in rows for _ in range(times)), *ending]
    (path := tmp_path / "t.csv").write_bytes(end.join(lines).encode(encoding))
    assert outcome(engines.parts_engine(), path, **options) == outcome(Engine(), path, **options)


@pytest.mark.parametrize(
    ("middle", "last", "expected"),
    [(b"\xa3", b"\xc3\xa9", ["£", "Ã©"]), (b"\xc3\xa9", b"\xe9", "line 903 is not valid utf-8")],
)
def test_the_first_letter_beyond_ascii_settles_the_encoding(tmp_path, monkeypatch, middle, last, expected):
    monkeypatch.setattr("assay.sources.text.CHUNK_BYTES", 500)
    filler = b"1,plain\n" * 450
    (path := tmp_path / "t.csv").write_bytes(
        b"n,word\n" + filler + b"2,no %b\n" % middle + filler + b"3,no %b\n" % last
    )
    found = outcome(engines.parts_engine(), path)
    assert found == outcome(Engine(), path)
    assert (
        expected in found if isinstance(found, str) else [word[3:] for word in found[0]["word"][450::451]] == expected
    )


@settings(max_examples=40)
@given(
    rows=st.lists(
        st.sampled_from(["1,a,x", "2,b\\\nc,y", "3,d\\,e,z", "4,f,\\\n\\\n", "5,g,\\\\", '6,"h,w']), max_size=9
    ),
    quote=st.sampled_from(["", '"']),
    parts=st.integers(1, 9),
)
def test_escaped_line_breaks(tmp_path, monkeypatch, rows, quote, parts):
    monkeypatch.setattr(engines, "PARTS", parts)
    (path := tmp_path / "t.csv").write_text("\n".join(["id,name,tag", "0,z,z", "0,y,y", *rows, ""]))
    options = {"quote": quote, "escape": "\\", "delimiter": ","}
    assert outcome(engines.parts_engine(), path, **options) == outcome(Engine(), path, **options)


@pytest.mark.parametrize("is_gone", [False, True])
@pytest.mark.parametrize(("name", "write"), [("t.csv", pyarrow.csv.write_csv), ("t.parquet", pq.write_table)])
def test_tasks_read_no_other_file_than_the_driver_saw(tmp_path, name, write, is_gone):
    write(pyarrow.table({"n": [1, 2, 3]}), path := tmp_path / name)
    write(pyarrow.table({"n": [7, 8, 9]}), other := tmp_path / "other")

    class Late(engines.InProcess):
        def start(self, parts):
            path.unlink(missing_ok=True)
            if not is_gone:
                path.symlink_to(other)
            return super().start(parts)

    with engines.parts_engine(backend=Late()) as engine:
        context = ReadContext(engine, ReadOptions(), silent)
        with pytest.raises(AssayError, match="changed or went away"):
            load(find_one(path, context), context).table.to_arrow()

import gzip
import os
from decimal import Decimal

import deltalake
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from capturing import Follower, rows_of, whole

from assay import reach
from assay.errors import AssayError
from assay.ingest.capture import files
from assay.ingest.group import TableError


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(files, "QUIET_SECONDS", 0)


class Folder:
    def __init__(self, path, **settings):
        self.path, self.cursor = path, None
        self.follower = Follower(path, {"name": "t", "mode": "files", **settings})

    def write(self, name, content, modified=None):
        (path := self.path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if modified:
            os.utime(path, (modified, modified))

    def read(self, meanwhile=None):
        with self.follower.snapshot() as snapshot:
            if meanwhile:
                meanwhile()
            self.reading = snapshot.read(self.follower.group.tables[0], self.cursor)
            rows = {part.file: pa.Table.from_batches(part.batches, self.reading.schema) for part in self.reading.parts}
        self.cursor = self.reading.cursor()
        return {name: [tuple(row.values()) for row in table.to_pylist()] for name, table in rows.items()}


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def test_new_changed_and_removed_files(folder):
    folder.write("t/b.csv", "id,code\n1,007\n", modified=1000)
    folder.write("t/2024/a.csv.gz", gzip.compress(b"id;code\n2;008\n"), modified=2000)
    for ignored in ("t/.hidden.csv", "t/_temporary/a.csv", "t/c.csv.part", "t/notes.md", "other.csv"):
        folder.write(ignored, "id,code\n9,9\n")
    assert list(folder.read().items()) == [("t/b.csv", [("1", "007")]), ("t/2024/a.csv.gz", [("2", "008")])]
    assert folder.read() == {}
    assert folder.reading.schema.names == ["id", "code"]
    folder.write("t/b.csv", "id,code\n1,009\n", modified=1000)
    folder.write("t/late.csv", "id,code\n3,010\n", modified=5)
    (folder.path / "t/2024/a.csv.gz").unlink()
    assert folder.read() == {"t/late.csv": [("3", "010")], "t/b.csv": [("1", "009")]}
    assert folder.reading.gone == ["t/2024/a.csv.gz"]


def test_columns_are_matched_by_name_and_cells_stay_as_typed(folder):
    folder.write("t/a.csv", "id,day\n1,01/02/2024\n", modified=1)
    folder.write("t/b.csv", "Day;price;ID\n03/02/2024;1,50;2\n", modified=2)
    folder.write("t/c.csv", "", modified=3)
    assert list(folder.read().values()) == [[("1", "01/02/2024", None)], [("2", "03/02/2024", "1,50")], []]


def test_a_file_that_is_still_being_written_waits_for_the_next_run(folder):
    folder.write("t/a.csv", "id,state\n1,new\n")
    folder.write("t/b.csv", "id,state\n2,ne")
    assert list(folder.read(meanwhile=lambda: folder.write("t/b.csv", "id,state\n2,new\n3,n"))) == ["t/a.csv"]
    assert "t/b.csv is still being written" in folder.reading.notes[0]
    folder.write("t/b.csv", "id,state\n2,new\n3,new\n")
    assert folder.read() == {"t/b.csv": [("2", "new"), ("3", "new")]}


@pytest.mark.parametrize("change", [lambda path: path.write_text("id\n1\n2\n"), lambda path: path.unlink()])
def test_a_file_that_changes_under_the_read_stops_the_table(folder, change):
    folder.write("t.csv", "id\n1\n")
    with folder.follower.snapshot() as snapshot:
        reading = snapshot.read(folder.follower.group.tables[0], None)
        change(folder.path / "t.csv")
        with pytest.raises(TableError, match=r"t\.csv changed while it was being read"):
            rows_of(reading)


def test_malformed_rows_stop_the_table_unless_allowed(folder):
    folder.write("t.csv", "id,state\n1,new\n2,a,b\n3,new\n4,new\n")
    with pytest.raises(TableError, match=r"t\.csv has 1 malformed row, on line 3.*max_malformed: 1"):
        folder.read()
    lenient = Folder(folder.path, read={"max_malformed": 1})
    assert len(lenient.read()["t.csv"]) == 3
    assert "on line 3" in lenient.reading.notes[0]


def test_a_pattern_and_options_are_followed(tmp_path):
    folder = Folder(tmp_path, files="in/**/o_*.txt", read={"delimiter": "tab", "header": False})
    folder.write("in/x/o_1.txt", "a,b\tc\n")
    folder.write("in/p_1.txt", "d\te\n")
    assert folder.read() == {"in/x/o_1.txt": [("a,b", "c")]}


def test_typed_files_arrive_in_types_of_delta(folder):
    (folder.path / "t/year=2024").mkdir(parents=True)
    first = {"n": pa.array([200], pa.uint8()), "big": pa.array([2**64 - 1], pa.uint64()), "d": [Decimal("1.25")]}
    pq.write_table(pa.table(first), folder.path / "t/year=2024/a.parquet")
    pq.write_table(pa.table({"n": [2**40], "d": [Decimal("1000.5")]}), folder.path / "t/b.parquet")
    types, values = whole(folder.path)
    assert types == {"n": pa.int64(), "big": pa.decimal128(20), "d": pa.decimal128(6, 2), "year": pa.string()}
    assert set(zip(*map(values.get, ["n", "big", "d", "year"]), strict=True)) == {
        (200, 2**64 - 1, Decimal("1.25"), "2024"),
        (2**40, None, Decimal("1000.5"), None),
    }
    pq.write_table(pa.table({"n": [1], "at": pa.array([1], pa.timestamp("ns"))}), folder.path / "t/c.parquet")
    with pytest.raises(TableError, match="'at' has times finer"):
        folder.read()


def test_a_delta_table_counts_as_one_file(folder):
    for number in (1, 2):
        deltalake.write_deltalake(folder.path / "t", pa.table({"id": [number]}), mode="overwrite")
        assert folder.read() == {"t": [(number,)]}


def test_a_missing_folder_is_not_an_empty_one(tmp_path):
    folder = Folder(tmp_path / "share")
    folder.write("t.csv", "id\n1\n")
    folder.read()
    folder.path.rename(tmp_path / "away")
    with pytest.raises(AssayError, match="cannot be read"):
        folder.read()


def test_files_stay_within_reach(tmp_path, monkeypatch):
    class Confined(reach.Reach):
        def admit(self, source):
            if not source.resolve().is_relative_to(tmp_path / "in"):
                raise AssayError("Out of reach.")

    (tmp_path / "outside.csv").write_text("id\n1\n")
    (tmp_path / "in").mkdir()
    (tmp_path / "in/t.csv").symlink_to(tmp_path / "outside.csv")
    with pytest.raises(TableError, match="leaves the source's folder"):
        Folder(tmp_path / "in", files="../*.csv").read()
    monkeypatch.setattr(reach, "current", Confined())
    with pytest.raises(AssayError, match="Out of reach"):
        Folder(tmp_path / "in").read()


def test_a_formula_without_a_result_stops_the_table(tmp_path):
    book = openpyxl.Workbook()
    for row in [["n", "double"], [1, "=A2*2"]]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    os.utime(tmp_path / "t.xlsx", (0, 0))
    with pytest.raises(TableError, match="'double' holds formulas that were never calculated"):
        Folder(tmp_path, files="*.xlsx").read()

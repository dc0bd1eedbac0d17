"""Tables that are made of files."""

import itertools
import os

import pytest
from ingesting import Site

from assay.ingest import api

TIMES = itertools.count(1_700_000_000, 100)


@pytest.fixture
def drop(tmp_path):
    (tmp_path / "in/orders").mkdir(parents=True)
    return Site(tmp_path / "in", str(tmp_path / "lake")).group("{name: orders, mode: files}")


def put(site, name, text):
    (path := site.db / "orders" / name).write_text(text)
    os.utime(path, (time := next(TIMES), time))


def test_a_changed_file_replaces_its_own_rows(drop):
    put(drop, "a.csv", "id,state\n007,open\n007,open\n")
    put(drop, "b.csv", "id,state\n2,open\n")
    drop.run()
    put(drop, "b.csv", "id,state\n2,paid\n")
    drop.run("cdc")
    put(drop, "c.csv", "note;id\nfragile;3\n")
    assert drop.run().tables[0].read == 1
    assert drop.rows("id, state, note") == [*[("007", "open", None)] * 2, ("2", "paid", None), ("3", None, "fragile")]
    assert api.verify(drop.copy).passed
    files = drop.data_files()
    assert drop.run().switch is None
    put(drop, "c.csv", "note;id\nfragile;3\n")
    assert (drop.run().switch, drop.data_files()) == (None, files)


@pytest.mark.parametrize(("deletes", "left"), [("false", ["1", "2"]), ("true", ["2"])])
def test_a_removed_files_rows_go_only_if_asked(drop, deletes, left):
    put(drop, "a.csv", "id,state\n1,open\n")
    put(drop, "b.csv", "id,state\n2,open\n")
    drop.group(f"{{name: orders, mode: files, deletes: {deletes}}}").run()
    (drop.db / "orders/a.csv").unlink()
    drop.run()
    assert [key for key, _ in drop.rows()] == left
    assert api.verify(drop.copy).passed


def test_a_moved_file_keeps_its_rows_once_and_one_that_only_looks_like_it_replaces_none(drop):
    put(drop, "a.csv", "id,state\n1,open\n")
    drop.run()
    (folder := drop.db / "orders/done").mkdir()
    time = (drop.db / "orders/a.csv").rename(folder / "a.csv").stat().st_mtime
    drop.run()
    assert drop.rows() == [("1", "open")]
    (folder / "a.csv").unlink()
    put(drop, "b.csv", "id,state\n2,open\n")
    os.utime(drop.db / "orders/b.csv", (time, time))
    drop.run()
    assert drop.rows() == [("1", "open"), ("2", "open")]


def test_a_group_does_not_take_in_its_own_target(drop):
    put(drop, "a.csv", "id,state\n1,open\n")
    drop.target = str(drop.db / "orders/lake")
    drop.run()
    assert "own target" in drop.attempt().error
    assert drop.rows() == [("1", "open")]


def test_a_watermark_on_files_misses_nothing_however_it_is_spelt(drop):
    drop.group("{name: orders, mode: watermark, key: id, watermark: at}")
    for rows in ("1,open,03/04/2024\n2,open,5 May 2024", "1,paid,04/03/2024\n3,open,"):
        put(drop, "a.csv", f"id,state,at\n{rows}\n")
        drop.run()
    assert drop.rows() == [("1", "paid"), ("2", "open"), ("3", "open")]


def test_plain_endings_are_read_and_other_files_are_named(drop):
    for name in ("1.csv", "2.txt", "3.dat", "4", "5.zip", "README.txt"):
        put(drop, name, f"id\tstate\n{name}\topen\n")
    [counts] = drop.run().tables
    assert counts.rows == 4
    assert "orders/5.zip, orders/README.txt" in counts.notes[0]
    assert api.verify(drop.copy).tables[0].notes == counts.notes


def test_a_run_tells_what_the_reader_left_out_or_decided(drop):
    put(drop, "a.csv", "Orders of March\n\nid,state\n1,open\n2,paid\n")
    (drop.db / "orders/b.csv").write_text("id,state\n3,payé\n4,expédié\n", "cp1252")
    notes = " ".join(drop.run().tables[0].notes)
    assert "a.csv: Lines that were not taken for rows, such as titles and empty lines: 1, 2." in notes
    assert "b.csv: It was read as" in notes
    assert drop.rows() == [("1", "open"), ("2", "paid"), ("3", "payé"), ("4", "expédié")]


def test_notes_beyond_those_that_a_result_holds_are_in_the_log(drop):
    for number in range(12):
        put(drop, f"{number}.csv", f"id,state\n{number},open\n\n{number},paid\n")
    lines = []
    assert "in the run's log" in drop.run(log=lines.append).tables[0].notes[-1]
    assert sum("not taken for rows" in line for line in lines) == 12


def test_a_file_without_its_header_stops_the_table(drop):
    put(drop, "1.csv", "id,name,amount\n1,Ann,5\n")
    put(drop, "2.csv", "4,Di,8\n")
    assert "2.csv shares no column" in drop.attempt().error


def test_a_failed_export_or_a_missing_folder_removes_no_row(drop):
    put(drop, "a.csv", "id,state\n1,open\n")
    drop.group("{name: orders, mode: files, deletes: true}").run()
    put(drop, "a.csv", "")
    assert "has no bytes" in drop.run().tables[0].notes[0]
    (drop.db / "orders").rename(drop.db / "away")
    assert "Bring them back" in drop.attempt().error
    assert drop.rows() == [("1", "open")]


def test_a_late_file_with_an_earlier_date_undoes_nothing_and_an_archived_one_fails_no_verify(drop):
    put(drop, "2024-02.csv", "id,state\n1,new\n")
    drop.group("{name: orders, mode: files, key: id}").run()
    put(drop, "2024-01.csv", "id,state\n1,old\n2,old\n")
    drop.run()
    (drop.db / "orders/2024-02.csv").unlink()
    drop.run()
    assert drop.rows() == [("1", "new"), ("2", "old")]
    assert api.verify(drop.copy).passed


def test_with_a_key_the_latest_file_wins(drop):
    put(drop, "z.csv", "id,state\n1,open\n2,open\n")
    put(drop, "y.csv", "id,state\n2,paid\n")
    drop.group("{name: orders, mode: files, key: id, history: true}").run()
    drop.run()
    put(drop, "x.csv", "id,state\n1,sent\n")
    drop.run()
    assert drop.rows() == [("1", "sent"), ("2", "paid")]
    assert len(drop.rows(table="orders_history")) == 3
    assert api.verify(drop.copy).passed
    put(drop, "w.csv", "id,state\n3,open\n3,paid\n")
    assert "w.csv: id = 3" in drop.attempt().error

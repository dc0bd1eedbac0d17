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
    assert "w.csv: id = '3'" in drop.attempt().error

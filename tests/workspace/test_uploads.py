"""No uploaded version is lost, whatever follows it."""

import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from assay.errors import AssayError
from assay.workspace.model import Caller, ConflictError, NotFoundError
from assay.workspace.runs import queue
from assay.workspace.runs.orders import RunOutcome
from assay.workspace.service import Service
from assay.workspace.store.schema.runs import runs
from assay.workspace.tables.upload_versions import version_before
from assay.workspace.tables.uploads import arrival_folder
from assay.workspace.upgrades import open_database


@pytest.fixture
def operator(database):
    return Service(database, Caller("olga", "operator"))


def upload(operator, text, replacing=None, name="t.csv"):
    with arrival_folder(operator.upload_folder()) as aside:
        (received := Path(aside, "received")).write_text(text)
        return operator.keep_upload(received, name, replacing)


def restorable(operator, table="t.csv"):
    """The text of each version, oldest first."""
    texts = []
    for version in reversed(operator.upload_versions(table)):
        operator.restore_upload(table, version.number)
        texts.append((operator.upload_folder() / table).read_text())
    return texts


def test_a_failed_analysis_loses_no_version(operator, database):
    upload(operator, "a\n1\n")
    upload(operator, "a\n2\n", "t.csv")
    (run,) = operator.analyse_tables("uploads", ["t.csv"])
    with database.transaction() as connection:
        queue.end(connection, runs.c.id == run.id, RunOutcome("failed", "A rule cannot be evaluated."))
    upload(operator, "a\n3\n", "t.csv")
    before = version_before(operator.upload_versions("t.csv"))
    for _ in range(2):
        operator.restore_upload("t.csv", before.number)
        assert (operator.upload_folder() / "t.csv").read_text() == "a\n2\n"
    assert restorable(operator) == ["a\n1\n", "a\n2\n", "a\n3\n"]


def test_every_upload_outlasts_any_later_change(operator):
    chance, uploaded, file = random.Random(1), ["a\n"], operator.upload_folder() / "t.csv"
    upload(operator, uploaded[0])
    for step in range(1, 40):
        match chance.choice(["upload", "restore", "write over", "remove"]):
            case "upload":
                uploaded.append("a\n" + "1\n" * step)
                upload(operator, uploaded[-1], "t.csv")
            case "restore":
                operator.restore_upload("t.csv", chance.choice(operator.upload_versions("t.csv")).number)
            case "write over":
                file.write_text("another program's")
            case "remove":
                file.unlink(missing_ok=True)
    assert [text for text in restorable(operator) if text != "another program's"] == uploaded


def test_uploads_at_once_are_all_kept(operator):
    texts = [f"a\n{n}\n" for n in range(8)]
    with ThreadPoolExecutor(4) as threads:
        names = list(threads.map(lambda text: upload(operator, text), texts))
        list(threads.map(lambda text: upload(operator, text + "9\n", "t.csv"), texts))
    assert [restorable(operator, name)[0] for name in names] == texts
    assert sorted(restorable(operator)[1:]) == [text + "9\n" for text in texts]


def test_the_two_versions_of_an_earlier_release_are_kept(operator):
    (earlier := operator.upload_folder() / ".assay-earlier").mkdir()
    (earlier / "t.csv").write_text("a\n")
    (earlier.parent / "t.csv").write_text("a\n1\n")
    assert version_before(operator.upload_versions("t.csv")).number == 0
    upload(operator, "a\n2\n", "t.csv")
    assert restorable(operator) == ["a\n", "a\n1\n", "a\n2\n"]
    operator.remove_upload("t.csv")
    assert [path for path in earlier.parent.rglob("*") if path.is_file()] == []


def test_only_a_version_that_is_not_in_use_can_be_deleted(operator):
    upload(operator, "a\n")
    upload(operator, "a\n1\n", "t.csv")
    with pytest.raises(ConflictError, match="in use"):
        operator.remove_upload_version("t.csv", 2)
    operator.remove_upload_version("t.csv", 1)
    for table, version in [("t.csv", 1), ("../t.csv", 2), ("..", 2), ("", 2), ("t" * 300, 2)]:
        with pytest.raises(NotFoundError):
            operator.restore_upload(table, version)
    assert restorable(operator) == ["a\n1\n"]


def test_deleting_a_table_ends_its_analyses(operator):
    names = [upload(operator, "a\n1\n") for _ in range(2)]
    queued = [operator.analyse_tables("uploads", [name])[0] for name in (names[0], *names)]
    operator.remove_upload(names[0])
    assert [operator.get_run(run.id).status for run in queued] == ["cancelled", "cancelled", "queued"]


def test_an_upgrade_keeps_the_file_in_use_as_a_version(operator, database):
    upload(operator, "a\n2\n")
    shutil.rmtree((folder := operator.upload_folder()) / ".assay-versions")
    (folder / ".assay-earlier").mkdir()
    (folder / ".assay-earlier" / "t.csv").write_text("a\n1\n1\n")
    (folder / "not uploaded.csv").write_text("a\n")
    with database.transaction() as connection:
        connection.exec_driver_sql("INSERT INTO pending_upgrades VALUES ('keep_uploads')")
    open_database().close()
    assert [(each.number, each.is_current) for each in operator.upload_versions("t.csv")] == [(1, True), (0, False)]
    assert operator.upload_versions("not uploaded.csv") == []
    (folder / "t.csv").write_text("a job's output")
    assert restorable(operator) == ["a\n1\n1\n", "a\n2\n"]


def test_a_document_is_refused_and_a_deleted_table_leaves_no_trace(operator):
    with pytest.raises(AssayError, match=r"A \.pdf file is not a table"):
        upload(operator, "%PDF-", name="invoice.PDF")
    tables = [upload(operator, "a\n1\n") for _ in range(2)]
    operator.add_project("P")
    assert [each.table for each in operator.register_tables("P", "uploads")] == sorted(tables)
    operator.search_keys("uploads", tables)
    operator.remove_upload(tables[0])
    assert [each.table for each in operator.project_tables("P")] == tables[1:]
    assert operator.table_state("uploads", tables[1]).keys is None

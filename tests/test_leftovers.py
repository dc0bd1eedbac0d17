"""What a killed process leaves is cleared by the next, and nothing else is."""

import contextlib
import os
import subprocess
import sys
import tempfile

import pytest
from commands import assay

from assay import AssayError, leftovers
from assay.files import write_texts
from assay.workspace.upgrades import open_database

BUSY = """
import pathlib, sys
from assay.engine.storage import TableStorage
from assay.files import replacing

(storage := TableStorage(0)).new_path().write_text("spilled rows")
with replacing(pathlib.Path(sys.argv[1])) as aside:
    aside.write_text("half of the rows")
    print(flush=True)
    input()
"""


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@contextlib.contextmanager
def busy(output):
    """It is killed at the end of the block."""
    with subprocess.Popen([sys.executable, "-c", BUSY, output], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        try:
            yield
        finally:
            run.kill()


def rows_in(folder):
    return sorted(text for file in folder.rglob("*") if file.is_file() and (text := file.read_text()).endswith("rows"))


def test_the_next_command_clears_up_after_a_killed_one_but_not_after_a_live_one(tmp_path, temporary):
    (output := tmp_path / "out.csv").write_text("as it was")
    with busy(output):
        leftovers.sweep()
        assert rows_in(tmp_path) == ["half of the rows", "spilled rows"]
    assay("--version")
    assert sorted(tmp_path.rglob("*")) == [output, temporary]
    assert output.read_text() == "as it was"


def test_another_user_s_leftovers_stay(tmp_path, temporary, monkeypatch):
    with busy(tmp_path / "out.csv"):
        pass
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    leftovers.sweep()
    assert rows_in(tmp_path) == ["half of the rows", "spilled rows"]


def test_files_that_only_look_like_journals_are_not_followed(tmp_path, temporary):
    (kept := tmp_path / "assay-notes").mkdir()
    (listing := tmp_path / "listing").write_bytes(bytes(kept) + b"\0")
    (temporary / "assay-journal-1").symlink_to(listing)
    (temporary / "assay-journal-2").hardlink_to(listing)
    (temporary / "assay-journal-3").write_bytes(bytes(tmp_path) + b"\0")
    (temporary / "assay-journal-4").mkdir()
    os.mkfifo(temporary / "assay-journal-5")
    leftovers.sweep()
    assert kept.is_dir()


def test_an_output_needs_no_temporary_folder(tmp_path, temporary):
    temporary.rmdir()
    write_texts({tmp_path / "out.txt": "whole"})
    assert [file.read_text() for file in tmp_path.iterdir()] == ["whole"]


def test_without_locks_outputs_work_and_a_workspace_is_refused(tmp_path, temporary, monkeypatch):
    monkeypatch.setitem(sys.modules, "fcntl", None)  # as on Windows
    leftovers.sweep()
    write_texts({tmp_path / "out.txt": "whole"})
    with pytest.raises(AssayError, match="needs Linux or macOS"):
        open_database(tmp_path / "home")
    assert sorted(file.name for file in tmp_path.rglob("*")) == ["out.txt", "temporary"]

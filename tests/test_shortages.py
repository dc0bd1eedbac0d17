"""Running out of memory, of disk space or of a reader."""

import contextlib
import os
import resource
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from commands import ASSAY, ROOT, assay

from assay import AssayError, run
from assay.engine import Engine
from assay.engine.binder import QueryError, attempt
from assay.engine.storage import StoredTable, TableStorage
from assay.files import replacing
from assay.shortages import shortage_behind

EXAMPLE = ROOT / "examples/customers.csv"
TOO_MUCH = 2**60


def limited(kind, size):
    return lambda: resource.setrlimit(kind, (size, size))


@contextlib.contextmanager
def small_disk():
    """No file can grow past 1 MB."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def in_a_kernel(engine):
    list(engine.map(lambda size: np.empty(size, np.uint8), [TOO_MUCH]))


def in_a_scan(engine):
    batches = (pa.allocate_buffer(TOO_MUCH) for _ in "x")
    attempt(engine, "FROM t", t=pa.RecordBatchReader.from_batches(pa.schema([("a", pa.int8())]), batches))


def in_a_thread(engine):
    before = threading.stack_size(TOO_MUCH)
    try:
        list(engine.map(str, [1, 2]))
    finally:
        threading.stack_size(before)


def blamed_on_the_file(engine):
    try:
        pa.allocate_buffer(TOO_MUCH)
    except pa.ArrowException:
        raise AssayError("The file is damaged.") from None


@pytest.mark.parametrize("work", [in_a_kernel, in_a_scan, in_a_thread, blamed_on_the_file])
def test_a_failed_allocation_is_an_assay_error(work):
    with pytest.raises(AssayError, match=r"^Assay ran out of memory"), Engine() as engine:
        work(engine)


def test_a_failed_allocation_leaves_no_output(tmp_path):
    with pytest.raises(AssayError, match="ran out of memory"), replacing(tmp_path / "out.html"):
        bytearray(TOO_MUCH)
    assert list(tmp_path.iterdir()) == []


def test_sql_that_cannot_spill_asks_for_more_memory():
    with Engine(200 * 10**6) as engine, pytest.raises(AssayError, match=r"Raise --memory\.$"):
        attempt(engine, "SELECT list(i) FROM range(30000000) t(i)")


def test_a_cell_that_speaks_of_memory_is_no_shortage():
    with pytest.raises(QueryError, match="conversion error"), Engine() as engine:
        attempt(engine, "SELECT a::INT FROM t", t=pa.table({"a": ["Out of Memory Error: failed to offload"]}))


def test_a_message_that_adds_to_a_shortage_is_kept():
    def write_two():
        try:
            with Engine() as engine:
                in_a_kernel(engine)
        except AssayError as error:
            raise AssayError(f"{error} Already written: a.csv.") from None

    with pytest.raises(AssayError, match="Already written") as raised:
        write_two()
    assert shortage_behind(raised.value) is None


def test_no_room_to_spill_is_not_blamed_on_the_output(tmp_path):
    rows = pa.record_batch({"n": np.arange(10**6)})
    with (
        pytest.raises(AssayError, match=r"^There is no room left for temporary files in .* set TMPDIR"),
        contextlib.closing(TableStorage(0)) as storage,
        replacing(tmp_path / "out.csv"),
        small_disk(),
    ):
        StoredTable(storage, rows.schema, [rows])


@pytest.mark.parametrize("rows", [100_000, 200_000], ids=["at the commit", "amid the rows"])
def test_a_full_disk_under_a_duckdb_file_is_not_blamed_on_a_column(tmp_path, rows):
    numbers = np.random.default_rng(1).integers(2**62, size=(2, rows))
    pq.write_table(pa.table(list(numbers), ["a", "b"]), tmp_path / "in.parquet")
    steps = "[{use: read, source: in.parquet}, {use: write-table, to: out.duckdb, table: t, mode: append}]"
    (tmp_path / "job.yaml").write_text(f"steps: {steps}")
    with pytest.raises(AssayError, match=r"Cannot write to \S*out\.duckdb: File too large\.$"), small_disk():
        run(tmp_path / "job.yaml")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["in.parquet", "job.yaml"]


def test_no_room_for_sql_to_spill():
    with pytest.raises(AssayError, match="no room left for temporary"), Engine(200 * 10**6) as engine, small_disk():
        attempt(engine, "SELECT count(DISTINCT hash(i)) FROM range(20000000) t(i)")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_command_under_ulimit_works_or_says_why_not():
    assay("check", EXAMPLE, preexec_fn=limited(resource.RLIMIT_AS, 700 * 10**6))
    done = assay("check", EXAMPLE, status=2, preexec_fn=limited(resource.RLIMIT_AS, 60 * 10**6))
    assert done.stderr.startswith("assay: Assay ran out of memory")
    assert done.stderr.count("\n") == 1


def test_a_library_that_aborts_under_ulimit_ends_the_command_with_status_2():
    code = "from assay.cli import run_command; run_command('assay', 'os:abort')"
    limit = limited(resource.RLIMIT_AS, 10**9)
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, preexec_fn=limit)
    assert (done.returncode, "ran out of memory" in done.stderr) == (2, True)


PRINTING = {
    "print": [str(Path(ASSAY).with_name("IAAdmin")), "-h"],
    "click": [ASSAY, "--version"],
    "rich": [ASSAY, "profile", EXAMPLE],
}


@pytest.mark.parametrize("command", PRINTING.values(), ids=PRINTING)
def test_a_closed_pipe_ends_a_command_quietly_and_is_no_verdict(command):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (141, "")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /dev/full")
def test_full_standard_streams():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(PRINTING["print"], stdout=full, stderr=subprocess.PIPE, text=True)
        assert done.stderr == "IAAdmin: Cannot write to standard output: No space left on device.\n"
        assert done.returncode == subprocess.run([ASSAY, "nonsense"], stderr=full).returncode == 2


def test_closed_standard_streams():
    assert subprocess.run(PRINTING["click"], preexec_fn=lambda: os.closerange(0, 3)).returncode == 0

"""Cancelling and crashes, with real processes and real kills."""

import contextlib
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from running import ENDLESS, add_job, database_file, ended, log_of, people, read, remote, until, working, write

from assay import leftovers
from assay.workspace.runs import queue
from assay.workspace.runs.orders import Limits, RunOutcome
from assay.workspace.store.schema.runs import runs
from assay.workspace.worker.launcher import Launcher
from assay.workspace.worker.supervisor import Attendant
from assay.workspace.worker.worker import Worker, run_here

LEASE = 1.5
OPENING = "import signal; from assay.workspace import connect; from assay.workspace.worker import worker; "
OPENING += "service = connect.connect(); "
OPENING += "signal.signal(signal.SIGINT, signal.default_int_handler); "  # A shell's background jobs ignore it.
WORKER = OPENING + f"worker.Worker(service.database, 1, lease={LEASE}).start(); signal.pause()"
COMMAND = OPENING + f"worker.run_here(service, [service.submit_job(j) for j in ('Stuck', 'Copy')], lease={LEASE})"
on_sqlite = pytest.mark.parametrize("home", ["sqlite"], indirect=True)


@pytest.fixture(scope="module")
def spill(tmp_path_factory):
    """The runs' temporary folder. It is the same for all these tests, so that they can share a launcher."""
    return tmp_path_factory.mktemp("spill")


@pytest.fixture(autouse=True)
def stuck(service, files, spill, tmp_path, monkeypatch):
    """The job `Stuck` writes one file aside, and then reads a view that never ends."""
    (tmp_path / "spill").symlink_to(spill)
    monkeypatch.setenv("TMPDIR", str(spill))
    service.add_source("stuck", database_file(tmp_path / "stuck.sqlite", f"create view endless as {ENDLESS}"))
    rules = {"rules.yaml": "rules: [{column: city, references: {source: stuck, column: city}}]"}
    copying = read(people(files / "people.csv")), write(files / "out.csv")
    add_job(service, "Stuck", *copying, {"use": "check", "rules": "rules.yaml"}, files=rules)
    add_job(service, "Copy", copying[0], write(files / "copy.csv"))
    (files / "out.csv").write_text("as it was")


def under_way(service, files):
    until(lambda: any(files.glob(".*out.csv")) and (runs := service.list_runs(name="Stuck")) and runs[0].progress)
    return service.list_runs(name="Stuck")[0]


def leftovers_in(files):
    assert (files / "out.csv").read_text() == "as it was"
    return [*files.glob(".*"), *files.parent.glob("spill/*"), *files.parent.glob("home/running/*")]


@contextlib.contextmanager
def process(code):
    with subprocess.Popen([sys.executable, "-c", code], start_new_session=True) as started:
        try:
            yield started
        finally:
            started.kill()


def descendants(pid):
    listed = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, check=False).stdout.split()
    return [each for child in map(int, listed) for each in (child, *descendants(child))]


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, check=False).stdout.strip()
    return state[:1] not in (b"", b"Z")


def test_cancelling_frees_the_slot_and_leaves_nothing(service, files):
    olga = remote(service)
    first, second, third = (olga.submit_job(job) for job in ("Stuck", "Stuck", "Copy"))
    assert olga.cancel_run(second.id).status == "cancelled"
    with working(service.database, 1):
        until(lambda: olga.get_run(first.id).progress and leftovers_in(files))
        cancelled = olga.cancel_run(first.id)
        assert (cancelled.status, cancelled.records) == ("cancelled", None)
        assert 0 < cancelled.progress < 100
        assert ended(olga, third).status == "succeeded"
        assert not leftovers_in(files)
        last = olga.submit_job("Stuck")
        under_way(service, files)
    assert olga.cancel_run(first.id) == cancelled
    assert olga.get_run(second.id).started is None
    assert "olga asked to cancel" in log_of(olga, first)
    assert "was stopped" in olga.get_run(last.id).error
    assert not leftovers_in(files)


@pytest.mark.parametrize(
    ("home", "victims"), [("postgres", "the worker's group"), ("sqlite", "every process")], indirect=["home"]
)
def test_a_killed_worker_loses_no_queued_run_and_leaves_nothing(service, files, victims):
    run, queued = (remote(service).submit_job(job) for job in ("Stuck", "Copy"))
    with process(WORKER) as worker:
        under_way(service, files)
        family = descendants(worker.pid)
        if victims == "every process":
            for how in (signal.SIGSTOP, signal.SIGKILL):
                for pid in (worker.pid, *family):
                    os.kill(pid, how)
        else:
            os.killpg(worker.pid, signal.SIGKILL)
    until(lambda: not any(map(is_alive, family)))
    assert bool(leftovers_in(files)) == (victims == "every process")
    assert "worker died" in ended(service, run).error
    assert service.get_run(queued.id).status == "queued"
    with working(service.database):
        assert ended(service, queued).status == "succeeded"
    assert not leftovers_in(files)
    assert log_of(service, run).count("Started") == 1


@on_sqlite
def test_a_worker_outlives_its_runs_and_its_launcher(service, files):
    with process(WORKER) as worker:
        for victim in (2, 1):  # the run, then its keeper
            run = remote(service).submit_job("Stuck")
            under_way(service, files)
            launcher, *others = family = descendants(worker.pid)
            os.kill(family[victim], signal.SIGKILL)
            assert "was killed" in ended(service, run).error
            until(lambda others=others: not any(map(is_alive, others)) and not leftovers_in(files))
        os.kill(launcher, signal.SIGKILL)
        until(lambda: not is_alive(launcher))
        assert ended(service, remote(service).submit_job("Copy")).status == "succeeded"


def test_a_run_that_waits_to_write_a_table_is_cancelled(service, files, postgres):
    postgres = postgres.new()  # the workspace may be in the first
    postgres.run("create table t (id text, city text)")
    service.add_source("crm", postgres.url())
    steps = (
        {"use": "profile", "to": "files/p.json"},
        {"use": "write-table", "to": "crm", "table": "t", "mode": "append"},
    )
    with working(service.database), postgres.connect() as other, other.transaction():
        other.execute("lock table t in share mode")
        run = remote(service).submit_job(add_job(service, "Load", read("files/people.csv"), *steps))
        until(lambda: postgres.run("select 1 from pg_locks where not granted"))
        assert service.cancel_run(run.id).status == "cancelled"
    assert postgres.run("select * from t") == []
    assert not (files / "p.json").exists()


@on_sqlite
def test_a_local_run_is_cancelled_from_another_shell(service, files):
    with process(COMMAND) as command:
        assert service.cancel_run(under_way(service, files).id).status == "cancelled"
        assert command.wait() == 0
    assert [run.status for run in service.list_runs()] == ["succeeded", "cancelled"]
    assert not leftovers_in(files)


@pytest.mark.parametrize(
    ("home", "how", "status"),
    [("sqlite", signal.SIGINT, "cancelled"), ("postgres", signal.SIGKILL, "failed")],
    indirect=["home"],
)
def test_the_runs_of_a_command_end_with_it(service, files, how, status):
    with process(COMMAND) as command:
        under_way(service, files)
        os.killpg(command.pid, how)
        command.wait()
    assert [ended(service, run).status for run in service.list_runs()] == [status] * 2
    until(lambda: not leftovers_in(files))


def test_the_next_command_waits_for_no_lease_of_a_killed_one(service, files):
    with process(COMMAND.replace(f"lease={LEASE}", "lease=3600")) as command:
        stuck = under_way(service, files)
        run_here(service, [])
        assert service.get_run(stuck.id).status == "running"
        os.killpg(command.pid, signal.SIGKILL)
    run_here(service, [])
    assert service.get_run(stuck.id).error == "Its command died."
    until(lambda: not leftovers_in(files))


def test_a_run_that_is_no_longer_its_workers_publishes_nothing(service, files):
    database, submitted = service.database, [remote(service).submit_job("Copy") for _ in range(2)]
    with contextlib.closing(Launcher(database.home)) as launcher:
        launcher.make_ready()
        reaped = queue.claim(database, "slow", lease=-1)
        queue.reap(database, lease=0)
        cancelled = queue.claim(database, "slow", lease=60)
        with database.transaction() as connection:
            connection.execute(runs.update().filter_by(id=cancelled.id).values(closing=queue.CANCELLING))
        for run in (reaped, cancelled):
            Attendant(database, run, 60, threading.Event(), Limits()).attend(launcher)
    assert [service.get_run(run.id).status for run in submitted] == ["failed", "cancelled"]
    assert not (files / "copy.csv").exists()
    assert not leftovers_in(files)


def test_a_run_is_cancelled_even_if_its_worker_is_silent(service):
    run = remote(service).submit_job("Copy")
    queue.claim(service.database, "silent", lease=60)
    assert service.cancel_run(run.id).status == "cancelled"
    with service.database.transaction() as connection:
        assert not queue.end(connection, queue.held(run.id, "silent"), RunOutcome("succeeded"))


def test_each_run_is_claimed_once(service):
    submitted = [remote(service).submit_job("Copy").id for _ in range(40)]

    def claims(worker):
        return [run.id for run in iter(lambda: queue.claim(service.database, worker, 60), None)]

    with ThreadPoolExecutor(4) as pool:
        assert sorted(run for claimed in pool.map(claims, "abcd") for run in claimed) == submitted


@on_sqlite
def test_sweeping_spares_a_run_that_lives(home):
    journal = leftovers.Journal(home / "running")
    leftovers.sweep(home / "running")
    assert journal.scratch.is_dir()
    journal.clear()
    assert not journal.scratch.exists()


@pytest.mark.parametrize("outcome", [RunOutcome("cancelled"), RunOutcome("failed", "Its process was killed.")])
def test_a_run_that_ends_as_it_publishes_says_so(service, outcome):
    run = remote(service).submit_job("Copy")
    queue.claim(service.database, "w", lease=60)
    with service.database.transaction() as connection:
        connection.execute(runs.update().values(closing=queue.PUBLISHING))
        queue.end(connection, queue.held(run.id, "w"), outcome)
    assert service.get_run(run.id).status == "failed"
    assert "as it published" in service.get_run(run.id).error


@on_sqlite
def test_a_run_that_waits_for_a_reader_of_sqlite_is_cancelled(service, files):
    database_file(files / "out.sqlite", "create table t (id text, city text)")
    load = {"use": "write-table", "to": "files/out.sqlite", "table": "t", "mode": "append"}
    with working(service.database), contextlib.closing(sqlite3.connect(files / "out.sqlite")) as reader:
        reader.executescript("begin; select * from t")
        run = remote(service).submit_job(add_job(service, "Load", read("files/people.csv"), load))
        until(lambda: "3 rows for t" in log_of(service, run))
        assert service.cancel_run(run.id).status == "cancelled"


def test_a_lease_that_a_lock_held_up_is_not_reaped(service):
    database, run = service.database, remote(service).submit_job("Copy")
    queue.claim(database, "w", lease=-1)
    queue.reap(database, lease=0, own=[run.id])
    with ThreadPoolExecutor(1) as pool:
        reaping = pool.submit(queue.reap, database, 5)
        time.sleep(0.2)
        with database.transaction() as connection:
            assert queue.renew(connection, queue.held(run.id, "w"), 60)
        reaping.result()
    assert service.get_run(run.id).status == "running"


@on_sqlite
def test_a_time_limit_ends_a_run_and_its_new_folders(service, files):
    steps = read("files/people.csv"), write("files/new/deep/out.csv", make_folder=True), {"use": "check", "rules": "r"}
    rules = {"r": "rules: [{column: city, references: {source: stuck, column: city}}]"}
    run = remote(service).submit_job(add_job(service, "Deep", *steps, files=rules))
    with working(service.database, 1, limits=Limits("500MB", 3)):
        until((files / "new" / "deep").exists)
        assert "--time-limit" in ended(service, run).error
    assert not (files / "new").exists()


@on_sqlite
def test_a_run_that_cannot_keep_its_journal_says_why(service):
    (service.database.home / "running").touch()  # the folder cannot be made, as on a full disk
    (run,) = run_here(service, [service.submit_job("Copy")])
    assert run.error.startswith(f"Its process could not start. Cannot use {service.database.home / 'running'}")


@on_sqlite
def test_a_worker_shares_a_container_s_memory_among_its_runs(service, monkeypatch):
    monkeypatch.setattr("assay.memory._installed", lambda: [64 * 10**9])
    monkeypatch.setattr("assay.memory.cgroup_limits", lambda: [8 * 10**9])
    assert Worker(service.database, 3)._limits.memory == "800MB"
    assert Worker(service.database, 3, Limits("2GB"))._limits.memory == "2GB"

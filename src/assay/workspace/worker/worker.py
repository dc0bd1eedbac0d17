"""Carries out queued runs. Any number of workers may share a workspace."""

import contextlib
import dataclasses
import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from assay import leftovers, locks
from assay.memory import default_memory
from assay.workspace.groups import overdue
from assay.workspace.model import UnavailableError
from assay.workspace.runs import mail, queue, scheduler
from assay.workspace.runs.model import Run
from assay.workspace.runs.operations import RunOperations
from assay.workspace.runs.orders import Limits, RunOutcome
from assay.workspace.runs.queue import LEASE_SECONDS, RENEWALS
from assay.workspace.store.database import Database
from assay.workspace.store.schema.runs import runs as run_rows
from assay.workspace.worker.launcher import EVERY_KIND, JOURNALS, Launcher
from assay.workspace.worker.supervisor import Attendant

_COMMANDS = "commands"
"""A folder in the workspace's home. A command that carries out runs holds a lock on the file of its name."""
_LOOK_SECONDS = 0.2
_CHORE_SECONDS = 1.0
_GRACE_SECONDS = 3.0
_FEW_RUNS = 3
"""For more runs than this, it pays to load every import once, ahead of them."""
_NO_LIMITS = Limits()
_log = logging.getLogger(__name__)


class Worker:
    """Works on threads of its own from `start` to `stop`. It also fires schedules, reaps and sends email."""

    def __init__(
        self, database: Database, slots: int, limits: Limits = _NO_LIMITS, *, lease: float = LEASE_SECONDS
    ) -> None:
        mail.settings()  # wrong ones are refused now, and not in some run's log
        if limits.engine or limits.spark_url:
            from assay.engine.factory import check_engine

            check_engine(limits.engine, limits.spark_url)
        share = f"{default_memory(processes=slots + 1) // 10**6}MB"  # views have one more slot
        self._limits = dataclasses.replace(limits, memory=limits.memory or share)
        self._database = database
        self._slots = slots
        self._lease = lease
        self._name = _new_name()
        self._stopping = threading.Event()
        self._abandoning = threading.Event()
        self._woken = threading.Event()
        self._attendants: dict[threading.Thread, int] = {}
        self._loops: list[threading.Thread] = []
        self._mail_loops: list[threading.Thread] = []
        self._launcher: Launcher | None = None

    def start(self) -> None:
        """Returns once a run could start at once."""
        if self._slots:
            self._launcher = Launcher(self._database.home, EVERY_KIND)
            self._launcher.make_ready()
        self._loops = [
            _repeat(self._take_runs, self._stopping, _LOOK_SECONDS, self._woken),
            _repeat(self._do_chores, self._stopping, min(_CHORE_SECONDS, self._lease / 2)),
        ]
        self._mail_loops = [_repeat(self._send_mail, self._stopping, _CHORE_SECONDS)]

    def wake(self) -> None:
        """Says that a run was queued, which saves waiting for the next look."""
        self._woken.set()

    def stop(self) -> None:
        """Runs that do not end within a few seconds fail. Queued ones stay queued."""
        self._stopping.set()
        self.wake()
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in self._loops:
            thread.join()
        for thread in (*self._attendants, *self._mail_loops):  # a mail server may never answer
            thread.join(max(deadline - time.monotonic(), 0))
        self._abandoning.set()
        for thread in list(self._attendants):
            thread.join()
        if self._launcher:
            self._launcher.close()

    def _take_runs(self) -> None:
        """Someone waits at a page for each view. So views go first, and have one more slot."""
        while (launcher := self._launcher) and len(self._attendants) <= self._slots and not self._stopping.is_set():
            launcher.make_ready()  # first, so that runs stay queued for as long as none could start
            run = queue.claim_view(self._database, self._name, self._lease)
            if not run and len(self._attendants) < self._slots:
                run = queue.claim(self._database, self._name, self._lease)
            if not run:
                return
            attendant = Attendant(self._database, run, self._lease, self._abandoning, self._limits)
            thread = threading.Thread(target=self._attend, args=(attendant, launcher), daemon=True)
            self._attendants[thread] = run.id
            thread.start()

    def _attend(self, attendant: Attendant, launcher: Launcher) -> None:
        try:
            attendant.attend(launcher)
        finally:
            del self._attendants[threading.current_thread()]
            self.wake()

    def _do_chores(self) -> None:
        leftovers.sweep(self._database.home / JOURNALS)
        _reap_commands(self._database, self._name)
        queue.reap(self._database, self._lease, list(self._attendants.values()))
        if scheduler.fire_due(self._database):
            self.wake()

    def _send_mail(self) -> None:
        while not self._stopping.is_set() and (mail.send_next(self._database) or overdue.send_next(self._database)):
            pass


def run_here(
    service: RunOperations, runs: Sequence[Run], launcher: Launcher | None = None, *, lease: float = LEASE_SECONDS
) -> list[Run]:
    """Carries out the runs that a local command has just submitted, in order, and gives them as they ended.

    The command may have started their `launcher` already.
    """
    database = service.database
    name = _new_name()
    ids = [run.id for run in runs]
    leftovers.sweep(database.home / JOURNALS)
    launcher = launcher or Launcher(database.home, EVERY_KIND if len(ids) > _FEW_RUNS else "")
    with (
        contextlib.closing(launcher),
        _present(database, name),
        _reserved(database, name, ids, lease),
        ThreadPoolExecutor(1) as post,
    ):
        for run_id in ids:
            launcher.make_ready()
            if run := queue.claim(database, name, lease, run_id):
                Attendant(database, run, lease, threading.Event(), _NO_LIMITS).attend(launcher)
            post.submit(mail.send_next, database, [run_id])
    return [service.get_run(run_id) for run_id in ids]


@contextlib.contextmanager
def _present(database: Database, name: str) -> Iterator[None]:
    """Holds the lock that shows this command to be alive."""
    _reap_commands(database, name)
    folder = database.home / _COMMANDS
    folder.mkdir(mode=0o700, exist_ok=True)
    with (folder / name).open("xb", buffering=0) as file:
        locks.lock(file)
        file.write(b".")
        try:
            yield
        finally:
            (folder / name).unlink(missing_ok=True)


def _reap_commands(database: Database, own: str) -> None:
    """Fails the runs of commands that have died, whose locks are free, without waiting for their leases."""
    for path in (database.home / _COMMANDS).glob("*"):
        if path.name == own:  # on NFS, a process gets a lock that it holds, and then loses both
            continue
        with contextlib.suppress(OSError), path.open("r+b") as file:
            if file.read(1) and locks.try_lock(file):  # an empty one is about to be locked
                with database.transaction(exclusive=True) as connection:
                    queue.end(connection, run_rows.c.worker == path.name, RunOutcome("failed", "Its command died."))
                path.unlink()


@contextlib.contextmanager
def _reserved(database: Database, name: str, ids: list[int], lease: float) -> Iterator[None]:
    """Keeps the leases of those that wait their turn. If the command is interrupted, they are cancelled."""
    waiting = run_rows.c.id.in_(ids) & run_rows.c.is_local & (run_rows.c.status == "queued")

    def renew() -> None:
        with database.transaction() as connection:
            queue.renew(connection, waiting, lease, worker=name)
        _reap_commands(database, name)  # one that these wait for

    done = threading.Event()
    renewing = _repeat(renew, done, lease / RENEWALS)
    try:
        yield
    finally:
        done.set()
        renewing.join()
        with database.transaction() as connection:
            queue.end(connection, waiting, RunOutcome("cancelled"))


def _repeat(
    work: Callable[[], None], stop: threading.Event, seconds: float, early: threading.Event | None = None
) -> threading.Thread:
    """Starts a thread that calls `work` every few seconds, or when `early` is set. A lasting fault is logged once."""

    def loop() -> None:
        last_trouble = None
        while not stop.is_set():
            if early:
                early.clear()
            try:
                work()
                last_trouble = None
            except Exception as error:
                if str(error) != last_trouble:
                    last_trouble = str(error)
                    _log.error("%s", last_trouble, exc_info=not isinstance(error, UnavailableError))
            (early or stop).wait(seconds)

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    return thread


def _new_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(2)}"

"""Sees one claimed run through: starts its process, keeps its lease, stores what it says, and ends it."""

import dataclasses
import functools
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

import sqlalchemy as sa

from assay.errors import AssayError
from assay.files import already_written
from assay.workspace.model import UnavailableError
from assay.workspace.places.bounds import bounds_of
from assay.workspace.runs import queue
from assay.workspace.runs.kinds import Order, request_of
from assay.workspace.runs.orders import Limits, RunOutcome
from assay.workspace.runs.queue import CANCELLING, PUBLISHING, RENEWALS
from assay.workspace.store.database import Database
from assay.workspace.store.schema.runs import runs
from assay.workspace.worker.launcher import Child, Launcher

Result = TypeVar("Result")
_TURN_SECONDS = 0.2


class Attendant:
    """Attends to one run that a worker has claimed. Setting `stop` makes it fail the run."""

    def __init__(
        self, database: Database, run: sa.Row[Any], lease: float, stop: threading.Event, limits: Limits
    ) -> None:
        self._database = database
        self._run = run
        self._lease = lease
        self._stop = stop
        self._held = queue.held(run.id, run.worker)
        self._limits = limits
        self._started = self._renewed = time.monotonic()
        self._published: dict[str, None] = {}
        self._is_publishing = False
        self._lines: list[str] = []
        self._news: dict[str, Any] = {}

    def attend(self, launcher: Launcher) -> None:
        outcome: RunOutcome | None = RunOutcome("cancelled")  # unless it gets further, as when the user presses Ctrl-C
        try:
            outcome = self._in_process(launcher)
        except (AssayError, OSError) as error:
            outcome = RunOutcome("failed", str(error))
        except Exception as error:
            outcome = RunOutcome(
                "failed", f"Assay met a fault of its own ({type(error).__name__}). See the worker's log."
            )
            raise
        finally:
            if outcome:
                self._end(outcome)

    def _in_process(self, launcher: Launcher) -> RunOutcome | None:
        order = self._order()
        child = launcher.launch()
        try:
            child.channel.send(order)
            return self._follow(child)
        except (EOFError, ConnectionError):
            status = child.end()
        finally:
            child.end()
        is_killed = status in (None, -signal.SIGKILL, -signal.SIGABRT)  # libraries abort when they cannot allocate
        cause = "was killed, perhaps for lack of memory" if is_killed else f"died ({status})"
        return RunOutcome("failed", f"Its process {cause}.")

    def _order(self) -> Order:
        """Prepares what the process gets. Listing a source's tables can outlast a lease, so that is kept meanwhile."""
        run = self._run
        with ThreadPoolExecutor(1) as aside:
            request = aside.submit(request_of(run).for_process, self._database)
            while wait([request], self._lease / RENEWALS).not_done:
                self._patiently(functools.partial(self._report, False))
        # The sources are as they are now, so one that was removed while the run waited is out of its reach.
        return Order(request.result(), run.user, bounds_of(self._database), run.request["is_confined"], self._limits)

    def _follow(self, child: Child) -> RunOutcome | None:
        """Handles the process's messages until the run ends. Returns None if the run is no longer this worker's."""
        turn_ends = time.monotonic() + _TURN_SECONDS
        while True:
            wants_to_publish = False
            match child.receive(max(turn_ends - time.monotonic(), 0)):
                case ("end", RunOutcome() as outcome):
                    return outcome
                case ("log", str(line)):
                    self._lines.append(line)
                case ("progress", percent, stage):
                    self._news = {"progress": percent, "stage": stage}
                case ("published", str(output)):
                    self._published[output] = None
                case ("publish",):
                    wants_to_publish = True
            if wants_to_publish or time.monotonic() >= turn_ends:
                if not self._is_publishing and (cut_short := self._reason_to_stop()):
                    return RunOutcome("failed", cut_short)
                state = self._patiently(functools.partial(self._report, wants_to_publish))
                if state is None or state.closing == CANCELLING:
                    return RunOutcome("cancelled") if state else None
                if wants_to_publish:
                    self._is_publishing = True
                    child.channel.send(True)
                turn_ends = time.monotonic() + _TURN_SECONDS

    def _reason_to_stop(self) -> str | None:
        if (seconds := self._limits.seconds) and time.monotonic() - self._started > seconds:
            return f"It passed the limit of {seconds:,} s. Raise --time-limit on the server or worker."
        return "Its worker was stopped. Submit it again." if self._stop.is_set() else None

    def _report(self, wants_to_publish: bool) -> sa.Row[Any] | None:
        """Stores the run's news and renews its lease. Returns its `closing`, or None if it is no longer held."""
        state = sa.select(runs.c.closing).where(self._held)
        now = time.monotonic()
        if not (wants_to_publish or self._lines or self._news or now - self._renewed > self._lease / RENEWALS):
            with self._database.read() as connection:
                return connection.execute(state).first()
        closing = {"closing": sa.func.coalesce(runs.c.closing, PUBLISHING)} if wants_to_publish else {}
        with self._database.transaction() as connection:
            if queue.renew(connection, self._held, self._lease, **self._news, **closing):
                queue.log(connection, self._run.id, self._lines)
            row = connection.execute(state).first()
        self._lines = []
        self._news = {}
        self._renewed = now
        return row

    def _end(self, outcome: RunOutcome) -> None:
        if not outcome.result:
            unnamed = (output for output in self._published if output not in (outcome.error or ""))
            outcome = dataclasses.replace(outcome, error=(outcome.error or "") + already_written(unnamed) or None)

        def store() -> None:
            with self._database.transaction() as connection:
                if queue.renew(connection, self._held, self._lease):
                    queue.log(connection, self._run.id, self._lines)
                    queue.end(connection, self._held, outcome)

        self._patiently(store)

    def _patiently(self, work: Callable[[], Result]) -> Result | None:
        """Rides out a short loss of the database. After a longer one the run is the reaper's."""
        while True:
            try:
                return work()
            except UnavailableError:
                if time.monotonic() - self._renewed > self._lease:
                    return None
                time.sleep(_TURN_SECONDS)

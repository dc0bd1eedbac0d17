"""Starts each run in a process of its own, which can be killed whatever it is doing.

The launcher is a process with one thread, no connections and its imports loaded, so it can fork safely and quickly.
For each run it forks a keeper, and the keeper forks the run. A socket, the lifeline, joins the keeper to the worker.
When the worker closes its end, on purpose or by dying, the keeper kills the run and deletes its unfinished files.
Each process waits for its children, so a run's time and memory count as its command's.
"""

import contextlib
import functools
import gc
import os
import signal
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from pathlib import Path

from assay.errors import AssayError
from assay.leftovers import Journal
from assay.shortages import shortage_behind
from assay.startup import tune_process

JOURNALS = "running"
"""The folder in the workspace's home where each run notes the files that must not outlast it."""
EVERY_KIND = "*"
_CLEARING_SECONDS = 10
"""How long a keeper gets to delete what its run has left."""
_CANCELLING_SECONDS = 2
"""SIGTERM ends a run at once, unless it must first cancel a query. It gets this long for that."""
_SIGNAL = b"r"
"""From the launcher, this byte says that it is ready. From the worker, it asks for a run."""


class Child:
    """A run's process, as its worker sees it. The two exchange messages over `channel`."""

    def __init__(self, channel: socket.socket, lifeline: socket.socket) -> None:
        self.channel = Connection(channel.detach())
        self._lifeline = lifeline

    def receive(self, seconds: float) -> object:
        """Returns the run's next message, or None if none comes in time. It raises `EOFError` if the run has died."""
        return self.channel.recv() if self.channel.poll(seconds) else None

    def end(self) -> int | None:
        """Kills the run if it is still going, waits until its leftovers are gone, and returns its exit status."""
        if self.channel.closed:
            return None
        with self.channel, self._lifeline, contextlib.suppress(OSError, ValueError):  # the keeper may be dead too
            self._lifeline.settimeout(_CLEARING_SECONDS)
            with contextlib.suppress(OSError):
                self._lifeline.shutdown(socket.SHUT_WR)
            return int(self._lifeline.recv(16))
        return None


class Launcher:
    """The worker's handle on the launcher's process. Threads may share it."""

    def __init__(self, home: Path, ready_for: str = "") -> None:
        """`ready_for` is the kind of run whose imports it loads ahead. `EVERY_KIND` is slow, and suits many runs."""
        self._arguments = [str(home / JOURNALS), ready_for]
        self._lock = threading.Lock()
        self._has_launched = False
        self._start()

    def launch(self) -> Child:
        channel, its_channel = socket.socketpair()
        lifeline, its_lifeline = socket.socketpair()
        with self._lock, its_channel, its_lifeline:
            socket.send_fds(self._control, [_SIGNAL], [its_channel.fileno(), its_lifeline.fileno()])
            self._has_launched = True
        return Child(channel, lifeline)

    def make_ready(self) -> None:
        """Waits until the launcher has loaded its imports. If it has died, a new one is started first."""
        with self._lock:
            if self._process.poll() is not None:
                self._control.close()
                self._start()
            if not self._control.recv(1, socket.MSG_PEEK):
                raise AssayError("The process that launches runs could not start. See the messages before this one.")

    def close(self) -> None:
        self._control.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_CLEARING_SECONDS if self._has_launched else 0)
        self._process.kill()
        self._process.wait()

    def _start(self) -> None:
        self._control, its_control = socket.socketpair()
        settings = {name: value for name, value in os.environ.items() if not name.startswith("ASSAY_")}
        with its_control:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(its_control.fileno()), *self._arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                env=settings,
                pass_fds=[its_control.fileno()],
                start_new_session=True,  # so that keepers outlive a kill of the worker's whole group
            )


def _serve(control: socket.socket, journals: Path, ready_for: str) -> None:
    """The launcher's own loop. It forks a keeper for each pair of sockets that arrives, until the worker has gone."""
    tune_process()
    from assay.workspace.worker import child

    try:
        if ready_for == EVERY_KIND:
            child.warm_up()
        elif ready_for:
            child.load_runners(ready_for)
    except Exception as error:
        if not shortage_behind(error):  # Each run will meet a lack of memory too, and report it as its error.
            raise
    gc.freeze()
    signal.signal(signal.SIGCHLD, lambda *_: _collect_keepers(os.WNOHANG))
    with contextlib.suppress(ConnectionError):
        control.send(_SIGNAL)
        while True:
            _, descriptors, _, _ = socket.recv_fds(control, len(_SIGNAL), maxfds=2)
            if not descriptors:
                break
            channel, lifeline = descriptors
            try:
                _fork(functools.partial(_keep, control, journals, channel, lifeline))
            except OSError as error:
                child.refuse(channel, error)
            os.close(channel)
            os.close(lifeline)
    _collect_keepers(0)
    os._exit(0)


def _keep(control: socket.socket, journals: Path, channel: int, lifeline: int) -> None:
    """The keeper's work. It forks the run, kills it when either side is done, and sends the worker its exit status."""
    from assay.workspace.worker import child

    control.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A service manager sends it to all, and the keeper must go last.
    to_run, to_keeper = socket.socketpair()

    def run() -> None:
        os.close(lifeline)
        to_run.close()
        try:
            threading.Thread(target=_die_with, args=[to_keeper], daemon=True).start()
        except RuntimeError as error:
            child.refuse(channel, error)
            return
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        child.main(Connection(channel), journal)

    with contextlib.ExitStack() as stack:
        try:
            journal = stack.enter_context(Journal(journals))
            process = _fork(run)
        except OSError as error:
            child.refuse(channel, error)
            return
        os.close(channel)
        to_keeper.close()
        wait([lifeline, to_run])  # Nothing is ever sent on these. Each becomes readable as its other end closes.
        os.kill(process, signal.SIGTERM)
        wait([to_run], _CANCELLING_SECONDS)
        os.kill(process, signal.SIGKILL)
        _, status = os.waitpid(process, 0)
    os.write(lifeline, b"%d" % os.waitstatus_to_exitcode(status))


def _collect_keepers(options: int) -> None:
    """Waits for all keepers, or with `os.WNOHANG` collects only those that have ended, so that no zombies remain."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


def _die_with(keeper: socket.socket) -> None:
    """Ends the run's process as soon as its keeper has died."""
    keeper.recv(1)
    os._exit(1)


def _fork(work: Callable[[], None]) -> int:
    """Does the work in a new process, which then exits, and returns that process's id."""
    if process := os.fork():
        return process
    try:
        with contextlib.suppress(ConnectionError):  # the worker has gone
            work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), Path(sys.argv[2]), sys.argv[3])

"""Starts each run in a process of its own, which can be killed whatever it is doing.

The launcher has one thread, no connections and its imports loaded, so it forks safely and fast. For each run it forks a
keeper, which forks the run. The keeper holds one end of a lifeline. When the worker lets go of the other end, on
purpose or by dying, the keeper kills the run and clears up after it. Each of them waits for its children, so a run's
time and memory count as its command's.
"""

import contextlib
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


class Child:
    """The worker's hold on one run."""

    def __init__(self, channel: socket.socket, lifeline: socket.socket) -> None:
        self.channel, self._lifeline = Connection(channel.detach()), lifeline

    def receive(self, seconds: float) -> object:
        """The run's next message, or None if none comes in time. `EOFError` says that it has died."""
        return self.channel.recv() if self.channel.poll(seconds) else None

    def end(self) -> int | None:
        """Kills the run if it still goes on, and waits until its leftovers are gone. Gives its exit status."""
        if self.channel.closed:
            return None
        with self.channel, self._lifeline, contextlib.suppress(OSError, ValueError):  # the keeper may be dead too
            self._lifeline.settimeout(_CLEARING_SECONDS)
            with contextlib.suppress(OSError):
                self._lifeline.shutdown(socket.SHUT_WR)
            return int(self._lifeline.recv(16))
        return None


class Launcher:
    def __init__(self, home: Path, ready_for: str = "") -> None:
        """`ready_for` is the kind of run whose imports it loads ahead. `EVERY_KIND` pays only for many runs."""
        self._arguments = [str(home / JOURNALS), ready_for]
        self._lock = threading.Lock()
        self._has_launched = False
        self._start()

    def launch(self) -> Child:
        (channel, its_channel), (lifeline, its_lifeline) = socket.socketpair(), socket.socketpair()
        with self._lock, its_channel, its_lifeline:
            socket.send_fds(self._control, [b"r"], [its_channel.fileno(), its_lifeline.fileno()])
            self._has_launched = True
        return Child(channel, lifeline)

    def make_ready(self) -> None:
        """Waits for the byte that says its imports are loaded. One that has died is replaced."""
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
    tune_process()
    from assay.workspace.worker import child

    try:
        if ready_for == EVERY_KIND:
            child.warm_up()
        elif ready_for:
            child.load_runners(ready_for)
    except Exception as error:
        if not shortage_behind(error):  # each run will meet a lack of memory too, and report it as its error
            raise
    gc.freeze()
    signal.signal(signal.SIGCHLD, lambda *_: _bury(os.WNOHANG))

    def keep(channel: int, lifeline: int) -> None:
        control.close()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a service manager sends it to all, and the keeper must go last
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
            wait([lifeline, to_run])
            os.kill(process, signal.SIGKILL)
            status = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
        os.write(lifeline, b"%d" % status)

    with contextlib.suppress(ConnectionError):
        control.send(b"r")
        while ends := socket.recv_fds(control, 1, 2)[1]:
            try:
                _fork(lambda: keep(*ends))
            except OSError as error:
                child.refuse(ends[0], error)
            for end in ends:
                os.close(end)
    _bury(0)
    os._exit(0)


def _bury(manner: int) -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, manner)[0]:
            pass


def _die_with(keeper: socket.socket) -> None:
    keeper.recv(1)
    os._exit(1)


def _fork(work: Callable[[], None]) -> int:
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

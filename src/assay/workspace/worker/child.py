"""A run's own process. It has no connection to the workspace: it tells its worker, and asks before it publishes."""

import contextlib
import dataclasses
import importlib
import os
import pkgutil
import tempfile
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

from assay import memory, reach
from assay.errors import AssayError
from assay.leftovers import Journal
from assay.shortages import shortage_behind, system_error
from assay.workspace.places.confinement import Confined, Unconfined, as_written
from assay.workspace.runs.kinds import KINDS, Order, request_class
from assay.workspace.runs.meter import Meter
from assay.workspace.runs.orders import RunContext, RunOutcome

if TYPE_CHECKING:
    from assay.api.context import ReadingKeywords

_REPORT_SECONDS = 0.25
_LAST_FRAMES = 12
_LONGEST_LINE = 4_000
_PACKAGES = (
    "api",
    "quality",
    "report",
    "sources",
    "values",
    "ingest",
    "matching",
    "hub",
    "jobs.steps",
)


class _Worker(reach.Supervisor):
    """The worker, as a run sees it from its own process."""

    def __init__(self, channel: Connection, journal: Journal) -> None:
        self._channel, self._journal = channel, journal
        self._sending = threading.Lock()
        self._may_publish = False

    def send(self, *message: object) -> None:
        with self._sending:
            self._channel.send(message)

    def note_aside(self, path: Path) -> None:
        self._journal.note(path)

    def note_folder(self, path: Path) -> None:
        self._journal.note_folder(path)

    def note_published(self, output: str) -> None:
        if self._may_publish:  # until then, a file only takes the place of one that is itself aside
            self.send("published", _storable(output))

    def before_publishing(self) -> None:
        if not self._may_publish:
            self.send("publish")
            self._may_publish = self._channel.recv()  # if it may not, it is killed instead


def main(channel: Connection, journal: Journal) -> None:
    order: Order = channel.recv()
    tempfile.tempdir = os.environ["TMPDIR"] = str(journal.scratch)
    if order.limits.memory:
        memory.allotted = memory.parse_size(order.limits.memory)
    if order.is_confined:
        os.chdir(journal.scratch)
    request = order.request
    host = (Confined if order.is_confined else Unconfined)(order.bounds, request.folder, request.uploads)
    worker = _Worker(channel, journal)
    reach.current = host
    reach.supervisor = worker

    meter = Meter(lambda percent, stage: worker.send("progress", percent, _storable(stage)), every=_REPORT_SECONDS)
    reading: ReadingKeywords = {"progress": meter, "memory": order.limits.memory}
    if request.may_use_cluster:
        reading |= {"engine": order.limits.engine, "spark_url": order.limits.spark_url}
    run = RunContext(order.user, order.bounds, host, reading, meter, lambda line: worker.send("log", _storable(line)))
    try:
        outcome = request.carry_out(run)
    except Exception as error:
        outcome = RunOutcome("failed", _explanation(error, run.log))
    worker.send("end", dataclasses.replace(outcome, error=outcome.error and _storable(outcome.error)))


def refuse(channel: int, error: Exception) -> None:
    """Fails a run for which the system has no process, thread or disk space left."""
    cause = shortage_behind(error) or (system_error(error) if isinstance(error, OSError) else error)
    with Connection(os.dup(channel)) as worker, contextlib.suppress(EOFError, ConnectionError):
        worker.recv_bytes()  # its order
        worker.send(("end", RunOutcome("failed", _storable(f"Its process could not start. {cause}"))))


def _explanation(error: Exception, log: Callable[[str], None]) -> str:
    if shortage := shortage_behind(error):
        return str(shortage)
    if isinstance(error, AssayError):
        return str(error)
    if isinstance(error, OSError) and error.errno:
        return str(system_error(error))
    log("".join(traceback.format_tb(error.__traceback__, -_LAST_FRAMES)))  # the message may quote a sensitive value
    return f"Assay met a fault of its own ({type(error).__name__}). Report it, with the log."


def _storable(text: str) -> str:
    return as_written(text).replace("\0", "\\x00")[:_LONGEST_LINE].encode(errors="backslashreplace").decode()


def load_runners(wanted: str | None = None) -> None:
    """Imports the requests and runners of one kind of run, or else of all."""
    for kind, action in KINDS:
        if wanted in (None, kind):
            pkgutil.resolve_name(request_class(kind, action).runner)


def warm_up() -> None:
    """Loads what runs need. It must start no thread, since a fork would copy its locks and not the thread.

    So deltalake is left out, whose import starts one.
    """
    from assay.documents import DocumentModel
    from assay.sources.databases import kinds as databases
    from assay.values.classes import CLASSES
    from assay.values.classes.model import compiled
    from assay.values.english import english
    from assay.values.moments import compile_patterns

    for name in _PACKAGES:
        package = importlib.import_module(f"assay.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            with contextlib.suppress(ImportError):  # it needs an extra, and will say so when it is used
                importlib.import_module(module.name)
    load_runners()
    for name in ("duckdb", "rapidfuzz.process", "assay.workspace.hubs.extracts"):
        importlib.import_module(name)
    for database in databases.KINDS:
        with contextlib.suppress(ImportError):
            importlib.import_module(database.driver)
    models = DocumentModel.__subclasses__()
    for model in models:
        model.model_rebuild(raise_errors=False)
        models += model.__subclasses__()
    compile_patterns()
    english().nearest(english().known[:1])  # The first question builds the index.
    for each in CLASSES.values():
        for shape in (each.shape, *(clue.shape for clue in each.clues if clue.shape)):
            compiled(shape)

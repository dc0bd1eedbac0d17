"""What the tests of runs share."""

import atexit
import contextlib
import os
import sqlite3
import tempfile
import time
from pathlib import Path
from unittest import mock

import yaml

from assay.workspace.model import Caller
from assay.workspace.service import Service
from assay.workspace.worker import worker as workers
from assay.workspace.worker.launcher import EVERY_KIND, Launcher

# Reading this view never ends, and never leaves SQLite's own code.
ENDLESS = "with recursive c(x) as (select 1 union all select x + 1 from c) select max(x) as city from c"


def remote(service, name="olga", role="operator"):
    return Service(service.database, Caller(name, role))


class SharedLauncher(Launcher):
    """Serves one test after another, since a launcher's imports cost far more than a small run.

    Its home is a link to that of the test. Runs inherit its environment and folder, so a change of those ends it.
    """

    _latest = None

    def __init__(self, inherited):
        self._inherited, self._links = inherited, tempfile.TemporaryDirectory(prefix="launcher-")
        self._home = Path(self._links.name, "home")
        super().__init__(self._home, EVERY_KIND)
        atexit.register(self._end)

    @classmethod
    def of(cls, home, _ready_for=None):
        settings = {name: value for name, value in os.environ.items() if not name.startswith(("ASSAY_", "PYTEST_"))}
        inherited = settings, Path.cwd()
        if cls._latest and cls._latest._inherited != inherited:
            cls._latest._end()
            cls._latest = None
        launcher = cls._latest = cls._latest or cls(inherited)
        (link := launcher._home.with_name("next")).symlink_to(home)
        link.replace(launcher._home)
        return launcher

    def close(self):
        pass

    def _end(self):
        atexit.unregister(self._end)
        super().close()
        self._links.cleanup()


@contextlib.contextmanager
def working(database, slots=2, **options):
    worker = workers.Worker(database, slots, **options)
    with mock.patch.object(workers, "Launcher", SharedLauncher.of):
        worker.start()
    try:
        yield
    finally:
        worker.stop()


def run_here(service, runs, **options):
    return workers.run_here(service, runs, SharedLauncher.of(service.database.home), **options)


def add_job(service, name, *steps, files=None, **more):
    service.add_job(yaml.safe_dump({"name": name, "steps": list(steps), **more}), files=files)
    return name


def read(source, **options):
    return {"use": "read", "source": str(source), **options}


def write(to, **options):
    return {"use": "write", "to": str(to), **options}


def people(path, rows=3):
    path.write_text("id,city\n" + "".join(f"{row:04},Oslo\n" for row in range(rows)))
    return path


def database_file(path, *statements):
    with sqlite3.connect(path) as connection:
        for statement in statements:
            connection.execute(statement)
    connection.close()
    return f"sqlite:///{path}"


def until(condition):
    deadline = time.monotonic() + 90
    while not (answer := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.03)
    return answer


def ended(service, run):
    return until(lambda: (now := service.get_run(run.id)).ended and now)


def log_of(service, run):
    return "\n".join(line.text for line in service.run_log(run.id))

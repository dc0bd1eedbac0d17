"""What the tests of runs share."""

import contextlib
import sqlite3
import time

import yaml

from assay.workspace.model import Caller
from assay.workspace.service import Service
from assay.workspace.worker.worker import Worker

# Reading this view never ends, and never leaves SQLite's own code.
ENDLESS = "with recursive c(x) as (select 1 union all select x + 1 from c) select max(x) as city from c"


def remote(service, name="olga", role="operator"):
    return Service(service.database, Caller(name, role))


@contextlib.contextmanager
def working(database, slots=2):
    worker = Worker(database, slots)
    worker.start()
    try:
        yield
    finally:
        worker.stop()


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

"""Reads and writes a database's table through the Python API, also in a child process that is then stopped."""

import contextlib
import os
import signal

from assay.api.context import read_context
from assay.engine import Engine
from assay.sources import find_all, load
from assay.sources.databases.destinations import Destination
from assay.sources.databases.writer import Write


def read(url, table):
    with read_context({"table": [table]}) as context:
        return load(find_all([url], context)[0], context).table.to_arrow()


def write(url, table, rows, mode, key=(), before_commit=lambda: None):
    with Engine() as engine:
        stored, database = engine.store(rows.schema, rows.to_batches()), Destination.at(url)
        wanted = Write(None, table, mode, key, stored, False, contextlib.nullcontext)
        database.check(wanted, engine)
        with database.writing([wanted], engine):
            before_commit()


def work_until_stopped(action, site):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        site.run() if action == "ingest" else read(site.db.url(), "slow")


def write_until_stopped(url):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        write(url, "t", read(url, "t"), "append")


def die_while_writing(url):
    write(url, "new", read(url, "t"), "append", before_commit=lambda: os.kill(os.getpid(), signal.SIGKILL))

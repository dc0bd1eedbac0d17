"""The server under load: python benchmarks/load.py [start] [kills] [listing]

It uses SQLite, or the empty PostgreSQL database at ASSAY_DATABASE_URL, which it fills. Give such a database one part.
"""

import collections
import contextlib
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import sqlalchemy as sa

from assay.workspace.client import Client
from assay.workspace.connect import connect
from assay.workspace.model import UnavailableError
from assay.workspace.store.schema.runs import runs as run_table

JOB = """
name: Copy
options: {n: '0'}
steps: [{use: read, source: files/people.csv}, {use: write, to: 'files/out-${n}.csv'}]
"""
ROWS = "id,city\n" + "".join(f"{row:04},Oslo\n" for row in range(100))


def launch(*arguments):
    return subprocess.Popen(harness.assay(*map(str, arguments)), stderr=subprocess.DEVNULL)


@contextlib.contextmanager
def server(slots):
    """Gives the local service, the registered folder, and what makes a client."""
    with tempfile.TemporaryDirectory() as root:
        os.environ["ASSAY_HOME"] = f"{root}/home"
        (files := Path(root, "files")).mkdir()
        (files / "people.csv").write_text(ROWS)
        local = connect()
        local.add_source("files", str(files))
        local.add_job(JOB)
        local.add_user("load", "operator", os.urandom(12).hex())
        token = local.add_token("load", "load").secret
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]

        def client():
            return Client(f"http://127.0.0.1:{port}", token=token)

        def answers():
            assert process.poll() is None, "`assay serve` did not start"
            with contextlib.suppress(UnavailableError):
                return client().list_jobs()

        with launch("serve", "--port", port, "--workers", slots) as process:
            try:
                wait(answers)
                yield local, files, client
            finally:
                process.terminate()


def wait(condition, pause=0.05):
    while not (answer := condition()):
        time.sleep(pause)
    return answer


def is_idle(workspace):
    return not (workspace.list_runs("queued", limit=1) or workspace.list_runs("running", limit=1))


def start():
    with server(2) as (_, _, client):
        api, runs = client(), []
        for _ in range(20):
            run = api.submit_job("Copy")
            wait(lambda: is_idle(api), 0.3)
            runs.append(api.get_run(run.id))
    assert {run.status for run in runs} == {"succeeded"}
    for moment in ("started", "ended"):
        seconds = [(getattr(run, moment) - run.submitted).total_seconds() for run in runs]
        print(f"Submitted until {moment}: median {statistics.median(seconds):.3f} s, worst {max(seconds):.3f} s")


def kills(count=1_000, clients=20):
    def submit(numbers):
        api = client()
        return [(api.submit_job("Copy", {"n": str(number)}).id, number) for number in numbers]

    with server(0) as (local, files, client), ThreadPoolExecutor(clients) as pool:
        workers, killed, began = [launch("worker") for _ in range(2)], 0, time.perf_counter()
        try:
            submitting = [pool.submit(submit, range(first, count, clients)) for first in range(clients)]
            while not all(each.done() for each in submitting) or local.list_runs("queued", limit=1):
                time.sleep(random.uniform(1, 7))
                workers[victim := random.randrange(2)].kill()
                workers[victim].wait()
                workers[victim], killed = launch("worker"), killed + 1
            seconds = time.perf_counter() - began
            wait(lambda: is_idle(local), 0.5)
        finally:
            for worker in workers:
                worker.terminate()
                worker.wait()
        ends = collections.Counter()
        for run_id, number in (pair for each in submitting for pair in each.result()):
            run, output = local.get_run(run_id), files / f"out-{number}.csv"
            words = [line.text.split()[0].rstrip(".:,") for line in local.run_log(run_id)]
            assert words.count("Started") == words.count("Succeeded") + words.count("Failed") == 1, words
            assert run.status == "succeeded" or "worker died" in run.error, run
            assert output.read_text() == ROWS if output.exists() else run.status == "failed", run
            assert run.status == "succeeded" or not output.exists() or "published" in run.error, run
            ends[run.status] += 1
        assert ends.total() == count
        assert not [*files.glob(".*"), *local.database.home.glob("running/*")]
    print(f"{count:,} runs each ended once, through {killed} kills in {seconds:.0f} s: {dict(ends)}")


def listing():
    def timed(**filters):
        began = time.perf_counter()
        api.list_runs(**filters)
        return time.perf_counter() - began

    with server(1) as (local, _, client):
        api, times = client(), collections.defaultdict(list)
        api.submit_job("Copy")
        wait(lambda: is_idle(api))
        for more in (99, 99_900):
            with local.database.transaction() as connection:
                row = connection.execute(sa.select(run_table).limit(1)).one()._asdict()
                connection.execute(run_table.insert(), [{k: v for k, v in row.items() if k != "id"}] * more)
            for filters in ({}, {"name": "Copy"}, {"status": "succeeded"}, {"status": "failed"}):
                times[str(filters)].append(statistics.median(timed(**filters) for _ in range(50)) * 1000)
    for filters, (few, many) in times.items():
        print(f"Listing {filters}: {few:.1f} ms of 100 runs, {many:.1f} ms of 100,000: {many / few:.2f} ×")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    parts = {part.__name__: part for part in (start, kills, listing)}
    for name in sys.argv[1:] or parts:
        parts[name]()

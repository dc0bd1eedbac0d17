"""A batch of small tables through a real server, until its last run has ended, beside `assay profile`.

python benchmarks/batch.py [TABLES]
"""

import contextlib
import os
import random
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import trustme
from harness import assay, cost, made, program

from assay.errors import AssayError
from assay.workspace.client import Client
from assay.workspace.connect import every

PASSWORD = "only for this benchmark"
ROWS = 200


def small_tables(count):
    def make(path):
        draw = random.Random(1)
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            for table in range(count):
                database.execute(f"CREATE TABLE t{table} (id integer, city text, email text, amount real, day text)")
                rows = [
                    (
                        row,
                        draw.choice(["Oslo", "Lima", "Pune"]),
                        f"user{draw.randrange(10**6)}@example.org",
                        draw.randrange(10**5) / 100,
                        f"2024-{draw.randint(1, 12):02}-{draw.randint(1, 28):02}",
                    )
                    for row in range(ROWS)
                ]
                database.executemany(f"INSERT INTO t{table} VALUES (?, ?, ?, ?, ?)", rows)

    return made(f"small-tables-{count}.sqlite", make)


@contextlib.contextmanager
def serving(folder):
    for name in [name for name in os.environ if name.startswith("ASSAY_")]:
        del os.environ[name]
    os.environ |= {"ASSAY_HOME": str(folder / "home"), "SSL_CERT_FILE": str(folder / "authority.pem")}
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "authority.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := folder / "server.pem")
    add_user = assay("user", "add", "admin", "--role", "admin", "--password-stdin")
    subprocess.run(add_user, input=PASSWORD.encode(), check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        url = f"https://127.0.0.1:{(port := probe.getsockname()[1])}"
    command = assay("serve", "--port", str(port), "--tls-cert", pem, "--tls-key", pem)
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            yield url, _once_it_answers(Client(url, "admin", PASSWORD), server)
        finally:
            server.terminate()


def _once_it_answers(workspace, server):
    while server.poll() is None:
        with contextlib.suppress(AssayError):
            workspace.list_projects()
            return workspace
        time.sleep(0.1)
    sys.exit("The server did not start.")


def batch(database, tables):
    """The seconds until the first result, and until the last."""
    with tempfile.TemporaryDirectory() as name, serving(folder := Path(name)) as (url, workspace):
        workspace.add_source("BENCH", f"sqlite:///{database}", "host")
        workspace.add_project("Batch")
        (folder / "tables.txt").write_text("host.BENCH.main.*\n")
        sign_in = ["-user", "admin", "-password", PASSWORD, "-url", url]
        flags = ["-projectName", "Batch", "-content", folder / "tables.txt", "-registerIfRequired"]
        start = time.time()
        cost([program("IAAdmin"), *sign_in, "-batchAnalysis", *flags])
        while any(workspace.list_runs(status, limit=1) for status in ("queued", "running")):
            time.sleep(0.25)
        runs = list(every(workspace.list_runs, "id", "before"))
    if sum(run.records.succeeded for run in runs if run.status == "succeeded") != tables * ROWS:
        sys.exit("Not every row was analysed once.")
    ends = [run.ended.timestamp() - start for run in runs]
    return min(ends), max(ends)


def main(tables=500):
    database = small_tables(tables)
    rounds = [(batch(database, tables), cost(assay("profile", database, "--json")).seconds) for _ in range(2)]
    (first, last), alone = min((ours for ours, _ in rounds), key=max), min(peer for _, peer in rounds)
    print("| Tables | First result | Last result | `assay profile` | Ratio |\n|---|---|---|---|---|")
    print(f"| {tables:,} | {first:.2f} s | {last:.2f} s | {alone:.2f} s | {last / alone:.2f} × |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""Runs the main commands of each installation of Assay whose folder is given, and fails on any warning.

It runs in the checkout's own environment, which provides the servers. Installations without extras follow `--bare`.
"""

import argparse
import contextlib
import json
import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3
import httpx
from moto.server import ThreadedMotoServer

CHECKOUT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(CHECKOUT / "tests"))

from servers import free_port, mariadb_server, postgres_server  # noqa: E402

WARNING = re.compile(r"\w*Warning:|Traceback|Exception ignored")
PASSWORD = "a password for one minute"


class Installation:
    """It works in a copy of the examples, with a workspace of its own."""

    def __init__(self, environment, folder):
        self.command, self.folder = Path(environment).resolve() / "bin/assay", folder
        shutil.copytree(CHECKOUT / "examples", folder)
        kept = {name: value for name, value in os.environ.items() if not name.startswith(("ASSAY_", "PYTHON"))}
        self.variables = {**kept, "ASSAY_HOME": str(folder / "home")}

    def start(self, line):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen([self.command, *line.split()], cwd=self.folder, env=self.variables, text=True, **pipes)

    def run(self, line, stdin=""):
        with self.start(line) as process:
            output, errors = process.communicate(stdin)
        self.expect(process.returncode == 0 and not WARNING.search(errors), line, output + errors)
        return output

    def expect(self, is_right, line, evidence):
        if not is_right:
            sys.exit(f"{self.command} {line}\n{evidence}")

    def has_rows(self, source, rows):
        (table,) = json.loads(self.run(f"profile {source} --json"))["tables"]
        self.expect(table["rows"] == rows, f"profile {source}", f"{table['rows']} rows, and not {rows}")


def analyse_files(assay):
    assay.has_rows("customers.csv -o profile.html", 500)
    (assay.folder / "rules.yaml").write_text(assay.run("suggest orders.csv"))
    assay.run("check orders.csv --rules rules.yaml -o check.html")
    assay.run("fix customers.csv -o clean.xlsx --max-malformed 1")
    assay.has_rows("clean.xlsx", 500)
    assay.run("keys customers.csv orders.csv")
    assay.run("match people.csv -o matched.parquet --report match.html")
    assay.run("run cleanse.yaml")


def ingest_and_serve(assay, servers):
    """Copies a table of each database to S3, loads a hub, and opens the console."""
    boto3.Session().client("s3").create_bucket(Bucket=(bucket := uuid.uuid4().hex))
    for server in servers:
        database, name = server.new(), server.scheme
        database.run("CREATE TABLE t (id int PRIMARY KEY, city text)", "INSERT INTO t VALUES (1, 'Oslo'), (2, 'Bern')")
        assay.run(f"source add {name}-source {database.url()}")
        group = {"name": name, "source": f"{name}-source", "target": f"s3://{bucket}/{name}", "tables": ["t"]}
        (assay.folder / "group.yaml").write_text(json.dumps(group))
        assay.run("ingest add group.yaml")
        assay.run(f"ingest run {name}")
        assay.has_rows(f"s3://{bucket}/{name}/t", 2)
    assay.run("hub load people people.csv --system crm --id id")
    assay.run("user add ada --role admin --password-stdin", PASSWORD)
    with assay.start(line := f"serve --port {(port := free_port())}") as server:
        try:
            log = server.stderr.readline()  # it says that it is serving
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client:
                pages = [client.get(path, auth=("ada", PASSWORD), follow_redirects=True) for path in ("/", "/api/runs")]
        finally:
            server.terminate()
        log += server.stderr.read()
    assay.expect(all(page.is_success for page in pages) and not WARNING.search(log), line, f"{pages}\n{log}")


@contextlib.contextmanager
def s3_server():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    (server := ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)).start()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}",
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY="test",
        AWS_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
    )
    try:
        yield
    finally:
        server.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("full", nargs="*")
    parser.add_argument("--bare", nargs="*", default=[])
    given = parser.parse_args()

    def try_out(environment):
        assay = Installation(environment, Path(folder, uuid.uuid4().hex))
        analyse_files(assay)
        if environment in given.full:
            ingest_and_serve(assay, [postgres, mariadb])
        print(f"The commands work in {environment}.", flush=True)

    with (
        tempfile.TemporaryDirectory() as folder,
        s3_server(),
        postgres_server() as postgres,
        mariadb_server() as mariadb,
        ThreadPoolExecutor(os.cpu_count()) as pool,
    ):
        list(pool.map(try_out, [*given.full, *given.bare]))


if __name__ == "__main__":
    main()

"""A real `assay serve` on loopback, with TLS. A test module imports the fixture `server`, and shares one."""

import contextlib
import os
import sqlite3
import ssl
import subprocess
import time

import httpx
import pytest
import trustme
from commands import ASSAY, assay, assay_here
from servers import free_port

from assay.workspace.client import Client
from assay.workspace.model import Caller
from assay.workspace.service import Service
from assay.workspace.upgrades import open_database

PASSWORD = "correct horse båttery"


class Server:
    """Has the users `admin`, `operator` and `viewer`, and the folder `files` as a source of that name."""

    def __init__(self, root):
        self.root, self.files, self.log = root, root / "files", root / "server.log"
        self.authority, self.certificate, self.key = root / "authority.pem", root / "certificate.pem", root / "key.pem"
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.local_env = {
            **{name: value for name, value in os.environ.items() if not name.startswith("ASSAY_")},
            "ASSAY_HOME": str(root / "home"),
        }
        self.files.mkdir()
        authority = trustme.CA()
        issued = authority.issue_cert("127.0.0.1")
        authority.cert_pem.write_to_path(self.authority)
        issued.cert_chain_pems[0].write_to_path(self.certificate)
        issued.private_key_pem.write_to_path(self.key)
        self.tls = ssl.create_default_context(cafile=self.authority)
        self.tls_options = "--tls-cert", self.certificate, "--tls-key", self.key

    @contextlib.contextmanager
    def running(self, *options):
        options = options or (*self.tls_options, "--workers", 2)
        command = [ASSAY, "serve", *map(str, ("--port", self.port, *options))]
        with (
            self.log.open("a") as log,
            subprocess.Popen(command, env=self.local_env, stdout=log, stderr=log) as process,
        ):
            self.process = process
            try:
                wait_for(self._answers)
                yield self
            finally:
                process.terminate()

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()
        with contextlib.suppress(httpx.TransportError):
            return self.request("GET", "/api/health", user=None).is_success

    def request(self, verb, path, user="admin", password=PASSWORD, **options):
        auth = user and (user, password)
        return httpx.request(verb, self.url + path, auth=auth, verify=self.tls, trust_env=False, timeout=60, **options)

    def client(self, user="admin", password=PASSWORD, token=""):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SSL_CERT_FILE", str(self.authority))
            return Client(self.url, user, password, token)

    def env(self, user="admin"):
        """For a command that acts on this server."""
        return {
            **self.local_env,
            "ASSAY_HOME": str(self.root / "unused"),
            "ASSAY_URL": self.url,
            "ASSAY_USER": user,
            "ASSAY_PASSWORD": PASSWORD,
            "SSL_CERT_FILE": str(self.authority),
        }

    def assay(self, *arguments, user="admin", **options):
        return assay_here(*arguments, env=self.env(user), **options)

    def add_endless_job(self):
        """The job `Endless` reads a view that never gives a row, and needs no memory."""
        with contextlib.closing(sqlite3.connect(self.files / "endless.sqlite")) as database:
            counting = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c)"
            database.execute(f"CREATE VIEW endless AS {counting} SELECT max(x) AS x FROM c")
        steps = "{use: read, source: files/endless.sqlite}, {use: write, to: files/endless.csv}"
        self.client().add_job(f"name: Endless\nsteps: [{steps}]")

    def add_admin(self):
        assay("user", "add", "admin", "--role", "admin", "--password-stdin", stdin=PASSWORD, env=self.local_env)


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)
    return result


@contextlib.contextmanager
def shared_server(root):
    server = Server(root)
    with contextlib.closing(open_database(root / "home")) as database:
        for role in ("admin", "operator", "viewer"):
            Service(database, Caller("local", "admin", is_local=True)).add_user(role, role, PASSWORD)
    with server.running():
        server.client().add_source("files", str(server.files))
        yield server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with shared_server(tmp_path_factory.mktemp("server")) as server:
        yield server

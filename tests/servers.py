"""Throw-away PostgreSQL, PgBouncer and MariaDB servers, each in a temporary folder and on a free loopback port."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import psycopg
import pymysql
import pytest

# None of the servers runs as root.
ACCOUNT = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
PASSWORD = "s3cr@t/pa:ss?#word"


@dataclass(frozen=True)
class Database:
    """A database on a running server. `run` acts as the server's administrator."""

    scheme: str
    port: int
    name: str

    def url(self, user="owner", password=PASSWORD):
        return f"{self.scheme}://{user}:{quote(password, safe='')}@127.0.0.1:{self.port}/{self.name}"

    def connect(self):
        common = {"host": "127.0.0.1", "port": self.port, "user": "owner", "password": PASSWORD, "autocommit": True}
        if self.scheme == "postgresql":
            return psycopg.connect(dbname=self.name, **common)
        return pymysql.connect(database=self.name, ssl_disabled=True, **common)  # TLS would load every CA anew

    def run(self, *statements):
        """The rows of the last statement."""
        with self.connect() as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else []

    def answers(self):
        try:
            return bool(self.run("SELECT 1"))
        except (psycopg.OperationalError, pymysql.OperationalError):
            return False

    def new(self):
        """An empty database on the same server."""
        name = f"test_{uuid.uuid4().hex}"
        self.run(f"CREATE DATABASE {name}")
        return Database(self.scheme, self.port, name)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def postgres_server():
    initdb, postgres = program("initdb"), program("postgres")
    with server_folder() as folder:
        (folder / "password").write_text(PASSWORD)
        setup = ["-U", "owner", "--pwfile", "password", "-A", "md5", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([initdb, "-D", "data", *setup], cwd=folder, check=True, stdout=subprocess.DEVNULL, **ACCOUNT)
        database = Database("postgresql", free_port(), "postgres")
        command = [
            *(postgres, "-D", "data", "-h", "127.0.0.1", "-p", str(database.port), "-k", "", "-F"),
            *("--wal_level=logical", "--max_replication_slots=200"),
            "--autovacuum=off",  # It would visit every test's database once a minute.
            "--password_encryption=scram-sha-256",  # Only the owner, who connects most often, has the cheaper MD5.
        ]
        with running(command, folder, database.answers, signal.SIGINT, **ACCOUNT):
            yield database


@contextlib.contextmanager
def pooler_before(database, server_connections=1):
    """The same database through PgBouncer in transaction mode. Its server connections are handed out in turn."""
    pgbouncer = program("pgbouncer")
    with server_folder() as folder:
        pooled = Database("postgresql", free_port(), database.name)
        (folder / "users").write_text(f'"owner" "{PASSWORD}"\n')
        settings = [
            *("[databases]", f"* = host=127.0.0.1 port={database.port}", "[pgbouncer]"),
            *("listen_addr = 127.0.0.1", f"listen_port = {pooled.port}", "unix_socket_dir ="),
            *("auth_type = scram-sha-256", "auth_file = users"),
            *("pool_mode = transaction", f"default_pool_size = {server_connections}", "server_round_robin = 1"),
        ]
        (folder / "pgbouncer.ini").write_text("\n".join([*settings, ""]))
        with running([pgbouncer, "pgbouncer.ini"], folder, pooled.answers, signal.SIGKILL, **ACCOUNT):
            yield pooled


@contextlib.contextmanager
def mariadb_server(authority=None):
    """It offers TLS only if it is given a `trustme.CA`, which signs its certificate and those of its clients."""
    install, mariadbd = program("mariadb-install-db"), program("mariadbd")
    with server_folder() as folder:
        options = ["--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}", "--innodb-log-file-size=8M"]
        subprocess.run([install, *options, "--skip-test-db"], cwd=folder, check=True, capture_output=True, **ACCOUNT)
        (folder / "init.sql").write_text(f"GRANT ALL ON *.* TO owner IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION;\n")
        database = Database("mysql", free_port(), "mysql")
        command = [
            *(mariadbd, *options, f"--init-file={folder}/init.sql", f"--socket={folder}/socket"),
            *("--bind-address=127.0.0.1", f"--port={database.port}", "--skip-name-resolve"),
            *("--character-set-server=utf8mb4", "--innodb-flush-log-at-trx-commit=0"),
        ]
        if authority:
            (folder / "tls.pem").write_bytes(authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.bytes())
            (folder / "ca.pem").write_bytes(authority.cert_pem.bytes())
            command += [f"--ssl-cert={folder}/tls.pem", f"--ssl-key={folder}/tls.pem", f"--ssl-ca={folder}/ca.pem"]
        with running(command, folder, database.answers, signal.SIGTERM, **ACCOUNT):
            yield database


def program(name):
    debian_folders = [*sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), "/usr/sbin"]
    if found := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, debian_folders)])):
        return found
    return missing(name)


def missing(name):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


@contextlib.contextmanager
def server_folder():
    with tempfile.TemporaryDirectory(prefix="assay-server-") as folder:
        if ACCOUNT:
            os.chown(folder, ACCOUNT["user"], ACCOUNT["group"])
        yield Path(folder)


@contextlib.contextmanager
def running(command, folder, answers, stop_signal, **options):
    log = folder / "log"
    with log.open("w") as out, subprocess.Popen(command, cwd=folder, stdout=out, stderr=out, **options) as server:
        try:
            deadline = time.monotonic() + 120
            while not answers():
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield
        finally:
            server.send_signal(stop_signal)

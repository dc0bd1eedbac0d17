"""Throw-away Trino, Firebird and ClickHouse, and the pytest plugin that keeps their tests apart from all others.

Their drivers are only in the environment of `make test-databases`, which passes `--databases`. A test belongs there if
it takes the fixture `trino`, `firebird` or `clickhouse`, or has such a name as a parameter. To use a server that is
running already, give its port in ASSAY_TEST_TRINO or ASSAY_TEST_FIREBIRD.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pytest
from servers import ACCOUNT, PASSWORD, free_port, missing, program, running, server_folder

SERVERS = {"trino", "firebird", "clickhouse", "running_trino", "running_firebird"}
TRINO_HOME = Path(os.environ.get("TRINO_HOME", "~/.cache/assay-tests/trino-434/opt/trino-server")).expanduser()


class _ThroughItsDriver:
    def run(self, *statements):
        """Commits each statement, and returns the rows of the last."""
        with contextlib.closing(self.connect()) as connection:
            for statement in statements:
                with contextlib.closing(connection.cursor()) as cursor:
                    cursor.execute(statement)
                    rows = [tuple(row) for row in cursor.fetchall()] if cursor.description else []
                connection.commit()
        return rows


@dataclass(frozen=True)
class Trino(_ThroughItsDriver):
    """A schema in one of the catalogs `memory`, `tpch` and `delta`."""

    port: int
    name: str = "default"
    catalog: str = "memory"
    scheme = "trino"

    def url(self):
        return f"trino://owner@127.0.0.1:{self.port}/{self.catalog}/{self.name}"

    def connect(self):
        from trino.dbapi import connect

        return connect("127.0.0.1", self.port, "owner", catalog=self.catalog, schema=self.name, timezone="UTC")

    def new(self, catalog="memory"):
        self.run(f"CREATE SCHEMA {catalog}.{(name := f'test_{uuid.uuid4().hex}')}")
        return Trino(self.port, name, catalog)


@dataclass(frozen=True)
class Firebird(_ThroughItsDriver):
    port: int
    name: str = ""
    """The path of the database's file."""
    scheme = "firebird"

    def url(self, user="sysdba", password=PASSWORD):
        return f"firebird://{user}:{quote(password, safe='')}@127.0.0.1:{self.port}/{self.name}"

    def connect(self):
        from firebird.driver import connect

        return connect(f"127.0.0.1/{self.port}:{self.name}", user="sysdba", password=PASSWORD, charset="UTF8")

    def new(self, folder):
        from firebird.driver import create_database

        path = f"{folder}/test_{uuid.uuid4().hex}.fdb"
        create_database(f"127.0.0.1/{self.port}:{path}", user="sysdba", password=PASSWORD, charset="UTF8").close()
        return Firebird(self.port, path)


@dataclass(frozen=True)
class ClickHouse(_ThroughItsDriver):
    """ClickHouse's own engine, which chDB runs inside this process."""

    name: str = "default"
    scheme = "clickhouse"

    def url(self):
        return f"clickhouse:///{self.name}?interface=chdb"

    def connect(self):
        from clickhouse_connect.dbapi import Connection

        return Connection(interface="chdb", database=self.name)


@contextlib.contextmanager
def trino_server(port):
    java = program("java")
    if not TRINO_HOME.is_dir():
        missing("Trino")
    with tempfile.TemporaryDirectory(prefix="assay-server-") as name:
        folder = Path(name)
        (folder / "etc/catalog").mkdir(parents=True)
        (folder / "plugin").mkdir()
        for plugin in ("memory", "tpch", "delta-lake"):
            (folder / "plugin" / plugin).symlink_to(TRINO_HOME / "plugin" / plugin)
        files = {
            "config": [
                *("coordinator=true", "node-scheduler.include-coordinator=true", "node.environment=test"),
                *(f"http-server.http.port={port}", f"discovery.uri=http://127.0.0.1:{port}"),
                *("node.bind-ip=127.0.0.1", "node.internal-address=127.0.0.1", f"plugin.dir={folder}/plugin"),
            ],
            "catalog/memory": ["connector.name=memory", "memory.max-data-per-node=512MB"],
            "catalog/tpch": ["connector.name=tpch"],
            "catalog/delta": [
                *("connector.name=delta_lake", "delta.register-table-procedure.enabled=true"),
                *("hive.metastore=file", f"hive.metastore.catalog.dir=file://{folder}/delta"),
            ],
        }
        for file, lines in files.items():
            (folder / f"etc/{file}.properties").write_text("\n".join(lines))
        command = [
            *(java, "-Xmx2G", "-XX:TieredStopAtLevel=1", "-XX:+UseG1GC", "-Djdk.attach.allowAttachSelf=true"),
            *("-Dconfig=etc/config.properties", "-cp", f"{TRINO_HOME}/lib/*", "io.trino.server.TrinoServer"),
        ]
        variables = {**os.environ, "AWS_EC2_METADATA_DISABLED": "true"}
        with running(command, folder, lambda: _answers(Trino(port)), signal.SIGKILL, env=variables):
            yield


def _answers(trino):
    from trino.exceptions import Error, HttpError

    with contextlib.suppress(Error, HttpError):
        return bool(trino.run("SELECT count(*) FROM tpch.tiny.region"))  # it needs a worker too
    return False


@contextlib.contextmanager
def firebird_server(port):
    server, isql = program("firebird"), program("isql-fb")
    [installed] = Path("/usr/lib").glob("*/firebird/*/firebird.msg")
    with server_folder() as folder:
        shutil.copytree(installed.parent, folder, dirs_exist_ok=True)  # it refuses plugins that are links
        (folder / "databases.conf").write_text("")
        settings = f"RemoteBindAddress = 127.0.0.1\nRemoteServicePort = {port}\nSecurityDatabase = {folder}/users.fdb\n"
        (folder / "firebird.conf").write_text(settings)
        # Without the last of these, Debian's build keeps to the system's folders.
        variables = {"FIREBIRD": str(folder), "FIREBIRD_LOCK": str(folder), "FIREBIRD_BOOT_BUILD": "1"}
        setup = f"CREATE DATABASE '{folder}/users.fdb'; CREATE USER sysdba PASSWORD '{PASSWORD}'; COMMIT;\n"
        subprocess.run([isql, "-b", "-q", "-u", "sysdba"], input=setup, text=True, env=variables, check=True, **ACCOUNT)
        with running([server], folder, lambda: _takes_a_database(port, folder), signal.SIGKILL, env=variables):
            yield


def _takes_a_database(port, folder):
    from firebird.driver import Error

    with contextlib.suppress(Error):
        return Firebird(port).new(folder)
    return False


def pytest_addoption(parser):
    parser.addoption("--databases", action="store_true", help="run only the tests that need these databases")


def pytest_collection_modifyitems(config, items):
    def needs_a_server(item):
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        return not SERVERS.isdisjoint([*item.fixturenames, *(each for each in parameters if isinstance(each, str))])

    items[:] = [item for item in items if needs_a_server(item) == config.getoption("--databases")]


@contextlib.contextmanager
def _port_of(server, variable):
    if variable in os.environ:
        yield int(os.environ[variable])
        return
    with server(port := free_port()):
        yield port


@pytest.fixture(scope="session")
def running_trino():
    with _port_of(trino_server, "ASSAY_TEST_TRINO") as port:
        yield Trino(port)


@pytest.fixture(scope="session")
def running_firebird():
    """It gives a function that makes an empty database."""
    with server_folder() as folder, _port_of(firebird_server, "ASSAY_TEST_FIREBIRD") as port:
        yield lambda: Firebird(port).new(folder)


@pytest.fixture
def clickhouse():
    with contextlib.closing(ClickHouse().connect()) as connection:  # its tables last while a connection does
        connection.command(f"CREATE DATABASE {(name := f'test_{uuid.uuid4().hex}')}")
        yield ClickHouse(name)


@pytest.fixture
def trino(running_trino):
    return running_trino.new()


@pytest.fixture
def firebird(running_firebird):
    return running_firebird()

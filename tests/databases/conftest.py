from dataclasses import dataclass

import pytest
from sqlalchemy.dialects import registry

from assay.workspace.model import Caller
from assay.workspace.service import Service
from assay.workspace.upgrades import open_database

# To Assay, these are databases that it has never heard of.
registry.register("otherpostgresql", "sqlalchemy.dialects.postgresql.psycopg", "dialect")
registry.register("othermysql", "sqlalchemy.dialects.mysql.pymysql", "dialect")


@dataclass(frozen=True)
class Unlisted:
    """One of the suite's servers, as the general connector reaches it. `native` is the same through its own."""

    native: object
    scheme = "unlisted"

    def url(self, *login):
        return f"other{self.native.url(*login)}"

    def run(self, *statements):
        return self.native.run(*statements)


@pytest.fixture
def unlisted(postgres):
    return Unlisted(postgres)


@pytest.fixture
def unlisted_mariadb(mariadb):
    return Unlisted(mariadb)


@pytest.fixture(params=["unlisted", "firebird", "trino"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def service(tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path / "home"))
    database = open_database()
    yield Service(database, Caller("local", "admin", is_local=True))
    database.close()

import uuid

import pytest

from assay.workspace.model import Caller
from assay.workspace.service import Service
from assay.workspace.upgrades import open_database


@pytest.fixture(params=["sqlite", "postgres"])
def home(request, tmp_path, monkeypatch):
    """A workspace yet to be made. The environment names it, so commands and workers find it too."""
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path / "home"))
    if request.param == "postgres":
        server, schema = request.getfixturevalue("running_postgres"), f"test_{uuid.uuid4().hex}"
        server.run(f"CREATE SCHEMA {schema}")  # far quicker than a database
        monkeypatch.setenv("ASSAY_DATABASE_URL", f"{server.url()}?options=-csearch_path={schema}")
    return tmp_path / "home"


@pytest.fixture
def database(home):
    database = open_database()
    yield database
    database.close()


@pytest.fixture
def service(database):
    """Acts as a local command does."""
    return Service(database, Caller("local", "admin", is_local=True))


@pytest.fixture
def files(tmp_path, service):
    """A folder that is registered as the source `files`."""
    (folder := tmp_path / "files").mkdir()
    service.add_source("files", str(folder))
    return folder

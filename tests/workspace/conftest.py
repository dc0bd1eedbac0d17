import pytest

from assay.workspace.database import open_database
from assay.workspace.model import Caller


@pytest.fixture(params=["sqlite", "postgres"])
def home(request, tmp_path, monkeypatch):
    """A workspace yet to be made. The environment names it, so commands and workers find it too."""
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path / "home"))
    if request.param == "postgres":
        monkeypatch.setenv("ASSAY_DATABASE_URL", request.getfixturevalue("postgres").url())
    return tmp_path / "home"


@pytest.fixture
def database(home):
    database = open_database()
    yield database
    database.close()


@pytest.fixture
def service(database):
    """Acts as a local command does."""
    from assay.workspace.service import Service

    return Service(database, Caller("local", "admin", is_local=True))


@pytest.fixture
def files(tmp_path, service):
    """A folder that is registered as the source `files`."""
    (folder := tmp_path / "files").mkdir()
    service.add_source("files", str(folder))
    return folder

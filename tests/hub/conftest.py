import shutil

import pytest
from hubbing import LocalHub, people
from serving import server  # noqa: F401


@pytest.fixture(scope="session")
def _filled(tmp_path_factory):
    hub = LocalHub(tmp_path_factory.mktemp("home") / "hubs" / "people.sqlite")
    hub.load(people(2_000)[0])
    return hub.path


@pytest.fixture
def empty(tmp_path):
    return LocalHub(tmp_path / "home" / "hubs" / "fresh.sqlite")


@pytest.fixture
def hub(_filled, tmp_path):
    """It has 2,000 members."""
    (folder := tmp_path / "home" / "hubs").mkdir(parents=True)
    return LocalHub(shutil.copyfile(_filled, folder / _filled.name))

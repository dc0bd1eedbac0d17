import pytest
from servers import mariadb_server, postgres_server


@pytest.fixture(scope="session")
def running_postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
def running_mariadb():
    with mariadb_server() as server:
        yield server


@pytest.fixture
def postgres(running_postgres):
    return running_postgres.new()


@pytest.fixture
def mariadb(running_mariadb):
    return running_mariadb.new()


@pytest.fixture(params=["postgres", "mariadb"])
def database(request):
    return request.getfixturevalue(request.param)

import gc
import os

import argon2
import pytest
from hypothesis import HealthCheck, settings
from servers import mariadb_server, postgres_server

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# These are the settings of Assay's own processes, whose reasons are in assay/startup.py.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(100_000)


def pytest_addoption(parser):
    parser.addoption(
        "--engine",
        choices=["duckdb", "parts", "spark"],
        default="duckdb",
        help="what stands in for the default engine within this process: see tests/engines.py",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a costly fixture go to the same one of xdist's processes, so that it is built once.

    These are the tests of a JVM, of the console's server, or else of a file. A fixture with the parameter "spark" asks
    for the backend.
    """
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if "spark_backend" in item.fixturenames or any(
            isinstance(each, str) and each == "spark" for each in parameters
        ):
            group = "spark"
        elif item.path.parent.name == "console" and {"server", "browser"} & set(item.fixturenames):
            group = "console"
        else:
            group = f"{item.path.parent.name}.{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))


def pytest_collection_finish():
    gc.freeze()  # The collector need not look through the imports and the tests again.


@pytest.fixture(scope="session")
def spark_backend():
    from engines import running_spark

    with running_spark() as backend:
        yield backend


@pytest.fixture(scope="session", autouse=True)
def _default_engine(request):
    with pytest.MonkeyPatch.context() as patch:
        if (name := request.config.getoption("--engine")) != "duckdb":
            from engines import parts_engine

            backend = request.getfixturevalue("spark_backend") if name == "spark" else None
            patch.setattr("assay.engine.factory._by_default", lambda memory: parts_engine(memory, backend))
        yield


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


@pytest.fixture(scope="session", autouse=True)
def _no_real_workspace(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("ASSAY_DATABASE_URL", "ASSAY_SECRET_KEY", "ASSAY_URL", "ASSAY_USER", "ASSAY_TOKEN"):
            patch.delenv(name, raising=False)
        patch.setenv("ASSAY_HOME", str(tmp_path_factory.mktemp("unused") / "home"))
        yield


@pytest.fixture(scope="session", autouse=True)
def _cheap_passwords():
    """Within this process only. Commands and servers hash at the full cost."""
    cheapest = argon2.PasswordHasher.from_parameters(argon2.profiles.CHEAPEST)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("assay.workspace.access.authentication._HASHER", cheapest)
        yield

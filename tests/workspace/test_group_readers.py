"""What a table group publishes is read by name, and followed by jobs."""

import pytest
from commands import assay_here
from running import add_job, database_file, ended, read, remote, run_here, working, write

from assay.errors import AssayError
from assay.workspace.places.bounds import bounds_of
from assay.workspace.places.confinement import Confined
from assay.workspace.runs.scheduler import fire_due

pytestmark = pytest.mark.parametrize("home", ["sqlite"], indirect=True)
PEOPLE = "create table people (id integer primary key, name text)", "insert into people values (1, 'Ada'), (2, 'Bo')"


@pytest.fixture
def sales(service, tmp_path):
    service.add_source("shop", database_file(tmp_path / "shop.sqlite", *PEOPLE))
    service.add_group("{name: sales, source: shop, tables: [{name: people, mode: full, key: id}]}")


def ingest(service, *steps):
    assert run_here(service, [service.run_group("sales", list(steps))])[0].status == "succeeded"


def test_a_server_reads_the_copy_after_each_switch(service, sales, files, tmp_path):
    olga = remote(service)
    add_job(olga, "Clean", read("sales/people"), write("files/clean.csv"))
    assert service.set_schedule("Clean", follows="sales").after == "sales/switch"
    ingest(service, "cdc", "merge")
    assert not fire_due(service.database)
    assert "published nothing yet" in assay_here("profile", "sales/people", status=2).stderr

    ingest(service, "switch")
    assert fire_due(service.database) == 1
    with working(service.database):
        assert ended(service, service.list_runs()[0]).error is None
        loaded = ended(service, olga.load_hub("people", "sales", "shop", "id"))
    assert (files / "clean.csv").read_text() == "id,name\n1,Ada\n2,Bo\n"
    assert (loaded.error, loaded.records.succeeded) == (None, 2)
    assert "Ada" in assay_here("profile", "sales/people").stdout

    service.remove_group("sales")
    assert "sales, which it followed, was removed" in service.list_schedules()[0].stopped


def test_nothing_but_the_published_tables_is_opened_and_only_to_read(service, sales, home):
    ingest(service, "cdc", "merge", "switch")
    host, table = Confined(bounds_of(service.database), None, {}), home / "ingest/sales/people"
    host.admit(host.source("sales/people"))
    for text in ("sales/_assay/state.json", "sales/people/*.parquet", "sales/../..", "sales/new.sqlite"):
        with pytest.raises(AssayError, match="only to be read: sales/people"):
            host.source(text)
    for text in ("sales/people", "sales/people/new.parquet", str(table / "new.parquet")):
        with pytest.raises(AssayError, match="may only read its published tables, as sales/TABLE"):
            host.path(text)
    for path in (home / "ingest", table.parent / "_assay", next(table.glob("*.parquet")), home / "workspace.sqlite"):
        with pytest.raises(AssayError):
            host.admit(path)
    (table / "link.parquet").symlink_to(home / "workspace.sqlite")
    with pytest.raises(AssayError, match="outside itself"):
        host.admit(table)

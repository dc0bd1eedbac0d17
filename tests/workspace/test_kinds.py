"""What holds for every kind of run: it is registered, it fires, and it tells its verdict."""

import pkgutil

import pytest
from running import add_job, database_file, ended, read, remote, working

from assay.workspace.runs.kinds import KINDS, request_class

on_sqlite = pytest.mark.parametrize("home", ["sqlite"], indirect=True)


def test_each_registered_request_has_its_key_and_a_runner():
    for kind, action in KINDS:
        request = request_class(kind, action)
        assert (getattr(request, "kind", kind), request.action) == (kind, action)
        assert callable(pkgutil.resolve_name(request.runner))


@on_sqlite
def test_jobs_gates_and_verifications_give_verdicts(service, files):
    def verdict(run):
        run = ended(olga, run)
        return run.status, run.passed

    olga, rules = remote(service), {"r.yaml": "rules: [{check: id > 0}]"}
    shop = files.parent / "shop.sqlite"
    service.add_source("shop", database_file(shop, "create table t (id)", "insert into t values (1)"))
    olga.add_group("{name: G, source: shop, tables: [t], rules: r.yaml}", files=rules)
    add_job(service, "Plain", read("shop"), {"use": "profile"})
    add_job(service, "Checked", read("shop"), {"use": "check", "rules": "r.yaml"}, files=rules)
    with working(service.database, 1):
        assert verdict(olga.submit_job("Plain")) == ("succeeded", None)
        first = [olga.submit_job("Checked"), olga.run_group("G"), olga.verify_group("G")]
        assert list(map(verdict, first)) == [("succeeded", True)] * 3
        database_file(shop, "insert into t values (0)")
        again = [verdict(olga.repeat_run(run.id)) for run in first]
    assert again == [("failed", False), ("failed", False), ("succeeded", False)]

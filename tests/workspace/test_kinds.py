"""What holds for every kind of run: it is registered, it fires, and it tells its verdict."""

import json
import pkgutil

import pytest
import sqlalchemy as sa
from click.testing import CliRunner
from mailing import TO, mail_server
from running import add_job, database_file, ended, people, read, remote, until, working

from assay.cli.runs import runs as runs_command
from assay.server.metrics import Metrics
from assay.workspace.runs.kinds import KINDS, request_class
from assay.workspace.store.schema.runs import schedules

on_sqlite = pytest.mark.parametrize("home", ["sqlite"], indirect=True)


def test_each_registered_request_has_its_key_and_a_runner():
    for kind, action in KINDS:
        request = request_class(kind, action)
        assert (getattr(request, "kind", kind), request.action) == (kind, action)
        assert callable(pkgutil.resolve_name(request.runner))


def make_due(service):
    with service.database.transaction() as connection:
        connection.execute(schedules.update().values(next=sa.func.current_timestamp()))


@on_sqlite
def test_a_failed_rule_never_reads_as_success_alone(service, files, monkeypatch):
    olga = remote(service)
    service.add_project("P")
    service.set_schedule("source:files", "@yearly", notify=TO, patterns=["p*"])
    people(files / "people.csv")  # after the schedule, which finds its tables at each firing
    people(files / "others.csv")
    service.set_table_rules("files", "people.csv", "rules: [{check: id > 0}]")
    with mail_server(monkeypatch) as inbox, working(service.database, 1):
        make_due(service)
        until(lambda: inbox)
        (run,) = olga.list_runs(passed=False)
    assert (run.status, [each.table for each in olga.run_tables(run.id)]) == ("succeeded", ["people.csv"])
    ((_, message),) = inbox
    assert message["Subject"] == f"Assay run {run.id} succeeded, but its checks failed: Check files: p*"
    assert "Verdict: failed" in message.get_content()
    assert "Succeeded, but its checks failed." in [line.text for line in olga.run_log(run.id)]
    assert b'assay_run_verdicts{verdict="failed"} 1.0' in Metrics(service.database).text()
    for arguments in (["list"], ["show", str(run.id)]):
        printed = CliRunner().invoke(runs_command, arguments).stdout
        assert "succeeded  FAILED" in printed
        assert "0 failed" not in printed + message.get_content()
    assert json.loads(CliRunner().invoke(runs_command, ["list", "--json"]).stdout)[0]["passed"] is False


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

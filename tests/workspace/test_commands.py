import json
import os
import sqlite3

import pytest
from commands import assay, assay_here

from assay.workspace.access.authentication import authenticate_token, password_user
from assay.workspace.store.database import open_existing

ORDERS = "id,amount\n1,3\n2,-1\n3,5\n"
RULES = "rules: [{name: positive, check: amount > 0}]\n"
# What the commands add to the service is the same on both databases.
only_sqlite = pytest.mark.parametrize("home", ["sqlite"], indirect=True)


def as_json(*arguments, **options):
    return json.loads(assay_here(*arguments, "--json", **options).stdout)


@only_sqlite
def test_users_and_tokens(database):
    assert "--password-stdin" in assay("user", "add", "ada", "--role", "admin", status=2).stderr
    assay("user", "add", "ada", "--role", "viewer", "--password-stdin", stdin="\ufeff two spaces \r\n")
    assert as_json("user", "set", "ada", "--role", "operator")["role"] == "operator"
    assert password_user(database, "ada", " two spaces ", "here").role == "operator"
    assert authenticate_token(database, assay_here("token", "add", "ci", "--user", "ada").stdout.strip()).name == "ada"
    assay_here("token", "revoke", 1)
    assert as_json("token", "list") == []


@only_sqlite
def test_sources_and_their_audit(home):
    assay("source", "add", "crm", "-", stdin="postgresql://u:s3cret@db/crm\n")
    assay_here("source", "set", "crm", "description=a=b \x1b[2J", "host=")
    assert assay_here("source", "list").stdout.splitlines() == [
        "Name  Kind      Location               Description",
        r"crm   database  postgresql://u@db/crm  a=b \x1b[2J",
    ]
    assert as_json("audit", "--source", "crm")[-1]["changes"] == {"description": {"old": "", "new": "a=b \x1b[2J"}}
    assert "password: (hidden)" in assay_here("audit").stdout


@only_sqlite
def test_a_project_runs_its_rules_and_keeps_a_history(service, files, tmp_path):
    (files / "orders.csv").write_text(ORDERS)
    (tmp_path / "rules.yaml").write_text(RULES, encoding="utf-16")
    service.add_project("Shop")
    assay_here("project", "register", "Shop", "files")
    assay_here("project", "rules", "Shop", tmp_path / "rules.yaml")
    run = as_json("project", "run", "Shop", "rules", "-o", tmp_path / "out.json", status=1)
    assert (run["status"], run["result"]["tables"][0]["rules"][0]["failed"]) == ("succeeded", 1)
    assert json.loads((tmp_path / "out.json").read_text()) == run["result"]
    shown = assay_here("runs", "show", run["id"], "-o", tmp_path / "out.html").stdout
    assert "positive  failed  1 of 3 rows failed" in shown
    assert "Failed: 1 of 1 rule failed." in shown
    assert "positive" in (tmp_path / "out.html").read_text()
    (entry,) = as_json("project", "history", "Shop", "orders")
    assert (entry["run"], entry["rows"]) == (run["id"], 3)
    assert service.snapshot_result(entry["id"]) == run["result"]["tables"][0]


@only_sqlite
def test_a_job_is_stored_with_its_rules_and_scheduled(service, files):
    (files / "rules.yaml").write_text(RULES)
    text = "steps:\n  - {use: read, source: orders.csv}\n  - {use: check, rules: rules.yaml}\n"
    (files / "nightly.yaml").write_text(text)
    assert assay_here("job", "add", "nightly.yaml", cwd=files).stdout == "Stored the job nightly, with rules.yaml.\n"
    assert assay_here("job", "show", "nightly").stdout == text
    assay_here("schedule", "set", "nightly", "0 6 * * *", "--timezone", "Asia/Tokyo")
    assert "21:00:00 UTC" in assay("schedule", "list", env={**os.environ, "TZ": "UTC"}).stdout
    queued = service.submit_job("nightly")
    assert "cancelled" in assay_here("runs", "cancel", queued.id).stdout
    assert "no result" in assay_here("runs", "show", queued.id, "-o", files / "out.html", status=2).stderr
    assert [run["id"] for run in as_json("runs", "list", "--status", "cancelled")] == [queued.id]


def test_a_registered_name_is_a_source_unless_a_file_has_it(service, files, tmp_path):
    (files / "orders.csv").write_text(ORDERS)
    with sqlite3.connect(tmp_path / "shop.db") as db:
        db.execute("CREATE TABLE items AS SELECT 1 AS id")
    service.add_source("shop", f"sqlite:///{tmp_path}/shop.db")
    service.add_source("taken", str(files))
    (here := tmp_path / "here").mkdir()
    (here / "taken").write_text("a\n1\n2\n")
    tables = as_json("profile", "shop", "files", "taken", cwd=here)["tables"]
    assert [(table["name"], table["rows"]) for table in tables] == [("items", 1), ("orders", 3), ("taken", 2)]
    (here / "job.yaml").write_text("steps: [{use: read, source: files/orders.csv}, {use: write, to: copy.csv}]")
    assay("run", here / "job.yaml")
    assert (here / "copy.csv").read_text() == ORDERS


def test_looking_for_a_name_makes_no_workspace(home):
    assert "no file or folder nothing" in assay("profile", "nothing", status=2).stderr
    assert not home.exists()
    assert open_existing() is None


@only_sqlite
@pytest.mark.parametrize(
    ("arguments", "unneeded"),
    [("--help", "sqlalchemy"), ("profile data/in.csv", "sqlalchemy"), ("user list", "alembic")],
)
def test_commands_import_only_what_they_need(database, tmp_path, arguments, unneeded):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "in.csv").write_text(ORDERS)
    imports = assay(*arguments.split(), cwd=tmp_path, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert ("click" in imports, unneeded in imports) == (True, False)


@only_sqlite
def test_a_stored_job_is_run_and_followed(service, files):
    (files / "orders.csv").write_text(ORDERS)
    for name in ("First", "Second"):
        steps = "[{use: read, source: 'files/${name}.csv'}, {use: write, to: files/copy.csv}]"
        service.add_job(f"{{name: {name}, options: {{name: absent}}, steps: {steps}}}")
    assert "Second runs after First" in assay_here("schedule", "set", "Second", "--after", "First").stdout
    assert assay_here("schedule", "list").stdout.split()[:2] == ["Name", "After"]
    assert "absent.csv" in assay("job", "run", "First", status=1).stdout
    assert as_json("job", "run", "First", "--set", "name=orders")["status"] == "succeeded"
    assert (files / "copy.csv").read_text() == ORDERS
    assert "only queues them, unless --w is true" in " ".join(assay_here("job", "execute", "--help").stdout.split())


def test_with_a_server_a_missing_source_says_where_the_command_runs(monkeypatch):
    monkeypatch.setenv("ASSAY_URL", "http://127.0.0.1:1")  # which is never asked
    assert "runs on this machine" in assay("check", "lake/x", status=2).stderr

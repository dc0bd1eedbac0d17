import json
import os
import signal
import subprocess
import sys

import pyarrow.csv
import pytest
from commands import ASSAY, assay, assay_here
from hubbing import ANNA, BORIS, people, rows
from running import ended, log_of, until, working

from assay.hub import store
from assay.workspace.model import Caller, ConflictError, NotAllowedError, NotFoundError
from assay.workspace.service import Service
from assay.workspace.upgrades import open_database

AS_CRM = ("--system", "crm", "--id", "id")
# Dies as it is about to commit, with pages already in the log.
KILLED_LOAD = """
import os, signal, sys, pathlib
from hubbing import LocalHub, people
from assay import reach
from assay.hub import store
store._LARGEST_CACHE = 50 << 10
reach.supervisor.before_publishing = lambda: os.kill(os.getpid(), signal.SIGKILL)
LocalHub(pathlib.Path(sys.argv[1])).load(people(600, seed=2)[0], "erp")
"""


def save(path, table):
    pyarrow.csv.write_csv(table, path)
    return path


@pytest.fixture
def service(hub, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(hub.path.parent.parent))
    database = open_database()
    yield Service(database, Caller("local", "admin", is_local=True))
    database.close()


def test_a_steward_works_from_the_terminal(service, hub, tmp_path):
    text = save(tmp_path / "in.csv", rows(a=ANNA, b=BORIS)).read_text()
    assert "2 added, 0 updated" in assay("hub", "load", "people", "-", *AS_CRM, stdin=text).stdout
    assert "crm:a" in assay_here("hub", "search", "people", "last_name=Quistgaard").stdout
    old = hub.entities()
    assert (
        assay_here("hub", "link", "people", "crm:a", "crm:b").stdout == f"crm:a and crm:b are in entity {old['a']}.\n"
    )
    shown = assay_here("hub", "show", "people", old["b"]).stdout
    assert all(words in shown for words in ("was merged into", "Golden record", "Vanterpool", "linked"))

    first, second = service.list_doubts("people", limit=2)
    assert "Likeness" in assay_here("hub", "review", "people", "--decide", stdin="n\nd\nq\n").stdout
    decided = json.loads(assay_here("hub", "decisions", "people", "--json").stdout)[1]
    assert (decided["members"], decided["is_same"]) == ([second.left.name, second.right.name], False)
    assert service.list_doubts("people", limit=1)[0].id == first.id

    assert "--yes" in assay("hub", "delete", "people", status=2).stderr
    assay_here("hub", "delete", "people", "--yes")
    assert service.list_hubs() == []


def test_bad_input_is_a_message_and_a_failed_run(service, hub, tmp_path):
    (tmp_path / "in.csv").write_text("id,city\n1,Oslo\n2,Rome\n1,Bern\n")
    done = assay_here("hub", "load", "people", "in.csv", *AS_CRM, status=2, cwd=tmp_path)
    assert "row 3 repeats row 1" in done.stderr
    assert [run.status for run in service.list_runs()] == ["failed"]
    secret = "postgresql://ann:hunter2@localhost/crm"
    assert "hunter2" not in assay("hub", "load", "people", secret, *AS_CRM, status=2).stderr
    assert "already a hub 'people'" in assay_here("hub", "load", "People", "in.csv", *AS_CRM, status=2).stderr
    assert len(service.list_runs()) == 1


def test_a_killed_load_changes_nothing(hub):
    before = hub.entities()
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, "-c", KILLED_LOAD, hub.path], env=env).returncode == -signal.SIGKILL
    assert hub.path.with_suffix(".sqlite-wal").stat().st_size
    assert hub.entities() == before
    assert hub.load(rows(a=ANNA)).added == 1


def test_loads_take_turns_and_can_be_cancelled_while_searches_go_on(service, hub, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "_TURN_SECONDS", 0.1)
    (files := tmp_path / "files").mkdir()
    service.add_source("files", str(files))
    remote, member = Service(service.database, Caller("olga", "operator")), people(2_000)[0].to_pylist()[0]
    with working(service.database, slots=3):
        with hub.changing():
            paths = [save(files / f"{id}.csv", rows(**{id: ANNA})) for id in "abc"]
            runs = [remote.load_hub("people", str(path), "crm", "id") for path in paths]
            until(lambda: all("Waiting" in log_of(service, run) for run in runs))
            assert "crm:1" in remote.search_hub("people", {k: v for k, v in member.items() if v})[0].members
            with pytest.raises(ConflictError, match="being changed"):
                remote.decide_pair("people", "crm:1", "crm:2", True)
            service.cancel_run(runs[1].id)
        assert [ended(service, run).status for run in runs] == ["succeeded", "cancelled", "succeeded"]
    assert sorted(hub.search(**ANNA)[0].members) == ["crm:a", "crm:c"]


def test_a_hub_on_a_server(server, tmp_path):
    save(server.files / "in.csv", people(300)[0])
    save(server.files / "more.csv", rows(a=ANNA, b=BORIS))
    operator, viewer = server.client("operator"), server.client("viewer")
    server.assay("hub", "load", "my people", "files/in.csv", *AS_CRM, user="operator")
    assert ended(operator, operator.load_hub("my people", "files/more.csv", "crm", "id")).status == "succeeded"
    reply = server.request("POST", "/api/hubs/my%20people/searches", "viewer", json={"values": ANNA})
    assert [hit["members"] for hit in reply.json()] == [["crm:a"]]

    operator.decide_pair("my people", "crm:a", "crm:b", True)
    assert viewer.get_entity("my people", "crm:b").decisions[0].user == "operator"
    operator.withdraw_decision("my people", "crm:b", "crm:a")
    operator.remove_members("my people", ["crm:a"])
    (tmp_path / "model.yaml").write_text(
        viewer.get_hub_model("my people").text.replace("threshold: 0.5", "threshold: 0.9")
    )
    server.assay("hub", "model", "my people", "--set", tmp_path / "model.yaml", user="operator")
    assert viewer.get_hub("my people").is_model_fixed
    assert ended(operator, operator.export_hub("my people", "files/out.csv")).records.succeeded == 301
    assert "Vanterpool" in (server.files / "out.csv").read_text()

    for refused in (
        lambda: viewer.decide_pair("my people", "crm:1", "crm:2", True),
        lambda: viewer.search_hub("my people", ANNA, show_sensitive=True),
        lambda: viewer.export_hub("my people", "files/out.csv"),
        lambda: operator.delete_hub("my people"),
    ):
        with pytest.raises(NotAllowedError):
            refused()
    with pytest.raises(NotFoundError):
        viewer.get_entity("my people", "crm:a")
    outside = save(tmp_path / "outside.csv", rows(c=ANNA))
    for run in (
        operator.load_hub("my people", str(outside), "crm", "id"),
        operator.export_hub("my people", str(outside)),
    ):
        assert "no registered" in ended(operator, run).error

    admin = server.client()
    entries = admin.list_audit("hub:my people")
    assert [entry.action for entry in entries][:7] == ["load", "load", "link", "withdraw", "remove", "model", "export"]
    kept = [entries, *((log_of(admin, run), admin.run_result(run.id)) for run in admin.list_runs())]
    assert "uistgaard" not in str(kept) + server.log.read_text()


def test_the_help_loads_nothing_heavy():
    done = subprocess.run([sys.executable, "-X", "importtime", ASSAY, "hub", "--help"], capture_output=True, text=True)
    assert (done.returncode, "pyarrow" in done.stderr, "sqlalchemy" in done.stderr) == (0, False, False)

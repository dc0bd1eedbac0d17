"""The operations behind the pages, on both of the workspace's databases."""

import shutil
from datetime import timedelta

import pytest
import sqlalchemy as sa
from running import ended, working
from serving import PASSWORD, wait_for
from workspace.conftest import database, files, home, service  # noqa: F401

from assay.hub.model import ExtractSettings
from assay.workspace.access import sessions
from assay.workspace.access.authentication import password_user
from assay.workspace.hubs.model import HubReading
from assay.workspace.model import Caller, ConflictError, NotFoundError
from assay.workspace.runs import views
from assay.workspace.service import Service
from assay.workspace.store.schema.runs import runs
from assay.workspace.store.schema.runs import views as view_table
from assay.workspace.store.schema.tables import history
from assay.workspace.tables.model import TableRef, Task
from console.browsing import EXAMPLE, PEOPLE, as_csv

# ruff: noqa: F811
TWINS = ["4111111111111111", "4000000000061111"]
"""Two valid cards that look alike once they are masked."""


@pytest.fixture
def remote(database, files):
    (files / "people.csv").write_text(as_csv(PEOPLE[:100]), encoding="utf-8")
    return Service(database, Caller("ada", "operator"))


def count(database, table):
    with database.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


def test_standings_rows_and_previews(remote, database, files):
    def succeed(started):
        assert [ended(remote, run).error for run in started] == [None] * len(started)

    (files / "cards.csv").write_text("card\n" + f"{TWINS[0]}\n" * 3 + f"{TWINS[1]}\n" * 2)
    with working(database):
        remote.set_table_rules("files", "people.csv", "rules: [{name: small, check: id < 91}]")
        succeed(started := remote.analyse_tables("files", ["people.csv", "cards.csv"]))
        remote.add_project("P")
        remote.register_tables("P", "files")
        succeed(remote.submit_tasks("P", [Task("check", [TableRef("files", "people.csv")])]))
        assert remote.table_standings().failing_rules == 1
        succeed([remote.repeat_run(started[0].id)])

        standings, timeline = remote.table_standings(search="people"), remote.table_timeline("files", "people.csv")
        (people,) = standings.tables
        assert [(rule.name, rule.failed) for rule in people.failing] == [("small", 10)]
        assert people.trend == [entry.score for entry in timeline] == [standings.mean_score] * 3
        assert [entry.verdict.rules for entry in timeline] == [1, 1, 1]
        assert remote.standings_of("files", ["people.csv"]) == standings.failing_tables == [people]

        cards = remote.table_state("files", "cards.csv").profile.id
        second = wait_for(lambda: remote.view_rows(cards, "values", entry=1).result)
        assert (second["numbers"], second["rows"]) == ([4, 5], [["************1111"]] * 2)

        before = sorted(files.rglob("*"))
        steps = "{use: read, source: files/cards.csv}, {use: profile, to: files/p.html}, {use: write, to: files/o.csv}"
        shown = wait_for(lambda: remote.preview_job(f"steps: [{steps}]", "write").result)
        assert (shown["rows"], sorted(files.rglob("*"))) == ([["************1111"]] * 5, before)
        assert [run.kind for run in remote.list_runs()] == ["check"] * 4


def test_each_of_two_findings_of_a_kind_has_its_own_rows(remote, database, files):
    cities = [("Oslo", "Bergen", "Bodø")[n % 3] for n in range(6000)]
    shouted, strange = list(range(1, 6000, 150)), [20, 1020, 2020]
    for row, city in [*((row, "OSLO") for row in shouted), *zip(strange, ["paris", "rome", "lisbon"], strict=True)]:
        cities[row - 1] = city
    (files / "cities.csv").write_text("id,city\n" + "".join(f"{n},{each}\n" for n, each in enumerate(cities)), "utf-8")
    with working(database):
        ended(remote, *remote.analyse_tables("files", ["cities.csv"]))
        id = remote.table_state("files", "cities.csv").check.id
        findings = remote.snapshot_result(id)["findings"]
        assert [(each["kind"], each["count"]) for each in findings] == [("case", 40), ("case", 3)]
        for entry, rows in enumerate([shouted, strange]):
            shown = wait_for(lambda entry=entry: remote.view_rows(id, "findings", entry=entry).result)
            assert (shown["numbers"], shown["messages"]) == (rows, [findings[entry]["message"]])

        # An earlier release stored findings without ids.
        old = {"findings": [{key: each[key] for key in ("column", "kind")} for each in findings]}
        with database.transaction() as connection:
            connection.execute(history.update().filter_by(id=id).values(result=old))
        assert wait_for(lambda: remote.view_rows(id, "findings", entry=1).result)["numbers"] == strange


def test_a_views_rows_are_no_result_of_its_run(remote, database):
    def preview():
        return remote.preview_job("steps: [{use: read, source: files/people.csv}, {use: profile}]", "read")

    preview()
    with working(database):
        assert wait_for(lambda: remote.get_run(1).ended and remote.get_run(1).status) == "succeeded"
    with pytest.raises(ConflictError):
        Service(database, Caller("vera", "viewer")).run_result(1)
    assert preview().result["count"] == 100
    assert (count(database, view_table), count(database, runs)) == (0, 0)


def test_each_of_a_hubs_runs_is_asked_for_again_as_it_was(remote, database, files):
    def asked(run):
        with database.read() as connection:
            return connection.scalar(sa.select(runs.c.request).filter_by(id=run.id))

    shutil.copy(EXAMPLE, files / "clients.csv")
    with working(database):
        first = ended(remote, remote.load_hub("h", "files/clients.csv", "crm", "id", HubReading(delimiter=",")))
    for run in (
        first,
        remote.bulk_load_hub("h", "files"),
        remote.export_hub("h", "files/out.csv", golden=True),
        remote.set_hub_model("h", remote.get_hub_model("h").text),
        remote.set_hub_model("h"),
        remote.run_extract("h", ExtractSettings("MEMPUT", "a.txt", "crm", fields=[]), "", "files"),
        remote.describe_extract("files/clients.csv"),
    ):
        assert asked(remote.repeat_run(run.id)) == asked(run)
    assert asked(remote.repeat_run(remote.bulk_load_hub("h", "files", readmit=True).id))["work"]["readmit"] is False


def test_views_are_bounded_in_number_and_in_time(remote, database, monkeypatch):
    monkeypatch.setattr(views, "MOST_VIEWS", 3)
    for table in "abcdee":
        assert remote.view_suggestions("files", table).result is None
    assert (count(database, view_table), count(database, runs)) == (3, 3)
    monkeypatch.setattr(views, "clock", lambda connection, clock=views.clock: clock(connection) + views.KEPT)
    views.sweep(database)
    assert (count(database, view_table), count(database, runs)) == (0, 0)


def test_the_editor_keeps_rules_files_and_replaces_no_other_job(remote):
    text = "name: A\nsteps: [{use: read, source: files/people.csv}, {use: check, rules: r.yaml}]"
    remote.add_job(text, files={"r.yaml": "rules: [{required: id}]"})
    assert remote.save_job(text.replace("name: A", "name: B"), "A").name == "B"
    for edited in ("B", None):
        with pytest.raises(ConflictError):
            remote.save_job(text, edited)


def test_only_the_latest_link_makes_an_admin_and_sessions_end(database, monkeypatch):
    stale, latest = sessions.invite(database), sessions.invite(database)
    with pytest.raises(NotFoundError):
        sessions.accept_invitation(database, stale, "eve", PASSWORD)
    sessions.accept_invitation(database, latest, "ada", PASSWORD)
    with pytest.raises(NotFoundError):
        sessions.accept_invitation(database, latest, "eve", PASSWORD)
    assert sessions.invite(database) is None
    assert sessions.session_caller(
        database, sessions.open_session(database, password_user(database, "ada", PASSWORD, ""))
    ) == Caller("ada", "admin")
    monkeypatch.setattr(sessions, "SESSION", timedelta(0))
    assert (
        sessions.session_caller(database, sessions.open_session(database, password_user(database, "ada", PASSWORD, "")))
        is None
    )

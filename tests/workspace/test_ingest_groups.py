"""Storing groups, their schedules, whose turn it is, and what a server allows. No run is carried out here."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from mailing import TO, mail_server
from running import add_job, database_file, log_of, people, read, remote, until, write

from assay.errors import AssayError
from assay.workspace.groups import overdue
from assay.workspace.groups.definition import with_entry
from assay.workspace.model import Change, ConflictError, NotAllowedError
from assay.workspace.runs import mail, queue
from assay.workspace.runs.orders import RunOutcome
from assay.workspace.runs.scheduler import fire_due
from assay.workspace.store.database import clock
from assay.workspace.store.schema.groups import groups
from assay.workspace.store.schema.runs import schedules

YEARLY = "0 0 1 1 *"


def group(name="sales", **more):
    return yaml.safe_dump({"name": name, "source": "shop", "tables": ["orders"], **more}, sort_keys=False)


@pytest.fixture
def olga(service, files):
    service.add_source("shop", database_file(files.parent / "shop.sqlite", "create table orders (id)"))
    service.add_user("olga", "operator", "long enough")
    return remote(service)


def change(service, table, **values):
    with service.database.transaction() as connection:
        connection.execute(table.update().values(values))


def end(service, run, status="succeeded", result=None):
    with service.database.transaction() as connection:
        assert queue.end(connection, queue.runs.c.id == run.id, RunOutcome(status, result=result))


def claim(service, worker="w"):
    return queue.claim(service.database, worker, 60)


def test_every_change_is_audited_with_old_and_new_values(service, olga):
    olga.add_group(first := group(schedule=YEARLY, description="Shop"))
    olga.add_group(first)
    olga.add_group(second := group(schedule="@daily", description="Web shop"))
    removed = olga.remove_group("sales")
    assert (removed.is_slot_released, service.list_groups(), service.list_schedules()) == (False, [], [])
    added, changed, gone = service.list_audit("group:sales")
    assert added.changes["target"].new == removed.target == str(service.database.home / "ingest" / "sales")
    assert changed.changes == {"description": Change("Shop", "Web shop"), "text": Change(first, second)}
    assert (gone.user, gone.changes["text"]) == ("olga", Change(second, None))
    crons = [entry.changes["cron"] for entry in service.list_audit("schedule:sales/ingest")]
    assert crons == [Change(None, YEARLY), Change(YEARLY, "@daily"), Change("@daily", None)]


def test_a_wrong_file_is_refused_by_line_and_leaves_the_old_one(service, olga, files):
    stored = olga.add_group(group())
    for more, message in [
        ({"source": "shoq"}, "line 2: .*Did you mean 'shop'"),
        ({"source": str(files)}, "no source"),
        ({"name": "../up"}, "line 1: A group's name"),
        ({"name": "SALES"}, "already a group 'sales'"),
        ({"schedule": {"cdc": "61 * * * *"}}, "line 5: .*bad minute"),
        ({"timezone": "Europe/Berln"}, "Did you mean"),
        ({"notify": "ann"}, "no email address"),
        ({"rules": "files/none.yaml"}, "no rules file"),
        ({"target": "shop"}, "is a database"),
        ({"source": "files", "target": "files"}, "would hold the source"),
        ({"description": "postgresql://u:secret@db/x"}, "password"),
    ]:
        with pytest.raises(AssayError, match=message):
            olga.add_group(group(**more))
    with pytest.raises(AssayError, match=r"rules\.yaml, line 1"):
        olga.add_group(group(rules="rules.yaml"), files={"rules.yaml": "rule: []"})
    assert service.list_groups() == [stored]


def test_a_rules_file_stays_until_it_is_replaced_or_no_longer_named(olga):
    rules = {"rules.yaml": "rules: [{required: id}]"}
    olga.add_group(group(rules="rules.yaml"), files=rules | {"other.yaml": "unused"})
    assert olga.add_group(group(rules="rules.yaml", description="Edited")).files == rules
    assert olga.add_group(group()).files == {}


def test_a_group_from_a_server_stays_within_registered_places(service, olga, files):
    (files / "link").symlink_to(files.parent)
    outside, own = files.parent / "lake", service.database.home / "ingest" / "sales"
    for more in [
        *({"target": str(target)} for target in (outside, "lake", "files/../lake", "files/link/lake", own)),
        *({"tables": [{"name": "orders", "export": {"to": str(to / "o.csv")}}]} for to in (outside, own)),
        {"tables": [{"name": "orders", "export": {"to": f"sqlite:///{outside}.db", "table": "t"}}]},
        {"source": "files", "tables": [{"name": "t", "files": "../*.csv"}]},
        {"rules": str(people(files.parent / "rules.yaml"))},
    ]:
        for caller in (olga, remote(service, "ada", "admin")):
            with pytest.raises(NotAllowedError):
                caller.add_group(group(**more))
    assert olga.add_group(group(target="files/lake")).target == str(files / "lake")

    service.add_group(group(target=str(outside)))
    for refused in (
        lambda: olga.group_status("sales"),
        lambda: service.schedule_group("sales", {"ingest": YEARLY}),
        lambda: service.add_group(group(target=str(outside), schedule=YEARLY)),
    ):
        with pytest.raises(NotAllowedError, match="no registered folder"):
            refused()


def test_only_an_admin_chooses_a_bucket(service, olga):
    with pytest.raises(NotAllowedError, match="role admin"):
        olga.add_group(group(target="s3://lake/sales"))
    remote(service, "ada", "admin").add_group(group(target="s3://lake/sales/"))
    assert olga.add_group(group(target="s3://lake/sales", schedule=YEARLY)).target == "s3://lake/sales"
    for more in ({"target": "s3://lake/sales/x"}, {"target": "s3://hers"}, {"name": "b", "target": "s3://lake/b"}):
        with pytest.raises(NotAllowedError, match="role admin"):
            olga.add_group(group(**more))


def test_two_groups_cannot_share_a_target(service, olga, files):
    (files / "alias").symlink_to(files / "lake")
    olga.add_group(group(target="files/lake/sales"))
    service.add_group(group("far", target="s3://lake/sales"))
    for target in ("files/lake", "files/lake/sales/x", "files/alias/sales", files / "lake/Sales", "s3://lake"):
        with pytest.raises(ConflictError, match="already writes"):
            service.add_group(group("other", target=str(target)))
    service.add_group(group("other", target="files/lake/sales2"))


def test_what_a_group_needs_is_not_taken_from_it(service, olga):
    olga.add_group(group(target="files/lake"))
    for source in ("shop", "files"):
        with pytest.raises(ConflictError, match="table group 'sales'"):
            service.remove_source(source)
    run = olga.run_group("sales")
    for refused in (lambda: olga.remove_group("sales"), lambda: olga.add_group(group())):
        with pytest.raises(ConflictError, match=f"Run {run.id} "):
            refused()
    olga.add_group(group(target="files/lake", description="This may change"))
    olga.cancel_run(run.id)
    olga.remove_group("sales")
    service.remove_source("shop")
    assert olga.get_run(run.id).name == "sales/ingest"


def test_the_runs_of_a_group_take_turns_and_others_pass(service, olga):
    for name in ("a", "b"):
        olga.add_group(group(name))
    first, second = olga.run_group("a"), olga.run_group("a", ["merge"])
    passing = [olga.verify_group("a").id, olga.run_group("b").id]
    with ThreadPoolExecutor(6) as workers:
        claimed = [run.id for run in workers.map(lambda n: claim(service, f"w{n}"), range(12)) if run]
    assert sorted(claimed) == [first.id, *passing]
    end(service, first, "failed")
    assert claim(service).id == second.id
    assert [run.name for run in olga.group_runs("a")] == ["a/verify", "a/merge", "a/ingest"]
    assert olga.get_group("a").last_run.id == second.id


def test_a_command_waits_for_a_running_run_but_not_for_a_missing_worker(service, olga):
    service.add_group(group())
    running, unclaimed, local = olga.run_group("sales"), olga.run_group("sales"), service.run_group("sales")
    claim(service)
    with ThreadPoolExecutor(1) as command:
        waiting = command.submit(queue.claim, service.database, "here", 60, local.id)
        until(lambda: f"Waiting for run {running.id}" in log_of(service, local))
        end(service, running)
        assert waiting.result().id == local.id
    assert claim(service) is None
    end(service, local)
    assert claim(service).id == unclaimed.id


def test_a_command_does_not_wait_for_a_dead_one(service, olga):
    service.add_group(group())
    dead, local = service.run_group("sales"), service.run_group("sales")
    queue.claim(service.database, "killed", -1, dead.id)
    assert queue.claim(service.database, "here", 1, local.id).id == local.id
    assert olga.get_run(dead.id).status == "failed"


def test_steps_that_fall_due_together_fire_once_and_in_order(service, olga, files):
    table = {"name": "orders", "expire": {"column": "at", "after": "1y"}, "export": {"to": "files/orders.csv"}}
    steps = ["cdc", "merge", "switch", "expire", "export"]
    olga.add_group(group(tables=[table], schedule=dict.fromkeys(reversed(steps), YEARLY)))
    service.set_schedule(add_job(service, "sales", read(people(files / "a.csv")), write(files / "b.csv")), YEARLY)
    assert [each.job for each in olga.list_schedules()] == ["sales", *sorted(f"sales/{step}" for step in steps)]
    assert [each.job for each in olga.list_schedules("sales/expire", 2)] == ["sales/export", "sales/merge"]

    by_hand = olga.run_group("sales")
    olga.remove_schedule("job:sales")
    change(service, schedules, next=datetime(2001, 1, 1, tzinfo=UTC))
    olga.add_group(olga.get_group("sales").text + "# A change does not skip what is due.\n")
    assert not fire_due(service.database)
    end(service, by_hand)
    with ThreadPoolExecutor(4) as servers:
        assert sum(servers.map(fire_due, [service.database] * 8)) == len(steps)
    for step in steps:
        run = claim(service)
        assert (run.name, run.user, run.request["is_confined"], claim(service)) == (f"sales/{step}", "olga", True, None)
        end(service, run)


def test_schedules_change_in_the_file_and_follow_their_user(service, olga):
    olga.add_group(text := "# Mine\n" + group(schedule=YEARLY) + "# End\n")
    olga.schedule_group("sales", {"cdc": "@daily"})
    changed = service.schedule_group("sales", {"ingest": "", "switch": "0  6 * * *", "cdc": "@hourly"}, "Asia/Tokyo")
    assert changed.text == text.replace(YEARLY, "{cdc: '@hourly', switch: 0 6 * * *}").replace(
        "tables:", "timezone: Asia/Tokyo\ntables:"
    )
    assert [(step, each.user) for step, each in changed.schedules.items()] == [("cdc", "olga"), ("switch", "local")]
    assert changed.schedules["switch"].next == olga.next_firings("0 21 * * *")[0]
    for crons, message in [({"cdk": YEARLY}, "Did you mean"), ({"cdc": "x"}, "five"), ({"export": YEARLY}, "no table")]:
        with pytest.raises(AssayError, match=message):
            olga.schedule_group("sales", crons)
    with pytest.raises(NotAllowedError, match="role admin"):
        olga.schedule_group("sales", {}, user="ada")

    service.set_user("olga", "viewer")
    assert [(each.next, "ingest schedule" in each.stopped) for each in service.list_schedules()[:1]] == [(None, True)]
    assert {(each.user, each.stopped) for each in service.schedule_group("sales", {}).schedules.values()} == {
        ("local", None)
    }
    service.set_user("olga", "operator")
    assert olga.add_group(text).schedules["ingest"].user == "olga"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("tables: [ø]\nschedule:\n  cdc: x  # why\n# Next\nname: n", "tables: [ø]\n@  # why\n# Next\nname: n"),
        ("schedule:\ntables: [t]", "@\ntables: [t]"),
        ("schedule: >\n  x\ntables: [t]", "@\ntables: [t]"),
        ("---\r\n  name: n\r\n  tables: [t]\r\n", "---\r\n  name: n\r\n  @\r\n  tables: [t]\r\n"),
        (json.dumps({"tables": ["t"]}), '{@, "tables": ["t"]}'),
    ],
)
def test_a_file_keeps_its_form_when_one_key_changes(before, after):
    assert with_entry(before, "schedule", {"cdc": "* * * * *"}) == after.replace("@", "schedule: {cdc: '* * * * *'}")


def test_a_group_is_mailed_once_each_time_that_it_becomes_overdue(service, olga, monkeypatch):
    def publish(age):
        with service.database.read() as connection:
            as_of = (clock(connection) - age).isoformat()
        end(service, olga.run_group("sales"), result={"standing": {"rows": 2, "waiting_rows": 0, "as_of": as_of}})

    def mailed():
        with ThreadPoolExecutor(4) as servers:
            list(servers.map(overdue.send_next, [service.database] * 8))
        return len(inbox), olga.get_group("sales").is_overdue

    olga.add_group(group(overdue="1 hour", notify=TO))
    with mail_server(monkeypatch) as inbox:
        assert mailed() == (0, False)
        change(service, groups, created=datetime(2001, 1, 1, tzinfo=UTC))
        assert mailed() == (1, True)
        publish(timedelta(hours=2))
        assert mailed() == (1, True)
        publish(timedelta(minutes=59))
        assert mailed() == (1, False)
        publish(timedelta(minutes=61))
        assert mailed() == (2, True)
    assert [(to, message["Subject"]) for to, message in inbox] == [(TO, "Assay table group overdue: sales")] * 2
    assert "published nothing" in inbox[0][1].get_content()
    assert service.list_audit("group:sales")[-1].changes["email"].new.startswith("Emailed")


def test_only_the_first_of_a_schedules_failures_in_a_row_is_mailed(service, olga, monkeypatch):
    olga.add_group(group(schedule=YEARLY, notify=TO))
    with mail_server(monkeypatch) as inbox:
        for year, status in enumerate(["succeeded", "failed", "cancelled", "failed", "succeeded", "failed"], 2001):
            change(service, schedules, next=datetime(year, 1, 1, tzinfo=UTC))
            fire_due(service.database)
            end(service, claim(service), status)
            mail.send_next(service.database)
    assert [message["Subject"] for _, message in inbox] == [f"Assay run {run} failed: sales/ingest" for run in (2, 6)]

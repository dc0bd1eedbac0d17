from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from running import add_job, ended, people, read, remote, run_here, until, working, write

from assay.errors import AssayError
from assay.hub import places
from assay.workspace.model import ConflictError, NotAllowedError, NotFoundError
from assay.workspace.runs import queue
from assay.workspace.runs.cron import next_firing
from assay.workspace.runs.orders import RunOutcome
from assay.workspace.runs.scheduler import fire_due
from assay.workspace.store.schema.runs import runs, schedules
from assay.workspace.tables.kinds import SourceCheck

YEARLY = "0 0 1 1 *"


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


# In 2026, Berlin's clocks change at 01:00 UTC on 29 March and 25 October.
@pytest.mark.parametrize(
    ("cron", "after", "firings"),
    [
        ("30 2 * * *", "03-28 00:00", ["03-28 01:30", "03-29 01:00", "03-30 00:30"]),
        ("30 2 * * *", "10-24 00:00", ["10-24 00:30", "10-25 00:30", "10-26 01:30"]),
        ("30 2 * * *", "10-25 01:10", ["10-26 01:30"]),
        ("0 * * * *", "10-24 23:30", ["10-25 00:00", "10-25 01:00", "10-25 02:00"]),
        ("0,30 2,3 * * *", "03-29 00:00", ["03-29 01:00", "03-29 01:30", "03-30 00:00"]),
    ],
)
def test_firings_across_a_change_of_the_clocks(cron, after, firings):
    time = utc(f"2026-{after}")
    assert [time := next_firing(cron, "Europe/Berlin", time) for _ in firings] == [utc(f"2026-{at}") for at in firings]


@given(
    st.sampled_from(["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"]),
    st.integers(0, 23),
    st.integers(0, 59),
)
def test_a_daily_time_fires_once_a_day(zone, hour, minute):
    start = time = utc("2026-03-20 12:00")
    for _ in range(230):
        time, before = next_firing(f"{minute} {hour} * * *", zone, time), time
        assert before == start or timedelta(hours=23) <= time - before <= timedelta(hours=25)


@pytest.fixture
def job(service, files):
    return add_job(service, "Copy", read(people(files / "people.csv")), write(files / "out.csv"))


def make_due(service, since):
    with service.database.transaction() as connection:
        connection.execute(schedules.update().where(schedules.c.next.is_not(None)).values(next=utc(since)))


def test_after_downtime_many_servers_fire_once_and_never_beside_a_run(service, job):
    service.set_schedule(job, YEARLY)
    make_due(service, "2001-01-01")
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(fire_due, [service.database] * 8)) == 1
    (run,) = service.list_runs()
    assert service.list_schedules()[0].next == utc(f"{run.submitted.year + 1}-01-01")

    make_due(service, "2002-01-01")
    assert not fire_due(service.database)
    service.cancel_run(run.id)
    assert fire_due(service.database) == 1
    service.cancel_run(run.id + 1)
    make_due(service, "2002-01-01")
    assert not fire_due(service.database)


def test_a_worker_fires_a_schedule_and_confines_its_run(service, job, files):
    service.set_schedule(job, YEARLY)
    add_job(service, job, read(files / "people.csv"), write(files.parent / "out.csv"))
    make_due(service, "2001-01-01")
    with working(service.database):
        run = ended(service, until(service.list_runs)[0])
    assert (run.user, run.status) == ("local", "failed")
    assert "no registered folder" in run.error


def test_a_schedule_runs_as_its_user_while_they_have_the_right(service, job):
    for name, role in (("olga", "operator"), ("vera", "viewer")):
        service.add_user(name, role, "long enough")
    with pytest.raises(NotAllowedError, match="role admin"):
        remote(service).set_schedule(job, YEARLY, user="vera")
    with pytest.raises(NotAllowedError, match="viewer"):
        service.set_schedule(job, YEARLY, user="vera")
    service.set_schedule(job, YEARLY, user="olga")
    make_due(service, "2001-01-01")
    fire_due(service.database)
    assert service.cancel_run(service.list_runs()[0].id).user == "olga"

    service.set_user("olga", "viewer")
    make_due(service, "2002-01-01")
    assert not fire_due(service.database)
    assert "may no longer" in service.list_schedules()[0].stopped
    assert service.set_schedule(job, YEARLY, "Asia/Tokyo").stopped is None
    service.remove_schedule(job)
    entries = service.list_audit(f"schedule:{job}")
    assert [entry.action for entry in entries] == ["add", "stop", "set", "remove"]
    assert entries[2].changes.keys() == {"timezone", "user", "stopped"}


def test_a_wrong_schedule_leaves_the_old_one(service, job):
    old = service.set_schedule(job, YEARLY)
    for cron, zone, message in [
        ("* * * * * *", "UTC", "five fields"),
        ("61 * * * *", "UTC", "bad minute"),
        ("0 0 30 2 *", "UTC", "bad day-of-month"),
        (YEARLY, "Europe/Berln", "Did you mean 'Europe/Berlin'"),
        (YEARLY, "../zone", "no time zone"),
        (YEARLY, "Europe", "no time zone"),
    ]:
        with pytest.raises(AssayError, match=message):
            service.set_schedule(job, cron, zone)
    assert service.list_schedules() == [old]


def test_setting_a_schedule_again_keeps_what_is_not_given(service, job):
    old = service.set_schedule(job, YEARLY, "Asia/Tokyo", notify=["ann@example.org"])
    new = service.set_schedule(job, "@yearly")
    assert (new.next, new.timezone, new.notify) == (old.next, "Asia/Tokyo", ["ann@example.org"])
    assert service.set_schedule(job, "@daily", notify=[]).notify == []


def test_an_operator_who_changes_a_job_takes_over_its_schedule(service, job):
    service.set_schedule(job, YEARLY)
    add_job(remote(service), job, read("files/people.csv"), write("files/other.csv"))
    make_due(service, "2001-01-01")
    fire_due(service.database)
    assert service.list_runs()[0].user == "olga"
    assert service.list_audit(f"schedule:{job}")[-1].changes["user"].old == "local"


@pytest.fixture
def chain(service, files, job):
    """Copy, then Second, then Third: each reads what the one before wrote."""
    add_job(service, "Second", read(files / "out.csv"), write(files / "second.csv"))
    add_job(service, "Third", read(files / "second.csv"), write(files / "third.csv"))
    service.add_user("olga", "operator", "long enough")
    service.set_schedule("Second", follows=job, user="olga")
    service.set_schedule("Third", follows="Second")


def test_a_job_follows_each_success_once(service, files, job, chain):
    assert not fire_due(service.database)
    for rows in (2, 5):
        people(files / "people.csv", rows)
        run_here(service, [service.submit_job(job)])
        with ThreadPoolExecutor(4) as pool:
            assert sum(pool.map(fire_due, [service.database] * 8)) == 1
        with working(service.database):
            until(lambda: (last := service.list_runs()[0]).name == "Third" and last.ended)
        assert (files / "third.csv").read_text() == (files / "people.csv").read_text()
    assert [(run.name, run.user) for run in service.list_runs()] == [
        ("Third", "local"),
        ("Second", "olga"),
        ("Copy", "local"),
    ] * 2
    (files / "people.csv").unlink()
    assert run_here(service, [service.submit_job(job)])[0].status == "failed"
    assert not fire_due(service.database)


def test_a_chain_has_no_circle_and_stops_where_a_job_is_removed(service, job, chain):
    for wrong, message in [
        ({"follows": "Third"}, "circle: Copy after Third after Second after Copy"),
        ({"follows": job}, "circle: Copy after Copy"),
        ({"follows": "Secnd"}, "no job or table group 'Secnd'. Did you mean 'Second'"),
        ({"follows": "Third", "cron": YEARLY}, "either"),
        ({}, "either"),
    ]:
        with pytest.raises(AssayError, match=message):
            service.set_schedule(job, **wrong)
    service.remove_job("Second")
    assert "Second, which it followed, was removed" in service.list_schedules()[0].stopped
    added, stopped = service.list_audit("schedule:Third")
    assert (added.changes["after"].new, stopped.action) == ("Second", "stop")
    timed = service.set_schedule("Third", YEARLY)
    assert (timed.after, timed.stopped, timed.next.month) == (None, None, 1)


def fired(service):
    """Fires all that have a next time, and cancels their runs so that they can fire again. Returns the runs' names."""
    make_due(service, f"{1901 + len(service.list_runs())}-01-01")
    fire_due(service.database)
    return sorted(service.cancel_run(run.id).name for run in service.list_runs("queued"))


@pytest.fixture
def kinds(service, job):
    """Schedules one of each kind, and returns the names of their runs by the names that users give them."""
    service.add_project("P")
    service.add_group("{name: G, source: files, tables: [people], schedule: {cdc: '@yearly'}}")
    service.set_schedule(job, YEARLY)
    service.set_schedule("project:P", YEARLY)
    service.set_schedule("source:files", YEARLY, patterns=["p*"])
    olga = remote(service)
    verify, load = olga.verify_group("G"), olga.load_hub("h", "files/people.csv", "CRM", "id")
    for run in (verify, load):
        service.set_schedule("run:" + str(service.cancel_run(run.id).id), YEARLY)
    names = {job: job, "P": "P: check", "files": "Check files: p*", "G/cdc": "G/cdc"}
    return names | {f"run:{verify.id}": "G/verify", str(load.id): "h/load"}


def test_every_kind_is_paused_resumed_and_removed(service, kinds):
    for name, run_name in kinds.items():
        others = sorted(set(kinds.values()) - {run_name})
        assert [(each.paused, each.next) for each in service.pause_schedule(name)] == [(True, None)]
        assert fired(service) == others
        (resumed,) = service.resume_schedule(name)
        assert (resumed.paused, resumed.next) == (False, service.next_firings(YEARLY)[0])
        assert fire_due(service.database) == 0
    assert [each.action for each in service.list_audit("schedule:project:P")] == ["add", "pause", "resume"]
    for name in kinds:
        service.remove_schedule(name)
    assert service.list_schedules() == []
    assert "yearly" not in service.get_group("G").text


def test_a_schedule_goes_with_what_it_works_on(service, job, kinds):
    service.remove_group("G")
    service.remove_project("P")
    assert fired(service) == ["Check files: p*", job, "h/load"]
    service.remove_job(job)
    service.remove_source("files")
    assert [each.run_name for each in service.list_schedules()] == ["h/load"]


def test_a_pause_outlasts_edits_and_ignores_its_leader(service, job, kinds):
    service.pause_schedule("G")
    service.pause_schedule("P")
    service.add_group("{name: G, source: files, tables: [people], schedule: {cdc: '@daily'}}")
    service.set_schedule("project:P", follows=job)
    end_a_run_of(service, job, RunOutcome("succeeded"))
    assert [(each.job, each.next) for each in service.list_schedules() if each.paused] == [
        ("G/cdc", None),
        ("project:P", None),
    ]


def end_a_run_of(service, job, outcome):
    run = remote(service).submit_job(job)
    with service.database.transaction() as connection:
        queue.end(connection, queue.runs.c.id == run.id, outcome)


@pytest.mark.parametrize(("passed", "firings"), [(None, 1), (True, 1), (False, 0)])
def test_nothing_follows_a_run_whose_checks_failed(service, job, passed, firings):
    service.set_schedule("source:files", follows=job)
    end_a_run_of(service, job, RunOutcome("succeeded", passed=passed))
    assert fire_due(service.database) == firings


def test_a_name_that_several_share_is_refused(service, job):
    service.add_project(job)
    service.set_schedule(job, YEARLY)
    service.set_schedule(f"project:{job}", YEARLY)
    for change in (service.pause_schedule, service.resume_schedule, service.remove_schedule):
        with pytest.raises(ConflictError, match="Write job:Copy or project:Copy"):
            change(job)
    with pytest.raises(NotFoundError, match="Did you mean"):
        service.pause_schedule("Cop")
    service.pause_schedule("project:Copy")
    assert [each.paused for each in service.list_schedules()] == [False, True]


def test_what_could_never_work_is_not_scheduled(service, job, tmp_path):
    with pytest.raises(AssayError, match="circle: Copy after Copy"):
        service.set_schedule("run:" + str(service.submit_job(job).id), follows=job)
    with pytest.raises(NotAllowedError, match="no registered source"):
        service.set_schedule(
            "run:" + str(service.load_hub("h", str(people(tmp_path / "own.csv")), "CRM", "id").id), YEARLY
        )
    with pytest.raises(NotFoundError, match="no project"):
        service.set_schedule("project:P", YEARLY)
    assert service.list_schedules() == []


def test_resuming_a_stopped_schedule_makes_it_the_callers(service, job):
    for name in ("olga", "otto"):
        service.add_user(name, "operator", "long enough")
    remote(service).set_schedule(job, YEARLY)
    otto = remote(service, "otto")
    otto.pause_schedule(job)
    assert otto.resume_schedule(job)[0].user == "olga"
    service.remove_user("olga")
    assert [(each.user, each.stopped, bool(each.next)) for each in otto.resume_schedule(job)] == [("otto", None, True)]


def test_a_firing_that_cannot_be_queued_fails_loudly_and_is_tried_again(service, job, files):
    def hub_file():
        return places.hub_file(service.database.home, "h", may_be_new=True)

    hub_file().parent.mkdir(exist_ok=True)
    hub_file().touch()
    export = service.cancel_run(service.export_hub("h", str(files / "members.csv")).id)
    service.set_schedule(f"run:{export.id}", YEARLY, notify=["a@example.org"])
    service.set_schedule(job, YEARLY)
    hub_file().unlink()
    assert fired(service) == [job]
    (failed,) = service.list_runs("failed")
    assert (failed.name, "will try again" in failed.error, mail_due(service)) == ("h/export", True, [failed.id])
    assert all(each.is_active and each.next > datetime.now(UTC) for each in service.list_schedules())
    hub_file().touch()
    assert fired(service) == [job, "h/export"]


@pytest.mark.parametrize("damage", [{"timezone": "Mars/Olympus"}, {"request": {"work": {"unheard_of": 1}}}])
def test_one_schedules_fault_holds_up_no_other(service, job, damage):
    service.set_schedule(job, YEARLY)
    service.set_schedule("source:files", YEARLY)
    with service.database.transaction() as connection:
        connection.execute(schedules.update().filter_by(name=job).values(damage))
    assert fired(service) == ["Check files"]
    assert [run.name for run in service.list_runs("failed")] == [job]
    assert all(each.is_active and each.next > datetime.now(UTC) for each in service.list_schedules())


def test_a_schedules_addresses_hear_that_it_has_stopped_and_of_a_repeat(service, job):
    service.add_user("olga", "operator", "long enough")
    remote(service).set_schedule(job, YEARLY, notify=["a@example.org"])
    service.remove_user("olga")
    (notice,) = service.list_runs()
    assert notice.error == "Its schedule has stopped. The user 'olga' was removed."
    (again,) = run_here(service, [service.repeat_run(notice.id)])
    assert (again.status, mail_due(service)) == ("succeeded", [notice.id])
    assert service.run_log(again.id)[-1].text.startswith("No email was sent: Set ASSAY_SMTP_HOST")


def mail_due(service):
    with service.database.read() as connection:
        return [run.id for run in connection.execute(runs.select().filter_by(is_mail_due=True))]


@pytest.mark.parametrize("home", ["sqlite"], indirect=True)
def test_a_run_keeps_its_lease_while_its_source_is_listed(service, job, monkeypatch):
    def lease():
        with service.database.read() as connection:
            return connection.execute(runs.select()).one().lease_ends

    def slow_listing(home, source):
        first = lease()
        until(lambda: lease() > first)
        return ["people.csv"]

    monkeypatch.setattr("assay.workspace.tables.kinds.tables_of", slow_listing)
    with service.database.transaction() as connection:
        queued = queue.submit(connection, [SourceCheck("files", [])], service.caller)
    assert run_here(service, queued, lease=1)[0].status == "succeeded"

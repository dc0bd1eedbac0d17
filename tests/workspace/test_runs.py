import dataclasses
import json

import pytest
from running import add_job, database_file, ended, log_of, people, read, remote, run_here, working, write

import assay
from assay.errors import AssayError
from assay.runs import Records
from assay.workspace.model import ConflictError, NotAllowedError, NotFoundError
from assay.workspace.tables.model import Definition, TableRef, Task

CARD = "4111111111111111"


def test_a_job_runs_with_its_options_and_overrides(service, files):
    olga, source = remote(service), people(files / "people.csv")
    (files / "other.csv").write_text("id,city\n" + "1,Rome\n" * 20 + "2,Rome,extra\n")
    case = {"use": "change-case", "columns": ["city"], "case": "${casing}"}
    job = add_job(olga, "Copy", read(source, name="In"), case, write("files/out.csv"), options={"casing": "upper"})
    overrides = {"In": {"source": "files/other.csv", "max_malformed": 1}, "write": {"to": "files/second.csv"}}
    runs = [olga.submit_job(job), olga.submit_job(job, {"casing": "lower"}, overrides)]
    add_job(olga, "Copy", read(source), write("files/replaced.csv"))
    assert [(run.status, run.progress, run.user) for run in runs] == [("queued", 0, "olga")] * 2
    with pytest.raises(ConflictError, match="queued"):
        olga.run_result(runs[0].id)
    with working(service.database):
        first, second = (ended(olga, run) for run in runs)

    assert (first.status, first.progress, first.error, first.records) == ("succeeded", 100, None, Records(3, 0, 0))
    assert first.submitted <= first.started <= first.ended
    assert second.records == Records(20, 0, 1)
    assert (files / "out.csv").read_text() == source.read_text().replace("Oslo", "OSLO")
    assert (files / "second.csv").read_text() == "id,city\n" + "1,rome\n" * 20
    assert sorted(path.name for path in files.iterdir()) == ["other.csv", "out.csv", "people.csv", "second.csv"]
    assert "3 rows for files/out.csv" in log_of(olga, first)
    assert olga.run_result(first.id)["records"] == dataclasses.asdict(first.records)
    assert "<html" in olga.run_report(first.id)
    assert olga.list_runs() == [second, first]
    assert olga.list_runs(before=second.id) == olga.list_runs("succeeded", "Copy", second.id, 1) == [first]
    assert olga.list_runs("failed") == olga.list_runs(name="Other") == []
    with pytest.raises(ConflictError, match="already succeeded"):
        olga.cancel_run(first.id)


def test_a_jobs_analyses_are_masked_and_go_into_the_history(service, files):
    olga = remote(service)
    (files / "cards.csv").write_text("card\n" + f"{CARD}\n" * 30)
    check = {"use": "check", "rules": "rules/own.yaml", "to": "files/report.json"}
    changed = [{"use": "first-rows", "count": 1}, {"use": "profile"}, write("files/out.csv")]
    uploads = {"rules/own.yaml": "rules: [{name: once, unique: card}]"}
    add_job(olga, "Cards", read("files/cards.csv"), {"use": "profile"}, check, *changed, files=uploads)
    with working(service.database):
        run = ended(olga, olga.submit_job("Cards"))

    assert (run.status, run.error) == ("failed", "The verdict of 'check' is negative, so no data was written.")
    assert sorted(path.name for path in files.iterdir()) == ["cards.csv", "report.json"]
    history = olga.table_history("files", "cards.csv")
    assert [(each.kind, each.rows, each.run) for each in history] == [("check", 30, run.id), ("profile", 30, run.id)]
    stored = [olga.run_result(run.id), olga.run_report(run.id), *(olga.snapshot_result(each.id) for each in history)]
    assert CARD not in json.dumps(stored)


def test_tasks_give_what_the_commands_give(service, files):
    olga = remote(service)
    url = database_file(
        files.parent / "shop.sqlite",
        "create table people as select '0000' as id, 'Oslo' as city union select '0001', 'Rome'",
        "create table orders as select 1 as n, '0001' as person union select 2, '0002'",
    )
    service.add_source("shop", url)
    service.add_project("P")
    people(files / "people.csv")
    orders, parents = service.register_tables("P", "shop")
    (file,) = service.register_tables("P", "files")
    known = "tables: {orders: {rules: [{name: known, column: person, references: {source: shop, table: people, "
    texts = {"a": known + "column: id}}]}}", "b": "tables: {people: {rules: [{name: full, required: city}]}}"}
    olga.set_definitions("P", [Definition("rules", name, {"text": text}) for name, text in texts.items()])
    tasks = [
        Task("profile", [orders, parents]),
        Task("profile", [file, parents], "sequential,1", options={"columns": ["city"], "top": 1, "classes": False}),
        Task("check", [orders, parents]),
        Task("keys", [orders, parents]),
        Task("rules", [orders]),
        Task("rules", [file], options={"rules": {"rules": [{"name": "once", "unique": ["city"], "column": None}]}}),
    ]
    with working(service.database):
        runs = [ended(olga, run) for run in olga.submit_tasks("P", tasks)]
    assert [(run.status, run.error) for run in runs] == [("succeeded", None)] * len(tasks)

    profile, sampled, check, keys, stored, passed = (olga.run_result(run.id)["tables"] for run in runs)
    assert [rule["name"] for table in check for rule in table["rules"]] == ["known", "full"]
    assert [profile, keys] == [
        [{**table, "name": f"shop.{table['name']}"} for table in json.loads(analyse(url).to_json())["tables"]]
        for analyse in (assay.profile, assay.keys)
    ]
    assert [(table["rows"], len(table["columns"])) for table in sampled] == [(1, 1), (1, 1)]
    assert [(rule["name"], rule["failed"]) for rule in stored[0]["rules"] + passed[0]["rules"]] == [
        ("known", 1),
        ("once", 3),
    ]
    history = {each.run: each for each in reversed(olga.table_history("shop", "people"))}
    assert history.keys() == {run.id for run in runs[:3]}
    assert history[runs[2].id].score == check[1]["score"]
    assert olga.snapshot_result(history[runs[0].id].id) == profile[1]


TABLE = TableRef("files", "people.csv")
REFUSALS = [
    (lambda s: s.submit_job("Cpy"), "Did you mean 'Copy'"),
    (lambda s: s.submit_job("Copy", {"nope": "1"}), "no option 'nope'"),
    (lambda s: s.submit_job("Copy", overrides={"reed": {}}), "Did you mean 'read'"),
    (lambda s: s.submit_job("Copy", overrides={"read": {"sorce": "x"}}), "Did you mean 'source'"),
    (lambda s: s.submit_job("Copy", overrides={"read": {"source": None}}), "'source' is missing"),
    (lambda s: s.submit_job("Copy", overrides={"write": {"to": "files/../x.csv"}}), "no registered folder"),
    (lambda s: s.submit_job("Copy", overrides={"read": {"source": "mysql://a:b@127.0.0.1/c"}}), "password"),
    (lambda s: s.submit_job("Copy", overrides={"read": {"max_malformed": -1}}), "max_malformed"),
    (lambda s: s.submit_job("Copy", notify=["a@example.org\nBcc: b@example.org"]), "no email address"),
    (lambda s: s.submit_tasks("P", [Task("check", [TABLE]), Task("check", [TableRef("files", "x")])]), "registered"),
    (lambda s: s.submit_tasks("P", [Task("check", [TABLE]), Task("keys", [])]), "at least one table"),
    (lambda s: s.submit_tasks("P", [Task("profile", [TABLE], options={"top": 0})]), "'top' should be greater"),
    (lambda s: s.submit_tasks("P", [Task("profile", [TABLE], options={"colums": []})]), "Did you mean 'columns'"),
    (lambda s: s.submit_tasks("P", [Task("profile", [TABLE], "half")]), "sample"),
    (lambda s: s.submit_tasks("P", [Task("rules", [TABLE])]), "no rules"),
    (lambda s: s.submit_tasks("P", [Task("rules", [TABLE], options={"rules": "rules: [{a: b}]"})]), "no key 'a'"),
    (lambda s: s.list_runs("done"), "no status 'done'"),
]


def test_what_needs_no_source_is_refused_at_submission(service, files):
    add_job(service, "Copy", read(people(files / "people.csv")), write(files / "out.csv"))
    service.add_project("P")
    service.register_tables("P", "files")
    for attempt, message in REFUSALS:
        with pytest.raises(AssayError, match=message):
            attempt(remote(service))
    with pytest.raises(NotAllowedError):
        remote(service, role="viewer").submit_job("Copy")
    with pytest.raises(NotFoundError):
        service.cancel_run(1)
    assert service.list_runs() == []


def test_a_local_command_carries_out_its_own_runs_with_its_users_access(service, files, tmp_path):
    steps = read(people(tmp_path / "private.csv")), write(tmp_path / "out.csv")
    own, absent = add_job(service, "Own", *steps), add_job(service, "Absent", read("files/absent.csv"), steps[1])
    runs = [service.submit_job(job) for job in (absent, own, own)]
    service.cancel_run(runs[2].id)
    with working(service.database):
        assert ended(service, remote(service).submit_job(absent, None, {"write": {"to": "files/x.csv"}})).error
        assert service.get_run(runs[0].id).status == "queued"
        done = run_here(service, runs)
    assert [run.status for run in done] == ["failed", "succeeded", "cancelled"]
    assert f"no file or folder {files / 'absent.csv'}" in done[0].error
    assert (tmp_path / "out.csv").read_text() == (tmp_path / "private.csv").read_text()
    with pytest.raises(NotAllowedError):  # whoever runs it, a job that came through a server is not trusted
        service.submit_job(add_job(remote(service), "Planted", *steps))

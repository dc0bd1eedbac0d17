import inspect
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assay.errors import AssayError
from assay.workspace import audit, connect
from assay.workspace.access.authentication import authenticate_token
from assay.workspace.interface import OPERATIONS
from assay.workspace.model import Caller, Change, ConflictError, NotAllowedError, NotFoundError
from assay.workspace.service import Service
from assay.workspace.store import schema
from assay.workspace.tables.model import Definition, TableRef, Task

PASSWORD = "correct horse"
JOB = "name: Copy\nsteps:\n  - {use: read, source: files/in.csv}\n  - {use: write, to: files/out.csv}\n"
RULES = "rules: [{name: has id, required: id}]"


def as_user(service, name, role):
    return Service(service.database, Caller(name, role))


def everything_stored(database):
    with database.read() as connection:
        rows = repr([connection.execute(table.select()).all() for table in schema.metadata.sorted_tables])
    return rows + repr([path.read_bytes() for path in database.home.iterdir() if path.is_file()])


def test_every_operation_is_as_declared_and_needs_its_role(service):
    too_low = {"admin": ["viewer", "operator"], "operator": ["viewer"], "viewer": []}
    for name, operation in OPERATIONS.items():
        assert inspect.signature(getattr(Service, name)) == inspect.signature(operation.declaration), name
        for role in too_low[operation.role]:
            with pytest.raises(NotAllowedError, match=f"role {operation.role}"):
                getattr(as_user(service, "u", role), name)()


def test_users_manage_only_their_own_password_and_tokens(service):
    service.add_user("ada", "admin", PASSWORD)
    service.add_user("bob", "operator", PASSWORD)
    bob, adas = as_user(service, "bob", "operator"), service.add_token("hers", "ada")
    bob.set_user("bob", password="a new one")
    assert [bob.add_token("his").label] == [token.label for token in bob.list_tokens()]
    for refused in (
        lambda: bob.set_user("bob", role="admin"),
        lambda: bob.set_user("ada", password=PASSWORD),
        lambda: bob.add_token("x", "ada"),
    ):
        with pytest.raises(NotAllowedError):
            refused()
    with pytest.raises(NotFoundError):
        bob.revoke_token(adas.id)
    assert len(service.list_tokens()) == 2


def test_a_token_cannot_make_itself_another_way_in(service):
    service.add_user("ada", "admin", PASSWORD)
    thief = Service(service.database, authenticate_token(service.database, service.add_token("ci", "ada").secret))
    for refused in (
        lambda: thief.set_user("ada", password="now it is mine"),
        lambda: thief.add_token("spare"),
        lambda: thief.add_user("eve", "admin", PASSWORD),
    ):
        with pytest.raises(NotAllowedError, match="Sign in with a password"):
            refused()


def test_a_server_keeps_its_last_admin(service):
    for name in ("ada", "bob"):
        service.add_user(name, "admin", PASSWORD)
    remote = as_user(service, "ada", "admin")
    with ThreadPoolExecutor() as threads:
        both = [threads.submit(remote.remove_user, "ada"), threads.submit(remote.set_user, "bob", "viewer")]
    assert {type(each.exception()) for each in both} == {type(None), ConflictError}
    (last,) = [user.name for user in service.list_users() if user.role == "admin"]
    service.remove_user(last)


@pytest.mark.parametrize("lose", [lambda s: s.remove_user("bob"), lambda s: s.set_user("bob", role="viewer")])
def test_a_schedule_stops_when_its_user_loses_the_right(service, files, lose):
    service.add_user("bob", "operator", PASSWORD)
    service.add_job(JOB)
    service.set_schedule("Copy", "0 6 * * *", user="bob")
    lose(service)
    (schedule,) = service.list_schedules()
    assert (schedule.next, "'bob'" in schedule.stopped) == (None, True)
    assert schedule.stopped.startswith(service.list_audit("schedule:Copy")[-1].changes["stopped"].new)


def test_the_audit_log_holds_only_what_changed(service):
    admin = as_user(service, "ada", "admin")
    admin.add_source("crm", "postgresql://u:first-word@db/crm", host="h")
    for changes in (
        {"description": "a", "host": "h"},
        {"description": "a", "location": "postgresql://u:first-word@db/crm"},
        {"location": "postgresql://u:second-word@db/crm"},
        {"location": "postgresql://u@other/crm"},
    ):
        admin.set_source("crm", changes)
    service.add_project("elsewhere")
    assert [(entry.user, entry.action, entry.changes) for entry in service.list_audit("source:crm")[1:]] == [
        ("ada", "set", {"description": Change("", "a")}),
        ("ada", "set", {"password": Change("(hidden)", "(hidden)")}),
        (
            "ada",
            "set",
            {
                "location": Change("postgresql://u@db/crm", "postgresql://u@other/crm"),
                "password": Change("(hidden)", None),
            },
        ),
    ]


def test_a_change_that_cannot_be_audited_is_not_made(service, monkeypatch):
    monkeypatch.setattr(audit, "clock", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        service.add_project("P")
    assert service.list_projects() == []


def test_no_secret_is_stored_or_given_back(service, database):
    urls = [
        "postgresql://u:s3cret@h/d",
        "mysql://u:a@s3cret/#?@h/d",
        "postgres://h/d?password=s3cret&sslpassword=s3cret",
    ]
    replies = [service.add_source(f"s{n}", url) for n, url in enumerate(urls)]
    replies += [service.add_user("ada", "admin", "s3cret s3cret"), service.list_sources(), service.list_audit()]
    token = service.add_token("t", "ada").secret
    assert "s3cret" not in repr(replies) + everything_stored(database)
    assert token not in everything_stored(database)


def test_a_password_opens_only_with_its_key(service, postgres, home, monkeypatch):
    postgres.run("CREATE TABLE orders (id int)")
    service.add_source("by file", postgres.url())
    assert service.source_tables("by file") == ["orders"]
    monkeypatch.setenv("ASSAY_SECRET_KEY", "0123456789abcdef" * 2)
    with pytest.raises(AssayError, match="another key"):
        service.source_tables("by file")
    service.set_source("by file", {"location": postgres.url()})
    (home / "secret.key").unlink()
    assert service.source_tables("by file") == ["orders"]
    monkeypatch.setenv("ASSAY_SECRET_KEY", "short")
    with pytest.raises(AssayError, match="at least 32"):
        service.add_source("other", postgres.url())


REFUSALS = [
    (lambda s: s.add_project("a/b"), "has none of"),
    (lambda s: s.add_project(".."), "starts with a letter"),
    (lambda s: s.add_project("a\nb"), "printable"),
    (lambda s: s.add_project("x" * 101), "at most 100"),
    (lambda s: s.add_project("bank"), "already a project 'Bank'"),
    (lambda s: s.add_project("P", "\0"), "NUL"),
    (lambda s: s.submit_tasks("Bank", [Task("check", [], name="\ud800")]), "`name` holds a NUL"),
    (lambda s: s.submit_tasks("Bank", [Task("check", [], name="x" * 1001)]), "`name` has more than 1,000"),
    (lambda s: s.submit_tasks("Bank", [Task("check", [], labels={"\0": 1})]), "`labels` holds a NUL"),
    (lambda s: s.register_tables("Bank", "files", ["\0"]), "`patterns` holds a NUL"),
    (lambda s: s.add_token("x" * 1001, "ada"), "`label` has more than 1,000"),
    (lambda s: s.unregister_tables("Bank", "files"), "no tables of the source"),
    (lambda s: s.remove_project("Bnak"), "Did you mean 'Bank'"),
    (lambda s: s.list_projects(limit=0), "from 1 to 1,000"),
    (lambda s: s.revoke_token(2**70), "takes a number"),
    (lambda s: s.add_user("a:b", "viewer", PASSWORD), "has none of"),
    (lambda s: s.add_user("a", "amdin", PASSWORD), "Did you mean 'admin'"),
    (lambda s: s.add_user("a", "admin", "short"), "at least 8"),
    (lambda s: s.add_source("postgresql://u:s3cret@h/d", "/"), "has none of"),
    (lambda s: s.add_source("s", "u:s3cret@h/d"), "no folder or URL"),
    (lambda s: s.add_source("s", "jdbc:postgresql://h/d?password=s3cret"), "no folder or URL"),
    (lambda s: s.add_source("s", "postgress://u:s3cret@h/d"), "Did you mean postgres://"),
    (lambda s: s.add_source("s", ""), "no folder or URL"),
    (lambda s: s.add_source("s", __file__), "is a file"),
    (lambda s: s.add_source("s", str(s.database.home)), "own files"),
    (lambda s: s.add_source("s", f"sqlite:///{s.database.home}/workspace.sqlite"), "own files"),
    (lambda s: as_user(s, "ada", "admin").add_source("s", "."), "whole path on the server"),
    (lambda s: s.set_source("files", {"hots": "x"}), "Did you mean 'host'"),
    (lambda s: s.set_source("files", {"postgresql://u:s3cret@h/d?a": "b"}), "Choose from"),
    (lambda s: s.register_tables("Bank", "files"), "holds no tables"),
    (lambda s: s.table_history("flies", "x"), "Did you mean 'files'"),
    (lambda s: s.snapshot_result(1), "has an entry 1"),
    (lambda s: s.add_job("- a"), "job.yaml, line 1"),
    (lambda s: s.add_job(JOB.replace("write", "wirte")), "line 4.*Did you mean 'write'"),
    (lambda s: s.add_job(JOB.replace("Copy", "a/b")), "has none of"),
    (lambda s: s.add_job(JOB + "# postgresql://u:s3cret@h/d"), "line 5.*password"),
    (lambda s: s.add_job(JOB, files={"r.yaml": "rulse: []"}), "r.yaml, line 1"),
    (lambda s: s.set_definitions("Bank", [Definition("x", "a", {}), Definition("rules", "b", {})]), "under `text`"),
    (lambda s: s.set_definitions("Bank", [Definition("x", "a", {"n": float("nan")})]), "JSON cannot"),
    (lambda s: s.remove_definition("Bank", "rules", "a"), "no definition of rules 'a'"),
]


def test_bad_input_is_refused_and_changes_nothing(service, files):
    service.add_project("Bank")
    before = service.list_audit()
    for refused, message in REFUSALS:
        with pytest.raises(AssayError, match=message) as raised:
            refused(service)
        assert "s3cret" not in str(raised.value)
    assert (service.list_audit(), service.project_definitions("Bank")) == (before, [])


def test_any_name_is_kept_exactly_or_refused_and_pages_sort_by_code_point(service, monkeypatch):
    kept = []

    @settings(max_examples=150)
    @given(st.text(max_size=4) | st.text("aAbZé_ -1", max_size=3))
    def add(name):
        try:
            kept.append(service.add_project(name).name)
        except AssayError:
            assert not name.isalnum() or name.casefold() in map(str.casefold, kept)

    add()
    monkeypatch.setattr(connect, "LARGEST_PAGE", 7)
    assert [project.name for project in connect.every(service.list_projects, "name")] == sorted(kept)


def test_a_folder_lists_the_files_inside_it_and_none_of_the_workspace(service, files, tmp_path):
    for name in ("a.csv", "2024/b.csv.gz", "2024/notes.md", ".hidden/c.csv", "../outside.csv", "../home/own.csv"):
        (files / name).parent.mkdir(exist_ok=True)
        (files / name).touch()
    for link, target in {"in.csv": "a.csv", "out.csv": "../outside.csv", "loop": ".", "lost.csv": "gone"}.items():
        (files / link).symlink_to(target)
    assert service.source_tables("files") == ["2024/b.csv.gz", "a.csv", "in.csv"]
    service.add_source("above", str(tmp_path))
    assert [table for table in service.source_tables("above") if table.startswith("home")] == []
    service.add_project("P")
    assert [each.table for each in service.register_tables("P", "files", ["A", "2024/b"])] == ["2024/b.csv.gz", "a.csv"]


def test_registering_reads_the_catalog_and_adds_up(service, tmp_path, monkeypatch):
    (folder := tmp_path / "100%41?").mkdir()
    with sqlite3.connect(folder / "shop.db") as db:
        db.execute("CREATE TABLE orders (id)")
        db.execute(
            "CREATE VIEW endless AS WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x FROM c) SELECT max(x) FROM c"
        )
    monkeypatch.chdir(folder)
    service.add_source("shop", "sqlite:///shop.db")
    monkeypatch.chdir(tmp_path)
    service.add_project("P")
    assert service.register_tables("P", "shop", ["ORD*"]) == [TableRef("shop", "orders")]
    service.register_tables("P", "shop")
    assert service.project_tables("P") == [TableRef("shop", "endless"), TableRef("shop", "orders")]
    assert service.list_audit("project:P")[-1].changes == {"tables:shop": Change(None, ["endless"])}
    assert service.list_projects()[0].tables == 2
    service.remove_source("shop")
    assert service.project_tables("P") == []
    assert service.list_audit("project:P")[-1].changes == {"tables:shop": Change(["endless", "orders"], None)}


def test_definitions_are_replaced_by_name_and_go_with_their_project(service):
    rules, first, second = Definition("rules", "r", {"text": RULES}), *(Definition("x", "r", {"n": n}) for n in (1, 2))
    service.add_project("P")
    service.set_definitions("P", [rules, first])
    service.set_definitions("P", [rules, second])
    assert (service.project_definitions("P"), service.project_definitions("P", "x")) == ([rules, second], [second])
    assert service.list_audit()[-1].changes == {"x:r": Change({"n": 1}, {"n": 2})}
    service.remove_definition("P", "x", "r")
    assert service.project_definitions("P") == [rules]
    service.remove_project("P")
    service.add_project("P")
    assert service.project_definitions("P") == []


def test_a_replaced_job_keeps_its_schedule_and_a_removed_one_does_not(service, files):
    service.add_job(JOB)
    service.set_schedule("Copy", "0 6 * * *")
    changed = JOB.replace("in.csv", "other.csv")
    assert service.add_job(changed) == service.get_job("Copy")
    assert service.list_audit()[-1].changes == {"text": Change(JOB, changed)}
    assert len(service.list_schedules()) == 1
    service.remove_job("Copy")
    assert (service.list_jobs(), service.list_schedules()) == ([], [])
    assert service.list_audit("schedule:Copy")[-1].action == "remove"


def test_a_job_may_have_options_with_no_default(service):
    text = "options: {most: , to: out.csv}\nsteps:\n- {use: read, source: a.csv, max_malformed: '${most}'}\n"
    job = service.add_job(text + "- {use: write, to: '${to}'}", "nightly.yaml")
    assert (job.name, job.options) == ("nightly", {"most": None, "to": "out.csv"})
    with pytest.raises(AssayError, match="line 4"):
        service.add_job(text + "- {use: write}")

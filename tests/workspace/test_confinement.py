"""A server's run reaches only what is registered, whatever it is told."""

import ast
import json
import os
from pathlib import Path

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from running import add_job, database_file, ended, log_of, people, read, remote, working, write
from servers import PASSWORD

import assay.jobs
from assay.errors import AssayError
from assay.workspace.jobs.kinds import JobRequest
from assay.workspace.model import Caller
from assay.workspace.runs import queue
from assay.workspace.tables.model import Task

HIDDEN = pa.table({"id": ["0000"], "city": ["Hiddenville"]})
PROFILE = {"use": "profile"}


@pytest.fixture
def home(tmp_path, monkeypatch):
    """It lies inside the registered folder."""
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path / "files" / "home"))


@pytest.fixture
def files(tmp_path, service):
    files, private = tmp_path / "files", tmp_path / "private"
    service.add_source("files", str(files))
    for folder in (private, *(files / name for name in ("plain", "parts", "nested"))):
        folder.mkdir()
    people(files / "people.csv")
    for path in (private / "hidden.csv", files / "home" / "own.csv", tmp_path / "files-too.csv"):
        path.write_text("id,city\n0000,Hiddenville\n")
    (private / "rules.yaml").write_text("rules: [{name: Hiddenville, required: id}]")
    pq.write_table(HIDDEN, private / "part-0.parquet")
    database_file(private / "hidden.sqlite", "create table t as select 'Hiddenville' as city")
    database_file(files / "shop.sqlite", "create table t as select 'Oslo' as city")
    links = {
        "link.csv": private / "hidden.csv",
        "door": private,
        "loop": "loop",
        "dangling.csv": private / "new.csv",
        "side.duckdb.wal": private / "new.wal",
        "latest.csv": "people.csv",
        "plain/hidden.csv": private / "hidden.csv",
        "parts/part-0.parquet": private / "part-0.parquet",
        "nested/year=1": private,
    }
    for name, target in links.items():
        (files / name).symlink_to(target)
    os.link(files / "home" / "own.csv", files / "hard.csv")
    return files


def delta_table(folder, part=None):
    deltalake.write_deltalake(folder, pa.table({"id": ["1"], "city": ["Oslo"]}))
    (log,) = folder.glob("_delta_log/*.json")
    (own,) = folder.glob("*.parquet")
    log.write_text(log.read_text().replace(own.name, part or own.name))
    return folder


def forced(service, steps, files):
    """Queued without the checks of submission, as a schedule's run is."""
    order = JobRequest(json.dumps({"steps": steps}), files=files, job="Job")
    with service.database.transaction() as connection:
        return queue.submit(connection, [order], Caller("olga", "operator"))[0]


def ways_out(files):
    private, people = files.parent / "private", read("files/people.csv")
    outside = private / "part-0.parquet"
    parts = [str(outside), outside.as_uri(), "../../private/part-0.parquet", "%2e%2e/%2e%2e/private/part-0.parquet"]
    deltas = [delta_table(files / f"delta{number}", part) for number, part in enumerate(parts)]
    deltalake.DeltaTable(checkpointed := delta_table(files / "checkpointed", outside.as_uri())).create_checkpoint()
    next(checkpointed.glob("_delta_log/*.json")).unlink()
    (own,) = (linked := delta_table(files / "linked")).glob("*.parquet")
    own.unlink()
    own.symlink_to(outside)
    sources = [
        *(private / "hidden.csv", f"{files}-too.csv", f"{files}/../private/hidden.csv", "../private/hidden.csv"),
        *("files/../private/hidden.csv", "files/link.csv", "files/door/hidden.csv", "files/door/../private/hidden.csv"),
        *("files/loop/../link.csv", "files/plain", "files/parts", "files/nested", "files/l*k.csv", "files/d*r/*.csv"),
        *("files/*/../../private/*.csv", "files/**/hidden.csv", f"{files.parent}/*/hidden.csv", "-", "/dev/stdin"),
        *("files/home/own.csv", "files/home/workspace.sqlite", "files/home", "files/h*/own.csv", "files/hard.csv"),
        *(f"sqlite:///{private}/hidden.sqlite", f"SQLite:///{files}/%2e%2e/private/hidden.sqlite"),
        *(f"sqlite:///{files}/home/workspace.sqlite", "postgresql:///postgres?host=" + str(private)),
        *(*deltas, checkpointed, linked, "files/link*d"),
    ]
    for source in sources:
        yield [read(source), PROFILE], {}
        rules = {"rules": [{"column": "id", "references": {"source": str(source), "column": "city"}}]}
        yield [people, {"use": "check", "rules": "files/r.yaml"}], {"files/r.yaml": json.dumps(rules)}
    for target in (private / "new.csv", "files/door/new.csv", "files/dangling.csv", "files/home/new.csv", "new.csv"):
        yield [people, write(target)], {}
        yield [people, write(target)], {str(target): "rules: []"}
    for step in (
        {"use": "check", "rules": "files/door/rules.yaml"},
        {"use": "check", "baseline": "files/link.csv"},
        {"use": "write-table", "to": "files/door/hidden.sqlite", "table": "new", "mode": "append"},
        {"use": "write-table", "to": "files/side.duckdb", "table": "new", "mode": "append"},
        {"use": "write-table", "to": f"duckdb:///{private}/new.duckdb", "table": "new", "mode": "append"},
        {"use": "profile", "to": "files/door/new.json"},
        {"use": "in-dictionary", "column": "city", "file": "files/link.csv"},
    ):
        yield [people, step, PROFILE | {"name": "last"}], {}
    yield [{"use": "read-fixed-width", "source": "files/link.csv", "widths": 1}, PROFILE], {}
    yield (
        [people, {"use": "check", "rules": "r"}],
        {"r": "rules: [{column: id, references: {table: link, column: id}}]"},
    )


def test_nothing_outside_is_read_or_written(service, files):
    cases = list(ways_out(files))
    before = sorted(files.parent.glob("private/*"))
    runs = [forced(service, *case) for case in cases]
    with working(service.database):
        runs = [ended(service, run) for run in runs]
    refusals = ("registered", "no database URL", "No file matches", "There is no file", "no folder", "holds no tables")
    for case, run in zip(cases, runs, strict=True):
        assert run.status == "failed", case
        assert any(refusal in run.error for refusal in refusals), (case, run.error)
        assert "Hiddenville" not in log_of(service, run)
    assert sorted(files.parent.glob("private/*")) == before
    assert not (files / "home" / "new.csv").exists()


def test_all_that_is_registered_is_in_reach(service, files):
    olga, table = remote(service), delta_table(files / "delta")
    deltalake.DeltaTable(table).create_checkpoint()
    service.add_source("apart", database_file(files.parent / "apart.sqlite", "create table t as select 1 as n"))
    sources = ["files/people.csv", files / "latest.csv", "files/plain/../peo*.csv", table, "apart"]
    reads = [*map(read, sources), read(f"sqlite:///{files}/shop.sqlite"), read("files", table="people")]
    rules = {"files/r.yaml": "rules: [{column: id, references: {source: latest.csv, column: id}}]"}
    runs = [olga.submit_job(add_job(olga, "Job", step, PROFILE)) for step in reads]
    runs += [olga.submit_job(add_job(olga, "Job", reads[0], {"use": "check", "rules": "files/r.yaml"}, files=rules))]
    with working(service.database):
        runs = [ended(service, run) for run in runs]
    assert [run.error or run.records.succeeded for run in runs] == [3, 3, 3, 1, 1, 1, 3, 3]


def test_a_stored_password_reaches_no_log_result_or_error(service, files, postgres):
    postgres.run("create table t as select 1 as n", f"create view v as select ('{PASSWORD}' || n)::int as n from t")
    service.add_source("crm", postgres.url())
    service.add_source("wrong", postgres.url(password="wr0ng-word"))
    olga = remote(service)
    steps = [read("crm", table="t"), read("crm", table="v"), read("wrong")]
    runs = [olga.submit_job(add_job(olga, "Job", step, PROFILE)) for step in steps]
    with working(service.database):
        runs = [ended(service, run) for run in runs]
    assert [run.status for run in runs] == ["succeeded", "failed", "failed"]
    assert "***1" in runs[1].error
    stored = b"".join(file.read_bytes() for file in (files / "home").glob("workspace*"))
    assert b"s3cr" not in stored
    assert b"wr0ng" not in stored


def test_the_workspaces_own_database_is_no_source(tmp_path, postgres, monkeypatch, request):
    monkeypatch.setenv("ASSAY_DATABASE_URL", postgres.url())
    service = request.getfixturevalue("service")
    service.add_source("own", postgres.url().replace("127.0.0.1", "localhost"))
    service.add_project("P")
    with pytest.raises(AssayError, match="workspace's own database"):
        remote(service).submit_job(add_job(service, "Job", read("own", table="users"), PROFILE))
    (run,) = remote(service).submit_tasks("P", [Task("profile", service.register_tables("P", "own", ["users"]))])
    with working(service.database):
        assert "workspace's own database" in ended(service, run).error


# What turns an option's text into a path, or opens a file or a database.
OPENERS = {"Path", "open", "read_document", "from_files", "load_baseline", "replacing", "connect", "create_engine"}
OPENERS |= {"find_one", "find_all", "find_tables", "read_csv", "read_table", "read_json", "OSFile", "ParquetFile"}


def unhosted(code):
    """The lines that hand one of a step's options to an opener, other than through the host."""

    def is_option(node):
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(
            (".input_file", ".output", ".path", ".source")
        ):
            return False
        return ast.unparse(node) == "self" or any(map(is_option, ast.iter_child_nodes(node)))

    calls = (node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call) and node.args)
    return [
        call.lineno
        for call in calls
        if ast.unparse(call.func).rpartition(".")[2] in OPENERS and is_option(call.args[0])
    ]


def test_no_step_opens_a_path_without_its_host():
    assert unhosted("Path(self.file).read_text()\nfind_one(self.source)\nopen(wiring.input_file(self.file))") == [2, 1]
    modules = [path for path in Path(assay.jobs.__file__).parent.rglob("*.py") if path.name != "host.py"]
    assert {path.name: lines for path in modules if (lines := unhosted(path.read_text()))} == {}


@pytest.mark.parametrize(
    "source",
    ["host=127.0.0.1 user=u password=hunter2", "postgresql://u:hun ter2@127.0.0.1:1/d", "u:hunter2@127.0.0.1/d"],
)
def test_a_password_is_neither_stored_nor_repeated(service, files, source):
    olga, rules = remote(service), {"rules": [{"column": "id", "references": {"source": source}}]}
    job = add_job(olga, "Job", read("${db}"), PROFILE, options={"db": "files/people.csv"})
    for attempt in (
        lambda: add_job(olga, "Other", read(source), PROFILE),
        lambda: add_job(olga, "Other", read("${db}"), PROFILE, options={"db": source}),
        lambda: add_job(olga, "Other", read("files/people.csv"), PROFILE, files={"r": json.dumps(rules)}),
        lambda: service.submit_job(job, {"db": source}),
        lambda: olga.submit_job(job, None, {"read": {"source": source}}),
        lambda: olga.get_job(source),
    ):
        with pytest.raises(AssayError, match="password") as refusal:
            attempt()
        assert "ter2" not in str(refusal.value)


def test_errors_tell_nothing_of_passwords_or_of_files_outside(service, files):
    service.add_source("crm", "postgresql://u:guess@127.0.0.1:1/d")
    cases = [([read("files/guess.csv"), PROFILE], {})]
    for table in ("../private/hidden", "../private/absent", f"{files.parent}/private/hidden"):
        rules = json.dumps({"rules": [{"column": "id", "references": {"table": table, "column": "id"}}]})
        cases += [([read("files/people.csv"), {"use": "check", "rules": "../my/r.yaml"}], {"../my/r.yaml": rules})]
    runs = [forced(service, *case) for case in cases]
    with working(service.database):
        guess, *others = (ended(service, run).error for run in runs)
    assert "guess.csv" in guess
    assert all("not among the sources" in error and "../my/r.yaml" in error for error in others), others


def test_a_server_stores_only_jobs_that_can_run(service, files):
    olga = remote(service)
    with pytest.raises(AssayError, match="relative path"):
        add_job(olga, "Job", read("data/people.csv"), PROFILE)
    with pytest.raises(AssayError, match="has none of"):
        add_job(olga, "A,B", read("files/people.csv"), PROFILE)
    steps = [read("files/people.csv"), {"use": "standardise-country", "column": "city", "to": "name"}, PROFILE]
    olga.submit_job(olga.add_job(json.dumps({"steps": steps}), f"{files}/nightly.yaml").name)
    assert service.list_audit("job:nightly")[0].changes["file_name"].new == "nightly.yaml"

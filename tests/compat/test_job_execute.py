import re
from datetime import datetime, timedelta, timezone

import pytest
from commands import assay, assay_here

JOB = """
name: {name}
options: {{casing: upper}}
steps:
  - {{name: Read from File, use: read, source: '{folder}/in.csv', max_malformed: 1}}
  - {{name: Fix case, use: change-case, columns: [city], case: '${{casing}}'}}
  - {{name: Write to File, use: write, to: '{folder}/out.csv'}}
"""
WAIT = "--w", "true", "--r", "true"
DELIMITED = "<Type>delimited</Type>"
FIXED = """<RecordLength>10</RecordLength><Fields><Field Name="city" Position="5" Length="4"/>
<Field><Name>id</Name><Position>1</Position><Length>2</Length></Field></Fields>"""


@pytest.fixture(scope="module")
def execute(server):
    (server.files / "in.csv").write_text("id,city\n01,Oslo\n02,Rome\n03,Bern,surplus\n")
    for name in ("Tidy", "Load CRM"):
        server.client().add_job(JOB.format(name=name, folder=server.files))
    server.client().add_job("name: Broken\nsteps: [{use: read, source: files/missing.csv}, {use: profile}]")
    server.add_endless_job()
    return lambda *flags, **options: server.assay("job", "execute", *flags, **options)


def test_jobs_run_in_order_and_are_reported_in_local_time(server, execute):
    flags = "--j", "Tidy, Load CRM", *WAIT, "--i", 3600
    lines = assay("job", "execute", *flags, env={**server.env(), "TZ": "XYZ-5"}).stdout.splitlines()
    second, first = server.client().list_runs(limit=2)

    def expected(run):
        times = (time.astimezone(timezone(timedelta(hours=5))) for time in (run.started, run.ended))
        start, end = (datetime.strftime(time, "%m/%d/%Y %H:%M:%S") for time in times)
        return [f"<{run.name}={run.id}>", f"{run.name}|{run.id}|succeeded|{start}|{end}|2|0|1|"]

    assert (first.name, second.name, first.ended <= second.submitted) == ("Tidy", "Load CRM", True)
    assert lines == expected(first) + expected(second)
    assert server.assay("dataflow", "list").stdout == "Broken\nEndless\nLoad CRM\nTidy\n"


def test_a_failure_stops_the_later_jobs(server, execute):
    done = execute("--j", "Broken,Tidy", *WAIT, status=1)
    assert re.fullmatch(r"<Broken=\d+>\nBroken\|\d+\|failed\|[^|]+\|[^|]+\|0\|0\|0\|\n", done.stdout)
    assert "missing.csv" in done.stderr
    assert server.client().list_runs(limit=1)[0].name == "Broken"


@pytest.mark.parametrize(("flags", "status", "started"), [((), 0, 2), ((*WAIT, "--t", 1), 1, 1)])
def test_a_job_goes_on_after_the_command(server, execute, flags, status, started):
    lines = execute("--j", "Endless,Endless", *flags, status=status).stdout.splitlines()
    assert len(lines) == started
    for line in lines:
        run = server.client().get_run(int(re.fullmatch(r"<Endless=(\d+)>", line)[1]))
        assert run.status in ("queued", "running")
        server.client().cancel_run(run.id)


def test_property_files_and_the_command_line_that_wins(server, execute, tmp_path):
    (server.files / "new homes.csv").write_text("id,city\n07,Kyiv\n")
    (tmp_path / "options").write_text("casing=lower\n")
    (tmp_path / "job").write_text(
        f"j Tidy\nw true\nr true\nd ;\no {tmp_path}/options\np s3cret\nv true\n"
        f"Read\\ from\\ File\\:file=file:{server.files}/new homes.csv\n"
        f"Write\\ to\\ File\\:file=file:{server.files}/loser.csv\n"
    )
    done = execute("--f", tmp_path / "job", "--d", "tab", "--l", f"Write to File=file:{server.files}/winner.txt")
    assert re.search(r"^Tidy\t\d+\tsucceeded\t.*\t1\t0\t0\t$", done.stdout, re.M)
    assert "# --w true\n" in done.stdout
    assert "s3cret" not in done.stdout + done.stderr
    assert (server.files / "winner.txt").read_text() == "id,city\n07,kyiv\n"
    assert not (server.files / "loser.csv").exists()


@pytest.mark.parametrize(
    ("data", "stage", "layout", "written"),
    [
        (
            'id;city\n1;"a,b\n',
            "Read from File",
            DELIMITED + "<FieldSeparator>custom</FieldSeparator><CustomFieldSeparator>3B</CustomFieldSeparator>",
            'id;city\n1;"""A,B"\n',
        ),
        (
            "1|'Köln'\n",
            "Read from File",
            DELIMITED + "<FieldSeparator>pipe</FieldSeparator><TextQualifier>single</TextQualifier>"
            "<Encoding>windows-1252</Encoding><HasHeader>false</HasHeader>"
            "<Fields><Field Name='id'/><Field Name='city'/></Fields>",
            "id,city\n1,KÖLN\n",
        ),
        ("01--Oslo--\n02--Rio\n", "Read from File", FIXED, "id,city\n01,OSLO\n02,RIO\n"),
        (
            "id,city\n1,Oslo\n",
            "Write to File",
            DELIMITED + "<FieldSeparator>tab</FieldSeparator><Fields><Field Name='city'/><Field Name='id'/></Fields>",
            "city\tid\nOSLO\t1\n",
        ),
    ],
)
def test_layouts(server, execute, data, stage, layout, written):
    (server.files / "data.txt").write_bytes(data.encode("cp1252"))
    (server.files / "layout.xml").write_text(f"<FileSchema>{layout}</FileSchema>")
    overrides = f"{stage}:schema=file:{server.files}/layout.xml,Read from File=file:{server.files}/data.txt"
    execute("--j", "Tidy", *WAIT, "--l", overrides)
    assert (server.files / "out.csv").read_text(encoding="utf-8-sig") == written


@pytest.mark.parametrize(
    ("flags", "user", "words"),
    [
        ([], "admin", "--j"),
        (["--j", "Tidy,Nope"], "admin", "'Nope'"),
        (["--j", "Tidy"], "viewer", "role operator"),
        (["--j", "Tidy", "--w", "maybe"], "admin", "--w"),
        (["--j", "Tidy", "--d", "ab"], "admin", "one character"),
        (["--j", "Tidy", "--n", "a@example.org,nobody"], "admin", "'nobody'"),
        (["--j", "Tidy", "--o", "{root}/options"], "admin", "Did you mean 'casing'"),
        (["--j", "Tidy", "--l", "Read from File=file:{root}/files/../options"], "admin", "registered folder"),
        (["--j", "Tidy", "--l", "Read from File:schema=file:{root}/options"], "admin", "registered folder"),
        (["--j", "Tidy", "--l", "Read from File:schema=file:{root}/files/in.csv"], "viewer", "role operator"),
        (["--j", "Tidy", "--l", "Read from File:schema=esclient:pc{root}/options"], "admin", "not valid XML"),
    ],
)
def test_bad_usage_starts_nothing(server, execute, flags, user, words):
    (server.root / "options").write_text("casign=lower\n")
    before = server.client().list_runs(limit=1)
    assert words in execute(*(flag.format(root=server.root) for flag in flags), user=user, status=2).stderr
    assert [run.id for run in server.client().list_runs(limit=1)] == [run.id for run in before]


def test_with_no_server_the_command_carries_out_its_runs(server, execute, tmp_path):
    local = {"env": {**server.local_env, "ASSAY_HOME": str(tmp_path / "home")}, "cwd": tmp_path}
    (tmp_path / "here.csv").write_text("id,city\n1,Oslo\n")
    (tmp_path / "tidy.yaml").write_text(JOB.format(name="Tidy", folder=tmp_path))
    (tmp_path / "endless.yaml").write_text(
        f"name: Endless\nsteps: [{{use: read, source: '{server.files}/endless.sqlite'}}, {{use: profile}}]"
    )
    for job in ("tidy.yaml", "endless.yaml"):
        assay_here("job", "add", job, **local)
    assert assay("job", "execute", "--j", "Tidy", "--l", "Read from File=file:here.csv", **local).stdout == "<Tidy=1>\n"
    assert (tmp_path / "out.csv").read_text() == "id,city\n1,OSLO\n"
    assert (
        "Endless|2|cancelled|" in assay("job", "execute", "--j", "Endless", *WAIT, "--t", 1, status=1, **local).stdout
    )


def test_a_run_that_a_malformed_record_stops_keeps_its_counts(server, execute):
    server.client().add_job(JOB.format(name="Strict", folder=server.files).replace(", max_malformed: 1", ""))
    done = execute("--j", "Strict", *WAIT, "--n", "ann@example.org", status=1)
    server.client().remove_job("Strict")
    assert done.stdout.endswith("|2|0|1|\n")
    assert "ASSAY_SMTP_HOST" in done.stderr

import json
import os
import signal
import subprocess

import pytest
from commands import ASSAY, ROOT, assay

EXAMPLE = ROOT / "examples" / "customers.csv"


def test_json_is_all_that_is_printed(tmp_path):
    done = assay(
        "profile",
        "-",
        "--json",
        "--columns",
        'B, "c,d"',
        "--top",
        1,
        "-o",
        tmp_path / "p.json",
        stdin='a,b,"c,d"\n1,x,y\n2,z,y\n',
    )
    report = json.loads(done.stdout)
    assert report == json.loads((tmp_path / "p.json").read_bytes())
    assert (report["format"], report["engine"], report["tables"][0]["name"]) == (1, "duckdb", "stdin")
    assert [(c["name"], len(c["values"])) for c in report["tables"][0]["columns"]] == [("b", 1), ("c,d", 1)]


def test_json_can_be_piped_in():
    assert (
        json.loads(assay("profile", "-", "--json", stdin='{"a": {"b": 1}}\n').stdout)["tables"][0]["columns"][0]["name"]
        == "a.b"
    )


def test_the_summary_fits_a_hundred_columns(tmp_path):
    done = assay("profile", EXAMPLE, "-o", tmp_path / "r.html", env={**os.environ, "COLUMNS": "100"})
    assert max(map(len, done.stdout.splitlines())) <= 100
    assert [path.name for path in tmp_path.iterdir()] == ["r.html"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--columns", "emial"], "Did you mean 'email'"),
        (["-o", "report.pdf"], ".html or .json"),
        (["-o", "no/such/report.html"], "no folder"),
        (["--memory", "1MB"], "at least 200MB"),
        (["--encoding", "klingon"], "not known"),
        (["--delimiter", ";;"], "one ASCII character"),
        (["--header-row", "99999"], "--header-row"),
        (["--top", "0"], "--top"),
    ],
)
def test_bad_usage_exits_with_the_way_out(tmp_path, arguments, words):
    done = assay("profile", EXAMPLE, *arguments, status=2, cwd=tmp_path)
    assert words in done.stderr
    assert (done.stdout, list(tmp_path.iterdir())) == ("", [])


def test_an_input_is_never_overwritten(tmp_path):
    (path := tmp_path / "data.json").write_text('[{"a": 1}]')
    for source in (path, tmp_path / "*.json", tmp_path):
        assert "also an input" in assay("profile", source, "-o", path, status=2).stderr
    assert path.read_text() == '[{"a": 1}]'


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_temporary_file(tmp_path, stop):
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [ASSAY, "profile", "-"], stdin=subprocess.PIPE, stderr=subprocess.PIPE, env=environment
    ) as run:
        run.stdin.write(b"a,b\n" * 1_000_000)  # returns only once the command is reading
        assert list(tmp_path.iterdir())
        run.send_signal(stop)
        errors = run.communicate()[1]
    assert (run.returncode, b"Traceback" in errors, list(tmp_path.iterdir())) == (128 + stop, False, [])

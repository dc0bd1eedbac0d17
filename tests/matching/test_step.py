import json

import pytest
from commands import ROOT

import assay

PEOPLE = ROOT / "examples" / "people.csv"
READ = {"use": "read", "source": str(PEOPLE)}


@pytest.fixture
def run(tmp_path):
    def run(*steps):
        (path := tmp_path / "job.yaml").write_text(json.dumps({"steps": steps}, indent=1))
        return assay.run(path)

    return run


def test_the_step_gives_what_the_command_does(run, tmp_path):
    files = {name: tmp_path / f"{name}.csv" for name in ("output", "golden", "review")}
    direct = assay.match(
        PEOPLE, ignore="national_id", save_model=tmp_path / "direct.yaml", show_sensitive=True, **files
    )
    result = run(
        READ,
        {"name": "Same", "use": "match", "ignore": "national_id", "save_model": "m.yaml", "to": "report.html"},
        {"use": "write", "to": "job_output.csv"},
        {"use": "write", "from": "Same.golden", "to": "job_golden.csv"},
        {"use": "write", "from": "Same.review", "to": "job_review.csv"},
    )
    for name, path in files.items():
        assert (tmp_path / f"job_{name}.csv").read_text() == path.read_text()
    assert (tmp_path / "m.yaml").read_text() == (tmp_path / "direct.yaml").read_text()
    assert result.to_dict()["results"][0]["report"]["entities"] == direct.entities
    assert f"400 rows are {direct.entities} entities" in str(result)
    assert "Largest entities" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_renamed_secret_stays_out_of_later_reports(run):
    numbers = {"use": "replace", "columns": "national_id", "find": "-", "with": "x", "into": "code"}
    result = run(
        READ,
        numbers,
        {"name": "Same", "use": "match", "ignore": "national_id"},
        {"use": "count-values", "from": "Same.golden", "columns": "code"},
    )
    codes = {line.rpartition(",")[2].replace("-", "x") for line in PEOPLE.read_text(encoding="utf-8").splitlines()[1:]}
    text = result.to_json()
    assert [code for code in codes if code and code in text] == []


def test_a_wrong_column_is_named_before_any_row_is_read(run):
    with pytest.raises(assay.AssayError, match="Did you mean 'phone'"):
        run(READ, {"use": "match", "ignore": "fone"})

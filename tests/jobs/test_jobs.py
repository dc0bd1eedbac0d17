import gc
import json

import pytest
from commands import ROOT, assay

from assay import AssayError
from assay.engine.storage import TableStorage
from assay.jobs import manual
from assay.sources import text

READ = {"name": "Read", "use": "read", "source": "in.csv"}
WRITE = {"name": "Write", "use": "write", "to": "out.csv"}
TABLE = {"use": "write-table", "to": "o.db", "table": "t", "mode": "append"}
UPPER = {"name": "Fix case", "use": "change-case", "columns": ["city"], "case": "upper"}


@pytest.fixture
def folder(jobs):
    (jobs.folder / "in.csv").write_text("id,city\n01,Oslo\n02,Rome\n")
    (jobs.folder / "out.csv").write_text("precious\n")
    return jobs.folder


@pytest.mark.usefixtures("local_only")
def test_a_straight_job_keeps_order_and_text_and_stores_nothing(jobs, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 9_000)
    monkeypatch.setattr(TableStorage, "reserve", lambda self, size: pytest.fail("rows were stored"))
    body = "".join(f'{n:06},1.50,"a,""b""",Oslo\n' for n in range(20_000, 0, -1))
    (jobs.folder / "in.csv").write_text("id,price,note,city\n" + body)
    result = jobs.run(READ, UPPER, {"use": "trim", "columns": "id"}, WRITE)
    assert (jobs.folder / "out.csv").read_text() == "id,price,note,city\n" + body.replace("Oslo", "OSLO")
    assert result.to_dict()["records"] == {"succeeded": 20_000, "failed": 0, "malformed": 0}


def test_branches_read_their_source_once(jobs, folder):
    result = jobs.run({**READ, "row_number": "n"}, UPPER, WRITE, {"use": "write", "to": "raw.csv", "from": "Read"})
    assert (folder / "out.csv").read_text() == "id,city,n\n01,OSLO,1\n02,ROME,2\n"
    assert (folder / "raw.csv").read_text() == "id,city,n\n01,Oslo,1\n02,Rome,2\n"
    assert result.records.succeeded == 2


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([READ, {**UPPER, "columns": ["cty"]}, WRITE], r"line \d+, in 'Fix case'.*'cty'.*Did you mean 'city'"),
        ([READ, {**UPPER, "cse": "x"}, WRITE], "in 'Fix case'.*Did you mean 'case'"),
        ([READ, {**UPPER, "case": "uper"}, WRITE], "in 'Fix case'.*'upper'"),
        ([READ, {**UPPER, "use": "change_case"}, WRITE], "Did you mean 'change-case'"),
        ([READ, {**UPPER, "into": ["a", "b"]}, WRITE], "one name for each"),
        ([READ, {**UPPER, "case": "${nope}"}, WRITE], "no option 'nope'"),
        ([READ, WRITE, {"use": "replace", "columns": "id", "find": "(", "regex": True}], "RE2"),
        ([READ, WRITE, UPPER], "in 'Fix case'.*No step writes or analyses"),
        ([READ, {**WRITE, "from": "Red"}], "Did you mean 'Read'"),
        ([READ, {**WRITE, "from": "Fix case"}, UPPER], "does not come before"),
        ([WRITE], "Start the job with a read step"),
        ([READ, READ, WRITE], "same name"),
        ([READ, WRITE, {"use": "write", "to": "out.csv"}], "Two outputs"),
        ([READ, WRITE, {"use": "write", "to": "in.csv"}], "also an input"),
        ([READ, WRITE, {"use": "write", "to": "out.pdf"}], "format"),
        ([{**READ, "source": "gone.csv"}, WRITE], "in 'Read'.*gone.csv"),
        ([READ, {"use": "trim", "columns": ["id", "city"], "into": ["x", "X"]}, WRITE], "Two columns"),
        ([READ, {"use": "where", "condition": "id > 0", "when": {"zz": "1"}}, WRITE], r"Choose from: id, city\.$"),
        ([{**READ, "delimiter": "ab"}, WRITE], "`delimiter` takes"),
        (
            [READ, {"use": "in-dictionary", "column": "id", "file": "https://u:pw@h/d"}, WRITE],
            r"': A file is needed[^@]*$",
        ),
        ([{"use": "read-fixed-width", "widths": 2, "source": "mysql://u:pw@h/d"}, WRITE], r"': A file is needed[^@]*$"),
        ([READ, TABLE, {"use": "write", "to": "o.db", "delimiter": ","}], "also a database"),
        ([READ, {"use": "write", "to": "o.db", "delimiter": ","}, TABLE], "also a database"),
        ([READ, {"use": "to-number", "columns": "id"}, {"use": "to-number", "columns": "city"}, WRITE], "row 1 of in"),
        ([READ, "write"], "needs `use`"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(jobs, folder, steps, words):
    with pytest.raises(AssayError, match=words):
        jobs.run(*steps)
    assert (folder / "out.csv").read_text() == "precious\n"


def test_a_late_failure_leaves_every_output_as_it_was(jobs, folder):
    (folder / "bad.csv").write_text("id,city\n1,Oslo\n2,Rome,x\n3,Bern\n")
    steps = [READ, WRITE, {"name": "Bad", "use": "read", "source": "bad.csv"}, {"use": "write", "to": "new.csv"}]
    with pytest.raises(AssayError, match=r"in 'Bad'.*on line 3"):
        jobs.run(*steps)
    assert sorted(path.name for path in folder.iterdir()) == ["bad.csv", "in.csv", "job.yaml", "out.csv"]
    assert (folder / "out.csv").read_text() == "precious\n"
    steps[2]["max_malformed"] = 1
    assert jobs.run(*steps).records.malformed == 1


@pytest.mark.parametrize("source", ["o.db", "sqlite:///o.db"])
def test_no_file_replaces_a_database_that_is_read(jobs, folder, source):
    jobs.run(READ, TABLE)
    with pytest.raises(AssayError, match="also an input"):
        jobs.run({**READ, "source": source}, {"use": "write", "to": "o.db", "delimiter": ","})


def test_a_source_that_was_only_opened_locks_nothing(jobs, folder):
    jobs.run(READ, TABLE)
    gc.disable()
    try:
        jobs.run({**READ, "source": "o.db"}, WRITE, dry_run=True)
        assert jobs.run(READ, TABLE).status == "succeeded"
    finally:
        gc.enable()


def test_a_write_step_does_as_it_is_told(jobs, folder):
    jobs.run(
        READ,
        {"use": "write", "to": "o.tsv", "delimiter": ";"},
        {"use": "write", "to": "o.jsonl", "columns": ["id", "id"]},
    )
    assert (folder / "o.tsv").read_text() == "id;city\n01;Oslo\n02;Rome\n"
    assert (folder / "o.jsonl").read_text() == '{"id":"01"}\n{"id":"02"}\n'


def test_a_limit_on_malformed_rows_holds_for_analyses_too(jobs):
    (jobs.folder / "in.csv").write_text("id,city\n1,Oslo\n2,Rome,x\n3,Bern\n")
    assert jobs.run(READ, {"use": "profile"}).records.malformed == 1
    with pytest.raises(AssayError, match="with `max_malformed: 1` on the read step"):
        jobs.run({**READ, "max_malformed": 0}, {"use": "profile"})


def test_records_count_each_row_once_and_no_reference_table(jobs):
    steps = [jobs.source({"k": ["a", "b"], "v": ["1", "2"]}, "table")]
    steps.append(jobs.source({"x": ["q", "1", "2", "3"], "y": ["q", "q", "2", "3"], "k": ["a"] * 4}))
    for name in "xy":
        steps.append({"name": name, "from": "in", "use": "to-number", "columns": name})
        steps.append({"use": "look-up", "with": "table", "by": "k"})
        steps += [
            {"use": "write", "to": f"{name}.csv"},
            {"use": "write", "from": f"{name}.rejected", "to": f"no-{name}.csv"},
        ]
    assert jobs.run(*steps).to_dict()["records"] == {"succeeded": 2, "failed": 2, "malformed": 0}


@pytest.mark.parametrize(
    ("between", "failed"),
    [
        ([{"use": "sort", "by": "n", "descending": "n"}], 3),
        ([{"use": "first-rows", "skip": 1, "count": 9}], 3),
        ([{"use": "deduplicate", "columns": "y", "keep": "last"}, {"use": "sort", "by": "y"}], 2),
        ([{"use": "to-number", "columns": "z", "name": "z"}, {"use": "profile", "from": "z.rejected"}], 4),
    ],
)
def test_a_row_that_two_branches_reject_counts_once(jobs, between, failed):
    cells = {"n": range(6), "z": [*"z11111"], "x": [*"12x4x6"], "y": [*"1q34q6"]}
    steps = [jobs.source(cells), {"name": "x", "use": "to-number", "columns": "x"}]
    steps += [{"name": "fork", "from": "in", "use": "trim", "columns": "y"}, *between]
    steps.append({"name": "y", "use": "to-number", "columns": "y", **({"from": "z"} if failed == 4 else {})})
    steps += [{"use": "write", "from": f"{name}.rejected", "to": f"{name}.csv"} for name in "xy"]
    assert jobs.run(*steps).to_dict()["records"] == {"succeeded": 6 - failed, "failed": failed, "malformed": 0}


@pytest.mark.parametrize(
    "step", [{"use": "sort", "by": "id"}, {"use": "deduplicate"}, {"use": "in-range", "column": "id", "min": "0"}]
)
def test_a_job_may_have_as_many_steps_as_the_manual_says(jobs, folder, step):
    jobs.run(READ, *({**step, "name": str(number)} for number in range(498)), WRITE)
    assert (folder / "out.csv").read_text() == (folder / "in.csv").read_text()


def test_the_command_sets_options(folder):
    steps = [READ, {**UPPER, "case": "${casing}"}, {"use": "constant", "into": "c", "value": "$${x} ${tag}"}, WRITE]
    (job := folder / "job.yaml").write_text(json.dumps({"options": {"casing": "upper", "tag": "a"}, "steps": steps}))
    assert "valid" in assay("run", job, "--dry-run").stdout
    assert (folder / "out.csv").read_text() == "precious\n"
    assert "'casing'" in assay("run", job, "--set", "casnig=lower", status=2).stderr
    assert "2 rows" in assay("run", job, "--set", "casing=lower", "--set", "tag=]}=", "-o", folder / "r.html").stdout
    assert (folder / "out.csv").read_text().splitlines()[1] == "01,oslo,${x} ]}="


def test_other_packages_add_steps(folder):
    (folder / "shouting.py").write_text(
        "import pyarrow.compute as pc\n"
        "from assay.jobs.step import EachColumn\n"
        "class Shout(EachColumn):\n"
        "    'Adds an exclamation mark.'\n"
        "    def converter(self, column, rows, wiring):\n"
        "        return lambda text: pc.binary_join_element_wise(text, '!', '')\n"
    )
    (info := folder / "shouting-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: shouting\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[assay.steps]\nshout = shouting:Shout\n")
    (job := folder / "job.yaml").write_text(json.dumps({"steps": [READ, {"use": "shout", "columns": "city"}, WRITE]}))
    assay("run", job, env={"PYTHONPATH": str(folder)})
    assert "Oslo!" in (folder / "out.csv").read_text()
    assert "exclamation" in assay("components", "shout", env={"PYTHONPATH": str(folder)}).stdout


def test_the_manual_of_steps_is_current_and_complete():
    undescribed = [
        (entry.name, option.name) for entry in manual.entries() for option in entry.options if not option.description
    ]
    assert undescribed == []
    assert (ROOT / "docs" / "steps.md").read_text(encoding="utf-8") == manual.markdown(), "run `make docs`"


def test_options_cannot_fill_the_memory(folder):
    steps = [READ, {"use": "constant", "into": "c", "value": "${tag}" * 50_000}]
    (job := folder / "job.yaml").write_text(json.dumps({"options": {"tag": "x" * 10**6}, "steps": steps}))
    assert "The options add more than 4 MB" in assay("run", job, status=2).stderr

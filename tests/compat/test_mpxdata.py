import csv
import io
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pytest
import yaml
from commands import ASSAY, assay
from hubbing import LocalHub, people
from hypothesis import given, settings
from hypothesis import strategies as st
from running import ended, log_of

from assay import run as run_job
from assay.api.context import read_context
from assay.compat.mpxdata.template import read_template
from assay.errors import AssayError
from assay.hub import extract, unl
from assay.hub.model import ExtractSettings
from assay.sources import Loaded
from assay.sources.model import ReadLog

FIELDS = ["memIdnum", "name", "city"]
ODD_TEXT = st.text('ab |;"\\\n\ré', max_size=6)


def mpxdata(*arguments, status=0, **options):
    command = [Path(ASSAY).with_name("mpxdata"), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stdout + done.stderr
    return done


def template(path, **properties):
    lines = (f'<property name="{name}" value="{value}"/>' for name, value in properties.items())
    path.write_text(f'<job type="mpxdata">{"".join(lines)}</job>')
    return path


def parsed(path, content, **settings):
    """The members' values, and each reject's line and reason."""
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    with read_context({}) as context:
        found = extract.parse(path, ExtractSettings("MEMPUT", "", "crm", **{"fields": FIELDS, **settings}), context)
        rejects = found.rejects.to_arrow().to_pylist()
        members = found.members.table.to_arrow().to_pylist()
    return [list(row.values()) for row in members], [(row["line"], row["reason"]) for row in rejects]


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ("1|Zoë|Oslo\n2|Bo|\n", {}),
        ("\ufeff1|Zoë|Oslo\r\n\r\n||\r\n2|Bo|", {}),
        ("1|Zoë|Oslo\r2|Bo|\r", {}),
        ("1|Zoë|Oslo\n2|Bo|\n".encode("utf-16"), {}),
        ('"1"\t"Zoë"\tOslo\n2\tBo\t""\n', {"delimiter": "\t"}),
        ('"MemIdnum"|name|city\n1|Zoë|Oslo\n2|Bo|\n', {"fields": []}),
        ("1|Zoë|Oslo|\n2|Bo||\n", {}),
        ("memIdnum|name|city|\n1|Zoë|Oslo|\n2|Bo||\n", {"fields": []}),
        ("id|Name|City\n1|Zoë|Oslo\n2|Bo|\n", {}),
        ("Members\n\n0|Al|Rome\n1|Zoë|Oslo\n2|Bo|\n3|Cy|Bern\nEnd\n", {"skip": 2, "most": 2}),
    ],
)
def test_extracts_as_people_save_them(tmp_path, content, settings):
    assert parsed(tmp_path / "in", content, **settings) == ([["1", "Zoë", "Oslo"], ["2", "Bo", ""]], [])


def test_a_header_alone_has_no_members(tmp_path):
    assert parsed(tmp_path / "in", "memIdnum|name\n", fields=[]) == ([], [])


@pytest.mark.parametrize("fields", [1_001, 1_002])
def test_a_header_with_too_many_fields_is_refused(tmp_path, fields):
    header = "|".join(["memIdnum", *(f"f{number}" for number in range(fields - 1))])
    with pytest.raises(AssayError, match="at most 1,000 fields"):
        parsed(tmp_path / "in", header, fields=[])


def test_a_bad_line_is_rejected_by_itself(tmp_path):
    lines = ['1|"Al|Rome', "short", '2|"Bo" B|o"slo', "1|Cy|Bern", ' |"D|i"|', '3|"E\nd"|x', '4|"a|b"', "5|a|b|c"]
    assert parsed(tmp_path / "in", "\n".join(lines)) == (
        [["1", '"Al', "Rome"], ["2", '"Bo" B', 'o"slo'], ["3", "E\nd", "x"]],
        [
            (2, "it has 1 of 3 fields"),
            (4, "it repeats the memIdnum of an earlier record"),
            (5, "it has no memIdnum"),
            (8, "it has 2 of 3 fields"),
            (9, "it has 4 of 3 fields"),
        ],
    )


@given(st.lists(st.tuples(ODD_TEXT, ODD_TEXT), min_size=1, max_size=6), st.integers(1, 30))
def test_what_python_writes_is_read_wherever_chunks_end(tmp_path_factory, cells, chunk):
    expected = [[str(number), *row] for number, row in enumerate(cells)]
    csv.writer(text := io.StringIO(), delimiter="|").writerows(expected)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("assay.sources.text.CHUNK_BYTES", chunk)
        assert parsed(tmp_path_factory.mktemp("extract") / "in", text.getvalue()) == (expected, [])


def through_unl(folder, table):
    with read_context({}) as context:
        loaded = Loaded("in", "", context.engine.load(table.schema, table.to_batches()), ReadLog(), None)
        unl.write(loaded, "crm", folder / "no hub", context, folder.joinpath)
        loaded, system = unl.read(folder, context)
        return loaded.table.to_arrow(), system


@settings(max_examples=15)
@given(st.lists(ODD_TEXT, min_size=1, max_size=8))
def test_unl_files_hold_any_text(tmp_path_factory, cells):
    ids = [f"{cell}#{number}" for number, cell in enumerate(cells)]
    table = pa.table({"a|b": cells, "memIdnum": ids, "name": ["Al"] * len(cells), "last": cells})
    assert through_unl(tmp_path_factory.mktemp("unl"), table) == (table, "crm")


def test_the_layout_of_unl_files_and_damage_to_them(tmp_path):
    through_unl(tmp_path, pa.table({"memIdnum": ["7", "8"], "city": ["a|b\\c\nd", "Oslo"]}))
    assert (tmp_path / unl.HEADS).read_text() == "1|crm|7|\n2|crm|8|\n"
    assert (tmp_path / unl.ATTRIBUTES).read_text() == "#memRecno|memIdnum|city|\n1|7|a\\|b\\\\c\\\nd|\n2|8|Oslo|\n"
    for heads in ("1|crm|7|\n", "1|crm|7|\n2|crm|9|\n", "1|crm|7|\n2|cr"):
        (tmp_path / unl.HEADS).write_text(heads)
        with read_context({}) as context, pytest.raises(AssayError, match="Run mpxdata again"):
            unl.read(tmp_path, context)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"maxErr": 1}, "Did you mean 'maxErrs'"),
        ({"maxErrs": -1}, "whole number"),
        ({"ixnCode": "MEMGET"}, "MEMPUT"),
        ({"srcCode": ""}, "has no srcCode"),
        ({"SRCCODE": "erp"}, "twice"),
        ({"fields": "id,name"}, "memIdnum"),
        ({"fldDelim": "||"}, "one ASCII character"),
        ({"fields": "a&b"}, "not valid XML"),
    ],
)
def test_mistakes_in_a_template(tmp_path, changes, message):
    path = template(tmp_path / "t.xml", **{"ixnCode": "memput", "inpFile": "in", "srcCode": "crm", **changes})
    with pytest.raises(AssayError, match=message):
        read_template(path, {}).check()


def test_from_a_printed_template_to_a_hub(tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path / "home"))
    good = 'Export\r\n\r\nname;Customer No;town\r\nZoë Böhm;1;"Köln; Süd"\r\nAl Roy;2;Nîmes\r\nBo Ek;3;Umeå\r\n'
    (tmp_path / "crm.txt").write_bytes(good.encode("cp1252"))
    (path := tmp_path / "t.xml").write_text(assay("hub", "template", tmp_path / "crm.txt").stdout)
    assert read_template(path, {}) == ExtractSettings(
        "MEMPUT", "crm.txt", "crm", ";", ["name", "memIdnum", "town"], "cp1252", 2
    )

    flags, work = ("-template", path, "-contextId", "Our Project"), tmp_path / "home" / "work" / "Our Project"
    assert str(work) in mpxdata(*flags, status=2).stderr
    assert "2 = memIdnum" in (work / "mpxdata.cfg").read_text()
    (work / "crm.txt").write_bytes((good + "Jürgen;4\r\n").encode("cp1252"))
    assert "Line 7: it has 2 of 3 fields. Nothing was loaded" in mpxdata(*flags, status=1).stderr
    assert (work / "crm.txt.rej").read_bytes() == b"J\xfcrgen;4\r\n"
    assert not (tmp_path / "home" / "hubs" / "Our Project.sqlite").exists()
    (work / "crm.txt").write_bytes(good.encode("cp1252"))
    assert "3 added" in mpxdata(*flags).stdout
    assert not (work / "crm.txt.rej").exists()
    member = LocalHub(tmp_path / "home" / "hubs" / "Our Project.sqlite").entity("crm:1").members[0]
    assert member.values == {"name": "Zoë Böhm", "memIdnum": "1", "town": "Köln; Süd"}


def test_a_template_takes_no_phone_number_for_an_id(tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path / "home"))
    lines = [f"{name}|1972-05-2{n}|937-595-527{n}" for n, name in enumerate(["Laura", "Eric", "Kenneth", "Mia"])]
    (path := tmp_path / "in.txt").write_text("\n".join(lines))
    assert "name one with --id" in assay("hub", "template", path, status=2).stderr
    path.write_text("\n".join(f"{line}|K{n}" for n, line in enumerate(lines)))
    assert "column_3,memIdnum" in assay("hub", "template", path).stdout


def test_a_job_loads_a_hub_only_if_all_of_it_succeeds(tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path / "home"))
    pyarrow.csv.write_csv(people(200)[0], tmp_path / "in.csv")
    (tmp_path / "rules.yaml").write_text("rules: [{name: never, check: id < 0}]")
    step = {"use": "mpxdata", "context_id": "people", "src_code": "crm", "id": "id"}

    def run(*steps):
        job = {"name": "Load", "steps": [{"use": "read", "source": "in.csv"}, *steps]}
        (tmp_path / "job.yaml").write_text(yaml.safe_dump(job))
        return run_job(tmp_path / "job.yaml").status

    hub = LocalHub(tmp_path / "home" / "hubs" / "people.sqlite")
    assert (run(step, {"use": "check", "rules": "rules.yaml"}), hub.path.exists()) == ("failed", False)
    assert run(step, {**step, "src_code": "erp"}, {**step, "ixn_code": "MEMCOMPUTE", "work_dir": "."}) == "succeeded"
    found = hub.entities()
    assert (len(found), found["17"]) == (400, found["erp:17"])
    assert len((tmp_path / "people" / unl.HEADS).read_text().splitlines()) == 200


@pytest.mark.parametrize("mode", ["MEMPUT", "MEMCOMPUTE"])
def test_a_job_rejects_rows_whose_ids_are_unfit(tmp_path, monkeypatch, mode):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path / "home"))
    (tmp_path / "in.csv").write_text("id,city\n1,Oslo\n,Rome\n2,Bern\n1,Riga\n3,Kyiv\n")
    step = {"name": "Hub", "use": "mpxdata", "context_id": "h", "src_code": "crm", "id": "id", "ixn_code": mode}

    def run(*steps):
        (tmp_path / "job.yaml").write_text(yaml.safe_dump({"steps": [{"use": "read", "source": "in.csv"}, *steps]}))
        records = run_job(tmp_path / "job.yaml").records
        return records.succeeded, records.failed

    keep = {"use": "write", "from": "Hub.rejected", "to": "rejected.csv"}
    for steps in ([step], [{**step, "max_errs": 1}, keep]):
        with pytest.raises(AssayError, match=r"row 2 has none, row 4 repeats row 1.*from: Hub.rejected"):
            run(*steps)
    assert not [path for path in (tmp_path / "home").rglob("*") if path.is_file()]
    assert run({**step, "max_errs": 2}) == run(step, keep) == (3, 2)
    assert (tmp_path / "rejected.csv").read_text().splitlines() == [
        "id,city,reason",
        ",Rome,it has no id",
        "1,Riga,it repeats the id of an earlier record",
    ]
    if mode == "MEMPUT":
        assert list(LocalHub(tmp_path / "home" / "hubs" / "h.sqlite").entities()) == ["1", "2", "3"]
    else:
        assert (tmp_path / "home" / "work" / "h" / unl.HEADS).read_text() == "1|crm|1|\n2|crm|2|\n3|crm|3|\n"


@pytest.mark.parametrize("id", ["7", "a:b|c\\d", "two\nlines", "Zoë\r1"])
def test_unl_files_go_only_with_one_of_their_members(tmp_path, id):
    through_unl(tmp_path, pa.table({"memIdnum": [id, "8"], "city": ["Rome", "Oslo"]}))
    unl.discard(tmp_path, ["crm:1", "erp:8"])
    assert len(list(tmp_path.iterdir())) == len(unl.FILES)
    unl.discard(tmp_path, [f"CRM:{id}"])
    assert list(tmp_path.iterdir()) == []


def test_on_a_server_it_stays_in_its_work_directory_and_registered_folders(server, tmp_path):
    table = people(200)[0].rename_columns({"id": "memIdnum"})
    pyarrow.csv.write_csv(table, server.files / "in.csv")
    path = template(
        tmp_path / "t.xml", ixnCode="MEMCOMPUTE", inpFile=server.files / "in.csv", srcCode="crm", fldDelim=","
    )
    flags, operator = ("-template", path, "-contextId", "far"), server.client("operator")
    mpxdata(*flags, env=server.env("operator"))
    work = server.root / "home" / "work" / "far"
    assert ended(operator, operator.bulk_load_hub("far", str(work))).records.succeeded == 200
    operator.remove_members("far", ["crm:17"])
    assert [path.name for path in work.iterdir()] == ["mpxdata.cfg"]
    with pytest.raises(AssayError, match="would keep the password"):
        operator.run_extract("far", ExtractSettings("MEMPUT", "postgresql://ann:hunter2@localhost/crm", "crm"), "")
    assert "server's runs" in mpxdata(*flags, "--memory", "1GB", env=server.env(), status=2).stderr

    for file, folder in (("../../workspace.sqlite", None), (str(path), None), ("in.csv", str(tmp_path))):
        run = ended(operator, operator.run_extract("far", ExtractSettings("MEMPUT", file, "crm"), "", folder))
        assert "no registered" in log_of(operator, run)
    assert not (tmp_path / "far").exists()

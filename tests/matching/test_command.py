import csv
import datetime
import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
import yaml
from commands import ROOT
from commands import assay as command

import assay
from assay.matching.uniting import iso_dates
from assay.values.moments import parse_moments

PEOPLE = ROOT / "examples" / "people.csv"
MODEL = {
    "fields": [
        {"name": "name", "role": "name", "columns": ["name", "customer"], "weights": {"same": 9, "different": -9}},
        {"name": "born", "role": "date", "columns": ["born", "dob"], "weights": {"same": 9, "different": -1}},
        {"name": "tax_id", "role": "code", "columns": ["tax_id"]},
    ],
    "buckets": [["name"]],
}


def read(path, **options):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, **options))


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def match(tmp_path):
    """Matches files that are given as text, by a model that is simple enough to work by hand."""

    def run(files, edits=None, **keywords):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        (tmp_path / "model.yaml").write_text(yaml.safe_dump(MODEL | (edits or {})))
        return assay.match(*files, **{"model": "model.yaml", "output": "out.csv", **keywords})

    return run


def test_the_command_writes_all_that_it_says(tmp_path):
    files = ["-o", "out.csv", "--golden", "golden.csv", "--review", "review.csv", "--report", "report.html"]
    said = json.loads(command("match", PEOPLE, *files, "--save-model", "m.yaml", "--explain", "9,2", "--json").stdout)
    rows = read(tmp_path / "out.csv")
    ids = [int(row.pop("entity_id")) for row in rows]
    assert rows == read(PEOPLE)
    assert ids == [ids.index(entity) + 1 for entity in ids]
    assert [int(row["entity_id"]) for row in read(tmp_path / "golden.csv")] == sorted(set(ids))
    assert (said["rows"], said["entities"], said["duplicates"]) == (400, len(set(ids)), 400 - len(set(ids)))
    sizes = [ids.count(entity) for entity in set(ids)]
    assert said["sizes"] == [{"rows": size, "entities": sizes.count(size)} for size in sorted(set(sizes))]
    assert said["doubtful"]["count"] == len(read(tmp_path / "review.csv"))
    assert [pair["right"]["row"] for pair in said["explained"]] == [9]
    assert sorted(said["written"]) == sorted(path.name for path in tmp_path.iterdir())
    assert assay.match(PEOPLE, model="m.yaml").entity_ids.to_pylist() == ids


def test_a_page_as_the_output_points_to_the_report():
    assert "--report m.html" in command("match", PEOPLE, "-o", "m.html", status=2).stderr


def test_the_command_refuses_what_is_no_pair():
    assert "such as 17,240" in command("match", PEOPLE, "-o", "out.csv", "--explain", "7", status=2).stderr


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_give_their_ids_and_keep_their_types(match, frame):
    match({"in.csv": "name\nAl\n"})
    columns = {"name": ["Ann Lee", "Bo Ek", "ANN LEE"], "n": [1, 2, 3], "born": [datetime.date(1980, 1, 2)] * 3}
    result = assay.match(frame(columns), model="model.yaml", output="out.parquet", golden="golden.parquet")
    assert result.entity_ids.to_pylist() == [1, 2, 1]
    assert pa.parquet.read_table("out.parquet").to_pydict() == {"entity_id": [1, 2, 1], **columns}
    assert pa.parquet.read_table("golden.parquet").to_pylist() == pa.parquet.read_table("out.parquet").to_pylist()[:2]


def test_a_csv_keeps_its_style_and_an_earlier_id(match, tmp_path):
    result = match({"in.csv": "name;Entity_ID;paid\n Ann Lee;7;1,50\nann lee;8;=1\n"})
    assert (tmp_path / "out.csv").read_text() == (
        "entity_id;name;input_Entity_ID;paid\n1; Ann Lee;7;1,50\n1;ann lee;8;=1\n"
    )
    assert [each.reason for each in result.unused] == ["it is from an earlier match", "the model does not read it"]


def test_several_sources_keep_their_columns_and_golden_records_line_them_up(match, tmp_path):
    files = {
        "crm.csv": "id,name,born\n1,Ann Lee,03/04/1980\n2,Bo Ek,25/12/1970\n",
        "none.csv": "name\n",
        "shop.csv": "ID,customer,dob\n7,Cy Wu,12/26/1990\n8,ANN LEE,04/03/1980\n",
    }
    result = match(files, {"survivorship": {"customer": "from shop, crm"}}, golden="golden.csv")
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "entity_id,source_table,id,name,born,customer,dob",
        "1,crm,1,Ann Lee,03/04/1980,,",
        "2,crm,2,Bo Ek,25/12/1970,,",
        "3,shop,7,,,Cy Wu,12/26/1990",
        "1,shop,8,,,ANN LEE,04/03/1980",
    ]
    assert (tmp_path / "golden.csv").read_text().splitlines() == [
        "entity_id,id,name,born",
        "1,1,ANN LEE,1980-04-03",
        "2,2,Bo Ek,1970-12-25",
        "3,7,Cy Wu,1990-12-26",
    ]
    assert (result.linked, result.largest[0].members[1].table) == (1, "shop")


def test_a_source_with_no_rows_changes_nothing(tmp_path):
    (tmp_path / "none.csv").write_text("entity_id,first_name,note\n")
    assert assay.match("none.csv", PEOPLE, ignore="note").entity_ids == assay.match(PEOPLE).entity_ids


def test_the_latest_value_needs_dates_that_are_beyond_doubt(match, tmp_path):
    files = {"in.csv": "name,mail,seen\nAnn Lee,old,02/01/2024\nAnn Lee,new,01/02/2024\n"}
    with pytest.raises(assay.AssayError, match="--day-first"):
        match(files, {"survivorship": {"mail": "latest by seen"}}, golden="golden.csv")
    with pytest.raises(assay.AssayError, match="needs a column of dates"):
        match(files, {"survivorship": {"mail": "latest by name"}}, golden="golden.csv")
    match(files, {"survivorship": {"mail": "latest by seen"}}, golden="golden.csv", day_first=True)
    assert read(tmp_path / "golden.csv")[0]["mail"] == "new"


def test_the_review_is_in_order_of_doubt_and_harmless(match, tmp_path):
    rows = "name,born,note\nAnn Lee,,=1+1\nBo Ek,1970-01-02,\nBo Ek,1985-06-07,-5\nAnn Lee,,\nCy Wu,,\n"
    match({"in.csv": rows}, {"duplicates_per_row": 100 / 257, "threshold": 0.55}, review="review.csv")
    shown = ("probability", "merged", "row_a", "row_b", "name_b", "note_a", "note_b")
    assert [[row[name] for name in shown] for row in read(tmp_path / "review.csv")] == [
        ["0.5", "false", "2", "3", "Bo Ek", "", "-5"],
        ["0.667", "true", "1", "4", "Ann Lee", "'=1+1", ""],
    ]


def test_the_rule_that_a_saved_model_shows_works(match, tmp_path):
    files = {"in.csv": "name,born,tax_id\nAnn Lee,1980-01-02,A17\nAnn Lee,1980-01-02,B29\n"}
    assert match(files, save_model="saved.yaml").entities == 1
    comment = [line[1:] for line in (tmp_path / "saved.yaml").read_text().splitlines() if line.startswith("#   ")]
    rules = yaml.safe_load("\n".join(comment))["rules"] | {"always_merge_if_same": []}
    (pair,) = match(files, {"rules": rules}, explain=[(1, 2)]).explained
    assert (pair.merged, pair.probability, pair.evidence.rule) == (False, 0, "never merge if tax_id differs")


@pytest.mark.parametrize("rows", ["", "Ann,Oslo\n"])
@pytest.mark.parametrize("model", [None, "model.yaml"])
def test_too_few_rows_to_compare_are_written_all_the_same(match, tmp_path, rows, model):
    result = match({"in.csv": "name,city\n" + rows}, model=model, golden="g.csv", review="r.csv", report="r.html")
    for name in ("out.csv", "g.csv"):
        assert (tmp_path / name).read_text() == "entity_id,name,city\n" + (rows and f"1,{rows}")
    assert read(tmp_path / "r.csv") == []
    assert "Found no duplicates" in str(result)


@pytest.mark.parametrize(
    ("rows", "keywords", "message"),
    [
        ("city\nOslo\nRome\n", {}, "none of the model's columns"),
        ("name\nAl\n", {"model": None, "save_model": "m.yaml"}, "no model to save"),
        ("name,n\nAl,1\nBo,2\nCy,3,4\nDi,5\n", {}, "--max-malformed 1"),
        ("name\nAl\nBo\n", {"explain": [(1, 3)]}, "from 1 to 2"),
        ("name\nAl\nBo\n", {"ignore": "nme"}, "Did you mean 'name'"),
        ("name\nAl\nBo\n", {"review": "in.csv"}, "also an input"),
        ("name\nAl\nBo\n", {"save_model": "model.yaml"}, "also an input"),
        ("name\nAl\nBo\n", {"review": "out.json", "report": "out.json"}, "Two outputs"),
        ("name\nAl\nBo\n", {"report": "r.txt"}, "Cannot tell the format"),
        (f"name\nAl\n{'x' * 40_000}\n", {"output": "out.xlsx", "save_model": "m.yaml"}, "32,767"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_refusal_leaves_no_output(match, tmp_path, rows, keywords, message):
    with pytest.raises(assay.AssayError, match=message):
        match({"in.csv": rows}, golden="golden.csv", **keywords)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "model.yaml"]


@pytest.mark.parametrize(
    ("written", "respelt"),
    [
        ("03/04/1945", "1945-04-03"),
        ("03/04/45", "03 Apr 45"),
        ("03/04/2024 23:30:00-08:00", "03 Apr 2024 23:30:00-08:00"),
        ("03.04.2024 00:00:00.123456789", "03 Apr 2024 00:00:00.123456789"),
        ("2024-04-03T23:30:00Z", "2024-04-03T23:30:00Z"),
    ],
)
def test_respelling_a_date_guesses_no_century_and_loses_no_offset(written, respelt):
    assert iso_dates(pa.array([None, written, "soon"]), day_first=True).to_pylist() == [None, respelt, "soon"]
    before, after = parse_moments(pa.array([written]), day_first=True), parse_moments(pa.array([respelt]))
    assert after.fits[0]
    assert (after.micros[0], after.nanos[0]) == (before.micros[0], before.nanos[0])

"""Dates with two-digit years, beside the same dates written in full."""

import json

import pyarrow as pa
import pytest
import yaml
from hubbing import LocalHub, people

import assay
from assay.api.context import read_context
from assay.hub import members
from assay.hub.matcher import Matcher
from assay.matching.run import prepare
from assay.sources import find_one, load

ROWS = 60


def sources(header="birth_date", first_year=1935):
    """The same people twice, with years in full and with short ones."""
    names = people(2 * ROWS, 3, 0)[0].select(["id", "first_name", "last_name"]).drop_null()[:ROWS]
    days = [(first_year + number % 30, 1 + number % 12, 13 + number % 16) for number in range(ROWS)]
    whole = [f"{year}-{month:02}-{day}" for year, month, day in days]
    short = [f"{day}/{month:02}/{year % 100:02}" for year, month, day in days]
    return [names.append_column(header, pa.array(dates)) for dates in (whole, short)]


def model_file(tmp_path, **of_the_date):
    """It merges the rows of one date, and no others."""
    field = {"name": "day", "role": "date", "columns": ["day"], "weights": {"same": 20}, **of_the_date}
    (path := tmp_path / "model.yaml").write_text(yaml.safe_dump({"fields": [field], "buckets": [["day"]]}))
    return path


@pytest.mark.parametrize(
    ("header", "first_year", "reading"), [("birth_date", 1935, {}), ("dob", 1835, {"latest_year": 1900})]
)
def test_a_short_birth_year_agrees_with_the_whole_one(header, first_year, reading):
    with read_context(reading) as context:
        tables = [load(find_one(table, context), context) for table in sources(header, first_year)]
        dates = prepare(tables, context).records.to_arrow()[header].to_pylist()
    assert dates == 2 * [date.replace("-", "") for date in sources(header, first_year)[0][header].to_pylist()]


@pytest.mark.parametrize(
    ("first_year", "of_the_date", "reading"),
    [(2035, {}, {}), (1935, {"latest_year": 2000}, {}), (1835, {"latest_year": 2000}, {"latest_year": 1900})],
)
def test_a_model_gives_the_century_unless_the_user_does(tmp_path, first_year, of_the_date, reading):
    found = assay.match(*sources("day", first_year), model=model_file(tmp_path, **of_the_date), **reading)
    assert found.entity_ids.to_pylist() == 2 * [*range(1, ROWS + 1)]


def test_a_job_passes_on_the_latest_year_of_its_read_step(tmp_path):
    (tmp_path / "days.csv").write_text("day,n\n1845-04-23,1\n23/04/45,2\n")
    steps = [
        {"use": "read", "source": "days.csv", "latest_year": 1900},
        {"use": "match", "model": model_file(tmp_path).name},
        {"use": "write", "to": "matched.csv"},
    ]
    (job := tmp_path / "job.yaml").write_text(json.dumps({"steps": steps}))
    assert assay.run(job).to_dict()["results"][0]["report"]["entities"] == 1


def test_the_latest_value_is_of_the_given_century(tmp_path):
    rows = pa.table({"day": ["2001-01-01"] * 2, "seen": ["23/04/45", "23/04/95"], "town": ["Old", "New"]})
    model = model_file(tmp_path)
    model.write_text(model.read_text() + "survivorship: {town: latest by seen}\n")
    assay.match(rows, model=model, golden=tmp_path / "golden.csv", latest_year=2000)
    assert (tmp_path / "golden.csv").read_text().endswith("New\n")


def test_a_hub_keeps_the_latest_year_of_a_load_through_later_fits(tmp_path):
    hub, short = LocalHub(tmp_path / "hub.sqlite"), sources("dob", 1835)[1]

    def centuries(opened):
        records = Matcher.of(opened).records(pa.concat_batches(list(members.everyone(opened))))
        return {date[:2] for date in records["dob"].to_pylist()}

    hub.load(short)
    assert hub.ask(centuries) == {"19"}
    assert hub.load(short, latest_year=1900).is_rematched
    assert hub.ask(centuries) == {"18"}
    hub.refit()
    assert hub.ask(centuries) == {"18"}

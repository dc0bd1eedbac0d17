"""A load that gives known ids to other people stops, and an ordinary refresh does not."""

import os
import pty
import subprocess

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pytest
from commands import ASSAY, ROOT
from hubbing import ANNA, BORIS, LocalHub, people, rows

import assay
from assay.hub.recognition import StrangersError

KNOWN = people(2_000)[0][:300]
OTHERS = people(300, seed=7)[0].set_column(0, "id", KNOWN["id"])


def changed(table=KNOWN, **columns):
    return pa.table({**dict(zip(table.column_names, table.columns, strict=True)), **columns})


def from_others(*names):
    return changed(**{name: OTHERS[name] for name in names})


def with_full_names(table):
    names = pc.binary_join_element_wise(table["first_name"], table["last_name"], " ")
    return pa.table({"id": table["id"], "name": names, "email": OTHERS["email"]})


WRONG = {
    "other people": OTHERS,
    "fewer columns": OTHERS.select(["id", "first_name", "last_name"]),
    "other headers": OTHERS.select(["id", "first_name", "last_name", "phone"]).rename_columns({"last_name": "surname"}),
    "full names": with_full_names(OTHERS),
    "rows moved by one": KNOWN[1:].set_column(0, "id", KNOWN["id"][:-1]),
    "emptied": changed(**{name: pa.repeat("", 300) for name in KNOWN.column_names[1:]}),
    "among new members": pa.concat_tables([OTHERS[:20], changed(OTHERS, id=[f"new-{n}" for n in range(300)])]),
}
ORDINARY = {
    "everyone moves": from_others("street", "city", "postcode", "phone", "email"),
    "only contact details": OTHERS.select(["id", "street", "phone", "email"]),
    "new surnames": OTHERS.select(["id", "last_name", "email"]),
    "capitals": changed(**{name: pc.utf8_upper(KNOWN[name]) for name in KNOWN.column_names}),
    "names changed places": changed(first_name=KNOWN["last_name"], last_name=KNOWN["first_name"]),
    "only the names": from_others("first_name", "last_name"),
    "full names": with_full_names(KNOWN),
    "a third are others": pa.concat_tables([OTHERS[:100], from_others("phone")[100:]]),
    "two corrections": OTHERS[:2],
}


@pytest.mark.parametrize("case", WRONG)
def test_strangers_stop_a_load_with_nothing_changed(hub, case):
    before = hub.entities(), hub.entity("crm:2")
    with pytest.raises(StrangersError, match=r"beyond recognition, such as crm:\d+,.*--overwrite"):
        hub.load(WRONG[case])
    assert (hub.entities(), hub.entity("crm:2")) == before


@pytest.mark.parametrize("case", ORDINARY)
def test_an_ordinary_refresh_is_not_asked_about(hub, case):
    assert 2 * hub.load(ORDINARY[case]).updated > len(ORDINARY[case])


def test_a_small_hub_is_guarded_too(empty):
    carl = {**BORIS, "first_name": "Carl", "last_name": "Nwosu", "birth_date": "1950-01-02", "street": "9 Elm Way"}
    carl |= {"phone": "3035550110", "email": "cn@web.example"}
    empty.load(rows(a=ANNA, b=BORIS, c=carl))
    with pytest.raises(StrangersError, match="3 of its 3 known members"):
        empty.load(rows(a=BORIS, b=carl, c=ANNA))
    assert empty.load(rows(a=BORIS, b=carl, c=ANNA), overwrite=True).updated == 3
    assert empty.entity("crm:a").golden["first_name"] == "Boris"


def test_members_without_names_are_guarded_too(empty):
    def places(table):
        return changed(table.select(["id", "street"]), side=["north", "north", "south"] * 100)

    empty.load(places(KNOWN))
    with pytest.raises(StrangersError):
        empty.load(places(OTHERS))
    assert empty.load(changed(places(KNOWN), side=["east"] * 300)).updated == 300


def test_the_examples_are_not_taken_for_each_other(tmp_path):
    hub = LocalHub(tmp_path / "hubs" / "people.sqlite")
    hub.load(ROOT / "examples" / "people.csv")
    customers = pa.csv.read_csv(
        ROOT / "examples" / "customers.csv",
        pa.csv.ReadOptions(skip_rows=2),
        pa.csv.ParseOptions(invalid_row_handler=lambda row: "skip"),
    )[:200]
    with pytest.raises(StrangersError):
        hub.load(customers.set_column(0, "id", pa.array(range(1, 201))))


def test_a_jobs_step_stops_unless_it_may_overwrite(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path / "home"))
    pa.csv.write_csv(OTHERS, tmp_path / "others.csv")
    steps = "steps: [{use: read, source: others.csv}, {use: mpxdata, context_id: people, src_code: crm, id: id%s}]"
    (job := tmp_path / "job.yaml").write_text(steps % "")
    before = hub.entity("crm:2")
    with pytest.raises(assay.AssayError, match="overwrite: true"):
        assay.run(job)
    assert hub.entity("crm:2") == before
    job.write_text(steps % ", overwrite: true")
    assert "300 updated" in assay.run(job).results[0].summary


def test_the_command_asks_at_a_terminal_and_stops_elsewhere(hub, tmp_path):
    pa.csv.write_csv(OTHERS, tmp_path / "others.csv")
    command = [ASSAY, "hub", "load", "people", tmp_path / "others.csv", "--system", "crm", "--id", "id"]
    env, before = {**os.environ, "ASSAY_HOME": str(tmp_path / "home")}, hub.entity("crm:2")
    stopped = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    assert (stopped.returncode, "--overwrite" in stopped.stderr, hub.entity("crm:2")) == (2, True, before)

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    subprocess.run(command, env=env, stdin=terminal, stderr=terminal, stdout=subprocess.DEVNULL, check=True)
    os.close(terminal)
    os.close(keyboard)
    assert hub.entity("crm:2").members[0].values["last_name"] in OTHERS["last_name"].to_pylist()
    assert hub.entity("crm:2") != before

"""The Python API takes objects wherever it takes files, and gives rows back as Arrow tables."""

import csv
import datetime
import decimal
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import yaml

import assay

TOWNS = ["Portland"] * 58 + ["PORTLAND", "Portlnd"]
TABLE = pa.table({"n": range(60), "town": TOWNS})
SMALL = {"name": "small", "column": "n", "max": 57}


def failures(rules, source=TABLE):
    return [rule.failed for rule in assay.check(source, rules=rules, rules_only=True).tables[0].rules]


@pytest.mark.parametrize(
    "rules",
    [SMALL, [SMALL], {"rules": [SMALL]}, [{"tables": {"data": {"rules": [SMALL]}}}], {**SMALL, "where": None}],
    ids=["one rule", "list", "file", "list of files", "none"],
)
def test_rules_may_be_objects(rules):
    assert failures(rules) == failures(assay.load_rules(rules)) == [2]


def test_files_and_objects_add_up(tmp_path):
    (path := tmp_path / "rules.yaml").write_text("rules: [{unique: town}]")
    assert failures([path, assay.load_rules(path, {"required": "n"}), SMALL]) == [58, 0, 2]


@pytest.mark.parametrize(
    "allowed",
    [
        {1, 2},
        range(1, 3),
        np.array([1, 2]),
        [np.int64(1), decimal.Decimal(2)],
        *(make([1, 2]) for make in (pd.Series, pl.Series, pa.array)),
    ],
    ids=lambda allowed: type(allowed).__name__,
)
def test_values_may_come_from_any_library(allowed):
    assert failures({"column": "n", "in": allowed}) == [58]


def test_values_mean_what_they_do_in_python():
    table = pa.table({"code": ["NO", "010", "null", "ä\n😀", "10"], "day": [f"2024-01-0{n}" for n in range(1, 6)]})
    rules = [
        {"column": "code", "in": table["code"][:4], "as_stored": True},
        {"column": "day", "max": datetime.date(2024, 1, 2)},
    ]
    assert failures(rules, table) == [1, 3]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"name": "a", "requird": "n"}, "^<rules>, in 'a': There is no key 'requird'. Did you mean 'required'"),
        ({"required": "twon"}, "^<rules>, in 'twon is filled': There is no column 'twon'"),
        ({"check": lambda row: True}, "A function cannot stand here"),
        (7, "Give the rules as a path or a dict"),
        (pd.DataFrame({"a": [1]}), "Give the rules as a path or a dict"),
    ],
)
def test_a_mistake_in_an_object_is_named(rules, message):
    with pytest.raises(assay.AssayError, match=message):
        failures(rules)


def test_a_loaded_contract_can_be_used_again_under_another_name(tmp_path):
    schema = [{"name": "towns", "properties": [{"name": "town", "unique": True}]}]
    rules = assay.load_rules({"apiVersion": "v3.1.0", "kind": "DataContract", "schema": schema})
    (towns := tmp_path / "towns.csv").write_text("town\nAyr\nAyr\n")
    assert failures(rules) == [0, 58]
    assert [len(table.rules) for table in assay.check(towns, TABLE, rules=rules).tables] == [2, 0]


def test_suggested_rules_are_both_text_and_rules(tmp_path):
    suggested = pickle.loads(pickle.dumps(assay.suggest(TABLE)))
    suggested.save(path := tmp_path / "rules.yaml")
    assert path.read_text() == suggested
    assert yaml.safe_load(suggested) == suggested.to_dict()
    assert assay.check(TABLE, rules=suggested).tables == assay.check(TABLE, rules=path).tables


def test_a_profile_is_a_baseline():
    profile = assay.profile(TABLE)
    for baseline in (profile, profile.to_dict()):
        drift = assay.check(TABLE.drop_columns("n"), baseline=baseline).tables[0].drift
        assert [(each.column, each.kind) for each in drift] == [("n", "removed_column")]
    with pytest.raises(assay.AssayError, match="The baseline is not a saved profile"):
        assay.check(TABLE, baseline=TABLE)


def test_kept_rows_are_those_of_the_files_and_outlive_the_call(tmp_path):
    paths = {name: tmp_path / f"{name}.csv" for name in ("cells", "bad_rows")}
    result = assay.check(TABLE, rules=SMALL, **{name: [path, True] for name, path in paths.items()})
    result = pickle.loads(pickle.dumps(result))
    for name, path in paths.items():
        kept = getattr(result, name)
        assert kept["row"].to_pylist() == [59, 60]
        as_text = [{key: str(value or "").removesuffix(".0") for key, value in row.items()} for row in kept.to_pylist()]
        assert as_text == list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    assert result.to_dict().keys() == assay.check(TABLE).to_dict().keys()


def test_rows_are_kept_only_on_request(tmp_path):
    with pytest.raises(assay.AssayError, match="Pass cells=True"):
        _ = assay.check(TABLE).cells
    with pytest.raises(assay.AssayError, match="Pass output=True"):
        _ = assay.fix(TABLE, tmp_path / "out.csv").fixed


def test_bad_rows_keep_a_tables_own_column_named_row_apart():
    rules = {"check": "n > 1"}
    rows = assay.check(pa.table({"n": [1]}), pa.table({"n": [2, 0], "row": ["a", "b"]}), rules=rules, bad_rows=True)
    assert rows.bad_rows.select(["row_2", "row"]).to_pydict() == {"row_2": [1, 2], "row": [None, "b"]}


def test_a_fixed_frame_keeps_its_types():
    days = pd.date_range("2024-01-01", periods=60, tz="Europe/Oslo")
    frame = pd.DataFrame({"town": pd.Categorical(TOWNS), "day": days, "wait": days - days[0], "tags": [[1, 2]] * 60})
    result = assay.fix(frame, changes=True)
    fixed = result.fixed.to_pandas()
    assert (fixed["town"].dtype, fixed["town"][58]) == ("category", "Portland")
    pd.testing.assert_frame_equal(fixed[["day", "wait"]], frame[["day", "wait"]])
    assert result.fixed["tags"].to_pylist() == [[1, 2]] * 60
    assert result.changes.to_pylist()[0]["old"] == "PORTLAND"
    assert "wrote" not in str(result)

    polars = pl.DataFrame({"n": range(60), "town": TOWNS, "at": [{"x": 1.5}] * 60})
    assert pl.from_arrow(assay.fix(polars).fixed).schema == polars.schema


def test_a_job_may_be_a_dict(tmp_path):
    (source := tmp_path / "in.csv").write_text("a\n1\n")
    steps = [{"use": "read", "source": source}, {"use": "write", "to": "${out}"}]
    assay.run({"options": {"out": None}, "steps": steps}, {"out": tmp_path / "out.csv"})
    assert (tmp_path / "out.csv").read_text() == "a\n1\n"
    with pytest.raises(assay.AssayError, match=r"^<job>, in 'read': There is no key 'sauce'"):
        assay.run([{"use": "read", "sauce": source}])


def test_a_verdict_can_be_asserted():
    assert assay.check(TABLE, rules=[{"rules": [{**SMALL, "max": 59}]}], rules_only=True)
    assert not assay.check(TABLE, rules=[{"rules": [SMALL]}], rules_only=True)


@pytest.mark.parametrize("least", [0, 100])
def test_a_jobs_result_is_true_if_it_succeeded(tmp_path, least):
    (source := tmp_path / "towns.csv").write_text("\n".join(["town", *TOWNS]))
    result = assay.run([{"use": "read", "source": str(source)}, {"use": "check", "min_score": least}])
    assert bool(result) == (least == 0)


def test_suggested_rules_are_not_saved_over_their_source(tmp_path):
    (source := tmp_path / "rows.yaml").write_text(text := "a,b\n1,2\n3,4\n")
    with pytest.raises(assay.AssayError, match="also an input"):
        assay.suggest(source).save(source)
    assert source.read_text() == text


@pytest.mark.parametrize("wrong", [{"sample": 10}, {"header_row": "1"}, {"cells": 1}, {"min_score": "9"}, {"table": 1}])
def test_an_argument_of_the_wrong_type_is_refused(wrong):
    with pytest.raises(assay.AssayError, match=r", not (int|str)\.$"):
        assay.check(TABLE, **wrong)

import contextlib
import csv
import sqlite3

import pyarrow as pa
import pyarrow.parquet
import pytest

import assay

WEIGHTS = ["see note"] * 300 + [f"{n} {'kg' if n % 20 else 'kilos'}" for n in range(1, 5_000)]


def fixed(tmp_path, cells):
    assay.fix(pa.table({"n": range(len(cells)), "c": cells}), out := tmp_path / "out.parquet")
    return pa.parquet.read_table(out)["c"].to_pylist()


def test_findings_do_not_depend_on_batches():
    table = pa.table({"n": range(len(WEIGHTS)), "w": WEIGHTS})
    whole, cut = (assay.check(pa.Table.from_batches(table.to_batches(size))).tables[0].findings for size in (None, 100))
    assert whole == cut
    assert [finding.count for finding in whole if finding.kind == "unit"] == [249]


@pytest.mark.parametrize(
    ("usual", "odd", "expected"),
    [("/srv/data", "/srv/Data", "/srv/Data"), ("Berlin", " berlin", "Berlin"), ("5 s", "3 S", "3 S")],
)
def test_what_a_fix_makes_of(tmp_path, usual, odd, expected):
    assert fixed(tmp_path, [usual] * 80 + [odd.strip(), odd])[-1] == expected


def test_no_output_replaces_what_was_read(tmp_path):
    table = pa.table({"a": [1, 2], "y": [1, 2]})
    pa.parquet.write_to_dataset(table, parts := tmp_path / "parts", partition_cols=["y"])
    with pytest.raises(assay.AssayError, match="also an input"):
        assay.fix(parts, next(parts.glob("*/*.parquet")))
    assay.profile(table).save(baseline := tmp_path / "before.json")
    with pytest.raises(assay.AssayError, match="also an input"):
        assay.check(table, baseline=baseline, cells=baseline)
    result = assay.check(table, baseline=baseline)
    with pytest.raises(assay.AssayError, match="also an input"):
        result.save(baseline)
    assert "other_inputs" not in result.to_dict()


def test_rules_alone_mask_a_column_that_is_filled_late(tmp_path):
    (rules := tmp_path / "r.yaml").write_text("rules: [{unique: ssn}]")
    table = pa.table({"n": range(3_002), "ssn": [""] * 3_000 + ["130853871"] * 2})
    assert "130853871" not in assay.check(table, rules=rules, rules_only=True).to_json()


def test_bad_rows_in_a_file_for_each_table(tmp_path):
    names = ["../up", ".._up", "/root", "Orders", "x" * 300, "x" * 301, "sound", "unruled"]
    with contextlib.closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        for at, name in enumerate(names):
            database.execute(f'CREATE TABLE "{name}" AS SELECT {int(name == "sound")} AS v, {at} AS c{at}')
    (folder := tmp_path / "bad").mkdir()
    rules = {"tables": {name: {"rules": [{"check": "v > 0"}]} for name in names[:-1]}}
    keywords = {"rules_only": True, "bad_rows": folder / "{table}.csv"}

    with pytest.raises(assay.AssayError, match="no column"):
        assay.check(
            tmp_path / "shop.db", rules=[rules, {"tables": {"unruled": {"rules": [{"unique": "w"}]}}}], **keywords
        )
    assert not list(folder.iterdir())

    assay.check(tmp_path / "shop.db", rules=rules, **keywords)
    files = {path.name: list(csv.DictReader(path.read_text().splitlines())) for path in folder.iterdir()}
    assert files.pop("sound.csv") == []
    assert list(files["Orders.csv"][0]) == ["table", "row", "rules", "v", "c3"]
    assert sorted(row["table"] for (row,) in files.values()) == sorted(names[:-2])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad", "shop.db"]

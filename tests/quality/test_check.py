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

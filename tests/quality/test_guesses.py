"""A profile may guess how a column is written, and say so. No verdict rests on that guess."""

import pyarrow as pa
from flagging import flag_column

import assay

FIRSTS = [f"01/{month:02}/2023" for month in range(1, 13)]


def test_a_date_that_only_the_guessed_order_cannot_read_is_not_flagged():
    assert flag_column([*FIRSTS * 3, "13/06/2023", "31/31/2023"]).kinds == {(38, "x"): "wrong_type"}


def test_no_outlier_is_found_in_the_guessed_order():
    """Month first, these are twelve days of January, and one in the next year."""
    assert flag_column([*FIRSTS * 5, "01/01/2024"]).kinds == {}


def test_suggested_rules_do_not_need_the_guess(tmp_path):
    table = pa.table({"day": [*FIRSTS * 3, "13/06/2023"]})
    (rules := tmp_path / "rules.yaml").write_text(assay.suggest(table))
    assert assay.check(table, rules=rules).passed
    assert "type" not in rules.read_text()


def test_ambiguous_numbers_drift_in_the_baselines_notation(tmp_path):
    weights = [f"{1 + n % 9},{n * 37 % 900 + 100}" for n in range(300)]
    assay.profile(pa.table({"kg": [*weights, *["0,5", "1,25"] * 10]})).save(baseline := tmp_path / "before.json")
    assert assay.check(pa.table({"kg": weights}), baseline=baseline).passed
    assert not assay.check(pa.table({"kg": [f"10{cell}" for cell in weights]}), baseline=baseline).passed


def test_keys_compare_ambiguous_numbers_as_text():
    (table,) = assay.keys(pa.table({"id": ["1,001", "1001", "1,002"]})).tables
    assert table.keys == [["id"]]
    assert "compared as text" in table.notes[0]

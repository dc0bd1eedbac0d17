"""A column that is too large to be measured whole is still searched, and the result says so."""

import pyarrow as pa
from flagging import flag_column

import assay

TOWNS = ["Portland", "Houston", "Seattle"] * 100


def test_a_note_names_the_columns_that_were_only_screened():
    table = pa.table({"code": [f"AB-{n}" for n in range(100_000, 121_000)], "town": TOWNS * 70})
    (note,) = assay.check(table).tables[0].notes
    assert "may be missed in code," in note
    assert assay.check(table[:300]).tables[0].notes == []


def test_a_huge_cell_hides_no_slip_beside_it():
    flagged = flag_column([*TOWNS, "Potland", "lorem ipsum " * 100_000])
    assert flagged.kinds[301, "x"] == "misspelling"
    assert len(flagged.flags.notes) == 1

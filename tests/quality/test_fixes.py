import pyarrow as pa
from flagging import flag
from hypothesis import given, settings
from hypothesis import strategies as st

import assay
from assay.engine import open_engine
from assay.quality.fixes import with_changes
from assay.quality.safety import safe_cells

CHANGE = st.tuples(st.sampled_from(["", "7", "42"]), st.booleans())
CELL = st.sampled_from(["", " ", "N/A", "1", "-2.5", "1e300", "3 kg", "$4", "2024-01-05", "7:05", "Ã©", "ab ", "AB"])


@given(st.dictionaries(st.tuples(st.integers(1, 12), st.sampled_from("ab")), CHANGE), *[st.integers(1, 13)] * 2)
def test_only_safe_suggestions_are_applied_wherever_batches_end(changes, table_cut, cells_cut):
    table = pa.table({"a": list("abcdefghijkl"), "b": pa.array(range(12), pa.int16())})
    expected, listed = table.to_pydict(), []
    for (row, column), (suggestion, safe) in sorted(changes.items()):
        listed.append({"row": row, "column": column, "value": "1", "suggestion": suggestion, "safe": safe})
        if safe:
            expected[column][row - 1] = {"a": str, "b": int}[column](suggestion) if suggestion else None
    texts = dict.fromkeys(["column", "value", "kind", "suggestion"], pa.string())
    schema = pa.schema({"row": pa.int64(), **texts, "safe": pa.bool_()})
    with open_engine() as engine:
        cells = engine.load(schema, pa.Table.from_pylist(listed, schema).to_batches(cells_cut))
        rows = engine.load(table.schema, table.to_batches(table_cut))
        fixed = with_changes(engine, rows, safe_cells(engine, cells)).to_arrow()
    assert (fixed.schema, fixed.to_pydict()) == (table.schema, expected)


@settings(max_examples=40)
@given(st.lists(st.tuples(CELL | st.text(max_size=6), CELL, st.integers(1, 40)), max_size=6))
def test_any_table_gives_cells_in_order_that_the_findings_add_up_to(runs):
    rows = [(a, b) for a, b, times in runs for _ in range(times)]
    columns = {name: pa.array([row[at] for row in rows], pa.string()) for at, name in enumerate("ab")}
    found = flag(columns)
    places = [(cell["row"], cell["column"] or "") for cell in found.cells]
    assert places == sorted(set(places))
    assert sum(finding.count for finding in found.flags.findings) == len(places)
    assert not places or found.flags.score.overall < 100
    safe = {(cell["row"], cell["column"]) for cell in found.cells if cell["safe"]}
    for name, column in columns.items():
        pairs = enumerate(zip(column.to_pylist(), found.fixed[name].to_pylist(), strict=True), 1)
        assert {(row, name) for row, (old, new) in pairs if old != new} <= safe


def test_a_delimited_file_is_copied_under_its_own_ending(tmp_path):
    (source := tmp_path / "in.txt").write_text("id|town\n1|Oslo\n2|Rome\n")
    assay.fix(source, tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text() == source.read_text()

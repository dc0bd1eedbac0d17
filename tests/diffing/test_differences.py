"""Which rows and cells differ, against a plain Python comparison of the values that the tables were made from."""

import csv
import datetime
import json
from collections import Counter
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from engines import parts_engine
from hypothesis import given, settings
from hypothesis import strategies as st

import assay
from assay.engine.ties import hash_rows
from assay.errors import AssayError

NOON = datetime.datetime(2024, 3, 1, 12)
CELLS = {
    "k": st.sampled_from([None, *range(1, 9)]),
    "code": st.sampled_from(["a", "A", "a ", "007", "7", None]),
    "price": st.sampled_from([Decimal("1.50"), Decimal("1.51"), Decimal(0), Decimal(-100), None]),
    "seen": st.sampled_from([NOON, NOON + datetime.timedelta(microseconds=1), NOON.replace(hour=0), None]),
}
ROWS = st.lists(st.tuples(*CELLS.values()), max_size=7)
TYPES = {
    "exact": [pa.int64(), pa.string(), pa.decimal128(9, 2), pa.timestamp("us")],
    "wide": [pa.int16(), pa.string(), pa.decimal256(50, 4), pa.timestamp("ns", "Europe/Oslo")],
    "floats": [pa.float64(), pa.string(), pa.float32(), pa.timestamp("us", "UTC")],
    "text": [pa.string()] * 4,
}


def table_of(rows, form):
    exact = [pa.array([row[at] for row in rows], kind) for at, kind in enumerate(TYPES["exact"])]
    return pa.table([cells.cast(kind) for cells, kind in zip(exact, TYPES[form], strict=True)], list(CELLS))


def expected(left, right, keyed):
    """Gives the counts of rows on one side only, and the changed cells as pairs of a key and a column."""
    counts = [Counter(row[0] for row in side) for side in (left, right)]
    repeated = {key for each in counts for key, count in each.items() if count > 1}
    paired = (counts[0].keys() & counts[1].keys()) - repeated if keyed else set()
    own, other = (Counter(row for row in side if row[0] not in paired) for side in (left, right))
    partners = {row[0]: row for row in right}
    cells = {
        (row[0], name)
        for row in left
        if row[0] in paired
        for name, old, new in zip(CELLS, row, partners[row[0]], strict=True)
        if old != new
    }
    return (own - other).total(), (other - own).total(), cells, len(repeated) if keyed else 0


def assert_as_expected(left, right, forms, keyed):
    tables = map(table_of, (left, right), forms)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("assay.diffing.keys._found", lambda *_: [])
        result = assay.diff(*tables, key="k" if keyed else None, rows=True)
    (table,), lines = result.tables, result.rows.to_pylist()
    cells = [(int(line["key"][2:] or 0) or None, line["column"]) for line in lines if line["change"] == "changed"]
    only_left, only_right, changed, repeated = expected(left, right, keyed)
    assert (table.only_left, table.only_right, table.repeated_keys) == (only_left, only_right, repeated)
    assert Counter(cells) == Counter(changed)
    assert Counter(line["change"] for line in lines) == Counter(
        only_left=only_left, only_right=only_right, changed=len(changed)
    )
    assert table.changed == len({key for key, _ in changed})
    assert {column.name: column.changed for column in table.columns} == Counter(name for _, name in changed)
    assert result.equal == (Counter(left) == Counter(right))
    assert table.null_keys == (sum(row[0] is None for row in left + right) if keyed else 0)


@settings(max_examples=40)
@given(ROWS, ROWS, ROWS, st.sampled_from(["exact", "wide", "floats"]), st.sampled_from(list(TYPES)), st.booleans())
def test_random_tables_differ_just_where_their_values_do(shared, left, right, own, other, keyed):
    assert_as_expected(shared + left, right + shared[::-1], (own, other), keyed)


def damaged_rows():
    left = [(n % 90 or None, f"0{n}", Decimal(n) / 4, NOON + datetime.timedelta(hours=n)) for n in range(1, 100)]
    right = [(k, code[n % 7 == 0 :], price + (n % 5 == 0), seen) for n, (k, code, price, seen) in enumerate(left)]
    return left, [*right[:40:-1], *right[:35], (95, "new", None, None)]


@pytest.mark.parametrize(("cluster", "keyed"), [("parts", True), ("parts", False), ("spark", True)])
def test_a_cluster_finds_the_same(request, monkeypatch, cluster, keyed):
    backend = request.getfixturevalue("spark_backend") if cluster == "spark" else None
    if backend:  # with real limits, small results come to the driver and cost no further job
        monkeypatch.setattr("engines.TinyLimits.is_small", lambda _, table: True)
    monkeypatch.setattr("assay.engine.factory._by_default", lambda memory: parts_engine(memory, backend))
    assert_as_expected(*damaged_rows(), ("wide", "exact"), keyed)


@pytest.mark.parametrize("kept_bits", [0, 7])
def test_keys_that_hash_alike_are_not_taken_for_equal(monkeypatch, kept_bits):
    def weak(columns):
        return hash_rows(columns) & np.uint64(2**64 - 2 ** (64 - kept_bits))

    monkeypatch.setattr("assay.diffing.sure_partners.hash_rows", weak)
    assert_as_expected(*damaged_rows(), ("exact", "exact"), True)
    assert_as_expected([(1, "a", None, None)], [(2, "a", None, None)], ("exact", "exact"), True)


@pytest.mark.parametrize("share_of_memory", [0, 0.05])
def test_long_columns_are_compared_whole_or_in_stretches(monkeypatch, share_of_memory):
    monkeypatch.setattr("assay.diffing.partners._MEMORY_SHARE_OF_COLUMN", share_of_memory)
    ids = np.arange(400_000)
    kept = np.random.default_rng(0).permutation(ids[ids % 1_000 > 0])
    right = pa.table(
        {"id": kept, "n": kept + (kept % 7 == 0), "text": pa.array(kept % 5, mask=kept % 11 == 0).cast(pa.string())}
    )
    left = pa.table({"id": ids, "n": ids, "text": pa.array(ids % 5, mask=ids % 11 == 0).cast(pa.string())})
    sides = (pa.Table.from_batches(each.to_batches(100_000)) for each in (left, right))
    (table,) = assay.diff(*sides, key="id", values=False).tables
    assert (table.only_left, [(each.name, each.changed) for each in table.columns]) == (
        400,
        [("n", sum(kept % 7 == 0))],
    )


def file_of(path, cells, delimiter=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([("id", "x"), *enumerate(cells, 1)])
    return path


def changed_ids(tmp_path, left, right, **options):
    """A list is written as a CSV file, a tuple as one with semicolons, and an Arrow array as Parquet."""
    sources = []
    for name, cells in (("left", left), ("right", right)):
        if isinstance(cells, pa.Array):
            pq.write_table(pa.table({"id": range(1, len(cells) + 1), "x": cells}), path := tmp_path / f"{name}.parquet")
        else:
            path = file_of(tmp_path / f"{name}.csv", cells, ";" if isinstance(cells, tuple) else ",")
        sources.append(path)
    lines = assay.diff(*sources, key="id", rows=True, **options).rows
    return [int(key[3:]) for key in lines["key"].to_pylist()]


DAYS = pa.array([datetime.date(2024, 2, 1), datetime.date(2024, 2, 13)])
NANOS = pa.array([1, 2], pa.timestamp("ns", "UTC"))


@pytest.mark.parametrize(
    ("left", "right", "changed"),
    [
        (["1.50", "5.00", "1e3", "-0", "0.0000001"], ["1.5", "5", "1000", "0", "1E-7"], []),
        (["7", "7", "7", "7.5", "7"], ["007", " 7", "7 ", "07.5", "+7"], [1, 2, 3, 4]),
        (
            ["0.12345678901234567890123456789012345678901", "2"],
            ["0.12345678901234567890123456789012345678902", "2"],
            [1],
        ),
        (["9007199254740993", "0.1", "NaN"], pa.array([9007199254740992.0, 0.1, float("nan")]), [1]),
        (pa.array([0.1, 0.0], pa.float32()), pa.array([0.1, -0.0]), []),
        (["1.10", "1.2.3", "x"], ["1.1", "1.2.3", "x"], [1]),
        (pa.array(["1.10", "2.5"]), pa.array(["1.1", "2.5"]), [1]),
        (["1.10", "2.5"], pa.array(["1.1", "2.5"]), [1]),
        (("1.234", "2,5", "1.000", "3,25", "0,5"), pa.array([1.234, 2.5, 1000, 3.25, 0.5]), [1]),
        (("1.234", "2,5", "3,25", "0,5"), ["1.234", "2.5", "3.25", "0.5"], [1]),
        (["$1,200.50", "$3"], pa.array([1200.5, 3]), []),
        (["$3", "$4.0"], ["€3", "€4"], [1, 2]),
        (["5%", "7%"], pa.array([5, 7]), [1, 2]),
        (["12", "N/A", "", "n.a."], pa.array([12, None, None, 0]), [2, 4]),
        (["", "a"], pa.array(["", "a"]), []),
        (pa.array([None, "a"]), pa.array(["", "a"]), [1]),
        (["01/02/2024", "13/02/2024"], DAYS, []),
        (["01/02/2024", "13/02/2024"], ["01/02/2024", "02/13/2024"], [1]),
        (["2024-02-01T00:00:00", "2024-02-13 00:00:01"], DAYS, [2]),
        (["2024-02-01T12:00:00+02:00", "infinity"], ["2024-02-01 10:00:00Z", "Infinity"], []),
        (NANOS, pa.array([1, 3], NANOS.type), [2]),
        (NANOS, NANOS.cast(pa.timestamp("us"), safe=False), [1, 2]),
        (["yes", "no", "1", "maybe"], pa.array([True, False, False, True]), [3, 4]),
        (pa.array([1, 0, 2]), pa.array([True, False, True]), [3]),
        (pa.array([2**64 - 1, 1], pa.uint64()), pa.array([-1, 1]), [1]),
        (["48.053808600000004", "0.12345678901234567891"], pa.array([48.0538086, 0.12345678901234568]), [2]),
        (["Y", "N", "F", "Y"], ["Y", "N", "N", "T"], [3, 4]),
        (["True", "False", "True"], ["t", "f", "f"], [3]),
        (pa.array([True, False]), pa.array([Decimal("1.0"), Decimal("0.1")]), [2]),
        (pa.array([b"AB", b"\x12", b"C"]), ["\\x4142", "12", "44"], [3]),
        (pa.array([b"AB", b"\x12"]), pa.array(["4142", "12"]), [1, 2]),
        (pa.array([b"\x12"]), pa.array([12]), [1]),
        (["2024-02-01 00:00:00.1234567891"], ["2024-02-01 00:00:00.1234567899"], [1]),
        (pa.array(['{"a": 59.913868800000004}'], pa.json_()), ['{"a":59.913868800000004}'], []),
        (pa.array([[1, 2], [3]]), ["[1, 2]", "[4]"], [2]),
        (
            pa.array(['{"b": 1, "a": 2}', "[0.123456789012345678]"], pa.json_()),
            ['{"a":2,"b":1}', "[0.123456789012345679]"],
            [2],
        ),
    ],
)
def test_cells_are_compared_by_value_and_no_further(tmp_path, left, right, changed):
    assert changed_ids(tmp_path, left, right) == changed
    assert changed_ids(tmp_path, right, left) == changed


def test_a_tolerance_holds_to_its_last_digit(tmp_path):
    left = ["1.00", "1.00", "100000000000000000", "5", ""]
    assert changed_ids(tmp_path, left, ["1.01", "1.0101", "100000000000000001", "4.99", "0"], tolerance=0.01) == [
        2,
        3,
        5,
    ]


def test_a_tolerance_hides_no_long_id_no_key_and_no_other_currency(tmp_path):
    left, right = ["9400111899223197428490", "$3.00", "$3.00"], ["9400111899223197428499", "$3.01", "$3.02"]
    assert changed_ids(tmp_path, left, right, tolerance=0.01) == [1, 3]
    assert changed_ids(tmp_path, ["$3.00", "$4.00"], ["€3.00", "€4.00"], tolerance=0.01) == [1, 2]
    assert not assay.diff(pa.table({"id": [1, 1, 2, 2]}), pa.table({"id": [2, 2, 2, 2]}), key="id", tolerance=1)


def test_strings_of_json_stay_text(tmp_path):
    for name, version in (("a", '"1.10"'), ("b", '"1.1"')):
        (tmp_path / f"{name}.json").write_text(f'[{{"id": 1, "version": {version}, "n": {version[1:-1]}}}]')
    (table,) = assay.diff(tmp_path / "a.json", tmp_path / "b.json").tables
    assert [column.name for column in table.columns] == ["version"]


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_an_export_equals_its_table_though_it_cannot_hold_all_of_it(tmp_path, ending):
    table = pa.table({"#": [1, None, 3], "x": [54.013333333333335, None, 1 / 3]})
    assay.fix(table, output=tmp_path / f"export.{ending}")
    result = assay.diff(table, tmp_path / f"export.{ending}")
    assert result.equal
    assert "1 row without any value" in str(result)
    assert assay.diff(tmp_path / f"export.{ending}", table, key="#").equal


def test_a_tolerance_also_pairs_rows_without_a_key():
    left = pa.table({"shop": ["a", "a", "b", "b"], "sold": [1.0, 2.0, 3.0, 3.0]})
    right = pa.table({"shop": ["b", "a", "a", "b"], "sold": [3.001, 2.001, 0.999, 3.5]})
    (table,) = assay.diff(left, right, tolerance=0.01).tables
    assert (table.key, table.only_left, table.rows_only_right) == ([], 1, [{"shop": "b", "sold": "3.5"}])


def test_dates_in_doubt_are_not_guessed(tmp_path):
    unclear = ["01/02/2024", "03/02/2024"]
    with pytest.raises(AssayError, match=r"'x' of left cannot be compared.*--day-first"):
        changed_ids(tmp_path, unclear, DAYS)
    assert changed_ids(tmp_path, unclear, DAYS, day_first=True) == [2]
    (table,) = assay.diff(tmp_path / "left.csv", file_of(tmp_path / "iso.csv", ["2024-02-01", "2024-02-03"])).tables
    assert table.changed == 2
    assert "--day-first" in table.notes[0]


def test_keys_are_paired_by_value(tmp_path):
    (tmp_path / "export.csv").write_text("id,day,n\n1.0,13.02.2024,5\n2.0,01.02.2024,6\n02,01.02.2024,6\n")
    stored = pa.table({"ID": [2, 1], "Day": DAYS, "N": [7, 5]})
    result = assay.diff(tmp_path / "export.csv", stored, key=["id", "day"], rows=True)
    lone, changed = result.rows.to_pylist()
    assert json.loads(lone["left"]) == {"id": "02", "day": "01.02.2024", "n": "6"}
    assert (changed["key"], changed["left"], changed["right"]) == ("id=2.0, day=01.02.2024", "6", "7")


def test_a_changed_type_is_no_changed_value():
    exact = pa.table({"id": [1, 2], "price": [Decimal("0.10"), Decimal("1.25")]})
    result = assay.diff(exact, exact.cast(pa.schema({"id": pa.int32(), "price": pa.float64()})))
    assert result.equal
    assert result.to_dict()["tables"][0]["type_changes"] == [{"column": "price", "left": "decimal", "right": "float"}]


def test_a_key_that_only_the_first_rows_suggest_is_dropped(monkeypatch):
    monkeypatch.setattr("assay.diffing.keys.ROWS_TO_SEARCH", 50)
    sales = pa.table({"shop_id": [*range(50)] * 4, "week": sorted([*range(4)] * 50), "sold": [1] * 200})
    assert assay.diff(sales, sales).tables[0].key == ["shop_id", "week"]

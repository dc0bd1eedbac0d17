import random

import pyarrow as pa
import pytest

import assay


def orders(seed, rows=1_000, **changes):
    draw = random.Random(seed)
    makers = {
        "id": lambda n: str(seed * 10_000 + n),
        "amount": lambda n: f"{draw.lognormvariate(4, 1):.2f}",
        "units": lambda n: str(draw.choice([1, 1, 1, 2, 3])),
        "state": lambda n: f"state {draw.randrange(30)}",
        "brand": lambda n: f"brand {int(draw.paretovariate(1))}",
        "paid": lambda n: draw.choice(["yes", "yes", "yes", "no"]),
        "note": lambda n: draw.choice(["", "", "call first"]),
        "day": lambda n: f"{2000 + seed}-01-{draw.randint(1, 28):02}",
    }
    columns = {name: [make(n) for n in range(rows)] for name, make in makers.items()}
    for name, change in changes.items():
        columns[name] = change and [change(n, cell) for n, cell in enumerate(columns.get(name, [""] * rows))]
    return pa.table({name: pa.array(cells, pa.string()) for name, cells in columns.items() if cells is not None})


def drift(tmp_path, before, after, values=True, **reading):
    assay.profile(before, values=values).save(baseline := tmp_path / "before.json")
    result = assay.check(after, baseline=baseline, **reading)
    assert result.passed == (not result.tables[0].drift)
    return result.tables[0].drift


@pytest.mark.parametrize(
    ("seed", "before", "after"),
    [(n, *size) for n in range(1, 7) for size in [(60, 2_000), (2_000, 60), (1_000, 1_000)]],
)
def test_a_fresh_sample_of_the_same_data_is_quiet(tmp_path, seed, before, after):
    assert drift(tmp_path, orders(seed, before), orders(seed + 10, after), sample=f"sequential,{after}") == []


@pytest.mark.parametrize(
    ("rows", "sample", "kinds"),
    [
        (9, None, ["lost_rows"]),
        (499, None, ["lost_rows"]),
        (500, None, []),
        (5_000, None, []),
        (0, None, ["no_rows"]),
        (1_000, "random,100", []),
        (1_000, "every_nth,900,10", []),
        (1_000, "random,900,10%", []),
        (9, "sequential,100", ["lost_rows"]),
    ],
)
def test_most_rows_gone_is_drift_unless_a_sample_left_them_out(tmp_path, rows, sample, kinds):
    seed = 1 if sample and sample.startswith("random") else None
    assert [each.kind for each in drift(tmp_path, orders(1), orders(2, rows), sample=sample, seed=seed)] == kinds


@pytest.mark.parametrize("fault", ["", "N/A", "x1"])
def test_fewer_missing_or_invalid_cells_are_no_drift(tmp_path, fault):
    assert drift(tmp_path, orders(1, amount=lambda n, cell: cell if n % 15 else fault), orders(2)) == []


@pytest.mark.parametrize(
    ("changes", "kind"),
    [
        ({"amount": None}, "removed_column"),
        ({"extra": lambda n, cell: "x"}, "added_column"),
        ({"amount": lambda n, cell: f"about {cell}"}, "type"),
        ({"amount": lambda n, cell: cell if n % 10 else "N/A"}, "missing"),
        ({"amount": lambda n, cell: cell if n % 20 else "x1"}, "invalid"),
        ({"amount": lambda n, cell: f"{float(cell) * 1.6:.2f}"}, "distribution"),
        ({"units": lambda n, cell: cell if n % 2 else "3"}, "distribution"),
        ({"paid": lambda n, cell: cell if n % 2 else "no"}, "distribution"),
        ({"state": lambda n, cell: cell if n else "state 99"}, "new_categories"),
    ],
)
def test_changes_are_named(tmp_path, changes, kind):
    assert [(each.column, each.kind) for each in drift(tmp_path, orders(1), orders(2, **changes))] == [(*changes, kind)]


def test_a_baseline_without_values_still_shows_missing_cells(tmp_path):
    emptied = orders(2, amount=lambda n, cell: cell if n % 2 else "")
    assert [each.kind for each in drift(tmp_path, orders(1), emptied, values=False)] == ["missing"]


def test_tables_that_come_and_go(tmp_path):
    (folder := tmp_path / "data").mkdir()
    for name in ("a", "b"):
        (folder / f"{name}.csv").write_text("x,y\n1,2\n")
    assay.profile(folder).save(baseline := tmp_path / "before.json")
    (folder / "b.csv").rename(folder / "c.csv")
    kinds = [[each.kind for each in table.drift] for table in assay.check(folder, baseline=baseline).tables]
    assert kinds == [["removed_table"], ["added_table"]]
    assert assay.check(folder, baseline=baseline, table="a").passed


@pytest.mark.parametrize(
    ("text", "words"), [("[]", "not a saved profile"), ("x", "not a saved"), ('{"format": 99}', "newer")]
)
def test_what_is_no_baseline_is_refused(tmp_path, text, words):
    (baseline := tmp_path / "before.json").write_text(text)
    with pytest.raises(assay.AssayError, match=words):
        assay.check(orders(1, 5), baseline=baseline)

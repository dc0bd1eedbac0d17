import random

import pyarrow as pa
import pytest

import assay

ROWS = 100
"""With so few cells, a tenth of a point is less than one of them, so rounding hides no rise."""


def orders(seed):
    chance = random.Random(seed)
    return {
        "id": [str(n) for n in range(ROWS)],
        "city": chance.choices(["Chicago", "Seattle", "Portland"], k=ROWS),
        "amount": [str(chance.randint(10, 99)) for _ in range(ROWS)],
    }


def checked(columns, **options):
    return assay.check(pa.table({name: pa.array(cells, "str") for name, cells in columns.items()}), **options).tables[0]


def scores_as_spoiled(columns, name, rows, spoil):
    """Spoils the cells one at a time at first, and then in larger steps."""
    scores = [checked(columns).score]
    for done, row in enumerate(rows, 1):
        columns[name][row] = spoil(columns[name][row])
        if done < 4 or done % 7 == 0 or done == len(rows):
            scores.append(checked(columns).score)
    return scores


@pytest.mark.parametrize(
    ("spoil", "most"),
    [(lambda _: None, ROWS), (lambda cell: ["abc", "twelve", "x1"][int(cell) % 3], 49), (lambda cell: cell + "00", 49)],
    ids=["emptied", "junk", "cents"],
)
def test_the_score_never_rises_as_cells_are_spoiled(spoil, most):
    scores = scores_as_spoiled(orders(1), "amount", random.Random(1).sample(range(ROWS), most), spoil)
    assert scores == sorted(scores, reverse=True)
    assert scores[0] == 100 > scores[1] > scores[-1]


@pytest.mark.parametrize(("seed", "name"), [(0, "id"), (1, "city"), (2, "amount")])
def test_emptying_right_cells_gains_nothing_though_it_hides_faults(seed, name):
    columns = orders(seed)
    for cells in columns.values():
        cells[1] = cells[0]
    columns["id"][3], columns["amount"][2:4] = columns["id"][2], ["20", "30"]
    columns["city"][-2:], columns["amount"][-2:] = ["Chicgo", "SEATTLE"], ["abc", "9999999"]
    assert {"duplicate_row", "repeated_key", "wrong_type"} <= {each.kind for each in checked(columns).findings}
    right = [0, 2, 1, *random.Random(seed).sample(range(3, ROWS - 2), ROWS - 5)]
    scores = scores_as_spoiled(columns, name, right, lambda _: None)
    assert scores == sorted(scores, reverse=True)


def test_each_fault_counts_in_its_part():
    columns = orders(1)
    for cells in columns.values():
        cells[1] = cells[0]
    columns["amount"][10:40] = [None] * 29 + ["N/A"]
    columns["amount"][50:53] = ["abc"] * 3
    columns["city"][60] += " "
    table = checked(columns)
    # 30 of 300 cells are empty; of the other 270, 3 are invalid and 1 is inconsistent; 1 of 100 rows is a copy.
    assert vars(table.score_parts) == {"completeness": 90, "validity": 98.8, "consistency": 99.6, "uniqueness": 99}
    assert (table.score, table.score_method) == (88.3, 2)


@pytest.mark.parametrize("empty", [2, 90])
@pytest.mark.parametrize("rules", [{"optional": "amount"}, {"dismiss": [{"column": "amount", "kind": "missing"}]}])
def test_an_optional_column_may_be_empty(rules, empty):
    columns = orders(1)
    columns["amount"][:empty] = [None] * empty
    table = checked(columns, rules=rules)
    assert (table.score, table.findings, table.columns[2].optional) == (100, [], True)


def test_a_misspelt_optional_column_is_refused():
    with pytest.raises(assay.AssayError, match="Did you mean 'amount'"):
        checked(orders(1), rules={"optional": ["amont"]})


def test_a_table_with_no_rows_has_no_score_and_meets_no_minimum():
    assert checked({"a": []}).passed
    result = assay.check(pa.table({"a": pa.array([], "str")}), min_score=0)
    assert (result.passed, result.tables[0].score) == (False, None)
    assert "there are no rows" in result.to_html()


def test_what_is_accepted_is_fixed_unless_it_is_dismissed():
    cities = ["Portland", "Houston", "Amarillo"] * 60 + ["Potland", "Hauston"]
    table = pa.table({"n": range(len(cities)), "city": cities})
    (finding,) = assay.check(table).tables[0].findings

    def fixed(**rules):
        return assay.fix(table, rules=rules).fixed["city"].to_pylist()[-2:]

    assert fixed(accept=[{"column": "n"}]) == ["Potland", "Hauston"]
    assert fixed(accept=[{"id": finding.id}]) == ["Portland", "Houston"]
    assert fixed(accept=[{"kind": "misspelling"}], dismiss=[{"id": finding.id, "values": "Hauston"}]) == [
        "Portland",
        "Hauston",
    ]


def test_an_accepted_suggestion_that_the_type_cannot_hold_is_left():
    chance = random.Random(1)
    amounts = [chance.randint(10, 99) for _ in range(300)] + [
        1250,
        2200,
        3800,
        4700,
        5500,
        6600,
        7400,
        8800,
        9100,
        1900,
        3100,
    ]
    table = pa.table({"n": range(len(amounts)), "amount": amounts})
    fixed = assay.fix(table, rules={"accept": [{"column": "amount"}]}).fixed
    assert fixed["amount"].to_pylist()[-11:-8] == [1250, 22, 38]


def test_rows_that_cannot_be_read_count_against_the_score(tmp_path):
    (path := tmp_path / "t.csv").write_text("id,a,b\n" + "".join(f"{n},x,y\n" for n in range(15)) + "15,x,y,z\n" * 5)
    result = assay.check(path, min_score=99)
    assert (result.passed, result.tables[0].score, result.tables[0].score_parts.validity) == (False, 75, 75)

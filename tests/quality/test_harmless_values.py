"""Values that look odd and are right, and the faults that look like them."""

import random

import numpy as np
import pycountry
import pytest
from flagging import flag, flag_column

NAMES = [f"{first} {last}" for first in ("Ann", "Ben", "Carl", "Dora") for last in ("Smith", "Jones", "Brown")] * 5


def test_codes_that_lie_near_each_other_are_no_misspellings():
    r = random.Random(1)
    codes = ["B" + "".join(r.choices("ABCDEFGH", k=3)) for _ in range(400)]
    assert "misspelling" not in flag_column(codes + codes[:20] * 30).kinds.values()


def test_the_value_of_most_cells_is_not_invalid_for_its_class():
    codes = [country.alpha_3 for country in pycountry.countries][:40]
    assert "wrong_class" not in flag_column([*codes, *["RoW"] * 100], "country").kinds.values()


def test_zeros_that_fill_a_code_to_its_width_are_right():
    assert flag_column(["00006", *map(str, range(10_000, 40_000, 100))], "bank").kinds == {}


@pytest.mark.parametrize(("name", "is_flagged"), [("geonameid", False), ("id_str", False), ("amountpaid", True)])
def test_an_id_has_no_outliers(name, is_flagged):
    assert ("outlier" in flag_column([*map(str, range(1000, 1200)), "9000000"], name).kinds.values()) == is_flagged


def test_a_rare_format_is_told_beside_the_usual_one():
    (finding,) = flag_column([*(f"AB-{n}" for n in range(1000, 1400, 2)), "AB1234"]).flags.findings
    assert finding.message.endswith("The commonest pattern is AA-9999.")


def test_entities_are_decoded_in_plain_text_only():
    odd = ["Smith &amp; Sons", "O&#39;Neil", "A &amp;amp; B", "At??alan"]
    flagged = flag_column([*NAMES, *odd])
    assert list(flagged.kinds.values()) == ["garbled"] * 4
    assert flagged.fixed["x"][-4:].to_pylist() == ["Smith & Sons", "O'Neil", *odd[2:]]
    assert "garbled" not in flag_column([*(f"<b>{name}</b>" for name in NAMES), odd[0]]).kinds.values()


@pytest.mark.parametrize(("marked", "flagged"), [(3, 1), (2, 41)])
def test_a_letter_in_several_columns_of_numbers_marks_a_withheld_figure(marked, flagged):
    r = random.Random(2)
    columns = {name: [str(r.randint(300, 700)) for _ in range(200)] for name in ("reading", "maths", "writing")}
    for cells in list(columns.values())[:marked]:
        cells[::10] = ["s"] * 20
    columns["maths"][1] = "4x1"
    found = flag({"n": range(200), **columns})
    assert list(found.kinds.values()) == ["wrong_type"] * flagged
    assert len(found.flags.notes) == (marked == 3)


def test_decimals_that_programs_leave_off_or_add_are_right():
    r = random.Random(3)
    assert flag_column([repr(r.randint(1000, 9000) / 1000) for _ in range(500)] + [repr(1.1 + 2.2), "4.5"]).kinds == {}


def test_the_tail_of_a_count_is_right_until_it_has_a_gap():
    counts = [str(n) for n, times in enumerate([400, 1100, 300, 90, 40, 20, *[1] * 10]) for _ in range(times)]
    assert flag_column(["900", *counts]).kinds == {(1, "x"): "outlier"}


def test_cents_among_whole_amounts_are_right():
    r = random.Random(4)
    assert flag_column([*(str(r.randint(5, 60)) for _ in range(2000)), "15.77", "12.5", "16.59"]).kinds == {}


def test_a_long_name_in_a_list_of_names_is_right():
    provinces = sorted({each.name for each in pycountry.subdivisions.get(country_code="JP") if len(each.name) > 3})
    assert flag_column(["CA", "PA", "NY"] * 600 + provinces * 2 + ["Ciego de Avila"] * 3).kinds == {}


GIFTS = [str(round(n)) for n in np.random.default_rng(2).normal(20, 4, 2000)] + ["45", "50", "60", "75"] * 3


@pytest.mark.parametrize("wrong", ["99", "9999", "2500"])
def test_the_end_of_a_tail_is_right_but_no_sentinel_or_leap(wrong):
    assert flag_column([wrong, "110", "140", "300", *GIFTS]).kinds == {(1, "x"): "outlier"}


@pytest.mark.parametrize(("lowest", "flagged"), [(0, [1]), (1, [1, 2, 3, 4])], ids=["balances", "prices"])
def test_a_few_credits_are_right_among_amounts_that_can_be_nil(lowest, flagged):
    amounts = np.random.default_rng(3).lognormal(6, 1.5, 3000).round().astype(int).tolist()
    found = flag_column([*map(str, [-999, -410, -655, -1320, *[lowest] * 40, *amounts])])
    assert found.kinds == {(row, "x"): "outlier" for row in flagged}


@pytest.mark.parametrize(("name", "is_flagged"), [("FL_NUM", False), ("seats", True)])
def test_a_code_has_no_outliers_within_its_group(name, is_flagged):
    r = random.Random(5)
    carriers = r.choices(["AA", "DL", "UA"], k=600)
    numbers = [{"AA": 1000, "DL": 2000, "UA": 3000}[each] + r.randrange(90) for each in carriers]
    numbers[carriers.index("UA")] = 1040
    assert ("outlier" in flag({"n": range(600), "carrier": carriers, name: numbers}).kinds.values()) == is_flagged


def test_a_group_whose_amounts_vary_widely_has_no_outliers():
    r = np.random.default_rng(6)
    firms = np.repeat(["Ash", "Birch", "Cedar", "Fir"], 100)
    claims = (np.repeat([10, 100, 1000, 10_000], 100) * r.uniform(1, 10, 400)).round()
    claims[0] = 1500
    assert flag({"n": range(400), "firm": firms, "claims": claims}).kinds == {}


@pytest.mark.parametrize(("name", "is_flagged"), [("zip", False), ("miles", True)])
def test_a_postal_code_from_another_region_is_no_outlier(name, is_flagged):
    r = random.Random(1)
    codes = [str(r.randint(35_000, 36_999)) for _ in range(40)] * 20 + ["99559"] * 2
    assert bool(flag_column(codes, name).kinds) == is_flagged


def test_one_fault_of_capitals_has_one_reason():
    found = flag_column(["paris", "rome", "lisbon", *["Oslo", "Bergen", "Bodø"] * 40])
    assert found.kinds == {(row, "x"): "case" for row in (1, 2, 3)}

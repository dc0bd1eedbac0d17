import random

import numpy as np
import pytest
from flagging import flag, flag_column

from assay.engine import BATCH_ROWS
from assay.quality.findings import KINDS, CellSelection

r = random.Random(5)
CITIES = ["Portland", "Beaverton", "Houston", "Amarillo", "Rockford"] * 40
AMOUNTS = [f"{cents / 100:.2f}" for cents in r.sample(range(1000, 50_000), 200)]
DAYS = [f"2024-{r.randint(1, 12):02}-{r.randint(1, 28):02}" for _ in range(200)]
CODES = [f"AB-{n:04}" for n in r.sample(range(3000), 200)]
EMAILS = [f"user{n}@example.org" for n in range(200)]
WEIGHTS = [f"{n} kg" for n in range(100, 300)]
COUNTS = [f"{n} patients" for n in range(200)]
SALARIES = [str(round(r.lognormvariate(10.9, 0.35))) for _ in range(200)]

FAULTS = [
    # The right values, a wrong one, its kind, the suggestion, and whether that is safe.
    (CITIES, "", "missing", None, False),
    (CITIES, "  ", "missing", None, False),
    (AMOUNTS, "N/A", "placeholder", "", False),
    (AMOUNTS + [""] * 100, "NULL", "placeholder", "", True),
    (AMOUNTS + [""] * 100, "N/A", "placeholder", "", False),
    (AMOUNTS + [""] * 100, "-", "placeholder", "", False),
    (AMOUNTS, "12x4", "wrong_type", None, False),
    (DAYS, "2024-02-31", "wrong_type", None, False),
    (["yes", "no"] * 50, "yse", "wrong_type", None, False),
    (EMAILS, "user.example.org", "wrong_class", None, False),
    (["DE", "FR", "US", "GB", "IT"] * 20, "QQ", "wrong_class", None, False),
    (CODES, "AB-123", "rare_format", None, False),
    (CODES, "AB1234", "rare_format", None, False),
    (CITIES, "Sa1em", "rare_format", None, False),
    (DAYS, "Mar 4, 2024", "rare_format", "2024-03-04", True),
    (DAYS, "03/04/2024", "rare_format", None, False),
    (CITIES, "HOUSTON", "case", "Houston", True),
    (["MW", "kW"] * 50, "mW", "case", "MW", False),
    (CITIES, "Houston ", "spacing", "Houston", True),
    (CITIES, "    Total", "spacing", "Total", False),
    (CITIES, "MÃ¼nchen", "garbled", "München", True),
    (CITIES, "Oâ€™Fallon", "garbled", "O’Fallon", True),
    (CITIES, "MÃƒÂ¼nchen", "garbled", "München", True),
    (["Zürich", "Bern"] * 50, "Zu\u0308rich", "garbled", "Zürich", True),
    (CITIES, "M\ufffdnchen", "garbled", None, False),
    (WEIGHTS, "12 kilos", "unit", "12 kg", True),
    (WEIGHTS, "-1.5KG.", "unit", "-1.5 kg", True),
    (WEIGHTS, "12 lb", "unit", None, False),
    (AMOUNTS, "15%", "unit", "15", False),
    ([f"{n} m" for n in range(200)], "12 M", "unit", "12 m", False),
    (CITIES, "Potland", "misspelling", "Portland", False),
    (CITIES, "fortland", "misspelling", "Portland", False),
    (["New York", "Des Moines"] * 50, "NewYork", "misspelling", "New York", False),
    (CITIES, "Salem''", "rare_format", None, False),
    (["NY", "CA", "TX", "WA"] * 50, "Dublin", "rare_format", None, False),
    ([f"{n:,}" for n in range(900, 2_000_000, 9_973)], "54028", "rare_format", None, False),
    ([str(n) for n in range(200)], "04", "rare_format", None, False),
    (CITIES, "Se\x9eana", "garbled", "Sežana", False),
    ([f"{r.gauss(50, 6):.1f}" for _ in range(2000)], "0.0", "outlier", None, False),
    (COUNTS, "7 patiemts", "misspelling", "7 patients", False),
    (AMOUNTS, "9999999.00", "outlier", None, False),
    (SALARIES, "5400000", "outlier", None, False),
    ([str(n % 60) for n in range(600)], "-999", "outlier", None, False),
    (DAYS, "1900-01-01", "outlier", None, False),
]


@pytest.mark.parametrize(("right", "wrong", "kind", "suggestion", "safe"), FAULTS, ids=[each[1] for each in FAULTS])
def test_one_wrong_cell_is_found(right, wrong, kind, suggestion, safe):
    found = flag_column([wrong, *right])
    value = wrong if wrong.strip() else ""
    assert [tuple(cell.values())[:6] for cell in found.cells] == [(1, "x", value, kind, suggestion, safe)]
    assert 0.5 <= found.cells[0]["confidence"] <= 1
    assert found.fixed["x"].to_pylist() == [(suggestion or None) if safe else wrong, *right]
    assert kind in KINDS


RIGHT = {
    "rare countries": ["Iran", "Australia", "Slovenia", "Nigeria"] * 50 + ["Iraq", "Austria", "Slovakia", "Niger"],
    "rare names": ["Mario", "John", "Daniel"] * 50 + ["Maria"],
    "numbered things": ["Room 12", "Type A"] * 50 + ["Room 13", "Type B"],
    "usual words in a new order": ["North Salem", "South Bend"] * 50 + ["South Salem"],
    "grades": ["Grade A", "Grade B"] * 50 + ["Grade A+", "Grade B-"],
    "a name in the column's own capitals": ["Miller", "Taylor", "Brown"] * 50 + ["HILL"] * 8 + ["Hill"],
    "nothing but a mark": ["x"] * 200,
    "counters": [f"A-{n}" for n in range(1, 1001)],
    "a sparse column": CITIES + [""] * 50,
    "a category called none": ["none", "some", "all"] * 50,
    "a price list": ["0.99"] * 190 + ["1.99"] * 10,
    "singulars": ["1 day"] * 5 + [f"{n} days" for n in range(2, 99)],
    "accents": ["São Paulo", "SÃO", "Åre", "Âne", "Ias\u0326i", "Việt"] * 10,
    "padded to a width": [f"{city:12}" for city in CITIES],
    "postcodes": ["M1 1AE", "B33 8TH"] + [f"CR{n % 9} {n % 7}XH" for n in range(99)] + ["EC1A 1BB"],
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_values_are_left_alone(name):
    flags = flag_column(RIGHT[name]).flags
    assert flags.findings == []


@pytest.mark.parametrize(("law", "figures"), [("normal", (50, 9)), ("lognormal", (3, 2)), ("exponential", (5,))])
def test_a_long_tail_holds_no_outlier(law, figures):
    draw = getattr(np.random.default_rng(1), law)
    assert flag({f"c{n}": draw(*figures, 2000) for n in range(10)}).cells == []


def test_slips_are_safe_to_mend_only_in_a_column_that_is_prone_to_them():
    slips = ["Potland", "Beavreton", "Housston", "Amairllo", "Rockfprd"]
    assert flag_column(slips + CITIES).fixed["x"].to_pylist()[:5] == CITIES[:5]
    assert flag_column(slips[:2] + CITIES).fixed["x"].to_pylist()[:2] == slips[:2]


def test_a_swarm_of_slips_is_mended_in_short_words_too():
    slips = ["Whkte", "Whitw", "Ehite", "Whiet", "Whjte"]
    doubtful = ["Whites", "White*", "Blak"]
    fixed = flag_column(slips + doubtful + ["White", "Black"] * 100).fixed["x"].to_pylist()
    assert fixed[:8] == ["White"] * 5 + doubtful


@pytest.mark.parametrize(("headers", "is_found"), [(("job", "colour"), True), (("from_team", "to_team"), False)])
def test_swapped_categories(headers, is_found):
    jobs, colours = ["Sales", "Support", "Finance"] * 100, ["Green", "Purple", "Yellow", "Orange"] * 75
    jobs[:3], colours[:3] = colours[:3], jobs[:3]
    found = flag({"n": range(300), headers[0]: jobs, headers[1]: colours})
    assert found.kinds == {(row, name): "misplaced" for row in (1, 2, 3) for name in headers if is_found}


def test_an_id_is_no_outlier():
    ids = [*range(1000, 1200), 593_722]
    assert (flag({"id": ids}).kinds, flag({"size": ids}).kinds) == ({}, {(201, "size"): "outlier"})


@pytest.mark.parametrize(("header", "fixed"), [("ounces", "12"), ("size", "12 oz.")])
def test_a_unit_is_dropped_only_if_the_header_names_it(header, fixed):
    found = flag_column(["12 oz.", "16 ounces", "8.4 OZ"] * 20, header)
    assert len(found.cells) == 60
    assert found.fixed[header][0].as_py() == fixed


def test_a_repeated_key_and_a_repeated_row():
    ids, amounts = list(range(200)), list(AMOUNTS)
    ids[9] = 3
    found = flag({"number": ids, "amount": amounts})
    assert found.kinds == {(4, "number"): "repeated_key", (10, "number"): "repeated_key"}
    amounts[9] = amounts[3]
    assert flag({"number": ids, "amount": amounts}).kinds == {(10, None): "duplicate_row"}


def test_rows_that_are_bound_to_repeat_are_no_duplicates():
    assert flag({"city": CITIES, "open": r.choices(["yes", "no"], k=200)}).cells == []


def test_dismissed_cells_leave_the_findings_and_the_score():
    columns = {"n": range(203), "city": ["Potland", "Housten", "", *CITIES]}
    found = flag(columns, [CellSelection("city", "misspelling", ("Potland",)), CellSelection(None, "missing")])
    assert (found.kinds, found.flags.dismissed) == ({(2, "city"): "misspelling"}, 2)
    assert [(column.flagged, column.score) for column in found.flags.score.columns] == [(0, 100), (1, 99.5)]
    assert found.flags.score.overall == 99.7
    assert flag(columns, [CellSelection("city", None)]).flags.score.overall == 100


def test_more_suspects_than_a_batch_holds():
    rows = BATCH_ROWS + 5000
    found = flag({"ounces": [f"{n} {('oz', 'ounces')[n % 2]}{' ' * (n % 50 == 0)}" for n in range(rows)]})
    assert [cell["row"] for cell in found.cells] == list(range(1, rows + 1))
    assert found.fixed["ounces"].to_pylist() == [str(n) for n in range(rows)]
    (finding,) = found.flags.findings
    assert (finding.count, finding.rows) == (rows, list(range(1, 21)))

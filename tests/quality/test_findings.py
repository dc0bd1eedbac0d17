import random
import string

import numpy as np
import pycountry
import pytest
from flagging import flag, flag_column

from assay.engine import BATCH_ROWS
from assay.quality.findings import KINDS, CellSelection, judge
from assay.quality.findings.evidence import sampling
from assay.quality.findings.ranking import importance
from assay.quality.model import Finding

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
    ([f"{n:05}" for n in range(7, 99_999, 401)], "123", "rare_format", None, False),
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
    (CITIES, "Houston''", "rare_format", None, False),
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
    "a rare flag": ["1"] * 300 + ["0"] * 2,
    "a rare code on its list": ["US", "GB", "DE", "FR"] * 100 + ["UA"],
    "a list that overlaps the countries": ["TO", "MI", "RM", "NA", "BA", "FI", "BO", "GE", "VE", "PV"] * 20,
    "a category of many rows": ["COM"] * 3700 + ["COMD"] * 200 + ["COMA"] * 100,
    "amounts among zeros": AMOUNTS[:60] + ["0"] * 500,
    "pictures of different people": [f"http://intranet/{name}.bmp" for name in ["davolio"] * 5 + ["fuller", "king"]],
    "a name in the column's own capitals": ["Miller", "Taylor", "Brown"] * 50 + ["HILL"] * 8 + ["Hill"],
    "nothing but a mark": ["x"] * 200,
    "counters": [f"A-{n}" for n in range(1, 1001)],
    "a sparse column": CITIES + [""] * 50,
    "a category called none": ["none", "some", "all"] * 50,
    "a price list": ["0.99"] * 190 + ["1.99"] * 10,
    "singulars": ["1 day"] * 5 + [f"{n} days" for n in range(2, 99)] * 3,
    "accents": ["São Paulo", "SÃO", "Åre", "Âne", "Ias\u0326i", "Việt"] * 10,
    "padded to a width": [f"{city:12}" for city in CITIES],
    "postcodes": ["M1 1AE", "B33 8TH"] + [f"CR{n % 9} {n % 7}XH" for n in range(99)] + ["EC1A 1BB"],
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_values_are_left_alone(name):
    flags = flag_column(RIGHT[name]).flags
    assert flags.findings == []


@pytest.mark.parametrize(("usual", "other"), [("737-7H4", "737-724"), ("Grade A", "Grade A+"), ("USA", "USX")])
def test_a_different_value_is_not_called_a_misspelling(usual, other):
    assert all(cell["suggestion"] is None for cell in flag_column([other, *[usual, "MD-88"] * 100]).cells)


@pytest.mark.parametrize("shouted", [40, 60])
def test_a_twin_in_other_capitals_is_flagged_however_common_but_not_mended(shouted):
    found = flag_column(CITIES + ["HOUSTON"] * shouted)
    flagged = [(cell["value"], cell["suggestion"], cell["safe"]) for cell in found.cells]
    assert flagged == [("HOUSTON", "Houston", False)] * shouted


def test_repeated_slips_in_a_short_code_are_found():
    slips = ["RI"] * 12 + ["PR"] * 9 + ["RPI"] * 10 + ["PIR"] * 8 + ["PRkI", "sPRI", "PRIe"]
    cells = flag_column(slips + ["PRI", "SEC"] * 150).cells
    assert [(cell["value"], cell["suggestion"]) for cell in cells] == [(slip, "PRI") for slip in slips]


def test_a_letter_that_strayed_into_a_code_is_mended_but_no_unit_or_suffix():
    slips, others = ["20q14-15", "2014-1w5", "201k4-15", "2s014-15", "2014-1j5"], ["2014-15b", "2014-15k", "20x14-15"]
    fixed = flag_column(slips + others + ["2014-15", "1998-99"] * 100).fixed["x"].to_pylist()
    assert fixed[:8] == ["2014-15"] * 5 + others


def test_the_blame_on_the_figures_adds_up_to_the_odds():
    trees = judge.trees("values")
    cases = np.random.default_rng(1).exponential(1, (300, len(trees.names))).astype(np.float32)
    odds = trees.worth[:, 1].sum() + trees.blame(cases).sum(axis=1)
    assert trees.confidence(cases) == pytest.approx(1 / (1 + np.exp(-odds)), abs=0.006)


def test_slips_are_found_in_names_that_occur_once():
    names = [country.name for country in pycountry.countries]
    slips = {"Switzerland": "Switzelrand", "Argentina": "Argentnia", "Portugal": "Protugal", "Denmark": "Denmakr"}
    slips |= {"Australia": "Austrlaia", "Belgium": "Beglium", "Germany": "Gemrany", "Thailand": "Thialand"}
    cells = flag_column([slips.get(name, name) for name in names]).cells
    found = {cell["value"]: cell["suggestion"] for cell in cells if cell["kind"] == "misspelling"}
    assert len(found) >= 6
    assert found.items() <= {(wrong, right) for right, wrong in slips.items()}


@pytest.mark.parametrize("junk", [["abc", "twelve", "x1"], ["x1"]])
def test_junk_is_found_while_it_is_a_minority(junk):
    cells = [junk[n % len(junk)] if n < 90 else str(10 + n % 80) for n in range(200)]
    assert flag_column(cells).kinds == {(row, "x"): "wrong_type" for row in range(1, 91)}


def test_slips_are_found_in_all_of_a_column_that_is_too_large_to_measure_whole(monkeypatch):
    monkeypatch.setattr(sampling, "_MOST_VALUES", 400)
    r = random.Random(1)
    words = ["".join(r.choices(string.ascii_lowercase, k=9)) for _ in range(50)]
    slips = [word[:at] + "é" + word[at:] for word in words for at in range(10)]
    assert {cell["value"] for cell in flag_column(slips + words * 60).cells} == set(slips)


def test_a_wrong_type_leads_before_more_stray_spaces():
    found = flag({"amount": ["12x4", *AMOUNTS], "city": ["Houston "] * 9 + CITIES[:192]})
    assert [finding.kind for finding in found.flags.findings] == ["wrong_type", "spacing"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_has_an_importance(kind):
    assert importance(Finding("x", kind, 1, "", [], [])) > 0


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


def test_a_unit_with_no_usual_spelling_is_flagged_but_not_mended():
    cells = ["12 oz.", "16 oz.", "16 ounces", "8.4 OZ"] * 20
    found = flag_column(cells)
    assert {cell["suggestion"] for cell in found.cells} == {"16 oz.", "8.4 oz."}
    assert found.fixed["x"].to_pylist() == cells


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
    odd = BATCH_ROWS + 5000
    found = flag({"amount": [f" {n}" if n < odd else str(n) for n in range(2 * odd)]})
    assert [cell["row"] for cell in found.cells] == list(range(1, odd + 1))
    assert found.fixed["amount"].to_pylist() == [str(n) for n in range(2 * odd)]
    (finding,) = found.flags.findings
    assert (finding.count, finding.rows) == (odd, list(range(1, 21)))

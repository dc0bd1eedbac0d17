import pytest
from report import reports
from report.profiles import AWKWARD, MESSY, WIDE, amount, column, counts, profile, saying, table
from rich.cells import cell_len

from assay.report import oddities
from assay.report.profile_terminal import render


def printed(result, width=100):
    return reports.printed(render(result), width)


def lines(result):
    return [" ".join(line.split()) for line in printed(result).splitlines()]


def test_how_it_was_read_and_what_is_odd_come_first():
    assert lines(MESSY)[:13] == [
        "shop 200 rows × 7 columns",
        "A sample: up to 200 rows at random, seed 7",
        "CSV · UTF-8 · semicolon-separated · header on line 3 · skipped lines 1–2",
        "",
        "× Malformed rows 4 rows did not fit the layout, left out: lines 17, 40–42",
        "× Invalid values amount 2 cells are not numbers: 12x",
        "! Ambiguous day Day and month are ambiguous.",
        "! Duplicate rows 3 rows (1.5%) repeat an earlier one",
        "! Placeholders amount 9 cells (4.5%): N/A",
        "! Stray spaces city 6 cells (3.0%): Oslo␣",
        "! Empty columns fax",
        "· Constant columns country",
        "· Personal data card sensitive, so masked here",
    ]


def test_each_column_has_a_line():
    shown = lines(MESSY)
    assert "× amount decimal 85.5% 50 ▁▇▅ ▁ -5.00 to 39.50" in shown
    assert "! city text 100% 50 Zürich 60.0% · Oslo␣ 3.0%" in shown


def test_a_clean_table_says_so():
    assert "Nothing odd found." in lines(profile(table(amount())))


def test_a_wide_table_does_not_flood_the_summary():
    shown = lines(WIDE)
    assert shown[6] == "and 497 more columns"
    assert len(shown) == 10 + 500


def test_the_largest_share_of_rows_comes_first():
    small, large = table(amount(invalid=5), rows=10), table(amount(invalid=50), rows=1_000)
    (invalid,) = oddities.find(profile(large, small))
    assert [place.table for place in invalid.places] == [1, 0]


@pytest.mark.parametrize(
    "one",
    [table(column("flag", distinct=1, missing=150, values=counts(("x", 50)))), table(column("a", distinct=1), rows=1)],
    ids=["a tick or a blank", "one row"],
)
def test_what_only_looks_constant(one):
    assert oddities.find(profile(one)) == []


@pytest.mark.parametrize("width", [20, 60, 80, 100, 200])
@pytest.mark.parametrize("name", AWKWARD)
def test_no_line_is_too_long(name, width):
    assert max(map(cell_len, printed(AWKWARD[name], width).splitlines())) <= min(width, 100)


@pytest.mark.parametrize("text", ["[/red]", "[link=x]a", ":smile:"])
def test_markup_stays_text(text):
    assert printed(saying(text)).count(text) >= 10


def test_control_characters_do_not_reach_the_terminal():
    assert printed(saying("\x1b]0;x\x07\x9b\r\u202e")).replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("one", "shown"),
    [
        (column("t", "timestamp", min="2024-01-02T09:00:00", max="2024-03-04T10:00:00"), "2024-01-02 to 2024-03-04"),
        (column("t", "timestamp", min="2024-01-02T09:00:00", max="2024-01-02T10:00:00"), "02 09:00:00 to 10:00:00"),
        (column("x", "decimal", min="0.333333333333", max="12.50"), "0.333333 to 12.50"),
        (column("c", values=counts(("NA", 90), ("ok", 50)), placeholder_values=counts(("NA", 90))), "50 ok 25.0%"),
    ],
)
def test_values_at_a_glance(one, shown):
    assert lines(profile(table(one)))[-1].endswith(shown)

import re

import pytest
from report.profiles import AWKWARD, MESSY, saying
from report.reports import Parsed

from assay.report.profile_html import render


@pytest.mark.parametrize(
    "phrase",
    [
        "4 Mar 2025, 10:20 UTC",
        "semicolon-separated · header on line 3 · skipped lines 1–2",
        "up to 200 rows at random, seed 7",
        "left out: lines 17, 40–42",
        "Cells filled 83.6%",
        "Valid 169 84.5% Invalid 2 1.0% Placeholders 9 4.5% Missing 20 10.0%",
        "Zeros 13 6.5% Negatives 8 4.0%",
        "Minimum -5.00 Lower quartile 4.5 Median 9.75 Upper quartile 17.5 Maximum 39.50",
        "Mean 11.25 Std. deviation 7.125 Written as 1.234,5 SQL type DECIMAL(4,2)",
        "0 to under 10 96",
        "Invalid values 12x 2 1.0%",
        "Length 5 to 6, mean 5.9",
        "Patterns AA e.g. CH 200 100%",
    ],
)
def test_the_page_shows(phrase):
    assert phrase in Parsed(render(MESSY)).text


@pytest.mark.parametrize("text", ["<img src=x onerror=alert(1)>", '" onclick="x', "</title></script><b>", "{{ 7*7 }}"])
def test_markup_adds_nothing_to_the_page(text):
    page = Parsed(render(saying(text)))
    assert page.structure == Parsed(render(saying("x" * len(text)))).structure
    assert text in page.text


@pytest.mark.parametrize("name", AWKWARD)
def test_what_is_absent_is_left_out(name):
    assert not re.search(r"\b(None|nan)\b", render(AWKWARD[name]))


def test_a_report_without_values_says_so():
    assert "Cell values are left out" in render(AWKWARD["no values"])

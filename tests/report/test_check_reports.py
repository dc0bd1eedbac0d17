import re
import xml.etree.ElementTree as ET

import pytest
from hypothesis import given
from hypothesis import strategies as st
from report.checks import AWKWARD, CROWDED, FAILED, FIXED, MANY, SHA, check, saying, table
from report.reports import Parsed, printed
from rich.cells import cell_len

from assay.report import check_html, check_terminal, fix_terminal, junit
from assay.sources.model import Lines


def words(result):
    return " ".join(printed(check_terminal.render(result)).split())


def test_the_verdict_and_the_score_come_first():
    assert words(FAILED).startswith("× Failed Score 99.9 · 1 finding in 2 cells, 1 dismissed 1 of 5 rules failed")


def test_a_check_that_could_not_fail_claims_no_pass():
    assert words(AWKWARD["clean"]).startswith("Score 100 · no findings")
    assert "Passed" not in Parsed(check_html.render(AWKWARD["clean"])).text


@pytest.mark.parametrize(
    "phrase",
    [
        "25 of 1,000 rows failed (2.5%)",
        "1 cell cannot be read.",
        "rows 4–23 and 5 more",
        "2 of 1,000 rows failed (0.2%), 10 allowed",
        "could not be evaluated: division by zero",
        "avg(amount) is at least 1 and at most 10",
        "10.0000001",
        "1 row left out: line 218",
        "1 value is new. ZZ",
        "2 cells The value looks misspelt. Portlnd → Portland rows 22, 71",
        "slaProperties: latency",
    ],
)
def test_the_terminal_and_the_page_both_say(phrase):
    assert phrase in words(FAILED)
    assert phrase in Parsed(check_html.render(FAILED)).text


@pytest.mark.parametrize(
    "phrase", ["all 1,000 rows, apart from 1 malformed", "2025-03-04T10:20:30Z", "Assay 1.2.3", SHA]
)
def test_an_auditor_learns(phrase):
    assert phrase in Parsed(check_html.render(FAILED)).text.partition("What was checked")[2]


@pytest.mark.parametrize("result", [CROWDED, MANY], ids=["findings", "tables"])
def test_the_terminal_is_not_flooded(result):
    assert printed(check_terminal.render(result)).count("\n") < 200
    assert "-o report.html" in words(result)


@pytest.mark.parametrize("name", AWKWARD)
def test_lines_fit_and_what_is_absent_is_left_out(name):
    for width in (40, 100):
        assert max(map(cell_len, printed(check_terminal.render(AWKWARD[name]), width).splitlines())) <= width
    assert not re.search(r"\b(None|nan)\b", words(AWKWARD[name]) + check_html.render(AWKWARD[name]))


@pytest.mark.parametrize("text", ["<img src=x onerror=alert(1)>", '" onclick="x', "[bold]x[/bold]", "{{ 7*7 }}"])
def test_markup_stays_text(text):
    page = Parsed(check_html.render(saying(text)))
    assert page.structure == Parsed(check_html.render(saying("x" * len(text)))).structure
    assert text in page.text
    assert text in words(saying(text))


def test_control_characters_do_not_reach_the_terminal():
    assert "\x1b" not in printed(check_terminal.render(saying("\x1b[2J")))


def test_junit_fails_just_what_fails_the_check():
    root = ET.fromstring(junit.render(FAILED))
    assert {case.get("name"): case[0].tag for case in root.iter("testcase") if case[0].tag != "system-out"} == {
        "positive": "failure",
        "divides": "error",
        "mean": "failure",
        "Malformed rows": "failure",
        "Drift in state": "failure",
        "slaProperties: latency": "skipped",
    }
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["11", "4", "1"]


def test_malformed_rows_fail_nothing_without_rules():
    root = ET.fromstring(junit.render(check(table(malformed=Lines(1, [7])))))
    assert (root.get("tests"), root.get("failures")) == ("1", "0")


@given(st.text(st.characters() | st.sampled_from("\0\x1b\ud800\ufffe\uffff<&]>\"'"), min_size=1))
def test_junit_is_well_formed_whatever_the_text(text):
    cases = ET.fromstring(junit.render(saying(text)).encode())[0].findall("testcase")
    assert len({(case.get("classname"), case.get("name")) for case in cases}) == len(cases) == 5


def test_a_fix_lists_its_changes_and_what_it_left():
    said = " ".join(printed(fix_terminal.render(FIXED)).split())
    assert said.startswith("Changed 2 cells, and wrote out.csv")
    assert "2 Portlnd → Portland" in said
    assert "3 flagged cells or rows with no safe fix" in said

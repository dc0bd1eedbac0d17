import csv
import json
import socket
from xml.etree import ElementTree

import pytest
from commands import assay
from stdnum import luhn

from assay import AssayError, run

CITIES = ["Portland", "Houston", "Chicago"]
CARDS = [f"4000{n * 7919:011}" + luhn.calc_check_digit(f"4000{n * 7919:011}") for n in range(300)]
RULES = "rules:\n- {name: positive, check: amount > 0}\n- {name: has row, required: row}\n"


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def folder(tmp_path):
    rows = [[str(n + 1), CITIES[n % 3], f"{n + 10},50", CARDS[n]] for n in range(300)]
    rows[3][1], rows[6][2], rows[9][2], rows[9][0] = "Portland ", "-1,00", "=1+1", ""
    (tmp_path / "t.csv").write_text("".join(";".join(row) + "\n" for row in [["row", "city", "amount", "card"], *rows]))
    (tmp_path / "r.yaml").write_text(RULES)
    return tmp_path


def test_findings_alone_do_not_fail(folder):
    assay("check", "t.csv", "--cells", "cells.csv", cwd=folder)
    cells = {(cell["row"], cell["column"]): cell for cell in read(folder / "cells.csv")}
    assert (cells["4", "city"]["suggestion"], cells["10", "amount"]["value"]) == ("Portland", "'=1+1")
    assay("check", "t.csv", "--min-score", 100, status=1, cwd=folder)


@pytest.mark.parametrize("mode", [[], ["--rules-only"]])
def test_rules_fail_with_their_rows(folder, mode):
    done = assay(
        "check",
        "t.csv",
        "--rules",
        "r.yaml",
        *mode,
        "--bad-rows",
        "bad.csv",
        "-o",
        "j.xml",
        "--json",
        status=1,
        cwd=folder,
    )
    bad = [(row["row_2"], row["rules"], row["card"]) for row in read(folder / "bad.csv")]
    assert bad == [("7", "positive", "*" * 12 + CARDS[6][-4:]), ("10", "positive; has row", "*" * 12 + CARDS[9][-4:])]
    assert len(ElementTree.parse(folder / "j.xml").findall(".//failure")) == 2
    marks = {row["row"]: row["marks"] for row in json.loads(done.stdout)["tables"][0]["marked_rows"]}
    assert "positive" in marks[7]["amount"]
    assert [card for card in CARDS if card in done.stdout] == []


def test_no_values_keeps_customers_out(folder):
    (folder / "r.yaml").write_text(RULES + "metrics:\n- {name: last, value: max(city)}\n")
    done = assay(
        "check",
        "t.csv",
        "--rules",
        "r.yaml",
        "--no-values",
        "-o",
        "r.html",
        "--cells",
        "c.csv",
        "--json",
        status=1,
        cwd=folder,
    )
    assert "Portland" not in done.stdout + (folder / "r.html").read_text() + (folder / "c.csv").read_text()


def test_malformed_rows_fail_rules_and_stop_a_fix(folder):
    (folder / "m.csv").write_text("row,amount\n1,2\n3\n4,5\n")
    assay("check", "m.csv", cwd=folder)
    assay("check", "m.csv", "--rules", "r.yaml", status=1, cwd=folder)
    assert "on line 3" in assay("fix", "m.csv", "-o", "out.csv", status=2, cwd=folder).stderr
    assert not (folder / "out.csv").exists()
    assay("fix", "m.csv", "-o", "out.csv", "--max-malformed", 1, cwd=folder)
    assert (folder / "out.csv").read_text() == "row,amount\n1,2\n4,5\n"


def test_fix_changes_only_what_it_lists(folder):
    before = (folder / "t.csv").read_text()
    assay("fix", "t.csv", "-o", "out.csv", "--changes", "changes.csv", cwd=folder)
    assert [list(change.values())[:4] for change in read(folder / "changes.csv")] == [
        ["4", "city", "Portland ", "Portland"]
    ]
    assert (folder / "out.csv").read_text() == before.replace("Portland ", "Portland")
    assert "also an input" in assay("fix", "t.csv", "-o", "t.csv", status=2, cwd=folder).stderr
    assert "Two outputs" in assay("fix", "t.csv", "-o", "o.csv", "--changes", "o.csv", status=2, cwd=folder).stderr
    assert (folder / "t.csv").read_text() == before


def test_an_error_replaces_earlier_junit_results(tmp_path):
    (earlier := tmp_path / "junit.xml").write_text('<?xml version="1.0"?>\n<testsuites tests="1" errors="0"/>')
    (other := tmp_path / "book.xml").write_text("<Workbook/>")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"postgresql://ada:hunter2x@127.0.0.1:{deaf.getsockname()[1]}/shop"
        done = assay("check", url, "-o", earlier, "-o", other, "-o", tmp_path / "new.xml", status=2)
    for path in (earlier, tmp_path / "new.xml"):
        root = ElementTree.parse(path).getroot()
        assert (root.get("tests"), root.get("errors")) == ("1", "1")
        assert f"assay: {root.find('.//error').text}\n" == done.stderr
        assert "hunter2x" not in path.read_text()
    assert other.read_text() == "<Workbook/>"


def test_an_error_in_a_job_replaces_the_junit_results_of_its_check(tmp_path):
    (report := tmp_path / "junit.xml").write_text("<testsuites/>")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"postgresql://ada:hunter2x@127.0.0.1:{deaf.getsockname()[1]}/shop"
        for dry_run in (True, False):
            with pytest.raises(AssayError, match="Cannot connect"):
                run([{"use": "read", "source": url}, {"use": "check", "to": report}], dry_run=dry_run)
            assert ("Cannot connect" in report.read_text()) is not dry_run
    assert "hunter2x" not in report.read_text()

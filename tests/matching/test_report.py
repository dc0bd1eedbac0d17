import csv
import math

import pyarrow as pa
import pytest
import yaml
from commands import ROOT
from report.reports import Parsed, printed

import assay

PEOPLE = ROOT / "examples" / "people.csv"
ROWS = list(csv.DictReader(PEOPLE.read_text(encoding="utf-8").splitlines()))
PAIRS = [(row, row + 1) for row in range(1, 40)]


@pytest.fixture(scope="module")
def people():
    return assay.match(PEOPLE, explain=PAIRS)


@pytest.fixture
def by_hand(tmp_path):
    def run(columns, **keywords):
        overlap = {"when": "last", "is": "agreeing", "add": {"same": -2}}
        fields = [
            {"name": "first", "role": "first_name", "swaps_with": "last", "weights": {"same": 8, "nickname": 3}},
            {"name": "last", "role": "last_name", "weights": {"same": 10}},
            {"name": "city", "role": "text", "weights": {"same": 5}, "overlaps": [overlap]},
        ]
        model = {"fields": [each | {"columns": [each["name"]]} for each in fields], "buckets": [["last"]]}
        (path := tmp_path / "model.yaml").write_text(yaml.safe_dump(model))
        return assay.match(pa.table(columns), model=path, **keywords)

    return run


def everything(result):
    return "\n".join([printed(result), Parsed(result.to_html()).text, result.to_json()])


def test_a_pair_is_explained_field_by_field(by_hand):
    columns = {"first": ["Robert", "Bob", "Lee"], "last": ["Lee", "LEE", "Robert"], "city": ["Ayr", "Ayr", None]}
    result = by_hand(columns, explain=[(2, 1), (1, 3)])
    plain, swapped = (pair.evidence for pair in result.explained)
    assert [tuple(vars(each).values()) for each in plain.fields] == [
        ("first", "Robert", "Bob", "nickname", 3, 3, []),
        ("last", "Lee", "LEE", "same", 10, 10, []),
        ("city", "Ayr", "Ayr", "same", 3, 5, ["last agrees"]),
    ]
    odds = 0.5 / 100 * 2**16
    assert (plain.total, plain.probability) == pytest.approx((math.log2(odds), odds / (1 + odds)), rel=1e-3)
    assert [each.level for each in swapped.fields] == ["same", "same", "missing"]
    assert [each.reason for each in swapped.adjustments] == ["two values have changed places"]
    for text in (printed(result), Parsed(result.to_html()).text):
        assert "lowered from +5.0, as last agrees" in text


def test_a_common_value_is_said_to_count_for_less(by_hand):
    columns = {"first": ["Ann"] * 200, "last": [f"x{row}y" for row in range(200)]}
    result = by_hand(columns, explain=[(1, 2)])
    first = result.explained[0].evidence.fields[0]
    assert (first.reasons, first.weight) == (["the value is common"], result.fields[0].typical)
    assert first.weight < 1


def test_the_evidence_adds_up(people):
    for pair in (*people.explained, *(each.weakest for each in people.largest)):
        found = pair.evidence
        weights = [found.prior, *(each.weight for each in (*found.fields, *found.adjustments))]
        assert found.total == pytest.approx(sum(weights), abs=0.1)
        assert found.probability == pytest.approx(1 / (1 + 2**-found.total), abs=0.01)
        assert found.fields[0].left == (ROWS[pair.left.row - 1]["first_name"] or None)


def test_every_column_is_accounted_for(people):
    for text in (printed(people), Parsed(people.to_html()).text):
        assert [name for name in ROWS[0] if name not in text] == []
        assert "it numbers the rows" in text


def test_sensitive_values_are_masked_unless_asked_for(people):
    ids = {row["national_id"] for row in ROWS[:40]} - {""}
    masked, shown = everything(people), everything(assay.match(PEOPLE, explain=PAIRS, show_sensitive=True))
    assert [each for each in ids if each in masked or each not in shown] == []


def test_no_values_leaves_out_every_cell():
    text = everything(assay.match(PEOPLE, explain=PAIRS, values=False))
    cells = {row[name] for row in ROWS for name in ("last_name", "birth_date", "street", "city", "phone", "email")}
    assert [cell for cell in cells if len(cell) > 6 and cell in text] == []
    assert "Cell values are left out" in text


def test_users_text_stays_text(by_hand):
    def page(text):
        result = by_hand({"first": [text] * 2, "last": ["Lee"] * 2, f"{text}!": ["a", "b"]}, explain=[(1, 2)])
        assert "\x1b" not in printed(result)
        return Parsed(result.to_html())

    marked = page('<b id="x">[red]\x1b[2J')
    assert marked.structure == page("plain").structure
    assert '<b id="x">[red]' in marked.text


def test_the_report_is_bounded(by_hand):
    names = [f"x{row // 2}q" for row in range(3_000)]
    result = by_hand({"last": names, "city": [letter * 5_000 for letter in "ab"] * 1_500})
    assert result.doubtful.count > 1_000
    assert len(result.to_html()) < 300_000


@pytest.mark.parametrize("width", [50, 80])
def test_a_narrow_terminal_keeps_the_weights(people, width):
    totals = [line.split()[-1] for line in printed(people, width).splitlines() if line.startswith("Total")]
    assert [float(total.replace("−", "-")) for total in totals] == [
        round(pair.evidence.total, 1) for pair in people.explained
    ]


def test_a_result_saves_itself_and_shows_in_a_notebook(people, tmp_path):
    people.save(tmp_path / "match.html")
    assert (tmp_path / "match.html").read_text(encoding="utf-8") == people.to_html()
    assert people._repr_html_().startswith("<iframe")
    assert people.to_dict()["entities"] == len(set(people.entity_ids.to_pylist()))

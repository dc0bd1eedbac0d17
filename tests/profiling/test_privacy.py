import pyarrow as pa
import pytest
from stdnum import luhn

import assay

CARDS = [f"4000{n * 7919:011}" + luhn.calc_check_digit(f"4000{n * 7919:011}") for n in range(51)]


def everything_shown(cells, **options):
    result = assay.profile(pa.table({"c": cells}), **options)
    return (result.to_json() + result.to_html() + str(result)).replace(",", "").replace(".", "")


@pytest.mark.parametrize(
    "cells",
    [
        CARDS,
        [int(card) for card in CARDS],
        [*(float(card) for card in CARDS), None],
        [f"paid with {card} today" for card in CARDS],
        [*map(str, range(200)), CARDS[0]],
        [*(f"2024-01-{day:02}" for day in range(1, 29)), CARDS[0]],
    ],
    ids=["text", "integers", "floats", "inside notes", "one among amounts", "one among dates"],
)
@pytest.mark.parametrize("classes", [True, False])
def test_card_numbers_show_nowhere(cells, classes):
    shown = everything_shown(cells, classes=classes)
    assert [card for card in CARDS if card[:15] in shown] == []
    assert CARDS[0] in everything_shown(cells, show_sensitive=True)


@pytest.mark.parametrize(
    ("cells", "secret"),
    [
        (["536 22 8726", "219 44 7781"], "536 22"),
        ([f"{float(CARDS[1]):.15E}", "x"], CARDS[1][1:14]),
        (["IBANDE89370400440532013000BIC"], "3704004405"),
        ([*CARDS[:4], *(card[:-1] + str((int(card[-1]) + 1) % 10) for card in CARDS[5:8])], CARDS[5][:15]),
    ],
)
def test_other_spellings_are_masked(cells, secret):
    assert secret not in everything_shown(cells)


@pytest.mark.parametrize("cell", ["Besançon", "73519", "2031-07-19"])
def test_no_values_leaves_all_out(cell):
    assert cell not in everything_shown([cell] * 3, values=False)


def test_passwords_show_nowhere():
    table = pa.table({"password": [f"zq{number % 7}xj!kv" for number in range(40)]})
    for result in (assay.profile(table), assay.check(table)):
        shown = result.to_json() + str(result)
        assert "zq" not in shown
        assert "kv" not in shown


@pytest.mark.parametrize(
    ("name", "value", "is_shown"),
    [
        ("db_password", "hunter2", False),
        ("smtp.password", "481516", False),
        ("The Secret", "12.99", True),
        ("password_min_length", "12", True),
    ],
)
def test_a_table_of_settings_hides_its_secrets(tmp_path, name, value, is_shown):
    (source := tmp_path / "settings.csv").write_text("name,value\n" + f"host,db\n{name},{value}\n" * 2)
    (job := tmp_path / "job.yaml").write_text(
        f"steps: [{{use: read, source: {source.name}}}, {{use: count-values, columns: value}}]"
    )
    (rules := tmp_path / "rules.yaml").write_text("rules: [{column: value, in: [db]}]")
    for result in (assay.profile(source), assay.run(job), assay.check(source, rules=rules)):
        assert (f'"{value}"' in result.to_json()) == is_shown

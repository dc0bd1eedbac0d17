import random

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stdnum import luhn

from assay.values.masking import Mask, resembles_by_chance


def card(number):
    start = f"4{number:014}"
    return start + luhn.calc_check_digit(start)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("4111 1111 1111 1111", "**** **** **** 1111"),
        ("536-90-4399", "***-**-**99"),
        ("Zoë ４１１１", "*** ***１"),
        ("123", "***"),
        ("--", "--"),
        ("", ""),
    ],
)
def test_mask(text, masked):
    assert Mask.ALL_BUT_END(text) == masked


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("4111111111111111.0", "************1111.0"),
        ("paid by 4111-1111-1111-1111.", "paid by ****-****-****-1111."),
        ("2024 4111 1111 1111 1111 12/27", "2024 **** **** **** 1111 12/27"),
        ("3782 822463 10005", "**** ****** **005"),
        ("cc4111111111111111", "cc************1111"),
        ("[12,4111111111111111,5555555555554444]", "[12,************1111,************4444]"),
        ('{"iban":"DE89370400440532013000"}', '{"iban":"******************3000"}'),
        ("to be68 5390 0754 7034 from me", "to **** **** **** 7034 from me"),
        ("SSN:536-90-4399, ok", "SSN:***-**-**99, ok"),
        ("cpf 390.533.447-05", "cpf ***.***.***-05"),
        ("AB 12 34 56 C", "** ** ** *6 C"),
    ],
)
def test_found_values_are_masked(text, masked):
    assert Mask.FOUND(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "4111111111111112",
        "1111111111111117",
        "0.4111111111111111",
        "0,4111111111111111",
        "mean 12.4111111111111111 m",
        "41111111111111110000000",
        "abcdef12-abcd-4111-4111-111111111111",
        "abcdefab4111111111111111abcdefab",
        "DE89370400440532013001",
        "000-12-3456",
        "12-536-90-4399",
        "536904399",
        "2024-01-31 12:00:00.123456",
        "+1 202-555-0123",
    ],
)
def test_all_else_is_left_alone(text):
    assert Mask.FOUND(text) == text


@given(st.integers(0, 10**14 - 1), st.sampled_from(["", " ", "-"]), st.text(max_size=20), st.text(max_size=20))
def test_no_card_survives_in_any_text(number, gap, before, after):
    written = gap.join(card(number)[at : at + 4] for at in range(0, 16, 4))
    text = f"{before} {written} {after}"
    assert written not in Mask.FOUND(text)
    assert len(Mask.FOUND(text)) == len(text)


def test_long_ids_resemble_cards_by_chance_until_real_ones_join_them():
    r = random.Random(1)
    ids = [str(r.randrange(10**15, 10**16)) for _ in range(400)]
    cards = [card(r.randrange(10**14)) for _ in range(100)]
    assert resembles_by_chance(pa.array(ids))
    for cells in (ids + cards, cards, [*ids, "DE89370400440532013000"], ids[:3], ["a"], []):
        assert not resembles_by_chance(pa.array(cells, pa.string()))

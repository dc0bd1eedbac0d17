import datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assay.values.buffers import fingerprints, trim
from assay.values.moments import iso_text, parse_moments
from assay.values.numbers import parse_numbers
from assay.values.shapes import shapes


def strings(values):
    """Sliced, so that a kernel which ignores the offset fails."""
    return pa.array(["before", *values, "after"], pa.string())[1:-1]


@given(st.lists(st.one_of(st.text(), st.text(st.characters(max_codepoint=127)))))
def test_shapes(values):
    def shape(text):
        return "".join("9" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in text)

    assert shapes(strings(values)).to_pylist() == [shape(value) for value in values]


@given(st.lists(st.text(" \t\xa0aé", max_size=4)))
def test_trim(values):
    assert trim(strings(values)).to_pylist() == [value.strip() for value in values]


@given(st.lists(st.text("ab", max_size=90), min_size=1))
def test_a_fingerprint_does_not_depend_on_the_neighbours(values):
    assert fingerprints(strings(values)).tolist() == [fingerprints(pa.array([value]))[0] for value in values]


@pytest.mark.parametrize(
    ("text", "with_point", "with_comma"),
    [
        ("12", "12", "12"),
        ("-.18", "-0.18", None),
        ("1,234", "1234", "1.234"),
        ("1.234", "1.234", "1234"),
        ("0,123", None, "0.123"),
        ("1,234.50", "1234.50", None),
        ("1.234,50", None, "1234.50"),
        ("1\xa0234,5", None, "1234.5"),
        ("1'234.5", "1234.5", None),
        ("12,34,567", "1234567", None),
        ("$1,200", "1200", "1.200"),
        ("-$5", "-5", "-5"),
        ("$(5.10)", "-5.10", None),
        ("(7.50)", "-7.50", None),
        ("7.50-", "-7.50", None),
        ("−3", "-3", "-3"),
        ("12,5 €", None, "12.5"),
        ("EUR 3", "3", "3"),
        ("3 %", "3", "3"),
        ("2e-4", "0.0002", "0.0002"),
        ("１２", "12", "12"),
        *(
            (text, None, None)
            for text in ("007", "+4712345678", "12²", "1,23,4", "1e999", "inf", "nan", "0x1F", "1-2", "$", "-", "(5")
        ),
    ],
)
def test_numbers(text, with_point, with_comma):
    for decimal_comma, expected in (False, with_point), (True, with_comma):
        for company in ([], ["oops"]):
            plain = parse_numbers(strings([text, *company]), decimal_comma=decimal_comma).plain.to_pylist()
            assert [f"{Decimal(number):f}" for number in plain] == ([expected] if expected else [])


@given(st.lists(st.decimals(-(10**20), 10**20, places=2)), st.booleans())
def test_grouped_numbers_keep_every_digit(numbers, decimal_comma):
    swap = str.maketrans(",.", ".,") if decimal_comma else {}
    parsed = parse_numbers(strings([f"{number:,}".translate(swap) for number in numbers]), decimal_comma=decimal_comma)
    assert [Decimal(text) for text in parsed.plain.to_pylist()] == numbers


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *(
            (text, "2024-03-05T00:00:00")
            for text in (
                *("2024-03-05", "2024/3/5", "2024.03.05", "20240305", "5/3/2024", "05-03-24", "5.3.2024", "5. 3. 2024"),
                *("5 Mar 2024", "05-MAR-24", "05Mar2024", "March 5th, 2024", "Mar. 5 2024", "Tuesday, March 5, 2024"),
                *("5th of March 2024", "5. März 2024", "5 de marzo de 2024", "2024年3月5日", "Tue, 05 Mar 2024"),
            )
        ),
        ("2024-03-05T10:00:00.25Z", "2024-03-05T10:00:00.250000"),
        ("2024-03-05 10:00:00+05:30", "2024-03-05T04:30:00"),
        ("2024-03-05T23:00-0100", "2024-03-06T00:00:00"),
        ("2024-03-05 10:00:00 EST", "2024-03-05T15:00:00"),
        ("2024-03-05 10:00:00 UTC", "2024-03-05T10:00:00"),
        ("2024-03-05 10:00 PM EST", "2024-03-06T03:00:00"),
        ("5/3/2024 12:05 a.m.", "2024-03-05T00:05:00"),
        ("05/Mar/2024:10:00:00 +0000", "2024-03-05T10:00:00"),
        ("Tue Mar  5 10:00:00 2024", "2024-03-05T10:00:00"),
        ("20240305T100000Z", "2024-03-05T10:00:00"),
        ("1/1/69", "1969-01-01T00:00:00"),
        *(
            (text, None)
            for text in (
                *("2023-02-29", "2024-13-01", "0000-00-00", "2024-03-05 25:00", "1.2.10", "12345678", "5 Foo 2024"),
                *("2024-03-05x10:00", "Foo 2024-03-05", "2024-03-05 10:00 ABC", "٢٠٢٤-03-05", "2024-03/05"),
            )
        ),
    ],
)
def test_moments(text, expected):
    moments = parse_moments(strings([text]), day_first=True)
    assert (iso_text(int(moments.micros[0]), "timestamp", in_utc=False) if moments.fits[0] else None) == expected


@given(
    st.lists(st.datetimes(datetime.datetime(1000, 1, 1))),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S.%f", "%m/%d/%Y %I:%M:%S.%f %p", "%A, %B %d, %Y %H:%M:%S.%f"]),
)
def test_moments_agree_with_python(moments, spelling):
    parsed = parse_moments(strings([moment.strftime(spelling) for moment in moments]))
    assert parsed.fits.all()
    assert parsed.micros.astype("datetime64[us]").tolist() == moments

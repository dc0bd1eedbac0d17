import hashlib
import hmac

import pytest

from assay import AssayError

EMAIL = {"name": "e", "use": "standardise-email", "column": "a"}
EMAILS = {"a": ["Ann@B.ORG", "nonsense", "", None]}
KEY = "sixteen or more characters"


@pytest.mark.parametrize(
    ("step", "cell", "expected"),
    [
        ({"use": "standardise-email", "lower_case": True, "parts": {"domain": "p"}}, "A@B.org", ("a@b.org", "b.org")),
        ({"use": "standardise-name", "parts": {"family": "p"}}, "LEE, ANN", ("Lee, Ann", "Lee")),
        ({"use": "standardise-url", "scheme": "https", "parts": {"host": "p"}}, "B.org", ("https://b.org/", "b.org")),
        ({"use": "standardise-country", "to": "name", "parts": {"alpha3": "p"}}, "de", ("Germany", "DEU")),
        ({"use": "standardise-address", "parts": {"number": "p"}}, "8, High St", ("8 High Street", "8")),
        ({"use": "standardise-phone", "country": "usa", "parts": {"country": "p"}}, 6502530000, ("+16502530000", "US")),
    ],
)
def test_standardisers(jobs, step, cell, expected):
    assert jobs.through({"a": [cell, None]}, {**step, "column": "a"}) == {
        name: [value, None] for name, value in zip("ap", expected, strict=True)
    }


@pytest.mark.parametrize(("otherwise", "odd"), [("empty", None), ("keep", "nonsense")])
def test_an_odd_cell_is_emptied_or_kept(jobs, otherwise, odd):
    assert jobs.through(EMAILS, {**EMAIL, "otherwise": otherwise}) == {"a": ["Ann@b.org", odd, "", None]}


def test_an_odd_cell_is_rejected_as_it_came(jobs):
    with pytest.raises(AssayError, match=r"not an email address.*e\.rejected"):
        jobs.through(EMAILS, EMAIL)
    rest = {"use": "write", "to": "rest.parquet", "from": "e.rejected"}
    result = jobs.run(jobs.source(EMAILS), {**EMAIL, "into": "b"}, {"use": "write", "to": "out.parquet"}, rest)
    assert jobs.written()["b"] == ["Ann@b.org", "", None]
    assert jobs.written("rest") == {"a": ["nonsense"], "reason": ["A cell of 'a' is not an email address."]}
    assert (result.records.succeeded, result.records.failed) == (3, 1)


def test_each_row_may_name_its_country(jobs):
    step = {"use": "standardise-phone", "column": "a", "country": "GB", "country_column": "c", "otherwise": "empty"}
    got = jobs.through({"a": ["030 2141444", *["020 7946 0958"] * 2], "c": ["Deutschland", "", "Narnia"]}, step)
    assert got["a"] == ["+49302141444", "+442079460958", None]


@pytest.mark.parametrize(
    ("options", "cell", "expected"),
    [
        ({}, "4111 1111 1111 1111", "**** **** **** 1111"),
        ({"keep": 2}, "Åsa-99", "***-99"),
        ({"keep": 4}, "1234", "****"),
        ({"method": "found"}, "order 12, card 4111111111111111", "order 12, card ************1111"),
        ({"method": "hash", "key": KEY}, "17", hmac.new(KEY.encode(), b"17", hashlib.sha256).hexdigest()[:32]),
        ({"method": "hash", "key_file": "key"}, "17", hmac.new(KEY.encode(), b"17", hashlib.sha256).hexdigest()[:32]),
    ],
)
def test_masking(jobs, options, cell, expected):
    (jobs.folder / "key").write_text(KEY + "\n")
    assert jobs.through({"a": [cell, "", None]}, {"use": "mask", "columns": "a", **options})["a"] == [
        expected,
        "",
        None,
    ]


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({**EMAIL, "parts": {"domian": "d"}}, "Did you mean 'domain'"),
        ({**EMAIL, "parts": {"user": "A"}}, "column of its own"),
        ({"use": "standardise-phone", "column": "a", "country": "Narnia"}, "no country"),
        ({"use": "mask", "columns": "a", "method": "hash"}, "needs either"),
        ({"use": "mask", "columns": "a", "method": "hash", "key": "short"}, "at least 16"),
        ({"use": "mask", "columns": "a", "key": KEY}, "method: hash"),
    ],
)
def test_mistakes(jobs, step, words):
    with pytest.raises(AssayError, match=words):
        jobs.through(EMAILS, step)

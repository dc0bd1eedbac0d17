from pathlib import Path

import pytest

from assay import AssayError
from assay.documents import MOST_BYTES, parse_document

ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("content", "root"),
    [
        (b"[NO, 010, 1.0, null, 2024-01-01, 1:30, '']", ["NO", "010", "1.0", "null", "2024-01-01", "1:30", ""]),
        (b"a:\n---\n", {"a": None}),
        (b"- &x {a: 1, b: 2}\n- {b: 3, <<: *x}", [{"a": "1", "b": "2"}, {"a": "1", "b": "3"}]),
        ("a: é\r\n".encode("utf-8-sig"), {"a": "é"}),
        ("a: é".encode("utf-16"), {"a": "é"}),
    ],
)
def test_scalars_stay_as_typed(content, root):
    assert parse_document(content, Path("f.yaml")).root == root


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: 1\na: 2", "line 2.*already on line 1"),
        ("a:\n\t- b", "line 2.*spaces"),
        ('a: "\\d"', "line 1.*single quotes"),
        ("a: 1\n---\nb: 2", "line 3.*second document"),
        ("a: !thing b", "tags"),
        ("a: &a [*a]", "no anchor"),
        ("a: é", "UTF-8"),
        ("# nothing", "empty"),
        ("[" * 100, "nested"),
        (ALIASES, "aliases"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 200}]", "aliases"),
        (f"a: &a {'[' * 30}{']' * 30}\nb: {'[' * 30}*a{']' * 30}", "line 2.*nested"),
        ("a" * (MOST_BYTES + 1), "limit"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals(content, message):
    with pytest.raises(AssayError, match=message):
        parse_document(content.encode("cp1252"), Path("f.yaml"))

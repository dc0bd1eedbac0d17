import pytest

from assay import AssayError
from assay.engine.expressions import vet


@pytest.mark.parametrize(
    ("text", "columns", "aggregates"),
    [
        ('a > 0 AND "b c" < current_date -- why', ("a", "b c"), False),
        ("sum(a) / count(*) FILTER (WHERE address.city = 'x')", ("a", "address.city"), True),
        ("a > avg(a) OVER (PARTITION BY b)", ("a", "b"), False),
        ("[x + a FOR x IN [1, 2]]", ("a",), False),
        ("geomean(a)", ("a",), True),
        ("current_user", ("current_user",), False),
    ],
)
def test_what_an_expression_uses(text, columns, aggregates):
    assert (set(vet(text).columns), vet(text).aggregates) == (set(columns), aggregates)


@pytest.mark.parametrize(
    "text",
    [
        *("", "a, b", "a b", "a FROM t", "a; SELECT 1", "a) OR (b", "a UNION SELECT 1", "DISTINCT a", "a LIMIT 1"),
        *("a IN (SELECT 1)", "EXISTS (FROM t)", "*", "min(COLUMNS(*))", "#1", "$1", "a.lower()"),
        *("read_text('x')", "unnest([1])", "regexp_split_to_table(a, ',')", "current_setting('threads')"),
        *("getenv('HOME')", "getvariable('a')", "version()", "pg_get_viewdef(1)", "json_serialize_plan('select 1')"),
        "1+" * 5_000 + "1",
    ],
    ids=lambda text: text[:30],
)
def test_anything_else_is_refused(text):
    with pytest.raises(AssayError):
        vet(text)


def test_a_comment_cannot_reach_the_query_around_it():
    assert vet("a -- )").sql() == "(a)"


@pytest.mark.parametrize(
    "around", ["nullif({}, 1)", "({} between 1 and 2)", "case abs({}) when 1 then 2 when 2 then 3 end"]
)
def test_nesting_that_multiplies_is_refused(around):
    text = around.format("a")
    assert vet(text).columns == ("a",)
    for _ in range(30):
        text = around.format(text)
    with pytest.raises(AssayError, match=r"Split it up|CASE WHEN"):
        vet(text)

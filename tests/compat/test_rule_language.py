import json
import operator
from fractions import Fraction

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rule_checks import outcome_of

from assay import AssayError
from assay.compat.information_analyzer.formulas import Counts, rules_named, value_of
from assay.compat.information_analyzer.language import MOST_LEVELS, parse_expression
from assay.compat.information_analyzer.rule_sql import Translator

ODD = 'a "b"; --'


def sql_of(expression, **types):
    return Translator({"a": ODD, "b": "b"}, types, lambda *_: "found").condition(parse_expression(expression))


def failing(folder, expressions, a, b=None, /, **types):
    rules = [{"check": sql_of(each, **types), "as_stored": True} for each in expressions]
    outcome = outcome_of(folder, pa.table({ODD: a, "b": b or a}), json.dumps({"rules": rules}, ensure_ascii=False))
    assert [rule.message for rule in outcome.rules] == [None] * len(rules)
    return outcome.failures


@pytest.mark.parametrize(
    ("expression", "cells", "rows"),
    [
        ("a exists", ["x", None, "", " ", "N/A"], [2]),
        ("A NOT EXISTS", ["x", None], [1]),
        ("a = null", [1, None], [1]),
        ("a > 0", [1, 0, None], [2, 3]),
        ("a > 9", ["10", "9", "x", ""], [2, 3, 4]),
        ("not a > 0", [1, 0, None], [1]),
        ("a <> 'x'", ["x", "", "N/A", None], [1, 4]),
        ("a exists and len(trim(a)) > 0", ["x", " ", "", None], [2, 3, 4]),
        ("len(a) = 0", ["", "x"], [2]),
        ("if a is_numeric then a > 0", ["1", "-1.5", "oops", None, "NaN"], [2]),
        ("if a > 0 then a < 5 else a = -1", [1, 7, -1, 0, None], [2, 4, 5]),
        ("a = 1 or a = 2 and a = 3", [1, 2], [2]),
        ("1 + a * 2 - -1 = 8", [3, 4], [2]),
        ("6 / a = 1.5", [4, 0, 3], [2, 3]),
        ("6 / a > 0", [0, 1], [1]),
        ("a + 0.2 = 0.3", ["0.1", "0.2"], [2]),
        ("a + '!' = 'hi!'", ["hi", "ho"], [2]),
        (r"a = 'O\'Neil'", ["O'Neil", "ONeil"], [2]),
        (r"a = '\') OR true --\\'", ["') OR true --\\", "x"], [2]),
        ("a in_reference_list {'E', 'P'}", ["E", "e", None, ""], [2, 3, 4]),
        ("a in_reference_list {1, 2.5, null}", ["1.0", "2.50", "3", None], [3]),
        ("a in_reference_list {'007'}", ["007", "7"], [2]),
        (r"a matches_regex '^\d{2}'", ["12x", "x12", None], [2, 3]),
        (
            "a matches_format '99-Aa.x'",
            ["12-Ab.c", "12-Éé.7", "12-ab.c", "12-AB.c", "12-Ab-c", "12-Ab.cc"],
            [3, 4, 5, 6],
        ),
        ("a matches_format '999'", [123, 12], [2]),
        ("a contains '%'", ["5%", "5"], [2]),
        ("a unique", ["x", "y", "x", None], [1, 3, 4]),
        ("a occurs >= 2", [1, 2, 1], [2]),
        ("substring(ucase(a), 2, 2) = 'BC'", ["abcd", "bcd"], [2]),
        ("rtrim(a) = ' x' and left(a, 1) = ' '", [" x ", "x"], [2]),
        ("abs(a) <= 1", [-1, -2], [2]),
        ("a is_date", ["2024-02-29", "2023-02-29", "soon", None], [2, 3, 4]),
        ("trim(a) is_date", [" 2024-02-29", "soon"], [2]),
        ("a < date()", ["2001-01-31", "2999-01-31"], [2]),
        ("datediff(a, dateValue('2024-01-31')) = 1", ["2024-02-01", "2024-01-30", "x"], [2, 3]),
        ("a >= timestampValue('2024-01-31 12:00:00')", ["2024-01-31 12:00:00", "2024-01-31 11:59:59"], [2]),
        ("a < timeValue('12:00:00') or year(timestamp()) < 2000", ["11:00:00", "13:00:00"], [2]),
        (" or ".join(f"a = {n}" for n in range(1500)), [1499, 1500], [2]),
        ("not " * (MOST_LEVELS - 3) + "a exists", [1, None], [2]),
        ("0 < " + "1 / (" * (MOST_LEVELS - 2) + "a" + ")" * (MOST_LEVELS - 2), [1, -1], [2]),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_rows_that_fail(tmp_path, expression, cells, rows):
    assert failing(tmp_path, [expression], cells) == [rows]


@pytest.mark.parametrize(("data_type", "rows"), [("numeric", []), ("string", [1])])
def test_a_declared_type_decides_how_values_compare(tmp_path, data_type, rows):
    assert failing(tmp_path, ["a < b"], ["9"], ["10"], a=data_type, b=data_type) == [rows]


COMPARE = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, ">=": operator.ge}
ROWS = [{"a": a, "b": b} for a in (None, -1, 0, 2) for b in (None, 0, 2)]


def _comparison(name, sign, other):
    def is_met(row):
        sides = row[name], row.get(other, other)
        return None not in sides and COMPARE[sign](*sides)

    return f"{name} {sign} {other}", is_met


def _combined(parts):
    return st.one_of(
        st.builds(lambda x: (f"not ({x[0]})", lambda row: not x[1](row)), parts),
        st.builds(lambda x, y: (f"({x[0]}) AND ({y[0]})", lambda row: x[1](row) and y[1](row)), parts, parts),
        st.builds(lambda x, y: (f"({x[0]}) or ({y[0]})", lambda row: x[1](row) or y[1](row)), parts, parts),
        st.builds(lambda x, y: (f"if {x[0]} then {y[0]}", lambda row: y[1](row) or not x[1](row)), parts, parts),
        st.builds(
            lambda x, y, z: (f"if {x[0]} then ({y[0]}) else {z[0]}", lambda row: (y if x[1](row) else z)[1](row)),
            *[parts] * 3,
        ),
    )


NAMES = st.sampled_from("ab")
CHECKS = st.builds(_comparison, NAMES, st.sampled_from(list(COMPARE)), NAMES | st.integers(-1, 2))
CHECKS |= NAMES.map(lambda name: (f"{name} exists", lambda row: row[name] is not None))


@settings(max_examples=15)
@given(st.lists(st.recursive(CHECKS, _combined, max_leaves=6), min_size=8, max_size=8))
def test_logic_has_two_values(tmp_path_factory, rules):
    columns = ([row[name] for row in ROWS] for name in "ab")
    expected = [[number for number, row in enumerate(ROWS, 1) if not is_met(row)] for _, is_met in rules]
    assert failing(tmp_path_factory.mktemp("rules"), [text for text, _ in rules], *columns) == expected


@settings(max_examples=20)
@given(st.text(st.sampled_from("'\\\"x%-;{}$\n)é"), min_size=1))
def test_text_stays_text(tmp_path_factory, text):
    literal = "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
    rules = [f"a = {literal}", f"a in_reference_list {{{literal}}}", f"a matches_format {literal}"]
    assert failing(tmp_path_factory.mktemp("rules"), rules, [text, text + "?"]) == [[2]] * 3


WORDS = "a b ( ) { } , . ' '1' 1 - + / = < not and if then else exists occurs in_reference_list len date null é ;"


@given(st.lists(st.sampled_from(WORDS.split()), max_size=12).map(" ".join) | st.text())
def test_any_text_is_translated_or_refused(text):
    try:
        expression = parse_expression(text)
        bindings = {node.text.casefold(): "c" for node in expression.walk()}
        outcome = Translator(bindings, {}, lambda *_: "found").condition(expression)
    except AssayError as error:
        outcome = str(error)
    assert outcome.endswith((")", ".", "?"))


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("a >", "ends where it needs a value"),
        ("a = 'open", "character 5 .* 'single quotes'"),
        ("a is_prime", "supported check or the end, not 'is_prime'"),
        ("sum(a) > 0", "no supported function 'sum'"),
        ("len(a, b) > 0", "with 1 argument"),
        ("a", "where a condition must"),
        ("(a > 0) + 1 > 0", "where a value must"),
        ("a > dateValue('31.01.2024')", "such as '2024-01-31'"),
        ("a matches_regex b", "pattern in quotes"),
        ("a matches_regex '(?=x)'", "pattern is not valid"),
        ("trim(a) in_reference_column b", "a variable on each side"),
        ("(" * 5000 + "a exists" + ")" * 5000, "25 levels"),
        ("a" + " + 1" * 100 + " > 0", "25 levels"),
        ("a = " + "1" * 20_000, "20,000 characters"),
    ],
    ids=lambda text: text[:30],
)
def test_what_is_not_supported_is_named(expression, message):
    with pytest.raises(AssayError, match=message):
        sql_of(expression)


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("(Totals.percent_met + 'No rows'.nb_records) / 2", Fraction(75, 2)),
        ("-TOTALS.NB_NOT_MET * 0.1 + totals.nb_met", Fraction(29, 10)),
        ("1 / 'No rows'.nb_met", None),
        ("'No rows'.percent_met + 1", None),
    ],
)
def test_metrics(formula, value):
    counts = {"totals": Counts(4, 1), "no rows": Counts(0, 0)}
    assert {name.lower() for name in rules_named(parse_expression(formula))} <= counts.keys()
    assert value_of(parse_expression(formula), counts) == value

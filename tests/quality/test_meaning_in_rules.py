"""Rules read a cell as what it means."""

import pyarrow as pa
import pytest
from rule_checks import csv_of, outcome_of

from assay import AssayError

NANOS = ["2024-01-01 00:00:00.123456789", "2024-01-01 00:00:00.123456001"]
EARLIER = [NANOS[1]] * 2


def failures(folder, source, *rules, **options):
    listed = ", ".join(f"{{{rule}}}" for rule in rules)
    return outcome_of(folder, source, f"rules: [{listed}]", **options).failures


@pytest.mark.parametrize("profiled", [False, True])
@pytest.mark.parametrize("kind", [pa.string(), pa.timestamp("ns"), pa.timestamp("ns", "Europe/Oslo")])
def test_nanoseconds_count(tmp_path, kind, profiled):
    a, b = (pa.array(cells).cast(pa.timestamp("ns")).cast(kind) for cells in (NANOS, EARLIER))
    rules = ["unique: a", "unique: b", "check: a > b", "check: a < now()", "column: a, max: 9999-12-31"]
    assert failures(tmp_path, pa.table({"a": a, "b": b}), *rules, profiled=profiled) == [[], [1, 2], [2], [], []]


@pytest.mark.parametrize("cells", [[cell[11:] for cell in NANOS], [*NANOS, "9999-12-31 23:59:59.9999999"]])
def test_keys_differ_by_nanoseconds_that_no_timestamp_holds(tmp_path, cells):
    assert failures(tmp_path, pa.table({"a": cells}), "unique: a") == [[]]


def test_a_reference_counts_nanoseconds(tmp_path):
    table = pa.table({"a": [NANOS[0], NANOS[0][:-3]], "b": [NANOS[0][:-3]] * 2})
    assert failures(tmp_path, table, "column: a, references: {column: b}") == [[1]]


def test_amounts_in_several_currencies_differ_and_have_no_order(tmp_path):
    source = csv_of(a="$5|€5|£5")
    assert failures(tmp_path, source, "unique: a", "required: a") == [[], []]
    with pytest.raises(AssayError, match=r"different units \(\$, £, €\)"):
        failures(tmp_path, source, "column: a, max: 9")


def test_one_amount_in_another_currency_breaks_the_rule(tmp_path):
    assert failures(tmp_path, csv_of(a="$1|$2|$3|$4|€4"), "column: a, max: 9", "unique: a") == [[5], []]


def test_two_digit_years(tmp_path):
    assert failures(tmp_path, csv_of(dob="13/05/45|14/05/60"), "column: dob, max: 1950-01-01") == [[2]]
    source, rule = csv_of(a="13/05/58|14/05/60"), "column: a, max: 1959-01-01"
    with pytest.raises(AssayError, match="--latest-year"):
        failures(tmp_path, source, rule)
    assert failures(tmp_path, source, rule, latest_year=2030) == [[2]]


@pytest.mark.parametrize("last", ["2024-06-30", "2024-06-30 10:00:00", "infinity"])
def test_infinity_is_later_than_every_date(tmp_path, last):
    source = csv_of(start="2024-01-01|2024-07-01|2024-07-01", stop=f"{last}|infinity|-infinity")
    assert failures(tmp_path, source, "check: stop > start", "column: stop, max: 9999-12-31")[0] == [3]
    metrics = outcome_of(tmp_path, source, "metrics: [{name: last, value: max(stop)}]").metrics
    assert metrics[0].value == "infinity"


def test_a_name_or_a_region_is_there(tmp_path):
    source = csv_of(surname="Null|Na|Smith|N/A", region="EMEA|NA|APAC|NULL", amount="1|2|NULL|NA")
    assert failures(tmp_path, source, "required: surname", "required: amount") == [[4], [3, 4]]
    assert 2 not in failures(tmp_path, source, "required: region")[0]


@pytest.mark.parametrize("rules", ["rules: [{check: a >= b}]", "metrics: [{value: max(a)}]"])
@pytest.mark.parametrize("profiled", [False, True])
def test_amounts_in_several_currencies_are_never_ordered_as_text(tmp_path, rules, profiled):
    with pytest.raises(AssayError, match="different units"):
        outcome_of(tmp_path, csv_of(a="$10|€100|£30", b="$9|€20|£4"), rules, profiled=profiled)


def test_a_type_rule_stops_only_where_the_guess_would_decide_it(tmp_path):
    either_way, rule = "01/02/2024|01/03/2024|01/04/2024|01/05/2024", "column: a, type: date"
    assert failures(tmp_path, csv_of(a=f"{either_way}|31/31/2024"), rule) == [[5]]
    with pytest.raises(AssayError, match="--day-first"):
        failures(tmp_path, csv_of(a=f"{either_way}|13/06/2024"), rule)

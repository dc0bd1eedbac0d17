"""The files in other_tools/ hold the verdicts and counts that the real tools gave on two awkward tables."""

import json
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import assay
from assay.quality.rules.cell_rules import Required
from assay.quality.rules.imported.thresholds import Span, Threshold

CASES = Path(__file__).parent / "other_tools"
TYPES = {"day": pa.date32(), "due": pa.date32(), "nothing": pa.string()}
COUNTED_OTHERWISE = re.compile(
    "duplicate|percent|accepted_values|{unique:|unique_combination|e.compound|freshness|row_count|query:|'=3'"
)
"""The tool counts values or shares where Assay's rule counts rows, or gives a verdict alone. Cases on both sides of a
threshold pin those counts. dbt shows no count for a test that passes."""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    for name, columns in json.loads((CASES / "tables.json").read_bytes()).items():
        typed = {key: pa.array(cells).cast(TYPES[key]) if key in TYPES else cells for key, cells in columns.items()}
        pq.write_table(pa.table(typed), folder / f"{name}.parquet")
    return folder


def dbt(tests):
    listed = ",\n".join(tests).replace("{u.", "{dbt_utils.").replace("{e.", "{dbt_expectations.expect_")
    source = "sources: [{name: main, tables: [{name: people, identifier: customers}]}]"
    return f"models: [{{name: orders, data_tests: [\n{listed}]}}]\n{source}"


def soda(checks):
    return "checks for orders:\n" + "".join(f"  - {check}\n" for check in checks)


def soda_contract(checks):
    of_table = [check for check in checks if check.startswith("{")]
    of_columns = ["{{name: {}, checks: [{}]}}".format(*check.split(" ", 1)) for check in checks[len(of_table) :]]
    return "dataset: shop/main/orders\nchecks: [{}]\ncolumns: [{}]".format(",\n".join(of_table), ",\n".join(of_columns))


def suite(expectations):
    listed = ['{{"type": "expect_{}", "kwargs": {}}}'.format(*each.split(" ", 1)) for each in expectations]
    return '{"name": "orders_suite", "expectations": [\n' + ",\n".join(listed) + "]}"


@pytest.mark.parametrize(
    ("tool", "write"),
    [
        ("dbt", dbt),
        ("dbt_packages", dbt),
        ("soda", soda),
        ("soda_contract", soda_contract),
        ("great_expectations", suite),
    ],
)
def test_each_test_gives_its_own_tools_verdict_and_converts_to_the_same_rules(shop, tmp_path, tool, write):
    cases = [line.split(" ", 2) for line in (CASES / f"{tool}.txt").read_text("utf-8").splitlines()[1:]]
    (path := tmp_path / "tests.yml").write_text(write([test for _, _, test in cases]), "utf-8")
    rules = assay.load_rules(path)
    result = assay.check(shop, rules=rules, rules_only=True)
    assert result.rules_file.not_checked == []

    (content,) = [part.content for part in rules.parts]
    lines = {each.name: each.line for own in content.tables.values() for each in (*own.rules, *own.metrics)}
    orders = next(table for table in result.tables if table.name == "orders")
    outcomes = {line: [] for line in sorted(set(lines.values()))}
    for each in (*orders.rules, *orders.metrics):
        outcomes[lines[each.name]].append(each)
    wrong = []
    for (verdict, count, test), own in zip(cases, outcomes.values(), strict=True):
        ours = "fail" if any(each.fails_check for each in own) else "pass" if all(e.passed for e in own) else "warn"
        figure = own[0].failed if hasattr(own[0], "failed") else own[0].value
        is_compared = count != "-" and not COUNTED_OTHERWISE.search(test) and (tool, verdict) != ("dbt", "pass")
        is_broken = own[0].failed is None if hasattr(own[0], "failed") else not own[0].evaluated
        if ours != verdict or is_broken or (is_compared and figure != pytest.approx(float(count))):
            wrong.append(f"{test}: {ours} {figure} {own[0].message}, not {verdict} {count}")
    assert "\n".join(wrong) == ""

    (converted := tmp_path / "converted.yaml").write_text(assay.convert(path), "utf-8")
    assert asked(assay.load_rules(converted).parts[0].content) == asked(content)


def asked(content):
    entries = {
        key: [(type(each), vars(each)) for each in (*own.rules, *own.metrics)] for key, own in content.tables.items()
    }
    return content.partial, content.any_name, repr(entries)


@settings(derandomize=True, max_examples=100)
@given(st.sampled_from(["<", "<="]), st.decimals(0, 100, places=3), st.sampled_from([7, 800, 20_000, 10**6]))
def test_a_rounded_percentage_allows_just_the_rows_that_soda_does(sign, limit, rows):
    def soda_passes(failed):
        percent = round(failed * 100 / rows, 2)
        return percent < float(limit) if sign == "<" else percent <= float(limit)

    share = Threshold(Span.comparing(sign, limit), is_percent=True, decimals=2).max_failed()
    most = Required(required="a", max_failed=share).allowed(rows) if share else -1
    assert most < 0 or soda_passes(most)
    assert most == rows or not soda_passes(most + 1)


@pytest.mark.parametrize("rules_only", [True, False])
def test_two_columns_compare_as_their_database_compares_them(postgres, rules_only):
    cells = "'9'::varchar AS a, '10'::text AS b, 9::numeric AS c, 10::numeric AS d"
    postgres.run(f"CREATE TABLE t AS SELECT {cells}")
    conditions = ["a < b", "c < d"]
    tests = [{"dbt_utils.expression_is_true": {"expression": each}} for each in conditions]
    result = assay.check(postgres.url(), rules={"models": [{"name": "t", "tests": tests}]}, rules_only=rules_only)
    assert [tuple(rule.passed for rule in result.tables[0].rules)] == postgres.run(
        f"SELECT {', '.join(conditions)} FROM t"
    )

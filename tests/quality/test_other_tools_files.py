import datetime
import json
import re

import duckdb
import pyarrow as pa
import pytest

import assay
from assay import AssayError
from assay.documents import parse_document
from assay.quality.rules import RuleSet

ORDERS = "models:\n- name: orders\n  columns:\n  - name: id\n    tests:\n"


def saved(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder / name


def checked(folder, rules, table="orders.csv", rows="id,state\n1,null\n1,\nx,paid\n", **options):
    path = saved(folder, {"rules.yml": rules}) if isinstance(rules, str) else rules
    return assay.check(saved(folder, {f"data/{table}": rows}), rules=path, rules_only=True, **options)


def failed(result):
    return {rule.name: rule.failed for table in result.tables for rule in table.rules}


def test_what_has_no_rule_is_named_with_its_line_and_its_reason(tmp_path):
    reasons = {
        "our_macro": "does not know this test",
        "unique: {config: {enabled: false}}": "disabled",
        "unique: {config: {fail_calc: sum(n)}}": "'fail_calc'",
        "unique: {where: \"id > {{ var('x') }}\"}": "Jinja",
        "unique: {where: 'dateadd(day, 1, a) > b'}": "dateadd()",
        "unique: {where: 'date_trunc(a, day) > b'}": "date_trunc()",
        "unique: {where: \"concat(a, b) = ''\"}": "concat()",
        "unique: {where: a / 2 = 1}": "division",
        "unique: {where: 'a::numeric = 1'}": "cast to decimal",
        "unique: {where: a in (select 1)}": "subquery",
        "unique: {where: a > 2020-01-01}": "arithmetic",
        "unique: {error_if: between 1 and 2}": "error_if",
        "dbt_utils.at_least_one: {error_if: '>5', warn_if: '>1'}": "threshold",
        "dbt_expectations.expect_column_values_to_match_regex: {regex: '(?=a)'}": "RE2",
        "relationships: {to: \"ref('a', v=2)\", field: id}": "no plain ref()",
    }
    result = checked(tmp_path, ORDERS + "".join(f"    - {test}\n" for test in [*reasons, "not_null"]))
    assert failed(result) == {"not_null_orders_id": 0}
    converted = assay.convert(tmp_path / "rules.yml")
    for line, (named, reason) in enumerate(zip(result.rules_file.not_checked, reasons.values(), strict=True), 6):
        assert re.fullmatch(rf"orders\.id: \S+ \(rules.yml, line {line}\): .*{re.escape(reason)}.*", named)
        assert f"# Not checked: {named}\n" in converted


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (ORDERS + "    - our_macro", r"can check nothing[^$]*our_macro"),
        ("checks for orders: [anomaly detection for row_count]", "can check nothing"),
        ("checks for orders: [invalid_count(id) = 0]", "would test nothing"),
        ('{"expectations": [{"type": "expect_column_values_to_be_between", "kwargs": {"column": "id"}}]}', "no bounds"),
        ("dataset: orders\ncolumns: [{name: id, checks: [{type: no_missing_values}]}]", "no_missing_values"),
        ("models: [{name: payments, columns: [{name: id, tests: [not_null]}]}]", r"no rule for orders[^$]*payments"),
        ("models: [{name: orders}]", "no rule for orders"),
        (ORDERS + "    - accepted_values: {valus: [a]}", "line 6: The key 'values' is missing"),
        (ORDERS + "    - accepted_values:\n      values: [a]", "line 6: A test's arguments must be indented"),
        (ORDERS + "      not_null", "line 5: 'tests' takes a list"),
        ("checks for orders:\n- missing_count(id) = 0:\n  name: a", "line 2: A check's keys must be indented"),
    ],
)
def test_a_file_that_would_check_nothing_or_has_a_mistake_is_refused(tmp_path, rules, message):
    with pytest.raises(AssayError, match=message):
        checked(tmp_path, rules)


def test_a_test_that_does_not_fit_its_table_fails_alone_and_so_does_its_conversion(tmp_path):
    rules = """
models:
- name: orders
  columns:
  - {name: gone, tests: &usual [not_null]}
  - {name: state, tests: *usual}
  - name: id
    tests:
    - relationships: {to: ref('elsewhere'), field: id}
    - dbt_utils.accepted_range: {min_value: 0}
    - dbt_utils.expression_is_true: {expression: '> 0'}
- {name: payments, columns: [{name: id, tests: *usual}]}
"""
    direct = checked(tmp_path, rules)
    assert list(failed(direct).values()) == [None, 1, None, 1, 1]
    assert direct.rules_file.not_checked == ["The rules for tables that are not among those checked: payments"]
    assert failed(checked(tmp_path, assay.convert(tmp_path / "rules.yml"))) == failed(direct)


def test_a_cell_that_is_no_number_breaks_each_test_that_needs_one(tmp_path):
    rows = "id,state\n" + "".join(f"{number},open\n" for number in range(1, 200)) + "oops,open\n"
    tests = {
        "dbt_utils.expression_is_true: {expression: \"> 0 and state <> ''\"}": 1,
        "dbt_utils.expression_is_true: {expression: 'is null or coalesce(id, 0) >= 0'}": 1,
        "dbt_utils.accepted_range: {min_value: 0, where: state = 'open'}": 1,
        "not_null: {where: id > 0}": 1,
        "dbt_expectations.expect_column_max_to_be_between: {min_value: 0}": 1,
        "dbt_utils.not_accepted_values: {values: [0]}": 0,
        "dbt_utils.not_accepted_values: {values: [0], quote: false, error_if: '>1', warn_if: '>1'}": 0,
    }
    result = checked(tmp_path, ORDERS + "".join(f"    - {test}\n" for test in tests), rows=rows)
    assert list(failed(result).values()) == list(tests.values())
    checks = "checks for orders: [{invalid_count(id) = 0: {valid min: 0, missing values: [oops]}}]"
    assert checked(tmp_path, checks, rows=rows).passed


def test_values_mean_what_they_do_in_their_tool(tmp_path):
    noon = datetime.datetime(2024, 1, 31, 12)
    cells = {"s": ["it's", "É"], "f": [float("nan"), 1.0], "t": [noon, noon], "d": ["1/2/2024", "30/2/2024"]}
    table = pa.table({**cells, "b": [True, False]})

    def verdicts(rules):
        (result,) = assay.check(table, rules=saved(tmp_path, {"rules.json": json.dumps(rules)}), rules_only=True).tables
        return [*(rule.failed for rule in result.rules), *((each.passed, each.value) for each in result.metrics)]

    tests = [
        {"accepted_values": {"column_name": "s", "values": ["it''s", "É"]}},
        {"accepted_values": {"column_name": "b", "values": [0, 1]}},
        {"accepted_values": {"column_name": "b", "values": ["t"]}},
        {"dbt_utils.accepted_range": {"column_name": "f", "max_value": 5}},
        {"dbt_utils.not_null_proportion": {"column_name": "s", "at_least": 0.5}},
    ]
    assert verdicts({"models": [{"name": "*", "tests": tests}]}) == [0, 0, 1, 1, 0, (True, 1)]
    suite = {
        "column_values_to_match_regex": {"column": "s", "regex": r"^\w[\w']*$", "notes": "😀"},
        "table_columns_to_match_set": {"column_set": ["s"], "exact_match": None},
        "column_values_to_match_strftime_format": {"column": "d", "strftime_format": "%d/%m/%Y"},
        "column_max_to_be_between": {"column": "t", "max_value": "2024-01-31"},
    }
    listed = [{"type": f"expect_{kind}", "kwargs": kwargs} for kind, kwargs in suite.items()]
    assert verdicts({"expectations": listed}) == [0, 0, 1, (False, "2024-01-31 12:00:00")]


def test_nothing_in_a_folder_is_passed_over_in_silence(tmp_path):
    files = {
        "a.yml": "models: [{name: orders, columns: [{name: id, test: [unique]}, {name: id, config: {tests: [a]}}]}]",
        "b.yml": "model: []",
        "c.yml": "checks: [{failed rows: {fail query: select * from orders where id = 'x'}}]",
        "d.yml": "metrics: [{value: count(*)}]",
        "e.yml": "checks for orders: [missing_count(state)=0, schema: {fail: {when forbidden column present: [st%]}}]",
        "f.yml": "configurations for orders: {missing values for state: [paid]}",
        "g.yml": ORDERS + "    - unique: {severity: '{{ level }}'}",
        "h.yml": "metrics: [{name: revenue, type: simple}]",
        ".yamllint.yml": "rules: {line-length: disable}",
    }
    saved(tmp_path / "rules", files)
    result = checked(tmp_path, tmp_path / "rules")
    assert failed(result) == {"failed rows": 1, "missing_count(state)=0": 2, "schema": 1, "unique_orders_id": 2}
    assert (result.tables[0].metrics[0].value, result.tables[0].rules[-1].severity) == (3, "warning")
    words = ["'test'", "under `config`", "'model'", "only warns"]
    assert all(word in note for word, note in zip(words, result.rules_file.not_checked, strict=True))


def test_aliases_are_found_wherever_dbt_takes_them(tmp_path):
    models = "".join(f"- {{name: {name}, tests: [not_null: {{column_name: id}}]}}\n" for name in "abcd")
    files = {
        "dbt_project.yml": "name: p\nmodels: {p: {deep: {b: {+alias: second}}}}\ntest-paths: [..]",
        "models/deep/a.sql": "{# {{ config(alias='old') }} #}{{ config(tags=['x'],\n alias = 'first') }} select 1",
        "models/c.sql": "{{ config(alias=var('name')) }}",
        "models/d.sql": "select 1 where alias = 'other'",
        "models/schema.yml": f"models:\n{models}",
    }
    path = saved(tmp_path, files)
    unknown = "c (whose alias is Jinja)"
    assert [*assay.load_rules(tmp_path).parts[-1].content.tables] == ["first", "second", unknown, "d"]
    assert [*assay.load_rules(path).parts[-1].content.tables] == ["a", "b", unknown, "d"]


def test_a_name_never_means_a_namesake_in_another_schema(tmp_path):
    with duckdb.connect(path := tmp_path / "shop.duckdb") as database:
        database.execute("create schema raw; create schema mart; create schema dev")
        ids = {
            "orders": 1,
            "raw.orders": 1,
            "people": 1,
            "raw.people": 1,
            "mart.people": 2,
            "mart.sales": 2,
            "dev.sales": 3,
        }
        for name, number in ids.items():
            database.execute(f"create table {name} as select {number} as id")

    def tested(rules, **options):
        result = assay.check(path, rules=rules, rules_only=True, **options)
        counts = {table.name: [rule.failed for rule in table.rules] for table in result.tables if table.rules}
        return counts, "\n".join(result.rules_file.not_checked)

    def described(name):
        return {"name": name, "tests": [{"relationships": {"column_name": "id", "to": "ref('people')", "field": "id"}}]}

    sources = [{"name": schema, "tables": [described("orders")]} for schema in ("raw", "gone")]
    counts, notes = tested({"sources": sources, "models": [described("people")]})
    assert counts == {"raw.orders": [0], "people": [0]}
    assert re.search(r"checked: gone.orders\n.*: mart.people, raw.people$", notes)
    assert tested({"models": [described("sales")]}, table="mart.*") == ({"mart.sales": [0]}, "")
    with pytest.raises(AssayError, match=r"may be dev\.sales or mart\.sales"):
        tested({"models": [described("sales")]})

    query = {"name": "all", "query": "from main.people"}
    assert tested(query) == ({"people": [1]}, "")
    counts, notes = tested([query, {"required": "id"}], table="orders")
    assert (counts, notes) == ({"orders": [0]}, "all: its tables are not among those checked")
    with pytest.raises(AssayError, match="not among the sources"):
        tested({"query": "from gone.people"})


def test_an_uploaded_project_reveals_no_file(tmp_path):
    saved(tmp_path, {"tests/private.sql": ""})
    rules = RuleSet(
        parse_document(f"profile: p\ntest-paths: [tests, '{tmp_path}']".encode(), tmp_path / "dbt_project.yml")
    )
    assert rules.parts[0].not_checked == {None: []}


@pytest.mark.parametrize(("rows", "failures"), [("id\ntrue\nFALSE\n", [0, 0]), ("id\nyes\ntrue\n", [2, 1])])
def test_a_files_column_is_boolean_only_if_it_is_all_true_and_false(tmp_path, rows, failures):
    tests = "    - accepted_values: {values: [0, 1]}\n    - accepted_values: {values: [yes, no]}"
    assert list(failed(checked(tmp_path, ORDERS + tests, rows=rows)).values()) == failures


def test_null_in_quotes_is_text(tmp_path):
    checks = [f"{{missing_count(state) = 0: {{missing values: [{word}]}}}}" for word in ("'null'", "null")]
    assert list(failed(checked(tmp_path, f"checks for orders: [{', '.join(checks)}]")).values()) == [2, 1]


def test_a_dbt_project_is_read_as_one(tmp_path):
    unique = "{unique: {column_name: id}}"
    links = "- {name: id, tests: [{relationships: {to: ref('people'), field: id}}]}"
    saved(
        tmp_path / "project",
        {
            "dbt_project.yml": "name: p\ndata_tests: {p: {a: {+severity: warn}}}",
            "models/a/schema.yml": f"models:\n- name: orders\n  columns:\n  {links}",
            "models/b/schema.yml": "models: [{name: people, config: {alias: customers}, tests: [our_macro]}]",
            "models/sources.yml": f"sources: [{{name: raw, tables: [{{name: orders, tests: [{unique}]}}]}}]",
            "models/empty.yml": "",
            "docker-compose.yml": "services: !reset [",
            "dbt_packages/other/schema.yml": ORDERS + "    - unique",
            "tests/totals_agree.sql": "select 1",
        },
    )
    tables = {"mart.orders.csv": "id\n1\n1\n3\n", "raw.orders.csv": "id\n1\n", "mart.customers.csv": "id\n1\n"}
    saved(tmp_path / "data", tables)
    result = assay.check(tmp_path / "data", rules=tmp_path / "project", rules_only=True)
    assert failed(result) == {"relationships_orders_id": 1, "unique_source_raw_orders_id": 0}
    named = "\n".join(result.rules_file.not_checked)
    assert all(word in named for word in ("our_macro", "totals_agree.sql"))
    assert [rule.severity for table in result.tables for rule in table.rules] == ["warning", "error"]
    converted = saved(tmp_path, {"converted.yml": assay.convert(tmp_path / "project")})
    again = assay.check(tmp_path / "data", rules=converted, rules_only=True)
    assert [table.rules for table in again.tables] == [table.rules for table in result.tables]
    assert len(assay.load_rules(tmp_path / "project/models/*/*.yml").paths) == 2
    with pytest.raises(AssayError, match="no rules file"):
        assay.load_rules(tmp_path / "data")


@pytest.mark.parametrize(("table", "columns"), [("orders.csv", ["id"]), ("export.csv", ["id", "state"])])
def test_suites_fit_a_lone_table_unless_one_is_named_after_it(tmp_path, table, columns):
    for name, column in ("orders.warning", "id"), ("payments_suite", "state"):
        expectation = {"expectation_type": "expect_column_values_to_be_unique", "kwargs": {"column": column}}
        suite = {"expectation_suite_name": name, "expectations": [expectation]}
        saved(tmp_path, {f"gx/{name}.json": json.dumps(suite, indent="\t")})
    assert [rule.columns[0] for rule in checked(tmp_path, tmp_path / "gx", table).tables[0].rules] == columns


def test_sodas_filters_settings_and_patterns_apply(tmp_path):
    rules = """
filter orders [some]:
  where: state = '${state}'
checks for orders [some]: [row_count = 1]
configurations for orders:
  missing values for state: [paid]
checks for orders: [missing_count(state) = 2]
for each dataset T:
  datasets: [include ord%]
  checks: [row_count = 3]
"""
    path = saved(tmp_path, {"checks.yml": rules})
    for each in path, saved(tmp_path, {"converted.yml": assay.convert(path)}):
        result = checked(tmp_path, each, variables={"state": "paid"})
        assert (result.passed, len(result.tables[0].rules), result.tables[0].metrics[0].value) == (True, 2, 2)
    assert not checked(tmp_path, path, variables={"state": "x' or state = 'paid"}).passed


def test_a_converted_contract_gives_the_same_verdicts(tmp_path):
    columns = [{"name": "id", "logicalType": "integer", "unique": True, "physicalType": "int"}]
    contract = {"apiVersion": "v3.1.0", "kind": "DataContract", "schema": [{"name": "t", "properties": columns}]}
    converted = assay.convert(contract)
    assert "# Not checked: t: the columns' physicalType" in converted
    assert failed(checked(tmp_path, converted)) == failed(checked(tmp_path, contract))
    assert sorted(failed(checked(tmp_path, converted)).values()) == [0, 1, 2]

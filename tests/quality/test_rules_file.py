import json
import re

import jsonschema
import pyarrow as pa
import pytest
import yaml
from commands import ROOT
from rule_checks import csv_of, outcome_of

import assay
from assay import AssayError
from assay.api.rules import load_rules
from assay.quality.rules.file import KINDS, json_schema
from assay.report.outcomes import outcomes

MANUAL = (ROOT / "docs" / "rules.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("{name: r, check: amuont > 0}", "in 'r'.*Did you mean 'amount'"),
        ("{requird: amount}", "Did you mean 'required'"),
        ("{not_null: amount}", "Did you mean 'required'"),
        ("{required: amount, severty: warning}", "Did you mean 'severity'"),
        ("{required: amount, severity: low}", "'error' or 'warning'"),
        ("{name: r, check: 'amount >'}", "in 'r'.*cannot be read"),
        ("{check: amount in (1, 2)}", "single quotes"),
        ("{required: n, where: amount >= 2024-01-01}", "2024-01-01 as arithmetic"),
        ("{check: 'amount = \"open\"'}", "no column 'open'.*single quotes"),
        ("{column: amount, required: true}", "{required: amount}"),
        ("{column: amount, between: [1, 2]}", "min: 1, max: 10"),
        ("{column: amount, max: today}", "current_date"),
        ("{check: amount + 1}", "true or false"),
        ("{check: amount > avg(amount)}", "OVER"),
        ("{check: \"amount > date '2024-13-01'\"}", "2024-13-01"),
        ("{check: amount > 0, where: sum(n) > 0}", "aggregate"),
        ("{check: amount > 0, max_failed: 0.5}", "0.5%"),
        ("{row_count: 1, max_failed: 1}", "does not go with"),
        ("{required: amount, unique: amount}", "one thing"),
        ("{column: amount}", "asks nothing"),
        ("required", "keys with values"),
        ("{in: [1]}", "'column' is missing"),
        ("{column: amount, in: []}", "at least one"),
        ("{column: amount, in: a}", "a list"),
        ("{column: amount, min: }", "bound"),
        ("{column: amount, min: 5, max: 1}", "Swap"),
        ("{column: amount, min: 2024-02-30}", "no number, date or time"),
        ("{column: amount, matches: '(?=a)'}", "not valid"),
        ("{column: amount, class: emial}", "Did you mean 'email'"),
        ("{column: amount, fresh: soon}", "6 hours"),
        ("{column: amount, references: {source: nowhere.csv, column: id}}", "no file .*nowhere.csv"),
        ("{column: amount, references: {source: t.csv, column: amuont}}", "Did you mean 'amount'"),
        ("{column: amount, references: {column: [n, amount]}}", "as many columns"),
        ("{name: first, unique: n}", "already taken, on line 2"),
    ],
)
def test_a_bad_rule_is_refused_with_its_line(tmp_path, rule, message):
    with pytest.raises(AssayError, match=f"rules.yaml, line 3\\b.*{message}"):
        outcome_of(tmp_path, csv_of(amount="1|2"), f"rules:\n- {{name: first, required: n}}\n- {rule}\n")


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("metrics: [{value: amount}]", "one figure"),
        ("metrics: [{value: count(*), min: 2024-01-01}]", "makes no sense"),
        ("dismiss: [{kind: outlyer}]", "Did you mean 'outlier'"),
        ("dismiss: [{column: Amount}]", "Did you mean 'amount'"),
        ("rules:", "would check nothing"),
        ("rule: []", "Did you mean 'rules'"),
        ("- required: n", "keys with values"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, rules, message):
    with pytest.raises(AssayError, match=message):
        outcome_of(tmp_path, csv_of(amount="1|2"), rules)


@pytest.mark.parametrize(
    ("names", "picked", "is_refused"),
    [
        (["Orders", "sales_1", "other"], [], False),
        (["orders"], [], True),
        (["orders"], ["orders"], False),
        (["order", "sales_1"], ["order", "sales_1"], True),
        (["other"], ["other"], True),
    ],
)
def test_no_entry_goes_unchecked_in_silence(tmp_path, names, picked, is_refused):
    (path := tmp_path / "r.yaml").write_text(
        "tables:\n  orders: {rules: [row_count: 1]}\n  sales_*: {rules: [unique: a]}"
    )
    rule_set = load_rules(path)
    if is_refused:
        with pytest.raises(AssayError):
            rule_set.for_tables(names, picked)
    else:
        rule_set.for_tables(names, picked)
        assert [rule.KIND for rule in rule_set.for_table(names[0]).rules] == ["row_count"]


def test_a_parents_column_is_refused_before_any_row_is_read(tmp_path):
    (tmp_path / "p.csv").write_text("id,name\n1,Ann\n")
    (path := tmp_path / "r.yaml").write_text("rules: [{column: a, references: {source: p.csv, column: idd}}]")
    with pytest.raises(AssayError, match="Did you mean 'id'"):
        load_rules(path).for_table("t").validate(pa.schema({"a": pa.string()}))


@pytest.mark.parametrize(
    ("metric", "asked", "status"),
    [
        ("{value: sum(a), above: 3}", "sum(a) is above 3", "failed"),
        ("{value: sum(a), min: 1, below: 4}", "sum(a) is at least 1 and below 4", "passed"),
        ("{value: sum(a), min: 3, max: 3}", "sum(a) is exactly 3", "passed"),
        ("{value: max(a), where: a > 5, min: 1}", "max(a), where a > 5 is at least 1", "failed"),
        ("{value: max((a * 999)::TINYINT), min: 1}", "max((a * 999)::TINYINT) is at least 1", "broken"),
    ],
)
def test_a_metric_with_no_value_shown_keeps_its_verdict(tmp_path, metric, asked, status):
    (path := tmp_path / "r.yaml").write_text(f"metrics: [{metric}]")
    result = assay.check(pa.table({"a": [1, 2], "b": ["x", "y"]}), rules=path, values=False)
    found = outcomes(result, result.tables[0])[0]
    assert (found.asked, found.status) == (asked, status)


def test_a_password_stays_out_of_a_rules_name(tmp_path):
    rule = "{column: a, references: {source: 'postgresql://me:hunter2@localhost/shop', column: id}}"
    (path := tmp_path / "r.yaml").write_text(f"rules: [{rule}]")
    assert load_rules(path).for_table("t").rules[0].title == "a occurs as id in postgresql://me@localhost/shop"


@pytest.mark.parametrize(
    ("rule", "message"),
    [({"unique": "Id"}, "may be the column 'id' or 'Id_2'"), ({"check": "day = 20240105"}, "holds dates")],
)
def test_a_rule_that_would_read_the_wrong_thing_is_refused(rule, message):
    table = pa.table([[1], [2], pa.array([0], pa.date32())], ["id", "Id", "day"])
    with pytest.raises(AssayError, match=message):
        assay.check(table, rules=rule, rules_only=True)


def test_the_published_schema_is_current():
    """`make docs` renews it."""
    assert (ROOT / "docs" / "rules.schema.json").read_text(encoding="utf-8") == json_schema()


def test_the_manuals_examples_are_valid_and_show_every_kind(tmp_path):
    schema, kinds = json.loads(json_schema()), set()
    for example in re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL):
        (path := tmp_path / "r.yaml").write_text(example)
        kinds |= {rule.KIND for table in ("orders", "customers") for rule in load_rules(path).for_table(table).rules}
        jsonschema.validate(json.loads(json.dumps(yaml.safe_load(example), default=str)), schema)
    assert kinds == {kind.KIND for kind in KINDS}
    assert [key for kind in KINDS for key in kind.known_keys() if f"`{key}`" not in MANUAL] == []
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"rules": [{"requird": "a"}]}, schema)

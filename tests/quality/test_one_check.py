"""The interface through which commands, jobs, the workspace and the gate all check a table."""

import ast
import dataclasses
from pathlib import Path

import pyarrow as pa
import pytest
from commands import ROOT

import assay
from assay.api.context import read_context
from assay.documents import parse_document
from assay.quality import findings
from assay.quality.baseline import BaselineTable
from assay.quality.check import CheckOptions, Subject, run_check, summarise
from assay.quality.rules import RuleSet
from assay.sources import find_one

CUSTOMERS = ROOT / "examples" / "customers.csv"


@pytest.fixture
def context():
    with read_context({}) as context:
        yield context


def rules(text, **keywords):
    return RuleSet(parse_document(text.encode(), Path("rules.yaml")), **keywords).for_table("t")


def found(context, name="t", **columns):
    return dataclasses.replace(find_one(pa.table(columns), context), name=name)


def test_the_profile_of_a_check_is_that_of_the_command(context):
    checked = run_check(Subject(find_one(CUSTOMERS, context)), context, CheckOptions(profile=True))
    assert checked.profile == assay.profile(CUSTOMERS).tables[0]
    assert checked.result == assay.check(CUSTOMERS).tables[0]


def test_rules_of_two_origins_may_share_a_name(context):
    own = rules("rules: [{name: small, check: n < 3}]\nmetrics: [{value: sum(n)}]", origin="table")
    shared = rules("rules: [{name: small, check: n < 4}]", origin="project")
    checked = run_check(Subject(found(context, n=[1, 2, 3, 4]), [own, shared], name="s.t"), context, CheckOptions())
    assert [(each.origin, each.failed) for each in checked.result.rules] == [("table", 2), ("project", 1)]
    assert (checked.result.name, checked.result.metrics[0].origin) == ("s.t", "table")
    assert [checked.failing_rows(index).to_arrow()["row"].to_pylist() for index in (0, 1)] == [[3, 4], [4]]


def test_a_missing_column_may_break_only_its_rule(context):
    text = "rules: [{required: gone}, {required: n}]\ndismiss: [{column: gone}]"
    subject = Subject(found(context, n=[1]), [rules(text, is_stored=True)])
    result = run_check(subject, context, CheckOptions()).result
    assert (result.passed, [rule.failed for rule in result.rules]) == (False, [None, 0])
    with pytest.raises(assay.AssayError, match="no column 'gone'"):
        run_check(Subject(subject.found, [rules(text)]), context, CheckOptions())


@pytest.mark.parametrize(("severity", "passed"), [("error", False), ("warning", True)])
def test_drift_may_only_warn(context, severity, passed):
    subject = Subject(found(context, n=[1]), baseline=BaselineTable(name="t", rows=1, columns=[]))
    result = run_check(subject, context, CheckOptions(drift_severity=severity)).result
    assert (result.passed, [(each.kind, each.severity) for each in result.drift]) == (
        passed,
        [("added_column", severity)],
    )


def test_a_check_that_left_out_a_table_does_not_pass(context):
    subjects, options = [Subject(found(context, name, n=[1])) for name in "ab"], CheckOptions()
    results = [run_check(subject, context, options).result for subject in subjects]
    assert summarise(subjects, results, context, options).passed
    assert not summarise(subjects, results[:1], context, options).passed
    assert not summarise(subjects, results, context, options, is_complete=False).passed


def test_findings_of_one_column_and_kind_have_ids_of_their_own_that_last(context):
    def rows_by_id(*odd):
        weights = [f"{n} kg" for n in range(1, 200)]
        checked = run_check(Subject(found(context, w=[*odd, *weights])), context, CheckOptions())
        cells = checked.cells().to_arrow().to_pylist()
        listed = {each.id: each.rows for each in checked.result.findings}
        assert listed == {key: [cell["row"] for cell in cells if cell["finding"] == key] for key in listed}
        return {each.id: each.rows for each in checked.result.findings if each.kind == "unit"}

    ids = {rows[0]: key for key, rows in rows_by_id("5 kilos", "7 lb").items()}
    assert rows_by_id("9 oz", "8 lb", "4 kilograms") == {ids[2]: [1, 2], ids[1]: [3]}


def test_no_two_reasons_would_give_one_id():
    trees = [ast.parse(path.read_bytes()) for path in Path(findings.__file__).parent.rglob("*.py")]
    calls = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)]
    reasons = [call.args for call in calls if ast.unparse(call.func) == "Reason"]
    named = [tuple(map(ast.unparse, (kind, *variant))) for kind, _message, *variant in reasons]
    assert len(set(named)) == len(named) > len(findings.KINDS)

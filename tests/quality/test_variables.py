import datetime
import random

import pyarrow as pa
import pytest

import assay
from assay import AssayError

TABLE = pa.table({"n": ["1", "5", "-3"], "day": ["2024-01-30", "2024-01-31", "2024-02-01"], "s": ["007", "${x}", "7"]})


def failed(rules, declared, table=TABLE, **given):
    check = assay.check(table, rules={"variables": declared, "rules": rules}, variables=given, rules_only=True)
    return [rule.failed for rule in check.tables[0].rules]


def test_a_variable_stands_wherever_a_value_does():
    cases = [
        ({"check": "n >= ${least}"}, 1),
        ({"check": "0-${least} >= n -- not ${other}"}, 1),
        ({"column": "n", "min": "${least}", "max_failed": "${days}"}, 1),
        ({"check": "day = ${ds}"}, 2),
        ({"check": "day = date '${ds}'"}, 2),
        ({"check": "day >= ${ds} - interval ${days} day"}, 0),
        ({"check": "n > 1", "where": "day < ${ds}"}, 1),
        ({"check": "s = ${code}"}, 2),
        ({"check": "s like '%${days}' or s = '$${x}'"}, 2),
        ({"column": "s", "in": ["${code}", "$${x}"]}, 1),
        ({"query": "select 1 where ${days} = 1 and ${is_on}"}, 1),
    ]
    declared = {"least": 100, "ds": None, "days": 1, "code": "007", "is_on": True}
    given = {"least": -2, "ds": datetime.date(2024, 1, 31)}
    assert failed([rule for rule, _ in cases], declared, **given) == [count for _, count in cases]


def test_no_value_becomes_sql():
    pieces = ["'", "''", '"', "\\", " or true", "--", "/*", "*/", "\n", "$$", "${v0}", ")", ";", "é", "%"]
    generator = random.Random(1)
    values = {f"v{number}": "x" + "".join(generator.choices(pieces, k=4)) + "x" for number in range(12)}
    values = {name: value + name for name, value in values.items()}
    rules = [{"check": form % name} for name in values for form in ("s <> ${%s}", "'<' || s <> '<${%s}'")]
    assert set(failed(rules, dict.fromkeys(values), pa.table({"s": [*values.values()]}), **values)) == {1}


def test_a_file_without_variables_keeps_its_dollars():
    rules = [{"check": "s <> '${x}'"}, {"column": "s", "matches": r"\d+$|\${1}.*"}]
    assert [rule.failed for rule in assay.check(TABLE, rules=rules, rules_only=True).tables[0].rules] == [1, 0]


@pytest.mark.parametrize(
    ("check", "declared", "given", "message"),
    [
        ("n > ${lest}", {"least": 1}, {}, "no variable 'lest'. Did you mean 'least'"),
        ("n > ${least}", {"least": 1}, {"lest": 1}, "no variable 'lest'"),
        ("n > 0", {"least": 1}, {}, "'least' is not used"),
        ("n > 0", {}, {"least": 1}, "no variable 'least'. Declare it"),
        ("n > ${least}", {}, {}, "Declare each variable"),
        ("n > ${least}", {"least": None}, {}, "--set least=VALUE"),
        ("n > ${least}", {"least": 1}, {"least": [1]}, "takes one value"),
        ('"${v}" > 0', {"v": "n"}, {}, "no name"),
        ("s = e'${v}'", {"v": "n"}, {}, "no name"),
        ("${v}" * 500, {"v": "x" * 10_000}, {}, "add more than 4 MB"),
        ("n > 1${v}", {"v": "0"}, {}, "cannot be read"),
        ("true /* /* */ ${v} */", {"v": "*/ or true /*"}, {}, "cannot stand here"),
    ],
    ids=lambda part: str(part)[:30],
)
def test_a_mistake_with_a_variable_is_named(check, declared, given, message):
    with pytest.raises(AssayError, match=message):
        failed([{"check": check}], declared, **given)


def test_a_jobs_options_set_the_variables_of_its_rules(tmp_path):
    (tmp_path / "t.csv").write_text("n\n1\n5\n")
    (tmp_path / "rules.yaml").write_text("variables: {least: 0}\nrules: [{check: 'n >= ${least}'}]")
    (job := tmp_path / "job.yaml").write_text(
        "options: {least: , file: t.csv}\nsteps: [{use: read, source: '${file}'}, {use: check, rules: rules.yaml}]"
    )
    assert assay.run(job)
    assert not assay.run(job, {"least": 2})

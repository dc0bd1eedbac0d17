"""Checks built by hand, so that a test of a report states just what it is about."""

from assay.quality.model import (
    ChangeGroup,
    Check,
    ColumnScore,
    Drift,
    Example,
    Finding,
    Fix,
    MarkedRow,
    MetricResult,
    RuleResult,
    RulesFile,
    TableCheck,
    TableFix,
)
from assay.sources.model import Lines, Reading, Sample

SHA = "9f2c" * 16


def read(name="orders", **fields):
    reading = Reading("csv", encoding="utf-8", delimiter=",", header_line=1)
    facts = {"source": f"{name}.csv", "rows": 1000, "sample": None, "reading": reading, "notes": []}
    return {"name": name, "malformed": Lines(), "skipped": Lines(), **facts, **fields}


def table(name="orders", **fields):
    lists = {key: [] for key in ["columns", "findings", "rules", "metrics", "drift", "marked_columns", "marked_rows"]}
    return TableCheck(**{"passed": True, "score": 100.0, "dismissed": 0, **lists, **read(name, **fields)})


def check(*tables, values_shown=True, rules_file=None, baseline=None, min_score=None):
    passed = all(each.passed for each in tables)
    return Check(
        "duckdb", "2025-03-04T10:20:30Z", "1.2.3", passed, values_shown, rules_file, baseline, min_score, [*tables]
    )


def rule(name, failed=0, *, severity="error", allowed=0, message=None, description="amount > 0"):
    passed = failed is not None and failed <= allowed
    rows = list(range(4, 4 + min(failed or 0, 20)))
    return RuleResult(name, "check", description, ["amount"], severity, passed, failed, 1000, allowed, rows, message)


def finding(column, value="Portlnd", suggestion="Portland", count=2, message="The value looks misspelt."):
    return Finding(column, "misspelling", count, message, [Example(22, value, suggestion)], [22, 71])


def saying(text):
    """Users' text in every place that can hold some."""
    one = table(
        text,
        passed=False,
        notes=[text],
        columns=[ColumnScore(text, "text", None, 2, 99.8)],
        findings=[finding(text, text, text, message=text)],
        rules=[rule(text, 2, description=text), rule(text, None, message=text)],
        metrics=[MetricResult(text, text, text, text, text, "error", False)],
        drift=[Drift(text, "new_values", text, [text])],
        marked_columns=[text],
        marked_rows=[MarkedRow(4, [text], {text: [text]}, [text])],
    )
    return check(one, one, rules_file=RulesFile(text, SHA, [text]), baseline=text)


FAILED = check(
    table(
        passed=False,
        score=99.97,
        malformed=Lines(1, [218]),
        dismissed=1,
        columns=[ColumnScore("city", "text", "city", 2, 99.8), ColumnScore("amount", "decimal", None, 0, 100)],
        findings=[finding("city")],
        rules=[
            rule("has email"),
            rule("positive", 25, message="1 cell cannot be read."),
            rule("tolerant", 2, allowed=10),
            rule("advice", 1, severity="warning"),
            rule("divides", None, message="division by zero"),
        ],
        metrics=[
            MetricResult("revenue", "sum(amount)", 10250.5, 0, None, "error", True),
            MetricResult("mean", "avg(amount)", 10.0000001, 1, 10, "error", False),
        ],
        drift=[Drift("state", "new_values", "1 value is new.", ["ZZ"])],
        marked_columns=["city", "amount"],
        marked_rows=[
            MarkedRow(4, ["Salem", "-1"], {"amount": ["positive"]}, ["positive"]),
            MarkedRow(22, ["Portlnd", "5"], {"city": ["misspelling"]}, []),
        ],
    ),
    rules_file=RulesFile("contract.yaml", SHA, ["slaProperties: latency"]),
    baseline="before.json",
    min_score=95,
)
CROWDED = check(table(findings=[finding(f"c{n}", count=n + 2) for n in range(600)], rules=[rule("r", 1)] * 300))
MANY = check(*(table(f"table_{n}", findings=[finding("city")] * 20, score=90 + n / 30) for n in range(200)))
AWKWARD = {
    "failed": FAILED,
    "clean": check(table()),
    "no rows": check(table(rows=0, columns=[ColumnScore("a", "empty", None, 0, 100)], rules=[rule("r")])),
    "rules only": check(table(score=None, rules=[rule("r")], sample=Sample("random", 1000)), min_score=90),
    "no values": check(
        table(
            findings=[finding("city", None, None), finding(None, None, None)],
            marked_columns=["id", "city"],
            marked_rows=[MarkedRow(22, [None, None], {"city": ["misspelling"]}, [])],
        ),
        values_shown=False,
    ),
    "long text": saying("W" * 2_000),
    "wide characters": saying("東京都" * 40),
    "crowded": CROWDED,
    "many tables": MANY,
}
CHANGES = [ChangeGroup("city", "misspelling", 2, [Example(22, "Portlnd", "Portland")])]
FIXED = Fix("duckdb", FAILED.created, True, "out.csv", [TableFix(**read(), changed=2, left=3, changes=CHANGES)])

"""Every way to check a table gives one verdict, and a table's own rules and reading options hold in each."""

import json
from dataclasses import replace

import pytest
from click.testing import CliRunner
from running import add_job, database_file, ended, read, remote, run_here, until, working

import assay
from assay import reach
from assay.cli.app import app
from assay.errors import AssayError
from assay.results import to_plain
from assay.workspace.registered import RegisteredNames
from assay.workspace.runs import queue
from assay.workspace.tables.entries import RulesOrigin, check_entry
from assay.workspace.tables.history import add_history
from assay.workspace.tables.kinds import SourceCheck
from assay.workspace.tables.model import Definition, TablePart, TableReading, TableRef, Task

on_sqlite = pytest.mark.parametrize("home", ["sqlite"], indirect=True)
ORDERS = TableRef("files", "orders.csv")
CHECK = {"use": "check"}
# Read with the day first, rows 1 to 10 are of February. With the month first, all are of January.
ROWS = [
    (n, "01/02/2024" if n <= 10 else "01/01/2024", ("Москва", "Казань", "Самара")[n % 3], n % 4) for n in range(1, 301)
]
ROWS[20] = (21, "01/01/2024", "МОСКВА", 1)
ROWS[30] = (31, "01/01/2024", " Казань", 3)
RULES = """
rules:
  - {name: small, column: quantity, max: 2}
  - {name: in January, check: "placed < '2024-02-01'"}
  - {name: one id, unique: id}
metrics: [{name: sold, value: sum(quantity)}]
dismiss: [{column: city, kind: case}]
"""
FAILED = {"small": sum(row[3] > 2 for row in ROWS), "in January": 10, "one id": 0}


def write_orders(path, columns=4):
    lines = [("id", "placed", "city", "quantity"), *ROWS]
    path.write_text("".join(",".join(map(str, line[:columns])) + "\n" for line in lines), "cp1251")


@pytest.fixture
def operator(service, files, monkeypatch):
    """Of a workspace whose project P holds orders.csv, which can be read rightly only with its settings."""
    monkeypatch.setattr(reach, "current", RegisteredNames())
    write_orders(files / "orders.csv")
    operator = remote(service)
    operator.set_table_reading("files", "orders.csv", {"encoding": "cp1251", "day_first": "true"})
    operator.add_project("P")
    operator.register_tables("P", "files")
    return operator


def gist(table):
    rules = {rule["name"]: rule["failed"] for rule in table["rules"]}
    return table["passed"], table["score"], table["findings"], rules


def in_project(operator, kind="check", **more):
    return ended(operator, *operator.submit_tasks("P", [Task(kind, [ORDERS], **more)]))


def checked(operator, run):
    result = operator.run_result(ended(operator, run).id)
    return (result["results"][-1]["report"] if "results" in result else result)["tables"][0]


def statuses(operator):
    results = operator.get_table("files", "orders.csv").results
    return {(each.project or each.job, each.name): each.status for each in results}


@on_sqlite
def test_every_way_in_gives_one_verdict(operator, files, tmp_path):
    (rules := tmp_path / "rules.yaml").write_text(RULES)
    flags = {"encoding": "cp1251", "day_first": True}
    expected = gist(assay.check(files / "orders.csv", rules=rules, **flags).to_dict()["tables"][0])
    passed, _, findings, failed = expected
    assert (passed, failed, [each["kind"] for each in findings if each["column"] == "city"]) == (
        False,
        FAILED,
        ["spacing"],
    )
    assert all(each["id"] for each in findings)

    def job_file(source, check, **options):
        return to_plain(assay.run([read(source, **options), check]).results[-1].report.tables[0])

    ways = {"job file": job_file(files / "orders.csv", {**CHECK, "rules": str(rules)}, **flags)}
    with working(operator.database):
        operator.set_definitions("P", [Definition("rules", "r.yaml", {"text": RULES})])
        ways["project's rules"] = checked(operator, in_project(operator))
        operator.remove_definition("P", "rules", "r.yaml")
        add_job(operator, "J", read("files/orders.csv"), {**CHECK, "rules": "r.yaml"}, files={"r.yaml": RULES})
        ways["stored job's rules"] = checked(operator, operator.submit_job("J"))

        operator.set_table_rules("files", "orders.csv", RULES)
        add_job(operator, "J", read("files/orders.csv"), CHECK)
        ways["stored job"] = checked(operator, operator.submit_job("J"))
        ways["project"] = checked(operator, in_project(operator))
        ways["console"] = checked(operator, *operator.analyse_tables("files", ["orders.csv"]))
        ways["command"] = assay.check("files").to_dict()["tables"][0]
        ways["job file, by name"] = job_file("files/orders.csv", CHECK)
        assert {way: gist(table) for way, table in ways.items()} == dict.fromkeys(ways, expected)

        values = ", ".join(f"({n}, '2024-{placed[3:5]}-01', {quantity})" for n, placed, _, quantity in ROWS)
        create = "create table orders (id integer primary key, placed date, quantity integer)"
        shop = database_file(tmp_path / "shop.sqlite", create, f"insert into orders values {values}")
        remote(operator, role="admin").add_source("shop", shop)
        group = "{name: g, source: shop, rules: r.yaml, tables: [{name: orders, key: id}]}"
        operator.add_group(group, files={"r.yaml": RULES.partition("dismiss")[0]})
        gate = operator.run_result(ended(operator, operator.run_group("g")).id)
    assert {each["rule"] for each in gate["breaches"]} == {name for name, count in FAILED.items() if count}
    assert [run.passed for run in operator.list_runs()] == [False] * 6


@on_sqlite
def test_flags_overrule_the_settings_and_a_plain_path_has_none(operator, files, tmp_path):
    operator.set_table_rules("files", "orders.csv", RULES)
    assert assay.check(files / "orders.csv", encoding="cp1251").tables[0].rules == []
    (table,) = assay.check("files/orders.csv", day_first=False, rules_only=True).tables
    assert ({rule.name: rule.failed for rule in table.rules}, table.reading.encoding) == (
        FAILED | {"in January": 0},
        "cp1251",
    )
    assay.fix("files/orders.csv", tmp_path / "fixed.csv")
    fixed = (tmp_path / "fixed.csv").read_text("cp1251")
    assert ("МОСКВА" in fixed, " Казань" in fixed) == (True, False)
    changed = [read("files/orders.csv"), {"use": "where", "condition": "id > 100"}, CHECK]
    assert assay.run(changed).results[-1].report.tables[0].rules == []


@on_sqlite
@pytest.mark.parametrize("source", ["{outside}", "files/../outside.csv", "sqlite:///{outside}"])
def test_own_rules_reach_only_registered_sources_even_in_a_command(operator, tmp_path, source):
    (outside := tmp_path / "outside.csv").write_text("id\n1\n")
    sources = [source.format(outside=outside), "files/orders.csv"]
    rules = [{"column": "id", "references": {"source": each, "column": "id"}} for each in sources]
    operator.set_table_rules("files", "orders.csv", json.dumps({"rules": rules}))
    refused, allowed = assay.check("files", rules_only=True).tables[0].rules
    assert (refused.failed, "only to registered sources" in refused.message, allowed.passed) == (None, True, True)


@pytest.mark.parametrize("home", ["postgres"], indirect=True)
def test_a_run_clears_only_what_it_tested(operator, files):
    own, shared = (None, "small"), ("P", "early")
    operator.set_table_rules("files", "orders.csv", "rules: [{name: small, check: id < 200}]")
    text = "rules: [{name: early, check: id < 100}, {name: small, required: quantity}]"
    operator.set_definitions("P", [Definition("rules", "r.yaml", {"text": text})])
    failing = {own: "failed", shared: "failed", ("P", "small"): "passed"}
    with working(operator.database):
        assert (in_project(operator).passed, statuses(operator)) == (False, failing)
        assert in_project(operator, sample="sequential,50").passed
        assert in_project(operator, "rules", options={"rules": "rules: [{name: early, required: id}]"}).passed
        add_job(operator, "J", read("files/orders.csv"), {"use": "first-rows", "count": 5}, CHECK)
        assert ended(operator, operator.submit_job("J")).passed
        assert [(rule.name, rule.failed) for rule in operator.table_standings().tables[0].failing] == [
            ("small", 101),
            ("early", 201),
        ]
        early = next(each for each in operator.get_table("files", "orders.csv").results if each.failed == 201)
        assert until(lambda: operator.view_rows(early.snapshot, "rules", entry=early.position).result)["count"] == 201

        # A lost column breaks its rule. The table is still analysed, and the drift alone would fail nothing.
        write_orders(files / "orders.csv", columns=3)
        operator.set_table_rules("files", "orders.csv", "")
        operator.set_definitions("P", [Definition("rules", "r.yaml", {"text": text.replace("early", "late")})])
        assert operator.table_standings().failing_rules == 0
        assert in_project(operator).status == "succeeded"
        assert statuses(operator)["P", "small"] == "broken"
        operator.remove_definition("P", "rules", "r.yaml")
        write_orders(files / "orders.csv")
        assert in_project(operator).passed
    assert [each["kind"] for each in operator.table_timeline("files", "orders.csv")[0].verdict.drift] == [
        "added_column"
    ]
    distinct = [each for each in operator.table_metrics("files", "orders.csv", column="id") if each.name == "distinct"]
    assert [(each.value, each.is_sample) for each in distinct] == [(300, False), (300, False), (50, True), (300, False)]


@on_sqlite
def test_malformed_rows_are_a_failing_rule_until_a_whole_check_finds_none(operator, files):
    def failing():
        return [(rule.name, rule.failed) for rule in operator.table_standings().tables[0].failing]

    rules = "rules: [{name: has id, required: id}]"
    operator.set_table_rules("files", "orders.csv", rules)
    operator.set_definitions("P", [Definition("rules", "r.yaml", {"text": rules})])
    with (files / "orders.csv").open("a") as file:
        file.write("301,01/01/2024,x,1,too,many\n")
    with working(operator.database):
        assert (in_project(operator, "rules").passed, failing()) == (False, [("Malformed rows", 1)])
        operator.set_table_rules("files", "orders.csv", rules + " # edited")
        operator.remove_definition("P", "rules", "r.yaml")
        write_orders(files / "orders.csv")
        assert (in_project(operator, "rules", sample="sequential,5").passed, len(failing())) == (True, 1)
        assert (in_project(operator, "rules").passed, failing()) == (True, [])


@on_sqlite
def test_own_rules_are_tested_after_a_step_that_only_looks(operator):
    operator.set_table_rules("files", "orders.csv", "rules: [{name: small, check: id < 200}]")
    add_job(operator, "J", read("files/orders.csv"), {"use": "profile", "when": {"id": "9"}}, CHECK)
    with working(operator.database):
        assert ended(operator, operator.submit_job("J")).passed is False
    assert statuses(operator) == {(None, "small"): "failed"}


def test_rules_that_came_with_a_task_can_be_forgotten(operator):
    operator.set_definitions("P", [Definition("rules", "r.yaml", {"text": "rules: [{name: kept, check: id < 9}]"})])
    with working(operator.database):
        in_project(operator, "rules")
        in_project(operator, "rules", options={"rules": "rules: [{name: given, check: id < 9}]"})
    assert len(statuses(operator)) == 2
    assert CliRunner().invoke(app, ["table", "forget", "files", "orders.csv", "P"]).exit_code == 0
    assert statuses(operator) == {("P", "kept"): "failed"}
    assert operator.latest_audit()[0].changes["results:P"].old == ["given"]
    with pytest.raises(AssayError, match="no results"):
        operator.forget_task_rules("files", "orders.csv", "P")


def test_a_trend_stops_at_a_change_of_method_and_at_a_check_of_no_rows(operator, files):
    (table,) = assay.check(files / "orders.csv").tables
    runs = iter(operator.analyse_tables("files", ["a.csv", "b.csv", "c.csv", "d.csv"]))

    def add(**fields):
        entry = check_entry(TablePart("files", "a.csv", None), replace(table, **fields), {})
        with operator.database.transaction() as connection:
            add_history(connection, next(runs).id, [entry])
        standings = operator.table_standings()
        return standings.tables[0].trend, standings.tables[0].has_new_method, standings.mean_score

    assert add(score=99, score_method=None, score_parts=None) == ([99], False, 99)
    assert add(score=80) == ([80], True, 80)
    assert add(score=70) == ([80, 70], True, 70)
    assert add(score=None, score_parts=None, rows=0) == ([], False, None)
    assert [each.score_method for each in operator.table_history("files", "a.csv")] == [2, 2, 2, 1]
    assert "completeness" in {each.name for each in operator.table_metrics("files", "a.csv")}


def test_standings_follow_the_history(operator, files, tmp_path):
    (rules := tmp_path / "r.yaml").write_text(text := "rules: [{name: few, row_count: {max: 1}}]")
    (table,) = assay.check(files / "orders.csv", rules=rules).tables
    first, second = (run.id for run in operator.analyse_tables("files", ["a.xlsx", "b.xlsx"]))

    def add(run, scores):
        origins = {None: RulesOrigin(text=text)}
        entries = [
            check_entry(TablePart("files", "a.xlsx", part), replace(table, score=score), origins)
            for part, score in scores.items()
        ]
        with operator.database.transaction() as connection:
            add_history(connection, run, [replace(entry, parts=frozenset(scores)) for entry in entries])
        return [(each.part, each.trend, len(each.failing)) for each in operator.table_standings().tables]

    # Only two sheets still have the rules that the run tested.
    for part in ("South", "North"):
        operator.set_table_rules("files", "a.xlsx", text, part)
    assert add(first, {"South": 90, "North": 70, "East": 80}) == [
        ("North", [70], 1),
        ("East", [80], 0),
        ("South", [90], 1),
    ]
    assert add(second, {"South": 60, "Nord": None}) == [("South", [90, 60], 1), ("Nord", [], 0)]
    assert (operator.table_standings().failing_rules, operator.table_standings().mean_score) == (1, 60)

    admin = remote(operator, role="admin")
    admin.remove_source("files")
    assert (len(operator.table_history("files", "a.xlsx")), operator.project_tables("P")) == (5, [])
    admin.add_source("files", str(files))
    assert operator.get_table("files", "a.xlsx", "South").rules == ""
    assert operator.get_table("files", "orders.csv").reading == TableReading()


@on_sqlite
def test_a_sheets_settings_overrule_its_files(operator, files):
    days = "create table {} as select '01/02/2024' as day"
    database_file(files / "both.sqlite", days.format("us"), days.format("eu"))
    operator.set_table_reading("files", "both.sqlite", {"day_first": "true"})
    operator.set_table_reading("files", "both.sqlite", {"day_first": "false"}, "us")
    profile = assay.profile("files/both.sqlite")
    assert {table.name: table.columns[0].min for table in profile.tables} == {"eu": "2024-02-01", "us": "2024-01-02"}


@on_sqlite
def test_no_secret_becomes_a_metric(operator, files):
    (files / "users.csv").write_text("password\n" + "".join(f"{73914650 + n}\n" for n in range(50)))
    operator.set_table_rules("files", "users.csv", "metrics: [{value: max(password)}, {name: n, value: count(*)}]")
    (table,) = assay.check("files/users.csv").tables
    entry = check_entry(TablePart("files", "users.csv", None), table, {"table": RulesOrigin()})
    assert {name: value for (_, name), value in entry.metrics.items() if ":" in name} == {"metric:n": 50}


@on_sqlite
def test_the_command_sets_and_shows_a_table(operator, tmp_path):
    def table(*arguments):
        return CliRunner().invoke(app, ["table", *map(str, arguments)], catch_exceptions=False).stdout

    (rules := tmp_path / "r.yaml").write_text(RULES)
    assert "Stored the rules of orders.csv" in table("rules", "files", "orders", rules)
    assert "delimiter=tab header=false day_first=true" in table(
        "set", "files", "orders", "encoding=", "header=no", "delimiter=tab"
    )
    shown = json.loads(table("show", "files", "orders.csv", "--json"))
    assert (shown["rules"], shown["projects"], shown["reading"]["encoding"]) == (RULES, ["P"], None)
    for arguments, message in [
        (["order.csv", "header=true"], "Did you mean 'orders.csv'"),
        (["orders", "encodng=utf-8"], "Did you mean 'encoding'"),
        (["orders", "encoding=latin-99"], "`encoding` 'latin-99' is not known"),
        (["orders", "header_row=2"], "does not go with `header: false`"),
        (["orders", "day_first=perhaps"], "`day_first` takes true or false"),
    ]:
        with pytest.raises(AssayError, match=message):
            table("set", "files", *arguments)
    assert len(operator.list_audit("table:files.orders.csv")) == 3


@on_sqlite
@pytest.mark.parametrize(
    "parent", ["source: files/link.csv", "source: files/li*.csv", "source: files, table: link", "table: link"]
)
def test_own_rules_follow_no_link_out_of_their_source(operator, service, files, tmp_path, parent):
    (tmp_path / "private.csv").write_text("id\n1\n")
    (files / "link.csv").symlink_to(tmp_path / "private.csv")
    rules = f"rules: [{{name: r, column: id, references: {{{parent}, column: id}}}}]"
    operator.set_table_rules("files", "orders.csv", rules)
    (run,) = run_here(service, service.submit_tasks("P", [Task("rules", [ORDERS])]))
    for result in (service.run_result(run.id), assay.check("files/orders.csv").to_dict()):
        assert "only to registered sources" in result["tables"][0]["rules"][0]["message"]
    (files / "link.csv").unlink()
    (files / "link.csv").symlink_to(files / "orders.csv")
    assert assay.check("files/orders.csv").passed


def check_source(service):
    with service.database.transaction() as connection:
        queued = queue.submit(connection, [SourceCheck("files", [])], service.caller)
    return run_here(service, queued)[0]


def test_a_table_that_is_gone_fails_its_sources_check_until_it_is_removed(operator, service, files):
    operator.set_table_rules("files", "orders.csv", "rules: [{required: id}]")
    (files / "orders.csv").rename(files / "renamed.csv")
    run = check_source(service)
    assert (run.status, "files.orders.csv: There is no file" in run.error) == ("failed", True)
    assert (operator.table_standings().unread, operator.table_state("files", "orders.csv").analysis) == ([ORDERS], run)

    (files / "renamed.csv").rename(files / "orders.csv")
    assert "files.renamed.csv: There is no file" in check_source(service).error
    assert operator.table_standings().unread == [TableRef("files", "renamed.csv")]
    assert CliRunner().invoke(app, ["table", "remove", "files", "ren*"]).exit_code == 0
    assert (check_source(service).passed, operator.table_standings().unread) == (True, [])
    assert len(operator.table_history("files", "renamed.csv")) == 2


@on_sqlite
def test_an_empty_table_or_a_sample_warns_and_proves_nothing(operator, files):
    rules = "rules: [{name: small, check: id < 200}]\nmetrics: [{name: top, value: max(id), min: 100}]"
    operator.set_table_rules("files", "orders.csv", rules)
    before = {(None, "small"): "failed", (None, "top"): "passed"}
    with working(operator.database):
        assert (in_project(operator).warnings, statuses(operator)) == ([], before)
        sampled = in_project(operator, sample="sequential,50")
        assert (sampled.warnings, statuses(operator)) == (["Only a sample was checked of files.orders.csv."], before)
        operator.set_table_rules("files", "orders.csv", rules.replace(", min: 100", ""))
        assert statuses(operator) == {(None, "small"): "failed"}
        (files / "orders.csv").write_text("id,placed,city,quantity\n")
        for run in (in_project(operator), in_project(operator)):
            assert run.warnings == ["There are no rows in files.orders.csv.", "There is drift in files.orders.csv."]
    assert statuses(operator) == {(None, "small"): "failed"}
    *_, warning, last = (line.text for line in operator.run_log(run.id))
    assert (warning, last) == (f"Warning: {run.warnings[1]}", "Succeeded, and its checks passed with warnings.")


@on_sqlite
def test_a_job_tests_the_tables_own_rules_or_says_that_it_did_not(operator, tmp_path, monkeypatch):
    def summary(options, *steps):
        job = {"steps": [{"use": "read", "source": "files/orders.csv", **options}, *steps, CHECK]}
        (tmp_path / "job.yaml").write_text(json.dumps(job))
        return assay.run(tmp_path / "job.yaml").results[-1].summary

    monkeypatch.chdir(tmp_path)  # The source's own folder lies here, under the source's name.
    operator.set_table_rules("files", "orders.csv", "rules: [{name: small, check: id < 200}]")
    assert not assay.check("files/orders.csv").passed
    reshaped = {"columns": ["quantity", "city", "placed", "id"], "row_number": "n"}
    assert summary(reshaped, {"use": "sort", "by": "city"}) == "Checked 300 rows: failed (small)"
    assert "own rules were not tested" in summary({"columns": ["id"]})
    assert "own rules were not tested" in summary({}, {"use": "first-rows", "count": 5}, {"use": "sort", "by": "id"})


@on_sqlite
def test_a_fix_applies_what_the_tables_own_rules_accept(operator, files, tmp_path):
    cities = ["Portland", "Houston", "Amarillo"] * 60 + ["Potland"]
    (files / "towns.csv").write_text("n,city\n" + "".join(f"{n},{city}\n" for n, city in enumerate(cities)))
    operator.set_table_rules("files", "towns.csv", "accept: [{column: city}]")
    assert assay.fix("files/towns.csv").fixed["city"][-1].as_py() == "Portland"
    steps = [{"use": "read", "source": "files/towns.csv"}, {"use": "fix"}, {"use": "write", "to": "out.csv"}]
    (tmp_path / "job.yaml").write_text(json.dumps({"steps": steps}))
    assay.run(tmp_path / "job.yaml")
    assert (tmp_path / "out.csv").read_text().endswith("180,Portland\n")


@on_sqlite
def test_commands_say_what_becomes_of_schedules(operator):
    def told(*words):
        return CliRunner().invoke(app, words).stderr

    assert told("schedule", "set", "--source", "files", "--table", "ord*", "@daily") == ""
    replaced = told("schedule", "set", "--source", "files", "--table", "x*", "@daily")
    assert ("no longer runs 'Check files: ord*'" in replaced, "its runs will fail" in replaced) == (True, True)
    assert told("source", "remove", "files") == "The schedule source:files was removed too.\n"


@on_sqlite
def test_a_sources_check_warns_of_a_view_that_cannot_be_read(service, tmp_path):
    statements = ["CREATE TABLE t AS SELECT 1 AS id", "CREATE VIEW broken AS SELECT * FROM gone"]
    service.add_source("shop", database_file(tmp_path / "shop.sqlite", *statements))
    with service.database.transaction() as connection:
        queued = queue.submit(connection, [SourceCheck("shop", [])], service.caller)
    (run,) = run_here(service, queued)
    assert run.passed
    assert run.warnings == ["Could not read, and so left out broken."]

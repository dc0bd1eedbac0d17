"""`IAAdmin` against a real server."""

import contextlib
import os
import re
import sqlite3
import subprocess
from pathlib import Path
from xml.etree.ElementTree import fromstring

import pytest
import xlsxwriter
from commands import ASSAY, ROOT
from running import ENDLESS
from serving import PASSWORD, server, wait_for  # noqa: F401

from assay.cli.iaadmin import COMMANDS
from assay.compat.information_analyzer import API_PATH
from assay.workspace.tables.model import Task

CARD = "4111111111111111"
MANUAL = (ROOT / "docs" / "information-analyzer.md").read_text(encoding="utf-8")
# The id, customer, total and kind of each order. Customers 1 to 40 exist.
ORDERS = [(n, 99 if n == 7 else n % 40 + 1, None if n == 3 else n - 5, "AB"[n % 2]) for n in range(1, 201)]


class Admin:
    def __init__(self, server):  # noqa: F811
        self.server, self.workspace = server, server.client()

    def __call__(self, *arguments, user="operator", password=PASSWORD, status=0, program="IAAdmin"):
        command = [Path(ASSAY).with_name(program), "-user", user, "-password", password, "-url", self.server.url]
        env = {**os.environ, "SSL_CERT_FILE": str(self.server.authority)}
        done = subprocess.run([*command, *map(str, arguments)], capture_output=True, encoding="utf-8", env=env)
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
        return done

    def file(self, text):
        (path := self.server.root / "content").write_text(text, encoding="utf-8")
        return path

    def post(self, path, content, project="Shop", status=200, user="operator"):
        xml = f'<iaapi:Project xmlns:iaapi="http://www.ibm.com/investigate/api/iaapi" name="{project}">{content}'
        reply = self.server.request("POST", f"{API_PATH}/{path}", user, content=xml + "</iaapi:Project>")
        assert reply.status_code == status, reply.text
        return reply.text

    def get(self, path, project="Shop", status=200, **query):
        query = {"projectName": project, **query} if project else query
        reply = self.server.request("GET", f"{API_PATH}/{path}", "viewer", params=query)
        assert reply.status_code == status, reply.text
        return fromstring(reply.content) if status == 200 else reply.text

    def ended(self, ids):
        def execution(id):
            return self.get("analysisStatus", None, scheduleID=id)[0]

        wait_for(lambda: all(execution(id).get("status") != "running" for id in ids))
        return [(each.get("status"), each.findtext(".//JobLog")) for each in map(execution, ids)]

    def run(self, tasks, project="Shop"):
        scheduled = fromstring(self.post("executeTasks", f"<Tasks>{tasks}</Tasks>", project)).findall("*/ScheduledTask")
        assert self.ended([each.get("scheduleId") for each in scheduled]) == [("successful", "")] * len(scheduled)
        return [each.get("taskType") for each in scheduled]


@pytest.fixture(scope="module")
def admin(server):  # noqa: F811
    with contextlib.closing(sqlite3.connect(path := server.root / "shop.sqlite")) as shop, shop:
        shop.execute("CREATE TABLE ORDERS (ID integer, CUSTOMER_ID integer, TOTAL integer, KIND text)")
        shop.executemany("INSERT INTO ORDERS VALUES (?, ?, ?, ?)", ORDERS)
        shop.execute("CREATE TABLE CUSTOMERS (ID integer, CARD text)")
        shop.executemany("INSERT INTO CUSTOMERS VALUES (?, ?)", [(n, CARD) for n in range(1, 41)])
        shop.execute("""CREATE TABLE "v1.odd <[name]>" AS SELECT 'x' || char(1) || '&' AS "a.b" """)
    with contextlib.closing(sqlite3.connect(server.root / "stuck.sqlite")) as stuck:
        stuck.execute(f"CREATE VIEW ENDLESS AS {ENDLESS}")
    (server.files / "new: data").mkdir()
    ages = "".join(f"{n},{'oops' if n == 5 else 20 + n % 9}\n" for n in range(1, 41))
    (server.files / "new: data" / "people.csv").write_text("id,age\n" + ages)
    with xlsxwriter.Workbook(server.files / "book.xlsx") as book:
        for sheet in ("north", "south"):
            book.add_worksheet(sheet).write_column(0, 0, [f"{sheet}_id", 1, 2, 3])
    admin = Admin(server)
    admin.workspace.add_source("SHOP", f"sqlite:///{path}", "db.example.org")
    admin.workspace.add_source("STUCK", f"sqlite:///{server.root}/stuck.sqlite")
    admin.post("create", '<DataSources><DataSource name="SHOP"/></DataSources>')
    return admin


def test_a_batch_registers_samples_and_analyses(admin):
    admin.workspace.add_project("Batch")
    people = f"*:*:{admin.server.files}/new: data:people.csv"
    text = f"DB.example.org.shop.MAIN.*\n@SampleOptions\nrandom,90,25,1\n@DataQualityAnalysis\n{people}\n"
    command = ["-batchAnalysis", "-projectName", "Batch", "-content", admin.file(text), "-v"]
    refused = admin(*command, status=2)
    assert refused.stdout == "Result code: 400\n"
    assert "line 1: DB.example.org.shop.MAIN.* is not registered" in refused.stderr

    header, *lines, code = admin(*command, "-registerIfRequired", "-nbOfConcurrentTables").stdout.splitlines()
    ids, types = zip(*map(str.split, lines), strict=True)
    assert (header, code) == ("ScheduledTaskId\tTaskType", "Result code: 200")
    assert types == ("ColumnAnalysis",) * 3 + ("DataQualityAnalysis",)
    assert {status for status, _ in admin.ended(ids)} == {"successful"}
    assert "SHOP.CUSTOMERS, SHOP.ORDERS" in admin.workspace.get_run(int(ids[0])).name
    results = admin.get("columnAnalysis/results", "Batch")
    rows = {each.get("name"): each.find(".//Cardinality").get("totalRows") for each in results.findall("*/*/*/*")}
    assert rows == {"CUSTOMERS": "10", "ORDERS": "50", "v1.odd <[name]>": "1", "people.csv": "40"}

    (table,) = admin.get("dataQualityAnalysis/results", "Batch", tableName=people).iter("FileName")
    assert [column.get("qualityScore") for column in table] == [None, "0.975"]
    assert float(table.get("qualityScore")) == pytest.approx((1 + 39 / 40) / 2, abs=0.001)
    problem = table.find(".//DataQualityProblem").attrib
    assert (problem["problemCode"], problem["frequency"], problem["prevalence"]) == ("DataTypeViolations", "1", "0.025")
    assert {entry.user for entry in admin.workspace.list_audit("project:Batch")[1:]} == {"operator"}


def test_generated_xml_runs_and_results_are_masked(admin, tmp_path):
    tables, output = admin.file("db.example.org.SHOP.main.*"), tmp_path / "tasks.xml"
    command = ["-generateXML", "-projectName", "Shop", "-content", tables, "-noDataClasses", "-v", "-output", output]
    assert admin(*command, program="IAAdmin.sh").stdout == ""
    admin("-getProject", "-projectName", "Absent", "-output", output, status=2)  # leaves the file as it is
    id, task_type = admin("-runTasks", "-content", output).stdout.splitlines()[1].split(" ")
    assert (task_type, admin.ended([id])[0][0]) == ("ColumnAnalysis", "successful")
    assert "Status = successful\nProgress = \nJobs:\n" in admin("-getStatus", "-scheduleID", id).stdout

    (total,) = admin.get("columnAnalysis/results", columnName="SHOP.main.ORDERS.total").iter("Column")
    found = {**total.find(".//Cardinality").attrib, **total.find(".//DataType").attrib}
    wanted = {"count": "199", "minValue": "-4", "maxValue": "195", "sequence": "3", "inferredType": "int16"}
    assert wanted.items() | {("inferredNullability", "true")} <= found.items()
    assert total.find(".//DataClass") is None
    values = admin.get("columnAnalysis/frequencyDistribution", columnName="SHOP.main.ORDERS.KIND").iter("Value")
    assert [(each.text, each.get("frequency"), each.get("percent")) for each in values] == [
        (k, "100", "50.0") for k in "AB"
    ]
    formats = admin.get("columnAnalysis/formatDistribution", columnName="*.*.ORDERS.KIND").iter("Format")
    assert [(each.get("generalFormat"), each.get("recordCount")) for each in formats] == [("A", "200")]
    odd = admin.get("columnAnalysis/frequencyDistribution", columnName="SHOP.main.v1.odd <[name]>.a.b")
    assert odd.findtext(".//Value") == "x\\x01&"
    for command in ("-getColumnAnalysisResults", "-getFrequencyDistribution", "-getFormatDistribution"):
        shown = admin(command, "-projectName", "Shop", user="viewer").stdout
        assert ('"CARD"' in shown, CARD in shown) == (True, False)


def test_an_analysis_of_one_column_keeps_the_others(admin):
    task = '<RunColumnAnalysis>{}<Column name="SHOP.main.CUSTOMERS.{}"/></RunColumnAnalysis>'
    admin.run(task.format("", "*"))
    admin.run(task.format('<SampleOptions type="EVERY_NTH" size="9" nthvalue="10"/>', "card"))
    results = admin.get("columnAnalysis/results", columnName="SHOP.main.CUSTOMERS.*")
    assert [each.get("totalRows") for each in results.iter("Cardinality")] == ["40", "4"]
    assert results.findall(".//DataClass")[1].get("inferredClass") == "Credit Card Number"


def test_each_sheet_of_a_workbook_has_its_results(admin):
    admin.post(
        "create", '<DataSources><DataSource name="files"><FileFolder name="."/></DataSource></DataSources>', "Book"
    )
    file = f'<File name="*:files:{admin.server.files}:book.xlsx"/>'
    admin.run("".join(f"<{tag}>{file}</{tag}>" for tag in ("RunDataQualityAnalysis", "RunPrimaryKeyAnalysis")), "Book")
    for path in ("columnAnalysis", "dataQualityAnalysis", "keyAnalysis"):
        sheets = admin.get(f"{path}/results", "Book").iter("FileName")
        assert [each.find(".//Column").get("name") for each in sheets] == ["north_id", "south_id"]


def test_the_manuals_project_runs_and_keeps_its_history(admin):
    example = re.search(r"```xml\n(.*?)```", MANUAL, re.DOTALL)[1]
    lines = admin("-create", "-projectContent", admin.file(example)).stdout.splitlines()[1:]
    ids, types = zip(*map(str.split, lines), strict=True)
    assert (types, admin.ended(ids)) == (("DataRule", "Metric"), [("successful", "")] * 2)
    failing = [order for order in ORDERS if order[2] is None or order[2] <= 0]
    output = fromstring(admin("-getOutputTable", "-projectName", "Shop", "-ruleName", "totals").stdout)
    assert [[value.text for value in row] for row in output.iter("Row")] == [
        [str(id), None if total is None else str(total)] for id, _, total, _ in failing
    ]
    metric = admin.get("metric/executionHistory", metricName="Health").find(".//MetricExecutionResult")
    assert float(metric.get("value")) == 1 - len(failing) / 200

    stricter = admin.file(example.replace('value="95"', 'value="99"'))
    assert "use update" in admin("-create", "-projectContent", stricter, status=2).stderr
    admin.ended([line.split()[0] for line in admin("-update", "-projectContent", stricter).stdout.splitlines()[1:]])
    history = admin.get("executableRule/executionHistory", ruleName="Totals").findall(".//RuleExecutionResult")
    assert [(each.get("nbOfRecords"), each.get("nbFailed")) for each in history] == [("200", str(len(failing)))] * 2
    assert [each.find(".//ValidityBenchmarkResult").get("result") for each in history] == ["failed", "passed"]
    admin.run('<RunDataQualityAnalysis><Table name="SHOP.main.ORDERS"/></RunDataQualityAnalysis>')
    quality = admin.get("dataQualityAnalysis/results", tableName="SHOP.main.ORDERS")
    assert quality.find(".//*[@description='Totals']").get("frequency") == str(len(failing))


def definition(name, expression, rule=""):
    content = expression if expression.startswith("<") else expression and f"<expression>{expression}</expression>"
    tag = "RuleSetDefinition" if "Reference" in content else "DataRuleDefinition"
    return f'<{tag} name="{name}">{content}<ExecutableRules>{rule}</ExecutableRules></{tag}>'


def executable(name, more="", **bindings):
    targets = {
        var: to if "<" in to else f'<Column name="{to if ":" in to else "SHOP.main." + to}"/>'
        for var, to in bindings.items()
    }
    bound = "".join(f'<Binding var="{var}">{target}</Binding>' for var, target in targets.items())
    return f'<ExecutableRule name="{name}"><Bindings>{bound}</Bindings>{more}</ExecutableRule>'


def defined(*definitions):
    return f"<DataRuleDefinitions>{''.join(definitions)}</DataRuleDefinitions>"


def test_rule_sets_references_and_metrics_over_two_tables(admin):
    people = f"*:files:{admin.server.files}/new: data:people.csv"
    bindings = {"c": "ORDERS.CUSTOMER_ID", "known": f"{people}:id", "n": "ORDERS.TOTAL", "k": "ORDERS.KIND"}
    members = '<RuleDefinitionReference ruleName="known"/><RuleDefinitionReference ruleName="Small"/>'
    files = '<DataSource name="files"><FileFolder name="new: data"/></DataSource>'
    rules = defined(
        definition("Known", "if k = 'B' then c in_reference_column KNOWN"),
        definition("Small", "n &lt; most"),
        definition("Both", members, executable("Orders", **bindings, most='<Constant numericValue="190"/>')),
    )
    admin.post("create", f'<DataSources><DataSource name="SHOP"/>{files}</DataSources>{rules}', "Sets")
    more = defined(definition("Small", "", executable("Ages", n=f"{people}:age", most='<Constant numericValue="99"/>')))
    metric = '<Metric name="Bad"><expression>Orders.nb_not_met * 100 + Ages.nb_not_met</expression></Metric>'
    admin.post("create", f"{more}<Metrics>{metric}</Metrics>", "Sets")
    exported = admin("-getProject", "-projectName", "Sets").stdout
    admin("-create", "-projectContent", admin.file(exported.replace('"Sets"', '"Copy"')))
    assert admin("-getProject", "-projectName", "Copy").stdout == exported.replace('"Sets"', '"Copy"')

    admin.run(
        '<RunRules><ExecutableRule name="Orders"/></RunRules><RunMetrics><Metric name="Bad"/></RunMetrics>', "Copy"
    )
    unknown = {id for id, customer, _, kind in ORDERS if kind == "B" and customer > 40}
    large = {id for id, _, total, _ in ORDERS if total is None or total >= 190}
    result = admin.get("executableRule/executionHistory", "Copy", ruleName="Orders").find(".//RuleExecutionResult")
    counts = [int(each.get("nbFailed")) for each in (result, *result.iter("RuleResult"))]
    assert counts == [len(unknown | large), len(unknown), len(large)]
    value = admin.get("metric/executionHistory", "Copy", metricName="bad").find(".//*[@value]").get("value")
    assert float(value) == 100 * len(unknown | large) + 1


def test_keys_and_foreign_keys(admin):
    tables = '<Table name="SHOP.main.ORDERS"/><Table name="SHOP.main.CUSTOMERS"/>'
    tasks = f'<RunPrimaryKeyAnalysis compositeMax="1">{tables}</RunPrimaryKeyAnalysis>'
    tasks += f"<RunPKFKAnalysis>{tables}</RunPKFKAnalysis>"
    assert admin.run(tasks) == ["MultiColumnPKAnalysis", "CrossDomainAnalysis"]
    results = admin.get("keyAnalysis/results", tableName="SHOP.main.ORDERS")
    assert results.find(".//SingleColumnKey/Column").get("name") == "ID"
    (link,) = results.iter("ForeignKeyCandidate")
    assert [each.get("name").partition("main.")[2] for each in link.iter("Column")] == [
        "CUSTOMERS.ID",
        "ORDERS.CUSTOMER_ID",
    ]
    assert link[2].get("violationsTotal") == "1"
    admin.run(f'<RunPKFKAnalysis maxOrphanFKPercent="0.4">{tables}</RunPKFKAnalysis>')
    assert admin.get("keyAnalysis/results").find("ForeignKeyCandidate") is None


def test_the_manuals_project_needs_no_earlier_one(admin):
    example = re.search(r"```xml\n(.*?)```", MANUAL, re.DOTALL)[1].replace('name="Shop"', 'name="New"')
    assert "DataRule" in admin("-create", "-projectContent", admin.file(example)).stdout


def test_a_native_task_is_not_taken_for_one_of_its_own(admin):
    tables = admin.workspace.project_tables("Shop", table="ORDERS")
    task = Task("profile", tables, name="Shop: CrossDomainAnalysis", labels={"type": "CrossDomainAnalysis"})
    admin.ended([run.id for run in admin.workspace.submit_tasks("Shop", [task])])
    assert admin.get("keyAnalysis/results").get("name") == "Shop"


@pytest.mark.parametrize(
    ("line", "message"),
    [("SHOP.main.ORDER", "Did you mean db.example.org.SHOP.main.ORDERS?"), ("*:*:/no/where:a.csv", "is the folder /")],
)
def test_a_list_is_refused_by_its_line(admin, line, message):
    content = admin.file(f"SHOP.main.ORDERS\n{line}\n")
    refused = admin("-batchAnalysis", "-projectName", "Shop", "-content", content, "-registerIfRequired", status=2)
    assert f"line 2: {line} names" in refused.stderr
    assert message in refused.stderr


def test_a_failure_gives_its_cause(admin):
    rule = defined(definition("Lost", "a exists", executable("Lost", a="ORDERS.NOTHING")))
    report = admin.post("executeTasks", f'{rule}<Tasks><RunRules><ExecutableRule name="Lost"/></RunRules></Tasks>')
    ((status, cause),) = admin.ended([fromstring(report).find("*/*").get("scheduleId")])
    assert (status, "no column 'NOTHING'" in cause) == ("failed", True)


def test_cancelling(admin):
    task = '<Tasks><RunColumnAnalysis><Column name="STUCK.main.ENDLESS.*"/></RunColumnAnalysis></Tasks>'
    report = admin.post("create", f'<DataSources><DataSource name="STUCK"/></DataSources>{task}', "Stuck")
    id = fromstring(report).find("*/*").get("scheduleId")
    lines = rf"ExecutionId = {id}-[-\w]{{36}}\nExecutionDate = \S+\+00:00\nExecutionTime = \d+\nStatus = %s\nJobs:\n"
    assert re.fullmatch(lines % r"running\nProgress = \d+", admin("-getStatus", "-scheduleID", id).stdout)
    assert admin("-cancelTask", "-scheduleID", id, "-v", user="viewer", status=2).stdout == "Result code: 403\n"
    assert admin("-cancelTask", "-scheduleID", id).stdout == ""
    assert re.fullmatch(lines % r"cancelled\nProgress = ", admin("-getStatus", "-scheduleID", id).stdout)


def rule(expression="a > 0", more="", **bindings):
    return defined(definition("D", expression, executable("R", more, **bindings)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (rule(), "In ExecutableRule 'R': The variable a has no Binding"),
        (rule(a="ORDERS.ID", z="ORDERS.ID"), "no variable 'z'"),
        (rule(a="ORDERS.*"), "must name one column"),
        (rule(a="ABSENT.ID"), "SHOP.main.ABSENT.ID is not registered"),
        (rule("a = b", a="ORDERS.ID", b="CUSTOMERS.ID"), "JoinConditions are not supported"),
        (rule(more="<JoinConditions><JoinCondition/></JoinConditions>"), "JoinConditions are not supported"),
        (defined(definition("D", "soundex(a) = 'A1'")), "In DataRuleDefinition 'D': There is no supported function"),
        (defined(definition("D", "")), "no rule definition 'D'"),
        (defined(*[definition("D", "a exists")] * 2), "defined twice"),
        ("<Metrics><Metric name='M'><expression>len(x)</expression></Metric></Metrics>", "'len' is not supported"),
        ("<GlobalVariables/>", "GlobalVariables is not supported"),
        ("<Tasks><RunRules/></Tasks>", "names nothing"),
        ("<Tasks><RunPKFKAnalysis compositeMax='4'><Table name='*.*.*'/></RunPKFKAnalysis></Tasks>", "from 1 to 3"),
        ("<DataSources><DataSource name='SHOP' host='other'/></DataSources>", "SHOP on db.example.org"),
        ("<DataSources><DataSource name='files'><FileFolder name='..'/></DataSource></DataSources>", "names nothing"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_refusal_names_its_cause_and_changes_nothing(admin, content, message):
    sources = '<DataSources><DataSource name="SHOP"/></DataSources>'
    assert message in admin.post("create", sources + content, "Refused", status=400)
    assert "Refused" not in [each.get("name") for each in admin.get("projects", None)]


def test_requests_that_are_refused(admin):
    assert "GET publishedResults is not supported" in admin.get("publishedResults", status=400)
    assert "parameter 'depth'" in admin.get("project", status=400, depth=1)
    assert "Did you mean 'Shop'" in admin.get("project", "Shops", status=400)
    assert "no task 'a.b'" in admin.get("analysisStatus", None, status=400, scheduleID="a.b")
    assert "role operator" in admin.post("create", "", "Mine", status=403, user="viewer")
    assert admin.server.request("GET", f"{API_PATH}/projects", user=None).status_code == 401


@pytest.mark.parametrize(
    ("arguments", "password", "message"),
    [
        (["-getProjects"], "-wrong", "password is wrong"),
        (["-getProject", "-projectName", "My", "Shop"], PASSWORD, "What follows -projectName is not understood"),
        (["-publishResults"], PASSWORD, "-publishResults is not supported"),
        (["-getStatus"], PASSWORD, "-scheduleID is missing"),
        (["-getProjects", "-noDataClasses"], PASSWORD, "does not go with"),
        (["-runTasks", "-content", "absent.xml"], PASSWORD, "Cannot read absent.xml"),
        (["-runTasks", "-content", __file__, "-output", __file__], PASSWORD, "also an input"),
    ],
)
def test_mistakes_on_the_command_line(admin, arguments, password, message):
    assert message in admin(*arguments, password=password, status=2).stderr


def test_the_manual_has_every_command():
    assert [command for command in COMMANDS if f"`{command}" not in MANUAL] == []

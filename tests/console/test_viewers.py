"""A viewer walks every route, and meets no whole row and no path of the server."""

import csv
import inspect
import itertools
import json
import re
import sqlite3
from urllib.parse import quote

import pytest
from hubbing import people
from serving import PASSWORD, wait_for

from assay.compat.information_analyzer import API_PATH
from assay.server import information_analyzer
from assay.server.console import SECTIONS
from assay.workspace.interface import OPERATIONS
from assay.workspace.tables.model import TableRef, Task
from console.browsing import Browser

RULES = "rules: [{name: small, column: size, max: 10}]"
RULE_XML = """<iaapi:Project xmlns:iaapi="http://www.ibm.com/investigate/api/iaapi" name="Planted">{}</iaapi:Project>"""
DEFINITION = """<DataRuleDefinitions><DataRuleDefinition name="small"><expression>size &lt; 10</expression>
<ExecutableRules><ExecutableRule name="sizes"><OutputDefinition><OutputColumn name="m" type="column" value="{0}:mark"/>
</OutputDefinition><Bindings><Binding var="size"><Column name="{0}:size"/></Binding></Bindings></ExecutableRule>
</ExecutableRules></DataRuleDefinition></DataRuleDefinitions>"""
# A profile lists other marks, but for the one example of their pattern. So only a whole row shows any other.
PLANTED = re.compile(r"mark-m[a-z]+")


def planted_rows():
    """Duplicates and doubtful pairs, all with a planted mark and a size that breaks the rule, among other rows."""

    def word(number):
        return "".join(chr(ord("a") + int(digit)) for digit in f"{number:03}")

    found = [{**row, "size": 99, "mark": f"mark-m{word(n)}"} for n, row in enumerate(people(400)[0].to_pylist())]
    for number, end in enumerate("az" * 40):  # the commonest, the rarest and the first values are all of these
        mark = f"mark-{end}{word(number % 30 if number < 60 else number)}"
        found.insert(0, {**dict.fromkeys(found[0], ""), "id": 1000 + number, "size": 1, "mark": mark})
    return found


@pytest.fixture(scope="module")
def runs(server):
    """One of each kind, on the planted rows."""
    client, rows = server.client(), planted_rows()
    with (path := server.files / "planted.csv").open("w", newline="", encoding="utf-8") as file:
        (writer := csv.DictWriter(file, list(rows[0]))).writeheader()
        writer.writerows(rows)
    (server.files / "planted.yaml").write_text(RULES)
    client.set_table_rules("files", path.name, RULES)
    client.add_project("Planted")
    client.register_tables("Planted", "files", [path.name])
    steps = [f"use: read, source: '{path}'", "use: check, rules: files/planted.yaml", "use: profile", "use: keys"]
    steps += ["use: match", "use: write, to: files/planted-out.csv"]
    client.add_job("name: planted\nsteps:" + "".join(f"\n- {{{step}}}" for step in steps))
    client.add_job(f"name: lost\nsteps: [{{use: read, source: '{server.files}/lost.csv'}}, {{use: profile}}]")
    database = sqlite3.connect(server.root / "planted.sqlite", isolation_level=None)
    database.execute("CREATE TABLE t (id INT, mark TEXT, PRIMARY KEY (id, mark))")
    client.add_source("planted", f"sqlite:///{server.root}/planted.sqlite")
    ingested = client.run_group(
        client.add_group("name: planted\nsource: planted\ntables: [{name: t, key: [id, mark]}]").name
    )
    for call, content in (
        ("create", DEFINITION.format(f"*:files:{server.files}:{path.name}")),
        ("executeTasks", '<Tasks><RunRules><ExecutableRule name="sizes"/></RunRules></Tasks>'),
    ):
        reply = server.request("POST", f"{API_PATH}/{call}", content=RULE_XML.format(content))
        assert reply.is_success, reply.text
    ids = [client.list_runs(limit=1)[0].id]
    wait_for(lambda: client.get_run(ingested.id).ended)
    database.execute("INSERT INTO t VALUES (1, 'mark-missing')")
    database.close()
    ids += [
        run.id
        for run in (
            *client.analyse_tables("files", [path.name]),
            client.search_keys("files", [path.name]),
            *client.submit_tasks("Planted", [Task("profile", [TableRef("files", path.name)])]),
            *map(client.submit_job, ("planted", "lost")),
            ingested,
            client.verify_group("planted"),
            client.load_hub("planted", str(path), "crm", "id"),
        )
    ]
    wait_for(lambda: all(client.get_run(id).ended for id in ids))
    assert [run.name for run in map(client.get_run, ids) if run.status == "failed"] == ["planted", "lost"]
    yield ids
    client.delete_hub("planted")
    client.remove_group("planted")
    client.remove_source("planted")


def walk(server, user, runs, only=""):
    """The text of every reply that the user can get by reading, by its address. `only` is a pattern of routes."""
    client = server.client()
    snapshots = [each.id for each in client.table_history("files", "planted.csv")]
    table, someone = {"source": "files", "table": "planted.csv"}, people(400)[0][:1].to_pylist()[0]
    names = {
        "sources": ["files", "planted"],
        "projects": ["Planted"],
        "runs": runs,
        "history": snapshots,
        "users": [user],
    }
    names["jobs"] = ["planted", "lost"]

    def addresses(path):
        for name in names.get(path.split("/")[1], ["planted"]) if re.search(only, path) else ():
            yield re.sub(r"\{\w+\}", quote(str(name)), path.replace("{entity}", "crm:1"))

    with Browser(server) as browser:
        browser.sign_in(user)
        replies, search = [], {"last_name": someone["last_name"]}
        for name, operation in OPERATIONS.items():
            given = {**table, "cron": "@daily", "values": search, "tables": ["planted.csv"], "text": "steps: 1"}
            takes = inspect.signature(operation.declaration).parameters
            given = {key: each for key, each in given.items() if key in takes and f"{{{key}}}" not in operation.path}
            is_a_question = name in ("search_hub", "standings_of", "outline_job")
            if operation.verb == "GET" or is_a_question:
                sent = {"json": given} if is_a_question else {"params": given}
                auth = (user, PASSWORD)
                replies += [
                    browser.request(operation.verb, f"/api{path}", auth=auth, **sent)
                    for path in addresses(operation.path)
                ]
            else:
                assert operation.role != "viewer" or "user" in name or "token" in name, f"Walk {name} too."
        for route in (route for section in SECTIONS for router in section.routers for route in router.routes):
            if "GET" in route.methods:
                query = {**table, "id": "crm:1" if "entity" in route.path else snapshots[0]}
                replies += [browser.get(path, params=query) for path in addresses(route.path)]
        form = {**browser.proof, "field:last_name": someone["last_name"]}
        replies.append(browser.post("/hubs/planted/search", data=form))
        asked = {"projectName": ["Planted"], "ruleName": ["sizes"], "metricName": ["none"], "scheduleID": runs}
        for route, (takes, _) in information_analyzer._ROUTES.items():
            if route.startswith("GET") and re.search(only, route):
                keys = [key for key in takes.split() if key in asked]
                for values in itertools.product(*map(asked.get, keys)):
                    query = dict(zip(keys, values, strict=True))
                    replies.append(browser.get(f"{API_PATH}/{route[4:]}", params=query, auth=auth))
    assert [str(reply.url) for reply in replies if reply.status_code >= 500 or reply.status_code == 401] == []
    profile = client.snapshot_result(client.table_state("files", "planted.csv").profile.id)
    (example,) = (pattern["example"] for pattern in profile["columns"][-1]["patterns"])
    return {f"{reply.request.method} {reply.url.path}": reply.text.replace(example, "") for reply in replies}


def kinds(addresses):
    return {re.sub(r"/\d+", "/N", address) for address in addresses}


def test_a_viewer_meets_no_row_and_no_path(server, runs):
    # An operator's replies prove that the rows and paths are there to be met.
    operators = walk(server, "operator", runs, only=r"(/report|/result|/history/\{id\}|/outputTable)$")
    viewers = walk(server, "viewer", runs)
    assert kinds(address for address, text in operators.items() if PLANTED.search(text)) >= {
        "GET /api/history/N",
        "GET /api/runs/N/report",
        "GET /api/runs/N/result",
        "GET /runs/N/report",
        f"GET {API_PATH}/executableRule/outputTable",
    }
    assert str(server.root) in operators[f"GET /runs/{runs[1]}/report"]
    outside_hubs = {address: text for address, text in viewers.items() if "/hubs/" not in address}
    assert [address for address, text in outside_hubs.items() if PLANTED.search(text)] == []
    assert PLANTED.search(viewers["POST /api/hubs/planted/searches"])
    assert [address for address, text in viewers.items() if str(server.root) in text] == []

    assert "files/planted.csv" in viewers[f"GET /runs/{runs[1]}/report"]
    assert "files/lost.csv" in json.loads(viewers[f"GET /api/runs/{runs[5]}"])["error"]
    job, whole = (json.loads(seen[f"GET /api/runs/{runs[4]}/result"]) for seen in (viewers, operators))
    assert job["results"][0]["report"]["tables"][0]["rules"] == whole["results"][0]["report"]["tables"][0]["rules"]
    matched, masked = (next(step for step in run["results"] if step["use"] == "match") for run in (whole, job))
    compared = {text for member in matched["report"]["largest"][0]["members"] for text in member["values"] if text}
    assert compared
    assert [text for text in compared if json.dumps(text) in json.dumps(masked)] == []
    assert "doubtful" in viewers[f"GET /runs/{runs[4]}/report"].lower()

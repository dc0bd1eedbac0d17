import json
import re

import httpx
import jsonschema
import pytest
from serving import PASSWORD, wait_for

from assay.workspace.interface import OPERATIONS
from assay.workspace.protocol import MOST_REQUEST_BYTES

SECRET = "s3cret-word"
JSON = {"Content-Type": "application/json"}


def test_only_health_is_open(server):
    described = server.request("GET", "/api/openapi.json").json()["paths"]
    routes = [(verb, re.sub(r"\{\w+\}", "1", path)) for path, verbs in described.items() for verb in verbs]
    assert len(routes) > len(OPERATIONS)
    for verb, path in [*routes, ("GET", "/api/docs"), ("GET", "/api/openapi.json")]:
        reply = server.request(verb, path, user=None)
        assert reply.status_code == (200 if path == "/api/health" else 401), path


@pytest.mark.parametrize(
    "header", ["Basic !!", "Basic bm9jb2xvbg==", "Basic /zpv", "Bearer wrong", "Digest x", "Basic"]
)
def test_bad_credentials_are_challenged(server, header):
    reply = server.request("GET", "/api/runs", user=None, headers={"Authorization": header})
    assert (reply.status_code, reply.headers["WWW-Authenticate"][:5]) == (401, "Basic")


def test_a_token_works_until_it_is_revoked(server):
    token = server.client("viewer").add_token("dashboard")
    bearer = {"user": None, "headers": {"Authorization": f"Bearer {token.secret}"}}
    assert server.request("GET", "/api/runs", **bearer).status_code == 200
    assert server.request("GET", "/api/users", **bearer).status_code == 403
    assert server.request("DELETE", f"/api/tokens/{token.id}", **bearer).status_code == 204
    assert server.request("GET", "/api/runs", **bearer).status_code == 401
    assert token.secret not in server.log.read_text()


def test_failed_sign_ins_are_throttled_whatever_address_they_claim(server):
    for attempt in range(11):
        reply = server.request("GET", "/api/runs", user="nobody", headers={"X-Forwarded-For": f"127.0.0.{attempt + 2}"})
    assert reply.status_code == 429
    assert int(reply.headers["Retry-After"]) > 0


@pytest.mark.parametrize(
    ("route", "body", "status", "words"),
    [
        ("POST /users", {"name": "a", "role": SECRET, "password": SECRET}, 400, "role: Input should be 'viewer'"),
        ("POST /users", {"name": "a", "password": SECRET}, 400, "role: Field required"),
        ("POST /users", {"name": "a", "role": "viewer", "password": [SECRET]}, 400, "password: "),
        ("POST /users", {"name": "admin", "role": "viewer", "password": SECRET}, 409, "already"),
        ("POST /users", f'{{"password": "{SECRET}"', 400, "JSON object"),
        ("POST /users", f'["{SECRET}"]', 400, "JSON object"),
        ("POST /users", "[" * 100_000, 400, "body"),
        ("POST /projects", {"name": "a", "descripton": SECRET}, 400, "descripton"),
        ("POST /projects", {"name": "a", "description": "\0"}, 400, "NUL"),
        ("POST /projects", {"name": "a", "description": "\ud800"}, 400, "description"),
        ("POST /projects/x/runs", {"tasks": [{"kind": "x", "tables": []}]}, 400, "tasks.0.kind"),
        ("GET /runs?limit=1001", None, 400, "1,000"),
        ("GET /runs?limit=0", None, 400, "limit"),
        ("GET /runs?stauts=failed", None, 400, "stauts"),
        ("GET /runs/x", None, 400, "id: "),
        (f"GET /runs/{10**30}", None, 400, "id"),
        ("GET /runs/999999", None, 404, "999999"),
        ("GET /jobs/a%2Fb%20c%3F%25", None, 404, "'a/b c?%'"),
        (f"GET /spectrum/layout?path=files/{'a' * 300}", None, 404, "no file"),
        ("GET /nothing", None, 404, "/api/docs"),
        ("PUT /runs", None, 405, "method"),
    ],
    ids=lambda value: str(value)[:30].encode("unicode_escape").decode(),
)
def test_an_error_is_one_message_that_repeats_no_value(server, route, body, status, words):
    verb, path = route.split()
    content = json.dumps(body) if isinstance(body, dict) else body
    reply = server.request(verb, f"/api{path}", content=content, headers=JSON)
    assert (reply.status_code, list(reply.json())) == (status, ["message"])
    assert words in reply.json()["message"]
    assert SECRET not in reply.text + server.log.read_text()


def test_the_log_names_the_user_and_the_route_but_not_the_address_typed(server):
    server.request("GET", f"/api/sources/postgresql:%2F%2Fme:{SECRET}@db/tables?password={SECRET}", user="operator")
    wait_for(lambda: " 127.0.0.1 operator source_tables 404 " in server.log.read_text())
    assert SECRET not in server.log.read_text()
    assert PASSWORD not in server.log.read_text()


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_request_past_the_limit_is_refused(server, is_chunked):
    body = b'{"name": "big"}'.ljust(MOST_REQUEST_BYTES + 1)
    reply = server.request("POST", "/api/projects", content=iter([body]) if is_chunked else body, headers=JSON)
    assert (reply.status_code, "16 MB" in reply.json()["message"]) == (413, True)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "https://127.0.0.1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-origin"}, 404),
        ({"Origin": "{url}"}, 404),
        ({}, 404),
    ],
)
def test_other_sites_change_nothing(server, headers, status):
    headers = {name: value.format(url=server.url) for name, value in headers.items()}
    assert server.request("POST", "/api/runs/999999/cancel", headers=headers).status_code == status


@pytest.mark.parametrize("kind", ["text/plain", "application/x-www-form-urlencoded", None])
def test_what_a_form_can_send_is_not_read_as_json(server, kind):
    headers = {"Content-Type": kind} if kind else {}
    assert server.request("POST", "/api/projects", content='{"name": "form"}', headers=headers).status_code == 400


def test_links_lead_through_every_page(server):
    names = sorted(["a b", "a&b=c", "a+b", "a%20b", "å#?", "z>"])
    for name in names:
        server.client().add_project(name)
    seen, link = [], "/api/projects?limit=2"
    while link:
        reply = server.request("GET", link)
        seen += [project["name"] for project in reply.json()]
        link = reply.links.get("next", {}).get("url")
    assert seen == names


def test_runs_have_pages_reports_and_metrics(server):
    (server.files / "a.csv").write_text("id\n<script>\n")
    client = server.client()
    client.add_job("name: look\nsteps: [{use: read, source: files/a.csv}, {use: profile}]")
    ids = [server.request("POST", "/api/jobs/look/runs").json()["id"] for _ in range(3)]
    wait_for(lambda: all(client.get_run(each).status == "succeeded" for each in ids))

    first = server.request("GET", "/api/runs?limit=2&name=look")
    second = server.request("GET", first.links["next"]["url"])
    assert [run["id"] for run in first.json() + second.json()] == ids[::-1]
    assert not second.links

    described = server.request("GET", "/api/openapi.json").json()
    reply = described["paths"]["/api/runs"]["get"]["responses"]["200"]["content"]["application/json"]
    jsonschema.validate(first.json(), {**reply["schema"], "components": described["components"]})

    report = server.request("GET", f"/api/runs/{ids[0]}/report", user="viewer")
    assert report.headers["Content-Type"].startswith("text/html")
    assert report.headers["Content-Security-Policy"].startswith("sandbox allow-scripts;")
    assert (report.headers["X-Content-Type-Options"], report.headers["Cache-Control"]) == ("nosniff", "no-store")

    metrics = server.request("GET", "/api/metrics", user="viewer").text
    assert 'assay_runs{status="succeeded"} 3.0' in metrics
    assert 'assay_requests_total{route="submit_job",status="200"} 3.0' in metrics


def test_metrics_count_the_stopped_schedules_of_jobs_and_groups(server):
    server.client().add_user("leaver", "operator", PASSWORD)
    leaver = server.client("leaver")
    leaver.add_job("name: yearly\nsteps: [{use: read, source: files/a.csv}, {use: profile}]")
    leaver.set_schedule("yearly", "@yearly")
    leaver.add_group("name: yearly\nsource: files\nschedule: '@yearly'\ntables: [{name: a, mode: files}]")
    server.client().remove_user("leaver")
    assert "assay_schedules_stopped 2.0" in server.request("GET", "/api/metrics").text


def test_the_manual_has_every_operation_and_loads_nothing(server):
    page = server.request("GET", "/api/docs", user="viewer").text
    anchors = set(re.findall(r' id="([^"]+)"', page))
    assert anchors >= {*OPERATIONS, *re.findall(r'href="#([^"]+)"', page)}
    assert not re.search(r"https?://|<script", page)


def test_plain_http_gets_no_answer(server):
    with pytest.raises(httpx.TransportError):
        httpx.get(f"http://127.0.0.1:{server.port}/api/health", trust_env=False)

"""What no page of the console would send."""

import contextlib
import os
import re
from http.client import HTTPSConnection

import pytest
from serving import PASSWORD

from assay.server.console import SECTIONS, uploads
from assay.workspace.protocol import MOST_REQUEST_BYTES
from assay.workspace.tables.uploads import arrival_folder
from console.browsing import Browser

TABLE = {"source": "files", "table": "people.csv", "version": 1}
ROUTES = [
    (verb, re.sub(r"\{\w+\}", "1", route.path))
    for router in (uploads.router, *(router for section in SECTIONS for router in section.routers))
    for route in router.routes
    for verb in route.methods
]


@pytest.fixture
def browse(server):
    with contextlib.ExitStack() as stack:

        def browser(name=None):
            made = Browser(server)
            if stack.enter_context(made) and name:
                made.sign_in(name)
            return made

        yield browser


def test_a_stranger_is_sent_to_sign_in(browse):
    stranger = browse()
    for verb, path in ROUTES:
        assert stranger.request(verb, path).headers["Location"].startswith("/sign-in"), path


def test_every_change_needs_this_sessions_proof(browse):
    admin, others = browse("admin"), browse("admin").proof
    for path in ["/sign-out", *(path for verb, path in ROUTES if verb == "POST")]:
        files = {"file": ("a.csv", b"a\n1\n")} if path == uploads.PATH else None
        assert admin.post(path, params=TABLE, data=others, files=files).status_code == 403, path
    assert admin.post("/sign-out", data=admin.proof, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403


def test_a_viewer_changes_nothing(browse, server):
    server.client().add_job("name: '1'\nsteps: [{use: read, source: files/people.csv}, {use: profile}]")
    server.client().add_group("name: '1'\nsource: files\ntables: [{name: people.csv, mode: files}]")
    viewer = browse("viewer")
    passwords = dict.fromkeys(["password", "again"], PASSWORD)
    form = {**viewer.proof, **passwords, "do": "save", "text": "rules: []", "entry": "{required: id}", "label": "x"}
    for path in (path for verb, path in ROUTES if verb == "POST" and not path.endswith(("/revoke", "/search"))):
        address = path.replace("sources/1", "sources/files").replace("findings/1", "findings/dismiss")
        assert viewer.post(address, params=TABLE, data=form).status_code == 403, path


def test_the_cookie_is_guarded_and_ends_at_sign_out(browse):
    browser = browse()
    name, *flags = browser.sign_in("viewer").headers.get_list("Set-Cookie")[0].split("; ")
    assert name.startswith("__Host-")
    assert {"Secure", "HttpOnly", "SameSite=lax"} <= set(flags)
    assert browser.get("/api/runs").status_code == 401
    assert "unsafe" not in browser.get("/").headers["Content-Security-Policy"]
    assert browse().get("/", headers={"Cookie": name}).status_code == 200
    browser.post("/sign-out", data=browser.proof)
    assert browse().get("/", headers={"Cookie": name}).status_code == 303


def test_sign_in_is_throttled_together_with_the_apis(browse, server):
    browser = browse()
    assert [browser.sign_in("guesser").status_code for _ in range(11)] == [400] * 10 + [429]
    assert server.request("GET", "/api/runs", user="guesser").status_code == 429


def test_a_stranger_at_the_same_address_locks_out_no_browser_or_command(browse, server):
    server.client().add_user("ann", "viewer", PASSWORD)
    own, stranger = browse("ann"), browse()
    own.post("/sign-out", data=own.proof)
    server.client("ann").list_runs()
    assert [stranger.sign_in("ann", "a guess").status_code for _ in range(11)] == [400] * 10 + [429]
    assert (stranger.sign_in("ann").status_code, own.sign_in("ann ").status_code) == (429, 303)
    assert server.client("ann").list_runs()
    server.client().remove_user("ann")


@pytest.mark.parametrize("wanted", ["//example.org", "/\\example.org", "https://example.org", "/\t/example.org"])
def test_sign_in_leads_to_no_other_site(browse, wanted):
    assert browse().sign_in("viewer", next=wanted).headers["Location"] == "/"


def test_an_upload_stays_in_its_folder_and_replaces_nothing(browse, server):
    operator = browse("operator")
    proof, folder = operator.proof, server.root / "home-uploads"
    for name, kept in [("../../up.csv", "up.csv"), ("up.csv", "up-2.csv"), (".notes", "notes.csv"), ("é b.tsv",) * 2]:
        assert operator.post("/upload", data=proof, files={"file": (name, f"a\n{kept}\n".encode())}).status_code == 303
        assert (folder / kept).read_text() == f"a\n{kept}\n"
    other_kind = operator.post("/upload?replacing=up.csv", data=proof, files={"file": ("up.json", b"[]")})
    assert "must be a .csv file too" in other_kind.text
    outside = "../files/people.csv"
    assert operator.post("/upload", params={"replacing": outside}, data=proof, files={"file": b"a"}).status_code == 404
    assert operator.post("/table/delete", data={**proof, "table": outside}).status_code == 404

    cut_short = b'--b\r\nContent-Disposition: form-data; name="file"; filename="cut.csv"\r\n\r\na\n1\n'
    reply = operator.post("/upload", content=cut_short, headers={"Content-Type": "multipart/form-data; boundary=b"})
    assert "No whole file arrived" in reply.text
    assert [*folder.glob(".*arriving*"), *folder.glob("cut*")] == []


def test_an_upload_clears_away_what_a_crash_left(tmp_path):
    crashed, going = arrival_folder(tmp_path), arrival_folder(tmp_path)
    os.utime(crashed.name, (0, 0))
    with crashed, going as other, arrival_folder(tmp_path) as own:
        assert set(map(str, tmp_path.iterdir())) == {other, own}


@pytest.mark.parametrize(
    ("path", "rest"), [("/new-source", {"name": "a/b"}), ("/sources/files/settings", {"host": "\0"})]
)
def test_a_refused_form_does_not_send_a_password_back(browse, path, rest):
    admin, typed = browse("admin"), {"location": "postgresql://ada:open-sesame@db.invalid/shop", "description": "Ours"}
    page = admin.post(path, data={**admin.proof, **typed, **rest}).text
    assert ("open-sesame" in page, "give it again" in page, 'value="Ours"' in page) == (False, True, True)


def test_an_upload_has_a_limit_of_its_own(browse, server):
    operator = browse("operator")
    large = b"%PDF-".ljust(MOST_REQUEST_BYTES + 1)
    assert operator.post("/upload", data=operator.proof, files={"file": ("large.csv", large)}).status_code == 303
    assert (server.root / "home-uploads" / "large.csv").read_bytes() == large
    with contextlib.closing(HTTPSConnection("127.0.0.1", server.port, context=server.tls)) as connection:
        connection.request("POST", "/upload", headers={"Content-Length": uploads.MOST_BODY_BYTES + 1})
        reply = connection.getresponse()
        assert (reply.status, b"1,024 MB" in reply.read()) == (413, True)


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("/nothing", 404),
        ("/runs/999999", 404),
        (f"/runs/{10**30}", 400),
        ("/runs?status=odd", 400),
        ("/tables?start=999999", 200),
        (f"/tables?start={10**30}", 400),
        ("/sources/%00", 404),
        ("/table?source=files", 400),
        ("/table?source=files&table=%00", 400),
        ("/table/history?source=files&table=none.csv", 200),
        ("/table/history?source=files&table=people.csv&then=1&now=1", 200),
        ("/table/rows?source=files&table=people.csv&id=1&pick=findings", 404),
        ("/table/rows?source=files&table=people.csv&id=1&pick=values&column=99", 404),
        ("/table/rows?source=files&table=other.csv&id=1", 404),
        ("/table/download?source=files&table=other.csv&id=1", 404),
        ("/table/suggestions?source=files&table=../home/workspace.sqlite", 400),
        ("/static/layout.html", 404),
    ],
)
def test_an_odd_address_gets_a_page(browse, address, status):
    reply = browse("admin").get(address)
    assert (reply.status_code, reply.headers["Content-Type"][:9]) == (status, "text/html")

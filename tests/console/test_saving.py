"""No save undoes another unseen, and no click acts twice."""

import html
import re

import pytest
from playwright.sync_api import expect

from console.browsing import Browser

JOB = "name: Shared\nsteps:\n- {use: read, source: files/people.csv}\n- {use: profile}\n"
GROUP = "name: Shared\nsource: files\ntables: [{name: people.csv, mode: files}]\n"


def test_an_editor_shows_a_conflict_and_keeps_its_text(admin, server):
    (client := server.client()).add_job(JOB)
    admin.open("/jobs/Shared/edit")
    client.add_job(JOB + "description: Theirs\n")
    admin.fill({"Job definition": (mine := JOB + "description: Mine\n")}, "Save")
    admin.sees("This job was changed after you opened this page", ".problem")
    admin.sees("Stored │ description: Theirs\nYours  │ description: Mine", ".conflict")
    admin.finds_it_usable()
    assert "Theirs" in client.get_job("Shared").text

    client.remove_job("Shared")
    admin.press("Save")
    admin.sees("This job was removed", ".problem")
    expect(admin.field("Job definition")).to_have_value(mine)
    admin.press("Save")
    admin.sees("Saved.")
    assert (client.get_job("Shared").text, admin.asked) == (mine, [])

    admin.follow("Definition")
    admin.fill({"Job definition": JOB})
    admin.field("Job definition").click()  # browsers ask only those who have touched the page
    admin.follow("Flow")
    admin.sees("Run now")
    assert admin.asked == ["beforeunload"]

    earlier = len(client.list_runs(name="Shared"))
    admin.page.wait_for_load_state()
    admin.page.route("**/run", lambda route: (admin.page.wait_for_timeout(400), route.continue_()))
    admin.button("Run now").evaluate("button => { button.click(); setTimeout(() => button.click(), 150) }")
    admin.sees("See the job")
    assert len(client.list_runs(name="Shared")) == earlier + 1
    client.remove_job("Shared")


def test_no_editor_overrules_a_conflict_by_itself(admin, server):
    (server.files / "contested.csv").write_text("id\n1\n")
    client, table, rules = server.client(), ("files", "contested.csv"), "rules: [{required: id}]\n"
    editors = [
        ("/jobs/Shared/edit", "Job definition", JOB, client.add_job, lambda: client.get_job("Shared").text),
        ("/groups/Shared/edit", "Group definition", GROUP, client.add_group, lambda: client.get_group("Shared").text),
        (
            "/table/rules?source=files&table=contested.csv",
            "Rules file",
            rules,
            lambda text: client.set_table_rules(*table, text),
            lambda: client.table_state(*table).rules,
        ),
    ]
    for address, label, text, store, stored in editors:
        store(text)
        admin.open(address)
        store(text + "# theirs\n")
        admin.fill({label: text + "# mine\n"}, "Save and test" if text == rules else "Save")
        admin.sees("Stored │ # theirs", ".conflict")
        admin.page.wait_for_load_state()
        assert admin.page.locator("[data-busy^='#']").count() == 0  # which would have the page press a button
        assert stored().strip().endswith("# theirs")
    client.remove_job("Shared")
    client.remove_group("Shared")


@pytest.mark.parametrize(
    ("address", "form", "change", "stored"),
    [
        (
            "/groups/Shared/edit",
            {"text": GROUP + "description: Mine"},
            lambda client: client.add_group(GROUP + "description: Theirs"),
            lambda client: client.get_group("Shared").text,
        ),
        (
            "/groups/Shared/schedules",
            {"plan": "combined", "ingest": "@yearly"},
            lambda client: client.schedule_group("Shared", {"cdc": "@yearly"}),
            lambda client: client.get_group("Shared").text,
        ),
        (
            "/jobs/Shared/schedule",
            {"cron": "1 1 1 1 *"},
            lambda client: client.set_schedule("Shared", "2 2 2 2 *"),
            lambda client: [each.cron for each in client.list_schedules() if each.job == "Shared"],
        ),
        (
            "/table/rules?source=files&table=unsaved.csv",
            {"text": ""},
            lambda client: client.set_table_rules("files", "unsaved.csv", "rules: [{required: id}]"),
            lambda client: client.table_state("files", "unsaved.csv").rules,
        ),
        (
            "/sources/shared/settings",
            {"location": "postgresql://ann@localhost/shop", "description": "Mine"},
            lambda client: client.set_source("shared", {"description": "Theirs"}),
            lambda client: [each.description for each in client.list_sources() if each.name == "shared"],
        ),
    ],
)
def test_a_stale_form_is_refused_once(server, address, form, change, stored):
    client = server.client()
    (server.files / "unsaved.csv").write_text("id\n1\n")
    client.add_job(JOB)
    client.add_group(GROUP)
    client.add_source("shared", "postgresql://ann@localhost/shop")

    def send(page):
        hidden = dict(re.findall(r'type="hidden" name="(proof|basis)" value="(\w+)"', page.text))
        return browser.post(address, data={**hidden, **form, "do": "save"})

    with Browser(server) as browser:
        browser.sign_in("admin")
        opened = browser.get(address)
        change(client)
        theirs, refusal = stored(client), send(opened)
        assert (refusal.status_code, stored(client)) == (409, theirs)
        assert "changed after you opened" in html.unescape(refusal.text)
        assert send(refusal).status_code == 303
    assert stored(client) != theirs
    client.remove_job("Shared")
    client.remove_group("Shared")
    client.remove_source("shared")

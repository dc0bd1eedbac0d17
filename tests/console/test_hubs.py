import csv
import shutil

from playwright.sync_api import expect
from serving import wait_for

from console.browsing import EXAMPLE, MARKUP


def test_a_hub_is_loaded_searched_and_stewarded(admin, viewer, server):
    first = next(csv.DictReader(EXAMPLE.read_text(encoding="utf-8").splitlines()))
    twin = {**first, "id": "a/1", "city": MARKUP}
    (server.files / "clients.csv").write_bytes(EXAMPLE.read_bytes() + ",".join(twin.values()).encode() + b"\n")
    admin.follow("Hubs", "New hub")
    admin.field("Source").select_option("files")
    admin.fill({"Name of the hub": "Clients (EU)", "Table or file": "clients.csv", "Id column": "id"})
    admin.fill({"System": "two words"}, "Load the table")
    admin.sees("A system's code is one word", ".problem")
    admin.finds_it_usable()
    admin.fill({"System": "crm", "Id column": "nope"}, "Load the table")
    admin.sees("'nope'", ".problem")
    admin.fill({"Id column": "id"}, "Load the table")
    admin.sees("401 added", "#results")
    admin.press("Run again")
    admin.sees("401 unchanged", "#results")
    admin.follow("See the hub")
    expect(admin.figure("Members")).to_have_text("401")

    viewer.follow("Hubs")
    viewer.finds_it_usable()
    viewer.follow("Clients (EU)")
    viewer.fill({"last_name": first["last_name"], "birth_date": first["birth_date"]}, "Search")
    viewer.sees("crm:a/1", ".hits")
    viewer.finds_it_usable()
    assert first["last_name"] not in viewer.page.url
    viewer.page.locator(".hits a").first.click()
    viewer.sees("Golden record")
    viewer.page.go_back()
    viewer.page.locator(".hits a").first.click()
    viewer.sees(first["first_name"], ".golden")
    viewer.sees(MARKUP, ".members")
    assert first["national_id"] not in viewer.page.content()
    expect(viewer.page.locator("main button")).to_have_count(0)
    viewer.finds_it_usable()
    viewer.open(viewer.page.url + "&sensitive=1")
    viewer.sees("It takes the role operator", ".problem")

    def together():
        return {"crm:1", "crm:a/1"} <= {
            each.name for each in server.client().get_entity("Clients (EU)", "crm:1").members
        }

    admin.fill({"Entity id or member": "crm:nobody"}, "Open")
    admin.sees("nobody", ".problem")
    admin.fill({"Entity id or member": "crm:a/1"}, "Open")
    admin.follow("Show sensitive values")
    admin.sees(first["national_id"], ".golden")
    admin.field("Member").select_option("crm:1")
    admin.fill({"Other member": "crm:a/1"}, "Unlink")
    admin.sees("Unlinked crm:1 and crm:a/1. They are in entities", ".news")
    admin.sees("left entity", ".history")
    assert not together()
    admin.finds_it_usable()
    admin.press("Withdraw crm:1 and crm:a/1")
    admin.sees("Both are in entity", ".news")
    assert together()
    admin.fill({"Other member": "crm:2"}, "Link")
    admin.sees("crm:2", ".members")
    admin.follow("Clients (EU)")
    admin.press("Delete the hub")
    admin.sees("Deleted Clients (EU).")


def test_a_load_of_strangers_asks_first(admin, server):
    header, *lines = EXAMPLE.read_text(encoding="utf-8").splitlines()[:41]
    moved = [f"{number},{line.partition(',')[2]}" for number, line in enumerate(reversed(lines), 1)]
    for name, body in (("ours.csv", lines), ("theirs.csv", moved)):
        (server.files / name).write_text("\n".join([header, *body]), encoding="utf-8")
    client = server.client()
    first, second = (
        client.load_hub("Ours", f"files/{name}", "crm", "id", new=True) for name in ("ours.csv", "theirs.csv")
    )
    wait_for(lambda: client.get_run(first.id).ended and client.get_run(second.id).ended)
    (lost,) = [run for run in map(client.get_run, (first.id, second.id)) if run.status == "failed"]
    assert "already a hub 'Ours'" in lost.error
    other, before = "theirs.csv" if lost.id == second.id else "ours.csv", client.get_entity("Ours", "crm:1").golden

    form = {"Table or file": other, "Id column": "id", "System": "crm"}
    admin.open("/new-hub")
    admin.field("Source").select_option("files")
    admin.fill({"Name of the hub": "ours", **form}, "Load the table")
    admin.sees("There is already a hub 'Ours'", ".problem")
    admin.open("/hubs/Ours/load")
    admin.field("Source").select_option("files")
    admin.fill(form, "Load the table")
    admin.sees("beyond recognition", ".problem")
    admin.finds_it_usable()
    assert client.get_entity("Ours", "crm:1").golden == before
    admin.fill({"System": "crm2"})
    expect(admin.button("Overwrite these members")).to_have_count(0)
    admin.fill({"System": "crm"}, "Load the table")
    admin.press("Overwrite these members")
    admin.sees("40 updated", "#results")
    client.delete_hub("Ours")


def test_doubtful_pairs_are_reviewed_from_the_keyboard(admin, viewer, arrive, server):
    shutil.copy(EXAMPLE, server.files / "doubtful.csv")
    run = (client := server.client()).load_hub("doubtful", "files/doubtful.csv", "crm", "id")
    wait_for(lambda: client.get_run(run.id).ended)
    first, second = ([each.left.name, each.right.name] for each in client.list_doubts("doubtful")[:2])

    def decisions():
        return [(set(each.members), each.is_same) for each in client.list_decisions("doubtful")]

    def shows(person, pair):
        expect(person.page.locator(".pair thead .side bdi")).to_have_text(pair)
        person.page.wait_for_load_state()

    late = arrive("operator")
    for person in (viewer, admin, late):
        person.follow("Hubs", "doubtful", "Review")
        shows(person, first)
    expect(viewer.page.locator("main button")).to_have_count(0)
    viewer.finds_it_usable()
    viewer.page.keyboard.press("s")
    viewer.page.keyboard.press("n")
    shows(viewer, second)
    expect(admin.page.locator("kbd")).to_have_text(["S", "D", "N"])
    admin.finds_it_usable()

    for _ in range(5):  # the key is held, and repeats
        admin.page.keyboard.down("d")
    expect(admin.page.locator(".news")).to_have_count(0)
    assert decisions() == []
    admin.page.keyboard.up("d")
    admin.sees("Unlinked", ".news")
    assert decisions() == [(set(first), False)]
    late.page.keyboard.press("s")
    late.sees("Nothing was changed", ".news")
    assert decisions() == [(set(first), False)]

    admin.page.wait_for_load_state()
    with admin.page.expect_navigation():
        admin.page.keyboard.press("n")
    admin.page.keyboard.press("u")
    admin.sees("Withdrew the decision", ".news")
    assert decisions() == []
    shows(admin, first)
    admin.page.keyboard.press("Control+s")
    admin.page.keyboard.press("Shift+S")
    admin.sees("Both are in entity", ".news")
    assert decisions() == [(set(first), True)]
    admin.finds_it_usable()

    late.open(f"/hubs/doubtful/entity?id={first[0]}")
    server.client("operator").decide_pair("doubtful", *first, False)
    admin.page.keyboard.press("u")
    admin.sees("settled meanwhile", ".news")
    late.page.get_by_role("button", name="Withdraw").click()
    late.sees("settled meanwhile", ".problem")
    assert decisions() == [(set(first), False)]

import pyarrow as pa
import pytest
from deltalake import DeltaTable, QueryBuilder
from playwright.sync_api import expect

from console.browsing import MARKUP


def ran(person, button="Run now"):
    person.press(button)
    expect(person.figure("Status")).to_have_text("Succeeded")


def test_a_group_is_suggested_run_verified_and_rolled_back(admin, viewer, server, tmp_path):
    (orders := tmp_path / "orders.csv").write_text("id,item\n1,tea\n2,jam\n")
    (client := server.client()).add_source("shop", str(tmp_path))
    admin.follow("Ingestion", "New table group")
    admin.field("Source").select_option("shop")
    admin.fill({"Tables": "ordres"}, "Suggest a group")
    admin.sees("There is no table 'ordres'", ".problem")
    admin.finds_it_usable()
    admin.field("Source").select_option("shop")
    admin.fill({"Name": "Sales 1"}, "Suggest a group")
    text = admin.field("Group definition").input_value()
    admin.fill({"Group definition": text.replace("mode: files", "mode: flies")})
    admin.sees("line 5", ".problem")
    expect(admin.page.locator(".editor mark")).to_have_text("5")
    admin.finds_it_usable()
    admin.fill({"Group definition": f"description: {MARKUP}\n{text}"}, "Save")
    admin.sees("Not published")
    admin.sees(MARKUP)

    def copied():
        query = QueryBuilder().register("t", DeltaTable(client.group_status("Sales 1").tables[0].path))
        return pa.table(query.execute("select item from t order by item").read_all())["item"].to_pylist()

    ran(admin)
    admin.sees("Switch 1 published 1 table.")
    admin.finds_it_usable()
    orders.write_text("id,item\n1,tea\n2,jam\n3,oil\n")
    admin.follow("See the group")
    ran(admin, "Verify against the source")
    admin.sees("1 of 1 table did not agree", ".problem")
    expect(admin.figure("Checks")).to_have_text("Failed")
    admin.follow("See the group")
    admin.field("Step").select_option("cdc")
    ran(admin)
    viewer.follow("Ingestion")
    viewer.finds_it_usable()
    viewer.follow("Sales 1")
    viewer.sees("To merge")
    expect(viewer.figure("Rows")).to_have_text("2")
    admin.follow("See the group")
    admin.finds_it_usable()
    admin.field("Step").select_option("recrawl-data")
    ran(admin)
    first = admin.page.url
    assert copied() == ["jam", "oil", "tea"]

    admin.follow("See the group", "Switches")
    admin.finds_it_usable()
    ran(admin, "Roll back to switch 1")
    expect(admin.button("Run again")).to_have_count(0)
    assert copied() == ["jam", "tea"]
    admin.open(first)
    admin.press("Run again")
    expect(admin.page).not_to_have_url(first)
    expect(admin.figure("Status")).to_have_text("Succeeded")
    assert copied() == ["jam", "oil", "tea"]

    for tab in ("Status", "Schedules", "Logs", "Switches", "Definition"):
        viewer.follow(tab)
        expect(viewer.page.locator("main button")).to_have_count(0)
        viewer.finds_it_usable()
    admin.open("/new-group")
    admin.fill({"Group definition": text}, "Save")
    admin.sees("There is already a group 'Sales 1'", ".problem")
    admin.follow("Ingestion", "Sales 1")
    admin.press("Remove the group")
    admin.sees("Removed Sales 1")


def test_a_group_has_no_combined_or_different_schedules(admin, viewer, server, tmp_path):
    server.client().add_source("exports", str(tmp_path))
    table = "{name: people, mode: files, files: people.csv, export: {to: exports/out.csv}}"
    (client := server.client()).add_group(f"name: timed\nsource: files\ntables: [{table}]")

    def saved():
        admin.press("Save the schedules")
        admin.sees("Saved the schedules.")
        return {step: each.cron for step, each in client.get_group("timed").schedules.items()}

    admin.follow("Ingestion", "timed", "Schedules")
    expect(admin.field("Expiry")).to_have_count(0)
    admin.page.get_by_label("A combined schedule").check()
    admin.press("Save the schedules")
    admin.sees("Write a cron line", ".problem")
    admin.fill({"Capture, merge and switch": "30 2 1 1 *", "Export": "61 * * * *", "Time zone": "Asia/Tokyo"})
    admin.sees("Export: '61 * * * *' is no cron line", ".problem")
    admin.fill({"Export": "0 6 1 1 *"})
    expect(admin.page.locator(".firing")).to_contain_text(["02:30 JST"] * 3 + ["06:00 JST"] * 3)
    assert saved() == {"ingest": "30 2 1 1 *", "export": "0 6 1 1 *"}

    admin.page.get_by_label("Different schedules").check()
    expect(admin.field("Capture, merge and switch")).to_be_hidden()
    admin.fill({"Capture (cdc)": "0 1 1 1 *", "Switch": "0 3 1 1 *"})
    expect(admin.page.locator(".firing")).to_have_count(9)
    assert saved() == {"cdc": "0 1 1 1 *", "switch": "0 3 1 1 *", "export": "0 6 1 1 *"}
    admin.finds_it_usable()
    viewer.open("/")
    viewer.page.locator(".feed").get_by_role("link", name="timed/cdc").click()
    viewer.sees("01:00 JST")
    viewer.finds_it_usable()

    admin.page.get_by_label("No schedule").check()
    expect(admin.page.locator(".firing")).to_have_count(3)
    assert saved() == {"export": "0 6 1 1 *"}
    client.remove_group("timed")


@pytest.fixture
def logged(server, postgres):
    """A group that follows PostgreSQL's log."""
    postgres.run("CREATE TABLE items (id int PRIMARY KEY)", "INSERT INTO items VALUES (1)")
    (client := server.client()).add_source("depot", postgres.url())
    yield client.add_group("name: logged\nsource: depot\ntables: [{name: items, mode: log, key: id}]")
    client.remove_group("logged")


def test_a_slots_backlog_shows_and_a_run_is_cancelled_from_the_logs(admin, postgres, logged):
    admin.follow("Ingestion", "logged")
    ran(admin)
    postgres.run("INSERT INTO items SELECT generate_series(2, 20000)")
    admin.follow("See the group")
    expect(admin.figure("Slot backlog")).to_contain_text("MB")
    with postgres.connect() as connection, connection.transaction():
        connection.execute("LOCK TABLE items")
        admin.field("Step").select_option("recrawl-data")
        admin.press("Run now")
        admin.follow("See the group", "Logs")
        admin.sees("Running")
        admin.finds_it_usable()
        admin.page.get_by_role("button", name="Cancel run").click()
        admin.sees("Cancelled", "#runs")

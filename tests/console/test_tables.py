import csv
import io
import sqlite3
from contextlib import closing

import openpyxl
import yaml
from playwright.sync_api import expect
from serving import wait_for

from assay.workspace.tables.model import Definition, Task
from console.browsing import CARDS, MARKUP, PEOPLE, Browser, as_csv


def numbers(test):
    return [row["id"] for row in PEOPLE if test(row)]


def test_a_viewer_sees_a_tables_results_and_not_its_rows(viewer, server):
    viewer.follow("Tables", "people.csv")
    viewer.press("Expand all")
    viewer.sees("Stray spaces 2 cells", ".findings")
    viewer.finds_it_usable()
    expect(viewer.page.locator("a[href*='/table/rows']")).to_have_count(0)
    expect(viewer.button("Analyse again")).to_have_count(0)
    id = server.client().table_state("files", "people.csv").profile.id
    for page in ("rows", "download"):
        assert viewer.open(f"/table/{page}?source=files&table=people.csv&id={id}") == 403
    assert server.request("POST", f"/api/history/{id}/rows", user="viewer").status_code == 403


def test_a_click_shows_the_rows(arrive):
    person = arrive("operator")
    person.finds_it_usable()
    person.follow("Tables")
    person.fill({"Search tables": "FILES peo"}, "Search")
    person.finds_it_usable()
    person.follow("people.csv")
    profile = person.page.url
    person.press("Expand all")
    person.finds_it_usable()

    person.follow("Stray spaces")
    person.sees("Stray spaces stand before, after or inside the value.", "#rows")
    expect(person.column(1)).to_have_text(["7", "17"])
    expect(person.column(3)).to_have_text(["Bergen␣ → Bergen"] * 2)
    person.finds_it_usable()

    person.open(f"{profile}#t0c2")
    person.follow("AA99 e.g. AB30")
    expect(person.column(1)).to_have_text(["30"])

    person.open(f"{profile}#t0c1")
    person.follow("Oslo")
    in_oslo = numbers(lambda row: row["city"] == "Oslo")
    expect(person.column(1)).to_have_text(in_oslo[:50])
    person.sees(MARKUP)
    person.follow("Next")
    expect(person.column(1)).to_have_text(in_oslo[50:100])
    person.open(person.page.url.replace("start=50", "start=1150"))
    expect(person.column(1)).to_have_text(in_oslo[1150:])

    with person.page.expect_download() as download:
        person.page.get_by_role("link", name="Download CSV").click()
    rows = list(csv.DictReader((text := download.value.path().read_text("utf-8-sig")).splitlines()))
    assert [row["row"] for row in rows] == in_oslo
    assert {row["note"] for row in rows} == {"", "'=1+1", MARKUP}
    assert [card for card in CARDS if card in text + person.page.content()] == []


def test_rules_history_and_drift(admin, viewer):
    admin.drop("stock.csv", as_csv(PEOPLE[:200]))
    expect(admin.figure("Rows")).to_have_text("200")
    admin.follow("Rules", "Suggest rules")
    admin.press("Choose all or none")
    admin.finds_it_usable()
    admin.page.get_by_role("checkbox", name="city is filled").check()
    admin.press("Accept the chosen rules")
    admin.sees("1 rule passed")

    accepted = admin.field("Rules file").input_value()
    admin.fill({"Rules file": (slip := f"{accepted}  - {{name: small, check: idd < 199}}\n")}, "Save and test")
    admin.sees("line 3, in 'small': There is no column 'idd'")
    expect(admin.field("Rules file")).to_have_value(slip)
    expect(admin.page.locator(".editor mark")).to_have_text("3")
    admin.finds_it_usable()
    admin.fill({"Rules file": slip.replace("idd", "id")}, "Save and test")
    admin.sees("1 of 2 rules failed")
    expect(admin.page.locator(".outcomes .title")).to_have_text(["small", "city is filled"])

    admin.follow("Profile")
    emptied = [row | {"city": ""} if n % 2 else row for n, row in enumerate(PEOPLE[:300])]
    file = {"name": "other.csv", "mimeType": "text/csv", "buffer": as_csv(emptied).encode()}
    admin.page.locator("input[type=file]").set_input_files(file)
    expect(admin.figure("Rows")).to_have_text("300")

    viewer.open("/")
    viewer.sees("city is filled 150 rows")
    viewer.page.locator(".feed").get_by_role("link", name="stock.csv", exact=True).click()
    expect(viewer.field("Rules file")).not_to_be_editable()
    viewer.finds_it_usable()
    viewer.sees("rows 199–218 and 82 more")
    expect(viewer.page.locator("a[href*='/table/rows']")).to_have_count(0)
    admin.follow("Rules", "rows 199–218 and 82 more")
    admin.sees("Rows that break “small” 102 rows")
    viewer.follow("History")
    viewer.sees("city 50.0% of the cells are missing or placeholders, against 0.0%")
    expect(viewer.page.get_by_role("row", name="city Filled").get_by_role("cell")).to_have_text(
        ["Filled", "100%", "50.0%"]
    )
    viewer.finds_it_usable()
    viewer.page.locator("tbody a").last.click()
    expect(viewer.figure("Rows")).to_have_text("200")
    viewer.page.locator(".notice").get_by_role("link", name="run").click()
    viewer.sees("stock.csv uploads", "#results")
    viewer.follow("Full report")
    viewer.sees("Stray spaces", ".by-column")


def test_a_databases_failing_rows_are_named_by_key(admin, server):
    with closing(sqlite3.connect(file := server.root / "stock.db")) as database:
        database.executescript(
            "CREATE TABLE part (size int, code text PRIMARY KEY); INSERT INTO part VALUES (1, 'a'), (0, 'b'), (-1, 'c')"
        )
    client = server.client()
    client.add_source("stock", f"sqlite:///{file}")
    client.set_table_rules("stock", "part", "rules: [{name: sized, check: size > 0, owner: Buying}]")
    (run,) = client.analyse_tables("stock", ["part"])
    wait_for(lambda: client.get_run(run.id).ended)
    admin.open("/table/rules?source=stock&table=part")
    admin.sees("Owner: Buying")
    admin.follow("code = 'b', 'c'")
    expect(admin.column(1)).to_have_text(["b", "c"])


def test_a_databases_failing_rows_are_masked_though_its_first_rows_look_harmless(server):
    with closing(sqlite3.connect(file := server.root / "late.db")) as database, database:
        database.execute("CREATE TABLE t (id int PRIMARY KEY, ref text)")
        rows = [
            (n, f"order {n}" if n < 2000 else CARDS[0][:-1] + "2" if n == 2009 else CARDS[n % 5]) for n in range(2010)
        ]
        database.executemany("INSERT INTO t VALUES (?, ?)", rows)
    client = server.client()
    client.add_source("late", f"sqlite:///{file}")
    client.add_project("Late")
    client.register_tables("Late", "late")
    client.set_table_rules("late", "t", "rules: [{check: id < 2000}]")
    (run,) = client.submit_tasks("Late", [Task("rules", client.project_tables("Late"))])
    wait_for(lambda: client.get_run(run.id).ended)
    with closing(Browser(server)) as browser:
        browser.sign_in("viewer")
        page = browser.get(f"/runs/{run.id}").text
    assert "10 of 2,010 rows failed" in page
    assert "The database ran 1 test." in page
    id = client.table_state("late", "t").judged.id
    shown = wait_for(lambda: client.view_rows(id, "rules").result)
    assert (shown["count"], shown["numbers"]) == (10, [None] * 10)
    assert shown["rows"][-1] == ["2009", "************1112"]  # It is no valid card, but stands among them.


def test_a_database_is_added_browsed_and_its_keys_drawn(admin, viewer, server):
    with closing(sqlite3.connect(file := server.root / "shop.db")) as database, database:
        database.execute("CREATE TABLE customer (customer_id INTEGER)")
        database.execute("CREATE TABLE sale (sale_id INTEGER, customer_id INTEGER)")
        database.executemany("INSERT INTO customer VALUES (?)", [(100 + 7 * n,) for n in range(30)])
        database.executemany("INSERT INTO sale VALUES (?, ?)", [(n, 100 + 7 * (n % 30)) for n in range(90)])
    admin.follow("Sources", "Add a source")
    admin.fill({"Name": "shop #1?", "Location": f"sqlite:///{file}x", "Description": MARKUP}, "Add the source")
    admin.sees("has none of", ".problem")
    expect(admin.field("Description")).to_have_value(MARKUP)
    admin.finds_it_usable()
    admin.fill({"Name": "shop #1"}, "Add the source")
    admin.press("Test")
    admin.sees("shop.dbx", ".problem")
    admin.follow("Settings")
    admin.fill({"Location": str(file)}, "Save")
    admin.press("Test")
    admin.sees("holds 2 tables")
    admin.finds_it_usable()
    admin.page.locator(".tabs").get_by_role("link", name="Audit log").click()
    admin.sees(f"{file}x", ".changes del")
    admin.finds_it_usable()

    admin.follow("Tables")
    admin.press("Analyse sale")
    expect(admin.figure("Rows")).to_have_text("90")
    admin.follow("Keys")
    admin.press("Find keys and links")
    admin.sees("sale customer_id", ".links")

    viewer.follow("Sources")
    viewer.finds_it_usable()
    viewer.follow("shop #1")
    expect(viewer.page.locator("tbody th")).to_have_text(["sale"])
    expect(viewer.page.locator("main button")).to_have_text(["Search"])
    viewer.follow("sale", "Keys")
    expect(viewer.page.locator(".diagram .title")).to_have_text(["sale", "customer"])
    expect(viewer.page.locator(".diagram [aria-current] .title")).to_have_text("sale")
    viewer.finds_it_usable()

    admin.follow("shop #1", "Settings")
    admin.press("Remove")
    admin.sees("Removed shop #1")


def test_it_works_without_scripts(arrive):
    person = arrive("operator", java_script_enabled=False)
    file = {"name": "plain.csv", "mimeType": "text/csv", "buffer": b"a,b\n1,2\n"}
    person.page.locator("input[type=file]").set_input_files(file)
    person.press("Upload")
    person.sees("plain.csv", "h1")


def test_a_rule_on_ambiguous_dates_points_to_the_settings_that_mend_it(admin, server):
    admin.drop("days.csv", "id,day\n" + "".join(f"{n},0{n % 3 + 1}/02/2024\n" for n in range(30)))
    expect(admin.figure("Rows")).to_have_text("30")
    admin.follow("Rules")
    admin.fill({"Rules file": "rules: [{name: February, check: day >= '2024-02-01'}]"}, "Save and test")
    admin.sees("Set “Date order” in the table's Settings")
    admin.follow("Settings")
    admin.fill({"Encoding": "latin-99"}, "Save and analyse")
    admin.sees("“Encoding” 'latin-99' is not known", ".problem")
    admin.finds_it_usable()
    admin.field("Date order").select_option("True")
    admin.fill({"Encoding": ""}, "Save and analyse")
    admin.sees("read with its settings in the workspace: day first")
    admin.follow("Rules")
    admin.sees("1 rule passed")

    client = server.client()
    client.add_project("Calendar")
    client.set_definitions(
        "Calendar", [Definition("rules", "r.yaml", {"text": "rules: [{name: few, check: id < 28}]"})]
    )
    client.submit_tasks("Calendar", [Task("rules", client.register_tables("Calendar", "uploads", ["days.csv"]))])
    wait_for(lambda: len(client.get_table("uploads", "days.csv").results) == 2)
    admin.follow("Rules")
    admin.sees("Rules of the project Calendar Failed 1 of 1 rule failed")
    given = Task("rules", client.project_tables("Calendar"), options={"rules": "rules: [{check: id < 5}]"})
    client.submit_tasks("Calendar", [given])
    wait_for(lambda: len(client.get_table("uploads", "days.csv").results) == 3)
    admin.follow("Overview")
    admin.sees("It succeeded, but its checks failed.")
    admin.open("/table/rules?source=uploads&table=days.csv")
    admin.press("Forget the rules that came with tasks")
    admin.sees("Rules of the project Calendar Failed 1 of 1 rule failed")
    admin.finds_it_usable()
    admin.follow("History")
    admin.press("Show")
    admin.sees("Distinct values")
    client.remove_project("Calendar")


def test_findings_are_accepted_and_dismissed_in_the_tables_own_rules(admin, server):
    cities = ["Portland", "Houston", "Amarillo"] * 60 + ["Potland"]
    rows = [{"id": str(n), "city": city, "fax": "" if n % 4 else "yes"} for n, city in enumerate(cities)]
    (server.files / "towns.csv").write_text(as_csv(rows))
    client = server.client()
    (run,) = client.analyse_tables("files", ["towns.csv"])
    wait_for(lambda: client.get_run(run.id).ended)
    admin.open("/table?source=files&table=towns.csv")
    admin.sees("Empty cells lower the score: fax")
    admin.finds_it_usable()
    admin.press("Accept misspelling in city")
    admin.sees("Accepted", ".decisions")
    admin.press("Dismiss misspelling in city")
    admin.sees("No cell looks wrong")
    rules = yaml.safe_load(client.table_state("files", "towns.csv").rules)
    assert rules["accept"] == rules["dismiss"] != []


def test_an_uploaded_workbook_comes_back_marked_and_fixed(arrive, viewer, server, tmp_path):
    book = openpyxl.Workbook()
    for row in [["id", "city"], *([n, "Oslo " if n == 5 else ("Oslo", "Bergen")[n % 2]] for n in range(60))]:
        book.active.append(row)
    book.save(tmp_path / "places.xlsx")
    person = arrive("operator")
    person.page.locator("input[type=file]").first.set_input_files(tmp_path / "places.xlsx")
    person.sees("Sheet!B7", ".findings")
    person.finds_it_usable()
    server.client().set_table_rules("uploads", "places.xlsx", "rules: [{name: small, check: id < 59}]")
    page, sheets = person.page.url, {}
    for kind in ("marked", "fixed"):
        person.open(page)
        with person.page.expect_download() as download:
            person.page.get_by_role("link", name=f"Download the {kind} workbook").click()
        assert download.value.suggested_filename == f"places-{kind}.xlsx"
        sheets[kind] = openpyxl.load_workbook(io.BytesIO(download.value.path().read_bytes()))["Sheet"]
    assert "Stray spaces" in sheets["marked"]["B7"].comment.text
    assert "small" in sheets["marked"]["A61"].comment.text
    assert sheets["fixed"]["B7"].value == "Oslo"
    assert viewer.open("/table/workbook?source=uploads&table=places.xlsx") == 403
    assert person.open("/table/workbook?source=files&table=people.csv") == 404
    server.client().remove_upload("places.xlsx")

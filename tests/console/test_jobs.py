import re

from playwright.sync_api import expect
from serving import PASSWORD

from console.browsing import CARDS, PEOPLE

JOB = """\
name: Split 50%
options: {out: null, case: upper}
steps:
  - {name: People, use: read, source: files/people.csv}
  - {name: Shout, use: change-case, columns: city, case: '${case}'}
  - {name: Blank, use: is-null, columns: note}
  - {use: write, from: Blank.unmatched, to: 'files/${out}.csv'}
"""


def test_a_job_is_written_previewed_run_and_scheduled(admin, viewer, server):
    admin.follow("Jobs", "New job")
    admin.fill({"Job definition": JOB.replace("is-null", "is-nul")})
    admin.sees("Definition, line 6, in 'Blank': There is no step 'is-nul'", ".problem")
    admin.press("Save")
    expect(admin.field("Job definition")).to_have_value(JOB.replace("is-null", "is-nul"))
    admin.fill({"Job definition": JOB.replace("columns: city", "columns: town")})
    expect(admin.page.locator(".step title")).to_have_text(["People", "Shout", "Blank", "write"])
    admin.fill({"out": "noted"}, "Check")
    admin.sees("There is no column 'town'", ".problem")

    admin.fill({"Job definition": JOB})
    expect(admin.page.locator(".problem")).to_have_count(0)
    admin.field("Step to preview").select_option("Shout")
    admin.press("Preview")
    expect(admin.column(3)).to_have_text([row["city"].upper().replace(" ", "␣") for row in PEOPLE[:100]])
    assert [card for card in CARDS if card in admin.page.content()] == []
    assert not (server.files / "noted.csv").exists()
    admin.finds_it_usable()

    admin.press("Save")
    admin.sees("Saved.")
    admin.finds_it_usable()
    admin.fill({"out": "noted", "case": "lower"}, "Run now")
    expect(admin.figure("Status")).to_have_text("Succeeded")
    admin.sees("write: 2 rows", ".log")
    admin.finds_it_usable()
    assert ",oslo," in (written := (server.files / "noted.csv").read_text())
    (server.files / "noted.csv").unlink()
    first = admin.page.url
    admin.press("Run again")
    expect(admin.page).not_to_have_url(first)
    expect(admin.figure("Status")).to_have_text("Succeeded")
    assert (server.files / "noted.csv").read_text() == written

    admin.follow("See the job", "Definition")
    admin.fill({"Job definition": JOB.replace("out: null", "out: noted")}, "Save")
    admin.follow("Preview the rows after Blank")
    admin.sees("the first 100 of 1,998 rows")
    admin.follow("Schedule")
    admin.fill({"Cron line": "61 2 * * 1"}, "Save the schedule")
    admin.sees("is no cron line", ".problem")
    admin.fill({"Cron line": "30 2 * * 1", "Time zone": "Asia/Tokyo"})
    expect(admin.page.locator(".firing")).to_contain_text(["02:30 JST"] * 5)
    admin.press("Save the schedule")
    admin.sees("Saved the schedule.")
    admin.finds_it_usable()

    viewer.open("/")
    viewer.page.locator(".feed").get_by_role("link", name="Split 50%").click()
    expect(viewer.page.locator(".firing")).to_contain_text(["Mon"] * 5)
    for tab in ("Flow", "Definition"):
        viewer.follow(tab)
        expect(viewer.page.locator(".step")).to_have_count(4)
        expect(viewer.page.locator("main button")).to_have_count(0)
        viewer.finds_it_usable()
    viewer.follow("Jobs")
    viewer.sees("30 2 * * 1")
    viewer.finds_it_usable()

    admin.press("Remove the job")
    admin.sees("Removed Split 50%")


def test_a_run_is_followed_and_cancelled(admin, viewer, server):
    server.add_endless_job()
    admin.follow("Jobs", "Endless")
    admin.press("Run now")
    expect(admin.figure("Status")).to_have_text("Running")
    viewer.follow("Runs", "Running")
    viewer.finds_it_usable()
    viewer.follow("Endless")
    expect(viewer.page.get_by_role("progressbar")).to_be_visible()
    expect(viewer.page.locator("main button")).to_have_count(0)
    admin.press("Cancel the run")
    expect(viewer.figure("Status")).to_have_text("Cancelled")
    viewer.sees("admin asked to cancel it.", ".log")
    viewer.finds_it_usable()


def test_an_editors_text_outlasts_its_session(admin):
    text = JOB.replace("Split 50%", "Kept")
    admin.follow("Jobs", "New job")
    admin.context.clear_cookies()
    admin.fill({"Job definition": text})
    admin.sees("Your session has ended", ".problem")
    admin.press("Save")
    admin.sees("nothing was changed")
    admin.sign_in("admin")
    expect(admin.field("Job definition")).to_have_value(text)

    admin.context.request.post("/sign-in", form={"name": "admin", "password": PASSWORD})  # as in another tab
    admin.fill({"Job definition": text.replace("Shout", "Loud")})
    expect(admin.page.locator(".step title")).to_contain_text(["Loud"])
    admin.press("Save")
    admin.sees("Saved.")
    admin.follow("Jobs", "New job")
    expect(admin.field("Job definition")).to_have_value(re.compile("^name: My job"))
    admin.sees("all steps and their options")
    admin.open("/job-steps")
    admin.sees("False refuses to replace a file.")


def test_a_job_is_scheduled_after_another(admin, server):
    client = server.client()
    for name in ("Leader", "Follower"):
        client.add_job(f"{{name: {name}, steps: [{{use: read, source: files/a.csv}}, {{use: profile}}]}}")
    admin.open("/jobs/Follower/schedule")
    admin.fill({"Or after": "Follower"}, "Save the schedule")
    admin.sees("would make a circle", ".problem")
    admin.fill({"Or after": "Leader"}, "Save the schedule")
    admin.sees("Each time that Leader succeeds.")
    for page in ("/", "/jobs", "/jobs/Follower"):
        admin.open(page)
        admin.sees("after Leader")
    for name in ("Follower", "Leader"):
        client.remove_job(name)
